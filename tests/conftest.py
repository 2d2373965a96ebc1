import os

import pytest

from eigenlens.data import stores
from eigenlens.io import chunks, files, json_lines, parquet, training_data
from eigenlens.support import threads


def pytest_xdist_setupnodes():
    """Give each test process a single-threaded BLAS, or they spin against each other."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True)
def cores(monkeypatch, worker_id):
    """Keep the passes on two threads all the same, so that their shares are still tested."""
    if worker_id != "master":
        monkeypatch.setattr(threads._BlasLimit, "cores", 2)


@pytest.fixture
def small_blocks(monkeypatch):
    """Files of a few hundred kilobytes are read in many parts, as large ones are."""
    monkeypatch.setattr(stores, "BLOCK_BYTES", 2**15)
    monkeypatch.setattr(chunks, "HEAD_BYTES", 2**12)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2**15)
    monkeypatch.setattr(chunks, "MARGIN", 2**11)
    monkeypatch.setattr(json_lines, "_SAMPLE_BYTES", 2**9)
    monkeypatch.setattr(json_lines, "_ARROW_BYTES", 2**12)
    monkeypatch.setattr(parquet, "_READER_BYTES", 2**15)
    monkeypatch.setattr(training_data, "WHOLE_BYTES", 0)
    monkeypatch.setattr(training_data, "MAPPED_BYTES", 0)
    monkeypatch.setattr(files, "KEPT_BYTES", 2**17)
