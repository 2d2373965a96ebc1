"""Picture files as rows, and rows as a folder of pictures."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np
import polars as pl
from PIL import Image, ImageOps, UnidentifiedImageError

from eigenlens.data.arrays import as_block
from eigenlens.data.chunked import ChunkedSource, Data, Piece, naming
from eigenlens.data.dense import Source
from eigenlens.data.picture import Picture
from eigenlens.data.stores import row_ranges
from eigenlens.errors import InputError
from eigenlens.io.cells import as_text
from eigenlens.io.paths import Input
from eigenlens.support import progress
from eigenlens.support.drafts import folder_written_whole
from eigenlens.support.memory import fits
from eigenlens.support.messages import Decision
from eigenlens.support.precision import Array

FILE, FOLDER = "file", "folder"
WHOLE_BYTES = 2**30  # up to here the pictures are decoded once
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "PPM", "GIF")
_DEEP = {"I;16": "u2", "I;16B": "u2", "I": "i4", "F": "f4"}
_MOST_PIXELS = 2**24
_UNSAFE = re.compile(r'[\x00-\x1f<>:"\\|?*]|^\.+')


def picture_data(inputs: list[Input], notes: list[Decision]) -> Data:
    """Return pictures as rows, labelled with their paths, and their folders if those differ."""
    kinds = {_kind(each) for each in inputs}
    if len(kinds) > 1 and kinds != {"L", "RGB"}:
        raise InputError("The pictures differ in their bits a pixel. Save them all in one way.")
    kind = max(kinds)
    if len(kinds) > 1:
        said = "The grey pictures were given three channels, as the others have"
        notes.append(Decision("channels", said))
    first = _pixels(kind, None, inputs[0])
    root = os.path.commonpath([each.path.absolute().parent for each in inputs])
    paths = [each.path.absolute().relative_to(root) for each in inputs]
    texts = {FILE: paths, FOLDER: [path.parent for path in paths]}
    labels = {
        name: pl.Series(
            name, [os.fsencode(each.as_posix()).decode(errors="replace") for each in own]
        )
        for name, own in texts.items()
        if name == FILE or len(set(own)) > 1
    }
    shape = " x ".join(map(str, first.shape))
    notes.append(Decision("flattened", f"Each {shape} picture is one row"))

    def piece(rows: slice) -> Piece:
        files = [each._replace(path=each.path.absolute()) for each in inputs[rows]]
        own = {name: column[rows] for name, column in labels.items()}
        return Piece(None, _blocks, (files, kind, first.shape, own), len(files), rows.start)

    size = first.nbytes * len(inputs)
    whole = size <= WHOLE_BYTES and fits(2 * size)
    head = piece(slice(0, len(inputs) if whole else 1))
    (block,) = _blocks(*head.inputs)
    if whole:
        return block
    return ChunkedSource(
        [piece(rows) for rows in row_ranges(len(inputs), first.nbytes)], block, len(inputs)
    )


@contextmanager
def _opened(file: Input) -> Iterator[Image.Image]:
    with naming(file.name), file.path.open("rb") as stream:
        try:
            with Image.open(stream, formats=_FORMATS) as image:
                if image.width * image.height > _MOST_PIXELS:
                    raise InputError(f"The limit is {_MOST_PIXELS:,} pixels. Scale it down first.")
                yield image
        except (InputError, MemoryError):
            raise
        except Exception as error:  # each of Pillow's decoders has errors of its own
            cause = "" if isinstance(error, UnidentifiedImageError) else f" ({error})"
            raise InputError(
                f"It is not a whole picture{cause}. Remove it, or save it again."
            ) from None


def _kind(file: Input) -> str:
    with _opened(file) as image:
        return _DEEP.get(image.mode) or ("L" if image.mode in ("1", "L", "LA") else "RGB")


def _pixels(kind: str, shape: tuple[int, ...] | None, file: Input) -> Array:
    """Return a picture as a viewer shows it: upright, and on white where it is transparent."""
    with _opened(file) as stored:
        image = ImageOps.exif_transpose(stored)
        if kind in ("L", "RGB"):
            if image.has_transparency_data:
                white = Image.new("RGBA", image.size, "white")
                image = Image.alpha_composite(white, image.convert("RGBA"))
            pixels = np.asarray(image.convert(kind))
        else:
            pixels = np.asarray(image).astype(kind)
        if shape not in (None, pixels.shape):
            assert shape is not None
            raise InputError(
                f"It is {pixels.shape[1]} wide and {pixels.shape[0]} high, and the first is "
                f"{shape[1]} by {shape[0]}. Give them all one size."
            )
        return pixels


def _blocks(
    files: list[Input], kind: str, shape: tuple[int, ...], labels: dict[str, pl.Series]
) -> Iterator[Source]:
    pictures = np.empty((len(files), *shape), "u1" if kind in ("L", "RGB") else kind)
    advance = progress.begin("Reading pictures", len(files))
    for at, file in enumerate(files):
        pictures[at] = _pixels(kind, shape, file)
        if advance:
            advance(1)
    block = as_block(pictures.reshape(len(files), -1))
    block.labels, block.picture = labels, Picture.of(pictures)
    yield block


def write_pictures(
    folder: Path, picture: Picture, blocks: Iterable[tuple[Mapping[str, pl.Series], Array]]
) -> int:
    """Write rows as PNG files, named as the rows are or else numbered, and return how many."""
    deep = picture.white == 65535 and picture.shape[2:] in ((), (1,))
    white, kind = (65535, np.uint16) if deep else (255, np.uint8)
    taken: set[str] = set()
    with folder_written_whole(folder) as draft, ThreadPoolExecutor(os.cpu_count()) as pool:
        for labels, rows in blocks:
            names = as_text(labels[FILE]).to_list() if FILE in labels else [None] * len(rows)
            paths = [draft / _free_name(name, taken) for name in names]
            pixels = np.rint(white * picture.brightness(rows)).astype(kind)
            list(pool.map(_save, paths, pixels))
    return len(taken)


def _free_name(given: str | None, taken: set[str]) -> str:
    """Return an unused file name that stays below the folder, whatever a scores file says."""
    parts = [_UNSAFE.sub("_", part)[:200] for part in (given or "").split("/") if part]
    stem = str(PurePosixPath(*parts).with_suffix("")) if parts else f"{len(taken) + 1:06}"
    while stem.casefold() in taken:
        stem += f"-{len(taken) + 1}"
    taken.add(stem.casefold())
    return f"{stem}.png"


def _save(path: Path, pixels: Array) -> None:
    if not path.parent.is_dir():  # a needless mkdir could bring back a draft that a signal removed
        path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, "png", compress_level=1)
