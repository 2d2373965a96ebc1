"""Turn the kept loadings so that each column belongs to as few of them as it can."""

from typing import NamedTuple

import numpy as np

from eigenlens.errors import ConvergenceError, InputError, listed
from eigenlens.model import Model
from eigenlens.precision import Array

METHODS = ("varimax", "promax")
_POWER = 4
_MOST_STEPS = 100_000
_SETTLED = 1e-10  # the largest change in the rotation


class Rotation(NamedTuple):
    method: str
    loadings: Array  # k by d; for promax, the pattern
    correlations: Array  # k by k, between the rotated components
    shares: Array  # of the total variance
    weights: Array  # scores @ weights are the rotated scores, each of variance 1


def checked_method(method: object) -> str:
    if isinstance(method, str) and method.lower() in METHODS:
        return method.lower()
    raise InputError(f"rotate={method!r} is not known. Use one of {listed(METHODS)}.")


def rotated(model: Model, method: str) -> Rotation:
    """Ordered by variance, with the largest loading of each positive. Null ones stay null."""
    count, real = len(model.spreads), int(np.count_nonzero(model.spreads))
    loadings = model.axes[:real].T * np.sqrt(model.ratios[:real])
    turn = _varimax(loadings)
    if method == "promax":
        turn = turn @ _promax(loadings @ turn)
    turned, inverse = loadings @ turn, np.linalg.inv(turn)
    shares = np.diag(inverse @ inverse.T @ turned.T @ turned)
    order = np.argsort(-shares.round(12), kind="stable")
    signs = np.sign(turned[np.abs(turned).argmax(axis=0), np.arange(real)])
    turn = (turn * signs)[:, order]
    inverse = np.linalg.inv(turn)
    nulls = (0, count - real)
    return Rotation(
        method,
        np.pad((loadings @ turn).T * model.total_spread, (nulls, (0, 0))),
        np.pad(inverse @ inverse.T, nulls),
        np.pad(shares[order], nulls),
        np.pad(inverse.T / model.spreads[:real, None], nulls),
    )


def _varimax(loadings: Array) -> Array:
    """With Kaiser's normalisation: every column counts alike, however well it is shown."""
    lengths = np.linalg.norm(loadings, axis=1)
    unit = loadings[lengths > 0] / lengths[lengths > 0, None]
    count = unit.shape[1]
    # Symmetric loadings can sit on a stationary point that is no maximum.
    nudge = np.linalg.qr(np.eye(count) + 0.05 * np.tri(count, k=-1))[0]
    turn, best = nudge, -np.inf
    damping = 0.0
    for _ in range(_MOST_STEPS):
        turned = unit @ turn
        squares = turned * turned
        squares -= squares.mean(axis=0)
        criterion = float(np.einsum("ij,ij->", squares, squares))
        if criterion < best + 1e-15 * len(unit):  # full steps can hop to and fro over the peak
            damping = len(unit) / count**2
        best = max(best, criterion)
        left, _, right = np.linalg.svd(unit.T @ (turned * squares) + damping * turn)
        turn, before = left @ right, turn
        if np.abs(turn - before).max() < _SETTLED:
            return turn
    raise ConvergenceError("The rotation did not settle. Rotate fewer components, with -k.")


def _promax(loadings: Array) -> Array:
    """Hendrickson and White's: the least-squares fit to a power of the varimax loadings."""
    sizes = np.abs(loadings).max(axis=0)
    target = np.sign(loadings) * np.abs(loadings / sizes) ** _POWER
    fit = np.linalg.lstsq(loadings / sizes, target, rcond=None)[0] / sizes[:, None]
    return fit * np.linalg.norm(np.linalg.pinv(fit), axis=1)
