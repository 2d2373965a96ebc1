"""Run the fit that the settings ask for: classical, imputed, robust or cross-validated."""

from dataclasses import replace

import numpy as np

from eigenlens.data.blockwise import by_block, row_count
from eigenlens.data.chunked import ChunkedSource, Data
from eigenlens.data.weights import checked_weights
from eigenlens.engine.standard_units import imputed_view
from eigenlens.errors import InputError
from eigenlens.methods import classical
from eigenlens.methods.assembly import Fit
from eigenlens.methods.cross_validation import cross_validated_count
from eigenlens.methods.missing import imputation
from eigenlens.methods.robust.robpca import regular_rows
from eigenlens.methods.settings import Settings
from eigenlens.support.messages import Option


def fit(data: Data, sample_weight: object, settings: Settings) -> Fit:
    if isinstance(data, ChunkedSource) and data.once:
        classical.refuse_rereading(settings)
    if settings.robust:
        return _robust_fit(data, sample_weight, settings)
    solve = imputation.fit if settings.impute else classical.fit
    if not settings.cross_validates():
        return solve(data, sample_weight, settings)
    model = solve(data, sample_weight, settings._replace(n_components=1)).model
    weights = checked_weights(sample_weight, row_count(data))
    count = cross_validated_count(model, data, weights, center=settings.center)
    return solve(data, sample_weight, settings._replace(n_components=count))


def _robust_fit(data: Data, sample_weight: object, settings: Settings) -> Fit:
    """Return the classical fit of the rows that ROBPCA does not find to be outliers."""
    if not settings.center:
        raise InputError(
            "A robust fit finds a centre of its own. Leave ", Option("center", True), "."
        )
    plain = settings._replace(robust=False)
    weights = checked_weights(sample_weight, row_count(data))
    allow_nan = settings.drop or settings.impute
    blocks = by_block(data, lambda block: block.require_finite(allow_nan=allow_nan))
    usable, filled = np.concatenate(list(blocks)), data
    if settings.impute and not usable.all():
        rough = plain._replace(n_components=1)
        filled = imputed_view(fit(data, weights, rough).model, data)
        usable = np.concatenate(list(by_block(filled, lambda rows: rows.finite_rows())))
    asked = settings.n_components if settings.robust_rank is None else settings.robust_rank
    outliers = usable & ~regular_rows(filled, weights, settings._replace(n_components=asked))
    if weights is not None:
        outliers &= weights > 0
    found = fit(
        data, ~outliers * (1.0 if weights is None else weights), plain._replace(screen=None)
    )
    reason = f"{found.plan.reason}; ROBPCA set {np.count_nonzero(outliers):,} outliers aside"
    return found._replace(plan=replace(found.plan, reason=reason), set_aside=outliers)
