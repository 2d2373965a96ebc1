"""The diagnostics of a fitted table, from which text, tables and plots are made."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from eigenlens.abbreviation import abbreviation
from eigenlens.data.blockwise import DENSE_CELLS, in_order
from eigenlens.data.chunked import Data
from eigenlens.data.dense import Source
from eigenlens.diagnostics.adequacy import Adequacy, adequacy
from eigenlens.diagnostics.control_limits import LEAST_ROWS, Limits, limits_at
from eigenlens.diagnostics.covariance_matrix import CovarianceMatrix, needs_rows
from eigenlens.diagnostics.decomposition import Decomposition
from eigenlens.diagnostics.drivers import Driver, are_ordered, drivers, picture_shape, positions
from eigenlens.diagnostics.outliers import Flagger
from eigenlens.diagnostics.overview import PIECE_ROWS, Overview, overview_of, texts_of
from eigenlens.diagnostics.statistics import row_statistics
from eigenlens.diagnostics.training_outliers import TrainingOutliers, training_limits
from eigenlens.diagnostics.whole_spectrum import (
    Rules,
    WholeSpectrum,
    correlations_of,
    whole_spectrum,
)
from eigenlens.engine.model import Model
from eigenlens.engine.standard_units import imputed_view
from eigenlens.errors import InputError, printable
from eigenlens.io.dataset import Dataset
from eigenlens.io.schema import Schema
from eigenlens.io.snapshot import checked_once
from eigenlens.methods.bootstrap import Intervals, intervals
from eigenlens.methods.correlations import Redundancy, redundancies
from eigenlens.methods.rotation import Rotation, rotated
from eigenlens.model.fitted import Fitted
from eigenlens.model.level_statistics import categories_of
from eigenlens.preprocess.chain import kept_columns
from eigenlens.preprocess.indicators import MISSING
from eigenlens.support.messages import Decision, Option, uses_flags
from eigenlens.support.precision import Array
from eigenlens.support.text import shortened, without_shared_words

if TYPE_CHECKING:
    from eigenlens.diagnostics.supplementary_columns import Label, SupplementaryStats

_NEEDLESS_ZEROS = re.compile(r"(?<=-\d\d) 00:00:00(\.0+)?$|(?<=:\d\d)\.0+$")  # in a time
_OWN_SCALES = {"famd": "std", "mca": "chi-square", "ca": "chi-square"}


def diagnose(
    dataset: Dataset,
    found: Decomposition,
    labelled: Data,
    decisions: list[Decision],
    *,
    alpha: float,
    rotate: str | None,
    thorough: bool,
) -> "Study":
    """Compute the control limits, outliers, rules for k and correlations of a fitted table.

    They read `found.data` and `labelled`, which may lie on a cluster. The study reads `dataset`.
    """
    parameters, overview, outliers = found.fitted.parameters, None, None
    once = dataset.source.once
    plain = found.principal or found
    spectrum = whole_spectrum(plain)
    rules = Rules(plain, spectrum if plain.is_pca else None, thorough)
    whole = spectrum if plain is found else None
    if not once:
        rows, select = found.data.count_rows(), found.to_model_columns
        overview = overview_of(found.model, labelled, rows, select, parameters.missing)
    limits, left_out = training_limits(found, whole, overview)
    correlations = correlations_of(plain, thorough) if plain.is_pca else None
    rotation = None if rotate is None else rotated(found.model, rotate)
    weights = None if rotation is None else rotation.weights * found.model.sdev[:, None]
    fitted = replace(found.fitted, limits=limits and limits.table, rotation=weights)
    found = found._replace(fitted=fitted, data=dataset.source, product=None)
    found = found._replace(principal=found.principal and plain._replace(product=None))

    if overview is not None and limits is not None:
        in_fit = not found.new_rows and (found.weights is None or found.weights > 0)
        at_alpha = limits_at(limits.table, alpha)
        flagger = Flagger.of(fitted, at_alpha, dataset.id, in_fit)
        table = dataset.labelled or dataset.source
        outliers = TrainingOutliers(found, table, overview, flagger, left_out)
        text = f"Rows are flagged at alpha = {alpha:g}"
        decisions.append(Decision("alpha", text, (Option("alpha"),)))
    elif not isinstance(dataset.source, CovarianceMatrix):
        cause = f"limits need {LEAST_ROWS} rows or more"
        cause = "the blocks could be read only once" if once else cause
        decisions.append(Decision("limits", f"No row was checked, as {cause}"))
    if (spectrum is None or correlations is None) and plain.is_pca and not found.borrowed:
        skipped = "the other rules for k, " * (spectrum is None)
        text = f"Skipped as costly: {skipped}KMO and redundant columns"
        decisions.append(Decision("skipped", text, (Option("thorough", True),)))
    return Study(
        dataset,
        found,
        tuple(decisions),
        uses_flags(),
        alpha,
        whole,
        rules,
        overview,
        limits,
        outliers,
        correlations,
        rotation,
        thorough,
    )


@dataclass(frozen=True, eq=False)
class Study:
    dataset: Dataset
    found: Decomposition
    decisions: tuple[Decision, ...]
    flags: bool  # whether options are worded as the command's
    alpha: float
    whole: WholeSpectrum | None
    rules: Rules
    overview: Overview | None  # None for a stream that is read once
    limits: Limits | None
    outliers: TrainingOutliers | None
    correlation_matrix: Array | None
    rotation: Rotation | None
    thorough: bool
    intervals: Intervals | None = None

    @property
    def fitted(self) -> Fitted:
        return self.found.fitted

    @property
    def model(self) -> Model:
        return self.found.model

    @cached_property
    def linear(self) -> Model:
        """The model in terms of `columns`, which a kernel's components only correlate with."""
        kernel = self.found.kernel
        return self.model if kernel is None else kernel.linear.truncated(len(self.model.sdev))

    @property
    def noise_line(self) -> Array | None:
        return self.rules.noise_line

    @property
    def once(self) -> bool:
        return self.overview is None

    @property
    def scale(self) -> str:
        if own := _OWN_SCALES.get(self.fitted.kind):
            return own
        if self.is_area_weighted:  # the divisors then hold both the scaling and the weights
            asked = (each for each in self.decisions if each.kind == "scale" and each.asked)
            return next((str(each.options[0].value) for each in asked), "none")
        scale = self.fitted.parameters.scale
        given = scale is not None or (self.linear.scale != 1).any()
        return scale if isinstance(scale, str) else "given" if given else "none"

    @property
    def is_area_weighted(self) -> bool:
        return any(each.kind == "area" for each in self.decisions)

    @property
    def is_map(self) -> bool:
        return self.dataset.grid is not None and self.dataset.grid.is_map

    @cached_property
    def columns(self) -> list[str]:
        return self.fitted.before_kernel.model_names

    @cached_property
    def captions(self) -> list[str]:
        """The column names, short and distinct, for text and figures."""
        return shortened(self.full_captions)

    @cached_property
    def full_captions(self) -> list[str]:
        """The column names as they are shown, before any is cut."""
        picture, categories = self.fitted.picture, categories_of(self.fitted)
        if categories:
            names = self.variable_captions
            numbers = [name for at, name in enumerate(names) if at not in categories]
            return numbers + [
                f"{names[at]} = {level or MISSING}"
                for at, own in categories.items()
                for level in own
            ]
        if picture is None:
            return without_shared_words(self.columns)
        pixels = picture.pixel_names()
        return [pixels[at] for at in kept_columns(self.fitted.steps_of_new_rows, len(pixels))]

    @cached_property
    def variable_captions(self) -> list[str]:
        """The names of the table's own columns, before any step, and likewise uncut."""
        return without_shared_words(self.fitted.column_names)

    @property
    def _schema(self) -> Schema:
        return self.dataset.schema or Schema()

    @property
    def has_rows(self) -> bool:
        """Whether the input was rows, and not their correlation or covariance matrix."""
        return not isinstance(self.dataset.source, CovarianceMatrix)

    def require_rows(self, what: str) -> None:
        if not self.has_rows:
            raise needs_rows(what)

    def labelled(self) -> Data:
        self.require_rows("This")
        if self.once:
            raise InputError("The blocks could be read only once. Pass them to pca.transform.")
        return self.dataset.labelled or self.dataset.source

    def correlations(self, components: slice = slice(None)) -> Array:
        model = self.linear
        loadings = model.score_covariances[components]
        return np.clip(loadings / np.where(model.column_sdev, model.column_sdev, np.inf), -1, 1)

    @cached_property
    def adequacy(self) -> Adequacy | None:
        matrix = self.correlation_matrix
        return None if matrix is None else adequacy(matrix, self.found.effective_rows)

    @cached_property
    def redundancies(self) -> list[Redundancy]:
        matrix = self.correlation_matrix
        found = [] if matrix is None else redundancies(matrix, self.found.effective_rows)
        if any(step.kind in ("clr", "snv") for step in self.fitted.steps):
            # Each row sums to 0, so the last column always follows from the others.
            last = np.count_nonzero(self.model.column_sdev) - 1
            return [each for each in found if each.column < last or len(each.others) == 1]
        return found

    @cached_property
    def ordered(self) -> bool:
        alike = are_ordered(self.columns, self.correlations(slice(3)), self.model.ratios)
        return alike and not (self.picture or self.is_map or categories_of(self.fitted))

    @cached_property
    def picture(self) -> tuple[int, ...] | None:
        """The image shape of a row, where the rows are images or seem to be."""
        if self.dataset.grid is not None or categories_of(self.fitted):
            return None
        if self.dataset.source.picture is not None:
            return self.dataset.source.picture.shape
        return picture_shape(self.with_constants(self.correlations(slice(6))))

    @property
    def is_smooth(self) -> bool:
        return self.ordered or self.picture is not None

    def with_constants(self, lines: Array) -> Array:
        """Return `lines` with zeros inserted for the columns that were set aside."""
        whole = np.zeros((len(lines), len(self.dataset.names)))
        whole[:, self.found.in_dataset(np.arange(lines.shape[1]))] = lines
        return whole

    def drivers(self, component: int) -> list[Driver]:
        """Return the columns that drive a component, discounting those with many missing values."""
        entries, known = self.linear.components[component], self.found.known
        if known is not None:
            cells = known.cells[self.found.in_dataset(np.arange(len(entries)))]
            links = np.abs(self.correlations(slice(component, component + 1))[0])
            doubt = 2 * (1 - links**2) * np.sqrt(1 / np.maximum(cells, 1) - 1 / known.rows)
            entries = entries * np.clip(1 - doubt / np.maximum(links, 1e-9), 0.1, 1)
        return drivers(entries, self.ordered, positions(self.columns))

    def row_id(self, place: int) -> str:
        """Return the id of the overview's row at this index, or "" if it has none."""
        assert self.overview is not None
        ids = self.overview.labels.get(self.dataset.id or "")
        return "" if ids is None else _NEEDLESS_ZEROS.sub("", ids[place] or "")

    def row_name(self, place: int, most: int | None = None) -> str:
        """Return the id or the number of the overview's row at this index.

        An id that repeats, or is cut to `most` letters, is followed by the number.
        """
        assert self.overview is not None
        number = f"row {self.overview.numbers[place] + 1:,}"
        if not (name := self.row_id(place)):
            return number
        if most and len(name := printable(name)) > most:
            return f"{abbreviation(name, most, self._sorted_ids)} ({number})"
        repeats = self._id_counts[self.overview.labels[str(self.dataset.id)][place]] > 1
        return f"{name} ({number})" if repeats else name

    @cached_property
    def _id_counts(self) -> Counter[str]:
        assert self.overview is not None
        return Counter(self.overview.labels[str(self.dataset.id)].tolist())

    @cached_property
    def _sorted_ids(self) -> list[str]:
        return sorted({printable(_NEEDLESS_ZEROS.sub("", id)) for id in self._id_counts if id})

    def weights_of(self, numbers: Array) -> Array:
        weights = self.found.weights
        return np.ones(len(numbers)) if weights is None else weights[numbers]

    def fitted_sample(self) -> Array:
        """Return the overview's indices of a random sample of the rows used in the fit."""
        assert self.overview is not None
        return np.flatnonzero(
            self.overview.sampled() & (self.weights_of(self.overview.numbers) > 0)
        )

    @cached_property
    def labels(self) -> "dict[str, Label]":
        """The supplementary columns of the overview's rows, without the id."""
        overview, notes = self.overview, self._schema
        if overview is None or not overview.labels.keys() - {self.dataset.id}:
            return {}
        from eigenlens.diagnostics.supplementary_columns import Label

        names = [name for name in overview.labels if name != self.dataset.id]
        return {
            name: Label.of(overview.labels[name], notes, name in overview.categorical)
            for name in names
        }

    @cached_property
    def id_label(self) -> "dict[str, Label]":
        """The id of the overview's rows, read as a label is, if they have one."""
        if self.overview is None or (id := self.dataset.id or "") not in self.overview.labels:
            return {}
        from eigenlens.diagnostics.supplementary_columns import Label

        return {id: Label.of(self.overview.labels[id], Schema())}

    @property
    def _unfitted_labels(self) -> "dict[str, Label]":
        """The labels, without the categories that shaped the components."""
        fitted = self._schema.categories
        if self.overview is None or self.overview.labels.keys() <= {self.dataset.id, *fitted}:
            return {}
        return {name: label for name, label in self.labels.items() if name not in fitted}

    @cached_property
    def supplementary_sample(self) -> "SupplementaryStats | None":
        """The supplementary columns on the leading components, estimated from the sample."""
        if not self._unfitted_labels:
            return None
        from eigenlens.diagnostics.supplementary_columns import SupplementarySums

        assert self.overview is not None
        sums, overview = SupplementarySums(self._unfitted_labels, self._schema), self.overview
        weights = self.weights_of(overview.numbers) * overview.sampled()
        sums.add(overview.labels, overview.lines[2:], weights)
        return sums.statistics(self.model.total_sdev)

    @cached_property
    def supplementary(self) -> "SupplementaryStats | None":
        """The supplementary columns on every component, computed from every row."""
        if not self._unfitted_labels:
            return None
        from eigenlens.diagnostics.supplementary_columns import SupplementarySums

        sums, count = SupplementarySums(self._unfitted_labels, self._schema), len(self.model.sdev)

        def add(place: slice, piece: Source) -> None:
            scores = row_statistics(self.model, self.found.prepare(piece), count, exactly=True)[2:]
            rows = np.arange(piece.shape[0])
            texts = texts_of(piece, rows, sums.names)
            sums.add(texts, scores, self.weights_of(rows + place.start))

        if sums.names:
            list(in_order(self.labelled(), min(PIECE_ROWS, DENSE_CELLS // count + 1), add))
        return sums.statistics(self.model.total_sdev)

    def bootstrap(self, resamples: int, level: float) -> Intervals:
        self.labelled()
        if not self.found.is_pca:
            raise InputError("The bootstrap is for PCA only. Resample the rows, and analyse each.")
        if self.found.new_rows:
            raise InputError("The bootstrap needs the rows that the PCA was fitted on. Give those.")
        found = self.found._replace(data=checked_once(self.found.data))
        view = found.selected()
        weights = self.weights_of(np.arange(view.count_rows()))
        if self.overview is not None and self.overview.incomplete:
            imputed = imputed_view(self.model, view)
            weights *= np.concatenate(list(imputed.map(lambda x: x.finite_rows())))
        return intervals(self.model, view, weights, found.settings(), resamples, level)
