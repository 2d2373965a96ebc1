"""Columns and rows that annotate a table are set aside, and those that measure are not."""

import numpy as np
import pandas as pd
import pytest
from decisions import columns_decided, decided
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

from eigenlens import analyze

RNG = np.random.default_rng(3)
X = RNG.gamma(4, size=(60, 8)).round(3)
TABLE = pd.DataFrame(X).add_prefix("s")
GENES = [f"g{at}" for at in range(60)]
CODES = RNG.integers(0, 3, 60)


def test_target_of_iris_is_a_label():
    result = analyze(load_iris(as_frame=True).frame)
    assert (len(result.columns), columns_decided(result, "classes")) == (4, ["target"])
    assert "separates the groups of target" in result.explain()


@pytest.mark.parametrize("name", ["class", "Batch", "year", "age_group", "CellType", "y"])
def test_few_whole_numbers_under_the_name_of_a_class(name):
    table = TABLE.assign(**{name: CODES + 2007 * (name == "year")})
    assert analyze(table).columns == list(TABLE)
    assert analyze(table, include=name).columns == list(table)


@pytest.mark.parametrize(
    "columns",
    [
        {"target": RNG.normal(size=60)},
        {"target": RNG.permutation(600)[:60]},
        {"visits_per_year": CODES},
        {"number of species": CODES},
        {"x": CODES[::-1], "y": CODES},
        {"dose": np.arange(60) / 2},
    ],
)
def test_measurements_with_such_names_stay(columns):
    table = pd.DataFrame(columns).join(TABLE)
    assert analyze(table).columns == list(table)


LONG = pd.DataFrame(np.random.default_rng(4).gamma(4, size=(120, 3))).add_prefix("s")
SHUFFLED = np.random.default_rng(4).permutation(120)


def in_both_forms(table):
    return table, [table[:1], table[1:33], table[33:]]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("index", np.tile(np.arange(1, 31), 4)),
        ("Run", np.r_[0:50, 0:30, 0:40]),
        ("county", np.repeat(2 * SHUFFLED[:20] + 1, [5, 7] * 10)),
        ("firm", np.tile(np.arange(100, 220, 3), 3)),
        ("school", np.repeat(np.arange(40), 3)),
        ("townid", np.where(SHUFFLED < 5, np.nan, np.repeat(np.arange(10), 12))),
        ("PID", 526301100 + 10 * SHUFFLED),
    ],
)
def test_counters_units_and_keys_are_set_aside(name, cells):
    table = LONG.assign(**{name: cells})
    expected = np.linalg.eigvalsh(LONG.corr())[::-1]
    for data in in_both_forms(table):
        result = analyze(data, k=3, scale="std")
        assert_allclose(result.variances, expected)
        assert columns_decided(result, "codes") == [name]
        assert columns_decided(result, "id") == [name] * (name == "PID")
        assert analyze(data, include=name).columns == list(table)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("index", np.tile(np.arange(100, 130), 4)),
        ("index", SHUFFLED + 1),
        ("days", np.tile(np.arange(10), 12)),
        ("county", SHUFFLED),
        ("state", np.repeat(SHUFFLED[:30] % 7, 4)),
        ("state", np.repeat(np.arange(20) / 4, 6)),
        ("school", np.repeat(np.arange(6, 18), 10)),
        ("acid", np.repeat(np.arange(10), 12)),
        ("paid", 526301100 + 10 * SHUFFLED),
        ("PID", SHUFFLED % 7),
    ],
)
def test_measurements_that_resemble_them_stay(name, cells):
    table = LONG.assign(**{name: cells})
    for data in in_both_forms(table):
        assert analyze(data).columns == list(table)


def test_few_whole_numbers_under_another_name_are_pointed_out():
    assert columns_decided(analyze(TABLE.assign(gears=CODES)), "few") == ["gears"]
    assert not decided(analyze(pd.DataFrame(RNG.integers(1, 6, (80, 6))).add_prefix("q")), "few")


def test_columns_that_are_all_nan_in_a_frame_are_empty():
    assert columns_decided(analyze(TABLE.assign(land=np.nan)), "empty") == ["land"]


def transposed(tmp_path, table, top=(), **options):
    header, *rows = table.to_csv(index=False).splitlines()
    (tmp_path / "t.csv").write_text("\n".join([header, *top, *rows]))
    result = analyze(tmp_path / "t.csv", transpose=True, k=2, **options)
    assert result.rows == 8
    assert_allclose(result.pca.mean_[-60:], X.mean(axis=1))
    return result


def test_gene_annotations_are_no_samples(tmp_path):
    start = RNG.integers(1000, 9000, 60)
    notes = {
        "Geneid": GENES,
        "Chr": [*[1] * 59, "X"],
        "Start": [*start[1:], "5;70"],
        "Length": start,
    }
    result = transposed(tmp_path, pd.DataFrame(notes).join(TABLE))
    assert columns_decided(result, "annotations") == ["Chr", "Start", "Length"]
    assert columns_decided(result, "examples") == list(TABLE)


def test_repeated_name_is_numbered(tmp_path):
    result = transposed(tmp_path, pd.DataFrame({"gene": [*GENES[:59], "g3"]}).join(TABLE))
    assert result.columns == [*GENES[:59], "g3 (2)"]


@pytest.mark.parametrize("name", ["Wavelength (nm)", "cm-1", "x"])
@pytest.mark.parametrize("axis", [np.linspace(950, 1650, 60).round(2), np.arange(4000, 3760, -4)])
def test_wavelengths_name_the_columns(tmp_path, name, axis):
    table = pd.DataFrame({name: axis}).join(TABLE)
    assert list(map(float, transposed(tmp_path, table).columns)) == list(axis)
    upright = analyze(tmp_path / "t.csv")
    assert (upright.columns, columns_decided(upright, "id")) == (list(TABLE), [name])
    assert "transpose=True" in upright.findings[0]


@pytest.mark.parametrize("order", [1, -1])
def test_rows_of_codes_and_words_are_labels(tmp_path, order):
    table = pd.DataFrame({"gene": GENES}).join(TABLE)
    top = ["stage,1,0,2,1,0,2,1,1", "clinic," + ",".join("NS" * 4)][::order]
    assert {*columns_decided(transposed(tmp_path, table, top), "labels")} == {"stage", "clinic"}
    assert transposed(tmp_path, table, top, include="stage").columns == ["stage", *GENES]
    assert transposed(tmp_path, table, ["age," + "4.5," * 7 + "1"], label="age").columns == GENES
