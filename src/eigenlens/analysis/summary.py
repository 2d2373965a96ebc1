"""The findings as plain text."""

import textwrap
from typing import Protocol

import numpy as np

from eigenlens.errors import printable
from eigenlens.precision import Array

BAR = "█"

_WIDTH = 80
_BAR_WIDTH = 30
_MOST_VARIANCES = 10
_MOST_DESCRIBED = 5
_MOST_DRIVERS = 4
_NAME_WIDTH = 30


class Findings(Protocol):
    rows: int
    columns: list[str]
    k: int
    variances: Array
    ratios: Array
    components: Array
    decisions: list[str]

    @property
    def correlations(self) -> Array: ...


def summary(findings: Findings) -> str:
    count, kept = findings.k, findings.ratios[: findings.k].sum(dtype=float)
    share = "over 99.9%" if 0.9995 <= kept < 1 - 1e-6 else f"{kept:.1%}"
    lines = [
        f"{_counted(findings.rows, 'row')}, {_counted(len(findings.columns), 'column')}: "
        f"{_counted(count, 'component')} keep{'s' * (count == 1)} {share} of the variance.",
        "",
        *_variance_table(findings),
        "",
        "Columns that drive each component (share of it; correlation with it)",
        *_drivers(findings),
        "",
        "Decisions",
    ]
    for decision in findings.decisions:
        lines += textwrap.wrap(
            printable(decision),
            _WIDTH,
            initial_indent="  - ",
            subsequent_indent="    ",
            break_on_hyphens=False,
        )
    return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _figure(variance: float) -> str:
    if variance == 0 or 1e3 <= variance < 1e11:
        return f"{variance:,.0f}"
    return f"{variance:.4f}" if 0.01 <= variance < 1e3 else f"{variance:.3e}"


def _variance_table(findings: Findings) -> list[str]:
    variances, ratios, count = findings.variances, findings.ratios, findings.k
    held = np.cumsum(ratios, dtype=float)
    shown = list(range(min(len(variances), _MOST_VARIANCES)))
    if count > len(shown):
        shown.append(count - 1)
    lines = [f"  {'':7}{'variance':>15}{'share':>8}{'total':>8}"]
    for at in shown:
        if at > _MOST_VARIANCES:
            lines.append("  ...")
        bar = BAR * round(_BAR_WIDTH * float(ratios[at] / ratios[0]))
        lines.append(
            f"  {f'PC{at + 1}':7}{_figure(variances[at]):>15}{ratios[at]:>8.1%}{held[at]:>8.1%}  "
            f"{bar}{'' if at < count else ' (not kept)'}".rstrip()
        )
    return lines


def _drivers(findings: Findings) -> list[str]:
    """For each component, the largest of the columns that give it at least their even share."""
    from rich.cells import cell_len, set_cell_size

    correlations = findings.correlations
    entries = []
    for at, axis in enumerate(findings.components[:_MOST_DESCRIBED]):
        if findings.ratios[at] == 0:
            break
        shares = np.square(axis, dtype=float)
        order = np.argsort(-shares.round(12), kind="stable")[:_MOST_DRIVERS]
        for rank, column in enumerate(order[shares[order] >= 0.5 / len(axis)]):
            title = "" if rank else f"PC{at + 1}"
            name = printable(findings.columns[column])
            entries.append((title, name, shares[column], correlations[at, column]))
    width = min(max(cell_len(name) for _, name, _, _ in entries), _NAME_WIDTH)
    lines = []
    for title, name, share, correlation in entries:
        shown = name if cell_len(name) <= width else set_cell_size(name, width - 3) + "..."
        lines.append(f"  {title:7}{set_cell_size(shown, width)}{share:>8.1%}{correlation:>+8.2f}")
    if findings.k > _MOST_DESCRIBED:
        lines.append(f"  ... --json gives all {findings.k:,} components.")
    return lines
