"""Steps for counts and compositions, which remove the effect of each row's total."""

import math
from dataclasses import dataclass
from operator import add, or_
from typing import Any, Self

import numpy as np

from eigenlens.data.columns import Columns
from eigenlens.data.dense import Blocks, Source
from eigenlens.data.origin import Origin
from eigenlens.data.weights import Weights
from eigenlens.preprocess.cells import DenseRows, Rows, Undefined, map_entries, map_rows
from eigenlens.preprocess.logarithms import onnx_log1p
from eigenlens.preprocess.step import Graph, Step, Training
from eigenlens.support.precision import DOUBLE, Array, result_type

_PRIOR = 2.0  # edgeR's prior count, in a row of the mean total
_TARGET = 1e4  # scanpy's usual total


class _OfCounts(Step):
    across_row = shares_unit = True

    def _totals(self, rows: Rows) -> Array:
        """Return each row's total, after checking that its cells are counts."""
        rows.require_above(
            0,
            f"and the step {self.kind!r} takes counts, which are 0 or more. Correct the cell, or "
            "use 'snv', which takes any sign.",
            or_equal=True,
        )
        totals = rows.totals()
        if not totals.all():
            raise Undefined(
                int(np.argmax(totals == 0)),
                None,
                f"has a total of 0, by which the step {self.kind!r} cannot divide. Remove the "
                "row, or use 'log1p', which needs no total.",
            )
        return totals


@dataclass(frozen=True)
class LogCpm(_OfCounts):
    """edgeR's log2 counts per million, whose prior count grows with the row's total."""

    kind = "log-cpm"

    mean_total: float | None = None  # of the training rows

    def __post_init__(self) -> None:
        if self.mean_total is not None and not 0 < self.mean_total < math.inf:
            raise ValueError("its mean total is impossible")

    @property
    def needs_pass(self) -> bool:
        return self.mean_total is None

    def learned(self, rows: Training) -> Self:
        total, weight = rows.reduce(_total_and_weight, add).tolist()
        # Any other total comes from a bad cell, which is named when the step is applied.
        return type(self)(total / weight if 0 < total < math.inf else 1.0)

    def __call__(self, block: Source) -> Source:
        prior, factor = self._terms

        def work(rows: DenseRows) -> Array:
            cells = rows.values
            cells *= rows.spread(factor / self._totals(rows))
            cells += factor * prior
            return np.log2(cells, out=cells)

        return map_rows(block, work)

    def onnx(self, graph: Graph, x: str, columns: Columns) -> str:
        prior, factor = self._terms
        padded = graph("Mul", graph("Add", _onnx_shares(graph, x), prior), factor)
        return graph("Div", graph("Log", padded), math.log(2))

    @property
    def _terms(self) -> tuple[float, float]:
        """The step is log2((the cell's share of its row + the first) × the second)."""
        assert self.mean_total is not None
        prior = _PRIOR / self.mean_total
        return prior, 1e6 / (1 + 2 * prior)


@dataclass(frozen=True)
class LogNormalize(_OfCounts):
    """scanpy's `normalize_total` to 10,000, then `log1p`."""

    kind = "log-normalize"
    keeps_sparse = True

    def __call__(self, block: Source) -> Source:
        def work(rows: Rows) -> Array:
            rows.values[...] *= rows.spread(_TARGET / self._totals(rows))
            return np.log1p(rows.values, out=rows.values)

        return map_entries(block, work)

    def onnx(self, graph: Graph, x: str, columns: Columns) -> str:
        return onnx_log1p(graph, graph("Mul", _onnx_shares(graph, x), _TARGET))


@dataclass(frozen=True)
class Hellinger(_OfCounts):
    kind = "hellinger"
    keeps_sparse = True

    def __call__(self, block: Source) -> Source:
        def work(rows: Rows) -> Array:
            rows.values[...] /= rows.spread(self._totals(rows))
            return np.sqrt(rows.values, out=rows.values)

        return map_entries(block, work)

    def onnx(self, graph: Graph, x: str, columns: Columns) -> str:
        return graph("Sqrt", _onnx_shares(graph, x))


@dataclass(frozen=True)
class CentredLogRatio(_OfCounts):
    kind = "clr"
    usage = "[:P]"

    pseudocount: float | None = None  # unless given, 1 if the training rows hold a zero, or else 0

    def __post_init__(self) -> None:
        if self.pseudocount is not None and not 0 <= self.pseudocount < math.inf:
            raise ValueError("the pseudocount P must be 0 or more")

    @classmethod
    def parsed(cls, argument: str | None) -> Self:
        return cls(None if argument is None else float(argument))

    @property
    def needs_pass(self) -> bool:
        return self.pseudocount is None

    def learned(self, rows: Training) -> Self:
        return type(self)(float(rows.reduce(_has_zero, or_))) if self.needs_pass else self

    def __call__(self, block: Source) -> Source:
        def work(rows: DenseRows) -> Array:
            cells = rows.values
            if self.pseudocount:
                self._totals(rows)
                cells += self.pseudocount
            elif not cells.min() > 0:
                self._totals(rows)
                rows.require_above(
                    0,
                    "and the step 'clr' was fitted with no pseudocount. Fit with 'clr:1', which "
                    "adds 1 to every cell, or with another number after the colon.",
                )
            np.log(cells, out=cells)
            cells -= rows.spread(rows.totals() / cells.shape[1])
            return cells

        return map_rows(block, work)

    def onnx(self, graph: Graph, x: str, columns: Columns) -> str:
        logs = graph("Log", graph("Add", x, self.pseudocount))
        return graph("Sub", logs, graph("ReduceMean", logs, axes=[1]))


def _onnx_shares(graph: Graph, x: str) -> str:
    return graph("Div", x, graph("ReduceSum", x, [1]))


def _total_and_weight(block: Source, weights: Weights) -> Array:
    given = np.ones(block.shape[0]) if weights.given is None else weights.given
    algebra = block.algebra
    ones = algebra.ones(block.shape[1], DOUBLE)

    def work(blocks: Blocks) -> Any:
        return sum(given[rows] @ algebra.get(cells @ ones) for rows, cells in blocks)

    return np.array([sum(block.scan(work, Origin(), DOUBLE, native=True)), weights.total])


def _has_zero(block: Source, weights: Weights) -> bool:
    counted = np.ones(block.shape[0], bool) if weights.given is None else weights.given > 0

    def work(blocks: Blocks) -> bool:
        return not all(cells.min() > 0 or cells[counted[rows]].all() for rows, cells in blocks)

    return any(block.scan(work, Origin(), result_type(block.dtype)))
