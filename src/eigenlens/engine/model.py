"""A fitted PCA: a few frozen fields, from which everything else is derived."""

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from eigenlens.engine.imputer import NO_NOISE, Imputer
from eigenlens.engine.moments import Point
from eigenlens.engine.rank_rules import VarianceRatios
from eigenlens.engine.rank_target import rank_target
from eigenlens.errors import InputError
from eigenlens.support.precision import CONTRACTS, Array, DType, norm


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted PCA. It holds standard deviations, which stay in range where variances overflow."""

    mean: Point
    scale: Array  # the divisor of each column
    components: Array  # k by d, orthonormal
    sdev: Array  # the standard deviation of each component; exactly 0 beyond the rank
    dropped_sdev: float  # the root of the variance in all other directions together
    column_sdev: Array  # the standard deviation of each scaled column
    count: float  # rows, or the sum of their weights
    ddof: float
    dtype: DType  # of the results
    imputer: Imputer | None = None  # the model that imputed the training rows, if any needed it
    n_imputed: int = 0

    @property
    def total_sdev(self) -> float:
        return norm(np.append(self.sdev, self.dropped_sdev))

    @property
    def ratios(self) -> Array:
        return np.square(self.sdev / self.total_sdev)

    @property
    def loadings(self) -> Array:
        return np.multiply(self.components, self.sdev[:, None])

    # These five differ in a `SparseModel`, whose components are not orthogonal.

    @property
    def score_weights(self) -> Array:
        """Centred, scaled rows times the transpose of this are their scores."""
        return self.components

    @property
    def score_patterns(self) -> Array:
        """Scores times this are the centred, scaled rows that they reconstruct."""
        return self.components

    @property
    def score_ratios(self) -> Array:
        """The variance of each component's scores, over the total."""
        return self.ratios

    @property
    def score_covariances(self) -> Array:
        """The covariance of each scaled column with each component's standardised scores."""
        return self.loadings

    @property
    def subspace(self) -> "Model":
        """The principal axes within the span of the components, which define T² and Q."""
        return self

    @property
    def shares(self) -> VarianceRatios:
        """The spectrum as the rules for k take it. It is complete only if nothing was dropped."""
        shares = VarianceRatios.of(self.sdev, self.column_sdev, self.count)
        if self.dropped_sdev or (self.scale == self.scale[0]).all():
            return shares
        components, live = self.components[: len(shares.ratios)], self.column_sdev > 0
        return shares._replace(components=components if live.all() else components[:, live])

    @property
    def dropped_ratio(self) -> float:
        return (self.dropped_sdev / self.total_sdev) ** 2

    @property
    def noise_sdev(self) -> float:
        """The standard deviation in each dropped direction, were they all alike."""
        kept, columns = self.components.shape
        return self.dropped_sdev / (columns - kept) ** 0.5 if kept < columns else 0.0

    def any_imputer(self) -> Imputer:
        """Return the fit's own imputer, or else one from the probabilistic PCA model."""
        if self.imputer is not None:
            return self.imputer
        if self.subspace is not self:
            return self.subspace.any_imputer()
        real = self.sdev[self.sdev > 0]
        noise = self.noise_sdev
        if len(real) == self.components.shape[1]:
            noise = real[-1]  # at full rank, the last component serves as the noise
        elif len(real):
            noise = max(noise, NO_NOISE[self.dtype] * real[-1])
        return Imputer.of(self.mean, self.scale, self.components, self.sdev, float(noise))

    def of_columns(self, columns: Array) -> "Model":
        """Return the model of these columns alone. The others must be constant."""
        own = np.flatnonzero(np.abs(self.components[:, columns]).max(axis=1) > 0)
        return replace(
            self,
            **_chosen(self, columns) | {"components": self.components[np.ix_(own, columns)]},
            sdev=self.sdev[own],
            column_sdev=self.column_sdev[columns],
            imputer=self.imputer and replace(self.imputer, **_chosen(self.imputer, columns)),
        )

    def count_for(self, k_or_share: float) -> int:
        """Return how many components a count or variance ratio needs, or k + 1 if over k."""
        kept, columns = self.components.shape
        if k_or_share is None or isinstance(k_or_share, str):
            raise InputError(f"truncate takes a count or a variance ratio, not {k_or_share!r}.")
        if isinstance(k_or_share, Integral) and k_or_share > kept:
            return kept + 1
        target = rank_target(k_or_share, (math.ceil(self.count), columns), columns)
        if target.rule is not None or (target.share and not kept):
            return kept + 1 if self.dropped_sdev else int(np.count_nonzero(self.sdev))
        return target.needed(self.ratios, 1.0, CONTRACTS[self.dtype])

    def truncated(self, count: int) -> "Model":
        return replace(
            self,
            components=self.components[:count].copy(),
            sdev=self.sdev[:count].copy(),
            dropped_sdev=norm(np.append(self.sdev[count:], self.dropped_sdev)),
        )


def _chosen(part: Model | Imputer, columns: Array) -> dict[str, Any]:
    mean = Point(*(each[columns] for each in part.mean))
    return {
        "mean": mean,
        "scale": part.scale[columns],
        "components": part.components.take(columns, axis=1),
    }
