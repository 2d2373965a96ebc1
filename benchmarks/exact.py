"""The exact answer, by the textbook method in float64, and our distance from it."""

from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import issparse
from scipy.sparse.linalg import aslinearoperator, eigsh

from eigenlens import PCA
from eigenlens.support.precision import Array


class Exact:
    def __init__(
        self, X: Any, k: int | None, scale: str | None = None, weights: Array | None = None
    ) -> None:
        """With no `k`, every variance that is not null."""
        self._single = X.dtype == np.float32
        rows = X.shape[0]
        if issparse(X):
            values = X.astype(float)
            mean = aslinearoperator(np.ones((rows, 1))) @ aslinearoperator(
                values.mean(axis=0)[None]
            )
            self._table = (aslinearoperator(values) - mean) / (rows - 1) ** 0.5
            self.variances = eigsh(self._table.T @ self._table, k, tol=1e-10)[0][::-1]
            return
        weights = np.ones(rows) if weights is None else weights
        self._table = table = X - weights @ X / weights.sum()
        table *= np.sqrt(weights / (weights.sum() - 1))[:, None]
        if scale:
            table /= np.linalg.norm(table, axis=0)
        product = table.T @ table if rows > X.shape[1] else table @ table.T
        top = (len(product) - (k or min(rows - 1, X.shape[1])), len(product) - 1)
        self.variances = eigh(product, eigvals_only=True, subset_by_index=top)[::-1]

    def error(self, variances: Array) -> float:
        """The largest relative error of a variance."""
        variances = np.asarray(variances)[: len(self.variances)]
        return float(np.abs(variances / self.variances[: len(variances)] - 1).max())

    def contract_holds(self, pca: PCA) -> bool:
        variance, residual = (1e-4, 1e-4) if self._single else (1e-8, 1e-6)
        components = pca.components_[: len(self.variances)].astype(float)
        residuals = (self._table.T @ (self._table @ components.T)).T - self.variances[
            : len(components), None
        ] * components
        return bool(
            self.error(pca.explained_variance_) <= variance
            and np.linalg.norm(residuals, axis=1).max() <= residual * self.variances[0]
            and np.abs(components @ components.T - np.eye(len(components))).max() <= variance / 100
        )
