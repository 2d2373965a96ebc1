"""Files as people save them give the result of a clean one, or a message that names the cause."""

import csv
import gzip
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from decisions import columns_decided, decided, options_decided
from numpy.testing import assert_allclose

from eigenlens import PCA, EigenlensError, analyze

CLEAN = """city,people,income,rate
Zürich,421878,7820.5,-0.25
Málaga,578460,1980.5,4.5
Köln,1084831,3850,3.75
Oslo,709037,5300.1,4.25
Lima,9751717,620.9,6
Perth,2100000,4400.75,1.5
"""
VALUES = np.array([line.split(",")[1:] for line in CLEAN.splitlines()[1:]], float)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def grouped(text, mark):
    return re.sub(r"(?<=\d)(?=(\d{3})+\b)", mark, text)


@pytest.fixture
def read(tmp_path):
    def run(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return analyze(path, scale="none", k=1, **options)

    return run


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "aligned-with-spaces-in-names": CLEAN.replace(",", "  ").replace("Lima", "La Paz"),
    "aligned-with-decimal-commas": EUROPEAN.replace(";", " "),
    "accounting": CLEAN.replace("-0.25", "$ (0.25)"),
    "trailing-minus": EUROPEAN.replace("-0,25", "0,25-"),
    "title-with-numbers": "Run,5,,\nYear,2024,,\n,,,\n" + CLEAN,
    "two-row-header": ",Size,,Money\n" + CLEAN,
    "padded": CLEAN.replace(",", " , "),
    "quoted-and-padded": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN).replace(",", ", "),
    "decimal-commas": EUROPEAN,
    "thousands-points": grouped(EUROPEAN, "."),
    "thousands-spaces": grouped(EUROPEAN, "\xa0"),
    "thousands-commas": grouped(CLEAN.replace(",", "\t"), ","),
    "sep-line": "sep=;\n" + EUROPEAN,
    "signs": re.sub(r"(?m)(?<=\d)$", "%", CLEAN.replace("-", "−").replace(",7820", ",$7820")),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16-with-no-mark": CLEAN.encode("utf-16-le"),
    "gzipped": gzip.compress(CLEAN.encode()),
    "windows": CLEAN.encode("cp1252"),
    "title": "Cities, by size\n\n" + CLEAN,
    "padded-title": "Cities,,,\n,,,\n" + CLEAN,
    "notes": CLEAN + "\nSource: a survey\n",
    "empty-rows": "\n" + CLEAN.replace("\nOslo", "\n\n,,,\nOslo"),
    "empty-column": CLEAN.replace("\n", ",\n"),
    "trailing-commas": CLEAN.replace("\n", ",\n").replace("rate,", "rate"),
    "r-header": CLEAN.removeprefix("city,"),
    "pandas-index": "".join(
        f"{at - 1 if at else ''},{line}\n" for at, line in enumerate(CLEAN.splitlines())
    ),
    "numpy-header": "# made by a script\n# " + CLEAN.replace(",", " "),
    "numpy-header-commas": "# " + CLEAN,
    "unclosed-quote": CLEAN.replace("Oslo", '"Oslo'),
    "stray-quote": CLEAN.replace("Oslo", 'Oslo 5"'),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_same_as_the_clean_file(read, content):
    result = read(content)
    assert (result.rows, result.columns) == (6, ["people", "income", "rate"])
    assert_allclose(result.pca.mean_, VALUES.mean(axis=0))


@pytest.mark.parametrize("name", ["b", '"b"', '"b,c"', '"b\nc"', '"b ""c"""', "b\tc"])
@pytest.mark.parametrize("gap", ["", ",,,,,,,\n", "\n"])
def test_fewer_rows_than_columns(read, tmp_path, name, gap):
    rows = f"a,1,2,3,4,5,6,7\n{gap}{name},3,4,5,6,7,8,9\nd,0,0,0,0,0,0,\n"
    result = read("name,p,q,r,s,t,u,v\n" + rows, missing="drop", scores=tmp_path / "s.csv")
    assert_allclose(result.pca.mean_, np.arange(2, 9))
    assert list(pd.read_csv(tmp_path / "s.csv").name) == ["a", *next(csv.reader([name])), "d"]


def test_no_header(read):
    result = read(CLEAN.split("\n", 1)[1])
    assert_allclose(result.pca.mean_, VALUES.mean(axis=0))
    assert options_decided(result, "header") == ["header=True"]


@pytest.mark.parametrize("names", ["2000,2010,2020", "0,1,2", "2024,2020,2010", "2023,2024,total"])
def test_numbers_as_names(read, names):
    result = read(CLEAN.replace("people,income,rate", names))
    assert (result.rows, result.columns) == (6, names.split(","))


@pytest.mark.parametrize("separator", [";", "\t"])
def test_points_that_may_group_thousands(read, separator):
    content = "a;b\n950;5\n51.695;7\n800;6\n".replace(";", separator)
    with pytest.raises(EigenlensError, match=r"'51.695'.*decimal="):
        read(content)
    assert read(content, decimal=",").pca.mean_[0] == pytest.approx(53445 / 3)
    assert read(content, decimal=".").pca.mean_[0] == pytest.approx(1801.695 / 3)
    assert read(content.replace("7", "7.5")).pca.mean_[0] == pytest.approx(1801.695 / 3)


def test_percentages_among_plain_numbers(read):
    assert read("a,b\n12%,1\n0,5\n18,2\n").pca.mean_[0] == pytest.approx(10)
    with pytest.raises(EigenlensError, match=r"'a' holds both '12%' and '0.15'"):
        read("a,b\n12%,1\n0.15,5\n18%,2\n")


def test_truth_values_can_be_included(read):
    assert read("a,b\n1,True\n5,false\n2,TRUE\n", include="b").pca.mean_[1] == pytest.approx(2 / 3)


def test_pandas_index_in_parquet_is_no_measurement(tmp_path):
    frame = pd.DataFrame(VALUES, pd.Index([7, 3, 9, 12, 1, 5], name="patient"), ["a", "b", "c"])
    frame.to_parquet(tmp_path / "t.parquet")
    assert analyze(tmp_path / "t.parquet").columns == ["a", "b", "c"]


def test_repeated_names(read):
    assert read(CLEAN.replace("income", "rate")).columns == ["people", "rate", "rate (2)"]


def test_long_integers_keep_their_digits(read):
    result = read("time,x\n" + "".join(f"{2**60 + at},0\n" for at in (0, 1, 2)))
    assert result.variances[0] == pytest.approx(1)


def test_ambiguous_mark_is_settled_by_an_option(read):
    content = "a;b\n1,234;5\n2,500;7\n3,000;6\n"
    with pytest.raises(EigenlensError, match=r"'1,234'.*decimal="):
        read(content)
    assert read(content, decimal=",").pca.mean_[0] == pytest.approx(6.734 / 3)
    assert read(content, decimal=".").pca.mean_[0] == pytest.approx(6734 / 3)


@pytest.mark.parametrize("mark", ["", "NA", "#N/A", "null", "?", "-", ".", "nan"])
def test_missing_marks(read, mark):
    content = CLEAN.replace("3850", mark)
    with pytest.raises(EigenlensError, match=r"row 3 of column 'income' is missing.*missing=.drop"):
        read(content, missing="error")
    filled = read(content)
    assert (filled.pca.n_imputed_, columns_decided(filled, "imputed")) == (1, ["income"])
    assert "5.6%" in decided(filled, "imputed")[0].text
    assert_allclose(read(content, missing="drop").pca.mean_, np.delete(VALUES, 2, 0).mean(axis=0))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN.replace("3850", "lots"), "t.csv", "row 3 of column 'income' holds 'lots'"),
        (CLEAN.replace("3850", "inf"), "t.csv", "row 3 of column 'income' is infinite"),
        (CLEAN.replace("Oslo", "Oslo, Norway"), "t.csv", "Line 5 has 5 cells"),
        (CLEAN.replace("Oslo", '"Oslo, N'), "t.csv", "quote on line 5"),
        (CLEAN.replace("3850", "").replace(",", "  "), "t.csv", "row 3 has fewer cells"),
        ("", "t.csv", "holds no table"),
        ("a,b\n", "t.csv", "no rows"),
        ("a,b\n1,2\n", "t.csv", "one row"),
        ("a,b\nx,y\nz,w\n", "t.csv", "No column holds measurements"),
        (bytes(range(256)), "t.csv", "is not text"),
        (CLEAN, "t.npy", "not a whole .npy"),
        (CLEAN, "t.parquet", "not a whole Parquet"),
        (CLEAN, "t.xlsx", "not a whole Excel workbook"),
    ],
)
def test_faults_are_named(read, content, name, message):
    with pytest.raises(EigenlensError, match=message):
        read(content, name)


def test_parquet_and_npy(tmp_path):
    pl.read_csv(CLEAN.encode()).write_parquet(tmp_path / "t[1].parquet")
    np.save(tmp_path / "t.npy", VALUES.reshape(6, 3, 1))
    for name in ("t[1].parquet", "t.npy"):
        assert_allclose(analyze(tmp_path / name).pca.mean_, VALUES.mean(axis=0))


def test_pickled_npy_is_not_loaded(tmp_path):
    np.save(tmp_path / "t.npy", VALUES.astype(object))
    with pytest.raises(EigenlensError, match="Python objects"):
        analyze(tmp_path / "t.npy")


def test_points_that_group_thousands_only_far_down(read):
    content = "a;b\n" + "".join(f"{at:,};{at % 7}\n".replace(",", ".") for at in range(500, 1500))
    with pytest.raises(EigenlensError, match=r"'1.000'.*decimal="):
        read(content)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["Größe", "µg/m³"]),
        ("cp1251", ["население", "доход"]),
        ("cp932", ["身長", "体重、データ"]),
        ("cp1250", ["výška", "šířka"]),
    ],
)
def test_code_pages(read, encoding, names):
    content = f"{names[0]};{names[1]}\n1;2\n3;5\n4;4\n".encode(encoding)
    named, unnamed = read(content, encoding=encoding), read(content)
    assert named.columns == names
    assert (unnamed.columns == names) == (encoding != "cp1250")
    assert_allclose([named.pca.mean_, unnamed.pca.mean_], [[8 / 3, 11 / 3]] * 2)
    assert not decided(named, "encoding")
    assert options_decided(unnamed, "encoding") == ["encoding="]
    assert encoding.replace("1250", "1252") in decided(unnamed, "encoding")[0].text


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *(("cp1252", ["n", name]) for name in ["price (€)", "£", "µg/m³", "año", "Größe"]),
        ("utf-8", ["BMI", "price (€)"]),
        ("cp1253", ["πληθυσμός", "εισόδημα"]),
        ("cp1255", ["אוכלוסייה", "הכנסה"]),
        ("cp1256", ["السكان", "الدخل"]),
        ("gbk", ["人口", "收入"]),
        ("cp949", ["나이", "몸무게"]),
    ],
)
def test_few_letters_among_many_digits_show_the_encoding(read, encoding, names):
    rows = "".join(f"{at % 7}.25,{at % 11}.5\n" for at in range(500))
    assert read(f"{','.join(names)}\n{rows}".encode(encoding)).columns == names


@pytest.mark.parametrize("encoding", ["utf-8", "cp932"])
@pytest.mark.parametrize("shift", range(3))
def test_chunk_that_ends_within_a_character(read, small_blocks, encoding, shift):
    rows = "".join(f"東京都新宿区西新宿の住所です,{at % 7},{at % 5}\n" for at in range(400))
    assert read(f"名前{'x' * shift},身長,体重\n{rows}".encode(encoding)).columns == ["身長", "体重"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("cell", ["£1200", "1200 €", "1\xa0200"])
def test_first_sign_beyond_ascii_is_far_down(read, small_blocks, encoding, cell):
    content = "a;b\n" + "2;7\n4;5\n" * 20_000 + f"{cell};6\n" + "3;6\n" * 9_999
    result = read(content.encode(encoding))
    assert_allclose(result.pca.mean_, [3 + 1197 / 50_000, 6])
    assert ("cp1252" in " ".join(result.decisions)) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("survey,of,six,cities\n" + CLEAN, {"skip": 1}),
        (CLEAN + "Mean,1,2,3\nSource: a survey\n", {"skip_footer": 1}),
        (CLEAN + "Nowhere,-999.0,n.d.,-999\n", {"na": [-999, "N.D."]}),
        (CLEAN.replace(",", ":"), {"sep": ":"}),
    ],
)
def test_options_settle_what_cannot_be_seen(read, content, options):
    result = read(content, **options)
    assert (result.rows, result.columns) == (6, ["people", "income", "rate"])
    assert_allclose(result.pca.mean_, VALUES.mean(axis=0))


def test_summary_that_does_not_add_up_is_pointed_out_and_kept(read):
    result = read(CLEAN + "Average,1,2,3\n")
    assert result.rows == 7
    assert options_decided(result, "doubt") == ["skip_footer=1"]


def test_names_that_look_like_patterns(read, tmp_path):
    assert read(CLEAN.replace("people,income", "*,^r.*$")).columns == ["*", "^r.*$", "rate"]
    (tmp_path / "t.csv").write_text("*,^r.*$,r\n1,2,3\n2,2,5\n")
    assert list(PCA().fit(tmp_path / "t.csv").mean_) == [1.5, 2, 4]


@pytest.mark.parametrize("in_parts", [False, True])
def test_whole_numbers_turn_to_decimals_a_million_rows_down(read, shrink, in_parts):
    content = "a,b\n" + "2,7\n4,5\n" * 500_000 + "0.5,6.25\n"
    if in_parts:
        shrink("whole files")
    assert_allclose(read(content).pca.mean_ * 1_000_001, [3_000_000.5, 6_000_006.25], rtol=1e-13)


def test_commas_in_the_names_of_a_semicolon_file(read):
    result = read("Weight, kg;Height, m\n70,5;1,8\n80,1;1,7\n60,3;1,6\n")
    assert_allclose(result.pca.mean_, [70.3, 1.7])


def test_years_over_values_of_their_size(read):
    rows = "".join(f"c{at},{1000 + 57 * at},{2700 - 41 * at}\n" for at in range(30))
    assert read("country,2023,2024\n" + rows).columns == ["2023", "2024"]


def test_first_row_of_data_with_a_gap_or_a_word(read):
    rows = "".join(f"{at / 4 + 0.1},{at % 5}.5,{at % 3}.25\n" for at in range(20))
    assert read(",2.5,1.1\n" + rows).rows == 21
    with pytest.raises(EigenlensError, match="header=True or header=False"):
        read("1.5,err,1.1\n" + rows)
