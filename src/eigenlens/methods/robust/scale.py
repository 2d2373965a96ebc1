"""The robust centre, divisor and resolution of each column of a sample."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from eigenlens.engine.divisors import MAD_TO_STD, Scale, sdev_power
from eigenlens.methods.robust.sample import Matrix, Sample, column_counts, column_medians
from eigenlens.support.precision import Array

_FARTHEST = 1e100  # robust deviations; squares of more would overflow
_FEW_CELLS = 40  # off the median, in a column of the sample
_MOST_LEVELS = 4  # beyond the median, as on a five-point scale


class Scaled(NamedTuple):
    cells: Matrix  # less the medians, over `divisors`
    divisors: Array  # robust stand-ins for the scale asked for; a typical cell is then near 1
    steps: Array  # between neighbouring values of each discrete column once scaled; else 0


def robustly_scaled(sample: Sample, scale: Scale, ranges: Callable[[], Array]) -> Scaled:
    """Return the sample centred on its medians and scaled. A sparse one stays sparse.

    `ranges` measures those of the whole table, in a pass.
    """
    centred = _centred(sample.cells)
    sizes = abs(centred)
    rows = sizes.shape[0]
    others = column_counts(sizes != 0)
    mostly_tied = 2 * others <= rows
    distinct = np.unique(sample.originals)
    # Copies of a row show that its values recur only in a table with few distinct rows.
    if len(distinct) < sample.evidence:
        steps = _steps(sizes, mostly_tied, 1.5 * rows / sample.size)
    else:
        steps = _steps(sizes if len(distinct) == rows else sizes[distinct], mostly_tied, 1)
    # Where most cells are equal, the others give the size, up to a few steps if it has any.
    usual = sizes.sum(axis=0) / np.maximum(others, 1)
    thin = mostly_tied & (others < _FEW_CELLS)
    if isinstance(scale, str) and thin.mean() > 0.5:
        # Divisors from a few cells would fit the sampled rows, and make outliers of the rest.
        whole = ranges()
        usual = np.where(thin & np.isfinite(whole), whole, usual)
    usual = np.where(steps > 0, np.minimum(usual, _MOST_LEVELS * steps), usual)
    sdev = MAD_TO_STD * column_medians(sizes)
    sdev = np.maximum(np.where(sdev > 0, sdev, usual), steps)
    if not isinstance(scale, np.ndarray):
        scale = np.where(sdev > 0, sdev, 1.0) ** sdev_power(scale)
    divisors = scale * ((sdev / scale).max() or 1.0)
    is_dense = isinstance(centred, np.ndarray)
    values = centred if is_dense else centred.data
    values /= divisors if is_dense else divisors[centred.indices]
    values.clip(-_FARTHEST, _FARTHEST, out=values)
    return Scaled(centred, divisors, steps / divisors)


def _centred(cells: Matrix) -> Matrix:
    """Return a copy less the medians, which are 0 in columns that are mostly zeros."""
    medians = column_medians(cells)
    if isinstance(cells, np.ndarray):
        return cells - medians
    return cells - type(cells)(medians[None])[np.zeros(cells.shape[0], int)]


def _steps(sizes: Matrix, mostly_tied: Array, once: float) -> Array:
    """Return the usual distance of a discrete column's other values from its median, else 0.

    `sizes` are the cells' distances from the medians. A column is discrete if its median and the
    nearest other value both occur more than `once` times.
    """
    steps = np.zeros(sizes.shape[1])
    tied = np.flatnonzero(sizes.shape[0] - column_counts(sizes != 0) > once)
    sizes, mostly_tied = sizes[:, tied], mostly_tied[tied]
    total = partial(np.bincount, minlength=len(tied))
    if isinstance(sizes, np.ndarray):
        columns, values = sizes.nonzero()[1], sizes[sizes != 0]
    else:
        columns, values = sizes.indices, sizes.data
    nearest = np.full(len(tied), np.inf)
    np.minimum.at(nearest, columns, values)
    spacings = np.where(total(columns[values == nearest[columns]]) > once, nearest, 0.0)
    # The 1 of an indicator column is a level even if it occurs once, or beside imputed values.
    spacings = np.maximum(spacings, mostly_tied & (total(columns[values == 1]) > 0))
    # Where most cells tie, as in a rating that most rows give full marks, the quartiles say nothing
    # of the scale, and the next few levels do.
    levels = values / spacings[columns]
    counted = (levels >= 1) & (levels < _MOST_LEVELS + 0.5) & mostly_tied[columns]
    columns = columns[counted]
    mean_squares = total(columns, np.square(levels[counted])) / np.maximum(total(columns), 1)
    steps[tied] = spacings * np.sqrt(np.maximum(mean_squares, 1))
    return steps
