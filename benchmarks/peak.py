"""Peak extra memory of one fit, in a fresh process that has no freed pages. Linux only."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from eigenlens import PCA
from eigenlens.precision import Array


def peak_extra_bytes(X: Array, k: int, scale: str | None) -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.npy")
        np.save(path, X)
        command = [sys.executable, "-m", "benchmarks.peak", str(path), str(k), scale or ""]
        return int(subprocess.check_output(command, cwd=Path(__file__).parent.parent))


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


if __name__ == "__main__":
    data = np.load(sys.argv[1])
    before = _status_bytes("VmRSS")
    PCA(int(sys.argv[2]), scale=sys.argv[3] or None).fit(data)
    print(_status_bytes("VmHWM") - before)
