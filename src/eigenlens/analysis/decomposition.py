"""Fit a dataset, choose k, and set its constant columns aside."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from eigenlens.analysis import idle_columns
from eigenlens.analysis.idle_columns import NONE_IDLE, Idle, IdleFound, screen
from eigenlens.analysis.transform import column_names
from eigenlens.data.blockwise import viewed
from eigenlens.data.chunked import ChunkedSource, Data
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.diagnostics.overview import largest
from eigenlens.engine.known_cells import Known, known_of
from eigenlens.engine.model import Model
from eigenlens.engine.rank_rules import RULES
from eigenlens.engine.rank_target import rank_target
from eigenlens.engine.solvers.costs import Storage
from eigenlens.engine.solvers.planner import choose
from eigenlens.engine.solvers.spectrum_estimate import SpectrumEstimate
from eigenlens.engine.standard_units import filled
from eigenlens.errors import InputError
from eigenlens.estimators.pca import PCA
from eigenlens.io.dataset import Dataset, rescaled_weights
from eigenlens.io.inputs import each_block
from eigenlens.methods.assembly import Fit
from eigenlens.methods.classical import refuse_rereading
from eigenlens.methods.cross_validation import cross_validated_count
from eigenlens.methods.settings import Settings
from eigenlens.methods.training_rows import LIKELY_ROWS
from eigenlens.present.phrases import RULE_LABELS
from eigenlens.support.precision import Array
from eigenlens.support.text import counted, joined, percent, short

DEFAULT_SHARE = 0.95
EIGENVALUE_SIDE = 500  # up to which all the variances are found unasked
CAP = 100  # components, where the data is too large for a direct route
_MOST_IMPUTED = 3  # columns that are named
_DIRECT_SIZE = 2000  # rows or columns; a whole decomposition of this many takes about a second
# Up to these, the components that are not kept cost next to nothing.
_NARROW, _SMALL_SIDE, _SMALL_CELLS = 100, 500, 10**6


class Decomposition(NamedTuple):
    pca: PCA
    widest: Model  # with at least as many components
    data: Data
    used: Array | None  # the dataset's columns that the model has, if not all
    weights: Array | None  # of the fit: 0 for a supplementary row, or one that was set aside
    rows: int  # that took part, those set aside too
    set_aside: int
    evidence: float  # the number of unweighted rows that the fitted ones are worth
    product: Array | None  # see `Fit`
    rules: dict[str, int]  # the k of the rule that chose it
    capped: bool
    idle: Idle
    select: Callable[[Source], Source]  # from a block of the dataset to the model's columns
    known: Known | None  # see `Fit`
    coverage: float

    @property
    def model(self) -> Model:
        return self.pca._fitted

    @property
    def prepare(self) -> Callable[[Source], Source]:
        """From a block of the dataset to its rows in the model's columns, imputed."""
        return partial(_prepared, self.model, self.select)

    def in_dataset(self, columns: Array) -> Array:
        """The places there of some of the model's columns."""
        return columns if self.used is None else self.used[columns]

    def selected(self) -> Data:
        """Return the model's columns of the table, with their missing cells."""
        if self.used is None and not self.idle.values:
            return self.data
        return viewed(self.data, self.select, self.pca._columns)

    def settings(self) -> Settings:
        """For another fit of `selected()`."""
        settings = self.pca._settings(self.pca._columns)
        return settings._replace(
            n_components=len(self.model.sdev),
            impute=settings.impute and self.known is not None,
            skip_empty=True,
            robust=False,
        )

    @property
    def imputed(self) -> dict[str, int]:
        """The number of cells that were imputed in each column that had any."""
        if self.known is None:
            return {}
        counts = self.known.missing[self.in_dataset(np.arange(self.pca.n_features_in_))].tolist()
        return {name: n for name, n in zip(column_names(self.pca), counts, strict=True) if n}


def _prepared(model: Model, select: Callable[[Source], Source], block: Source) -> Source:
    return select(block) if model.imputer is None else filled(model, select(block))


def decompose(
    pca: PCA, dataset: Dataset, k: float | str | None, thorough: bool, decisions: list[str]
) -> Decomposition:
    source = dataset.source
    shape = (_rows(source), source.columns.width)
    wanted = DEFAULT_SHARE if k is None else k
    target = rank_target(wanted, (None, shape[1]))
    if target.count == 0:
        raise InputError("k=0 would keep nothing. Ask for at least 1 component.")
    if isinstance(source, ChunkedSource) and source.once:
        refuse_rereading(Settings(wanted))
    capped = k is None and not thorough and _is_too_large(shape, source)
    small = min(shape) <= _SMALL_SIDE and shape[0] * shape[1] <= _SMALL_CELLS
    whole = thorough or small or shape[1] <= _NARROW or target.rule in RULES
    cheap = min(shape) <= EIGENVALUE_SIDE  # so that the findings do not hang on the route
    first = CAP if capped else None if whole else 1 if target.rule == "cv" else wanted

    def fit_of(n_components: float | str | None, **more: Any) -> Fit:
        pca.n_components = n_components
        return pca._fit(
            data, given, skip_empty=True, robust_rank=wanted, wants_matrix=cheap, **more
        )

    try:
        if (
            pca.missing == "drop"
            and dataset.notes
            and not (isinstance(source, ChunkedSource) and source.once)
        ):
            screen(dataset, known_of(source, None))
        idle, data, given = NONE_IDLE, source, _weights_in_use(dataset, pca.missing)
        fit = fit_of(first, screen=partial(screen, dataset))
    except IdleFound as found:
        idle, data = found.idle, found.idle.view(source)
        given = _weights_in_use(replace(dataset, source=data), pca.missing)
        fit = fit_of(first)
    weights = given
    rows = round(pca.n_samples_)  # weights have a mean of 1 over the rows in use
    set_aside = 0
    if fit.set_aside is not None:
        set_aside = int(np.count_nonzero(fit.set_aside))
        rows = round(pca.n_samples_ + (set_aside if given is None else given @ fit.set_aside))
        weights = ~fit.set_aside * (1.0 if given is None else given)
    rank_target(wanted, (rows, shape[1]), rows)
    evidence = fit.model.count * fit.coverage * (1.0 if weights is None else _evenness(weights))
    rules = {}
    if isinstance(wanted, str):
        rules[wanted] = count = _by_rule(wanted, fit.model, data, weights, evidence)
        fit = fit if whole or count <= 1 else fit_of(count)
    decisions += [note for note in dict.fromkeys(dataset.late_notes()) if note not in decisions]
    used, select = idle_columns.set_aside(pca, dataset, idle, decisions)
    every = _rows(data) - len(dataset.supplementary)
    decisions += _missing_notes(pca, fit, dataset.names, rows, every)
    if pca.robust:
        decisions.append(
            f"ROBPCA set {set_aside:,} of {rows:,} rows aside, and the others shaped the axes "
            "(--robust)."
        )
    widest = pca._fitted
    capped = capped and float(widest.ratios.sum()) < DEFAULT_SHARE
    if capped:
        decisions.append(
            f"Stopped at the cap of {CAP} components, short of 95% of the variance, as the data is "
            "large (-k overrides)."
        )
    elif isinstance(wanted, str):
        outcome = f"chose k = {count:,}" if count else "found no component, so 1 is shown"
        decisions.append(f"The {RULE_LABELS[wanted]} rule {outcome} (-k {wanted}).")
        pca = pca.truncate(max(count, 1))
    else:
        rank_target(wanted, (rows - set_aside, pca.n_features_in_), rows - set_aside)
        pca = pca if pca.n_components == wanted else pca.truncate(wanted)
        if target.share or target.rule:
            rules["share"] = pca.n_components_
            decisions.append(
                f"k = {pca.n_components_:,} is the fewest that keeps {100 * wanted:g}% of the "
                "variance (-k overrides)."
            )
    return Decomposition(
        pca,
        widest,
        source,
        used,
        weights,
        rows,
        set_aside,
        evidence,
        fit.product,
        rules,
        capped,
        idle,
        select,
        fit.known,
        fit.coverage,
    )


def _evenness(weights: Array) -> float:
    """Kish's effective size of a sample, over the sum of its weights."""
    return float(weights.sum() / (weights @ weights))


def _by_rule(rule: str, model: Model, data: Data, weights: Array | None, evidence: float) -> int:
    if rule == "cv":
        return cross_validated_count(model, data, weights)
    return RULES[rule](model.shares._replace(rows=evidence))


def _rows(data: Data) -> int:
    """An estimate, for parts that have yet to be read."""
    if not isinstance(data, ChunkedSource):
        return data.shape[0]
    return data.rows or round(data.likely_rows or LIKELY_ROWS)


def _is_too_large(shape: tuple[int, int], data: Data) -> bool:
    if min(shape) <= _DIRECT_SIZE:
        return False
    storage = Storage(data.density, stored=isinstance(data, ChunkedSource))
    return (
        choose(shape, SpectrumEstimate(min(CAP, *shape)), data.dtype, storage=storage).route
        == "krylov"
    )


def _weights_in_use(dataset: Dataset, missing: str) -> Array | None:
    """They have a mean of 1 over the rows that are left, and are not supplementary."""
    if missing == "error" or dataset.weights is None:
        return dataset.weights

    def in_use(block: Source) -> Array:
        used = block.require_finite(allow_nan=True)
        if missing == "impute" and not used.all():
            used[~used] = ~np.isnan(block.take_rows(~used).read(Origin())).all(axis=1)
        return used

    used = np.concatenate(list(each_block(dataset.source, in_use)))
    used[dataset.supplementary] = False
    if used.all() or not used.any():
        return dataset.weights
    return rescaled_weights(dataset.weights * used, "the rows in use") * used.mean()


def _missing_notes(pca: PCA, fit: Fit, names: list[str], rows: int, every: int) -> list[str]:
    if pca.missing == "drop":
        return [f"Left out {every - rows:,} of {every:,} rows for missing cells (--missing drop)."]
    notes, cells = [], pca.n_imputed_
    if rows < every:
        notes.append(
            f"Left out {every - rows:,} of {every:,} rows, in which every measurement is missing "
            "(--missing error overrides)."
        )
    if cells:
        assert fit.known is not None
        shares = fit.known.missing / fit.known.rows
        most = largest(shares, _MOST_IMPUTED)
        most = most[shares[most] > 0]
        where = "most" if len(most) < np.count_nonzero(shares) else "all"
        columns = joined([f"{short(names[at])!r} ({percent(shares[at])})" for at in most])
        notes.append(
            f"Filled {counted(cells, 'missing cell')} "
            f"({percent(cells / (rows * pca.n_features_in_))}) by EM imputation, {where} in "
            f"{columns} (--missing drop or --missing error overrides)."
        )
    if not fit.converged:
        notes.append(
            "EM had not converged when it stopped, as so little is known of some columns. Leave "
            "out those with the most missing cells (--exclude)."
        )
    return notes
