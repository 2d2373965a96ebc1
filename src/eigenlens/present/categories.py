"""The findings of FAMD, MCA and CA, in terms of variables and levels."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from eigenlens.diagnostics.drivers import Driver, contrast
from eigenlens.diagnostics.overview import largest
from eigenlens.diagnostics.study import Study
from eigenlens.model import level_statistics
from eigenlens.model.level_statistics import Levels, categories_of, levels_of
from eigenlens.preprocess.profiles import Profiles
from eigenlens.present.phrases import ALL_NOISE, option
from eigenlens.present.view import View
from eigenlens.support.distributions import chi2_tail
from eigenlens.support.precision import Array
from eigenlens.support.text import counted, figure, joined, percent, shortened

_NAMED = 3  # on each side of a component
_WORTH_NAMING = 0.15  # of the largest contribution; the first on each side needs a fifth of this
_RARE = 0.05  # of the rows
_CLAIMS, _JOINS = 30, 10  # percent of a component: rare levels together, and each of them
_SOURCES = {
    "famd": "Factor analysis of mixed data (Pagès, 2004)",
    "mca": "Multiple correspondence analysis",
    "ca": "Correspondence analysis (Benzécri, 1973)",
}


class _MassesView(View):
    @cached_property
    def levels(self) -> Levels:
        return levels_of(self.study.fitted)

    @property
    def _is_missing(self) -> Array:
        """Whether each level is that of missing cells, which R writes as NA."""
        own = categories_of(self.study.fitted).values()
        return np.array([level in (None, "NA") for each in own for level in each] or False)

    def _contrast(self, at: int) -> str:
        """Name the columns that contribute most on each side of a component."""
        study = self.study
        entries = study.model.components[at]
        parts, found = np.square(entries), []
        for sign in (1, -1):
            own = np.where(sign * entries > 0, parts, 0)
            least = _WORTH_NAMING * parts.max() * np.array([0.2, *[1] * (_NAMED - 1)])
            best = zip(largest(own, _NAMED).tolist(), least, strict=False)
            found += [Driver(i, i, i, sign * own[i]) for i, enough in best if own[i] >= enough]
        return contrast(found, study.captions, study.correlations(slice(at, at + 1))[0])

    def _claims(self, count: int) -> list[tuple[int, str]]:
        """Return each component that a few rare levels claim, with a phrase that names them."""
        levels, found = self.levels, []
        captions = self.study.captions[-len(levels.names) :]
        for at, parts in enumerate(levels.contributions[:count]):
            rare = np.where((levels.masses < _RARE) & ~self._is_missing, parts, 0)
            own = [i for i in largest(rare, _NAMED) if rare[i] >= _JOINS]
            if rare[own].sum() >= _CLAIMS:
                names = joined([f"{captions[i]} ({percent(levels.masses[i])})" for i in own])
                verb = "contribute" + "s" * (len(own) == 1)
                found.append((at, f"{names}, which {verb} {rare[own].sum():.0f}% of it"))
        return found

    def _opening(self, what: str) -> str:
        from importlib.metadata import version  # it would slow the start of every command

        source = _SOURCES[self.study.fitted.kind]
        return f"{source} was run on {what} with eigenlens {version('eigenlens')}."


class LevelsView(_MassesView):
    """The view of FAMD and MCA."""

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.figures = ("levels", "variables")[not self.levels.names :]
        self.omitted = () if self._numbers else ("correlations",)

    @cached_property
    def associations(self) -> Array:
        return level_statistics.associations(self.study.fitted)

    @property
    def _numbers(self) -> list[str]:
        return self.study.columns[: len(self.study.columns) - len(self.levels.names)]

    @property
    def _variables(self) -> str:
        numbers, count = len(self._numbers), len(categories_of(self.study.fitted))
        categories = f"{count:,} categor{'y' if count == 1 else 'ies'}"
        categories += f" with {counted(len(self.levels.names), 'level')}"
        return joined(
            [counted(numbers, "measurement")] * bool(numbers) + [categories] * bool(count)
        )

    @property
    def subject(self) -> str:
        study = self.study
        return (
            f"{study.fitted.kind.upper()} of {counted(study.found.rows, 'row')}, {self._variables}"
        )

    def warnings(self, count: int) -> list[str]:
        found = []
        if self.study.rules.get("auto") == 0:
            found.append(ALL_NOISE)
        elif corrected := self.variance_columns():
            kept = len(self.study.model.sdev)
            high, low = (percent(each[:kept].sum()) for each in corrected.values())
            found.append(
                "MCA's plain percentages are always low. Of the association between the "
                f"categories, the kept components explain {low} by Greenacre's correction, or "
                f"{high} by Benzécri's."
            )
        parts = (self.levels.contributions[:count] * self._is_missing).sum(axis=1)
        if each := [f"PC{at + 1} ({parts[at]:.0f}%)" for at in np.flatnonzero(parts >= _CLAIMS)]:
            drop = option(self.study, "missing", "drop")
            if (self.levels.masses * self._is_missing).max() > 0.5:  # few rows are complete
                label = option(self.study, "label")
                drop = f"{label} on the columns that are often empty, and then {drop}"
            found.append(
                f"Missing values contribute much of {joined(each, 5)}. To see the pattern of the "
                f"answers alone, use {drop}."
            )
        if claims := self._claims(count):
            each = [f"PC{at + 1} is claimed by {names}" for at, names in claims]
            found.append(
                f"Rare levels make a few rows stand out: {'; '.join(each)}. To see the other rows' "
                "pattern, merge such levels with others, or make their columns labels."
            )
        return found

    def component(self, at: int) -> list[str]:
        fitted, links = self.study.fitted, self.associations[at]
        categories, names = categories_of(fitted), shortened(self.study.variable_captions)
        items = [
            f"{names[i]} ({'η²' if i in categories else 'r²'} = {links[i]:.2f})"
            for i in largest(links, _NAMED)
            if links[i] >= links.max() / 3
        ]
        return [self._contrast(at), f"It is tied most to {joined(items)}."]

    def tables(self) -> dict[str, tuple[dict[str, list[str]], Array]]:
        levels, names = self.levels, {"level": self.levels.names}
        found = {"associations": ({"variable": self.study.fitted.column_names}, self.associations)}
        if levels.names:
            found["level_coordinates"] = names, levels.coordinates
            found["level_scores"] = names, levels.scores
        return found

    def variance_columns(self) -> dict[str, Array]:
        fitted = self.study.fitted
        if fitted.variances is None or fitted.columns.width < 2:
            return {}
        ratios = level_statistics.corrected_ratios(replace(fitted, model=self.study.found.widest))
        return dict(zip(("benzecri", "greenacre"), ratios, strict=True))

    def entries(self) -> dict[str, Any]:
        levels = self.levels
        return {
            "variables": self.study.fitted.column_names,
            "associations": self.associations,
            "numeric_columns": self._numbers,
            "levels": levels.names,
            "level_frequencies": levels.masses,
            "level_scores": levels.scores,
            "level_coordinates": levels.coordinates,
            "level_contributions": levels.contributions,
        } | {f"{name}_ratio": each for name, each in self.variance_columns().items()}

    def methods(self) -> list[str]:
        rows = counted(self.study.found.rows, "observation")
        numbers = "Measurements were standardised, with divisor n." * bool(self._numbers)
        return [self._opening(f"{rows} of {self._variables},"), numbers, self.missing()]

    def missing(self) -> str:
        kinds, count = {each.kind for each in self.study.decisions}, self.study.model.n_imputed
        sentences = (
            f"Missing measurements ({count:,}) were replaced by their means." * bool(count),
            "Missing categories were kept as levels of their own." * ("missing level" in kinds),
        )
        return " ".join(filter(None, sentences))


class CountsView(_MassesView):
    """The view of CA."""

    figures = ("levels",)
    omitted = ("correlations",)

    @property
    def subject(self) -> str:
        return f"CA of {super().subject}"

    def warnings(self, count: int) -> list[str]:
        study, step = self.study, self.study.fitted.steps[-1]
        assert isinstance(step, Profiles)
        inertia = study.model.total_sdev**2
        freedom = (study.found.rows - 1) * (int(np.count_nonzero(self.levels.masses)) - 1)
        chi2 = inertia * step.total
        test = f"χ² = {chi2:,.1f} on {counted(freedom, 'degree')} of freedom"
        said = f"The total inertia is {figure(inertia)}. If the cells are counts, "
        if (chance := chi2_tail(chi2, freedom)) > 0.05:
            said += (
                f"the rows differ no more than chance would make them ({test}, p = {chance:.2f})."
            )
        else:
            said += f"the rows differ more than chance would make them ({test})."
        each = [f"PC{at + 1} is claimed by {names}" for at, names in self._claims(count)]
        return [said, f"Columns with few counts stand out: {'; '.join(each)}." * bool(each)]

    def component(self, at: int) -> list[str]:
        return [self._contrast(at)]

    def tables(self) -> dict[str, tuple[dict[str, list[str]], Array]]:
        return {"column_coordinates": ({"column": self.levels.names}, self.levels.coordinates)}

    def entries(self) -> dict[str, Any]:
        return {
            "column_masses": self.levels.masses,
            "column_coordinates": self.levels.coordinates,
            "column_contributions": self.levels.contributions,
        }

    def methods(self) -> list[str]:
        rows, columns = self.study.found.rows, len(self.study.columns)
        return [
            self._opening(f"a table of {counted(rows, 'row')} and {counted(columns, 'column')}")
        ]
