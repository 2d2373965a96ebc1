"""A fitted PCA: a few frozen fields, from which everything else is derived."""

from dataclasses import dataclass, replace

import numpy as np

from eigenlens.moments import Point
from eigenlens.precision import Array, DType, norm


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

    @property
    def total_spread(self) -> float:
        return norm(np.append(self.spreads, self.dropped_spread))

    @property
    def ratios(self) -> Array:
        return np.square(self.spreads / self.total_spread)

    @property
    def noise_spread(self) -> float:
        """The standard deviation in each dropped direction, were they all alike."""
        kept, columns = self.axes.shape
        return self.dropped_spread / (columns - kept) ** 0.5 if kept < columns else 0.0

    def truncated(self, count: int) -> "Model":
        return replace(
            self,
            axes=self.axes[:count].copy(),
            spreads=self.spreads[:count].copy(),
            dropped_spread=norm(np.append(self.spreads[count:], self.dropped_spread)),
        )
