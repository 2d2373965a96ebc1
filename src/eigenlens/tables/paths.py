"""The files that a path, a folder, a glob or a list of those names."""

import glob
import os
import re
from pathlib import Path
from typing import Any

from eigenlens.errors import InputError

_IN_FOLDERS = (".npy", ".parquet", ".pq", ".csv", ".tsv")


def names_files(data: object) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and all(isinstance(each, str | os.PathLike) for each in data)
    return isinstance(data, str | os.PathLike)


def paths_of(data: Any) -> list[Path]:
    """In the order given. Matches of a glob are in the order of their names, 2 before 10."""
    given = data if isinstance(data, list | tuple) else [data]
    return [path for each in given for path in _matches(Path(each).expanduser())]


def _matches(path: Path) -> list[Path]:
    if os.path.isdir(path):
        found = [each for each in path.rglob("*") if _is_table(each.relative_to(path))]
        fault = "holds no .npy, Parquet or CSV file. Open a Zarr or HDF5 array, and pass that"
    elif os.path.exists(path) or not re.search(r"[*?[]", str(path)):
        return [path]
    else:
        found = [Path(each) for each in glob.glob(str(path), recursive=True)]
        fault = "matches no file. Check the pattern, and the folder that it starts from"
    files = sorted(filter(os.path.isfile, found), key=_natural_order)
    if not files:
        raise InputError(f"{str(path)!r} {fault}.")
    return files


def _is_table(path: Path) -> bool:
    """Spark and others keep their own notes under names that start with _ or a dot."""
    hidden = any(part.startswith((".", "_")) for part in path.parts)
    return path.suffix.lower() in _IN_FOLDERS and not hidden


def _natural_order(path: Path) -> list[int | str]:
    runs = re.split(r"([0-9]+)", str(path))
    return [int(run) if at % 2 else run for at, run in enumerate(runs)]
