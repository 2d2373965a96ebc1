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
    """A value is missing or infinite. `row` and `column` count from 0.

    With no `column_name`, every value of the row is missing.
    """

    def __init__(
        self, row: int, column: int, column_name: str, value: float, within: str | None = None
    ) -> None:
        self.row, self.column, self.column_name, self.value = row, column, column_name, value
        self.within = within  # the block or file in which `row` counts
        named = f", {column_name}" if column_name else ""
        self.place = f"Row {row}{named} (counting from 0)" + f" of {within}" * bool(within)
        if not column_name:
            problem = (
                "is empty, so there is nothing to impute it from. Leave it out, as "
                'PCA(missing="drop") does.'
            )
        elif math.isnan(value):
            problem = (
                'is missing (NaN). PCA(missing="impute") imputes missing values, and '
                'PCA(missing="drop") leaves their rows out.'
            )
        else:
            problem = f"is infinite ({value}). Replace the value, or leave the row out."
        super().__init__(f"{self.place} {problem}")

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.row, self.column, self.column_name, self.value, self.within)

    def inside(self, name: str | None, first_row: int = 0) -> "NonFiniteError":
        """Return the same error, with its row counted in a larger block or in a file."""
        return type(self)(first_row + self.row, self.column, self.column_name, self.value, name)


class NotFittedError(EigenlensError, ValueError, AttributeError):
    """A result was asked for before `fit`."""


class TooLargeError(EigenlensError, MemoryError):
    """The job needs more memory than is free."""


class MissingExtraError(EigenlensError, ImportError):
    """A feature needs an optional dependency."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f'{feature} needs eigenlens[{extra}]. In a clone, run: pip install ".[{extra}]"'
        )
        self.feature, self.extra = feature, extra

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.feature, self.extra)


class ConvergenceError(EigenlensError, ArithmeticError):
    """An iteration stopped short of the accuracy contract."""


def listed(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few of some names, and count the rest."""
    every = [repr(name) for name in names]
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def printable(text: str) -> str:
    """Return users' text with its control characters escaped, so that a terminal only shows it."""
    if text.isprintable():
        return text
    return "".join(each if _is_harmless(each) else repr(each)[1:-1] for each in text)


def _is_harmless(letter: str) -> bool:
    # Wide spaces and joiners are part of ordinary Japanese and Persian.
    return letter.isprintable() or letter in "\u200c\u200d" or unicodedata.category(letter) == "Zs"
