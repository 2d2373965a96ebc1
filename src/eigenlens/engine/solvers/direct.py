"""The covariance and Gram solvers: form `A.T @ A`, decompose it, and repair what rounding lost."""

from collections.abc import Callable

import numpy as np

from eigenlens.engine.solvers import costs
from eigenlens.engine.solvers.lanczos import Search, leading_pairs
from eigenlens.engine.solvers.spectrum import (
    PROBE_SAFETY,
    Spectrum,
    Task,
    TooCoarse,
    TooSlow,
    audit_single,
)
from eigenlens.support.linalg import (
    descending_eigh,
    graded_eigh,
    is_graded,
    mix_rows,
    times_symmetric,
)
from eigenlens.support.precision import (
    CONTRACTS,
    DOUBLE,
    PRODUCT_NOISE,
    SINGLE,
    Array,
    Contract,
)

_CLEAR_GAP = 0.03  # components this close below the last one kept are polished with it
_CLEAR_NOISE = 10 * PRODUCT_NOISE[SINGLE]  # and so are those within this part of the largest
# Eigenpairs of the small matrix are taken well past the contract, to leave room for its rounding.
_MATRIX_CONTRACTS = {
    CONTRACTS[DOUBLE]: Contract(variance=1e-11, floor=1e-14, residual=1e-9),
    CONTRACTS[SINGLE]: Contract(variance=1e-6, floor=1e-14, residual=1e-7),
}


def solve_direct(task: Task) -> Spectrum:
    matrix = task.operator.matrix(task.dtype)
    return _decomposed(task, matrix)._replace(matrix=matrix)


def _decomposed(task: Task, matrix: Array) -> Spectrum:
    if task.dtype == DOUBLE:
        return _from_double(task, matrix)
    offset_squares = task.operator.offset_squares(SINGLE).sum()
    if task.contract == CONTRACTS[DOUBLE]:
        return _polish_single(task, matrix, offset_squares)
    spectrum = _leading(task, matrix, task.needed)
    audit_single(task, spectrum, offset_squares)
    return spectrum


def _leading(task: Task, matrix: Array, needed: Callable[[Array], int]) -> Spectrum:
    """Return exactly the eigenpairs that are needed."""
    values, vectors, residual, *_ = _at_least(task, matrix, needed)
    count = needed(values)
    return Spectrum(values[:count], vectors[:count], residual)


def _at_least(task: Task, matrix: Array, needed: Callable[[Array], int]) -> Spectrum:
    """Return the needed eigenpairs by Lanczos where they are few, and else all, by LAPACK."""
    size = len(matrix)
    if costs.matrix_iteration_pays(size, task.estimate):
        contract = _MATRIX_CONTRACTS[task.contract]
        search = Search(
            apply=lambda block: times_symmetric(block, matrix),
            size=size,
            needed=needed,
            allowed=contract.allowed,
            residual=contract.residual,
            resolution=2e-6,
            width=costs.matrix_block_width(size, task.estimate.k),
            vector_cost=costs.matrix_vector_cost(size),
            most_vectors=(0.9 if task.estimate.flat else 0.6) * size,
            trace=task.operator.total,
        )
        try:
            found = leading_pairs(search)
            if found.complete:
                residual = found.residuals.max() / found.values[0]
                return Spectrum(found.values, found.vectors, residual + PRODUCT_NOISE[task.dtype])
        except TooSlow:
            pass
    return Spectrum(*descending_eigh(matrix), PRODUCT_NOISE[task.dtype])


def _from_double(task: Task, matrix: Array) -> Spectrum:
    values, vectors, residual, *_ = _at_least(task, matrix, task.needed)
    count = task.needed(values)
    offset_squares = task.operator.offset_squares(DOUBLE)
    noise = PRODUCT_NOISE[DOUBLE] * (values[0] + offset_squares.sum())
    if noise > task.contract.variance * values[count - 1]:
        squares = np.maximum(matrix.diagonal(), 0.0) + task.operator.inner_squares(offset_squares)
        errors = np.full(len(matrix), noise)
        if is_graded(squares):
            # Each entry is rounded in proportion to its own row and column. Variances that are
            # small only because their columns are can therefore still be read from the matrix.
            values, vectors = graded_eigh(matrix, squares)
            reach = np.abs(vectors) @ np.sqrt(squares)
            errors = np.minimum(noise, PRODUCT_NOISE[DOUBLE] * reach**2)
        elif len(values) < len(matrix):
            values, vectors = descending_eigh(matrix)
        lost = errors > task.allowed(values, values[0]) / 2
        if task.operator.data is None:  # there is no second pass, so what may be noise is null
            values = np.where(values > errors, values, 0.0)
            order = np.argsort(-values, kind="stable")
            values, vectors = values[order], vectors[order]
        elif lost[: task.needed(values)].any():
            _remeasure(task, values, vectors, max(1, int(lost.argmax())), noise)
            order = np.argsort(-values, kind="stable")
            values, vectors = values[order], vectors[order]
        count = task.needed(values)
    return Spectrum(values[:count], vectors[:count], residual)


def _remeasure(task: Task, values: Array, vectors: Array, first: int, noise: float) -> None:
    """Recompute the needed eigenpairs from `first` on, in place, from the data projected on them.

    Rounding mixes two pairs that are a gap apart, and moves their values by `noise`² over the gap.
    """
    last = values[task.needed(values - noise) - 1]
    harmless_gap = noise * (2 + 10 * noise / task.allowed(last, values[0]))
    part = slice(first, max(2, np.count_nonzero(values >= last - harmless_gap)))
    leaks = bool(values[first - 1] < harmless_gap)
    overlaps, returns, _ = task.operator.sweep(vectors[part], DOUBLE, overlaps=True, returns=leaks)
    # The small eigenvectors lean towards the large ones; this takes that variance out again.
    leak = (returns @ vectors[:first].T) / np.sqrt(values[:first])
    values[part], rotation = graded_eigh(
        overlaps - leak @ leak.T if leaks else overlaps, overlaps.diagonal()
    )
    vectors[part] = rotation @ vectors[part]


def _polish_single(task: Task, matrix: Array, offset_squares: float) -> Spectrum:
    """float64 accuracy from a float32 matrix, by one Rayleigh-Ritz pass in float64.

    An eigenvalue's error is second order in that of its eigenvector, which the pass measures.
    """
    operator = task.operator

    def with_neighbours(values: Array) -> int:
        """Count the needed values, those too close below them, and one that bounds the rest."""
        count = task.needed(values)
        spare = values[count : count + costs.SPARE_COMPONENTS]
        last = values[min(count, len(values)) - 1]
        gap = max(_CLEAR_GAP * last, _CLEAR_NOISE * values[0])
        close = np.count_nonzero(spare + gap > last)
        return min(count + int(close) + 1, len(matrix))

    rough = _leading(task, matrix, with_neighbours)
    noise = PRODUCT_NOISE[SINGLE] * (rough.values[0] + offset_squares)
    last = rough.values[task.needed(rough.values) - 1]
    components = rough.vectors[:-1]
    ceiling = rough.values[-1] + noise  # no eigenvalue off these components is larger
    if last <= ceiling:
        raise TooCoarse
    # Residuals are measured along a few random directions, at a fraction of the cost of all.
    probes = np.random.default_rng(0).standard_normal((costs.PROBES, len(matrix)))
    polished = len(components)
    sweep = operator.sweep(
        np.concatenate([components, probes]),
        DOUBLE,
        overlaps=True,
        images=polished if operator.transposed else 0,
    )
    values, rotation = descending_eigh(sweep.overlaps[:polished, :polished])
    count = task.needed(values)
    if count > polished:
        raise TooCoarse
    values, rotation = values[:count], rotation[:count]
    vectors = rotation @ components
    errors = rotation @ sweep.overlaps[:polished, polished:] - values[:, None] * (
        vectors @ probes.T
    )
    residuals = np.sqrt(np.mean(errors**2, axis=1))
    exact = (PROBE_SAFETY * residuals) ** 2 <= task.allowed(values, values[0]) * (values - ceiling)
    residual = residuals.max() / values[0]
    if not (exact.all() and PROBE_SAFETY * residual <= task.contract.residual):
        raise TooCoarse
    images = mix_rows(rotation, sweep.images) if operator.transposed else None
    return Spectrum(values, vectors, residual, images)
