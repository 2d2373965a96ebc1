"""The SparsePCA estimator."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.indexes import aligned_weights
from eigenlens.diagnostics.dropped_spectrum import dropped_squares
from eigenlens.engine.solvers.planner import ONE_PASS_COLUMNS
from eigenlens.engine.sparse_model import Penalty, SparseModel
from eigenlens.errors import InputError
from eigenlens.estimators.linear import Linear
from eigenlens.methods import dispatch
from eigenlens.methods.sparse.fit import (
    Lasso,
    Nonzeros,
    Principal,
    checked_nonzeros,
    fit_sparse,
    require_one_each,
)
from eigenlens.model.fitted import Fitted
from eigenlens.model.parameters import Parameters
from eigenlens.preprocess.chain import learn, parse
from eigenlens.support.precision import Array


class SparsePCA(Linear):
    """Components with few non-zero loadings, in place of `sklearn.decomposition.SparsePCA`.

    Their scores are correlated, so `explained_variance_` is adjusted: it counts only what each
    component adds to the earlier ones.

    Parameters
    ----------
    n_components : int or None
        A count, or None for the length of a list of `nonzeros`, or else min(rows, columns).
    nonzeros : int, list of int or None
        The number of columns in each component, in place of the penalties. With one count, each
        component explains the most that the earlier ones leave. A list is tuned for the total.
        The scores are then the rows' projections on the components.
    alpha : float
        scikit-learn's lasso penalty on the components. A larger one gives more zeros.
    ridge_alpha : float
        With `alpha`, the scores are the coefficients of a ridge regression with this penalty.
    scale, missing, preprocess, progress
        As in `PCA`.
    max_iter, tol, V_init
        With `alpha`: the most iterations, the relative gain at which they stop, and their start.
    method, n_jobs, U_init, verbose, random_state
        Accepted as in scikit-learn, with no effect: the same call always gives the same answer.

    Examples
    --------
    >>> X = np.loadtxt("examples/iris.csv", delimiter=",", skiprows=1, usecols=range(4))
    >>> eigenlens.SparsePCA(1, nonzeros=2, scale="std").fit(X).components_.round(2)
    array([[0.  , 0.  , 0.71, 0.71]])
    """

    __module__ = "eigenlens"  # as pickles name it
    _prefix, _plain_names = "sparsepca", ("costs",)

    _costs: Sequence[float] = ()

    def __init__(
        self,
        n_components: int | None = None,
        *,
        nonzeros: int | Sequence[int] | None = None,
        alpha: float = 1,
        ridge_alpha: float = 0.01,
        scale: str | Sequence[float] | Array | None = None,
        missing: str = "error",
        preprocess: str | Sequence[str] | None = None,
        progress: bool = False,
        max_iter: int = 1000,
        tol: float = 1e-8,
        method: str = "lars",
        n_jobs: int | None = None,
        U_init: Array | None = None,
        V_init: Array | None = None,
        verbose: bool | int = False,
        random_state: object = None,
    ) -> None:
        self.n_components = n_components
        self.nonzeros = nonzeros
        self.alpha = alpha
        self.ridge_alpha = ridge_alpha
        self.scale = scale
        self.missing = missing
        self.preprocess = preprocess
        self.progress = progress
        self.max_iter = max_iter
        self.tol = tol
        self.method = method
        self.n_jobs = n_jobs
        self.U_init = U_init
        self.V_init = V_init
        self.verbose = verbose
        self.random_state = random_state

    @property
    def explained_variance_(self) -> Any:
        """The variance of each projection, after the earlier ones are regressed out of it."""
        return super().explained_variance_

    @property
    def nonzeros_(self) -> Array:
        """The number of columns in each component. A null component has none."""
        return np.asarray(np.count_nonzero(self._model.components, axis=1))

    @property
    def error_(self) -> list[float]:
        """The penalised cost after each iteration. It is empty with `nonzeros`, and not saved."""
        self._require_fitted()
        return list(self._costs)

    @property
    def n_iter_(self) -> int:
        """The number of iterations under the penalty, or 1 for the search of `nonzeros`."""
        return len(self.error_) or 1

    @classmethod
    def from_fitted(cls, fitted: Fitted) -> Self:
        """Return an estimator that applies this frozen model."""
        model = fitted.model
        assert isinstance(model, SparseModel)
        counts = np.count_nonzero(model.components, axis=1).clip(1).tolist()
        own = {"nonzeros": counts} if model.penalty is None else model.penalty._asdict()
        return super().from_fitted(fitted).set_params(n_components=len(counts), **own)

    def _fit(self, raw: Data, sample_weight: object) -> Data:
        weights, before = aligned_weights(sample_weight, raw), raw.passes
        steps, data = learn(parse(self.preprocess), raw, weights, self.missing)
        count, wanted = self._wanted(data.columns.width)
        parameters = Parameters(count, self.scale, missing=self.missing, preprocess=self.preprocess)
        settings = parameters.after(steps, raw.columns).settings(data.columns)
        if data.columns.width <= ONE_PASS_COLUMNS:
            settings = settings._replace(route="covariance", keeps_moments=True)
        fit = dispatch.fit(data, weights, settings)
        product = fit.product if fit.plan.route == "covariance" else None
        if isinstance(wanted, Lasso):
            wanted = wanted._replace(start=self._start(fit.model.components.shape))
        squares = dropped_squares(fit, None if data.once else data)
        principal = Principal(fit.model, squares, product, data, weights, settings.drop)
        model, squares, costs, _ = fit_sparse(principal, wanted)
        if not isinstance(self.scale, str | None):
            parameters = parameters._replace(scale=model.scale)
        plan = replace(fit.plan, passes=max(fit.plan.passes, raw.passes - before))
        self._fitted = Fitted(
            parameters,
            raw.columns,
            model,
            plan,
            steps=steps,
            dropped_squares=squares,
            picture=raw.picture,
            kind="sparse",
        )
        self._costs = costs
        self._remember_columns(raw.columns, raw.home)
        return data

    def _wanted(self, columns: int) -> tuple[int | None, Nonzeros | Lasso]:
        """Check the keywords, and return the number of components and how they are made sparse."""
        count = self.n_components
        if not (count is None or (isinstance(count, Integral) and count > 0)):
            raise InputError(f"n_components={count!r} is not valid. Give a count, such as 3.")
        if self.nonzeros is not None:
            nonzeros = checked_nonzeros(self.nonzeros, columns)
            require_one_each(nonzeros, count)
            return len(nonzeros) if isinstance(nonzeros, tuple) else count, nonzeros
        for name in ("alpha", "ridge_alpha", "tol", "max_iter"):
            if not (
                isinstance(value := getattr(self, name), Real) and 0 <= float(value) < math.inf
            ):
                raise InputError(f"{name}={value!r} is not valid. Give a number of at least 0.")
        penalty = Penalty(float(self.alpha), float(self.ridge_alpha))
        return count, Lasso(penalty, self.tol, int(self.max_iter), None)

    def _start(self, shape: tuple[int, ...]) -> Array | None:
        if self.V_init is None:
            return None
        start = np.asarray(self.V_init, float)
        if start.shape != shape or not np.isfinite(start).all():
            raise InputError(f"V_init must hold finite components, with the shape {shape}.")
        return start
