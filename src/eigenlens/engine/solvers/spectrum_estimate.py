"""A guess at the spectrum, from a small sample. It steers the planner, and never a result."""

import math
from typing import NamedTuple

import numpy as np

from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.engine.divisors import Scale, sdev_power
from eigenlens.engine.rank_target import RankTarget
from eigenlens.support.linalg import descending_eigh
from eigenlens.support.precision import Array

_WORTH_SAMPLING = 5e8  # operations of the direct solver
_LEAST_SIDE, _MOST_SIDE, _MOST_SPARSE_SIDE = 128, 30_000, 5000  # beyond, the choice is plain
_ABOVE_NOISE = 1.4  # times the mean of the variances that are left
_NEIGHBOURS = 24
_MILD_KURTOSIS = 4 / 3  # the costs of the sample solver allow for this much


class SpectrumEstimate(NamedTuple):
    k: int  # the components to find
    flat: bool = False  # the last of them lies among variances that are all alike
    drop: float = 1.0  # its variance over those a little further down, if that is known
    depth: float = 1.0  # its variance over the largest, likewise
    sampled: bool = False
    tail: float = math.inf  # the sum of the variances after it, over its own


def default_estimate(target: RankTarget, size: int) -> SpectrumEstimate:
    """Return the estimate for variances that fall as 1/i, which stands in for a sample."""
    count = target.count if target.share is None else max(8, round(size * target.share**4 / 4))
    count = min(count, size)
    last = max(count, 1)
    return SpectrumEstimate(count, depth=1 / last, tail=count * math.log((size + 1) / last))


def sampled_estimate(
    source: Source, target: RankTarget, scale: Scale, center: bool
) -> SpectrumEstimate:
    size, length = sorted(source.shape)
    default = default_estimate(target, size)
    operations = size**2 * (length + 5 * size + 3000)  # the product, and a full decomposition
    widest = _MOST_SIDE if source.density is None else _MOST_SPARSE_SIDE
    if source.kind == "device" or not _LEAST_SIDE <= size <= widest or operations < _WORTH_SAMPLING:
        return default
    if target.share is None:  # a few components can be had for less, by iterating
        if source.density and source.density * length < 64 and 40 * default.k < size:
            return default  # and on so few entries, that wins whatever the spectrum
        operations = min(operations, size * length * (1500 + 40 * default.k))
    # The sample costs a few hundredths of the work.
    half = min(round(operations ** (1 / 3) / 21), max(48, size // 8), 160)
    with np.errstate(all="ignore"):
        lines = _sample(source, 2 * half, scale, center)
        lines /= np.abs(lines).max()
    if not np.isfinite(lines).all():
        return default
    ratios = _SampleRatios.of(lines[::2], lines[1::2], size)
    if not len(ratios.fitted):
        return default
    count = default.k if target.share is None else _count_for(ratios, target.share, size)
    return _estimate_at(ratios, count, size)


class _SampleRatios(NamedTuple):
    """The explained variance ratios of the components of half a sample."""

    fitted: Array  # in that half
    held_out: Array  # in the other half
    noise: Array  # the mean held-out ratio of all the directions after each component
    kurtosis: float  # of the held-out lines' distances from all the components; 1 if they are equal

    @classmethod
    def of(cls, lines: Array, others: Array, size: int) -> "_SampleRatios":
        values, vectors = descending_eigh(lines @ lines.T)
        values = values[values > 1e-13 * max(values[0], 1e-100)]
        squares = np.square((others @ lines.T) @ vectors[: len(values)].T) / values
        lengths = np.einsum("ij,ij->i", others, others)
        total = max(float(lengths.sum()), 1e-100)
        held_out = np.maximum(squares.sum(axis=0) / total, 1e-30)
        noise = np.maximum(1 - np.cumsum(held_out), 1e-30) / (size - 1 - np.arange(len(values)))
        distances = np.maximum((lengths - squares.sum(axis=1)) / total, 1e-10)
        kurtosis = float(np.mean(distances**2) / distances.mean() ** 2)
        return cls(values / values.sum(), held_out, noise, kurtosis)

    def above_noise(self, at: int) -> bool:
        return bool(self.held_out[at : at + 3 + at // 4].mean() > _ABOVE_NOISE * self.noise[at])


def _count_for(ratios: _SampleRatios, share: float, size: int) -> int:
    """Guess how many components explain `share` of the variance."""
    fitted, held_out, *_ = ratios
    real = next((at for at in range(len(fitted)) if not ratios.above_noise(at)), len(fitted))
    # A component seems larger than it is in the lines that gave it, and smaller in others.
    reached = np.cumsum(np.append(0, held_out + (fitted - held_out) / 3))[: real + 1]
    if reached[-1] >= share:
        return int(np.searchsorted(reached, share))
    part = (share - reached[-1]) / (1 - reached[-1])  # of the variance that is left
    if real >= len(fitted) // 2:  # past the sample's reach, assume 1/i
        return round(max(real, 1) * (size / max(real, 1)) ** part)
    return real + round((size - real) * part / 2)


def _estimate_at(ratios: _SampleRatios, count: int, size: int) -> SpectrumEstimate:
    """Judge the size of component `count`, and the eigenvalue gap below it."""
    _, held_out, noise, kurtosis = ratios
    last = min(max(count, 1), len(noise) * 2 // 3 + 1) - 1
    near = last - last // 7  # the faintest components do not show in a sample
    flat = not ratios.above_noise(near) and bool(held_out[near] < _ABOVE_NOISE**2 * noise[near])
    beyond = max(count, 1) / (last + 1)  # past the sample's reach, assume 1/i
    own = noise[last] if flat or count > size / 2 else held_out[last] / beyond
    below = held_out[last + _NEIGHBOURS // 2 : last + _NEIGHBOURS + 4]
    known = count == last + 1 and len(below) and not flat
    drop = max(own / below.mean(), 1) if known else 1
    depth = own / held_out.max()
    # Held out, a component looks smaller than it is. Heavy tails make a sample count for less.
    tail = noise[last] * (size - last) / (1.5 * held_out[last]) * beyond
    tail = math.inf if flat else float(tail) * max(kurtosis / _MILD_KURTOSIS, 1)
    return SpectrumEstimate(max(count, 1), flat, float(drop), float(depth), True, tail)


def _sample(source: Source, count: int, scale: Scale, center: bool) -> Array:
    """Return some rows of a tall table or columns of a wide one, centred and roughly scaled."""
    rows, columns = source.shape
    step = max(1, (max(rows, columns) // count - 1) | 1)  # odd, against periodic data
    chosen, whole = slice(0, step * count, step), slice(None)
    part = source.cells(chosen, whole) if rows >= columns else source.cells(whole, chosen)
    cells = Source(part).read(Origin())
    deviations = cells - cells.mean(axis=0)
    if center and rows >= columns:  # about one mean, the two halves would share a component
        for half in (deviations[::2], deviations[1::2]):
            half -= half.mean(axis=0)
    cells = deviations if center else cells
    if isinstance(scale, str):
        sizes = np.sqrt(np.einsum("ij,ij->j", deviations, deviations))
        cells /= np.where(sizes > 0, sizes ** sdev_power(scale), np.inf)
    elif scale is not None:
        cells /= scale if rows >= columns else scale[chosen]
    return cells if rows >= columns else cells.T
