"""Set control limits from the training rows, and test each of those by leave-one-out."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eigenlens.data.blockwise import chosen_rows
from eigenlens.data.chunked import Data
from eigenlens.data.dense import Source
from eigenlens.diagnostics import control_limits
from eigenlens.diagnostics.control_limits import Limits, Observed
from eigenlens.diagnostics.decomposition import Decomposition
from eigenlens.diagnostics.dominant_cells import masked_q
from eigenlens.diagnostics.dropped_spectrum import gaussian_theory, small_factors, with_limits
from eigenlens.diagnostics.incomplete_rows import imputed_statistics
from eigenlens.diagnostics.leave_one_out import leave_one_out
from eigenlens.diagnostics.outliers import Flagger, Outlier
from eigenlens.diagnostics.overview import EXTREMES, Overview, largest
from eigenlens.diagnostics.whole_spectrum import LEAVE_ONE_OUT_ROWS, WholeSpectrum
from eigenlens.engine.standard_units import standardised
from eigenlens.methods import dispatch
from eigenlens.support.precision import Array

_REFIT_ROWS = 500  # that are held out of a refit, at most
_REFIT_SHARE = 0.04


class LeaveOneOut(NamedTuple):
    """The map from the in-sample T² and Q of training rows to their leave-one-out values."""

    weights: Array | None
    factors: Array = np.ones(2)
    exact: tuple[Array, Array] | None = None  # the fitted rows' numbers and statistics
    gains: Array | None = None  # in each row's Q, from `masked_q`

    def of(self, numbers: Array, statistics: Array) -> Array:
        fitted = True if self.weights is None else self.weights[numbers] > 0
        statistics = statistics[:2] * np.where(fitted, self.factors[:, None], 1.0)
        if self.exact is not None:
            _, own, known = np.intersect1d(numbers, self.exact[0], True, return_indices=True)
            statistics[:, own] = self.exact[1][:, known]
        if self.gains is not None:
            statistics[1] += self.gains[numbers]
        return statistics


def training_limits(
    found: Decomposition, whole: WholeSpectrum | None, overview: Overview | None
) -> tuple[Limits | None, LeaveOneOut]:
    """Return the control limits, or None if there is too little data, and the leave-one-out map."""
    model, scale = found.model, found.fitted.parameters.scale
    count = int(np.count_nonzero(model.sdev))
    left_out = LeaveOneOut(found.weights)
    if found.kernel is not None:
        table = found.fitted.limits
        left_out = left_out._replace(exact=found.kernel.left_out)
        return None if table is None else Limits(table, gaussian=False), left_out
    if found.borrowed and (found.new_rows or whole is None):
        table = with_limits(found.fitted).limits
        return None if table is None else Limits(table, gaussian=True), left_out
    if model.count < control_limits.LEAST_ROWS:
        return None, left_out
    theory = whole and control_limits.gaussian(
        whole.shares.ratios,
        max(model.count * found.coverage, control_limits.LEAST_ROWS),
        count,
        scale,
    )
    theory = gaussian_theory(found.fitted) if found.principal else theory
    theory = theory and theory.widened(_cost_of_imputing(found))
    observed = None
    if overview is not None:
        left_out = left_out._replace(gains=masked_q(model, found.selected(), found.weights, scale))
        fitted = overview.sampled()
        weights = np.ones(1) if found.weights is None else found.weights[overview.numbers]
        fitted &= weights > 0
        numbers, statistics = overview.numbers[fitted], overview.lines[:2, fitted]
        few = overview.is_complete and len(numbers) <= LEAVE_ONE_OUT_ROWS
        if whole and few and not model.n_imputed and np.isin(weights, (0, 1)).all():
            exact = _exact_leave_one_out(found, whole, numbers, count)
            left_out = left_out._replace(exact=None if exact is None else (numbers, exact))
        if len(numbers) >= control_limits.LEAST_ROWS:
            if left_out.exact is None:
                factors = theory.factors if theory else _by_refit(found, overview, fitted)
                left_out = left_out._replace(factors=factors)
            observed = Observed(
                statistics, left_out.of(numbers, statistics), left_out.exact is not None
            )
    if theory is None and observed is None:
        return None, left_out
    robust = found.fitted.parameters.robust
    theory = theory or (gaussian_theory(found.fitted) if robust else None)
    return control_limits.limits_of(model.subspace, theory, observed, robust=robust), left_out


def _cost_of_imputing(found: Decomposition) -> float:
    """Return the factor on a new row's Q that comes from fitting each column on fewer cells.

    The spectrum of a full covariance matrix shows that cost already, through its coverage.
    """
    known, imputer = found.known, found.model.imputer
    if (
        known is None
        or imputer is None
        or len(imputer.components) + 1 == np.count_nonzero(known.sdev)
    ):
        return 1.0
    parameters = len(imputer.components) + 1 + 2 * isinstance(found.fitted.parameters.scale, str)
    shortfalls = 1 / np.maximum(known.cells - parameters, 1) - 1 / max(known.rows - parameters, 1)
    return 1 + parameters * float(shortfalls.mean())


def _exact_leave_one_out(
    found: Decomposition, whole: WholeSpectrum, numbers: Array, count: int
) -> Array | None:
    shares, rows = whole.shares.ratios, len(numbers)
    if whole.vectors is not None:
        squares = np.square(whole.vectors.T) * (shares * (rows - 1))
    elif not found.widest.dropped_sdev:
        axes = found.widest.components[: len(shares)].T
        blocks = _rows(found, numbers)
        squares = np.square(np.vstack([standardised(found.widest, each) @ axes for each in blocks]))
    else:
        return None
    return control_limits.rescaled(
        leave_one_out(squares, shares, rows, count), rows, found.fitted.parameters.scale
    )


def _by_refit(found: Decomposition, overview: Overview, fitted: Array) -> Array:
    """Estimate the leave-one-out factors: unless they are small, by a refit without a few rows."""
    if found.weights is None and (small := small_factors(found.fitted)) is not None:
        return small
    places = np.flatnonzero(fitted)
    count = int(np.clip(_REFIT_SHARE * found.model.count, 1, min(_REFIT_ROWS, len(places))))
    places = np.sort(places[np.argsort(overview.keys[places])[:count]])
    numbers = overview.numbers[places]
    weights = np.ones(overview.rows) if found.weights is None else found.weights.copy()
    weights[numbers] = 0
    most = int(np.count_nonzero(weights)) - 1
    settings = found.settings()._replace(n_components=min(len(found.model.sdev), most))
    model = dispatch.fit(found.selected(), weights, settings).model
    missing, old = found.fitted.parameters.missing, overview.lines[:2, places]
    new = np.hstack(
        [imputed_statistics(model, each, missing=missing) for each in _rows(found, numbers)]
    )
    new[1] *= (model.total_sdev / found.model.total_sdev) ** 2
    return np.median(np.divide(new, old, np.ones_like(new), where=old > 0), axis=1)


def _rows(found: Decomposition, numbers: Array) -> Iterator[Source]:
    return map(found.to_model_columns, chosen_rows(found.data, numbers))


class TrainingOutliers:
    """The training rows' leave-one-out statistics, compared with the control limits."""

    def __init__(
        self,
        found: Decomposition,
        labelled: Data,
        overview: Overview,
        flagger: Flagger,
        left_out: LeaveOneOut,
    ) -> None:
        self._found, self._labelled, self.left_out = found, labelled, left_out
        self.overview, self.flagger = overview, flagger
        self.statistics = left_out.of(overview.numbers, overview.lines)  # of the overview's rows
        self.ratios = flagger.ratios(self.statistics).max(axis=0)
        self.checked_rows = overview.rows - overview.incomplete
        self.count, self.is_exact = self._count(flagger.limits)

    def beyond(self, table: Array, alpha: float) -> tuple[int, bool]:
        """Return how many rows exceed the limits of another table, and whether that is exact."""
        return self._count(control_limits.limits_at(table, alpha))

    def _count(self, limits: Array) -> tuple[int, bool]:
        overview, over = self.overview, self.statistics > limits[:, None]
        if overview.is_complete or over.sum(axis=1).max() < EXTREMES:
            return int(np.count_nonzero(over.any(axis=0))), True
        return round(self.checked_rows * over[:, overview.sampled()].any(axis=0).mean()), False

    @cached_property
    def every(self) -> list[Outlier]:
        found = self._found
        return self.flagger.flagged(
            self._labelled,
            found.to_model_columns,
            self.left_out.of,
            missing=found.fitted.parameters.missing,
        ).outliers

    def worst(self, count: int) -> Array:
        """Return the overview's indices of the `count` worst outliers, worst first."""
        places = largest(self.ratios, count)
        return places[self.ratios[places] > 1]

    def described(self, places: Array) -> list[Outlier]:
        """Return an `Outlier` for each of these overview rows, reading its cells if need be."""
        overview, found = self.overview, self._found
        ordered = np.sort(places)
        numbers = overview.numbers[ordered]
        if found.kernel is None and overview.cells.keys() >= {*numbers.tolist()}:
            held = [overview.cells[number] for number in numbers.tolist()]
            blocks = (np.array(cells) for cells in [held] if cells)
        else:
            rows = chosen_rows(found.data, numbers)
            blocks = (self.flagger.cells(block, found.to_model_columns) for block in rows)
        outliers: list[Outlier] = []
        for cells in blocks:
            outliers += self.describe(ordered[len(outliers) :][: len(cells)], cells)
        return [outliers[at] for at in np.searchsorted(ordered, places)]

    def describe(self, places: Array, cells: Array) -> list[Outlier]:
        """Return an `Outlier` for each of these overview rows, from its standardised cells."""
        labels = {name: column[places] for name, column in self.overview.labels.items()}
        numbers, statistics = self.overview.numbers[places], self.statistics[:, places]
        return self.flagger.described(numbers, statistics, cells, labels)
