"""What the estimators that hold a `Fitted` have in common."""

import copy
import os
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from eigenlens.data.arrays import on_host, sent_home
from eigenlens.data.chunked import Data
from eigenlens.data.frames import is_frame
from eigenlens.diagnostics.dropped_spectrum import with_limits
from eigenlens.engine.model import Model
from eigenlens.engine.projection import FEW_CELLS
from eigenlens.engine.solvers.planner import Plan
from eigenlens.estimators.base import Transformer, published
from eigenlens.io.dataset import Roles
from eigenlens.io.inputs import (
    as_data,
    each_block,
    is_annotated,
    mapped,
    open_data,
    require_rereadable,
)
from eigenlens.io.matrices import examples
from eigenlens.io.new_rows import matched, options_for, require_pictures
from eigenlens.io.paths import names_files
from eigenlens.io.table import ReadOptions
from eigenlens.io.transposed_rows import has_examples_in_columns, transposed_rows
from eigenlens.io.writers import checked_target
from eigenlens.model.fitted import Fitted
from eigenlens.model.members import fitted_of, members_of
from eigenlens.model.model_file import write_model
from eigenlens.support.precision import Array
from eigenlens.support.progress import showing


class Decomposer(Transformer):
    """An estimator of one `Fitted`. A subclass gives its constructor and `_fit`."""

    _takes_sparse = True
    _learned_names: tuple[str, ...] = ("_fitted",)
    _prefix = ""  # of the names of the scores, if that is not the model's kind

    _fitted: Fitted | None = None
    missing, progress = "error", False

    def fit(self, X: object, y: object = None, sample_weight: object = None) -> Self:
        """Learn the components from the rows of `X`.

        Parameters
        ----------
        X : table
            An array, a data frame, a sparse matrix, an iterable of blocks, a path or glob, an HDF5
            or Zarr array, or a Dask array or data frame. It is never changed.
        y : None
            Unused, and accepted for scikit-learn's pipelines.
        sample_weight : array of shape (rows,) or None
            How many times each row counts.

        Returns
        -------
        self
            This estimator, fitted.

        Examples
        --------
        >>> eigenlens.PCA(1).fit([[2, 4], [4, 6], [6, 8]]).components_.round(3)
        array([[0.707, 0.707]])
        """
        with showing(self.progress):
            self._fit(self._training_rows(X), sample_weight)
        return self

    def fit_transform(self, X: object, y: object = None, sample_weight: object = None) -> Any:
        """Return exactly `fit(X).transform(X)`.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`, except that `X` is read twice, and so cannot be an iterator.

        Returns
        -------
        array or data frame of shape (rows, components)
            The scores of the training rows.

        Examples
        --------
        >>> eigenlens.PCA(1).fit_transform([[2, 4], [4, 6], [6, 8]]).round(2).ravel()
        array([-2.83,  0.  ,  2.83])
        """
        require_rereadable(X)
        with showing(self.progress):
            return self._scores(self._fit(self._training_rows(X), sample_weight), X)

    def transform(self, X: object) -> Any:
        """Return the scores of the rows of `X`.

        Parameters
        ----------
        X : table
            Raw rows with the fitted columns, in any form that `fit` takes.

        Returns
        -------
        array or data frame of shape (rows, components)
            An array, unless `set_output` asked for a frame. The scores of a Dask collection are
            lazy, and those of a tensor stay on its device.

        Examples
        --------
        >>> eigenlens.PCA(1).fit([[2, 4], [4, 6], [6, 8]]).transform([[5, 7]]).round(3)
        array([[1.414]])
        """
        if type(X) is np.ndarray and X.size <= FEW_CELLS and self._library() == "default":
            fitted = self.to_fitted()
            if not fitted.steps_of_new_rows and (scores := fitted.projector.of_few(X)) is not None:
                return scores
        with showing(self.progress):
            return self._scores(self._new_rows(X), X)

    def transform_blocks(self, X: object) -> Iterator[Any]:
        """Yield the scores of `X` a block at a time, for when they too are larger than memory.

        Parameters
        ----------
        X : table
            As in `transform`.

        Yields
        ------
        array or data frame
            The scores of the next rows.

        Examples
        --------
        >>> blocks = np.split(np.arange(12.0).reshape(6, 2), 2)
        >>> [scores.shape for scores in eigenlens.PCA(1).fit(blocks).transform_blocks(blocks)]
        [(3, 1), (3, 1)]
        """
        blocks = self._indexed_scores(self._new_rows(X))
        return (self._in_container(scores, index) for scores, index in blocks)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, whole or not at all. `eigenlens.load` reads it.

        Parameters
        ----------
        path : str or path
            The file to write or replace.

        Examples
        --------
        >>> eigenlens.PCA(1).fit([[2, 4], [4, 6], [6, 8]]).save("model.pca")
        """
        output = getattr(self, "_sklearn_output_config", {}).get("transform")
        fitted = self.to_fitted(limits=True)
        write_model(checked_target(path), fitted, output)

    @classmethod
    def from_fitted(cls, fitted: Fitted) -> Self:
        """Return an estimator that applies this frozen model."""
        estimator, parameters = cls(), copy.deepcopy(fitted.parameters._asdict())
        vars(estimator).update(
            {name: parameters[name] for name in parameters.keys() & vars(estimator)}
        )
        estimator._fitted = fitted
        estimator._remember_columns(fitted.columns, None)
        return estimator

    def to_fitted(self, *, limits: bool = False) -> Fitted:
        """Return the frozen model, with the present `missing`, and control limits if asked."""
        self._require_fitted()
        assert self._fitted is not None
        if self._fitted.parameters.missing != self.missing:
            self._fitted = self._fitted.using(missing=self.missing)
        return with_limits(self._fitted) if limits else self._fitted

    @property
    def plan_(self) -> Plan:
        """The solver that the fit used and why, its passes over the data, and its residual."""
        return self.to_fitted().plan

    @property
    def preprocessed_names_(self) -> Array:
        """The names of the columns after the steps, which `components_` and `mean_` have."""
        return np.array(self.to_fitted().model_names, object)

    @property
    def components_(self) -> Any:
        """The components, one a row, of unit length, with the largest entry of each positive."""
        return self._attribute(self._model.components)

    @property
    def explained_variance_(self) -> Any:
        """The variance that each component explains, largest first."""
        with np.errstate(over="ignore"):
            return self._attribute(np.square(self._model.sdev))

    @property
    def explained_variance_ratio_(self) -> Any:
        """The fraction of the total variance that each component explains."""
        return self._attribute(self._model.ratios)

    @property
    def n_components_(self) -> int:
        """The number of components kept."""
        return len(self._model.sdev)

    @property
    def _model(self) -> Model:
        return self.to_fitted().model

    def _attribute(self, values: Array) -> Any:
        return published(values, self._model.dtype, self._home)

    def _training_rows(self, X: object) -> Data:
        return as_data(X)

    def _fit(self, raw: Data, sample_weight: object) -> Data:
        """Set `_fitted`, call `_remember_columns`, and return the table after the steps."""
        raise NotImplementedError

    def _learned(self) -> dict[str, Any]:
        return {"model": self._fitted and members_of(self.to_fitted())}

    def _restore(self, learned: dict[str, Any]) -> None:
        if learned["model"] is not None:
            index, arrays = learned["model"]
            self._fitted = fitted_of(index, lambda name, _: arrays[name])

    def _new_rows(self, X: object) -> Data:
        return self.to_fitted().preprocessed(self._raw_rows(X))

    def _raw_rows(self, X: object) -> Data:
        """Return the columns of `X` that were fitted. A model from `analyze` goes by name."""
        fitted = self.to_fitted()
        schema, columns = fitted.schema, fitted.columns
        if fitted.picture is not None and isinstance(X, np.ndarray) and X.ndim > 2:
            X = examples(X, [])
        if fitted.is_transposed and (names_files(X) or is_frame(X)):
            options = options_for(columns, schema, ReadOptions())
            if has_examples_in_columns(found := open_data(X, options, []), columns):
                return transposed_rows(found, columns, Roles(), options)
        by_name = schema is not None and not schema.transposed and type(X) is not np.ndarray
        if not (by_name or (columns.names is not None and is_annotated(X))):
            return require_pictures(super()._new_rows(X), fitted.picture)
        options = options_for(columns, schema, ReadOptions())
        return matched(open_data(X, options, []), columns, schema, options)

    def _scores(self, data: Data, like: object = None) -> Any:
        chunked = data.stored and not hasattr(data, "lazy")
        if chunked and self._library() == "pandas":
            blocks, indexes = zip(*self._indexed_scores(data), strict=True)
            labelled = all(index is not None for index in indexes)
            index = indexes[0].append(list(indexes[1:])) if labelled else None
            return self._in_container(np.concatenate(list(map(on_host, blocks))), index)
        fitted = self.to_fitted()
        if fitted.is_transposed and not data.stored:  # the input's own index may name the columns
            like = data.index
        return self._in_container(mapped(data, fitted.projector, fitted.projector.width), like)

    def _indexed_scores(self, data: Data) -> Iterator[tuple[Any, Any]]:
        projector = self.to_fitted().projector
        return each_block(
            data, lambda block: (sent_home(projector(block), block.home), block.index)
        )

    def _names_out(self, names_in: Sequence[str]) -> Sequence[str]:
        fitted = self.to_fitted()
        prefix = self._prefix or fitted.kind
        return [f"{prefix}{at}" for at in range(self.n_components_)] + fitted.rotated_names
