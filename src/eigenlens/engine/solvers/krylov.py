"""The Krylov solver: a few components of a table that is large both ways."""

import numpy as np

from eigenlens.data.algebra import COMPILED_ENTRIES
from eigenlens.engine.solvers import costs
from eigenlens.engine.solvers.costs import Storage
from eigenlens.engine.solvers.lanczos import Found, Search, leading_pairs
from eigenlens.engine.solvers.spectrum import Spectrum, Task, TooCoarse, audit_single
from eigenlens.support.precision import DOUBLE, SINGLE, Array

_RESOLUTION = {SINGLE: 1e-5, DOUBLE: 2e-6}
_DEFLATED_RESOLUTION = 1e-3  # rounding there still scales with the components taken out
_CHEAP_CELLS = 1e6  # passes over fewer cost so little that components may as well be exact
_THIN = 64  # entries of a sparse table for each coordinate of a vector


def solve_krylov(
    task: Task, storage: Storage, most_vectors: float, *, may_give_up: bool
) -> Spectrum:
    """Iterate on the data. Variances too small to see beside the first are found by deflation."""
    operator = task.operator
    values, residuals = np.empty(0), np.empty(0)
    vectors = np.empty((0, operator.size))
    while True:
        found = _search_beyond(task, storage, values, vectors, most_vectors, may_give_up)
        if task.dtype == SINGLE and not found.complete:
            raise TooCoarse
        values = np.concatenate([values, found.values])
        vectors = np.concatenate([vectors, found.vectors])
        residuals = np.concatenate([residuals, found.residuals])
        if found.complete or len(values) >= task.needed(values):
            break
    order = np.argsort(-values, kind="stable")
    spectrum = Spectrum(values[order], vectors[order], residuals.max() / values[0])
    if task.dtype == SINGLE:
        audit_single(task, spectrum, operator.offset_squares(SINGLE, in_place=True).sum())
    return spectrum


def _search_beyond(
    task: Task,
    storage: Storage,
    known: Array,
    locked: Array,
    most_vectors: float,
    may_give_up: bool,
) -> Found:
    operator = task.operator
    cells = operator.length * operator.size
    residual = 1e-13 if cells < _CHEAP_CELLS and not storage.stored else task.contract.residual / 2

    def needed(values: Array) -> int:
        return max(1, task.needed(np.concatenate([known, values])) - len(known))

    def allowed(values: Array, largest: float) -> Array:
        return task.allowed(values, known[0] if len(known) else largest) / 2

    width = costs.block_width(task.estimate.k, task.dtype, storage)
    entries = np.inf if storage.stored or storage.density is None else cells * storage.density
    if entries < min(_THIN * operator.size, COMPILED_ENTRIES):
        width //= 2  # the basis costs more than the passes, and narrower blocks keep it smaller
    gives_up_early = may_give_up and most_vectors < operator.size and not len(known)
    search = Search(
        apply=lambda block: operator.sweep(block, task.dtype, returns=True).returns,
        size=operator.size,
        needed=needed,
        allowed=allowed,
        residual=residual,
        resolution=_DEFLATED_RESOLUTION if len(known) else _RESOLUTION[task.dtype],
        width=width,
        # Not `step_cost`, whose overheads would make convergence tests seem cheap on sparse data.
        vector_cost=costs.pass_cost(cells, 64, task.dtype, task.dtype, storage) / 16,
        most_vectors=most_vectors,
        trace=operator.total if gives_up_early else None,
    )
    return leading_pairs(search, locked)
