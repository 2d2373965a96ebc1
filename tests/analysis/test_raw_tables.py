"""Tables as each field keeps them give that field's analysis, or an error whose advice works."""

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eigenlens import FAMD, MCA, analyze, check, evaluate, load
from eigenlens.cli.main import main
from eigenlens.errors import InputError


def variances_of(cells):
    return np.linalg.eigvalsh(np.cov(cells, rowvar=False))[::-1]


def prices():
    steps = np.random.default_rng(0).normal(0, 0.01, (40, 3))
    frame = pd.DataFrame(100 * np.exp(steps.cumsum(axis=0)), columns=[*"abc"])
    return frame.assign(date=pd.bdate_range("2020-01-01", periods=40))


@pytest.mark.parametrize("step", ["diff", "log-returns"])
def test_changes_refuse_the_newest_row_first(step, tmp_path):
    model, path = tmp_path / "a.pca", tmp_path / "new.csv"
    prices()[::-1].to_csv(path, index=False)
    said = r"oldest row first, and in 'date', '2020-02-24.*follows '2020-02-25"
    for data in (
        prices()[::-1],
        prices().set_index("date")[::-1],
        path,
        [prices()[::-1][:20], prices()[::-1][20:]],
    ):
        with pytest.raises(InputError, match=said):
            analyze(data, preprocess=step)
    assert analyze(path, preprocess=step, exclude="date").k == 2
    analyze(prices(), preprocess=step, model=model)
    with pytest.raises(InputError, match=said):
        check(model, path)
    line = ["transform", str(model), str(path), "-o", str(tmp_path / "scores.csv")]
    assert "oldest row first" in CliRunner().invoke(main, line).output
    assert not (tmp_path / "scores.csv").exists()
    assert CliRunner().invoke(main, [*line, "--exclude", "date"]).exit_code == 0


def saved_in_parts(frame, folder, rows, **options):
    paths = [folder / f"{start:02}.csv" for start in range(0, len(frame), rows)]
    for at, path in enumerate(paths):
        frame[at * rows : (at + 1) * rows].to_csv(path, index=False, **options)
    return paths


@pytest.mark.parametrize(
    ("rows", "spelling"), [(1, "%d/%m/%Y"), (8, "%m/%d/%Y"), (15, "%Y-%m-%d")], ids=str
)
def test_changes_need_the_files_in_time_order(rows, spelling, tmp_path):
    frame = prices().assign(year=2020, date=pd.date_range("2020-01-20", periods=40, freq="7D"))
    paths = saved_in_parts(frame, tmp_path, rows, date_format=spelling)
    found = analyze(paths, preprocess="diff", scale="none", model=tmp_path / "a.pca")
    assert_allclose(found.variances[:2], variances_of(np.diff(frame[[*"abc"]], axis=0))[:2])
    swapped = [paths[-1], *paths[:-1]]
    with pytest.raises(InputError, match=r"00\.csv.*'date'.*files or parts oldest first"):
        analyze(swapped, preprocess="log-returns")
    with pytest.raises(InputError, match="files or parts oldest first"):
        check(tmp_path / "a.pca", swapped)
    assert analyze(swapped, preprocess="diff", exclude="date").rows == found.rows


@pytest.mark.parametrize(
    "parts", [list, iter, lambda frames: dask.dataframe.from_map(pd.DataFrame.copy, frames)]
)
def test_a_missing_date_does_not_hide_parts_out_of_order(parts):
    frame = prices().assign(date=lambda frame: frame["date"].mask(frame.index.isin([0, 39])))
    with pytest.raises(InputError, match=r"'2020-01-02.*follows '2020-02-24"):
        analyze(parts([frame[20:], frame[:20]]), preprocess="diff")
    found = analyze(parts([frame[:20], frame[20:]]), preprocess="diff", scale="none")
    assert_allclose(found.variances[:2], variances_of(np.diff(frame[[*"abc"]], axis=0))[:2])


def test_changes_refuse_stacked_series():
    panel = prices().drop(columns="date").assign(year=np.tile(np.arange(2000, 2020), 2))
    with pytest.raises(InputError, match="'2000' follows '2019'"):
        analyze(panel, preprocess="diff")
    with pytest.raises(InputError, match="'2000' follows '2019'"):
        evaluate(panel.assign(d=panel["a"] * 2), target="d", preprocess="diff")


def test_one_column_of_dates_in_order_is_enough():
    frame = prices().assign(due=lambda frame: frame["date"].to_numpy()[::-1])
    found = analyze(frame, preprocess="diff", scale="none")
    assert_allclose(found.variances[:2], variances_of(np.diff(frame[[*"abc"]], axis=0))[:2])


def test_what_a_spectrum_predicts_stays_out_of_its_steps():
    random = np.random.default_rng(0)
    cells = random.normal(size=(30, 20)).cumsum(axis=1)
    frame = pd.DataFrame(cells, columns=[f"nm{900 + 2 * at}" for at in range(20)])
    frame["fat"] = random.uniform(5, 50, 30)
    found = analyze(frame, preprocess="snv", k=2)
    snv = (cells - cells.mean(axis=1, keepdims=True)) / cells.std(axis=1, ddof=1, keepdims=True)
    assert_allclose(found.variances[:2], variances_of(snv)[:2])
    assert "fat" in analyze(frame, preprocess="snv", include="fat").columns
    frame["water"] = 80 - frame["fat"]
    tried = evaluate(frame, target="fat", preprocess="snv", cv=2)
    assert any("not part of the spectrum: 'water'" in each for each in tried.decisions)


def listed_counts():
    hair, eye = np.repeat(["dark", "fair", "red"], 3), np.tile(["blue", "brown", "green"], 3)
    return pd.DataFrame({"hair": hair, "eye": eye, "Freq": [20, 180, 30, 95, 7, 16, 17, 26, 28]})


@pytest.mark.parametrize("method", [None, "mca"])
def test_a_list_of_frequencies_stands_for_its_cases(method):
    table = listed_counts()
    cases = table.loc[table.index.repeat(table["Freq"]), ["hair", "eye"]]
    found = analyze(table, method=method)
    assert found.method == "mca"
    assert_allclose(found.variances[:2], MCA(2).fit(cases).explained_variance_)
    assert "no structure" not in found.explain()


def test_ca_refuses_a_list_of_frequencies():
    codes = listed_counts().assign(hair=np.repeat([1, 2, 3], 3), eye=np.tile([1, 2, 3], 3))
    for table in (listed_counts(), codes):
        with pytest.raises(InputError, match="a count in 'Freq' for each combination"):
            analyze(table, method="ca")
    assert "Freq" in analyze(codes, method="ca", include="Freq").columns
    assert analyze(codes, method="mca").columns[-1] == "eye=3"


def test_arrays_of_text_are_analysed_as_the_estimators_fit_them():
    random = np.random.default_rng(0)
    words = random.choice(["yes", "no", "None"], (50, 3))
    mixed = np.column_stack(
        [words.astype(object), random.normal(size=50), random.integers(0, 3, 50)]
    )
    for cells in (words, words.astype(object), words.tolist()):
        found = analyze(cells, k=2)
        assert_allclose(found.variances[:2], MCA(2).fit(words).explained_variance_)
        assert_allclose(found.pca.transform(cells), found.scores, atol=1e-12)
    found = analyze(mixed, k=2, categorical=[4], columns=[*"abcde"])
    assert_allclose(found.variances[:2], FAMD(2, categorical=[4]).fit(mixed).explained_variance_)
    assert_allclose(found.pca.transform(mixed), found.scores, atol=1e-12)
    assert found.columns[:2] == ["d", "a=no"]


def test_a_pipeline_is_explained_on_a_frame_with_more_columns():
    pipeline = make_pipeline(StandardScaler(), PCA(2)).fit(prices()[[*"abc"]])
    assert_allclose(analyze(prices(), pca=pipeline).variances[:2], pipeline[-1].explained_variance_)


def test_dropping_is_not_advised_alone_where_a_column_is_mostly_empty():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.choice(["yes", "no"], (200, 4)), columns=[*"abcd"])
    frame.loc[:30, ["a", "b"]] = frame.loc[10:, "d"] = None
    assert "on the columns that are often empty" in " ".join(analyze(frame).explain().split())


def test_thousands_of_levels_take_no_full_decomposition(monkeypatch):
    random, eigvalsh = np.random.default_rng(0), np.linalg.eigvalsh

    def small_only(matrix):
        assert len(matrix) <= 2000
        return eigvalsh(matrix)

    monkeypatch.setattr(np.linalg, "eigvalsh", small_only)
    codes = random.integers(0, 700, (22_000, 3))
    codes[:, 1:] = np.where(codes[:, :1] % 2, codes[:, 1:] // 2, 350 + codes[:, 1:] // 2)
    found = analyze(codes, method="mca", k=1)
    assert_allclose(found.variances[0], 1)  # every column tells which half a row is in


@pytest.mark.parametrize("hole", [False, True])
def test_standardised_cells_still_count_by_their_area(hole, tmp_path):
    xr = pytest.importorskip("xarray")
    random, lat = np.random.default_rng(0), np.array([80.0, 50, 0])
    cells = random.normal(size=(60, 2)) @ random.normal(size=(2, 12))
    cells += 0.01 * random.normal(size=cells.shape)
    standard = (cells - cells.mean(axis=0)) / cells.std(axis=0, ddof=1)
    expected = variances_of(standard * np.repeat(np.cos(np.radians(lat)) ** 0.5, 4))
    cells[3, 5] *= np.nan if hole else 1
    coords = {"time": pd.date_range("2001", periods=60), "lat": lat, "lon": np.arange(4) * 90}
    field = xr.DataArray(cells.reshape(60, 3, 4), coords)
    found = analyze(field, k=2, scale="std", model=tmp_path / "a.pca")
    assert_allclose(found.variances[:2], expected[:2], rtol=1e-3 if hole else 1e-8)
    assert found.scale == "std"
    assert_allclose(load(tmp_path / "a.pca").transform(field), found.scores, atol=1e-9)
    rebuilt = found.to_xarray().patterns.values.reshape(2, -1)
    assert_allclose(np.hypot(*rebuilt), np.nanstd(cells, axis=0, ddof=1), rtol=0.02)


def test_clr_says_what_it_added_and_what_suits_proportions():
    counts = np.random.default_rng(0).poisson([1, 5, 20, 50], (40, 4))
    for cells in (counts, sparse.csr_array(counts)):
        found = analyze(cells, preprocess="clr")
        assert "clr added 1 to every cell, as some are 0." in found.decisions
        assert "Redundant" not in found.explain()
    shares = np.round(counts / counts.sum(axis=1, keepdims=True), 2)
    said = " ".join(analyze(shares, preprocess="clr,top:3").explain().split())
    assert "as small as 0.01" in said
    assert "clr:0.005,top:3" in said
    assert "swamps" not in analyze(shares, preprocess="clr:0.005,top:3").explain()


def test_an_empty_sample_is_named():
    counts = pd.DataFrame(np.random.default_rng(0).poisson(50, (30, 5)), columns=[*"abcde"])
    with pytest.raises(InputError, match="Example 3, the column 'c', has a total of 0"):
        analyze(counts.assign(c=0), transpose=True, preprocess="log-cpm")
