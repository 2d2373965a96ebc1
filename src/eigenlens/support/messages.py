"""Messages that mention options. The command words those as flags, and Python as keywords."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

_flags = ContextVar("flags", default=False)


@contextmanager
def flag_wording() -> Iterator[None]:
    """Make the results that are created inside word their options as flags."""
    token = _flags.set(True)
    try:
        yield
    finally:
        _flags.reset(token)


def uses_flags() -> bool:
    """Return whether the caller is the command, and not a Python program."""
    return _flags.get()


class Option(NamedTuple):
    """A keyword of `analyze` or of another function, perhaps with a value."""

    keyword: str
    value: object = None

    def __str__(self) -> str:
        value = f'"{self.value}"' if isinstance(self.value, str) else self.value
        return f"{self.keyword}={'' if value is None else value}"

    def as_flag(self) -> str:
        name = self.keyword.replace("_", "-")
        if self.value is False:
            return f"--no-{name}"
        flag = "-k" if name == "k" else f"--{name}"
        return flag if self.value is None or self.value is True else f"{flag} {self.value}"


class Variable:
    """The value of an option that only Python can give, shown as a variable of this name."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name


def worded(parts: Iterable[object], *, flags: bool) -> str:
    """Join text and options, such as the `args` of an error."""
    return "".join(
        part.as_flag() if flags and isinstance(part, Option) else str(part) for part in parts
    )


class Decision(NamedTuple):
    """Something that was decided for the user, or that they asked for."""

    kind: str  # by which code finds it, so that none reads its text
    text: str  # a sentence, without its full stop
    options: tuple[Option, ...] = ()  # any of which overrides it
    columns: tuple[str, ...] = ()  # that it concerns
    asked: bool = False  # the options asked for it

    @property
    def is_doubt(self) -> bool:
        """Whether it warns that the input may be misread. Its options are then advice."""
        return self.kind == "doubt"

    def worded(self, *, flags: bool) -> str:
        options = " or ".join(worded([option], flags=flags) for option in self.options)
        ending = "" if self.asked or self.is_doubt else " overrides"
        return f"{self.text} ({options}{ending})." if options else f"{self.text}."


def withdraw(decisions: list[Decision], *kinds: str) -> None:
    """Remove the decisions of these kinds, which a later one has overtaken."""
    decisions[:] = [each for each in decisions if each.kind not in kinds]
