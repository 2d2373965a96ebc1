"""`pca=`: findings for an estimator that was fitted elsewhere, and is not fitted again."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from eigenlens.analysis.decompose import Decompose
from eigenlens.analysis.methods import Request
from eigenlens.analysis.preprocessing import after
from eigenlens.data.arrays import on_host
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.diagnostics.decomposition import EIGENVALUE_SIDE, Decomposition
from eigenlens.diagnostics.dropped_spectrum import dropped_squares
from eigenlens.engine.known_cells import Known, known_of
from eigenlens.engine.model import Model
from eigenlens.engine.moment_pass import MomentSpec
from eigenlens.engine.moments import Point
from eigenlens.engine.solvers.planner import Plan
from eigenlens.errors import InputError, listed
from eigenlens.estimators.pca import PCA
from eigenlens.io.annotated import chosen
from eigenlens.io.dataset import Dataset
from eigenlens.io.schema import found_names, has_names
from eigenlens.io.table import matches
from eigenlens.methods.assembly import Fit
from eigenlens.methods.training_rows import weighted_moments
from eigenlens.model.fitted import Fitted
from eigenlens.model.parameters import Parameters
from eigenlens.support.messages import Decision, Option, withdraw
from eigenlens.support.precision import DOUBLE, SINGLE, Array, result_type
from eigenlens.support.text import counted

_OF_THE_FIT = ("preprocess", "scale", "ddof", "robust", "method")
_SAME_MEAN = 1e-3  # standard deviations
_FAR_MEAN = 3
_NULL = {DOUBLE: 1e-7, SINGLE: 1e-3}  # of the first standard deviation: scikit-learn's rounding


class Lender(NamedTuple):
    """A fitted estimator, as a frozen model."""

    fitted: Fitted
    support: Array | None = None  # the training rows that a robust fit kept
    is_foreign: bool = False  # scikit-learn's, whose model lacks the columns' standard deviations

    def set_aside_in(self, dataset: Dataset) -> list[str]:
        """Return the model's columns that a table's roles took for ids or labels."""
        if dataset.schema is None or dataset.schema.transposed or not self._has_names(dataset):
            return []
        return list(filter(None, matches(self.fitted.column_names, dataset.schema.labels)))

    def prepare(self, dataset: Dataset, request: Request) -> tuple[Dataset, Decompose]:
        """Return the dataset in the model's columns and its decomposition, as a `Method` does."""
        dataset = self._in_model_columns(dataset, request.parameters.missing, request.decisions)
        return dataset, partial(self._decomposed, request)

    def _in_model_columns(
        self, dataset: Dataset, missing: str, decisions: list[Decision]
    ) -> Dataset:
        """Return the dataset in the columns of the components, after the model's own steps."""
        fitted, names = self.fitted, dataset.names
        if dataset.source.once:
            raise InputError(Option("pca"), " needs data that can be read again. Give a list.")
        withdraw(decisions, "analysed", "classes")
        if self._has_names(dataset):
            names = found_names(fitted.column_names, dataset.names)
        elif len(names) != fitted.columns.width:
            raise InputError(
                f"The PCA takes {fitted.columns.width:,} columns, and the data has {len(names):,}: "
                f"{listed(names)}. Give it the columns that it was fitted on."
            )
        if names != dataset.names:
            place = {name: at for at, name in enumerate(dataset.names)}
            places = np.array([place.pop(name) for name in names])
            if place:
                text = f"Left out, as the PCA does not have them: {listed(place)}"
                decisions.append(Decision("unused", text, (Option("label"),), tuple(place)))
            labelled = dataset.labelled and chosen(dataset.labelled, places, names)
            source = chosen(dataset.source, places, names)
            dataset = replace(dataset, source=source, names=names, labelled=labelled)
        return after(fitted.steps_of_new_rows, dataset, missing)

    def _decomposed(
        self, request: Request, dataset: Dataset
    ) -> tuple[Decomposition, Callable[[Fitted], PCA]]:
        """Return the model beside the rows, with their covariance matrix if it is their own."""
        data, weights, fitted = dataset.source, dataset.weights, self.fitted
        asked, given, decisions = request
        k, missing, set_aside = asked.n_components, asked.missing, 0
        if self.support is not None and len(self.support) == data.count_rows():
            weights = self.support * (1.0 if weights is None else weights)
            set_aside = int(np.count_nonzero(~self.support))
        known = known_of(data, weights)
        incomplete, every = bool(known.missing.any() or known.empty_rows), known
        if fitted.parameters.missing == "drop" and incomplete:
            complete = np.concatenate(list(data.map(Source.finite_rows)))
            own = complete * (1.0 if weights is None else weights)
            if round(own.sum()) == round(fitted.model.count):
                weights, known = own, known_of(data, own)
        is_own = _are_training_rows(fitted.model, known)
        if self.is_foreign:
            fitted = _completed(fitted, known, dataset, is_own=is_own)
        model, product = fitted.model, None
        is_cheap = given.get("thorough") or len(model.scale) <= EIGENVALUE_SIDE
        if is_own and is_cheap and not known.missing.any():
            moments = weighted_moments(
                data, weights, MomentSpec(pairs=True), DOUBLE, drop=incomplete
            )
            assert moments.scatter is not None
            live = np.flatnonzero(model.column_sdev)
            factors = (moments.in_data_units(1 / model.scale) / model.total_sdev)[live]
            product = moments.scatter[np.ix_(live, live)] * factors * factors[:, None]
        if incomplete and missing == "impute":
            model = replace(model, imputer=model.any_imputer())
        decisions += _decisions(fitted, known, is_own=is_own)
        columns = fitted.columns
        if not has_names(columns, fitted.schema) and not fitted.steps and data.columns.names:
            columns = data.columns
        fitted = replace(fitted, model=model, columns=columns).using(whiten=False, missing=missing)
        return Decomposition(
            fitted=fitted if k is None else fitted.truncated(k),
            widest=model,
            data=data,
            weights=weights if is_own else dataset.weights,
            rows=known.rows + set_aside,
            set_aside=set_aside * is_own,
            effective_rows=model.count,
            rules={},
            product=product,
            solver="covariance",
            known=every if incomplete and missing == "impute" else None,
            borrowed=True,
            new_rows=not is_own,
        ), PCA.from_fitted

    def _has_names(self, dataset: Dataset) -> bool:
        sides = (self.fitted.columns, self.fitted.schema), (dataset.source.columns, dataset.schema)
        return all(has_names(*side) for side in sides)


def lender_of(pca: Any, data: Any, given: Mapping[str, Any]) -> tuple[Lender, Any]:
    """Return the estimator's model, and the data as it gets it: after a pipeline's first steps."""
    for name in filter(given.__contains__, _OF_THE_FIT):
        raise InputError(Option(name), " was settled when the PCA was fitted. Leave it out.")
    if isinstance(given.get("k"), str):
        raise InputError(Option("k", given["k"]), " would need a refit. Give a count or a ratio.")
    names = None
    if hasattr(pca, "named_steps"):
        places = [at for at, (_, step) in enumerate(pca.steps) if _is_pca(step)]
        if places and places[0]:
            first = pca[: places[0]]
            own = list(getattr(first, "feature_names_in_", ()))
            has_more = own and {*own} < {*getattr(data, "columns", ())}
            data = first.transform(data[own] if has_more else data)
            if all(hasattr(step, "get_feature_names_out") for _, step in first.steps):
                names = tuple(map(str, first.get_feature_names_out()))
        pca = pca[places[0]] if places else pca
    if not _is_pca(pca):
        raise InputError(
            Option("pca"),
            " takes a fitted PCA of eigenlens or scikit-learn, or a pipeline that holds one; got "
            f"{type(pca).__name__}. eigenlens.load reads a model file.",
        )
    if not hasattr(pca, "components_"):
        raise InputError("This PCA is not fitted. Call its fit first, or leave it out.")
    if isinstance(pca, PCA):
        lender = Lender(pca.to_fitted(limits=True), getattr(pca, "support_", None))
    else:
        lender = Lender(_of_scikit_learn(pca), is_foreign=True)
    fitted = lender.fitted
    if not (fitted.parameters.center and len(fitted.model.sdev)):
        raise InputError("The findings need a centred PCA that has a component. Fit another.")
    if names and fitted.columns.names is None:
        lender = lender._replace(fitted=replace(fitted, columns=Columns(len(names), names)))
    return lender, data


def _is_pca(estimator: object) -> bool:
    names = {
        f"{each.__module__.partition('.')[0]}.{each.__name__}" for each in type(estimator).mro()
    }
    return isinstance(estimator, PCA) or bool(names & {"sklearn.PCA", "sklearn.IncrementalPCA"})


def _of_scikit_learn(pca: Any) -> Fitted:
    components = on_host(pca.components_)
    dtype, width = result_type(components.dtype), components.shape[1]
    variances, ratios = (
        on_host(each).astype(DOUBLE)
        for each in (pca.explained_variance_, pca.explained_variance_ratio_)
    )
    sdevs = np.sqrt(np.append(variances, variances.sum() * (1 / ratios.sum() - 1)).clip(0))
    sdevs[sdevs < _NULL[dtype] * sdevs[0]] = 0
    model = Model(
        Point(on_host(pca.mean_).astype(DOUBLE), np.zeros(width)),
        np.ones(width),
        components.astype(dtype),
        sdevs[:-1],
        float(sdevs[-1]),
        np.zeros(width),
        float(getattr(pca, "n_samples_", None) or pca.n_samples_seen_),
        1,
        dtype,
    )
    names = getattr(pca, "feature_names_in_", None)
    columns = Columns(width, None if names is None else tuple(names))
    parameters = Parameters(len(components), whiten=bool(pca.whiten))
    return Fitted(parameters, columns, model, Plan("svd", "it was fitted by scikit-learn"))


def _completed(fitted: Fitted, known: Known, dataset: Dataset, *, is_own: bool) -> Fitted:
    """Return scikit-learn's model with what only its training rows can tell."""
    if not is_own:
        raise InputError(
            f"These are not the {fitted.model.count:,.0f} rows that the PCA was fitted on, and "
            "scikit-learn's keeps too little to explain others. Give its training rows or, if a "
            "scaler came before it, the whole pipeline as ",
            Option("pca"),
            ".",
        )
    model = replace(fitted.model, column_sdev=known.sdev * (known.total / (known.total - 1)) ** 0.5)
    squares = dropped_squares(Fit(model, fitted.plan, known.moments()), dataset.source)
    return replace(fitted, model=model, dropped_squares=squares)


def _distances(model: Model, known: Known) -> Array:
    """Return how far each column's mean lies from the model's, in standard deviations."""
    sdev = np.where(model.column_sdev.any(), model.column_sdev * model.scale, known.sdev)
    mean = model.mean.value()
    apart = np.abs(known.mean.value() - mean) - 100 * np.finfo(model.dtype).eps * np.abs(mean)
    return np.asarray(apart / np.where(sdev > 0, sdev, np.inf))


def _are_training_rows(model: Model, known: Known) -> bool:
    if model.n_imputed:  # EM's means are not those of the known cells
        return round(known.total) == round(model.count) and model.n_imputed == known.missing.sum()
    return round(known.total) == round(model.count) and _distances(model, known).max() < _SAME_MEAN


def _decisions(fitted: Fitted, known: Known, *, is_own: bool) -> list[Decision]:
    text = "The components are those of the given PCA, which was fitted on these rows"
    if not is_own:
        text = (
            "The components, their variances and the control limits are those of the given PCA, "
            f"which was fitted on {counted(round(fitted.model.count), 'row')}, not on just these"
        )
    decisions = [Decision("borrowed", text, (Option("pca"),), asked=True)]
    if fitted.parameters.whiten:
        decisions.append(Decision("whiten", "The scores here are not whitened"))
    if not is_own and np.median(_distances(fitted.model, known)) > _FAR_MEAN:
        text = (
            "These rows lie far from those that the PCA was fitted on. If a scaler came before "
            "it, give the whole pipeline"
        )
        decisions.append(Decision("doubt", text, (Option("pca"),)))
    return decisions
