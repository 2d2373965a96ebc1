"""The stages of `analyze`, in order: read, schema, preprocess, decompose and diagnose."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from eigenlens.analysis.borrowed import Lender
from eigenlens.analysis.cell_errors import naming_cells
from eigenlens.analysis.covariance import of_matrix, refuse_matrix
from eigenlens.analysis.decompose import Decompose
from eigenlens.analysis.implied_roles import with_implied_roles
from eigenlens.analysis.methods import METHODS, Request
from eigenlens.analysis.supplementary_rows import with_supplementary
from eigenlens.diagnostics.study import Study, diagnose
from eigenlens.io.dataset import Dataset, Roles
from eigenlens.io.provisional import ContradictedError, confirming
from eigenlens.io.snapshot import snapshot
from eigenlens.io.table import ReadOptions
from eigenlens.io.training_data import load, on_cluster
from eigenlens.model.fitted import Fitted
from eigenlens.model.parameters import Parameters
from eigenlens.support.messages import Decision, Option

_TRANSPOSED = Decision(
    "transpose", "Each column of the input is one example", (Option("transpose", True),), asked=True
)


class Outcome(NamedTuple):
    dataset: Dataset  # before any step
    study: Study
    estimator: Callable[[Fitted], Any]


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """The checked options of one call of `analyze`, under their own names."""

    data: object
    options: ReadOptions
    roles: Roles
    parameters: Parameters
    given: Mapping[str, Any]  # those that differ from their defaults
    lender: Lender | None
    metadata: object
    supplementary_rows: Any
    covariance: int | None
    transpose: bool
    alpha: float
    rotate: str | None

    def run(self) -> Outcome:
        """Run every stage, and start again if a file's later rows contradict its first ones."""
        try:
            return self._run(replace(self.options, provisional=True))
        except ContradictedError:
            return self._run(self.options)

    def _run(self, options: ReadOptions) -> Outcome:
        decisions: list[Decision] = []
        dataset = self._read(options, decisions)
        by_codes = self.roles.categorical and not dataset.schema
        method = self.roles.method or ("famd" if by_codes else dataset.method)
        with confirming(dataset.confirm):
            dataset = self._complete_schema(dataset, method, decisions)
            columns, labels = dataset.source.columns, dataset.source.labels
            examples = labels.get("id") if self.transpose and isinstance(labels, dict) else None
            with naming_cells(columns, self.transpose, examples):
                dataset = with_supplementary(dataset, self.supplementary_rows, decisions)
                table, kept, decompose = self._preprocess(dataset, method, decisions)
                found, estimator = decompose(table)
        with naming_cells(columns, self.transpose):
            study = diagnose(
                kept,
                found,
                table.labelled or table.source,
                decisions,
                alpha=self.alpha,
                rotate=self.rotate,
                thorough=bool(self.given.get("thorough")),
            )
        return Outcome(dataset, study, estimator)

    def _read(self, options: ReadOptions, decisions: list[Decision]) -> Dataset:
        """Open the data, and give its columns their roles."""
        roles, scale = self.roles, self.parameters.scale
        whole = False if "scheduler" in self.given else None
        if self.transpose or self.covariance or (isinstance(scale, str) and scale == "mad"):
            whole = True
        read = partial(load, self.data, options=options, transpose=self.transpose, whole=whole)
        dataset = read(roles, decisions=decisions)
        if self.lender is None:
            return with_implied_roles(dataset, read, roles, self.parameters.preprocess, decisions)
        if lacking := self.lender.set_aside_in(dataset):
            decisions.clear()
            return read(replace(roles, include=(*roles.include, *lacking)), decisions=decisions)
        return dataset

    def _complete_schema(self, dataset: Dataset, method: str, decisions: list[Decision]) -> Dataset:
        """Settle what the rows stand for, and join any metadata to them."""
        if self.covariance:
            return of_matrix(dataset, self.covariance, decisions)
        if self.covariance is None and self.lender is None and method in ("pca", "sparse"):
            refuse_matrix(dataset)
        if self.transpose:
            decisions.append(_TRANSPOSED)
        if self.metadata is None:
            return dataset
        from eigenlens.analysis.metadata import with_metadata

        return with_metadata(dataset, self.metadata, decisions)

    def _preprocess(
        self, dataset: Dataset, method: str, decisions: list[Decision]
    ) -> tuple[Dataset, Dataset, Decompose]:
        """Return the table to decompose, the one that results read later, and what fits it."""
        is_remote, is_lazy = bool(self.given.get("scheduler")), hasattr(dataset.source, "lazy")
        if is_remote and (method != "pca" or self.parameters.preprocess or self.lender):
            dataset = _on_cluster(dataset)  # steps are learned and applied there too
        prepare = METHODS[method].prepare if self.lender is None else self.lender.prepare
        dataset, decompose = prepare(dataset, Request(self.parameters, self.given, decisions))
        dataset, kept = snapshot(dataset)
        if not is_lazy:  # the scores of files are an array, wherever the files were read
            vars(kept.source).pop("lazy", None)
        return _on_cluster(dataset) if is_remote else dataset, kept, decompose


def _on_cluster(dataset: Dataset) -> Dataset:
    labelled = dataset.labelled and on_cluster(dataset.labelled)
    return replace(dataset, source=on_cluster(dataset.source), labelled=labelled)
