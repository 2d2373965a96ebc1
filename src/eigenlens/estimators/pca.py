"""The PCA estimator."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, Self

import numpy as np

from eigenlens.data.arrays import sent_home
from eigenlens.data.chunked import Data, Seam, naming
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.data.indexes import aligned_weights
from eigenlens.data.stores import block_name
from eigenlens.diagnostics.dropped_spectrum import dropped_squares, with_limits
from eigenlens.engine.projection import Whiten, imputed_cells
from eigenlens.errors import InputError, NonFiniteError
from eigenlens.estimators.linear import Linear
from eigenlens.estimators.stream import KEPT_COLUMNS, Stream
from eigenlens.io.inputs import as_data, mapped, summed
from eigenlens.methods import classical, dispatch, likelihood
from eigenlens.methods.assembly import Fit
from eigenlens.methods.missing import imputation
from eigenlens.model.fitted import Fitted
from eigenlens.model.parameters import Parameters
from eigenlens.preprocess.chain import Steps, columns_after, learn, parse, refuse_first_pass
from eigenlens.support.precision import Array
from eigenlens.support.progress import showing

_PARAMETERS_OF = attrgetter(*Parameters._fields)


class PCA(Linear):
    """Principal component analysis, in place of `sklearn.decomposition.PCA`.

    Parameters
    ----------
    n_components : int, float, str or None
        A count; an explained variance ratio in (0, 1], for the fewest components that reach it;
        "auto", for those above noise; a rule: "kaiser", "broken-stick", "parallel",
        "gavish-donoho", "mle" or "cv", which may find none; or None for min(rows, columns).
    scale : None, "std", "range", "pareto", "mad" or array
        What each column is divided by after centring. A dict or Series gives divisors by name.
    center : bool
        Whether to subtract the mean.
    ddof : float
        1 divides sums of squares by m - 1, and 0 by m. It governs "std" too.
    whiten : bool or "zca"
        Give the scores unit variance; "zca" then rotates them back to the original columns.
    missing : "error", "drop" or "impute"
        "drop" fits on the complete rows, and gives NaN scores to the others. "impute"
        estimates the covariance by EM, and scores a row from the cells that it has.
    robust : bool
        Leave out the outliers that ROBPCA finds, which may be up to a quarter of the rows.
    preprocess : str, list of str or None
        Steps that are applied in order before centring, such as "log-cpm,top:500". They are
        learned from the training rows, and `transform` repeats them.
    svd_solver : "auto", "covariance", "gram", "svd", "krylov" or "sample"
        Every solver meets the accuracy contract. scikit-learn's names are accepted too.
    progress : bool
        Show a bar on standard error when a fit or a transform takes over two seconds.
    copy, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        Accepted as in scikit-learn, with no effect: input is never changed, iterations stop on
        their residual, and the same call always gives the same answer.

    Examples
    --------
    >>> X = np.loadtxt("examples/iris.csv", delimiter=",", skiprows=1, usecols=range(4))
    >>> pca = eigenlens.PCA(2, scale="std").fit(X)
    >>> pca.explained_variance_ratio_.round(2)
    array([0.73, 0.23])
    >>> pca.transform(X[:1]).round(2)
    array([[-2.26,  0.48]])
    """

    __module__ = "eigenlens"  # as pickles name it
    _learned_names = ("_fitted", "_outdated", "_stream")
    _plain_names = ("set_aside",)

    _outdated = False  # the stream has more rows, and is decomposed when a result is needed
    _stream: Stream | None = None
    _set_aside: Array | None = None

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        scale: str | Sequence[float] | Array | None = None,
        center: bool = True,
        ddof: float = 1,
        whiten: Whiten = False,
        missing: str = "error",
        robust: bool = False,
        preprocess: str | Sequence[str] | None = None,
        svd_solver: str = "auto",
        progress: bool = False,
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
        self.robust = robust
        self.preprocess = preprocess
        self.svd_solver = svd_solver
        self.progress = progress
        self.copy = copy
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def partial_fit(self, X: object, y: object = None, sample_weight: object = None) -> Self:
        """Add a block of rows, of any size. Results equal those of one fit on all the blocks.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`. Every block must have the same columns.

        Returns
        -------
        self
            This estimator. It keeps a covariance matrix, and decomposes it when a result is read.

        Examples
        --------
        >>> pca = eigenlens.PCA(1).partial_fit([[2, 4], [4, 6]]).partial_fit([[6, 8]])
        >>> pca.explained_variance_
        array([8.])
        """
        fitted = self.__sklearn_is_fitted__()
        with naming(block_name(self._stream.blocks if self._stream else 0)):
            data = as_data(X, may_be_empty=True)
            if fitted:
                self._require_columns(data.columns, "X")
        stream = self._own_stream("partial_fit", data.columns)
        with showing(self.progress):
            try:
                stream = stream.extended(data, aligned_weights(sample_weight, data), self.missing)
            except NonFiniteError as fault:
                raise imputation.in_a_stream(fault) if stream.settings.impute else fault from None
        self._continue_with(stream, data.columns, data.home)
        return self

    def merge(self, other: Self) -> Self:
        """Return a new model of the rows of both, with this one's settings. Neither is changed.

        Parameters
        ----------
        other : PCA
            A model of other rows, with the same columns, `scale`, `center` and `ddof`.

        Returns
        -------
        PCA
            The model that one fit on all the rows would give.

        Examples
        --------
        >>> early = eigenlens.PCA(1).partial_fit([[2, 4], [4, 6]])
        >>> early.merge(eigenlens.PCA(1).partial_fit([[6, 8]])).mean_
        array([4., 6.])
        """
        if not isinstance(other, PCA):
            raise InputError(f"merge takes another PCA, not {type(other).__name__}.")
        merged: Self = copy.copy(self)
        if other.__sklearn_is_fitted__():  # an unfitted one stands for an empty part of the data
            merged._absorb(other)
        merged._require_fitted()
        return merged

    def impute(self, X: object) -> Any:
        """Return `X` as an array, with each missing value imputed from the rest of its row.

        Parameters
        ----------
        X : table
            Rows with the fitted columns, in which NaN marks a missing value.

        Returns
        -------
        array of shape (rows, columns)
            A copy in which the known values are unchanged.

        Examples
        --------
        >>> eigenlens.PCA(1).fit([[2, 4], [4, 6], [6, 8]]).impute([[5, np.nan]]).round(6)
        array([[5., 7.]])
        """
        if kept := self.steps_not_undone_:
            raise InputError(
                f"impute returns rows in their own units, and the step {kept[-1]!r} has no "
                "inverse. Impute with a model that does not have that step."
            )
        work = partial(_imputed, self.to_fitted().using(missing="impute"))
        return mapped(self._raw_rows(X), work, self.n_features_in_)

    def truncate(self, k_or_share: float) -> Self:
        """Return a new model with fewer components, without a refit.

        Parameters
        ----------
        k_or_share : int or float
            The number of components to keep, or the fraction of the variance to explain.

        Returns
        -------
        PCA
            The smaller model. This one is unchanged.

        Examples
        --------
        >>> X = np.loadtxt("examples/iris.csv", delimiter=",", skiprows=1, usecols=range(4))
        >>> eigenlens.PCA().fit(X).truncate(0.95).n_components_
        2
        """
        smaller: Self = copy.copy(self)
        smaller.n_components, smaller._fitted = k_or_share, self.to_fitted().truncated(k_or_share)
        return smaller

    def score_samples(self, X: object) -> Any:
        """Return the log-likelihood of each row under probabilistic PCA.

        Parameters
        ----------
        X : table
            Rows with the fitted columns.

        Returns
        -------
        array of shape (rows,)
            Log densities in the data's own units. An unusual row has a low one.

        Examples
        --------
        >>> X = np.loadtxt("examples/iris.csv", delimiter=",", skiprows=1, usecols=range(4))
        >>> eigenlens.PCA(2).fit(X).score_samples([[5, 3.5, 1.5, 0.2], [5, 3.5, 1.5, 2]]).round(1)
        array([ -1.7, -27.4])
        """
        work = self._of_rows(likelihood.log_likelihoods)
        return mapped(self._new_rows(X), work, None)

    def score(self, X: object, y: object = None) -> float:
        """Return the mean log-likelihood of the rows."""
        work = self._of_rows(likelihood.summed_log_likelihoods)
        total, rows = summed(self._new_rows(X), work)
        return float(total / rows) if rows else math.nan

    def get_covariance(self) -> Any:
        """Return the covariance matrix of the probabilistic model, in the data's own units."""
        return sent_home(likelihood.covariance_matrix(self._model), self._home)

    def get_precision(self) -> Any:
        """Return the inverse of `get_covariance()`: within the components, if that is singular."""
        return sent_home(likelihood.precision_matrix(self._model), self._home)

    @property
    def singular_values_(self) -> Any:
        """The singular values of the centred, scaled training data, one for each component."""
        model = self._model
        with np.errstate(over="ignore"):
            return self._attribute(model.sdev * (model.count - model.ddof) ** 0.5)

    @property
    def noise_variance_(self) -> float:
        """The dropped variance, spread evenly over the d - k dropped directions."""
        sdev = self._model.noise_sdev
        return sdev * sdev

    @property
    def n_samples_(self) -> float:
        """The number of training rows, or the sum of their weights."""
        self._require_fitted()
        count = self._model.count if self._stream is None else self._stream.accumulator.weight()
        return int(count) if count == int(count) else count

    @property
    def n_imputed_(self) -> int:
        """The number of missing values that were imputed in the training rows."""
        return self._model.n_imputed

    @property
    def support_(self) -> Array:
        """A mask of the training rows after a robust fit: False for each outlier left out."""
        if self._set_aside is None:
            raise AttributeError("support_ is set by a fit with robust=True, and is not saved.")
        return ~self._set_aside

    n_samples_seen_ = n_samples_  # IncrementalPCA's name

    @classmethod
    def from_fitted(
        cls, fitted: Fitted, stream: Stream | None = None, set_aside: Array | None = None
    ) -> Self:
        """Return an estimator that applies this frozen model, and continues `stream` if given."""
        pca: Self = super().from_fitted(fitted)
        pca._stream, pca._set_aside = stream, set_aside
        return pca

    def to_fitted(self, *, limits: bool = False) -> Fitted:
        """Return the frozen model, with the present `whiten` and `missing`, and limits if asked."""
        self._require_fitted()
        fitted, stream = self._fitted, self._stream
        if fitted is None or self._outdated:
            assert stream is not None
            steps = parse(stream.settings.preprocess)
            before, fitted, self._outdated = fitted, self._frozen(stream.fit(), steps, None), False
            if before is not None:
                fitted = replace(fitted, schema=before.schema, picture=before.picture)
        if fitted.parameters.whiten is not self.whiten or fitted.parameters.missing != self.missing:
            fitted = fitted.using(whiten=self.whiten, missing=self.missing)
        self._fitted = fitted
        if not limits or fitted.limits is not None:
            return fitted
        if stream is None:
            return with_limits(fitted)
        ratios = stream.using(stream.settings._replace(n_components=None)).fit().model.ratios
        dropped = ratios[len(fitted.model.sdev) :]
        return with_limits(replace(fitted, dropped_squares=float(dropped @ dropped)), ratios)

    def __copy__(self) -> Self:
        twin: Self = super().__copy__()
        if self._stream is not None:
            twin._stream = self._stream.settled()  # or both would fill one buffer
        return twin

    def _parameters(self) -> Parameters:
        return Parameters(*_PARAMETERS_OF(self))

    def _frozen(self, fit: Fit, steps: Steps, data: Data | None) -> Fitted:
        # A stream's own moments give its whole spectrum, whenever that is needed.
        squares = None if self._stream else dropped_squares(fit, data)
        parameters = self._parameters()
        if not isinstance(self.scale, str | None):
            parameters = parameters._replace(scale=fit.model.scale)
        if data is None and self._stream is not None:  # set_params may have changed it
            parameters = parameters._replace(preprocess=self._stream.settings.preprocess or None)
        return Fitted(parameters, self._columns, *fit[:2], steps=steps, dropped_squares=squares)

    def _fit(self, raw: Data, sample_weight: object) -> Data:
        """Fit the model, and return the table after the steps."""
        weights, steps = aligned_weights(sample_weight, raw), parse(self.preprocess)
        seams, passes = [Seam() for _ in steps], sum(step.needs_pass for step in steps)
        steps, data = learn(steps, raw, weights, self.missing, seams)
        settings = self._parameters().after(steps, raw.columns).settings(data.columns)
        keeping = settings._replace(keeps_moments=data.columns.width <= KEPT_COLUMNS)
        fit = dispatch.fit(data, weights, keeping)
        if passes:
            fit = fit._replace(plan=replace(fit.plan, passes=fit.plan.passes + passes))
        stream = Stream.left_by(fit, settings, once=data.once)
        self._stream, self._set_aside = stream and stream.after(seams), fit.set_aside
        self._remember_columns(raw.columns, raw.home)
        fitted = self._frozen(fit, steps, data)
        self._fitted = fitted if raw.picture is None else replace(fitted, picture=raw.picture)
        self._outdated = False
        return data

    def _own_stream(self, method: str, columns: Columns) -> Stream:
        """Return the moments of the rows so far, or empty ones for `columns` before any fit."""
        fitted = self.__sklearn_is_fitted__()
        refuse_first_pass(parse(self.preprocess))
        settings = self._parameters().settings(self._columns if fitted else columns)
        if not fitted:
            return Stream.start(columns.width, settings)
        classical.refuse_rereading(settings)
        if self._stream is None:
            raise InputError(
                f"{method} needs the covariance matrix of the earlier rows, and this model kept "
                "none. Start from a new PCA, and give every block to partial_fit."
            )
        return self._stream.using(settings)

    def _absorb(self, other: Self) -> None:
        columns = other._columns
        theirs = other._own_stream("merge", columns)
        if self.__sklearn_is_fitted__():
            self._require_columns(columns, "The other model")
        self._continue_with(self._own_stream("merge", columns).merge(theirs), columns, other._home)

    def _continue_with(self, stream: Stream, columns: Columns, home: Any) -> None:
        if not self.__sklearn_is_fitted__() or self._columns.names is None:
            self._remember_columns(columns, home)
        self._stream, self._outdated = stream, True

    def _learned(self) -> dict[str, Any]:
        return super()._learned() | {"stream": self._stream and self._stream.to_plain()}

    def _restore(self, learned: dict[str, Any]) -> None:
        super()._restore(learned)
        self._stream = learned["stream"] and Stream.from_plain(learned["stream"])

    def _names_out(self, names_in: Sequence[str]) -> Sequence[str]:
        if self.whiten == "zca":
            named = Columns(len(names_in), tuple(names_in))
            return list(
                map(str, columns_after(self.to_fitted().steps_of_new_rows, named).names or ())
            )
        return super()._names_out(names_in)


def _imputed(fitted: Fitted, rows: Source) -> Array:
    cells = imputed_cells(fitted.model, fitted.preprocessed(rows))
    if not fitted.steps_of_new_rows:
        return cells
    given = rows.cells()  # undoing a step would round these
    return np.where(np.isnan(given), fitted.undone(cells), given)
