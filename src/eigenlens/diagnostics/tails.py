"""Tail curves: the value that a statistic exceeds with each probability in `LEVELS`."""

import numpy as np

from eigenlens.support.distributions import squares_limits
from eigenlens.support.precision import Array

LEVELS = np.geomspace(1e-7, 0.6, 90)
_LOG_LEVELS = np.log(LEVELS)
_TAIL = 30  # values that give the slope beyond them
_CAPPED_FROM = 200
_TESTED = np.array([0.5, 0.1, 0.02, 0.005])
_FAR = 1e-4
_MOST_OUTLYING = 0.05
_FEW = 2000
_BULK = np.array([0.15, 0.6])
_SHAPE = 1.3
_LOWER, _UPPER = np.linspace(0.05, 0.3, 6), np.linspace(0.65, 0.9, 5)  # short of any outliers
_LEAST_FREEDOM = 4
_UNCERTAIN = 1.2  # a tail that is judged too light costs more false alarms than the opposite saves


def quantiles(values: Array, levels: Array | float) -> Array:
    """Return `np.quantile` of a vector, in a fraction of its time where the vector is short."""
    return np.interp(levels * (len(values) - 1), np.arange(len(values)), np.sort(values))


def value_at(curve: Array, levels: Array | float) -> Array:
    return np.interp(np.log(levels), _LOG_LEVELS, curve)


def level_at(curve: Array, values: Array) -> Array:
    return np.exp(np.interp(-values, -curve, _LOG_LEVELS))


def curve_of(values: Array) -> Array:
    """Return the empirical tail curve, extrapolated by the predictive tail of an exponential."""
    ordered = np.sort(values)[::-1]
    count = len(ordered)
    tail = min(max(count // 3, 1), _TAIL, count - 1)
    start, excess = (tail + 1) / (count + 1), (ordered[:tail] - ordered[tail]).sum()
    beyond = ordered[tail] + excess * ((start / LEVELS) ** (1 / max(tail, 1)) - 1)
    within = np.interp(LEVELS * (count + 1), np.arange(1, count + 1), ordered)
    return np.where(start > LEVELS, beyond, within)


def without_outliers(values: Array, theory: Array | None) -> Array:
    """Return the values less any beyond a wide gap, which would inflate their own limit.

    A large group that stands apart is part of the data, unless `theory` rules it out.
    """
    ordered = np.sort(values)[::-1]
    if are_discrete(ordered):
        return ordered
    top = ordered[: len(ordered) // 4 + 1]
    reach = top[1:] - quantiles(ordered, 0.5)
    suspect = np.arange(len(reach)) <= _MOST_OUTLYING * len(ordered)
    if theory is not None:
        suspect |= top[:-1] > value_at(theory, _FAR)
    gaps = np.flatnonzero(suspect & (top[:-1] - top[1:] > reach) & (reach > 0))
    return ordered[gaps[-1] + 1 :] if len(gaps) else ordered


def capped_curve(values: Array) -> Array:
    """Return the empirical tail curve, capped so that outliers cannot inflate it."""
    curve = curve_of(values)
    quarter, tenth = value_at(curve, np.array([0.25, 0.1]))
    if len(values) < _CAPPED_FROM or are_discrete(values) or not tenth > quarter * 1.001 > 0:
        return curve
    # No clean tail is taken to be much heavier than a power law through the bulk.
    power = min(1.25 * np.log(tenth / quarter) / np.log(2.5), 10)
    return np.minimum(curve, tenth * np.maximum(0.1 / LEVELS, 1) ** power)


def are_discrete(values: Array) -> bool:
    """Return whether most values are repeats, in which case gaps do not indicate outliers."""
    return 2 * len(np.unique(values.clip(max=1e38).astype(np.float32))) < len(values)


def agrees(values: Array, curve: Array) -> bool:
    """Return whether the values, less the extreme ones, are consistent with this tail curve."""
    if len(values) < _FEW and _is_heavier(values, curve):
        return False
    near = values[values <= value_at(curve, _FAR)]
    found = (near > value_at(curve, _TESTED)[:, None]).sum(axis=1)
    due = len(near) * _TESTED
    allowed = 3 * np.sqrt(due * (1 - _TESTED)) + 0.1 * due + 0.5
    return 2 * len(near) > len(values) and bool((np.abs(found - due) <= allowed).all())


def _is_heavier(values: Array, curve: Array) -> bool:
    """Return whether a small sample is heavier-tailed than the curve, in its bulk as well."""
    count = len(values)
    weight = np.log(0.1 / level_at(curve, values).clip(_FAR, 0.1)).sum()
    if weight <= 0.1 * count + 1.5 * (0.19 * count) ** 0.5:
        return False
    wide, narrow = quantiles(values, 1 - _BULK)
    # Their ratio, were the wider one a standard error further out.
    least = value_at(curve, _BULK * [np.exp(-_SHAPE / (count * _BULK[0]) ** 0.5), 1])
    return bool(wide * least[1] > narrow * least[0])


def log_spread(statistics: Array, freedom: Array) -> float:
    """Return a robust standard deviation of the log of the rows' distances, from T² and Q both."""
    medians = np.array([quantiles(line, 0.5) for line in statistics])
    distances = np.divide(freedom, medians, np.zeros(2), where=medians > 0) @ statistics
    logs = np.log(distances.clip(1e-30, 1e30))
    width = quantiles(logs, _UPPER).mean() - quantiles(logs, _LOWER).mean()
    return float(width / 1.8)  # the same width of a standard normal variable


def student_freedom(spread: float, gaussian_spread: float, rows: int) -> float | None:
    """Return the degrees of freedom of Student rows with this `log_spread`, or None if Gaussian.

    Such a row is a Gaussian one times a random size, which adds its own variance to the logs.
    """
    if not spread > gaussian_spread * (1.04 + 0.9 / rows**0.5):
        return None
    excess = _UNCERTAIN * (spread**2 - gaussian_spread**2)
    return max(1 + 2 / excess, _LEAST_FREEDOM)  # about the inverse of the trigamma function


def student_curve(values: Array, freedom: float, student: float) -> Array:
    """Return the tail curve of F with these degrees of freedom, scaled to the values' median."""
    above = squares_limits(np.ones(max(round(freedom), 1)), np.linspace(0.01, 0.99, 50)).clip(1e-9)
    # The distribution of the log of the chi-square below the line, over its mean.
    logs = np.linspace(-30, 6, 600) / student**0.5
    density = np.exp(student / 2 * (logs + 1 - np.exp(logs)))
    below = (np.cumsum(density) - density / 2) / density.sum()
    ratios = np.log(above.mean()) + np.linspace(-2, 12, 280)
    levels = np.interp(np.log(above) - ratios[:, None], logs, below).mean(axis=1)
    curve = np.exp(np.interp(-_LOG_LEVELS, -np.log(levels), ratios))
    return curve * (np.median(values) / value_at(curve, 0.5))
