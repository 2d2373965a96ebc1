"""A parent process for test_forking: it runs jobs in forked children, and prints how each ended."""

import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import polars as pl

X = np.random.default_rng(0).standard_normal((20_000, 3)) * [3, 2, 1]
VARIANCES = np.linalg.eigvalsh(np.cov(X.T))[::-1]
IRIS = str(Path(__file__).parents[1] / "examples" / "iris.csv")


def fit(data):
    from eigenlens import PCA

    np.testing.assert_allclose(PCA().fit(data).explained_variance_, VARIANCES, rtol=1e-9)


def analyze(data):
    import eigenlens

    return eigenlens.analyze(data)


def in_child(jobs):
    if child := os.fork():
        os.waitpid(child, 0)
        return
    signal.alarm(40)  # a job that hangs is missing from the output
    for name, job in jobs.items():
        try:
            job()
            outcome = "works"
        except Exception as error:
            outcome = "refused" if '"spawn"' in str(error) else repr(error)
        print(json.dumps([name, outcome]), flush=True)
    os._exit(0)


def with_an_unused_pool():
    in_child({"imported": lambda: str(analyze(IRIS))})
    in_child({"used in the child": lambda: (pl.read_csv(IRIS), analyze(IRIS))})
    pl.read_csv(IRIS)
    in_child({"eigenlens imported in the child": lambda: analyze(IRIS)})


def with_a_used_pool():
    from eigenlens import PCA
    from eigenlens.io import files, training_data

    frame = pl.from_numpy(X)
    pieces = pl.concat([frame[:9000], frame[9000:]], rechunk=False)
    bare, labelled, lazy = analyze(X[:50]), analyze(IRIS), analyze(frame[:50].lazy())
    pandas = analyze(frame[:50].to_pandas())
    training_data.WHOLE_BYTES = files.KEPT_BYTES = 0
    in_parts = analyze(IRIS)
    in_child(
        {
            "array": lambda: str(analyze(X[:50])),
            "fit a frame": lambda: fit(frame),
            "fit a frame in pieces": lambda: (fit(pieces), PCA(scale="mad").fit(pieces)),
            "table of an array": lambda: bare.table("scores"),
            "write numbers": lambda: bare.write_scores("scores.parquet"),
            "read a file": lambda: analyze(IRIS),
            "read a file again": lambda: in_parts.scores,
            "analyze a frame": lambda: analyze(frame),
            "transform a table": lambda: labelled.pca.transform(IRIS),
            "fit a query": lambda: fit(frame.lazy()),
            "run a query again": lambda: lazy.scores,
            "labels": labelled.explain,
            "pandas table": lambda: pandas.table("scores"),
            "write text": lambda: bare.write_scores("scores.csv"),
            "write labels": lambda: labelled.write_scores("labelled.parquet"),
        }
    )


if __name__ == "__main__":
    globals()[sys.argv[1]]()
