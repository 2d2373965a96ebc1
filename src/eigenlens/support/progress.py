"""A bar on standard error, for passes that keep the user waiting."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")

DELAY = 2.0  # seconds of work before the bar appears


class _Bar:
    """A progress bar, which is only a counter until `DELAY` has passed."""

    def __init__(self) -> None:
        self.title, self.total, self.done = "Working", 0.0, 0.0
        self._live: Any = None
        self._timer = threading.Timer(DELAY, self._show)
        self._timer.daemon = True
        self._timer.start()

    def advance(self, amount: float) -> None:
        self.done += amount

    def close(self) -> None:
        self._timer.cancel()
        self._timer.join()
        if self._live is not None:
            self._live.stop()

    def _show(self) -> None:
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True)
        self._live = Live(
            console=console,
            get_renderable=self._picture,
            transient=console.is_terminal,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start(refresh=True)

    def _picture(self) -> Any:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        share = min(self.done / self.total, 1.0) if self.total else None
        bar = ProgressBar(total=None if share is None else 1, completed=share or 0, width=40)
        line = Table.grid(padding=(0, 1))
        line.add_row(Text(self.title), bar, Text("" if share is None else f"{share:.0%}"))
        return line


_bar: ContextVar[_Bar | None] = ContextVar("bar", default=None)


@contextmanager
def showing(wanted: bool) -> Iterator[None]:
    """Report the passes made inside, unless a caller further out already does."""
    if not wanted or _bar.get() is not None:
        yield
        return
    bar = _Bar()
    token = _bar.set(bar)
    try:
        yield
    finally:
        _bar.reset(token)
        bar.close()


@contextmanager
def muted() -> Iterator[None]:
    """Hide the passes made inside, such as those over one block of a larger pass."""
    token = _bar.set(None)
    try:
        yield
    finally:
        _bar.reset(token)


def quietly(items: Iterator[T]) -> Iterator[T]:
    """Yield the items, hiding the passes that make each one but not those that use it."""
    while True:
        with muted():
            drawn = list(islice(items, 1))
        if not drawn:
            return
        yield drawn.pop()


def begin(title: str, total: float | None) -> Callable[[float], None] | None:
    """Start a step. Returns what to call as it advances, if anyone is watching."""
    bar = _bar.get()
    if bar is None:
        return None
    bar.title, bar.total, bar.done = title, total or 0.0, 0.0
    return bar.advance
