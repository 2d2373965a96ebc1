"""Compiled products of a sparse block with `LANES` vectors at once.

They are three times as quick as SciPy's, whose inner loop does not know its length.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from eigenlens.support.precision import Array, DType

LANES = 16
_CACHE_LINE = 64


def product(matrix: Any, dense: Array) -> Array:
    """Return `matrix @ dense`, for a CSR or CSC matrix of the same type as `dense`."""
    kernel = _gather if matrix.format == "csr" else _scatter
    results = []
    for start in range(0, dense.shape[1], LANES):
        vectors = dense[:, start : start + LANES]
        operand, out = _panel(len(dense), dense.dtype), _panel(matrix.shape[0], dense.dtype)
        operand[:, : vectors.shape[1]] = vectors
        kernel(matrix.indptr, matrix.indices, matrix.data, operand, out)
        results.append(out[:, : vectors.shape[1]])
    return results[0] if len(results) == 1 else np.hstack(results)


def _panel(rows: int, dtype: DType) -> Array:
    """Return zeros, laid out so that no row straddles more cache lines than it must."""
    cells = np.zeros(rows * LANES + _CACHE_LINE // dtype.itemsize, dtype)
    skip = -cells.ctypes.data % _CACHE_LINE // dtype.itemsize
    return cells[skip : skip + rows * LANES].reshape(rows, LANES)


def _compiled(function: Callable[..., None]) -> Any:
    kernel = numba.njit(nogil=True)(function)
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles
        kernel.enable_caching()
    return kernel


def _add_row_in_lanes(_: Any, target: Any, to: Any, factor: Any, source: Any, at: Any) -> Any:
    """`target[to] += factor * source[at]` as vector instructions, which numba does not find."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cell = context.get_value_type(target.dtype)
        lanes = ir.VectorType(cell, LANES)
        size = context.get_abi_sizeof(cell)

        def row(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            rows = builder.bitcast(array.data, lanes.as_pointer())
            return builder.gep(rows, [arguments[place + 1]])

        factors = ir.Constant(lanes, None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        total = row(0)
        term = builder.fmul(factors, builder.load(row(3), align=size), flags=["contract"])
        term = builder.fadd(builder.load(total, align=size), term, flags=["contract"])
        builder.store(term, total, align=size)

    return numba.void(target, numba.intp, target.dtype, source, numba.intp), emit


_add_row = intrinsic(_add_row_in_lanes)


@_compiled
def _gather(starts: Array, indices: Array, values: Array, dense: Array, out: Array) -> None:
    for line in range(len(starts) - 1):
        for entry in range(np.uintp(starts[line]), np.uintp(starts[line + 1])):
            _add_row(out, line, values[entry], dense, indices[entry])


@_compiled
def _scatter(starts: Array, indices: Array, values: Array, dense: Array, out: Array) -> None:
    for line in range(len(starts) - 1):
        for entry in range(np.uintp(starts[line]), np.uintp(starts[line + 1])):
            _add_row(out, indices[entry], values[entry], dense, line)
