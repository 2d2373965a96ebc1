"""What every solver is asked, and what it returns."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eigenlens.engine.operator import Operator
from eigenlens.engine.rank_target import RankTarget
from eigenlens.engine.solvers.costs import PROBES
from eigenlens.engine.solvers.spectrum_estimate import SpectrumEstimate
from eigenlens.support.precision import (
    CONTRACTS,
    DOUBLE,
    PRODUCT_NOISE,
    SINGLE,
    Array,
    Contract,
    DType,
)

PROBE_SAFETY = 3  # on a norm that was estimated from random probes


class Task(NamedTuple):
    operator: Operator
    target: RankTarget
    contract: Contract
    dtype: DType  # of the products
    estimate: SpectrumEstimate

    def needed(self, values: Array) -> int:
        wanted = self.target.needed(values, self.operator.total, self.contract)
        return min(wanted, self.operator.rank_bound)

    def allowed(self, values: Array, largest: float) -> Array:
        """Return the error allowed in each eigenvalue."""
        return replace(self.contract, floor=self._floor(largest)).allowed(values, largest)

    def null_level(self, largest: float) -> float:
        """Return the largest eigenvalue that is taken for zero."""
        return self._floor(largest) ** 2 * largest / 2

    def _floor(self, largest: float) -> float:
        """Return the contract's floor, lowered for float32 to the smallest column's rounding.

        A real component would otherwise pass for noise where columns differ in size by a million.
        """
        if self.contract is CONTRACTS[DOUBLE]:
            return self.contract.floor
        sizes = self.operator.raw_sizes
        floor = 16 * float(np.finfo(SINGLE).eps) * sizes[sizes > 0].min() / largest**0.5
        return min(max(floor, CONTRACTS[DOUBLE].floor), self.contract.floor / 4)


class Spectrum(NamedTuple):
    """Leading eigenpairs of `A.T @ A`. Any that the target asks for beyond these are null."""

    values: Array
    vectors: Array  # one a row
    residual: float  # the largest, over the largest eigenvalue
    images: Array | None = None  # vectors @ A.T, where a pass gave them anyway
    matrix: Array | None = None  # `A.T @ A`, where it was formed


class TooCoarse(Exception):  # noqa: N818
    """float32 products cannot meet the contract on this data."""


class TooSlow(Exception):  # noqa: N818
    """The iteration has used up its budget."""


def audit_single(task: Task, spectrum: Spectrum, offset_squares: float) -> None:
    """Make sure that eigenvalues from float32 products are within the contract.

    The worst case settles it for the large ones. For the rest, one thin pass measures the error
    that was really made: whitened by right eigenpairs, the data has unit covariance, and a few
    random mixtures of the eigenvectors show how far from that it is.
    """
    values, vectors = spectrum.values, spectrum.vectors
    worst = PRODUCT_NOISE[SINGLE] * (values[0] + offset_squares)
    sparse = task.operator.is_sparse  # its sums are too long for that bound, or to check themselves
    if worst <= 0.9 * task.contract.variance * values[-1] and not sparse:
        return
    if values[-1] <= 0:
        raise TooCoarse
    mixed = len(values) > PROBES
    if mixed:
        mixtures = 2.0 * np.random.default_rng(0).integers(2, size=(PROBES, len(values))) - 1
    else:
        mixtures = np.eye(len(values))
    probes = (mixtures / np.sqrt(values)) @ vectors
    sweep = task.operator.sweep(probes, DOUBLE if sparse else SINGLE, overlaps=True)
    errors = sweep.overlaps - mixtures @ mixtures.T
    if mixed:
        # Each overlap of two different mixtures is about as large as all the errors together.
        error = np.sqrt(np.mean(errors[np.triu_indices(PROBES, 1)] ** 2))
    else:
        error = np.linalg.norm(errors)
    if not PROBE_SAFETY * error <= task.contract.variance:
        raise TooCoarse
