"""Column scaling: the divisor that `scale` gives each column."""

from typing import Any, TypeAlias, TypeVar

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Blocks, Source
from eigenlens.data.origin import Origin
from eigenlens.data.weights import Weights
from eigenlens.engine.moments import Moments
from eigenlens.errors import InputError, listed
from eigenlens.support.messages import Option
from eigenlens.support.precision import DOUBLE, Array

Scale: TypeAlias = str | Array | None
S = TypeVar("S", bound=Array | None)

METHODS = ("std", "range", "pareto", "mad")
MAD_TO_STD = 1.4826  # equal on Gaussian data


def checked_scale(scale: Any, columns: Columns) -> Scale:
    if scale is None or (isinstance(scale, str) and scale in METHODS):
        return scale
    width, names = columns
    if hasattr(scale, "keys") and names is not None:  # a pandas Series or a dict
        if unknown := [name for name in names if name not in scale]:
            raise InputError(
                Option("scale"), f" has no divisor for {listed(unknown)}. Give one a column."
            )
        scale = [scale[name] for name in names]
    try:
        given = np.array(scale, DOUBLE)
    except (TypeError, ValueError):
        given = np.empty(0)
    if given.shape != (width,):
        raise InputError(
            Option("scale"),
            f" must be None, {listed(METHODS)}, or one divisor for each of the {width:,} "
            f"columns; got {repr(scale)[:60]}.",
        )
    faults = np.flatnonzero(~((given > 0) & (given < np.inf)))
    if len(faults):
        raise InputError(
            f"The divisor of {columns.name(int(faults[0]))} is {given[faults[0]]}. "
            "Divisors must be finite and above zero."
        )
    return given


def sdev_power(scale: object) -> float:
    """Return the power of a column's standard deviation that `scale` divides it by.

    The range and the MAD count as 1, since they grow in proportion to it. Given divisors, and no
    scaling, count as 0.
    """
    if not isinstance(scale, str):
        return 0.0
    return 0.5 if scale == "pareto" else 1.0


def divisors(
    scale: str | S,
    moments: Moments,
    ddof: float,
    data: Data | None = None,
    weights: Weights | None = None,
) -> Array | S:
    """Return the divisors that `scale` names or holds. Only "mad" reads `data` and `weights`."""
    if not isinstance(scale, str):
        return scale
    if scale == "mad":
        if not isinstance(data, Source) or weights is None:
            raise mad_needs_memory()
        return _median_divisors(data, weights, moments, ddof)
    if scale == "range":
        assert moments.bounds is not None
        return _usable(moments.bounds[1] - moments.bounds[0], moments)
    return _usable(_deviations(moments, ddof), moments) ** sdev_power(scale)


def mad_needs_memory() -> InputError:
    return InputError(
        Option("scale", "mad"),
        ' needs all the rows in memory. Use "std", or give one divisor a column, '
        "such as the scale_ of a fit on a sample.",
    )


def _median_divisors(source: Source, weights: Weights, moments: Moments, ddof: float) -> Array:
    """Return the divisors for "mad". The standard deviation stands in where the MAD is 0."""
    lengths = _deviations(moments, ddof)
    unit = moments.origin.unit
    columns: Array | slice = slice(None)
    if source.kind == "sparse":  # in a column that is mostly zeros, it is 0
        given = np.ones(source.shape[0]) if weights.given is None else weights.given
        columns = np.flatnonzero(given @ (source.values != 0) > 0.49 * weights.total)
        source, unit = source.take_columns(columns), None if unit is None else unit[columns]
    if source.shape[1]:
        deviations = MAD_TO_STD * _median_deviations(source, weights, unit)
        lengths[columns] = np.where(deviations > 0, deviations, lengths[columns])
    return _usable(lengths, moments)


def _deviations(moments: Moments, ddof: float) -> Array:
    return np.sqrt(moments.squares / moments.weights.divisor(ddof, moments.rows))


def _usable(lengths: Array, moments: Moments) -> Array:
    """Convert lengths in the units of `moments` to divisors in the data's own, with 1 for 0."""
    with np.errstate(over="ignore"):
        lengths = moments.in_data_units(lengths)
    if lengths.max() == np.inf:
        raise InputError(
            f"The standard deviation or range of column {lengths.argmax()} (counting from 0) is "
            "too large for float64. Divide the column by a constant first."
        )
    return np.where(lengths > 0, lengths, 1.0)


def _median_deviations(source: Source, weights: Weights, unit: Array | None) -> Array:
    """Return each column's median absolute deviation (MAD).

    It is taken about a shift of its own: an outlier can drag the mean too far to keep any digits.
    """
    centres, deviations = np.empty((2, source.shape[1]))

    def find_centres(blocks: Blocks) -> None:
        for columns, block in blocks:
            centres[columns] = _medians(block, weights.given)

    def find_deviations(blocks: Blocks) -> None:
        for columns, block in blocks:
            block -= _medians(block, weights.given)[:, None]
            deviations[columns] = _medians(np.abs(block, out=block), weights.given)

    source.scan(find_centres, Origin(None, unit), DOUBLE, transposed=True, operations=200)
    origin = Origin(source.nearest_shift(centres) if unit is None else centres, unit)
    source.scan(find_deviations, origin, DOUBLE, transposed=True, operations=400, writable=True)
    return deviations


def _medians(lines: Array, weights: Array | None) -> Array:
    """Return the weighted median of each line. A weight counts repeats of its value."""
    if weights is None:
        medians = np.asarray(np.median(lines, axis=1))
        for at in np.flatnonzero(np.isnan(medians)).tolist():  # missing values do not count
            known = lines[at, ~np.isnan(lines[at])]
            medians[at] = np.median(known) if len(known) else 0.0
        return medians
    medians = np.empty(len(lines))
    for at, line in enumerate(lines):
        order = np.argsort(line)
        reached = np.cumsum((weights * ~np.isnan(line))[order])
        # Both middle values where half the weight is reached exactly, rounding aside.
        middle = np.searchsorted(reached, reached[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
        medians[at] = line[order[middle]].mean()
    return medians
