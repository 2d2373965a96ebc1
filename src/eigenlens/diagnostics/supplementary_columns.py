"""Supplementary columns on the components: categories by mean score, numbers by correlation."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from eigenlens.errors import InputError
from eigenlens.io.dates import seconds_of
from eigenlens.io.numbers import Spelling, filled, numeric_text, without_codes
from eigenlens.io.paths import natural_order
from eigenlens.io.schema import Schema
from eigenlens.support.forks import require_polars_threads
from eigenlens.support.precision import Array

MOST_GROUPS = 1000
_MOST_CODES = 12  # whole numbers with no more values than this are groups too


class Groups(NamedTuple):
    names: list[str]
    weights: Array
    scores: Array  # the mean of each group, on each component
    eta2: Array  # the share of each component's variance that lies between the groups


class SupplementaryStats(NamedTuple):
    groups: dict[str, Groups]
    correlations: dict[str, Array]  # of each numeric column with each component
    explained: dict[str, Array]  # of each component's variance: eta² for groups, and else r²


class Label(NamedTuple):
    """A supplementary column, read as groups, numbers or dates."""

    texts: pl.Series  # null where it is missing
    numbers: Array | None
    grouped: bool
    dated: bool = False  # its numbers are seconds since 1970

    @classmethod
    def of(cls, cells: Array, schema: Schema, is_categorical: bool = False) -> "Label":
        require_polars_threads()
        texts = pl.Series("label", cells.tolist(), pl.String).str.strip_chars()
        texts = texts.scatter((texts == "").arg_true(), None)
        seconds = seconds_of(texts)
        numbers = _numbers(texts, schema) if seconds is None and not is_categorical else seconds
        if numbers is not None:
            texts = texts.clone().scatter(np.flatnonzero(np.isnan(numbers)), None)
        count, levels = texts.count(), texts.drop_nulls().n_unique()
        grouped = 2 <= levels <= min(MOST_GROUPS, count / 2)
        if numbers is not None:
            grouped &= levels <= _MOST_CODES and not np.nansum(numbers % 1)
        return cls(texts, numbers, grouped, seconds is not None)

    @classmethod
    def given(cls, values: Array, schema: Schema | None = None) -> "Label":
        """Return a column of the user's values, parsing any text as `schema` says."""
        marks = {"nan", "<na>", "nat", *map(str.lower, schema.na if schema else ())}
        texts = (None if each is None else str(each) for each in values.tolist())
        cells = [None if each and each.strip().lower() in marks else each for each in texts]
        if schema is None or values.dtype != object:
            schema = Schema(decimal=".")
        return cls.of(np.array(cells, object), schema)

    def codes(self) -> tuple[list[str], Array]:
        """Return the sorted levels, and each row's index among them, or -1 if it is missing."""
        require_polars_threads()
        names = self.texts.drop_nulls().unique().sort().to_list()
        if self.numbers is None:
            names.sort(key=natural_order)
        else:
            value = dict(zip(self.texts.to_list(), self.numbers.tolist(), strict=True))
            names.sort(key=value.__getitem__)
        codes = self.texts.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(-1)
        return names, codes.to_numpy()


def _numbers(texts: pl.Series, schema: Schema) -> Array | None:
    if not texts.str.contains(r"(?i)\d|inf|nan").any() or not filled(texts).any():
        return None
    spelling = Spelling(schema.separator or None, None, schema.decimal or None, schema.na)
    with suppress(InputError):  # a word among the numbers
        for column in numeric_text(texts.to_frame(), (), spelling).values():
            numbers = without_codes(column, schema.na).cast(pl.Float64).to_numpy()
            return np.where(np.isfinite(numbers), numbers, np.nan)
    return None


class SupplementarySums:
    """Sums of scores by supplementary column, over blocks. A sample decides each column's type."""

    def __init__(self, sample: dict[str, Label], schema: Schema) -> None:
        self._schema = schema
        self._groups: dict[str, dict[str, Array]] = {
            name: {} for name, label in sample.items() if label.grouped
        }
        self._orders = {name: sample[name].codes()[0] for name in self._groups}
        self._ranges = {
            name: (float(np.nanmedian(label.numbers)), size)
            for name, label in sample.items()
            if label.numbers is not None
            and (size := float(np.ptp(label.numbers[~np.isnan(label.numbers)])))
        }
        self._products: dict[str, Array] = {}
        self.names = [name for name in sample if name in self._groups or name in self._ranges]

    def add(self, texts: dict[str, Array], scores: Array, weights: Array) -> None:
        """Add a block of rows. `scores` has one array row for each component."""
        used = (weights > 0) & ~np.isnan(scores[0])
        scores, weights = scores[:, used], weights[used]
        terms = np.vstack([weights, weights * scores, weights * np.square(scores)])
        for name in self.names if used.any() else ():
            label = Label.of(texts[name][used], self._schema)
            if (sums := self._groups.get(name)) is not None:
                levels, codes = label.codes()
                own = np.array([np.bincount(codes + 1, line, len(levels) + 1) for line in terms])
                for level, column in zip(levels, own.T[1:], strict=True):
                    sums[level] = sums.get(level, 0) + column
            if name in self._ranges and label.numbers is not None:
                middle, size = self._ranges[name]
                values = (label.numbers - middle) / size
                powers = np.where(np.isnan(values), 0, values ** np.arange(3)[:, None])
                self._products[name] = self._products.get(name, 0) + powers @ terms.T

    def statistics(self, unit: float) -> SupplementaryStats:
        """Return the group means and the correlations. `unit` is the unit of the scores."""
        groups = {}
        for name, sums in self._groups.items():
            names = [each for each in dict.fromkeys(self._orders[name] + [*sums]) if each in sums]
            if len(names) > 1:
                groups[name] = _groups(names, np.array([sums[each] for each in names]), unit)
        correlations = {name: _correlations(sums) for name, sums in self._products.items()}
        explained = {
            name: groups[name].eta2 if name in groups else np.square(correlations[name])
            for name in self.names
            if name in groups or name in correlations
        }
        return SupplementaryStats(groups, correlations, explained)


def _groups(names: list[str], sums: Array, unit: float) -> Groups:
    weights, (firsts, seconds) = sums[:, :1], np.split(sums[:, 1:], 2, axis=1)
    means, mean = firsts / weights, firsts.sum(axis=0) / weights.sum()
    between = (weights * np.square(means - mean)).sum(axis=0)
    total = seconds.sum(axis=0) - weights.sum() * np.square(mean)
    eta2 = between / np.where(total > 0, total, np.inf)
    return Groups(names, weights[:, 0], means * unit, eta2.clip(0, 1))


def _correlations(sums: Array) -> Array:
    means = sums / sums[0, 0]
    (scores, products, _), (squares, _, _) = np.split(means[:, 1:], 2, axis=1)
    variances = (means[2, 0] - means[1, 0] ** 2) * (squares - np.square(scores))
    covariances = products - means[1, 0] * scores
    return (covariances / np.sqrt(np.where(variances > 0, variances, np.inf))).clip(-1, 1)
