"""Exact kernel PCA (Schölkopf, Smola and Müller, 1998)."""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from eigenlens.data.weights import Weights
from eigenlens.engine.kernel_matrix import ROUNDING, Eigenpairs, KernelMatrix, bytes_for_every_pair
from eigenlens.engine.kernels import Kernel, KernelRows, Shift
from eigenlens.engine.rank_target import RankTarget
from eigenlens.engine.solvers.planner import Plan
from eigenlens.engine.solvers.spectrum import TooSlow
from eigenlens.errors import ConvergenceError, InputError, NoVarianceError
from eigenlens.methods.classical import MOST_PRODUCTS
from eigenlens.methods.eigenvectors import with_signs
from eigenlens.support import memory
from eigenlens.support.messages import Option
from eigenlens.support.precision import CONTRACTS, DOUBLE, SINGLE, Array, Contract, DType

_FEW_ROWS = 300  # LAPACK finds every eigenpair of these as soon as Lanczos finds a few
_ROWS_A_COMPONENT = 12  # under which it is the quicker at any size


class KernelFit(NamedTuple):
    """Components in feature space, as mixtures of some rows' images there."""

    coefficients: Array  # rows by k + 1: the components, and then the mean
    offsets: Array  # the product of each of those with the mean
    shift: Shift  # of the kernel that gave those products
    variances: Array
    total: float  # the variance in feature space
    scores: Array  # of the training rows, or of a sample of them
    squares: Array  # those rows' squared distances from the mean
    plan: Plan
    errors: Array | None = None  # the estimated relative shortfall of each variance
    every_score: Array | None = None  # on all components, kept or not, where all were found

    def cut(self, count: int) -> "KernelFit":
        """Return the fit with its first components, and null ones after them if it has too few."""
        real = min(count, len(self.variances))

        def first(values: Array) -> Array:
            return np.pad(values[..., :real], [(0, 0)] * (values.ndim - 1) + [(0, count - real)])

        return self._replace(
            coefficients=np.hstack([first(self.coefficients), self.coefficients[:, -1:]]),
            offsets=np.append(first(self.offsets), self.offsets[-1]),
            variances=first(self.variances),
            scores=first(self.scores),
            errors=None if self.errors is None else first(self.errors),
        )


def fit_exact(
    kernel: Kernel,
    rows: Any,
    weights: Weights,
    target: RankTarget,
    dtype: DType,
    *,
    dense: bool = False,
) -> KernelFit:
    """Return the components whose eigenvalues are above zero. `dtype` selects the contract."""
    contract, size = CONTRACTS[dtype], rows.shape[0]
    divisor = weights.divisor(1, size)
    few = target.share is not None or target.count * _ROWS_A_COMPONENT < size
    found, among = None, partial(KernelRows, kernel, rows, only_own=True)
    if few and size > _FEW_ROWS and not dense:
        if dtype == SINGLE:
            found = _in_single(among(SINGLE), weights, target)
        found = found or _iterated(KernelMatrix(among(), weights), target, contract)
    if found is None:
        memory.require_memory(
            bytes_for_every_pair(size),
            f"Finding every component of {size:,} rows",
            "Ask for a few components, or use ",
            Option("landmarks", 1000),
            ".",
        )
        matrix = KernelMatrix(among(), weights)
        found = matrix, matrix.every_pair(), "gram", "every eigenpair of the kernel matrix is found"
    matrix, (values, vectors, residual), route, reason = found

    count = real_count(values, matrix.magnitude, matrix.trace, target, contract)
    every_score = None
    if len(values) == size and weights.given is None:
        rank = real_count(values, matrix.magnitude, matrix.trace, RankTarget(size), contract)
        every_score = vectors[:rank].T * np.sqrt(values[:rank])
    roots = np.sqrt(values[:count])
    vectors = with_signs(matrix.centred(vectors[:count]) / matrix.roots, dtype).T
    coefficients = np.column_stack(
        [vectors * np.square(matrix.roots)[:, None] / roots, matrix.masses]
    )
    return KernelFit(
        coefficients,
        matrix.means @ coefficients,
        matrix.rows.shift,
        values[:count] / divisor,
        matrix.trace / divisor,
        vectors * roots,
        matrix.diagonal - 2 * matrix.means + matrix.grand_mean,
        Plan(route, reason, matrix.rows.dtype.name, matrix.passes, residual),
        every_score=every_score,
    )


def real_count(
    values: Array, magnitude: float, total: float, target: RankTarget, contract: Contract
) -> int:
    """Return how many of the eigenvalues that the target asks for stand above rounding."""
    null = max(ROUNDING[DOUBLE] * max(magnitude, values[0]), contract.floor**2 / 4 * values[0])
    if not values[0] > null:
        raise NoVarianceError(
            "The kernel finds no variance among the rows. Check that they differ, and that gamma "
            'suits their distances, as gamma="median" does.'
        )
    if target.share is not None and not total > 0:
        raise InputError(
            "The kernel is far from positive semi-definite, so it has no total variance to take "
            "a fraction of. Ask for a count of components."
        )
    return min(target.needed(values, total, contract), int(np.count_nonzero(values > null)))


_Found = tuple[KernelMatrix, Eigenpairs, str, str]


def _in_single(rows: KernelRows, weights: Weights, target: RankTarget) -> _Found | None:
    """Return the eigenpairs from float32 entries, unless those are too coarse for the contract."""
    contract = CONTRACTS[SINGLE]
    if callable(rows.kernel.function) or not rows.suits_single:
        return None
    with suppress(InputError):  # float32 overflowed
        found = _iterated(KernelMatrix(rows, weights), target, contract)
        values = found[1].values if found else np.zeros(1)
        if found and found[0].noise(values[0]) < contract.variance / 2 * values[-1]:
            return found
    return None


def _iterated(matrix: KernelMatrix, target: RankTarget, contract: Contract) -> _Found | None:
    """Return the eigenpairs by Lanczos, or None once LAPACK would have been the quicker."""
    may_give_up = memory.fits(bytes_for_every_pair(matrix.size))
    most = matrix.size / 2 if may_give_up else MOST_PRODUCTS
    try:
        pairs = matrix.leading_pairs(target, contract, most)
    except TooSlow:
        if may_give_up:
            return None
        raise ConvergenceError(
            f"The Krylov solver did not converge within {most:,} vectors, as too many variances "
            "lie close to the last one kept. Ask for fewer components, or lower gamma."
        ) from None
    reason = "a few components are found from one triangle of the kernel matrix"
    if matrix.kept_share < 1:
        reason += f", of which {matrix.kept_share:.0%} is kept and the rest computed at each pass"
    return matrix, pairs, "krylov", reason
