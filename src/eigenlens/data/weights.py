"""Row weights. A weight counts repeats of its row."""

from typing import NamedTuple

import numpy as np

from eigenlens.errors import InputError
from eigenlens.support.messages import Option
from eigenlens.support.precision import DOUBLE, Array


def checked_weights(sample_weight: object, rows: int | None) -> Array | None:
    """Return one valid weight a row. `rows` is None where they have yet to be counted."""
    if sample_weight is None:
        return None
    try:
        given = np.asarray(sample_weight, DOUBLE)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers ({error}).") from None
    if given.ndim == 0 and rows is not None:
        given = np.full(rows, given)
    require_one_each(given, rows)
    faults = np.flatnonzero(~((given >= 0) & (given < np.inf)))
    if len(faults):
        raise InputError(
            f"The weight of row {faults[0]} is {given[faults[0]]}. "
            "Weights must be finite, and zero or more."
        )
    return given


def require_one_each(given: Array | None, rows: int | None) -> None:
    if given is not None and (given.ndim != 1 or rows not in (None, len(given))):
        counted = "" if rows is None else f", but the data has {rows:,} rows"
        raise InputError(f"sample_weight has shape {given.shape}{counted}. Give one weight a row.")


class Weights(NamedTuple):
    total: float  # the number of rows, or the sum of their weights
    rows: int  # with a weight above 0
    mean: float = 1.0  # over all rows
    given: Array | None = None
    roots: Array | None = None  # of the weights over their mean, so that size cannot overflow

    @classmethod
    def of(cls, given: Array | None, rows: int) -> "Weights":
        """Summarise checked weights, which must not all be zero."""
        if given is None:
            return cls(rows, rows)
        total = float(given.sum())
        mean = total / rows
        return cls(total, int(np.count_nonzero(given)), mean, given, np.sqrt(given / mean))

    def sums(self) -> "Weights":
        """Return the totals alone, without the arrays that grow with the rows."""
        return self if self.given is None else Weights(self.total, self.rows, self.mean)

    def among(self, mean: float) -> "Weights":
        """Rescale a block's weights for a whole table whose weights have this mean."""
        if self.given is None:
            return self
        return self._replace(mean=mean, roots=np.sqrt(self.given / mean))

    def divisor(self, ddof: float, rows: int) -> float:
        """Return what divides a sum of squares, weighted by `roots`, to give a variance."""
        weighted = self.given is not None or self.total != rows
        # Weights that were divided by their sum add up to 1 only to within rounding.
        if self.total <= ddof * (1 + 1e-6 * weighted):
            if not weighted:
                raise InputError(
                    "With ",
                    Option("ddof", ddof),
                    f" a variance needs more than {ddof} of the rows, and the "
                    f"data has {rows} (n_samples={rows}). Give more rows, or lower ddof.",
                )
            raise InputError(
                f"The weights sum to {self.total:g}, which is not above ",
                Option("ddof", ddof),
                ". Weights count repeats: rescale them to a mean of 1.",
            )
        return (self.total - ddof) / self.total * rows
