"""SciPy's sparse matrices. Only the few columns that lie far from zero are ever shifted."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import is_
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from eigenlens.data.algebra import COMPILED_ENTRIES
from eigenlens.data.dense import Blocks, Source
from eigenlens.data.origin import Origin
from eigenlens.data.sparse_algebra import SparseAlgebra, compressed, with_values
from eigenlens.errors import InputError
from eigenlens.support.precision import DOUBLE, Array, DType
from eigenlens.support.threads import THREAD_WORTHY, share_out, slices

T = TypeVar("T")

_BLOCK_ENTRIES = 2**21
_LINE_ENTRIES = 16  # what a line costs, were it empty
_ENTRY_OPERATIONS = 12  # what an operation on an entry costs, in those of a dense product
_FAR = 2  # standard deviations; such a column is four fifths full, so that a shift adds little


class SparseSource(Source):
    """A sparse table, over the caller's own arrays if they are CSR or CSC with no duplicates."""

    kind = "sparse"

    def __init__(
        self, matrix: Any, names: Sequence[Hashable] | None = None, *, checked: bool = False
    ) -> None:
        matrix = matrix if checked else _canonical(matrix)
        super().__init__(matrix, names)
        self._formats = {matrix.format: matrix}
        self._kept: tuple[tuple[Origin, DType, bool, int] | None, dict[int, Any]] = (None, {})
        self.density = matrix.nnz / max(1, self.shape[0] * self.shape[1])
        self.algebra = SparseAlgebra(compiled=matrix.nnz >= COMPILED_ENTRIES)

    @classmethod
    def joined(cls, sources: Sequence[Source]) -> "SparseSource":
        blocks = [
            each.values if each.kind == "sparse" else sparse.csr_array(each.cells())
            for each in sources
        ]
        return cls(sparse.vstack(blocks, format="csr"), sources[0].columns.names)

    def take_rows(self, rows: Array | slice) -> Source:
        return SparseSource(self.matrix("csr")[rows], self.columns.names)

    def take_columns(self, columns: Array) -> Source:
        return SparseSource(self.matrix(next(iter(self._formats)))[:, columns])

    def with_entries(self, entries: Array) -> Source:
        """Return a table with these values in place of the entries of its CSR matrix."""
        return SparseSource(with_values(self.matrix("csr"), entries), checked=True)

    def cells(self, rows: slice = slice(None), columns: slice = slice(None)) -> Array:
        whole_columns = rows == slice(None) and columns != slice(None)
        return self.matrix("csc" if whole_columns else "csr")[rows, columns].toarray()

    def worth_shifting(self, point: Array, sdev: Array) -> Array:
        return np.where(np.abs(point) / _FAR > sdev, point, 0.0)

    def by_column(self) -> bool:
        return False

    def matrix(self, layout: str) -> Any:
        """Return the table as a "csr" or "csc" matrix, which is converted at most once."""
        if layout not in self._formats:
            self._formats[layout] = next(iter(self._formats.values())).asformat(layout)
        return self._formats[layout]

    def _scan_native(
        self,
        work: Callable[[Blocks], T],
        origin: Origin,
        dtype: DType,
        transposed: bool,
        operations: float,
    ) -> list[T]:
        lines = self.matrix("csc").T if transposed else self.matrix("csr")
        length, width = lines.shape
        filled = len(_moved_columns(origin))
        line_cost = _LINE_ENTRIES + (0 if transposed else filled)
        entries = lines.nnz + line_cost * length
        # A block must outweigh its products with the inner side, and so must a thread's share.
        most = entries // width // 2
        workers = int(min(entries * _ENTRY_OPERATIONS * (operations + 8) // THREAD_WORTHY, most))
        step = max(_BLOCK_ENTRIES, 8 * width)
        key = (origin, dtype, transposed, workers)
        # Blocks are kept once a second pass asks for them, unless they would copy much.
        last, kept = self._kept
        keep = last is not None and all(map(is_, last[0], origin)) and last[1:] == key[1:]
        if not keep:
            self._kept = (key, kept := {})
        in_place = origin.unit is None and dtype == self.dtype
        keep &= filled * self.shape[0] <= 2 * lines.nnz if filled else in_place
        advance = self._begin_pass(length)

        def reached(line: int) -> int:
            return int(lines.indptr[line]) + line_cost * line

        def made(part: slice) -> tuple[slice, Any]:
            ends = (bisect_left(range(length), at, key=reached) for at in (part.start, part.stop))
            pair = (rows := slice(*ends)), _block(lines, rows, origin, dtype, transposed)
            return kept.setdefault(part.start, pair) if keep else pair

        def blocks(parts: Iterable[slice]) -> Blocks:
            for part in parts:
                rows, block = kept.get(part.start) or made(part)
                if rows.start < rows.stop:
                    yield rows, block
                if advance:
                    advance(rows.stop - rows.start)

        def run(parts: Iterable[slice]) -> T:
            with np.errstate(all="ignore"):
                return work(blocks(parts))

        if workers < 2:
            return [run(slices(0, entries, step))]
        return share_out(run, entries, step, workers, blas_helps=False)


def _canonical(matrix: Any) -> Any:
    """Return our own CSR or CSC matrix, so that not even a flag changes on the caller's."""
    if matrix.format not in ("csr", "csc"):
        own = sparse.csr_array(matrix)
    else:
        stored = matrix.nnz
        own = compressed(
            matrix.format,
            matrix.data[:stored],
            matrix.indices[:stored],
            matrix.indptr,
            matrix.shape,
        )
    inner = own.shape[own.format == "csr"]
    if own.nnz and own.indices.view(f"u{own.indices.itemsize}").max() >= inner:
        raise InputError(
            f"The sparse matrix has an index outside its shape {own.shape}. Build it again."
        )
    if not own.has_canonical_format:
        # A change of layout sorts in linear time. Text vectorizers leave their indices unsorted.
        other = "csc" if own.format == "csr" else "csr"
        own = own.asformat(other) if own.nnz > inner else own.copy()
        own.sum_duplicates()
    return own


def _moved_columns(origin: Origin) -> Array:
    moves = [part != 0 for part in (origin.shift, origin.fine) if part is not None]
    return np.flatnonzero(np.any(moves, axis=0)) if moves else np.empty(0, int)


def _block(lines: Any, part: slice, origin: Origin, dtype: DType, transposed: bool) -> Any:
    starts = lines.indptr[part.start : part.stop + 1]
    entries = slice(starts[0], starts[-1])
    shape = (len(starts) - 1, lines.shape[1])
    block = compressed(
        "csr", lines.data[entries], lines.indices[entries], starts - starts[0], shape
    )
    if not transposed:
        block = _moved(block, origin)
    elif origin.shift is not None or origin.unit is not None:
        block = _moved(block.T, origin.of(part)).T.tocsr()
    return block if block.dtype == dtype else with_values(block, block.data.astype(dtype))


def _moved(block: Any, origin: Origin) -> Any:
    """Return the rows as read at `origin`. Shifted columns become full."""
    moved = _moved_columns(origin)
    if len(moved) == 0 and origin.unit is None:
        return block
    block = block.tocsr()
    rows, columns = block.shape
    divisors = np.ones(columns) if origin.unit is None else origin.unit.copy()
    divisors[moved] = np.inf
    rest = with_values(block, np.divide(block.data, divisors[block.indices], dtype=DOUBLE))
    if len(moved) == 0:
        return rest
    full = Source(block[:, moved].toarray()).read(origin.of(moved))
    starts = np.arange(rows + 1) * len(moved)
    return rest + sparse.csr_array((full.ravel(), np.tile(moved, rows), starts), block.shape)
