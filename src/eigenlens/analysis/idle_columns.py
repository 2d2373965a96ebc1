"""Idle columns, which the fit leaves out: constant ones, and those that are almost all missing."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.engine.known_cells import Known, known_of
from eigenlens.errors import listed
from eigenlens.io.dataset import Dataset
from eigenlens.model.fitted import Fitted
from eigenlens.preprocess.constants import DropConstants
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import Array
from eigenlens.support.text import joined

_ENOUGH_CELLS = (3, 30)  # known in a column: a tenth of the rows, within these bounds
_MUTED = 1e12  # times a column's magnitude: a divisor that makes its values negligible


class Idle(NamedTuple):
    """Idle columns with missing values. They are made constant, so that nothing is imputed."""

    values: dict[int, float]  # the constant for each, by column index
    scarce: dict[int, int]  # those with too few known cells, and how many they have
    sizes: dict[int, float]  # the largest magnitude in each of these

    def levelled(self, block: Source) -> Source:
        """Return the block with each idle column set to its constant, except in empty rows."""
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
        return data.through(self.levelled, data.columns) if self.values else data


NONE_IDLE = Idle({}, {}, {})


class IdleFound(Exception):  # noqa: N818
    """The signal to restart a fit without its idle columns."""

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
    fitted: Fitted, dataset: Dataset, idle: Idle, decisions: list[Decision]
) -> tuple[Fitted, Array | None, Callable[[Source], Source] | None]:
    """Return the model without its idle columns, the others' indices, and their selector.

    A bare array keeps its width, since its columns go by position.
    """
    model, names, schema = fitted.model, dataset.names, fitted.schema
    include = () if schema is None else (Option("include"),)
    scarce = tuple(names[at] for at in idle.scarce)
    if scarce:
        counts = joined([f"{names[at]!r} ({count})" for at, count in idle.scarce.items()], 7)
        text = f"Set aside, with too few known cells to be placed: {counts}"
        decisions.append(Decision("scarce", text, include, scarce))
    flat = np.flatnonzero(model.column_sdev == 0).tolist()
    flat = [at for at in flat if at not in idle.scarce and names[at] not in dataset.kept]
    constant = [] if schema is None else flat
    if constant and (fitted.parameters.robust or len(dataset.supplementary)):
        chosen = partial(_selected, NONE_IDLE, np.array(constant))  # they may vary in other rows
        varies = known_of(dataset.source.through(chosen, Columns(len(constant))), None).sdev > 0
        constant = np.array(constant)[~varies].tolist()
    if left := tuple(names[at] for at in sorted({*flat} - {*constant})):
        text = f"Constant in the fitted rows, and so without effect: {listed(left)}"
        decisions.append(Decision("constant", text, (), left))
    if schema is None or not (constant or scarce):
        scale = model.scale.copy()
        scale[list(idle.sizes)] = _MUTED * np.array(list(idle.sizes.values()))
        muted = replace(fitted, model=replace(model, scale=scale))
        return muted, None, idle.levelled if idle.values else None

    means = model.mean.value()
    read = [name for at, name in enumerate(names) if at not in idle.scarce]
    step = DropConstants(read, {names[at]: float(means[at]) for at in constant})
    used = np.delete(np.arange(len(names)), [*constant, *idle.scarce])
    analysed = tuple(names[at] for at in used)
    decisions[:] = [each for each in decisions if each.kind != "analysed"]
    if constant:
        text = f"Set aside as constant: {listed(step.values)}"
        decisions.append(Decision("constant", text, include, tuple(step.values)))
    text = f"Analysed: {listed(analysed, 12)}"
    decisions.append(Decision("analysed", text, (Option("exclude"),), analysed))
    parameters = fitted.parameters
    if not isinstance(parameters.scale, str | None):
        parameters = parameters._replace(scale=model.scale[used])
    fitted = replace(
        fitted,
        parameters=parameters,
        columns=Columns(len(used), analysed),
        model=model.of_columns(used),
        schema=replace(schema, ignored=[*schema.ignored, *step.values, *scarce]),
        steps=(step,) if constant else (),
    )
    return (
        fitted,
        used,
        partial(_selected, idle if idle.values.keys() & {*used} else NONE_IDLE, used),
    )


def _selected(idle: Idle, used: Array, block: Source) -> Source:
    return idle.levelled(block).take_columns(used)
