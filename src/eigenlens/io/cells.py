"""Columns of any type as text."""

import polars as pl

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary, pl.Object):
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    return column.cast(pl.String)


def as_inert_text(column: pl.Series) -> pl.Series:
    """Return a column as text, with an apostrophe before what a spreadsheet would run."""
    text = as_text(column)
    runs = text.str.contains(_FORMULA).fill_null(False)
    if not runs.any():
        return text
    number = text.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    return ("'" + text).zip_with(runs & ~number, text).alias(column.name)
