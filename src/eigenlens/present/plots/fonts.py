"""Users' text on a figure: drawn as it was typed, in a font that has its letters."""

from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Text

from eigenlens.errors import printable
from eigenlens.present.scene import in_reading_order


def literal(text: Text, words: str) -> Text:
    """Set a text to users' words, which are never read as a formula."""
    words = in_reading_order("\n".join(map(printable, words.split("\n"))))
    text.set(text=words, **style_for(words))
    return text


def style_for(words: str) -> dict[str, Any]:
    families = list(rcParams["font.family"])
    for letter in dict.fromkeys(words):
        if not letter.isascii() and not any(_has(family, letter) for family in families):
            families += filter(None, [_family_with(letter)])
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def legend(ax: Axes, entries: list[tuple[Artist, str]], title: str = "", **place: Any) -> None:
    """Draw a legend. Its labels are set afterwards, or one that starts with _ would be left out."""
    handles, labels = zip(*entries, strict=True)
    box = ax.legend(
        handles, ["-"] * len(labels), frameon=False, fontsize="small", alignment="left", **place
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        literal(text, label)
    if title:
        box.set_title("-", font_manager.FontProperties(size="small", weight="bold"))
        literal(box.get_title(), title)


@cache
def _has(family: str, letter: str) -> bool:
    path = font_manager.findfont(font_manager.FontProperties(family=[family]))
    return bool(font_manager.get_font(path).get_char_index(ord(letter)))


@cache
def _family_with(letter: str) -> str | None:
    names = {
        font.name
        for font in font_manager.fontManager.ttflist
        if (font.style, font.weight) == ("normal", 400) and "Last Resort" not in font.name
    }
    for name in sorted(names, key=lambda name: ("Sans" not in name, "JP" not in name, name)):
        with suppress(OSError, RuntimeError):  # a font that is listed may be gone or damaged
            if _has(name, letter):
                return name
    return None
