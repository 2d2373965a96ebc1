"""The columns that drive a component: by name or, where they are ordered, as bands."""

import re
from typing import NamedTuple

import numpy as np

from eigenlens.support.precision import Array
from eigenlens.support.text import joined, short

_STRONG = 0.5  # of the component's largest entry
_LEAST_ORDERED, _LEAST_UNNUMBERED = 12, 50
_NUMBERED = re.compile(r"(\D*?)(\d+(?:[.,]\d+)?)(\D*\d?)")


class Driver(NamedTuple):
    first: int
    last: int  # the same, unless it is a band
    peak: int
    weight: float  # its contribution to the component, with the sign of its entries


def positions(names: list[str]) -> Array | None:
    """Return the numbers in names such as "900", "902 nm" or "band 3", if they are monotonic."""
    numbers, frames = [], set()
    for name in names:
        if not (match := _NUMBERED.fullmatch(name)):
            return None
        numbers.append(float(match[2].replace(",", ".")))
        frames.add((match[1], match[3]))
    steps = np.diff(numbers)
    ordered = len(frames) == 1 and ((steps > 0).all() or (steps < 0).all())
    return np.array(numbers) if ordered else None


def are_ordered(names: list[str], correlations: Array, ratios: Array) -> bool:
    """Return whether neighbouring columns correlate alike, as along a spectrum or in time."""
    if len(names) < _LEAST_ORDERED:
        return False
    components = correlations - correlations.mean(axis=1, keepdims=True)
    likeness = ratios[:3] @ (components[:, 1:] * components[:, :-1]).sum(axis=1)
    likeness /= max(ratios[:3] @ np.square(components).sum(axis=1), 1e-300)
    if likeness > 0.9 and len(names) >= _LEAST_UNNUMBERED:
        return True
    return bool(likeness > 0.6 and positions(names) is not None)


def picture_shape(lines: Array) -> tuple[int, int] | None:
    """Return the height and width of the images that the rows seem to hold, or None.

    An image's autocorrelation peaks again at a lag of its width. A spectrum's only falls.
    """
    size = lines.shape[1]
    lines = lines - lines.mean(axis=1, keepdims=True)

    def likeness(step: int) -> float:
        near, far = lines[:, step:], lines[:, :-step]
        return float((near * far).sum() / max(np.linalg.norm(near) * np.linalg.norm(far), 1e-300))

    sides = range(max(8, round(size**0.5 / 2)), min(size // 8, round(2 * size**0.5)) + 1)
    width = max((side for side in sides if size % side == 0), key=likeness, default=0)
    if width and min(likeness(1), likeness(width)) > max(0.5, likeness(width // 2) + 0.25):
        return size // width, width
    return None


def drivers(component: Array, ordered: bool) -> list[Driver]:
    """Return the columns or bands that contribute most to a component, strongest first."""
    sizes = np.abs(component) / np.abs(component).max()
    signs = np.sign(component) * (sizes >= _STRONG)
    starts = np.flatnonzero(np.diff(signs, prepend=2)) if ordered else np.arange(len(component))
    weights = np.add.reduceat(np.square(component) * signs, starts) / (component @ component)
    stops = np.append(starts[1:], len(component))
    strong = np.flatnonzero(weights)
    strong = strong[np.argsort(-np.abs(weights[strong]).round(12), kind="stable")]
    return [
        Driver(start, stop - 1, start + int(sizes[start:stop].argmax() if ordered else 0), weight)
        for start, stop, weight in zip(
            *(each[strong].tolist() for each in (starts, stops, weights)), strict=True
        )
    ]


def name_of(driver: Driver, names: list[str], most: int = 40) -> str:
    ends = dict.fromkeys([driver.first, driver.last])
    return " to ".join(short(names[at], most) for at in ends)


def contrast(found: list[Driver], names: list[str], values: Array) -> str:
    """Return a phrase such as "contrasts a with b", with `values` shown beside the names."""
    bands = any(each.first != each.last for each in found)

    def item(driver: Driver) -> str:
        kind, reach = ("", "") if driver.first == driver.last else ("band ", "up to ")
        return f"{kind}{name_of(driver, names)} ({reach}{values[driver.peak]:+.2f})"

    def side(sign: int, most: int) -> str:
        own = [each for each in found if sign * each.weight > 0]
        items = [item(each) if at < most else "" for at, each in enumerate(own)]
        return joined(items, most)

    both = len({each.weight > 0 for each in found}) > 1
    most = 3 if bands else 4 if both else 5
    rising, falling = side(1, most), side(-1, most)
    if both:
        return f"contrasts {rising} with {falling}"
    return f"rises with {rising}" if rising else f"falls with {falling}"
