"""Row weights. A weight counts repeats of its row."""

from typing import NamedTuple

import numpy as np

from eigenlens.errors import InputError
from eigenlens.precision import DOUBLE, Array


class Weights(NamedTuple):
    total: float  # the number of rows, or the sum of their weights
    rows: int  # with a weight above 0
    given: Array | None = None
    roots: Array | None = None  # of the weights over their mean, so that size cannot overflow

    @classmethod
    def of(cls, sample_weight: object, rows: int) -> "Weights":
        if sample_weight is None:
            return cls(rows, rows)
        try:
            given = np.asarray(sample_weight, DOUBLE)
        except (TypeError, ValueError) as error:
            raise InputError(f"sample_weight must hold numbers ({error}).") from None
        if given.ndim == 0:
            given = np.full(rows, given)
        if given.shape != (rows,):
            raise InputError(
                f"sample_weight has shape {given.shape}, but the data has {rows:,} rows. "
                "Give one weight a row."
            )
        faults = np.flatnonzero(~((given >= 0) & (given < np.inf)))
        if len(faults):
            raise InputError(
                f"The weight of row {faults[0]} is {given[faults[0]]}. "
                "Weights must be finite, and zero or more."
            )
        count = float(given.sum())
        if count == 0:
            raise InputError("Every weight is zero. Give some rows a weight above zero.")
        roots = np.sqrt(given / (count / rows))
        return cls(count, int(np.count_nonzero(given)), given, roots)

    def divisor(self, ddof: float, rows: int) -> float:
        """What a sum of squares, weighted by `roots`, is divided by to give a variance."""
        # Weights that were divided by their sum add up to 1 only to within rounding.
        if self.total <= ddof * (1 + 1e-6 * (self.given is not None)):
            if self.given is None:
                raise InputError(
                    f"With ddof={ddof} a variance needs more than {ddof} of the rows, and the "
                    f"data has {rows} (n_samples={rows}). Give more rows, or lower ddof."
                )
            raise InputError(
                f"The weights sum to {self.total:g}, which is not above ddof={ddof}. Weights "
                "count repeats: rescale them to a mean of 1."
            )
        return (self.total - ddof) / self.total * rows
