"""The schema of a training table, and the matching of a new table's columns to it."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Any

from eigenlens.data.columns import Columns
from eigenlens.errors import InputError, listed, quoted
from eigenlens.io.table import ColumnSelection, ReadOptions, Table, matches, plain_name
from eigenlens.support.messages import Option

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Schema:
    """How `analyze` read the table that a model was fitted on."""

    labels: list[str] = field(default_factory=list)  # the id first, if there is one
    ignored: list[str] = field(default_factory=list)
    na: list[str] = field(default_factory=list)
    header: bool = True
    transposed: bool = False
    separator: str = ""  # of a text file; a new file with the same one inherits `decimal`
    decimal: str = ""
    id: str = ""
    categories: list[str] = field(default_factory=list)  # the columns that are fitted by level
    codes: dict[str, list[str]] = field(default_factory=dict)  # for missing values, with columns

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Schema":
        """Return the schema that a model file describes, or raise TypeError if it is malformed."""
        found = cls(**fields)
        for name, default in asdict(cls()).items():
            if type(getattr(found, name)) is not type(default):
                raise TypeError(f"{name} has the wrong type")
        texts = [*found.labels, *found.ignored, *found.na, *found.categories, *found.codes]
        if any(type(names) is not list for names in found.codes.values()):
            raise TypeError("its codes are described wrongly")
        texts += chain.from_iterable(found.codes.values())
        if {*map(type, texts)} - {str}:
            raise TypeError("its table is described wrongly")
        if found.decimal not in ("", ".", ","):
            raise TypeError("its decimal mark is unknown")
        return found


def has_names(columns: Columns, schema: Schema | None) -> bool:
    """Return whether the columns have real names, and not positions or stand-ins for a header."""
    names = columns.names
    return names not in (None, tuple(range(columns.width))) and (schema is None or schema.header)


def found_names(wanted: Sequence[Hashable], names: Sequence[str]) -> list[str]:
    found = matches(wanted, names)
    if missing := [name for name, own in zip(wanted, found, strict=True) if own is None]:
        others = [name for name in names if name not in set(found)] if len(names) < 1000 else []
        has = f" The table's other columns are {listed(others)}." if others else ""
        raise InputError(
            f"The model needs columns that are missing: {listed(missing, 20)}.{has} Add or rename "
            "them."
        )
    return [str(name) for name in found]


def matching_selection(
    head: Table,
    columns: Columns,
    schema: Schema | None,
    options: ReadOptions,
    labels: Sequence[str] = (),
    excluded: Sequence[str] = (),
) -> ColumnSelection:
    """Select the model's columns: by name if both sides have names, and else by position."""
    from eigenlens.io.blocks import numeric_columns

    frame, known = head.frame, schema or Schema()
    present = frame.columns
    carried = [*labels, *filter(None, matches(known.labels, present)), *head.row_names]
    left_out = {*excluded, *matches(known.ignored, present)} - {*labels}
    if head.has_header:
        by_name = has_names(columns, schema)
    else:  # two files with no header have the same stand-ins for names
        by_name = not known.header and all(matches(columns.names or [""], present))
    if by_name:
        names = found_names(columns.names or (), present)
    elif known.categories:
        raise InputError("The model finds its columns by name. Give the table a header.")
    else:
        aside = {*carried, *left_out}
        free = [name for name in present if name not in aside]
        numeric = numeric_columns(head, free, [], options)[0]
        names = [
            name
            for name, column in numeric.items()
            if column.count() or len(numeric) == columns.width
        ]
        if len(names) != columns.width:
            raise InputError(
                f"The model takes {columns.width:,} columns, and the table has {len(names):,} that "
                "hold numbers. With no names to match, they go by position: set others aside with ",
                Option("label"),
                " or ",
                Option("exclude"),
                ".",
            )
    usual = known.decimal if head.separator == known.separator else None
    categories = [*filter(None, matches(known.categories, names))]
    measured = [name for name in names if name not in categories]
    numbers, mark = numeric_columns(head, measured, measured, options, usual or None)
    if unfit := [name for name in measured if name not in numbers]:
        raise InputError(
            f"Column {quoted(unfit[0])} holds {frame[unfit[0]].dtype}, and the model needs numbers."
        )
    settled = {*names, *carried, *left_out}
    if by_name:
        _require_no_rivals(names, [name for name in present if name not in settled])
    carried += [each.name for each in frame if each.name not in settled and _is_label(each, schema)]
    own = dict(zip(map(str, columns.names or ()), names, strict=False))
    used = {*measured, *excluded} - {*categories}
    return ColumnSelection(
        [name for name in present if name not in head.row_names],
        {name: column.dtype for name, column in numbers.items()},
        [name for name in dict.fromkeys(carried + categories) if name not in used],
        decimal=mark,
        variables=names if categories else (),
        codes=[
            (code, [own[name] for name in coded if name in own])
            for code, coded in known.codes.items()
            if "codes" not in options.keep
        ],
    ).spelled(head, options)


def _require_no_rivals(names: list[str], others: list[str]) -> None:
    plain = {plain_name(name): name for name in names}
    for other in others:
        if name := plain.get(plain_name(re.sub(r" \(\d+\)$", "", other))):
            raise InputError(
                f"Both {quoted(name)} and {quoted(other)} could be the model's column. Remove one, "
                "or name one in ",
                Option("exclude"),
                ".",
            )


def _is_label(column: "pl.Series", schema: Schema | None) -> bool:
    """Return whether an unknown column is carried as a label. With no schema, any may be the id."""
    import polars as pl

    from eigenlens.io.numbers import zero_padded

    if column.dtype.is_nested() or not column.count():
        return False
    if schema is None or column.dtype != pl.String:
        return schema is None or not column.dtype.is_numeric()
    numbers = column.str.replace(",", ".").str.strip_chars().cast(pl.Float64, strict=False)
    return 2 * numbers.count() < column.count() or bool(zero_padded(column.to_frame()))
