"""What every preprocessing step provides."""

from abc import ABC, abstractmethod
from typing import ClassVar

from eigenlens.data.dense import Source
from eigenlens.support.precision import Array


class Step(ABC):
    """A map from one block of rows to another, learned from the training rows.

    A step is a frozen dataclass whose fields are plain JSON values, which the model file holds.
    """

    kind: ClassVar[str]  # its name in that file

    @abstractmethod
    def __call__(self, block: Source) -> Source:
        """Return the block after the step, with the names of its columns."""

    @abstractmethod
    def inverse(self, cells: Array) -> Array:
        """Return rows as they were before the step."""

    def names_before(self, names: list[str]) -> list[str]:
        """Return the names of the columns that the step takes, from those that it gives."""
        return names
