"""What `partial_fit` and `merge` keep between calls."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from eigenlens.data.chunked import ChunkedSource, Data, Seam, in_piece
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.data.stores import block_name
from eigenlens.data.weights import Weights, checked_weights
from eigenlens.engine.accumulator import MomentAccumulator
from eigenlens.engine.moments import Moments
from eigenlens.errors import CellError, InputError, NonFiniteError
from eigenlens.methods import classical
from eigenlens.methods.assembly import Fit
from eigenlens.methods.dispatch import truncated_by
from eigenlens.methods.rank_selection import k_to_fit
from eigenlens.methods.settings import Settings
from eigenlens.preprocess.chain import parse, through

KEPT_COLUMNS = 256  # a wider covariance matrix would outweigh most models
_FIXED = ("scale", "center", "ddof", "preprocess")
_PLAIN = ("n_components", *_FIXED)


class Stream(NamedTuple):
    """The running moments of the rows so far. Only a `settled` stream may be shared."""

    settings: Settings
    accumulator: MomentAccumulator
    blocks: int = 0
    from_fit: bool = False  # it came from a fit of rereadable data, with no rows added since
    closed: bool = False  # it takes no more rows, since its pickle left out the columns' extremes
    previous: tuple[Source | None, ...] = ()  # the last row that each step saw; never pickled

    @classmethod
    def start(cls, columns: int, settings: Settings) -> "Stream":
        return cls(settings, MomentAccumulator(classical.stream_spec(columns, settings)))

    @classmethod
    def left_by(cls, fit: Fit, settings: Settings, *, once: bool) -> "Stream | None":
        """Return the moments of an iterator's fit, or of a plain fit of a narrow, tall table."""
        moments = fit.moments
        narrow = len(moments.squares) <= min(KEPT_COLUMNS, moments.rows)
        plain = fit.model.imputer is None and not settings.scales_by("mad")
        plain &= not any(step.needs_pass for step in parse(settings.preprocess))
        if moments.scatter is None or not (once or (narrow and plain)):
            return None
        return cls(
            settings, MomentAccumulator(settings.streamed(), moments), blocks=1, from_fit=not once
        )

    def using(self, settings: Settings) -> "Stream":
        """Return the stream with new settings, which must keep those that shaped its moments."""
        self._require_same(settings)
        return self._replace(settings=settings)

    def extended(self, data: Data, sample_weight: object, missing: str) -> "Stream":
        """Return the stream with more raw rows, which go through the steps."""
        self._require_open()
        settings, steps = self.settings, parse(self.settings.preprocess)
        seams = [Seam(row) for row in self.previous or [None] * len(steps)]
        try:
            data = through(steps, data, missing, seams)
        except CellError as fault:
            raise fault.inside(fault.within or block_name(self.blocks)) from None
        accumulator, wanted = self.accumulator, self.accumulator.wanted
        if isinstance(data, ChunkedSource):
            data, _ = data.weighted(sample_weight, settings.drop)
            accumulator = accumulator.merge(
                data.reduce(partial(MomentAccumulator.of, wanted), MomentAccumulator.merge)
            )
        elif data.shape[0]:
            name = block_name(self.blocks)
            try:
                given = checked_weights(sample_weight, data.shape[0])
                if used := data.rows_in_use(given, settings.drop):
                    accumulator = accumulator.plus(*used)
            except NonFiniteError as fault:
                raise fault.inside(name) from None
            except InputError as error:
                raise in_piece(name, error) from None
        return Stream(settings, accumulator, self.blocks + 1).after(seams)

    def after(self, seams: Sequence[Seam]) -> "Stream":
        return self._replace(previous=tuple(seam.last for seam in seams))

    def merge(self, other: Self) -> "Stream":
        self._require_same(other.settings)
        self._require_open()
        other._require_open()
        return Stream(
            self.settings, self.accumulator.merge(other.accumulator), self.blocks + other.blocks
        )

    def settled(self) -> "Stream":
        """Return the stream with its buffered rows added to the moments, and no buffer."""
        return self._replace(accumulator=self.accumulator.settled())

    def fit(self) -> Fit:
        if not self.accumulator.weight():
            raise InputError("No row has counted so far. Give partial_fit more blocks first.")
        k = self.settings.n_components
        settings = self.settings._replace(n_components=k_to_fit(k))
        found = classical.fit_moments(self.accumulator.moments(), settings)
        return truncated_by(k, found) if isinstance(k, str) else found

    def to_plain(self) -> dict[str, Any]:
        """Return the stream as plain values, from which no training row can be recovered."""
        measured, closed = self.accumulator.settled().measured, self.closed
        plain = {name: getattr(self.settings, name) for name in _PLAIN}
        if measured is not None:
            moments = measured.canonical()
            bounds = moments.bounds
            if bounds and self.from_fit:
                # One row may be the greatest in every column. The fit itself needs only the ranges.
                bounds, closed = (np.zeros_like(bounds[0]), bounds[1] - bounds[0]), True
            plain["moments"] = moments._asdict() | {
                "origin": tuple(moments.origin),
                "weights": tuple(moments.weights[:3]),
                "bounds": bounds,
            }
        return plain | {"blocks": self.blocks, "from_fit": self.from_fit, "closed": closed}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Stream":
        settings, moments = Settings(**{name: plain[name] for name in _PLAIN}), None
        if (own := plain.get("moments")) is not None:
            own = own | {"origin": Origin(*own["origin"]), "weights": Weights(*own["weights"])}
            moments = Moments(**own)
        accumulator = MomentAccumulator(settings.streamed(), moments)
        return cls(settings, accumulator, plain["blocks"], plain["from_fit"], plain["closed"])

    def _require_open(self) -> None:
        if self.closed:
            raise InputError(
                'With scale="range", more rows need the least and the greatest value of each '
                "column, and the pickle of a model from fit leaves those out. Use partial_fit "
                "for a model that is pickled and then extended or merged."
            )

    def _require_same(self, settings: Settings) -> None:
        for name in _FIXED:
            ours, theirs = getattr(self.settings, name), getattr(settings, name)
            if ours is not theirs and not np.array_equal(ours, theirs):
                raise InputError(
                    f"Some rows came with {name}={ours!r}, and others with {theirs!r}. Use one "
                    "value for all of them."
                )
