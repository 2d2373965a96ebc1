"""Blocks of labelled rows into the formats that have named columns."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import chain
from typing import IO, Any

import numpy as np
import polars as pl

from eigenlens.errors import InputError
from eigenlens.io.cells import as_inert_text, as_text
from eigenlens.io.table import distinct_names
from eigenlens.support.ahead import mapped_ahead
from eigenlens.support.drafts import scratch_folder
from eigenlens.support.forks import require_polars_threads
from eigenlens.support.precision import Array

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's own limits


def write_frames(
    file: IO[bytes],
    suffix: str,
    names: list[str],
    blocks: Iterable[tuple[Mapping[str, pl.Series], Array]],
) -> None:
    is_csv = suffix in (".csv", ".tsv")

    @cache
    def titles(*labels: str) -> list[str]:
        every = [*names, *labels]  # a label may be called PC1 too, and then gives way
        if is_csv:
            every = as_inert_text(pl.Series(every, dtype=pl.String)).to_list()
        return distinct_names(every)

    frames = (_frame(labels, numbers, titles(*labels), is_csv) for labels, numbers in blocks)
    if suffix == ".xlsx":
        _write_sheet(file, frames)
    elif is_csv or suffix in (".jsonl", ".ndjson"):
        require_polars_threads()
        _write_text(file, suffix, frames)
    else:
        _write_columns(file, suffix, frames)


def _frame(
    labels: Mapping[str, pl.Series], numbers: Array, titles: list[str], is_csv: bool
) -> pl.DataFrame:
    if labels:
        require_polars_threads()
    columns = [as_inert_text(each) if is_csv else each for each in labels.values()]
    width = len(titles) - len(columns)
    frame = pl.DataFrame(
        numbers, titles[:width], orient="row", nan_to_null=bool(np.isnan(numbers).any())
    )
    if not columns:
        return frame
    return pl.DataFrame([*map(pl.Series.alias, columns, titles[width:]), *frame])


def _write_text(file: IO[bytes], suffix: str, frames: Iterable[pl.DataFrame]) -> None:
    def text_of(numbered: tuple[int, pl.DataFrame]) -> bytes:
        at, frame = numbered
        buffer = io.BytesIO()  # given a gzip file, Polars would write past its compression
        if suffix in (".csv", ".tsv"):
            separator = "," if suffix == ".csv" else "\t"
            frame.write_csv(buffer, separator=separator, include_header=not at)
        else:
            columns = [as_text(each) if each.dtype == pl.Binary else each for each in frame]
            pl.DataFrame(columns).write_ndjson(buffer)
        return buffer.getvalue()

    for text in mapped_ahead(text_of, enumerate(frames)):  # Polars formats a block on one core
        file.write(text)


def _write_columns(file: IO[bytes], suffix: str, frames: Iterator[pl.DataFrame]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def table_of(frame: pl.DataFrame) -> Any:
        """Return categories as text, as Arrow's cannot change from one block to the next."""
        coded = (pl.Categorical, pl.Enum)
        return pl.DataFrame(
            [as_text(each) if each.dtype in coded else each for each in frame]
        ).to_arrow()

    tables = map(table_of, frames)
    first = next(tables)
    if suffix in (".parquet", ".pq"):
        writer = pq.ParquetWriter(file, first.schema, use_dictionary=False)
    else:
        writer = pa.ipc.new_file(file, first.schema)
    with writer:
        for table in chain([first], tables):
            try:
                alike = table if table.schema == first.schema else table.cast(first.schema)
            except pa.ArrowException as error:
                raise InputError(
                    f"A label's type changes between files ({error}). Write CSV instead."
                ) from None
            writer.write_table(alike)


def _write_sheet(file: IO[bytes], frames: Iterable[pl.DataFrame]) -> None:
    """Write an Excel workbook. Text goes into text cells, which Excel never runs."""
    import xlsxwriter

    packed = io.BytesIO()
    with scratch_folder() as scratch:
        options = {"constant_memory": True, "tmpdir": str(scratch), "use_zip64": True}
        workbook = xlsxwriter.Workbook(packed, options)
        sheet, row = workbook.add_worksheet(), 0
        try:
            for frame in frames:
                if row + frame.height + (not row) > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
                    raise _too_much(f"{_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns")
                cells = pl.DataFrame(
                    [each if _fits_a_float(each) else as_text(each) for each in frame]
                )
                for values in chain([frame.columns] * (not row), cells.iter_rows()):
                    _write_row(sheet, row, values)
                    row += 1
        except BaseException:
            sheet.row_data_fh.close()
            raise
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    file.write(packed.getvalue())


def _fits_a_float(column: pl.Series) -> bool:
    """Return whether Excel's 15 digits hold a column's numbers. A long id may exceed them."""
    if column.dtype.is_integer():
        return bool((column.cast(pl.Float64).abs() < 1e15).all())
    return column.dtype.is_float()


def _write_row(sheet: Any, row: int, values: Iterable[Any]) -> None:
    for column, value in enumerate(values):
        if isinstance(value, str):
            if len(value) > _SHEET_CHARACTERS:
                raise _too_much(f"{_SHEET_CHARACTERS:,} characters in a cell")
            if value.startswith("<r>") and value.endswith("</r>"):  # the library's own rich text
                sheet.write_rich_string(row, column, value[:1], value[1:2], value[2:])
            else:
                sheet.write_string(row, column, value)
        elif value is not None and math.isfinite(value):
            sheet.write_number(row, column, value)


def _too_much(limit: str) -> InputError:
    return InputError(f"An Excel sheet holds at most {limit}. Write CSV or Parquet instead.")
