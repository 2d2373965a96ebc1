"""The rows that exceed a control limit, ranked, each with the columns that contribute most."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import compress, groupby, repeat
from math import inf
from typing import Any, NamedTuple, Self

import numpy as np

from eigenlens.data.blockwise import in_order
from eigenlens.data.chunked import Data
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.diagnostics.incomplete_rows import dense_batches, imputed_statistics
from eigenlens.diagnostics.overview import PIECE_ROWS, texts_of
from eigenlens.diagnostics.statistics import NAMES, contributions
from eigenlens.engine.model import Model
from eigenlens.engine.standard_units import standardised
from eigenlens.model.fitted import Fitted
from eigenlens.model.kernel import kernel_step
from eigenlens.model.level_statistics import variable_names
from eigenlens.preprocess.constants import has_moved
from eigenlens.preprocess.kernel_scores import KernelScores
from eigenlens.support.precision import Array

_MOST_CONTRIBUTORS = 5
_LEAST_CONTRIBUTION = 0.25  # of the largest contribution, for a column to be named


class Outlier(NamedTuple):
    row: int  # among the data rows, from 1
    id: str | None
    statistic: str
    variables: list[str]  # the largest contribution first
    parts: list[float]  # their contributions, as fractions of the statistic
    ratio: float  # of the statistic to its limit
    t2: float
    q: float  # as a share of the total variance
    moved: bool = False  # its variables were constant in the training rows

    @property
    def name(self) -> str:
        return self.id or f"row {self.row:,}"

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("row", "id", "statistic", "variables")}


class Flagged(NamedTuple):
    rows: int
    outliers: list[Outlier]
    unchecked: list[tuple[int, str | None]]  # the number, from 1, and the id of each such row
    missing: Array  # missing cells by column: one row of counts for all rows, one for the unchecked


class Flagger(NamedTuple):
    model: Model
    limits: Array  # of T² and Q
    columns: Sequence[str]  # a run of one name is one variable, such as the levels of a category
    id: str | None  # the id column
    fitted: Array | bool = False  # whether each row was used in the fit
    kernel: KernelScores | None = None  # which `select` applies; `columns` are those before it

    @classmethod
    def of(
        cls, fitted: Fitted, limits: Array, id: str | None, in_fit: Array | bool = False
    ) -> Self:
        kernel = kernel_step(fitted) if fitted.kind == "kernel" else None
        return cls(fitted.model, limits, variable_names(fitted), id, in_fit, kernel)

    def cells(self, block: Source, select: Callable[[Source], Source]) -> Array:
        """Return rows as `described` takes them. `select` gives a block's model columns."""
        return block.read(Origin()) if self.kernel else standardised(self.model, select(block))

    def ratios(self, statistics: Array) -> Array:
        with np.errstate(over="ignore"):
            return statistics / self.limits[:, None]

    def described(
        self, numbers: Array, statistics: Array, cells: Array, labels: dict[str, Array]
    ) -> list[Outlier]:
        ratios = self.ratios(statistics)
        fired = ratios.argmax(axis=0)
        fitted = self.fitted if isinstance(self.fitted, bool) else self.fitted[numbers]
        if self.kernel is None:
            parts = contributions(self.model, cells, fired == 1, fitted)
        else:
            parts = self.kernel.contributions(cells, fired == 1)
        names = [name for name, _ in groupby(self.columns)]
        if len(names) < len(self.columns):
            lengths = [len(list(run)) for _, run in groupby(self.columns)]
            parts = np.add.reduceat(parts, np.cumsum([0, *lengths[:-1]]), axis=1)
        count = min(_MOST_CONTRIBUTORS, parts.shape[1])
        worst = np.sort(np.argpartition(parts, -count, axis=1)[:, -count:], axis=1)
        shares = np.take_along_axis(parts, worst, 1)
        shares /= np.maximum(parts.sum(axis=1, keepdims=True), 1e-300)
        order = np.argsort(-shares.round(9), axis=1, kind="stable")
        worst, shares = (np.take_along_axis(each, order, 1) for each in (worst, shares))
        is_named = shares >= _LEAST_CONTRIBUTION * shares[:, :1]
        ends = np.cumsum(is_named.sum(axis=1)).tolist()
        # Cutting flat lists spares two lists a row, and a report describes thousands of rows.
        variables, fractions = (
            map(flat.__getitem__, map(slice, [0, *ends], ends))
            for flat in ([names[at] for at in worst[is_named].tolist()], shares[is_named].tolist())
        )
        ids = labels[self.id].tolist() if self.id in labels else repeat(None)
        rows, kinds = (numbers + 1).tolist(), map(NAMES.__getitem__, fired.tolist())
        sizes = np.vstack([ratios.max(axis=0), statistics]).tolist()
        return list(map(Outlier, rows, ids, kinds, variables, fractions, *sizes))

    def flagged(
        self,
        data: Data,
        select: Callable[[Source], Source],
        adjust: Callable[[Array, Array], Array] | None = None,
        *,
        missing: str,
        least: int = 1,
        constants: Mapping[str, float] | None = None,
        record: Callable[[Source, Array], None] | None = None,
    ) -> Flagged:
        """Find the outliers in one pass. `adjust` maps row numbers and statistics to new ones.

        `constants` are the training rows' values in further columns, which follow the model's.
        `record` is given each block with its statistics.
        """

        def of_piece(place: slice, piece: Source) -> Flagged:
            own = piece.changed(partial(_leading, len(self.columns))) if constants else piece
            source = own.changed(select)
            statistics = imputed_statistics(self.model, source, missing=missing, least=least)
            if adjust is not None:
                statistics = adjust(np.arange(place.start, place.stop), statistics)
            source = own if self.kernel else source
            is_outlier = self.ratios(statistics).max(axis=0) > 1
            outliers = self._moved(piece, place.start, statistics, constants) if constants else []
            moved = [each.row - 1 - place.start for each in outliers]
            is_outlier[moved], statistics[1, moved] = False, inf
            if record is not None:
                record(piece, statistics)
            for rows in dense_batches(np.flatnonzero(is_outlier), source):
                cells = self.cells(source.take_rows(rows), lambda own: own)
                labels = texts_of(source, rows, [self.id or ""])
                outliers += self.described(rows + place.start, statistics[:, rows], cells, labels)
            is_unchecked, counts = np.isnan(statistics[0]), np.zeros((2, source.shape[1]), int)
            is_incomplete = ~source.finite_rows()
            is_unchecked[: source.blank] = is_incomplete[: source.blank] = False
            for rows in dense_batches(np.flatnonzero(is_incomplete), source):
                is_missing = np.isnan(source.take_rows(rows).read(Origin()))
                counts += [is_missing.sum(axis=0), is_missing[is_unchecked[rows]].sum(axis=0)]
            rows = np.flatnonzero(is_unchecked)
            unchecked = zip((rows + place.start + 1).tolist(), self._ids(source, rows), strict=True)
            return Flagged(source.shape[0] - source.blank, outliers, list(unchecked), counts)

        found = list(in_order(data, PIECE_ROWS, of_piece))
        outliers = [outlier for each in found for outlier in each.outliers]
        return Flagged(
            sum(each.rows for each in found),
            sorted(outliers, key=lambda each: (-each.ratio, each.row)),
            [row for each in found for row in each.unchecked],
            sum((each.missing for each in found), np.zeros((2, len(self.columns)), int)),
        )

    def _ids(self, source: Source, rows: Array) -> Sequence[str | None]:
        labels = texts_of(source, rows, [self.id or ""])
        return labels[self.id].tolist() if self.id in labels else [None] * len(rows)

    def _moved(
        self, piece: Source, start: int, statistics: Array, constants: Mapping[str, float]
    ) -> list[Outlier]:
        """Return the rows that differ in a column that was constant in training, with Q = inf."""
        columns = enumerate(constants.values(), len(self.columns))
        moved = np.column_stack(
            [has_moved(piece.take_columns(np.array([at])), value) for at, value in columns]
        )
        rows = np.flatnonzero(moved.any(axis=1) & ~np.isnan(statistics[0]))
        outliers = []
        for row, id in zip(rows.tolist(), self._ids(piece, rows), strict=True):
            names = list(compress(constants, moved[row]))[:_MOST_CONTRIBUTORS]
            parts, t2 = [1 / len(names)] * len(names), statistics[0, row]
            outliers.append(
                Outlier(start + row + 1, id, "Q", names, parts, inf, t2, inf, moved=True)
            )
        return outliers


def _leading(width: int, rows: Source) -> Source:
    return rows.take_columns(np.arange(width))
