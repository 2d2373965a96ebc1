"""Damaged files give a result or one of our errors, and nothing else. Seeded."""

import io
import json
import re
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from oracle import EXAMPLES, ROOT
from test_formats import FRAME, WRITERS

from eigenlens import EigenlensError, analyze, load

MODEL = (ROOT / "tests" / "files" / "version-1.pca").read_bytes()
ROWS = pd.DataFrame([[1006, 1009, 1018], [1000, None, 1001]], columns=[*"abc"])
TOKENS = [
    *(b",", b";", b"\t", b" ", b'"', b"\n", b"\r", b"\0", b"\xff", b"\xef\xbb\xbf", b"\x1b[2J"),
    *(b".", b"-", b"%", b"#", b"*", b"{", b"[", b"NA", b"inf", b"1e999", b"1e308", b"9" * 25),
    *(b"sep=;\n", b"null", b"true", b"\\ud800", b"\xc2\xa0", b",,,,\n", b"\xd9\xa3", b"1_0"),
]
VALUES = [None, -1, 0, 1.5, 10**30, 1e308, True, "", "x", [], [1], [[]], {}, {"a": 1}]


def mutated(data, random):
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 6, 30])):
        at, length = random.integers(len(data) + 1), random.choice([0, 1, 1, 5, 40])
        token = TOKENS[random.integers(len(TOKENS))]
        kind = random.integers(12)
        if kind == 0:
            del data[at:]
        elif kind == 1:
            data = data.replace(TOKENS[random.integers(12)], token)
        elif kind < 5:
            data[at : at + 1] = random.bytes(1)
        else:
            data[at : at + length] = token if kind < 10 else data[at : at + length] * (kind % 2 * 3)
    return bytes(data)


def with_a_member_changed(archive, random, change):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(out, "w") as new:
        chosen = random.choice(old.namelist())
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name), name == chosen))
    return out.getvalue()


def check_table(name, seed, folder):
    random, path = np.random.default_rng(seed), folder / name
    if name == "t.csv":
        path.write_bytes(
            (EXAMPLES / "usarrests.csv").read_bytes()[: random.choice([90, 300, 2000])]
        )
    else:
        WRITERS[name](FRAME[:8], path)
    data = path.read_bytes()
    if name.endswith((".xlsx", ".npz")) and seed % 2:
        data = with_a_member_changed(
            data, random, lambda _, own, chosen: mutated(own, random) if chosen else own
        )
    else:
        data = mutated(data, random)
    path.write_bytes(data)
    with suppress(EigenlensError):
        result = analyze(path, scores=folder / "scores.csv")
        assert 0 < result.ratios.sum() < 1.001
        assert re.sub(
            "[\n\xa0\u2000-\u200a\u200c\u200d\u202f\u3000]", "", str(result)
        ).isprintable()
        json.dumps(result.to_dict(), allow_nan=False)


def check_model(seed, folder):
    random, path = np.random.default_rng(seed), folder / "m.pca"

    def with_a_value_changed(name, data, _):
        if name != "model.json":
            return data
        index = part = json.loads(data)
        while isinstance(part[key := random.choice(list(part))], dict) and random.random() < 0.8:
            part = part[key]
        part[key] = VALUES[random.integers(len(VALUES))]
        return json.dumps(index)

    path.write_bytes(MODEL)
    expected = load(path).transform(ROWS)
    changes = [with_a_value_changed, lambda _, own, chosen: mutated(own, random) if chosen else own]
    repacked = seed % 3 < 2
    path.write_bytes(
        with_a_member_changed(MODEL, random, changes[seed % 3])
        if repacked
        else mutated(MODEL, random)
    )
    with suppress(EigenlensError), np.errstate(all="ignore"):
        pca = load(path)
        scores = pca.transform(ROWS)
        assert len(pca.inverse_transform(scores)) == 2
        if not repacked:  # the checksums let no change to the contents through
            assert_array_equal(scores, expected)


@pytest.mark.parametrize(
    "name",
    ["t.csv", "t.csv.gz", "t.jsonl", "t.xlsx", "t.parquet", "t.feather", "t.npy", "t.npz", "t.mtx"],
)
def test_table_readers(tmp_path, name):
    for seed in range(300 if name == "t.csv" else 40):
        check_table(name, seed, tmp_path)


def test_model_reader(tmp_path):
    for seed in range(300):
        check_model(seed, tmp_path)
