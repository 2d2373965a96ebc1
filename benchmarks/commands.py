"""Group C: the command against a Polars and scikit-learn script, as whole processes."""

import compileall
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import eigenlens
from benchmarks.exact import Exact
from benchmarks.jobs import Job
from benchmarks.timing import PAUSE, Outcome

PEER = """
import sys
import polars as pl
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
X = StandardScaler().fit_transform(pl.read_csv(sys.argv[1]).to_numpy())
k = int(sys.argv[3])
scores = PCA(k).fit_transform(X)
pl.DataFrame(scores, schema=[f"PC{at + 1}" for at in range(k)]).write_csv(sys.argv[2])
"""
# A small process starts the contender: a child's peak counts the memory of whatever forked it.
TIMER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def run_command(job: Job, rounds: int) -> Outcome:
    X = job.data().round(7)
    compileall.compile_dir(Path(eigenlens.__file__).parent, quiet=1)  # as pip does on install
    with tempfile.TemporaryDirectory() as folder:
        table, ours, theirs = (str(Path(folder, name)) for name in ("t.csv", "a.csv", "b.csv"))
        pl.from_numpy(X).write_csv(table, float_precision=7)
        program = str(Path(sys.executable).with_name("eigenlens"))
        commands = {
            ours: [program, "analyze", table, "-k", str(job.k), "--scores", ours],
            theirs: [sys.executable, "-c", PEER, table, theirs, str(job.k)],
        }
        seconds, peaks = dict.fromkeys(commands, math.inf), dict.fromkeys(commands, 0)
        for _ in range(1 + rounds):
            for name, command in commands.items():
                time.sleep(PAUSE)
                took, peak = subprocess.check_output(
                    [sys.executable, "-c", TIMER, *command]
                ).split()
                seconds[name], peaks[name] = (
                    min(seconds[name], float(took)),
                    max(peaks[name], int(peak)),
                )
        exact = Exact(X, job.k, job.scale)
        # The peer standardises by m and we by m - 1, so its scores are that much larger.
        errors = {
            name: exact.error(np.var(pl.read_csv(name).to_numpy(), axis=0, ddof=name == ours))
            for name in commands
        }
    return Outcome(
        "Polars and sklearn",
        seconds[theirs],
        seconds[ours],
        errors[theirs],
        errors[ours],
        within_contract=errors[ours] <= 1e-8,
        memory=peaks[ours],
        memory_limit=peaks[theirs] / 2 if job.half_the_memory else math.inf,
        solver="command",
    )
