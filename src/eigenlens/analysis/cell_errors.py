"""Errors about a cell, reworded in the terms of the user's table."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from eigenlens.data.columns import Columns
from eigenlens.errors import CellError, InputError, NonFiniteError, quoted
from eigenlens.support.messages import Option


@contextmanager
def naming_cells(columns: Columns, transposed: bool, examples: Any = None) -> Iterator[None]:
    """Count a faulty cell's row from 1, and name its column among those of the raw table."""
    try:
        yield
    except CellError as fault:
        # After a step that selects columns, the fault's index is no longer that of the table.
        places = {columns.name(at): at for at in range(columns.width)}
        places |= {f"column 'x{at}'": at for at in range(columns.width) if not columns.names}
        at = places.get(fault.column_name, fault.column)
        name = quoted(f"x{at}" if columns.names is None else columns.names[at])
        place = f"{'Example' if transposed else 'Data row'} {fault.row + 1:,}"
        if fault.column_name or isinstance(fault, NonFiniteError):
            place = f"{name} of {place.lower()}" if transposed else f"{place} of column {name}"
        elif examples is not None:  # so that it can be excluded by name
            place += f", the column {quoted(examples[fault.row])},"
        within = f" in {fault.within}" * bool(fault.within)
        raise InputError(f"{place}{within} ", *_problem(fault)) from None


def _problem(fault: CellError) -> tuple[object, ...]:
    """Return what is wrong with the cell, and the options of `analyze` that would help."""
    if not isinstance(fault, NonFiniteError):
        return fault.problem
    if not math.isnan(fault.value):
        return "is infinite. Correct the cell, or have it imputed with ", Option("na", "inf"), "."
    impute, drop = Option("missing", "impute"), Option("missing", "drop")
    return (
        "is missing. Impute missing values with ",
        impute,
        ", or leave their rows out with ",
        drop,
        ".",
    )
