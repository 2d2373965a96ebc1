"""All the eigenvalues, the k that each rule chooses from them, and the correlation matrix."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from eigenlens.data.dense import Source
from eigenlens.diagnostics.decomposition import DEFAULT_SHARE, EIGENVALUE_SIDE, Decomposition
from eigenlens.engine.rank_rules import (
    RULES,
    VarianceRatios,
    count_above,
    gavish_donoho,
    noise_line,
)
from eigenlens.engine.rank_target import RankTarget
from eigenlens.engine.solvers.costs import matrix_iteration_pays
from eigenlens.engine.solvers.planner import ONE_PASS_COLUMNS
from eigenlens.engine.solvers.spectrum_estimate import SpectrumEstimate
from eigenlens.methods import dispatch
from eigenlens.methods.correlations import correlation_matrix
from eigenlens.methods.cross_validation import LEAST_ROWS
from eigenlens.methods.rank_selection import k_above_noise, k_by_rule
from eigenlens.support.linalg import descending_eigh, factorise
from eigenlens.support.precision import CONTRACTS, PRODUCT_NOISE, Array

LEAVE_ONE_OUT_ROWS = 2000  # training rows, up to which leave-one-out statistics are exact
# Sizes up to which each optional result is cheap enough to compute by default.
_EIGENVALUE_ASPECT = 10
_RESAMPLED_SIDE, _RESAMPLED_CELLS = 100, 50_000
_INVERTED_COLUMNS, _PAIRED_COLUMNS = 300, 1000  # wide data has only its pairs compared


class WholeSpectrum(NamedTuple):
    shares: VarianceRatios
    vectors: Array | None = None  # the Gram matrix's eigenvectors, one a row


def whole_spectrum(found: Decomposition) -> WholeSpectrum | None:
    """Return all the variance ratios, if cheap. Dropped ones carry the matrix's rounding."""
    widest, product, plan = found.widest, found.product, found.fitted.plan
    known = widest.shares._replace(rows=found.effective_rows)
    if not widest.dropped_sdev:
        return WholeSpectrum(known)
    if product is None:
        return None
    size = len(product)
    rows: float = known.sides[1]
    if size > ONE_PASS_COLUMNS:  # sparse rows gave the matrix for the cost of far fewer dense ones
        rows *= found.data.density or 1
    costly = size > EIGENVALUE_SIDE and _EIGENVALUE_ASPECT * size > rows
    # Where the fit decomposed the whole matrix, doing so again at most doubles the cost.
    if costly and matrix_iteration_pays(size, SpectrumEstimate(len(widest.sdev))):
        return None
    vectors = None
    if found.solver == "gram" and size <= LEAVE_ONE_OUT_ROWS:
        values, vectors = descending_eigh(product)
    else:
        values = factorise(np.linalg.eigvalsh, product)[::-1]
    values = values[: size - (found.solver == "gram")] / values.sum()
    tail = values[len(known.ratios) :]
    tail = tail[tail > PRODUCT_NOISE[np.dtype(plan.products)] * values[0] / 10]
    if not abs(tail.sum() - widest.dropped_ratio) <= 0.01 * widest.dropped_ratio:
        return None
    head = widest.ratios[widest.sdev > 0]
    shares = known._replace(ratios=np.append(head, np.minimum(tail, head[-1])))
    return WholeSpectrum(shares, None if vectors is None else vectors[: len(shares.ratios)])


class Rules(Mapping[str, int]):
    """The k of each affordable rule, worked out when it is first read: the summary needs few."""

    def __init__(self, found: Decomposition, whole: WholeSpectrum | None, thorough: bool) -> None:
        self._counts: dict[str, int | Callable[[], int]] = {}
        self._shares = None if whole is None else whole.shares
        if self._shares is not None:
            self._counts |= self._affordable(found._replace(product=None), self._shares, thorough)
        self._counts |= found.rules
        # Cross-validation reads the rows, and only a small dense table is copied for later.
        if "cv" in self and (thorough or type(found.data) is not Source):
            self._counts["cv"] = self["cv"]

    def __getitem__(self, name: str) -> int:
        count = self._counts[name]
        if callable(count):
            self._counts[name] = count = count()
        return count

    def __contains__(self, name: object) -> bool:
        return name in self._counts

    def __iter__(self) -> Iterator[str]:
        return iter(self._counts)

    def __len__(self) -> int:
        return len(self._counts)

    @cached_property
    def noise_line(self) -> Array | None:
        """The thresholds of parallel analysis, if it is affordable."""
        return noise_line(self._shares) if self._shares and "parallel" in self else None

    def find_only_noise(self) -> bool:
        """Return whether rules that test against noise are at hand, and none keeps a component."""
        if "auto" in self:
            return not self["auto"]
        if self._shares is None:
            return {self.get("parallel"), self.get("gavish-donoho")} - {None} == {0}
        # Whether Gavish and Donoho keep any does not depend on their costly rescaling.
        return not (gavish_donoho(self._shares._replace(components=None)) or self.get("parallel"))

    def _parallel(self) -> int:
        assert self._shares is not None
        assert self.noise_line is not None
        return count_above(self._shares, self.noise_line)

    def _affordable(
        self, found: Decomposition, shares: VarianceRatios, thorough: bool
    ) -> Iterator[tuple[str, Callable[[], int]]]:
        short, long = shares.sides
        tall, few = shares.rows >= len(shares.columns), short <= _RESAMPLED_SIDE
        complete = few and not found.widest.dropped_sdev
        target = RankTarget(len(shares.ratios), DEFAULT_SHARE)
        yield "share", partial(target.needed, shares.ratios, 1.0, CONTRACTS[found.model.dtype])
        if complete and "auto" not in found.rules:
            yield "auto", partial(k_above_noise, found.widest, found.effective_rows)
        mle = tall and (thorough or complete)
        for name in ["kaiser", "broken-stick", "gavish-donoho", *["mle"] * bool(mle)]:
            yield name, partial(RULES[name], shares)
        cheap = thorough or (few and short * long <= _RESAMPLED_CELLS)
        if cheap or "parallel" in found.rules or (tall and few):
            yield "parallel", self._parallel
        if cheap and not (found.data.once or found.borrowed) and shares.rows >= LEAST_ROWS:
            yield "cv", partial(_cross_validated, found)


def _cross_validated(found: Decomposition) -> int:
    return k_by_rule("cv", found.model, found.effective_rows, found.selected(), found.weights)


def correlations_of(found: Decomposition, thorough: bool) -> Array | None:
    """Return the correlation matrix of the non-constant columns, or None if it is too costly."""
    columns = int(np.count_nonzero(found.model.column_sdev))
    most = _INVERTED_COLUMNS if found.model.count > columns else _PAIRED_COLUMNS
    if columns > most and not thorough:
        return None
    product = found.product if found.solver == "covariance" else None
    small = not (found.data.stored or found.widest.dropped_sdev)
    if product is None and (thorough or small) and not found.borrowed:
        settings = found.settings()._replace(n_components=1, scale="std", route="covariance")
        product = dispatch.fit(found.selected(), found.weights, settings).product
    return None if product is None or not product.diagonal().all() else correlation_matrix(product)
