"""Work on later items in other threads keeps their order, their errors and a bounded lead."""

import time

import pytest

from eigenlens.support.ahead import mapped_ahead


def test_results_keep_their_order_when_later_ones_finish_first():
    def work(at):
        time.sleep(0.005 * (at % 2))
        return -at

    assert list(mapped_ahead(work, iter(range(9)))) == [-at for at in range(9)]


def test_an_error_comes_in_its_turn():
    results = mapped_ahead(lambda at: 1 / at, iter([1, 2, 0, 4]))
    assert [next(results), next(results)] == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_few_items_are_drawn_before_they_are_wanted():
    items = iter(range(100))
    results = mapped_ahead(abs, items)
    assert [next(results), next(results)] == [0, 1]
    results.close()
    assert next(items) <= 4
