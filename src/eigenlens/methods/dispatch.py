"""Run the fit that the settings ask for: classical, imputed, robust or cross-validated."""

from dataclasses import replace

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.weights import checked_weights
from eigenlens.engine.rank_target import rank_target
from eigenlens.engine.standard_units import imputed_view
from eigenlens.errors import InputError
from eigenlens.methods import classical
from eigenlens.methods.assembly import Fit
from eigenlens.methods.missing import imputation
from eigenlens.methods.rank_selection import k_by_rule, k_to_fit
from eigenlens.methods.robust.robpca import regular_rows
from eigenlens.methods.settings import Settings
from eigenlens.support.messages import Option


def fit(data: Data, sample_weight: object, settings: Settings) -> Fit:
    if data.once:
        classical.refuse_rereading(settings)
    if settings.robust:
        return _robust_fit(data, sample_weight, settings)
    solve = imputation.fit if settings.impute else classical.fit
    rule = settings.n_components
    if not isinstance(rule, str):
        return solve(data, sample_weight, settings)
    rank_target(rule, (None, data.columns.width))
    found = solve(data, sample_weight, settings._replace(n_components=k_to_fit(rule)))
    if not settings.cross_validates():
        return truncated_by(rule, found)
    weights = checked_weights(sample_weight, data.count_rows())
    count = k_by_rule(rule, found.model, found.model.count, data, weights, center=settings.center)
    return solve(data, sample_weight, settings._replace(n_components=count))


def truncated_by(rule: str, found: Fit) -> Fit:
    """Return a fit of all the components, cut to those that the rule keeps."""
    count = k_by_rule(rule, found.model, found.model.count * found.coverage)
    return found._replace(model=found.model.truncated(count))


def _robust_fit(data: Data, sample_weight: object, settings: Settings) -> Fit:
    """Return the classical fit of the rows that ROBPCA does not find to be outliers."""
    if not settings.center:
        raise InputError(
            "A robust fit finds a centre of its own. Leave ", Option("center", True), "."
        )
    plain = settings._replace(robust=False)
    weights = checked_weights(sample_weight, data.count_rows())
    allow_nan = settings.drop or settings.impute
    blocks = data.map(lambda block: block.require_finite(allow_nan=allow_nan))
    usable, filled = np.concatenate(list(blocks)), data
    if settings.impute and not usable.all():
        rough = plain._replace(n_components=1)
        filled = imputed_view(fit(data, weights, rough).model, data)
        usable = np.concatenate(list(filled.map(lambda rows: rows.finite_rows())))
    asked = settings.n_components if settings.robust_rank is None else settings.robust_rank
    outliers = usable & ~regular_rows(filled, weights, settings._replace(n_components=asked))
    if weights is not None:
        outliers &= weights > 0
    found = fit(
        data, ~outliers * (1.0 if weights is None else weights), plain._replace(screen=None)
    )
    reason = f"{found.plan.reason}; ROBPCA set {np.count_nonzero(outliers):,} outliers aside"
    return found._replace(plan=replace(found.plan, reason=reason), set_aside=outliers)
