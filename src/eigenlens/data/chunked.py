"""A table as a sequence of pieces, each of which is read, reduced and let go."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from eigenlens.data.arrays import as_block, joined
from eigenlens.data.checksums import checksum
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.data.weights import Weights, checked_weights, require_one_each
from eigenlens.errors import CellError, InputError
from eigenlens.support import progress
from eigenlens.support.precision import Array

T = TypeVar("T")
Work: TypeAlias = Callable[[Source, Weights], T]
Merge: TypeAlias = Callable[[T, T], T]
ChangeAfter: TypeAlias = Callable[[Source, Source | None], Source]  # of a block and the row before

BLOCK_BYTES = 2**26


@dataclass
class Seam:
    """Where a table joins others: the row before it, and its last, once it has been read."""

    first: Source | None = None
    last: Source | None = None
    end: Callable[[Source], Source | None] = Source.last_row  # what a block hands to the next


class Piece(NamedTuple):
    """Rows that can be read on their own, on any machine that can see their store."""

    name: str | None  # for messages
    read: Callable[..., Iterable[object]]  # gives blocks
    inputs: tuple[Any, ...] = ()  # of `read`; on Dask, they may be results still to come
    rows: int | None = None
    first_row: int = 0  # within what `name` names

    def results(self, columns: "Agreement", work: Callable[[Source], Iterable[T]]) -> Iterator[T]:
        """Yield what `work` gives for each block that has rows. An error says where it arose."""
        row = self.first_row
        try:
            for block in self.read(*self.inputs):
                source = as_block(block)
                if source.shape[0]:
                    columns.require(source.columns)
                    yield from work(source)
                    row += source.shape[0]
                del block, source  # or two blocks would be held while the next is read
        except CellError as fault:
            raise fault.inside(self.name, row) from None
        except (InputError, OSError):
            with naming(self.name):
                raise


class Agreement:
    """Checks that blocks have the width of the first, and the names of the first that has any."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns

    def require(self, given: Columns) -> None:
        known = self._columns
        known.require_names(given, "of the earlier blocks")
        if given.width != known.width:
            raise InputError(
                f"There are {given.width:,} columns, and the first block has {known.width:,}. Give "
                "every block the same columns."
            )
        if known.names is None:
            self._columns = given


class Reduction(NamedTuple):
    """What a pass does with each block, and how it combines the results."""

    columns: Agreement
    work: Work[Any]
    merge: Merge[Any]
    drop: bool = False
    keeps_blank: bool = False

    def of(
        self,
        piece: Piece,
        given: Array | None,
        advance: Callable[[float], None] | None = None,
    ) -> tuple[int, Any]:
        """Return the piece's row count and its result, if any. `given` starts at its first row."""
        rows, total = 0, None

        def step(source: Source) -> list[Any]:
            nonlocal rows
            start, rows = rows, rows + source.shape[0]
            if given is not None and rows > len(given):
                raise InputError("sample_weight ends before the rows do. Give one weight a row.")
            used = source.rows_in_use(None if given is None else given[start:rows], self.drop)
            if source.blank and self.keeps_blank:
                used = source, Weights.of(None, source.shape[0])
            if advance:
                advance(source.shape[0])
            return [] if used is None else [self.work(*used)]

        for result in piece.results(self.columns, step):
            total = merged(self.merge, total, result)
        return rows, total


def merged(merge: Merge[T], first: T | None, second: T | None) -> T | None:
    """Merge two results, either of which may be None for no rows."""
    if first is None or second is None:
        return second if first is None else first
    return merge(first, second)


@dataclass
class Counts:
    """What passes have found out, which a table shares with its weighted views."""

    rows: int | None  # known after the first pass, if not before
    passes: int = 0


class ChunkedSource:
    """A table whose pieces are read in turn, in this process."""

    kind = "parts"
    stored = True  # it is not in memory
    once = False  # the pieces can be read only once
    in_turn = False  # each piece needs the one before
    given: Array | None = None  # the rows' weights, in a view from `weighted`
    drop = False
    keeps_blank = False  # its unweighted reductions see every row, so that they can number them
    grid: Any = None  # where each column is a cell of one
    index: Any = None  # of its rows, where that is known beforehand
    cheap_labels = True  # its blocks would come no quicker without them
    checksums: list[int] | None = None  # of its blocks: a pass over every row fills an empty list

    def __init__(
        self,
        pieces: Iterable[Piece],
        first: Source,
        rows: int | None,
        *,
        likely_rows: float | None = None,
        whole: Source | None = None,
    ) -> None:
        """Describe the table by `first`, any block of it. `whole` is the table as a memory map."""
        self.pieces = pieces
        self.describe(first)
        self.counts, self.whole, self._estimate = Counts(rows), whole, likely_rows

    @property
    def rows(self) -> int | None:
        return self.counts.rows

    @property
    def likely_rows(self) -> float | None:
        """The number of rows or, before they are counted, any estimate of it."""
        return self.rows or self._estimate

    @property
    def passes(self) -> int:
        return self.counts.passes

    def describe(self, first: Source) -> None:
        self.columns, self.dtype = first.columns, first.dtype
        self.density, self.home = first.density, first.home
        self.labels = tuple(first.labels)  # their names
        self.picture = first.picture

    def through(
        self, change: Callable[[Source], Source], columns: Columns | None = None
    ) -> "ChunkedSource":
        """Return a view that applies `change` to each block as it is read, leaving `columns`."""
        chunked = self.reading(partial(_changed, change))
        chunked.whole, chunked.columns = None, columns or self.columns
        return chunked

    def with_previous(self, change: ChangeAfter, seam: Seam) -> "ChunkedSource":
        """Return a view that applies `change` to each block and the row before it."""
        chunked = copy.copy(self)
        chunked.pieces, chunked.whole = self._pieces_with_previous(change, seam), None
        chunked.checksums, chunked.counts = None, replace(self.counts)
        chunked.in_turn = isinstance(chunked.pieces, _InTurn)
        return chunked

    def _pieces_with_previous(self, change: ChangeAfter, seam: Seam) -> Iterable[Piece]:
        return _InTurn(self.pieces, change, seam)

    def reading(self, read: Callable[..., Iterable[object]]) -> "ChunkedSource":
        """Return a copy whose pieces come from `read(the piece's own read, *its inputs)`."""
        chunked, pieces = copy.copy(self), _Reread(self.pieces, read)
        chunked.pieces = list(pieces) if isinstance(self.pieces, list) else pieces
        chunked.checksums, chunked.counts = None, replace(self.counts)
        return chunked

    def weighted(self, sample_weight: object, drop: bool = False) -> tuple["ChunkedSource", None]:
        """Return a view that weighs and drops rows as it reads them, so it needs no `Weights`."""
        if np.isscalar(sample_weight) and not self.once:
            self.count_rows()
        view = copy.copy(self)
        view.given, view.drop = checked_weights(sample_weight, self.rows), drop
        return view, None

    def collected(self, weights: Weights | None, allow_nan: bool) -> tuple[Source, Weights]:
        """Return the rows that count as one table in memory, with their weights."""
        return joined(self.reduce(partial(_copied, allow_nan), add))

    def outer_blocks(self) -> list[Source]:
        """Return the first and the last block, where they can be read without the others."""
        if self.whole is not None:
            return [self.whole]
        if not isinstance(self.pieces, list) and self.rows is None:
            return []
        view, pieces = copy.copy(self), list(self.pieces)
        view.pieces = pieces[:: max(1, len(pieces) - 1)]
        view.counts = replace(self.counts, rows=None)
        return list(view.map(lambda block: block))

    def reduce(self, work: Work[T], merge: Merge[T], weights: Weights | None = None) -> T:
        """Run `work` on each block and merge the results, in one pass.

        Given the `weights` of the whole table, those of the blocks have a mean of 1 over it.
        """
        if weights is not None:
            work = partial(_with_mean_weight, work, weights.mean)
        self.counts.passes += 1
        as_read = self.given is None and not self.drop
        keeps_blank = as_read and self.keeps_blank
        reduction = Reduction(Agreement(self.columns), work, merge, self.drop, keeps_blank)
        if self.checksums == [] and as_read:
            rows, both = self._reduce(
                reduction._replace(
                    work=partial(_with_checksum, work), merge=partial(_merged_pairs, merge)
                )
            )
            self.checksums[:], total = both or ([], None)
        else:
            rows, total = self._reduce(reduction)
        self._counted(rows)
        require_one_each(self.given, rows)
        if total is None:
            raise InputError(
                "No row is complete and has a weight above zero. Leave out the columns with the "
                "most missing values, or check the weights."
                if rows
                else "The data has no rows. Check the files or the filter that it came through."
            )
        return total

    def count_rows(self) -> int:
        if self.rows is None:
            self.reduce(_one, max)
        assert self.rows is not None
        return self.rows

    def map(self, work: Callable[[Source], T]) -> Iterator[T]:
        return self.flat_map(lambda source: [work(source)])

    def flat_map(self, work: Callable[[Source], Iterable[T]]) -> Iterator[T]:
        """Yield the results of `work` on every block, in order, in one pass."""
        advance = progress.begin("Transforming", self.likely_rows)
        columns, rows = Agreement(self.columns), 0

        def step(source: Source) -> Iterable[T]:
            nonlocal rows
            rows += source.shape[0]
            if rows > (self.rows or rows):
                self._counted(rows)
            if advance:
                advance(source.shape[0])
            return work(source)

        for piece in self.local_pieces():
            yield from progress.quietly(piece.results(columns, step))
        self._counted(rows)

    def local_pieces(self) -> Iterable[Piece]:
        return self.pieces

    def _counted(self, rows: int) -> None:
        if self.rows not in (None, rows):
            raise InputError(
                f"The data had {self.rows:,} rows, and has {rows:,} now that it is read again. "
                "Use data that stays as it is, or pass iter(blocks) to read it only once."
            )
        self.counts.rows = rows

    def _reduce(self, reduction: Reduction) -> tuple[int, Any]:
        advance = progress.begin(f"Pass {self.passes}", self.likely_rows)
        rows, total = 0, None
        with progress.muted():  # a merge may measure the blocks that have waited
            for piece in self.pieces:
                given = None if self.given is None else self.given[rows:]
                count, result = reduction.of(piece, given, advance)
                rows, total = rows + count, merged(reduction.merge, total, result)
                del result
        return rows, total


Data: TypeAlias = Source | ChunkedSource
D = TypeVar("D", bound=Data)  # for a change that leaves a table in memory, or in chunks, as it was


class _Reread:
    def __init__(self, pieces: Iterable[Piece], read: Callable[..., Iterable[object]]) -> None:
        self._pieces, self._read = pieces, read

    def __iter__(self) -> Iterator[Piece]:
        return (piece._replace(read=partial(self._read, piece.read)) for piece in self._pieces)


class _InTurn:
    """Pieces that hand their last row on to the next, and so must be read in order."""

    def __init__(self, pieces: Iterable[Piece], change: ChangeAfter, seam: Seam) -> None:
        self._pieces, self._change, self._seam = pieces, change, seam

    def __iter__(self) -> Iterator[Piece]:
        so_far = replace(self._seam, last=self._seam.first)
        for piece in self._pieces:
            yield piece._replace(read=partial(changed_after, self._change, so_far, piece.read))
        self._seam.last = so_far.last


def changed_after(
    change: ChangeAfter, so_far: Seam, read: Callable[..., Iterable[object]], *inputs: Any
) -> Iterator[Source]:
    for source in map(as_block, read(*inputs)):
        if source.shape[0]:
            previous, so_far.last = so_far.last, so_far.end(source)
            yield change(source, previous)


def _changed(
    change: Callable[[Source], Source], read: Callable[..., Iterable[object]], *inputs: Any
) -> Iterator[Source]:
    return (source.changed(change) for source in map(as_block, read(*inputs)) if source.shape[0])


@contextmanager
def naming(name: str | None) -> Iterator[None]:
    """Add the name of a block or file to the errors that are raised inside."""
    try:
        yield
    except (InputError, OSError) as error:
        if name is None:
            raise
        raise in_piece(name, error) from None


def in_piece(name: str, error: InputError | OSError) -> InputError:
    if isinstance(error, OSError):
        return InputError(f"Cannot read {name}: {error.strerror or error}. Check the path.")
    return type(error)(f"{name[0].upper()}{name[1:]}: ", *error.args)


def _with_mean_weight(work: Work[T], mean: float, source: Source, weights: Weights) -> T:
    return work(source, weights.among(mean))


def _copied(allow_nan: bool, source: Source, weights: Weights) -> list[tuple[Source, Weights]]:
    """Return a copy of the block, since whoever made it may fill it again."""
    source.require_finite(allow_nan=allow_nan)
    return [(source.take_rows(np.arange(source.shape[0])), weights)]


def _with_checksum(work: Work[T], source: Source, weights: Weights) -> tuple[list[int], T]:
    return [checksum(source)], work(source, weights)


def _merged_pairs(merge: Merge[Any], first: Any, second: Any) -> tuple[list[int], Any]:
    return first[0] + second[0], merged(merge, first[1], second[1])


def _one(source: Source, weights: Weights) -> int:
    return 1
