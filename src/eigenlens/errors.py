"""The errors that eigenlens raises on purpose. Each message says what to try."""

import math
import unicodedata
from collections.abc import Iterable


class EigenlensError(Exception):
    """The base of every error that eigenlens raises on purpose.

    Its `args` are the parts of its message: text, and the options that it mentions.
    """

    def __str__(self) -> str:
        return "".join(map(str, self.args))


class InputError(EigenlensError, ValueError):
    """The data or a setting cannot be used."""


class InputTypeError(InputError, TypeError):
    """The data is not a table of real numbers."""


class NoVarianceError(InputError):
    """Every row is the same."""


class NonFiniteError(InputError):
    """A cell is missing or infinite. `row` and `column` count from 0.

    With no `column_name`, every cell of the row is missing.
    """

    def __init__(
        self, row: int, column: int, column_name: str, value: float, within: str | None = None
    ) -> None:
        super().__init__(row, column, column_name, value, within)
        self.row, self.column, self.column_name, self.value = row, column, column_name, value
        self.within = within  # the block or file in which `row` counts

    def inside(self, name: str | None, first_row: int = 0) -> "NonFiniteError":
        return type(self)(first_row + self.row, self.column, self.column_name, self.value, name)

    @property
    def place(self) -> str:
        column = f", {self.column_name}" if self.column_name else ""
        return f"Row {self.row}{column} (counting from 0)" + f" of {self.within}" * bool(
            self.within
        )

    def __str__(self) -> str:
        place = self.place
        if not self.column_name:
            return (
                f"{place} is empty, so there is nothing to fill it in from. Leave it out, as "
                'PCA(missing="drop") does.'
            )
        if math.isnan(self.value):
            return (
                f'{place} is missing (NaN). PCA(missing="impute") fills such cells in, and '
                'PCA(missing="drop") leaves their rows out.'
            )
        return f"{place} is infinite ({self.value}). Replace the value, or leave the row out."


class NotFittedError(EigenlensError, ValueError, AttributeError):
    """A result was asked for before `fit`."""


class TooLargeError(EigenlensError, MemoryError):
    """The job needs more memory than is free."""


class MissingExtraError(EigenlensError, ImportError):
    """A feature needs an optional dependency."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)

    def __str__(self) -> str:
        feature, extra = self.args
        return f'{feature} needs eigenlens[{extra}]. In a clone, run: pip install ".[{extra}]"'


class ConvergenceError(EigenlensError, ArithmeticError):
    """An iteration stopped short of the accuracy contract."""


def listed(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few of some names, and count the rest."""
    every = [repr(name) for name in names]
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def printable(text: str) -> str:
    """Users' text with anything that could drive a terminal spelled out."""
    if text.isprintable():
        return text
    return "".join(each if _is_harmless(each) else repr(each)[1:-1] for each in text)


def _is_harmless(letter: str) -> bool:
    """Wide spaces and joiners are part of ordinary Japanese and Persian."""
    return letter.isprintable() or letter in "\u200c\u200d" or unicodedata.category(letter) == "Zs"
