"""A folder of tables and figures holds one run's files, and loses nothing of the user's."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from eigenlens import EigenlensError, analyze

X = np.random.default_rng(0).normal(size=(30, 3))
MANIFEST = ".eigenlens.json"


@pytest.fixture(autouse=True)
def _one_quick_figure(monkeypatch, tmp_path):
    from eigenlens.present.plots import plotter

    figures = plotter.figures
    monkeypatch.setattr(plotter, "figures", lambda scene: {"scree": figures(scene)["scree"]})
    monkeypatch.chdir(tmp_path)


def contents(folder="."):
    return {str(path): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def names(folder):
    return {path.name for path in Path(folder).iterdir()}


def test_only_unchanged_files_of_earlier_runs_are_removed():
    analyze(X, k=2, rotate="varimax", bootstrap=20, tables="out", plots="out")
    assert {"scree.png", "rotated_scores.csv", "loading_intervals.csv"} <= names("out")
    Path("out/notes.csv").write_text("mine")
    Path("out/rotated_loadings.csv").write_text("edited")
    for _ in range(2):
        analyze(X, k=2, tables="out")
    analyze(X, k=2, tables="fresh")
    assert names("out") == names("fresh") | {"notes.csv", "rotated_loadings.csv"}
    assert Path("out/rotated_loadings.csv").read_text() == "edited"


def test_one_result_may_fill_a_folder_in_several_calls():
    result = analyze(X, tables="out")
    result.write_plots("out")
    result.write_tables("out")
    assert {"scree.png", "scores.csv"} <= names("out")
    analyze(X[1:], plots="out")
    assert names("out") == {"scree.png", MANIFEST}


def test_an_input_and_the_other_outputs_stay():
    analyze(X, k=2, rotate="varimax", tables="out")
    analyze("out/rotated_scores.csv", tables="out", scores="out/rotated_loadings.csv")
    assert {"rotated_scores.csv", "rotated_loadings.csv"} <= names("out")


@pytest.mark.parametrize("step", ["figure", "model", "rename"])
def test_a_failed_run_changes_nothing(step, monkeypatch):
    analyze(X, k=2, rotate="varimax", tables="out", scores="s.csv")
    before, replace = contents(), Path.replace

    def fail(*arguments, **_):
        if step == "rename" and Path(arguments[1]).name != "m.pca":
            return replace(*arguments)
        raise OSError(28, "No space left on device")

    places = {
        "figure": "matplotlib.figure.Figure.savefig",
        "model": "zipfile.ZipFile.writestr",
        "rename": "pathlib.Path.replace",
    }
    monkeypatch.setattr(places[step], fail)
    with pytest.raises(EigenlensError, match="No space"):
        analyze(X[1:], bootstrap=20, tables="out", plots="new/plots", scores="s.csv", model="m.pca")
    assert contents() == before


def test_an_edited_manifest_removes_nothing_else(tmp_path):
    analyze(X, k=2, rotate="varimax", tables="out")
    listed = json.loads(Path("out", MANIFEST).read_text())
    ours, digest = Path("out/rotated_scores.csv"), listed["rotated_scores.csv"]
    Path("out/deeper").mkdir()
    copies = ["../rotated_scores.csv", "deeper/rotated_scores.csv", "copy.csv", "summed.csv"]
    for name in copies:
        Path("out", name).write_bytes(ours.read_bytes())
    listed |= dict.fromkeys([*copies, str(tmp_path / ours.name), "deeper", "..", ""], digest)
    listed["summed.csv"] = hashlib.sha256(ours.read_bytes()).hexdigest()
    Path("out", MANIFEST).write_text(json.dumps(listed | {"rotated_loadings.csv": None}))
    ours.unlink()
    ours.symlink_to(tmp_path / ours.name)
    before = contents().keys()
    analyze(X, k=2, tables="out")
    assert contents().keys() == before


@pytest.mark.parametrize("text", [b"", b"[1]", b"\xff", b"[" * 10**5], ids=len)
def test_a_damaged_manifest_lists_nothing(text):
    analyze(X, k=2, rotate="varimax", tables="out")
    Path("out", MANIFEST).write_bytes(text)
    analyze(X, k=2, tables="out")
    assert "rotated_scores.csv" in names("out")


def test_a_manifest_is_never_written_through_a_link():
    Path("out").mkdir()
    Path("mine").write_text("mine")
    Path("out", MANIFEST).symlink_to("../mine")
    with pytest.raises(EigenlensError, match="is a link"):
        analyze(X, tables="out")
    assert (Path("mine").read_text(), names("out")) == ("mine", {MANIFEST})
