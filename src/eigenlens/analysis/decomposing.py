"""Fit a dataset, choose k, and set its constant columns aside."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eigenlens.analysis.dataset import Dataset, rescaled_weights
from eigenlens.errors import InputError, listed
from eigenlens.estimator.inputs import each_block
from eigenlens.estimator.pca import PCA
from eigenlens.gathering import LIKELY_ROWS
from eigenlens.parts.base import Data, Parts
from eigenlens.precision import Array
from eigenlens.rank import Goal, apply_rule, goal_of
from eigenlens.solvers.costs import Medium
from eigenlens.solvers.plan import choose
from eigenlens.sources.columns import Columns
from eigenlens.sources.dense import Source
from eigenlens.sources.origin import Origin

_DEFAULT_SHARE = 0.95
_CAP = 100  # components, where the data is too large for a direct route
_DIRECT_SIZE = 2000  # rows or columns; a whole decomposition of this many takes about a second
_WHOLE_SPECTRUM_SIZE = 100  # up to here, the variances that were not kept cost nothing to show


class Decomposition(NamedTuple):
    pca: PCA
    widest: PCA  # with at least as many components
    rules: dict[str, int]  # the k of each rule that was run
    used: Array | None  # the dataset's columns that the model has, if not all


def decompose(
    widest: PCA, dataset: Dataset, k: float | str | None, decisions: list[str]
) -> Decomposition:
    source = dataset.source
    shape = (_rows(source), source.columns.width)
    wanted = _DEFAULT_SHARE if k is None else k
    goal = goal_of(wanted, (None, shape[1]))
    if goal.count == 0:
        raise InputError("k=0 would keep nothing. Ask for at least 1 component.")
    capped = k is None and _is_too_large(shape, source)
    whole = min(shape) <= _WHOLE_SPECTRUM_SIZE or wanted == "mle"
    widest.n_components = _CAP if capped else None if whole else wanted
    widest._fit(source, _weights_in_use(dataset, widest.missing), skip_empty=True, fill_rank=wanted)
    decisions += [note for note in dict.fromkeys(dataset.late_notes()) if note not in decisions]
    rows = round(widest.n_samples_)  # weights have a mean of 1 over the rows in use
    decisions += _gap_notes(widest, rows, _rows(source))
    used = _set_constants_aside(widest, dataset, decisions)
    model = widest._fitted
    goal_of(wanted, (rows, widest.n_features_in_), rows)
    if capped and model.ratios.sum() < _DEFAULT_SHARE:
        decisions.append(
            f"Stopped at {_CAP} components, short of 95% of the variance, as the data is large "
            "(-k overrides)."
        )
        return Decomposition(widest, widest, {}, used)
    if isinstance(wanted, str):
        count = apply_rule(wanted, model.spreads[model.spreads > 0], widest.n_features_in_, rows)
        decisions.append(f"Minka's rule chose k = {count} (-k mle).")
        return Decomposition(widest.truncate(count), widest, {"mle": count}, used)
    pca = widest.truncate(wanted) if capped or whole else widest
    if goal.share is None and goal.rule is None:
        return Decomposition(pca, widest, {}, used)
    decisions.append(
        f"k = {pca.n_components_:,} is the fewest that keeps {100 * wanted:g}% of the variance "
        "(-k overrides)."
    )
    return Decomposition(pca, widest, {"share": pca.n_components_}, used)


def _rows(data: Data) -> int:
    """An estimate, for parts that have yet to be read."""
    if not isinstance(data, Parts):
        return data.shape[0]
    return data.rows or round(data.likely_rows or LIKELY_ROWS)


def _is_too_large(shape: tuple[int, int], data: Data) -> bool:
    if min(shape) <= _DIRECT_SIZE:
        return False
    medium = Medium(data.density, stored=isinstance(data, Parts))
    return choose(shape, Goal(_CAP), data.dtype, medium=medium).route == "krylov"


def _weights_in_use(dataset: Dataset, missing: str) -> Array | None:
    """They have a mean of 1 over the rows that are left."""
    if missing == "error" or dataset.weights is None:
        return dataset.weights

    def in_use(block: Source) -> Array:
        used = block.require_finite(allow_nan=True)
        if missing == "impute" and not used.all():
            used[~used] = ~np.isnan(block.take_rows(~used).read(Origin())).all(axis=1)
        return used

    used = np.concatenate(list(each_block(dataset.source, in_use)))
    if used.all() or not used.any():
        return dataset.weights
    return rescaled_weights(dataset.weights * used, "the rows in use") * used.mean()


def _gap_notes(pca: PCA, rows: int, every: int) -> list[str]:
    if pca.missing == "drop":
        return [f"Left out {every - rows:,} of {every:,} rows for missing cells (--missing drop)."]
    notes, filled = [], pca.n_imputed_
    if rows < every:
        notes.append(
            f"Left out {every - rows:,} of {every:,} rows, in which every measurement is missing "
            "(--missing error overrides)."
        )
    if filled:
        share = filled / (rows * pca.n_features_in_)
        notes.append(
            f"Filled {filled:,} missing cell{'s' * (filled > 1)} "
            f"({'under 0.1%' if share < 0.001 else format(share, '.1%')}) by regularised iterative "
            "PCA (--missing drop or --missing error overrides)."
        )
    return notes


def _set_constants_aside(pca: PCA, dataset: Dataset, decisions: list[str]) -> Array | None:
    """A bare array keeps them, since its columns go by position."""
    model, names = pca._fitted, dataset.names
    constant = model.column_spreads == 0
    pca._table = dataset.notes
    if dataset.notes is None:
        if constant.any():
            idle = [names[at] for at in np.flatnonzero(constant)]
            decisions.append(f"Constant, and so without effect: {listed(idle)}.")
        return None
    means = model.mean.value()
    values = {
        names[at]: float(means[at])
        for at in np.flatnonzero(constant)
        if names[at] not in dataset.kept
    }
    if not values:
        return None
    decisions[:] = [each for each in decisions if not each.startswith("Analysed: ")]
    used = np.array([at for at, name in enumerate(names) if name not in values])
    columns = Columns(len(used), tuple(names[at] for at in used))
    decisions.append(f"Set aside as constant: {listed(values)} (--include overrides).")
    decisions.append(f"Analysed: {listed(columns.names or (), 12)} (--exclude overrides).")
    pca._adopt((model.of_columns(used), pca.plan_), None)
    pca.n_features_in_, pca._columns = columns.width, columns
    pca._table = replace(dataset.notes, constants=values)
    if not isinstance(pca.scale, str | None):
        pca.scale = model.scale[used]
    return used
