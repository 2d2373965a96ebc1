"""Small dense factorisations. Vectors are rows throughout."""

import numpy as np

from eigenlens.precision import Array


def descending_eigh(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues, largest first, and eigenvectors. Only the lower triangle is read."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors.T[::-1]


def graded_eigh(matrix: Array) -> tuple[Array, Array]:
    """`descending_eigh` for a product whose columns differ widely in size.

    `eigh` loses eigenvalues under 1e-16 of the largest. The SVD of a square root, taken with
    the sizes divided out, loses only those under 1e-32.
    """
    sizes = np.sqrt(np.maximum(matrix.diagonal(), 0.0))
    divisors = np.where(sizes > 0, sizes, 1.0)
    values, vectors = descending_eigh(matrix / divisors / divisors[:, None])
    root = np.sqrt(np.maximum(values, 0.0))[:, None] * vectors * sizes
    _, singular_values, vectors = np.linalg.svd(root)
    return singular_values**2, vectors


def orthonormalise(rows: Array) -> Array:
    """Gram-Schmidt, in order, on rows that are far from dependent."""
    while True:
        products = rows @ rows.T
        lengths = np.sqrt(products.diagonal())
        factor = np.linalg.cholesky(products / lengths / lengths[:, None])
        rows = (np.linalg.inv(factor) / lengths) @ rows
        if factor.diagonal().min(initial=1.0) > 0.9:  # else rounding grew: go round again
            return rows


def extend_basis(basis: Array, candidates: Array, random: np.random.Generator) -> Array:
    """Orthonormal rows, orthogonal to `basis`, that span what is new in `candidates`.

    Random directions stand in for candidates that bring nothing new.
    """
    rows = candidates - (candidates @ basis.T) @ basis
    while True:
        rows = np.linalg.qr(rows.T)[0].T
        rows = rows - (rows @ basis.T) @ basis
        products = rows @ rows.T
        if products.trace() > len(rows) - 0.25:  # the projection took almost nothing away
            return orthonormalise(rows)
        spent = products.diagonal() < 1e-6
        rows[spent] = random.standard_normal((int(spent.sum()), rows.shape[1]))
