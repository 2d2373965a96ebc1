"""The default models, and the tuned one that PCA has to match."""

from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold

from eigenlens.support.precision import Array

_PENALTIES = 10.0 ** np.arange(5, -4, -1)
_INNER_FOLDS = 3
_COSTLY_CELLS = 10**5
_ONE_SPLIT_FROM = 5000  # rows


def default(classifies: bool) -> Any:
    return LogisticRegression(max_iter=1000) if classifies else Ridge()


def guessing(classifies: bool) -> Any:
    return DummyClassifier() if classifies else DummyRegressor()


def tuned(X: Any, y: Array, classifies: bool, scorer: Any) -> Any:
    """Return the default model, fitted with the penalty that inner cross-validation prefers."""
    rarest = np.unique(y, return_counts=True)[1].min() if classifies else len(y) // 2
    if rarest < 2:
        return default(classifies).fit(X, y)
    maker = StratifiedKFold if classifies else KFold
    splits = list(maker(min(_INNER_FOLDS, rarest), shuffle=True, random_state=0).split(X, y))
    splits = splits[: 1 if len(y) >= _ONE_SPLIT_FROM else None]
    folds = [(default(classifies), X[own], y[own], X[held], y[held]) for own, held in splits]

    def penalised(model: Any, penalty: float) -> Any:
        return model.set_params(
            **{"C": 1 / penalty, "warm_start": True} if classifies else {"alpha": penalty}
        )

    scores: list[float] = []
    for penalty in _PENALTIES:
        fits = ((penalised(model, penalty).fit(*rows[:2]), rows[2:]) for model, *rows in folds)
        scores.append(float(np.mean([scorer(model, *held) for model, held in fits])))
        past_peak = len(scores) > 2 and scores[-1] < scores[-2] < scores[-3]
        if past_peak and X.size >= _COSTLY_CELLS:  # weaker penalties take the longest to fit
            break
    return penalised(default(classifies), _PENALTIES[np.argmax(scores)]).fit(X, y)
