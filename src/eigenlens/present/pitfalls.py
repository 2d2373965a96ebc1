"""Warnings of components that are an artefact of the data's form, each with the option that helps.

They are judged on the cells of the overview's sample, so they cost no pass over the table.
"""

from functools import cached_property
from itertools import chain

import numpy as np

from eigenlens.diagnostics.drivers import positions
from eigenlens.diagnostics.series import dates_of, seasonal_ratio
from eigenlens.diagnostics.study import Study
from eigenlens.preprocess.chain import step_words
from eigenlens.preprocess.constants import DropConstants
from eigenlens.present.phrases import option
from eigenlens.support.precision import Array
from eigenlens.support.text import joined, short

_LEAST_ROWS, _LEAST_SERIES = 6, 20
_FOLLOWS = 0.9  # a correlation
_LEAST_ALIKE, _LEAST_INTENSITIES = 30, 100  # columns
_TOP_RATING = 10
_SKEWED = 2  # the skewness of an exponential variable
_TOP_ROWS, _TOP_HOLD = 0.05, 0.6  # so many rows hold 28% of a Gaussian component's variance
_LEAST_CATEGORIES = 3
_LINEAR = ("pca", "sparse")
_LOGARITHMS = ("log", "log1p", "log-cpm", "log-normalize", "log-returns")


def pitfall(study: Study) -> str:
    """Warn if the components follow stray columns, a trend, the rows' totals or skewed tails."""
    if study.overview is None or study.fitted.kind not in _LINEAR or study.found.borrowed:
        return ""
    if study.picture or study.is_map or len(study.columns) < 2:
        return ""
    with np.errstate(all="ignore"):
        sample = _Sample(study)
        if len(sample.places) < _LEAST_ROWS:
            return ""
        return (
            _strays(study)
            or _trend(study, sample)
            or _totals(study, sample)
            or _skew(study, sample)
        )


def idle_categories(study: Study) -> str:
    """Warn if most of the table's columns are categories, which took no part."""
    if study.fitted.kind not in (*_LINEAR, "kernel") or study.found.borrowed:
        return ""
    kinds = ("labels", "classes")
    aside = [name for each in study.decisions if each.kind in kinds for name in each.columns]
    least = max(_LEAST_CATEGORIES, len(study.fitted.column_names) + 1)
    if len(aside) < least:
        return ""
    labels = study.labels
    names = [
        short(name)
        for name in aside
        if name in labels and labels[name].grouped and not labels[name].dated
    ]
    if len(names) < least:
        return ""
    return (
        f"Most columns are categories, and took no part: {joined(names)}. What follows is of the "
        f"{len(study.columns):,} numeric ones alone. To analyse both kinds, use "
        f"{option(study, 'method', 'famd')}."
    )


class _Sample:
    """The fitted rows whose cells the overview has kept, in the table's order."""

    def __init__(self, study: Study) -> None:
        assert study.overview is not None
        self._study, (numbers, self._every) = study, study.overview.sample
        fitted = study.weights_of(numbers) > 0
        self.places = np.searchsorted(study.overview.numbers, numbers[fitted])  # in the overview
        self.scores = study.overview.lines[2:, self.places]
        self.cells = self._every if fitted.all() else self._every[fitted]

    @cached_property
    def least(self) -> float:
        """The least value that a step would meet, in any row or constant column."""
        steps = self._study.fitted.steps
        constants = [each.values.values() for each in steps if isinstance(each, DropConstants)]
        return min([float(np.fmin.reduce(self._every, None)), *chain(*constants)])


def _advice(study: Study, step: str, *, after: bool = False) -> str:
    """Return the option that asks for a step, alone or `after` those that were asked for."""
    words = step_words([study.fitted.parameters.preprocess or ""] * after + [step])
    return option(study, "preprocess", words)


def _strays(study: Study) -> str:
    """Warn if a few other columns were analysed with a spectrum, such as its reference values."""
    places = positions(study.columns) if study.ordered else None
    if places is None or np.count_nonzero(~np.isnan(places)) < _LEAST_ALIKE:
        return ""
    names = [study.captions[at] for at in np.flatnonzero(np.isnan(places))]
    if not names:
        return ""
    one = len(names) == 1
    return (
        f"The columns form a spectrum, except for {joined(names)}, which "
        f"{'shapes' if one else 'shape'} the components too. To analyse the spectrum alone, name "
        f"{'it' if one else 'them'} with {option(study, 'label')}."
    )


def _trend(study: Study, sample: _Sample) -> str:
    """Warn if the rows are levels that wander or trend, by date or in their own order."""
    dates, scores = dates_of(study), sample.scores[0]
    times = np.arange(len(scores)) if dates is None else dates.seconds[sample.places]
    order = np.argsort(times, kind="stable")
    if len(scores) < _LEAST_SERIES or not (np.diff(times[order]) > 0).all():
        # Years that repeat may date the months of one series, but not the rows of a panel.
        if len(scores) < _LEAST_SERIES or (np.diff(times) < 0).any():
            return ""
        dates = None
    scores = scores[order]
    drifts = dates is not None and abs(_correlation(scores, times[order])) > _FOLLOWS
    if not (drifts or _wander(scores[:, None])[0]) or seasonal_ratio(study, 0) > 0.5:
        return ""
    if dates is None and not _is_series(study, sample):
        return ""
    is_logged = any(step.kind in _LOGARITHMS for step in study.fitted.steps)
    step = "log-returns" if sample.least > 0 and not is_logged else "diff"
    steps = np.diff(order)
    first = "" if dates is None or (abs(steps) == 1).all() else f"sort by {short(dates.name)} and "
    return (
        "The rows are levels that trend, as prices do, so PC1 is the trend: even unrelated "
        f"series would share one. To see what changes together, {first}use "
        f"{_advice(study, step, after=True)}."
    )


def _wander(series: Array) -> Array:
    """Return whether each column is as smooth as a random walk, by von Neumann's ratio."""
    changes = np.diff(series, axis=0)
    ratios = np.nansum(np.square(changes), axis=0) / np.isfinite(changes).sum(axis=0)
    ratios /= _moment(series, 2)
    return ratios < min(0.4, 40 / len(series))  # a walk's is under 40 / m 99 times in 100


def _is_series(study: Study, sample: _Sample) -> bool:
    """Return whether undated rows are one series, and not a table sorted by a column or a group."""
    if np.isnan(sample.cells).mean(axis=0).max() > 0.4:
        return False
    model = study.model
    changes = np.square(np.diff(sample.scores[0]))
    if np.sort(changes)[-max(len(changes) // 15, 1) :].sum() > 0.8 * changes.sum():
        return False  # it jumps from group to group
    moves = (np.diff(sample.cells, axis=0) != 0).mean(axis=0) > 0.5  # a group's code does not
    if np.square(model.components[0]) @ (moves & _wander(sample.cells)) < 0.6:
        return False
    rest = (sample.cells - model.mean.value()) / model.scale / model.total_sdev
    rest = np.nan_to_num(rest - sample.scores[0][:, None] * model.components[0])
    return bool(np.square(np.diff(rest, axis=0)).sum() < 0.8 * np.square(rest).sum())


def _totals(study: Study, sample: _Sample) -> str:
    """Warn if PC1 is the size of each row, in counts, intensities or spectra."""
    fitted, width = study.fitted, len(study.columns)
    if width < _LEAST_ALIKE or any(each.across_row or each.uses_previous for each in fitted.steps):
        return ""
    totals = np.nansum(sample.cells, axis=1)
    link = _correlation(sample.scores[0], totals)
    if not abs(link) > _FOLLOWS:
        return ""
    cells = sample.cells if fitted.not_undone else fitted.undone(sample.cells.copy())
    cells = np.nan_to_num(cells)
    is_skewed = cells.min() >= 0 and (cells < cells.mean()).mean() > 2 / 3
    if is_skewed and cells.max() > _TOP_RATING and np.abs(cells - cells.round()).max() < 1e-3:
        cause = "sequencing depth or another measure of effort"
        step = "log-cpm" if study.dataset.source.density is None else "log-normalize"
    elif study.ordered and (study.scale == "none" or _is_smooth(cells.mean(axis=0))):
        cause, step = "the baseline or scatter of spectra", "snv"
    elif is_skewed and width >= _LEAST_INTENSITIES:
        cause, step = "the amount of each sample", "clr"
    else:
        return ""
    advice = _advice(study, step)
    if study.model.n_imputed:
        advice += " with " + option(study, "missing", "drop")
    if step != "snv" and not cells.any(axis=1).all():
        advice += ", after leaving out the rows whose total is 0"
    return (
        f"PC1 follows each row's total (r = {link:+.2f}), so it reflects size and not "
        f"particular columns. If that is {cause}, remove it with {advice}."
    )


def _is_smooth(profile: Array) -> bool:
    """Return whether neighbours are far more alike than other columns, a few strays apart."""
    spread = np.median(np.abs(profile - np.median(profile)))
    return bool(np.median(np.abs(np.diff(profile))) < 0.3 * spread)


def _skew(study: Study, sample: _Sample) -> str:
    """Warn if a leading component rests on the few largest values of skewed columns."""
    if study.fitted.parameters.preprocess or len(sample.places) < _LEAST_SERIES:
        return ""
    squares = np.square(sample.scores[:2])
    tops = np.argsort(squares, axis=1)[:, -int(np.ceil(_TOP_ROWS * len(sample.places))) :]
    held = np.take_along_axis(squares, tops, 1).sum(axis=1)
    suspects = np.flatnonzero(held > _TOP_HOLD * squares.sum(axis=1))
    if not len(suspects):
        return ""
    cells = sample.cells
    least = np.fmin.reduce(cells)
    logs = np.log(cells) if sample.least > 0 else np.log1p(cells - np.minimum(least, 0))
    before, after = _skewness(cells), _skewness(logs)
    skewed = (before > _SKEWED) & (np.abs(after) < before / 2)  # an indicator stays as skewed
    if skewed.any():  # and a few wild values are outliers, with no skew in the bulk
        low, middle, high = np.nanquantile(cells[:, skewed], [0.1, 0.5, 0.9], axis=0)
        skewed[skewed] = high - middle > 2 * (middle - low)
    model = study.model
    # Each column's part in the scores of those rows: a skewed one draws others along with it.
    units = np.nan_to_num((cells[tops[suspects]] - model.mean.value()) / model.scale)
    scores = np.take_along_axis(sample.scores[:2], tops, 1)[suspects]
    parts = np.einsum("cr,crj->cj", scores, units / model.total_sdev) * model.components[suspects]
    weights = (parts / parts.sum(axis=1, keepdims=True)).clip(0) * skewed
    made = weights.sum(axis=1) > 0.5
    if not made.any():
        return ""
    weights = weights[made].sum(axis=0)
    columns = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights > weights.max() / 4)]
    titles = joined([f"PC{at + 1}" for at in suspects[made]])
    advice = "Replace such columns by their logarithms, or leave them out with " + option(
        study, "exclude"
    )
    if sample.least >= 0:
        is_sure = len(cells) == study.found.rows or np.nansum(cells % 1) > 0
        step = "log" if sample.least > 0 and is_sure else "log1p"
        advice = f"Take logarithms with {_advice(study, step)}"
    return (
        f"{joined([short(study.captions[at]) for at in columns])} "
        f"{'is' if len(columns) == 1 else 'are'} heavily skewed, so a few rows with large values "
        f"make {titles}. {advice}."
    )


def _skewness(cells: Array) -> Array:
    return _moment(cells, 3) / _moment(cells, 2) ** 1.5


def _moment(cells: Array, power: int) -> Array:
    """Return each column's central moment, over its known cells."""
    known = np.count_nonzero(~np.isnan(cells), axis=0)
    deviations = cells - np.nansum(cells, axis=0) / known
    return np.nansum(np.square(deviations) * (deviations if power == 3 else 1), axis=0) / known


def _correlation(first: Array, second: Array) -> float:
    return float(np.corrcoef(first, second / np.abs(second).max())[0, 1])
