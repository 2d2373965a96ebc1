"""A fitted table: its model, and how its rows and columns took part."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.dense import Source
from eigenlens.engine.known_cells import Known
from eigenlens.engine.model import Model
from eigenlens.engine.standard_units import filled
from eigenlens.methods.settings import Settings
from eigenlens.model.fitted import Fitted
from eigenlens.support.precision import Array

DEFAULT_SHARE = 0.95
EIGENVALUE_SIDE = 500  # up to which all the variances are found unasked


class Decomposition(NamedTuple):
    fitted: Fitted
    widest: Model  # with at least as many components
    data: Data
    used: Array | None  # the dataset's columns that the model has, if not all
    select: Callable[[Source], Source] | None  # from a block of the dataset to those, if needed
    weights: Array | None  # of the fit: 0 for a supplementary row, or one that was set aside
    rows: int  # that took part, those set aside too
    set_aside: int
    evidence: float  # the number of unweighted, complete rows that the fitted ones are worth
    rules: dict[str, int]  # the k of the rule that chose it
    capped: bool
    product: Array | None  # this and the rest are as in `Fit`
    known: Known | None
    coverage: float

    @property
    def model(self) -> Model:
        return self.fitted.model

    @property
    def to_model_columns(self) -> Callable[[Source], Source]:
        return self.select or _unchanged

    @property
    def prepare(self) -> Callable[[Source], Source]:
        """The map from a block of the dataset to its rows in the model's columns, imputed."""
        return partial(_prepared, self.model, self.to_model_columns)

    def in_dataset(self, columns: Array) -> Array:
        """Return the places in the dataset of some of the model's columns."""
        return columns if self.used is None else self.used[columns]

    def selected(self) -> Data:
        """Return the model's columns of the table, with their missing cells."""
        if self.select is None:
            return self.data
        return self.data.through(self.select, self.fitted.columns)

    def settings(self) -> Settings:
        """Return the settings of another fit of `selected()`."""
        settings = self.fitted.parameters.settings(self.fitted.columns)
        return settings._replace(
            n_components=len(self.model.sdev),
            impute=settings.impute and self.known is not None,
            skip_empty=True,
            resampled=True,
            robust=False,
        )

    @property
    def imputed(self) -> dict[str, int]:
        """The number of cells that were imputed in each column that had any."""
        if self.known is None:
            return {}
        names = self.fitted.column_names
        counts = self.known.missing[self.in_dataset(np.arange(len(names)))].tolist()
        return {name: count for name, count in zip(names, counts, strict=True) if count}


def _unchanged(block: Source) -> Source:
    return block


def _prepared(model: Model, select: Callable[[Source], Source], block: Source) -> Source:
    return select(block) if model.imputer is None else filled(model, select(block))
