"""What a reader returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from eigenlens.errors import InputError, listed

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class TextOptions:
    """Settles what a text file leaves ambiguous. `None` means: see what the file shows."""

    sep: str | None = None
    header: bool | None = None
    decimal: str | None = None


@dataclass(frozen=True)
class Table:
    cells: Any  # a Polars frame, whose columns have yet to get their roles, or bare numbers
    notes: list[str] = field(default_factory=list)  # a sentence for each choice made in reading
    separator: str | None = None  # of a text file, whose columns have no types yet

    @property
    def is_frame(self) -> bool:
        return hasattr(self.cells, "schema")

    @property
    def frame(self) -> "pl.DataFrame":
        return self.cells


class Stretch(NamedTuple):
    """Rows of a file that can be read on their own."""

    start: int
    rows: int | None
    groups: tuple[int, ...] = ()  # Parquet's row groups


class Choice(NamedTuple):
    """What to read of a table that comes in parts, as decided from its first rows."""

    columns: Sequence[str]  # all that it has
    numbers: Mapping[str, Any]  # their Polars types, in the order that they are fitted in
    labels: Sequence[str] = ()
    empty: Sequence[str] = ()  # left out because the first rows had nothing in them
    weight: str | None = None
    decimal: str | None = None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.labels, *self.empty]))

    def only_weight(self) -> "Choice":
        import polars as pl

        return Choice(self.columns, {str(self.weight): pl.Float64}, decimal=self.decimal)

    def require_columns(self, names: Sequence[str]) -> None:
        """Those of another file, in any order."""
        known, given = set(self.columns), set(names)
        faults = []
        if missing := [name for name in self.columns if name not in given]:
            faults.append(f"missing: {listed(missing)}")
        if unknown := [name for name in names if name not in known]:
            faults.append(f"unexpected: {listed(unknown)}")
        if faults:
            raise InputError(
                f"The columns are not those of the first file ({'; '.join(faults)}). Give files "
                "that have the same columns."
            )

    def require_still_empty(self, frame: "pl.DataFrame", first_row: int) -> None:
        from eigenlens.tables.numbers import filled

        for name in self.empty:
            rows = filled(frame[name]).arg_true()
            if len(rows):
                raise InputError(
                    f"Column {name!r} is empty in the first rows, but not in data row "
                    f"{first_row + rows[0] + 1:,}. Leave it out with --exclude, or analyse it "
                    "with --include and --missing."
                )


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
