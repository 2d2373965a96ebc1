"""Write a table whole or not at all, in the format that its extension names."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np

from eigenlens.errors import InputError
from eigenlens.precision import Array
from eigenlens.tables.paths import names_files, paths_of
from eigenlens.tables.table import distinct_names

if TYPE_CHECKING:
    import polars as pl

_FORMATS = (".csv", ".tsv", ".parquet", ".npy")
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"


class Rows(NamedTuple):
    labels: Mapping[str, "pl.Series"]
    numbers: Array


def checked_output(path: str | os.PathLike[str], data: object = None) -> Path:
    """Refuse a bad output path before any work is done. `data` may name the input files."""
    output = Path(path).expanduser()
    if output.suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot write {str(output)!r}: end its name with {', '.join(_FORMATS)}.")
    if not output.parent.is_dir():
        raise InputError(f"Cannot write {str(output)!r}: its folder does not exist. Create it.")
    inputs = paths_of(data) if names_files(data) and output.exists() else []
    if any(each.exists() and output.samefile(each) for each in inputs):
        raise InputError(f"{str(output)!r} is an input file. Choose another name for the output.")
    return output


def write_table(path: Path, names: list[str], blocks: Iterable[Rows]) -> None:
    """Label columns, then numbers, a block at a time. A .npy file holds the numbers alone."""
    target = path.resolve()
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    suffix = path.suffix.lower()
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            if suffix == ".npy":
                _write_npy(file, blocks)
            elif suffix == ".parquet":
                _write_parquet(file, (_frame(names, each, False) for each in blocks), draft.parent)
            else:
                for at, block in enumerate(blocks):
                    _frame(names, block, True).write_csv(
                        file, separator="\t" if suffix == ".tsv" else ",", include_header=at == 0
                    )
        draft.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {str(path)!r}: {error.strerror or error}. Choose another place."
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def _write_npy(file: IO[bytes], blocks: Iterable[Rows]) -> None:
    """NumPy pads a header, so that it can be written again with more rows."""
    header: dict[str, object] = {}
    rows = 0
    for _, numbers in blocks:
        if not header:
            header = np.lib.format.header_data_from_array_1_0(numbers) | {"fortran_order": False}
            np.lib.format.write_array_header_1_0(file, header)
        file.write(np.ascontiguousarray(numbers, str(header["descr"])).data)
        rows += len(numbers)
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, header | {"shape": (rows, numbers.shape[1])})


def _write_parquet(file: IO[bytes], frames: Iterable["pl.DataFrame"], folder: Path) -> None:
    """Polars cannot append to a file, but can stream many into one."""
    import polars as pl

    with tempfile.TemporaryDirectory(prefix=".", suffix=".part", dir=folder) as scratch:
        scans = []
        for at, frame in enumerate(frames):
            frame.write_ipc(Path(scratch, f"{at}.arrow"))
            scans.append(pl.scan_ipc(Path(scratch, f"{at}.arrow"), glob=False))
        pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(file)


def _frame(names: list[str], block: Rows, as_text: bool) -> "pl.DataFrame":
    import polars as pl

    columns = list(block.labels.values())
    titles = distinct_names([*names, *block.labels])[len(names) :]  # a label may be called PC1 too
    if as_text:
        titles = distinct_names(_as_inert_text(pl.Series(titles, dtype=pl.String)))
        columns = [_as_inert_text(column.cast(pl.String)) for column in columns]
    frame = pl.from_numpy(block.numbers, schema=names, orient="row").fill_nan(None)
    return pl.DataFrame([*map(pl.Series.alias, columns, titles), *frame])


def _as_inert_text(text: "pl.Series") -> "pl.Series":
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    import polars as pl

    number = text.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    return ("'" + text).zip_with(text.str.contains(_FORMULA).fill_null(False) & ~number, text)
