"""Control limits for T² and Q, which a clean new row exceeds with probability alpha."""

from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from eigenlens.diagnostics.leave_one_out import leave_one_out
from eigenlens.diagnostics.tails import (
    LEVELS,
    agrees,
    are_discrete,
    capped_curve,
    curve_of,
    level_at,
    log_spread,
    quantiles,
    student_curve,
    student_freedom,
    value_at,
    without_outliers,
)
from eigenlens.engine.divisors import sdev_power
from eigenlens.engine.model import Model
from eigenlens.errors import InputError
from eigenlens.support.distributions import squares_limits
from eigenlens.support.precision import DOUBLE, SINGLE, Array
from eigenlens.support.threads import serial_blas

LEAST_ROWS = 5
ALPHAS = np.append(10 ** np.linspace(-6, -0.4, 57), 0.5)
_STUDENT_ROWS = (20, 500)  # fewer do not show a heavy tail, and more give its quantiles
_DRAWS = (2000, 6000)
_DRAWN_CELLS = 10**6
_ROUNDING = {DOUBLE: 1e-14, SINGLE: 1e-9}  # Q, as a share of the variance, where none is dropped
_MARGIN = 1 + 1e-4  # rounding must not flag rows that tie with the limit


class Gaussian(NamedTuple):
    """The distributions of T² and Q (one array row each) for Gaussian data with this spectrum."""

    fitted: Array  # tail curves of training rows
    new: Array  # tail curves of new rows
    factors: Array  # the ratio of a training row's leave-one-out statistics to its in-sample ones
    freedom: Array  # of the chi-squares that the statistics resemble
    spread: float  # the `log_spread` of leave-one-out statistics

    def widened(self, factor: float) -> "Gaussian":
        """Return a copy with the Q of new rows multiplied by `factor`."""
        factors = np.array([1.0, factor])
        return self._replace(new=self.new * factors[:, None], factors=self.factors * factors)


class Observed(NamedTuple):
    """T² and Q of a random sample of the training rows."""

    fitted: Array
    new: Array  # leave-one-out values
    exact: bool  # if not, `new` is `fitted` times one factor for each statistic


class Limits(NamedTuple):
    table: Array  # three rows: alpha, the T² limit and the Q limit
    gaussian: bool  # if not, they are the rows' own quantiles, unless `student`
    student: bool = False  # they are those of Student's t, fitted to a few heavy-tailed rows
    rejected: Array | None = None  # the table for Gaussian rows, where the rows contradict it


def checked_alpha(alpha: object) -> float:
    if isinstance(alpha, Real) and 1e-6 <= float(alpha) <= 0.5:
        return float(alpha)
    raise InputError(
        f"alpha={alpha!r} is not valid. Give the fraction of clean rows that may be flagged, from "
        "0.000001 to 0.5, such as 0.01."
    )


def limits_at(table: Array, alpha: float) -> Array:
    return np.array([np.interp(np.log(alpha), np.log(table[0]), line) for line in table[1:]])


def rescaled(statistics: Array, rows: float, scale: object) -> Array:
    """Correct leave-one-out statistics for each row's influence on the columns' divisors."""
    strength = 2 * sdev_power(scale)
    unexplained = min(float(quantiles(statistics[1], 0.5)), 1.0)
    return statistics * [[1], [1 + strength * unexplained / (rows - 3)]]


@lru_cache(1)  # they take most of a small table's time, and depend only on its width
def _squared_normals(size: int) -> tuple[Array, Any]:
    """Return rows of `size` squared normal variables, and the generator's state after them."""
    random = np.random.default_rng(0)
    draws = int(np.clip(_DRAWN_CELLS // size, *_DRAWS))
    normals = random.standard_normal((draws, size), np.float32)
    return np.square(normals, dtype=float, order="F"), random.bit_generator.state


@serial_blas()  # waking its threads would take longer than these products
def gaussian(ratios: Array, rows: float, count: int, scale: object) -> Gaussian:
    """Simulate the distributions of T² and Q for Gaussian rows with these variance ratios."""
    # Given their scatter matrix, whitened Gaussian rows are uniform on a sphere.
    size = len(ratios)
    rows = max(rows, size + 1)
    random = np.random.default_rng(0)
    squares, random.bit_generator.state = _squared_normals(size)
    if squares.size > _DRAWN_CELLS:  # too much memory to keep
        _squared_normals.cache_clear()
    draws, is_kept = len(squares), np.arange(size) < count
    weights = np.array([is_kept, ~is_kept * ratios])
    sums = np.vstack([weights, np.ones(size)]) @ squares.T
    plain, lengths = sums[:2], sums[2] + 2 * random.standard_gamma((rows - 1 - size) / 2, draws)
    stretch = (rows - 1) ** 2 / rows / lengths
    fitted = plain * stretch
    new = rescaled(leave_one_out(squares, ratios, rows, count, stretch), rows, scale)
    top = np.sort([fitted, new])[:, :, -draws // 10 :].sum(axis=2)
    degrees = 2 * new.mean(axis=1) ** 2 / np.maximum(new.var(axis=1), 1e-300)
    spread = log_spread(new, degrees)
    if new[1].any():  # the dropped variances are themselves only estimates
        freedom = max((rows - 1 - count) * new[1].mean() ** 2 / new[1].var(), 4)
        new[1] *= freedom / random.chisquare(freedom, draws)
    curves = np.zeros((2, 2, len(LEVELS)))
    for line in np.flatnonzero(weights.any(axis=1)):
        # A control variate: the plain sums' exact curve is known, so their error divides out.
        error = curve_of(plain[line]) / np.maximum(squares_limits(weights[line], LEVELS), 1e-300)
        for curve, values in zip(curves[:, line], (fitted[line], new[line]), strict=True):
            alike = _correlation(plain[line], values) if values.max() > values.min() else 0.0
            curve[:] = np.minimum.accumulate(curve_of(values) / error ** (max(alike, 0) ** 4))
    factors = np.divide(top[1], top[0], np.ones(2), where=top[0] > 0)
    return Gaussian(curves[0], curves[1], factors, degrees, spread)


def _correlation(first: Array, second: Array) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (first @ first) ** 0.5 / (second @ second) ** 0.5)


def limits_of(
    model: Model, theory: Gaussian | None, observed: Observed | None, *, robust: bool = False
) -> Limits:
    """Return Gaussian control limits, or others where the training rows reject those.

    After a `robust` fit they stay Gaussian, as ROBPCA's are: the rows' own quantiles would hide
    the milder outliers that the fit has kept.
    """
    student = _student(theory, observed)
    limits = _joined(model, [_curves(line, theory, observed, student) for line in (0, 1)], observed)
    if limits.gaussian or theory is None or observed is None:
        return limits
    rejected = limits_of(model, theory, None).table
    if robust and not any(map(are_discrete, observed.new[theory.freedom > 0])):
        usual = np.array([value_at(curve, 0.5) for curve in theory.new])
        sizes = np.divide(np.median(observed.new, axis=1), usual, np.ones(2), where=usual > 0)
        rejected[1:] *= sizes.clip(1)[:, None]
        return Limits(rejected, gaussian=True, rejected=rejected)
    return limits._replace(student=student is not None, rejected=rejected)


def _student(theory: Gaussian | None, observed: Observed | None) -> float | None:
    """Return Student's degrees of freedom, if the rows are few and their bulk shows heavy tails."""
    if theory is None or observed is None:
        return None
    rows = observed.new.shape[1]
    if not _STUDENT_ROWS[0] <= rows < _STUDENT_ROWS[1] or are_discrete(observed.fitted[0]):
        return None
    return student_freedom(log_spread(observed.new, theory.freedom), theory.spread, rows)


def _joined(
    model: Model, curves: list[tuple[Array, Array, bool]], observed: Observed | None
) -> Limits:
    """Return the limits at which T² and Q together flag each of `ALPHAS`."""
    (fitted, t2, by_theory), (_, q, q_by_theory) = curves
    if not q.any() or (not model.dropped_sdev and model.count > len(model.sdev) + 1.5):
        seen = 0.0 if observed is None else 100 * float(np.median(observed.fitted[1]))
        floor = np.full(len(ALPHAS), max(_ROUNDING[model.dtype], seen))
        t2_limits = value_at(np.maximum(t2, fitted), ALPHAS)
        return Limits(_table(t2_limits, floor), by_theory)
    both = 1 - np.sqrt(1 - ALPHAS)  # the chance that one exceeds its limit, given the other does
    if observed is not None and not (by_theory and q_by_theory):
        both = np.maximum(both, _overlap(observed.new, t2, q))
    # New rows score lower than training rows on noise components. A T² within the training
    # range is never an outlier, and Q gets the part of alpha that T² does not use.
    t2_limits = value_at(np.maximum(t2, fitted), ALPHAS / (2 - both))
    used = np.minimum(level_at(t2, t2_limits), ALPHAS / (2 - both))
    q_limits = value_at(q, ALPHAS - (1 - both) * used)
    return Limits(_table(t2_limits, q_limits), by_theory and q_by_theory)


def _table(t2: Array, q: Array) -> Array:
    return np.array([ALPHAS, t2.clip(1e-12, 1e300) * _MARGIN, q.clip(1e-40, 1e300) * _MARGIN])


def _curves(
    line: int, theory: Gaussian | None, observed: Observed | None, student: float | None
) -> tuple[Array, Array, bool]:
    """Return one statistic's tail curves for training and new rows, and if they are Gaussian."""
    expected = (None, None) if theory is None else (theory.fitted[line], theory.new[line])
    if observed is not None:
        fitted, new = map(without_outliers, (observed.fitted[line], observed.new[line]), expected)
        if theory is not None and student is not None:
            heavy = student_curve(observed.new[line], theory.freedom[line], student)
            return capped_curve(fitted), np.maximum(heavy, capped_curve(new)), False
        tested = expected[observed.exact]
        if tested is None or not agrees(new if observed.exact else fitted, tested):
            return capped_curve(fitted), capped_curve(new), False
    assert theory is not None
    return theory.fitted[line], theory.new[line], True


def _overlap(statistics: Array, t2: Array, q: Array) -> float:
    level = max(0.01, 20 / statistics.shape[1])
    if level > 0.05:
        return 0.0
    curves = np.array([t2, q])
    limits = np.array([value_at(curve, np.array([level, 1e-4])) for curve in curves])
    fired = (statistics > limits[:, :1])[:, (statistics <= limits[:, 1:]).all(axis=0)]
    return float(2 * fired.all(axis=0).sum() / max(fired.sum(), 1))
