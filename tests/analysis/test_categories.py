"""FAMD, MCA and CA through `analyze`, `check` and the command."""

import json

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from decisions import columns_decided, decided
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from oracle import EXAMPLES, ROOT
from random_categories import assert_exact

from eigenlens import CA, FAMD, MCA, analyze, check, load
from eigenlens.cli.main import main
from eigenlens.errors import InputError

PENGUINS, TEA = (pd.read_csv(EXAMPLES / f"{name}.csv") for name in ("penguins", "tea"))
CHILDREN = pd.read_csv(EXAMPLES / "children.csv", index_col="name")
CASES = {"penguins": ("famd", PENGUINS), "tea": ("mca", TEA), "children": ("ca", CHILDREN)}


def factominer(name):
    return json.loads((ROOT / "tests" / "files" / "factominer" / f"{name}.json").read_text())


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize("in_parts", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_the_command_gives_factominers_results(name, in_parts, shrink, tmp_path):
    if in_parts:
        shrink("file blocks", "whole files")
    (method, frame), expected, path = CASES[name], factominer(name), EXAMPLES / f"{name}.csv"
    k, model, scores = len(expected["scores"][0]), tmp_path / "m.pca", tmp_path / "s.csv"
    options = ("--method", method, "-k", k, "--json", "--model", model, "--scores", scores)
    found = json.loads(run("analyze", path, *options).stdout)
    assert (found["method"], found["rows"]) == (method, len(frame))
    count = len(expected["variances"])
    assert_allclose(found["variances"][:count], expected["variances"], rtol=1e-10)
    for key in ("level_scores", "level_coordinates", "level_contributions", "column_coordinates"):
        if key in expected:
            assert_allclose(np.abs(found[key]), np.abs(expected[key]), atol=1e-10)
    written = pd.read_csv(scores).filter(regex=r"^PC\d")
    assert_exact(load(model), frame, written)
    assert run("transform", model, path, "-o", tmp_path / "t.csv").exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "t.csv"), pd.read_csv(scores))
    for command, output in (("reconstruct", (path, "-o", "r.csv")), ("export", ("-o", "m.onnx"))):
        refused = run(command, model, *output[:-1], tmp_path / output[-1])
        assert refused.exit_code == 1
        assert "failed with" not in refused.output


@pytest.mark.parametrize(
    ("frame", "options", "method", "categories"),
    [
        (PENGUINS, {}, "pca", []),
        (PENGUINS, {"include": "sex"}, "famd", ["species", "island", "sex"]),
        (PENGUINS, {"method": "famd", "label": "species"}, "famd", ["island", "sex"]),
        (PENGUINS.iloc[:, :3], {}, "famd", ["species", "island"]),
        (PENGUINS.iloc[:, :3], {"scale": "none"}, "pca", []),
        (
            PENGUINS.iloc[:, 2:6].assign(big=PENGUINS.body_mass_g > 4e3),
            {"include": "big"},
            "pca",
            [],
        ),
        (PENGUINS.iloc[:, 2:6].assign(q=np.arange(333) % 3), {"categorical": "q"}, "famd", ["q"]),
        (TEA.iloc[:, :2], {}, "mca", ["breakfast", "tea.time"]),
        (
            PENGUINS.iloc[:, 1:3].assign(q=np.arange(333) % 3),
            {"method": "mca"},
            "mca",
            ["island", "q"],
        ),
    ],
)
def test_the_method_and_its_categories(frame, options, method, categories):
    result = analyze(frame, **options)
    assert (result.method, columns_decided(result, "levels")) == (method, categories)


def test_ids_dates_and_free_text_stay_labels():
    rows = np.arange(len(PENGUINS))
    frame = PENGUINS.assign(
        tag=[f"bird {row}" for row in rows],
        nest_id=[f"n{row // 9}" for row in rows],
        seen=[f"2009-11-{row % 9 + 1:02}" for row in rows],
        note=[f"remark {row}" if row % 2 else "none" for row in rows],
        sex=(PENGUINS.sex == "male") + 1,  # a code for a class
    )
    result = analyze(frame, method="famd", k=5)
    assert columns_decided(result, "labels") == ["nest_id", "seen", "note"]
    assert_allclose(result.variances[:5], factominer("penguins")["variances"], rtol=1e-10)


def test_a_cross_tables_margins_are_left_out(tmp_path):
    table = CHILDREN.assign(Total=CHILDREN.sum(axis=1))
    table.loc["Total"] = table.sum()
    table.to_csv(path := tmp_path / "table.csv")
    expected = factominer("children")["variances"]
    assert_allclose(analyze(path, method="ca").variances, expected, rtol=1e-10)
    turned = analyze(CHILDREN, method="ca", transpose=True)
    assert_allclose(turned.variances, expected, rtol=1e-10)
    assert_allclose(turned.table("row_contributions").sum(), 100)


@pytest.mark.parametrize("container", ["frames", "stream", "dask", "array", "large"])
def test_containers(container, shrink):
    codes = TEA.apply(lambda column: pd.factorize(column)[0])
    blocks = [TEA[:100], TEA[100:]]
    if container == "large":
        shrink("whole indicator columns")
    data = {
        "frames": blocks,
        "stream": iter(blocks),
        "dask": dask.dataframe.from_pandas(TEA, npartitions=3),
        "array": codes.to_numpy(),
        "large": TEA,
    }[container]
    result = analyze(data, method="mca")
    assert_allclose(result.variances, factominer("tea")["variances"], rtol=1e-10)
    assert result.k == 2  # above (1 + √(27 / 300))² / 18
    assert "PC1" in str(result)
    if container != "stream":
        assert_allclose(np.abs(result.scores), np.abs(MCA(2).fit_transform(TEA)), atol=1e-10)


@pytest.mark.parametrize("method", ["famd", "ca"])
def test_too_many_components_to_find_them_all(method, monkeypatch):
    monkeypatch.setattr("eigenlens.model.categorical.ONE_PASS_COLUMNS", 1)
    monkeypatch.setattr("eigenlens.analysis.categories.CAP", 2)
    name = "penguins" if method == "famd" else "children"
    result = analyze(CASES[name][1], method=method)
    assert_allclose(result.variances, factominer(name)["variances"][:2], rtol=1e-8)
    assert ("cap" in str(result)) == (method == "famd")  # one of CA's two is noise


def test_weights_supplementary_rows_and_metadata():
    weights = np.arange(len(PENGUINS)) % 3 + 1.0
    frame = PENGUINS.assign(w=weights, bird=[f"b{row}" for row in PENGUINS.index])
    sheet = pd.DataFrame({"bird": frame.bird, "kind": frame.species})[::-1]
    result = analyze(frame, method="famd", weight="w", supplementary_rows="1-50", metadata=sheet)
    assert_exact(result.pca, PENGUINS, result.scores, weights * (PENGUINS.index >= 50))
    eta2 = result.table("label_eta2")
    assert eta2.index.tolist() == ["kind"]
    assert_allclose(eta2.loc["kind"], result.table("associations").loc["species"], atol=1e-10)


def test_sentences_speak_of_variables_and_levels():
    first = analyze(PENGUINS, method="famd").findings[0]
    high, low = first.split(" with ", 1)
    assert "species = Gentoo" in high
    assert "species = Adelie" in low
    assert "species (η² = 0.93)" in low
    assert "χ² = 98.8 on 52" in analyze(CHILDREN, method="ca").findings[0]
    assert "61.4% by Greenacre" in analyze(TEA).findings[0]


def test_a_level_that_claims_a_component_is_named():
    frame = TEA.copy()
    frame.loc[:2, ["Tea", "How", "how", "price"]] = "odd"
    assert any("claimed by" in each and "= odd (1.0%)" in each for each in analyze(frame).findings)
    frame.loc[:2, ["Tea", "How", "how", "price"]] = None
    assert any(each.startswith("Missing values contribute") for each in analyze(frame).findings)
    assert not any("claimed" in each or "Missing" in each for each in analyze(TEA).findings)


def test_unrelated_categories_have_no_structure():
    frame = pd.DataFrame(np.random.default_rng(0).choice([*"abc"], (500, 12))).add_prefix("q")
    assert "no structure" in analyze(frame).findings[0]


@pytest.mark.parametrize("in_parts", [False, True])
def test_missing_cells(in_parts, shrink, tmp_path):
    if in_parts:
        shrink("file blocks", "whole files")
    holed = PENGUINS.copy()
    holed.loc[::9, "sex"], holed.loc[1::7, "bill_depth_mm"] = None, np.nan
    holed.to_csv(path := tmp_path / "holed.csv", index=False, na_rep="-999")
    result = analyze(path, method="famd", na=-999)
    assert_exact(result.pca, holed, result.scores)
    assert (result.imputed, columns_decided(result, "missing level")) == (
        {"bill_depth_mm": 48},
        ["sex"],
    )
    holed.to_csv(path, index=False, na_rep="NA")
    result = analyze(path, method="famd", missing="drop")
    complete = holed.notna().all(axis=1)
    assert_exact(result.pca, holed.dropna(), result.scores[complete])
    assert np.isnan(result.scores[~complete]).all()
    assert decided(result, "missing")
    assert check(result, holed[::63]).empty_columns == ["sex"]
    with pytest.raises(InputError, match="Data row 1 of column 'sex'"):
        analyze(path, method="famd", missing="error")


def test_check_names_variables_and_unseen_levels(tmp_path):
    birds = PENGUINS[:3].copy()
    birds.loc[1, "species"], birds.loc[2, "island"] = "Gentoo", "Anvers"
    analyze(PENGUINS, method="famd", k=4, model=tmp_path / "m.pca")
    for model in (tmp_path / "m.pca", FAMD(4).fit(PENGUINS)):
        found = check(model, birds)
        assert (found.rows, found.outliers[0]["row"]) == (3, 2)
        assert found.outliers[0]["variables"][0] == "species"
        assert any("island=Anvers" in note for note in found.notes)


def test_the_maps_show_the_estimators_coordinates():
    def drawn(result, figure):
        ax = getattr(result.plot, figure)(ax=Figure().add_subplot())
        points = np.vstack([each.get_offsets() for each in ax.collections])
        return np.sort(points, axis=0)

    famd, mca, ca = FAMD(2).fit(PENGUINS), MCA(2).fit(TEA), CA(2).fit(CHILDREN)
    birds = analyze(PENGUINS, method="famd")
    both = np.vstack([ca.column_coordinates_.T, ca.transform(CHILDREN)])
    for found, expected in (
        (drawn(birds, "levels"), famd.level_scores_.T),
        (drawn(birds, "variables"), famd.associations_.T),
        (drawn(analyze(TEA), "levels"), mca.level_coordinates_.T),
        (drawn(analyze(CHILDREN, method="ca"), "levels"), both),
    ):
        assert_allclose(found, np.sort(expected, axis=0), atol=1e-10)
    assert_allclose(birds.plot._scene.colouring("body_mass_g").values, PENGUINS.body_mass_g)
    with pytest.raises(InputError, match="famd"):
        analyze(PENGUINS).plot.levels()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "k"), [("penguins", 1), ("tea", 2), ("children", 2)])
def test_every_output_is_written(name, k, tmp_path):
    method, frame = CASES[name]
    outputs = {"tables": tmp_path / "t", "plots": tmp_path / "p", "report": tmp_path / "r.html"}
    analyze(frame.rename(columns={frame.columns[0]: "<b>$x_$"}), method=method, k=k, **outputs)
    page = outputs["report"].read_text("utf-8")
    assert 'alt="The map of the levels"' in page
    assert "<b>$x_$" not in page
    assert "Principal component analysis was run" not in page
    assert (tmp_path / "p" / "levels.png").exists()
    table = "column_coordinates" if method == "ca" else "level_coordinates"
    assert list(pd.read_csv(tmp_path / "t" / f"{table}.csv"))[1:] == ["PC1", "PC2"][:k]


@pytest.mark.parametrize(
    ("frame", "options", "said"),
    [
        (PENGUINS, {"method": "fa"}, "not one of"),
        (PENGUINS, {"method": "famd", "robust": True}, 'robust=.*method="famd"'),
        (PENGUINS, {"categorical": "sex", "scale": "none"}, "scale=.*categorical="),
        (PENGUINS, {"method": "pca", "include": "sex"}, "'sex' holds categories"),
        (PENGUINS, {"method": "famd", "k": "cv"}, "does not suit FAMD"),
        (PENGUINS, {"method": "famd", "k": 10}, "k=10.*at most 9"),
        (PENGUINS.iloc[:, 2:4], {"method": "mca"}, "No column holds categories"),
        (CHILDREN.mask(CHILDREN == 53), {"method": "ca"}, "Data row 2 of column.*write 0"),
    ],
)
def test_bad_options_are_explained(frame, options, said):
    with pytest.raises(InputError, match=said):
        analyze(frame, **options)


@pytest.mark.parametrize("complete", [0, 1])
@pytest.mark.parametrize("estimator", [FAMD, MCA])
def test_fewer_than_two_complete_rows_are_refused(estimator, complete):
    first = "p" if complete else None
    frame = pd.DataFrame({"a": [*"xyxy"], "b": ["u", "v", None, None], "c": [first, None, *"pq"]})
    said = f"Only {complete} of the 4 rows have no missing value"
    with pytest.raises(InputError, match=said):
        estimator(missing="drop").fit(frame)
    with pytest.raises(InputError, match=said):
        analyze(frame, method=estimator.__name__.lower(), missing="drop")
    with pytest.raises(InputError, match="missing value"):
        estimator(missing="drop").fit([frame[:2], frame[2:]])


@pytest.mark.parametrize("estimator", [FAMD, MCA])
def test_a_part_whose_text_column_is_all_none_is_not_taken_for_lists(estimator):
    columns = {"a": [*"xyxyyxxy"], "b": [*"uuvvuvwu"], "c": [None, None, *"pqqppq"]}
    frame = pd.DataFrame(columns, dtype=object)
    in_parts = estimator(2, missing="drop").fit([frame[:2], frame[2:]])
    assert_allclose(in_parts.explained_variance_, estimator(2).fit(frame[2:]).explained_variance_)
