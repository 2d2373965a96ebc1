"""`covariance=ROWS`: the input is a correlation or covariance matrix, and there are no rows."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from eigenlens.analysis.symmetric import evident_kind, symmetric_in
from eigenlens.diagnostics.covariance_matrix import CovarianceMatrix, needs_rows
from eigenlens.errors import InputError, listed
from eigenlens.io.dataset import Dataset
from eigenlens.io.schema import Schema
from eigenlens.methods.correlations import correlation_matrix
from eigenlens.support.messages import Decision, Option, withdraw

_NEED_ROWS = (
    *("weight", "supplementary_rows", "robust", "bootstrap", "scores", "model", "scheduler"),
    *("metadata", "preprocess", "pca"),
)
_NEED_CELLS = (Option("k", "cv"), Option("scale", "range"), Option("scale", "mad"))
_ROUNDING = 1e-9  # of an eigenvalue of a correlation matrix


def check_covariance(rows: object, given: Mapping[str, Any]) -> None:
    """Refuse a bad number of rows, and any of the `given` options that needs the rows."""
    if not isinstance(rows, Integral) or not (int(rows) == 0 or int(rows) > 2):
        raise InputError(
            Option("covariance"),
            f" takes the number of rows that the matrix came from, at least 3, not {rows!r}.",
        )
    for name, value in given.items() if rows else ():
        if name in _NEED_ROWS:
            raise needs_rows(Option(name))
        if isinstance(value, str) and Option(name, value) in _NEED_CELLS:
            raise needs_rows(Option(name, value))


def refuse_matrix(dataset: Dataset) -> None:
    """Raise if the table is a correlation or covariance matrix, whose rows are no examples."""
    if kind := evident_kind(dataset):
        raise InputError(
            f"This is a {kind} matrix, not a table of examples. Give the number of rows that it "
            "came from, as in ",
            Option("covariance", 200),
            ". If its rows are examples after all, use ",
            Option("covariance", 0),
            ".",
        )


def of_matrix(dataset: Dataset, rows: int, decisions: list[Decision]) -> Dataset:
    """Return the dataset of the rows whose matrix the table holds."""
    found = symmetric_in(dataset)
    names = found.names
    values = np.linalg.eigvalsh(correlation_matrix(found.matrix))
    if (rank := int(np.count_nonzero(values > 0.01 * len(values) ** 0.5))) >= rows:
        raise InputError(
            f"The matrix has a rank of {rank:,} or more, which {rows:,} rows cannot give. Give ",
            Option("covariance"),
            " the number of rows that it came from, and not its own size.",
        )
    withdraw(decisions, "id", "empty", "analysed")
    text = f"The input is the {found.kind} matrix of {rows:,} rows, so there are no scores"
    decisions.append(Decision("covariance", text, (Option("covariance", rows),), asked=True))
    if found.beside:
        text = f"Left out, as they are not part of the matrix: {listed(found.beside)}"
        decisions.append(Decision("beside", text, columns=tuple(found.beside)))
    if values[0] < -_ROUNDING:
        text = (
            f"The correlations have a negative eigenvalue ({values[0]:.2g}), which rounding, "
            "pairwise deletion or a misprint can cause. Only positive ones count towards the "
            "explained variance"
        )
        decisions.append(Decision("doubt" if values[0] < -0.1 else "indefinite", text))
    # A bare covariance matrix is left unscaled, as the bare array that it came from would be.
    bare = dataset.schema is None and found.kind == "covariance"
    return Dataset(CovarianceMatrix(found.matrix, names, rows), names, None if bare else Schema())
