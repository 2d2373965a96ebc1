"""Steps for spectra, which remove each row's baseline and scatter."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.data.origin import units_for
from eigenlens.errors import InputError
from eigenlens.preprocess.cells import DenseRows, Undefined, map_rows
from eigenlens.preprocess.step import Graph, Step
from eigenlens.support.precision import Array

_SHORT_FILTER = 11  # weights; NumPy correlates with more at a fifth of the speed


@dataclass(frozen=True)
class StandardNormalVariate(Step):
    kind = "snv"
    across_row = shares_unit = True

    def __call__(self, block: Source) -> Source:
        shares = np.full(block.shape[1], 1 / block.shape[1])

        def work(rows: DenseRows) -> Array:
            cells = rows.values
            cells -= cells[:, :1].copy()  # an offset would cost the mean digits
            cells -= np.einsum("ij,j->i", cells, shares)[:, None]
            squares = np.einsum("ij,ij->i", cells, cells)
            if not 1e-200 < squares.min() <= squares.max() < 1e200:
                sizes = np.abs(cells).max(axis=1)
                if not sizes.all():
                    raise Undefined(
                        int(np.argmax(sizes == 0)),
                        None,
                        "has one value in every column, so the step 'snv' cannot standardise it. "
                        "Remove the row, or use 'derivative'.",
                    )
                cells /= units_for(sizes)[:, None]  # so that no square leaves the range
                squares = np.einsum("ij,ij->i", cells, cells)
            cells *= np.sqrt((cells.shape[1] - 1) / squares)[:, None]
            return cells

        return map_rows(block, work)

    def onnx(self, graph: Graph, x: str, columns: Columns) -> str:
        x = graph("Sub", x, graph("Gather", x, [0], axis=1))  # an offset would cost the mean digits
        centred = graph("Sub", x, graph("ReduceMean", x, axes=[1]))
        squares = graph("ReduceSum", graph("Mul", centred, centred), [1])
        return graph("Div", centred, graph("Sqrt", graph("Div", squares, columns.width - 1.0)))


@dataclass(frozen=True)
class Derivative(Step):
    """The slope of a quadratic fitted to a window of columns, as Savitzky and Golay take it.

    Columns near either end share the last whole window, as in SciPy's `savgol_filter`.
    """

    kind = "derivative"
    usage = "[:W]"
    across_row = shares_unit = True

    window: int = 11

    def __post_init__(self) -> None:
        if type(self.window) is not int or self.window < 3 or self.window % 2 == 0:
            raise ValueError("the window W must be an odd number of columns, 3 or more")

    @classmethod
    def parsed(cls, argument: str | None) -> Self:
        return cls() if argument is None else cls(int(argument) if argument.isdecimal() else 0)

    def columns_after(self, columns: Columns) -> Columns:
        if columns.width < self.window:
            raise InputError(
                f"The step {self.kind!r} has a window of {self.window:,} columns, and the data "
                f"has {columns.width:,}. Give an odd window that fits, as in '{self.kind}:3'."
            )
        return columns

    def __call__(self, block: Source) -> Source:
        window, half = self.window, self.window // 2
        fit, terms = self._fit, self._terms()

        def work(rows: DenseRows) -> Array:
            # The system would take back arrays as large as the block, and clear them each time.
            for cells in np.array_split(rows.values, min(4, len(rows.values))):
                first = cells[:, :window] @ fit.T @ terms[:half].T
                last = cells[:, -window:] @ fit.T @ terms[-half:].T
                cells[:] = _filtered(cells, terms[half] @ fit)
                cells[:, :half], cells[:, -half:] = first, last
            return rows.values

        return map_rows(block, work)

    def onnx(self, graph: Graph, x: str, columns: Columns) -> str:
        places = np.arange(columns.width)
        starts = (places - self.window // 2).clip(0, columns.width - self.window)
        windows = graph("Gather", x, starts[:, None] + np.arange(self.window), axis=1)
        windows = graph("Sub", windows, graph("Gather", x, places[:, None], axis=1))
        weighted = graph("Mul", windows, self._terms()[places - starts] @ self._fit)
        return graph("ReduceSum", weighted, [2], keepdims=0)

    @property
    def _offsets(self) -> Array:
        return np.arange(self.window) - self.window // 2.0

    @cached_property
    def _fit(self) -> Array:
        """The two rows that give a window's least-squares coefficients of t and t²."""
        t = self._offsets
        bowl = t * t - (t * t).mean()  # orthogonal to 1 and to t
        return np.array([t / (t @ t), bowl / (bowl @ bowl)])

    def _terms(self) -> Array:
        """Return the derivatives of t and t² at each column of the window."""
        return np.column_stack([np.ones(self.window), 2 * self._offsets])


def _filtered(cells: Array, weights: Array) -> Array:
    """Return each cell's window times weights that sum to 0. A row's ends hold nothing of use.

    Such a filter is also one of the differences between neighbours, which no offset reaches.
    """
    differences, of_differences = np.diff(cells.ravel()), -np.cumsum(weights)[:-1]
    out, half = np.zeros(cells.size), len(weights) // 2
    inner = out[half:-half]
    for start in range(0, len(of_differences) if len(inner) else 0, _SHORT_FILTER):
        part = of_differences[start : start + _SHORT_FILTER]
        inner += np.correlate(differences[start : start + len(inner) + len(part) - 1], part)
    return out.reshape(cells.shape)


@dataclass(frozen=True)
class SecondDerivative(Derivative):
    kind = "derivative2"

    def _terms(self) -> Array:
        return np.tile([0.0, 2.0], (self.window, 1))
