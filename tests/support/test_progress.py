"""The progress bar, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from oracle import EXAMPLES, known

from eigenlens import PCA
from eigenlens.support import progress

on_posix = pytest.mark.skipif(os.name != "posix", reason="it needs signals and a terminal")

# The command, with a bar that shows at once and a fit that never ends or lets a signal in.
STUCK = """
import hashlib
from eigenlens.methods import classical
from eigenlens.support import progress
from eigenlens.cli.main import main
progress.DELAY = 0
classical.fit_small = lambda *_: None
classical.solve_direct = lambda task: hashlib.pbkdf2_hmac("sha256", b"", b"", 10**9)
main()
"""


def slow_blocks():
    for block in np.split(known(), 4):
        time.sleep(0.02)
        yield block


@pytest.mark.parametrize(("asked", "delay", "shown"), [(1, 0, True), (0, 0, False), (1, 60, False)])
def test_library_shows_a_bar_when_asked_and_kept_waiting(monkeypatch, capsys, asked, delay, shown):
    monkeypatch.setattr(progress, "DELAY", delay)
    PCA(progress=bool(asked)).fit(slow_blocks())
    printed = capsys.readouterr()
    assert (printed.out, bool(printed.err)) == ("", shown)


@pytest.mark.parametrize("data", [known(2**17), np.split(known(2**17), 8)])
def test_a_pass_reports_every_row_once(monkeypatch, data):
    steps = []
    begin = progress.begin

    def watched(title, total):
        return begin(title, total) and (lambda rows: steps.append((total, rows)))

    monkeypatch.setattr(progress, "begin", watched)
    PCA(progress=True).fit(data)
    assert sum(rows for total, rows in steps if total == 2**17) == 2**17


@on_posix
def test_command_shows_a_bar_on_a_terminal_and_stops_at_ctrl_c(tmp_path):
    ours, theirs = os.openpty()
    command = [sys.executable, "-c", STUCK, "analyze", EXAMPLES / "iris.csv", "--scores", "s.csv"]
    environment = os.environ | {"TERM": "xterm"}
    process = subprocess.Popen(command, stderr=theirs, cwd=tmp_path, env=environment)
    os.close(theirs)
    try:
        shown = b""
        while b"Decomposing" not in shown:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        while b"Interrupted." not in shown:
            shown += os.read(ours, 4096)
        assert process.wait(60) == 130
    finally:
        process.kill()
        os.close(ours)
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")  # the cursor is back
    assert not list(tmp_path.iterdir())


def test_interrupted_fit_leaves_the_model_as_it_was():
    def blocks():
        yield known()
        raise KeyboardInterrupt

    pca = PCA().partial_fit(known(8))
    with pytest.raises(KeyboardInterrupt):
        pca.partial_fit(blocks())
    assert pca.n_samples_ == 8
