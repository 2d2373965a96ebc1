"""The estimators for categories and counts: FAMD, MCA and CA."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.indexes import aligned_weights
from eigenlens.diagnostics.dropped_spectrum import dropped_squares
from eigenlens.estimators.decomposer import Decomposer
from eigenlens.io.variables import matched_variables, open_variables
from eigenlens.model import level_statistics
from eigenlens.model.categorical import fit_categorical, in_blocks
from eigenlens.model.fitted import Fitted
from eigenlens.model.level_statistics import Levels, categories_of, levels_of
from eigenlens.model.parameters import Parameters
from eigenlens.support.precision import Array


class _Categorical(Decomposer):
    """What the three have in common. Results are float64, and variances divide by m."""

    _kind: ClassVar[str]
    n_components: float | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        tags.input_tags.positive_only = self._kind == "ca"
        tags.input_tags.categorical = self._kind == "mca"
        tags.input_tags.string = self._kind != "ca"
        return tags

    @property
    def _levels(self) -> Levels:
        return levels_of(self.to_fitted())

    def _training_rows(self, X: Any) -> Any:
        return X  # `_fit` opens it, as it needs the schema too

    def _fit(self, X: Any, sample_weight: object) -> Data:
        raw, schema = open_variables(X, self._kind, getattr(self, "categorical", ()), self.missing)
        weights = aligned_weights(sample_weight, raw)
        parameters = Parameters(self.n_components, missing=self.missing)
        fitted, fit, _ = fit_categorical(self._kind, raw, weights, parameters, schema)
        view = fitted.preprocessed(in_blocks(raw))
        self._fitted = replace(
            fitted, dropped_squares=dropped_squares(fit, None if raw.once else view)
        )
        self._remember_columns(raw.columns, None)
        return view

    def _raw_rows(self, X: object) -> Data:
        fitted = self.to_fitted()
        places = None if self._kind == "ca" else list(categories_of(fitted))
        data = matched_variables(X, fitted.columns, fitted.schema, places)
        if fitted.schema is None:
            self._require_columns(data.columns, "X")
        return in_blocks(data)


class _OfLevels(_Categorical):
    """What FAMD and MCA have in common."""

    _takes_sparse = False

    def __init__(
        self,
        n_components: float | None = None,
        *,
        categorical: str | int | Sequence[str | int] = (),
        missing: str = "impute",
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.categorical = categorical
        self.missing = missing
        self.progress = progress

    @classmethod
    def from_fitted(cls, fitted: Fitted) -> Self:
        """Return an estimator that applies this frozen model."""
        places = tuple(categories_of(fitted))
        named = tuple(fitted.schema.categories) if fitted.schema else places
        return super().from_fitted(fitted).set_params(categorical=named)

    @property
    def levels_(self) -> Array:
        """The name of each level, such as "species=Gentoo", or "sex=(missing)"."""
        return np.array(self._levels.names, object)

    @property
    def level_frequencies_(self) -> Any:
        """The fraction of the training rows that each level has."""
        return self._attribute(self._levels.masses)

    @property
    def level_scores_(self) -> Any:
        """The mean score of each level's rows, with one row for each component."""
        return self._attribute(self._levels.scores)

    @property
    def level_coordinates_(self) -> Any:
        """Each level's mean score over the component's standard deviation."""
        return self._attribute(self._levels.coordinates)

    @property
    def level_contributions_(self) -> Any:
        """The percentage of each component's variance that each level contributes."""
        return self._attribute(self._levels.contributions)

    @property
    def variables_(self) -> Array:
        """The name of each column of the table."""
        return np.array(self.to_fitted().column_names, object)

    @property
    def associations_(self) -> Any:
        """Each variable's r² with each component or, for a category, its η²."""
        return self._attribute(level_statistics.associations(self.to_fitted()))


class FAMD(_OfLevels):
    """Factor analysis of mixed data: PCA of a table of numbers and categories, as in FactoMineR.

    Text, boolean and categorical columns are categories. A level that was not fitted adds nothing
    to its row's scores.

    Parameters
    ----------
    n_components : int, float or None
        A count; an explained variance ratio in (0, 1], for the fewest components that reach it;
        or None for all.
    categorical : names or places of columns
        Columns whose numbers are codes for levels.
    missing : "impute", "drop" or "error"
        "impute" gives a missing number its column's mean, and makes a category's missing cells a
        level. "drop" fits on the complete rows, and gives NaN scores to the others.
    progress : bool
        Show a bar on standard error when a fit or a transform takes over two seconds.

    Examples
    --------
    >>> famd = eigenlens.FAMD(2).fit("examples/penguins.csv")
    >>> famd.explained_variance_ratio_.round(2)
    array([0.47, 0.22])
    """

    __module__ = "eigenlens"  # as pickles name it
    _kind = "famd"

    @property
    def numeric_columns_(self) -> Array:
        """The names of the variables that are numbers."""
        return np.delete(self.variables_, list(categories_of(self.to_fitted())))

    @property
    def correlations_(self) -> Any:
        """The correlation of each of `numeric_columns_` with each component."""
        return self._attribute(level_statistics.correlations(self.to_fitted()))


class MCA(_OfLevels):
    """Multiple correspondence analysis: PCA of a table of categories, as in FactoMineR.

    Every column is a category, and whole numbers are levels. A level that was not fitted adds
    nothing to its row's scores.

    Parameters
    ----------
    n_components : int, float or None
        A count; an explained variance ratio in (0, 1], for the fewest components that reach it;
        or None for all.
    categorical : names or places of columns
        Columns whose fractions are levels too.
    missing : "impute", "drop" or "error"
        "impute" makes a category's missing cells a level. "drop" fits on the complete rows, and
        gives NaN scores to the others.
    progress : bool
        Show a bar on standard error when a fit or a transform takes over two seconds.

    Examples
    --------
    >>> eigenlens.MCA(2).fit("examples/tea.csv").greenacre_ratio_.round(2)
    array([0.41, 0.21])
    """

    __module__ = "eigenlens"
    _kind = "mca"

    @property
    def benzecri_ratio_(self) -> Any:
        """The explained variance ratios with Benzécri's correction, which is the optimistic one."""
        return self._attribute(level_statistics.corrected_ratios(self.to_fitted())[0])

    @property
    def greenacre_ratio_(self) -> Any:
        """The explained variance ratios with Greenacre's adjustment."""
        return self._attribute(level_statistics.corrected_ratios(self.to_fitted())[1])


class CA(_Categorical):
    """Correspondence analysis of a table of counts, dense or sparse, as in FactoMineR.

    Text columns name the rows. The scores are the rows' principal coordinates, and 0 for an empty
    row.

    Parameters
    ----------
    n_components : int, float or None
        A count; a ratio of the inertia in (0, 1], for the fewest components that reach it; or
        None for all.
    missing : "error" or "drop"
        "drop" fits on the complete rows, and gives NaN scores to the others.
    progress : bool
        Show a bar on standard error when a fit or a transform takes over two seconds.

    Examples
    --------
    >>> eigenlens.CA(1).fit([[30, 10], [10, 30]]).column_coordinates_
    array([[ 0.5, -0.5]])
    """

    __module__ = "eigenlens"
    _kind = "ca"

    def __init__(
        self, n_components: float | None = None, *, missing: str = "error", progress: bool = False
    ) -> None:
        self.n_components = n_components
        self.missing = missing
        self.progress = progress

    @property
    def column_masses_(self) -> Any:
        """The fraction of all the counts that each column has."""
        return self._attribute(self._levels.masses)

    @property
    def column_coordinates_(self) -> Any:
        """The principal coordinates of the columns, with one row for each component."""
        return self._attribute(self._levels.coordinates)

    @property
    def column_contributions_(self) -> Any:
        """The percentage of each component's inertia that each column contributes."""
        return self._attribute(self._levels.contributions)
