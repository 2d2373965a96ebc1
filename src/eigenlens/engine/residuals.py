"""The scores of each row, and its Q: the squared distance from the components' subspace."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from eigenlens.data.algebra import DENSE, Algebra, Block
from eigenlens.data.dense import Blocks, Source
from eigenlens.data.origin import Origin
from eigenlens.support.precision import DOUBLE, SINGLE, Array
from eigenlens.support.thin_products import multiply

T = TypeVar("T")
Split: TypeAlias = Callable[[Block], tuple[Array, Array]]

_CANCELLED = 1e-6  # a difference under this fraction of its terms has too few digits left
_DENSE_CELLS = 2**20
_ROUGH_CELLS = 2**19  # in a block


class Frame(NamedTuple):
    """A model, prepared for a pass: rows are read at `origin`, less `offset`, times `factors`."""

    origin: Origin
    offset: Array
    factors: Array
    components: Array
    sizes: Array  # of the columns, once multiplied by their factors

    def suits_single(self) -> bool:
        return self.origin.unit is None and 1e-12 < self.factors.min() <= self.factors.max() < 1e12


def split_rows(
    source: Source,
    frame: Frame,
    summary: Callable[[slice, Array, Array], T],
    *,
    roughly: bool = False,
) -> list[T]:
    """Return `summary(rows, scores, q)` of each block, in order, from one pass.

    `roughly` is for dense rows whose Q is large enough to survive a float32 subtraction.
    """
    if roughly:
        split = _rough_split(frame)
    elif source.kind == "sparse":
        split = _sparse_split(source, frame)
    else:
        split = _split(source.algebra, frame)
    # The rough split's calls are so short that threads would queue for the GIL between them.
    least = max(64, _ROUGH_CELLS // source.shape[1]) if roughly else 64

    def work(blocks: Blocks) -> list[T]:
        return [summary(rows, *split(block)) for rows, block in blocks]

    by_thread = source.scan(
        work,
        frame.origin,
        SINGLE if roughly else DOUBLE,
        operations=4 * len(frame.components),
        lines=(least, 2**15 if roughly else 8192),
        writable=True,
        native=True,
    )
    return [result for results in by_thread for result in results]


def _split(algebra: Algebra, frame: Frame) -> Split:
    offset, factors, components = map(algebra.put, (frame.offset, frame.factors, frame.components))

    def split(block: Block) -> tuple[Array, Array]:
        block -= offset
        block *= factors
        scores = algebra.multiply(block, components.T)
        block -= scores @ components
        return algebra.get(scores), algebra.get(algebra.column_squares(block.T))

    return split


def _rough_split(frame: Frame) -> Split:
    _, offset, factors, components, _ = frame
    centre = offset * factors
    # The last line gives the term that the offset adds to each row's squares.
    matrix = (np.vstack([components, 2 * centre]) * factors).astype(SINGLE)
    drift = np.append(components @ centre, centre @ centre).astype(SINGLE)[:, None]
    weights = np.square(factors).astype(SINGLE)

    def split(block: Block) -> tuple[Array, Array]:
        lines = np.ascontiguousarray(multiply(matrix, block.T))  # long rows are quick to work on
        lines -= drift
        scores = lines[:-1]
        q = np.dot(np.square(block, out=block), weights) - lines[-1]
        q -= np.einsum("ij,ij->j", scores, scores)
        return scores.T, np.maximum(q, 0, out=q)

    return split


def _sparse_split(source: Source, frame: Frame) -> Split:
    """Return a split that expands Q into sparse products, so that the block stays sparse.

    The largest columns would cancel there, and so would a row with a tiny Q: those are made dense.
    """
    _, offset, factors, components, sizes = frame
    large = np.argsort(-sizes, kind="stable")[: len(components) + 8]
    others = factors.copy()
    others[large] = 0
    centre = offset * others
    other_components = components * (others != 0)
    overlaps = other_components @ other_components.T
    matrix, drift = np.ascontiguousarray((components * others).T), components @ centre
    exact = _split(DENSE, frame)
    step = max(1, _DENSE_CELLS // len(offset))

    def split(block: Block) -> tuple[Array, Array]:
        head = (block[:, large].toarray() - offset[large]) * factors[large]
        partial_scores = source.algebra.multiply(block, matrix) - drift
        scores = partial_scores + head @ components[:, large].T
        head -= scores @ components[:, large]
        scaled = block.copy()
        scaled.data *= others[block.indices]
        terms = scaled.power(2) @ np.ones(len(offset)) + centre @ centre
        q = terms - 2 * (scaled @ centre) + np.einsum("ij,ij->i", head, head)
        q += np.einsum("ij,ij->i", scores, scores @ overlaps - 2 * partial_scores)
        cancelled = np.flatnonzero(q < _CANCELLED * terms)
        for start in range(0, len(cancelled), step):
            rows = cancelled[start : start + step]
            q[rows] = exact(block[rows].toarray())[1]
        return scores, q

    return split
