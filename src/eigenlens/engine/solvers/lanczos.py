"""Block Lanczos with full reorthogonalisation and thick restarts, on any symmetric product."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eigenlens.engine.solvers.costs import basis_limit, bulk_vectors, eigh_cost, falling_vectors
from eigenlens.engine.solvers.spectrum import TooSlow
from eigenlens.support.linalg import descending_eigh, extend_basis, mix_rows
from eigenlens.support.precision import Array

_SAFETY = 4  # on the estimate of an eigenvalue's error
_BULK_EDGE = 4  # white noise has no eigenvalue above this many times their mean
_BULK_RESIDUAL = 5e-5  # the residual that `bulk_vectors` counts the products for
_LOCKABLE = 1e-3  # of the largest eigenvalue
_CHEAP_CHECK = 1 / 3  # of the cost of a step


@dataclass(frozen=True)
class Search:
    """An eigenproblem: a symmetric product, and how many leading eigenpairs to find how well."""

    apply: Callable[[Array], Array]
    size: int
    needed: Callable[[Array], int]  # how many, given the leading values so far
    allowed: Callable[[Array, float], Array]  # the error in each of those, given the largest
    residual: float  # allowed, over the largest eigenvalue
    resolution: float  # rounding hides eigenvalues under this fraction of the largest
    width: int  # of a block
    vector_cost: float  # nanoseconds to apply the product to one vector
    most_vectors: float
    trace: float | None = None  # given where a flat spectrum is a reason to give up early


class Found(NamedTuple):
    values: Array
    vectors: Array
    residuals: Array
    complete: bool  # if not, the rest lie under the resolution, and these are fit to deflate


class _Basis:
    """An orthonormal Krylov basis, orthogonal to `locked`, and the product's matrix in it."""

    def __init__(self, search: Search, width: int, locked: Array) -> None:
        self._apply = search.apply
        self._random = np.random.default_rng(len(locked) + width)
        self._start = len(locked)
        self._room = search.size - len(locked)
        self._rows = locked
        self._diagonal: list[Array] = []
        self._below: list[Array] = []
        self.count = 0
        self.products = 0  # vectors multiplied so far, also before a restart
        self.width = min(width, self._room)
        self._next = extend_basis(
            locked, self._random.standard_normal((self.width, search.size)), self._random
        )

    @property
    def exhausted(self) -> bool:
        return self.count == self._room

    def grow(self, limit: int) -> None:
        """Add one block. `limit` is the size that the basis is likely to stay under."""
        block = self._next
        begin = self._start + self.count
        end = begin + len(block)
        if end > len(self._rows):  # pages that are never written cost nothing
            planned = self._start + limit + 2 * self.width
            rows = np.empty((min(max(planned, end * 3 // 2), block.shape[1]), block.shape[1]))
            rows[:begin] = self._rows[:begin]
            self._rows = rows
        self._rows[begin:end] = block
        product = self._apply(block)
        # The product lies in the last two blocks, but for what leaks from locked pairs.
        since = 0 if self._start or not self._diagonal else begin - len(self._diagonal[-1])
        self.count += len(block)
        self.products += len(block)
        self._diagonal.append(product @ block.T)
        following = min(self.width, self._room - self.count)
        self._next = product[:0]
        if following:
            self._next = extend_basis(self._rows[:end], product[:following], self._random, since)
        self._below.append(self._next @ product.T)

    def ritz(self) -> tuple[Array, Array, Array]:
        """Return the Ritz values, their vectors' coordinates in the basis, and their residuals."""
        matrix = np.zeros((self.count + self.width, self.count))
        at = 0
        for diagonal, below in zip(self._diagonal, self._below, strict=True):
            end = at + len(diagonal)
            matrix[at:end, at:end] = (diagonal + diagonal.T) / 2
            matrix[end : end + len(below), at:end] = below
            at = end
        values, coordinates = descending_eigh(matrix[: self.count])
        residuals = np.linalg.norm(coordinates @ matrix[self.count :].T, axis=1)
        return values, coordinates, residuals

    def restart(self, values: Array, coordinates: Array) -> None:
        """Keep only these Ritz pairs. They make one diagonal block, coupled to the next."""
        mix_rows(coordinates, self._rows[self._start : self._start + self.count])
        last = self._below[-1]
        self._below = [last @ coordinates[:, self.count - last.shape[1] :].T]
        self._diagonal = [np.diag(values)]
        self.count = len(values)

    def can_restart(self) -> bool:
        """Return whether to restart: a basis that will soon span everything had better go on."""
        return self._room > 2 * self.count

    def vectors(self, coordinates: Array) -> Array:
        return np.matmul(coordinates, self._rows[self._start : self._start + self.count])


def leading_pairs(search: Search, locked: Array | None = None) -> Found:
    """Grow a basis until the pairs that are needed have converged."""
    if locked is None:
        locked = np.empty((0, search.size))
    width = search.width
    while True:
        basis = _Basis(search, width, locked)
        found = _converge(search, basis)
        if basis.exhausted or not _may_hide_repeats(search, found, width):
            return found
        width = max(2 * width, len(found.values) + 8)


def _converge(search: Search, basis: _Basis) -> Found:
    wanted = search.needed(np.array([np.inf]))
    limit = basis_limit(wanted, basis.width)
    # A residual means little until the random start has been multiplied a few times.
    check_at = max(3 * basis.width, wanted + 2 * basis.width)
    if _check_cost(search, basis.width, check_at) > _CHEAP_CHECK:
        check_at *= 2
    while True:
        if basis.products >= search.most_vectors:
            raise TooSlow
        basis.grow(limit)
        due = basis.count >= check_at or basis.products >= search.most_vectors
        if not (due or basis.exhausted):
            continue
        values, coordinates, residuals = basis.ritz()
        wanted = search.needed(values)
        limit = basis_limit(wanted, basis.width)
        converged, steps = 0, 0.0
        if basis.exhausted or wanted + basis.width <= basis.count:
            complete = values[wanted - 1] >= search.resolution * values[0] or bool(
                values[0] <= search.allowed(values[:1], abs(values[0]))[0]
            )
            if not complete:
                wanted = int(np.count_nonzero(values >= _LOCKABLE * values[0]))
            if not basis.exhausted:
                converged = _converged(
                    search, values, residuals, wanted, basis.width, complete
                ).sum()
                steps = _steps_left(search, values, residuals[:wanted], basis.width)
            if basis.exhausted or converged == wanted:
                vectors = basis.vectors(coordinates[:wanted])
                return Found(values[:wanted], vectors, residuals[:wanted], complete)
        if _fewest_vectors(search, values, basis.width) > search.most_vectors:
            raise TooSlow
        if basis.count >= limit and basis.can_restart():
            kept = basis.count * 2 // 5
            basis.restart(values[:kept], coordinates[:kept])
        # The cheaper a check is beside a step, the less risk of overshooting it is worth.
        cost = _check_cost(search, basis.width, basis.count)
        check_at = min(basis.count + basis.width * int(steps * min(1.5 * cost**0.5, 1)), limit)
        if cost > _CHEAP_CHECK:
            # Pairs converge at a steady rate, from the largest down.
            check_at = max(check_at, round(basis.count * (1.05 + 0.45 * (1 - converged / wanted))))


def _fewest_vectors(search: Search, values: Array, width: int) -> float:
    """Return the fewest products that convergence can take, which is many on a flat spectrum."""
    wanted = search.needed(values[: len(values) // 3 + 1])  # the others are still far too small
    if search.trace is None:
        return wanted
    typical = (search.trace - values.sum()) / (search.size - len(values))
    if values[min(wanted - 1, len(values) // 5)] >= _BULK_EDGE * typical:
        # The budget allows for a fixed count, and not for the pairs that a share turns out to need.
        unforeseen = search.needed(values[: len(values) // 2]) - search.needed(np.array([np.inf]))
        return max(wanted, falling_vectors(unforeseen, 0))
    digits = np.log(search.residual) / np.log(_BULK_RESIDUAL)
    return float(min(bulk_vectors(search.size, wanted, width) * digits**0.5, search.size))


def _check_cost(search: Search, width: int, count: int) -> float:
    """Return the cost of a check for convergence, over that of a step."""
    return eigh_cost(count) / (width * max(search.vector_cost, 1))  # a density may be judged 0


def _steps_left(search: Search, values: Array, residuals: Array, width: int) -> float:
    """Guess the steps to convergence, at a Chebyshev polynomial's rate across two blocks' gap."""
    own = values[: len(residuals)] - values[-1]
    below = values.take(np.arange(len(own)) + 2 * width, mode="clip") - values[-1]
    with np.errstate(all="ignore"):
        steps = np.log(residuals / (search.residual * values[0])) / np.arccosh(2 * own / below - 1)
    return float(steps.max(initial=0, where=np.isfinite(steps)))


def _converged(
    search: Search, values: Array, residuals: Array, count: int, width: int, complete: bool
) -> Array:
    """Return whether each of the first `count` Ritz pairs has converged."""
    own = residuals[:count]
    allowed = search.allowed(values[:count], abs(values[0]))
    if not complete:
        # What deflation leaves behind of a pair, residual² / value, must pass for zero.
        return np.less_equal(100 * own**2, values[:count] * search.allowed(np.zeros(1), values[0]))
    small = (own <= search.residual * values[0]) | (values[0] <= allowed[0])
    # An error is residual² over the gap to the eigenvalues not yet found. Half a block further
    # down stands for those. With no gap, a larger eigenvalue could hide in a cluster with as
    # little weight in the vector as a random start gave it.
    neighbours = slice(width // 2, width // 2 + count)
    gaps = values[:count] - values[neighbours] - residuals[neighbours]
    with_gap = (gaps > 0) & (_SAFETY * own**2 <= allowed * gaps)
    return np.logical_and(small, with_gap | (own * search.size**0.5 <= allowed))


def _may_hide_repeats(search: Search, found: Found, width: int) -> bool:
    """Return whether further copies of a repeated eigenvalue could push out a smaller one.

    A block finds an eigenvalue at most `width` times, however small the residuals.
    """
    if width >= len(found.values) + (not found.complete):
        return False
    allowed = search.allowed(found.values, abs(found.values[0]))
    half = width // 2
    repeated = found.values[:-half] - found.values[half:] <= 2 * allowed[:-half]
    if found.complete:
        repeated &= (found.values - found.values[-1] > allowed / 2)[:-half]
    return bool(repeated.any())
