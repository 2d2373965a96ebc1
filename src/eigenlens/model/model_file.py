"""The model file: a zip of JSON and .npy arrays. docs/model-format.md describes it."""

import json
import math
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from eigenlens.engine.imputer import Imputer
from eigenlens.engine.model import Model
from eigenlens.engine.moments import Point
from eigenlens.errors import InputError
from eigenlens.support.limits import MODEL_BYTES, MODEL_JSON_BYTES, require_within
from eigenlens.support.memory import require_memory
from eigenlens.support.precision import DOUBLE, Array

FORMAT = "eigenlens-model"
VERSION = 1
_INDEX = "model.json"


class Stored(NamedTuple):
    model: Model
    notes: dict[str, Any]  # what the estimator keeps beside it: columns, settings, plan and table


def write_model(file: IO[bytes], stored: Stored) -> None:
    model, imputer = stored.model, stored.model.imputer
    index = {
        "format": FORMAT,
        "version": VERSION,
        "width": model.components.shape[1],
        "components": len(model.components),
        "dtype": model.dtype.name,
        "count": float(model.count),
        "ddof": model.ddof,
        "dropped_spread": model.dropped_sdev,
        "filled_cells": model.filled_cells,
        "filling": imputer and {"components": len(imputer.components), "noise": imputer.noise},
        "limits": None if model.limits is None else model.limits.shape[1],
        **stored.notes,
    }
    arrays = {**_arrays("", model), "column_spreads": model.column_sdev}
    if imputer is not None:
        arrays |= _arrays("filling/", imputer)
    if model.limits is not None:
        arrays["limits"] = model.limits
    require_within(MODEL_BYTES, sum(array.nbytes for array in arrays.values()))
    with zipfile.ZipFile(file, "w") as archive:  # its members' dates are fixed, so saves are equal
        archive.writestr(zipfile.ZipInfo(_INDEX), json.dumps(index, indent=1, allow_nan=False))
        for name, array in arrays.items():
            large = array.nbytes > zipfile.ZIP64_LIMIT // 2
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=large) as member:
                np.lib.format.write_array(member, np.ascontiguousarray(array, "<f8"), (1, 0))


def _arrays(prefix: str, part: Model | Imputer) -> dict[str, Array]:
    arrays = {"mean": part.mean.shift, "mean_remainder": part.mean.remainder, "scale": part.scale}
    arrays |= {"axes": part.components, "spreads": part.sdev}
    return {prefix + name: array for name, array in arrays.items()}


def read_model(path: Path) -> Stored:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                index = _index(archive)
                return Stored(_model(archive, index), index)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # zipfile, json and NumPy each let many kinds through
            file.seek(0)
            if file.read(2) != b"PK":
                raise _foreign() from None
            raise damaged(error) from None


def damaged(cause: object) -> InputError:
    return InputError(f"The model file is cut short or damaged ({cause}). Copy or save it again.")


def _foreign() -> InputError:
    return InputError(
        "It is not an eigenlens model file. Give one that PCA.save or `eigenlens analyze --model` "
        "wrote."
    )


def _index(archive: zipfile.ZipFile) -> dict[str, Any]:
    if _INDEX not in archive.namelist():
        raise _foreign()
    members = archive.infolist()
    require_within(MODEL_BYTES, sum(member.file_size for member in members))
    require_within(MODEL_JSON_BYTES, archive.getinfo(_INDEX).file_size)
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("its compression is not deflate")
    with archive.open(_INDEX) as member:
        index = json.loads(member.read(MODEL_JSON_BYTES.most))
    if not isinstance(index, dict) or index.get("format") != FORMAT:
        raise _foreign()
    if _count(index["version"]) > VERSION:
        raise InputError(
            f"It has format version {index['version']}, from a newer eigenlens; this one reads up "
            f"to version {VERSION}. Upgrade eigenlens."
        )
    return index


def _model(archive: zipfile.ZipFile, index: dict[str, Any]) -> Model:
    width = _count(index["width"])

    def shared(prefix: str, count: int) -> tuple[Point, Array, Array, Array]:
        shift, remainder, scale = (
            _array(archive, prefix + name, (width,)) for name in ("mean", "mean_remainder", "scale")
        )
        sdev = _array(archive, prefix + "spreads", (count,))
        if count > width or not (scale > 0).all() or (np.diff(sdev, append=0) > 0).any():
            raise ValueError("its scales or spreads are impossible")
        components = _array(archive, prefix + "axes", (count, width))
        if np.abs(components).max(initial=0) > 1.001:
            raise ValueError("its axes are not of unit length")
        # In some files the first of the two is a training row, which must not be saved again.
        return Point(shift, remainder).canonical(), scale, components, sdev

    imputer = None
    if (notes := index["filling"]) is not None:
        imputer = Imputer.of(
            *shared("filling/", _count(notes["components"])), _size(notes["noise"])
        )
    limits = None
    if index.get("limits") is not None:
        limits = _array(archive, "limits", (3, _count(index["limits"])))
        if not (limits.size and (limits > 0).all() and (np.diff(limits[0]) > 0).all()):
            raise ValueError("its limits are impossible")
    if index["dtype"] not in ("float32", "float64"):
        raise ValueError("its type is unknown")
    model = Model(
        *shared("", _count(index["components"])),
        dropped_sdev=_size(index["dropped_spread"]),
        column_sdev=_array(archive, "column_spreads", (width,)),
        count=_size(index["count"]),
        ddof=_size(index["ddof"]),
        dtype=np.dtype(index["dtype"]),
        imputer=imputer,
        filled_cells=_count(index["filled_cells"]),
        limits=limits,
    )
    if not (width and model.total_sdev and model.count > model.ddof):
        raise ValueError("it describes no variance")
    return model


def _array(archive: zipfile.ZipFile, name: str, shape: tuple[int, ...]) -> Array:
    """Its header is checked before any memory is taken."""
    size = 8 * math.prod(shape)
    if not size < archive.getinfo(f"{name}.npy").file_size < size + 2**16:
        raise ValueError(f"{name} has the wrong size")
    require_memory(size, "The model", "Load it on a larger machine.")
    with archive.open(f"{name}.npy") as member:
        if np.lib.format.read_magic(member) != (1, 0):
            raise ValueError(f"{name} is no .npy array of version 1")
        if np.lib.format.read_array_header_1_0(member) != (shape, False, np.dtype("<f8")):
            raise ValueError(f"{name} has the wrong shape or type")
        member.seek(0)
        array = np.lib.format.read_array(member, allow_pickle=False).astype(DOUBLE, copy=False)
        member.read()  # the checksum is compared at the end
    if not np.isfinite(array).all():
        raise ValueError(f"{name} is not finite")
    return array


def _count(value: object) -> int:
    if type(value) is not int or value < 0:
        raise ValueError(f"{str(value)[:40]} is no count")
    return value


def _size(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value < math.inf:
        raise ValueError(f"{str(value)[:40]} is no size")
    return float(value)
