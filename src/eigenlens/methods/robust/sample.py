"""The sample of rows on which ROBPCA runs. A row is drawn as often as its weight says."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from eigenlens.data.blockwise import chosen_rows, in_order
from eigenlens.data.chunked import Data
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.data.weights import Weights
from eigenlens.engine.moment_pass import extremes
from eigenlens.support.precision import DOUBLE, Array

Matrix: TypeAlias = Any  # a float64 array, dense or CSR

_SAMPLE_ROWS = (200, 2000)
_SAMPLE_CELLS = 10**7
_FEW_ROWS = 30  # a large table of discrete columns may have no more distinct rows than these
_DRAWS_A_ROW = 16  # to tell fractional weights apart


class Sample(NamedTuple):
    cells: Matrix  # complete rows, less `shift`
    shift: Array  # which keeps the last digits of long integers
    originals: Array  # for each row, the first row of the sample that equals it
    size: float  # the number of rows that the sample counts for

    @property
    def copies(self) -> Array:
        """Return how often each row stands in the sample."""
        return np.bincount(self.originals)[self.originals]

    @property
    def evidence(self) -> float:
        """Return the number of rows for small-sample corrections, to which copies add little."""
        return max(len(np.unique(self.originals)), min(self.size, _FEW_ROWS))


def draw_sample(data: Data, weights: Array | None) -> Sample:
    """Return a seeded sample of complete rows. Whole weights give that of the repeated rows."""
    if weights is not None and not weights.any():
        weights = None  # the fit that follows refuses them
    most = int(np.clip(_SAMPLE_CELLS // data.columns.width, *_SAMPLE_ROWS))
    for limit in (most, 4 * most):  # the second is for a table with many incomplete rows
        numbers, worth = _draws(data.count_rows(), weights, limit)
        blocks = list(chosen_rows(data, numbers))
        cells = _complete_rows(blocks, Origin())
        if 2 * cells.shape[0] >= len(numbers):
            break
    shift = np.zeros(cells.shape[1])
    long = np.flatnonzero(column_counts(abs(cells) > 2.0**53))
    if len(long):
        shift[long] = column_medians(cells[:, long]).round()
        cells = _complete_rows(blocks, Origin(shift))
    return Sample(cells, shift, _originals(cells), cells.shape[0] * worth)


def column_ranges(data: Data, weights: Array | None) -> Array:
    """Return the range of each column of the whole table, among the rows that have weight."""

    def of_block(rows: slice, block: Source) -> tuple[Array, Array]:
        return extremes(
            block, Weights(0, 0, given=None if weights is None else weights[rows]), Origin()
        )

    lowest, highest = np.array([np.inf]), np.array([-np.inf])
    for low, high in in_order(data, None, of_block):
        lowest, highest = np.minimum(lowest, low), np.maximum(highest, high)
    return highest - lowest


def dense(matrix: Matrix) -> Array:
    """Return the matrix as a NumPy array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def column_counts(mask: Matrix) -> Array:
    """Return the number of true cells in each column."""
    return mask.sum(axis=0)


def column_medians(cells: Matrix) -> Array:
    """Return each column's lower median, which is one of its values."""
    rows, columns = cells.shape
    filled = np.flatnonzero(2 * column_counts(cells != 0) >= rows)
    lines = np.ascontiguousarray(dense(cells[:, filled]).T)
    lines.partition((rows - 1) // 2)
    medians = np.zeros(columns)
    medians[filled] = lines[:, (rows - 1) // 2]
    return medians


def _draws(rows: int, weights: Array | None, limit: int) -> tuple[Array, float]:
    """Return ascending row numbers, by stratified sampling, and the rows that each counts for."""
    total = size = float(rows if weights is None else weights.sum())
    repeats = 1
    if weights is not None and (weights % 1).any():
        # Small weights do not make the rows fewer than Kish's effective sample size.
        size = max(total, 1 / float(np.square(weights / total).sum()))
        repeats = int(np.clip(limit // size, 1, _DRAWS_A_ROW))
    count = round(min(size, limit)) * repeats
    edges, places = np.linspace(0, size, count + 1), np.full(count, 0.5)
    if size > limit:
        # Strata of whole rows draw none twice, and random places see every kind of periodic data.
        edges, places = edges.round(), np.random.default_rng(0).random(count)
    marks = (edges[:-1] + places * np.diff(edges)) * (total / size)
    if weights is None:
        return marks.astype(int), 1.0
    return np.cumsum(weights)[:-1].searchsorted(marks, "right"), min(size / count, 1.0)


def _complete_rows(blocks: list[Source], origin: Origin) -> Matrix:
    """Return the rows that have no missing value, read at `origin`. Sparse rows stay sparse."""
    if any(block.kind != "sparse" for block in blocks):
        cells = np.concatenate([block.read(origin) for block in blocks])
        return cells[np.isfinite(cells).all(axis=1)]
    from scipy import sparse

    shares = (share for block in blocks for share in block.scan(list, origin, DOUBLE, native=True))
    cells = sparse.vstack([part for share in shares for _, part in share], format="csr")
    cells.eliminate_zeros()
    cells.sort_indices()
    return cells[np.isfinite(cells @ np.zeros(cells.shape[1]))]


def _originals(cells: Matrix) -> Array:
    """Return, for each row, the number of the first row that equals it."""
    if isinstance(cells, np.ndarray):
        keys = (row.tobytes() for row in cells)
    else:
        parts = (np.split(each, cells.indptr[1:-1]) for each in (cells.indices, cells.data))
        keys = (
            columns.tobytes() + values.tobytes() for columns, values in zip(*parts, strict=True)
        )
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(key, row) for row, key in enumerate(keys)], int)
