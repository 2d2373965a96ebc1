"""The findings of `analyze`."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from eigenlens.analysis.dataset import Dataset
from eigenlens.analysis.summary import summary
from eigenlens.arrays import on_host
from eigenlens.errors import InputError
from eigenlens.estimator.pca import PCA
from eigenlens.parts.base import Data, Parts
from eigenlens.precision import Array
from eigenlens.tables.paths import names_files
from eigenlens.tables.writing import Rows, checked_output, write_table


class Analysis:
    """A fitted table. Quantities for columns have one row a component, and one entry a column."""

    def __init__(
        self,
        dataset: Dataset,
        rows: int,
        pca: PCA,
        widest: PCA,
        rules: dict[str, int],
        decisions: list[str],
        origin: object,
    ) -> None:
        self._dataset = dataset
        self._origin = origin if names_files(origin) else None
        self.pca = pca
        self.columns = dataset.names
        self.rows = rows
        self.scale = (
            pca.scale if isinstance(pca.scale, str) else "none" if pca.scale is None else "given"
        )
        self.k = pca.n_components_
        self.variances = on_host(widest.explained_variance_)
        self.ratios = on_host(widest.explained_variance_ratio_)
        self.components = on_host(pca.components_)
        self.rules = rules
        self.decisions = decisions

    @property
    def loadings(self) -> Array:
        """Each axis times its standard deviation."""
        model = self.pca._fitted
        return np.multiply(model.axes, model.spreads[:, None])

    @property
    def correlations(self) -> Array:
        """Between each column and each component's scores; 0 for a constant column."""
        spreads = self.pca._fitted.column_spreads
        return np.clip(self.loadings / np.where(spreads > 0, spreads, np.inf), -1, 1)

    @property
    def contributions(self) -> Array:
        """Each column's share of each component, in percent."""
        return 100 * np.square(self.pca._fitted.axes)

    @property
    def cos2(self) -> Array:
        """The share of each column's variation that each component shows."""
        return np.square(self.correlations)

    @cached_property
    def scores(self) -> Any:
        """One row a data row, and one column a component."""
        return self.pca._scores(self._source())

    def write_scores(self, path: str | os.PathLike[str]) -> None:
        """The id and label columns, then PC1, PC2, ... as .csv, .tsv or .parquet; or as .npy."""
        names = [f"PC{number}" for number in range(1, self.k + 1)]
        source, projector = self._dataset.labelled or self._source(), self.pca._projector()
        blocks: Iterable[Rows]
        if isinstance(source, Parts):
            blocks = source.map(
                lambda block: Rows(getattr(block, "labels", {}), on_host(projector(block)))
            )
        else:
            blocks = [Rows(self._dataset.labels, on_host(self.scores))]
        write_table(checked_output(path, self._origin), names, blocks)

    def to_dict(self) -> dict[str, Any]:
        """What `eigenlens analyze --json` prints. A number out of range is `None`."""
        tables = (
            "variances",
            "ratios",
            "components",
            "loadings",
            "correlations",
            "contributions",
            "cos2",
        )
        return {
            "rows": self.rows,
            "columns": list(self.columns),
            "scale": self.scale,
            "k": self.k,
            **{name: _as_lists(getattr(self, name)) for name in tables},
            "rules": dict(self.rules),
            "decisions": list(self.decisions),
        }

    def _source(self) -> Data:
        source = self._dataset.source
        if isinstance(source, Parts) and source.once:
            raise InputError("The blocks could be read only once. Pass them to pca.transform.")
        return source

    def __str__(self) -> str:
        return summary(self)

    __repr__ = __str__


def _as_lists(values: Array) -> Any:
    finite = np.isfinite(values)
    return (values if finite.all() else np.where(finite, values, np.array(None))).tolist()
