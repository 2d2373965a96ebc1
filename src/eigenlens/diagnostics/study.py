"""All that is worked out about a fitted table. Sentences, tables and pictures read from it."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from eigenlens.analysis.decomposition import Decomposition
from eigenlens.analysis.snapshot import checked_once
from eigenlens.analysis.transform import column_names
from eigenlens.data.blockwise import DENSE_CELLS, by_block, in_order, row_count
from eigenlens.data.chunked import ChunkedSource, Data
from eigenlens.data.dense import Source
from eigenlens.diagnostics.adequacy import Adequacy, adequacy
from eigenlens.diagnostics.control_limits import LEAST_ROWS, limits_at
from eigenlens.diagnostics.drivers import Driver, are_ordered, drivers, picture_shape
from eigenlens.diagnostics.outliers import Flagger
from eigenlens.diagnostics.overview import PIECE_ROWS, overview_of, texts_of
from eigenlens.diagnostics.statistics import measured
from eigenlens.diagnostics.training_outliers import Verdicts, calibrated
from eigenlens.diagnostics.whole_spectrum import correlations_of, side_by_side, whole_spectrum
from eigenlens.engine.standard_units import imputed_view
from eigenlens.errors import InputError
from eigenlens.io.dataset import Dataset
from eigenlens.io.schema import Schema
from eigenlens.methods.bootstrap import Intervals, intervals
from eigenlens.methods.correlations import Redundancy, redundancies
from eigenlens.methods.rotation import rotated
from eigenlens.support.precision import Array
from eigenlens.support.text import without_shared_words

if TYPE_CHECKING:
    from eigenlens.diagnostics.supplementary_columns import Label, Placed


class Study:
    """`found.data` may lie on a cluster for as long as this is being made, and `dataset` never."""

    def __init__(
        self,
        dataset: Dataset,
        found: Decomposition,
        labelled: Data,
        decisions: list[str],
        *,
        alpha: float,
        rotate: str | None,
        thorough: bool,
    ) -> None:
        self.dataset, self.decisions, self.alpha = dataset, decisions, alpha
        self.columns = column_names(found.pca)
        self.captions = without_shared_words(self.columns)
        if (picture := dataset.source.picture) is not None:
            self.captions = picture.pixel_names()
        scale = found.pca.scale
        self.scale = scale if isinstance(scale, str) else "none" if scale is None else "given"
        self._notes = dataset.notes or Schema()
        self.once = isinstance(dataset.source, ChunkedSource) and dataset.source.once
        self.whole = whole_spectrum(found)
        self.rules, self.noise_line = side_by_side(found, self.whole, thorough)
        self.overview = None
        if not self.once:
            self.overview = overview_of(
                found.model, labelled, row_count(found.data), found.select, found.pca.missing
            )
        self.limits, left_out = calibrated(found, self.whole, self.overview)
        self.model = replace(found.model, limits=None if self.limits is None else self.limits.table)
        found.pca._adopt((self.model, found.pca.plan_), found.pca._stream)
        self._correlations = correlations_of(found, thorough)
        self.found = found._replace(data=dataset.source, product=None)
        self.rotation = None if rotate is None else rotated(self.model, rotate)
        self.intervals: Intervals | None = None
        self.verdicts = None
        if self.overview is not None and self.limits is not None:
            fitted = True if found.weights is None else found.weights > 0
            limits = limits_at(self.limits.table, alpha)
            flagger = Flagger(self.model, limits, self.columns, dataset.id, fitted)
            self.verdicts = Verdicts(self.found, self.labelled(), self.overview, flagger, left_out)
            decisions.append(f"Rows are flagged at alpha = {alpha:g} (--alpha overrides).")
            if not (self.limits.gaussian or found.pca.robust):
                decisions.append(
                    "The limits follow the rows' own spread, not a Gaussian's, so many odd rows "
                    "could hide each other (--robust overrides)."
                )
        elif self.once:
            decisions.append("No row was checked, as the blocks could be read only once.")
        else:
            decisions.append(f"No row was checked, as limits need {LEAST_ROWS} rows or more.")
        if self.whole is None or self._correlations is None:
            skipped = "the other rules for k, " * (self.whole is None)
            decisions.append(
                f"Skipped as costly: {skipped}KMO and redundant columns (--thorough overrides)."
            )

    def labelled(self) -> Data:
        if self.once:
            raise InputError("The blocks could be read only once. Pass them to pca.transform.")
        return self.dataset.labelled or self.dataset.source

    def correlations(self, components: slice = slice(None)) -> Array:
        model = self.model
        loadings = model.components[components] * model.sdev[components, None]
        return np.clip(loadings / np.where(model.column_sdev, model.column_sdev, np.inf), -1, 1)

    @cached_property
    def adequacy(self) -> Adequacy | None:
        matrix = self._correlations
        return None if matrix is None else adequacy(matrix, self.found.evidence)

    @cached_property
    def redundancies(self) -> list[Redundancy]:
        matrix = self._correlations
        return [] if matrix is None else redundancies(matrix, self.found.evidence)

    @cached_property
    def ordered(self) -> bool:
        alike = are_ordered(self.columns, self.correlations(slice(3)), self.model.ratios)
        return alike and self.picture is None

    @cached_property
    def picture(self) -> tuple[int, ...] | None:
        """The shape of the rows, where they are pictures or seem to be."""
        if self.dataset.source.picture is not None:
            return self.dataset.source.picture.shape
        return picture_shape(self.with_constants(self.correlations(slice(6))))

    @property
    def is_smooth(self) -> bool:
        return self.ordered or self.picture is not None

    def with_constants(self, lines: Array) -> Array:
        """With zeros for the columns that were set aside as constant."""
        whole = np.zeros((len(lines), len(self.dataset.names)))
        whole[:, self.found.in_dataset(np.arange(lines.shape[1]))] = lines
        return whole

    def drivers(self, component: int) -> list[Driver]:
        """Return the columns that drive a component. One that is seldom known counts for less."""
        entries, known = self.model.components[component], self.found.known
        if known is not None:
            cells = known.cells[self.found.in_dataset(np.arange(len(entries)))]
            links = np.abs(self.correlations(slice(component, component + 1))[0])
            doubt = 2 * (1 - links**2) * np.sqrt(1 / np.maximum(cells, 1) - 1 / known.rows)
            entries = entries * np.clip(1 - doubt / np.maximum(links, 1e-9), 0.1, 1)
        return drivers(entries, self.ordered)

    def row_name(self, place: int) -> str:
        """Of a row of the overview."""
        assert self.overview is not None
        number = f"row {self.overview.numbers[place] + 1:,}"
        ids = self.overview.labels.get(self.dataset.id or "")
        if ids is None or not ids[place]:
            return number
        return f"{ids[place]} ({number})" if self._id_counts[ids[place]] > 1 else str(ids[place])

    @cached_property
    def _id_counts(self) -> Counter[str]:
        assert self.overview is not None
        return Counter(self.overview.labels[str(self.dataset.id)].tolist())

    def weights_of(self, numbers: Array) -> Array:
        weights = self.found.weights
        return np.ones(len(numbers)) if weights is None else weights[numbers]

    def fitted_sample(self) -> Array:
        """The places in the overview of a fair sample of the rows that shaped the axes."""
        assert self.overview is not None
        return np.flatnonzero(
            self.overview.sampled() & (self.weights_of(self.overview.numbers) > 0)
        )

    @cached_property
    def labels(self) -> "dict[str, Label]":
        """Those of the overview's rows, but for the id."""
        overview, notes = self.overview, self._notes
        if overview is None or not overview.labels.keys() - {self.dataset.id}:
            return {}
        from eigenlens.diagnostics.supplementary_columns import Label

        names = [name for name in overview.labels if name != self.dataset.id]
        return {name: Label.of(overview.labels[name], notes) for name in names}

    @cached_property
    def placed_sample(self) -> "Placed | None":
        """On the leading components. Past the size of the sample, it is an estimate."""
        if not self.labels:
            return None
        from eigenlens.diagnostics.supplementary_columns import Placing

        assert self.overview is not None
        placing, overview = Placing(self.labels, self._notes), self.overview
        weights = self.weights_of(overview.numbers) * overview.sampled()
        placing.add(overview.labels, overview.lines[2:], weights)
        return placing.placed(self.model.total_sdev)

    @cached_property
    def placed(self) -> "Placed | None":
        """On every component, from every row."""
        if not self.labels:
            return None
        from eigenlens.diagnostics.supplementary_columns import Placing

        placing, count = Placing(self.labels, self._notes), len(self.model.sdev)

        def add(place: slice, piece: Source) -> None:
            scores = measured(self.model, self.found.prepare(piece), count, exactly=True)[2:]
            rows = np.arange(piece.shape[0])
            texts = texts_of(piece, rows, placing.names)
            placing.add(texts, scores, self.weights_of(rows + place.start))

        if placing.names:
            list(in_order(self.labelled(), min(PIECE_ROWS, DENSE_CELLS // count + 1), add))
        return placing.placed(self.model.total_sdev)

    def bootstrap(self, resamples: int, level: float) -> Intervals:
        self.labelled()
        found = self.found._replace(data=checked_once(self.found.data))
        view = found.selected()
        weights = self.weights_of(np.arange(row_count(view)))
        if self.overview is not None and self.overview.incomplete:
            imputed = imputed_view(self.model, view)
            weights *= np.concatenate(list(by_block(imputed, lambda x: x.finite_rows())))
        return intervals(self.model, view, weights, found.settings(), resamples, level)
