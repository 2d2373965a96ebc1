"""Pictures in, and pictures out."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from PIL import Image

from eigenlens import PCA, EigenlensError, analyze, load
from eigenlens.cli.main import main


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, status=0):
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code == status, result.stderr
    return result


def made(*shape, dtype="u1"):
    """Twelve mixtures of two patterns, with whole values."""
    random = np.random.default_rng(0)
    mixed = np.tensordot(
        random.integers(10, size=(12, 2)), random.integers(12, size=(2, *shape)), 1
    )
    return (mixed * (250 if dtype == "u2" else 1)).astype(dtype)


def saved(pictures, tmp_path):
    names = [f"{'ab'[at // 6]}/p{at}.png" for at in range(len(pictures))]
    for name, picture in zip(names, pictures, strict=True):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(tmp_path / "in" / name)
    return names


@pytest.mark.parametrize("in_parts", [False, True])
@pytest.mark.parametrize("pictures", [made(6, 9), made(6, 9, 3), made(6, 9, dtype="u2")])
def test_a_folder_goes_there_and_back(tmp_path, shrink, pictures, in_parts):
    if in_parts:
        shrink("whole picture folders")
    names = saved(pictures, tmp_path)
    found = json.loads(run("analyze in -k 2 --model m.pca --scores s.csv --json").stdout)
    rows = pictures.reshape(12, -1).astype(float)
    assert_allclose(found["variances"][:2], np.linalg.eigvalsh(np.cov(rows.T))[:-3:-1])
    assert set(found["labels"]["folder"]["scores"]) == {"a", "b"}
    assert pl.read_csv("s.csv")["file"].to_list() == names
    for given, out in (("in", "from-rows"), ("s.csv", "from-scores/")):
        run(f"reconstruct m.pca {given} -o {out}")
        assert np.array_equal(
            [Image.open(tmp_path / out / name).copy() for name in names], pictures
        )
    assert "is in use" in run("reconstruct m.pca in -o in", 1).stderr


@pytest.mark.slow
def test_an_array_of_pictures(tmp_path):
    pictures = made(8, 5, 3) / 255
    np.save("x.npy", pictures)
    result = analyze(pictures, k=2, model="m.pca", report="r.html", plots="figures")
    assert_allclose(load("m.pca").transform(pictures), result.scores)
    assert (tmp_path / "figures" / "images.png").exists()
    page = (tmp_path / "r.html").read_text("utf-8")
    assert page.count('<img src="data:image/png') >= 2 + 2 * 4
    assert "the same reconstructed from 2 components" in page
    run("reconstruct m.pca x.npy -o y.npy")
    assert_allclose(np.load("y.npy"), pictures, atol=1e-12)
    run("reconstruct m.pca x.npy -o out")
    assert np.array_equal(Image.open("out/000003.png").copy(), made(8, 5, 3)[2])
    with pytest.raises(EigenlensError, match="takes 8 x 5 x 3 pictures"):
        result.pca.transform(pictures.transpose(0, 2, 1, 3))


def test_pictures_are_read_as_a_viewer_shows_them(tmp_path):
    pictures = made(6, 9, 3)
    pictures[1], pictures[2] = 255, pictures[2, :, :, :1]
    saved(pictures, tmp_path)
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(np.rot90(pictures[0])).save("in/a/p0.png", exif=turned)
    Image.new("RGBA", (9, 6), (0, 0, 0, 0)).save("in/a/p1.png")
    Image.fromarray(pictures[2, :, :, 0]).save("in/a/p2.png")
    (tmp_path / "in/a/p3.png").unlink()
    Image.fromarray(pictures[3]).save("in/a/p3.BMP")
    assert_allclose(PCA(1).fit("in").mean_, pictures.mean(axis=0).ravel())


def test_a_faulty_picture_is_named_and_nothing_is_left(tmp_path):
    saved(made(6, 9), tmp_path)
    run("analyze in -k 2 --model m.pca")
    Image.new("L", (6, 9)).save("in/b/p7.png")
    assert "'in/b/p7.png': It is 6 wide and 9 high" in run("analyze in", 1).stderr
    (tmp_path / "in/b/p7.png").write_bytes((tmp_path / "in/b/p6.png").read_bytes()[:60])
    assert "not a whole picture" in run("reconstruct m.pca in -o out", 1).stderr
    assert {path.name for path in tmp_path.iterdir()} == {"in", "m.pca"}


def test_names_in_a_scores_file_stay_inside_the_folder(tmp_path):
    analyze(made(6, 9), k=1, model="m.pca")
    (tmp_path / "s.csv").write_text("file,PC1\n../up.png,1\n/root.png,2\nx.jpg,3\nX.png,4\n")
    run("reconstruct m.pca s.csv -o out")
    written = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.png"))
    assert written == ["out/X-4.png", "out/_/up.png", "out/root.png", "out/x.png"]


def test_figures_beside_a_table_are_not_data(tmp_path):
    saved(made(6, 9), tmp_path)
    (tmp_path / "in" / "t.csv").write_text("a,b\n1,2\n2,5\n4,4\n")
    assert analyze("in").columns == ["a", "b"]
