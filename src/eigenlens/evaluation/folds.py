"""One fold: all that is fitted, is fitted on its training rows."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from eigenlens import progress
from eigenlens.arrays import on_host
from eigenlens.estimator.pca import PCA
from eigenlens.evaluation import learners
from eigenlens.evaluation.task import Task
from eigenlens.model import Model
from eigenlens.precision import Array
from eigenlens.sources.dense import Source
from eigenlens.viewing import filled, standardised


class Trial(NamedTuple):
    score: float
    seconds: float
    row_bytes: float


class Contest(NamedTuple):
    task: Task
    grid: list[int]
    scale: Any
    estimator: Any  # None for the default
    scorer: Any

    def trials(self, train: Array, test: Array) -> Iterator[Trial]:
        """Guessing, the model on raw features, the tuned one, then the model on each k."""
        task = self.task
        halves = [task.source.take_rows(rows) for rows in (train, test)]
        known, unknown = task.target[train], task.target[test]

        def trial(fit: Callable[[Any], Any], features: list[Any], seconds: float) -> Trial:
            start = time.perf_counter()
            model = fit(features[0])
            seconds += time.perf_counter() - start
            score = float(self.scorer(model, features[1], unknown))
            return Trial(score, seconds, _bytes(features[0]) / len(train))

        start = time.perf_counter()
        pca = PCA(self.grid[-1], scale=self.scale, missing="impute")
        with progress.muted():
            model = pca._fit(halves[0], None, fill_rank="cv").model
        decomposing = time.perf_counter() - start
        # A penalty presumes columns of about unit size. The user's own model gets them as they are.
        typical = model.total_spread / np.count_nonzero(model.column_spreads) ** 0.5
        unit = typical if self.estimator is None else 1.0
        estimator = learners.default(task.classifies) if self.estimator is None else self.estimator

        def fitted(features: Any) -> Any:
            with _quietly(self.estimator is None):
                return clone(estimator).fit(features, known)

        def tuned(features: Any) -> Any:
            with _quietly(True):
                return learners.tuned(features, known, task.classifies, self.scorer)

        raw, seconds = _timed(lambda rows: _raw(model, rows, unit), halves)
        seconds += decomposing * (model.filling is not None)  # it is what fills the gaps
        yield trial(lambda rows: learners.guessing(task.classifies).fit(rows, known), raw, 0.0)
        yield trial(fitted, raw, seconds)
        raw = raw if unit == typical else [each * float(unit / typical) for each in raw]
        yield trial(tuned, raw, seconds)
        del raw
        scores, seconds = _timed(lambda rows: on_host(pca._projector()(rows)) / float(unit), halves)
        for k in self.grid:
            features = [np.ascontiguousarray(each[:, :k]) for each in scores]
            yield trial(fitted, features, decomposing + seconds)


def _timed(prepare: Callable[[Source], Any], halves: list[Source]) -> tuple[list[Any], float]:
    """Only the training rows' time counts."""
    with progress.muted():
        start = time.perf_counter()
        first = prepare(halves[0])
        seconds = time.perf_counter() - start
        return [first, prepare(halves[1])], seconds


def _raw(model: Model, rows: Source, unit: float) -> Any:
    """Filled in, centred and scaled. Sparse rows are not centred, and so stay sparse."""
    rows = filled(model, rows)
    if rows.kind == "sparse":
        return rows.values.multiply(1 / model.scale / unit).tocsr()
    cells = standardised(model, rows)
    cells *= model.total_spread / unit
    return cells.astype(model.dtype, copy=False)


def _bytes(features: Any) -> int:
    if isinstance(features, np.ndarray):
        return features.nbytes
    return int(features.data.nbytes + features.indices.nbytes)


@contextmanager
def _quietly(wanted: bool) -> Iterator[None]:
    """Users can do nothing about our own models' warnings, and the scores show their effect."""
    with warnings.catch_warnings():
        if wanted:
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "An ill-conditioned|Ill-conditioned|Singular matrix")
        yield
