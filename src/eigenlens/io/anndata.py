"""AnnData, in memory or in its .h5ad files: `var_names` name the columns, and `obs` the rows.

Files are read with h5py alone, since importing anndata would hold pandas to its versions.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eigenlens.data.chunked import Data, naming
from eigenlens.data.columns import Columns
from eigenlens.errors import InputError, MissingExtraError, listed, quoted
from eigenlens.io.annotated import Stored, annotated, stacked
from eigenlens.io.matrices import checked_sparse, readable
from eigenlens.io.paths import Input
from eigenlens.io.table import by_name, distinct_names
from eigenlens.io.user_frames import of_frame
from eigenlens.support.memory import require_memory
from eigenlens.support.messages import Decision, Option

_ID = "index"  # where obs_names have no name of their own


def of_anndata(
    adata: Any, key: str | None, notes: list[Decision], open_matrix: Callable[[Any], Data]
) -> Data:
    """Return `X`, a layer or `raw`. A backed matrix stays on disk, and a sparse one sparse."""
    has_x = adata.isbacked or adata.X is not None
    keys = [*["X"] * has_x, *filter(None, adata.layers), *["raw"] * (adata.raw is not None)]
    key = _chosen_key(keys, key, notes)
    holder = adata.raw if key == "raw" else adata
    matrix = holder.X if key in ("X", "raw") else adata.layers[key]
    names, element = distinct_names(holder.var_names), getattr(matrix, "group", matrix)
    if type(element).__module__.startswith("h5py"):
        data = stacked([_stored(quoted(element.file.filename), element, names)])
    else:
        data = open_matrix(np.asarray(matrix) if isinstance(matrix, np.ndarray) else matrix)
    data = annotated(data, names, by_name(of_frame(adata.obs).frame))
    data.index = adata.obs_names.copy(deep=True)
    return data


def of_h5ad(inputs: list[Input], key: str | None, notes: list[Decision]) -> Data:
    matrices, frames = [], []
    for name, path, _ in inputs:
        with naming(name), _opened(path) as file:
            places = {"X": "X"} | {layer: f"layers/{layer}" for layer in file.get("layers", ())}
            places["raw"] = "raw/X" if "raw/X" in file else "raw.X"
            key = _chosen_key([each for each in places if places[each] in file], key, notes)
            var = file[places["raw"][:-1] + "var" if key == "raw" else "var"]
            names = distinct_names(next(_columns(var))[1])
            matrices.append(_stored(name, file[places[key]], names))
            titles, columns = zip(*_columns(file["obs"], file.get("uns", {})), strict=True)
            frames.append(pl.DataFrame(dict(zip(distinct_names(titles), columns, strict=True))))
            if frames[-1].height != matrices[-1].rows:
                raise ValueError("obs and the matrix differ in their rows")
    ids = frames[0].columns[0]
    frames = [each.rename({each.columns[0]: ids}) for each in frames]
    labels = by_name(pl.concat(frames, how="diagonal_relaxed"))
    return annotated(stacked(matrices), names, labels)


def _chosen_key(keys: list[str], key: str | None, notes: list[Decision]) -> str:
    if not keys:
        raise InputError("The AnnData object holds no matrix. Put one in its X.")
    if (key or "X") not in keys:
        raise InputError(
            f"It holds no matrix {quoted(key or 'X')}. Name one with ",
            Option("key"),
            f": {listed(keys)}.",
        )
    if key is None and len(keys) > 1:
        notes.append(Decision("key", f"Read X, and not {listed(keys[1:])}", (Option("key"),)))
    return key or "X"


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        import h5py
    except ImportError:
        raise MissingExtraError("Reading .h5ad files", "hdf5") from None
    with readable(path, ".h5ad file", "adata.write_h5ad"), h5py.File(path, "r") as file:
        yield file


def _stored(name: str, element: Any, names: list[str]) -> Stored:
    read = partial(_rows, Path(element.file.filename).absolute(), element.name)
    if hasattr(element, "shape"):
        shape, size, chunk_rows = element.shape, element.nbytes, (element.chunks or (1,))[0]
    else:
        layout, shape = _sparse_layout(element)
        size, chunk_rows = element["data"].nbytes + element["indices"].nbytes, 1
        if layout == "csc":  # any row may be anywhere in the file, so it is one piece
            require_memory(
                3 * size, "The matrix", "Save it by rows, with adata.X = adata.X.tocsr()."
            )
            size = 0
    if shape[1] != len(names):
        raise ValueError("var and the matrix differ in their columns")
    return Stored(name, read, shape[0], Columns(len(names), tuple(names)), size, chunk_rows)


def _sparse_layout(group: Any) -> tuple[str, tuple[int, ...]]:
    """Return "csr" or "csc", and the shape. Files from before anndata 0.7 name both otherwise."""
    attrs = group.attrs
    layout = _text(attrs.get("encoding-type") or attrs["h5sparse_format"])[:3]
    return layout, tuple(map(int, attrs["shape" if "shape" in attrs else "h5sparse_shape"]))


def _rows(path: Path, place: str, rows: slice) -> Any:
    from scipy import sparse

    with _opened(path) as file:
        element = file[place]
        if hasattr(element, "shape"):
            return element[rows]
        layout, shape = _sparse_layout(element)
        if layout == "csc":
            parts = tuple(element[name][()] for name in ("data", "indices", "indptr"))
            return checked_sparse(sparse.csc_array(parts, shape)).tocsr()[rows]
        starts = element["indptr"][rows.start : rows.stop + 1]
        entries = slice(starts[0], starts[-1])
        parts = (element["data"][entries], element["indices"][entries], starts - starts[0])
        return checked_sparse(sparse.csr_array(parts, (len(starts) - 1, shape[1])))


def _columns(table: Any, uns: Any = ()) -> Iterator[tuple[str, pl.Series]]:
    """Yield the columns of `obs` or `var` with their names, the index first."""
    if hasattr(table, "dtype"):  # before anndata 0.7: records, with their categories in uns
        records = table[()]
        for name in records.dtype.names:
            levels = f"{name}_categories"
            if not records[name].ndim > 1:
                cells = records[name]
                yield name, _decoded(cells, uns[levels]) if levels in uns else _series(cells)
        return
    names: Iterable[str] = map(_text, [table.attrs["_index"], *table.attrs["column-order"]])
    for name in dict.fromkeys(names):
        yield _ID if name == "_index" else name, _column(table[name])


def _column(element: Any) -> pl.Series:
    if "categories" in element.attrs:  # anndata 0.7
        return _decoded(element[()], element.file[element.attrs["categories"]])
    if hasattr(element, "dtype"):
        return _series(element[()])
    if "codes" in element:
        return _decoded(element["codes"][()], element["categories"])
    return _series(element["values"][()]).scatter(np.flatnonzero(element["mask"][()]), None)


def _decoded(codes: Any, levels: Any) -> pl.Series:
    places = pl.Series(codes.astype(np.int64)).scatter(np.flatnonzero(codes < 0), None)
    return _column(levels).cast(pl.String).cast(pl.Categorical).gather(places)


def _series(cells: Any) -> pl.Series:
    if cells.dtype.kind in "OS":
        return pl.Series(list(map(_text, cells.tolist())), dtype=pl.String)
    return pl.Series(np.ascontiguousarray(cells, np.result_type(cells.dtype)), nan_to_null=True)


def _text(cell: Any) -> str:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
