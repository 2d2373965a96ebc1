"""The correlation matrix, and the columns that are linear combinations of others."""

from typing import NamedTuple

import numpy as np

from eigenlens.support.precision import Array

REDUNDANT = 0.99  # the R² with which other columns must predict a column
_MOST_NAMED = 6


class Redundancy(NamedTuple):
    column: int
    others: list[int]  # the fewest found that predict it; empty if it takes many
    share: float


def correlation_matrix(product: Array) -> Array:
    sizes = np.sqrt(product.diagonal())
    lower = np.tril(product / sizes / sizes[:, None], -1).clip(-1, 1)
    return lower + lower.T + np.eye(len(sizes))


def redundancies(correlations: Array, rows: float) -> list[Redundancy]:
    """Return the columns that earlier ones predict almost exactly.

    With few rows, only a correlation between two columns can be told from chance.
    """
    columns = len(correlations)
    if rows < 2 * columns + 5:
        twins = np.square(np.tril(correlations, -1))
        best = twins.max(axis=1)
        chance = columns**2 / 2 * (1 - best) ** max(rows / 2 - 1, 0)
        found = np.flatnonzero((best >= REDUNDANT) & (chance < 0.01))
        return [Redundancy(int(at), [int(twins[at].argmax())], float(best[at])) for at in found]
    factor = np.zeros((columns, columns))  # Cholesky's, without the redundant columns
    redundant: list[Redundancy] = []
    free: list[int] = []
    for at in range(columns):
        rest = correlations[at] - factor[: len(free), at] @ factor[: len(free)]
        if rest[at] > 1 - REDUNDANT:
            factor[len(free)] = rest / rest[at] ** 0.5
            free.append(at)
        elif len(redundant) < _MOST_NAMED:
            redundant.append(_with_sources(correlations, at, free, 1 - max(rest[at], 0)))
        else:
            redundant.append(Redundancy(at, [], 1 - max(rest[at], 0)))
    return redundant


def _with_sources(correlations: Array, column: int, free: list[int], share: float) -> Redundancy:
    """Find the few columns that predict a redundant one, taking the most important first."""
    inverse = np.linalg.inv(correlations[free][:, free])
    worth = np.square(inverse @ correlations[column, free]) / inverse.diagonal()
    order = np.array(free)[np.argsort(-worth, kind="stable")[:_MOST_NAMED]]
    # One Cholesky factor gives what each further column adds to R².
    factor = np.linalg.cholesky(correlations[order][:, order])
    shares = np.cumsum(np.square(np.linalg.solve(factor, correlations[column, order])))
    enough = max(REDUNDANT, 1 - 2 * (1 - share) - 1e-9)
    for count, own in enumerate(shares.tolist(), 1):
        if own >= enough:
            return Redundancy(column, sorted(order[:count].tolist()), min(own, 1.0))
    return Redundancy(column, [], share)
