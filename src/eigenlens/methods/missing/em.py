"""Estimate a mean and a full covariance matrix from incomplete rows, by EM.

The E step imputes each row, and adds the conditional covariance of its missing cells to the sums
of products (Dempster, Laird and Rubin, 1977). A model is one matrix of second moments, whose last
row holds the mean.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import sub
from typing import NamedTuple

import numpy as np

from eigenlens.methods.missing.expectation import Nesting, Sums
from eigenlens.support import progress
from eigenlens.support.precision import Array

MOST_ITERATIONS = 500
RARE = 0.25  # a column that is known in fewer of the rows has its correlations shrunk
_LEAST_VARIANCE = 1e-12  # of a column's own, in any direction; it keeps the matrix invertible
_BREAKDOWNS = (np.linalg.LinAlgError, FloatingPointError)
_HISTORY = 8  # steps from which the next is extrapolated
_SLOW = 0.3  # steps that shrink faster than this need no extrapolation
_TRUST = 3.0  # the factor by which an extrapolation may change a variance


class Prior(NamedTuple):
    rows: float  # pseudo-rows, for each real one
    floor: float  # the least variance in any direction


class Estimate(NamedTuple):
    moments: Array  # of the model that imputes
    sums: Sums  # under that model
    iterations: int
    converged: bool


def mean_and_covariance(moments: Array) -> tuple[Array, Array]:
    mean = moments[-1, :-1]
    return mean, moments[:-1, :-1] - mean[:, None] * mean


def second_moments(mean: Array, covariance: Array) -> Array:
    point = np.append(mean, 1.0)
    moments = point[:, None] * point
    moments[:-1, :-1] += covariance
    return moments


def estimate(
    expect: Callable[[Array], Sums],
    nesting: Nesting,
    moments: Array,
    prior: float,
    tolerance: float,
) -> Estimate:
    """Run EM from these second moments, until the estimated remaining change is under `tolerance`.

    Plain EM drifts to a singular matrix where few rows are complete. So it adds pseudo-rows, a
    fraction `prior` of the real ones, in which the columns are independent and have their
    residual variances. That draws partial correlations to zero, and spares strong components.
    """
    best, floor = None, _LEAST_VARIANCE
    steps = _steps(expect, nesting, moments, Prior(prior, floor))
    for iteration in range(1, MOST_ITERATIONS + 1):
        progress.begin(f"Imputing: iteration {iteration}", None)
        try:
            with np.errstate(all="raise", under="ignore"), progress.muted():
                moments, sums, remaining = next(steps)
        except _BREAKDOWNS:
            if best is None:
                raise
            # Columns that repeat others exactly have left too few digits for so low a floor.
            floor *= 100
            moments = moments + np.diag([floor] * (len(moments) - 1) + [0])
            steps = _steps(expect, nesting, moments, Prior(prior, floor))
            continue
        best = Estimate(moments, sums, iteration, remaining <= tolerance)
        if best.converged:
            break
    assert best is not None
    return best


def _steps(
    expect: Callable[[Array], Sums], nesting: Nesting, moments: Array, prior: Prior
) -> Iterator[tuple[Array, Sums, float]]:
    """Yield each iteration's moments, their expected sums and the estimated remaining change."""
    history: deque[tuple[Array, Array]] = deque(maxlen=_HISTORY)
    # A first step says little of the rate. With levels, the sums lag a whole step behind.
    least_rate = 0.5 if len(nesting.cuts) > 1 else 0.1
    best_loss, last_step, taken, slow = np.inf, 0.0, 0, False
    while True:
        whitening = _whitening(moments)
        precision = _precision(whitening)
        sums = expect(precision)
        loss, rounding = _loss(sums, whitening, precision, prior), _rounding(precision, moments)
        if slow and len(history) > 1 and loss > best_loss + rounding + 1e-13:
            moments = history[-1][0]  # the plain step, which cannot raise the loss
            history.clear()
            continue
        if loss > best_loss + 1:
            raise FloatingPointError
        following = _maximised(sums, nesting, precision, prior)
        history.append((following, following - moments))
        step, taken = _size(whitening, following - moments), taken + 1
        slow |= taken > 2 and step > _SLOW * last_step
        rate = max(step / last_step, least_rate) if step < last_step else 1.0
        remaining = np.inf if slow or rate == 1 else step * rate / (1 - rate)
        if slow and len(history) > 1:
            following = _extrapolated(history)
            remaining = max(step, _size(whitening, following - moments))
        yield moments, sums, remaining if step > rounding + 1e-9 else 0.0
        moments, best_loss, last_step = following, loss, step


def refined(
    found: Estimate,
    of_all: Callable[[Array], Sums],
    of_sample: Callable[[Array], Sums],
    nesting: Nesting,
    prior: float,
    tolerance: float,
    likeness: float,
) -> Estimate:
    """Refine a sample's estimate for all rows, by iterating on the sample between full passes.

    The difference between their sums hardly depends on the model: a pass leaves an error of about
    `likeness` times the move that follows it.
    """
    iterations, last_move = found.iterations, np.inf
    while True:
        start, precision = found.moments, precision_of(found.moments)
        with progress.muted():
            whole = of_all(precision)
        corrected = partial(_corrected, of_sample, Sums(*map(sub, whole, of_sample(precision))))
        try:
            moments = _maximised(whole, nesting, precision, Prior(prior, _LEAST_VARIANCE))
            found = estimate(corrected, nesting, moments, prior, tolerance / 4)
            _whitening(found.sums.second_moments() + _LEAST_VARIANCE * np.eye(len(start)))
        except _BREAKDOWNS:
            break
        iterations += found.iterations
        move = _size(_whitening(found.moments), found.moments - start)
        if not found.converged or move > _SLOW * last_move:
            break
        if move * max(likeness, move / last_move) <= tolerance + _rounding(precision, start):
            return found._replace(iterations=iterations)
        last_move = move
    # Outliers or rare events have made the sample unlike the table.
    found = estimate(of_all, nesting, start, prior, tolerance / 4)
    return found._replace(iterations=iterations + found.iterations)


def _corrected(expect: Callable[[Array], Sums], difference: Sums, precision: Array) -> Sums:
    products, conditional, log_volume = expect(precision)
    # The loss reads only the products, and the whole difference must count in it.
    return Sums(products + difference.products + difference.conditional, conditional, log_volume)


def _rounding(precision: Array, moments: Array) -> float:
    return 1e-15 * float(precision.diagonal()[:-1] @ moments.diagonal()[:-1])


def shrinkage(unexplained: Array, predictors: int, known: Array, rows: float) -> Array:
    """Return the shrinkage factor for each column's correlations.

    It is James-Stein's for a regression on `known` cells, and 1 unless a column is mostly missing.
    """
    by_chance = unexplained * predictors / np.maximum(known - predictors, 1)
    excess = unexplained * by_chance / np.maximum(1 - unexplained, by_chance + 1e-9)
    return 1 - (known < RARE * rows) * excess


def shrunk(moments: Array, known: Array, rows: float) -> Array:
    """Return the moments with the correlations of rare columns shrunk."""
    mean, covariance = mean_and_covariance(moments)
    variances = covariance.diagonal()
    unexplained = 1 / (variances * precision_of(moments).diagonal()[:-1])
    factors = shrinkage(unexplained, len(mean) - 1, known, rows)
    covariance = covariance * factors * factors[:, None]
    np.fill_diagonal(covariance, variances)
    return second_moments(mean, covariance)


def precision_of(moments: Array) -> Array:
    """Return the precision matrix, in the form that `Batch.impute` takes."""
    return _precision(_whitening(moments))


def _precision(whitening: Array) -> Array:
    precision = whitening[:-1].T @ whitening[:-1]
    precision[:, -1] = 0
    return precision


def _whitening(moments: Array) -> Array:
    """Return the matrix that maps rows with these moments to unit variance, and keeps their 1."""
    mean, covariance = mean_and_covariance(moments)
    whitening = np.eye(len(moments))
    whitening[:-1, :-1] = np.linalg.inv(np.linalg.cholesky(covariance))
    whitening[:-1, -1] = -whitening[:-1, :-1] @ mean
    return whitening


def _size(whitening: Array, change: Array) -> float:
    """Return the root mean square of the whitened change, in its largest row or its diagonal."""
    squares = np.square(whitening @ change @ whitening.T)
    return float(max(squares.mean(axis=1).max(), squares.diagonal().mean()) ** 0.5)


def _loss(sums: Sums, whitening: Array, precision: Array, prior: Prior) -> float:
    """Return -2 times the log posterior of the known cells, for each row. EM never raises it."""
    products, inverse_variances = sums.products.sum(axis=0), precision.diagonal()[:-1]
    distances = np.vdot(whitening @ products, whitening)
    return float(
        (distances - sums.log_volume) / products[-1, -1]
        - 2 * (1 + prior.rows) * np.log(whitening.diagonal()).sum()
        + prior.rows * np.log(inverse_variances).sum()
        + prior.floor * inverse_variances.sum()
    )


def _maximised(sums: Sums, nesting: Nesting, precision: Array, prior: Prior) -> Array:
    """Take the M step, factored by level: regress each level's new columns on the earlier ones."""
    totals = np.cumsum(sums.products + sums.conditional, axis=0)[::-1]
    ridge = np.diag(prior.rows / precision.diagonal()[:-1] + prior.floor)

    def of_level(total: Array) -> tuple[Array, Array]:
        mean, covariance = mean_and_covariance(total / total[-1, -1])
        share = total[-1, -1] / totals[0, -1, -1]
        return mean, (share * covariance + ridge) / (share + prior.rows)

    mean, covariance = of_level(totals[0])
    ends = len(mean) - nesting.cuts[::-1]
    for total, start, stop in zip(totals[1:], ends, ends[1:], strict=False):
        old, new = nesting.order[:start], nesting.order[start:stop]
        own_mean, own = of_level(total)
        links = own[np.ix_(old, new)]
        slopes = np.linalg.solve(own[np.ix_(old, old)], links)
        cross = covariance[np.ix_(old, old)] @ slopes
        mean[new] = own_mean[new] + (mean - own_mean)[old] @ slopes
        covariance[np.ix_(old, new)], covariance[np.ix_(new, old)] = cross, cross.T
        covariance[np.ix_(new, new)] = own[np.ix_(new, new)] + slopes.T @ (cross - links)
    return second_moments(mean, covariance)


def _extrapolated(history: Sequence[tuple[Array, Array]]) -> Array:
    """Return the next moments by Anderson acceleration (1965), within a trust region."""
    results, steps = (np.array(each) for each in zip(*history, strict=True))
    whitening = _whitening(results[-1])
    steps = (whitening @ steps @ whitening.T).reshape(len(steps), -1)
    differences = steps[-1] - steps[:-1]
    weights = np.linalg.lstsq(differences @ differences.T, differences @ steps[-1], 1e-12)[0]
    change = np.tensordot(weights, results[:-1] - results[-1], 1)
    whitened = whitening @ change @ whitening.T
    if np.vdot(whitened, whitened) < 0.25:
        return results[-1] + change
    values = np.linalg.eigvalsh(whitened)
    return results[-1] + change / max(1, values[-1] / (_TRUST - 1), values[0] / (1 / _TRUST - 1))
