"""A fitted PCA: a few frozen fields, from which everything else is derived."""

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from eigenlens.engine.imputer import NO_NOISE, Filling
from eigenlens.engine.moments import Point
from eigenlens.engine.rank_rules import Shares
from eigenlens.engine.rank_target import goal_of
from eigenlens.errors import InputError
from eigenlens.support.precision import CONTRACTS, Array, DType, norm


@dataclass(frozen=True, eq=False)
class Model:
    """It holds standard deviations, which stay in range where variances would not."""

    mean: Point
    scale: Array  # the divisor of each column
    axes: Array  # k by d, orthonormal
    spreads: Array  # the standard deviation along each axis; exactly 0 for a null one
    dropped_spread: float  # the root of the variance in all other directions together
    column_spreads: Array  # the standard deviation of each scaled column
    count: float  # rows, or the sum of their weights
    ddof: float
    dtype: DType  # of the results
    filling: Filling | None = None  # what filled the training rows' gaps, if they had any
    filled_cells: int = 0
    limits: Array | None = None  # lines of alpha, and of its limits for T² and Q

    @property
    def total_spread(self) -> float:
        return norm(np.append(self.spreads, self.dropped_spread))

    @property
    def ratios(self) -> Array:
        return np.square(self.spreads / self.total_spread)

    @property
    def loadings(self) -> Array:
        return np.multiply(self.axes, self.spreads[:, None])

    @property
    def shares(self) -> Shares:
        """What the rules for k need, of a model that has dropped nothing."""
        shares = Shares.of(self.spreads, self.column_spreads, self.count)
        if self.dropped_spread or (self.scale == self.scale[0]).all():
            return shares
        return shares._replace(axes=self.axes[np.ix_(self.spreads > 0, self.column_spreads > 0)])

    @property
    def dropped_share(self) -> float:
        return (self.dropped_spread / self.total_spread) ** 2

    @property
    def noise_spread(self) -> float:
        """The standard deviation in each dropped direction, were they all alike."""
        kept, columns = self.axes.shape
        return self.dropped_spread / (columns - kept) ** 0.5 if kept < columns else 0.0

    def gap_filling(self) -> Filling:
        """With no variance dropped, the last axis stands for the noise, which loses nothing."""
        if self.filling is not None:
            return self.filling
        real = self.spreads[self.spreads > 0]
        noise = self.noise_spread
        if len(real) == self.axes.shape[1]:
            noise = real[-1]
        elif len(real):
            noise = max(noise, NO_NOISE[self.dtype] * real[-1])
        return Filling.of(self.mean, self.scale, self.axes, self.spreads, float(noise))

    def of_columns(self, columns: Array) -> "Model":
        """Without the other columns, which must be constant."""
        own = np.flatnonzero(np.abs(self.axes[:, columns]).max(axis=1) > 0)
        return replace(
            self,
            **_chosen(self, columns) | {"axes": self.axes[np.ix_(own, columns)]},
            spreads=self.spreads[own],
            column_spreads=self.column_spreads[columns],
            filling=self.filling and replace(self.filling, **_chosen(self.filling, columns)),
        )

    def count_for(self, k_or_share: float) -> int:
        """How many components that asks for: one more than there are, where they are too few."""
        kept, columns = self.axes.shape
        if k_or_share is None or isinstance(k_or_share, str):
            raise InputError(f"truncate takes a count or a share of variance, not {k_or_share!r}.")
        if isinstance(k_or_share, Integral) and k_or_share > kept:
            return kept + 1
        goal = goal_of(k_or_share, (math.ceil(self.count), columns), columns)
        if goal.rule is not None or (goal.share and not kept):
            return kept + 1 if self.dropped_spread else int(np.count_nonzero(self.spreads))
        return goal.needed(self.ratios, 1.0, CONTRACTS[self.dtype])

    def truncated(self, count: int) -> "Model":
        return replace(
            self,
            axes=self.axes[:count].copy(),
            spreads=self.spreads[:count].copy(),
            dropped_spread=norm(np.append(self.spreads[count:], self.dropped_spread)),
            limits=None if self.spreads[count:].any() else self.limits,
        )


def _chosen(part: Model | Filling, columns: Array) -> dict[str, Any]:
    mean = Point(*(each[columns] for each in part.mean))
    return {"mean": mean, "scale": part.scale[columns], "axes": part.axes.take(columns, axis=1)}
