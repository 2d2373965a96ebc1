"""Steps such as diff take each row from the one before, so dated rows must run forwards."""

from functools import partial
from typing import Any, cast

import numpy as np

from eigenlens.data.chunked import ChunkedSource, D, Seam
from eigenlens.data.dense import Source
from eigenlens.errors import InputError, quoted
from eigenlens.preprocess.chain import Steps
from eigenlens.support.messages import Option
from eigenlens.support.precision import Array

_YEAR, _CLOCK_CHANGE = 365 * 86400, 3600  # seconds
_JOIN_ROWS = 100  # on each side of a join: enough to tell days from months, and to pass a gap


def in_time_order(steps: Steps, data: D) -> D:
    """Return the data, whose blocks raise as they are read if their dates do not suit the steps."""
    kind = next((step.kind for step in steps if step.uses_previous), None)
    if kind is None:
        return data
    if isinstance(data, ChunkedSource) and data.labels:
        return cast(D, data.with_previous(partial(_forwards, kind), Seam(end=_last_rows)))
    return cast(D, data.through(partial(_forwards, kind), data.columns))


def _last_rows(block: Source) -> Source:
    """Return the labels of a block's last rows, without their cells."""
    end = Source(np.empty((0, 0)))
    end.labels = _texts(block, slice(-_JOIN_ROWS, None))
    return end


def _forwards(kind: str, block: Source, previous: Source | None = None) -> Source:
    """Return the block, unless its dates turn back, within it or from the block before."""
    texts = _texts(block, slice(None))
    _require_order(kind, texts, "Sort the rows by date")
    if previous is not None:
        joined = {
            name: before.clone().append(texts[name].head(_JOIN_ROWS))
            for name, before in previous.labels.items()
            if name in texts
        }
        _require_order(
            kind, joined, "Give the files or parts oldest first, sort their rows by date"
        )
    return block


def _texts(block: Source, rows: slice) -> dict[str, Any]:
    if not block.labels:
        return {}
    import polars as pl

    from eigenlens.io.cells import as_text

    columns = {name: pl.Series(cells, strict=False)[rows] for name, cells in block.labels.items()}
    return {
        name: as_text(cells).str.strip_chars().replace("", None)
        for name, cells in columns.items()
        if not cells.dtype.is_nested()
    }


def _require_order(kind: str, texts: dict[str, Any], advice: str) -> None:
    """Raise at a row where a column of dates turns back, and none goes forward."""
    texts = {name: cells.forward_fill() for name, cells in texts.items()}
    steps = {name: found for name in texts if (found := _steps(name, texts[name])) is not None}
    if not steps:
        return
    every = np.array(list(steps.values()))
    back = (every < -_CLOCK_CHANGE) & ~(every > 0).any(axis=0)
    if not back.any():
        return
    row = int(back.any(axis=0).argmax())
    name = list(steps)[back[:, row].argmax()]
    before, after = texts[name][row : row + 2]
    raise InputError(
        f"The step {kind!r} needs the oldest row first, and in {quoted(name)}, {quoted(after)} "
        f"follows {quoted(before)}. {advice} and, where several series are stacked, give each its "
        "own column. To take a table's rows as they stand, use ",
        Option("exclude", name),
        " and leave out any other dates too" * (len(steps) > 1) + ".",
    )


def _steps(name: str, texts: Any) -> Array | None:
    """Return the seconds from each row to the next, if the texts are dates or years."""
    from eigenlens.io.column_names import is_year_name
    from eigenlens.io.dates import readings_of

    readings = readings_of(texts)
    if not readings and is_year_name(name):
        readings = [texts.cast(float, strict=False).to_numpy() * _YEAR]
    # Where 01/02/2020 could be read either way, the reading that turns back least is taken.
    return min(map(np.diff, readings), key=lambda steps: (steps < 0).sum(), default=None)
