"""What `partial_fit` and `merge` keep between calls."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from eigenlens.data.arrays import rows_in_use
from eigenlens.data.chunked import ChunkedSource, Data, in_piece
from eigenlens.data.stores import block_name
from eigenlens.data.weights import checked_weights
from eigenlens.engine.accumulator import MomentAccumulator
from eigenlens.errors import InputError, NonFiniteError
from eigenlens.methods import classical
from eigenlens.methods.assembly import Fit
from eigenlens.methods.settings import Settings
from eigenlens.support.precision import DOUBLE

_KEPT_COLUMNS = 256  # a wider covariance matrix would outweigh most models


class Stream(NamedTuple):
    """A bad block leaves it as it was. Only a `settled` one may be shared."""

    settings: Settings
    accumulator: MomentAccumulator
    blocks: int = 0
    from_fit: bool = False  # of data that can be read again, with no rows added since
    closed: bool = False  # to more rows, since its pickle left out the columns' extremes

    @classmethod
    def start(cls, columns: int, settings: Settings) -> "Stream":
        return cls(settings, MomentAccumulator(classical.stream_wanted(columns, settings)))

    @classmethod
    def left_by(cls, fit: Fit, settings: Settings, *, once: bool) -> "Stream | None":
        """A fit that happened to form a small exact matrix can be carried on."""
        moments = fit.moments
        small = len(moments.squares) <= min(_KEPT_COLUMNS, moments.rows)
        small &= not settings.scales_by("mad")
        if (
            fit.model.imputer is not None
            or moments.scatter is None
            or moments.dtype != DOUBLE
            or not (once or small)
        ):
            return None
        return cls(
            settings, MomentAccumulator(settings.streamed(), moments), blocks=1, from_fit=not once
        )

    def using(self, settings: Settings) -> "Stream":
        """The number of components may change from block to block."""
        self._require_same(settings)
        return self._replace(settings=settings)

    def extended(self, data: Data, sample_weight: object) -> "Stream":
        self._require_open()
        settings = self.settings
        accumulator, wanted = self.accumulator, self.accumulator.wanted
        if isinstance(data, ChunkedSource):
            data.use(sample_weight, settings.drop)
            accumulator = accumulator.merge(
                data.reduce(partial(MomentAccumulator.of, wanted), MomentAccumulator.merge)
            )
        elif data.shape[0]:
            name = block_name(self.blocks)
            try:
                given = checked_weights(sample_weight, data.shape[0])
                if used := rows_in_use(data, given, settings.drop):
                    accumulator = accumulator.plus(*used)
            except NonFiniteError as fault:
                raise fault.inside(name) from None
            except InputError as error:
                raise in_piece(name, error) from None
        return Stream(settings, accumulator, self.blocks + 1)

    def merge(self, other: "Stream") -> "Stream":
        self._require_same(other.settings)
        self._require_open()
        other._require_open()
        return Stream(
            self.settings, self.accumulator.merge(other.accumulator), self.blocks + other.blocks
        )

    def settled(self) -> "Stream":
        """Return the same stream with no block left waiting, and no buffer."""
        return self._replace(accumulator=self.accumulator.settled())

    def fit(self) -> Fit:
        if not self.accumulator.weight():
            raise InputError("No row has counted so far. Give partial_fit more blocks first.")
        return classical.fit_moments(self.accumulator.moments(), self.settings)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the moments in canonical form, from which no training row can be recovered."""
        accumulator, closed = self.accumulator.settled(), self.closed
        moments = accumulator.measured and accumulator.measured.canonical()
        if moments and moments.bounds and self.from_fit:
            # One row may be the greatest in every column. The fit itself needs only the ranges.
            ranges = moments.bounds[1] - moments.bounds[0]
            moments, closed = moments._replace(bounds=(np.zeros(len(ranges)), ranges)), True
        return Stream, tuple(
            self._replace(accumulator=MomentAccumulator(accumulator.wanted, moments), closed=closed)
        )

    def __deepcopy__(self, memo: object) -> "Stream":
        return self.settled()

    def _require_open(self) -> None:
        if self.closed:
            raise InputError(
                'With scale="range", more rows need the least and the greatest value of each '
                "column, and the pickle of a model from fit leaves those out. Use partial_fit "
                "for a model that is pickled and then extended or merged."
            )

    def _require_same(self, settings: Settings) -> None:
        for name in ("scale", "center", "ddof"):
            ours, theirs = getattr(self.settings, name), getattr(settings, name)
            if ours is not theirs and not np.array_equal(ours, theirs):
                raise InputError(
                    f"Some rows came with {name}={ours!r}, and others with {theirs!r}. Use one "
                    "value for all of them."
                )
