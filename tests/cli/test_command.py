"""The command, and the files that it writes."""

import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from oracle import EXAMPLES, aligned

from eigenlens.cli.main import main

ARRESTS = EXAMPLES / "usarrests.csv"


def run(*arguments):
    return CliRunner().invoke(main, ["analyze", *map(str, arguments)])


def test_usarrests_on_a_terminal_that_has_only_ascii():
    command = [sys.executable, "-m", "eigenlens", "analyze", ARRESTS]
    text = subprocess.check_output(
        command, env={**os.environ, "PYTHONIOENCODING": "ascii"}
    ).decode()
    for part in ("2.4802", "0.9898", "0.3566", "0.1734", "UrbanPop", "--scale none"):
        assert part in text


def test_json_is_one_object():
    found = json.loads(run(ARRESTS, "-k", "90%", "--json").stdout)
    assert (found["rows"], found["k"], found["scale"]) == (50, 3, "std")
    assert_allclose(found["variances"], [2.4802, 0.9898, 0.3566, 0.1734], atol=5e-5)
    for name in ("components", "loadings", "correlations", "contributions", "cos2"):
        assert np.shape(found[name]) == (3, 4)


def test_json_has_no_infinity(tmp_path):
    np.save(tmp_path / "x.npy", np.eye(3) * 1e200)
    assert json.loads(run(tmp_path / "x.npy", "--json").stdout)["variances"] == [None, None, 0]


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        ("csv", pl.read_csv),
        ("tsv", lambda path: pl.read_csv(path, separator="\t")),
        ("parquet", pl.read_parquet),
    ],
)
def test_scores_file(tmp_path, suffix, read):
    assert (
        run(ARRESTS, "-k", 2, "--scale", "none", "--scores", tmp_path / f"s.{suffix}").exit_code
        == 0
    )
    scores, table = read(tmp_path / f"s.{suffix}"), pl.read_csv(ARRESTS)
    assert scores.columns == ["name", "PC1", "PC2"]
    assert scores["name"].equals(table["name"])
    X = table.drop("name").to_numpy()
    left, singular_values, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    found = scores.drop("name").to_numpy().T
    assert_allclose(found, aligned((left * singular_values).T[:2], found))


def test_users_text_stays_text(tmp_path):
    (tmp_path / "t.csv").write_text(
        "code,=note,\x1b[31mx,[bold]y\n007,=1+1,1,2\n010,@cmd,3,1\n123,ok,2,7\n124,-5,2,2\n"
    )
    result = CliRunner().invoke(
        main, ["analyze", str(tmp_path / "t.csv"), "--scores", str(tmp_path / "s.csv")], color=True
    )
    assert "\x1b" not in result.output
    assert "[bold]y" in result.output
    scores = pl.read_csv(tmp_path / "s.csv", infer_schema=False)
    assert scores["code"].to_list() == ["007", "010", "123", "124"]
    assert scores["'=note"].to_list() == ["'=1+1", "'@cmd", "ok", "-5"]


def test_input_is_never_overwritten(tmp_path):
    (tmp_path / "t.csv").write_bytes(ARRESTS.read_bytes())
    (tmp_path / "link.csv").symlink_to(tmp_path / "t.csv")
    assert "is an input file" in run(tmp_path / "t.csv", "--scores", tmp_path / "link.csv").stderr
    assert (tmp_path / "t.csv").read_bytes() == ARRESTS.read_bytes()


def test_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(frame, file, **options):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "s.csv").write_text("old")
    monkeypatch.setattr(pl.DataFrame, "write_csv", fill_the_disk)
    assert "No space left" in run(ARRESTS, "--scores", tmp_path / "s.csv").stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.csv"], "No such file"),
        ([EXAMPLES], "not those of the first file"),
        ([ARRESTS, "-k", "9"], "at most 4"),
        ([ARRESTS, "-k", "lots"], "give a count"),
        ([ARRESTS, "--scores", "s.doc"], "end its name with"),
        ([ARRESTS, "--scores", "no/such/s.csv"], "folder does not exist"),
    ],
)
def test_errors_are_a_sentence_and_a_status(arguments, message):
    result = run(*arguments)
    assert (result.exit_code in (1, 2), result.stdout) == (True, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr
