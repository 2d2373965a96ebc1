import os

import pytest

from eigenlens.support import threads

# Sizes at which the code takes another path, where an input that large would make a test slow.
SMALL_SIZES = {
    "file blocks": {
        "data.stores.BLOCK_BYTES": 2**15,
        "io.chunks.HEAD_BYTES": 2**12,
        "io.chunks.CHUNK_BYTES": 2**15,
        "io.chunks.MARGIN": 2**11,
        "io.json_lines._SAMPLE_BYTES": 2**9,
        "io.json_lines._ARROW_BYTES": 2**12,
        "io.parquet._READER_BYTES": 2**15,
        "io.training_data.MAPPED_BYTES": 0,
        "io.files.KEPT_BYTES": 2**17,
    },
    "kept text": {"io.files.KEPT_BYTES": 0},
    "whole files": {"io.training_data.WHOLE_BYTES": 0},
    "whole picture folders": {"io.pictures.WHOLE_BYTES": 0},
    "output blocks": {"analysis.transform._BLOCK_CELLS": 100},
    "device blocks": {"data.device._BLOCK_CELLS": 2000},
    "dask stripes": {
        "data.distributed._MOST_STRIPE_BYTES": 1000,
        "data.distributed.BLOCK_BYTES": 8000,
    },
    "sparse blocks": {
        "data.sparse.COMPILED_ENTRIES": 0,
        "data.sparse._BLOCK_ENTRIES": 5000,
        "data.sparse.THREAD_WORTHY": 1,
    },
    "stream batches": {
        "engine.accumulator._FEW_CELLS": 0,
        "engine.accumulator._MOST_WAITING_ROWS": 0,
    },
    "gathered rows": {"methods.training_rows.BLOCK_BYTES": 0},
    "held incomplete rows": {"methods.missing.imputation._HELD_BYTES": 100},
    "whole indicator columns": {"analysis.categories._WHOLE_CELLS": 0},
    "dense kernel solver": {"methods.kernel_pca._FEW_ROWS": 0},
    "copied frames": {"data.frames._SMALL_CELLS": 0},
    "copied inputs": {"io.snapshot.COPIED_BYTES": 0},
    "unchecked memory": {"support.memory._ALWAYS_FITS": 0},
    "krylov budget": {"methods.classical.MOST_PRODUCTS": -460},  # 40 vectors, for k = 5
}


def pytest_xdist_setupnodes():
    """Give each test process a single-threaded BLAS, or they spin against each other."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """A test that uses the fixture `browser` or `cluster` gets the marker of that name."""
    for item in items:
        for name in {"browser", "cluster"}.intersection(item.fixturenames):
            item.add_marker(name)


@pytest.fixture(autouse=True)
def cores(monkeypatch, worker_id):
    """Keep the passes on two threads all the same, so that their shares are still tested."""
    if worker_id != "master":
        monkeypatch.setattr(threads._BlasLimit, "cores", 2)


@pytest.fixture
def shrink(monkeypatch):
    """A function that lowers the named `SMALL_SIZES`, so small data goes the way of large data."""

    def lower(*names):
        for name in names:
            for constant, value in SMALL_SIZES[name].items():
                monkeypatch.setattr(f"eigenlens.{constant}", value)

    return lower


@pytest.fixture
def small_blocks(shrink):
    """Files of a few hundred kilobytes are read in many parts, as large ones are."""
    shrink("file blocks", "whole files")
