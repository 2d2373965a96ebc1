"""Fit a dataset, choose k, and set its constant columns aside."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from eigenlens.analysis import auto_rank, idle_columns
from eigenlens.analysis.idle_columns import NONE_IDLE, Idle, IdleFound, screen, starts_incomplete
from eigenlens.analysis.preprocessing import Raw
from eigenlens.data.chunked import Data
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.diagnostics.covariance_matrix import CovarianceMatrix
from eigenlens.diagnostics.decomposition import EIGENVALUE_SIDE, Decomposition
from eigenlens.diagnostics.dropped_spectrum import dropped_squares
from eigenlens.diagnostics.overview import largest
from eigenlens.engine.known_cells import known_of
from eigenlens.engine.rank_rules import RULES
from eigenlens.engine.rank_target import rank_target
from eigenlens.errors import InputError, quoted
from eigenlens.estimators.pca import PCA
from eigenlens.estimators.stream import KEPT_COLUMNS, Stream
from eigenlens.io.dataset import Dataset, rescaled_weights
from eigenlens.io.inputs import each_block
from eigenlens.methods import dispatch
from eigenlens.methods.assembly import Fit
from eigenlens.methods.classical import refuse_rereading
from eigenlens.methods.rank_selection import at_least_two, k_above_noise, k_by_rule, k_to_fit
from eigenlens.methods.settings import Settings
from eigenlens.methods.training_rows import LIKELY_ROWS
from eigenlens.model.fitted import Fitted
from eigenlens.model.parameters import Parameters
from eigenlens.present.phrases import RULE_LABELS
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import Array
from eigenlens.support.text import counted, joined, percent

# Returns a dataset's decomposition, and a factory for the estimator of a `Fitted`.
Decompose: TypeAlias = Callable[[Dataset], tuple[Decomposition, Callable[[Fitted], Any]]]

_MOST_IMPUTED = 3  # columns that are named
# Up to these, the components that are not kept cost next to nothing.
_NARROW, _SMALL_SIDE, _SMALL_CELLS = 100, 500, 10**6


class _FirstFit(NamedTuple):
    """The fit from which k is chosen."""

    fit: Fit
    idle: Idle
    data: Data  # in which the idle columns are constant
    weights: Array | None  # with a mean of 1
    above: int | None  # the components above noise, if a sketch has counted them


def decompose(
    parameters: Parameters, dataset: Dataset, raw: Raw, thorough: bool, decisions: list[Decision]
) -> tuple[Decomposition, Callable[[Fitted], PCA]]:
    """Return the decomposition, and a factory for an estimator that can continue the fit."""
    source = dataset.source
    k = "auto" if parameters.n_components is None else parameters.n_components
    settings = parameters.settings(source.columns)._replace(n_components=k)
    fitting = _fit_settings(source, settings, thorough)
    in_use = "drop" if raw.blank_rows and not settings.impute else parameters.missing
    fit, idle, data, given, above = _first_fit(dataset, fitting, in_use, k)

    weights, rows, set_aside = given, fit.model.count, 0
    if fit.set_aside is not None:
        set_aside = int(np.count_nonzero(fit.set_aside))
        rows += set_aside if given is None else given @ fit.set_aside
        weights = ~fit.set_aside * (1.0 if given is None else given)
    rows = round(rows)
    rank_target(k, (rows, source.columns.width), rows)
    effective_rows = fit.model.count * fit.coverage * kish_ratio(weights)
    rules, capped = {}, False
    if _is_auto(k):
        leading = fit.model if thorough else fit.model.truncated(auto_rank.CAP)
        rules["auto"] = k_above_noise(leading, effective_rows) if above is None else above
        capped = not thorough and rules["auto"] == auto_rank.CAP
    elif isinstance(k, str):
        rules[k] = k_by_rule(k, fit.model, effective_rows, data, weights)
        if fitting.n_components is not None and rules[k] > 1:
            fit = dispatch.fit(data, given, fitting._replace(n_components=rules[k]))

    fitted = Fitted(
        parameters,
        raw.columns,
        fit.model,
        fit.plan,
        dataset.schema,
        raw.steps,
        dropped_squares=dropped_squares(fit, None if source.once else data),
        picture=raw.picture,
    )
    fitted, used, select = idle_columns.set_aside(fitted, dataset, idle, decisions)
    every = rows_of(data) - len({*dataset.supplementary.tolist(), *range(raw.blank_rows)})
    decisions += _missing_decisions(fitted, fit, dataset.names, rows, every)
    if parameters.robust:
        text = f"ROBPCA set {set_aside:,} of {rows:,} rows aside, and fitted the others"
        decisions.append(Decision("robust", text, (Option("robust", True),), asked=True))

    widest = fitted.model
    if isinstance(k, str):
        fitted = _cut_by_rule(fitted, k, rules[k], capped, decisions)
    else:
        target = rank_target(k, (rows - set_aside, len(widest.scale)), rows - set_aside)
        fitted = fitted.using(n_components=k) if fitting.n_components else fitted.truncated(k)
        if target.share or target.rule:
            rules["share"] = len(fitted.model.sdev)
            decisions.append(share_decided(rules["share"], k))
    plain = not (select or raw.blank_rows or fitted.model_columns.width != raw.columns.width)
    stream = Stream.left_by(fit, settings, once=source.once) if plain else None
    return Decomposition(
        fitted=fitted,
        widest=widest,
        data=source,
        used=used,
        select=select,
        weights=weights,
        rows=rows,
        set_aside=set_aside,
        effective_rows=effective_rows,
        rules=rules,
        capped=capped,
        product=fit.product,
        solver=fit.plan.route,
        known=fit.known,
        coverage=fit.coverage,
    ), partial(PCA.from_fitted, stream=stream, set_aside=fit.set_aside)


def _is_auto(k: object) -> bool:
    return isinstance(k, str) and k == "auto"


def _fit_settings(source: Data, settings: Settings, thorough: bool) -> Settings:
    """Return the settings of the first fit, which finds every component where that is cheap."""
    k, rows, columns = settings.n_components, rows_of(source), source.columns.width
    target = rank_target(k, (None, columns))
    if target.count == 0:
        raise InputError(Option("k", 0), " would keep nothing. Ask for at least 1 component.")
    if source.once:
        refuse_rereading(settings)
    small = min(rows, columns) <= _SMALL_SIDE and rows * columns <= _SMALL_CELLS
    small |= isinstance(source, CovarianceMatrix)
    whole = thorough or small or columns <= _NARROW or target.rule in RULES
    # A covariance or Gram matrix gives all the variances, so findings do not depend on the solver.
    return settings._replace(
        n_components=None if whole else k_to_fit(k),
        skip_empty=True,
        keeps_moments=columns <= KEPT_COLUMNS,
        robust_rank=k,
        wants_matrix=min(rows, columns) <= EIGENVALUE_SIDE,
    )


def _first_fit(dataset: Dataset, settings: Settings, missing: str, k: object) -> _FirstFit:
    """Fit the table, and start again if some of its columns turn out to be idle."""
    source, rows = dataset.source, rows_of(dataset.source)

    def attempt(idle: Idle, data: Data, settings: Settings) -> _FirstFit:
        weights, above = _weights_in_use(replace(dataset, source=data), missing), None
        if _is_auto(k) and settings.n_components is not None:
            count, above = auto_rank.planned(data, (rows, data.columns.width), weights, settings)
            settings = settings._replace(n_components=count)
        if isinstance(data, CovarianceMatrix):
            return _FirstFit(data.fit(settings), idle, data, weights, above)
        return _FirstFit(dispatch.fit(data, weights, settings), idle, data, weights, above)

    try:
        # Imputation screens the columns itself.
        if not (settings.impute or source.once) and (settings.drop or starts_incomplete(source)):
            screen(dataset, known_of(source, None), only_empty=not settings.drop)
        return attempt(NONE_IDLE, source, settings._replace(screen=partial(screen, dataset)))
    except IdleFound as found:
        return attempt(found.idle, found.idle.view(source), settings)


def _cut_by_rule(
    fitted: Fitted, rule: str, count: int, capped: bool, decisions: list[Decision]
) -> Fitted:
    """Return the model with the components that a rule counted, or the fewest that are shown."""
    if rule == "auto":
        fitted = fitted.truncated(at_least_two(count, fitted.model))
        decisions.append(auto_rank.decided(count, len(fitted.model.sdev), capped=capped))
        return fitted
    outcome = f"chose k = {count:,}" if count else "found no component, so 1 is shown"
    text = f"The {RULE_LABELS[rule]} rule {outcome}"
    decisions.append(Decision("k", text, (Option("k", rule),), asked=True))
    return fitted.truncated(max(count, 1))


def share_decided(count: int, share: float) -> Decision:
    text = f"k = {count:,} is the fewest that explains {100 * share:g}% of the variance"
    return Decision("k", text, (Option("k"),))


def kish_ratio(weights: Array | None, *, rescaled: bool = False) -> float:
    """Return Kish's effective sample size over the weights' sum, or if `rescaled` their count."""
    if weights is None:
        return 1.0
    if rescaled:
        weights = weights[weights > 0] / weights[weights > 0].mean()
    return float(weights.sum() / (weights @ weights))


def rows_of(data: Data) -> int:
    """Return the number of rows, or an estimate for chunks that have not been read."""
    return round(data.likely_rows or LIKELY_ROWS)


def _weights_in_use(dataset: Dataset, missing: str) -> Array | None:
    """Return the weights, rescaled to a mean of 1 over the rows that the fit will use."""
    if missing == "error" or dataset.weights is None:
        return dataset.weights

    def in_use(block: Source) -> Array:
        used = block.require_finite(allow_nan=True)
        if missing == "impute" and not used.all():
            used[~used] = ~np.isnan(block.take_rows(~used).read(Origin())).all(axis=1)
        return used

    used = np.concatenate(list(each_block(dataset.source, in_use)))
    used[dataset.supplementary] = False
    if used.all() or not used.any():
        return dataset.weights
    return rescaled_weights(dataset.weights * used, "the rows in use") * used.mean()


def _missing_decisions(
    fitted: Fitted, fit: Fit, names: list[str], rows: int, every: int
) -> Iterator[Decision]:
    drop, error = Option("missing", "drop"), Option("missing", "error")
    left_out = f"Left out {every - rows:,} of {every:,} rows"
    if fitted.parameters.missing == "drop":
        yield Decision("missing", f"{left_out} that have missing values", (drop,), asked=True)
    elif rows < every:
        yield Decision("missing", f"{left_out}, in which every measurement is missing", (error,))
    if cells := fit.model.n_imputed:
        assert fit.known is not None
        shares = fit.known.missing / fit.known.rows
        most = [at for at in largest(shares, _MOST_IMPUTED) if shares[at]]
        where = "most" if len(most) < np.count_nonzero(shares) else "all"
        text = (
            f"Imputed {counted(cells, 'missing value')} "
            f"({percent(cells / (rows * len(fitted.model.scale)))}) by EM, {where} in "
            + joined([f"{quoted(names[at])} ({percent(shares[at])})" for at in most])
        )
        yield Decision("imputed", text, (drop, error), tuple(names[at] for at in most))
    if not fit.converged:
        text = "EM was stopped before it converged, as those columns have so many missing values"
        yield Decision("imputed", text, (Option("exclude"),))
