"""Damaged MATLAB and sparse files get an error, where SciPy alone would crash."""

import io
import struct
import zlib

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose
from scipy import sparse

from eigenlens import PCA, EigenlensError, covariance

ROWS = np.random.default_rng(0).standard_normal((4, 3))
HEADER = 128
CLASS, FLAGS, FIRST_ARRAY = 144, 145, 176  # places in a file of one matrix with a short name


def saved(matrix, **options):
    file = io.BytesIO()
    scipy.io.savemat(file, {"X": matrix}, **options)
    return file.getvalue()


def altered(data, at, value):
    return data[:at] + bytes([value]) + data[at + 1 :]


def compressed(data):
    packed = zlib.compress(data[HEADER:])
    return data[:HEADER] + struct.pack("<II", 15, len(packed)) + packed


DENSE, SPARSE = saved(ROWS), saved(sparse.csc_array(ROWS))
POINTERS = FIRST_ARRAY + 8 + 12 * 4
VALUES = POINTERS + 8 + 4 * 4
CELL = saved(np.array([[1.0, 2.0], [3.0, ROWS]], object))
BAD_CELL = altered(CELL, FIRST_ARRAY + 48, 0)
DAMAGED = {
    "type 0": altered(DENSE, FIRST_ARRAY, 0),
    "reserved type": altered(DENSE, FIRST_ARRAY, 8),
    "type past the table": altered(DENSE, FIRST_ARRAY + 1, 200),
    "complex, with no imaginary part": altered(DENSE, FLAGS, 8) + DENSE[HEADER:],
    "dense, marked sparse": altered(DENSE, CLASS, 5) + DENSE[HEADER:],
    "type of the indices": altered(SPARSE, FIRST_ARRAY, 0),
    "type of the pointers": altered(SPARSE, POINTERS, 0),
    "type of the values": altered(SPARSE, VALUES, 0),
    "pointers that end at 0": altered(SPARSE, VALUES - 4, 0),
    "cell, marked logical": altered(BAD_CELL, FLAGS, 2),
    "cell of the same name": BAD_CELL + DENSE[HEADER:],
    "cut in the indices": SPARSE[: POINTERS - 4],
    "cut in the values": DENSE[:-4],
}


@pytest.mark.parametrize("stored", [bytes, compressed])
@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_mat_file(tmp_path, name, stored):
    data = DAMAGED[name]
    end = HEADER + 8 + struct.unpack_from("<I", data, HEADER + 4)[0]
    (tmp_path / "x.mat").write_bytes(stored(data[:end]) + data[end:])
    with pytest.raises(EigenlensError, match="not a whole MATLAB file"):
        PCA().fit(tmp_path / "x.mat")


def test_an_old_mat_file_that_claims_terabytes(tmp_path):
    data = altered(saved(ROWS, format="4"), 7, 127)
    (tmp_path / "x.mat").write_bytes(altered(data, 10, 1))
    with pytest.raises(EigenlensError, match="a whole MATLAB file"):
        PCA().fit(tmp_path / "x.mat")


def test_sparse_pointers_that_end_at_zero(tmp_path):
    parts = {"data": np.ones(0), "indices": np.zeros(0, int), "indptr": [0, 10**6, 0]}
    np.savez(tmp_path / "x.npz", format="csr", shape=(2, 3), **parts)
    with pytest.raises(EigenlensError, match=r"not a whole \.npz file"):
        PCA().fit(tmp_path / "x.npz")


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("kind", [np.float32, np.int8, np.bool_, sparse.csc_array])
@pytest.mark.parametrize("shape", [(2, 2), (7001, 3)])
def test_whole_mat_files_are_read(tmp_path, shape, kind, compress):
    rows = np.random.default_rng(1).integers(0, 2, shape).astype(float)
    variables = {"note": "abc", "a_longer_name": kind(rows), "n": 5}
    scipy.io.savemat(tmp_path / "x.mat", variables, do_compression=compress)
    assert_allclose(covariance(tmp_path / "x.mat"), np.cov(rows.T), atol=1e-6)
