"""Whatever files hold, as numbers in parts or as tables with named columns."""

from typing import TYPE_CHECKING

from eigenlens.data.chunked import ChunkedSource, Data, naming
from eigenlens.data.dense import Source
from eigenlens.errors import InputError
from eigenlens.io.matrices import matrix_data
from eigenlens.io.paths import MATRIX_FORMATS, Input, inputs_of
from eigenlens.io.table import ReadOptions

if TYPE_CHECKING:
    from eigenlens.io.files import Files

_TEXT = ("text", "excel")
_ONLY_FOR = {
    "sep": ("text",),
    "encoding": ("text", "jsonl"),
    "skip": _TEXT,
    "skip_footer": _TEXT,
    "sheet": ("excel",),
    "key": ("npz", "mat", "hdf5"),
}


def opened(inputs: list[Input], options: ReadOptions, notes: list[str]) -> "Files | Data":
    kind = inputs[0].format
    for option, kinds in _ONLY_FOR.items():
        if getattr(options, option) is not None and kind not in kinds:
            raise InputError(
                f"--{option.replace('_', '-')} does not apply to {inputs[0].name}. Leave it out."
            )
    if kind == "picture":
        from eigenlens.io.pictures import picture_data

        return picture_data(inputs, notes)
    if len(inputs) > 1:
        notes.append(f"Read {len(inputs):,} files as one table.")
    if kind in MATRIX_FORMATS:
        return matrix_data(inputs, options.key, notes)
    from eigenlens.io.files import Files

    return Files(inputs, options)


def file_data(data: object) -> Data:
    """Every column of the files that `data` names."""
    inputs = inputs_of(data)
    files = opened(inputs, ReadOptions(), [])
    if isinstance(files, Source | ChunkedSource):
        return files
    from eigenlens.io.blocks import every_column

    head = files.head()
    try:
        with naming(files.name):
            return files.parts(every_column(head))
    except InputError as error:
        hint = " eigenlens.analyze takes these options as keywords." * ("--" in str(error))
        raise InputError(f"{error}{hint}") from None
