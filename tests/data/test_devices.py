"""Arrays of other libraries are fitted where they live, and results stay there."""

import pickle
from typing import NamedTuple

import array_api_strict as strict
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import ROUTES, assert_contract, known, known_variances, with_spectrum

from eigenlens import PCA, Scaler, analyze, covariance
from eigenlens.data import device

X = with_spectrum(300, 40, 1 / np.arange(1, 41))[0] + 1000
WEIGHTS = np.arange(300) % 3 * 1.0


class Library(NamedTuple):
    put: object
    get: object

    def host(self, result, like):
        assert type(result) is type(like)
        assert result.device == like.device
        return self.get(result)


def torch_library(where):
    torch = pytest.importorskip("torch")
    if where == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA GPU")
    return Library(lambda array: torch.tensor(array, device=where), lambda each: each.cpu().numpy())


@pytest.fixture(params=["strict", "torch", "torch as if on a GPU", "cuda", "cupy"])
def library(request, monkeypatch, shrink):
    shrink("device blocks")
    if request.param == "strict":  # this device refuses to be read by NumPy
        where = strict.Device("device1")
        return Library(lambda array: strict.asarray(array, device=where), np.from_dlpack)
    if request.param == "cupy":
        cupy = pytest.importorskip("cupy")
        return Library(cupy.asarray, cupy.asnumpy)
    if request.param == "torch as if on a GPU":
        monkeypatch.setattr(device, "in_main_memory", lambda array: False)
    return torch_library("cuda" if request.param == "cuda" else "cpu")


class OnHost:
    """A fitted estimator's attributes as NumPy arrays, each checked to be on the device."""

    def __init__(self, pca, library, like):
        self._fitted = pca, library, like

    def __getattr__(self, name):
        pca, library, like = self._fitted
        arrays = ("components_", "explained_variance_", "explained_variance_ratio_", "mean_")
        return library.host(getattr(pca, name), like) if name in arrays else getattr(pca, name)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("dtype", "rows"), [("f8", 300), ("f4", 300), ("f8", 30)])
def test_routes(library, route, dtype, rows):
    table, weights = X[:rows].astype(dtype), WEIGHTS[:rows]
    data = library.put(table)
    pca = PCA(4, svd_solver=route, scale="range").fit(data, sample_weight=library.put(weights))
    assert_contract(OnHost(pca, library, data), table, weights)
    assert library.get(pca.components_).dtype == dtype
    assert (library.get(data) == table).all()


@pytest.mark.parametrize("whiten", [False, True, "zca"])
def test_methods(library, whiten):
    data = library.put(X)
    ours, plain = PCA(4, whiten=whiten).fit(data), PCA(4, whiten=whiten).fit(X)
    assert type(pickle.loads(pickle.dumps(ours)).components_) is np.ndarray
    scores = ours.transform(data)
    for found, expected in [
        (scores, plain.transform(X)),
        (ours.inverse_transform(scores), plain.inverse_transform(plain.transform(X))),
        (ours.score_samples(data), plain.score_samples(X)),
        (ours.get_covariance(), plain.get_covariance()),
        (plain.transform([data[:9, :], data[9:, :]]), plain.transform(X)),
        (covariance(data), np.cov(X.T)),
        (Scaler().fit_transform(data), (X - X.mean(axis=0)) / X.std(axis=0)),
    ]:
        assert_allclose(library.host(found, data), expected, atol=1e-9)
    assert type(ours.transform(X)) is np.ndarray
    assert_allclose(ours.reconstruction_error(data), plain.reconstruction_error(X))


@pytest.mark.parametrize(
    "table", [known() + 1.7e12, known().astype("i8") + 2**60, (known() + 99).astype("u1")]
)
def test_hard_cases(library, table):
    pca = PCA().fit(library.put(table))
    assert_allclose(library.get(pca.explained_variance_), known_variances(), rtol=1e-12)
    scores = library.get(pca.transform(library.put(table)))
    assert_allclose(scores.var(axis=0, ddof=1), known_variances(), rtol=1e-12)


def test_missing_cells_streams_and_analyze(library):
    holed = X.copy()
    holed[70, 3] = np.nan
    data = library.put(holed)
    with pytest.raises(ValueError, match=r"Row 70, column 3 .* missing"):
        PCA(2).fit(data)
    pca = PCA(2, missing="drop").partial_fit(data[:1, :]).partial_fit(data[1:, :])
    assert_contract(OnHost(pca, library, data), np.delete(X, 70, axis=0))
    variances = np.linalg.eigvalsh(np.cov(X.T))[::-1]
    assert_allclose(analyze(library.put(X)).to_dict()["variances"], variances, rtol=1e-8)


@pytest.mark.parametrize("route", ["covariance", "krylov"])
def test_only_small_results_leave_the_device(monkeypatch, route):
    fetched, fetch = [], device.to_host
    monkeypatch.setattr(device, "to_host", lambda each: fetched.append(each.size) or fetch(each))
    data = strict.asarray(np.tile(X, (40, 1)), device=strict.Device("device1"))
    PCA(3, svd_solver=route).fit_transform(data)
    assert 0 < sum(fetched) < data.size / 20


def test_device_without_float64():
    table = X.astype("f4")
    data = strict.asarray(table, device=strict.Device("no_float64"))
    pca = PCA(3)
    assert pca.fit_transform(data).device == pca.components_.device == data.device
    assert_contract(pca, table)


def test_coarse_float32_products_do_not_reach_the_result(monkeypatch):
    """Autocast does on a CPU what TF32 does on a GPU."""
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(device, "in_main_memory", lambda array: False)
    table = with_spectrum(2000, 400, 1 / np.arange(1, 401))[0].astype("f4")
    data = torch.tensor(table, requires_grad=True)
    with torch.autocast("cpu"):
        assert (data.T @ data).dtype == torch.bfloat16
        pca = PCA(20)
        scores = pca.fit_transform(data)
    assert_contract(pca, table)
    assert_allclose(scores, table @ pca.components_.numpy().T, atol=1e-5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_tensors(dtype):
    torch = pytest.importorskip("torch")
    variances = PCA().fit(torch.tensor(known(), dtype=getattr(torch, dtype))).explained_variance_
    assert variances.dtype == torch.float32
    assert_allclose(variances, known_variances(), rtol=1e-6)
