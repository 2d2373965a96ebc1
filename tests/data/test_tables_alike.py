"""A table in memory and the same one in chunks answer their common operations alike."""

from operator import add

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenlens.errors import InputError
from eigenlens.io.inputs import as_data

X = np.arange(24.0).reshape(12, 2)
X[5, 1] = np.nan
WEIGHTS = np.arange(12.0) % 4
COMPLETE = np.arange(12) != 5


@pytest.fixture(params=[X, np.split(X, 3)], ids=["memory", "chunks"])
def table(request):
    return as_data(request.param)


def test_a_weighted_pass_sees_the_complete_rows(table):
    data, weights = table.weighted(WEIGHTS, drop=True)
    sums = data.reduce(lambda block, own: own.given @ block.cells(), add, weights)
    assert_allclose(sums, WEIGHTS[COMPLETE] @ X[COMPLETE])


def test_collected_rows_keep_their_weights(table):
    data, weights = table.weighted(WEIGHTS, drop=True)
    rows, weights = data.collected(weights, allow_nan=False)
    assert_array_equal(rows.cells(), X[COMPLETE])
    assert_array_equal(weights.given, WEIGHTS[COMPLETE])


def test_collecting_refuses_a_missing_value_unless_allowed(table):
    assert_array_equal(table.collected(None, allow_nan=True)[0].cells(), X)
    with pytest.raises(InputError, match="NaN"):
        table.collected(None, allow_nan=False)


def test_the_rows_and_the_ends_need_no_pass(table):
    blocks = table.outer_blocks()
    assert_array_equal([blocks[0].cells()[0], blocks[-1].cells()[-1]], X[[0, -1]])
    assert (table.likely_rows, table.passes) == (12, 0)
