"""Find a correlation or covariance matrix in a table, as papers and programs lay one out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.diagnostics.overview import texts_of
from eigenlens.errors import InputError, quoted
from eigenlens.io.dataset import Dataset
from eigenlens.support.messages import Option
from eigenlens.support.precision import Array

_BESIDE = 3  # columns beside the matrix, such as the means and standard deviations
_ROUNDING = 0.0101  # of a correlation that is printed with two decimals
_ASYMMETRY = 0.05  # of the size of the correlations, in a matrix that is recognised unasked
_CORNER = 12  # rows that show most tables to be no such matrix


class Symmetric(NamedTuple):
    matrix: Array
    names: list[str]
    beside: list[str]  # the table's other columns
    is_evident: bool  # it could hardly be anything else

    @property
    def kind(self) -> str:
        return "correlation" if _are_ones(self.matrix.diagonal()) else "covariance"


def evident_kind(dataset: Dataset) -> str | None:
    """Return "correlation" or "covariance" if the table is evidently such a matrix."""
    source = dataset.source
    width, rows = source.columns.width, source.likely_rows or 0
    if source.once or source.density is not None or not width / 2 <= rows <= 2 * width:
        return None
    if width > 4 * _CORNER and not _starts_symmetric(next(source.map(_corner))):
        return None
    if not width - _BESIDE <= source.count_rows() <= width + 1:
        return None
    try:
        found = symmetric_in(dataset)
    except InputError:
        return None
    return found.kind if found.is_evident else None


def symmetric_in(dataset: Dataset) -> Symmetric:
    """Return the matrix that the table holds, or raise an error that says why it holds none."""

    def read(block: Source) -> tuple[Array, list[str | None]]:
        texts = texts_of(block, np.arange(block.shape[0]), [dataset.id or ""])
        return block.read(Origin()), [*texts.get(dataset.id or "", ())]

    blocks = list((dataset.labelled or dataset.source).map(read))
    cells, names = np.concatenate([each for each, _ in blocks]), dataset.names
    ids = [(id or "").strip() for _, own in blocks for id in own]
    if len(set(ids)) < len(ids) or all(map(str.isdigit, ids)):
        ids = []
    if sorted(ids) == sorted(names):
        places = {id: at for at, id in enumerate(ids)}
        cells, ids = cells[[places[name] for name in names]], names
    elif len(ids) > 1 and ids[:-1] == names[1:]:  # a triangle without its one empty row
        cells, ids = np.vstack([np.full(len(names), np.nan), cells]), [names[0], *ids]
    elif len(ids) > 1 and ids[1:] == names[:-1]:
        cells, ids = np.vstack([cells, np.full(len(names), np.nan)]), [*ids, names[-1]]
    faults = []
    for columns in _layouts(cells):
        square = np.where(columns < 0, np.nan, cells[:, columns])
        own = ids or [names[at] if at >= 0 else "unnamed" for at in columns]
        try:
            matrix, is_evident = _completed(square, own)
        except InputError as fault:
            faults.append(fault)
            continue
        beside = [names[at] for at in np.setdiff1d(np.arange(len(names)), columns)]
        return Symmetric(matrix, own, beside, is_evident and (len(own) > 2 or not beside))
    if faults and len(cells) == len(names):
        raise faults[0]
    raise InputError(
        f"A correlation or covariance matrix is square, and this table has {len(cells):,} rows "
        f"and {len(names):,} columns of numbers. If its rows are examples, leave ",
        Option("covariance"),
        " out; if some columns are no part of the matrix, name them with ",
        Option("exclude"),
        ".",
    )


def _layouts(cells: Array) -> Iterator[Array]:
    """Yield each run of columns that could be the matrix. -1 is a triangle's one empty column."""
    size, width = cells.shape
    every = np.arange(width)
    if 1 < size <= width <= size + _BESIDE:
        yield from (every[:size], every[-size:])[: 1 + (width > size)]
    if 1 < size <= width + 1 <= size + _BESIDE:
        for run in (every[: size - 1], every[1 - size :]):
            for columns in (np.append(run, -1), np.append(-1, run)):
                if np.isnan(cells[columns >= 0, run]).all():
                    yield columns


def _completed(square: Array, names: list[str]) -> tuple[Array, bool]:
    """Return the whole matrix, from both triangles or one, and whether it is evidently one."""

    def refuse(faults: Array, problem: str) -> None:
        if faults.any():
            row, column = np.argwhere(faults)[0]
            raise InputError(
                "This is no correlation or covariance matrix: the entry for "
                f"{quoted(names[row])} and {quoted(names[column])} {problem}. Correct it or, if "
                "the rows are examples, leave ",
                Option("covariance"),
                " out.",
            )

    is_diagonal = np.eye(len(square), dtype=bool)
    has_diagonal, is_evident = not np.isnan(square.diagonal()).all(), True
    square = np.where(is_diagonal & (not has_diagonal), 1.0, square)
    for half in (np.triu_indices(len(square), 1), np.tril_indices(len(square), -1)):
        if not square[half].any() and square.T[half].any():  # as np.tril leaves it
            square[half] = np.nan
            is_evident = _are_ones(square.diagonal())  # or else it may be a Cholesky factor
    square = np.where(np.isnan(square), square.T, square)
    refuse(~np.isfinite(square), "is missing or infinite")
    refuse(is_diagonal & (square <= 0), "is a variance, and must be above 0")
    sdev = np.sqrt(square.diagonal())
    links = np.where(is_diagonal, 0, square / sdev / sdev[:, None])
    is_evident &= bool(0 < np.linalg.norm(links) >= np.linalg.norm(links - links.T) / _ASYMMETRY)
    # Rows far from zero have entries that are all alike, and so nearly symmetric.
    is_evident &= bool(np.std(links - links.T) <= links[~is_diagonal].std() / 2)
    refuse(np.abs(links - links.T) > _ROUNDING, "differs on the two sides of the diagonal")
    refuse(np.abs(links) > 1 + _ROUNDING, "gives a correlation beyond ±1")
    matrix = square / 2 + square.T / 2
    if is_evident and not has_diagonal:  # distances from 0 to 1 are printed in the same way
        is_evident = bool(links.min() < 0 or np.linalg.eigvalsh(matrix)[0] > 0)
    return matrix, is_evident


def _are_ones(values: Array) -> bool:
    return bool(np.allclose(values, 1, rtol=0, atol=1e-6))


def _corner(block: Source) -> Array:
    return block.cells(slice(0, _CORNER), slice(0, _CORNER + _BESIDE)).astype(float)


def _starts_symmetric(corner: Array) -> bool:
    """Return whether a table's corner could be that of a matrix, or of a triangle."""
    squares = (corner[:, at : at + len(corner)] for at in range(_BESIDE + 1))
    with np.errstate(all="ignore"):
        return not all(map(_is_lopsided, squares))


def _is_lopsided(square: Array) -> bool:
    sdev = np.sqrt(np.abs(square.diagonal()))
    differ = np.abs(square - square.T) > _ROUNDING * sdev * sdev[:, None]
    return bool((differ & (square != 0) & (square.T != 0)).any() or not sdev.all())
