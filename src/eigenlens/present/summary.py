"""The findings as one screen of plain text."""

import textwrap
from collections.abc import Iterable

import numpy as np

from eigenlens.diagnostics.study import Study
from eigenlens.engine.rank_target import RankTarget
from eigenlens.errors import printable
from eigenlens.present.findings import decisions, findings, headline
from eigenlens.present.scene import explained_ratios, in_reading_order
from eigenlens.support.precision import CONTRACTS
from eigenlens.support.text import figure

BAR = "█"

_WIDTH = 80
_BAR_WIDTH = 24
_MOST_VARIANCES = 5
_DESCRIBED = 3


def summary(study: Study) -> str:
    lines = [*wrapped([headline(study)], ""), "", *wrapped(findings(study, _DESCRIBED)), ""]
    rows = variance_rows(study, _MOST_VARIANCES)
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    ratios = study.found.widest.ratios
    for (title, *cells), at in zip(rows, [None, *_listed(study, _MOST_VARIANCES)], strict=True):
        line = "  " + title.ljust(widths[0]) + "".join(map(str.rjust, cells, widths[1:]))
        if at is not None:
            width = min(_BAR_WIDTH, _WIDTH - 13 - len(line))
            line += "  " + BAR * round(width * float(ratios[at] / ratios[0]))
            line = line.rstrip() + " (not kept)" * (at >= len(study.model.sdev))
        lines.append(line.rstrip())
    lines += [*wrapped(notes(study), "  "), "", "Decisions"]
    return "\n".join(lines + wrapped(decisions(study)))


def wrapped(paragraphs: Iterable[str], bullet: str = "- ") -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, bullet, " " * len(bullet), break_on_hyphens=False)
    return [in_reading_order(line) for each in paragraphs for line in wrapper.wrap(printable(each))]


def shares_line(study: Study) -> str:
    """Say how many components 95% and 99% of the variance would need."""
    ratios = explained_ratios(study)
    needs = [RankTarget(len(ratios) + 1, share) for share in (0.95, 0.99)]
    counts = [each.needed(ratios, 1.0, CONTRACTS[study.model.dtype]) for each in needs]
    low, high = (f"{k:,}" if k <= len(ratios) else f"over {len(ratios):,}" for k in counts)
    if counts[0] > len(ratios):
        return f"95% or 99% of the variance would need {low} components."
    return f"95% of the variance needs {low} component{'s' * (low != '1')}, and 99% needs {high}."


def rules_line(study: Study) -> str:
    counts = ", ".join(f"{name}={count:,}" for name, count in study.rules.items())
    return counts and f"k by rule: {counts}"


def adequacy_line(study: Study) -> str:
    """Give KMO and Bartlett's test, unless they were not run or the correlations are singular."""
    tests = study.adequacy
    if tests is None or tests.kmo is None:
        return ""
    chance = "< 0.001" if tests.bartlett_p < 0.001 else f"= {tests.bartlett_p:.3f}"
    return (
        f"KMO = {tests.kmo:.2f}; Bartlett's χ² = {tests.bartlett_chi2:,.1f} on "
        f"{tests.bartlett_df:,} df, p {chance}."
    )


def notes(study: Study) -> list[str]:
    shares = "" if study.found.principal else shares_line(study)  # more sparse ones were not sought
    lines = [shares, rules_line(study) if study.thorough else "", adequacy_line(study)]
    return [line for line in lines if line]


def _listed(study: Study, most: int) -> list[int | None]:
    """Return the first components and the last that was kept, with None where any are skipped."""
    last = len(study.model.sdev) - 1
    first = range(min(len(study.found.widest.sdev), most))
    return [*first, *[None] * (last > most), *[last] * (last >= most)]


def variance_rows(study: Study, most: int) -> list[list[str]]:
    """Return the variance table: a header, and a row for each of the first `most` and the last."""
    widest, ends = study.found.widest, study.intervals
    cumulative, sdev = np.cumsum(widest.ratios), widest.sdev.tolist()
    interval = [f"{ends.level:.0%} interval"] if ends else []
    rows = [["", "variance", *interval, "explained", "cumulative"]]
    for at in _listed(study, most):
        if at is None:
            rows.append(["...", *[""] * (len(rows[0]) - 1)])
            continue
        interval = [" to ".join(map(figure, ends.variances[:, at : at + 1].flat))] if ends else []
        ratios = [f"{widest.ratios[at]:.1%}", f"{cumulative[at]:.1%}"]
        rows.append([f"PC{at + 1}", figure(sdev[at] * sdev[at]), *interval, *ratios])
    return rows
