"""Dates and times in their usual spellings, as seconds since 1970."""

import re

import numpy as np
import polars as pl

from eigenlens.support.precision import Array

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_Y, _YY = r"(?P<y>\d{4})", r"(?P<y>\d{4}|\d\d)"
_M, _D, _Q = r"(?P<m>\d\d?)", r"(?P<d>\d\d?)", r"q(?P<q>[1-4])"
_NAME = rf"(?P<name>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_ISO = f"{_Y}-{_M}-{_D}"
_SPELLINGS = (
    *(_ISO, f"{_Y}[/.]{_M}[/.]{_D}", r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)"),
    *(f"{_D}/{_M}/{_YY}", f"{_M}/{_D}/{_YY}", f"{_D}-{_M}-{_Y}", f"{_M}-{_D}-{_Y}"),
    *(rf"{_D}\. ?{_M}\. ?{_Y}", rf"(?P<d>\d\d)\.(?P<m>\d\d)\.{_YY}"),
    *(f"{_D}[- ]?{_NAME}[- ]?{_YY}", f"{_NAME} {_D},? {_Y}"),
    *(rf"{_Y}[-/](?P<m>\d\d)", f"{_Y}m{_M}", f"{_M}/{_Y}", f"{_NAME}[- ]{_YY}", f"{_Y}[- ]{_NAME}"),
    *(f"{_Y}[- :]?{_Q}", f"{_Q}[- ]{_Y}"),
)
_CLOCK = (
    r"(?:,?[t ]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r"[-+:/\w ]*)?"
)
_DATE_LIKE = re.compile(r"\d{4}|[-/. a-z]\d\d\b")  # spares most labels the spellings
_EARLIEST = 40  # a series of two-digit years that starts here or later starts in the 1900s


def may_be_date(text: str) -> bool:
    return bool(_DATE_LIKE.search(text))


def seconds_of(texts: pl.Series) -> Array | None:
    """Return seconds since 1970 if the texts are dates in one spelling, ignoring any time zone.

    Where 01/02/2020 could be read either way, the reading with the most even steps is taken.
    """
    return min(readings_of(texts), key=_unevenness, default=None)


def readings_of(texts: pl.Series) -> list[Array]:
    """Return seconds since 1970 under each spelling that fits all the texts."""
    readings, first = [], next(iter(texts.drop_nulls()), "")
    for spelling in _SPELLINGS if may_be_date(first) else ():
        pattern = f"(?i)^{spelling}{_CLOCK}$"
        if re.match(pattern, first) and texts.str.contains(pattern).all():
            seconds = _seconds(texts.str.extract_groups(pattern).struct.unnest())
            known = np.count_nonzero(~np.isnan(seconds))
            if known == texts.count() or (known and spelling == _ISO):  # as 0000-00-00 is missing
                readings.append(seconds)
    return readings


def _seconds(parts: pl.DataFrame) -> Array:
    def numbers(name: str, usual: float) -> Array:
        if name not in parts.columns:
            return np.full(parts.height, usual)
        return parts[name].cast(pl.Float64, strict=False).fill_null(usual).to_numpy()

    years, days, hours = numbers("y", np.nan), numbers("d", 1), numbers("hour", 0)
    months = numbers("m", 1) + 3 * (numbers("q", 1) - 1)
    if "name" in parts.columns:
        months = (
            parts["name"].str.to_lowercase().cast(pl.Enum(_MONTHS)).to_physical().to_numpy() + 1
        )
    if parts["y"].str.len_chars().max() == 2:
        years = _with_centuries(years)
    half = parts["half"].str.to_lowercase().to_numpy()
    hours = np.select([half == "am", half == "pm"], [hours % 12, hours % 12 + 12], hours)
    valid = (years >= 0) & (months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)
    month = np.where(valid, 12 * (years - 1970) + months - 1, 0).astype(np.int64).astype("M8[M]")
    start, stop = (
        each.astype("M8[D]").astype(float) for each in (month, month + np.timedelta64(1, "M"))
    )
    day = np.minimum(start + days, stop) - 1  # climate models have a 30 February
    seconds = 86400 * day + 3600 * hours + 60 * numbers("minute", 0) + numbers("second", 0)
    return np.where(valid, seconds, np.nan)


def _with_centuries(years: Array) -> Array:
    """Return two-digit years in full, so that they span as short a time as they can."""
    each = np.unique(years[~np.isnan(years)])
    first = each[np.diff(each, prepend=each[-1] - 100).argmax()]
    return (years - first) % 100 + first + (1900 if first >= _EARLIEST else 2000)


def _unevenness(seconds: Array) -> tuple[int, float]:
    """Return how far the longest step is from the usual one, then the time spanned, negated."""
    steps = np.diff(np.unique(seconds[~np.isnan(seconds)]))
    return (round(steps.max() / np.median(steps)), -steps.sum()) if len(steps) else (0, 0.0)
