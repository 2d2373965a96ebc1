"""Export says where a graph is not what its user would expect. Any other warning fails a test."""

import numpy as np
import onnx
import onnxruntime
import pytest
from click.testing import CliRunner

from eigenlens import PCA, analyze
from eigenlens.cli.main import main

ROWS = np.random.default_rng(0).standard_normal((50, 3)) * [1, 0.5, 1e-5]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def types_inside():
    return {
        onnx.numpy_helper.to_array(each).dtype.name
        for each in onnx.load("m.onnx").graph.initializer
    }


def printed(pca, *options):
    pca.save("m.pca")
    result = CliRunner().invoke(main, ["export", "m.pca", "-o", "m.onnx", *options])
    assert result.exit_code == 0
    return result.stderr


def test_float64_inside_a_float32_graph():
    pca = PCA().fit(ROWS)
    with pytest.warns(UserWarning, match="multiplies in float64") as caught:
        pca.to_onnx("m.onnx", "float32")
    assert [each.filename for each in caught] == [__file__]
    assert types_inside() == {"float64"}
    assert "multiplies in float64" in onnx.load("m.onnx").doc_string
    assert "multiplies in float64" in printed(pca, "--dtype", "float32")


@pytest.mark.parametrize("pca", [PCA(2), PCA(scale="std")], ids=repr)
def test_the_advice_gives_a_graph_of_float32_alone(pca):
    assert printed(pca.fit(ROWS), "--dtype", "float32") == "Wrote 'm.onnx'.\n"
    assert types_inside() == {"float32"}


def test_a_model_that_imputes():
    pca, row = analyze(ROWS, k=1).pca, np.array([[1, np.nan, 0]])
    with pytest.warns(UserWarning, match="does not impute"):
        pca.to_onnx("m.onnx")
    assert np.isfinite(pca.transform(row)).all()
    assert np.isnan(onnxruntime.InferenceSession("m.onnx").run(None, {"X": row})).all()
    assert "does not impute" in printed(pca)
    assert printed(pca.set_params(missing="drop")) == "Wrote 'm.onnx'.\n"
