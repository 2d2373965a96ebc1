"""An estimator's state as a model file holds it, and back."""

import math
from collections.abc import Hashable
from dataclasses import asdict, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from eigenlens.data.columns import Columns
from eigenlens.data.picture import Picture
from eigenlens.diagnostics import control_limits
from eigenlens.engine.model import Model
from eigenlens.engine.solvers.planner import Plan
from eigenlens.estimators.stream import Stream
from eigenlens.io.schema import Schema

KEPT_PARAMETERS = ("n_components", "scale", "center", "ddof", "whiten", "missing", "svd_solver")


def with_limits(model: Model, stream: Stream | None, scale: object) -> Model:
    """Where `analyze` set none, those of Gaussian rows, if all the variances can be had."""
    if model.limits is not None or model.count < control_limits.LEAST_ROWS:
        return model
    whole = model
    if model.dropped_sdev:
        if stream is None:
            return model
        whole = stream.using(stream.settings._replace(n_components=None)).fit().model
    shares, count = whole.ratios[whole.sdev > 0], int(np.count_nonzero(model.sdev))
    theory = control_limits.gaussian(shares, model.count, count, scale)
    return replace(model, limits=control_limits.limits_of(model, theory, None).table)


def notes_of(
    parameters: dict[str, Any],
    columns: Columns,
    plan: Plan,
    table: Schema | None,
    output: str | None,
    picture: Picture | None,
) -> dict[str, Any]:
    kept = {name: parameters[name] for name in KEPT_PARAMETERS}
    kept["robust"] = parameters["robust"]
    if not isinstance(kept["scale"], str | None):
        kept["scale"] = "given"  # the divisors are among the arrays
    residual = plan.residual if math.isfinite(plan.residual) else None
    return {
        "columns": columns.names and [_plain(name) for name in columns.names],
        "parameters": {name: _plain(value) for name, value in kept.items()},
        "output": output,
        "plan": asdict(plan) | {"residual": residual},
        "table": table and asdict(table),
        "picture": picture and picture._asdict(),
    }


def state_of(
    notes: dict[str, Any], width: int
) -> tuple[dict[str, Any], Columns, Plan, Schema | None, str | None]:
    """It raises KeyError, TypeError or ValueError where the notes are damaged."""
    names = notes["columns"]
    if names is not None:
        names = tuple(map(_hashable, names))
        if len(set(names)) != width or len(names) != width:
            raise ValueError("its columns do not match its axes")
    parameters = {name: notes["parameters"][name] for name in KEPT_PARAMETERS}
    parameters["robust"] = notes["parameters"].get("robust", False)
    if not all(isinstance(value, str | int | float | None) for value in parameters.values()):
        raise TypeError("its parameters are not plain values")
    plan = Plan(**notes["plan"] | {"residual": notes["plan"]["residual"] or 0.0})
    table = None if notes["table"] is None else Schema.from_json(notes["table"])
    if table is not None and {*table.order} != {*(names or ()), *table.constants}:
        raise ValueError("its table does not match its columns")
    return parameters, Columns(width, names), plan, table, notes["output"]


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, bool | np.bool_):
        return value if value is None else bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    return [_plain(part) for part in value] if isinstance(value, tuple) else str(value)


def _hashable(name: Any) -> Hashable:
    return tuple(map(_hashable, name)) if isinstance(name, list) else name
