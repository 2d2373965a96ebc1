"""The IncrementalPCA estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.indexes import aligned_weights
from eigenlens.errors import InputError
from eigenlens.estimators.pca import PCA
from eigenlens.estimators.stream import Stream
from eigenlens.io.inputs import as_data
from eigenlens.methods.low_rank_update import updated
from eigenlens.support.progress import showing

_EXACT_COLUMNS = 4096  # their covariance matrix takes 128 MB


class IncrementalPCA(PCA):
    """`PCA` with the keywords of `sklearn.decomposition.IncrementalPCA`. `save` writes a PCA.

    `fit` is exact. So is `partial_fit` on up to 4,096 columns, whose covariance matrix it keeps.
    On more it keeps only the components, and approximates as scikit-learn's does.

    Parameters
    ----------
    n_components : int or None
        A count, or None for min(rows, columns).
    whiten, progress
        As in `PCA`.
    copy, batch_size
        Accepted as in scikit-learn, with no effect: input is never changed, and `fit` chooses its
        own blocks.

    Examples
    --------
    >>> X = np.loadtxt("examples/iris.csv", delimiter=",", skiprows=1, usecols=range(4))
    >>> pca = eigenlens.IncrementalPCA(2)
    >>> for block in np.split(X, 3):
    ...     _ = pca.partial_fit(block)
    >>> pca.explained_variance_.round(4)
    array([4.2282, 0.2427])
    """

    __module__ = "eigenlens"  # as pickles name it
    _prefix = "incrementalpca"

    # The rest of what `PCA` reads.
    scale, center, ddof, missing, robust = None, True, 1, "error", False
    preprocess, svd_solver = None, "auto"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        whiten: bool = False,
        copy: bool = True,
        batch_size: int | None = None,
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.copy = copy
        self.batch_size = batch_size
        self.progress = progress

    def partial_fit(
        self, X: object, y: object = None, sample_weight: object = None, *, check_input: bool = True
    ) -> Self:
        """Add a block of rows. They are checked whatever `check_input` says."""
        fitted = self.__sklearn_is_fitted__()
        data = None if fitted else as_data(X, may_be_empty=True)
        if (self.n_features_in_ if data is None else data.columns.width) <= _EXACT_COLUMNS:
            return super().partial_fit(X if data is None else data, y, sample_weight)
        with showing(self.progress):
            if data is not None:
                self._fit(data, sample_weight)
            else:
                data, before = self._new_rows(X), self.to_fitted()
                model = updated(before.model, data, aligned_weights(sample_weight, data))
                self._fitted, self._stream = replace(before, model=model, limits=None), None
        return self

    @property
    def var_(self) -> Any:
        """The variance of each column, over m."""
        model = self._model
        with np.errstate(over="ignore"):
            return self._attribute(np.square(model.column_sdev) * (1 - 1 / model.count))

    @property
    def batch_size_(self) -> int:
        """`batch_size`, or scikit-learn's default for it."""
        self._require_fitted()
        return self.batch_size or 5 * self.n_features_in_

    def _fit(self, raw: Data, sample_weight: object) -> Data:
        if raw.columns.width > _EXACT_COLUMNS:
            return super()._fit(raw, sample_weight)
        stream = Stream.start(raw.columns.width, self._parameters().settings(raw.columns))
        stream = stream.extended(raw, aligned_weights(sample_weight, raw), self.missing).settled()
        if not stream.accumulator.weight():
            raise InputError("Every weight is zero. Give some rows a weight above zero.")
        fit, self._stream = stream.fit(), stream
        self._remember_columns(raw.columns, raw.home)
        self._fitted = replace(self._frozen(fit, (), None), picture=raw.picture)
        self._outdated = False
        return raw
