"""Assemble a model from a solver's eigenpairs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eigenlens.engine.imputer import Imputer
from eigenlens.engine.known_cells import Known
from eigenlens.engine.model import Model
from eigenlens.engine.moments import Moments, Point
from eigenlens.engine.rank_target import RankTarget
from eigenlens.engine.solvers.direct import solve_direct
from eigenlens.engine.solvers.planner import Plan
from eigenlens.engine.solvers.spectrum import Spectrum, Task
from eigenlens.engine.solvers.spectrum_estimate import SpectrumEstimate
from eigenlens.methods.eigenvectors import (
    above_single_rounding,
    completed,
    nonnull_components,
    with_signs,
)
from eigenlens.methods.settings import Settings
from eigenlens.support.precision import DOUBLE, SINGLE, Array, result_type

# A dropped variance under this fraction of the total is lost when found by subtraction.
SUBTRACTION_LIMIT = {SINGLE: 1e-3, DOUBLE: 1e-7}


class Fit(NamedTuple):
    model: Model
    plan: Plan
    moments: Moments
    product: Array | None = None  # a multiple of the covariance or Gram matrix, less its zeros
    set_aside: Array | None = None  # whether a robust fit left each row out
    known: Known | None = None  # where values were missing
    coverage: float = 1.0  # the effective sample size of such a table, over its rows
    converged: bool = True  # of EM

    def imputed(self, imputer: Imputer, form: str, iterations: int, converged: bool) -> "Fit":
        """Return the fit with the model that imputed its missing values."""
        ending = "converged in" if converged else "stopped short of convergence after"
        reason = f"missing values were imputed under {form}; EM {ending} {iterations} iterations"
        model, plan = replace(self.model, imputer=imputer), replace(self.plan, reason=reason)
        return self._replace(model=model, plan=plan, converged=converged)


def model_of(
    task: Task, spectrum: Spectrum, moments: Moments, scale: Array | None, settings: Settings
) -> Model:
    """Return the model of a solver's eigenpairs, with null components."""
    operator, target = task.operator, task.target
    singular_values, components = nonnull_components(task, spectrum)
    if result_type(moments.data_type) == SINGLE:
        real = above_single_rounding(singular_values, components, operator.raw_sizes)
        singular_values, components = singular_values[:real], components[:real]
    dropped = _dropped_squares(task, spectrum, components)

    count = len(singular_values) if target.share or target.rule else target.count
    return assemble(
        moments,
        scale,
        settings,
        completed(components, count, operator.column_sizes),
        np.append(singular_values, np.zeros(count - len(singular_values))),
        dropped,
        operator.column_sizes,
        operator.magnitude,
    )


def assemble(
    moments: Moments,
    scale: Array | None,
    settings: Settings,
    components: Array,
    singular_values: Array,
    dropped_squares: float,
    column_norms: Array,
    magnitude: float = 1.0,
) -> Model:
    """Return the model of an SVD of the centred and scaled table, divided by `magnitude`."""
    weights, dtype = moments.weights, result_type(moments.data_type)
    to_sdev = magnitude / weights.divisor(settings.ddof, moments.rows) ** 0.5
    zeros = np.zeros(len(column_norms))
    return Model(
        mean=moments.point(moments.remainder) if settings.center else Point(zeros, zeros),
        scale=zeros + 1.0 if scale is None else scale,
        components=with_signs(components, dtype),
        sdev=singular_values * to_sdev,
        dropped_sdev=dropped_squares**0.5 * to_sdev,
        column_sdev=column_norms * to_sdev,
        count=weights.total,
        ddof=settings.ddof,
        dtype=dtype,
    )


def _dropped_squares(task: Task, spectrum: Spectrum, components: Array) -> float:
    """Return the residual sum of squares off the kept components."""
    operator, real = task.operator, len(components)
    if real < len(spectrum.values) or real == operator.rank_bound:
        return 0.0
    dropped = operator.total - float(spectrum.values.sum())
    if dropped > SUBTRACTION_LIMIT[task.dtype] * operator.total:
        return dropped
    if operator.data is None:
        whole = task._replace(
            target=RankTarget(operator.size), estimate=SpectrumEstimate(operator.size)
        )
        dropped = float(solve_direct(whole).values[real:].sum())
    else:
        dropped = operator.squares_off(components)
    return dropped if dropped > task.null_level(spectrum.values[0]) else 0.0
