"""A fitted table: its model, and which of its rows and columns were used."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.dense import Source
from eigenlens.engine.known_cells import Known
from eigenlens.engine.model import Model
from eigenlens.engine.standard_units import imputed_block
from eigenlens.methods.settings import Settings
from eigenlens.model.fitted import Fitted
from eigenlens.support.precision import Array

if TYPE_CHECKING:
    from eigenlens.diagnostics.feature_space import KernelFindings

DEFAULT_SHARE = 0.95
EIGENVALUE_SIDE = 500  # rows or columns, up to which all the eigenvalues are computed by default


class Decomposition(NamedTuple):
    fitted: Fitted
    widest: Model  # before truncation to k components
    data: Data
    weights: Array | None  # of the fit: 0 for a supplementary row, or one that was set aside
    rows: int  # used in the fit, including those set aside
    effective_rows: float  # the effective sample size, given weights and missing values
    rules: dict[str, int]  # the k of the rule that chose it
    product: Array | None  # as in `Fit`, as are `known` and `coverage`
    solver: str  # that formed the product
    used: Array | None = None  # the dataset's columns that the model has, if not all
    select: Callable[[Source], Source] | None = None  # takes those columns from a block, if needed
    set_aside: int = 0
    capped: bool = False
    known: Known | None = None
    coverage: float = 1.0
    borrowed: bool = False  # the model was fitted elsewhere, and is not fitted again
    new_rows: bool = False  # the data is not what it was fitted on
    filled: Mapping[str, int] | None = None  # cells by column, where a step has imputed them
    principal: "Decomposition | None" = None  # the PCA that sparse components stand in for
    kernel: "KernelFindings | None" = None  # `select` then gives a kernel's scores

    @property
    def is_pca(self) -> bool:
        """Whether the rules for k, KMO, the bootstrap and a robust fit apply."""
        return self.fitted.kind == "pca"

    @property
    def model(self) -> Model:
        return self.fitted.model

    @property
    def to_model_columns(self) -> Callable[[Source], Source]:
        return self.select or _unchanged

    @property
    def prepare(self) -> Callable[[Source], Source]:
        """The function that takes the model's columns from a block, and imputes them."""
        return partial(_prepared, self.model, self.to_model_columns)

    def in_dataset(self, columns: Array) -> Array:
        """Return the dataset's indices of the given columns of the model."""
        return columns if self.used is None else self.used[columns]

    def selected(self) -> Data:
        """Return the model's columns of the table, without imputation."""
        if self.select is None:
            return self.data
        return self.data.through(self.select, self.fitted.model_columns)

    def settings(self) -> Settings:
        """Return the settings for a refit of `selected()`."""
        settings = self.fitted.parameters.settings(self.fitted.model_columns)
        return settings._replace(
            n_components=len(self.model.sdev),
            scale=settings.scale if self.is_pca else self.model.scale,
            impute=settings.impute and self.known is not None,
            skip_empty=True,
            resampled=True,
            robust=False,
        )

    @property
    def imputed(self) -> dict[str, int]:
        """The number of cells that were imputed in each column that had any."""
        if self.known is None:
            return dict(self.filled or {})
        names = self.fitted.model_names
        counts = self.known.missing[self.in_dataset(np.arange(len(names)))].tolist()
        return {name: count for name, count in zip(names, counts, strict=True) if count}


def _unchanged(block: Source) -> Source:
    return block


def _prepared(model: Model, select: Callable[[Source], Source], block: Source) -> Source:
    return select(block) if model.imputer is None else imputed_block(model, select(block))
