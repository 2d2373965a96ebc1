"""Columns that cannot shape the components: constant ones, and those that are hardly ever known."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from eigenlens.data.blockwise import viewed
from eigenlens.data.chunked import Data
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.engine.known_cells import Known, known_of
from eigenlens.errors import listed
from eigenlens.estimators.pca import PCA
from eigenlens.io.dataset import Dataset
from eigenlens.support.precision import Array

_ENOUGH_CELLS = (3, 30)  # known in a column: a tenth of the rows, within these bounds
_MUTED = 1e12  # times its size, a divisor under which a column's values count for nothing


class Idle(NamedTuple):
    """Such columns that have missing cells. They are made constant, so that those do not count."""

    values: dict[int, float]  # by the column's place
    scarce: dict[int, int]  # those with too few known cells, and how many they have
    sizes: dict[int, float]  # the largest magnitude in each of these

    def levelled(self, block: Source) -> Source:
        """Return the block with each of these columns at its one value, but in empty rows."""
        if not self.values:
            return block
        columns = block.take_columns(np.arange(block.shape[1])).values
        empty = np.ones(block.shape[0], bool)
        for at, column in enumerate(columns):
            if at not in self.values and empty.any():
                empty &= np.isnan(column[:])
        for at, value in self.values.items():
            columns[at] = np.where(empty, np.nan, value).astype(
                np.result_type(columns[at].dtype, "f4")
            )
        return Source(columns, block.columns.names)

    def view(self, data: Data) -> Data:
        return viewed(data, self.levelled, data.columns) if self.values else data


NONE_IDLE = Idle({}, {}, {})


class IdleFound(Exception):  # noqa: N818
    """It stops a fit, which then starts again without those columns."""

    def __init__(self, idle: Idle) -> None:
        self.idle = idle


def screen(dataset: Dataset, known: Known) -> None:
    """Raise `IdleFound` if a column with missing cells is idle, and the user did not ask for it."""
    source = dataset.source
    if source.density is not None or source.home is not None:
        return
    scarce = known.cells < min(np.clip(known.rows / 10, *_ENOUGH_CELLS), known.rows / 2)
    idle = (known.missing > 0) & (scarce | (known.sdev == 0))
    idle &= ~np.isin(dataset.names, dataset.kept)
    if idle.any() and known.sdev[~idle].any():
        means, few = known.mean.value(), np.flatnonzero(idle & scarce).tolist()
        sizes = np.abs(means) + known.sdev
        values = {at: float(means[at]) for at in np.flatnonzero(idle).tolist()}
        counts = {at: int(known.cells[at]) for at in few}
        raise IdleFound(Idle(values, counts, {at: float(sizes[at]) or 1.0 for at in few}))


def set_aside(
    pca: PCA, dataset: Dataset, idle: Idle, decisions: list[str]
) -> tuple[Array | None, Callable[[Source], Source]]:
    """Take the idle columns out of a fitted model.

    Returns the places of the others, unless all are left, and the map from a block of the dataset
    to the model's columns. A bare array keeps its width, since its columns go by position.
    """
    model, names, notes = pca._fitted, dataset.names, dataset.notes
    pca._table = notes
    if idle.scarce:
        counts = ", ".join(
            f"{names[at]!r} ({count})" for at, count in list(idle.scarce.items())[:6]
        )
        more = f" and {len(idle.scarce) - 6:,} more" * (len(idle.scarce) > 6)
        option = " (--include overrides)" * (notes is not None)
        decisions.append(
            f"Set aside, with too few known cells to be placed: {counts}{more}{option}."
        )
    flat = [at for at in np.flatnonzero(model.column_sdev == 0).tolist() if at not in idle.scarce]
    constant = [] if notes is None else [at for at in flat if names[at] not in dataset.kept]
    if constant and (pca.robust or len(dataset.supplementary)):  # they may vary in the other rows
        chosen = partial(_selected, NONE_IDLE, np.array(constant))
        varies = known_of(viewed(dataset.source, chosen, Columns(len(constant))), None).sdev > 0
        constant = np.array(constant)[~varies].tolist()
    if left := [names[at] for at in sorted({*flat} - {*constant}) if names[at] not in dataset.kept]:
        decisions.append(f"Constant in the fitted rows, and so without effect: {listed(left)}.")
    if notes is None and idle.scarce:
        scale = model.scale.copy()
        scale[list(idle.sizes)] = _MUTED * np.array(list(idle.sizes.values()))
        pca._adopt((replace(model, scale=scale), pca.plan_), None)
    if notes is None or not (constant or idle.scarce):
        return None, idle.levelled

    means, scarce = model.mean.value(), [names[at] for at in idle.scarce]
    values = {names[at]: float(means[at]) for at in constant}
    used = np.delete(np.arange(len(names)), [*constant, *idle.scarce])
    columns = Columns(len(used), tuple(names[at] for at in used))
    decisions[:] = [each for each in decisions if not each.startswith("Analysed: ")]
    if values:
        decisions.append(f"Set aside as constant: {listed(values)} (--include overrides).")
    decisions.append(f"Analysed: {listed(columns.names or (), 12)} (--exclude overrides).")
    pca._adopt((model.of_columns(used), pca.plan_), None)
    pca.n_features_in_, pca._columns = columns.width, columns
    order = [name for name in notes.order if name not in {*scarce}]
    pca._table = replace(notes, constants=values, ignored=[*notes.ignored, *scarce], order=order)
    if not isinstance(pca.scale, str | None):
        pca.scale = model.scale[used]
    return used, partial(_selected, idle if idle.values.keys() & {*used} else NONE_IDLE, used)


def _selected(idle: Idle, used: Array, block: Source) -> Source:
    return idle.levelled(block).take_columns(used)
