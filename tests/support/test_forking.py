"""A forked child works, or says at once to use "spawn". It never waits for Polars' lost threads."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="fork is usual only on Linux")


def outcomes(parent, folder):
    script = Path(__file__).parents[1] / "forked_jobs.py"
    output = subprocess.check_output([sys.executable, script, parent], cwd=folder, text=True)
    return dict(map(json.loads, output.splitlines()))


@pytest.mark.slow
def test_a_child_is_refused_only_once_its_parent_has_used_polars(tmp_path):
    assert outcomes("with_an_unused_pool", tmp_path) == {
        "imported": "works",
        "used in the child": "works",
        "eigenlens imported in the child": "refused",
    }


@pytest.mark.slow
def test_nothing_hangs_after_the_parent_has_used_polars(tmp_path):
    working = [
        "array",
        "fit a frame",
        "fit a frame in pieces",
        "table of an array",
        "write numbers",
    ]
    refused = [
        "read a file",
        "read a file again",
        "analyze a frame",
        "transform a table",
        "fit a query",
        "run a query again",
        "labels",
        "pandas table",
        "write text",
        "write labels",
    ]
    expected = dict.fromkeys(working, "works") | dict.fromkeys(refused, "refused")
    assert outcomes("with_a_used_pool", tmp_path) == expected
    assert [path.name for path in tmp_path.iterdir()] == ["scores.parquet"]
