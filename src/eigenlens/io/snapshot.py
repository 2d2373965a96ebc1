"""Keep results true to the data as analysed: copy a small table, and checksum any other."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from eigenlens.data.checksums import checksum
from eigenlens.data.chunked import ChunkedSource, Data, Piece
from eigenlens.data.dense import Source
from eigenlens.errors import InputError
from eigenlens.io.dataset import Dataset
from eigenlens.support.precision import Array

COPIED_BYTES = 2**24

_ADVICE = "Run analyze again, or give it data that stays as it is."


class _ChangedError(InputError):
    def __init__(self, *_: object) -> None:
        """Ignore the arguments: a pass rebuilds an error with its chunk's name, unwanted here."""
        super().__init__(f"The data has changed since it was analysed. {_ADVICE}")


class Guarded(ChunkedSource):
    """A table that raises if a block's checksum differs from the one taken at analysis."""

    def __init__(self, data: Data) -> None:
        self.unchecked = data
        pieces = [Piece(None, self._blocks)]
        if isinstance(data, ChunkedSource):
            vars(self).update(vars(data), pieces=pieces, whole=None, checksums=None)
            data.checksums = self._expected = []  # the next pass takes them
        else:
            super().__init__(pieces, data, data.shape[0])
            self._expected = [checksum(data)]
        if hasattr(data, "lazy"):
            self.lazy = self._lazy

    def count_rows(self) -> int:
        return self.unchecked.count_rows()

    def _blocks(self) -> Iterator[Source]:
        expected = iter(self._expected)
        try:
            yield from self.unchecked.map(lambda block: _checked([next(expected, None)], block))
        except (MemoryError, _ChangedError):
            raise
        except Exception as error:  # a file that was replaced can upset its reader in any way
            raise InputError(
                f"The data has changed since it was analysed, or cannot be read now. {_ADVICE} "
                f"({error})"
            ) from error
        if next(expected, None) is not None:
            raise _ChangedError

    def _lazy(self, work: Callable[[Source], Array], *layout: Any) -> Any:
        """Return a Dask array of `work`, whose tasks check their own blocks."""
        data: Any = self.unchecked
        return data.lazy(partial(_checked_work, self._expected, work), *layout)


def snapshot(dataset: Dataset) -> tuple[Dataset, Dataset]:
    """Return the dataset to analyse now, and the one that results read later.

    For a table in parts, `analyze` must take a pass over its labelled rows in between.
    """
    data = dataset.labelled or dataset.source
    if data.once:
        return dataset, dataset
    if type(data) is Source and np.prod(data.shape) * data.dtype.itemsize <= COPIED_BYTES:
        dataset = replace(dataset, source=_copied(data))
        return dataset, dataset
    return dataset, replace(dataset, source=Guarded(data), labelled=None)


def checked_once(data: Data) -> Data:
    """Return the table behind any guard, after one check, for work that takes many passes."""
    if not isinstance(data, Guarded):
        return data
    list(data.map(lambda _: None))
    return data.unchecked


def _copied(source: Source) -> Source:
    own, values = copy.copy(source), source.values
    own.values = (
        [np.array(column[:]) for column in values] if isinstance(values, list) else np.array(values)
    )
    # Polars borrows the memory of a NumPy array of numbers.
    own.labels = {name: each.gather(np.arange(len(each))) for name, each in source.labels.items()}
    return own


def _checked(expected: list[Any], block: Source) -> Source:
    if checksum(block) not in expected:
        raise _ChangedError
    return block


def _checked_work(expected: list[int], work: Callable[[Source], Array], block: Source) -> Array:
    return work(_checked(expected, block))
