"""Numbers, names and lists as they are written in sentences."""

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence

from eigenlens.abbreviation import abbreviated, abbreviation
from eigenlens.errors import listed, printable, quoted

_NAME_LENGTH = 40


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def numbered(count: int, prefix: str = "PC") -> list[str]:
    """Return the names of the first components: PC1, PC2 and so on."""
    return [f"{prefix}{number}" for number in range(1, count + 1)]


def short(name: str, most: int = _NAME_LENGTH) -> str:
    """Return a lone name, printable and cut in the middle. One of several needs `shortened`."""
    return abbreviation(printable(name), most)


def shortened(
    names: Iterable[str], most: int = _NAME_LENGTH, among: Iterable[str] = ()
) -> list[str]:
    """Return printable names of at most `most` letters, distinct from each other and `among`."""
    return abbreviated([*map(printable, names)], most, map(printable, among))


def suggestion(typed: str, names: Sequence[str]) -> str:
    """Return a sentence that offers the closest of the names, or else lists them."""
    close = difflib.get_close_matches(typed, names[:2000], 1)
    return f"Did you mean {quoted(close[0])}?" if close else f"Choose from {listed(names, 12)}."


def without_shared_words(names: list[str]) -> list[str]:
    """Shorten long names, such as a survey's questions, by the words that most of them share."""
    if not 3 < len(names) <= 1000 or max(map(len, names)) <= _NAME_LENGTH:
        return names
    counts = Counter(word for name in names for word in set(name.split()))
    shorter = [
        " ".join(word for word in name.split() if counts[word] <= len(names) / 2) for name in names
    ]
    return shorter if all(shorter) and len(set(shorter)) == len(names) else names


def joined(items: Sequence[str], most: int = 4, noun: str = "more") -> str:
    """Join items as "a, b and c", and count those beyond the first few."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} {noun}"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def percent(ratio: float) -> str:
    """Format a ratio as a percentage, which is never rounded to all or to nothing."""
    if 0.9995 <= ratio < 1 - 1e-6:
        return "over 99.9%"
    return "under 0.1%" if 0 < ratio < 0.0005 else f"{ratio:.1%}"


def figure(value: float) -> str:
    if value == 0 or 1e3 <= value < 1e11:
        return f"{value:,.0f}"
    return f"{value:.4f}" if 0.01 <= value < 1e3 else f"{value:.3e}"


def size_of(size: float) -> str:
    power = min(max(len(str(round(size))) - 1, 0) // 3, 4)
    return f"{size / 1000**power:.{int(power > 0)}f} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def times(ratio: float) -> str:
    if ratio >= 1e6:
        return "over a million"
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.1f}" if ratio >= 1.1 else f"{ratio:.2f}"
