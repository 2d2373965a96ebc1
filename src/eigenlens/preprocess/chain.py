"""A list of steps: read it from the user's words, learn it, and apply it to any table."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import cast

import numpy as np

from eigenlens.data.chunked import ChunkedSource, D, Data, Seam
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.errors import InputError, NonFiniteError, StepError, listed, quoted
from eigenlens.preprocess.step import Step, Training, step_types
from eigenlens.support.messages import Option
from eigenlens.support.precision import Array, result_type

Steps = tuple[Step, ...]


def step_words(preprocess: object) -> str:
    """Return a name, a list of names or None as one string, with commas between the steps."""
    if preprocess is None:
        return ""
    given = [preprocess] if isinstance(preprocess, str) else preprocess
    if not isinstance(given, list | tuple) or not all(isinstance(each, str) for each in given):
        raise InputError(
            Option("preprocess"),
            f' takes the names of steps, such as "log-cpm,top:500"; got {repr(preprocess)[:60]}.',
        )
    return ",".join(filter(None, "".join(",".join(given).lower().split()).split(",")))


def parse(preprocess: object) -> Steps:
    """Return the steps that the user names, which have yet to be learned."""
    words = step_words(preprocess)
    return tuple(map(_parsed, words.split(","))) if words else ()


def _parsed(word: str) -> Step:
    kind, colon, argument = word.partition(":")
    types = {kind: each for kind, each in sorted(step_types().items()) if each.usage is not None}
    if kind not in types:
        known = listed([f"{kind}{each.usage}" for kind, each in types.items()], len(types))
        raise InputError(Option("preprocess"), f" has no step {quoted(word[:40])}. Use {known}.")
    try:
        return types[kind].parsed(argument if colon else None)
    except ValueError as error:
        raise InputError(
            f"The step {quoted(word[:40])} is not valid: {error}. Write {kind}{types[kind].usage}."
        ) from None


def learn(
    steps: Sequence[Step],
    data: D,
    sample_weight: object = None,
    missing: str = "error",
    seams: Sequence[Seam] = (),
) -> tuple[Steps, D]:
    """Return the steps as learned from the rows that have weight, and the table after them."""
    if data.once:
        refuse_first_pass(steps)
    done = []
    for at, step in enumerate(steps):
        done.append(step.learned(Training(data, sample_weight, missing == "drop")))
        data = through(done[-1:], data, missing, seams[at:])
    return tuple(done), data


def refuse_first_pass(steps: Sequence[Step]) -> None:
    for step in steps:
        if step.needs_pass:
            raise InputError(
                f"The step {step.kind!r} reads all the rows before it changes any, and a stream "
                "is read only once. Give an array, a list of blocks or a path."
            )


def through(
    steps: Sequence[Step], table: D, missing: str = "error", seams: Sequence[Seam] = ()
) -> D:
    """Return the table after the steps, with the same rows and labels.

    One in parts is changed a block at a time, as it is read. `seams`, one for each step, join it
    to the rows of an earlier call.
    """
    data: Data = table
    for at, step in enumerate(steps):
        columns, change = step.columns_after(data.columns), partial(_changed, step, missing)
        seam = seams[at] if seams else Seam()
        if isinstance(data, ChunkedSource):
            view = data.with_previous(change, seam) if step.uses_previous else data.through(change)
            view.columns, view.picture = columns, data.picture if columns == data.columns else None
            view.dtype = data.dtype if step.kept is not None else result_type(data.dtype)
            view.density = step.density_after(data)
            data = view
        elif step.uses_previous:
            data, seam.last = change(data, seam.first), data.last_row() or seam.first
        else:
            data = change(data)
    return cast(D, data)


def _changed(step: Step, missing: str, block: Source, *previous: Source | None) -> Source:
    if block.dtype.kind == "f" and block.shape[0] and (step.across_row or step.uses_previous):
        _require_known(step, block, missing)
    columns = step.columns_after(block.columns)
    after = step(block, *previous, *[missing] * step.takes_missing)
    after.columns = columns
    after.labels, after.index, after.home = dict(block.labels), block.index, block.home
    after.picture = block.picture if columns == block.columns else None
    after.blank = after.blank or block.blank
    return after


def _require_known(step: Step, block: Source, missing: str) -> None:
    """Name a cell that is not finite, before the step spreads it to other cells."""
    allowed = missing == "drop" if step.across_row else missing != "error"
    try:
        block.require_finite(allow_nan=allowed)
    except NonFiniteError as fault:
        if not (step.across_row and np.isnan(fault.value)):
            raise
        problem = (
            f"is missing (NaN), and the step {step.kind!r} needs the whole row. Leave such rows "
            "out with ",
            Option("missing", "drop"),
            ", or fill the cell in.",
        )
        raise StepError(fault.row, fault.column, fault.column_name, problem) from None


def columns_after(steps: Sequence[Step], columns: Columns) -> Columns:
    return reduce(lambda columns, step: step.columns_after(columns), steps, columns)


def kept_columns(steps: Sequence[Step], width: int) -> Array:
    """Return the index in the table of each column that is left after the steps."""
    places = np.arange(width)
    for step in steps:
        places = places if step.kept is None else places[step.kept]
    return places


def share_a_unit(steps: Sequence[Step]) -> bool:
    """Return whether the columns after the steps share a unit, so that they need no scaling."""
    return any(step.shares_unit for step in steps)
