"""A model's projection as an ONNX graph."""

import json
import warnings
from collections.abc import Sequence

import numpy as np

from eigenlens.data.dense import Source
from eigenlens.engine.model import Model
from eigenlens.engine.projection import Projection, Whiten
from eigenlens.errors import InputError, MissingExtraError
from eigenlens.support.precision import Array, DType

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


def onnx_graph(
    model: Model, whiten: Whiten, dtype: DType, columns: Sequence[str], *, imputes: bool
) -> bytes:
    """From `X` to `scores`, both of `dtype`, by the very steps that `transform` takes.

    It warns of what the graph's user would not expect, and keeps that in the graph's doc string.
    """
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
    caveats = [_FLOAT64_INSIDE] * (inner != dtype) + [_NO_IMPUTATION] * imputes
    graph = helper.make_model(
        helper.make_graph(nodes, "pca", given, made, constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_FILE_VERSION,
        producer_name="eigenlens",
        doc_string=" ".join(caveats),
    )
    if columns:
        helper.set_model_props(graph, {"columns": json.dumps(list(columns))})
    for caveat in caveats:
        warnings.warn(caveat, stacklevel=3)
    return bytes(graph.SerializeToString())
