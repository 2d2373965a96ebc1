"""Dense data in memory, read a block at a time and never copied whole."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from eigenlens.data.algebra import DENSE, Algebra, Block
from eigenlens.data.columns import Columns
from eigenlens.data.origin import LOW_BITS, Origin, long_integer_shift
from eigenlens.data.picture import Picture
from eigenlens.data.weights import Weights, checked_weights
from eigenlens.errors import InputError, NonFiniteError
from eigenlens.support import progress
from eigenlens.support.memory import aligned_rows
from eigenlens.support.precision import DOUBLE, SINGLE, Array, DType, result_type
from eigenlens.support.threads import THREAD_WORTHY, share_out, slices

T = TypeVar("T")
Blocks: TypeAlias = Iterator[tuple[slice, Block]]

_EVERYTHING = slice(None)
_CACHE_BYTES = 2**20  # a block that stays in cache between two steps
_CELL_OVERHEAD = 16  # operations' worth of time to fetch and shift a cell
_SHORT_COLUMN = 2048  # cells; shorter ones are gathered first, to spare a call for each


class Source:
    """A table of numbers: one 2-D array, or one array a column, each of its own type.

    Sparse and GPU tables extend it. They too can hand out dense blocks in main memory, and have
    `native` ones, which are worked on through their `algebra`.
    """

    kind: Literal["dense", "sparse", "device"] = "dense"
    algebra: Algebra = DENSE
    density: float | None = None  # of sparse data
    index: Any = None  # of the pandas frame that it came from
    home: Any = None  # an empty array of the library and device that results go back to
    labels: Mapping[str, Any] = MappingProxyType({})  # supplementary Polars columns, by name
    picture: Picture | None = None  # where each row is one
    grid: Any = None  # where each column is a cell of one
    blank = 0  # rows at its start that a step, such as diff, has no values for: they are NaN
    # These, and the methods down to `reduce`, let it stand for a `ChunkedSource` of one block.
    once = stored = False

    def __init__(self, values: Any, names: Sequence[Hashable] | None = None):
        self.values = values
        self.passes = 0
        self.shape: tuple[int, int]
        self.dtype: DType
        if isinstance(values, list):
            self.shape = (len(values[0]), len(values))
            types = {column.dtype for column in values}
            self.dtype, self._one_type = np.result_type(*types), len(types) == 1
        else:
            self.shape = values.shape
            self.dtype = values.dtype
        self.columns = Columns(self.shape[1], None if names is None else tuple(names))

    @property
    def whole(self) -> "Source":
        return self

    @property
    def likely_rows(self) -> float | None:
        return self.shape[0]

    def count_rows(self) -> int:
        return self.shape[0]

    def through(self, change: Callable[["Source"], "Source"], columns: Columns) -> "Source":
        return self.changed(change)

    def map(self, work: Callable[["Source"], T]) -> Iterator[T]:
        yield work(self)

    def flat_map(self, work: Callable[["Source"], Iterable[T]]) -> Iterator[T]:
        yield from work(self)

    def outer_blocks(self) -> list["Source"]:
        return [self]

    def weighted(self, sample_weight: object, drop: bool = False) -> tuple["Source", Weights]:
        """Return the rows to fit and their weights. `drop` leaves out the incomplete ones."""
        rows = self.shape[0]
        used = self.rows_in_use(checked_weights(sample_weight, rows), drop)
        if drop and (used is None or used[0].shape[0] < min(2, rows)):
            raise InputError(
                f"Only {0 if used is None else 1} of the {rows:,} rows have no missing value and "
                "count, and PCA needs two. Leave out the columns with the most missing values."
            )
        if used is None:
            raise InputError("Every weight is zero. Give some rows a weight above zero.")
        return used

    def collected(self, weights: Weights | None, allow_nan: bool) -> tuple["Source", Weights]:
        self.require_finite(allow_nan=allow_nan)
        return self, weights or Weights.of(None, self.shape[0])

    def reduce(
        self,
        work: Callable[["Source", Weights], T],
        merge: Callable[[T, T], T],
        weights: Weights | None = None,
    ) -> T:
        return work(self, weights or Weights.of(None, self.shape[0]))

    def rows_in_use(
        self, given: Array | None, drop: bool = False
    ) -> tuple["Source", Weights] | None:
        """Return a block's rows that are not blank and their weights, or None if none counts."""
        source = self
        if self.blank and not drop:
            if self.blank == self.shape[0]:
                return None
            rest = slice(self.blank, None)
            source, given = self.take_rows(rest), None if given is None else given[rest]
        if drop:
            complete = self.require_finite(allow_nan=True)
            if not complete.any():
                return None
            if not complete.all():
                source, given = self.take_rows(complete), None if given is None else given[complete]
        if given is not None and not given.any():
            return None
        return source, Weights.of(given, source.shape[0])

    def take_rows(self, rows: Array | slice) -> "Source":
        if isinstance(self.values, list):
            return Source([column[rows] for column in self.values], self.columns.names)
        return Source(self.values[rows], self.columns.names)

    def part(self, rows: slice) -> "Source":
        """Return some rows, with their supplementary columns."""
        part = self.take_rows(rows)
        part.labels = {name: column[rows] for name, column in self.labels.items()}
        part.blank = self.blank and len(range(*rows.indices(self.blank)))
        return part

    def last_row(self) -> "Source | None":
        """Return a copy of the last row, if there is any."""
        rows = self.shape[0]
        if not rows:
            return None
        last = Source(np.array(self.cells(slice(rows - 1, rows))))
        last.blank = int(self.blank == rows)
        return last

    def changed(self, change: Callable[["Source"], "Source"]) -> "Source":
        """Return what `change` makes of the cells, with the same supplementary columns."""
        source = change(self)
        source.labels, source.blank = dict(self.labels), source.blank or self.blank
        return source

    def take_columns(self, columns: Array) -> "Source":
        """Return the chosen columns, as views."""
        values = self.values if isinstance(self.values, list) else self.values.T
        return Source([values[column] for column in columns])

    def cells(self, rows: slice = _EVERYTHING, columns: slice = _EVERYTHING) -> Array:
        """Return part of the table as one dense array, of the columns' common type."""
        if isinstance(self.values, list):
            return np.array([column[rows] for column in self.values[columns]], self.dtype).T
        return self.values[rows, columns]

    def first_row(self) -> Array:
        return self.cells(slice(0, 1))[0].astype(DOUBLE)

    def product_type(self, wanted: DType) -> DType:
        """Return the type in which native blocks can be multiplied."""
        return DOUBLE if self.kind == "device" else wanted

    def worth_shifting(self, point: Array, sdev: Array) -> Array:
        """Return `point`, with 0 in the columns that a shift would harm more than it helps."""
        return point

    def nearest_shift(self, point: Array) -> Array:
        """Return the shift nearest to `point` that the data's own precision holds."""
        if self.dtype.kind != "f":
            return np.rint(point)
        if result_type(self.dtype) == SINGLE:
            largest = np.finfo(SINGLE).max
            return point.clip(-largest, largest).astype(SINGLE).astype(DOUBLE)
        return point

    def read(self, origin: Origin) -> Array:
        """Return all rows at once, as a new float64 array."""
        out = np.empty(self.shape, DOUBLE, order="F" if self.by_column() else "C")
        self._fill(out, _EVERYTHING, _EVERYTHING, origin)
        return out

    def scan(
        self,
        work: Callable[[Blocks], T],
        origin: Origin,
        dtype: DType,
        *,
        transposed: bool = False,
        operations: float = 0,
        lines: tuple[int, int] = (1, 2**16),
        scratch: int = 0,
        writable: bool = False,
        aligned: bool = False,
        native: bool = False,
    ) -> list[T]:
        """One pass: call `work` once a thread, on that thread's blocks of rows.

        A block is valid until the next is drawn. `transposed` reads the transposed table.
        `operations` a cell and `scratch` bytes a thread decide how many threads pay; `lines`
        bounds the rows in a block. `aligned` ones are copies whose rows start on cache lines.
        With `native`, `work` must go through `algebra`.
        """
        if native and self.kind != "dense":
            return self._scan_native(work, origin, dtype, transposed, operations)
        length, width = self.shape[::-1] if transposed else self.shape
        step = _CACHE_BYTES // (width * dtype.itemsize)
        if self.by_column() != transposed:  # short runs of memory defeat prefetching
            step = max(step, 4096 if isinstance(self.values, np.ndarray) else 16384)
            step = min(step, max(1, 2**20 // width))
        step = min(max(step, lines[0]), lines[1], length)
        cells = length * width

        advance = self._begin_pass(length)

        def run(parts: Iterable[slice]) -> T:
            if advance:
                parts = _reported(parts, advance)
            # NaN and overflow show in the sums, where callers look for them.
            with np.errstate(all="ignore"):
                return work(self._blocks(parts, step, origin, dtype, transposed, writable, aligned))

        busy_workers = cells * (operations + _CELL_OVERHEAD) // THREAD_WORTHY
        if busy_workers < 2:
            return [run(slices(0, length, step))]
        affordable = self.affordable_workers(scratch + step * width * dtype.itemsize)
        return share_out(run, length, step, min(int(busy_workers), affordable))

    def affordable_workers(self, scratch: int) -> int:
        """Return how many threads may each hold `scratch` bytes, beside a table of this size."""
        return int(48e6 + self.shape[0] * self.shape[1] * self.dtype.itemsize / 5) // scratch

    def finite_rows(self) -> Array:
        """Return whether each row is free of NaN and infinity."""
        finite = np.empty(self.shape[0], bool)

        def work(blocks: Blocks) -> None:
            for rows, block in blocks:
                finite[rows] = self.algebra.finite_rows(block)

        self.scan(work, Origin(), self.product_type(result_type(self.dtype)), native=True)
        return finite

    def starts_finite(self) -> bool:
        """Return whether the first rows are finite, to spare a pass that is bound to fail."""
        return bool(np.isfinite(self.cells(slice(0, 1 + 4096 // self.shape[1]))).all())

    def require_finite(self, *, allow_nan: bool = False) -> Array:
        """Raise for the first cell that is not finite, or return whether each row is complete."""
        finite = self.finite_rows()
        suspects = np.flatnonzero(~finite)
        suspects = suspects[suspects >= self.blank]
        step = max(1, _CACHE_BYTES // self.shape[1])
        for start in range(0, len(suspects), step):
            rows = suspects[start : start + step]
            cells = self.take_rows(rows).read(Origin())
            faults = np.argwhere(np.isinf(cells) if allow_nan else ~np.isfinite(cells))
            if len(faults):
                row, column = faults[0]
                raise NonFiniteError(
                    int(rows[row]), int(column), self.columns.name(int(column)), cells[row, column]
                )
        return finite

    def _scan_native(
        self,
        work: Callable[[Blocks], T],
        origin: Origin,
        dtype: DType,
        transposed: bool,
        operations: float,
    ) -> list[T]:
        raise NotImplementedError("the native blocks of dense data are the dense ones")

    def _begin_pass(self, length: int) -> Callable[[float], None] | None:
        self.passes += 1
        return progress.begin(f"Pass {self.passes}", length)

    def by_column(self) -> bool:
        if isinstance(self.values, list):
            return True
        return abs(self.values.strides[0]) < abs(self.values.strides[1])

    def _blocks(
        self,
        parts: Iterable[slice],
        step: int,
        origin: Origin,
        dtype: DType,
        transposed: bool,
        writable: bool,
        aligned: bool,
    ) -> Blocks:
        values = self.values
        width = self.shape[0 if transposed else 1]
        by_column = self.by_column() != transposed
        untouched = origin.shift is None and origin.unit is None and not (writable or aligned)
        # The products of a narrow block run beside other threads only if it is contiguous.
        untouched &= width > 32 or not by_column or step == self.shape[transposed]
        if untouched and isinstance(values, np.ndarray) and _suits_blas(values, dtype):
            table = values.T if transposed else values
            yield from ((part, table[part]) for part in parts)
            return
        buffer = aligned_rows(step, width, dtype) if aligned else np.empty(step * width, dtype)
        if origin.shift is not None:
            shift = origin.shift
            if np.result_type(self.dtype, dtype) == SINGLE:
                shift = shift.astype(SINGLE)
            if not (transposed or by_column) and width < 256 and 8 * step < self.shape[0]:
                shift = np.tile(shift, (step, 1))  # broadcasting is slow along short rows
            origin = origin._replace(shift=shift)
        for part in parts:
            rows = part.stop - part.start
            if aligned:
                block = buffer[:rows]
            else:
                block = buffer[: rows * width].reshape(-1, width, order="F" if by_column else "C")
            if transposed:
                self._fill(block.T, _EVERYTHING, part, origin)
            else:
                self._fill(block, part, _EVERYTHING, origin)
            yield part, block

    def _fill(self, out: Array, rows: slice, columns: slice, origin: Origin) -> None:
        shift, unit, fine = origin
        if shift is not None:
            shift = shift[columns] if shift.ndim == 1 else shift[: len(out)]
        if unit is not None:
            unit = unit[columns]
        if not isinstance(self.values, list) or (len(out) < _SHORT_COLUMN and self._one_type):
            _move(self.cells(rows, columns), shift, unit, out)
        else:
            for at, column in enumerate(self.values[columns]):
                own_shift = None if shift is None else shift[at]
                _move(column[rows], own_shift, None if unit is None else unit[at], out[:, at])
        if fine is not None:
            out -= fine[columns]


def _reported(parts: Iterable[slice], advance: Callable[[float], None]) -> Iterator[slice]:
    for part in parts:
        yield part
        advance(part.stop - part.start)


def _suits_blas(values: Array, dtype: DType) -> bool:
    short, long = sorted(values.strides)
    return values.dtype == dtype and values.flags.aligned and short == dtype.itemsize <= long


def _move(values: Array, shift: Array | None, unit: Array | None, out: Array) -> None:
    """Write `values / unit - shift` to `out`, rounding only after the subtraction."""
    whole_shift = long_integer_shift(values.dtype, shift, unit)
    if whole_shift is not None:
        low = values & LOW_BITS
        np.divide((values - low) - whole_shift + low, 1.0 if unit is None else unit, out=out)
        return
    if unit is not None:
        values = values / unit
    if shift is None:
        np.copyto(out, values)
    else:
        np.subtract(values, shift, out=out)
