"""FAMD, MCA and CA of a dataset: the fit, the choice of k, and the decisions that they make."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from eigenlens.analysis.auto_rank import CAP, decided
from eigenlens.analysis.decompose import Decompose, kish_ratio, rows_of, share_decided
from eigenlens.analysis.preprocessing import after
from eigenlens.data.dense import Source
from eigenlens.diagnostics.decomposition import DEFAULT_SHARE, Decomposition
from eigenlens.diagnostics.dropped_spectrum import dropped_squares
from eigenlens.diagnostics.overview import largest
from eigenlens.engine.noise_floor import count_above_independence, count_above_white_noise
from eigenlens.errors import InputError, quoted
from eigenlens.estimators.load import estimator_of
from eigenlens.io.dataset import Dataset
from eigenlens.io.variables import coded_matrix
from eigenlens.methods.assembly import Fit
from eigenlens.methods.rank_selection import at_least_two
from eigenlens.model.categorical import Categorical, fit_categorical, in_blocks
from eigenlens.model.fitted import Fitted
from eigenlens.model.level_statistics import categories_of, levels_of
from eigenlens.model.parameters import Parameters
from eigenlens.preprocess.profiles import Profiles
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import Array
from eigenlens.support.text import counted, joined, percent

_WHOLE_CELLS = 2**22  # of a table in memory, up to which its sparse columns are made only once
_MOST_NAMED = 3
_MOST_LEAST_COUNT, _COMPARED_COUNTS = 10_000, 50


def prepared(
    kind: str, dataset: Dataset, asked: Parameters, categorical: Any, decisions: list[Decision]
) -> tuple[Dataset, Decompose]:
    """Fit the model, and return the dataset in its columns with the fit's decomposition."""
    k = asked.n_components
    if k == 0 or (isinstance(k, str) and (k != "kaiser" or kind == "ca")):
        rule = ', "kaiser"' * (kind != "ca") + ' or "auto"'
        advice = f"Give a count from 1, a fraction of the variance such as 0.8{rule}."
        raise InputError(Option("k", k), f" does not suit {kind.upper()}. {advice}")
    if kind == "ca" and asked.missing == "impute":  # a count that is missing is often a zero
        asked = asked._replace(missing="error")
    if dataset.schema is None:
        labelled = dataset.labelled and coded_matrix(dataset.labelled, kind, categorical)
        source = coded_matrix(dataset.source, kind, categorical)
        dataset = replace(dataset, source=source, labelled=labelled)  # type: ignore[arg-type]
    raw, asked = dataset.source, asked._replace(n_components=None if k == "kaiser" else k)
    found = fit_categorical(kind, raw, dataset.weights, asked, dataset.schema, CAP)
    if isinstance(raw, Source) and raw.density is None and np.prod(raw.shape) > _WHOLE_CELLS:
        dataset = replace(dataset, source=in_blocks(raw))
    decisions += _missing_decisions(found, rows_of(raw) - len(dataset.supplementary))
    dataset = after(found.fitted.steps, dataset, asked.missing)
    return dataset, partial(_decomposed, found, k, decisions)


def _decomposed(
    found: Categorical, k: Any, decisions: list[Decision], dataset: Dataset
) -> tuple[Decomposition, Callable[[Fitted], Any]]:
    (fitted, fit, weights), data = found, dataset.source
    rows = fit.moments.weights.rows
    effective_rows = rows * kish_ratio(dataset.weights, rescaled=True)
    if dataset.weights is not None and any(each.kind == "frequencies" for each in decisions):
        effective_rows = _cases(dataset.weights[dataset.weights > 0]) or effective_rows
    rules = _rules(fitted, rows, effective_rows)
    count = _count(fitted, k, rules, decisions)
    fitted = replace(fitted, dropped_squares=dropped_squares(fit, None if data.once else data))
    return Decomposition(
        fitted=fitted.truncated(count),
        widest=fit.model,
        data=data,
        weights=dataset.weights if weights is None else weights,
        rows=rows,
        effective_rows=effective_rows,
        rules=rules,
        capped=k is None and "auto" not in rules,
        product=fit.product,
        solver=fit.plan.route,
        filled=_filled(fitted, fit),
    ), estimator_of


def _cases(weights: Array) -> float | None:
    """Return the least total of whole counts that are in the proportions of the weights."""
    ratios = weights / weights.min()
    counts = np.arange(1, _MOST_LEAST_COUNT)[:, None] * np.unique(ratios)[:_COMPARED_COUNTS]
    fits = np.flatnonzero((np.abs(counts - counts.round()) < 1e-7).all(axis=1))
    return float(ratios.sum() * (fits[0] + 1)) if len(fits) else None


def _rules(fitted: Fitted, rows: int, evidence: float) -> dict[str, int]:
    """Return the k of each rule that the components which were found can settle."""
    model = fitted.model
    counts = {"share": model.count_for(DEFAULT_SHARE)}
    if isinstance(step := fitted.steps[-1], Profiles):
        shape = (rows, int(np.count_nonzero(model.mean.value())))
        chi2 = step.total * model.total_sdev**2
        counts["auto"] = count_above_independence(model.ratios, shape, chi2)
    else:
        # Unrelated variables would be white noise in this many dimensions.
        categories = categories_of(fitted).values()
        numbers = model.column_sdev[: fitted.columns.width - len(categories)]
        size = np.count_nonzero(numbers) + sum(len(levels) - 1 for levels in categories)
        counts["kaiser"] = int(np.count_nonzero(model.ratios * size > 1 + 1e-9))
        counts["auto"] = count_above_white_noise(model.ratios, int(size), evidence)
    found = len(model.sdev)
    return {name: k for name, k in counts.items() if k < found or not model.dropped_sdev}


def _count(fitted: Fitted, k: Any, rules: dict[str, int], decisions: list[Decision]) -> int:
    """Return the number of components to keep, and say why."""
    found = len(fitted.model.sdev)
    if k is None:
        count = at_least_two(above := rules.get("auto", found), fitted.model)
        decisions.append(decided(above, count, capped="auto" not in rules))
        return count
    if k != "kaiser":
        count = min(fitted.model.count_for(k), found)
        if not (isinstance(k, int | np.integer) and count == k):
            decisions.append(share_decided(count, min(k, 1)))
        return count
    if k not in rules:
        count, said = found, f"Stopped at the cap of {found} components, as the table is large"
    else:
        count = max(rules[k], 1)
        said = f"k = {count:,} by Kaiser's rule, which keeps the variances above the mean"
    decisions.append(Decision("k", said, (Option("k"),)))
    return count


def _filled(fitted: Fitted, fit: Fit) -> dict[str, int]:
    """Return the number of cells that took the mean, for each column of numbers that had any."""
    if fit.known is None:
        return {}
    missing = (fit.moments.weights.rows - fit.known.cells).tolist()
    return {name: count for name, count in zip(fitted.model_names, missing, strict=False) if count}


def _missing_decisions(found: Categorical, every: int) -> Iterator[Decision]:
    fitted, fit, _ = found
    rows = fit.moments.weights.rows
    options = Option("missing", "drop"), Option("missing", "error")

    def most(shares: dict[str, float]) -> str:
        names = [[*shares][at] for at in largest(np.array([*shares.values()]), len(shares))]
        items = [f"{quoted(name)} ({percent(shares[name])})" for name in names]
        return joined(items, _MOST_NAMED + 1)

    if fitted.parameters.missing == "drop":
        said = f"Left out {every - rows:,} of {every:,} rows that have missing values"
        yield Decision(
            "missing", said + " or no counts" * (fitted.kind == "ca"), options[:1], asked=True
        )
    elif fitted.kind == "ca" and rows < every:
        yield Decision(
            "missing", f"Left out {every - rows:,} of {every:,} rows, whose counts are all 0"
        )
    if filled := _filled(fitted, fit):
        shares = {name: count / rows for name, count in filled.items()}
        said = f"Imputed {counted(fit.model.n_imputed, 'missing number')} by the mean, in "
        yield Decision("imputed", said + most(shares), options, tuple(filled))
    levels, names = levels_of(fitted), fitted.column_names
    own = [level for each in categories_of(fitted).values() for level in each]
    shares = {
        names[levels.variables[at]]: levels.masses[at] for at, level in enumerate(own) if not level
    }
    if shares:
        said = f"Missing values are a level of their own in {most(shares)}"
        yield Decision("missing level", said, options, tuple(shares))
