"""The components as the page's script draws them: titles, the scree and the loadings."""

from typing import Any

import numpy as np

from eigenlens.present.report.packed_arrays import rounded
from eigenlens.present.report.pictures import figure_address, picture_address
from eigenlens.present.report.selection import offered
from eigenlens.present.scene import ALARM, COLOURS, GREY, INK, MOST_BARS, Loadings, Scene
from eigenlens.support.precision import Array

_CURVE_POINTS = 2000
_MOST_MAPS = 4
MOST_ROTATED = 50


def components_data(scene: Scene) -> dict[str, Any]:
    components, scree = offered(scene), scene.scree()
    return {
        "look": {"colours": COLOURS, "grey": GREY, "ink": INK, "alarm": ALARM},
        "kept": min(scene.count, len(components)),
        "unit": scene.unit_note,
        "titles": [scene.title(at) for at in components],
        "shortTitles": [scene.title(at, drivers=0) for at in components],
        "scree": scree._asdict()
        | {"percents": rounded(scree.percents), "noise": rounded(scree.noise)},
        "loadings": _loading_views(scene),
        "firstRotated": scene.study.rotation and len(components),
        "explained": [(name, rounded(each)) for name, each in scene.label_explained(8).items()],
    }


def _loading_views(scene: Scene) -> list[dict[str, Any]]:
    rotation = scene.study.rotation
    if scene.map is not None:
        return [
            {"title": scene.name(at), "map": figure_address(scene, "maps", at + 1)}
            for at in offered(scene)[: min(scene.loading_count, _MOST_MAPS)]
        ]
    views = [
        _loading_view(scene, scene.named_loadings(at), scene.unit_note) for at in offered(scene)
    ]
    if rotation is not None:
        count = min(scene.count, MOST_ROTATED)
        rotated = [scene.named_loadings(at, rotated=True) for at in range(count)]
        views += [_loading_view(scene, each, f", {rotation.method}") for each in rotated]
    return views


def _peaks(line: Array, run: Array, stride: int) -> Array:
    """Thin a run of columns to about one in `stride`. Each stretch keeps its peak and trough."""
    if stride == 1:
        return run
    parts = np.array_split(run, len(run) // (2 * stride) + 1)
    return np.hstack(
        [part[np.unique([line[part].argmin(), line[part].argmax()])] for part in parts]
    )


def _loading_view(scene: Scene, loadings: Loadings, suffix: str) -> dict[str, Any]:
    """Return one component's loadings as a picture, a curve, or the strongest bars."""
    title, line, ends = loadings.name + suffix, loadings.values, loadings.intervals
    study, curve = scene.study, None
    if (shape := study.picture) is not None:
        return {
            "title": title,
            "picture": picture_address((scene.pictures(line[None], shape)[0] + 1) / 2, "RdBu_r"),
        }
    if scene.ordered:
        axis = scene.curve
        runs = [_peaks(line, run, -(-len(line) // _CURVE_POINTS)) for run in axis.runs]
        columns = np.hstack(runs)
        curve = {
            "along": axis.along[columns].tolist(),
            "breaks": np.cumsum([len(run) for run in runs])[:-1].tolist(),
            "descends": bool(axis.descends),
            "title": axis.title,
            "note": axis.note,
            "ticked": not axis.numbered and len(line) <= MOST_BARS,
        }
    else:
        columns = scene.strongest(line[None], MOST_BARS)
        columns = columns[np.argsort(-line[columns], kind="stable")]
    return {
        "title": title,
        "columns": columns.tolist(),
        "names": [study.columns[at] for at in columns],
        "ticks": scene.names(columns[:MOST_BARS], 24),
        "curve": curve,
        "values": rounded(line[columns]),
        "ends": None if ends is None else [rounded(end[columns]) for end in ends],
    }
