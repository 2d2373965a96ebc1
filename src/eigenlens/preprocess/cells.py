"""Compute new cells a few rows at a time, in float64, and name any that have no value."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from eigenlens.data.dense import Blocks, Source
from eigenlens.data.origin import Origin
from eigenlens.errors import StepError
from eigenlens.support.memory import require_memory
from eigenlens.support.precision import DOUBLE, Array, result_type
from eigenlens.support.threads import THREAD_WORTHY, share_out

_OPERATIONS = 200  # that a logarithm costs, in those of a dense product
_CACHED_ENTRIES = 2**16


class Undefined(Exception):  # noqa: N818
    """A step has no value for a cell of the rows that it was given, or for a whole row."""

    def __init__(self, row: int, column: int | None, problem: str) -> None:
        self.row, self.column, self.problem = row, column, problem

    def in_block(self, block: Source, first_row: int) -> StepError:
        name = "" if self.column is None else block.columns.name(self.column)
        return StepError(first_row + self.row, self.column or 0, name, (self.problem,))


class DenseRows(NamedTuple):
    values: Array  # which may be overwritten

    def totals(self) -> Array:
        return np.einsum("ij->i", self.values)

    def spread(self, each: Array) -> Array:
        """Return one number a row, in a shape that matches `values`."""
        return each[:, None]

    def require_above(self, least: float, problem: str, *, or_equal: bool = False) -> None:
        if (place := _first_below(self.values, least, or_equal)) is not None:
            raise Undefined(place[0], place[1], f"is {self.values[place]:g}, {problem}")


class SparseRows(NamedTuple):
    """The same operations, on the stored entries of CSR rows."""

    values: Array
    indices: Array
    starts: Array

    def totals(self) -> Array:
        totals, filled = np.zeros(len(self.starts) - 1), np.flatnonzero(np.diff(self.starts))
        totals[filled] = np.add.reduceat(self.values, self.starts[filled])
        return totals

    def spread(self, each: Array) -> Array:
        return np.repeat(each, np.diff(self.starts))

    def require_above(self, least: float, problem: str, *, or_equal: bool = False) -> None:
        if (place := _first_below(self.values, least, or_equal)) is not None:
            row = int(np.searchsorted(self.starts, place[0], side="right")) - 1
            raise Undefined(row, int(self.indices[place]), f"is {self.values[place]:g}, {problem}")


Rows: TypeAlias = DenseRows | SparseRows


def _first_below(values: Array, least: float, or_equal: bool) -> Any:
    """Return the place of the first value that is not above `least`, if any. NaN passes."""
    below: Any = np.less if or_equal else np.less_equal
    if values.min(initial=np.inf) > least or not (faults := below(values, least)).any():
        return None
    return tuple(np.argwhere(faults)[0].tolist())


def dense_output(block: Source) -> Array:
    """Return an empty array for the block's cells after a step."""
    dtype, (rows, columns) = result_type(block.dtype), block.shape
    advice = "Pass a list of blocks or a path, which are read in parts."
    if block.kind == "sparse":
        advice = "It makes sparse data dense: 'log-normalize', 'log1p' and 'hellinger' do not."
    job = f"A step on {rows:,} rows and {columns:,} columns"
    require_memory(rows * columns * dtype.itemsize, job, advice)
    return np.empty(block.shape, dtype, order="F" if block.by_column() else "C")


def map_rows(block: Source, work: Callable[[DenseRows], Array]) -> Source:
    """Return `work` of the rows, as a dense block. It may raise `Undefined`."""
    out = dense_output(block)

    def fill(blocks: Blocks) -> StepError | None:
        for part, cells in blocks:
            try:
                out[part] = work(DenseRows(cells))
            except Undefined as fault:
                return fault.in_block(block, part.start)
        return None

    if len(out):
        _raise_first(block.scan(fill, Origin(), DOUBLE, operations=_OPERATIONS, writable=True))
    return Source(out)


def map_entries(block: Any, work: Callable[[Rows], Array]) -> Source:
    """Return `work` of the rows, which must leave zeros as they are: a sparse block stays so."""
    if block.kind != "sparse":
        return map_rows(block, work)
    matrix = block.matrix("csr")
    out = np.empty(matrix.nnz, result_type(block.dtype))

    def fill(part: slice) -> None:
        starts = matrix.indptr[part.start : part.stop + 1]
        own = slice(starts[0], starts[-1])
        values = matrix.data[own].astype(DOUBLE)
        out[own] = work(SparseRows(values, matrix.indices[own], starts - own.start))

    in_parts(block, fill, 1 + _CACHED_ENTRIES * block.shape[0] // max(1, matrix.nnz), matrix.nnz)
    return block.with_entries(out)


def in_parts(block: Source, work: Callable[[slice], None], step: int, entries: int) -> None:
    """Call `work` on `step` rows at a time, in threads. It may raise `Undefined`."""

    def run(parts: Iterable[slice]) -> StepError | None:
        for part in parts:
            try:
                with np.errstate(all="ignore"):
                    work(part)
            except Undefined as fault:
                return fault.in_block(block, part.start)
        return None

    workers = 1 + int(entries * _OPERATIONS // THREAD_WORTHY)
    _raise_first(share_out(run, block.shape[0], step, workers, blas_helps=False))


def _raise_first(faults: list[StepError | None]) -> None:
    """Raise the fault in the earliest row, whichever thread was quicker."""
    for fault in filter(None, faults):
        raise fault
