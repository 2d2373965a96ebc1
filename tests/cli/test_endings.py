"""The command when its standard streams fail, and when a signal ends it."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout
from io import FileIO, RawIOBase, TextIOWrapper

import numpy as np
import pytest

from eigenlens import PCA, EigenlensError, analyze
from eigenlens.cli.main import main

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it needs signals and limits")

ROWS = np.random.default_rng(0).standard_normal((40, 3))
PRINTING = [
    "--help",
    "--version",
    "check --help",
    "analyze x.npy",
    "analyze x.npy --json",
    "check m.pca x.npy",
    "check m.pca x.npy --json",
    "evaluate x.csv --target c --cv 2",
    "transform m.pca x.npy -o -",
    "reconstruct m.pca x.npy -o -",
]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    np.save("x.npy", ROWS)
    np.savetxt("x.csv", ROWS, delimiter=",", header="a,b,c", comments="")
    PCA(2).fit(ROWS).save("m.pca")


def nothing_is_left():
    return sorted(os.listdir()) == ["m.pca", "x.csv", "x.npy"]


class Disk(RawIOBase):
    """It takes a few bytes at a time until it is full."""

    def __init__(self, room=10**6, error=(28, "No space left on device")):
        self.room, self.error, self.held = room, error, b""

    def writable(self):
        return True

    def write(self, data):
        if len(data) and len(self.held) == self.room:
            raise OSError(*self.error)
        taken = bytes(data[: min(7, self.room - len(self.held))])
        self.held += taken
        return len(taken)


def status_of(line, out, errors):
    """With unbuffered streams, as PYTHONUNBUFFERED=1 makes them. None is a closed one."""
    out, errors = (
        each and TextIOWrapper(each, "utf-8", write_through=True) for each in (out, errors)
    )
    with redirect_stdout(out), redirect_stderr(errors), pytest.raises(SystemExit) as ending:
        main(line.split())
    return ending.value.code


@pytest.mark.parametrize("line", PRINTING)
def test_output_that_cannot_be_written_is_an_error(line):
    for out, message in (
        (Disk(10), b"Error: Cannot write to standard output: No space left on device."),
        (None, b"Error: Cannot write to standard output: it is closed."),
    ):
        errors = Disk()
        assert status_of(line, out, errors) == 1
        assert errors.held.startswith(message)


def test_short_writes_lose_nothing():
    out = Disk()
    assert status_of("transform m.pca x.npy -o -", out, Disk()) == 0
    centred = ROWS - ROWS.mean(axis=0)
    expected = centred @ np.linalg.svd(centred)[2][:2].T
    found = np.loadtxt(out.held.decode().splitlines(), delimiter=",", skiprows=1)
    np.testing.assert_allclose(np.abs(found), np.abs(expected))


def test_scores_on_standard_output_from_python():
    with redirect_stdout(TextIOWrapper(Disk(10))), pytest.raises(EigenlensError, match="No space"):
        analyze(ROWS, scores="-")


def test_a_full_non_blocking_pipe_is_waited_for():
    np.save("long.npy", np.tile(ROWS, (200, 1)))
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    lines = []
    with open(reading, "rb") as pipe:
        reader = threading.Thread(target=lines.extend, args=(pipe,))
        reader.start()
        with FileIO(writing, "w") as out:
            status = status_of("transform m.pca long.npy -o -", out, Disk())
        reader.join()
    assert (status, len(lines)) == (0, 8001)


@pytest.mark.parametrize("line", ["--help", "analyze x.npy", "transform m.pca x.npy -o -"])
def test_a_closed_pipe_needs_no_message(line):
    errors = Disk()
    assert status_of(line, Disk(10, (32, "Broken pipe")), errors) == 1
    assert errors.held == b""


@pytest.mark.parametrize("closed", [True, False])
def test_streams_that_hold_no_result_may_fail(closed):
    errors = None if closed else Disk(0)
    assert status_of("transform m.pca x.npy -o s.npy", None, errors) == 0
    assert np.load("s.npy").shape == (40, 2)


def test_closed_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    errors = Disk()
    assert status_of("analyze -", Disk(), errors) == 1
    assert b"Standard input is closed" in errors.held


def command(setup, line, **options):
    script = f"import os, pathlib, resource, signal, time\n{setup}\n"
    script += "from eigenlens.cli.main import main\nmain()"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    with open("x.csv", "rb") as table:
        arguments = [sys.executable, "-B", "-c", script, *line.split()]
        return subprocess.run(arguments, stdin=table, timeout=120, **options)


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_real_full_disk(unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    with open("out.csv", "wb") as out:
        limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
        done = command(limit, "transform m.pca x.npy -o -", stdout=out)
    assert done.returncode == 1
    assert done.stderr.startswith(b"Error: Cannot write to standard output: File too large")
    assert done.stderr.count(b"\n") == 1


def test_no_room_for_the_copy_of_the_input():
    done = command("resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))", "analyze -")
    assert done.stderr.startswith(b"Error: Cannot copy the piped input")
    assert nothing_is_left()


def signalling(name, action="SIG_DFL"):
    """Code that makes `send()` signal the process, whose action the test run may have changed."""
    return (
        f"signal.signal(signal.{name}, signal.{action})\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        f"send = lambda: os.kill(os.getpid(), signal.{name})\n"
    )


@pytest.mark.parametrize("name", ["SIGHUP", "SIGQUIT", "SIGXCPU"])
def test_a_signal_leaves_no_draft_and_no_copy_of_the_input(name):
    setup = signalling(name) + "pathlib.Path.replace = lambda *_: (send(), time.sleep(60))"
    with open(os.devnull) as gone:  # it cannot be written to, like a terminal that has closed
        done = command(setup, "transform m.pca - -o s.csv", stderr=gone)
    assert done.returncode == 128 + getattr(signal, name)
    assert nothing_is_left()


def test_a_signal_while_printing_and_another_while_tidying_up():
    setup = signalling("SIGHUP") + (
        "import click\n"
        "click.echo = lambda *_, **__: (send(), time.sleep(60))\n"
        "def unlink(path):\n"
        "    pathlib.Path.unlink = lambda path: os.unlink(path)\n"
        "    send(), time.sleep(60)\n"
        "pathlib.Path.unlink = unlink"
    )
    assert command(setup, "check m.pca -").returncode == 128 + signal.SIGHUP
    assert nothing_is_left()


def test_a_signal_while_a_folder_is_being_filled():
    analyze(np.tile(ROWS, (100, 3)).reshape(-1, 3, 3), k=1, model="m.pca")
    np.save("x.npy", np.tile(ROWS, (100, 3)))
    setup = signalling("SIGTERM") + (
        "import itertools, sys\n"
        "made = itertools.count()\n"
        "def watch(event, given):\n"
        "    if event == 'open' and str(given[0]).endswith('.png') and next(made) == 20:\n"
        "        send()\n"
        "    if event == 'os.rmdir':\n"
        "        time.sleep(0.05)\n"
        "sys.addaudithook(watch)"
    )
    assert command(setup, "reconstruct m.pca x.npy -o out").returncode == 128 + signal.SIGTERM
    assert nothing_is_left()


def test_an_ignored_hangup_stays_ignored():
    setup = signalling("SIGHUP", "SIG_IGN")
    setup += "pathlib.Path.replace = lambda *paths: (send(), time.sleep(0.2), os.replace(*paths))"
    assert command(setup, "transform m.pca x.npy -o s.npy").returncode == 0
    assert np.load("s.npy").shape == (40, 2)


def test_a_file_that_is_made_while_its_folder_is_being_removed():
    """A thread that was already inside `open` when the signal came cannot be held."""
    analyze(np.tile(ROWS, 3).reshape(-1, 3, 3), k=1, model="m.pca")
    np.save("x.npy", np.tile(ROWS, 3))
    setup = signalling("SIGTERM") + (
        "import PIL.Image\n"
        "PIL.Image.Image.save = lambda *_, **__: (send(), time.sleep(60))\n"
        "rmdir = os.rmdir\n"
        "def late(path, **options):\n"
        "    os.rmdir = rmdir\n"
        "    pathlib.Path(path, 'late.png').touch()\n"
        "    rmdir(path, **options)\n"
        "os.rmdir = late"
    )
    assert command(setup, "reconstruct m.pca x.npy -o out").returncode == 128 + signal.SIGTERM
    assert nothing_is_left()


def test_a_signal_lets_a_commit_finish():
    setup = signalling("SIGTERM") + (
        "def replace(*paths):\n"
        "    pathlib.Path.replace = lambda *paths: os.replace(*paths)\n"
        "    os.replace(*paths), send(), time.sleep(0.5)\n"
        "pathlib.Path.replace = replace"
    )
    command(setup, "analyze x.npy --scores s.npy --model new.pca")
    assert sorted(os.listdir()) == ["m.pca", "new.pca", "s.npy", "x.csv", "x.npy"]
