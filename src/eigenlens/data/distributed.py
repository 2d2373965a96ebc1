"""Pieces as Dask tasks: workers reduce their blocks, and a tree merges the results."""

import math
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from copy import copy
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from eigenlens.data.arrays import as_block, require_table
from eigenlens.data.chunked import (
    BLOCK_BYTES,
    Agreement,
    ChangeAfter,
    ChunkedSource,
    Piece,
    Reduction,
    Seam,
    changed_after,
    merged,
)
from eigenlens.data.dense import Source
from eigenlens.data.frames import is_plain
from eigenlens.data.stores import Describe, block_name
from eigenlens.errors import InputError, MissingExtraError, quoted
from eigenlens.support import progress
from eigenlens.support.precision import Array, DType
from eigenlens.support.threads import alone

try:
    import dask
    from dask.delayed import delayed
except ImportError:
    raise MissingExtraError("Work on a cluster", "dask") from None

_WORKER_SECONDS = 30
_FAN_IN = 4  # results that one task holds and merges
_MOST_STRIPE_BYTES = 4 * BLOCK_BYTES


class DaskSource(ChunkedSource):
    """A table whose passes run on the current Dask client or, with none, on local threads."""

    pieces: list[Piece]

    @classmethod
    def of(cls, chunked: ChunkedSource) -> "DaskSource":
        """Return the same pieces, such as files, for workers to read."""
        assert not chunked.in_turn, "send a table to the workers before a step such as diff"
        remote = cls.__new__(cls)
        vars(remote).update(vars(chunked), pieces=list(chunked.pieces), whole=None)
        return remote

    def lazy(self, work: Callable[[Source], Array], shape: tuple[int, ...], dtype: DType) -> Any:
        """Return a Dask array of `work` on each piece. Nothing is computed."""
        import dask.array

        job = _constant((self.columns, work, np.empty((0, *shape), dtype)))
        blocks = [
            dask.array.from_delayed(
                delayed(_mapped)(job, _constant(piece._replace(inputs=())), *_inputs(piece)),
                (math.nan if piece.rows is None else piece.rows, *shape),
                dtype,
            )
            for piece in self.pieces
        ]
        return dask.array.concatenate(blocks, allow_unknown_chunksizes=True)

    def local_pieces(self) -> Iterable[Piece]:
        return map(_computed, self.pieces)

    def _pieces_with_previous(self, change: ChangeAfter, seam: Seam) -> list[Piece]:
        """Fetch each piece's last row in one pass, so that the pieces stay independent."""
        job = _constant((self.columns, seam.end))
        ends = (
            delayed(_last_row)(job, _constant(each._replace(inputs=())), *_inputs(each))
            for each in self.pieces
        )
        pieces, seam.last = [], seam.first
        for piece, last in zip(self.pieces, dask.compute(*ends), strict=True):
            pieces.append(piece._replace(read=partial(_after, change, copy(seam), piece.read)))
            seam.last = last or seam.last
        return pieces

    def _reduce(self, reduction: Reduction) -> tuple[int, Any]:
        weights: Sequence[Array | None] = [None] * len(self.pieces)
        if self.given is not None:
            sizes = self._piece_rows()
            if sum(sizes) != len(self.given):
                return sum(sizes), None
            weights = np.split(self.given, list(accumulate(sizes))[:-1])
        job = _constant(reduction)
        leaves = level = self._leaves(job, weights)
        while len(level) > 1:
            level = [
                delayed(_merged)(job, *level[start : start + _FAN_IN])
                for start in range(0, len(level), _FAN_IN)
            ]
        return _result(level[0], leaves, f"Pass {self.passes}")

    def _leaves(self, job: Any, weights: Sequence[Array | None]) -> list[Any]:
        shared = len(self.pieces) > 1
        return [
            delayed(_reduced)(
                job, _constant((piece._replace(inputs=()), given, shared)), *_inputs(piece)
            )
            for piece, given in zip(self.pieces, weights, strict=True)
        ]

    def _piece_rows(self) -> list[int]:
        """Return the rows in each piece, counting them if need be, to deal out the weights."""
        if any(piece.rows is None for piece in self.pieces):
            self.counts.passes += 1
            job = _constant(Reduction(Agreement(self.columns), _nothing, max))
            counted = dask.compute(*self._leaves(job, [None] * len(self.pieces)))
            self.pieces[:] = [
                piece._replace(rows=rows)
                for piece, (rows, _) in zip(self.pieces, counted, strict=True)
            ]
        return [piece.rows or 0 for piece in self.pieces]


def of_collection(collection: Any, describe: Describe | None) -> DaskSource:
    if hasattr(collection, "npartitions") and hasattr(collection, "columns"):
        pieces = [
            Piece(f"partition {number}", _stripe, (partition,))
            for number, partition in enumerate(collection.to_delayed())
        ]
        if describe is None:
            return DaskSource(pieces, _frame_columns(collection), None)
        for piece in pieces:
            if (first := describe(_computed(piece).inputs[0])).shape[0]:
                break
        return DaskSource(pieces, first, None)
    if not hasattr(collection, "chunks"):
        raise InputError("Of Dask's collections, pass an array or a data frame of numbers.")
    require_table(collection.shape)
    array = _in_modest_stripes(collection)
    sizes = [None if math.isnan(rows) else int(rows) for rows in array.chunks[0]]
    pieces = [
        Piece(block_name(number), _stripe, tuple(stripe), rows)
        for number, (stripe, rows) in enumerate(zip(array.to_delayed(), sizes, strict=True))
    ]
    if _has_numpy_chunks(array) and not math.isnan(array.shape[1]):
        first = as_block(np.empty((0, array.shape[1]), array.dtype))
    else:  # only a block can tell its width, or how sparse it is
        first = as_block(next(_stripe(*_computed(pieces[0]).inputs)))
    return DaskSource(pieces, first, None if None in sizes else int(array.shape[0]))


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Send the work inside to the scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise MissingExtraError("Work on a cluster", "dask") from None
    try:  # a default client that failed to connect would stay the default
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {quoted(address)} ({error}). Give the address that "
            "`dask scheduler` printed, such as tcp://HOST:8786."
        ) from None
    with closing(client), client.as_current():
        if not client.nthreads():
            progress.begin("Waiting for a worker to join the cluster", None)
            try:
                client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            except TimeoutError:
                raise InputError(
                    f"No worker joined {quoted(address)} in {_WORKER_SECONDS} seconds. Start one "
                    "with `dask worker ADDRESS`."
                ) from None
        yield


def _frame_columns(frame: Any) -> Source:
    """Return an empty source with the frame's names and type. Text is refused when it is read."""
    types = [getattr(kind, "numpy_dtype", kind) for kind in frame.dtypes]
    numeric = all(map(is_plain, types))
    require_table((1, len(types)))
    dtype = np.result_type(*types) if numeric else float
    return Source(np.empty((0, len(types)), dtype), list(frame.columns))


def _has_numpy_chunks(array: Any) -> bool:
    from dask.array.utils import meta_from_array

    return type(meta_from_array(array)) is np.ndarray


def _in_modest_stripes(array: Any) -> Any:
    """Rechunk to fewer rows where a task, which holds whole rows, would hold too many bytes."""
    stripe_bytes = max(array.chunks[0]) * array.shape[1] * array.dtype.itemsize
    unknown = math.isnan(array.shape[0]) or math.isnan(stripe_bytes)
    if unknown or array.numblocks[1] == 1 or not _has_numpy_chunks(array):
        return array
    if stripe_bytes <= _MOST_STRIPE_BYTES:
        return array
    return array.rechunk((max(1, BLOCK_BYTES // (array.shape[1] * array.dtype.itemsize)), -1))


def _stripe(*chunks: Any) -> Iterator[object]:
    """Yield chunks that lie side by side, as one block."""
    if len(chunks) == 1:
        yield chunks[0]
        return
    sources = [as_block(chunk) for chunk in chunks if chunk.shape[1]]
    if any(source.kind == "sparse" for source in sources):
        from scipy import sparse

        yield sparse.hstack([sparse.csr_array(source.values) for source in sources], format="csr")
    else:
        yield sources[0].algebra.xp.concat([source.values for source in sources], axis=1)


def _constant(value: object) -> Any:
    """Wrap a value as one node of the graph, which is sent once, and again if its worker dies."""
    return delayed(_Opaque(value), name=f"eigenlens-{uuid.uuid4().hex}", traverse=False)


class _Opaque:
    """Hides a value from Dask, which would take a tuple for a task and search it for keys."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _inputs(piece: Piece) -> list[Any]:
    return [each if dask.is_dask_collection(each) else _constant(each) for each in piece.inputs]


def _filled(piece: Piece, inputs: Sequence[Any]) -> Piece:
    return piece._replace(
        inputs=tuple(each.value if isinstance(each, _Opaque) else each for each in inputs)
    )


def _computed(piece: Piece) -> Piece:
    if not any(map(dask.is_dask_collection, piece.inputs)):
        return piece
    return piece._replace(inputs=dask.compute(*piece.inputs))


def _reduced(job: _Opaque, own: _Opaque, *inputs: Any) -> tuple[int, Any]:
    piece, given, shared = own.value
    with alone() if shared else nullcontext(), progress.muted():
        return job.value.of(_filled(piece, inputs), given)


def _merged(job: _Opaque, *results: tuple[int, Any]) -> tuple[int, Any]:
    counts, totals = zip(*results, strict=True)
    with alone():
        return sum(counts), reduce(partial(merged, job.value.merge), totals)


def _mapped(job: _Opaque, piece: _Opaque, *inputs: Any) -> Array:
    columns, work, nothing = job.value
    with alone():
        blocks = list(
            _filled(piece.value, inputs).results(Agreement(columns), lambda source: [work(source)])
        )
    return blocks[0] if len(blocks) == 1 else np.concatenate([nothing, *blocks])


def _last_row(job: _Opaque, piece: _Opaque, *inputs: Any) -> Source | None:
    own, (columns, end) = _filled(piece.value, inputs), job.value
    with alone(), progress.muted():
        return [None, *own.results(Agreement(columns), lambda rows: [end(rows)])][-1]


def _after(
    change: ChangeAfter, seam: Seam, read: Callable[..., Iterable[object]], *inputs: Any
) -> Iterator[Source]:
    return changed_after(change, copy(seam), read, *inputs)


def _nothing(*_: object) -> None:
    return None


def _result(root: Any, leaves: list[Any], title: str) -> Any:
    advance = progress.begin(title, len(leaves))
    if advance is None:
        return root.compute()
    client = _client()
    if client is None:
        from dask.callbacks import Callback

        keys = {leaf.key for leaf in leaves}
        with Callback(posttask=lambda key, *_: advance(key in keys)):
            return root.compute()
    # A future of a leaf itself would pin its matrix in the worker's memory.
    future, *ticks = client.compute([root, *map(delayed(_nothing), leaves)])
    for tick in ticks:
        tick.add_done_callback(lambda _: advance(1))
    try:
        return future.result()
    finally:
        client.cancel([future, *ticks])


def _client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None
