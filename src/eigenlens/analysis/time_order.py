"""Steps such as diff take each row from the one before, so dated rows must run forwards."""

from functools import partial
from typing import cast

import numpy as np

from eigenlens.data.chunked import D
from eigenlens.data.dense import Source
from eigenlens.errors import InputError, quoted
from eigenlens.preprocess.chain import Steps
from eigenlens.support.messages import Option

_YEAR, _CLOCK_CHANGE = 365 * 86400, 3600  # seconds


def in_time_order(steps: Steps, data: D) -> D:
    """Return the data, whose blocks raise as they are read if their dates do not suit the steps."""
    kind = next((step.kind for step in steps if step.uses_previous), None)
    return cast(D, data.through(partial(_forwards, kind), data.columns)) if kind else data


def _forwards(kind: str, block: Source) -> Source:
    """Return the block, unless it has dates and every column of them turns back."""
    if not block.labels:
        return block
    import polars as pl

    from eigenlens.io.cells import as_text
    from eigenlens.io.column_names import is_year_name
    from eigenlens.io.dates import seconds_of

    faults = []
    for name, cells in block.labels.items():
        if (cells := pl.Series(cells, strict=False)).dtype.is_nested():
            continue
        texts = as_text(cells).str.strip_chars().replace("", None).drop_nulls()
        seconds = seconds_of(texts)
        if seconds is None and is_year_name(name):
            seconds = texts.cast(pl.Float64, strict=False).to_numpy() * _YEAR
        if seconds is not None:
            back = np.flatnonzero(np.diff(seconds) < -_CLOCK_CHANGE).tolist()
            if not back:
                return block
            faults.append((name, texts[back[0]], texts[back[0] + 1]))
    if not faults:
        return block
    name, before, after = faults[0]
    raise InputError(
        f"The step {kind!r} needs the oldest row first, and in {quoted(name)}, {quoted(after)} "
        f"follows {quoted(before)}. Sort the rows by date and, where several series are stacked, "
        "give each its own column. To take the rows as they stand, use ",
        Option("exclude", name),
        ".",
    )
