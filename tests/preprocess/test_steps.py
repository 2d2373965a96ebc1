"""Preprocessing steps in the estimator. tests/engine/test_random_problems.py tries containers."""

import copy
import json
import pickle
import zipfile

import dask.array
import dask.dataframe
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import REFERENCE, aligned, assert_contract, needs_reference, reference
from scipy import sparse
from sklearn.base import clone
from step_oracle import STEPS, after_steps

from eigenlens import PCA, EigenlensError, analyze, load
from eigenlens.data.arrays import as_source
from eigenlens.data.distributed import DaskSource
from eigenlens.errors import StepError
from eigenlens.io.inputs import as_data
from eigenlens.preprocess.chain import learn, parse, share_a_unit

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.gamma(2, 20, (2, 60, 14)) * RANDOM.uniform(1, 5, (60, 1)) * np.linspace(3, 1, 14)
NAMES = [f"c{at}" for at in range(14)]
FIRST_PASS = ("log-cpm", "clr", "top:9")
SERIES = ("diff", "log-returns")
ROW_WISE = ("log-cpm", "log-normalize", "clr", "hellinger", "snv", "derivative", "derivative2:7")


def changed(value, row=41, column=3):
    cells = X.copy()
    cells[row, column] = value
    return cells


def assert_same_fit(found, expected):
    assert_allclose(found.explained_variance_, expected.explained_variance_, rtol=1e-9)
    assert_allclose(found.mean_, expected.mean_, atol=1e-9)
    assert found.n_samples_ == expected.n_samples_


@needs_reference
@pytest.mark.parametrize(
    ("name", "key", "steps"),
    [
        ("counts", "log_cpm", "log-cpm"),
        ("counts", "log_cpm_top_500", "log-cpm,top:500"),
        ("dune", "hellinger", "hellinger"),
        ("dune", "clr", "clr"),
    ],
)
def test_agrees_with_edger_and_vegan(name, key, steps):
    table = pd.read_csv(REFERENCE / f"{name}.csv")
    table = table.set_index("gene").T if name == "counts" else table
    pca, expected = PCA(5, preprocess=steps), reference(name)[key]
    scores, theirs = pca.fit_transform(table)[:6, :3], np.array(expected["scores"])
    assert_allclose(pca.explained_variance_, expected["variances"], rtol=1e-8)
    assert_allclose(aligned(scores.T, theirs.T), theirs.T, rtol=0, atol=1e-8)


@pytest.mark.parametrize("steps", [*STEPS, "log-cpm,top:5", "log,diff,diff"])
def test_a_model_is_saved_pickled_and_cloned(steps, tmp_path):
    pca = PCA(3, preprocess=steps.split(",")).fit(X)
    pca.save(tmp_path / "m.pca")
    loaded = load(tmp_path / "m.pca")
    assert loaded.preprocess == steps
    for twin in (loaded, pickle.loads(pickle.dumps(pca)), clone(pca).fit(X), copy.deepcopy(pca)):
        assert_array_equal(twin.transform(NEW), pca.transform(NEW))
        assert twin.n_features_in_ == 14


def test_new_rows_get_what_was_learned_from_the_training_rows():
    pca = PCA(2, preprocess="log-cpm,top:4").fit(pd.DataFrame(X, columns=NAMES))
    kept = np.sort(np.argsort(-after_steps(["log-cpm"], X)[0].var(axis=0))[:4])
    assert list(pca.preprocessed_names_) == [NAMES[at] for at in kept]
    deep = 100 * NEW
    totals = deep.sum(axis=1, keepdims=True)
    prior = 2 * totals / X.sum(axis=1).mean()
    cells = np.log2((deep + prior) / (totals + 2 * prior) * 1e6)[:, kept]
    assert_allclose(pca.transform(deep), (cells - pca.mean_) @ pca.components_.T, atol=1e-12)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("steps", [*sorted({*STEPS} - {*SERIES}), "log-cpm,top:5,snv", "clr:0.5"])
def test_the_onnx_graph_has_the_steps(steps, dtype, tmp_path):
    pca = PCA(3, preprocess=steps).fit(X.astype(dtype))
    pca.to_onnx(tmp_path / "m.onnx")
    rows = NEW.astype(dtype)
    scores = onnxruntime.InferenceSession(str(tmp_path / "m.onnx")).run(None, {"X": rows})[0]
    expected = pca.transform(rows)
    assert scores.dtype == expected.dtype == dtype
    assert_allclose(scores, expected, atol=(1e-12 if dtype == "f8" else 1e-5) * abs(expected).max())


@pytest.mark.parametrize("step", SERIES)
def test_a_change_between_rows_has_no_onnx_form(step, tmp_path):
    with pytest.raises(EigenlensError, match=f"'{step}' has no ONNX form"):
        PCA(2, preprocess=step).fit(X).to_onnx(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("steps", "left"),
    [
        ("log", []),
        ("log1p,log", []),
        ("hellinger,log", ["hellinger"]),
        ("log,top:9", ["log", "top:9"]),
        ("diff", ["diff"]),
    ],
)
def test_steps_are_undone_back_to_one_with_no_inverse(steps, left):
    pca = PCA(preprocess=steps).fit(X)
    assert pca.steps_not_undone_ == [step.partition(":")[0] for step in left]
    expected = after_steps(left, X)[0]
    assert_allclose(pca.inverse_transform(pca.transform(X)), expected, rtol=1e-9)
    assert_allclose(pca.inverse_transform(np.split(pca.transform(X), 2)), expected, rtol=1e-9)


@pytest.mark.parametrize("step", ["log1p", "log-normalize", "hellinger", "top:9", "diff"])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_sparse_data_stays_sparse_and_unchanged(step, layout):
    cells = X * (X > 150)
    cells[:, 0] += 1
    matrix = sparse.csr_array(cells).asformat(layout)
    assert learn(parse(step), as_source(matrix))[1].kind == "sparse"
    assert learn(parse(step), as_data([matrix, matrix]))[1].density < 0.7
    assert_array_equal(matrix.toarray(), cells)


def test_only_steps_across_the_row_give_a_shared_unit():
    assert {step for step in STEPS if share_a_unit(parse(f"{step},top:3"))} == {*ROW_WISE}


@pytest.mark.parametrize("step", FIRST_PASS)
def test_a_step_with_a_first_pass_refuses_a_stream(step):
    for fit in (PCA(preprocess=step).fit, PCA(preprocess=step).fit(X).partial_fit):
        with pytest.raises(EigenlensError, match="read only once"):
            fit(iter([X]))


@pytest.mark.parametrize("steps", [*sorted({*STEPS} - {*FIRST_PASS}), "clr:1", "log,diff,diff"])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_partial_fit_equals_one_fit(steps, start):
    pca = PCA(3, preprocess=steps)
    if start == "fit":
        pca.fit([X[:10], X[10:20]])
    else:
        pca.partial_fit(X[:1]).partial_fit(X[1:2]).partial_fit(X[2:20])
    for block in (X[20:21], X[:0], iter([X[21:30], X[30:40]]), dask.array.from_array(X[40:50], 4)):
        pca.partial_fit(block)
    assert_same_fit(
        pca.partial_fit(X[50:]),
        PCA(3).fit(
            after_steps(steps.split(","), X)[0][steps.count("diff") + ("returns" in steps) :]
        ),
    )
    assert pca.transform(X).shape == (60, 3)


def test_streams_with_other_steps_are_not_mixed():
    pca = PCA(2, preprocess="log").partial_fit(X)
    assert_same_fit(pca.merge(PCA(preprocess=["log"]).fit(NEW)), PCA(2).fit(np.log([*X, *NEW])))
    with pytest.raises(EigenlensError, match="preprocess='log'"):
        pca.merge(PCA().fit(NEW))
    with pytest.raises(EigenlensError, match="preprocess='log'"):
        pca.set_params(preprocess="snv").partial_fit(NEW)
    assert_allclose(pca.transform(X), PCA(2).fit_transform(np.log(X)), atol=1e-10)


def test_a_pickle_holds_no_row_of_a_series():
    pickled = pickle.dumps(PCA(2, preprocess="diff").partial_fit(X))
    assert X[-1, :1].tobytes() not in pickled
    both = np.vstack([np.diff(X, axis=0), np.diff(NEW, axis=0)])
    assert_same_fit(pickle.loads(pickled).partial_fit(NEW), PCA(2).fit(both))


def test_a_row_is_carried_across_files_and_partitions(tmp_path):
    frame = pd.DataFrame(X, columns=NAMES, index=pd.date_range("2020", periods=60))
    for at, rows in enumerate([slice(1), slice(1, 25), slice(25, 60)]):
        frame[rows].to_parquet(tmp_path / f"{at}.parquet", index=False)
    files = str(tmp_path / "*.parquet")
    pieces = [frame[:1], frame[:0], frame[1:2], frame[2:30], frame[:0], frame[30:]]
    partitions = dask.dataframe.from_map(lambda each: each, pieces, meta=frame[:0])
    plain = PCA(3).fit(np.diff(X, 2, axis=0))
    expected = np.vstack([np.full((2, 3), np.nan), plain.transform(np.diff(X, 2, axis=0))])
    for data in (frame, files, DaskSource.of(as_data(files)), partitions):
        pca = PCA(3, preprocess="diff,diff")
        assert_allclose(np.asarray(pca.fit_transform(data)), expected, atol=1e-9)
        assert_same_fit(pca, plain)
    for data in (frame, pieces):
        assert pca.set_output(transform="pandas").transform(data).index.equals(frame.index)


@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {"robust": True},
        {"n_components": "cv"},
        {"n_components": "parallel"},
        {"missing": "impute"},
        {"missing": "drop"},
        {"svd_solver": "gram"},
        {"svd_solver": "krylov"},
        {"svd_solver": "svd"},
        {"scale": "range"},
    ],
)
def test_the_first_row_of_a_series_is_in_no_fit(settings, blocks):
    random = np.random.default_rng(1)
    moves = random.normal(size=(60, 2)) @ random.normal(size=(2, 14)) + X / 1000
    walk, settings = moves.cumsum(axis=0), {"n_components": 2} | settings
    if "missing" in settings:
        walk[30, 2] = np.nan
    data, moves = np.split(walk, blocks) if blocks > 1 else walk, np.diff(walk, axis=0)
    pca = PCA(**settings, preprocess="diff").fit(data)
    plain = PCA(**settings).fit(np.split(moves, [19, 39]) if blocks > 1 else moves)
    assert_allclose(pca.explained_variance_, plain.explained_variance_, rtol=1e-7)
    assert_allclose(pca.transform(data)[1:], plain.transform(moves), atol=1e-6)
    assert np.isnan(pca.transform(data)[0]).all()
    assert pca.score(data) == pytest.approx(plain.score(moves))
    assert pca.reconstruction_error(data) == pytest.approx(plain.reconstruction_error(moves))
    if "robust" in settings:
        assert_array_equal(pca.support_[1:], plain.support_)


@pytest.mark.parametrize("step", ["diff", "log-returns", "clr", "snv", "hellinger"])
def test_float32_cells_far_from_zero_are_rounded_once(step):
    data = np.random.default_rng(1).normal(1e4, 1, (9000, 40)).astype("f4")  # for two threads
    cells = learn(parse(step), as_source(data))[1].cells()
    assert_allclose(cells, after_steps([step], data)[0], rtol=2.0**-23, atol=1e-14)


@pytest.mark.parametrize("size", [1e-300, 1e-160, 1e160, 1e304])
def test_snv_takes_any_magnitude(size):
    cells = learn(parse("snv"), as_source(np.vstack([X * size, X])))[1].cells()
    assert_allclose(cells, np.tile(after_steps(["snv"], X)[0], (2, 1)), atol=1e-13)


def test_differences_of_long_integers_are_exact():
    steps = np.rint(X).astype("u8")
    pca = PCA(3, preprocess="diff").fit(steps + np.uint64(2**63))
    assert_contract(pca, np.diff(np.rint(X), axis=0))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, lambda X: np.split(X, 2)])
@pytest.mark.parametrize(
    ("step", "value", "advised"),
    [
        ("log", 0, "log1p"),
        ("log1p", -1, None),
        ("log-returns", 0, "diff"),
        ("clr:0", 0, "clr:1"),
        *((step, -2, "snv") for step in ROW_WISE[:4]),
    ],
)
def test_a_cell_with_no_value_is_named(step, value, advised, container):
    data = container(changed(value))
    with pytest.raises(StepError, match=rf"column 3 .* is {value}, .*{advised or ''}") as raised:
        PCA(2, preprocess=step).fit(data)
    place = (11, "block 1") if isinstance(data, list) else (41, None)
    assert (raised.value.row, raised.value.within) == place
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    if advised:
        PCA(2, preprocess=advised).fit(data)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("step", ROW_WISE[:5])
def test_an_empty_row_is_named(step, container):
    with pytest.raises(StepError, match=r"^Row 41 \(counting from 0\) has"):
        PCA(2, preprocess=step).fit(container(changed(0, column=slice(None))))


@pytest.mark.parametrize("step", ROW_WISE)
def test_a_missing_cell_is_named_or_its_row_is_dropped(step):
    frame = pd.DataFrame(changed(np.nan), columns=NAMES)
    for missing in ("error", "impute"):
        with pytest.raises(StepError, match=r'Row 41, column .c3. .* missing="drop"'):
            PCA(2, preprocess=step, missing=missing).fit(frame)
    pca = PCA(2, preprocess=step, missing="drop")
    assert np.flatnonzero(np.isnan(pca.fit_transform(frame)[:, 0])).tolist() == [41]
    assert_contract(pca, after_steps([step], np.delete(X, 41, axis=0))[0])
    with pytest.raises(EigenlensError, match=r"Row 41, column 3 .* infinite"):
        pca.fit(changed(np.inf))


def test_a_missing_cell_in_a_series_is_named():
    with pytest.raises(EigenlensError, match=r"Row 0, column 3 .* missing"):
        PCA(2, preprocess="diff").fit(changed(np.nan, row=0))


def test_logarithms_are_imputed_and_undone():
    cells = changed(np.nan)
    filled = PCA(2, preprocess="log", missing="impute").fit(cells).impute(cells)
    logs = PCA(2, missing="impute").fit(np.log(cells)).impute(np.log(cells))
    assert_array_equal(filled, changed(filled[41, 3]))
    assert filled[41, 3] == pytest.approx(np.exp(logs[41, 3]))
    with pytest.raises(EigenlensError, match="'top' has no inverse"):
        PCA(2, preprocess="top:3", missing="impute").fit(cells).impute(cells)


def test_top_goes_by_known_cells_and_keeps_divisors_and_names():
    cells, divisors = (
        np.array([[0, 0, 0, 0], [1, 9, 3, 3], [0, np.nan, 1, 1], [1, 0, 0, 0]]),
        [1, 2, 3, 4],
    )
    pca = PCA(preprocess="top:2", missing="drop", scale=divisors, whiten="zca").fit(cells)
    assert list(pca.preprocessed_names_) == list(pca.get_feature_names_out()) == ["x1", "x2"]
    assert_array_equal(pca.scale_, [2, 3])
    assert PCA(preprocess="top:99").fit(X).components_.shape == (14, 14)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("logg", "no step 'logg'.*'log-cpm'"),
        ("drop-constants", "no step"),
        ("top", "Write top:N"),
        ("top:0", "1 or more"),
        ("log:2", "takes no number"),
        ("clr:nan", "0 or more"),
        ("derivative:4", "odd"),
        ("derivative:15", "window of 15 columns, and the data has 14"),
        (np.log, "names of steps"),
    ],
)
def test_a_wrong_step_is_refused(steps, words):
    with pytest.raises(EigenlensError, match=words):
        PCA(preprocess=steps).fit(X)


@pytest.mark.parametrize(
    "damage",
    [{"columns": [0, 1, 99]}, {"columns": [0, 1]}, {"columns": None}, {"columns": [0, 1, 2.5]}],
)
def test_a_damaged_step_is_refused(damage, tmp_path):
    PCA(2, preprocess="top:3").fit(X).save(tmp_path / "m.pca")
    with (
        zipfile.ZipFile(tmp_path / "m.pca") as old,
        zipfile.ZipFile(tmp_path / "b.pca", "w") as new,
    ):
        index = json.loads(old.read("model.json"))
        index["steps"][0] |= damage
        for name in old.namelist():
            new.writestr(name, json.dumps(index) if name == "model.json" else old.read(name))
    with pytest.raises(EigenlensError, match="damaged"):
        load(tmp_path / "b.pca")


def test_a_model_of_a_transposed_table_takes_it_either_way_round(tmp_path):
    frame = pd.DataFrame(X, columns=NAMES).rename(index="s{}".format)
    turned = frame.T.rename_axis("gene")
    turned.to_csv(tmp_path / "genes.csv")
    frame.to_csv(tmp_path / "samples.csv", index=False)
    pca = analyze(tmp_path / "genes.csv", transpose=True, preprocess="log-cpm,top:5", k=2).pca
    expected = PCA(2, preprocess="log-cpm,top:5").fit_transform(X)
    for data in (tmp_path / "genes.csv", tmp_path / "samples.csv", turned[::-1], frame, X):
        assert_allclose(pca.transform(data), expected, atol=1e-10)
    for data in (turned, frame):
        assert pca.set_output(transform="pandas").transform(data).index.equals(frame.index)


def test_the_plan_counts_the_passes_that_steps_take():
    class Blocks(list):
        reads = 0

        def __iter__(self):
            yield from self[:]
            self.reads += 1

    blocks = Blocks(np.split(X, 2))
    plain = PCA(2).fit(blocks).plan_.passes - blocks.reads
    blocks.reads = 0
    assert PCA(2, preprocess="log-cpm,top:9").fit(blocks).plan_.passes - blocks.reads == plain


def test_constants_after_the_steps_are_in_the_onnx_graph(tmp_path):
    frame = pd.DataFrame(X, columns=NAMES).assign(c2=3.0)
    pca = analyze(frame, preprocess="log", k=2, missing="error").pca
    pca.to_onnx(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(str(tmp_path / "m.onnx"))
    expected = PCA(2, scale="std").fit_transform(np.log(np.delete(X, 2, axis=1)))
    assert_allclose(session.run(None, {"X": frame.to_numpy()})[0], expected, atol=1e-10)
