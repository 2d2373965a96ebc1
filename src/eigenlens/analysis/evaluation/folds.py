"""One fold of cross-validation, in which everything is fitted on the training rows alone."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import get_tags
from threadpoolctl import ThreadpoolController

from eigenlens.analysis.evaluation import learners
from eigenlens.analysis.evaluation.task import Task
from eigenlens.data.arrays import on_host
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.engine.model import Model
from eigenlens.engine.standard_units import imputed_block, standardised
from eigenlens.estimators.pca import PCA
from eigenlens.model.fitted import Fitted
from eigenlens.model.parameters import Parameters
from eigenlens.support import progress
from eigenlens.support.precision import Array
from eigenlens.support.threads import serial_blas

_MIXED = 10
_ILL_CONDITIONED = "An ill-conditioned|Ill-conditioned|Singular matrix|The inner solver"
_OPENMP = ThreadpoolController().select(user_api="openmp")


class Trial(NamedTuple):
    score: float
    seconds: float
    row_bytes: float


class Contest(NamedTuple):
    task: Task
    most: int  # components
    scale: Any
    estimator: Any  # None for the default
    scorer: Any


class Fold:
    """One decomposition of a fold's training rows, on which any k can then be tried."""

    def __init__(self, contest: Contest, train: Array, test: Array) -> None:
        self._contest, self._split = contest, (train, test)
        task, scale = contest.task, contest.scale
        self._known, self._unknown = task.target[train], task.target[test]
        halves, steps = task.halves(train, test)
        if task.table is not None:
            scale = Parameters(scale=scale).after(steps, task.table.columns).scale
        start = time.perf_counter()
        with progress.muted():
            pca = PCA(contest.most, scale=scale, missing="impute").fit(halves[0]).to_fitted()
        self._decomposing = time.perf_counter() - start
        sdev = pca.model.column_sdev
        self._typical = float(np.median(sdev[sdev > 0]))  # a penalty presumes columns of unit size
        self.raw = list(self._raw_trials(pca.model, halves))
        # Every fold waits for the second round of k, so each keeps the smaller of the two.
        wide = pca.model.components.shape[1] > len(task.target)
        self._kept: Fitted | tuple[list[Array], float] = _scores(pca, halves) if wide else pca

    def reduced(self, counts: list[int]) -> Iterator[list[Trial]]:
        """Yield for each k the trials of the user's model, if there is one, and the tuned one."""
        kept = self._kept
        if isinstance(kept, Fitted):
            kept = _scores(kept, self._contest.task.halves(*self._split)[0])
        scores, seconds = kept[0], kept[1] + self._decomposing
        for k in counts:
            features = [np.ascontiguousarray(each[:, :k]) for each in scores]
            own = self._contest.estimator is not None
            trials = [self._trial(self._fitted, features, seconds)] if own else []
            features = [each / self._typical for each in features]
            yield [*trials, self._trial(self._tuned, features, seconds)]

    def _raw_trials(self, model: Model, halves: list[Source]) -> Iterator[Trial]:
        """Yield the trials of guessing, of the model on the raw features, and of the tuned one."""
        contest, sdev = self._contest, model.column_sdev
        imputer = self._decomposing * (model.imputer is not None)
        own = contest.estimator is not None
        keep_missing = own and get_tags(contest.estimator).input_tags.allow_nan
        centre = not own or contest.scale is not None
        unit = 1.0 if own else self._typical
        raw, seconds = _timed(
            partial(_raw, model, unit, centre=centre, impute=not keep_missing), halves
        )
        guessing = learners.guessing(contest.task.classifies)
        yield self._trial(lambda rows: guessing.fit(rows, self._known), raw, 0.0)
        yield self._trial(self._fitted, raw, seconds + imputer * (not keep_missing))
        mixed = halves[0].kind != "sparse" and has_mixed_units(sdev)
        if own or mixed:
            del raw
            units = np.where(sdev > 0, sdev, 1.0) if mixed else self._typical
            raw, seconds = _timed(partial(_raw, model, units, centre=True, impute=True), halves)
        yield self._trial(self._tuned, raw, seconds + imputer)

    def _trial(self, fit: Callable[[Any], Any], features: list[Any], seconds: float) -> Trial:
        start = time.perf_counter()
        model = fit(features[0])
        seconds += time.perf_counter() - start
        score = float(self._contest.scorer(model, features[1], self._unknown))
        return Trial(score, seconds, _bytes(features[0]) / len(self._known))

    def _fitted(self, features: Any) -> Any:
        own = self._contest.estimator
        estimator = learners.default(self._contest.task.classifies) if own is None else clone(own)
        with quiet_and_serial(own is None):
            return estimator.fit(features, self._known)

    def _tuned(self, features: Any) -> Any:
        with quiet_and_serial(True):
            return learners.tuned(features, self._known, self._contest.task.classifies)


def _scores(pca: Fitted, halves: list[Source]) -> tuple[list[Array], float]:
    return _timed(lambda rows: on_host(pca.scores(rows)), halves)


def _timed(prepare: Callable[[Source], Any], halves: list[Source]) -> tuple[list[Any], float]:
    """Return both halves after `prepare`, and the seconds that the training half took."""
    with progress.muted():
        start = time.perf_counter()
        first = prepare(halves[0])
        seconds = time.perf_counter() - start
        return [first, prepare(halves[1])], seconds


def has_mixed_units(sdev: Array) -> bool:
    """Return whether the columns differ so much in size that no one penalty suits them all."""
    return bool(sdev.max() > _MIXED * np.median(sdev[sdev > 0]))


def _raw(model: Model, units: Array | float, rows: Source, *, centre: bool, impute: bool) -> Any:
    """Return the rows scaled as for PCA, over `units`. Sparse rows are never centred."""
    rows = imputed_block(model, rows) if impute else rows
    if rows.kind == "sparse":
        return rows.values.multiply(1 / model.scale / units).tocsr()
    cells = standardised(model, rows) if centre else rows.read(Origin())
    cells *= (model.total_sdev if centre else 1 / model.scale) / units
    return cells.astype(model.dtype if centre else cells.dtype, copy=False)


def _bytes(features: Any) -> int:
    if isinstance(features, np.ndarray):
        return features.nbytes
    return int(features.data.nbytes + features.indices.nbytes)


@contextmanager
def quiet_and_serial(is_ours: bool) -> Iterator[None]:
    """Run our own models on one thread, without the warnings that users could do nothing about.

    NumPy's, SciPy's and OpenMP's pools would spin against each other.
    """
    with warnings.catch_warnings(), ExitStack() as limits:
        if is_ours:
            limits.enter_context(serial_blas())
            limits.enter_context(_OPENMP.limit(limits=1))
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", _ILL_CONDITIONED)
        yield
