"""What the page's script draws, as JSON."""

import base64
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenlens.diagnostics.overview import SCORED
from eigenlens.present.report.pictures import picture_address
from eigenlens.present.report.selection import (
    COLUMN_BYTES,
    ID_LENGTH,
    MOST_LABELS,
    Rows,
    drawn_loadings,
)
from eigenlens.present.scene import (
    ALARM,
    COLOURS,
    GREY,
    INK,
    MOST_ARROWS,
    MOST_BARS,
    MOST_RINGS,
    NAMED_ROWS,
    Colouring,
    Scene,
    label_colouring,
)
from eigenlens.support.distributions import chi2_limit
from eigenlens.support.precision import Array
from eigenlens.support.text import percent, short

if TYPE_CHECKING:
    from eigenlens.diagnostics.supplementary_columns import Label

_CURVE_POINTS = 1000
_MOST_NAMED_GROUPS = 255


def script_data(scene: Scene, rows: Rows | None) -> dict[str, Any]:
    count, scree = min(scene.depth, SCORED), scene.scree()
    return {
        "look": {"colours": COLOURS, "grey": GREY, "ink": INK, "alarm": ALARM},
        "titles": [scene.title(at) for at in range(count)],
        "shortTitles": [scene.title(at, drivers=0) for at in range(count)],
        "scree": scree._asdict()
        | {"shares": _rounded(scree.shares), "noise": _rounded(scree.noise)},
        "loadings": _loading_views(scene),
        "rows": rows and _points(scene, rows),
        "map": _map(scene, rows) if rows and rows.mapped else None,
    }


def _rounded(values: Array | None) -> list[float | None] | None:
    if values is None:
        return None
    return [float(f"{each:.6g}") if np.isfinite(each) else None for each in values.tolist()]


def _packed(values: Array, kind: str = "<f4") -> str:
    if kind == "<f4":
        values = values.clip(-1e38, 1e38)
    return base64.b64encode(values.astype(kind).tobytes()).decode()


def _points(scene: Scene, rows: Rows) -> dict[str, Any]:
    study, places, loadings = scene.study, rows.places, drawn_loadings(scene)
    lines, beside = scene.scores(range(len(loadings))), None
    if len(lines) == 1:
        beside, values = scene.beside_one()
        lines = np.vstack([lines, values])
    lines, pulled = scene.framed(lines)
    labels = dict(list(study.labels.items())[:MOST_LABELS])
    colourings = [label_colouring(name, label) for name, label in labels.items()]
    exact = 4 * rows.cells.size <= COLUMN_BYTES
    arrows = np.unique(np.hstack([scene.strongest(line[None], MOST_ARROWS) for line in loadings]))
    if study.is_smooth:
        arrows = scene.strongest(loadings[:2], MOST_ARROWS)
    best = scene.best_label()
    return {
        "numbers": _packed(scene.rows.numbers[places] + 1, "<f8"),
        "names": [short(study.row_name(at), ID_LENGTH) for at in places.tolist()],
        "named": len(places) <= NAMED_ROWS and study.dataset.id is not None,
        "complete": len(places) == scene.rows.rows,
        "scores": [_packed(line[places]) for line in lines],
        "pulled": pulled,
        "beside": beside,
        "equal": beside is None or bool(scene.model.dropped_sdev),
        "outliers": np.searchsorted(places, scene.outliers[:MOST_RINGS]).tolist(),
        "outlierName": "odd row"
        if len(scene.outliers) <= MOST_RINGS
        else f"the {MOST_RINGS} oddest",
        "fair": _packed(scene.rows.keys[places] <= _last_sampled_key(scene, rows), "u1"),
        "labels": [
            _colouring(each._replace(values=each.values[places]))
            | _hidden_names(each, label, places)
            for each, label in zip(colourings, labels.values(), strict=True)
        ],
        "columns": [
            _colouring(Colouring(study.columns[at], line), exact)
            for at, line in zip(rows.columns, rows.cells, strict=True)
        ],
        "bestLabel": list(labels).index(best) if best in labels else None,
        "arrows": [
            {"name": short(study.captions[at], 24), "loadings": _rounded(loadings[:, at])}
            for at in arrows
        ],
        "mostArrows": MOST_ARROWS,
    }


def _hidden_names(colouring: Colouring, label: "Label", places: Array) -> dict[str, Any]:
    """Groups that share a colour are still named on hover, unless they are very many."""
    if colouring.groups is None or colouring.rest == "missing":
        return {}
    names, codes = label.codes()
    if len(names) > _MOST_NAMED_GROUPS:
        return {}
    return {"names": [short(name, 30) for name in names], "codes": _packed(codes[places] + 1, "u1")}


def _last_sampled_key(scene: Scene, rows: Rows) -> float:
    """Rows that are shown only for being odd must not shape an ellipse."""
    return float(np.delete(scene.rows.keys, rows.places).min(initial=np.inf))


def _colouring(colouring: Colouring, exact: bool = True) -> dict[str, Any]:
    """Numbers are sent as places between two ends, which keeps a timestamp's digits."""
    title, values, groups, rest, dated = colouring
    if groups is not None:
        share = colouring.ellipse_level
        return {
            "title": short(title),
            "groups": groups,
            "values": _packed(values + 1, "u1"),
            "rest": rest,
            "busy": colouring.has_many_groups,
            "share": f"{share:.0%}",
            "radius": chi2_limit(2, 1 - share) ** 0.5,
        }
    low, high = colouring.ends()
    with np.errstate(over="ignore"):
        places = (values - low) / ((high - low) or 1)
    steps = np.nan_to_num(np.rint(places.clip(0, 1) * 254), nan=255)
    packed = _packed(places) if exact else _packed(steps, "u1")
    return {
        "title": short(title),
        "ends": [float(low), float(high)],
        "exact": exact,
        "dated": dated,
        "rest": rest,
        "values": packed,
    }


def _map(scene: Scene, rows: Rows) -> dict[str, Any]:
    verdicts = scene.study.verdicts
    assert verdicts is not None
    names = list(dict.fromkeys(name for each in rows.mapped.values() for name in each.variables))
    codes = {name: at for at, name in enumerate(names)}
    every, units = list(rows.mapped.values()), np.array([1, scene.unit**2])
    limits = verdicts.flagger.limits
    statistics = np.minimum([(each.t2, each.q) for each in every], 1e30 * limits)
    return {
        "rows": list(rows.mapped),
        "t2": _rounded(statistics[:, 0]),
        "q": _rounded(statistics[:, 1] * units[1]),
        "limits": _rounded(limits * units),
        "alone": not scene.model.dropped_sdev,
        "columns": [short(name) for name in names],
        "contributions": [
            [[codes[name], round(100 * part, 1)] for name, part in zip(*each[3:5], strict=True)]
            for each in every
        ],
    }


def _loading_views(scene: Scene) -> list[dict[str, Any]]:
    study, lines = scene.study, drawn_loadings(scene)[: scene.count]
    factor = scene.unit / scene.model.total_sdev
    views = []
    for at, line in enumerate(lines):
        ends = study.intervals and study.intervals.loadings[:, at] * factor
        views.append(_loading_view(scene, scene.title(at, drivers=0), line, ends))
    if (rotation := study.rotation) is not None:
        for at, line in enumerate(rotation.loadings[: len(lines)]):
            title = f"RC{at + 1} ({percent(rotation.shares[at])}), {rotation.method}"
            views.append(_loading_view(scene, title, line * factor, None))
    return views


def _loading_view(scene: Scene, title: str, line: Array, ends: Array | None) -> dict[str, Any]:
    names, along = scene.study.captions, None
    if (shape := scene.study.picture) is not None:
        return {
            "title": title,
            "picture": picture_address((scene.pictures(line[None], shape)[0] + 1) / 2, "RdBu_r"),
        }
    if scene.study.ordered:
        places = np.arange(len(line)) if scene.positions is None else scene.positions
        columns = np.flatnonzero(~np.isnan(places))
        if len(columns) > _CURVE_POINTS:  # each stretch keeps its peak and its trough
            runs = np.array_split(columns, _CURVE_POINTS // 4)
            columns = np.unique([run[[line[run].argmin(), line[run].argmax()]] for run in runs])
        along = places[columns].tolist()
    else:
        columns = scene.strongest(line[None], MOST_BARS)
        columns = columns[np.argsort(-line[columns], kind="stable")]
    return {
        "title": title,
        "names": [short(names[at], 28) for at in columns],
        "along": along,
        "values": _rounded(line[columns]),
        "ends": None if ends is None else [_rounded(end[columns]) for end in ends],
    }
