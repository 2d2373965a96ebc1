"""Arrays and texts, compressed for the page's JSON. `scripts/data.js` unpacks them."""

import base64
import json
import zlib
from typing import Any

import numpy as np

from eigenlens.support.precision import Array

Packed = dict[str, Any]


def packed_bytes(content: bytes, kind: str, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> Packed:
    squeezer = zlib.compressobj(4, strategy=strategy)
    squeezed = squeezer.compress(content) + squeezer.flush()
    return {"packed": kind, "bytes": base64.b64encode(squeezed).decode()}


def packed_texts(texts: list[str]) -> Packed:
    text = json.dumps(texts, ensure_ascii=False, separators=(",", ":"))
    content = text.encode("utf-8", "replace")
    # Random ids, such as hashes, only lose by a search for repeats.
    both = (packed_bytes(content, "json", each) for each in (zlib.Z_DEFAULT_STRATEGY, zlib.Z_RLE))
    return min(both, key=lambda each: len(each["bytes"]))


def packed(values: Array, kind: str = "f8") -> Packed:
    """Pack numbers exactly. Their bytes are grouped by significance, which compresses better."""
    octets = np.ascontiguousarray(values, f"<{kind}").reshape(-1, 1).view("u1")
    return packed_bytes(octets.T.tobytes(), kind, zlib.Z_RLE)


def packed_roughly(values: Array, bits: int) -> Packed:
    """Pack numbers, rounded to this many significant bits."""
    fractions, powers = np.frexp(values)
    with np.errstate(over="ignore"):
        return packed(np.ldexp(np.rint(np.ldexp(fractions, bits)), powers - bits))


def rounded(values: Array | None) -> list[float | None] | None:
    """Return a few numbers as plain JSON, to six digits."""
    if values is None:
        return None
    return [float(f"{each:.6g}") if np.isfinite(each) else None for each in values.tolist()]


def as_json(data: object) -> str:
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", "\\u003c")  # so that no name can end the script
