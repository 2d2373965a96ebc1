"""`evaluate`: cross-validate a model with PCA and without."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenlens.analysis.cell_errors import naming_cells
from eigenlens.analysis.evaluation.result import Evaluation
from eigenlens.analysis.evaluation.verdict import Trials
from eigenlens.analysis.implied_roles import with_implied_roles
from eigenlens.analysis.preprocessing import steps_decided, without_empty
from eigenlens.analysis.scaling import checked_scale_word, chosen_scale
from eigenlens.analysis.time_order import in_time_order
from eigenlens.errors import EigenlensError, InputError, MissingExtraError, listed, quoted
from eigenlens.io.dataset import Dataset, Roles
from eigenlens.io.table import ReadOptions, as_names, matches
from eigenlens.io.training_data import load
from eigenlens.preprocess.chain import parse, share_a_unit, step_words
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import Array
from eigenlens.support.progress import begin, showing

if TYPE_CHECKING:
    from eigenlens.analysis.evaluation.folds import Contest
    from eigenlens.analysis.evaluation.task import Task

MOST_K = 1024


def evaluate(
    X: object,
    y: object = None,
    *,
    estimator: Any = None,
    target: str | None = None,
    task: str = "auto",
    scoring: Any = None,
    cv: Any = 5,
    groups: object = None,
    rows: int | None = None,
    preprocess: str | Sequence[str] | None = None,
    scale: str | Sequence[float] | None = "auto",
    id: str | None = None,
    label: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    include: str | Sequence[str] = (),
    progress: bool = False,
    **reading: Any,
) -> Evaluation:
    """Cross-validate a model on the raw features and on several k, to tell whether PCA helps.

    It needs eigenlens[learn]. Everything is fitted inside each fold.

    Parameters
    ----------
    X : table
        Any data that `analyze` takes. It must fit in memory.
    y : array or None
        The target, unless `target` names it.
    estimator : scikit-learn estimator or None
        A classifier or regressor. By default it is logistic or ridge regression.
    target : str or None
        The column of `X` to predict.
    task : "auto", "classification" or "regression"
        "auto" classifies if the target holds words, or up to 20 distinct whole numbers.
    scoring, cv, groups
        As in scikit-learn. `groups` may also name a column.
    rows : int or None
        Use a random sample of this many rows, which is quicker.
    preprocess, scale, id, label, exclude, include, progress, **reading
        As in `analyze`. `reading` stands for its options for files, such as `sep`.

    Returns
    -------
    Evaluation
        The score of each k, and a recommendation.

    Examples
    --------
    >>> evaluation = eigenlens.evaluate("examples/wine.csv", target="cultivar", cv=3)
    >>> evaluation.scoring
    'accuracy'
    """
    if find_spec("sklearn") is None:
        raise MissingExtraError("evaluate", "learn")
    from eigenlens.analysis.evaluation.folds import Contest
    from eigenlens.analysis.evaluation.task import kind_of, scoring_of, splits_of, task_of

    if (y is None) == (target is None):
        raise InputError(
            "Give the target once: as y, or as the name of a column with ", Option("target"), "."
        )
    checked_scale_word(scale)
    steps = parse(preprocess)
    indexes: list[Any] = [getattr(each, "index", None) for each in (X, y)]
    if all(hasattr(each, "equals") for each in indexes) and not indexes[0].equals(indexes[1]):
        raise InputError("X and y have different indexes. Align them, or pass y.values.")
    y, kind = target if y is None else y, kind_of(estimator, task)
    named = [each for each in (y, groups) if isinstance(each, str)]
    roles = Roles(id, (*named, *as_names(label)), as_names(exclude), as_names(include))
    options = ReadOptions(**reading)
    decisions: list[Decision] = []
    with showing(progress):
        read = partial(load, X, options=options, transpose=False, whole=True)
        dataset = read(roles, decisions=decisions)
        dataset = with_implied_roles(dataset, read, roles, preprocess, decisions)
        dataset = replace(dataset, source=in_time_order(steps, dataset.source))
        y, groups = (_label_name(each, dataset) for each in (y, groups))
        with naming_cells(dataset.source.columns, False):
            dataset = without_empty(dataset, decisions)[0]
            job = task_of(dataset, y, groups, kind, rows, steps, decisions)
        if steps:
            widths = len(dataset.names), job.source.shape[1]
            decisions.append(steps_decided(step_words(preprocess), *widths, 0))
        scoring, scorer = scoring_of(job, scoring)
        splits = splits_of(job, cv)
        most = _most_k(min(len(train) for train, _ in splits), job.source.shape[1], decisions)
        divisors = chosen_scale(scale, dataset, steps, decisions)
        contest = Contest(job, most, divisors, estimator, scorer)
        decisions += _warnings(job, dataset, unscaled=divisors is None and not share_a_unit(steps))
        with _advising(has_estimator=estimator is not None):
            trials = _trials(contest, splits, scoring)
    usual = "logistic regression" if job.classifies else "ridge regression"
    decisions += _procedure(contest, usual, scoring, len(splits))
    return Evaluation(trials, job.source.shape, usual, decisions)


@contextmanager
def _advising(*, has_estimator: bool) -> Iterator[None]:
    """Turn scikit-learn's errors in a fold into ones that say what to try."""
    try:
        yield
    except EigenlensError:
        raise
    except ValueError as error:
        advice = ("Try another ", Option("scoring"), ", such as recall_macro, or fewer folds.")
        if has_estimator:
            advice = (
                "The estimator is given arrays, of columns scaled as ",
                Option("scale"),
                " says and of scores of either sign. See that it takes those, and that the "
                "scoring suits it.",
            )
        raise InputError(
            "A fold could not be fitted or scored. ", *advice, f" ({error})"
        ) from error


def _procedure(contest: "Contest", usual: str, scoring: str, folds: int) -> list[Decision]:
    """Return the decisions that say how the scores came about. `usual` names the linear model."""
    model = usual if contest.estimator is None else type(contest.estimator).__name__
    kind = "classification" if contest.task.classifies else "regression"
    scores = f"Scores are the mean {scoring} of {folds} folds ± its standard error"
    first = "Preprocessing, scaling" if contest.task.steps else "Scaling"
    tuned = (
        f"'Tuned linear' is {usual} with its penalty chosen inside each fold, for each k as for "
        "the raw features: PCA ignores the target, and is no cure for over-fitting"
    )
    time = f"The time of each k includes one shared decomposition, with k = {contest.most:,}"
    return [
        Decision("task", f"This is {kind}, by {model}", (Option("task"),)),
        Decision("scoring", scores, (Option("scoring"), Option("cv"))),
        Decision("folds", f"{first}, imputation and PCA were fitted inside each fold"),
        Decision("tuned", tuned),
        Decision("time", time),
    ]


def _trials(contest: "Contest", splits: list[tuple[Array, Array]], scoring: str) -> Trials:
    """Try the raw features and 2, 4, 8, ... components, then some k between the best of those."""
    from eigenlens.analysis.evaluation.folds import Fold

    advance = begin("Cross-validating", 3 * len(splits)) or (lambda _: None)

    def checked(found: Any) -> Array:
        if not np.isfinite(found).all():
            raise InputError(
                f"A fold has no {scoring}. Try another ", Option("scoring"), ", or fewer folds."
            )
        advance(1)
        return np.array(found)

    def tried(counts: list[int]) -> dict[int, Array]:
        found = np.array([checked(list(fold.reduced(counts))) for fold in folds])
        return {k: found[:, at] for at, k in enumerate(counts)}

    folds, raw = [], []
    for split in splits:
        folds.append(Fold(contest, *split))
        raw.append(checked(folds[-1].raw))
    powers = [2**power for power in range(1, contest.most.bit_length())] or [1]
    trials = Trials(np.array(raw), tried(powers), scoring, len(contest.task.target))
    best, enough = trials.best()[0], (trials.smallest_enough() or trials.best())[0]
    near = {3 * enough // 4, 3 * best // 4, min(3 * best // 2, contest.most)} - {0, *powers}
    between = tried(sorted(near)) if near else {}
    return trials._replace(reduced=dict(sorted((trials.reduced | between).items())))


def _warnings(job: "Task", dataset: Dataset, *, unscaled: bool) -> list[Decision]:
    """Return warnings of what would make the verdict mislead, judged on the first rows."""
    from eigenlens.analysis.evaluation.folds import has_mixed_units

    head = job.source.cells(slice(0, 20 + 10**6 // job.source.shape[1])).astype(float)
    notes, names = [], list(map(str, job.source.columns.names or dataset.names))
    if job.target.dtype.kind in "if" and np.ptp(target := job.target[: len(head)]):
        same = [names[at] for at in np.flatnonzero((head == target[:, None]).all(axis=0))]
        if same:
            said = f"Equal to the target: {listed(same)}"
            notes.append(Decision("leak", said, (Option("exclude"),), tuple(same)))
    spans = np.nan_to_num(np.fmax.reduce(head) - np.fmin.reduce(head))
    if unscaled and job.source.kind != "sparse" and spans.any() and has_mixed_units(spans):
        notes.append(
            Decision(
                "units",
                "A few columns are far larger than the rest, and will make up the first "
                "components. Unless all share a unit, scale them",
                (Option("scale", "std"),),
            )
        )
    if not job.source.finite_rows().all():
        said = "Missing values are imputed, except raw ones for a model that accepts NaN"
        notes.append(Decision("imputed", said))
    return notes


def _label_name(given: Any, dataset: Dataset) -> Any:
    if not isinstance(given, str):
        return given
    names = list(dataset.source.labels)
    if (name := matches([given], names)[0]) is None:
        raise InputError(f"{quoted(given)} is not one column. Choose from {listed(names)}.")
    return name


def _most_k(rows: int, columns: int, decisions: list[Decision]) -> int:
    most = min(columns, rows) - 1
    if most < 1:
        raise InputError("One column cannot be reduced. Give two or more, beside the target.")
    if most >= 2 * MOST_K:
        decisions.append(
            Decision("grid", f"k stops at {MOST_K:,}, as more would cost more than it could save")
        )
    return min(most, MOST_K, max(1, 3 * 2 ** most.bit_length() // 4))
