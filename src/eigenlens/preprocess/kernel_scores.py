"""The step of kernel PCA: a row's scores in feature space, and its distance from them there."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eigenlens.data.blockwise import DENSE_CELLS
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.engine.kernels import (
    NAMES,
    UNSHIFTED,
    Kernel,
    KernelRows,
    Shift,
    require_finite_kernel,
)
from eigenlens.errors import InputError
from eigenlens.preprocess.step import Step
from eigenlens.support import progress
from eigenlens.support.precision import DOUBLE, Array, result_type
from eigenlens.support.threads import slices

_NEIGHBOURS = 5


@dataclass(frozen=True, eq=False)
class KernelScores(Step):
    """It gives k scores and the distance, so that a model of the scores has its square for Q."""

    kind = "kernel"
    usage = None
    across_row = shares_unit = True

    function: str | Callable[..., float]
    gamma: float
    degree: float
    coef0: float
    mean: Array | None
    scale: Array | None
    rows: Array  # the training rows or landmarks; of sparse ones, each entry's row, column, value
    sparse: bool
    width: int
    coefficients: Array  # of those rows: a column for each component, and one for their mean
    offsets: Array  # the product of each column with the mean, in feature space
    origin: Array | None  # with `less_one`, the shift of the kernel that gave the offsets
    less_one: bool
    products: str  # the type of the kernel's entries
    errors: Array | None = None  # of each variance, if the rows are landmarks
    row_scores: Array | None = None  # with `dual_coef`, the regression that gives pre-images
    dual_coef: Array | None = None

    def __post_init__(self) -> None:
        size, count = self.coefficients.shape
        held = 0 if self.function == "precomputed" else size
        shapes = [
            (self.rows, (len(self.rows), 3) if self.sparse else (held, self.width)),
            (self.offsets, (count,)),
            (self.origin, None if self.origin is None else (self.width,)),
            (self.mean, None if self.scale is None else (self.width,)),
            (self.scale, None if self.mean is None else (self.width,)),
            (self.errors, None if self.errors is None else (count - 1,)),
            (self.row_scores, None if self.dual_coef is None else (size, count - 1)),
            (self.dual_coef, None if self.row_scores is None else (size, self.width)),
        ]
        if not (
            (callable(self.function) or self.function in NAMES)
            and all((None if each is None else each.shape) == shape for each, shape in shapes)
            and (held or size == self.width)
            and self.products in ("float32", "float64")
            and math.isfinite(self.gamma + self.degree + self.coef0)
            and self.gamma >= 0
            and (self.scale is None or (self.scale > 0).all())
        ):
            raise ValueError("its kernel is described wrongly")
        self.held_rows  # noqa: B018 (sparse ones are checked as they are built)

    @cached_property
    def held_rows(self) -> Any:
        """The training rows or the landmarks, as an array or a CSR array."""
        if not self.sparse:
            return self.rows
        from scipy.sparse import csr_array

        rows, columns, values = self.rows.T
        places = (rows.astype(int), columns.astype(int))
        return csr_array((values, places), (len(self.coefficients), self.width))

    @cached_property
    def kernel_rows(self) -> KernelRows:
        kernel = Kernel(self.function, self.gamma, self.degree, self.coef0, self.mean, self.scale)
        rows = self.held_rows
        if self.function == "precomputed":  # only their number matters
            rows = np.empty((self.width, 0))
        shift = Shift(self.origin, self.less_one)
        return KernelRows(kernel, rows, np.dtype(self.products), shift=shift)

    def columns_after(self, columns: Columns) -> Columns:
        if columns.width != self.width:
            raise InputError("its kernel does not match its columns")
        names = (*(f"kernel{at}" for at in range(1, len(self.offsets))), "distance")
        return Columns(len(names), names)

    def __call__(self, block: Source) -> Source:
        complete, advance = block.finite_rows(), progress.begin("Kernel", block.shape[0])
        out, diagonal = self.kernel_rows.times(block, self.coefficients, advance)
        out -= self.offsets
        require_finite_kernel(out if complete.all() else out[complete])
        out[:, -1] = distances(out[:, :-1], diagonal - 2 * out[:, -1] - self.offsets[-1])
        out[~complete] = np.nan
        return Source(out.astype(result_type(block.dtype), copy=False))

    @cached_property
    def centre(self) -> Array:
        """The columns' means: of the training rows or, with no scale, of the rows that it holds."""
        return (
            np.ravel(self.held_rows.mean(axis=0, dtype=DOUBLE)) if self.mean is None else self.mean
        )

    def scaled(self, cells: Array) -> Array:
        return np.divide(cells - self.centre, 1.0 if self.scale is None else self.scale)

    def contributions(self, cells: Array, by_residual: Array) -> Array:
        """Return each column's part in a row's squared distance from the centre.

        Where `by_residual`, the distance is from the mean of the nearest other rows that it holds.
        """
        differences, known = self.scaled(cells), self._linear_rows
        count, places = min(_NEIGHBOURS, known.size - 1), np.flatnonzero(by_residual)
        for part in slices(0, len(places), DENSE_CELLS // max(known.size, self.width) + 1):
            points = known.points(cells[places[part]])
            sums = points.squares[:, None] + known.own.squares
            squares = sums - 2 * known.matrix(points)
            squares[squares <= 1e-14 * sums] = np.inf  # the row itself
            for nearest in np.argpartition(squares, count)[:, :count].T:
                rows = self.held_rows[nearest]
                differences[places[part]] -= (
                    self.scaled(rows.toarray() if self.sparse else rows) / count
                )
        sizes = np.abs(differences).max(axis=1, keepdims=True)
        return np.square(differences / np.where(sizes > 0, sizes, 1.0))

    @cached_property
    def _linear_rows(self) -> KernelRows:
        return KernelRows(self.kernel_rows.kernel._replace(function="linear"), self.held_rows)

    def remote(self) -> Array:
        """Return what the step gives, under "rbf", for a row that is far from all others."""
        scores = -self.offsets[None, :-1]
        squares = 1 + self.less_one + self.offsets[-1:]
        return np.append(scores, distances(scores, squares))[None]

    @property
    def has_inverse(self) -> bool:
        return self.dual_coef is not None

    def inverse(self, cells: Array) -> Array:
        """Return the pre-images of the scores, by kernel ridge regression."""
        assert self.dual_coef is not None
        kernel = Kernel(self.function, self.gamma, self.degree, self.coef0)
        known = KernelRows(kernel, self.row_scores, shift=UNSHIFTED)
        rows, _ = known.times(Source(cells[:, :-1].astype(DOUBLE)), self.dual_coef)
        rows = rows if self.scale is None else rows * self.scale + self.mean
        return rows.astype(result_type(cells.dtype), copy=False)


def distances(scores: Array, squares: Array) -> Array:
    """Return how far rows lie from the components, given their squared distances from the mean."""
    return np.sqrt(np.maximum(squares - np.einsum("ij,ij->i", scores, scores), 0))
