"""A last row that sums or averages the others."""

import re
from collections.abc import Iterable

import numpy as np

from eigenlens.data.dense import Source
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import DOUBLE, Array

_COLUMNS = slice(0, 9)  # enough to judge by
_TITLE = re.compile(
    r"(?i)\s*(grand )?(totals?|sum|summe|gesamt|mean|average|median|count|min|max|sd|std)\b:?\s*"
)


class Totals:
    """Detects a last row of totals, from a table's blocks in turn."""

    def __init__(self) -> None:
        self._rows = 0
        self._sums: Array | float = 0.0
        self._last = np.zeros(0)
        self._titled = False

    def add(self, block: Source, last_labels: Iterable[object]) -> None:
        cells = block.cells(columns=_COLUMNS)
        with np.errstate(all="ignore"):
            self._sums += np.nansum(cells, axis=0, dtype=DOUBLE)
        self._rows += len(cells)
        self._last = cells[-1].astype(DOUBLE)
        self._titled = any(isinstance(each, str) and _TITLE.fullmatch(each) for each in last_labels)

    def notes(self) -> list[Decision]:
        if self._rows < 4:
            return []
        with np.errstate(all="ignore"):
            sums = np.isclose(2 * self._last, self._sums, rtol=1e-3, atol=0) & (self._last != 0)
        if not (self._titled or sums.mean() > 0.5):
            return []
        looks = "is the sum of the others" if sums.mean() > 0.5 else "is labelled as a summary"
        text = f"The last row {looks}, and was kept with them. If it is a total, leave it out"
        return [Decision("total", text, (Option("skip_footer", 1),))]
