"""Agreement with R."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle import REFERENCE, ROUTES, needs_reference, reference

from eigenlens import PCA, analyze

pytestmark = needs_reference


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("k", [None, 3])
@pytest.mark.parametrize(("key", "scale"), [("unscaled", None), ("scaled", "std")])
@pytest.mark.parametrize("name", ["usarrests", "iris", "decathlon", "gasoline", "hbk"])
def test_prcomp(name, key, scale, k, route):
    results = reference(name)
    frame = pl.read_csv(REFERENCE / f"{name}.csv", infer_schema_length=None)[results["columns"]]
    pca = PCA(k, scale=scale, svd_solver=route).fit(frame)
    variances, axes, scores = (
        np.array(results[key][part]) for part in ("variances", "components", "scores")
    )
    assert_allclose(pca.explained_variance_, variances[:k], rtol=1e-8, atol=1e-24)
    count = min(len(axes), pca.n_components_)
    signs = np.sign(np.sum(pca.components_[:count] * axes[:count], axis=1))
    assert_allclose(pca.components_[:count] * signs[:, None], axes[:count], rtol=0, atol=1e-8)
    assert_allclose(pca.transform(frame)[:10, :count] * signs, scores[:, :count], rtol=0, atol=1e-8)


def test_factominer_column_tables():
    expected = reference("decathlon")["factominer"]
    result = analyze(REFERENCE / "decathlon.csv", k=5, exclude=["Rank", "Points"])
    assert_allclose(np.abs(result.correlations), np.abs(expected["correlations"]), atol=1e-8)
    assert_allclose(result.contributions, expected["contributions"], atol=1e-8)
    assert_allclose(result.cos2, expected["cos2"], atol=1e-8)
