"""A table as a `Dataset`. Whole or in parts, the profile of all its rows decides how it is read."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from eigenlens.data.chunked import ChunkedSource, Data, naming
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.errors import InputError, listed, quoted
from eigenlens.io.blocks import FRAME, block_of, no_rows, parse_columns, text_codes, uncoded
from eigenlens.io.category_roles import Variables, variables_of
from eigenlens.io.dataset import Dataset, Roles, rescaled_weights, resolved
from eigenlens.io.files import Files, Tables, cached, is_cached
from eigenlens.io.missing_codes import doubtful_zeros, find_codes
from eigenlens.io.numbers import HEAD_ROWS, Parsed, mark_decisions, mixed_percentages
from eigenlens.io.places import Place, kept_rows, placed, reduced
from eigenlens.io.profile import KEY_COLUMNS, Profile
from eigenlens.io.provisional import ContradictedError, Witness
from eigenlens.io.roles import assign_roles
from eigenlens.io.schema import Schema
from eigenlens.io.table import (
    ChangedColumnsError,
    ColumnSelection,
    ReadOptions,
    Table,
    picked,
)
from eigenlens.io.totals import LAST_ROWS, Totals, find_totals
from eigenlens.support.messages import Decision, Option


class _Profiler(NamedTuple):
    """What it takes to profile any rows of one table, on any machine."""

    like: Table  # with no rows
    names: list[str]
    free: list[str]  # that might hold numbers
    forced: set[str]
    keyed: list[str]  # digits that might be the id

    @classmethod
    def of(cls, head: Table, roles: Roles) -> "_Profiler":
        excluded, named = set(roles.exclude), {roles.id, *roles.label}
        names = [name for name in head.frame.columns if name not in excluded]
        codes = text_codes(replace(head, frame=head.frame[:, :KEY_COLUMNS]))
        return cls(
            replace(head, frame=pl.DataFrame(), axes=None),
            names,
            [name for name in names if name not in named],
            {*roles.include, *filter(None, [roles.weight])},
            [name for name in (*codes, *head.row_names) if name not in excluded],
        )

    def parsed(self, frame: pl.DataFrame, choice: ColumnSelection) -> Parsed:
        table = replace(self.like, frame=frame)
        parsed = parse_columns(table, self.free, self.forced, choice)
        return parsed._replace(numbers=uncoded(parsed.numbers, (), choice.codes))

    def profile(self, frame: pl.DataFrame, parsed: Parsed, place: Place) -> Profile:
        own = frame if frame.columns == self.names else picked(frame, self.names)
        return Profile.of(own, parsed, self.keyed, place)

    def of_block(self, choice: ColumnSelection, block: Source, place: Place) -> Profile:
        frame = block.labels[FRAME]
        return self.profile(frame, self.parsed(frame, choice), place)


class _Settled(NamedTuple):
    choice: ColumnSelection
    dropped: list[Place]
    variables: Variables
    decisions: list[Decision]

    def outcome(self) -> object:
        return self.choice, self.dropped, self.variables.method, self.variables.roles.id


def of_table(
    table: Table,
    roles: Roles,
    options: ReadOptions,
    decisions: list[Decision],
    *,
    transpose: bool = False,
) -> Dataset:
    """Return the dataset of a table in memory."""
    roles = _resolved(roles, table)
    profiler, rows, parsed = _Profiler.of(table, roles), slice(None), Parsed({}, {}, None)

    def profile(choice: ColumnSelection, dropped: Collection[Place]) -> Profile:
        nonlocal rows, parsed
        rows = kept_rows(table.frame.height, Place(), dropped)
        frame = table.frame[rows] if dropped else table.frame
        parsed = profiler.parsed(frame, choice)
        return profiler.profile(frame, parsed, Place(0, rows.start))

    choice = _blank_choice(table, options)
    choice, dropped, found, notes = _settled(profile, table, choice, roles, options, transpose)
    decisions += [*table.notes, *notes]
    numbers = parsed.checked([*choice.numbers, *filter(None, [roles.weight])], rows.start)
    frame = table.frame[rows] if dropped else table.frame
    labels = {name: frame.get_column(name) for name in choice.labels}
    plain = choice if choice.variables else choice._replace(na=(), codes=())  # numbers have none
    block = block_of(pl.DataFrame(list((labels | numbers).values())), plain)
    dataset = _dataset(block, table, choice, found, roles)
    if roles.weight is not None:
        weights = rescaled_weights(numbers[roles.weight].cast(pl.Float64).to_numpy(), roles.weight)
        dataset = replace(dataset, weights=weights)
    return replace(
        dataset, index=table.axes and (table.axes[0][rows] if dropped else table.axes[0])
    )


class _Parts:
    """A table in parts, and the ways to read it."""

    def __init__(self, tables: Tables, roles: Roles, options: ReadOptions, *, keep: bool) -> None:
        self._tables = tables
        self.head = head = tables.head()
        with naming(tables.name):
            self.roles = _resolved(roles, head)
        self._profiler, blank = _Profiler.of(head, self.roles), _blank_choice(head, options)
        parsed = self._profiler.parsed(head.frame, blank)
        self.first = self._profiler.profile(head.frame, parsed, Place())
        self.choice = blank._replace(decimal=parsed.mark)
        # Columns that start as plain numbers are parsed the quick way, for as long as that works.
        self._quick = {
            name: self.first.types.get(name, pl.Float64)
            for name in assign_roles(head, self.first, self.roles, transpose=False).numbers
            if name not in parsed.readings or parsed.readings[name].is_plain()
        }
        self.raw = self._every_cell(self._quick, keep=keep)
        self.witness = Witness(partial(self._profiler.of_block, self.choice), Profile.merged)

    def profile(
        self, located: Callable[[Data], Data], choice: ColumnSelection, dropped: Collection[Place]
    ) -> Profile:
        """Return the profile of all the rows, from a pass over the `located` data if need be."""
        work = partial(self._profiler.of_block, choice)
        found = self.witness.result if choice == self.choice and not dropped else None
        found = found or reduced(located(self.raw), dropped, work, Profile.merged)
        if found.is_ambiguous:  # the quick way does not tell which decimal marks it saw
            marks = reduced(located(self._every_cell({})), dropped, work, Profile.merged).marks
            found = replace(found, marks=marks)
        return found

    def dataset(self, settled: _Settled, *, watched: bool = False) -> Dataset:
        choice, dropped, variables, _ = settled
        is_kept = is_cached(self.raw)
        labelled = source = self._blocks(choice, dropped, keep=is_kept, watched=watched and is_kept)
        if not labelled.cheap_labels:
            categories = [name for name in choice.variables if name not in choice.numbers]
            source = self._blocks(choice._replace(labels=categories), dropped, watched=watched)
        weights = None
        if (weight := self.roles.weight) is not None:
            if source.once:
                raise InputError("A weight column takes a pass of its own. Give a list of frames.")
            only = choice._replace(numbers={weight: pl.Float64}, labels=(), variables=())
            column = self._blocks(only, dropped).map(lambda block: block.read(Origin())[:, 0])
            weights = rescaled_weights(np.concatenate(list(column)), weight)
        dataset = _dataset(source, self.head, choice, variables, self.roles)
        return replace(dataset, labelled=labelled, weights=weights)

    def _every_cell(self, numbers: dict[str, object], *, keep: bool = False) -> ChunkedSource:
        others = [name for name in self._profiler.names if name not in numbers]
        choice = self.choice._replace(numbers=numbers, labels=others, raw=True)
        return self._tables.parts(choice, keep=keep and bool(numbers))

    def _blocks(
        self,
        choice: ColumnSelection,
        dropped: Collection[Place],
        *,
        keep: bool = False,
        watched: bool = False,
    ) -> ChunkedSource:
        change, is_quick = partial(_block, choice), not self._quick.keys() & {*choice.labels}
        if watched := watched and is_quick:
            raw, change = self._every_cell(self._quick), partial(self.witness.saw, change)
        elif self.raw.cheap_labels and is_quick:
            raw, keep = self.raw, False  # its frames are at hand, or kept already
        else:
            raw = self._tables.parts(choice._replace(raw=True))
        parts: ChunkedSource = placed(raw, dropped, change)
        parts.describe(no_rows(choice))
        if watched:
            self.witness.watch(parts)
        return cached(parts) if keep else parts


def of_parts(
    tables: Tables,
    roles: Roles,
    options: ReadOptions,
    decisions: list[Decision],
    located: Callable[[Data], Data],
    *,
    keep: bool,
) -> Dataset:
    """Return the dataset of a table in parts, whose profile comes from the `located` data.

    With `keep`, parsed text may stay in memory. Of a stream, only the first part is profiled.
    """
    parts = _Parts(tables, roles, options, keep=keep)
    head, roles = parts.head, parts.roles
    decisions += head.notes

    def by_all_rows() -> _Settled:
        settled = _settled(partial(parts.profile, located), head, parts.choice, roles, options)
        notes = dict.fromkeys([*settled.decisions, *tables.late_notes()])
        return settled._replace(decisions=[note for note in notes if note not in head.notes])

    def by_first_rows() -> _Settled:
        # A column that the user asked for may have its values further down.
        awaited = np.isin(parts.first.names, [*roles.include, roles.weight or ""])
        first = replace(parts.first, numbers=parts.first.numbers + awaited)
        no_totals = replace(options, keep=(*options.keep, "totals"))
        return _settled(lambda *_: first, head, parts.choice, roles, no_totals)

    def confirm(guess: _Settled) -> None:
        try:
            settled = by_all_rows()
        except ChangedColumnsError:
            raise ContradictedError from None
        if settled.outcome() != guess.outcome():
            raise ContradictedError
        # The counts in some decisions, and the doubts, are known only now.
        decisions[:] = [
            each for each in decisions if each in settled.decisions or each not in guess.decisions
        ]
        decisions.extend(each for each in settled.decisions if each not in guess.decisions)

    if parts.raw.once:
        settled = by_first_rows()
        empty = [name for name in settled.variables.roles.empty if name not in head.row_names]
        rows = parts.first.rows
        said = f"The data is read once, so its first {rows:,} rows decided the columns' roles"
        decisions += [
            Decision("parts", said, (Option("include"), Option("label"))),
            *settled.decisions,
        ]
        return parts.dataset(settled._replace(choice=settled.choice._replace(empty=empty)))
    if options.provisional and keep and isinstance(tables, Files):
        with suppress(InputError):  # all the rows may tell otherwise
            guess = by_first_rows()
            if not guess.variables.roles.empty:
                dataset = parts.dataset(guess, watched=True)
                decisions += guess.decisions
                return replace(dataset, confirm=partial(confirm, guess))
    settled = by_all_rows()
    decisions += settled.decisions
    return parts.dataset(settled)


def _settled(
    profile_of: Callable[[ColumnSelection, Collection[Place]], Profile],
    head: Table,
    choice: ColumnSelection,
    roles: Roles,
    options: ReadOptions,
    transpose: bool = False,
) -> _Settled:
    """Return how to read a table, profiling it again after each correction."""
    dropped: list[Place] = []
    profile = profile_of(choice, dropped)
    if choice.decimal is None and len(profile.marks) == 1:
        choice = choice._replace(decimal=next(iter(profile.marks)))
        profile = profile_of(choice, dropped) if profile.is_ambiguous else profile
    decisions = mark_decisions(choice.decimal)
    found = assign_roles(head, profile, roles, transpose=transpose)
    if "codes" not in options.keep:
        codes, notes = find_codes(
            profile.extremes, profile.sums, profile.numbers, profile.names, found.measured
        )
        if codes:
            choice = choice._replace(codes=list(codes.items()))
            decisions += notes
            profile = profile_of(choice, dropped)
    for _ in range(0 if "totals" in options.keep or options.skip_footer == 0 else 2):
        totals = _totals(profile, head, doubts=not dropped)
        decisions += totals.decisions
        if not totals.rows:
            break
        dropped += [edge.place for edge in totals.rows]
        profile = profile_of(choice, dropped)
    if dropped or choice.codes:
        found = assign_roles(head, profile, roles, transpose=transpose)
    variables = variables_of(head, profile, found, roles)
    found = variables.roles
    _require_measurements(head, profile, variables, roles)
    decisions += found.decisions
    if roles.weight is not None:
        said = f"Rows are weighted by {quoted(roles.weight)}, rescaled to a mean of 1"
        decisions.append(Decision("weight", said, (Option("weight"),), asked=True))
    if "codes" not in options.keep:
        zeros = doubtful_zeros(profile.extremes, profile.numbers, profile.are_whole, found.measured)
        decisions += zeros
    numbers = {name: profile.types.get(name, pl.Float64) for name in found.numbers}
    choice = choice._replace(numbers=numbers, labels=found.labels, variables=variables.names)
    if variables.names and head.separator and not roles.imputes:
        choice = choice._replace(na=(*choice.na, "NA"))
    return _Settled(choice, dropped, variables, decisions)


def _totals(profile: Profile, head: Table, *, doubts: bool) -> Totals:
    """Return the table's rows of totals or, if it has none, the named ones of each of its files."""
    ends = profile.ends
    above = head.frame.head(max(0, min(HEAD_ROWS, ends.rows - LAST_ROWS)))

    def levels(column: str) -> list[str]:
        cells = [*above[column].cast(pl.String), *(edge.words.get(column) for edge in ends.last)]
        return [cell.strip().lower() for cell in cells if cell]

    totals = find_totals(ends, levels)
    if not totals.rows and len(profile.files) > 1 and head.separator:
        each = [find_totals(own, lambda _: [], named=True) for _, own in profile.files]
        if rows := [edge for own in each for edge in own.rows]:
            said = f"Left out {len(rows):,} rows that summarise the others of their file"
            return Totals(rows, [Decision("total", said, (Option("keep", "totals"),))])
    return totals if doubts or totals.rows else Totals()


def _require_measurements(
    head: Table, profile: Profile, variables: Variables, roles: Roles
) -> None:
    names, found = profile.names, variables.roles
    included = [name for name in roles.include if name in found.numbers]
    for name in (*included, *filter(None, [roles.weight])):
        at = names.index(name)
        if not (profile.numbers[at] or (profile.cells[at] and head.frame[name].dtype == pl.String)):
            raise InputError(f"Column {quoted(name)} holds no numbers. Name another column.")
    for name, percentage in profile.percentages.items():
        if found.measured[at := names.index(name)] and not np.isnan(profile.fraction[at]):
            raise mixed_percentages(name, percentage, profile.fraction[at])
    if not (found.numbers or variables.names):
        raise InputError(
            f"No column holds measurements; the table has {listed(names)}. If they were "
            "split wrongly, name the separator with ",
            Option("sep"),
            "; if they are numbers, name them with ",
            Option("include"),
            "; if they are lists, give each entry a column.",
        )


def _resolved(roles: Roles, head: Table) -> Roles:
    if head.frame.height == 0:
        raise InputError("The table has no rows of data. Check that the file was saved whole.")
    return resolved(roles, head.frame.columns)


def _blank_choice(head: Table, options: ReadOptions) -> ColumnSelection:
    columns = [name for name in head.frame.columns if name not in head.row_names]
    return ColumnSelection(columns, {}).spelled(head, options)


def _block(choice: ColumnSelection, raw: Source, place: Place) -> Source:
    return block_of(raw.labels[FRAME], choice, place.row)


def _dataset(
    source: Data, head: Table, choice: ColumnSelection, found: Variables, roles: Roles
) -> Dataset:
    used = {*choice.numbers, *choice.labels}
    schema = Schema(
        labels=list(choice.labels),
        ignored=[name for name in head.frame.columns if name not in used],
        na=list(choice.na),
        header=head.has_header,
        separator=head.separator or "",
        decimal=choice.decimal or "",
        id=found.roles.id or "",
        categories=[name for name in choice.variables if name not in choice.numbers],
        codes={code: list(names) for code, names in choice.codes},
    )
    names = list(choice.variables or choice.numbers)
    return Dataset(source, names, schema, kept=roles.include, method=found.method)
