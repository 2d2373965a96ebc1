"""Rows keep their ids: values are matched by id, and a pandas index comes back as it went in."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_index_equal

from eigenlens import PCA, EigenlensError, Scaler, analyze, covariance, evaluate

ROWS = 12
X = np.random.default_rng(0).normal(size=(ROWS, 4)) * [4, 3, 2, 1]
DOSE = np.arange(ROWS) + 0.5
ORDER = np.random.default_rng(1).permutation(ROWS)
NAMES = pd.Index([f"s{row}" for row in range(ROWS)], name="sample")
INDEXES = {
    "names": NAMES,
    "unnamed": NAMES.rename(None),
    "default": pd.RangeIndex(ROWS),
    "shuffled": pd.Index(ORDER),
    "floats": pd.Index(np.arange(ROWS) / 4 + 0.1),
    "days": pd.date_range("2024-01-01", periods=ROWS, name="day"),
    "zoned": pd.date_range("2024-03-31", periods=ROWS, freq="h", tz="Europe/Oslo"),
    "periods": pd.period_range("2024-01", periods=ROWS, freq="M"),
    "levels": pd.MultiIndex.from_product([["a", "b", "c"], range(4)], names=["site", "visit"]),
    "categories": pd.CategoricalIndex(NAMES, categories=NAMES[::-1], ordered=True),
    "repeated": pd.Index(list("aabbccddeeff")),
}


def frame_of(index=NAMES):
    return pd.DataFrame(X, index, list("wxyz"))


def colours(result, color, plot="scores"):
    ax = getattr(result.plot, plot)(color=color, ax=Figure().subplots())
    return ax.collections[0].get_array()


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("kind", INDEXES)
def test_an_index_comes_back_and_matches_a_series(kind, transpose):
    index = INDEXES[kind]
    frame = frame_of(index)
    result = analyze(
        frame.T if transpose else frame, k=2, scale="none", rotate="varimax", transpose=transpose
    )
    assert result.columns == list("wxyz")
    for name in ("scores", "row_contributions", "row_cos2", "rotated_scores"):
        assert_index_equal(result.table(name).index, index, exact=True)
    left, sizes, _ = np.linalg.svd(X - X.mean(axis=0))
    assert_allclose(result.table("scores")["PC1"].abs(), np.abs(left[:, 0] * sizes[0]))
    dose = pd.Series(DOSE, index)
    assert_array_equal(colours(result, dose.iloc[ORDER] if index.is_unique else dose), DOSE)


@pytest.mark.parametrize("index", [INDEXES["default"], INDEXES["zoned"]])
def test_tables_of_rows_join_a_frame_that_has_an_id_and_labels(index):
    frame = frame_of(index).assign(name=NAMES, kind=["p", "q"] * 6)
    frame.iloc[7, 3] = 500
    result = analyze(frame, k=2, supplementary_rows=8)
    assert_allclose(frame.join(result.table("scores"))[["PC1", "PC2"]], result.scores)
    assert frame.join(result.table("outliers")).loc[index[7], "row"] == 8


def test_transposing_leaves_out_the_columns_that_are_no_examples():
    frame = frame_of().T.reset_index(names="gene")
    result = analyze(frame, transpose=True, exclude="s3")
    assert result.table("scores").index.tolist() == NAMES.drop("s3").tolist()
    assert_array_equal(colours(result, pd.Series(DOSE, NAMES)), np.delete(DOSE, 3))


@pytest.mark.parametrize("kind", ["names", "unnamed", "shuffled", "floats", "days", "zoned"])
def test_a_series_is_matched_to_the_ids_of_a_file(kind, tmp_path):
    index = INDEXES[kind]
    frame_of(index).to_csv(tmp_path / "t.csv")
    dose = pd.Series(DOSE, index).iloc[::-1]
    assert_array_equal(colours(analyze(tmp_path / "t.csv"), dose), DOSE)


@pytest.mark.parametrize("form", ["transposed", "parquet", "polars", "column", "blocks", "padded"])
def test_a_series_is_matched_to_the_ids_of_any_table(form, tmp_path):
    frame, dose = frame_of(), pd.Series([*DOSE, -1], [*NAMES, "spare"])
    frame.T.to_csv(tmp_path / "t.csv")
    frame.to_parquet(tmp_path / "t.parquet")
    frame.set_axis([f"{7 * row:03}" for row in range(ROWS)]).to_csv(tmp_path / "p.csv")
    data = {
        "transposed": tmp_path / "t.csv",
        "parquet": tmp_path / "t.parquet",
        "polars": pl.from_pandas(frame.reset_index()),
        "column": frame.reset_index(),
        "blocks": [frame[:5], frame[5:]],
        "padded": tmp_path / "p.csv",
    }[form]
    dose = dose.set_axis(7 * np.arange(ROWS + 1)) if form == "padded" else dose
    result = analyze(data, transpose=form == "transposed")
    assert_array_equal(colours(result, dose[::-1], "biplot"), DOSE)
    for wrong in (dose[1:], pd.concat([dose, dose]), dose.iloc[:ROWS].add_prefix("t")):
        with pytest.raises(EigenlensError, match="ids do not match"):
            colours(result, wrong)


def test_values_with_no_ids_go_by_position_unless_that_is_ambiguous(tmp_path):
    frame_of().to_csv(tmp_path / "named.csv")
    frame_of().to_csv(tmp_path / "bare.csv", index=False)
    frame_of(INDEXES["shuffled"]).to_csv(tmp_path / "shuffled.csv")
    assert_array_equal(colours(analyze(tmp_path / "named.csv"), pd.Series(DOSE)), DOSE)
    assert_array_equal(colours(analyze(X), pd.Series(DOSE, NAMES)), DOSE)
    with pytest.raises(EigenlensError, match="no column names the table's rows"):
        colours(analyze(tmp_path / "bare.csv"), pd.Series(DOSE).iloc[ORDER])
    shuffled = analyze(tmp_path / "shuffled.csv")
    with pytest.raises(EigenlensError, match="in another order"):
        colours(shuffled, pd.Series(DOSE))
    assert_array_equal(colours(shuffled, pd.Series(DOSE).rename_axis("id")), DOSE[ORDER])


@pytest.mark.parametrize("kind", ["default", "zoned", "levels", "shuffled"])
def test_an_index_names_supplementary_rows(kind):
    frame = frame_of(INDEXES[kind])
    result = analyze(frame, supplementary_rows=frame.index[[2, 3]])
    repeated = analyze(frame, **result._asked)  # as the report's last line does
    for each in (result, repeated):
        assert_allclose(each.pca.mean_, np.delete(X, [2, 3], axis=0).mean(axis=0))


@pytest.mark.parametrize(
    "mean_or_spread",
    [
        lambda data, weights: PCA().fit(data, sample_weight=weights).mean_,
        lambda data, weights: PCA().partial_fit(data, sample_weight=weights).mean_,
        lambda data, weights: Scaler().fit(data, sample_weight=weights).mean_,
        lambda data, weights: covariance(data, sample_weight=weights),
    ],
)
def test_weights_follow_their_index(mean_or_spread):
    weights, expected = pd.Series(DOSE, NAMES), mean_or_spread(X, DOSE)
    assert_allclose(mean_or_spread(frame_of(), weights.iloc[ORDER]), expected)
    assert_allclose(mean_or_spread(frame_of(), pd.Series(DOSE)), expected)
    with pytest.raises(EigenlensError, match="ids do not match"):
        mean_or_spread(frame_of(), weights.add_prefix("t"))
    with pytest.raises(EigenlensError, match="in another order"):
        mean_or_spread(frame_of(INDEXES["shuffled"]), pd.Series(DOSE))


def test_a_target_is_matched_to_the_ids_of_a_file(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("xyz"))
    frame = frame.rename(index="s{}".format)
    frame.to_csv(tmp_path / "t.csv")
    result = evaluate(tmp_path / "t.csv", frame.sum(axis=1)[::-1], cv=2)
    assert max(each["score"] for each in result.results) > 0.99
