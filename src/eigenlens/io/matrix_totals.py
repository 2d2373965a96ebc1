"""A row of totals in a matrix, which is looked for only if a row at its ends stands out."""

from dataclasses import replace

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.dense import Source
from eigenlens.io.dataset import Dataset
from eigenlens.io.places import Place, placed, reduced
from eigenlens.io.totals import Ends, edge_rows, find_totals, judged_columns
from eigenlens.support.messages import Decision
from eigenlens.support.precision import DOUBLE, Array

_SAMPLE = 256  # rows


def without_totals(dataset: Dataset, decisions: list[Decision]) -> Dataset:
    data = dataset.source
    if data.once or data.picture or dataset.grid or data.home is not None or not _stands_out(data):
        return dataset
    with np.errstate(all="ignore"):
        totals = find_totals(reduced(data, (), _ends, Ends.merged), lambda _: [])
    decisions += totals.decisions
    if not (dropped := [edge.place for edge in totals.rows]):
        return dataset
    index = dataset.index
    if index is not None:
        index = index[1:] if totals.is_first else index[: -len(dropped)]
    return replace(dataset, source=placed(data, dropped), index=index)


def _stands_out(data: Data) -> bool:
    """Return whether the first or last row exceeds its neighbours in most columns, as sums do."""
    blocks = data.outer_blocks()
    if not blocks:
        return False
    first, last = blocks[0], blocks[-1]
    if first.shape[0] <= _SAMPLE:
        return True
    cells = np.abs(_judged(first, slice(0, _SAMPLE)))
    edges = np.vstack([cells[:1], np.abs(_judged(last, slice(last.shape[0] - 1, None)))])
    return bool(
        (2 * (edges > np.fmax.reduce(cells[1:])).sum(axis=1) > (edges > 0).sum(axis=1)).any()
    )


def _judged(block: Source, rows: slice = slice(None)) -> Array:
    sides = judged_columns(block.shape[1])
    return np.hstack([block.cells(rows, side) for side in sides], dtype=DOUBLE)


def _ends(block: Source, place: Place) -> Ends:
    cells = _judged(block)
    known = ~np.isnan(cells)
    sums, counts = cells.sum(axis=0, where=known), known.sum(axis=0)
    text = [column for column in block.labels.values() if str(column.dtype) == "String"]
    return Ends.of(cells[edge_rows(len(cells))], sums, counts, len(cells), place, text[:1])
