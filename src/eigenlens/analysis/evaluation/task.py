"""What is to be learned: the features, the target, how it is scored and how it is split."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics, model_selection
from sklearn.base import is_classifier, is_regressor

from eigenlens.data.arrays import joined, on_host
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.diagnostics.overview import texts_of
from eigenlens.diagnostics.supplementary_columns import Label
from eigenlens.errors import InputError, listed
from eigenlens.io.alignment import places_by_id
from eigenlens.io.dataset import Dataset
from eigenlens.io.schema import Schema
from eigenlens.preprocess.chain import Steps, learn
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import Array
from eigenlens.support.text import counted

KINDS = ("auto", "classification", "regression")
LEAST_ROWS = 10
_MOST_NUMBERED_CLASSES = 20
_RARE = 0.4  # of an even share


class Task(NamedTuple):
    source: Source  # the rows in use. After any steps it shows only their shape: see `halves`
    target: Array
    groups: Array | None
    classifies: bool
    steps: Steps  # that have yet to be learned
    table: Source | None  # every raw row, if there are steps, since diff needs a row's neighbour
    places: Array  # of the rows in use

    def halves(self, train: Array, test: Array) -> tuple[list[Source], Steps]:
        """Return the training and test rows, after steps that are learned on the first alone."""
        if self.table is None:
            return [self.source.take_rows(rows) for rows in (train, test)], ()
        weights = np.bincount(self.places[train], minlength=self.table.shape[0])
        steps, table = _learned(self.steps, self.table, weights)
        return [table.take_rows(self.places[rows]) for rows in (train, test)], steps


def _learned(steps: Steps, table: Source, weights: Array | None) -> tuple[Steps, Source]:
    missing = "drop" if any(step.across_row for step in steps) else "impute"
    return learn(steps, table, weights, missing)


def task_of(
    dataset: Dataset,
    y: Any,
    groups: Any,
    kind: str,
    rows: int | None,
    steps: Steps,
    decisions: list[Decision],
) -> Task:
    """Return the task on the usable rows. `y` and `groups` are values, or names of columns."""
    source, texts = _in_memory(dataset)
    table, source = source if steps else None, _learned(steps, source, None)[1]
    label = _label(y, source, texts, dataset, "y")
    used = label.texts.is_not_null().to_numpy().copy()
    incomplete = np.flatnonzero(~source.require_finite(allow_nan=True))
    if len(incomplete):
        used[incomplete] &= ~np.isnan(source.take_rows(incomplete).read(Origin())).all(axis=1)
    if not used.all():
        unusable = "too few values for the steps" if steps else "no measurement"
        lost = counted(int(np.count_nonzero(~used)), "row")
        decisions.append(
            Decision("incomplete", f"Left out {lost} with no target, or with {unusable}")
        )
    places = np.flatnonzero(used)
    if rows is not None and 0 <= rows < len(places):
        said = f"Used {rows:,} of {len(places):,} rows, drawn at random"
        decisions.append(Decision("sample", said, (Option("rows"),), asked=True))
        places = np.sort(np.random.default_rng(0).choice(places, rows, replace=False))
    if len(places) < LEAST_ROWS:
        raise InputError(f"Cross-validation needs {LEAST_ROWS} rows with a target. Give more.")
    classifies = _classifies(label, kind)
    target = _target(label, places, classifies)
    if groups is not None:
        groups = _label(groups, source, texts, dataset, "groups").codes()[1][places]
    source = source if len(places) == len(used) else source.take_rows(places)
    return Task(source, target, groups, classifies, steps, table, places)


def kind_of(estimator: Any, kind: str) -> str:
    if kind not in KINDS:
        raise InputError(Option("task", kind), f" is not one of {listed(KINDS)}.")
    if estimator is None:
        return kind
    if hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type):
        if is_classifier(estimator):
            return "classification"
        if is_regressor(estimator):
            return "regression"
    raise InputError("estimator must be a scikit-learn classifier or regressor, such as SVC().")


def _in_memory(dataset: Dataset) -> tuple[Source, dict[str, Array]]:
    def with_texts(block: Source) -> tuple[Source, dict[str, Array]]:
        return block, texts_of(block, np.arange(block.shape[0]))

    if dataset.source.whole is not None:
        return with_texts(dataset.source.whole)
    blocks = [
        (block.take_rows(np.arange(block.shape[0])), texts)  # its maker may fill it again
        for block, texts in dataset.source.map(with_texts)
    ]
    source, _ = joined([block.weighted(None) for block, _ in blocks])
    return source, {
        name: np.concatenate([each[name] for _, each in blocks]) for name in blocks[0][1]
    }


def _label(
    given: Any, source: Source, texts: dict[str, Array], dataset: Dataset, name: str
) -> Label:
    values = texts[given] if isinstance(given, str) else np.asarray(on_host(given))
    rows, ids = source.shape[0], texts.get(dataset.id or "")
    if (places := places_by_id(given, name, dataset, rows, np.arange(rows), ids)) is not None:
        values = values[places]
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != source.shape[:1]:
        raise InputError(
            f"{name} has shape {values.shape}, and the data has {source.shape[0]:,} rows. Give one "
            "value a row."
        )
    schema = dataset.schema or Schema(decimal=".")
    return Label.given(values, replace(schema, na=[*schema.na, "NA", "N/A"]))


def _classifies(label: Label, kind: str) -> bool:
    numbers = label.numbers
    texts = label.texts.drop_nulls()
    words = texts.filter(texts.str.replace(",", ".").cast(float, strict=False).is_null())
    if numbers is None and kind != "classification" and 0 < 10 * len(words) < len(texts):
        raise InputError(
            f"The target holds numbers, and also {listed(words.unique(maintain_order=True))}. If "
            "that means missing, say so with ",
            Option("na"),
            "; if it is a class, use ",
            Option("task", "classification"),
            ".",
        )
    if numbers is None and kind == "regression":
        raise InputError("Regression needs a target of numbers, and this has words. Classify it.")
    if numbers is None or kind != "auto":
        return kind != "regression"
    values = np.unique(numbers[~np.isnan(numbers)])
    return len(values) <= min(_MOST_NUMBERED_CLASSES, len(numbers) / 5) and not (values % 1).any()


def _target(label: Label, places: Array, classifies: bool) -> Array:
    numbers = None if label.numbers is None else label.numbers[places]
    if numbers is not None and not (classifies and (numbers % 1).any()):
        target = numbers.astype(int) if classifies else numbers
    else:
        target = np.array(label.texts.gather(places).to_list())
    values, counts = np.unique(target, return_counts=True)
    if len(values) < 2:
        raise InputError("The target has one value, so there is nothing to learn. Choose another.")
    if classifies and counts.min() < 2:
        raise InputError(
            f"These classes have one row each: {listed(values[counts < 2].tolist())}. Remove or "
            "merge them or, if the target is a quantity, use ",
            Option("task", "regression"),
            ".",
        )
    return target


def scoring_of(task: Task, scoring: Any) -> tuple[str, Any]:
    """Return the metric's name and scorer. The default is not accuracy if a class is rare."""
    if scoring is None and not task.classifies:
        scoring = "r2"
    elif scoring is None:
        counts = np.unique(task.target, return_counts=True)[1]
        uneven = "roc_auc" if len(counts) == 2 else "balanced_accuracy"
        scoring = uneven if counts.min() < _RARE * counts.mean() else "accuracy"
    if not (callable(scoring) or scoring in metrics.get_scorer_names()):
        raise InputError(
            Option("scoring", scoring), " is not one of scikit-learn's, such as 'f1_macro'."
        )
    return scoring if isinstance(scoring, str) else "score", metrics.get_scorer(scoring)


def splits_of(task: Task, cv: Any) -> list[tuple[Array, Array]]:
    """Return the folds. With a count they are shuffled, stratified, and keep groups whole."""
    if isinstance(cv, int):
        rarest = np.unique(task.target, return_counts=True)[1].min() if task.classifies else cv
        count = min(cv, int(rarest), len(task.target) // 2)
        if task.groups is not None:
            count = min(count, len(np.unique(task.groups)))
        if count < 2:
            raise InputError("Cross-validation needs 2 folds or more, and as many groups.")
        name = "Stratified" * task.classifies + "Group" * (task.groups is not None) + "KFold"
        cv = getattr(model_selection, name)(count, shuffle=True, random_state=0)
    splitter = model_selection.check_cv(cv)
    return list(splitter.split(np.empty(len(task.target)), task.target, task.groups))
