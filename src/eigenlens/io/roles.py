"""Which columns of a table are measurements, and which name or label its rows."""

from collections.abc import Callable, Collection, Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np

from eigenlens.errors import listed, quoted
from eigenlens.io import column_names as named
from eigenlens.io.blocks import text_codes
from eigenlens.io.dataset import Roles
from eigenlens.io.profile import MOST_CLASSES, Profile
from eigenlens.io.runs import Runs
from eigenlens.io.table import Table
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import Array
from eigenlens.support.text import counted

_COUNTER_ROWS = 20  # in fewer, 1, 2, 3 may well be measurements
_TIMESTAMPS = 10**9  # seconds since 1970 may rise by 1 too
_SERIAL_ROWS, _SERIAL_START = 5, 100  # but hardly 101, 102, 103
# The largest step along an axis over the least, which rounding or a change of unit may raise.
_EVEN, _SMOOTH = 1.25, 10
_FEW_VALUES = 12
_KEY_ROWS = 100  # in fewer, whole measurements may well all differ
_UNITS, _SCHOOLS = 5, 30  # the fewest in a panel; fewer schools may be years of schooling


class ColumnRoles(NamedTuple):
    numbers: list[str]  # the measurements
    measured: Array  # whether each of the profile's columns is one
    id: str | None
    labels: list[str]  # the id first, if there is one
    empty: list[str]
    decisions: list[Decision]


class _Kinds(NamedTuple):
    """Masks over the profile's columns, of those that the user gave no role."""

    empty: Array
    lists: Array
    text: Array
    annotations: Array
    codes: Array  # ids, counters and dates
    classes: Array
    numbers: Array
    axis: str | None  # the first column, if it holds wavelengths or the like


def assign_roles(head: Table, profile: Profile, roles: Roles, *, transpose: bool) -> ColumnRoles:
    """Return the roles of a table's columns, from the profile of all its rows."""
    decisions, include = [], Option("include")
    places = {name: at for at, name in enumerate(profile.names)}

    def mask(names: Iterable[str | None]) -> Array:
        chosen = np.zeros(len(places), bool)
        chosen[[places[name] for name in names if name in places]] = True
        return chosen

    def among(chosen: Array) -> list[str]:
        return [profile.names[at] for at in np.flatnonzero(chosen).tolist()]

    def decide(kind: str, verdict: str, chosen: Array, *options: Option, most: int = 6) -> None:
        if names := among(chosen):
            said = f"{verdict} {listed(names, most)}"
            decisions.append(Decision(kind, said, options, tuple(names)))

    kinds = _kinds(head, profile, roles, mask, transpose=transpose)
    measured = kinds.numbers | mask(roles.include)
    decide("empty", "Left out as empty:", kinds.empty)
    decide("lists", "Left out, as their cells hold lists:", kinds.lists, Option("label"))
    id_column = roles.id
    if id_column is None:
        text, codes = among(kinds.text), among(kinds.codes)
        if transpose:
            id_column = _naming_column(head, profile, kinds.axis, text, codes)
        else:
            id_column = next((name for name in text + codes if _is_key(head, profile, name)), None)
        if id_column is not None:
            said = "names the measurements" if transpose else "is the id of each row"
            decisions.append(
                Decision("id", f"{quoted(id_column)} {said}", (Option("id"),), (id_column,))
            )
    labels = kinds.text & ~mask([id_column])
    decide("labels", "Set aside as labels, not measurements:", labels, include)
    decide("codes", "Set aside as ids, counters or dates:", kinds.codes, include)
    decide("classes", "Set aside as labels, being codes for classes:", kinds.classes, include)
    decide("annotations", "Set aside as annotations:", kinds.annotations, include)
    cells = counted(int(profile.limits[measured].sum()), "cell")
    said = f"Read {cells} such as <1 as half the limit, or such as >1 as the limit, in"
    decide("limits", said, measured & (profile.limits > 0), Option("na"), Option("label"))
    if transpose:
        decide("examples", "The examples:", measured, Option("exclude"), most=12)
    else:
        decide("analysed", "Analysed:", measured, Option("exclude"), most=12)
        said = "Analysed, but with so few whole numbers they may be class codes:"
        decide("few", said, _with_few_values(profile, kinds.numbers), Option("label"))
        if kinds.axis:
            said = (
                f"{quoted(kinds.axis)} runs in order as wavelengths do, so each other column may "
                "be one spectrum. To compare the spectra, analyse the columns as the examples"
            )
            decisions.append(Decision("doubt", said, (Option("transpose", True),)))
    aside = kinds.text | kinds.codes | kinds.classes | kinds.annotations | mask(roles.label)
    carried = [*filter(None, [id_column]), *among(aside & ~mask([id_column]))]
    return ColumnRoles(among(measured), measured, id_column, carried, among(kinds.empty), decisions)


def _kinds(
    head: Table,
    profile: Profile,
    roles: Roles,
    mask: Callable[[Iterable[str | None]], Array],
    *,
    transpose: bool,
) -> _Kinds:
    names, types = profile.names, zip(head.frame.columns, head.frame.dtypes, strict=True)
    left = ~mask([roles.id, roles.weight, *roles.label, *roles.include])

    def taken(chosen: Array) -> Array:
        """Return those of the chosen columns that have no kind yet, and mark them as having one."""
        chosen = chosen & left
        left[chosen] = False
        return chosen

    empty = taken(profile.cells == 0)
    lists = taken(mask(name for name, kind in types if kind.is_nested()))
    annotations = taken(mask(_annotations(names, transpose=transpose)))
    text = taken(~profile.are_numeric | (mask(text_codes(head)) & profile.are_whole))
    is_axis = roles.id is None and _starts_with_axis(profile, left, transpose=transpose)
    axis = names[0] if is_axis else None
    codes = taken(_counters(profile) | mask([*head.row_names, axis, *_ids(profile)]))
    classes = taken(mask(() if transpose else _classes(profile)))
    if not transpose:
        codes |= taken(mask([*_date_parts(profile), *_units(profile, left)]))
    elif quantities := _quantities(names):
        annotations |= taken(~mask(quantities))
    return _Kinds(empty, lists, text, annotations, codes, classes, left, axis)


def _is_key(head: Table, profile: Profile, name: str) -> bool:
    """Return whether a column has no repeats."""
    at = profile.names.index(name)
    if name in profile.keys:
        return profile.keys[name] is not None and profile.cells[at] >= profile.rows - 1
    if name in profile.runs and profile.are_whole[at] and profile.are_numeric[at]:
        return profile.runs[name].are_distinct() and profile.cells[at] >= profile.rows - 1
    is_ordered = profile.least_step[at] > 0 or profile.most_step[at] < 0
    return bool(is_ordered or head.frame[name].n_unique() == head.frame.height)


def _naming_column(
    head: Table, profile: Profile, axis: str | None, text: list[str], codes: list[str]
) -> str | None:
    """Return the column that names a transposed table's measurements. It may have some repeats."""

    def names_most(name: str) -> bool:
        return 2 * head.frame[name].n_unique() > profile.rows + 1

    first = profile.names[0]
    is_index = profile.first[0] in (0, 1) and profile.most_step[0] == 1
    if not is_index and first in codes and (first == axis or named.is_id_name(first)):
        text = [first, *text]
    return next(filter(names_most, text + codes), None)


def _ids(profile: Profile) -> list[str]:
    """Return the columns of whole numbers that are named as ids, or nearly so and only rise."""
    rises = (profile.least_step > 0) & (profile.rows >= _COUNTER_ROWS)
    return [
        name
        for name, is_rising in compress(zip(profile.names, rises, strict=True), profile.are_whole)
        if named.is_id_name(name) or (is_rising and named.may_be_id_name(name))
    ]


def _units(profile: Profile, numeric: Array) -> list[str]:
    """Return the keys, the codes of a panel's units, and the counters within groups."""

    def is_unit(name: str, runs: Runs) -> bool:
        at, fewest = profile.names.index(name), _SCHOOLS if name.lower() == "school" else _UNITS
        is_varied = runs.cells >= _COUNTER_ROWS and len(runs.values) >= fewest
        return bool(numeric[at] and profile.are_whole[at] and is_varied) and bool(
            (runs.counts() and runs.first in (0, 1))
            or (named.is_unit_name(name) and runs.is_panel())
            or (named.is_key_name(name) and runs.cells >= _KEY_ROWS and runs.are_distinct())
        )

    found = [name for name, runs in profile.runs.items() if is_unit(name, runs)]
    return found if len(found) < numeric.sum() - 1 else []


def _date_parts(profile: Profile) -> list[str]:
    """Return the columns such as Day and Hour that, with a year or a month, spell out a date."""
    low, high = profile.extremes.with_codes()
    whole = np.flatnonzero(profile.are_whole & (low >= 0) & (high <= 2200)).tolist()
    years, months, *others = (
        {profile.names[at] for at in whole if high[at] <= most and is_part(profile.names[at])}
        for is_part, most in named.DATE_PARTS.items()
    )
    found = years.union(months, *others)
    is_date = bool(years or months) and 1 < len(found) < profile.are_numeric.sum() - 1
    return list(found) if is_date else []


def _annotations(names: Collection[str], *, transpose: bool) -> list[str]:
    """Return the columns that say where a gene lies, or describe a measurement in other ways."""
    found = list(filter(named.is_chromosome_name, names))
    if transpose:
        found += filter(named.is_annotation_name, names)
    return found if len(found) < len(names) - 2 else []


def _quantities(names: Collection[str]) -> list[str]:
    """Return the columns that are named as the samples' quantities, if there are several."""
    kinds = (list(filter(is_quantity, names)) for is_quantity in named.QUANTITIES)
    return next((found for found in kinds if len(found) > 2), [])


def _counters(profile: Profile) -> Array:
    """Return whether each column numbers the rows."""
    rises = (profile.least_step == 1) & (profile.most_step == 1) & profile.are_whole
    rises &= profile.first < _TIMESTAMPS
    enough = profile.rows >= np.where(profile.first >= _SERIAL_START, _SERIAL_ROWS, _COUNTER_ROWS)
    for at in np.flatnonzero(rises & ~enough).tolist():
        enough[at] = bool(named.is_counter_name(profile.names[at]))
    return np.asarray(rises & enough)


def _starts_with_axis(profile: Profile, numeric: Array, *, transpose: bool) -> bool:
    """Return whether the first column is an axis, such as the wavelengths of spectra beside it."""
    name, least, most = profile.names[0], profile.least_step[0], profile.most_step[0]
    if not (profile.rows > 1 and numeric[0] and (least > 0 or most < 0) and numeric.sum() > 2):
        return False
    unevenness = max(most / least, least / most)
    is_named, is_long = bool(named.is_spectral_name(name)), profile.rows >= _COUNTER_ROWS
    if transpose:
        is_regular = unevenness <= (_SMOOTH if is_long else _EVEN) and profile.rows >= _SERIAL_ROWS
        return is_named or bool(is_regular)
    if is_named:
        return is_long and bool(unevenness <= _SMOOTH)
    return is_long and bool(unevenness <= _EVEN and numeric.all()) and _is_bare_axis(profile)


def _is_bare_axis(profile: Profile) -> bool:
    """Return whether a first column with no telling name stands apart from many alike ones."""
    name = profile.names[0]
    counts_rows = profile.least_step[0] == profile.most_step[0] == 1
    holds_years = 1800 <= profile.first[0] < profile.last[0] <= 2100
    if named.is_time_name(name) or named.is_id_name(name) or counts_rows or holds_years:
        return False
    axis, *sizes = np.fmax(np.abs(profile.extremes.low), np.abs(profile.extremes.high))
    are_alike = len(sizes) > 4 and max(sizes) < 10 * min(sizes)
    return bool(are_alike and 100 <= axis < 10**5 and not axis / 10 < np.median(sizes) < axis * 10)


def _classes(profile: Profile) -> list[str]:
    """Return the columns of a few whole numbers, or of years, that are named like a class."""
    low, high = profile.extremes.with_codes()
    has_x = any(name in ("x", "X") for name in profile.names)  # beside it, y is a coordinate

    def is_class(name: str, values: set[float]) -> bool:
        at = profile.names.index(name)
        few = 2 <= len(values) <= min(MOST_CLASSES, profile.rows / 2)
        if name in ("y", "Y"):
            few &= not has_x and len(values) <= _FEW_VALUES
        years = named.is_year_name(name) and 1000 <= low[at] < high[at] <= 2200
        if profile.are_whole[at]:
            return bool(few or years or named.is_code_name(name))
        return bool(few and profile.cells[at] > profile.numbers[at])  # words among the numbers

    found = [name for name, values in profile.classes.items() if is_class(name, values)]
    return found if len(found) < profile.are_numeric.sum() - 1 else []


def _with_few_values(profile: Profile, measured: Array) -> Array:
    """Return the columns that span a few whole numbers, unless most do, as in a survey."""
    low, high = profile.extremes.with_codes()
    few = measured & profile.are_whole & (low < high) & (np.abs(low) < 100)
    with np.errstate(all="ignore"):
        few &= high - low < min(_FEW_VALUES, profile.rows / 3)
    return np.asarray(few & (2 * few.sum() <= measured.sum()))
