"""What `analyze` and `check` say of tables with missing values."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from decisions import columns_decided, decided
from numpy.testing import assert_allclose
from oracle import REFERENCE, needs_reference
from sklearn.datasets import load_diabetes

from eigenlens import PCA, analyze, check, load
from eigenlens.cli.main import main


def population(columns, rank, noise=0.5, seed=0):
    random = np.random.default_rng(seed)
    loadings = random.standard_normal((rank, columns))

    def draw(rows, share=0.0):
        table = random.standard_normal((rows, rank)) @ loadings
        return holed(table + noise * random.standard_normal(table.shape), share, random)

    draw.covariance = loadings.T @ loadings + noise**2 * np.eye(columns)
    return draw


def holed(table, share, random):
    gaps = random.random(table.shape) < share
    gaps[gaps.all(axis=1)] = False
    return np.where(gaps, np.nan, table)


def named(table):
    return pd.DataFrame(table).add_prefix("v")


def with_noise_column(known, seed=0):
    random = np.random.default_rng(seed)
    related = random.standard_normal((1000, 1)) + 0.6 * random.standard_normal((1000, 6))
    noise = np.full(1000, np.nan)
    noise[random.permutation(1000)[:known]] = random.standard_normal(known)
    return named(related).assign(noise=noise)


@pytest.mark.parametrize("known", [50, 200])
@pytest.mark.parametrize("seed", range(5))
def test_a_seldom_known_column_of_noise_is_no_driver(known, seed):
    result = analyze(with_noise_column(known, seed))
    assert abs(result.correlations[0, 6]) < 0.3
    assert "noise" not in next(line for line in result.explain().splitlines() if "PC1 (" in line)
    assert result.imputed == result.to_dict()["imputed"] == {"noise": 1000 - known}


@pytest.mark.parametrize("missing", ["impute", "drop"])
@pytest.mark.parametrize("known", [1, 10])
def test_a_column_with_too_few_cells_is_set_aside_by_name(tmp_path, known, missing):
    frame = with_noise_column(known)
    result = analyze(frame, missing=missing, model=tmp_path / "m.pca")
    assert result.columns == list(frame.columns[:6])
    assert columns_decided(result, "scarce") == ["noise"]
    assert f"({known})" in decided(result, "scarce")[0].text
    assert (result.rows, result.imputed) == (1000, {})
    assert_allclose(result.variances, np.linalg.eigvalsh(frame.iloc[:, :6].corr())[::-1])
    assert_allclose(load(tmp_path / "m.pca").transform(frame), result.scores, atol=1e-12)
    assert len(check(tmp_path / "m.pca", frame.assign(noise=1e6)).outliers) < 20


def test_it_stays_if_asked_for_and_counts_for_nothing_in_an_array():
    frame = with_noise_column(10)
    assert "noise" in analyze(frame, include="noise").columns
    table = frame.to_numpy() * [1, 1, 1, 1, 1, 1, 1000]
    result = analyze(table, k=2)
    assert columns_decided(result, "scarce") == ["x6"]
    assert_allclose(result.variances[:6], np.linalg.eigvalsh(np.cov(table[:, :6].T))[::-1])
    assert_allclose(result.pca.transform(table), result.scores, atol=1e-9)
    flagged = {each["row"] - 1 for each in check(result, table).outliers}
    assert len(flagged & {*np.flatnonzero(~np.isnan(table[:, 6]))}) <= 1


def test_the_most_imputed_columns_are_named():
    frame = named(population(6, 2)(200))
    for at, count in [(4, 60), (1, 20), (0, 10), (2, 2)]:
        frame.iloc[at * 20 : at * 20 + count, at] = np.nan
    (imputed,) = decided(analyze(frame), "imputed")
    assert imputed.columns == ("v4", "v1", "v0")
    assert re.findall(r"[\d.]+%", imputed.text)[-3:] == ["30.0%", "10.0%", "5.0%"]


@pytest.mark.parametrize("missing", ["impute", "drop"])
@pytest.mark.parametrize("options", [{}, {"robust": True}, {"supplementary_rows": [1, 2]}])
def test_the_blanks_of_a_constant_column_do_not_count(missing, options):
    frame = named(population(4, 2)(100))
    frame.iloc[50] = np.nan
    blanks = frame.assign(batch=np.where(np.arange(100) % 2, 7.1, np.nan))
    result, expected = (analyze(each, missing=missing, **options) for each in (blanks, frame))
    assert (result.rows, result.columns, result.imputed) == (expected.rows, expected.columns, {})
    assert_allclose(result.variances, expected.variances)
    assert_allclose(result.scores, expected.scores, atol=1e-9)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize(
    ("constant", "same", "moved"),
    [
        (20240130, 20240130.0, 20240131),
        (1.7e12, 1.7e12, 1.7e12 + 1),
        (0.1, np.float32(0.1), 0.10000001),
        (np.float32(0.1), 0.1, 0.1000001),
    ],
)
def test_the_least_move_of_a_constant_is_seen(constant, same, moved, robust):
    frame = named(population(4, 2)(100))
    result = analyze(frame.assign(level=constant), robust=robust)
    middle = frame.mean().to_frame().T
    assert check(result, middle.assign(level=same)).outliers == []
    assert check(result, middle.assign(level=moved)).outliers[0]["variables"] == ["level"]


@needs_reference
def test_series_that_start_late():
    result = analyze(REFERENCE.parent / "inputs" / "latestart.csv")
    assert result.ratios[0] > 0.94
    assert "EM converged" in result.pca.plan_.reason


@pytest.mark.slow
def test_intervals_cover_the_truth():
    covered = []
    for seed in range(12):
        draw = population(8, 2, seed=seed)
        low, high = analyze(draw(400, 0.3), k=2).bootstrap(60).variances
        truth = np.linalg.eigvalsh(draw.covariance)[:-3:-1]
        covered += [*((low <= truth) & (truth <= high))]
    assert np.mean(covered) >= 0.88


def test_adequacy_and_rules_are_not_inflated():
    table = load_diabetes().data
    whole = analyze(table, scale="std")
    for seed in range(3):
        result = analyze(holed(table, 0.3, np.random.default_rng(seed)), scale="std")
        assert result.adequacy["kmo"] == pytest.approx(whole.adequacy["kmo"], abs=0.06)
        assert result.adequacy["bartlett_chi2"] < whole.adequacy["bartlett_chi2"]
        for rule in ("parallel", "gavish-donoho", "mle", "cv"):
            assert result.rules[rule] <= whole.rules[rule]


@pytest.mark.parametrize("rank", [0, 3])
@pytest.mark.parametrize(("rows", "columns"), [(400, 12), (40, 200)])
def test_rules_find_the_true_rank(rows, columns, rank):
    found = []
    for seed in range(5):
        table = population(columns, rank, seed=seed)(rows, 0.3)
        rules = analyze(table).rules
        found.append([rules["gavish-donoho"], rules["cv"]])
        found[-1].append(PCA("cv", missing="impute").fit(table).n_components_)
        # A strong component can hide a weak one from parallel analysis, with no cell missing too.
        assert min(rank, 1) <= rules["parallel"] <= rank
        assert PCA("parallel", missing="impute").fit(table).n_components_ == rules["parallel"]
    assert (np.mean(np.equal(found, rank), axis=0) >= 0.8).all()


@pytest.mark.parametrize("share", [0.3, 0.5])
@pytest.mark.parametrize(("columns", "k"), [(12, 3), (12, 12), (150, 3)])
def test_false_alarms_after_training_on_incomplete_rows(columns, k, share):
    draw = population(columns, 3)
    result = analyze(draw(1000, share), k=k, scale="std")
    assert len(result.outliers) < 20
    for new_share in (0, 0.4):
        found = check(result, draw(4000, new_share))
        assert 0.003 < len(found.outliers) / found.rows < 0.02


def test_an_incomplete_row_is_judged_on_the_cells_that_it_has():
    draw = population(12, 2, noise=0.2)
    result = analyze(named(draw(2000)), k=2, scale="none")
    new = named(draw(3000))
    new.iloc[:, 6:] = np.nan
    found = check(result, new)
    assert len(found.outliers) / found.rows == pytest.approx(0.01, abs=0.005)
    assert any("empty in every row: 'v6'" in note for note in found.notes)
    outliers = check(result, new.assign(v2=new.v2 + 2)).outliers
    assert len(outliers) > 2900
    assert {name for each in outliers for name in each["variables"]} <= {*new.columns[:6]}


def test_rows_with_too_few_cells_cannot_be_checked(tmp_path):
    frame = named(population(8, 2)(300)).rename(index="r{}".format)
    frame.to_csv(tmp_path / "old.csv", index_label="name")
    analyze(tmp_path / "old.csv", model=tmp_path / "m.pca")
    new = frame.iloc[:3] * 0

    def run(rows, *options):
        rows.to_csv(tmp_path / "new.csv", index_label="name")
        names = [str(tmp_path / name) for name in ("m.pca", "new.csv")]
        return CliRunner().invoke(main, ["check", *names, *options])

    assert run(new).exit_code == 0
    new.iloc[1:, 1:] = np.nan
    for rows, checked in ((new, 1), (new[1:], 0)):
        text, found = run(rows), json.loads(run(rows, "--json").stdout)
        assert text.exit_code == 3
        assert "cannot be checked" in text.stdout
        assert "'v7'" in text.stdout
        assert ("No row is an outlier" in text.stdout) == bool(checked)
        assert found["rows"] == checked
        assert [each["id"] for each in found["unchecked"]] == ["r1", "r2"]
        assert found["empty_columns"] == list(frame.columns[1:])


def test_seldom_known_noise_does_not_lead_a_wide_table():
    named_noise = 0
    for seed in range(5):
        random = np.random.default_rng(seed)
        table = 0.6 * random.standard_normal((60, 1)) + random.standard_normal((60, 500))
        table[:, :100] = holed(random.standard_normal((60, 100)), 0.85, random)
        names = [f"{'noise' if at < 100 else 'real'}{at}" for at in range(500)]
        lines = analyze(pd.DataFrame(table, columns=names), k=1).explain().splitlines()
        named_noise += "noise" in next(line for line in lines if line.startswith("PC1"))
    assert named_noise == 0


def test_tiny_tables_and_scarce_noise():
    for seed in range(30):
        table = holed(population(3, 1, seed=seed)(6), 0.3, np.random.default_rng(seed))
        table[:2] = np.nan_to_num(table[:2], nan=seed)
        assert np.isfinite(analyze(named(table)).variances).all()
    for seed in range(4):
        noise = population(20, 0, seed=seed + 1)(100, 0.5)
        assert PCA("mle", missing="impute").fit(noise).n_components_ == 1
        assert PCA("cv", missing="impute").fit(noise).n_components_ == 0
