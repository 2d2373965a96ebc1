"""Order in a table: rows that have dates, and columns that follow on, as maturities do."""

import re
from typing import NamedTuple

import numpy as np

from eigenlens.diagnostics.drivers import positions
from eigenlens.diagnostics.study import Study
from eigenlens.support.precision import Array

_YEAR = 365.2425 * 86400
_YEAR_NAME = re.compile(r"(?i)years?|yr")
_LEAST_NUMBERED, _LEAST_UNNUMBERED = 4, 6
_FALLING = 0.9  # of the steps away from a column, in which the correlation with it must fall
_LEAST_SEASONS = 3  # times of the year
_LEAST_DATES = 12


class Dates(NamedTuple):
    name: str
    seconds: Array  # since 1970, for each row of the overview; NaN where there is none


def dates_of(study: Study) -> Dates | None:
    """Return the rows' dates: their id, or else the first label that holds dates or years."""
    overview = study.overview
    if overview is None or not overview.labels:
        return None
    from eigenlens.io.dates import may_be_date

    firsts = (next(filter(str.strip, filter(None, each)), "") for each in overview.labels.values())
    if not any(map(_YEAR_NAME.fullmatch, overview.labels)) and not any(map(may_be_date, firsts)):
        return None  # without the cost of parsing each label
    labels = study.id_label | study.labels
    found = [(name, each) for name, each in labels.items() if each.numbers is not None]
    for name, label in sorted(found, key=lambda each: not each[1].dated):
        numbers = label.numbers
        assert numbers is not None
        if not label.dated:
            is_year = _YEAR_NAME.fullmatch(name) and np.nanmin(numbers) > 1000
            if not is_year or np.nanmax(numbers) > 3000:
                continue
            numbers = (numbers - 1970) * _YEAR
        if np.nanmax(numbers) > np.nanmin(numbers):
            return Dates(name, numbers)
    return None


def seasonal_ratio(study: Study, component: int) -> float:
    """Return the adjusted R² of a component's scores on the time of year, or 0 with no dates."""
    dates, overview = dates_of(study), study.overview
    if dates is None or overview is None:
        return 0.0
    rows = study.fitted_sample()
    rows = rows[~np.isnan(dates.seconds[rows])]
    years, scores = dates.seconds[rows] / _YEAR, overview.lines[2 + component, rows]
    seasons = np.unique(np.rint(12 * years) % 12)
    if len(np.unique(years)) < _LEAST_DATES or np.ptp(years) < 0.9 or len(seasons) < _LEAST_SEASONS:
        return 0.0
    # What a trend explains is not seasonal, though within one year a sine would fit much of it.
    trend = np.column_stack([np.ones(len(years)), years - years.mean()])
    angles = 2 * np.pi * years[:, None] * ([1, 2] if np.ptp(years) > 1.5 else [1])

    def unexplained(terms: Array) -> float:
        residuals = scores - terms @ np.linalg.lstsq(terms, scores)[0]
        return float(residuals @ residuals) / (len(years) - terms.shape[1])

    gain = unexplained(trend) - unexplained(np.hstack([trend, np.sin(angles), np.cos(angles)]))
    return float(np.clip(gain / (scores.var(ddof=1) or np.inf), 0, 1))


def follow_on(study: Study) -> bool:
    """Return whether the columns' order means something.

    Beyond spectra, it does where a column's correlation with another falls with their distance.
    """
    if study.picture or study.is_map:
        return False
    matrix, width = study.correlation_matrix, len(study.columns)
    if study.ordered or matrix is None or len(matrix) != width:
        return study.ordered
    if width < (_LEAST_NUMBERED if positions(study.columns) is not None else _LEAST_UNNUMBERED):
        return False
    outwards = np.diff(matrix, axis=1)
    rows, steps = np.indices(outwards.shape)
    falls = np.where(steps >= rows, outwards < 0, outwards > 0)
    return bool(falls[(steps != rows) & (steps != rows - 1)].mean() >= _FALLING)


def are_level_slope_curvature(components: Array) -> bool:
    """Return whether the first three components are flat, tilted and bent along the columns."""
    if len(components) < 3:
        return False
    lines = components[:3]
    sizes, along = np.abs(lines[0]), np.linspace(-1, 1, lines.shape[1])
    # Separate peaks can change sign as often, but they leave most of the columns out.
    if np.median(sizes) < 0.5 * sizes.max() or abs(lines[1] @ along) < 0.7 * np.linalg.norm(along):
        return False
    clear = (line[np.abs(line) > 0.05 * np.abs(line).max()] for line in lines)
    return [np.count_nonzero(np.diff(np.sign(line))) for line in clear] == [0, 1, 2]
