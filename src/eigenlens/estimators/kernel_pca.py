"""The KernelPCA estimator."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.dense import Source
from eigenlens.data.indexes import aligned_weights
from eigenlens.diagnostics.feature_space import with_kernel_limits
from eigenlens.errors import InputError, NotFittedError, listed
from eigenlens.estimators.decomposer import Decomposer
from eigenlens.io.inputs import as_data, mapped
from eigenlens.model.fitted import Fitted
from eigenlens.model.kernel import KernelOptions, fit_kernel, kernel_step, rows_held
from eigenlens.model.parameters import Parameters
from eigenlens.preprocess.chain import columns_after
from eigenlens.preprocess.kernel_scores import KernelScores
from eigenlens.support.messages import Option
from eigenlens.support.precision import Array
from eigenlens.support.progress import showing

_SOLVERS = ("auto", "dense", "arpack", "randomized")


class KernelPCA(Decomposer):
    """Kernel PCA, in place of `sklearn.decomposition.KernelPCA`. It is exact without `landmarks`.

    Parameters
    ----------
    n_components : int, float or None
        A count; an explained variance ratio in (0, 1], for the fewest components that reach it;
        or None for all whose eigenvalue is above zero.
    kernel : "linear", "poly", "rbf", "sigmoid", "cosine", "precomputed" or callable
        A callable takes two rows and `kernel_params`. A negative eigenvalue counts as zero.
    gamma : float, "median" or None
        The coefficient of "rbf", "poly" and "sigmoid". None is 1 over the number of columns, and
        "median" is 1 over the median squared distance between rows.
    degree, coef0 : float
        The degree of "poly", and the constant term of "poly" and "sigmoid".
    scale : None, "std", "range", "pareto", "mad" or array
        Centre the columns and divide them by this, before the kernel.
    landmarks : int or None
        Approximate the kernel from this many random rows (Nyström's method), so that time grows
        only in step with the rows, and they need not fit in memory.
    missing : "error" or "drop"
        "drop" fits on the complete rows, and gives NaN scores to the others.
    fit_inverse_transform : bool
        Learn `inverse_transform`, as a kernel ridge regression whose penalty is `alpha`.
    remove_zero_eig : bool
        Keep fewer than `n_components` if the others have no variance.
    eigen_solver : "auto", "dense", "arpack" or "randomized"
        "dense" finds every eigenpair. The others are all "auto".
    random_state : int or None
        The seed by which landmarks are drawn. The same call always gives the same answer.
    progress : bool
        Show a bar on standard error when a fit or a transform takes over two seconds.
    tol, max_iter, iterated_power, copy_X, n_jobs
        Accepted as in scikit-learn, with no effect.

    Examples
    --------
    >>> rings = np.loadtxt("examples/rings.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    >>> kpca = eigenlens.KernelPCA(3, kernel="rbf", gamma="median").fit(rings)
    >>> kpca.explained_variance_ratio_.round(2)
    array([0.26, 0.22, 0.19])
    """

    __module__ = "eigenlens"  # as pickles name it
    _prefix = "kernelpca"

    def __init__(
        self,
        n_components: float | None = None,
        *,
        kernel: str | Callable[..., float] = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        scale: str | Sequence[float] | Array | None = None,
        landmarks: int | None = None,
        missing: str = "error",
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        remove_zero_eig: bool = False,
        eigen_solver: str = "auto",
        random_state: object = None,
        progress: bool = False,
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        copy_X: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.scale = scale
        self.landmarks = landmarks
        self.missing = missing
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.remove_zero_eig = remove_zero_eig
        self.eigen_solver = eigen_solver
        self.random_state = random_state
        self.progress = progress
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.copy_X = copy_X
        self.n_jobs = n_jobs

    def fit(self, X: object, y: object = None, sample_weight: object = None) -> Self:
        """Learn the components. A weight counts repeats of its row; `y` is unused.

        `X` is any input of `PCA.fit`. Without `landmarks`, it is read into memory.
        """
        with showing(self.progress):
            self._learn(as_data(X), sample_weight)
        return self

    def inverse_transform(self, X: object) -> Any:
        """Return rows that have about these scores. It needs `fit_inverse_transform=True`."""
        self._require_preimages()
        fitted = self.to_fitted()
        return mapped(
            as_data(X), fitted.inverse, columns_after(fitted.not_undone, fitted.columns).width
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, with a warning that it holds the training rows or the landmarks."""
        step = self._step
        if callable(step.function):
            raise InputError(
                "A model file holds no code, so it cannot hold a callable kernel. Pickle the "
                'estimator, or compute the kernel yourself and fit with kernel="precomputed".'
            )
        super().save(path)
        if len(step.rows):
            warnings.warn(f"{rows_held(step)}.", stacklevel=2)

    @classmethod
    def from_fitted(cls, fitted: Fitted) -> Self:
        """Return an estimator that applies this frozen model."""
        step = kernel_step(fitted)
        estimator: Self = super().from_fitted(fitted)
        return estimator.set_params(
            kernel=step.function,
            gamma=step.gamma,
            degree=step.degree,
            coef0=step.coef0,
            scale=fitted.parameters.scale or step.scale,
            landmarks=None if step.errors is None else len(step.coefficients),
            fit_inverse_transform=step.has_inverse,
        )

    def to_fitted(self, *, limits: bool = False) -> Fitted:
        """Return the frozen model, with the present `missing`. Its limits are from the fit."""
        return super().to_fitted()

    @property
    def eigenvalues_(self) -> Any:
        """The eigenvalues of the centred kernel matrix, largest first."""
        return self._attribute(np.square(self._model.sdev) * (self._model.count - 1))

    @property
    def eigenvectors_(self) -> Any:
        """The eigenvectors of the centred kernel matrix, one a column; zeros for a null one."""
        step, model = self._step, self._model
        if step.errors is not None:
            raise AttributeError("A fit on landmarks keeps no eigenvectors_. Use transform.")
        coefficients, masses = step.coefficients[:, : len(model.sdev)], step.coefficients[:, -1:]
        weights = np.where(masses > 0, masses * model.count, 1.0)
        return self._attribute(coefficients / weights * model.sdev * (model.count - 1) ** 0.5)

    @property
    def gamma_(self) -> float:
        """The value of gamma that the kernel uses."""
        return self._step.gamma

    @property
    def X_fit_(self) -> Any:  # noqa: N802
        """The rows that `transform` needs: the training rows that count, or the landmarks."""
        step = self._step
        return step.held_rows.copy() if step.sparse else self._attribute(step.rows)

    @property
    def landmark_error_(self) -> Any:
        """An estimate of the fraction of each variance that the landmarks miss; 0 without any."""
        errors, count = self._step.errors, self.n_components_
        return self._attribute(np.zeros(count) if errors is None else errors[:count])

    @property
    def dual_coef_(self) -> Any:
        """The coefficients of the regression behind `inverse_transform`."""
        return self._attribute(self._require_preimages()[1])

    @property
    def X_transformed_fit_(self) -> Any:  # noqa: N802
        """The scores of `X_fit_`, from which `inverse_transform` was learned."""
        return self._attribute(self._require_preimages()[0])

    @property
    def components_(self) -> Any:
        """Absent: the components lie in feature space, and are no mixtures of the columns."""
        raise AttributeError("Kernel components are no mixtures of the columns. See eigenvectors_.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    @property
    def _step(self) -> KernelScores:
        return kernel_step(self.to_fitted())

    def _require_preimages(self) -> tuple[Array, Array]:
        step = self._step
        if step.row_scores is None or step.dual_coef is None:
            raise NotFittedError(
                "No inverse was learned. Fit again with fit_inverse_transform=True."
            )
        return step.row_scores, step.dual_coef

    def _fit(self, raw: Data, sample_weight: object) -> Data:
        cells = self._learn(raw, sample_weight, scores=True)
        if cells is not None and isinstance(raw, Source):
            known = Source(cells.astype(self._model.dtype))  # which spares a pass over the kernel
            known.home, known.index = raw.home, raw.index
            return known
        return self.to_fitted().preprocessed(raw)

    def _learn(self, raw: Data, sample_weight: object, *, scores: bool = False) -> Array | None:
        """Fit the model, and return what its step gives for the rows, if that is at hand."""
        if self.eigen_solver not in _SOLVERS:
            asked = Option("eigen_solver", self.eigen_solver)
            raise InputError(asked, f" is not known. Use one of {listed(_SOLVERS)}.")
        kernel = self.kernel
        options = KernelOptions(
            partial(kernel, **self.kernel_params or {}) if callable(kernel) else kernel,
            self.gamma,
            self.degree,
            self.coef0,
            self.landmarks,
            int(self.random_state) if isinstance(self.random_state, Integral) else 0,
            self.alpha if self.fit_inverse_transform else None,
            keeps_null=not self.remove_zero_eig,
            dense=self.eigen_solver == "dense",
            scores=scores,
        )
        parameters = Parameters(self.n_components, self.scale, missing=self.missing)
        found = fit_kernel(raw, aligned_weights(sample_weight, raw), parameters, options)
        self._fitted = replace(with_kernel_limits(found)[0], picture=raw.picture)
        self._remember_columns(raw.columns, raw.home)
        return found.of_rows
