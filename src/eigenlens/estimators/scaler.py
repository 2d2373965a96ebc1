"""Scaling on its own."""

from contextlib import suppress
from functools import partial
from typing import Any, Self

import numpy as np

from eigenlens.data.algebra import Block
from eigenlens.data.chunked import ChunkedSource, Data
from eigenlens.data.dense import Blocks, Source
from eigenlens.data.indexes import aligned_weights
from eigenlens.data.origin import Origin
from eigenlens.engine.divisors import divisors
from eigenlens.engine.known_cells import FirstPass, Known, Request, known_of
from eigenlens.engine.moment_pass import MomentSpec
from eigenlens.engine.moments import Moments, Point, origin_near
from eigenlens.errors import InputError, InputTypeError, NonFiniteError, listed
from eigenlens.estimators.base import Transformer, published
from eigenlens.io.inputs import as_data, mapped, require_rereadable
from eigenlens.methods.training_rows import weighted_moments
from eigenlens.model.parameters import checked_ddof
from eigenlens.support.precision import DOUBLE, Array, result_type

_METHODS = ("zscore", "range", "minmax")


class Scaler(Transformer):
    """Put columns on a common scale, learned from the training rows.

    A missing value (NaN) is ignored by `fit`, and stays missing.

    Parameters
    ----------
    method : "zscore", "range" or "minmax"
        (x - mean) / std; (x - mean) / (max - min); or min to max mapped onto `bounds`.
        A constant column is divided by 1.
    ddof : float
        0 divides the sum of squares by m, and 1 by m - 1.
    bounds : (low, high)
        Where "minmax" sends the least and the greatest training value.
    with_mean : bool
        False makes "zscore" and "range" divide without subtracting the mean.

    Examples
    --------
    >>> scaler = eigenlens.Scaler("minmax").fit([[60], [70], [100]])
    >>> scaler.transform([[80]])
    array([[0.5]])
    >>> scaler.inverse_transform([[0.25]])
    array([[70.]])
    """

    __module__ = "eigenlens"  # as pickles name it
    _learned_names = ("_scale", "_mean", "_anchor", "_bounds", "_dtype")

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
        """Learn each column's centre and divisor.

        Parameters
        ----------
        X, y, sample_weight
            As in `PCA.fit`, except that `X` cannot be sparse.

        Returns
        -------
        self
            This scaler, fitted.

        Examples
        --------
        >>> eigenlens.Scaler().fit([[1, 10], [3, 50]]).scale_
        array([ 1., 20.])
        """
        if self.method not in _METHODS:
            raise InputError(f"method={self.method!r} is not one of {listed(_METHODS)}.")
        ddof, bounds = checked_ddof(self.ddof), self._checked_bounds()
        data = _dense(as_data(X))
        wanted = MomentSpec(bounds=self.method != "zscore")
        moments, known = _measured(data, aligned_weights(sample_weight, data), wanted)
        self._scale = divisors("std" if self.method == "zscore" else "range", moments, ddof)
        if known is not None:
            if self.method == "zscore":  # each column has a count of its own
                freedom = np.where(known.weight > ddof, known.weight - ddof, np.inf)
                sdev = known.sdev * np.sqrt(known.weight / freedom)
                self._scale = np.where(sdev > 0, sdev, 1.0)
            self._scale[known.cells == 0] = np.nan
        self._mean = moments.point(moments.remainder)
        if self.method == "minmax":
            assert moments.bounds is not None
            self._anchor, self._bounds = moments.point(moments.bounds[0]), bounds
        else:
            zero = Point(*np.zeros((2, data.columns.width)))
            self._anchor, self._bounds = self._mean if self.with_mean else zero, (0.0, 1.0)
        self._dtype = result_type(moments.data_type)
        self._remember_columns(data.columns, data.home)
        return self

    def fit_transform(self, X: object, y: object = None, sample_weight: object = None) -> Any:
        """Return exactly `fit(X).transform(X)`."""
        require_rereadable(X)
        return self.fit(X, y, sample_weight).transform(X)

    def transform(self, X: object) -> Any:
        """Return the scaled rows.

        Parameters
        ----------
        X : table
            Rows with the fitted columns.

        Returns
        -------
        array or data frame of the shape of `X`
            An array, unless `set_output` asked for a frame.

        Examples
        --------
        >>> eigenlens.Scaler().fit([[1, 10], [3, 50]]).transform([[4, 30]])
        array([[2., 0.]])
        """
        data = _dense(self._new_rows(X))
        work = partial(_scaled, self._anchor, self._scale, *self._bounds)
        return self._in_container(mapped(data, work, self.n_features_in_), X)

    def inverse_transform(self, X: object) -> Any:
        """Return scaled rows to their original units."""
        data = _dense(self._new_rows(X))
        low, high = self._bounds
        work = partial(_affine, Origin(), low, high - low, self._scale, self._anchor.value())
        return mapped(data, work, self.n_features_in_)

    @property
    def mean_(self) -> Any:
        """The mean of each column; NaN, like its `scale_`, where it had no value."""
        self._require_fitted()
        return published(self._mean.value() + 0 * self._scale, self._dtype, self._home)

    @property
    def scale_(self) -> Any:
        """The standard deviation or the range of each column."""
        self._require_fitted()
        return published(self._scale, self._dtype, self._home)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _learned(self) -> dict[str, Any]:
        points = {"mean": tuple(self._mean), "anchor": tuple(self._anchor)}
        return {"scale": self._scale, "bounds": self._bounds, "dtype": self._dtype.name, **points}

    def _restore(self, learned: dict[str, Any]) -> None:
        self._mean, self._anchor = Point(*learned["mean"]), Point(*learned["anchor"])
        self._scale, self._bounds = learned["scale"], learned["bounds"]
        self._dtype = np.dtype(learned["dtype"])

    def _checked_bounds(self) -> tuple[float, float]:
        try:
            low, high = map(float, self.bounds)
            if -np.inf < low < high < np.inf:
                return low, high
        except (TypeError, ValueError):
            pass
        raise InputError(f"bounds={self.bounds!r} is not valid. Give (low, high), such as (-1, 1).")


def _measured(data: Data, weights: object, wanted: MomentSpec) -> tuple[Moments, Known | None]:
    """Return the moments, and the statistics of the known cells if any value is missing."""
    if isinstance(data, ChunkedSource):  # it may be read only once
        of_block = partial(FirstPass.of, Request(wanted, most_bytes=0, skip_empty=True))
        data, _ = data.weighted(weights)
        _, known, complete, _ = data.reduce(of_block, FirstPass.merge)
        if complete is not None:
            if known is None:
                return complete.moments(), None
            known = Known.of_complete(complete.moments()).merge(known)
    else:
        with suppress(NonFiniteError):
            return weighted_moments(data, weights, wanted), None
        known = known_of(data, weights)
    if known is None or not known.rows:
        raise InputError("Every value that counts is missing. Give rows that have values.")
    return known.moments(), known


def _dense(data: Data) -> Data:
    if data.density is not None:
        raise InputTypeError(
            "Scaler would make sparse data dense. PCA(scale=...) scales it without doing so."
        )
    return data


def _scaled(anchor: Point, scale: Array, low: float, high: float, source: Source) -> Block:
    sizes = np.nan_to_num(scale, nan=1.0)
    origin, remainder = origin_near(anchor, source, sizes, sizes)
    lengths = scale if origin.unit is None else scale / origin.unit
    return _affine(origin, remainder, lengths, high - low, low, source)


def _affine(
    origin: Origin,
    minus: Array | float,
    over: Array | float,
    times: Array | float,
    plus: Array | float,
    source: Source,
) -> Block:
    """Return (x - minus) / over * times + plus, in that order so that extremes hit the bounds."""
    algebra = source.algebra
    out = algebra.output(*source.shape, result_type(source.dtype))
    stretches = np.any(times != 1) or np.any(plus != 0)
    minus, over, times, plus = map(algebra.put, (minus, over, times, plus))

    def work(blocks: Blocks) -> bool:
        finite = True
        for rows, block in blocks:
            block -= minus
            block /= over
            if stretches:
                block *= times
                block += plus
            algebra.store(out, rows, block)
            finite &= bool(algebra.xp.all(algebra.xp.isfinite(block)))
        return finite

    native = source.kind == "device"
    if not all(source.scan(work, origin, DOUBLE, operations=40, writable=True, native=native)):
        source.require_finite(allow_nan=True)
    return out
