"""What a reader returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from eigenlens.precision import Array

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class TextOptions:
    """Settles what a text file leaves ambiguous. `None` means: see what the file shows."""

    sep: str | None = None
    header: bool | None = None


@dataclass(frozen=True)
class Table:
    cells: "pl.DataFrame | Array"  # named columns, or a bare array
    notes: list[str] = field(default_factory=list)  # a sentence for each choice made in reading
    separator: str | None = None  # of a text file, whose columns have no types yet


def distinct_names(names: Iterable[object]) -> list[str]:
    """Unpadded names. A blank one becomes `column N`, and a repeated one gains its count."""
    taken: dict[str, int] = {}
    for place, given in enumerate(names, start=1):
        name = stem = str(given).strip() or f"column {place}"
        while name in taken:
            taken[stem] += 1
            name = f"{stem} ({taken[stem]})"
        taken[name] = 1
    return list(taken)
