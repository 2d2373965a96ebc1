"""Learn the preprocessing steps on a dataset, so that all later stages see the table after them."""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eigenlens.analysis.idle_columns import empty_columns, left_out_as_empty
from eigenlens.analysis.matrix_codes import code_steps
from eigenlens.analysis.time_order import in_time_order
from eigenlens.data.chunked import ChunkedSource, Data
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.data.picture import Picture
from eigenlens.io.dataset import Dataset
from eigenlens.preprocess.chain import Steps, columns_after, learn, parse, through
from eigenlens.preprocess.empty import DropEmpty
from eigenlens.support.messages import Decision, Option, withdraw
from eigenlens.support.text import counted


class Raw(NamedTuple):
    """What new rows must be like, and the steps that take them to a dataset's columns."""

    columns: Columns
    picture: Picture | None
    steps: Steps = ()

    @property
    def blank_rows(self) -> int:
        """The number of rows at the start for which a step such as diff has no values."""
        return sum(step.uses_previous for step in self.steps)


def preprocessed(
    dataset: Dataset, words: str | None, missing: str, decisions: list[Decision], keep_codes: bool
) -> tuple[Dataset, Raw]:
    """Return the dataset after the steps that `words` name, and what it was before."""
    codes = () if keep_codes else code_steps(dataset, decisions)
    raw = Raw(dataset.source.columns, dataset.source.picture, codes)
    dataset = after(codes, dataset, missing) if codes else dataset
    if not words:
        return dataset, raw
    dataset, first = without_empty(dataset, decisions)
    if dataset.schema is not None:  # a table's columns go by name, so new rows need no such step
        raw, first = raw._replace(columns=dataset.source.columns), ()
    steps, source = learn(parse(words), dataset.source, dataset.weights, missing)
    raw, width = raw._replace(steps=(*codes, *first, *steps)), len(dataset.names)
    decisions.append(steps_decided(words, width, source.columns.width, raw.blank_rows))
    decisions += _pseudocount_decided(words, steps, dataset.source)
    if source.columns.width < width:
        withdraw(decisions, "analysed")
    return after(steps, dataset, missing, source), raw


def steps_decided(words: str, before: int, left: int, blank_rows: int) -> Decision:
    text = f"Preprocessed by {', then '.join(words.split(','))}"
    text += f", which leaves {left:,} of {counted(before, 'column')}" * (left != before)
    if blank_rows:
        text += ". The first " + ("row has" if blank_rows == 1 else f"{blank_rows} rows have")
        text += " no scores"
    return Decision("preprocess", text, (Option("preprocess", words),), asked=True)


def _pseudocount_decided(words: str, steps: Steps, data: Data) -> list[Decision]:
    """Say that clr added 1, and doubt that where it swamps the smallest values."""
    first, *rest = words.split(",")
    if first != "clr" or not getattr(steps[0], "pseudocount", 0):
        return []
    said, least = "clr added 1 to every cell, as some are 0", min(data.map(_least_positive))
    if least >= 1:
        return [Decision("pseudocount", said)]
    said += f". That suits counts, but swamps values as small as {least:.2g}: add less"
    better = ",".join([f"clr:{least / 2:.2g}", *rest])
    return [Decision("doubt", said, (Option("preprocess", better),))]


def _least_positive(block: Source) -> float:
    cells = block.cells() if block.density is None else block.values.data
    return float(cells.min(where=cells > 0, initial=1))


def without_empty(dataset: Dataset, decisions: list[Decision]) -> tuple[Dataset, Steps]:
    """Return the dataset without its columns that have no value, and the step that drops them."""
    empty = empty_columns(dataset)
    if not empty:
        return dataset, ()
    steps = (DropEmpty(len(dataset.names), empty),)
    names, schema = np.array(dataset.names, object)[empty].tolist(), dataset.schema
    decisions.append(left_out_as_empty(names))
    schema = schema and replace(schema, ignored=[*schema.ignored, *names])
    return replace(after(steps, dataset, "impute"), schema=schema), steps


def after(steps: Steps, dataset: Dataset, missing: str, source: Data | None = None) -> Dataset:
    """Return the dataset as learned steps leave it. `source` has been through them already."""
    source = source or through(steps, dataset.source, missing)
    if dataset.labelled is None or source.once:  # no later pass will see the dates
        source = in_time_order(steps, source)
    names = columns_after(steps, Columns(len(dataset.names), tuple(dataset.names))).names
    labelled = dataset.labelled and in_time_order(steps, through(steps, dataset.labelled, missing))
    if isinstance(source, ChunkedSource) and any(step.uses_previous for step in steps):
        labelled = copy.copy(labelled or source)
        labelled.keeps_blank = True
    return replace(dataset, source=source, names=list(map(str, names or ())), labelled=labelled)
