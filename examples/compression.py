"""Store Fashion-MNIST as float16 scores and a model, and get the pictures back."""

import tempfile
from contextlib import chdir

import numpy as np

from benchmarks.data import fashion
from eigenlens.cli.main import main as eigenlens


def main(pictures, explained=0.9):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        np.save("pictures.npy", pictures)
        for command in (
            f"analyze pictures.npy -k {explained} --model pictures.pca",
            "transform pictures.pca pictures.npy -o scores.npy --dtype float16",
            "reconstruct pictures.pca scores.npy -o rebuilt.npy",
        ):
            print(f"\n$ eigenlens {command}")
            eigenlens(command.split(), standalone_mode=False)
        return np.load("rebuilt.npy")


if __name__ == "__main__":
    main(fashion("u1").reshape(-1, 28, 28))
