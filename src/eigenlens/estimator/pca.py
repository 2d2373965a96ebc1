"""The estimator."""

import copy
import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np

from eigenlens import fitting, likelihood
from eigenlens.arrays import as_source
from eigenlens.errors import InputError
from eigenlens.estimator.base import Transformer, checked_ddof, published
from eigenlens.model import Model
from eigenlens.precision import CONTRACTS, Array, DType, result_type
from eigenlens.projection import Projection, Whiten, reconstruct, reconstruction_error
from eigenlens.rank import goal_of
from eigenlens.scaling import checked_scale
from eigenlens.solvers.plan import Plan, checked_route
from eigenlens.sources import Source
from eigenlens.weights import Weights


class PCA(Transformer):
    """Principal component analysis, in place of `sklearn.decomposition.PCA`.

    Parameters
    ----------
    n_components : int, float, "mle" or None
        A count; a share of the variance in (0, 1], for the fewest components that keep it;
        "mle" for Minka's rule; or None for min(rows, columns).
    scale : None, "std", "range", "pareto", "mad" or array
        What each column is divided by after centring.
    center : bool
        Whether to subtract the mean.
    ddof : int
        1 divides sums of squares by m - 1, and 0 by m. It governs "std" too.
    whiten : bool or "zca"
        Give the scores unit variance; "zca" then rotates them back to the original columns.
    missing : "error" or "drop"
        "drop" fits on the complete rows, and gives NaN scores to the others.
    svd_solver : "auto", "covariance", "gram", "svd" or "krylov"
        Every route meets the accuracy contract. scikit-learn's names are accepted too.
    copy, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        Accepted as in scikit-learn, with no effect: input is never changed, iterations stop on
        their residual, and the same call always gives the same answer.
    """

    plan_: Plan

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        scale: str | Sequence[float] | Array | None = None,
        center: bool = True,
        ddof: float = 1,
        whiten: Whiten = False,
        missing: str = "error",
        svd_solver: str = "auto",
        copy: bool = True,
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: object = None,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.center = center
        self.ddof = ddof
        self.whiten = whiten
        self.missing = missing
        self.svd_solver = svd_solver
        self.copy = copy
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def fit(self, X: object, y: object = None, sample_weight: object = None) -> Self:
        """Learn the mean, scale and axes. A weight counts repeats of its row; `y` is ignored."""
        self._fit(as_source(X), sample_weight)
        return self

    def fit_transform(self, X: object, y: object = None, sample_weight: object = None) -> Any:
        """Exactly `fit(X).transform(X)`."""
        source = as_source(X)
        self._fit(source, sample_weight)
        return self._in_container(self._scores(source), X)

    def transform(self, X: object) -> Any:
        """The scores of the rows of `X`."""
        return self._in_container(self._scores(self._new_rows(X)), X)

    def inverse_transform(self, X: object) -> Array:
        """Rows in their original units, rebuilt from their scores."""
        return reconstruct(
            self._fitted, self._whitening(), as_source(X), allow_nan=self._drops_rows()
        )

    def reconstruction_error(self, X: object) -> float:
        """Squared projection error over total variation, both in centred, scaled units.

        On the training rows this is 1 minus the share of variance kept.
        """
        return reconstruction_error(self._fitted, self._new_rows(X), allow_nan=self._drops_rows())

    def truncate(self, k_or_share: float) -> Self:
        """A new model with fewer components, without a refit."""
        model = self._fitted
        kept = len(model.spreads)
        count = _truncated_count(model, k_or_share)
        if count > kept:
            raise InputError(
                f"truncate({k_or_share!r}) needs more than the {kept:,} components that this "
                f"model has, which keep {model.ratios.sum():.2%} of the variance. Ask for less, "
                "or fit again with a larger n_components."
            )
        smaller = copy.copy(self)
        smaller.n_components = k_or_share
        smaller._adopt(model.truncated(count))
        return smaller

    def score_samples(self, X: object) -> Array:
        """The log-likelihood of each row under probabilistic PCA."""
        source = self._new_rows(X)
        scores = likelihood.log_likelihoods(self._fitted, source, allow_nan=self._drops_rows())
        return scores.astype(result_type(source.dtype), copy=False)

    def score(self, X: object, y: object = None) -> float:
        """The mean log-likelihood of the rows."""
        return float(np.nanmean(self.score_samples(X), dtype=float))

    def get_covariance(self) -> Array:
        """The covariance matrix of the probabilistic model, in the data's own units."""
        return likelihood.covariance_matrix(self._fitted)

    def get_precision(self) -> Array:
        """The inverse of `get_covariance()`."""
        return likelihood.precision_matrix(self._fitted)

    @property
    def components_(self) -> Array:
        """The axes, one a row, of unit length, with the largest entry of each positive."""
        return self._attribute(self._fitted.axes)

    @property
    def explained_variance_(self) -> Array:
        """The variance along each axis, largest first."""
        with np.errstate(over="ignore"):
            return self._attribute(np.square(self._fitted.spreads))

    @property
    def explained_variance_ratio_(self) -> Array:
        """Each variance as a share of the total."""
        return self._attribute(self._fitted.ratios)

    @property
    def singular_values_(self) -> Array:
        """Those of the centred, scaled data."""
        model = self._fitted
        with np.errstate(over="ignore"):
            return self._attribute(model.spreads * (model.count - model.ddof) ** 0.5)

    @property
    def mean_(self) -> Array:
        """What is subtracted from each column; zeros with `center=False`."""
        return self._attribute(self._fitted.mean.value())

    @property
    def scale_(self) -> Array:
        """What each column is divided by; ones with `scale=None`."""
        return self._attribute(self._fitted.scale)

    @property
    def noise_variance_(self) -> float:
        """The dropped variance, spread evenly over the d - k dropped directions."""
        spread = self._fitted.noise_spread
        return spread * spread

    @property
    def n_components_(self) -> int:
        """The number of components kept."""
        return len(self._fitted.spreads)

    @property
    def n_samples_(self) -> float:
        """The number of training rows, or the sum of their weights."""
        count = self._fitted.count
        return int(count) if count == int(count) else count

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "_projections" in state:
            state["_projections"] = {}
        return state

    @property
    def _fitted(self) -> Model:
        self._require_fitted()
        return self._model

    def _attribute(self, values: Array) -> Array:
        return published(values, self._model.dtype)

    def _adopt(self, model: Model) -> None:
        self._model = model
        self._projections: dict[tuple[Whiten, DType], Projection] = {}

    def _fit(self, source: Source, sample_weight: object) -> None:
        self._whitening()
        if self.center not in (True, False):
            raise InputError(f"center={self.center!r} is not valid. Use True or False.")
        settings = fitting.Settings(
            self.n_components,
            checked_scale(self.scale, source),
            bool(self.center),
            checked_ddof(self.ddof),
            checked_route(self.svd_solver),
        )
        weights = Weights.of(sample_weight, source.shape[0])
        if self._drops_rows():
            source, weights = _complete_rows(source, weights)
        model, self.plan_ = fitting.fit(source, weights, settings)
        self._adopt(model)
        self._remember_columns(source)

    def _scores(self, source: Source) -> Array:
        key = (self._whitening(), source.dtype)
        if key not in self._projections:
            self._projections[key] = Projection(self._model, key[0], source)
        return self._projections[key](source, allow_nan=self._drops_rows())

    def _whitening(self) -> Whiten:
        if self.whiten not in (False, True, "zca"):
            raise InputError(f'whiten={self.whiten!r} is not valid. Use False, True or "zca".')
        return self.whiten

    def _drops_rows(self) -> bool:
        if self.missing not in ("error", "drop"):
            raise InputError(f'missing={self.missing!r} is not valid. Use "error" or "drop".')
        return self.missing == "drop"

    def _names_out(self, names_in: Sequence[str]) -> Sequence[str]:
        if self.whiten == "zca":
            return names_in
        return [f"pca{at}" for at in range(self.n_components_)]


def _complete_rows(source: Source, weights: Weights) -> tuple[Source, Weights]:
    complete = source.require_finite(allow_nan=True)
    if complete.all():
        return source, weights
    count = int(complete.sum())
    if count < 2:
        raise InputError(
            f"Only {count} of the {len(complete):,} rows have no missing cell, and PCA needs two. "
            "Leave out the columns with the most missing cells."
        )
    given = None if weights.given is None else weights.given[complete]
    return source.take_rows(complete), Weights.of(given, count)


def _truncated_count(model: Model, k_or_share: float) -> int:
    """One more than the model has, where it has too few."""
    kept, columns = model.axes.shape
    if k_or_share is None or isinstance(k_or_share, str):
        raise InputError(f"truncate takes a count or a share of variance, not {k_or_share!r}.")
    if isinstance(k_or_share, Integral) and k_or_share > kept:
        return kept + 1
    goal = goal_of(k_or_share, (math.ceil(model.count), columns), columns)
    if goal.rule is not None or (goal.share and not kept):
        return kept + 1 if model.dropped_spread else int(np.count_nonzero(model.spreads))
    return goal.needed(model.ratios, 1.0, CONTRACTS[model.dtype])
