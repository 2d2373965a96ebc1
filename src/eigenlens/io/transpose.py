"""A table whose examples are its columns, and whose first rows may label them."""

from dataclasses import replace
from itertools import takewhile

import polars as pl

from eigenlens.data.dense import Source
from eigenlens.errors import listed
from eigenlens.io.cells import as_text
from eigenlens.io.dataset import Dataset
from eigenlens.io.header import looks_numeric
from eigenlens.io.numbers import missing_marks
from eigenlens.io.table import ReadOptions, Table, distinct_names
from eigenlens.support.messages import Decision


def label_rows(table: Table, options: ReadOptions) -> int:
    """Return how many rows at the top hold, after their own names, mostly words and no number."""
    marks = set(missing_marks(options.na))

    def holds_words(row: int) -> bool:
        cells = [str(cell).strip().lower() for cell in table.frame.row(row)[1:]]
        words = [cell for cell in cells if cell not in marks]
        return 2 * len(words) > len(cells) and not any(map(looks_numeric, words))

    count = len(list(takewhile(holds_words, range(table.frame.height))))
    return count if count < table.frame.height else 0


def transposed(dataset: Dataset, top: pl.DataFrame, decisions: list[Decision]) -> Dataset:
    """Return the dataset transposed: the header names its rows, and the id column its columns."""
    block, schema = dataset.source, dataset.schema
    assert isinstance(block, Source)
    assert schema is not None
    if schema.id:
        names = distinct_names(as_text(block.labels[schema.id]).fill_null(""))
    else:
        names = [f"x{at}" for at in range(block.shape[0])]
    labels = {"id": pl.Series(dataset.names)}
    titles = as_text(top[schema.id] if schema.id else top[:, 0]).fill_null("label")
    for title, row in zip(
        distinct_names(["id", *titles])[1:], top.iter_rows(named=True), strict=True
    ):
        labels[title] = pl.Series(
            title, [row[name] for name in dataset.names], pl.String, strict=False
        )
    if top.height:
        said = f"Rows of words, taken as labels of the examples: {listed(list(labels)[1:])}"
        decisions.append(Decision("labels", said))
    source = Source(block.cells().T, names)
    source.labels = labels
    return Dataset(source, names, replace(schema, header=True, transposed=True))
