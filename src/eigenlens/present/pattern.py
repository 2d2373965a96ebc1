"""The table of loadings that a paper prints."""

import numpy as np

from eigenlens.diagnostics.study import Study
from eigenlens.support.precision import Array
from eigenlens.support.text import numbered


def pattern(study: Study) -> tuple[list[str], list[str], Array]:
    """Return the sorted columns' names, the titles, and the loadings, communality and KMO."""
    model, rotation = study.model, study.rotation
    loadings = model.loadings if rotation is None else rotation.loadings
    kmo = np.full(len(study.columns), np.nan)
    if study.adequacy is not None and study.adequacy.column_kmo is not None:
        kmo[model.column_sdev > 0] = study.adequacy.column_kmo
    sizes = np.abs(loadings)
    order = np.lexsort((-sizes.max(axis=0), sizes.argmax(axis=0)))
    titles = numbered(len(loadings), "PC" if rotation is None else "RC")
    numbers = np.column_stack([loadings.T, np.square(study.correlations()).sum(axis=0), kmo])
    return [study.columns[at] for at in order], [*titles, "communality", "kmo"], numbers[order]
