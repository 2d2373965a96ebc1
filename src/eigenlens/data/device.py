"""Arrays of PyTorch, CuPy and other array API libraries, multiplied where they live.

Products there are always float64: TF32 and autocast round float32 ones to 11 bits or fewer.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import array_api_compat as compat
import numpy as np

from eigenlens.data.algebra import Algebra, Block
from eigenlens.data.dense import Blocks, Source
from eigenlens.data.origin import LOW_BITS, Origin, long_integer_shift
from eigenlens.errors import InputTypeError
from eigenlens.support.precision import DOUBLE, SINGLE, Array, DType
from eigenlens.support.threads import slices

T = TypeVar("T")

_BLOCK_CELLS = 2**24  # enough to keep a GPU busy between launches
_TYPES = (
    *("float64", "float32", "float16", "bool", "int8", "int16", "int32", "int64"),
    *("uint8", "uint16", "uint32", "uint64"),
)


def device_source(array: Any) -> Source:
    """Return a source for a tensor. One in main memory is read in place by the CPU's passes."""
    if compat.is_torch_array(array):
        if not str(array.layout).endswith("strided"):
            raise InputTypeError("Sparse tensors cannot be used. Pass a SciPy sparse matrix.")
        array = array.detach()
    source: Source = DeviceSource(array)
    if in_main_memory(array):
        home = source.home
        source = Source(to_host(array))
        source.home = home
    return source


def in_main_memory(array: Any) -> bool:
    return compat.is_torch_array(array) and array.is_cpu and "bfloat" not in str(array.dtype)


def to_host(array: Any) -> Array:
    xp = compat.array_namespace(array)
    if _numpy_type(array) is None and xp.isdtype(array.dtype, "real floating"):
        array = xp.astype(array, xp.float32)
    if compat.is_torch_array(array):
        return array.numpy(force=True)
    if compat.is_cupy_array(array):
        return array.get()
    return np.asarray(array) if compat.is_jax_array(array) else np.from_dlpack(array)


def to_device(values: Array, like: Any) -> Any:
    """Return the values as an array of `like`'s library, on its device."""
    if values.dtype == DOUBLE and not _has_double(like):
        values = values.astype(SINGLE)
    values = np.require(values, requirements=["C", "W"])
    return compat.array_namespace(like).asarray(values, device=compat.device(like))


def concatenated(blocks: list[Any]) -> Any:
    return compat.array_namespace(*blocks).concat(blocks, axis=0)


def _has_double(array: Any) -> bool:
    info = compat.array_namespace(array).__array_namespace_info__()
    return "float64" in info.dtypes(device=compat.device(array))


def _numpy_type(array: Any) -> DType | None:
    xp = compat.array_namespace(array)
    known = (name for name in _TYPES if hasattr(xp, name) and array.dtype == getattr(xp, name))
    return next(map(np.dtype, known), None)


class DeviceAlgebra(Algebra):
    def __init__(self, home: Any) -> None:
        self._home = home

    @property
    def xp(self) -> Any:
        return compat.array_namespace(self._home)

    def put(self, values: Any) -> Block:
        return to_device(np.asarray(values, DOUBLE), self._home)

    def get(self, values: Block) -> Array:
        return np.require(to_host(values), requirements="W")

    def zeros(self, *shape: int) -> Block:
        return self.xp.zeros(shape, dtype=self.xp.float64, device=compat.device(self._home))

    def ones(self, count: int, dtype: DType) -> Block:
        return self.zeros(count) + 1

    def output(self, rows: int, columns: int, dtype: DType) -> Block:
        kind = getattr(self.xp, dtype.name)
        return self.xp.empty((rows, columns), dtype=kind, device=compat.device(self._home))

    def store(self, out: Block, rows: slice, values: Block) -> None:
        out[rows, :] = self.xp.astype(values, out.dtype, copy=False)

    def multiply(self, left: Block, right: Block, out: Array | None = None) -> Block:
        return left @ right

    def weighted(self, block: Block, factors: Array) -> Block:
        block *= self.put(factors[:, None])
        return block

    def column_squares(self, block: Block) -> Block:
        return self.xp.sum(block * block, axis=0)

    def take_rows(self, block: Block, rows: Array) -> Block:
        return _taken(block, rows, 0)


class DeviceSource(Source):
    """A table on a GPU. Where that has no float64, as Apple's, blocks are copied to main memory."""

    def __init__(self, array: Any) -> None:
        xp = compat.array_namespace(array)
        if xp.isdtype(array.dtype, "complex floating"):
            raise InputTypeError(
                "Complex data not supported. Put the real and imaginary parts in separate columns."
            )
        super().__init__(array)
        self.shape = (int(array.shape[0]), int(array.shape[1]))
        known = _numpy_type(array)
        self.dtype = SINGLE if known is None else known
        self.home = xp.empty((0,), dtype=xp.float32, device=compat.device(array))
        if _has_double(array) and compat.is_writeable_array(self.home):
            self.kind, self.algebra = "device", DeviceAlgebra(self.home)

    def take_rows(self, rows: Array | slice) -> Source:
        if isinstance(rows, slice):
            return DeviceSource(self._sliced(rows, slice(None)))
        return DeviceSource(
            _taken(self.values, np.flatnonzero(rows) if rows.dtype == bool else rows, 0)
        )

    def take_columns(self, columns: Array) -> Source:
        return DeviceSource(_taken(self.values, columns, 1))

    def cells(self, rows: slice = slice(None), columns: slice = slice(None)) -> Array:
        return to_host(self._sliced(rows, columns))

    def by_column(self) -> bool:
        return False

    def _sliced(self, rows: slice, columns: slice) -> Any:
        return self.values[slice(*rows.indices(self.shape[0])), columns]

    def _scan_native(
        self,
        work: Callable[[Blocks], T],
        origin: Origin,
        dtype: DType,
        transposed: bool,
        operations: float,
    ) -> list[T]:
        assert dtype == DOUBLE
        length, width = self.shape[::-1] if transposed else self.shape
        advance = self._begin_pass(length)

        def blocks() -> Blocks:
            for part in slices(0, length, max(1, _BLOCK_CELLS // width)):
                if transposed:
                    yield part, self._moved(self.values[:, part], origin.of(part)).T
                else:
                    yield part, self._moved(self.values[part, :], origin)
                if advance:
                    advance(part.stop - part.start)

        with np.errstate(all="ignore"):
            return [work(blocks())]

    def _moved(self, values: Any, origin: Origin) -> Block:
        """Return the values as read at `origin`, in a new float64 block."""
        xp, put = self.algebra.xp, self.algebra.put
        shift, unit, fine = origin
        whole_shift = long_integer_shift(self.dtype, shift, unit)
        if whole_shift is None:
            block = xp.astype(values, xp.float64, copy=True)
        else:
            low = values & LOW_BITS
            block = xp.astype(values - low, xp.float64) - put(whole_shift)
            block += xp.astype(low, xp.float64)
            shift = None
        if unit is not None:
            block /= put(unit)
        for step in (shift, fine):
            if step is not None:
                block -= put(step)
        return block


def _taken(array: Any, places: Array, axis: int) -> Any:
    xp = compat.array_namespace(array)
    return xp.take(
        array, xp.asarray(np.ascontiguousarray(places), device=compat.device(array)), axis=axis
    )
