"""The TruncatedSVD estimator."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.data.indexes import aligned_weights
from eigenlens.diagnostics.dropped_spectrum import dropped_squares
from eigenlens.engine.model import Model
from eigenlens.engine.moment_pass import MomentSpec
from eigenlens.engine.moments import Moments
from eigenlens.engine.projection import map_split_rows
from eigenlens.errors import InputError
from eigenlens.estimators.linear import Linear
from eigenlens.methods import classical
from eigenlens.methods.assembly import Fit
from eigenlens.methods.training_rows import weighted_moments
from eigenlens.model.fitted import Fitted
from eigenlens.model.parameters import Parameters
from eigenlens.support.precision import Array, norm

_CANCELLED = 1e-2  # a variance under this part of its scores' mean square is measured directly


class TruncatedSVD(Linear):
    """The SVD of uncentred data, in place of `sklearn.decomposition.TruncatedSVD`.

    It is `PCA(center=False)` with scikit-learn's variances. `save` writes that PCA.

    Parameters
    ----------
    n_components : int
        The number of singular vectors.
    progress : bool
        Show a bar on standard error when a fit or a transform takes over two seconds.
    algorithm, n_iter, n_oversamples, power_iteration_normalizer, random_state, tol
        Accepted as in scikit-learn, with no effect: the result meets the accuracy contract.

    Examples
    --------
    >>> eigenlens.TruncatedSVD(2).fit([[3, 0, 0], [0, 4, 0], [0, 0, 1]]).singular_values_
    array([4., 3.])
    """

    __module__ = "eigenlens"  # as pickles name it
    _prefix, _plain_names = "truncatedsvd", ("sdev", "total_sdev")

    _sdev: Array  # of the scores
    _total_sdev: float

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "randomized",
        n_iter: int = 5,
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: object = None,
        tol: float = 0.0,
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.tol = tol
        self.progress = progress

    @property
    def explained_variance_(self) -> Any:
        """The variance of each component's scores about their mean, over m. It need not descend."""
        self._require_fitted()
        with np.errstate(over="ignore"):
            return self._attribute(np.square(self._sdev))

    @property
    def explained_variance_ratio_(self) -> Any:
        """Each of those variances, over the sum of the columns' variances."""
        self._require_fitted()
        return self._attribute(np.square(self._sdev / (self._total_sdev or np.inf)))

    @property
    def singular_values_(self) -> Any:
        """The singular values of the training data, largest first."""
        return self._attribute(self._model.sdev * self._model.count**0.5)

    def _fit(self, raw: Data, sample_weight: object) -> Data:
        if not (isinstance(count := self.n_components, Integral) and count > 0):
            raise InputError(f"n_components={count!r} is not valid. Give a count, such as 100.")
        weights = aligned_weights(sample_weight, raw)
        parameters = Parameters(count, center=False, ddof=0)
        fit = classical.fit(raw, weights, parameters.settings(raw.columns))
        squares = dropped_squares(fit, None if raw.once else raw)
        fitted = Fitted(parameters, raw.columns, fit.model, fit.plan, dropped_squares=squares)
        self._sdev = _score_sdev(fit, raw, weights)
        self._total_sdev = norm(_column_sdev(fit.moments))
        self._fitted = replace(fitted, picture=raw.picture)
        self._remember_columns(raw.columns, raw.home)
        return raw


def _column_sdev(moments: Moments) -> Array:
    return moments.in_data_units(np.sqrt(moments.squares / moments.rows))


def _score_sdev(fit: Fit, data: Data, weights: object) -> Array:
    """Return the standard deviation of each component's scores about their own mean."""
    model, moments = fit.model, fit.moments
    mean = moments.point(moments.remainder)
    means = model.components @ mean.value()
    left = 1 - np.square(means / np.where(model.sdev > 0, model.sdev, np.inf))
    sdev = model.sdev * np.sqrt(left.clip(0))
    if not (faint := left < _CANCELLED).any():
        return sdev
    if moments.scatter is not None:
        vectors = moments.in_data_units(model.components[faint]) / model.total_sdev
        squares = np.einsum("ij,ij->i", vectors @ moments.scatter, vectors).clip(0)
        sdev[faint] = np.sqrt(squares / moments.rows) * model.total_sdev
        return sdev
    centred = replace(model, mean=mean, components=model.components[faint], sdev=model.sdev[faint])
    scores = data.through(partial(_scores, centred), Columns(int(faint.sum())))
    sdev[faint] = _column_sdev(weighted_moments(scores, weights, MomentSpec(every_column=True)))
    return sdev


def _scores(model: Model, rows: Source) -> Source:
    scores = map_split_rows(model, rows, lambda scores, _: scores, allow_nan=False)
    return Source(scores * model.total_sdev)
