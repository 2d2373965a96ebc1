"""Write a table whole or not at all, in the format that its extension names."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from eigenlens.errors import InputError
from eigenlens.precision import Array
from eigenlens.tables.table import distinct_names

if TYPE_CHECKING:
    import polars as pl

_FORMATS = (".csv", ".tsv", ".parquet", ".npy")
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"


def checked_output(path: str | os.PathLike[str], data: object = None) -> Path:
    """Refuse a bad output path before any work is done. `data` may be the input's path."""
    output = Path(path).expanduser()
    if output.suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot write {str(output)!r}: end its name with {', '.join(_FORMATS)}.")
    if not output.parent.is_dir():
        raise InputError(f"Cannot write {str(output)!r}: its folder does not exist. Create it.")
    if isinstance(data, str | os.PathLike) and output.exists():
        source = Path(data).expanduser()
        if source.exists() and output.samefile(source):
            raise InputError(
                f"{str(output)!r} is the input file. Choose another name for the output."
            )
    return output


def write_table(
    path: Path, labels: Mapping[str, "pl.Series"], names: list[str], numbers: Array
) -> None:
    """Label columns, then numbers. A .npy file holds the numbers alone."""
    target = path.resolve()
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            _write(file, path.suffix.lower(), labels, names, numbers)
        draft.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {str(path)!r}: {error.strerror or error}. Choose another place."
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def _write(
    file: IO[bytes],
    suffix: str,
    labels: Mapping[str, "pl.Series"],
    names: list[str],
    numbers: Array,
) -> None:
    if suffix == ".npy":
        np.save(file, numbers)
        return
    import polars as pl

    columns = list(labels.values())
    titles = distinct_names([*names, *labels])[len(names) :]  # a label may be called PC1 too
    if suffix != ".parquet":
        titles = distinct_names(_as_inert_text(pl.Series(titles, dtype=pl.String)))
        columns = [_as_inert_text(column.cast(pl.String)) for column in columns]
    frame = pl.from_numpy(numbers, schema=names, orient="row").fill_nan(None)
    frame = pl.DataFrame([*map(pl.Series.alias, columns, titles), *frame])
    if suffix == ".parquet":
        frame.write_parquet(file)
    else:
        frame.write_csv(file, separator="\t" if suffix == ".tsv" else ",")


def _as_inert_text(text: "pl.Series") -> "pl.Series":
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    import polars as pl

    number = text.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    return ("'" + text).zip_with(text.str.contains(_FORMULA).fill_null(False) & ~number, text)
