"""`analyze`: read a table, decide what a careful analyst would, fit, and say what was decided."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eigenlens.analysis.dataset import Dataset, Roles, of_array, rescaled_weights
from eigenlens.analysis.result import Analysis
from eigenlens.errors import InputError, NonFiniteError, listed
from eigenlens.estimator.pca import PCA
from eigenlens.precision import Array, DType
from eigenlens.rank import Goal, goal_of
from eigenlens.scaling import METHODS
from eigenlens.solvers.plan import choose
from eigenlens.tables.reading import read_table
from eigenlens.tables.table import TextOptions
from eigenlens.tables.writing import checked_output

_DEFAULT_SHARE = 0.95
_CAP = 100  # components, where the data is too large for a direct route
_DIRECT_SIZE = 2000  # rows or columns; a whole decomposition of this many takes about a second
_WHOLE_SPECTRUM_SIZE = 100  # up to here, the variances that were not kept cost nothing to show
_SCALE_WORDS = {
    "std": "standardised",
    "range": "centred and divided by their ranges",
    "pareto": "centred and divided by the roots of their standard deviations",
    "mad": "centred and divided by their median absolute deviations",
}


def analyze(
    data: object,
    *,
    k: float | str | None = None,
    scale: str | Sequence[float] | None = "auto",
    id: str | None = None,
    label: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    include: str | Sequence[str] = (),
    weight: str | None = None,
    missing: str = "error",
    transpose: bool = False,
    scores: str | os.PathLike[str] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> Analysis:
    """The principal components of a CSV, Parquet or .npy file, a data frame or an array.

    The keywords are the options of `eigenlens analyze`. By default, named columns are
    standardised, a bare array is only centred, and 95% of the variance is kept.
    """
    if isinstance(scale, str) and scale not in ("auto", "none", *METHODS):
        raise InputError(f"scale={scale!r} is not one of {listed(['auto', 'none', *METHODS])}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal={decimal!r} is not valid. Use '.' or ','.")
    if scores is not None:
        checked_output(scores, data)
    table = read_table(data, TextOptions(sep, header))
    decisions = table.notes
    roles = Roles(id, _as_names(label), _as_names(exclude), _as_names(include), weight)
    if isinstance(table.cells, np.ndarray):
        dataset = of_array(table.cells, roles, transpose)
    else:
        from eigenlens.analysis.roles import of_frame

        dataset = of_frame(
            table.cells,
            roles,
            separator=table.separator,
            decimal=decimal,
            transpose=transpose,
            decisions=decisions,
        )
    if transpose:
        decisions.append("Each column of the input is one example (--transpose).")

    template = PCA(scale=_chosen_scale(scale, dataset, decisions), missing=missing)
    try:
        dataset, rows = _rows_in_use(dataset, missing, decisions)
        pca, widest, rules = _fit(template, dataset, rows, k, decisions)
    except NonFiniteError as fault:
        raise _in_table_terms(fault, dataset, transpose) from None
    if constant := [dataset.names[at] for at in np.flatnonzero(pca._fitted.column_spreads == 0)]:
        decisions.append(f"Constant, and so without effect: {listed(constant)}.")
    result = Analysis(dataset, rows, pca, widest, rules, decisions, data)
    if scores is not None:
        result.write_scores(scores)
    return result


def _as_names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str | int) else () if names is None else tuple(names)


def _chosen_scale(
    scale: str | Sequence[float] | None, dataset: Dataset, decisions: list[str]
) -> str | Sequence[float] | Array | None:
    if scale is not None and not isinstance(scale, str):
        decisions.append("Columns are centred and divided by the given divisors (scale).")
        return scale
    if scale == "auto" and dataset.has_named_columns:
        decisions.append(
            "Columns are standardised, as their units may differ (--scale none overrides)."
        )
        return "std"
    if scale == "auto":
        decisions.append(
            "Columns are only centred, as an array's usually share a unit (--scale std overrides)."
        )
        return None
    words = _SCALE_WORDS.get(scale or "none", "only centred")
    decisions.append(f"Columns are {words} (--scale {scale or 'none'}).")
    return None if scale == "none" else scale


def _rows_in_use(dataset: Dataset, missing: str, decisions: list[str]) -> tuple[Dataset, int]:
    rows = dataset.source.shape[0]
    if missing != "drop":
        return dataset, rows
    complete = dataset.source.require_finite(allow_nan=True)
    used = int(complete.sum())
    decisions.append(
        f"Left out {rows - used:,} of {rows:,} rows for missing cells (--missing drop)."
    )
    if dataset.weights is not None and used:
        weights = rescaled_weights(dataset.weights * complete, "the complete rows") * (used / rows)
        dataset = replace(dataset, weights=weights)
    return dataset, used


def _fit(
    template: PCA, dataset: Dataset, rows: int, k: float | str | None, decisions: list[str]
) -> tuple[PCA, PCA, dict[str, int]]:
    """The model with k components, one with at least as many, and the k of each rule run."""
    source = dataset.source
    shape = (rows, source.shape[1])
    wanted = _DEFAULT_SHARE if k is None else k
    goal = _checked_goal(wanted, shape) if rows > 1 else Goal(1)
    capped = k is None and _is_too_large(shape, source.dtype)
    whole = min(shape) <= _WHOLE_SPECTRUM_SIZE and wanted != "mle"
    template.n_components = _CAP if capped else None if whole else wanted
    pca = widest = template.fit(source, sample_weight=dataset.weights)
    if capped and widest.explained_variance_ratio_.sum() < _DEFAULT_SHARE:
        decisions.append(
            f"Stopped at {_CAP} components, short of 95% of the variance, as the data is large "
            "(-k overrides)."
        )
        return pca, widest, {}
    if not isinstance(wanted, str) and (capped or whole):
        pca = widest.truncate(wanted)
    count = pca.n_components_
    if wanted == "mle":
        decisions.append(f"Minka's rule chose k = {count} (-k mle).")
        return pca, widest, {"mle": count}
    if goal.share is None and goal.rule is None:
        return pca, widest, {}
    decisions.append(
        f"k = {count:,} is the fewest that keeps {100 * float(wanted):g}% of the variance "
        "(-k overrides)."
    )
    return pca, widest, {"share": count}


def _is_too_large(shape: tuple[int, int], dtype: DType) -> bool:
    return min(shape) > _DIRECT_SIZE and choose(shape, Goal(_CAP), dtype).route == "krylov"


def _checked_goal(k: float | str, shape: tuple[int, int]) -> Goal:
    try:
        goal = goal_of(k, shape, shape[0])
    except InputError as error:
        raise InputError(str(error).replace("n_components", "k")) from None
    if goal.count == 0:
        raise InputError("k=0 would keep nothing. Ask for at least 1 component.")
    return goal


def _in_table_terms(fault: NonFiniteError, dataset: Dataset, transpose: bool) -> InputError:
    name = dataset.names[fault.column]
    place = f"Data row {fault.row + 1:,} of column {name!r}"
    if transpose:
        place = f"{name!r} of example {fault.row + 1:,}"
    if math.isnan(fault.value):
        return InputError(
            f"{place} is missing. Fill it in, or leave out incomplete examples with --missing drop."
        )
    return InputError(f"{place} is infinite. Correct the cell, or empty it and use --missing drop.")
