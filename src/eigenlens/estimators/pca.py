"""The estimator."""

import copy
import math
import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from eigenlens.data.arrays import on_host, sent_home
from eigenlens.data.chunked import ChunkedSource, Data, naming
from eigenlens.data.columns import Columns
from eigenlens.data.indexes import aligned_weights
from eigenlens.data.picture import Picture
from eigenlens.data.stores import block_name
from eigenlens.engine.divisors import checked_scale
from eigenlens.engine.model import Model
from eigenlens.engine.projection import (
    FEW_CELLS,
    Projector,
    Whiten,
    filled_cells,
    missed_and_kept,
    reconstruct,
    with_imputation,
)
from eigenlens.engine.solvers.planner import Plan, checked_route
from eigenlens.errors import InputError, NonFiniteError
from eigenlens.estimators.base import Transformer, checked_ddof, published
from eigenlens.estimators.state import notes_of, with_limits
from eigenlens.estimators.stream import Stream
from eigenlens.io.inputs import as_data, each_block, mapped, require_rereadable, summed
from eigenlens.io.matrices import examples
from eigenlens.io.new_rows import matched, open_data, options_for, require_pictures
from eigenlens.io.schema import Schema
from eigenlens.io.table import ReadOptions
from eigenlens.io.writers import checked_target
from eigenlens.methods import classical, dispatch, likelihood
from eigenlens.methods.assembly import Fit
from eigenlens.methods.missing import imputation
from eigenlens.methods.settings import Settings
from eigenlens.model import model_file
from eigenlens.model.onnx_graph import onnx_graph
from eigenlens.support.drafts import written_whole
from eigenlens.support.precision import Array
from eigenlens.support.progress import showing


class PCA(Transformer):
    """Principal component analysis, in place of `sklearn.decomposition.PCA`.

    Parameters
    ----------
    n_components : int, float, str or None
        A count; a share of the variance in (0, 1], for the fewest components that keep it;
        a rule: "kaiser", "broken-stick", "parallel", "gavish-donoho", "mle" or "cv", which may
        find none; or None for min(rows, columns).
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
        Fit the rows that ROBPCA finds regular, of which there must be three quarters.
    svd_solver : "auto", "covariance", "gram", "svd" or "krylov"
        Every route meets the accuracy contract. scikit-learn's names are accepted too.
    progress : bool
        Show a bar on standard error when a fit or a transform takes over two seconds.
    copy, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        Accepted as in scikit-learn, with no effect: input is never changed, iterations stop on
        their residual, and the same call always gives the same answer.
    """

    _takes_sparse = True

    _result: tuple[Model, Plan] | None
    _stream: Stream | None
    _table: Schema | None = None  # where `analyze` made the model
    _picture: Picture | None = None  # where it was fitted on pictures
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
        self.svd_solver = svd_solver
        self.progress = progress
        self.copy = copy
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def fit(self, X: object, y: object = None, sample_weight: object = None) -> Self:
        """Learn the mean, scale and axes. A weight counts repeats of its row; `y` is ignored.

        `X` is an array, a data frame, a sparse matrix, an iterable of blocks, a path or glob, an
        HDF5 or Zarr array, or a Dask array or data frame.
        """
        with showing(self.progress):
            self._fit(as_data(X), sample_weight)
        return self

    def partial_fit(self, X: object, y: object = None, sample_weight: object = None) -> Self:
        """Add a block of rows, of any size. Results equal those of one fit on all the blocks."""
        fitted = self.__sklearn_is_fitted__()
        with naming(block_name(self._stream.blocks if fitted and self._stream else 0)):
            data = as_data(X, may_be_empty=True)
            if fitted:
                self._require_columns(data.columns, "X")
        stream = self._held_stream("partial_fit") if fitted else None
        settings = self._settings(self._columns if fitted else data.columns)
        with showing(self.progress):
            stream = (
                stream.using(settings) if stream else Stream.start(data.columns.width, settings)
            )
            try:
                self._adopt(None, stream.extended(data, aligned_weights(sample_weight, data)))
            except NonFiniteError as fault:
                raise imputation.in_a_stream(fault) if settings.impute else fault from None
        if not fitted or self._columns.names is None:
            self._remember_columns(data)
        return self

    def merge(self, other: "PCA") -> Self:
        """A new model of the rows of both, with this one's settings. Neither is changed."""
        if not isinstance(other, PCA):
            raise InputError(f"merge takes another PCA, not {type(other).__name__}.")
        if not other.__sklearn_is_fitted__():  # it may be that of an empty part of the data
            self._require_fitted()
            return copy.copy(self)
        merged = copy.copy(self)
        stream = other._held_stream("merge")
        if self.__sklearn_is_fitted__():
            self._require_columns(other._columns, "The other model")
            merged._columns = self._columns if self._columns.names else other._columns
        else:
            merged._columns, merged._home = other._columns, other._home
            merged.n_features_in_ = other.n_features_in_
            merged._stream = Stream.start(other.n_features_in_, self._settings(other._columns))
        own = merged._held_stream("merge").using(self._settings(merged._columns))
        merged._adopt(None, own.merge(stream))
        return merged

    def fit_transform(self, X: object, y: object = None, sample_weight: object = None) -> Any:
        """Exactly `fit(X).transform(X)`."""
        require_rereadable(X)
        with showing(self.progress):
            data = as_data(X)
            self._fit(data, sample_weight)
            return self._scores(data, X)

    def transform(self, X: object) -> Any:
        """The scores of the rows of `X`: lazy for a Dask collection, on its device for a tensor."""
        if type(X) is np.ndarray and X.size <= FEW_CELLS and self._library() == "default":
            self._require_fitted()
            if (scores := self._projector().of_few(X)) is not None:
                return scores
        with showing(self.progress):
            return self._scores(self._new_rows(X), X)

    def transform_blocks(self, X: object) -> Iterator[Any]:
        """The scores of `X` a block at a time, for when they too are larger than memory."""
        blocks = self._indexed_scores(self._new_rows(X))
        return (self._in_container(scores, index) for scores, index in blocks)

    def inverse_transform(self, X: object) -> Any:
        """Rows in their original units, rebuilt from their scores."""
        shape: tuple[int, ...] = getattr(X, "shape", ())
        if self.n_components_ == 0 and shape[1:] == (0,):
            return sent_home(np.tile(on_host(self.mean_), (shape[0], 1)), self._home)
        work = partial(
            reconstruct, self._fitted, self._whitening(), allow_nan=self._missing() != "error"
        )
        return mapped(as_data(X), work, self.n_features_in_)

    def impute(self, X: object) -> Any:
        """`X` as an array, with each missing cell filled from the other cells of its row."""
        return mapped(self._new_rows(X), partial(filled_cells, self._fitted), self.n_features_in_)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, whole or not at all. `eigenlens.load` reads it."""
        self._require_fitted()
        self._settings(self._columns)
        output = getattr(self, "_sklearn_output_config", {}).get("transform")
        notes = notes_of(
            self.get_params(), self._columns, self.plan_, self._table, output, self._picture
        )
        with written_whole(checked_target(path), lasting=True) as file:
            model_file.write_model(file, model_file.Stored(self._with_limits(), notes))

    def to_onnx(self, path: str | os.PathLike[str], dtype: Any = None) -> None:
        """Write `transform` as an ONNX graph from `X` to `scores`. It needs eigenlens[onnx].

        `dtype` is that of both: "float32" or "float64", by default the model's own. The graph
        gives NaN scores to a row with NaN, so there is a warning if `missing` is "impute". There
        is also one if a float32 graph has to multiply in float64.
        """
        model, names = self._fitted, self._columns.names
        if dtype not in (None, "float32", "float64", np.float32, np.float64):
            raise InputError(f'dtype={dtype!r} is not valid. Use "float32" or "float64".')
        target, kind = checked_target(path), np.dtype(model.dtype if dtype is None else dtype)
        columns, imputes = [*map(str, names or ())], self._missing() == "impute"
        graph = onnx_graph(model, self._whitening(), kind, columns, imputes=imputes)
        with written_whole(target) as file:
            file.write(graph)

    def reconstruction_error(self, X: object) -> float:
        """Squared projection error over total variation, both in centred, scaled units.

        On the training rows this is 1 minus the share of variance kept.
        """
        work = partial(with_imputation, missed_and_kept, self._fitted, self._missing())
        missed, kept, rows = summed(self._new_rows(X), work)
        return float(missed / (missed + kept)) if missed else 0.0 if rows else math.nan

    def truncate(self, k_or_share: float) -> Self:
        """A new model with fewer components, without a refit."""
        model = self._fitted
        kept = len(model.sdev)
        count = model.count_for(k_or_share)
        if count > kept:
            raise InputError(
                f"truncate({k_or_share!r}) needs more than the {kept:,} components that this "
                f"model has, which keep {model.ratios.sum():.2%} of the variance. Ask for less, "
                "or fit again with a larger n_components."
            )
        smaller = copy.copy(self)
        smaller.n_components = k_or_share
        smaller._adopt((model.truncated(count), self.plan_), smaller._stream)
        return smaller

    def score_samples(self, X: object) -> Any:
        """The log-likelihood of each row under probabilistic PCA."""
        work = partial(with_imputation, likelihood.log_likelihoods, self._fitted, self._missing())
        return mapped(self._new_rows(X), work, None)

    def score(self, X: object, y: object = None) -> float:
        """The mean log-likelihood of the rows."""
        work = partial(
            with_imputation, likelihood.summed_log_likelihoods, self._fitted, self._missing()
        )
        total, rows = summed(self._new_rows(X), work)
        return float(total / rows) if rows else math.nan

    def get_covariance(self) -> Any:
        """The covariance matrix of the probabilistic model, in the data's own units."""
        return sent_home(likelihood.covariance_matrix(self._fitted), self._home)

    def get_precision(self) -> Any:
        """The inverse of `get_covariance()`; where that is singular, its inverse on the axes."""
        return sent_home(likelihood.precision_matrix(self._fitted), self._home)

    @property
    def plan_(self) -> Plan:
        """The route that the fit took and why, its passes over the data, and its residual."""
        return self._decomposed()[1]

    @property
    def components_(self) -> Any:
        """The axes, one a row, of unit length, with the largest entry of each positive."""
        return self._attribute(self._fitted.components)

    @property
    def explained_variance_(self) -> Any:
        """The variance along each axis, largest first."""
        with np.errstate(over="ignore"):
            return self._attribute(np.square(self._fitted.sdev))

    @property
    def explained_variance_ratio_(self) -> Any:
        """Each variance as a share of the total."""
        return self._attribute(self._fitted.ratios)

    @property
    def singular_values_(self) -> Any:
        """Those of the centred, scaled data."""
        model = self._fitted
        with np.errstate(over="ignore"):
            return self._attribute(model.sdev * (model.count - model.ddof) ** 0.5)

    @property
    def mean_(self) -> Any:
        """What is subtracted from each column; zeros with `center=False`."""
        return self._attribute(self._fitted.mean.value())

    @property
    def scale_(self) -> Any:
        """What each column is divided by; ones with `scale=None`."""
        return self._attribute(self._fitted.scale)

    @property
    def noise_variance_(self) -> float:
        """The dropped variance, spread evenly over the d - k dropped directions."""
        spread = self._fitted.noise_sdev
        return spread * spread

    @property
    def n_components_(self) -> int:
        """The number of components kept."""
        return len(self._fitted.sdev)

    @property
    def n_samples_(self) -> float:
        """The number of training rows, or the sum of their weights."""
        self._require_fitted()
        count = self._fitted.count if self._stream is None else self._stream.accumulator.weight()
        return int(count) if count == int(count) else count

    @property
    def n_imputed_(self) -> int:
        """The number of missing cells that were filled in the training rows."""
        return self._fitted.filled_cells

    @property
    def support_(self) -> Array:
        """After a robust fit, False for each training row that was set aside as odd."""
        if self._set_aside is None:
            raise AttributeError("support_ is set by a fit with robust=True, and is not saved.")
        return ~self._set_aside

    n_samples_seen_ = n_samples_  # IncrementalPCA's name

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "_projectors" in state:
            state.update(_projectors={}, _stream=self._stream and self._stream.settled())
        return state

    @property
    def _fitted(self) -> Model:
        return self._decomposed()[0]

    def _decomposed(self) -> tuple[Model, Plan]:
        self._require_fitted()
        if self._result is None:
            assert self._stream is not None
            self._result = self._stream.fit()[:2]
        return self._result

    def _attribute(self, values: Array) -> Any:
        return published(values, self._fitted.dtype, self._home)

    def _adopt(self, result: tuple[Model, Plan] | None, stream: Stream | None) -> None:
        """With no result, the stream is decomposed when one is asked for."""
        self._result, self._stream = result, stream
        self._projectors: dict[tuple[Whiten, str], Projector] = {}

    def _with_limits(self) -> Model:
        return with_limits(self._fitted, self._stream, self.scale) if self.center else self._fitted

    def _held_stream(self, method: str) -> Stream:
        classical.refuse_rereading(self._settings(self._columns))
        if self._stream is None:
            raise InputError(
                f"{method} needs the covariance matrix of the earlier rows, and this model kept "
                "none. Start from a new PCA, and give every block to partial_fit."
            )
        return self._stream

    def _settings(self, columns: Columns) -> Settings:
        self._whitening()
        for name, value in (("center", self.center), ("robust", self.robust)):
            if value not in (True, False):
                raise InputError(f"{name}={value!r} is not valid. Use True or False.")
        return Settings(
            self.n_components,
            checked_scale(on_host(self.scale), columns),
            bool(self.center),
            checked_ddof(self.ddof),
            checked_route(self.svd_solver),
            self._missing() == "drop",
            self._missing() == "impute",
            robust=bool(self.robust),
        )

    def _fit(self, data: Data, sample_weight: object, **overrides: Any) -> Fit:
        settings = self._settings(data.columns)
        fit = dispatch.fit(
            data, aligned_weights(sample_weight, data), settings._replace(**overrides)
        )
        once = isinstance(data, ChunkedSource) and data.once
        self._adopt(fit[:2], Stream.left_by(fit, settings, once=once))
        self._table, self._set_aside, self._picture = None, fit.set_aside, data.picture
        self._remember_columns(data)
        return fit

    def _new_rows(self, X: object) -> Data:
        """A model that `analyze` made finds its own columns in a table."""
        table = self._table
        if self._picture is not None and isinstance(X, np.ndarray) and X.ndim > 2:
            X = examples(X, [])
        if table is None or table.transposed or type(X) is np.ndarray:
            return require_pictures(super()._new_rows(X), self._picture)
        options = options_for(self._columns, table, ReadOptions())
        return matched(open_data(X, options, []), self._columns, table, options)

    def _scores(self, data: Data, like: object = None) -> Any:
        if (
            isinstance(data, ChunkedSource)
            and not hasattr(data, "lazy")
            and self._library() == "pandas"
        ):
            blocks, indexes = zip(*self._indexed_scores(data), strict=True)
            labelled = all(index is not None for index in indexes)
            index = indexes[0].append(list(indexes[1:])) if labelled else None
            return self._in_container(np.concatenate(list(map(on_host, blocks))), index)
        projector = self._projector()
        return self._in_container(mapped(data, projector, projector.width), like)

    def _indexed_scores(self, data: Data) -> Iterator[tuple[Any, Any]]:
        projector = self._projector()
        return each_block(
            data, lambda block: (sent_home(projector(block), block.home), block.index)
        )

    def _projector(self) -> Projector:
        key = (self._whitening(), self._missing())
        if key not in self._projectors:
            self._projectors[key] = Projector(self._fitted, *key)
        return self._projectors[key]

    def _whitening(self) -> Whiten:
        if self.whiten not in (False, True, "zca"):
            raise InputError(f'whiten={self.whiten!r} is not valid. Use False, True or "zca".')
        return self.whiten

    def _missing(self) -> str:
        if self.missing not in ("error", "drop", "impute"):
            raise InputError(
                f'missing={self.missing!r} is not valid. Use "error", "drop" or "impute".'
            )
        return self.missing

    def _names_out(self, names_in: Sequence[str]) -> Sequence[str]:
        if self.whiten == "zca":
            return names_in
        return [f"pca{at}" for at in range(self.n_components_)]
