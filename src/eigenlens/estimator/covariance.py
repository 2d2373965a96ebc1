"""The covariance matrix on its own."""

import numpy as np

from eigenlens.arrays import as_source
from eigenlens.estimator.base import checked_ddof
from eigenlens.memory import require_memory
from eigenlens.moments import measure
from eigenlens.precision import Array, result_type
from eigenlens.weights import Weights


def covariance(X: object, ddof: float = 1, *, sample_weight: object = None) -> Array:
    """The covariance matrix of the columns of `X`, dividing by m - `ddof`.

    It stays right far from zero. A weight counts repeats of its row.
    """
    source = as_source(X)
    rows, columns = source.shape
    weights = Weights.of(sample_weight, rows)
    divisor = weights.divisor(checked_ddof(ddof), rows)
    require_memory(
        32 * columns**2,
        f"The covariance matrix of {columns:,} columns",
        "Choose fewer columns. PCA itself does not need this matrix on wide data.",
    )
    moments = measure(source, weights, result_type(source.dtype), pairs=True)
    assert moments.scatter is not None
    matrix = moments.scatter / divisor
    with np.errstate(over="ignore"):
        matrix = moments.in_data_units(moments.in_data_units(matrix).T)
        return ((matrix + matrix.T) / 2).astype(result_type(source.dtype), copy=False)
