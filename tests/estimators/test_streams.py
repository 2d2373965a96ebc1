"""Streamed equals batch, and merged equals sequential."""

import copy
import pickle
from functools import reduce

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import M, aligned, assert_contract, known, known_variances, with_spectrum
from scipy import sparse

from eigenlens import PCA, Scaler, covariance
from eigenlens.errors import TooLargeError
from eigenlens.methods import classical

X = with_spectrum(3000, 40, 1 / np.arange(1, 41))[0] + 1e6
WEIGHTS = np.random.default_rng(0).integers(0, 4, 3000) * np.repeat([1e-3, 0, 5], 1000)


def streamed(blocks, *arguments, **keywords):
    pca = PCA(*arguments, **keywords)
    for block in blocks:
        assert pca.partial_fit(block) is pca
    return pca


def merged(blocks, *arguments, **keywords):
    models = (PCA(*arguments, **keywords).partial_fit(block) for block in blocks)
    return reduce(PCA.merge, (pickle.loads(pickle.dumps(model)) for model in models))


WAYS = {
    "partial_fit": streamed,
    "merge": merged,
    "iterator": lambda blocks, *given, **named: PCA(*given, **named).fit(iter(blocks)),
    "list": lambda blocks, *given, **named: PCA(*given, **named).fit(list(blocks)),
}
every_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


@every_way
@pytest.mark.parametrize("scale", [None, "std", "range", "pareto"])
@pytest.mark.parametrize("cuts", [[1, 2, 2000, 2999], [3, 3, 1700], range(7, 3000, 37)])
def test_blocks_of_any_size_equal_the_batch(way, scale, cuts):
    pca = way(np.split(X, cuts), 5, scale=scale)
    assert_contract(pca, X)
    assert pca.n_samples_ == pca.n_samples_seen_ == 3000
    assert_allclose(pca.transform(X), PCA(5, scale=scale).fit_transform(X), atol=1e-9)


@every_way
def test_order_does_not_matter(way):
    batch = PCA(5).fit(X)
    blocks = np.split(X[np.argsort(batch.transform(X)[:, 0])], 10)
    for order in (blocks, blocks[::-1], blocks[::2] + blocks[1::2]):
        pca = way(order, 5)
        assert_contract(pca, X)
        assert_allclose(pca.components_, batch.components_, atol=1e-10)


@every_way
@pytest.mark.parametrize("rows", [1, 5, 32])
@pytest.mark.parametrize(
    ("table", "size"),
    [
        (known() + 1.7e12, 1),
        (known().astype("f4") + np.float32(1e5), 1),
        (known().astype("i8") + 2**60, 1),
        (known() * 1e200, 1e200),
        (known() * 1e-200, 1e-200),
    ],
)
def test_offsets_and_magnitudes(way, rows, table, size):
    pca = way(np.split(table, range(rows, 64, rows)))
    tolerance = 1e-6 if table.dtype == "f4" else 1e-12
    assert pca.components_.dtype == ("f4" if table.dtype == "f4" else "f8")
    assert_allclose(aligned(pca.components_, M), M / 7, atol=tolerance)
    spreads = (pca.transform(table) / size).std(axis=0, ddof=1)
    assert_allclose(spreads**2, known_variances(), rtol=10 * tolerance)
    assert_allclose(pca.explained_variance_ratio_, np.array([9, 4, 1]) / 14, rtol=tolerance)


@every_way
def test_null_components_stay_null_when_whitened(way):
    table = np.column_stack([known() * 0.1, known()[:, :2].sum(axis=1) * 0.1, [1e9 + 0.1] * 64])
    pca = way(np.split(table, [1, 9, 30]), whiten=True)
    assert_allclose(pca.transform(table).var(axis=0, ddof=1), [1, 1, 1, 0, 0], atol=1e-12)
    assert_array_equal(pca.components_[:3, 4], 0)


@every_way
def test_tiny_dropped_variance(way):
    pca = way(np.split(known(64, (2**14, 2, 1)), 4), 1)
    assert_allclose(pca.noise_variance_, known_variances()[1:].mean(), rtol=1e-6)


def test_blocks_that_can_be_read_again_keep_the_whole_contract():
    table = known(64, (1e9, 1, 0.5))
    pca = PCA().fit(np.split(table, 4))
    assert_contract(pca, table)
    assert pca.plan_.passes == 2


@pytest.mark.parametrize("scale", [None, "range"])
def test_weights(scale):
    pca = PCA(4, scale=scale)
    for block, weights in zip(np.split(X, 6), np.split(WEIGHTS, 6), strict=True):
        pca.partial_fit(block, sample_weight=weights)
    assert_contract(pca, X, WEIGHTS)
    for blocks in (np.split(X, 6), iter(np.split(X, 6))):
        assert_contract(pca.fit(blocks, sample_weight=WEIGHTS), X, WEIGHTS)
    for wrong in (WEIGHTS[1:], np.r_[WEIGHTS, 1]):
        with pytest.raises(ValueError, match="one weight a row"):
            pca.fit(iter(np.split(X, 6)), sample_weight=wrong)


def test_blocks_of_mixed_containers():
    table = np.rint(known())
    blocks = [table[:9].astype("i2"), sparse.csr_array(table[9:30]), pd.DataFrame(table[30:])]
    assert_allclose(streamed(blocks).explained_variance_, known_variances())


def test_it_decomposes_only_when_asked(monkeypatch):
    calls = []
    solve = classical.solve_direct
    monkeypatch.setattr(classical, "solve_direct", lambda task: calls.append(task) or solve(task))
    pca = streamed(np.split(X[:2000], 5), 3)
    pickle.dumps(pca.merge(pca))
    assert (pca.n_samples_, len(calls)) == (2000, 0)
    assert_contract(pca, X[:2000])
    assert len(calls) == 1
    pca.transform(X)
    assert_contract(pca.partial_fit(X[2000:]), X)
    assert_allclose(pca.transform(X).mean(axis=0), 0, atol=1e-9)
    assert len(calls) == 2


@pytest.mark.parametrize("way", [streamed, WAYS["iterator"]])
@pytest.mark.parametrize("rows", [10, 3000])
def test_a_buffer_may_be_filled_again(way, rows):
    def blocks():
        buffer = np.empty((rows, 40))
        for start in range(0, 3000, rows):
            buffer[:] = X[start : start + rows]
            yield buffer
        buffer[:] = 0

    assert_contract(way(blocks(), 3), X)


@pytest.mark.parametrize("rows", [4, 2000])
def test_bad_block_is_named_and_changes_nothing(rows):
    pca = streamed([X[:7], X[7:2500]], 3)
    holed = X[:rows].copy()
    holed[2, 5] = np.nan
    for block, message in [
        (holed, r"Row 2, column 5 .* of block 2 is missing"),
        (X[:rows, 1:], "Block 2: X has 39 features"),
        (X[0], "Block 2: Expected a 2-D table"),
    ]:
        with pytest.raises(ValueError, match=message):
            pca.partial_fit(block)
        with pytest.raises(ValueError, match=r"[Bb]lock 2"):
            pca.fit(iter([X[:5], X[5:9], block]))
        assert_contract(pca, X[:2500])
    assert_contract(pca.partial_fit(X[2500:]), X)


def test_bad_first_block_leaves_it_unfitted():
    pca = PCA()
    with pytest.raises(ValueError, match="block 0"):
        pca.partial_fit(X * np.nan)
    assert_allclose(pca.partial_fit(known()).explained_variance_, known_variances())


@every_way
def test_incomplete_rows_can_be_dropped(way):
    holed = X.copy()
    holed[:1000, 3] = holed[2000, 0] = np.nan
    pca = way(np.split(holed, 6), 3, missing="drop")
    assert_contract(pca, holed[~np.isnan(holed).any(axis=1)])


def test_named_columns_must_agree():
    frame = pd.DataFrame(known(), columns=[*"abc"])
    pca = PCA().partial_fit(frame)
    assert list(pca.feature_names_in_) == [*"abc"]
    for join in (pca.partial_fit, lambda block: pca.merge(PCA().partial_fit(block))):
        with pytest.raises(ValueError, match="order differs"):
            join(frame[[*"bac"]])


def test_merge_and_truncate_leave_their_models_alone():
    first, second = PCA(4).partial_fit(X[:10]), PCA(4).partial_fit(X[10:2000])
    both = first.merge(second)
    smaller = both.truncate(2).partial_fit(X[2000:])
    for pca, rows in [(first, X[:10]), (second, X[10:2000]), (both, X[:2000]), (smaller, X)]:
        assert_contract(pca, rows)
    assert smaller.n_components_ == 2
    assert_contract(PCA(3).merge(both).merge(PCA()), X[:2000])


def test_pickle_holds_no_rows():
    assert X[5].tobytes() not in pickle.dumps(PCA().partial_fit(X[:10]))


def test_nothing_is_merged_inexactly():
    wide = PCA(2).fit(X[:10])
    for attempt in (lambda: wide.partial_fit(X), lambda: PCA(2).partial_fit(X).merge(wide)):
        with pytest.raises(ValueError, match="kept none"):
            attempt()
    with pytest.raises(ValueError, match="scale=None, and others with 'std'"):
        PCA().partial_fit(X).merge(PCA(scale="std").partial_fit(X))
    assert_contract(PCA(3, scale="std").fit(X[:900]).partial_fit(X[900:]), X)


def test_too_few_rows_so_far():
    pca = PCA(3).partial_fit(X[:2])
    with pytest.raises(ValueError, match="data with 2 rows"):
        pca.transform(X)
    with pytest.raises(ValueError, match="data with 40 columns"):
        PCA(41).partial_fit(X)


def test_wide_stream_is_refused_at_once(monkeypatch):
    free = psutil.virtual_memory()._replace(available=10**9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: free)
    blocks = iter([np.ones((2, 50_000))] * 3)
    for attempt in (lambda: PCA(2).fit(blocks), lambda: PCA(2).partial_fit(np.ones((2, 50_000)))):
        with pytest.raises(TooLargeError, match="multi-pass"):
            attempt()
    assert len(list(blocks)) == 2


def test_what_a_stream_cannot_do_is_refused():
    with pytest.raises(ValueError, match="all the rows in memory"):
        PCA(scale="mad").partial_fit(X)
    blocks = iter([X])
    with pytest.raises(ValueError, match="read only once"):
        PCA().fit_transform(blocks)
    PCA().fit(blocks)
    with pytest.raises(ValueError, match="used before"):
        PCA().fit(blocks)


def test_iterable_that_hides_an_iterator():
    class Hidden:
        def __init__(self):
            self.blocks = iter(np.split(X, 30))

        def __iter__(self):
            yield from self.blocks

    assert_contract(PCA(2).fit(Hidden()), X)
    for attempt in (PCA(2, svd_solver="krylov").fit, PCA(2).fit_transform):
        with pytest.raises(ValueError, match="read again"):
            attempt(Hidden())


def test_other_doors():
    blocks = np.split(X, [1, 100])
    assert_allclose(covariance(iter(blocks)), np.cov((X - 1e6).T), atol=1e-14)
    expected = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    assert_allclose(Scaler("minmax").fit_transform(blocks), expected, atol=1e-14)
    pca = PCA(3).fit(X)
    assert [len(block) for block in pca.transform_blocks(iter(blocks))] == [1, 99, 2900]
    assert_allclose(pca.score(iter(blocks)), pca.score(X))
    assert_allclose(pca.reconstruction_error(blocks), pca.reconstruction_error(X))


@every_way
def test_names_count_from_the_first_block_that_has_any(way):
    frame = pd.DataFrame(known(), columns=[*"abc"])
    with pytest.raises(ValueError, match="order differs"):
        way([known(), frame, frame[[*"cba"]]])


def test_blocks_keep_their_pandas_index():
    frame = pd.DataFrame(known(8), index=[*"stuvwxyz"])
    pca = PCA(2).set_output(transform="pandas").fit(frame)
    blocks = [frame[:3], frame[3:]]
    for scores in (pca.transform(blocks), pd.concat(pca.transform_blocks(blocks))):
        pd.testing.assert_frame_equal(scores, pca.transform(frame))


def test_copies_do_not_share_the_buffer():
    first = streamed(np.split(X[:100], 10), 3)
    copies = [copy.copy(first), first.truncate(2), first.merge(PCA())]
    for pca in copies:
        pca.partial_fit(X[1000:1100])
    for block in np.split(X[100:], 29):
        first.partial_fit(block)
    assert_contract(first, X)
    for pca in copies:
        assert_contract(pca, np.vstack([X[:100], X[1000:1100]]))
