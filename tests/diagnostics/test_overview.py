"""The rows that an overview keeps, and limits that do not depend on earlier analyses."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from eigenlens import analyze
from eigenlens.diagnostics.overview import largest

SIZE = 50_000
VALUES = {
    "random": np.random.default_rng(0).random(SIZE),
    "rising": np.arange(SIZE, dtype=float),
    "periodic": np.arange(SIZE) % 16.0,
    "tied": np.random.default_rng(0).integers(300, size=SIZE).astype(np.float32),
    "constant": np.ones(SIZE),
}


@pytest.mark.parametrize("count", [1, 7, 150])
@pytest.mark.parametrize("name", VALUES)
def test_the_largest_values_are_those_of_a_stable_sort(name, count):
    for values in (VALUES[name], -VALUES[name]):
        assert_array_equal(largest(values, count), np.argsort(-values, kind="stable")[:count])


def test_limits_are_the_same_whatever_was_analysed_before():
    table = np.random.default_rng(0).normal(size=(80, 7))

    def limits(rows):
        return analyze(rows, k=2).to_fitted().limits

    limits(table[:, :5])
    first = limits(table)
    limits(table[:40])
    assert_array_equal(limits(table), first)
