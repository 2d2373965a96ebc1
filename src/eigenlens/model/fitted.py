"""All that was learned from a table, as one value that never changes."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import dropwhile
from operator import attrgetter
from typing import Any

import numpy as np

from eigenlens.data.algebra import Block
from eigenlens.data.arrays import as_block, on_host
from eigenlens.data.chunked import D
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.data.picture import Picture
from eigenlens.engine.model import Model
from eigenlens.engine.projection import Projector, reconstruct
from eigenlens.engine.solvers.planner import Plan
from eigenlens.errors import InputError
from eigenlens.io.schema import Schema
from eigenlens.model.parameters import Parameters
from eigenlens.model.rotated_scores import RotatingProjector
from eigenlens.preprocess.chain import Steps, columns_after, through
from eigenlens.preprocess.constants import DropConstants
from eigenlens.support.precision import Array
from eigenlens.support.text import numbered

KINDS = ("pca", "famd", "mca", "ca", "sparse", "kernel")


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted model with its schema, steps and control limits, as every interface holds it."""

    parameters: Parameters
    columns: Columns  # that new rows must have
    model: Model
    plan: Plan
    schema: Schema | None = None  # of the table that `analyze` read
    steps: Steps = ()  # from the table's measurements to the model's columns
    limits: Array | None = None  # three rows: alpha, the T² limit and the Q limit
    dropped_squares: float | None = None  # the sum of the dropped components' squared ratios
    picture: Picture | None = None  # the image format, if each row is an image
    kind: str = "pca"  # the method, one of `KINDS`
    variances: Array | None = None  # of every component, kept or not; for MCA's corrected ratios
    rotation: Array | None = None  # k by k: whitened scores times this are the rotated scores

    @cached_property
    def projector(self) -> Projector:
        arguments = self.model, self.parameters.whiten, self.parameters.missing
        if self.rotation is None or self.parameters.whiten == "zca":
            return Projector(*arguments)
        return RotatingProjector(*arguments, self.rotation)

    @property
    def unrotated(self) -> "Fitted":
        return self if self.rotation is None else replace(self, rotation=None)

    @property
    def rotated_names(self) -> list[str]:
        """The names of the rotated scores, which follow the others."""
        count = len(self.model.sdev) * isinstance(self.projector, RotatingProjector)
        return numbered(count, "RC")

    @cached_property
    def steps_of_new_rows(self) -> Steps:
        """The steps for new rows, less a leading `DropConstants`: matching by name does that."""
        return tuple(dropwhile(lambda step: isinstance(step, DropConstants), self.steps))

    @property
    def constants(self) -> dict[str, float]:
        """The columns that were set aside before any other step, and their values."""
        first = self.steps[0] if self.steps else None
        return first.values if isinstance(first, DropConstants) else {}

    @property
    def column_names(self) -> list[str]:
        """The names of the columns that new rows must have."""
        return self.columns.titles()

    @cached_property
    def model_columns(self) -> Columns:
        """The columns after the steps, which the components have."""
        return columns_after(self.steps_of_new_rows, self.columns)

    @property
    def model_names(self) -> list[str]:
        return self._names_after(self.steps_of_new_rows)

    @cached_property
    def not_undone(self) -> Steps:
        """The steps that rebuilt rows keep: the last that has no inverse, and those before it."""
        return tuple(dropwhile(attrgetter("has_inverse"), self.steps_of_new_rows[::-1]))[::-1]

    @property
    def table_names(self) -> list[str]:
        """The names of the columns of `rebuilt` rows."""
        first = self.steps[0] if self.steps else None
        if isinstance(first, DropConstants) and not self.not_undone:
            return first.names
        return self._names_after(self.not_undone)

    @property
    def score_names(self) -> list[str]:
        if self.parameters.whiten == "zca":
            return self.model_names
        return numbered(len(self.model.sdev)) + self.rotated_names

    @property
    def is_transposed(self) -> bool:
        return self.schema is not None and self.schema.transposed

    @property
    def before_kernel(self) -> "Fitted":
        """The model without any kernel step: its `model_names` are the columns that users know."""
        return replace(self, steps=self.steps[:-1]) if self.kind == "kernel" else self

    def through_kernel(self, rows: Source) -> Source:
        return through(self.steps[-1:], rows, self.parameters.missing)

    def preprocessed(self, rows: D) -> D:
        """Return a whole table of new rows in the model's columns: diff links its blocks."""
        return through(self.steps_of_new_rows, rows, self.parameters.missing)

    def scores(self, rows: Source) -> Block:
        return self.projector(self.preprocessed(rows))

    def inverse(self, scores: Source) -> Block:
        """Return the rows that have these scores, with every step undone but `not_undone`."""
        whiten, allow_nan = self.parameters.whiten, self.parameters.missing != "error"
        allow_nan |= any(step.uses_previous for step in self.steps)  # the first row has no scores
        if (count := len(self.rotated_names)) and scores.shape[1] == 2 * count:
            scores = scores.take_columns(np.arange(count))
        return self.undone(reconstruct(self.model, whiten, scores, allow_nan=allow_nan))

    def undone(self, cells: Block) -> Block:
        """Return cells of the model's columns, with every step undone but `not_undone`."""
        return _undone(cells, self.steps_of_new_rows[len(self.not_undone) :])

    def rebuilt(self, scores: Any) -> Array:
        """Return the rows that have these scores, with the table's constant columns restored."""
        first = self.steps[: len(self.steps) - len(self.steps_of_new_rows)]
        return _undone(on_host(self.inverse(as_block(scores))), () if self.not_undone else first)

    def using(self, **parameters: Any) -> "Fitted":
        """Return a copy with other parameters, such as `missing`, after checking them."""
        changed = self.parameters._replace(**parameters)
        changed.settings(self.model_columns)
        return replace(self, parameters=changed)

    def truncated(self, k_or_share: float) -> "Fitted":
        model = self.model
        kept, count = len(model.sdev), model.count_for(k_or_share)
        if count > kept:
            raise InputError(
                f"truncate({k_or_share!r}) needs more than the {kept:,} components that this "
                f"model has, which explain {model.ratios.sum():.2%} of the variance. Ask for "
                "less, or fit again with a larger n_components."
            )
        dropped = model.ratios[count:]
        squares = self.dropped_squares if model.dropped_sdev else 0.0
        return replace(
            self,
            parameters=self.parameters._replace(n_components=k_or_share),
            model=model.truncated(count),
            rotation=self.rotation if count == kept else None,
            limits=None if dropped.any() else self.limits,
            dropped_squares=None if squares is None else squares + float(np.square(dropped).sum()),
        )

    def _names_after(self, steps: Steps) -> list[str]:
        named = Columns(self.columns.width, tuple(self.column_names))
        return list(map(str, columns_after(steps, named).names or ()))


def _undone(cells: Block, steps: Steps) -> Block:
    return reduce(lambda cells, step: step.inverse(on_host(cells)), steps[::-1], cells)
