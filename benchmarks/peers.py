"""The peers. Each fits the data and returns its k variances, dividing by m - 1."""

from collections.abc import Callable
from functools import partial

import faiss
import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from benchmarks.jobs import Job
from eigenlens.precision import Array

Contender = Callable[[], Array]

_MOST_COVARIANCE_COLUMNS = 20_000  # beyond this, scikit-learn's d × d matrices exhaust memory


def peers(job: Job, X: Array) -> dict[str, Contender]:
    rows, columns = X.shape
    solvers = ["full", "arpack", "randomized"]
    if columns <= _MOST_COVARIANCE_COLUMNS:
        solvers.append("covariance_eigh")
    fits = {f"sklearn {solver}": partial(_sklearn, solver) for solver in solvers}
    fits["faiss"] = _faiss

    def run(fit: Callable[[Array, int], Array]) -> Array:
        if job.scale is None:
            return fit(X, job.k)
        return fit(StandardScaler().fit_transform(X), job.k) * ((rows - 1) / rows)

    return {name: partial(run, fit) for name, fit in fits.items()}


def _sklearn(solver: str, X: Array, k: int) -> Array:
    return PCA(k, svd_solver=solver, random_state=0).fit(X).explained_variance_


def _faiss(X: Array, k: int) -> Array:
    rows, columns = X.shape
    pca = faiss.PCAMatrix(columns, k)
    pca.max_points_per_d = rows  # it would otherwise train on a sample
    pca.train(np.ascontiguousarray(X, np.float32))
    return faiss.vector_to_array(pca.eigenvalues)[:k] / (rows - 1)  # they are sums of squares
