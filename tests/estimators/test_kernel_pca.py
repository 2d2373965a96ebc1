"""KernelPCA: exact, on landmarks, saved, and in place of scikit-learn's."""

import inspect
import io
import json
import pickle
import zipfile

import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_kernels import assert_exact, check_random_kernel, kernel_matrix
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn import decomposition
from sklearn.datasets import load_wine, make_circles
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import check_estimator

import eigenlens
from eigenlens import EigenlensError, KernelPCA

WINE = load_wine(as_frame=True).data
X = ((WINE - WINE.mean()) / WINE.std()).to_numpy()
TRAIN, NEW = X[::2], X[1::2]

needs_long = pytest.mark.skipif(
    np.finfo(np.longdouble).eps > 1e-18, reason="the reference needs an extended-precision type"
)


def cloud(rows, columns=6, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, columns)) * 0.8 ** np.arange(columns)


def laplace(x, y, width=1.0):
    return np.exp(-np.abs(x - y).sum() / width)


@pytest.mark.filterwarnings("ignore:.*does not inherit from")
@pytest.mark.parametrize(
    "estimator",
    [
        KernelPCA(),
        KernelPCA(2, kernel="rbf", scale="std"),
        KernelPCA(2, kernel="rbf", landmarks=50),
    ],
    ids=repr,
)
def test_check_estimator(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_every_keyword_has_the_same_default():
    ours, theirs = KernelPCA().get_params(), inspect.signature(decomposition.KernelPCA).parameters
    assert {name: ours[name] for name in theirs} == decomposition.KernelPCA().get_params()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "rbf"},
        {"kernel": "rbf", "gamma": 1e-3, "alpha": 0.1},
        {"kernel": "poly", "degree": 2, "coef0": 0.5},
        {"kernel": "sigmoid", "gamma": 0.01},
        {"kernel": "cosine"},
        {"kernel": laplace, "kernel_params": {"width": 20}},
    ],
)
def test_attributes_and_methods_agree_with_scikit_learn(options):
    ours, theirs = (
        kind(4, fit_inverse_transform=True, **options).fit(TRAIN + 1)
        for kind in (KernelPCA, decomposition.KernelPCA)
    )
    fitted = [name for name in vars(theirs) if name.endswith("_") and name[0] != "_"]
    assert len(fitted) >= 7
    for name in fitted:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9, err_msg=name)
    scores = theirs.transform(NEW + 1)
    assert_allclose(ours.transform(NEW + 1), scores, atol=1e-10)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-9)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


def test_a_precomputed_kernel_scores_new_rows():
    given = KernelPCA(3, kernel="precomputed").fit(rbf_kernel(TRAIN))
    expected = decomposition.KernelPCA(3, kernel="rbf").fit(TRAIN).transform(NEW)
    assert_allclose(given.transform(rbf_kernel(NEW, TRAIN)), expected, atol=1e-10)


@needs_long
@pytest.mark.parametrize("seed", range(60))
def test_random_problem_is_within_the_contract(seed):
    check_random_kernel(seed, 500 if seed % 4 == 0 else 120)


@needs_long
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kept", [0, 2**21, 2**31])
def test_tiles_that_are_computed_again_give_the_same(kept, dtype, monkeypatch):
    monkeypatch.setattr("eigenlens.engine.kernel_matrix.KEPT_BYTES", kept)
    data = (cloud(900) + 1e4).astype(dtype)
    model = KernelPCA(4, kernel="rbf", gamma=0.2).fit(data)
    assert (model.plan_.route, model.plan_.products) == ("krylov", data.dtype.name)
    assert ("at each pass" in model.plan_.reason) == (kept < 2**31)
    assert_exact(model, kernel_matrix(data, data, "rbf", 0.2), model.transform(data))


@needs_long
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "cosine"])
@pytest.mark.parametrize(("offset", "scale"), [(0, None), (1e4, None), (1e4, "std")])
def test_few_long_rows_from_their_gram_matrix(kernel, dtype, offset, scale, shrink):
    shrink("dense kernel solver")
    data = cloud(90) @ np.random.default_rng(1).standard_normal((6, 200))
    data += offset * (kernel in ("rbf", "linear"))
    data[:2] += 1e3 * (kernel == "rbf")  # close to each other, and far from the rest
    rows = (data := data.astype(dtype)).astype(np.longdouble)
    if scale:
        rows = (rows - rows.mean(axis=0)) / rows.std(axis=0, ddof=1)
    model = KernelPCA(2, kernel=kernel, gamma=2e-3, scale=scale)
    for scores in model.fit_transform(data), model.transform(data):
        assert_exact(model, kernel_matrix(rows, rows, kernel, 2e-3), scores)


def test_long_float32_rows_in_larger_tiles():
    data = cloud(900, 300).astype("f4")
    model = KernelPCA(4, kernel="rbf", gamma=0.2).fit(data)
    assert model.plan_.products == "float32"
    assert_exact(model, rbf_kernel(data.astype(float), gamma=0.2) - 1, model.transform(data))


def test_the_linear_kernel_is_pca():
    kernel, pca = KernelPCA(0.9, scale="std").fit(WINE), decomposition.PCA(0.9).fit(X)
    assert_allclose(kernel.explained_variance_, pca.explained_variance_)
    assert_allclose(kernel.explained_variance_ratio_, pca.explained_variance_ratio_)
    assert_allclose(np.abs(kernel.transform(WINE)), np.abs(pca.transform(X)), atol=1e-10)
    assert KernelPCA().fit(X + 1e9).n_components_ == 13


def test_null_components_score_zero_or_are_removed():
    scores = KernelPCA(5).fit_transform(X[:, :2])
    assert scores.shape == (178, 5)
    assert not scores[:, 2:].any()
    assert KernelPCA(5, remove_zero_eig=True).fit(X[:, :2]).n_components_ == 2


def test_negative_eigenvalues_count_as_zero():
    vectors = np.linalg.qr(np.column_stack([np.ones(9), cloud(9, 4)]))[0][:, 1:]
    matrix = vectors * [5, 2, -1, -9] @ vectors.T
    model = KernelPCA(4, kernel="precomputed").fit(matrix)
    assert_allclose(model.eigenvalues_, [5, 2, 0, 0])
    assert_allclose(model.explained_variance_ratio_, [5 / 7, 2 / 7, 0, 0])


def test_median_gamma_is_of_the_scaled_rows_that_differ():
    model = KernelPCA(2, kernel="rbf", gamma="median", scale="std").fit(WINE + 1e6)
    assert model.gamma_ == pytest.approx(1 / np.median(pdist(X, "sqeuclidean")))
    repeats = np.repeat([[0.0], [2.0]], [90, 10], axis=0)
    assert KernelPCA(1, kernel="rbf", gamma="median").fit(repeats).gamma_ == pytest.approx(1 / 4)


def test_preimages_of_scaled_rows_are_in_their_own_units():
    options = {"kernel": "rbf", "fit_inverse_transform": True, "alpha": 0.01}
    ours, theirs = KernelPCA(5, scale="std", **options), decomposition.KernelPCA(5, **options)
    scores = theirs.fit_transform(X)
    expected = theirs.inverse_transform(scores) * WINE.std().to_numpy() + WINE.mean().to_numpy()
    assert_allclose(ours.fit(WINE).inverse_transform(scores), expected)


@pytest.mark.parametrize("landmarks", [None, 40])
def test_incomplete_rows_are_dropped_and_score_nan(landmarks):
    data = X.copy()
    data[::5, 3] = np.nan
    options = {"kernel": "rbf", "landmarks": landmarks and 200}
    scores = KernelPCA(2, missing="drop", **options).fit_transform(data)
    complete = np.arange(len(X)) % 5 > 0
    assert np.isnan(scores[~complete]).all()
    expected = decomposition.KernelPCA(2, kernel="rbf").fit_transform(X[complete])
    assert_allclose(scores[complete], expected, atol=1e-8)
    with pytest.raises(EigenlensError, match=r'Row 0, column 3 .* with missing="drop"'):
        KernelPCA(2, kernel="rbf", landmarks=landmarks).fit(data)


@pytest.mark.parametrize("columns", [6, 20])  # beside more, the kernel's columns are kept
def test_landmarks_give_pca_of_the_rows_projected_on_their_span(columns):
    data, model = cloud(700, columns), KernelPCA(4, kernel="rbf", gamma=0.3, landmarks=30)
    scores = model.fit_transform(data + 1e6)
    assert_allclose(scores, model.transform(data + 1e6), atol=1e-10)
    marks = model.X_fit_ - 1e6
    steps = np.diff(np.eye(30), axis=0)  # their differences span what the landmarks do
    root = np.linalg.cholesky(steps @ rbf_kernel(marks, gamma=0.3) @ steps.T)
    features = np.linalg.solve(root, steps @ rbf_kernel(marks, data, gamma=0.3)).T
    pca = decomposition.PCA(4).fit(features)
    assert_allclose(model.explained_variance_, pca.explained_variance_, rtol=1e-7)
    assert_allclose(np.abs(model.transform(data + 1e6)), np.abs(pca.transform(features)), atol=1e-7)


@pytest.mark.parametrize(("columns", "products"), [(80, "float32"), (2, "float64")])
@pytest.mark.parametrize("weight", [None, 1e60])
def test_landmarks_use_float32_only_where_it_is_accurate(columns, products, weight):
    random = np.random.default_rng(0)
    data = (random.normal(size=(2000, columns)) / np.arange(1, columns + 1) ** 0.3).astype("f4")
    weights = weight and weight * random.uniform(1, 3, len(data))
    single, double = (
        KernelPCA(4, kernel="rbf", gamma=0.1, landmarks=60).fit(each, sample_weight=weights)
        for each in (data, data.astype("f8"))
    )
    assert single.plan_.products == products
    assert_allclose(single.explained_variance_, double.explained_variance_, 1e-5)
    assert_allclose(single.explained_variance_ratio_, double.explained_variance_ratio_, 1e-5)
    assert_allclose(single.transform(data), expected := double.transform(data), atol=1e-4)
    assert_allclose(single.fit_transform(data, sample_weight=weights), expected, atol=1e-4)
    assert_allclose(*(each.to_fitted().limits for each in (single, double)), 1e-3)


@pytest.mark.parametrize("landmarks", [50, 200])
def test_landmarks_estimate_their_own_error(landmarks):
    data = cloud(3000, 10)
    exact = KernelPCA(4, kernel="rbf", gamma=0.3).fit(data)
    model = KernelPCA(4, kernel="rbf", gamma=0.3, landmarks=landmarks).fit(data)
    error = 1 - model.explained_variance_ / exact.explained_variance_
    assert_allclose(model.landmark_error_, error, rtol=0.5)
    assert not exact.landmark_error_.any()


def test_landmarks_are_the_same_in_any_container(tmp_path):
    data, path = cloud(600), tmp_path / "rows.parquet"
    pd.DataFrame(data).add_prefix("x").to_parquet(path)
    model = KernelPCA(3, kernel="rbf", gamma="median", scale="std", landmarks=40)
    expected = model.fit_transform(data)
    for given in (np.array_split(data, 7), path, dask.array.from_array(data, (130, 6))):
        assert_allclose(np.asarray(model.fit_transform(given)), expected, atol=1e-8)
    assert not np.allclose(model.set_params(random_state=1).fit_transform(data), expected)


@pytest.mark.parametrize("landmarks", [None, 500])
@pytest.mark.parametrize("kernel", ["rbf", "cosine", "poly"])
def test_sparse_rows_stay_sparse(kernel, landmarks):
    data = sparse.random_array((120, 400), density=0.03, format="csr", random_state=0)
    model = KernelPCA(3, kernel=kernel, gamma=0.1, landmarks=landmarks).fit(data)
    assert sparse.issparse(model.X_fit_)
    expected = decomposition.KernelPCA(3, kernel=kernel, gamma=0.1).fit_transform(data.toarray())
    for given in (data, data.toarray()):
        assert_allclose(model.transform(given), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (WINE, {"scale": "std", "gamma": "median", "fit_inverse_transform": True}),
        (WINE, {"scale": WINE.std(), "landmarks": 30}),
        (cloud(400).astype("f4"), {}),
        (sparse.random_array((50, 400), density=0.03, format="csr", random_state=0), {}),
    ],
)
def test_a_saved_or_pickled_model_scores_alike(data, options, tmp_path):
    model = KernelPCA(3, kernel="rbf", **options).fit(data)
    with pytest.warns(UserWarning, match=r"holds (all|a sample of) \d+ training rows"):
        model.save(tmp_path / "model.pca")
    scores = model.transform(data)
    for twin in (eigenlens.load(tmp_path / "model.pca"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.transform(data), scores)
        assert_array_equal(twin.landmark_error_, model.landmark_error_)
        if model.fit_inverse_transform:
            assert_array_equal(twin.inverse_transform(scores), model.inverse_transform(scores))
        assert_allclose(twin.fit_transform(data), scores, atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*training rows")
@pytest.mark.parametrize(("kernel", "gamma"), [("linear", None), ("rbf", 1e-5), ("rbf", 0.1)])
def test_a_file_is_scored_about_the_shift_that_it_names(kernel, gamma, tmp_path):
    """How a release chooses the shift may change, so the file must not depend on that."""
    KernelPCA(3, kernel=kernel, gamma=gamma).fit(TRAIN).save(tmp_path / "own.pca")
    with zipfile.ZipFile(tmp_path / "own.pca") as file:
        members = {name: file.read(name) for name in file.namelist()}
    header = json.loads(members["model.json"])
    step = header["steps"][-1]
    less_one = step["less_one"] = kernel == "rbf" and not step["less_one"]
    coefficients, origin = np.load(io.BytesIO(members["steps/0/coefficients.npy"])), TRAIN[5]
    about = TRAIN - origin
    matrix = rbf_kernel(about, gamma=gamma) - less_one if kernel == "rbf" else about @ about.T
    for name, values in (
        ("origin", origin),
        ("offsets", coefficients[:, -1] @ matrix @ coefficients),
    ):
        np.save(buffer := io.BytesIO(), values)
        members[f"steps/0/{name}.npy"] = buffer.getvalue()
    members["model.json"] = json.dumps(header)
    with zipfile.ZipFile(tmp_path / "other.pca", "w") as file:
        for name, content in members.items():
            file.writestr(name, content)
    expected = decomposition.KernelPCA(3, kernel=kernel, gamma=gamma).fit(TRAIN).transform(NEW)
    scores = eigenlens.load(tmp_path / "other.pca").transform(NEW)
    assert_allclose(np.abs(scores), np.abs(expected), atol=1e-8)


def test_a_callable_kernel_is_pickled_but_not_saved(tmp_path):
    model = KernelPCA(2, kernel=laplace, kernel_params={"width": 9}).fit(X[:20])
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(NEW), model.transform(NEW))
    with pytest.raises(EigenlensError, match="holds no code"):
        model.save(tmp_path / "model.pca")
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:The model file holds")
@pytest.mark.parametrize("change", [{"function": "eval"}, {"width": 2}, {"gamma": -1}])
def test_a_damaged_kernel_is_refused(change, tmp_path):
    KernelPCA(2, kernel="rbf").fit(X).save(tmp_path / "good.pca")
    with zipfile.ZipFile(tmp_path / "good.pca") as good:
        members = {name: good.read(name) for name in good.namelist()}
    index = json.loads(members["model.json"])
    index["steps"][0] |= change
    with zipfile.ZipFile(tmp_path / "bad.pca", "w") as bad:
        for name, content in (members | {"model.json": json.dumps(index)}).items():
            bad.writestr(name, content)
    with pytest.raises(EigenlensError, match="damaged"):
        eigenlens.load(tmp_path / "bad.pca")


def test_changing_the_rows_afterwards_changes_no_score():
    data = X.copy()
    model = KernelPCA(2, kernel="rbf").fit(data)
    assert_array_equal(data, X)
    data[:] = 0
    assert_allclose(model.transform(X), KernelPCA(2, kernel="rbf").fit_transform(X), atol=1e-12)


def test_one_component_separates_rings():
    rings, inner = make_circles(400, factor=0.3, noise=0.05, random_state=0)
    scores = KernelPCA(1, kernel="rbf", gamma=4).fit_transform(rings)[:, 0]
    assert np.ptp(scores) > np.ptp(scores[inner == 1]) + np.ptp(scores[inner == 0])


@pytest.mark.parametrize(
    ("options", "data", "words"),
    [
        ({"kernel": "gauss"}, X, "not known"),
        ({"gamma": -1}, X, "median"),
        ({"landmarks": 0.5}, X, "count of 2"),
        ({"n_components": "mle"}, X, "Give a count"),
        ({"missing": "impute"}, X, "drop"),
        ({"kernel": "rbf"}, np.ones((9, 2)), "no variance"),
        ({"kernel": "poly"}, X * 1e200, "infinite"),
        ({"kernel": "precomputed"}, X, "square"),
        ({"kernel": "precomputed"}, X[:13], "symmetric"),
        ({"kernel": "precomputed", "landmarks": 5}, np.eye(9), "Leave it out"),
        ({"landmarks": 5}, iter([X]), "only once"),
        ({}, np.broadcast_to(X[:, :1, None], (178, 1, 5000)).reshape(-1, 1), "landmarks=1000"),
    ],
)
def test_bad_input_says_what_to_try(options, data, words):
    with pytest.raises(EigenlensError, match=words):
        KernelPCA(**options).fit(data)


@pytest.mark.parametrize(("rows", "gamma"), [(40, "median"), (600, "median"), (600, 1e-3)])
def test_check_flags_remote_rows_at_any_alpha_and_few_clean_ones(rows, gamma):
    new, alarms = cloud(1000, seed=99), []
    for seed in range(8):  # one small sample's limit is itself uncertain
        model = KernelPCA(15, kernel="rbf", gamma=gamma).fit(cloud(rows, seed=seed))
        assert len(eigenlens.check(model, new[:5] + 1e4, alpha=1e-6).outliers) == 5
        alarms.append(len(eigenlens.check(model, new, alpha=0.05).outliers))
    assert 25 < np.mean(alarms) < 75
