"""How a column moves from row to row, which tells unit codes and counters from measurements."""

from typing import NamedTuple

import numpy as np

from eigenlens.support.precision import Array

MOST_VALUES = 2**20


class Runs(NamedTuple):
    """A summary of a column's known cells. Those of its parts merge to the whole's."""

    values: Array  # the distinct ones, or the least of them
    steps: Array  # how many fall, stay, rise by 1, and rise by more
    first: float
    last: float

    @classmethod
    def of(cls, cells: Array) -> "Runs":
        return cls(np.unique(cells)[:MOST_VALUES], _steps(cells), cells[0], cells[-1])

    def merged(self, later: "Runs") -> "Runs":
        steps = self.steps + _steps(np.array([self.last, later.first])) + later.steps
        values = np.sort(np.append(self.values, later.values), kind="stable")  # merges in one pass
        return Runs(
            values[np.append(True, values[1:] > values[:-1])][:MOST_VALUES],
            steps,
            self.first,
            later.last,
        )

    @property
    def cells(self) -> int:
        return int(self.steps.sum()) + 1

    def are_distinct(self) -> bool:
        return len(self.values) == min(self.cells, MOST_VALUES)

    def counts(self) -> bool:
        """Return whether the cells rise by 1, except where they start again."""
        _, stays, _, jumps = self.steps
        return not (stays or jumps)

    def is_panel(self) -> bool:
        """Return whether each value's rows stand together, or all values come round in turn."""
        falls, stays, _, _ = self.steps
        runs = self.cells - stays
        are_grouped = stays >= runs and len(self.values) == min(runs, MOST_VALUES)
        return bool(are_grouped or (falls and self.cells == len(self.values) * (falls + stays + 1)))


def _steps(cells: Array) -> Array:
    before, after = cells[:-1], cells[1:]
    kinds = np.sum([after >= before, after > before, after > before + 1], axis=0)
    return np.bincount(kinds, minlength=4)
