"""Impute a row's missing cells from the cells that it has."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eigenlens.data.dense import Blocks, Source
from eigenlens.engine.conditional import batches
from eigenlens.engine.moments import Point, origin_near
from eigenlens.support.memory import new_output
from eigenlens.support.precision import DOUBLE, SINGLE, Array, DType, result_type

_EXACT = 1e-7  # the error allowed in a row's scores, in standard deviations of the noise
NO_NOISE = {DOUBLE: 1e-7, SINGLE: 1e-3}  # of the smallest component's standard deviation
_ROUNDING = {SINGLE: 1e-6, DOUBLE: 1e-15}  # of the largest standard deviation
_SINGLE_PAYS = 10**6
_DENSE_CELLS = 2**22
_LEAST_RATIO = 1e-15  # of two variances, for a precision matrix to hold both
DIRECT_CELLS = 128  # missing in a row, up to which its matrix is worth factorising


@dataclass(frozen=True, eq=False)
class Imputer:
    """A probabilistic PCA model, which imputes each missing value by its conditional mean.

    With d - 1 components, it can represent any covariance matrix.
    """

    mean: Point
    scale: Array
    components: Array
    sdev: Array  # all above `noise`
    noise: float

    @classmethod
    def of(
        cls, mean: Point, scale: Array, components: Array, sdev: Array, noise: float
    ) -> "Imputer":
        count = int(np.count_nonzero(sdev > noise * (1 + 1e-9)))
        return cls(mean, scale, components[:count].copy(), sdev[:count].copy(), noise)

    @cached_property
    def signal_shares(self) -> Array:
        return 1 - np.square(self.noise / self.sdev)

    @cached_property
    def precision(self) -> Array:
        """The precision matrix of scaled rows, times the noise variance, for `Batch.impute`."""
        columns = self.components.shape[1]
        complement = np.eye(columns) - self.components.T @ self.components
        inverses = np.maximum(np.square(self.noise / self.sdev), _LEAST_RATIO)
        # Squaring the projection removes its rounding along the components, which would dominate.
        return np.pad(
            complement @ complement + self.components.T * inverses @ self.components, (0, 1)
        )

    def impute(self, source: Source) -> Source:
        """Return a copy with the missing values imputed. A row with no value at all stays NaN."""
        if source.kind == "sparse":
            return self._impute_sparse(source)
        extended = source.dtype.itemsize > 8  # as are long integers that have missing cells
        out = new_output(*source.shape, source.dtype if extended else result_type(source.dtype))
        self._write(source, out)
        values: Array | list[Array] = out
        if isinstance(source.values, list) and any(map(_is_long_integer, source.values)):
            values = [
                own if _is_long_integer(own) else out[:, at] for at, own in enumerate(source.values)
            ]
        copy = Source(values, source.columns.names)
        copy.home = source.home
        return copy

    def drawn(self, cells: Array, random: np.random.Generator) -> Array:
        """Return the rows with each missing cell drawn from its conditional distribution."""
        excess = self.sdev * np.sqrt(self.signal_shares)
        deviations = random.standard_normal((len(cells), len(excess))) * excess @ self.components
        deviations += self.noise * random.standard_normal(cells.shape)
        deviations *= self.scale
        # What the known cells leave unexplained of a random row has just that distribution.
        imputed = self.impute(Source(cells - deviations)).values + deviations
        return np.where(np.isnan(cells), imputed, cells)

    def _write(self, source: Source, out: Array) -> None:
        size = float(self.sdev[0]) if len(self.sdev) else 1.0
        with np.errstate(over="ignore"):
            lengths = self.scale * size
        origin, offset = origin_near(self.mean, source, lengths, np.zeros(len(lengths)))
        factors = (1.0 if origin.unit is None else origin.unit) / self.scale / size
        # The error in a score is the residual over the curvature, which is low in a row that
        # lacks a column with a component almost to itself.
        leverage = float((self.signal_shares @ np.square(self.components)).max())
        tolerance = max(_EXACT * min(self.noise / size, 1), _ROUNDING[result_type(out.dtype)]) * (
            1 - leverage
        )
        types = [DOUBLE]
        if source.shape[0] * self.components.size > _SINGLE_PAYS and leverage < 0.9:
            types = (
                [SINGLE]
                if tolerance > 10 * _ROUNDING[SINGLE] or out.dtype == SINGLE
                else [SINGLE, SINGLE, DOUBLE]
            )
        matrix = np.ascontiguousarray(self.components * factors)
        # The last row, times a score of 1, adds the mean but for its shift.
        rebuilding = np.vstack([self.components * lengths, self.mean.remainder])
        shift = self.mean.shift.astype(np.result_type(out.dtype, DOUBLE))
        ridge = 1 / self.signal_shares - 1
        width, moves = source.shape[1], bool(np.abs(offset * factors).max() > tolerance / 100)
        # With many components, each row's system is smaller on the side of its missing cells.
        direct = 0 < np.count_nonzero(self.components.any(axis=0)) <= 2 * len(ridge)
        direct &= bool((self.noise / size) ** 2 >= _LEAST_RATIO)

        def work(blocks: Blocks) -> None:
            for rows, block in blocks:
                out[rows] = source.cells(rows)
                block = np.ascontiguousarray(block)
                missing = np.isnan(block)
                nans = np.flatnonzero(missing)
                if len(nans) == 0:
                    continue
                if moves:
                    block -= offset
                if direct and len(nans) <= DIRECT_CELLS * len(block):
                    for batch in batches(block * factors):
                        batch.impute(self.precision, batch.pairs())
                        block[batch.rows] = batch.cells[:, :-1] * lengths + rebuilding[-1]
                    block[missing.all(axis=1)] = np.nan
                else:
                    block.ravel()[nans] = 0
                    scores = np.ones((len(ridge) + 1, len(block)))
                    system = Regressions(self.components, ridge[:, None], nans)
                    scores[:-1] = system.solved(matrix @ block.T, tolerance, types)
                    if len(nans) >= width:
                        scores[:, missing.all(axis=1)] = np.nan
                    np.matmul(scores.T, rebuilding, out=block)
                out[rows].ravel()[nans] = block.ravel()[nans] + shift[nans % width]

        lines = (min(256, 2**22 // width + 1), 4096)
        source.scan(
            work, origin, DOUBLE, operations=40 * len(ridge) + 100, lines=lines, writable=True
        )

    def _impute_sparse(self, source: Source) -> Source:
        matrix = source.values.tocsr(copy=True)
        nans = np.flatnonzero(np.isnan(matrix.data))
        nan_rows = np.searchsorted(matrix.indptr, nans, side="right") - 1
        rows = np.unique(nan_rows)
        step = max(1, _DENSE_CELLS // source.shape[1])
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            cells = self.impute(Source(matrix[some].toarray())).values
            own = slice(*np.searchsorted(nan_rows, [some[0], some[-1] + 1]))
            places = np.searchsorted(some, nan_rows[own]), matrix.indices[nans[own]]
            matrix.data[nans[own]] = cells[places]
        return type(source)(matrix, source.columns.names)


def _is_long_integer(column: Array) -> bool:
    return column.dtype.kind != "f" and column.dtype.itemsize > 4


class Regressions(NamedTuple):
    """The ridge regression of each row's known cells on the components, one array column a row.

    A row's matrix is the identity less one term for each missing value, so conjugate gradients
    need few steps. They run on all rows at once, and no matrix is ever formed.
    """

    components: Array
    ridge: Array  # a row for each component, with one entry or one for each data row
    nans: Array  # flat indices of the block's missing values

    def solved(self, targets: Array, tolerance: float, types: list[DType]) -> Array:
        """Return the coefficients, by iterative refinement in each of `types` in turn."""
        scores, residual = np.zeros_like(targets), targets
        cells = np.empty((targets.shape[1], self.components.shape[1]))
        for stage, dtype in enumerate(types):
            if stage:
                residual = targets - self._times(scores, cells)
            own = Regressions(self.components.astype(dtype), self.ridge.astype(dtype), self.nans)
            scratch = cells.ravel().view(dtype)[: cells.size].reshape(cells.shape)
            step = own._conjugate_gradients(residual.astype(dtype), tolerance, scratch)
            scores += step if dtype == DOUBLE else np.where(np.isfinite(step), step, 0)
        return scores

    def _times(self, scores: Array, cells: Array) -> Array:
        np.matmul(scores.T, self.components, out=cells).ravel()[self.nans] = 0
        return self.components @ cells.T + self.ridge * scores

    @np.errstate(invalid="ignore", divide="ignore")  # in rows that have converged
    def _conjugate_gradients(self, residual: Array, tolerance: float, cells: Array) -> Array:
        scores, inverse = np.zeros_like(residual), 1 / (1 + self.ridge)
        direction = residual * inverse
        squares = np.einsum("ij,ij->j", residual, direction)
        enough = np.maximum(tolerance**2, _ROUNDING[residual.dtype] ** 2 * squares)
        for _ in range(4 * len(residual) + 8):
            active = squares > enough
            if not active.any():
                break
            image = self._times(direction, cells)
            curvature = np.einsum("ij,ij->j", direction, image)
            active &= curvature > 0
            step = np.where(active, squares / curvature, 0)
            scores += step * direction
            residual -= step * image
            np.multiply(residual, inverse, out=image)
            squares, before = np.einsum("ij,ij->j", residual, image), squares
            direction *= np.where(active, squares / before, 0)
            direction += image
        return scores
