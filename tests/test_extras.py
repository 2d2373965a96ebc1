"""A feature whose extra is missing names it. Those of Dask, `evaluate` and `export` have their own
tests, and `.ci/installed` tries all of them where the packages are truly absent."""

import sys

import h5py
import pytest
from click.testing import CliRunner
from oracle import EXAMPLES, known

from eigenlens import PCA, Scaler
from eigenlens.cli.main import main
from eigenlens.errors import MissingExtraError


def test_hdf5(monkeypatch, tmp_path):
    path = tmp_path / "t.h5"
    with h5py.File(path, "w") as file:
        file["X"] = known()
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(MissingExtraError, match=r"eigenlens\[hdf5\]"):
        PCA().fit(path)
    result = CliRunner().invoke(main, ["analyze", str(path)])
    assert result.exit_code == 1
    assert "needs eigenlens[hdf5]" in result.stderr


def test_evaluate_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    result = CliRunner().invoke(main, ["evaluate", str(EXAMPLES / "iris.csv"), "--target=Species"])
    assert result.exit_code == 1
    assert "needs eigenlens[learn]" in result.stderr


def test_metadata_routing(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.utils.metadata_routing", None)
    with pytest.raises(MissingExtraError, match=r"eigenlens\[learn\]"):
        PCA().set_fit_request(sample_weight=True)


@pytest.mark.parametrize("kind", [PCA, Scaler])
def test_pandas_output(monkeypatch, kind):
    fitted = kind().set_output(transform="pandas").fit(known())
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(MissingExtraError, match=r"eigenlens\[pandas\]"):
        fitted.transform(known())
