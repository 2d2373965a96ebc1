"""Scaling on its own."""

from typing import Any, Self

import numpy as np

from eigenlens.arrays import as_source
from eigenlens.errors import InputError, listed
from eigenlens.estimator.base import Transformer, checked_ddof, published
from eigenlens.moments import Point, extremes, measure
from eigenlens.precision import DOUBLE, Array, result_type
from eigenlens.projection import new_output, origin_near
from eigenlens.scaling import divisors, usable_divisors
from eigenlens.sources import Blocks, Origin, Source
from eigenlens.weights import Weights

_METHODS = ("zscore", "range", "minmax")


class Scaler(Transformer):
    """Put columns on a common scale, learned from the training rows.

    Parameters
    ----------
    method : "zscore", "range" or "minmax"
        (x - mean) / std; (x - mean) / (max - min); or min to max mapped onto `bounds`.
        A constant column is divided by 1.
    ddof : int
        0 divides the sum of squares by m, and 1 by m - 1.
    bounds : (low, high)
        Where "minmax" sends the least and the greatest training value.
    with_mean : bool
        False makes "zscore" and "range" divide without subtracting the mean.
    """

    def __init__(
        self,
        method: str = "zscore",
        ddof: float = 0,
        bounds: tuple[float, float] = (0, 1),
        *,
        with_mean: bool = True,
    ) -> None:
        self.method = method
        self.ddof = ddof
        self.bounds = bounds
        self.with_mean = with_mean

    def fit(self, X: object, y: object = None, sample_weight: object = None) -> Self:
        """Learn each column's centre and divisor. A weight counts repeats of its row."""
        if self.method not in _METHODS:
            raise InputError(f"method={self.method!r} is not one of {listed(_METHODS)}.")
        ddof, bounds = checked_ddof(self.ddof), self._checked_bounds()
        source = as_source(X)
        weights = Weights.of(sample_weight, source.shape[0])
        moments = measure(source, weights)
        self._mean = moments.point(moments.remainder)
        if self.method == "minmax":
            lowest, highest = extremes(source, weights, moments.origin)
            self._scale = usable_divisors(highest - lowest, source, moments)
            self._anchor, self._bounds = moments.point(lowest), bounds
        else:
            scale = "std" if self.method == "zscore" else "range"
            self._scale = divisors(scale, source, weights, moments, ddof)
            zero = Point(*np.zeros((2, source.shape[1])))
            self._anchor, self._bounds = self._mean if self.with_mean else zero, (0.0, 1.0)
        self._dtype = result_type(source.dtype)
        self._remember_columns(source)
        return self

    def fit_transform(self, X: object, y: object = None, sample_weight: object = None) -> Any:
        """Exactly `fit(X).transform(X)`."""
        return self.fit(X, y, sample_weight).transform(X)

    def transform(self, X: object) -> Any:
        """The scaled rows."""
        source = self._new_rows(X)
        origin, remainder = origin_near(self._anchor, source, self._scale)
        lengths = self._scale if origin.unit is None else self._scale / origin.unit
        low, high = self._bounds
        scaled = _affine(source, origin, remainder, lengths, high - low, low)
        return self._in_container(scaled, X)

    def inverse_transform(self, X: object) -> Array:
        """Scaled rows in their original units."""
        source = self._new_rows(X)
        low, high = self._bounds
        return _affine(source, Origin(), low, high - low, self._scale, self._anchor.value())

    @property
    def mean_(self) -> Array:
        """The mean of each column."""
        self._require_fitted()
        return published(self._mean.value(), self._dtype)

    @property
    def scale_(self) -> Array:
        """The standard deviation or the range of each column."""
        self._require_fitted()
        return published(self._scale, self._dtype)

    def _checked_bounds(self) -> tuple[float, float]:
        try:
            low, high = map(float, self.bounds)
            if -np.inf < low < high < np.inf:
                return low, high
        except (TypeError, ValueError):
            pass
        raise InputError(f"bounds={self.bounds!r} is not valid. Give (low, high), such as (-1, 1).")


def _affine(
    source: Source,
    origin: Origin,
    minus: Array | float,
    over: Array | float,
    times: Array | float,
    plus: Array | float,
) -> Array:
    """Step by step, not as one product, so that a column's ends land on the bounds."""
    out = new_output(*source.shape, result_type(source.dtype))
    stretches = np.any(times != 1) or np.any(plus != 0)

    def work(blocks: Blocks) -> bool:
        finite = True
        for rows, block in blocks:
            block -= minus
            block /= over
            if stretches:
                block *= times
                block += plus
            out[rows] = block
            finite &= bool(np.isfinite(block).all())
        return finite

    if not all(source.scan(work, origin, DOUBLE, operations=40, writable=True)):
        source.require_finite()
    return out
