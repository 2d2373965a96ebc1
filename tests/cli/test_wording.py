"""Options are worded as flags by the command, and as keywords from Python."""

import pickle

import pytest
from click.testing import CliRunner
from oracle import EXAMPLES

from eigenlens import analyze
from eigenlens.cli import main as cli
from eigenlens.errors import InputError, MissingExtraError, NonFiniteError
from eigenlens.support.messages import Option, uses_flags

ARRESTS = str(EXAMPLES / "usarrests.csv")


def test_findings_and_decisions_follow_whoever_asked(tmp_path):
    typed, called = tmp_path / "typed.html", tmp_path / "called.html"
    line = ["analyze", ARRESTS, "--scale", "none", "--report", str(typed)]
    printed = " ".join(CliRunner().invoke(cli.main, line).stdout.split())
    assert not uses_flags()
    result = analyze(ARRESTS, scale="none", report=called)
    for text in (printed, typed.read_text("utf-8")):
        assert "use --scale std." in text
        assert "(--alpha overrides)" in text
    for text in (" ".join(str(result).split()), called.read_text("utf-8")):
        assert "use scale=" in text
        assert "(alpha= overrides)" in text


def test_an_error_is_worded_with_flags(monkeypatch):
    error = InputError("'sep=' is a column. Use ", Option("skip_footer", 2), ".")

    def fail(*_, **__):
        raise error

    monkeypatch.setattr(cli, "analyze", fail)
    printed = CliRunner().invoke(cli.main, ["analyze", ARRESTS]).stderr
    assert printed == "Error: 'sep=' is a column. Use --skip-footer 2.\n"
    assert str(error) == "'sep=' is a column. Use skip_footer=2."


@pytest.mark.parametrize(
    "error",
    [
        InputError("Give ", Option("sep"), "."),
        NonFiniteError(3, 1, "column 1", float("inf"), "block 2"),
        MissingExtraError("Export", "onnx"),
    ],
)
def test_errors_cross_processes_whole(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), copy.args, vars(copy)) == (type(error), error.args, vars(error))
