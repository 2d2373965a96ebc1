"""`analyze`: read a table, decide what a careful analyst would, fit, and say what was decided."""

import math
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np

from eigenlens.analysis.dataset import Dataset, Roles, rescaled_weights
from eigenlens.analysis.loading import load, on_cluster
from eigenlens.analysis.result import Analysis
from eigenlens.errors import InputError, NonFiniteError, listed
from eigenlens.estimator.inputs import each_block
from eigenlens.estimator.pca import PCA
from eigenlens.gathering import LIKELY_ROWS
from eigenlens.parts.base import Data, Parts
from eigenlens.precision import Array
from eigenlens.progress import showing
from eigenlens.rank import Goal, goal_of
from eigenlens.scaling import METHODS
from eigenlens.solvers.costs import Medium
from eigenlens.solvers.plan import choose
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
    scheduler: str | None = None,
    progress: bool = False,
) -> Analysis:
    """The principal components of CSV, Parquet or .npy files, or of any data that `PCA` fits.

    The keywords are the options of `eigenlens analyze`. By default, named columns are
    standardised, a bare array is only centred, and 95% of the variance is kept.
    """
    if isinstance(scale, str) and scale not in ("auto", "none", *METHODS):
        raise InputError(f"scale={scale!r} is not one of {listed(['auto', 'none', *METHODS])}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal={decimal!r} is not valid. Use '.' or ','.")
    if scores is not None:
        checked_output(scores, data)
    roles = Roles(id, _as_names(label), _as_names(exclude), _as_names(include), weight)
    whole = True if transpose or (isinstance(scale, str) and scale == "mad") else None
    decisions: list[str] = []
    with showing(progress):
        dataset = load(
            data,
            roles,
            TextOptions(sep, header, decimal),
            transpose=transpose,
            whole=whole or (None if scheduler is None else False),
            decisions=decisions,
        )
        if transpose:
            decisions.append("Each column of the input is one example (--transpose).")
        template = PCA(scale=_chosen_scale(scale, dataset, decisions), missing=missing)
        try:
            fitted = dataset if scheduler is None else on_cluster(dataset)
            with nullcontext() if scheduler is None else _connected(scheduler):
                pca, widest, rules = _fit(template, _reweighted(fitted, missing), k, decisions)
        except NonFiniteError as fault:
            raise _in_table_terms(fault, dataset, transpose) from None
        except InputError as error:
            raise type(error)(str(error).replace("n_components", "k")) from None
        rows = round(pca.n_samples_)  # weights have a mean of 1 over the rows in use
        if missing == "drop":
            every = _rows(fitted.source)
            decisions.append(
                f"Left out {every - rows:,} of {every:,} rows for missing cells (--missing drop)."
            )
        constant = np.flatnonzero(pca._fitted.column_spreads == 0)
        if len(constant):
            names = [dataset.names[at] for at in constant]
            decisions.append(f"Constant, and so without effect: {listed(names)}.")
        result = Analysis(dataset, rows, pca, widest, rules, decisions, data)
        if scores is not None:
            result.write_scores(scores)
    return result


def _connected(scheduler: str) -> AbstractContextManager[None]:
    from eigenlens.parts.distributed import connected

    return connected(scheduler)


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


def _rows(data: Data) -> int:
    """An estimate, for parts that have yet to be read."""
    if not isinstance(data, Parts):
        return data.shape[0]
    return data.rows or round(data.likely_rows or LIKELY_ROWS)


def _reweighted(dataset: Dataset, missing: str) -> Dataset:
    """Weights have a mean of 1 over the rows that are left."""
    if missing != "drop" or dataset.weights is None:
        return dataset
    each = each_block(dataset.source, lambda source: source.require_finite(allow_nan=True))
    complete = np.concatenate(list(each))
    if not complete.any():
        return dataset
    weights = rescaled_weights(dataset.weights * complete, "the complete rows") * complete.mean()
    return replace(dataset, weights=weights)


def _fit(
    template: PCA, dataset: Dataset, k: float | str | None, decisions: list[str]
) -> tuple[PCA, PCA, dict[str, int]]:
    """The model with k components, one with at least as many, and the k of each rule run."""
    source = dataset.source
    shape = (_rows(source), source.columns.width)
    wanted = _DEFAULT_SHARE if k is None else k
    goal = goal_of(wanted, (None, shape[1]))
    if goal.count == 0:
        raise InputError("k=0 would keep nothing. Ask for at least 1 component.")
    capped = k is None and _is_too_large(shape, source)
    whole = min(shape) <= _WHOLE_SPECTRUM_SIZE and wanted != "mle"
    template.n_components = _CAP if capped else None if whole else wanted
    pca = widest = template.fit(source, sample_weight=dataset.weights)
    rows = round(pca.n_samples_)
    goal_of(wanted, (rows, shape[1]), rows)
    if capped and widest._fitted.ratios.sum() < _DEFAULT_SHARE:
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


def _is_too_large(shape: tuple[int, int], data: Data) -> bool:
    if min(shape) <= _DIRECT_SIZE:
        return False
    medium = Medium(data.density, stored=isinstance(data, Parts))
    return choose(shape, Goal(_CAP), data.dtype, medium=medium).route == "krylov"


def _in_table_terms(fault: NonFiniteError, dataset: Dataset, transpose: bool) -> InputError:
    name = dataset.names[fault.column]
    place = f"Data row {fault.row + 1:,} of column {name!r}"
    if transpose:
        place = f"{name!r} of example {fault.row + 1:,}"
    if fault.within is not None:
        place += f" in {fault.within}"
    if math.isnan(fault.value):
        return InputError(
            f"{place} is missing. Fill it in, or leave out incomplete examples with --missing drop."
        )
    return InputError(f"{place} is infinite. Correct the cell, or empty it and use --missing drop.")
