"""In place of scikit-learn's PCA."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from eigenlens import PCA, Scaler

FRAME, TARGET = load_wine(return_X_y=True, as_frame=True)
X = StandardScaler().fit_transform(FRAME)


@pytest.mark.filterwarnings("ignore:.*does not inherit from")
@pytest.mark.parametrize(
    "estimator",
    [PCA(), PCA(scale="std", whiten=True), Scaler(), Scaler("range"), Scaler("minmax")],
    ids=repr,
)
def test_check_estimator(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_every_keyword_has_the_same_default():
    ours = PCA().get_params()
    theirs = inspect.signature(decomposition.PCA).parameters
    assert {name: ours[name] for name in theirs} == decomposition.PCA().get_params()


@pytest.mark.parametrize("k", [None, 4, 0.8, "mle"])
@pytest.mark.parametrize("whiten", [False, True])
def test_attributes_and_methods_agree(k, whiten):
    ours, theirs = (kind(k, whiten=whiten).fit(X) for kind in (PCA, decomposition.PCA))
    fitted = [name for name in vars(theirs) if name.endswith("_") and name[0] != "_"]
    assert len(fitted) >= 9
    for name in fitted:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10, err_msg=name)
    scores = theirs.transform(X)
    assert_allclose(ours.transform(X), scores, atol=1e-10)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-10)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    theirs.whiten = False  # with it, scikit-learn's probabilistic model changes
    assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-10)
    assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-9)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X))


@pytest.mark.parametrize("seed", range(30))
def test_mle_agrees(seed):
    random = np.random.default_rng(seed)
    data = random.standard_normal((40 + 5 * seed, 15)) * (1 + 3 * 0.7 ** np.arange(15))
    assert PCA("mle").fit(data).n_components_ == decomposition.PCA("mle").fit(data).n_components_


def test_grid_search_scores_agree():
    def search(scaler, pca):
        pipeline = make_pipeline(scaler, pca, LogisticRegression())
        return GridSearchCV(pipeline, {"pca__n_components": [1, 3, 0.9]}).fit(FRAME, TARGET)

    ours, theirs = search(Scaler(), PCA()), search(StandardScaler(), decomposition.PCA())
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert "PCA" in ours._repr_html_()


def test_clone_and_pickle():
    pca = PCA(3, scale="std").set_output(transform="pandas").fit(FRAME)
    scores = pca.transform(FRAME)
    assert pickle.loads(pickle.dumps(pca)).transform(FRAME).equals(scores)
    assert clone(pca).fit_transform(FRAME).equals(scores)
    with pytest.raises(NotFittedError) as caught:
        clone(pca).transform(FRAME)
    assert pickle.loads(pickle.dumps(caught.value)).args == caught.value.args


def test_output_containers():
    frame = FRAME.set_axis(FRAME.index + 100)
    plain = PCA(2).fit_transform(frame)
    assert type(plain) is np.ndarray
    with sklearn.config_context(transform_output="pandas"):
        scores = PCA(2).fit_transform(frame)
    assert scores.equals(pd.DataFrame(plain, frame.index, ["pca0", "pca1"]))
    scores = PCA(2).set_output(transform="polars").fit_transform(pl.from_pandas(frame))
    assert scores.columns == ["pca0", "pca1"]
    assert_allclose(scores, plain)


def test_names_pass_through_a_column_transformer():
    names = list(FRAME.columns)
    both = make_column_transformer((PCA(1), names[:3]), (Scaler(), names[:1]))
    scores = both.set_output(transform="pandas").fit_transform(FRAME)
    assert list(scores.columns) == ["pca__pca0", "scaler__alcohol"]
    assert list(PCA(2, whiten="zca").fit(FRAME).get_feature_names_out()) == names


def test_weights_for_another_step_pass_by():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(PCA(2), LogisticRegression().set_fit_request(sample_weight=True))
        pipeline.fit(X + 1, TARGET, sample_weight=np.arange(len(X)))
    assert_allclose(pipeline[0].mean_, 1)


def test_weights_are_routed():
    weights = np.arange(len(X)) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = clone(make_pipeline(PCA(2).set_fit_request(sample_weight=True), "passthrough"))
        pipeline.fit(X, sample_weight=weights)
    assert_allclose(pipeline[0].mean_, np.average(X, axis=0, weights=weights))


@pytest.mark.parametrize(("given", "result"), [("f4", "f4"), ("f2", "f4"), ("i4", "f8")])
def test_result_types(given, result):
    data = (X * 10).astype(given)
    pca = PCA(3).fit(data)
    scores = pca.transform(data)
    outputs = [scores, pca.inverse_transform(scores), pca.components_, pca.mean_]
    outputs += [pca.explained_variance_, pca.get_covariance(), Scaler().fit_transform(data)]
    assert {output.dtype for output in outputs} == {np.dtype(result)}
