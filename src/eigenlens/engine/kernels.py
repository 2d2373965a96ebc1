"""Kernels, evaluated a tile at a time between any rows and a fixed set of them."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from eigenlens.data.arrays import is_sparse
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.engine.products import self_product
from eigenlens.errors import InputError
from eigenlens.support.precision import CONTRACTS, DOUBLE, SINGLE, Array, DType
from eigenlens.support.thin_products import multiply
from eigenlens.support.threads import THREAD_WORTHY, share_out, slices

T = TypeVar("T")

NAMES = ("linear", "poly", "rbf", "sigmoid", "cosine", "precomputed")
TILE = 384  # rows and columns; a tile stays in cache while it is multiplied

_MOVABLE = ("linear", "cosine")  # centring undoes a shift of their rows; "rbf" never sees one
_FEW_ROWS = 2 * TILE
_TYPICAL_ROWS = (15, 255)  # the fewest and the most that give the centre
_TYPICAL_CELLS = 2**17
_ENTRY_OPERATIONS = 60  # what an entry costs beyond its product
_MOST_WORKERS = 16  # each keeps sums of its own
# Squared distances from the centre, in the kernel's widths. Expanding ‖x - y‖² into products
# loses digits in proportion to them.
_FAR = {SINGLE: 16.0, DOUBLE: 1024.0}
_NEAR = 0.05  # the kernel is so close to 1 that only `expm1` keeps its digits
_NEGLIGIBLE = 45.0  # exp(-45) is lost in any sum, and lower ones would be slow subnormal numbers


class Kernel(NamedTuple):
    function: str | Callable[..., float]  # one of `NAMES`, or a function of two rows
    gamma: float = 1.0
    degree: float = 3.0
    coef0: float = 1.0
    mean: Array | None = None  # with `scale`, it standardises the rows first
    scale: Array | None = None

    def standard(self, rows: Any) -> Any:
        return rows if self.scale is None else (rows - self.mean) / self.scale


class Points(NamedTuple):
    """Rows that are ready for a kernel."""

    rows: Any  # as given: an array or a CSR matrix
    factors: Any  # whose products the kernel is a function of, or else those products
    squares: Array  # the squared length of each row of those, before any was appended


class Shift(NamedTuple):
    """What is taken out of a kernel to keep its digits. Products with the mean depend on it."""

    origin: Array | None = None  # is subtracted from the rows
    less_one: bool = False  # 1 is subtracted from the entries


UNSHIFTED = Shift()


class KernelRows:
    """The kernel between any rows and these, up to terms that centring in feature space removes.

    Dropping those terms keeps the digits of rows that lie far from zero. They are chosen here
    unless a `shift` is given. With `only_own`, it will be evaluated between these rows alone.
    """

    def __init__(
        self,
        kernel: Kernel,
        rows: Any,
        dtype: DType = DOUBLE,
        *,
        shift: Shift | None = None,
        only_own: bool = False,
    ) -> None:
        self.kernel, self.rows, self.dtype, self.size = kernel, rows, dtype, rows.shape[0]
        self._name = kernel.function if isinstance(kernel.function, str) else None
        self._sparse = is_sparse(rows)
        # Few long rows make few tiles. Their Gram matrix takes half the operations, and no copy.
        few = self.size <= max(rows.shape[1] // 2, min(2 * rows.shape[1], _FEW_ROWS))
        of_products = self._name not in (None, "precomputed")
        self._from_gram = only_own and few and of_products and not self._sparse
        origin = None if shift is None else shift.origin
        if origin is None and (self._name == "rbf" or (self._name in _MOVABLE and shift is None)):
            origin = _median(self._moved(self._typical))
        self._centre: Any = origin
        if self._sparse and origin is not None:
            self._centre = type(rows)(origin[None])
        if shift is None:
            shift = Shift(origin, self._name == "rbf" and self._reach < _NEAR)
        self.shift = shift

    @cached_property
    def own(self) -> Points:
        if not self._from_gram:
            return self.points(self.rows)
        with np.errstate(all="ignore"):
            gram = self._gram()
            return Points(self.rows, gram, gram.diagonal().astype(self.dtype))

    @property
    def suits_single(self) -> bool:
        """Whether float32 has the range and the digits for the entries."""
        if self._name == "rbf":
            return 1e-12 < self._reach < _FAR[SINGLE]
        return self._name == "precomputed" or bool(1e-12 < self.own.squares.max() < 1e12)

    @property
    def width(self) -> int:
        """The terms of the dense product that gives an entry."""
        return 0 if self._sparse or self._from_gram else int(self._right.shape[1])

    def points(self, rows: Any) -> Points:
        if self._name == "precomputed":
            return Points(rows, rows, np.zeros(rows.shape[0]))
        if self._sparse != is_sparse(rows):
            rows = type(self.rows)(rows) if self._sparse else rows.toarray()
        with np.errstate(all="ignore"):
            moved = self._moved(rows)
            if self._sparse:
                if self._centre is not None:
                    moved = moved - self._centre[np.zeros(moved.shape[0], int)]
                factors = moved.astype(self.dtype) * self._stretch
                return Points(rows, factors, _squares(factors))
            # With its squared length and a 1 beside each row, one product gives the exponents.
            count, width = moved.shape
            factors = np.empty((count, width + 2 * (self._name == "rbf")), self.dtype)
            own = factors[:, :width]
            if self._centre is None:
                own[:] = moved
            else:
                wide = np.result_type(moved, self._centre, self.dtype)
                np.subtract(moved, self._centre, out=own, dtype=wide)
            own *= np.asarray(self._stretch, self.dtype)
            squares = _squares(own)
            factors[:, width : width + 1], factors[:, width + 1 :] = squares[:, None], 1
            return Points(rows, factors, squares)

    def tile(self, points: Points, rows: slice, columns: slice, out: Array) -> Array:
        """Write the kernel between some of `points` and some of the fixed rows to `out`."""
        left, function = points.factors[rows], self.kernel.function
        if not isinstance(function, str):
            right = self.own.factors[columns]
            out[:] = [[function(x, y) for y in _each(right)] for x in _each(left)]
        elif function == "precomputed":
            out[:] = left[:, columns].toarray() if is_sparse(left) else left[:, columns]
        else:
            if self._sparse:
                (left @ self._right[columns].T).toarray(out=out)
            elif self._from_gram:
                np.multiply(left[:, columns], 2 if function == "rbf" else 1, out=out)
            else:
                np.matmul(left, self._right[columns].T, out=out)
            if function == "rbf":
                self._exponentiate(out, points, rows, columns)
            else:
                self._of_products(out)
        return out

    def diagonal(self, points: Points) -> Array:
        """Return each row's kernel with itself, or -inf for a new row of a precomputed one."""
        function = self.kernel.function
        if not isinstance(function, str):
            return np.array([function(x, x) for x in _each(points.factors)], DOUBLE)
        if function == "precomputed" and points.rows is self.rows:
            return np.array(points.rows.diagonal(), DOUBLE)
        if function in ("precomputed", "rbf"):
            value = float(not self.shift.less_one) if function == "rbf" else -np.inf
            return np.full(len(points.squares), value)
        with np.errstate(all="ignore"):
            return self._of_products(points.squares.astype(DOUBLE))

    def matrix(self, points: Points) -> Array:
        out = np.empty((len(points.squares), self.size), self.dtype)

        def work(parts: Iterable[slice]) -> None:
            for part in parts:
                self.tile(points, part, slice(None), out[part])

        self.shared(work, len(out), max(16, TILE**2 // self.size), out.size)
        return out

    def times(
        self, block: Source, vectors: Array, advance: Callable[[float], None] | None = None
    ) -> tuple[Array, Array]:
        """Return the block's kernel matrix times `vectors`, without forming it, and `diagonal`."""
        out, diagonal = np.zeros((block.shape[0], vectors.shape[1])), np.empty(block.shape[0])
        vectors = np.ascontiguousarray(vectors, self.dtype)
        step = max(TILE, TILE**2 // max(len(out), 1))

        def work(parts: Iterable[slice]) -> None:
            buffer = np.empty(min(TILE**2, len(out) * self.size), self.dtype)
            for part in parts:
                points = self.points(cells_of(block, part))
                diagonal[part] = self.diagonal(points)
                for columns in slices(0, self.size, step):
                    tile = self.tile(points, slice(None), columns, shaped(buffer, part, columns))
                    out[part] += multiply(tile, vectors[columns])
                if advance:
                    advance(part.stop - part.start)

        self.shared(work, len(out), TILE, len(out) * self.size)
        return out, diagonal

    def shared(
        self, work: Callable[[Iterable[slice]], T], length: int, step: int, entries: float
    ) -> list[T]:
        """Share out work that evaluates so many entries among threads."""

        def quietly(parts: Iterable[slice]) -> T:
            with np.errstate(all="ignore"):  # overflow shows in the results
                return work(parts)

        operations = entries * (_ENTRY_OPERATIONS + self.width)
        workers = min(int(operations // THREAD_WORTHY), _MOST_WORKERS)
        if workers < 2 or self._name is None:
            return [quietly(slices(0, length, step))]
        return share_out(quietly, length, step, min(workers, length), blas_helps=False)

    @cached_property
    def _reach(self) -> float:
        return float(np.median(self.points(self._typical).squares))

    @property
    def _typical(self) -> Any:
        count = np.clip(_TYPICAL_CELLS * self.size // (self.rows.size + 1), *_TYPICAL_ROWS)
        return self.rows[:: self.size // count + 1]

    @cached_property
    def _stretch(self) -> Any:
        """What multiplies the rows, so that their products include gamma."""
        kernel = self.kernel
        if self._name not in ("rbf", "poly", "sigmoid"):
            return 1.0
        unscaled = self._name == "rbf" and kernel.scale is not None
        return math.sqrt(kernel.gamma) / (kernel.scale if unscaled else 1.0)  # type: ignore[operator]

    @cached_property
    def _right(self) -> Any:
        factors = self.own.factors
        if self._name != "rbf":
            return factors
        right = 2 * factors
        if not self._sparse:
            right[:, -2], right[:, -1] = -1, -self.own.squares
        return right

    def _gram(self) -> Array:
        """Return the products of the rows' factors, reading them in place where that is safe."""
        source, stretch = Source(self._moved(self.rows)), self._stretch
        centre = None if self._centre is None else self._centre.astype(DOUBLE)
        if self._name == "rbf" and 4 * np.square(centre * stretch).sum() < self._reach:
            centre = None  # any point gives the same distances, and zero is about as central
        late = np.ndim(stretch) == 0 and 1e-6 < stretch < 1e6
        early = None if late else np.broadcast_to(stretch, source.shape[1])
        gram, _ = self_product(source, Origin(centre), self.dtype, early, None, transposed=True)
        return np.multiply(gram, stretch**2 if late else 1, out=gram)

    def _moved(self, rows: Any) -> Any:
        if self._name == "rbf":  # its rows are subtracted before they are rounded
            return rows
        rows = self.kernel.standard(rows)
        if self._name != "cosine":
            return rows
        rows = rows.astype(DOUBLE)
        lengths = np.sqrt(_squares(rows))[:, None]
        factors = 1 / np.where(lengths > 0, lengths, 1.0)
        return rows.multiply(factors).tocsr() if self._sparse else rows * factors

    def _of_products(self, products: Array) -> Array:
        if self._name in ("poly", "sigmoid"):
            products += self.kernel.coef0
        if self._name == "sigmoid":
            np.tanh(products, out=products)
        elif self._name == "poly":
            products **= self.kernel.degree
        return products

    def _exponentiate(self, out: Array, points: Points, rows: slice, columns: slice) -> None:
        left, right = points.squares[rows], self.own.squares[columns]
        if self._sparse or self._from_gram:
            out -= left[:, None]
            out -= right
        if not min(left.max(), right.max()) <= _FAR[self.dtype]:
            self._measure_close_pairs(out, points.rows[rows], self.rows[columns], left, right)
        if not 2 * (left.max() + right.max()) <= _NEGLIGIBLE * self.dtype.itemsize / 2:
            np.fmax(out, -_NEGLIGIBLE, out=out)
        (np.expm1 if self.shift.less_one else np.exp)(out, out=out)

    def _measure_close_pairs(
        self, out: Array, rows: Any, others: Any, left: Array, right: Array
    ) -> None:
        """Take the distances between close rows that are far from the centre by subtraction."""
        nearer = np.minimum(left[:, None], right)
        doubt = 64 * np.finfo(self.dtype).eps * nearer
        i, j = np.nonzero((nearer > _FAR[self.dtype]) & ~(out < -_NEGLIGIBLE - doubt))
        width = rows.nnz // rows.shape[0] + 1 if self._sparse else rows.shape[1]
        for part in slices(0, len(i), TILE**2 // width + 1):
            differences = rows[i[part]].astype(DOUBLE) - others[j[part]]
            out[i[part], j[part]] = -_squares(differences * self._stretch)


def cells_of(block: Source, rows: slice = slice(None)) -> Any:
    """Return some rows as a kernel takes them: a CSR array, or an array of floats."""
    if block.kind == "sparse":
        from scipy.sparse import csr_array

        return csr_array(block.take_rows(rows).values, dtype=DOUBLE)
    cells = block.cells(rows)
    return cells if cells.dtype in CONTRACTS else cells.astype(DOUBLE)


def shaped(buffer: Array, rows: slice, columns: slice) -> Array:
    """Return the start of a flat buffer, as a tile of these rows and columns."""
    shape = (rows.stop - rows.start, columns.stop - columns.start)
    return buffer[: shape[0] * shape[1]].reshape(shape)


def require_finite_kernel(values: Array) -> None:
    if not np.isfinite(values).all():
        raise InputError(
            'The kernel is infinite or NaN on these rows. Standardise them with scale="std" or '
            "lower gamma. A degree that is not whole needs gamma·x·y + coef0 of 0 or more."
        )


def median_gamma(kernel: Kernel, rows: Any) -> float:
    """Return 1 over the median squared distance between those of the rows that differ."""
    linear = KernelRows(kernel._replace(function="linear"), rows)
    sums = linear.own.squares[:, None] + linear.own.squares
    squares = np.tril(sums - 2 * linear.matrix(linear.own), -1)
    require_finite_kernel(squares)
    squares = squares[squares > 1e-14 * sums]
    return 1 / float(np.median(squares)) if len(squares) else 1.0


def _median(rows: Any) -> Array:
    """Return a centre that no outlier moves."""
    count = rows.shape[0]
    if not is_sparse(rows):
        return np.array(np.sort(rows, axis=0)[count // 2])
    columns, entries = np.unique(rows.indices, return_counts=True)
    full = columns[2 * entries >= count]
    median = np.zeros(rows.shape[1], rows.dtype)
    median[full] = _median(rows[:, full].toarray())
    return median


def _squares(rows: Any) -> Array:
    if is_sparse(rows):
        return np.asarray(rows.multiply(rows).sum(axis=1)).ravel()
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _each(rows: Any) -> list[Any]:
    return [rows[[at]] for at in range(rows.shape[0])] if is_sparse(rows) else list(rows)
