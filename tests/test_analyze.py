"""`analyze`: roles, defaults and the quantities that it reports."""

import importlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle import EXAMPLES, with_spectrum

from eigenlens import EigenlensError, analyze

IRIS = pd.read_csv(EXAMPLES / "iris.csv")
X = IRIS.iloc[:, :4].to_numpy()
STANDARDISED = np.linalg.eigvalsh(np.corrcoef(X.T))[::-1]


@pytest.mark.parametrize("data", [EXAMPLES / "iris.csv", IRIS, pl.from_pandas(IRIS)])
def test_named_columns_are_standardised(data):
    result = analyze(data)
    assert (result.scale, result.k, result.rules) == ("std", 2, {"share": 2})
    assert_allclose(result.variances, STANDARDISED)
    assert "'Species'" in result.decisions[0]


def test_bare_array_is_only_centred():
    result = analyze(X, k=3)
    assert (result.scale, result.k, result.columns[0]) == ("none", 3, "x0")
    assert_allclose(result.variances, np.linalg.eigvalsh(np.cov(X.T))[::-1])


@pytest.mark.parametrize("scale", ["none", "std", "pareto"])
def test_column_quantities_mean_what_they_say(scale):
    result = analyze(IRIS, k=4, scale=scale)
    assert_allclose(result.correlations, np.corrcoef(result.scores.T, X.T)[:4, 4:])
    assert_allclose(result.loadings, result.components * result.scores.std(axis=0, ddof=1)[:, None])
    assert_allclose(result.contributions.sum(axis=1), 100)
    assert_allclose(result.cos2.sum(axis=0), 1)


def test_roles_are_guessed_and_can_be_overridden():
    frame = IRIS.assign(row=range(1, 151), PlantID=np.arange(150) // 2, date=20240101)
    assert analyze(frame).columns == list(IRIS.columns[:4])
    result = analyze(frame, include="ROW", label="sepal.width", exclude="Petal.Length,Petal.Width")
    assert result.columns == ["Sepal.Length", "row"]


def test_measurements_with_odd_names_or_types_are_kept():
    frame = pd.DataFrame(X, columns=["NO", "Sales to date", 2020, "humid "]).astype({2020: object})
    frame["NO"] = np.random.default_rng(0).permutation(150)
    result = analyze(frame)
    assert result.columns == ["NO", "Sales to date", "2020", "humid"]
    assert_allclose(result.pca.transform(frame), result.scores)


def test_constant_columns_are_pointed_out():
    assert analyze(IRIS.assign(same=2.5)).decisions[-1].endswith("without effect: 'same'.")


def test_weights_are_rescaled_to_a_mean_of_one():
    weights = np.arange(150) % 3 * 1e-4
    result = analyze(IRIS.assign(w=weights), weight="w", scale="none")
    expected = np.cov(X.T, aweights=weights, ddof=0) * 150 / 149
    assert_allclose(result.variances, np.linalg.eigvalsh(expected)[::-1])


def test_transpose(tmp_path):
    IRIS.iloc[:, :4].T.add_prefix("flower").to_csv(tmp_path / "t.csv")
    result = analyze(tmp_path / "t.csv", transpose=True)
    assert (result.rows, result.columns) == (150, list(IRIS.columns[:4]))
    assert_allclose(result.variances, STANDARDISED)
    assert_allclose(analyze(X.T, transpose=True, scale="std").variances, STANDARDISED)


def test_total_row_is_pointed_out():
    frame = pd.DataFrame(np.vstack([X, X.sum(axis=0)]))
    assert any("sum of the others" in sentence for sentence in analyze(frame).decisions)


@pytest.mark.parametrize(("slope", "k"), [(-0.5, 100), (-2, 2)])
def test_large_data_keeps_at_most_100_components(monkeypatch, slope, k):
    module = importlib.import_module("eigenlens.analysis.analyze")
    monkeypatch.setattr(module, "_is_too_large", lambda *_: True)
    result = analyze(with_spectrum(400, 300, np.arange(1.0, 301) ** slope)[0])
    assert result.k == k
    assert ("Stopped at 100" in result.decisions[-1]) == (k == 100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 5}, "k=5 is out of range"),
        ({"k": 0}, "keep nothing"),
        ({"scale": "z"}, "'std'"),
        ({"id": "Specie"}, "Did you mean 'Species'"),
        ({"id": "Species", "exclude": "Species"}, "named twice"),
        ({"weight": "Species"}, "holds 'setosa'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(EigenlensError, match=message):
        analyze(IRIS, **options)
