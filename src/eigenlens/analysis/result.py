"""The findings of `analyze`."""

import os
from functools import cached_property, partial
from typing import Any

import numpy as np

from eigenlens.analysis.applying import column_names, score_names, scored_blocks
from eigenlens.analysis.dataset import Dataset
from eigenlens.analysis.decomposing import Decomposition
from eigenlens.analysis.summary import summary
from eigenlens.arrays import on_host
from eigenlens.errors import InputError
from eigenlens.estimator.inputs import mapped
from eigenlens.parts.base import Data, Parts
from eigenlens.precision import Array
from eigenlens.projection import Projector
from eigenlens.sources.dense import Source
from eigenlens.tables.paths import names_files
from eigenlens.tables.writing import checked_output, checked_target, write_table


class Analysis:
    """A fitted table. Quantities for columns have one row a component, and one entry a column."""

    def __init__(
        self, dataset: Dataset, decomposition: Decomposition, decisions: list[str], origin: object
    ) -> None:
        pca, widest, rules, used = decomposition
        self._scorer = partial(_scores, pca._projector(), used)
        self._dataset = dataset
        self._origin = origin if names_files(origin) else None
        self.pca = pca
        self.columns = column_names(pca)
        self.rows = round(pca.n_samples_)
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
        return mapped(self._source(), self._scorer, self.k)

    def write_scores(self, path: str | os.PathLike[str]) -> None:
        """The id and label columns, then PC1, PC2, ..., in the format of the path's extension."""
        blocks = scored_blocks(self._source(labelled=True), self._scorer, self.k)
        write_table(checked_output(path, self._origin), score_names(self.pca), blocks)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which also records the columns' roles."""
        self.pca.save(checked_target(path, self._origin))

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

    def _source(self, *, labelled: bool = False) -> Data:
        source = (labelled and self._dataset.labelled) or self._dataset.source
        if isinstance(source, Parts) and source.once:
            raise InputError("The blocks could be read only once. Pass them to pca.transform.")
        return source

    def __str__(self) -> str:
        return summary(self)

    __repr__ = __str__


def _scores(projector: Projector, used: Array | None, block: Source) -> Any:
    return projector(block if used is None else block.take_columns(used))


def _as_lists(values: Array) -> Any:
    finite = np.isfinite(values)
    return (values if finite.all() else np.where(finite, values, np.array(None))).tolist()
