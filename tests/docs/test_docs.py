"""The examples in the docs run, and print what the docs say."""

import doctest
import re
import shutil

import pytest
from click.testing import CliRunner
from oracle import ROOT

from eigenlens.cli.main import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if ">>>" in page.read_text("utf-8")], ids=lambda page: page.name
)
@pytest.mark.slow
def test_python_examples(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed == 0


def test_readme_shows_what_its_command_prints(monkeypatch):
    monkeypatch.chdir(ROOT)
    readme = PAGES[0].read_text("utf-8")
    arguments = re.search(r"bin/eigenlens (.*)", readme)[1].split()
    assert (
        re.search(r"(?s)```text\n(.*?)```", readme)[1] in CliRunner().invoke(main, arguments).stdout
    )


@pytest.mark.slow
def test_shell_examples_run(monkeypatch, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    lines = re.findall(
        r"(?m)^eigenlens (.*)", "".join(page.read_text("utf-8") for page in PAGES[1:])
    )
    assert lines
    for line in lines:
        assert CliRunner().invoke(main, line.split()).exit_code == 0, line
