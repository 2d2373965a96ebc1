"""Varimax and promax rotation, which load each column on as few components as they can."""

from typing import NamedTuple

import numpy as np

from eigenlens.engine.model import Model
from eigenlens.errors import ConvergenceError, InputError, listed
from eigenlens.support import progress
from eigenlens.support.messages import Option
from eigenlens.support.precision import Array

METHODS = ("varimax", "promax")
_POWER = 4
_MOST_SWEEPS = 5000
_CONVERGED = 1e-9  # the slope of the criterion
_FLAT = 1e-13


class Rotation(NamedTuple):
    method: str
    loadings: Array  # k by d; for promax, the pattern
    correlations: Array  # k by k, between the rotated components
    shares: Array  # the explained variance ratios
    weights: Array  # scores @ weights are the rotated scores, each of variance 1


def checked_method(method: object) -> str:
    if isinstance(method, str) and method.lower() in METHODS:
        return method.lower()
    raise InputError(Option("rotate", method), f" is not known. Use one of {listed(METHODS)}.")


def rotated(model: Model, method: str) -> Rotation:
    """Return the rotated components, ordered by variance, each with its largest loading positive.

    Null components stay null.
    """
    count, real = len(model.sdev), int(np.count_nonzero(model.sdev))
    loadings = model.components[:real].T * np.sqrt(model.ratios[:real])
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
        np.pad((loadings @ turn).T * model.total_sdev, (nulls, (0, 0))),
        np.pad(inverse @ inverse.T, nulls),
        np.pad(shares[order], nulls),
        np.pad(inverse.T / model.sdev[:real, None], nulls),
    )


def _varimax(loadings: Array) -> Array:
    """Return the varimax rotation matrix, with Kaiser normalisation, by rotations of pairs.

    The pairs are those of a round-robin tournament, so that a round's turns are made at once.
    """
    lengths = np.linalg.norm(loadings, axis=1)
    unit = loadings[lengths > 0] / lengths[lengths > 0, None]
    columns, count = unit.shape
    lines = np.hstack([unit.T, np.eye(count)])  # the rotation rides along
    seats = np.arange(count + count % 2)
    for sweep in range(_MOST_SWEEPS):
        progress.begin(f"Rotating: sweep {sweep + 1}", None)
        steepest = 0.0
        for _ in seats[1:]:
            seats[1:] = np.roll(seats[1:], 1)
            pairs = np.array([seats, seats[::-1]])[:, : len(seats) // 2]
            first, second = pairs[:, pairs.max(axis=0) < count]
            points = np.empty((len(first), columns + count), complex)
            points.real, points.imag = lines[first], lines[second]
            squares = np.square(points[:, :columns])
            pulls = np.einsum("ij,ij->i", squares, squares) - squares.sum(axis=1) ** 2 / columns
            pulls[np.abs(pulls) < _FLAT * columns] = 0
            angles = np.angle(pulls) / 4
            steepest = max(steepest, np.abs(pulls * angles).max(initial=0) / columns)
            points *= np.exp(-1j * angles)[:, None]
            lines[first], lines[second] = points.real, points.imag
        if steepest < _CONVERGED:
            return lines[:, columns:].T
    raise ConvergenceError(
        "The rotation did not converge. Rotate fewer components, with ", Option("k"), "."
    )


def _promax(loadings: Array) -> Array:
    """Return Hendrickson and White's promax transform: a fit to a power of varimax loadings."""
    sizes = np.abs(loadings).max(axis=0)
    target = np.sign(loadings) * np.abs(loadings / sizes) ** _POWER
    fit = np.linalg.lstsq(loadings / sizes, target, rcond=None)[0] / sizes[:, None]
    return fit * np.linalg.norm(np.linalg.pinv(fit), axis=1)
