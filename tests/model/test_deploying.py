"""Compressed scores, single rows and ONNX."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from oracle import EXAMPLES, with_spectrum

from eigenlens import PCA, EigenlensError, analyze
from eigenlens.cli.main import main

ROWS = with_spectrum(500, 12, np.geomspace(9, 0.1, 12))[0]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, line.split())


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("name", ["s.npy", "s.parquet"])
@pytest.mark.parametrize(("dtype", "k"), [("float16", 3), ("float32", 3), ("float16", 12)])
def test_the_printed_ratio_and_error_are_true(run, tmp_path, dtype, k, name, whiten):
    np.save("x.npy", ROWS + 1.7e9)
    PCA(k, whiten=whiten).fit(ROWS + 1.7e9).save("m.pca")
    words = run(f"transform m.pca x.npy -o {name} --dtype {dtype}").stderr
    stored = np.load(name) if name == "s.npy" else pl.read_parquet(name).to_numpy()
    assert stored.dtype == dtype
    sizes = [(tmp_path / each).stat().st_size for each in ("x.npy", name, "m.pca")]
    ratio = float(re.search(r"([\d.]+) times smaller", words)[1])
    assert ratio == pytest.approx(sizes[0] / sum(sizes[1:]), rel=0.01)
    assert run(f"reconstruct m.pca {name} -o y.npy --from scores").exit_code == 0
    error = np.sqrt(np.mean((np.load("y.npy") - np.load("x.npy")) ** 2))
    assert float(re.search(r"error of (\S+) a cell", words)[1]) == pytest.approx(error, rel=0.01)


def test_scores_that_float16_cannot_hold(run, tmp_path):
    np.save("x.npy", ROWS * 1e5)
    PCA(2).fit(ROWS * 1e5).save("m.pca")
    assert "too large for float16" in run("transform m.pca x.npy -o s.npy --dtype float16").stderr
    assert "hold float16" in run("transform m.pca x.npy -o s.csv --dtype float16").stderr
    assert not list(tmp_path.glob("s.*"))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("options", [{}, {"whiten": "zca"}, {"scale": "std", "whiten": True}])
def test_one_row_scores_as_it_does_among_many(dtype, options):
    X = np.tile(ROWS + 1000, (4, 1)).astype(dtype)
    pca = PCA(4, **options).fit(X)
    with ThreadPoolExecutor(8) as pool:  # the first calls race to prepare the projection
        singly = np.vstack(list(pool.map(pca.transform, X[:400, None])))
    assert singly.dtype == dtype
    assert_allclose(singly, pca.transform(X)[:400], atol=1e-5 if dtype == "f4" else 1e-13)


def test_one_bad_row_gets_the_usual_treatment():
    pca, row = PCA(2).fit(ROWS), np.where(np.arange(12) == 3, np.nan, ROWS[:1])
    with pytest.raises(EigenlensError, match="Row 0, column 3"):
        pca.transform(row)
    with pytest.raises(EigenlensError, match="expecting 12 features"):
        pca.transform(ROWS[:1, :5])
    assert np.isfinite(pca.set_params(missing="impute").transform(row)).all()


def scored_by_onnx(path, X):
    onnx.checker.check_model(str(path), full_check=True)
    return onnxruntime.InferenceSession(str(path)).run(["scores"], {"X": X})[0]


@pytest.mark.parametrize("whiten", [False, True, "zca"])
@pytest.mark.parametrize("scale", [None, "std"])
@pytest.mark.parametrize(
    "X",
    [ROWS, ROWS + 1.7e12, ROWS * 1e-280, ROWS.astype("f4"), (ROWS + 1e5).astype("f4")],
    ids=["plain", "far", "tiny", "float32", "float32 far"],
)
def test_onnx_matches_transform(tmp_path, X, scale, whiten):
    pca = PCA(4, scale=scale, whiten=whiten).fit(X)
    pca.to_onnx(tmp_path / "m.onnx")
    found, expected = scored_by_onnx(tmp_path / "m.onnx", X), pca.transform(X)
    assert found.dtype == X.dtype
    tolerance = 1e-5 if X.dtype == "f4" else 1e-12
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def test_export(run, monkeypatch):
    result = analyze(EXAMPLES / "iris.csv", model="m.pca")
    assert run("export m.pca -o m.onnx --dtype float32").exit_code == 0
    columns = json.loads(onnx.load("m.onnx").metadata_props[0].value)
    X = pl.read_csv(EXAMPLES / "iris.csv")[columns].to_numpy().astype("f4")
    assert_allclose(scored_by_onnx("m.onnx", X), result.scores, atol=1e-5)
    assert run("export m.pca -o m.pca").exit_code == 2
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "eigenlens[onnx]" in run("export m.pca -o other.onnx").stderr
