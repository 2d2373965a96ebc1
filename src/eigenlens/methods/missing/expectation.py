"""The E step: the expected sums of products of incomplete rows, under a Gaussian.

Rows have a last cell of 1, so that one matrix holds their count and their sums too.
"""

from operator import add
from typing import NamedTuple

import numpy as np

from eigenlens.engine.conditional import Batch, batches, half_covariances
from eigenlens.support.precision import Array

_NESTED = 0.4  # of the missing cells, for levels to pay
_LEVEL_CELLS = 2**19
_PATTERN_COST = 2e5  # operations; a row with m missing values takes m³


class Nesting(NamedTuple):
    """A monotone pattern of missing values: rows lack the last columns of some order.

    Imputed cells would only slow those columns' regressions, so the M step does without such rows
    (Rubin, 1974). A row's level is the number of `cuts` past the first that it reaches.
    """

    order: Array  # of the columns, with those that are missing most often last
    cuts: Array  # numbers of last columns, rising from 0

    @classmethod
    def of(cls, missing: Array) -> "Nesting":
        order = np.argsort(missing.sum(axis=0), kind="stable")
        depths = _depths(missing, order)
        if depths.sum() <= _NESTED * np.count_nonzero(missing) or missing[:, order[-1]].all():
            return cls(order, np.zeros(1, int))
        counts = np.bincount(depths)
        commonest = np.argsort(-counts, kind="stable")[: _LEVEL_CELLS // len(order) ** 2]
        return cls(order, np.union1d(0, commonest[counts[commonest] > 0]).astype(int))

    def levels(self, missing: Array) -> Array:
        if len(self.cuts) == 1:
            return np.zeros(len(missing), int)
        return np.searchsorted(self.cuts, _depths(missing, self.order), "right") - 1


def _depths(missing: Array, order: Array) -> Array:
    return missing[:, order[::-1]].argmin(axis=1)


class Sums(NamedTuple):
    """The expected sufficient statistics. They add over rows, with matrices for each level."""

    products: Array  # of the imputed rows
    conditional: Array  # covariances of the imputed cells
    log_volume: float  # the log determinants of those covariances

    def merge(self, other: "Sums") -> "Sums":
        return Sums(*map(add, self, other))

    def second_moments(self) -> Array:
        total = (self.products + self.conditional).sum(axis=0)
        return total / total[-1, -1]


class Pattern(NamedTuple):
    """Rows that lack the same cells, and so share one regression."""

    level: int
    missing: Array  # columns
    products: Array  # with zeros for those

    def add_to(self, products: Array, conditional: Array, precision: Array) -> float:
        """Add the rows' expected sums to those of their level, and return their log volume."""
        missing, count = self.missing, self.products[-1, -1]
        root = np.linalg.inv(np.linalg.cholesky(precision[np.ix_(missing, missing)]))
        slopes = -root.T @ (root @ precision[:, missing].T)
        slopes[:, missing] = 0
        cross = slopes @ self.products
        products += self.products
        products[missing] += cross
        products[:, missing] += cross.T
        products[np.ix_(missing, missing)] += cross @ slopes.T
        conditional[np.ix_(missing, missing)] += count * root.T @ root
        return float(2 * count * np.log(root.diagonal()).sum())


class Rows(NamedTuple):
    """Rows that are ready for the E step. Each is multiplied by the root of its weight."""

    levels: int
    complete: Array  # the products of the complete rows
    patterns: list[Pattern]
    batches: list[tuple[int, Batch]]  # the others, by level

    @classmethod
    def of(cls, nesting: Nesting, cells: Array, weights: Array | None) -> "Rows":
        def products(rows: Array) -> Array:
            own = np.column_stack([np.nan_to_num(cells.take(rows, 0), False), np.ones(len(rows))])
            own = own if weights is None else own * np.sqrt(weights[rows, None])
            return own.T @ own

        missing = np.isnan(cells)
        levels = nesting.levels(missing)
        complete = np.flatnonzero(~np.isnan(cells @ np.ones(cells.shape[1])))
        patterns, found = [], []
        for rows in _common_patterns(missing):
            patterns.append(
                Pattern(levels[rows[0]], np.flatnonzero(missing[rows[0]]), products(rows))
            )
            levels[rows] = -1
        for level in range(len(nesting.cuts)):
            chosen = slice(None) if (levels == level).all() else levels == level
            for batch in batches(cells[chosen]):
                if weights is not None:
                    batch.cells[:] *= np.sqrt(weights[chosen][batch.rows, None])
                found.append((level, batch))
        return cls(len(nesting.cuts), products(complete), patterns, found)

    def expected(self, precision: Array) -> Sums:
        """Take the E step."""
        products, halves = np.zeros((2, self.levels, *precision.shape))
        products[0], log_volume = self.complete, 0.0
        for level, batch in self.batches:
            pairs, root_weights = batch.pairs(), batch.cells[:, -1].copy()
            roots = batch.impute(precision, pairs)
            log_volume += 2 * np.log(roots.diagonal()).sum(axis=1) @ np.square(root_weights)
            roots *= root_weights
            np.add.at(halves[level].ravel(), pairs.ravel(), half_covariances(roots).ravel())
            products[level] += batch.cells.T @ batch.cells
        halves[:, -1] = halves[:, :, -1] = 0
        conditional = halves + halves.swapaxes(1, 2)
        for pattern in self.patterns:
            log_volume += pattern.add_to(
                products[pattern.level], conditional[pattern.level], precision
            )
        return Sums(products, conditional, log_volume)


def _common_patterns(missing: Array) -> list[Array]:
    """Return the rows of each pattern of missing cells that costs less as one than row by row."""
    rows, columns = missing.shape
    packed = np.packbits(missing[:: rows // 200 + 1], axis=1)
    heavy = np.count_nonzero(missing) > 3 * rows
    if not heavy or len({each.tobytes() for each in packed}) == len(packed):
        return []
    packed = np.ascontiguousarray(np.packbits(missing, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, firsts, which, counts = np.unique(keys, True, True, True)
    sizes = missing[firsts].sum(axis=1)
    pays = (counts * sizes**3.0 > _PATTERN_COST + 10 * columns**2) & (counts > 1)
    groups = np.split(np.argsort(which, kind="stable"), np.cumsum(counts))
    return [groups[at] for at in np.flatnonzero(pays)]
