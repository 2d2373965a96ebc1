"""The rows of a table with missing values, as the two models of imputation read them."""

from collections.abc import Callable
from functools import partial, reduce
from operator import add
from typing import NamedTuple, TypeVar

import numpy as np

from eigenlens.data.chunked import Data, Merge
from eigenlens.data.dense import Blocks, Source
from eigenlens.data.weights import Weights
from eigenlens.engine.imputer import Imputer
from eigenlens.engine.known_cells import Known
from eigenlens.engine.moments import Moments
from eigenlens.errors import InputError, listed
from eigenlens.methods.missing import em
from eigenlens.methods.missing.expectation import Nesting, Rows, Sums
from eigenlens.support.precision import DOUBLE, Array

T = TypeVar("T")

SAMPLE_CELLS, _SAMPLE_ROWS = 2**25, 200  # at most, and at least
_BLOCK_CELLS = 2**20  # enough rows for those that lack as many cells to fill a batch


class Table(NamedTuple):
    """A table with missing values, and the statistics of a first pass over it."""

    data: Data
    weights: Weights | None  # None for chunks, which carry their own
    known: Known
    held: tuple[Data, Weights | None, Moments | None]  # rows for the E step; the others' moments

    def require_linked(self, sample: "Sample") -> None:
        """Fail if the columns fall into groups that no row joins, as two stacked tables do."""
        is_known = ~np.isnan(sample.cells)
        reached, before = is_known[is_known.sum(axis=1).argmax()], 0
        while before < (count := int(reached.sum())) < len(reached):
            reached, before = is_known[is_known[:, reached].any(axis=1)].any(axis=0), count
        apart = is_known.any(axis=0) & ~reached
        if apart.any():
            varying, (width, names) = np.flatnonzero(self.known.sdev), self.data.columns
            labels = np.fromiter(names or range(width), object)[varying]
            raise InputError(
                f"Columns {listed(labels[apart])} are never known in the same row as "
                f"{listed(labels[reached])}, so nothing shows how the two groups relate. Analyse "
                "each group apart or, if they hold the same measurements, join them."
            )

    def sample_share(self, cells: float) -> float:
        """Return the fraction of rows to sample, to get `cells` known values of every column."""
        known = self.known
        most = max(SAMPLE_CELLS / len(known.cells), _SAMPLE_ROWS) / known.rows
        return min(cells / known.cells[known.sdev > 0].min(), most, 1.0)


class Sample(NamedTuple):
    cells: Array
    weights: Array


class Reader(NamedTuple):
    """A reader of the non-constant columns, roughly standardised. It skips rows that are unused."""

    known: Moments  # of the known cells

    @property
    def varying(self) -> Array:
        return np.flatnonzero(self.known.squares)

    @property
    def variances(self) -> Array:
        return self.known.squares[self.varying] / self.known.rows

    def sample(self, data: Data, weights: Weights | None, share: float) -> Sample:
        """Return about `share` of the rows, chosen by a hash of their values and not by order."""
        known, varying = self.known, self.varying
        mixture = np.random.default_rng(0).uniform(1e2, 1e3, len(varying))
        mixture /= np.sqrt(self.variances)
        drawn = partial(_drawn, share, mixture, known.remainder[varying])
        blocks = data.reduce(partial(self._scanned, drawn, add), add, weights)
        return Sample(*(np.concatenate(each) for each in zip(*blocks, strict=True)))

    def expected(
        self, data: Data, weights: Weights | None, nesting: Nesting, precision: Array
    ) -> Sums:
        """Take the E step, in one pass."""
        work = partial(self._scanned, partial(_expected, nesting, precision), Sums.merge)
        return data.reduce(work, Sums.merge, weights)

    def products_of(self, complete: Moments) -> Array:
        """Return the sums of products of the rows that these moments describe."""
        (shift, unit, _), varying = self.known.origin, self.varying
        assert shift is not None
        assert unit is not None
        assert complete.scatter is not None
        point = complete.point(complete.remainder)
        mean = (point.shift / unit - shift) + point.remainder / unit
        factors = (complete.in_data_units(np.ones(len(unit))) / unit)[varying]
        scatter = complete.scatter[np.ix_(varying, varying)] * factors * factors[:, None]
        share = complete.weights.total / self.known.weights.mean
        return share * em.second_moments(mean[varying], scatter / complete.rows)

    def expanded(self, values: Array, others: Array) -> Array:
        """Return a copy of `others`, with `values` in the columns that vary."""
        whole = others.copy()
        whole[..., self.varying] = values
        return whole

    def imputer(
        self, mean: Array, scale: Array, components: Array, sdev: Array, noise: float
    ) -> Imputer:
        """Return an imputer of all columns in data units, from a model of the varying ones."""
        known, width = self.known, len(self.known.squares)
        return Imputer.of(
            known.point(self.expanded(mean, known.remainder)),
            known.in_data_units(self.expanded(scale, np.ones(width))),
            self.expanded(components, np.zeros((len(components), width))),
            sdev,
            noise,
        )

    def _scanned(
        self,
        work: Callable[[Array, Array | None], T],
        merge: Merge[T],
        data: Source,
        weights: Weights,
    ) -> T:
        given, varying = weights.given, self.varying

        def of_block(part: slice, block: Array) -> T:
            used = np.ones(len(block), bool) if given is None else given[part] > 0
            suspects = np.flatnonzero(np.isnan(block[:, 0]) & np.isnan(block[:, -1]))
            used[suspects] &= ~np.isnan(block[suspects]).all(axis=1)
            block = block if used.all() else block[used]
            own = None if given is None else given[part][used] / self.known.weights.mean
            return work(block if len(varying) == block.shape[1] else block[:, varying], own)

        def of_blocks(blocks: Blocks) -> T:
            return reduce(merge, (of_block(*each) for each in blocks))

        lines = (_BLOCK_CELLS // data.shape[1] + 1,) * 2
        return reduce(
            merge, data.scan(of_blocks, self.known.origin, DOUBLE, operations=400, lines=lines)
        )


def _expected(nesting: Nesting, precision: Array, cells: Array, weights: Array | None) -> Sums:
    return Rows.of(nesting, cells, weights).expected(precision)


def _drawn(
    share: float, mixture: Array, mean: Array, cells: Array, weights: Array | None
) -> list[Sample]:
    chosen: Array | slice = slice(None)
    if share < 1:
        keys = np.fmax(cells, mean - 0.5) @ mixture - mean @ mixture  # which also replaces NaN
        some = keys[:: len(keys) // 500 + 1]
        if len(np.unique(some)) < 0.99 * len(some):  # rows that recur would be taken all or none
            keys = np.random.default_rng(len(keys)).random(len(keys))
        chosen = np.flatnonzero(keys - np.floor(keys) < share)
    weights = np.ones(len(cells)) if weights is None else weights
    return [Sample(cells[chosen].copy(), weights[chosen])]
