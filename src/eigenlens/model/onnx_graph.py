"""A model's projection as an ONNX graph."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from eigenlens.data.dense import Source
from eigenlens.engine.projection import Projection
from eigenlens.errors import InputError, MissingExtraError
from eigenlens.model.fitted import Fitted
from eigenlens.support.drafts import written_whole
from eigenlens.support.precision import Array

_OPSET, _FILE_VERSION = 13, 7  # old enough for every runtime in use
_MOST_BYTES = 2**31 - 2**20
_FLOAT64_INSIDE = (
    "The graph takes and returns float32, but multiplies in float64 to match transform: the "
    "model's variances are too unequal, or its units too extreme, for float32. If your runtime "
    "has no float64, keep fewer components or standardise the columns."
)
_NO_IMPUTATION = (
    "The graph does not impute missing values, although the model does: a row with NaN gets NaN "
    "scores. Give the graph complete rows, and score the others with transform."
)


def write_onnx(path: Path, fitted: Fitted, dtype: Any = None) -> None:
    """Write a graph from `X` to `scores`, both of `dtype`, with the arithmetic of `transform`.

    Each caveat is given as a warning, and is kept in the graph's doc string.
    """
    model, whiten = fitted.model, fitted.parameters.whiten
    if dtype not in (None, "float32", "float64", np.float32, np.float64):
        raise InputError(f'dtype={dtype!r} is not valid. Use "float32" or "float64".')
    if fitted.steps_of_new_rows:
        raise InputError(f"The step {fitted.steps_of_new_rows[0].kind!r} has no ONNX form.")
    dtype = np.dtype(model.dtype if dtype is None else dtype)
    try:
        from onnx import helper, numpy_helper
    except ImportError:
        raise MissingExtraError("Export to ONNX", "onnx") from None
    width = model.components.shape[1]
    steps = Projection(model, whiten, Source(np.empty((0, width), dtype))).steps
    inner = steps.matrix.dtype
    operands: dict[str, tuple[str, Array | None]] = {
        "unit": ("Div", steps.origin.unit),
        "shift": ("Sub", steps.origin.shift),
        "matrix": ("MatMul", steps.matrix),
        "offset": ("Sub", steps.offset),
        "rotation": ("MatMul", steps.rotation),
    }
    if sum(each.nbytes for _, each in operands.values() if each is not None) > _MOST_BYTES:
        raise InputError("An ONNX file holds at most 2 GB. Keep fewer components.")
    outer_type, inner_type = map(helper.np_dtype_to_tensor_dtype, (dtype, inner))
    nodes, constants = [helper.make_node("Cast", ["X"], ["cast"], to=inner_type)], []
    for name, (operation, values) in operands.items():
        if values is not None:
            constants.append(numpy_helper.from_array(values.astype(inner), name))
            nodes.append(helper.make_node(operation, [nodes[-1].output[0], name], [f"by_{name}"]))
    nodes.append(helper.make_node("Cast", [nodes[-1].output[0]], ["scores"], to=outer_type))
    given, made = (
        [helper.make_tensor_value_info(name, outer_type, ["rows", size])]
        for name, size in (("X", width), ("scores", model.components.shape[whiten == "zca"]))
    )
    caveats = [_FLOAT64_INSIDE] * (inner != dtype) + [_NO_IMPUTATION] * (
        fitted.parameters.missing == "impute"
    )
    graph = helper.make_model(
        helper.make_graph(nodes, "pca", given, made, constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_FILE_VERSION,
        producer_name="eigenlens",
        doc_string=" ".join(caveats),
    )
    if fitted.columns.names:
        helper.set_model_props(graph, {"columns": json.dumps(fitted.column_names)})
    for caveat in caveats:
        warnings.warn(caveat, stacklevel=3)
    with written_whole(path) as file:
        file.write(graph.SerializeToString())
