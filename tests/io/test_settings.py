"""Settings above a narrow table give the clean file's result, or an error that names them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from eigenlens import EigenlensError, analyze

X = np.random.default_rng(3).uniform(1, 9, (30, 3)).round(3)
NAMES = ["wavelength", "absorbance", "error"]
SETTINGS = {
    "date": ["Sample,ABC", "Date,2020-01-01"],
    "count": ["Sample,ABC", "Scans,32"],
    "count first": ["Scans,32", "Sample,ABC"],
    "numbers": [f"Gain {at},{at}.5" for at in range(12)],
    "empty value": ["Sample,ABC", "Date,1.2.2020", "Comment,"],
    "sections": ["[Header]", "Sample,ABC", "Scans,32", "[Data]"],
}


@pytest.fixture
def read(tmp_path):
    def read(above, cells=X[:, :2], **options):
        lines = [*above, *(",".join(map(str, row)) for row in cells)]
        padded = (line + "," * (cells.shape[1] - 1 - line.count(",")) for line in lines)
        (tmp_path / "t.csv").write_text("\n".join(padded))
        return analyze(tmp_path / "t.csv", **options)

    return read


@pytest.mark.parametrize("units", [[], ["nm,AU"]])
@pytest.mark.parametrize("shape", [(30, 2), (4, 2), (30, 3)])
@pytest.mark.parametrize("kind", SETTINGS)
def test_settings_as_wide_as_the_table_are_skipped(read, kind, shape, units):
    cells, names = X[: shape[0], : shape[1]], NAMES[: shape[1]]
    result = read([*SETTINGS[kind], ",".join(names), *units], cells)
    assert (result.rows, result.columns) == (len(cells), names)
    assert_allclose(result.pca.mean_, cells.mean(axis=0))


@pytest.mark.parametrize("kind", ["date", "numbers"])
def test_settings_above_two_columns_with_no_header(read, kind):
    result = read(SETTINGS[kind])
    assert (result.rows, result.columns) == (30, ["column 1", "column 2"])


@pytest.mark.parametrize("units", ["nm,AU", "(s),(counts)", "cm-1,%T", "°C,-", "mg/L,a.u."])
def test_units_below_two_names_are_no_header(read, units):
    assert read(["dose,signal", units]).columns == ["dose", "signal"]


def test_two_lines_of_words_are_ambiguous_and_the_advice_works(read):
    above = ["A study", "", "Sample,ABC", "dose,signal"]
    with pytest.raises(EigenlensError, match=r"settings.*skip=3 or header_rows=2"):
        read(above)
    for options, names in (({"skip": 3}, "dose,signal"), ({"header_rows": 2}, "Sample,ABC")):
        result = read(above, **options)
        assert result.columns == names.split(",")
        assert_allclose(result.pca.mean_, X[:, :2].mean(axis=0))


def test_first_rows_of_missing_values_are_no_settings(read):
    assert read(["dose,signal", "NA,3", "4,NA"]).rows == 32
    groups = np.c_[["a", "b"] * 15, X[:, 0]]
    assert read(["group,signal", "a,NA"], groups).columns[0] == "signal"


def test_advice_on_settings_of_three_cells_works(read):
    above = ["Range,400,500", "Gain,1.5,2", ",".join(NAMES)]
    with pytest.raises(EigenlensError, match=r"'Gain'.*setting above the table.*skip="):
        read(above, X)
    assert read(above, X, skip=2).columns == NAMES
