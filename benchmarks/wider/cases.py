"""The cases: each feature on a small and a large input, over several shapes and spectra."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.data import counts, decay, flat, patches, scattered, spiked
from benchmarks.kernels import with_kernel
from benchmarks.loadings import with_loadings
from benchmarks.wider.categories import with_categories
from benchmarks.wider.contest import Case, Table
from benchmarks.wider.library import (
    findings,
    in_blocks,
    method,
    weighted,
    with_imputation,
    with_outliers,
)
from benchmarks.wider.processes import command
from benchmarks.wider.steps import BY_HAND, with_step

SMALL = Table(spiked, 900, 35)
TALL = Table(spiked, 700_000, 45)
TALL_32 = Table(decay, 150_000, 300, "f4")
WIDE = Table(spiked, 300, 14_000)
SQUARE_32 = Table(spiked, 4000, 2500, "f4")
MIDDLE = Table(decay, 12_000, 450)
NOISE = Table(flat, 3000, 1500)
NOISE_32 = Table(flat, 40_000, 600, "f4")
WIDE_NOISE_32 = Table(flat, 800, 9000, "f4")
FILE = Table(spiked, 200_000, 30)
STEPS_32 = Table(decay, 40_000, 300, "f4")
SWEPT = Table(decay, 20_000, 300)
SWEPT_32 = Table(decay, 4000, 1200, "f4")
PHOTOS = Table(patches, 50_000, 768)
PHOTOS_32 = PHOTOS._replace(dtype="f4")
COUNTS_32 = Table(counts, 15_000, 9000, "f4")

_SPARSE_STEPS = ("log1p", "log-normalize", "hellinger")


def _fit(**options: Any) -> partial[Any]:
    return partial(method, "fit", **options)


def _chunked(X: Any) -> pl.DataFrame:
    return pl.concat(map(pl.from_numpy, np.array_split(X, 50)), rechunk=False)


FEATURES = {
    "fit": (
        _fit(),
        [
            *((SMALL, 3), (TALL, 6), (TALL_32, 25), (WIDE, 8), (SQUARE_32, 12), (MIDDLE, 30)),
            *((NOISE, 10), (NOISE_32, 15), (WIDE_NOISE_32, 5), (Table(decay, 70, 2500), 4)),
            *((Table(flat, 2_000_000, 3, "f4"), 2), (Table(decay, 2500, 2200, "f4"), 400)),
            *((PHOTOS, 8), (PHOTOS, 45), (PHOTOS_32, 8), (PHOTOS_32, 45), (PHOTOS_32, 150)),
        ],
    ),
    "sweep of k": (
        partial(method, "fit_transform"),
        [(each, k) for each in (SWEPT, SWEPT_32) for k in (1, 4, 16, 50, 100)],
    ),
    "sweep of columns": (
        partial(method, "fit_transform"),
        [
            (Table(decay, 6_000_000 // columns, columns, "f4"), 8)
            for columns in (12, 32, 80, 200, 500, 1200, 4000, 20_000)
        ],
    ),
    "transform": (partial(method, "transform"), [(SMALL, 3), (TALL, 6), (TALL_32, 100), (WIDE, 8)]),
    "fit_transform": (
        partial(method, "fit_transform"),
        [(SMALL, 3), (TALL, 6), (NOISE_32, 15), (WIDE, 8), (SQUARE_32, 12)],
    ),
    "inverse_transform": (
        partial(method, "inverse_transform"),
        [(SMALL, 3), (TALL, 6), (TALL_32, 100), (WIDE, 8)],
    ),
    "share": (
        _fit(),
        [(SMALL, 0.9), (TALL_32, 0.95), (SQUARE_32, 0.9), (NOISE, 0.5), (WIDE, 0.99)],
    ),
    "all components": (
        _fit(),
        [(each, None) for each in (SMALL, MIDDLE, TALL_32, WIDE, Table(spiked, 30_000, 700, "f4"))],
    ),
    "standardised": (_fit(scale="std"), [(SMALL, 3), (WIDE, 8)]),
    "weights": (weighted, [(SMALL, 3), (TALL_32, 25), (WIDE, 8)]),
    "whitening": (partial(method, "fit_transform", whiten=True), [(SMALL, 3), (TALL_32, 64)]),
    "Fortran order": (_fit(held=np.asfortranarray), [(TALL, 6), (TALL_32, 25), (WIDE, 8)]),
    "strided view": (
        _fit(held=lambda X: np.repeat(X, 2, axis=1)[:, ::2]),
        [(TALL, 6), (SQUARE_32, 12)],
    ),
    "integers": (
        _fit(),
        [
            (SMALL._replace(dtype="i8"), 3),
            (TALL._replace(dtype="i4"), 6),
            (WIDE._replace(dtype="u1"), 8),
            (TALL_32._replace(dtype="i2"), 25),
        ],
    ),
    "pandas": (
        partial(method, "fit_transform", held=pd.DataFrame),
        [(SMALL, 3), (TALL, 6), (WIDE, 8)],
    ),
    "Polars": (
        partial(method, "fit_transform", held=pl.from_numpy),
        [(SMALL, 3), (TALL, 6), (WIDE, 8)],
    ),
    "Polars in chunks": (_fit(held=_chunked), [(TALL_32, 25)]),
    "sparse": (
        partial(method, "fit_transform"),
        [
            (Table(counts, 1500, 6000), 10),
            (COUNTS_32, 30),
            (Table(scattered, 3000, 1200), 5),
            (Table(scattered, 20_000, 6000), 10),
            (Table(scattered, 200_000, 400, "f4"), 20),
        ],
    ),
    "stream": (partial(in_blocks, "stream", 90), [(SMALL, 3), (TALL, 6), (MIDDLE, 30)]),
    "Dask": (partial(in_blocks, "dask", 6), [(SMALL, 3), (MIDDLE, 30)]),
    **{
        f"step: {step}": (
            partial(with_step, step),
            [(SMALL, 3), (STEPS_32, 10), *[(COUNTS_32, 30)] * (step in _SPARSE_STEPS)],
        )
        for step in BY_HAND
    },
    "kernel: rbf": (
        partial(with_kernel, "rbf", None),
        [(SMALL, 3), (WIDE, 8), (NOISE, 10), (Table(decay, 6000, 100, "f4"), 50)],
    ),
    "kernel: poly": (
        partial(with_kernel, "poly", None),
        [(SMALL, 3), (Table(decay, 6000, 20), 10)],
    ),
    "kernel: landmarks": (
        partial(with_kernel, "rbf", 300),
        [(SMALL, 3), (STEPS_32, 10), (FILE, 6)],
    ),
    **{
        f"sparse loadings: {keyword}": (
            partial(with_loadings, keyword, 4),
            [(SMALL, 3), (Table(spiked, 20_000, 60), 5), (Table(spiked, 100, 2500), 3)],
        )
        for keyword in ("alpha", "nonzeros")
    },
    **{
        name: (partial(with_categories, name), [(SMALL, 3), (large, 5)])
        for name, large in {
            "FAMD": Table(spiked, 30_000, 24),
            "MCA": Table(spiked, 30_000, 24),
            "CA": Table(spiked, 3000, 400),
        }.items()
    },
    "missing cells": (with_imputation, [(SMALL, 3), (Table(spiked, 20_000, 120), 6)]),
    "robust": (with_outliers, [(SMALL, 3), (Table(spiked, 8000, 25), 4)]),
    "analyze": (
        findings,
        [(SMALL, 3), (SMALL, "auto"), (FILE, 6), (FILE, "auto"), (Table(spiked, 120, 4000), 5)],
    ),
    "report": (partial(findings, report=True), [(SMALL, 3), (FILE, 6)]),
    **{
        f"command: {name}": (partial(command, name, "csv"), [(SMALL, 3), (FILE, 6)])
        for name in ("analyze", "report", "transform", "reconstruct", "check")
    },
    "command: evaluate": (
        partial(command, "evaluate", "csv"),
        [(SMALL, 3), (Table(spiked, 10_000, 80), 3)],
    ),
    "command: Parquet": (partial(command, "analyze", "parquet"), [(TALL, 6), (WIDE, 8)]),
    "command: wide CSV": (partial(command, "analyze", "csv"), [(Table(spiked, 80, 20_000), 5)]),
}
CASES = [
    Case(feature, table, k, setup)
    for feature, (setup, inputs) in FEATURES.items()
    for table, k in inputs
]
