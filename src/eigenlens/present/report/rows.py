"""The rows as the page's script takes them: ids, scores, labels, cells and contributions."""

from typing import Any

import numpy as np
import polars as pl

from eigenlens.errors import printable
from eigenlens.model.level_statistics import categories_of
from eigenlens.preprocess.chain import step_words
from eigenlens.present.report.packed_arrays import (
    as_json,
    packed,
    packed_roughly,
    packed_texts,
    rounded,
)
from eigenlens.present.report.selection import Block, Rows, measured_columns, offered
from eigenlens.present.scene import MOST_ARROWS, Scene
from eigenlens.support.distributions import chi2_limit
from eigenlens.support.text import short, shortened

_FEW_ROWS = 25_000  # whose scores keep seven digits; more rows keep five
_MOST_LABELS = 100
_CHARTED_DATES = 8  # that a control chart needs
_ID_LENGTH, _BRIEF = 300, 24


def rows_data(scene: Scene, rows: Rows, room: int, *, cells: bool) -> dict[str, Any]:
    """Return the rows' data. To fit in `room` bytes, it drops cells for colours, then labels."""
    study, overview, components = scene.study, scene.rows, offered(scene)
    bits = 24 if len(overview.numbers) <= _FEW_ROWS else 17
    lines, moved = scene.points(components)
    beside = scene.second_axis if len(components) == 1 else None
    ringed, ringed_name = scene.ringed
    dates, named = scene.dates, range(len(overview.numbers)) if scene.names_every_row else ringed
    data: dict[str, Any] = {
        "total": overview.rows,
        "incomplete": overview.incomplete,
        "gaps": packed(np.diff(overview.numbers, prepend=-1)),  # between the rows' numbers
        "id": study.dataset.id if study.dataset.id in overview.labels else None,
        "ids": packed_texts(_ids(scene)),
        "named": scene.names_every_row,
        "briefNames": {at: study.row_name(at, _BRIEF) for at in map(int, named)},
        "coordinates": [
            packed_roughly(line, bits) for line in (scene.scores(components) if moved else lines)
        ],
        "edges": np.abs(lines).max(axis=1).tolist() if moved else None,
        "moved": moved,
        "rotated": _rotated(scene),
        "beside": beside,
        "equal": beside is None or bool(scene.model.dropped_sdev),
        "ringed": ringed.tolist(),
        "ringedName": ringed_name,
        "drawn": packed(rows.drawn, "u1"),
        "sampled": packed(overview.sampled(), "u1"),
        "time": dates
        and {
            "title": printable(dates.title),
            "seconds": packed(dates.values),
            "repeat": scene.dates_repeat,
            "charted": len(np.unique(dates.values)) >= _CHARTED_DATES,
            "count": min(3, scene.loading_count),
        },
        "checks": None if study.outliers is None else _checks(scene, rows, bits),
        "columns": _columns(scene, rows),
        "blocks": [_block(scene, block) for block in rows.blocks],
    }
    best, second = scene.best_label(), scene.second_label()
    every = list(dict.fromkeys([*study.labels, *([dates.title] if dates else [])]))
    if not cells:  # the categories that were fitted are cells too
        fitted = {study.fitted.column_names[at] for at in categories_of(study.fitted)}
        every = [name for name in every if name not in fitted]
    room -= len(as_json(data))
    labels = {}
    for name in sorted(every, key=lambda name: name not in (best, second))[:_MOST_LABELS]:
        size = len(as_json(label := _label(scene, name)))
        if size > room and len(data["blocks"]) > 1:
            room += len(as_json(data["blocks"].pop()))
        if size <= room:
            labels[name], room = label, room - size
    del data["blocks"][1 : 2 * (room < 0)]
    names = [name for name in every if name in labels]
    return data | {
        "labels": [labels[name] for name in names],
        "lackedLabels": [name for name in every if name not in labels],
        "bestLabel": names.index(best) if best in labels else None,
        "secondLabel": names.index(second) if second in labels else None,
    }


def _rotated(scene: Scene) -> list[dict[str, Any]]:
    """Return each rotated component's title, and its weights on the scores if the page has all."""
    count, rotation = _rotated_count(scene), scene.study.rotation
    if rotation is None or not count:
        return []
    weights = rotation.weights.T * (scene.model.total_sdev / scene.unit)
    return [
        {"title": scene.named_loadings(at, rotated=True).name, "weights": weights[at].tolist()}
        for at in range(count)
    ]


def _rotated_count(scene: Scene) -> int:
    return scene.count * (
        scene.study.rotation is not None and 1 < scene.count <= len(offered(scene))
    )


def _ids(scene: Scene) -> list[str]:
    """Return each row's id, or "" where it has none. The script adds the row's number."""
    ids = map(scene.study.row_id, range(len(scene.rows.numbers)))
    return [id if len(id) <= _ID_LENGTH else short(id, _ID_LENGTH) for id in ids]


def _label(scene: Scene, name: str) -> dict[str, Any]:
    """Return a label's colouring, and each row's own text as an index among the distinct ones."""
    colouring = scene.colouring(name)
    assert colouring is not None
    found: dict[str, Any] = {"title": name, "rest": colouring.rest, "dated": colouring.dated}
    if name in scene.study.labels:
        texts = scene.study.labels[name].texts.fill_null("")
        levels = texts.unique(maintain_order=True).to_list()
        codes = texts.cast(pl.Enum(levels)).to_physical().to_numpy()
        found |= {"levels": packed_texts(levels), "codes": packed(codes, "u4")}
    if colouring.groups is None:
        return found | {"values": packed(colouring.values)}
    return found | {
        "groups": colouring.groups,
        "values": packed(colouring.values + 1, "u1"),
        "busy": colouring.has_many_groups,
        "level": f"{colouring.ellipse_level:.0%}",
        "radius": chi2_limit(2, 1 - colouring.ellipse_level) ** 0.5,
    }


def _columns(scene: Scene, rows: Rows) -> dict[str, Any]:
    """Return the columns' names, and the loadings of the strongest."""
    study, loadings = scene.study, scene.loadings(offered(scene))
    arrows = np.unique(np.hstack([scene.strongest(line[None], MOST_ARROWS) for line in loadings]))
    if study.is_smooth:
        arrows = scene.strongest(loadings[:2], MOST_ARROWS)
    steps = ", then ".join(step_words(study.fitted.parameters.preprocess).split(","))
    steps = "division by the row's total" if study.fitted.kind == "ca" else steps
    kept = range(min(scene.count, len(loadings)))
    variances = scene.model.ratios[kept] * scene.unit**2
    slopes = study.correlations(slice(len(kept)))[:, rows.strongest] / np.sqrt(variances)[:, None]
    rotated = [scene.named_loadings(at, rotated=True).values for at in range(_rotated_count(scene))]
    loadings = np.vstack([loadings, *rotated])
    return {
        "names": packed_texts(study.columns),
        "measured": len(measured_columns(study)),
        "steps": steps,
        "strongest": rows.strongest.tolist(),
        "slopes": [packed_roughly(line, 12) for line in slopes],  # standard deviations per score
        "arrows": [
            {"name": name, "loadings": rounded(loadings[:, at])}
            for at, name in zip(arrows, scene.names(arrows, 24), strict=True)
        ],
        "mostArrows": MOST_ARROWS,
    }


def _block(scene: Scene, block: Block) -> dict[str, Any]:
    with np.errstate(over="ignore"):
        fits = np.array_equal(block.cells.astype("f4"), block.cells, equal_nan=True)
    is_single = fits and scene.study.found.data.dtype == np.float32
    return {
        "rows": packed(block.places, "u4"),
        "columns": packed(block.columns, "u4"),
        "cells": packed(block.cells, "f4" if is_single else "f8"),
    }


def _checks(scene: Scene, rows: Rows, bits: int) -> dict[str, Any]:
    """Return each row's T², Q and verdict, and its largest contributions in percent."""
    flagged = scene.study.outliers
    assert flagged is not None
    units = np.array([1, scene.unit**2])
    every = [rows.described[at] for at in sorted(rows.described)]
    codes: dict[str, int] = {}
    causes = [codes.setdefault(name, len(codes)) for each in every for name in each.variables]
    counts = np.zeros(len(flagged.ratios))
    counts[sorted(rows.described)] = [len(each.variables) for each in every]
    parts = np.array([part for each in every for part in each.parts])
    with np.errstate(over="ignore"):
        statistics = flagged.statistics * units[:, None]
    return {
        "statistics": [packed_roughly(line, bits) for line in statistics],
        "limits": rounded(flagged.flagger.limits * units),
        "outlier": packed(flagged.ratios > 1, "u1"),
        "mapped": packed(rows.mapped, "u1"),
        "alone": not scene.model.dropped_sdev,
        "unit": scene.magnitude and f", in squares of {scene.magnitude}",
        "variables": packed_texts(list(codes)),
        "briefVariables": packed_texts(shortened(codes, 32, flagged.flagger.columns)),
        "counts": packed(counts, "u1"),
        "causes": packed(np.array(causes), "u4"),
        "percents": packed(np.rint(100 * np.nan_to_num(parts)), "u1"),
    }
