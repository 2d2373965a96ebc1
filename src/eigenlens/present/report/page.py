"""Put the page together. Every piece of text goes through Jinja's escaping or through JSON."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from eigenlens.diagnostics.study import Study
from eigenlens.errors import printable
from eigenlens.io.table import as_names
from eigenlens.model.level_statistics import variable_names
from eigenlens.present.findings import decisions, findings, headline
from eigenlens.present.pattern import pattern
from eigenlens.present.phrases import option
from eigenlens.present.report import methods
from eigenlens.present.report.content import MOST_ROTATED, components_data
from eigenlens.present.report.packed_arrays import as_json, packed_bytes
from eigenlens.present.report.pictures import figure_address, rebuilt_pictures
from eigenlens.present.report.repeat import repeating
from eigenlens.present.report.rows import rows_data
from eigenlens.present.report.selection import CELLS, Rows, held_rows, with_every_row
from eigenlens.present.scene import Scene, in_reading_order
from eigenlens.present.summary import adequacy_line, variance_rows
from eigenlens.present.views import view_of
from eigenlens.support.drafts import written_whole
from eigenlens.support.text import counted, joined, percent, short

_FOLDER = files("eigenlens.present.report")
_SCRIPTS = (
    *("common", "data", "plot", "names", "pointer", "saving", "components"),
    *("rows", "colours", "points", "depth", "scores", "time", "outliers"),
    *("detail", "contrast", "search", "table", "csv", "start"),
)
_PAGE_BYTES = 14_700_000  # of data, which leaves room for the text and the script
_LISTED_COLUMNS = 200


def write_report(
    path: Path, study: Study, sources: list[str] | None, asked: Mapping[str, Any]
) -> None:
    """Write the page. `asked` holds the options of `analyze` that would write it again."""
    scene = Scene(study)
    data = components_data(scene) | {"plotly": _plotly(), "rows": None}
    figures = {name: figure_address(scene, name) for name in view_of(study).figures}
    rows, cells = None, asked.get("report_cells", True)
    if not study.once:
        room = (
            _PAGE_BYTES - len(as_json([data | {"plotly": None}, figures])) - len(_plotly()["bytes"])
        )
        # If the ids alone are too long for every row to fit, the study's own sample serves.
        for each in (with_every_row(study), study):
            scene = Scene(each)
            rows = held_rows(scene, cells=cells)
            data["rows"] = rows_data(scene, rows, room, cells=cells)
            if each is study or len(as_json(data["rows"])) <= room:
                break
    missing, incomplete_columns = _missing(study, rows)
    scripts = ((_FOLDER / "scripts" / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    repeat, command = repeating(sources, asked, study.intervals)
    page = _template().render(
        title=_title(sources),
        headline=headline(study),
        findings=findings(study),
        data=data,
        json=Markup(as_json(data)),
        holds=_holds(scene, rows, data, cells=cells),
        variances=variance_rows(study, 10),
        pattern=_pattern(study),
        is_sparse=study.fitted.kind == "sparse",
        adequacy=adequacy_line(study),
        figures=figures,
        rebuilt=rebuilt_pictures(scene, rows.pictures if rows else []),
        leave_one_out=scene.leave_one_out_note,
        kept=counted(len(study.model.sdev), "component"),
        columns=len(study.columns),
        alpha=f"{100 * study.alpha:g}%",
        missing=missing,
        incomplete_columns=incomplete_columns,
        left_out=_left_out(study, asked),
        decisions=decisions(study),
        methods=methods.paragraph(study, asked),
        repeat=repeat,
        command=[list(map(Markup.escape, line)) for line in command],
        style=Markup((_FOLDER / "page.css").read_text("utf-8")),
        script=Markup("\n".join(scripts)),
    )
    with written_whole(path) as file:
        file.write(page.encode("utf-8", "backslashreplace"))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, finalize=_shown
    )
    return environment.from_string((_FOLDER / "page.html").read_text("utf-8"))


@cache
def _plotly() -> dict[str, Any]:
    return packed_bytes((files("plotly") / "package_data" / "plotly.min.js").read_bytes(), "text")


def _shown(value: object) -> object:
    return in_reading_order(printable(value)) if type(value) is str else value


def _title(sources: list[str] | None) -> str:
    if not sources or sources == ["-"]:
        return "Principal component analysis"
    more = f" and {counted(len(sources) - 1, 'more file')}" * (len(sources) > 1)
    return f"What is in {short(Path(sources[0]).name or sources[0], 60)}{more}?"


def _holds(scene: Scene, rows: Rows | None, data: dict[str, Any], *, cells: bool) -> dict[str, str]:
    """Return sentences on what the page holds of the result, and on where it stops short."""
    study, notes = scene.study, {}
    tables = f"the option {option(study, 'tables')} writes them all"
    if (count := len(study.model.sdev)) > data["kept"]:
        notes["components"] = (
            f"This page has the first {data['kept']} of the {count:,} kept components; {tables}."
        )
    if study.rotation is not None and count > MOST_ROTATED:
        notes["rotated"] = f"The first {MOST_ROTATED} rotated components are here; {tables}."
    if scene.map is not None and count > len(data["loadings"]):
        notes["maps"] = f"The first {len(data['loadings'])} components are drawn as maps."
    if rows is None:
        why = "They could be read only once." if study.has_rows else "The input was a matrix."
        return notes | {"rows": f"This page has no rows. {why}"}
    overview, held = scene.rows, len(scene.rows.numbers)
    notes["rows"] = f"This page has the scores of all {held:,} rows."
    if not overview.is_complete:
        notes["rows"] = (
            f"This page has {held:,} of the {overview.rows:,} rows: a random sample, and the most "
            f"extreme. The rest were left out; {tables}."
        )
    elif overview.incomplete:
        notes["rows"] = (
            f"This page has {held:,} of the {overview.rows:,} rows. The rest have no scores."
        )
    if not cells:
        notes["cells"] = "The cells were left out, as asked."
    elif rows.blocks:
        whole = len(rows.blocks[0].places)
        notes["cells"] = "Every row here has its cells."
        if whole < held:
            notes["cells"] = (
                f"It has room for {CELLS:,} cells: those of {counted(whole, 'row')}, "
                "outliers first."
            )
    if study.outliers is not None and len(rows.described) < held:
        notes["contributions"] = (
            f"It has the contributions of {len(rows.described):,} rows, outliers first."
        )
    if lacked := [short(name) for name in data["rows"]["lackedLabels"]]:
        notes["labels"] = f"It had no room for these labels: {joined(lacked, 12)}."
    return notes


def _pattern(study: Study) -> dict[str, Any] | None:
    """Return the table of rotated loadings, with the communalities, where there is a rotation."""
    if study.rotation is None:
        return None
    names, titles, numbers = pattern(study)
    count = min(len(study.rotation.loadings), MOST_ROTATED)
    shown = [*range(count), titles.index("communality")]
    largest = np.abs(numbers[:, :count]).argmax(axis=1)
    return {
        "titles": [titles[at] for at in shown],
        "lines": list(zip(names[:_LISTED_COLUMNS], numbers[:, shown], largest, strict=False)),
    }


def _left_out(study: Study, asked: Mapping[str, Any]) -> list[str]:
    """Return the names of the input's columns that are neither analysed nor labels."""
    schema = study.dataset.schema
    names = list(as_names(asked.get("exclude", ())) if schema is None else schema.ignored)
    more = len(names) - _LISTED_COLUMNS
    return names[:_LISTED_COLUMNS] + [f"and {more:,} more"] * (more > 0)


def _missing(study: Study, rows: Rows | None) -> tuple[str, list[tuple[str, str, str]]]:
    """Return a sentence on the missing values, and a table of the columns that have most."""
    if not study.has_rows:
        return "", []
    if said := view_of(study).missing():
        return said, []
    if rows is None or study.overview is None:
        return "The rows could be read only once, so their missing values were not counted.", []
    counts, length = rows.missing, study.overview.rows
    if not (total := int(counts.sum())):
        return "No value is missing in the columns that were analysed.", []
    columns = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    names = variable_names(study.fitted)
    return (
        f"{counted(total, 'value')} ({percent(total / length / len({*names}))}) "
        f"{'is' if total == 1 else 'are'} missing, in {counted(len(columns), 'column')}."
        + f" These {_LISTED_COLUMNS} have the most."
        * (len(columns) > _LISTED_COLUMNS)
    ), [
        (names[at], f"{counts[at]:,}", percent(counts[at] / length))
        for at in columns[:_LISTED_COLUMNS]
    ]
