"""How a row folds into a picture."""

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from eigenlens.support.precision import Array

_LOOKED_AT = 200  # pictures, for their range


def is_picture_shape(shape: tuple[Any, ...], size: int) -> bool:
    """Return whether `shape` is a height, a width and any channels, of `size` values in all."""
    whole = all(type(side) is int and side > 0 for side in shape)
    channels = len(shape) > 1 and shape[2:] in ((), (1,), (3,), (4,))
    return whole and channels and math.prod(shape) == size


class Picture(NamedTuple):
    shape: tuple[int, ...]  # height, width, and any channels
    black: float
    white: float

    @classmethod
    def of(cls, examples: Any) -> "Picture | None":
        """Describe the pictures of an (n, height, width[, channels]) array, or return None."""
        shape = tuple(examples.shape[1:])
        if not is_picture_shape(shape, math.prod(shape)):
            return None
        if examples.dtype.kind not in "biuf" or 0 in examples.shape:
            return None
        if examples.dtype.kind == "u" and examples.dtype.itemsize <= 2:
            return cls(shape, 0.0, float(np.iinfo(examples.dtype).max))
        cells = np.asarray(examples[:: len(examples) // _LOOKED_AT + 1], float)
        cells = cells[np.isfinite(cells)]
        low, high = map(float, np.quantile(cells, [0.1, 0.9])) if cells.size else (0.0, 1.0)
        for white in (1.0, 255.0):  # noise may have pushed some cells past either end
            if low > -white / 4 and white / 8 < high < 1.25 * white:
                return cls(shape, 0.0, white)
        low, high = float(cells.min(initial=low)), float(cells.max(initial=high))
        return cls(shape, low, high if high > low else low + 1)

    @classmethod
    def from_json(cls, notes: dict[str, Any], width: int) -> "Picture":
        """Read a picture's description. A bad one raises KeyError, TypeError or ValueError."""
        found = cls(tuple(notes["shape"]), float(notes["black"]), float(notes["white"]))
        if not (is_picture_shape(found.shape, width) and 0 < found.white - found.black < math.inf):
            raise ValueError("its picture does not match its columns")
        return found

    def brightness(self, rows: Array) -> Array:
        """Return the rows as pictures with values from 0 to 1, and no axis for one channel."""
        values = np.nan_to_num((rows - self.black) / (self.white - self.black)).clip(0, 1)
        return values.reshape(
            len(rows), *(self.shape[:2] if self.shape[2:] == (1,) else self.shape)
        )

    def pixel_names(self) -> list[str]:
        """Return a name for each pixel, with its NumPy index."""
        return [f"pixel {list(place)}" for place in product(*map(range, self.shape))]

    def __str__(self) -> str:
        return " x ".join(map(str, self.shape))
