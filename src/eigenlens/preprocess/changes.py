"""Steps for time series: the change from the row before. The first row is left blank."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenlens.data.arrays import as_block
from eigenlens.data.dense import Source
from eigenlens.preprocess.cells import DenseRows, dense_output, in_parts
from eigenlens.preprocess.step import Step
from eigenlens.support.precision import DOUBLE, Array, result_type

_CACHED_CELLS = 2**17


class _Change(Step):
    uses_previous = True

    def __call__(self, block: Source, previous: Source | None = None) -> Source:
        before = np.full((1, block.shape[1]), np.nan) if previous is None else previous.cells()
        after = self._of_block(block, before) if block.shape[0] else Source(dense_output(block))
        after.blank = min(block.shape[0], block.blank + (1 if previous is None else previous.blank))
        return after

    def _of_block(self, block: Source, before: Array) -> Source:
        out = dense_output(block)

        def fill(part: slice) -> None:
            cells, start = block.cells(part), part.start
            self._check(cells)
            last = block.cells(slice(start - 1, start)) if start else before
            self._change(cells[:1], last, out[part][:1])
            self._change(cells[1:], cells[:-1], out[part][1:])

        in_parts(block, fill, max(256, _CACHED_CELLS // block.shape[1]), out.size)
        return Source(out)

    def _check(self, cells: Array) -> None:
        """Raise `Undefined` for a cell that the step cannot take."""

    @abstractmethod
    def _change(self, cells: Array, before: Array, out: Array) -> None: ...


@dataclass(frozen=True)
class Difference(_Change):
    kind = "diff"
    keeps_sparse = True

    def _of_block(self, block: Any, before: Array) -> Source:
        if block.kind != "sparse":
            return super()._of_block(block, before)
        from scipy import sparse

        matrix = block.matrix("csr").astype(dtype := result_type(block.dtype))
        earlier = sparse.vstack([sparse.csr_array(before.astype(dtype)), matrix[:-1]], "csr")
        return as_block(matrix - earlier)

    def _change(self, cells: Array, before: Array, out: Array) -> None:
        long = cells.dtype.kind in "iu" and cells.itemsize == 8  # more digits than float64 has
        # A difference is rounded only once in any type that holds both its terms.
        dtype = np.longdouble if long else np.result_type(out, before)
        np.subtract(cells, before, out=out, dtype=dtype)


@dataclass(frozen=True)
class LogReturns(_Change):
    kind = "log-returns"

    def _check(self, cells: Array) -> None:
        DenseRows(cells.astype(result_type(cells.dtype), copy=False)).require_above(
            0, "and the step 'log-returns' needs values above 0. Use 'diff', which takes any."
        )

    def _change(self, cells: Array, before: Array, out: Array) -> None:
        ratios = np.divide(cells, before, dtype=DOUBLE)
        out[:] = np.log(ratios, out=ratios)
