"""The findings as short sentences, each said only where the numbers bear it out."""

import math
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from eigenlens.data.dense import Source
from eigenlens.diagnostics.drivers import contrast, drivers
from eigenlens.diagnostics.overview import DESCRIBED, ENDS, largest
from eigenlens.diagnostics.statistics import row_statistics
from eigenlens.diagnostics.study import Study
from eigenlens.io.schema import Schema
from eigenlens.methods.correlations import Redundancy
from eigenlens.present.outliers import outliers
from eigenlens.present.phrases import ALL_NOISE, option
from eigenlens.present.pitfalls import idle_categories, pitfall
from eigenlens.present.scene import explained_ratios
from eigenlens.present.series import centres_of_action, curve_shapes, seasonal_cycle
from eigenlens.present.views import view_of
from eigenlens.support.distributions import chi2_limit
from eigenlens.support.precision import Array
from eigenlens.support.text import counted, joined, percent, short, shortened

if TYPE_CHECKING:
    from eigenlens.diagnostics.supplementary_columns import Groups

_HIDDEN = 0.3  # of a later component's variance, for a label on it to be pointed out
_SEARCHED, _MOST_ROTATED = 20, 12  # components
_SEPARATES = 0.2  # of a component's variance, which a supplementary column must explain
_BY_CHANCE = 0.001
_DOMINATES, _DWARFS = 0.5, 10  # a fraction of the variance, and a multiple of the others' median
_LOW_KMO = 0.5


def headline(study: Study) -> str:
    count, model = len(study.model.sdev), study.model
    return (
        f"{view_of(study).subject}: "
        f"{counted(count, 'component')} explain{'s' * (count == 1)} "
        f"{percent(1 - model.dropped_ratio)} of the variance"
        f"{', and the cap on k was reached' * study.found.capped}."
    )


def findings(study: Study, described: int = DESCRIBED) -> list[str]:
    """Return the paragraphs: warnings, then the components, redundant columns and outliers."""
    count = min(described, int(np.count_nonzero(study.model.sdev)))
    lack = idle_categories(study) or _lack_of_structure(study)
    paragraphs = [
        *(each.worded(flags=study.flags) for each in study.decisions if each.is_doubt),
        *view_of(study).warnings(count),
        lack,
        pitfall(study),
        _dominant_columns(study),
        _hidden_groups(study, count),
        "" if lack else _low_kmo(study),
        seasonal_cycle(study),
        curve_shapes(study),
        _mostly_imputed(study, count),
        *view_of(study).preface(count),
        *(_component(study, at) for at in range(count)),
        _close_variances(study, count),
        *_rotated(study),
        _redundant(study),
        outliers(study),
    ]
    return [paragraph for paragraph in paragraphs if paragraph]


def decisions(study: Study) -> list[str]:
    """Return a sentence for each decision, with options as flags or as keywords."""
    return [each.worded(flags=study.flags) for each in study.decisions if not each.is_doubt]


def _lack_of_structure(study: Study) -> str:
    """Warn if Bartlett's test or the rules for k find little for PCA to describe."""
    tests = study.adequacy
    kmo = None if tests is None else tests.kmo
    if tests is not None and tests.bartlett_p > 0.05:
        also = "" if kmo is None else f", KMO = {kmo:.2f}"
        cause = "chance" if study.scale == "std" else "chance or the columns' sizes"
        return (
            "There is no structure to find: the columns correlate no more than unrelated ones "
            f"would (Bartlett's test p = {tests.bartlett_p:.2f}{also}). The components "
            f"reflect {cause}."
        )
    unopposed = tests is None or tests.bartlett_p > _BY_CHANCE
    if unopposed and len(study.columns) > 1 and study.rules.find_only_noise():
        return ALL_NOISE
    return ""


def _low_kmo(study: Study) -> str:
    kmo = study.adequacy and study.adequacy.kmo
    if kmo is not None and kmo < _LOW_KMO - 0.005 and not study.redundancies:
        return (
            f"KMO is {kmo:.2f}, below the usual minimum of 0.5, so the components may not "
            "reflect factors that the columns share."
        )
    return ""


def _dominant_columns(study: Study) -> str:
    """Warn if up to three unscaled columns hold most of the variance."""
    model = study.linear
    if study.scale != "none" or len(study.columns) < 2:
        return ""
    ratios = np.square(model.column_sdev / model.total_sdev)
    order = np.argsort(-ratios, kind="stable")[: np.count_nonzero(ratios)]
    for count in range(1, min(4, len(order))):
        held = float(ratios[order[:count]].sum())
        dwarfs = ratios[order[count - 1]] >= _DWARFS * np.median(ratios[order[count:]])
        if held >= _DOMINATES and dwarfs:
            names = joined([short(study.captions[at]) for at in order[:count]])
            verb, whose = ("dominates", "its") if count == 1 else ("dominate", "their")
            advice = option(study, "scale", "std")
            return (
                f"{names} {verb} through {whose} units, with {percent(held)} of the variance. "
                f"Unless all columns share a unit, use {advice}."
            )
    return ""


def _mostly_imputed(study: Study, count: int) -> str:
    """Name the columns that drive a described component, though most of their cells are missing."""
    imputed, rows = study.found.imputed, study.found.rows
    if 2 * max(imputed.values(), default=0) <= rows:
        return ""
    shares = [imputed.get(name, 0) / rows for name in study.columns]
    leading = (each.first for at in range(count) for each in study.drivers(at)[:4])
    names = [
        f"{short(study.captions[at])} ({shares[at]:.0%})"
        for at in dict.fromkeys(leading)
        if shares[at] > 0.5
    ]
    if not names:
        return ""
    return (
        f"Most values of {joined(names)} are missing, so the part that "
        f"{'it plays' if len(names) == 1 else 'they play'} below rests largely on imputation."
    )


def _columns_of(study: Study, at: int) -> str:
    """Return a phrase that names a component's strongest columns or cells."""
    links = study.correlations(slice(at, at + 1))[0]
    return centres_of_action(study, at) or contrast(study.drivers(at), study.captions, links)


def _component(study: Study, at: int) -> str:
    """Describe a component by its strongest columns, and by the rows at its two ends."""
    what, *more = view_of(study).component(at) or [_columns_of(study, at)]
    sentences = [f"PC{at + 1} ({percent(study.model.ratios[at])}) {what}.", *more]
    overview = study.overview
    if overview is not None:
        scores = overview.lines[2 + at]
        rows = study.fitted_sample() if overview.is_complete else np.arange(len(scores))
        ends = [rows[largest(side[rows], min(ENDS, len(rows) // 2))] for side in (scores, -scores)]
        tied = np.isclose(scores[ends[0][-1]], scores[ends[1][-1]], rtol=1e-6, atol=0)
        high, low = (
            joined([study.row_name(place, 40) for place in (end[:1] if tied else end)])
            for end in ends
        )
        sentences.append(f"Highest: {high}; lowest: {low}.")
    return " ".join(sentences + _supplementary_columns(study, at))


def _supplementary_columns(study: Study, at: int) -> list[str]:
    """Name the categorical and numeric supplementary columns that best explain a component."""
    placed = study.supplementary_sample
    if placed is None:
        return []
    rows, sentences = min(study.found.effective_rows, len(study.fitted_sample())), []
    groups = {
        name: each
        for name, each in placed.groups.items()
        if _is_significant(each.eta2[at], len(each.names), rows)
    }
    if groups:
        name = max(groups, key=lambda name: groups[name].eta2[at])
        sentences.append(f"It {_separation(name, groups[name], at)}.")
    links = {
        name: values[at]
        for name, values in placed.correlations.items()
        if name not in placed.groups and _is_significant(values[at] ** 2, 2, rows)
    }
    if links:
        names = sorted(links, key=lambda name: -abs(links[name]))[:2]
        items = [f"{short(name)} ({links[name]:+.2f})" for name in names]
        columns = f"supplementary column{'s' * (len(items) > 1)}"
        sentences.append(f"It correlates with the {columns} {joined(items)}.")
    return sentences


def _is_significant(r2: float, levels: int, rows: float, tests: int = 1) -> bool:
    evidence = -(rows - 1 - levels / 2) * math.log1p(-min(r2, 1 - 1e-15))
    return r2 >= _SEPARATES and evidence > chi2_limit(levels - 1, _BY_CHANCE / tests)


def _separation(name: str, groups: "Groups", at: int) -> str:
    ends = (groups.names[pick(groups.scores[:, at])] for pick in (np.argmax, np.argmin))
    high, low = shortened(ends, among=groups.names)
    return (
        f"separates the groups of {short(name)} (η² = {groups.eta2[at]:.2f}): "
        f"{high} is high, and {low} low"
    )


def _hidden_groups(study: Study, count: int) -> str:
    """Name a label that a later component separates far better than the first `count` do."""
    placed, kept = study.supplementary_sample, len(study.model.sdev)
    if placed is None or not placed.groups:
        return ""
    rows = min(study.found.effective_rows, len(study.fitted_sample()))
    found = []
    for groups, size in [(placed.groups, rows), *_later_groups(study, list(placed.groups))]:
        for name, each in groups.items():
            at = int(each.eta2.argmax())
            shown = placed.groups[name].eta2[:count].max(initial=0)
            stands_out = at >= count and each.eta2[at] >= max(_HIDDEN, 2 * shown)
            tests = len(each.eta2) - count
            if stands_out and _is_significant(each.eta2[at], len(each.names), size, tests):
                found.append((each.eta2[at].round(2), name, each, at))
    if not found:
        return ""
    _, name, best, at = max(found, key=lambda each: each[0])
    title = f"PC{at + 1} ({percent(study.found.widest.ratios[at])})"
    if at < kept:
        return (
            f"{title}, which is not described below, {_separation(name, best, at)}. "
            f"It {_columns_of(study, at)}."
        )
    advice = option(study, "k", at + 1)
    return f"{title}, which was not kept, {_separation(name, best, at)}. Keep it with {advice}."


def _later_groups(study: Study, names: list[str]) -> "list[tuple[dict[str, Groups], float]]":
    """Return the labels' groups on components past the overview's, and the rows that gave them."""
    from eigenlens.diagnostics.supplementary_columns import SupplementarySums

    overview, model = study.overview, study.found.widest
    assert overview is not None
    count = min(_SEARCHED, int(np.count_nonzero(model.sdev)))
    numbers, cells = overview.sample
    if count <= len(overview.lines) - 2 or not len(numbers) or study.fitted.kind != "pca":
        return []
    rows = model.any_imputer().impute(Source(cells)) if np.isnan(cells).any() else Source(cells)
    scores = row_statistics(model.truncated(count), rows, count)[2:]
    places, weights = np.searchsorted(overview.numbers, numbers), study.weights_of(numbers)
    labels = {name: study.labels[name]._replace(numbers=None) for name in names}
    sums = SupplementarySums(labels, study.dataset.schema or Schema())
    sums.add({name: overview.labels[name][places] for name in names}, scores, weights)
    size = min(study.found.effective_rows, int(np.count_nonzero(weights)))
    return [(sums.statistics(model.total_sdev).groups, size)]


def _close_variances(study: Study, count: int) -> str:
    """Warn of neighbouring components whose variances are within sampling error."""
    if study.found.principal:  # zeros hold sparse components apart
        return ""
    if study.fitted.kind == "ca":  # its sampling error comes from the counts, not from the rows
        return ""
    ratios = explained_ratios(study)
    close = _cannot_be_told_apart(ratios[ratios > 0][: count + 1], study.found.effective_rows)
    spans = []
    for tied, run in groupby(range(len(close)), close.__getitem__):
        places = list(run)
        first, last = f"PC{places[0] + 1}", f"PC{places[-1] + 2}"
        span = f"{first} and {last}" if len(places) == 1 else f"neighbours from {first} to {last}"
        spans += [span] * bool(tied)
    if not spans:
        return ""
    return (
        f"The variances of {', and of '.join(spans)} are too close to interpret these "
        "components separately: another sample could mix them."
    )


def _cannot_be_told_apart(variances: Array, rows: float) -> Array:
    """Compare neighbours by North's rule of thumb or, if near in size, Anderson's test at 1%."""
    ratios = variances[:-1] / variances[1:]
    evidence = (rows - 1) * np.log((1 + ratios) * (1 + 1 / ratios) / 4)
    return (1 - 1 / ratios < (2 / rows) ** 0.5) | ((evidence < 9.21) & (ratios < 1.5))


def _rotated(study: Study) -> list[str]:
    """Describe each rotated component in a paragraph, and then how they correlate."""
    rotation = study.rotation
    if rotation is None:
        return []
    sdev = np.where(study.model.column_sdev > 0, study.model.column_sdev, np.inf)
    count, paragraphs = int(np.count_nonzero(study.model.sdev)), []
    for at, loadings in enumerate(rotation.loadings[: min(count, _MOST_ROTATED)]):
        found = drivers(loadings / np.abs(loadings).max(), study.ordered)
        what = contrast(found, study.captions, loadings / sdev)
        paragraphs.append(f"RC{at + 1} ({percent(rotation.shares[at])}) {what}.")
    paragraphs[0] = f"After {rotation.method}, {paragraphs[0]}"
    if count > _MOST_ROTATED:
        paragraphs[-1] += f" The table 'pattern' has all {count:,}."
    links = np.triu(rotation.correlations, 1)
    if rotation.method != "varimax" and len(links) > 1:
        first, second = divmod(int(np.abs(links).argmax()), len(links))
        paragraphs.append(
            f"RC{first + 1} and RC{second + 1} correlate{' most' * (len(links) > 2)} "
            f"({links[first, second]:+.2f})."
        )
    return paragraphs


def _redundant(study: Study) -> str:
    found = study.redundancies
    if not found or study.is_map or (study.ordered and len(found) > 3):  # as in any spectrum
        return ""
    names = [short(study.captions[at]) for at in np.flatnonzero(study.model.column_sdev)]

    def clause(each: Redundancy) -> str:
        column, others = names[each.column], joined([names[at] for at in each.others], 6)
        exact = each.share > 1 - 1e-9
        detail = "" if exact else f" (R² = {min(each.share, 0.999):.3f})"
        nearly = "nearly " * (not exact)
        verb = f"{nearly}repeats" if len(each.others) == 1 else f"is {nearly}a mix of"
        return f"{column} {verb} {others or 'earlier columns'}{detail}"

    rest = [names[each.column] for each in found[3:]]
    more = f"; also {joined(rest, 3)}" if rest else ""
    return f"Redundant columns: {'; '.join(map(clause, found[:3]))}{more}."
