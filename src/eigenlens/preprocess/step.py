"""What every preprocessing step provides, and how a step is found by its name."""

from abc import ABC, abstractmethod
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

from eigenlens.data.chunked import Data, Merge, Work
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.errors import InputError
from eigenlens.support.precision import Array

T = TypeVar("T")

_TYPES: dict[str, type["Step"]] = {}


class Graph(Protocol):
    """An ONNX graph that is being built."""

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its output. An input is an output, a number or an array."""


class Training(NamedTuple):
    """The training rows, as the steps so far have left them."""

    data: Data
    sample_weight: object = None
    drop: bool = False  # the incomplete rows do not count

    def reduce(self, work: Work[T], merge: Merge[T]) -> T:
        """Run `work(block, weights)` on the rows that count, in one pass, and merge the results."""
        data, weights = self.data.weighted(self.sample_weight, self.drop)
        return data.reduce(work, merge, weights)


class Step(ABC):
    """A map from one block of rows to another, learned from the training rows.

    A step is a frozen dataclass of plain JSON values and arrays, which the model file holds.
    It needs only `kind` and `__call__`.
    """

    kind: ClassVar[str]  # its name in that file, and in `preprocess`
    usage: ClassVar[str | None] = ""  # of its argument, as ":N"; None if it cannot be asked for
    across_row: ClassVar[bool] = False  # a cell depends on the rest of its row, so none may be NaN
    shares_unit: ClassVar[bool] = False  # among the columns that it gives
    keeps_sparse: ClassVar[bool] = False
    takes_missing: ClassVar[bool] = False  # `__call__` is also given the parameter `missing`
    uses_previous: ClassVar[bool] = False  # `__call__` is also given the row before the block

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            _TYPES[cls.kind] = cls

    @classmethod
    def parsed(cls, argument: str | None) -> Self:
        """Return the step for "kind:argument", yet to be learned, or raise ValueError."""
        if argument is not None:
            raise ValueError("it takes no number")
        return cls()

    @property
    def needs_pass(self) -> bool:
        """Whether `learned` has to read the rows."""
        return False

    def learned(self, rows: Training) -> Self:
        """Return the step with what it needs to know of the training rows."""
        return self

    @abstractmethod
    def __call__(self, block: Source) -> Source:
        """Return the block's cells after the step."""

    @property
    def kept(self) -> Array | None:
        """The indices of the columns that it gives, if it only selects some."""
        return None

    def columns_after(self, columns: Columns) -> Columns:
        """Return the columns that it gives, or raise InputError if it cannot take these."""
        if (kept := self.kept) is None:
            return columns
        names = columns.names
        return Columns(len(kept), names and tuple(names[at] for at in kept.tolist()))

    def density_after(self, data: Data) -> float | None:
        """Return the fraction of cells that its blocks store, or None if they are dense."""
        return data.density if self.keeps_sparse else None

    def inverse(self, cells: Array) -> Array:
        """Return rows as they were before the step. A step with no inverse leaves this out."""
        raise NotImplementedError

    @property
    def has_inverse(self) -> bool:
        return type(self).inverse is not Step.inverse

    def onnx(self, graph: Graph, x: str, columns: Columns) -> str:
        """Add the step to a graph in which `x` has these columns, and return its output."""
        if self.kept is None:
            raise InputError(
                f"The step {self.kind!r} has no ONNX form. Apply it to the rows yourself, and "
                "export a model of the result."
            )
        return graph("Gather", x, self.kept, axis=1)


def step_types() -> dict[str, type[Step]]:
    """Return every step's class by its kind. Defining one in a file of this folder lists it."""
    _import_steps()
    return _TYPES


@cache
def _import_steps() -> None:
    folder = import_module(__package__)
    for module in iter_modules(folder.__path__, f"{__package__}."):
        import_module(module.name)
