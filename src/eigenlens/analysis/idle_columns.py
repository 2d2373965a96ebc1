"""Idle columns, which the fit leaves out: constant ones, and those that are almost all missing."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.engine.known_cells import Known, known_of
from eigenlens.errors import listed, quoted
from eigenlens.io.dataset import Dataset
from eigenlens.model.fitted import Fitted
from eigenlens.preprocess.chain import Steps
from eigenlens.preprocess.constants import DropConstants
from eigenlens.preprocess.empty import DropEmpty
from eigenlens.support.messages import Decision, Option, withdraw
from eigenlens.support.precision import Array
from eigenlens.support.text import joined

_ENOUGH_CELLS = (3, 30)  # known in a column: a tenth of the rows, within these bounds


class Idle(NamedTuple):
    """Idle columns with missing values. They are made constant, so that nothing is imputed."""

    values: dict[int, float]  # the constant for each, by column index
    scarce: dict[int, int]  # those with too few known cells, and how many they have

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
        levelled = Source(columns, block.columns.names)
        levelled.blank = block.blank
        return levelled

    def view(self, data: Data) -> Data:
        return data.through(self.levelled, data.columns) if self.values else data


NONE_IDLE = Idle({}, {})


class IdleFound(Exception):  # noqa: N818
    """The signal to restart a fit without its idle columns."""

    def __init__(self, idle: Idle) -> None:
        self.idle = idle


def screen(dataset: Dataset, known: Known, *, only_empty: bool = False) -> None:
    """Raise `IdleFound` if a column with missing cells is idle, and the user did not ask for it."""
    source = dataset.source
    if source.density is not None or source.home is not None:
        return
    scarce = known.cells < min(np.clip(known.rows / 10, *_ENOUGH_CELLS), known.rows / 2)
    idle = known.cells == 0 if only_empty else (known.missing > 0) & (scarce | (known.sdev == 0))
    idle &= ~np.isin(dataset.names, dataset.kept)
    if idle.any() and known.sdev[~idle].any():
        means = known.mean.value()
        values = {at: float(means[at]) for at in np.flatnonzero(idle).tolist()}
        raise IdleFound(Idle(values, {at: int(known.cells[at]) for at in values if scarce[at]}))


def starts_incomplete(data: Data) -> bool:
    """Return whether the first rows lack a value, as they must if a column is empty."""
    return not (data.once or next(data.map(Source.starts_finite), True))


def empty_columns(dataset: Dataset) -> list[int]:
    """Return the indices of the columns that have no value."""
    try:
        if starts_incomplete(dataset.source):
            screen(dataset, known_of(dataset.source, None), only_empty=True)
    except IdleFound as found:
        return list(found.idle.scarce)
    return []


def left_out_as_empty(names: list[str]) -> Decision:
    return Decision("empty", f"Left out as empty: {listed(names)}", columns=tuple(names))


def set_aside(
    fitted: Fitted, dataset: Dataset, idle: Idle, decisions: list[Decision]
) -> tuple[Fitted, Array | None, Callable[[Source], Source] | None]:
    """Return the model without its idle columns, the others' indices, and their selector.

    A bare array keeps its constant columns, which do no harm and hold its others in place.
    """
    model, names, schema = fitted.model, dataset.names, fitted.schema
    include = () if schema is None else (Option("include"),)
    if empty := [names[at] for at, count in idle.scarce.items() if not count]:
        decisions.append(left_out_as_empty(empty))
    if few := {names[at]: count for at, count in idle.scarce.items() if count}:
        counts = joined([f"{quoted(name)} ({count})" for name, count in few.items()], 7)
        text = f"Set aside, with too few observed values: {counts}"
        decisions.append(Decision("scarce", text, include, tuple(few)))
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
    if not (constant or idle.scarce):
        return fitted, None, idle.levelled if idle.values else None

    means = model.mean.value()
    read = [name for at, name in enumerate(names) if at not in idle.scarce]
    step = DropConstants(read, {names[at]: float(means[at]) for at in constant})
    steps: Steps = (step,) if constant else ()
    used = np.delete(np.arange(len(names)), [*constant, *idle.scarce])
    analysed = tuple(names[at] for at in used)
    withdraw(decisions, "analysed")
    if schema is not None:
        decisions += _left(tuple(step.values), analysed)
    if schema is None or fitted.steps:  # new rows keep their width
        dropped = (DropEmpty(len(names), list(idle.scarce)),) if idle.scarce else ()
        steps = (*fitted.steps, *dropped, *steps)
    else:
        ignored = [*schema.ignored, *step.values, *(names[at] for at in idle.scarce)]
        columns = Columns(len(used), analysed)
        fitted = replace(fitted, columns=columns, schema=replace(schema, ignored=ignored))
    parameters = fitted.parameters
    if not isinstance(parameters.scale, str | None):
        parameters = parameters._replace(scale=model.scale[used])
    return (
        replace(fitted, parameters=parameters, model=model.of_columns(used), steps=steps),
        used,
        partial(_selected, idle if idle.values.keys() & {*used} else NONE_IDLE, used),
    )


def constant_step(dataset: Dataset, decisions: list[Decision]) -> DropConstants | None:
    """Return the step that sets a table's constant columns aside, for a fit that cannot tell."""
    source, names = dataset.source, dataset.names
    if dataset.schema is None or source.once or source.density is not None or source.home:
        return None
    known = known_of(source, None)
    flat = (known.sdev == 0) & (known.cells > 0) & ~np.isin(names, dataset.kept)
    if flat.all() or not flat.any():
        return None
    means = known.mean.value()
    step = DropConstants(list(names), {names[at]: float(means[at]) for at in np.flatnonzero(flat)})
    withdraw(decisions, "analysed")
    decisions += _left(tuple(step.values), tuple(names[at] for at in step.kept))
    return step


def _left(constant: tuple[str, ...], analysed: tuple[str, ...]) -> Iterator[Decision]:
    if constant:
        text = f"Set aside as constant: {listed(constant)}"
        yield Decision("constant", text, (Option("include"),), constant)
    yield Decision("analysed", f"Analysed: {listed(analysed, 12)}", (Option("exclude"),), analysed)


def _selected(idle: Idle, used: Array, block: Source) -> Source:
    return idle.levelled(block).take_columns(used)
