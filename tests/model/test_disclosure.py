"""What a model keeps of its rows: their mean, covariance and divisors, and nothing else."""

import copy
import io
import pickle
import zipfile
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from eigenlens import PCA, EigenlensError, Scaler, analyze, load

RANDOM = np.random.default_rng(0)
X = (RANDOM.normal(size=(60, 4)) @ RANDOM.normal(size=(4, 4)) * 10 + [3, 50, -200, 1e4]).round(2)
WEIGHTS = RANDOM.integers(1, 5, 60) * 1.0


def arrays_in(estimator):
    """Every array of floats that goes into its pickle."""
    found = []

    class Collector(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, np.ndarray) and value.dtype.kind in "fiu":
                found.append(value.astype(float))

    Collector(io.BytesIO()).dump(estimator)
    return found


def assert_same_arrays(first, second):
    assert [each.shape for each in first] == [each.shape for each in second]
    for own, other in zip(first, second, strict=True):
        assert_allclose(own, other, rtol=1e-8, atol=1e-9)


def streamed(table, **keywords):
    pca = PCA(2, **keywords)
    for block in np.split(table, [1, 7, 30]):
        pca.partial_fit(block)
    return pca


def merged(table):
    return PCA(2).fit(table[:25]).merge(PCA(2).partial_fit(table[25:]))


FITS = {
    "fit": lambda table: PCA(2).fit(table),
    "std": lambda table: PCA(2, scale="std").fit(table),
    "range": lambda table: PCA(2, scale="range").fit(table),
    "uncentred": lambda table: PCA(2, center=False).fit(table),
    "svd": lambda table: PCA(2, svd_solver="svd").fit(table),
    "sparse": lambda table: PCA(2).fit(sparse.csr_array(table)),
    "iterator": lambda table: PCA(2).fit(iter(np.split(table, 3))),
    "partial_fit": streamed,
    "merge": merged,
    "scaler": lambda table: Scaler().fit(table),
    "range scaler": lambda table: Scaler("range").fit(table),
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_tables_with_the_same_moments_give_the_same_pickle(fit):
    """The mirror image about the mean shares no row with the table."""
    assert_same_arrays(arrays_in(fit(X)), arrays_in(fit(2 * X.mean(axis=0) - X[::-1])))


@pytest.mark.parametrize(
    "fit",
    [
        lambda rows: PCA(2).fit(X[rows], sample_weight=WEIGHTS[rows]),
        lambda rows: PCA(2).partial_fit(X[rows], sample_weight=WEIGHTS[rows]),
        lambda rows: PCA(2, robust=True).fit(X[rows]),
        lambda rows: PCA(2).fit(X[rows].astype("f4")),
        lambda rows: PCA(2).fit(X[rows].astype("i8") + 2**60),
        lambda rows: streamed(X[rows].astype("i8") + 2**60),
        lambda rows: streamed(X[rows], scale="range"),
        lambda rows: Scaler("minmax").fit(X[rows]),
        lambda rows: analyze(pd.DataFrame(X[rows], columns=[*"abcd"]), k=2).pca,
    ],
)
def test_the_order_of_the_rows_leaves_no_trace(fit):
    rows = np.arange(60)
    assert_same_arrays(arrays_in(fit(rows)), arrays_in(fit(rows[::-1])))


@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_a_pickled_stream_of_any_magnitude(size):
    first, second = (PCA(2).partial_fit(rows * size) for rows in (X, X[::-1]))
    assert_same_arrays(arrays_in(first), arrays_in(second))
    carried = pickle.loads(pickle.dumps(first)).partial_fit(X[:9] * size)
    variances = np.linalg.eigvalsh(np.cov(np.r_[X, X[:9]].T))[::-1]
    assert_allclose(carried.explained_variance_ratio_, variances[:2] / variances.sum(), rtol=1e-10)


def test_the_pickle_of_a_range_scaled_fit_takes_no_more_rows(tmp_path):
    pca = PCA(2, scale="range").fit(X)
    loaded = pickle.loads(pickle.dumps(pca))
    assert_array_equal(loaded.transform(X), pca.transform(X))
    for extend in (lambda: loaded.partial_fit(X), lambda: pca.merge(loaded)):
        with pytest.raises(EigenlensError, match="Use partial_fit"):
            extend()
    loaded.save(tmp_path / "m.pca")
    assert "limits" in np.load(tmp_path / "m.pca")
    carried = pickle.loads(pickle.dumps(copy.deepcopy(pca).partial_fit(X + 1))).partial_fit(X - 1)
    assert_allclose(carried.scale_, np.ptp(X, axis=0) + 2)


@pytest.mark.parametrize("table", [X, X + 1.7e12, X.astype("i8") + 2**60])
def test_a_file_holds_the_nearest_float_to_the_mean(tmp_path, table):
    PCA(2).fit(table).save(tmp_path / "m.pca")
    means = [sum(map(Fraction, column)) / 60 for column in table.T.tolist()]
    with np.load(tmp_path / "m.pca") as file:
        assert_allclose(file["mean"], list(map(float, means)), rtol=2e-16, atol=1e-13)
        left = [
            float(mean - Fraction(near)) for mean, near in zip(means, file["mean"], strict=True)
        ]
        assert_allclose(file["mean_remainder"], left, rtol=0, atol=1e-13)


def test_the_remainder_does_not_hold_the_last_digits_of_a_small_cell(tmp_path):
    table = np.abs(X)
    table[0] = [0.003, 0.07, 0.011, 0.9]
    PCA(2).fit(table[:, :2]).save(tmp_path / "m.pca")
    assert_array_equal(np.load(tmp_path / "m.pca")["mean_remainder"], 0)


def test_a_file_that_holds_a_row_loses_it_when_saved_again(tmp_path):
    PCA(2).fit(X).save(tmp_path / "m.pca")
    with np.load(tmp_path / "m.pca") as file:
        members = dict(file) | {"mean": X[0], "mean_remainder": (X - X[0]).mean(axis=0)}
    index = members.pop("model.json")
    np.savez(tmp_path / "old.npz", **members)
    with zipfile.ZipFile(tmp_path / "old.npz", "a") as archive:
        archive.writestr("model.json", index)
    pca = load(tmp_path / "old.npz")
    assert_allclose(pca.transform(X), (X - X.mean(axis=0)) @ members["axes"].T, atol=1e-10)
    pca.save(tmp_path / "again.pca")
    for kept in ((tmp_path / "again.pca").read_bytes(), pickle.dumps(pca)):
        assert not any(cell.tobytes() in kept for cell in X[0])
    assert np.abs(np.load(tmp_path / "again.pca")["mean_remainder"]).max() < 1e-11


def test_an_onnx_graph_holds_no_row(tmp_path):
    onnx = pytest.importorskip("onnx")

    def constants(table):
        PCA(2).fit(table).to_onnx(tmp_path / "m.onnx")
        graph = onnx.load(tmp_path / "m.onnx").graph
        return list(map(onnx.numpy_helper.to_array, graph.initializer))

    assert_same_arrays(constants(X), constants(2 * X.mean(axis=0) - X))
