"""The inputs. All are seeded or public."""

import gzip
import math
import os
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array

from eigenlens.support.precision import Array

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def fashion(dtype: str) -> Array:
    """The 60,000 training images of Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017)."""
    path = FASHION / "train-images-idx3-ubyte.gz"
    if not path.exists():
        raise SystemExit(
            f"{path} is missing. Install Debian's dataset-fashion-mnist, or set FASHION_MNIST to "
            "the folder that holds that file."
        )
    pixels = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=16)
    return pixels.reshape(-1, 784).astype(dtype)


def patches(rows: int, columns: int, dtype: str) -> Array:
    """Square colour patches of scikit-learn's two photographs: a steep spectrum, heavy tails."""
    from sklearn.datasets import load_sample_images

    side = math.isqrt(columns // 3)
    windows = sliding_window_view(np.array(load_sample_images().images), (side, side), (1, 2))
    places = np.linspace(0, math.prod(windows.shape[:3]) - 1, rows).astype(int)
    chosen = windows[np.unravel_index(places, windows.shape[:3])]
    return (chosen.reshape(rows, columns) / 255).astype(dtype)


def decay(rows: int, columns: int, dtype: str) -> Array:
    """Variances that fall as 1/i and sum to `columns`, plus white noise and a random mean."""
    random = np.random.default_rng(0)
    rank = min(rows, columns, 500)
    variances = 1 / np.arange(1, rank + 1)
    variances *= columns / variances.sum()
    axes = np.linalg.qr(random.standard_normal((columns, rank)))[0].T
    table = (random.standard_normal((rows, rank)) * np.sqrt(variances)) @ axes
    table += random.normal(random.standard_normal(columns), 0.1**0.5, (rows, columns))
    return table.astype(dtype, copy=False)


def flat(rows: int, columns: int, dtype: str) -> Array:
    """White noise about a random mean."""
    random = np.random.default_rng(1)
    return random.normal(random.standard_normal(columns), 1, (rows, columns)).astype(dtype)


def spiked(rows: int, columns: int, dtype: str) -> Array:
    """Up to 25 strong components, each 0.8 times the last in deviation, above white noise."""
    random = np.random.default_rng(2)
    rank = min(25, rows // 3, columns // 3)
    loadings = random.standard_normal((rank, columns)) * 3 * 0.8 ** np.arange(rank)[:, None]
    table = random.standard_normal((rows, rank)) @ loadings
    table += flat(rows, columns, "f8") * 0.3
    return table.astype(dtype, copy=False)


def scattered(rows: int, columns: int, dtype: str) -> csr_array:
    """Uniform values in one cell in a hundred: a sparse matrix with a flat spectrum."""
    random = np.random.default_rng(3)
    size = rows * columns // 100
    places = random.integers(rows, size=size), random.integers(columns, size=size)
    return csr_array((random.random(size).astype(dtype), places), (rows, columns))


def bundled(name: str) -> Array:
    """One of scikit-learn's own small tables."""
    from sklearn import datasets

    return np.ascontiguousarray(getattr(datasets, f"load_{name}")().data)


def counts(rows: int, columns: int, dtype: str = "f4") -> csr_array:
    """log(1 + count) of `word_counts`."""
    return word_counts(rows, columns).log1p().astype(dtype)


def word_counts(rows: int, columns: int) -> csr_array:
    """800 words a row, from three of 100 topics that each follow Zipf's law, in float32."""
    random = np.random.default_rng(0)
    topics = np.array([random.permutation(columns) for _ in range(100)], np.int32)
    zipf = 1 / np.arange(1, columns + 1)
    ranks = random.choice(columns, (rows, 800), p=zipf / zipf.sum())
    own = random.random((rows, 100)).argsort(axis=1)[:, :3]
    words = topics[np.take_along_axis(own, random.integers(3, size=ranks.shape), axis=1), ranks]
    starts = np.arange(0, words.size + 1, 800, dtype=np.int32)
    table = csr_array((np.ones(words.size, np.float32), words.ravel(), starts), (rows, columns))
    table.sum_duplicates()
    return table


def mixed(rows: int = 200_000) -> pd.DataFrame:
    """`decay` with 30 columns, the last 20 cut at their quantiles into 2 to 11 levels."""
    frame = pd.DataFrame(decay(rows, 30, "f8")).add_prefix("x")
    for at, name in enumerate(frame.columns[10:]):
        levels = [f"level {level}" for level in range(2 + at % 10)]
        frame[name] = pd.qcut(frame[name], len(levels), labels=levels)
    return frame
