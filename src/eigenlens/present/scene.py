"""What the figures and the report both show: points, their colours, arrows and the scree."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from eigenlens.data.blockwise import chosen_rows
from eigenlens.data.dense import Source
from eigenlens.data.grid import Grid
from eigenlens.data.origin import Origin
from eigenlens.diagnostics.drivers import drivers as drivers_of
from eigenlens.diagnostics.drivers import positions
from eigenlens.diagnostics.overview import DESCRIBED, SCORED, Overview, largest
from eigenlens.diagnostics.series import dates_of, follow_on
from eigenlens.diagnostics.statistics import row_statistics
from eigenlens.diagnostics.study import Study
from eigenlens.engine.rank_rules import hard_threshold
from eigenlens.errors import InputError, quoted
from eigenlens.io.alignment import places_by_id
from eigenlens.model.level_statistics import associations, categories_of, offsets
from eigenlens.present.curve import Curve, curve_of
from eigenlens.present.phrases import RULE_LABELS
from eigenlens.present.views import view_of
from eigenlens.support.precision import Array
from eigenlens.support.text import counted, percent, shortened, suggestion

if TYPE_CHECKING:
    from eigenlens.diagnostics.supplementary_columns import Label

# Six of Okabe and Ito's colours, black, and nine of Paul Tol's. Each group has a shape too.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9"),
    *("#D55E00", "#332288", "#999933", "#882255", "#000000"),
    *("#44AA99", "#EE3377", "#DDCC77", "#117733", "#AA4499", "#663333"),
)
_FEW_GROUPS = 10  # more numbers than these make a scale
_LEAST_DEPTH = 3
GREY, INK, ALARM = "#A0A4A8", "#23272B", "#D55E00"
MOST_ARROWS = 12
_LEAST_RINGS, _MOST_RINGS = 3, 30
_APART = 4  # times a control limit
MOST_BARS = 20
_FAR = 15  # times the reach of the fitted rows
_SHAPED_ROWS, _USUAL_SHAPES = 1000, 6  # beyond these, shapes are hard to tell apart
_NAMED_ROWS = 60  # in a larger table, only outliers are named
_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
# The end of such a name, where a number, an aside or the next name of a list follows.
_NAME_END = re.compile(
    rf"({_RIGHT_TO_LEFT}[\d_)%?]*)(?=['\"]?([,;:] |\.? (\d|\((?!{_RIGHT_TO_LEFT}))))"
)


class Colouring(NamedTuple):
    title: str
    values: Array  # numbers, or with `groups` places among them; NaN or -1 where there is none
    groups: list[str] | None = None
    rest: str = "missing"  # what the rows with no colour are
    dated: bool = False

    def ends(self) -> tuple[float, float]:
        """Return the ends of the colour scale, without any extreme values that would use it up."""
        known = self.values[~np.isnan(self.values)]
        if not len(known):
            return 0.0, 0.0
        low, high = np.quantile(known, [0.005, 0.995])
        trim = len(known) > 200 and np.ptp(known) > 1.5 * (high - low) > 0
        return (float(low), float(high)) if trim else (float(known.min()), float(known.max()))

    @property
    def has_many_groups(self) -> bool:
        return len(self.groups or ()) > 5

    @property
    def ellipse_level(self) -> float:
        """The probability inside a group's ellipse. Many wide ellipses would hide each other."""
        return 0.5 if self.has_many_groups else 0.95


class Scree(NamedTuple):
    percents: Array  # of the variance that each component explains
    kept: int
    marks: list[tuple[int, str]]  # each k that a rule chose, and a line that names those rules
    noise: Array | None
    noise_name: str


class Loadings(NamedTuple):
    """One component's loadings, or correlations, with a number for each column."""

    name: str
    values: Array
    intervals: Array | None = None  # the lower ends and the upper ends, after a bootstrap


def explained_ratios(study: Study) -> Array:
    """Return the explained variance ratios of all the components that were computed."""
    return study.found.widest.ratios if study.whole is None else study.whole.shares.ratios


def in_reading_order(text: str) -> str:
    """Add left-to-right marks, so that what follows an Arabic or Hebrew name stays after it."""
    return _NAME_END.sub("\\1\u200e", text)


class Scene:
    """A study as it is drawn. Its rows are those of the overview, and components count from 0."""

    def __init__(self, study: Study, *, reads: bool = True) -> None:
        """Wrap a study. Unless it `reads` the data, it has the kept components of a sample."""
        self.study, self.model, self.reads = study, study.model, reads
        self.count = int(np.count_nonzero(self.model.sdev))
        # Components that were not kept still spread the rows out, or show a curve's bend.
        widest = study.found.widest
        self.depth = max(self.count, int(np.count_nonzero(widest.sdev[: _LEAST_DEPTH * reads])))
        self.viewed = widest.truncated(self.depth) if self.depth > self.count else self.model
        self.linear = self.viewed if study.found.kernel is None else study.found.kernel.linear
        power = round(math.log10(self.model.total_sdev))
        power = power if abs(power) > 9 else 0  # drawing needs squares to stay in range
        self.unit = self.model.total_sdev / 10.0**power
        self.magnitude = f"1e{power}" if power else ""
        self.unit_note = self.magnitude and f" ×{self.magnitude}"

    @property
    def rows(self) -> Overview:
        self.study.labelled()
        assert self.study.overview is not None
        return self.study.overview

    def name(self, component: int, space: str = " ") -> str:
        """Return a component's name and its explained variance, as in "PC1 (62.0%)"."""
        unkept = ", not kept" * (component >= self.count)
        return f"PC{component + 1}{space}({percent(self.viewed.ratios[component])}{unkept})"

    def title(self, component: int, *, drivers: int = 3) -> str:
        """Return a component's axis title, which names up to `drivers` of its strongest columns."""
        title = self.name(component) + self.unit_note
        if not drivers or self.map is not None:
            return title
        if (own := view_of(self.study).axis(component)) is not None:
            return f"{title}: {own}" if own else title
        entries, length = self.linear.components[component], 0
        found = drivers_of(entries, self.study.ordered, self.positions)
        sides: dict[str, list[str]] = {"high": [], "low": []}
        for at, each in enumerate(found[:drivers]):
            name = " to ".join(self.names(dict.fromkeys([each.first, each.last]), 22))
            length += len(name)
            if not at or length <= 32:
                sides["high" if each.weight > 0 else "low"].append(name)
        words = "; ".join(f"{side} {', '.join(names)}" for side, names in sides.items() if names)
        return f"{title}: {words}{', …' * (len(found) > sum(map(len, sides.values())))}"

    def names(self, columns: Iterable[int], most: int) -> list[str]:
        """Return some columns' names in at most `most` letters, told apart from all the others."""
        every = self.study.full_captions
        return shortened([every[at] for at in columns], most, every)

    def loadings(self, components: Sequence[int]) -> Array:
        """Return the loadings in the unit of the drawing, with one line a component."""
        chosen = list(components)
        sdev = self.linear.sdev[chosen] / self.viewed.total_sdev * self.unit
        return self.linear.components[chosen] * sdev[:, None]

    @property
    def loading_count(self) -> int:
        """The components whose loadings are drawn: level and slope are shown with curvature."""
        return self.depth if self.ordered and not self.study.ordered else self.count

    def named_loadings(self, component: int, *, rotated: bool = False) -> Loadings:
        """Return the loadings of a component, or of a rotated one."""
        study, factor = self.study, self.unit / self.model.total_sdev
        if not rotated:
            known = study.intervals if component < self.count else None
            intervals = known and known.loadings[:, component] * factor
            return Loadings(self.name(component), self.loadings([component])[0], intervals)
        if study.rotation is None:
            raise InputError('The loadings were not rotated. Analyse with rotate="varimax" first.')
        name = f"RC{component + 1} ({percent(study.rotation.shares[component])})"
        return Loadings(name, study.rotation.loadings[component] * factor)

    def scores(self, components: Sequence[int]) -> Array:
        """Return the rows' `coordinates`, with one line a component."""
        rows, found, lines = self.rows, self.study.found, self.rows.lines
        if max(components) >= min(SCORED, self.count):
            blocks = map(found.prepare, chosen_rows(found.data, rows.numbers))
            lines = np.hstack(
                [row_statistics(self.viewed, each, max(components) + 1) for each in blocks]
            )
            lines[1] = rows.lines[1]
        return self.coordinates(components, rows.numbers, lines)

    def points(self, components: Sequence[int]) -> tuple[Array, str]:
        """Return the rows' coordinates in a score plot, and a caption if any were moved.

        Rows that were not fitted can lie so far out that the others would be one dot, so they are
        moved to the edge.
        """
        points = self.scores(components)
        sizes, fitted = np.abs(points), self.study.weights_of(self.rows.numbers) > 0
        far = sizes > _FAR * sizes[:, fitted].max(axis=1, keepdims=True)
        edges = 1.3 * np.where(far, 0, sizes).max(axis=1, keepdims=True)
        count = int(np.count_nonzero((far & (edges > 0)).any(axis=0)))
        if not count:
            return points, ""
        caption = f"Drawn at the edge, from far beyond: {counted(count, 'row')}."
        return points.clip(-edges, edges), caption

    def coordinates(self, components: Sequence[int], numbers: Array, lines: Array) -> Array:
        """Return the scores in `row_statistics`, with `second_axis` beside a lone component."""
        scores = lines[2:][list(components)] * self.unit
        if len(scores) > 1:
            return scores
        beside = np.sqrt(lines[1]) * self.unit if self.model.dropped_sdev else numbers + 1
        return np.vstack([scores, beside])

    @property
    def second_axis(self) -> str:
        """The title of the vertical axis, where there is only one component to draw."""
        if not self.model.dropped_sdev:
            return "Row"
        title = "Distance from PC1" if self.count == 1 else "Distance from the kept components"
        return title + self.unit_note

    @property
    def names_every_row(self) -> bool:
        return len(self.rows.numbers) <= _NAMED_ROWS and self.study.dataset.id is not None

    @property
    def ringed(self) -> tuple[Array, str]:
        """The outliers that get a ring, and what to call them."""
        worst, flagged = self.outliers[:_MOST_RINGS], self.study.outliers
        if flagged is not None and not self.rows.is_complete:
            # Rings on the fringe that chance gives a large table would look like clusters.
            worst = worst[: max(_LEAST_RINGS, np.count_nonzero(flagged.ratios[worst] > _APART))]
        every = len(worst) == len(self.outliers)
        return worst, "outliers" if every else f"the {len(worst)} most extreme outliers"

    @cached_property
    def outliers(self) -> Array:
        """The places of the outliers among the rows, the most extreme first."""
        flagged = self.study.outliers
        return np.empty(0, int) if flagged is None else flagged.worst(len(flagged.ratios))

    @property
    def leave_one_out_note(self) -> str:
        flagged = self.study.outliers
        exact = flagged is not None and flagged.left_out.exact is not None
        return "Each row is measured against the fit without it." * exact

    @property
    def map(self) -> Grid | None:
        """The grid of a field that has two dimensions or more beside time."""
        return self.study.dataset.grid if self.study.is_map else None

    @cached_property
    def ordered(self) -> bool:
        """Whether the columns are drawn in their order, as curves."""
        return follow_on(self.study)

    @cached_property
    def dates(self) -> Colouring | None:
        found = dates_of(self.study)
        return None if found is None else Colouring(*found, dated=True)

    @property
    def dates_repeat(self) -> bool:
        """Whether many rows share their date with another, as in a panel."""
        known = () if self.dates is None else self.dates.values[~np.isnan(self.dates.values)]
        return len(np.unique(known)) < 0.9 * len(known)

    def label_explained(self, count: int = SCORED) -> dict[str, Array]:
        """Return how much of each of the first `count` components the strongest labels explain."""
        study = self.study
        placed = study.supplementary_sample if count <= SCORED else study.supplementary
        every = {name: each[:count] for name, each in (placed.explained if placed else {}).items()}
        strongest = sorted(every, key=lambda name: -every[name] @ self.model.ratios[:count])
        return {name: every[name] for name in strongest[:MOST_BARS]}

    @cached_property
    def _grouping_labels(self) -> list[str]:
        """The labels with groups, from the one that the first two components separate best."""
        placed = self.study.supplementary_sample
        explained = {
            name: float(
                (groups.eta2[:2] - len(groups.names) / groups.weights.sum()) @ self.model.ratios[:2]
            )
            for name, groups in (placed.groups if placed else {}).items()
            if len(groups.names) <= 5 * _FEW_GROUPS
        }
        if categories := categories_of(fitted := self.study.fitted):
            links, names = self.model.ratios[:2] @ associations(fitted)[:2], fitted.column_names
            explained |= {
                names[at]: links[at]
                for at, own in categories.items()
                if 1 < len(own) <= _FEW_GROUPS and names[at] in self.study.labels
            }
        return sorted(explained, key=lambda name: -explained[name])

    def best_label(self) -> str | None:
        """Return the label to colour by: the best separated, or else the rows' dates."""
        return next(iter(self._grouping_labels), None) or (self.dates and self.dates.title)

    def second_label(self) -> str | None:
        """Return the next best label, if shapes can show it and the colours do not already."""
        if len(self.rows.numbers) > _SHAPED_ROWS or len(self._grouping_labels) < 2:
            return None
        labels = self.study.labels
        colours, codes = labels[self._grouping_labels[0]].codes()
        if len(colours) > _USUAL_SHAPES:  # so many colours need the shapes for themselves
            return None
        for name in self._grouping_labels[1:]:
            levels, own = labels[name].codes()
            pairs = {*zip(codes.tolist(), own.tolist(), strict=True)}
            if len(levels) <= _USUAL_SHAPES and len(pairs) > len({*codes.tolist()}):
                return name
        return None

    def colouring(self, color: object, keyword: str = "color") -> Colouring | None:
        """Return the colouring by a label, the dates, a fitted column, or one value a row."""
        if color is None or color is False:
            return None
        study = self.study
        if not isinstance(color, str):
            return label_colouring(*self._given_label(color, keyword))
        labels = list(dict.fromkeys([*study.labels, *([self.dates.title] if self.dates else [])]))
        names = {name.casefold(): name for name in [*study.columns, *labels]}
        name = color if color in {*names.values()} else names.get(color.strip().casefold())
        if name is None and color == "auto":
            return self.colouring(self.best_label())
        if name is None:
            advice = suggestion(color, [*labels, *study.columns])
            raise InputError(
                f"There is no label or column {quoted(color)} for {keyword}=. {advice}"
            )
        if name in study.labels:
            return label_colouring(name, study.labels[name], self._end_groups(name))
        if name in labels:
            return self.dates
        column = np.array([study.columns.index(name)])
        blocks = chosen_rows(study.found.data, self.rows.numbers)
        return Colouring(name, np.hstack([self.cells(block, column)[0] for block in blocks]))

    def _end_groups(self, label: str) -> list[str]:
        """Return the groups at the two ends of each component that the findings describe."""
        placed = self.study.supplementary_sample
        if placed is None or (groups := placed.groups.get(label)) is None:
            return []
        scores = groups.scores.T[:DESCRIBED]
        return [groups.names[end(line)] for line in scores for end in (np.argmax, np.argmin)]

    def shaping(self, shape: object, color: object) -> Colouring | None:
        """Return the groups that get a marker each. "auto" goes only with an automatic colour."""
        if self.is_auto(shape):
            shape = self.second_label() if self.is_auto(color) else None
        found = self.colouring(shape, "shape")
        if found is not None and found.groups is None:
            raise InputError(
                "shape takes a label with a few groups, and this holds numbers. Give it to color."
            )
        return found

    def is_auto(self, given: object) -> bool:
        return isinstance(given, str) and given == "auto" and given not in self.study.labels

    def cells(self, block: Source, columns: Array) -> Array:
        """Return a block's values in some of the model's columns, with one line a column."""
        if self.study.found.kernel is not None:
            return block.take_columns(columns).read(Origin()).T
        chosen = self.study.found.to_model_columns(block).take_columns(columns)
        return (chosen.read(Origin()) + offsets(self.study.fitted)[columns]).T

    def _given_label(self, given: Any, keyword: str) -> "tuple[str, Label]":
        from eigenlens.diagnostics.supplementary_columns import Label

        rows, dataset, values = self.rows, self.study.dataset, np.asarray(given)
        ids = rows.labels.get(dataset.id or "")
        places = places_by_id(given, keyword, dataset, rows.rows, rows.numbers, ids)
        if values.ndim != 1 or (places is None and len(values) != rows.rows):
            raise InputError(
                f"{keyword} takes a name, or one value for each of the {rows.rows:,} rows; this "
                f"has shape {values.shape}."
            )
        label = Label.given(values[rows.numbers if places is None else places])
        return str(getattr(given, "name", None) or ""), label

    def strongest(self, lines: Array, most: int, *, spread: bool = True) -> Array:
        """Return the columns with the largest loadings, `spread` out if neighbours are alike."""
        lengths = np.square(lines / (np.abs(lines).max() or 1)).sum(axis=0)
        if not (spread and self.study.is_smooth) or len(lengths) <= most:
            return largest(lengths, most)
        lines = lines / np.abs(lines).max()
        chosen: list[int] = []
        distances = lengths  # from the origin, and from the columns chosen so far
        while len(chosen) < most and distances.max() > 0.04 * lengths.max():
            chosen.append(int(distances.argmax()))
            distances = np.minimum(distances, np.square(lines - lines[:, chosen[-1:]]).sum(axis=0))
        return np.array(chosen)

    def pictures(self, lines: Array, shape: tuple[int, ...]) -> Array:
        """Return components or loadings as grey or RGB pictures, with values from -1 to 1."""
        pixels = self.study.with_constants(lines / np.abs(lines).max(axis=1, keepdims=True))
        pictures = pixels.reshape(len(lines), *shape[:2], -1)
        return pictures[..., 0] if pictures.shape[3] == 1 else pictures[..., :3]

    @cached_property
    def positions(self) -> Array | None:
        """The columns' wavelengths or the like, if their names give them. Other columns get NaN."""
        names = self.study.columns
        if len(names) <= MOST_BARS and not self.study.ordered:  # each gets a tick of its own
            return None
        return positions(names)

    @cached_property
    def curve(self) -> Curve:
        """The axis along which `ordered` columns are drawn."""
        return curve_of(self.study.captions, self.positions)

    def scree(self) -> Scree:
        study, kept = self.study, len(self.model.sdev)
        whole, ratios = study.whole, explained_ratios(study)
        if principal := study.found.principal:
            beside = 100 * principal.model.ratios
            return Scree(100 * ratios, kept, [], beside, "Principal components")
        shown = max(12, math.ceil(1.1 * max([kept, *study.rules.values()])) + 1)
        noise, name = study.noise_line, "Noise, by parallel analysis"
        if noise is None and whole is not None and study.found.is_pca:
            noise = np.full(len(ratios), hard_threshold(whole.shares))
            name = "Noise, by Gavish–Donoho"
        marks = []
        for count in sorted(set(study.rules.values())):
            rules = [RULE_LABELS[rule] for rule, own in study.rules.items() if own == count]
            marks.append((count, f"k = {count:,}: {', '.join(rules)}"))
        noise = None if noise is None else 100 * noise[: min(shown, len(ratios))]
        return Scree(100 * ratios[:shown], kept, marks, noise, name)


def label_colouring(name: str, label: "Label", notable: Sequence[str] = ()) -> Colouring:
    """Return a supplementary column's colouring.

    If there are more groups than colours, the `notable` and then the largest get one.
    """
    if label.numbers is not None and not (label.grouped and label.texts.n_unique() <= _FEW_GROUPS):
        return Colouring(name, label.numbers, dated=label.dated)
    (every, codes), rest = label.codes(), "missing"
    groups = every
    if len(every) > len(COLOURS):
        sizes = np.bincount(codes[codes >= 0], minlength=len(every))
        kept = np.sort(largest(sizes + len(codes) * np.isin(every, notable), _FEW_GROUPS))
        places = np.full(len(every) + 1, -1)
        places[kept] = np.arange(len(kept))
        rest = f"{len(every) - len(kept):,} others" + ", or missing" * bool((codes < 0).any())
        groups, codes = [every[at] for at in kept], places[codes]
    return Colouring(name, codes, shortened(groups, 30, every), rest)
