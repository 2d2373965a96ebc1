"""New examples for a model of a transposed table, in which each is a column."""

from collections.abc import Iterable

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.columns import Columns
from eigenlens.io.annotated import chosen
from eigenlens.io.dataset import Roles
from eigenlens.io.inputs import Opened
from eigenlens.io.new_rows import matched
from eigenlens.io.schema import found_names
from eigenlens.io.table import ReadOptions, Table, matches
from eigenlens.io.training_data import dataset_of


def transposed_rows(
    found: Opened, columns: Columns, roles: Roles, options: ReadOptions, extras: Iterable[str] = ()
) -> Data:
    """Return the input's columns as rows: the model's measurements, then any of `extras`."""
    dataset = dataset_of(found, roles, options, transpose=True, whole=True, decisions=[])
    if dataset.schema is None:
        return matched(dataset.source, columns, None, options)
    places = {name: at for at, name in enumerate(dataset.names)}
    names = found_names(list(map(str, columns.names or ())), dataset.names)
    names += filter(None, matches(extras, dataset.names))
    rows = chosen(dataset.source, np.array([places[name] for name in names]), names)
    rows.index = dataset.index
    return rows


def has_examples_in_columns(found: Opened, columns: Columns) -> bool:
    """Return whether the input is a table whose header lacks the model's measurements."""
    if isinstance(found, Data):
        return False
    header = (found if isinstance(found, Table) else found.head()).frame.columns
    return not all(matches(list(map(str, columns.names or ())), header))
