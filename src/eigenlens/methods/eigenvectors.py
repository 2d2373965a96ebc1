"""Turn a solver's eigenvectors into a model's components, complete and with fixed signs."""

import numpy as np

from eigenlens.engine.solvers.spectrum import Spectrum, Task
from eigenlens.support.linalg import extend_basis, orthonormalise
from eigenlens.support.precision import CONTRACTS, DOUBLE, SINGLE, Array, DType

_TIE = {DOUBLE: 1e-7, SINGLE: 1e-4}  # entries this close in size may differ by rounding alone


def nonnull_components(task: Task, spectrum: Spectrum) -> tuple[Array, Array]:
    """Return the singular values that stand above rounding, and their components."""
    operator, values = task.operator, spectrum.values
    count = int(np.count_nonzero(values > task.null_level(values[0])))
    if not operator.transposed:
        return np.sqrt(values[:count]), operator.expand(spectrum.vectors[:count])
    images = spectrum.images
    if images is None:
        images = operator.sweep(spectrum.vectors[:count], task.dtype, images=count).images
    return np.sqrt(values[:count]), orthonormalise(images[:count])


def above_single_rounding(singular_values: Array, components: Array, raw_sizes: Array) -> int:
    """Return how many components exceed the rounding that float32 storage put into the data.

    `raw_sizes` are the columns' norms about zero. A small component of small columns is real.
    """
    tiny = singular_values < CONTRACTS[SINGLE].floor / 2 * singular_values[0]
    if tiny.any():
        tiny &= singular_values < np.finfo(SINGLE).eps * (np.abs(components) @ raw_sizes)
    return int(np.flatnonzero(~tiny)[-1]) + 1


def completed(components: Array, count: int, column_sizes: Array) -> Array:
    """Add null components up to `count`. Constant columns come last, as one component each."""
    missing = count - len(components)
    if missing == 0:
        return components
    live = np.flatnonzero(column_sizes)
    mixed = min(missing, len(live) - len(components))
    nulls = np.zeros((missing, components.shape[1]))
    if mixed:
        random = np.random.default_rng(0)
        candidates = random.standard_normal((mixed, len(live)))
        nulls[:mixed, live] = extend_basis(components[:, live], candidates, random)
    constant = np.flatnonzero(column_sizes == 0)[: missing - mixed]
    nulls[np.arange(mixed, missing), constant] = 1.0
    return np.concatenate([components, nulls])


def with_signs(components: Array, dtype: DType) -> Array:
    """Make the largest entry of each component positive; the first of them, where several tie."""
    components = np.ascontiguousarray(components)
    highs, lows = components.max(axis=1).tolist(), components.min(axis=1).tolist()
    for component, high, low in zip(components, highs, lows, strict=True):
        least = max(high, -low) * (1 - _TIE[dtype])
        if -low >= least and (high < least or component[(np.abs(component) >= least).argmax()] < 0):
            np.subtract(0.0, component, out=component)  # unlike negation, this leaves no -0.0
    return components
