"""The phrases that several kinds of output share."""

from collections.abc import Sequence

from eigenlens.diagnostics.outliers import Outlier
from eigenlens.diagnostics.study import Study
from eigenlens.support.messages import Option, worded
from eigenlens.support.text import counted, joined, shortened, times

RULE_LABELS = {
    "auto": "above noise",
    "share": "explained variance",
    "kaiser": "Kaiser",
    "broken-stick": "broken stick",
    "parallel": "parallel analysis",
    "gavish-donoho": "Gavish–Donoho",
    "mle": "Minka",
    "cv": "cross-validation",
}
STATISTICS = {"T2": "T²", "Q": "Q"}
ALL_NOISE = "No component stands above noise, so there may be no structure to find."


def option(study: Study, keyword: str, value: object = None) -> str:
    """Return an option as the study's user would type it: a flag, or a keyword."""
    return worded([Option(keyword, value)], flags=study.flags)


def verdict(count: int, rows: int, alpha: float, *, exact: bool = True, chance: bool = True) -> str:
    """Say how many rows are outliers and, with `chance`, how many false alarms to expect."""
    if not count:
        return f"No row is an outlier at alpha = {alpha:g}"
    due = alpha * rows
    expected = f"{due:,.0f}" if due >= 10 else f"{due:.2g}"
    number = f"{count:,}" if exact else f"About {round(count, 2 - len(str(count))):,}"
    return (
        f"{number} of {counted(rows, 'row')} {'is an outlier' if count == 1 else 'are outliers'} "
        f"at alpha = {alpha:g}{f', where chance would give {expected}' * chance}"
    )


def by_leading_column(outliers: list[Outlier]) -> list[list[Outlier]]:
    """Group ranked outliers by the column that contributes most, keeping their order."""
    groups: dict[str, list[Outlier]] = {}
    for each in outliers:
        groups.setdefault(each.variables[0], []).append(each)
    return list(groups.values())


def fault(outlier: Outlier, among: Sequence[str], more: int = 0) -> str:
    """Say which control limit a row exceeds, and which of the columns `among` contribute most.

    `more` counts the other outliers that have the same leading column.
    """
    names = shortened(outlier.variables[:3], among=among)
    others = f"; {names[0]} leads in {counted(more, 'more row')}" * bool(more)
    if outlier.moved:
        return f"{joined(names)} moved, which never varied in the training rows{others}"
    statistic = STATISTICS[outlier.statistic]
    return f"{statistic} is {times(outlier.ratio)} times its limit, led by {joined(names)}{others}"
