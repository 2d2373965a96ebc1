"""Kernel PCA of a dataset: the choice of gamma, landmarks and k, and the decisions that say so."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from eigenlens.analysis.decompose import kish_ratio, share_decided
from eigenlens.analysis.idle_columns import constant_step
from eigenlens.analysis.preprocessing import Raw, after
from eigenlens.diagnostics.decomposition import DEFAULT_SHARE, Decomposition
from eigenlens.diagnostics.feature_space import findings_of, with_kernel_limits
from eigenlens.errors import InputError
from eigenlens.estimators.load import estimator_of
from eigenlens.io.dataset import Dataset
from eigenlens.model.fitted import Fitted
from eigenlens.model.kernel import KernelOptions, fit_kernel, kernel_step, rows_held
from eigenlens.model.parameters import Parameters
from eigenlens.preprocess.kernel_scores import KernelScores
from eigenlens.support.messages import Decision, Option
from eigenlens.support.text import figure, percent

EXACT_ROWS = 10_000  # their kernel takes 0.4 GB and a second or two
LANDMARKS = 1000
CAP = 20  # components: a kernel's variances fall slowly, and never end


def without_constants(
    dataset: Dataset, raw: Raw, asked: Parameters, decisions: list[Decision]
) -> tuple[Dataset, Raw, Parameters]:
    """Set a table's constant columns aside, so that `check` flags a new row in which one moves."""
    step = constant_step(dataset, decisions)
    if step is None or (schema := dataset.schema) is None:
        return dataset, raw, asked
    if not isinstance(asked.scale, str | None):
        divisors = asked.settings(dataset.source.columns).scale
        asked = asked._replace(scale=np.asarray(divisors)[step.kept])
    dataset = after((step,), dataset, asked.missing)
    if not raw.steps:  # new rows are matched by name, and may lack those columns
        dataset = replace(dataset, schema=replace(schema, ignored=[*schema.ignored, *step.values]))
        raw = raw._replace(columns=dataset.source.columns)
    return dataset, raw._replace(steps=(*raw.steps, step)), asked


def decomposed(
    asked: Parameters,
    raw: Raw,
    given: Mapping[str, Any],
    decisions: list[Decision],
    dataset: Dataset,
) -> tuple[Decomposition, Callable[[Fitted], Any]]:
    """Return the decomposition of a dataset that keeps its own columns, and its estimator."""
    data, weights, k = dataset.source, dataset.weights, asked.n_components
    if data.once:
        raise InputError(
            "Kernel PCA reads the rows again, and a stream is read only once. Give an array, a "
            "list of blocks or a path."
        )
    every = data.count_rows()
    options = KernelOptions(gamma=given.get("gamma", "median"), landmarks=given.get("landmarks"))
    options.check()
    if every <= (options.landmarks or EXACT_ROWS):
        options = options._replace(landmarks=None)
    elif options.landmarks is None:
        options = options._replace(landmarks=LANDMARKS)
    found = fit_kernel(data, weights, asked._replace(n_components=k or CAP * (k is None)), options)
    widest, step = found.fitted.model, kernel_step(found.fitted)
    count = (
        len(widest.sdev) if k else min(max(widest.count_for(DEFAULT_SHARE), 2), len(widest.sdev))
    )
    kept = found.fitted.truncated(count).using(n_components=k or count)
    fitted, left_out = with_kernel_limits(found._replace(fitted=kept))
    findings, rows = findings_of(found.fitted, data, weights, left_out)
    fitted = replace(
        fitted,
        columns=raw.columns,
        schema=dataset.schema,
        steps=(*raw.steps, step),
        picture=raw.picture,
    )

    capped = k is None and count == CAP and 1 - widest.dropped_ratio < DEFAULT_SHARE
    every = (every if weights is None else int(np.count_nonzero(weights))) - raw.blank_rows
    if rows < every:
        said = f"Left out {every - rows:,} of {every:,} rows, as kernel PCA needs complete rows"
        decisions.append(Decision("missing", said, (Option("exclude"),)))
    decisions += _kernel_decisions(step, count, given)
    if capped:
        said = f"Stopped at the cap of {CAP} components, short of 95% of the variance"
        decisions.append(Decision("k", said, (Option("k"),)))
    elif k is None and count == widest.count_for(DEFAULT_SHARE):
        decisions.append(share_decided(count, DEFAULT_SHARE))
    return Decomposition(
        fitted=fitted,
        widest=widest,
        data=data,
        select=fitted.through_kernel,
        weights=weights,
        rows=rows,
        effective_rows=rows * kish_ratio(weights, rescaled=True),
        rules={},
        capped=capped,
        product=None,
        solver=fitted.plan.route,
        kernel=findings,
    ), estimator_of


def _kernel_decisions(
    step: KernelScores, count: int, given: Mapping[str, Any]
) -> Iterator[Decision]:
    said = f"The kernel is exp(-gamma × squared distance), with gamma = {figure(step.gamma)}"
    if "gamma" in given:
        yield Decision("gamma", said, (Option("gamma", given["gamma"]),), asked=True)
    else:
        said += ", which is 1 over the median squared distance between rows"
        yield Decision("gamma", said, (Option("gamma"),))
    if step.errors is not None:
        asked = "landmarks" in given
        said = (
            f"{'The' if asked else f'Past {EXACT_ROWS:,} rows, the'} kernel is approximated from "
            f"{len(step.coefficients):,} random rows as landmarks. The largest shortfall "
            f"of a variance is estimated at {percent(step.errors[:count].max())}"
        )
        yield Decision(
            "landmarks", said, (Option("landmarks", given.get("landmarks")),), asked=asked
        )
    if "model" in given:
        yield Decision("rows held", rows_held(step))
