"""Each command from a cold start, against a Polars and scikit-learn script."""

import compileall
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import eigenlens
from benchmarks.exact import Exact
from benchmarks.wider.contest import Contest
from eigenlens.support.precision import Array

_READ = """
import pickle, sys
import numpy as np, polars as pl
k, read = int(sys.argv[1]), pl.read_csv if sys.argv[2].endswith("csv") else pl.read_parquet
X = read(sys.argv[2]).to_numpy()
"""
_MAKE = """
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
model = make_pipeline(StandardScaler(), PCA(k, random_state=0))
"""
_LOAD = """
model = pickle.load(open("model.pickle", "rb"))
scores = model.transform(X)
"""
# Our options after the table's name, and the rest of the peer's script.
_COMMANDS = {
    "analyze": (
        "analyze {table} -k {k} --scores out.csv --model model.pca",
        _MAKE
        + """
pl.DataFrame(model.fit_transform(X)).write_csv("theirs.csv")
pickle.dump(model, open("model.pickle", "wb"))
""",
    ),
    "report": (
        "analyze {table} -k {k} --report out.html --json",
        _MAKE
        + """
import plotly.express as px
scores = model.fit_transform(X)[:20_000]
figures = [
    px.bar(y=model[1].explained_variance_ratio_),
    px.scatter(x=scores[:, 0], y=scores[:, 1]),
    px.imshow(model[1].components_),
]
html = (each.to_html(include_plotlyjs=not at) for at, each in enumerate(figures))
open("theirs.html", "w").write("".join(html))
""",
    ),
    "transform": (
        "transform model.pca {table} -o out.csv",
        _LOAD + 'pl.DataFrame(scores).write_csv("theirs.csv")',
    ),
    "reconstruct": (
        "reconstruct model.pca {table} -o out.csv",
        _LOAD + 'pl.DataFrame(model.inverse_transform(scores)).write_csv("theirs.csv")',
    ),
    "check": (
        "check model.pca {table} --json",
        _LOAD
        + """
t2 = (scores**2 / model[1].explained_variance_).sum(axis=1)
q = ((model[0].transform(X) - model[1].inverse_transform(scores)) ** 2).sum(axis=1)
print(np.flatnonzero((t2 > np.quantile(t2, 0.995)) | (q > np.quantile(q, 0.995))).tolist())
""",
    ),
    "evaluate": (
        "evaluate {table} --target y --json",
        _MAKE
        + """
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
model.steps.append(("learner", LogisticRegression(max_iter=1000)))
grid = [
    {"pca__n_components": [2**power for power in range(int(np.log2(X.shape[1] - 1)) + 1)]},
    {"pca": ["passthrough"], "learner__C": [0.01, 0.1, 1, 10]},
]
print(GridSearchCV(model, grid, refit=False).fit(X[:, :-1], X[:, -1]).best_params_)
""",
    ),
}


def command(name: str, suffix: str, X: Array, k: int, folder: Path) -> Contest:
    """The scripts do less than the commands, and count as correct."""
    compileall.compile_dir(Path(eigenlens.__file__).parent, quiet=1)  # as pip does on install
    X, table = X.round(6), f"table.{suffix}"
    frame = pl.from_numpy(X, [f"v{at}" for at in range(X.shape[1])], orient="row")
    if name == "evaluate":
        frame = frame.with_columns(y=(X[:, 0] + X[:, 1] > np.median(X[:, 0] + X[:, 1])) * 1)
    getattr(frame, f"write_{suffix}")(folder / table)

    def calls(name: str) -> list[partial[bytes]]:
        words, script = _COMMANDS[name]
        ours = [
            Path(sys.executable).with_name("eigenlens"),
            *words.format(table=table, k=k).split(),
        ]
        theirs = [sys.executable, "-c", _READ + script, str(k), table]
        return [partial(_output, each, folder) for each in (ours, theirs)]

    if "model.pca {" in _COMMANDS[name][0]:
        for call in calls("analyze"):
            call()
    ours, theirs = calls(name)
    return Contest(
        ours, {"Polars and sklearn": theirs}, lambda _: 0, partial(_holds, name, X, k, folder)
    )


def _output(words: list[str], folder: Path) -> bytes:
    done = subprocess.run(words, cwd=folder, capture_output=True)
    if done.returncode and not done.stdout:  # check's status also says that it found outliers
        raise RuntimeError(done.stderr.decode())
    return done.stdout


def _holds(name: str, X: Array, k: int, folder: Path, printed: bytes) -> bool:
    if name == "evaluate":  # the target is a linear rule, which a linear model must find
        return json.loads(printed)["results"][0]["score"] > 0.9
    if name == "check":
        return json.loads(printed)["rows"] == len(X)
    exact = Exact(X, k, "std")
    if name == "report":
        return exact.error(json.loads(printed)["variances"]) <= 1e-8
    made = pl.read_csv(folder / "out.csv").to_numpy()
    if name == "reconstruct":
        return exact.error(Exact(made / X.std(axis=0, ddof=1), k).variances) <= 1e-8
    return exact.error(made.var(axis=0, ddof=1)) <= 1e-8
