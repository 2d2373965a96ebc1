"""The findings as labelled tables: data frames, or files."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from eigenlens.data.blockwise import DENSE_CELLS, in_order
from eigenlens.data.dense import Source
from eigenlens.diagnostics.statistics import row_statistics
from eigenlens.diagnostics.study import Study
from eigenlens.errors import InputError, listed, quoted
from eigenlens.io.table import distinct_names
from eigenlens.io.writers import Rows, write_table
from eigenlens.present import control
from eigenlens.present.pattern import pattern
from eigenlens.present.views import view_of
from eigenlens.support.forks import require_polars_threads
from eigenlens.support.text import numbered

_BY_ROW = ("scores", "row_contributions", "row_cos2", "rotated_scores")


class Sheet(NamedTuple):
    """A table in blocks of rows, so that it need not fit in memory."""

    names: list[str]  # of the numbers, which follow the labels
    blocks: Iterable[Rows]


def sheets(study: Study) -> dict[str, Callable[[], Sheet]]:
    """Return a maker for each table that this analysis has, by the table's name."""
    model, rotation = study.linear, study.rotation
    by_column = partial(_by_component, study, {"column": study.columns})
    found: dict[str, Callable[[], Sheet]] = {
        "variances": partial(_variances, study),
        "components": lambda: by_column(model.components.T),
        "loadings": lambda: by_column(model.loadings.T),
        "correlations": lambda: by_column(study.correlations().T),
        "contributions": lambda: by_column(100 * np.square(model.components.T)),
        "cos2": lambda: by_column(np.square(study.correlations().T)),
    }
    for name, (labels, lines) in view_of(study).tables().items():
        found[name] = partial(_by_component, study, labels, lines.T)
    if study.fitted.kind == "pca":
        found["pattern"] = partial(_pattern, study)
    if rotation is not None:
        found["rotated_loadings"] = lambda: by_column(rotation.loadings.T, "RC")
    if study.intervals is not None:
        found["loading_intervals"] = partial(_intervals, study)
    if not study.once:
        kinds = _BY_ROW if rotation else _BY_ROW[:-1]
        found |= {kind: partial(_by_row, study, kind) for kind in kinds}
    if (placed := study.supplementary_sample) and placed.explained:
        found["label_explained"] = partial(_by_label, study, "explained")
    if placed and placed.correlations:
        found["label_correlations"] = partial(_by_label, study, "correlations")
    if placed and placed.groups:
        found |= {f"label_{kind}": partial(_by_label, study, kind) for kind in ("scores", "eta2")}
    if study.outliers is not None:
        found["outliers"] = partial(_outliers, study)
        found["diagnostics"] = lambda: Sheet(control.NAMES, control.training_rows(study))
    return found


def frame(study: Study, name: str) -> Any:
    """Return a table as a Polars frame or, if the rows had a pandas index, as a pandas one."""
    available = sheets(study)
    if name not in available:
        if name in (*_BY_ROW, "outliers", "diagnostics"):
            study.labelled()  # it may say why there are no rows
        raise InputError(f"There is no table {quoted(name)}. Choose from {listed(available, 20)}.")
    return frame_of(available[name](), name, study.dataset.index)


def frame_of(sheet: Sheet, name: str, index: Any) -> Any:
    """Return the sheet of this name as a Polars frame or, given the rows' index, a pandas one."""
    (names, blocks), frames = sheet, []
    for labels, numbers in blocks:
        titles = distinct_names([*names, *labels])[len(names) :]
        columns = [each.alias(title) for each, title in zip(labels.values(), titles, strict=True)]
        frames.append(pl.DataFrame([*columns, *pl.from_numpy(numbers, names, orient="row")]))
    table = pl.concat(frames, how="vertical_relaxed")
    if index is None:
        return table
    require_polars_threads()
    if name == "outliers":
        return table.to_pandas().set_axis(index[table["row"].to_numpy() - 1])
    if name not in (*_BY_ROW, "diagnostics"):
        return table.to_pandas().set_index(titles[: 2 if name == "label_scores" else 1])
    # The user's frame has the labels, and would refuse to join a second copy of them.
    return table[names].to_pandas().set_axis(index.copy(deep=True))


def write_sheet(make: Callable[[], Sheet], path: Path) -> None:
    write_table(path, *make(), may_be_empty=True)


def _sheet(labels: dict[str, Any], names: list[str], numbers: Any) -> Sheet:
    texts = {
        name: cells if isinstance(cells, pl.Series) else pl.Series(name, cells, pl.String)
        for name, cells in labels.items()
    }
    return Sheet(names, [Rows(texts, np.array(numbers, float).reshape(-1, len(names)))])


def _by_component(study: Study, labels: dict[str, Any], numbers: Any, prefix: str = "PC") -> Sheet:
    """Return a table with a column of numbers for each kept component."""
    return _sheet(labels, numbered(len(study.model.sdev), prefix), numbers)


def _pattern(study: Study) -> Sheet:
    columns, titles, numbers = pattern(study)
    return _sheet({"column": columns}, titles, numbers)


def _variances(study: Study) -> Sheet:
    widest = study.found.widest
    with np.errstate(over="ignore"):
        columns = {"variance": np.square(widest.sdev), "share": widest.ratios}
    columns |= {"total": np.cumsum(widest.ratios)} | view_of(study).variance_columns()
    if study.intervals is not None:
        missing = len(widest.sdev) - len(study.model.sdev)
        ends = np.pad(study.intervals.variances, ((0, 0), (0, missing)), constant_values=np.nan)
        columns |= {"low": ends[0], "high": ends[1]}
    numbers = np.column_stack(list(columns.values()))
    return _sheet({"component": numbered(len(numbers))}, list(columns), numbers)


def _intervals(study: Study) -> Sheet:
    assert study.intervals is not None
    ends = study.intervals.loadings
    names = [f"{title} {end}" for title in numbered(ends.shape[1]) for end in ("low", "high")]
    return _sheet({"column": study.columns}, names, ends.transpose(2, 1, 0))


def _by_row(study: Study, kind: str) -> Sheet:
    model, count = study.model, len(study.model.sdev)
    overlaps = model.score_patterns @ model.score_patterns.T  # the identity, in a PCA

    def rows(place: slice, piece: Source) -> Rows:
        lines = row_statistics(model, study.found.prepare(piece), count, exactly=True)
        scores, squares = lines[2:].T * model.total_sdev, np.square(lines[2:].T)
        if kind == "row_cos2":
            lengths = np.einsum("ij,ij->j", lines[2:], overlaps @ lines[2:]) + lines[1]
            return Rows(piece.labels, squares / np.where(lengths == 0, 1, lengths)[:, None])
        if kind == "row_contributions":
            totals = np.where(model.sdev > 0, model.score_ratios, 1) * (model.count - model.ddof)
            weights = study.weights_of(np.arange(place.start, place.stop))
            return Rows(piece.labels, 100 * weights[:, None] * squares / totals)
        turn = study.rotation if kind == "rotated_scores" else None
        return Rows(piece.labels, scores if turn is None else scores @ turn.weights)

    blocks = in_order(study.labelled(), DENSE_CELLS // count + 1, rows)
    return Sheet(numbered(count, "RC" if kind == "rotated_scores" else "PC"), blocks)


def _by_label(study: Study, kind: str) -> Sheet:
    """Return the supplementary columns' statistics of one kind, or their groups' mean scores."""
    assert study.supplementary is not None
    groups, links, explained = study.supplementary
    if kind != "scores":
        lines = {name: each.eta2 for name, each in groups.items()}
        lines = {"correlations": links, "explained": explained, "eta2": lines}[kind]
        return _by_component(study, {"label": list(lines)}, list(lines.values()))
    labels = {
        "label": [name for name, each in groups.items() for _ in each.names],
        "group": [name for each in groups.values() for name in each.names],
    }
    return _by_component(study, labels, [line for each in groups.values() for line in each.scores])


def _outliers(study: Study) -> Sheet:
    assert study.outliers is not None
    every, total = study.outliers.every, study.model.total_sdev
    labels = {
        "row": pl.Series("row", [each.row for each in every], pl.Int64),
        "id": [each.id for each in every],
        "statistic": [each.statistic for each in every],
        "variables": [", ".join(each.variables) for each in every],
    }
    numbers = [(each.ratio, each.t2, each.q * total * total) for each in every]
    return _sheet(labels, ["ratio", "T2", "Q"], numbers)
