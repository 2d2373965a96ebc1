"""Each row's T² and Q beside their control limits, for the table "diagnostics" and its chart."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eigenlens.data.blockwise import in_order
from eigenlens.data.dense import Source
from eigenlens.diagnostics.incomplete_rows import imputed_statistics
from eigenlens.diagnostics.overview import PIECE_ROWS
from eigenlens.diagnostics.series import Dates, dates_of
from eigenlens.diagnostics.study import Study
from eigenlens.diagnostics.training_outliers import TrainingOutliers
from eigenlens.engine.model import Model
from eigenlens.errors import InputError
from eigenlens.io.writers import Rows
from eigenlens.support.precision import Array

NAMES = ["T2", "T2_limit", "Q", "Q_limit"]


class Chart(NamedTuple):
    numbers: Array  # of the rows that are drawn, from 0
    lines: Array  # one for each of `NAMES`
    dates: Dates | None
    caption: str


def with_their_limits(statistics: Array, limits: Array, model: Model) -> Array:
    """Return the lines of `NAMES`, with Q in the squared units of the scaled columns."""
    lines = np.empty((4, statistics.shape[1]))
    lines[::2], lines[1::2] = statistics[:2], limits[:, None]
    with np.errstate(over="ignore"):
        lines[2:] *= model.total_sdev
        lines[2:] *= model.total_sdev
    return lines


def training_rows(study: Study) -> Iterator[Rows]:
    """Yield the diagnostics of every row, each measured as `outliers` measures it."""
    flagged, found = flagged_rows(study), study.found

    def rows(place: slice, piece: Source) -> Rows:
        source, missing = piece.changed(found.to_model_columns), study.fitted.parameters.missing
        statistics = imputed_statistics(study.model, source, missing=missing)
        statistics = flagged.left_out.of(np.arange(place.start, place.stop), statistics)
        return Rows(
            piece.labels, with_their_limits(statistics, flagged.flagger.limits, study.model).T
        )

    return in_order(study.labelled(), PIECE_ROWS, rows)


def flagged_rows(study: Study) -> TrainingOutliers:
    """Return the rows' statistics and limits, or raise an error that says why there are none."""
    study.labelled()
    if study.outliers is None:
        raise InputError(
            "There are no control limits to draw, as the table has too few rows. Give 5 or more."
        )
    return study.outliers


def training_chart(study: Study) -> Chart:
    """Return the chart of the overview's rows: all, or a sample and the most extreme."""
    flagged = flagged_rows(study)
    overview = flagged.overview
    lines = with_their_limits(flagged.statistics, flagged.flagger.limits, study.model)
    caption = _limits_at(study.alpha)
    if not overview.is_complete:
        caption += f" A sample of the {overview.rows:,} rows, with the most extreme."
    return Chart(overview.numbers, lines, dates_of(study), caption)


def chart_of(blocks: list[Rows], alpha: float) -> Chart:
    """Return the chart of checked rows, dated by the first of their labels that holds dates."""
    lines, dates = np.vstack([each.numbers for each in blocks]).T, None
    for name in blocks[0].labels:
        import polars as pl

        from eigenlens.io.cells import as_text
        from eigenlens.io.dates import seconds_of

        seconds = seconds_of(pl.concat([as_text(each.labels[name]) for each in blocks]))
        if seconds is not None and np.nanmax(seconds) > np.nanmin(seconds):
            dates = Dates(name, seconds)
            break
    return Chart(np.arange(lines.shape[1]), lines, dates, _limits_at(alpha))


def _limits_at(alpha: float) -> str:
    return f"Dashed: the control limits at alpha = {alpha:g}."
