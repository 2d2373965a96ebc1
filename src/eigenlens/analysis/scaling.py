"""What `scale="auto"` means for a dataset, and the decision that says how it is scaled."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from eigenlens.data.origin import Origin
from eigenlens.diagnostics.drivers import positions
from eigenlens.engine.divisors import METHODS
from eigenlens.errors import InputError, listed
from eigenlens.io.dataset import Dataset
from eigenlens.preprocess.chain import Steps, share_a_unit
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import Array

_LEAST_BANDS, _FIRST_ROWS = 30, 200
_ALIKE = 0.8  # the correlation of neighbouring bands
_SCALE_WORDS = {
    "std": "standardised",
    "range": "centred and divided by their ranges",
    "pareto": "centred and divided by the roots of their standard deviations",
    "mad": "centred and divided by their median absolute deviations",
}


def checked_scale_word(scale: object) -> None:
    if isinstance(scale, str) and scale not in ("auto", "none", *METHODS):
        raise InputError(
            Option("scale", scale), f" is not one of {listed(['auto', 'none', *METHODS])}."
        )


def chosen_scale(
    scale: str | Sequence[float] | None, dataset: Dataset, steps: Steps, decisions: list[Decision]
) -> str | Sequence[float] | Array | None:
    def decide(what: str, word: str | None, *, asked: bool) -> None:
        option = Option("scale", word)
        decisions.append(Decision("scale", f"Columns are {what}", (option,), asked=asked))

    if scale is not None and not isinstance(scale, str):
        decide("centred and divided by the given divisors", None, asked=True)
        return scale
    if scale == "auto" and share_a_unit(steps):
        decide("only centred, as they share a unit after the preprocessing", "std", asked=False)
        return None
    lists = [f"{name}[" for each in decisions if each.kind == "entries" for name in each.columns]
    is_one_list = any(all(name.startswith(stem) for name in dataset.names) for stem in lists)
    if scale == "auto" and dataset.schema is not None and not is_one_list:
        if _are_spectra(dataset):
            decide("only centred, as they form a spectrum and so share a unit", "std", asked=False)
            return None
        decide("standardised, as their units may differ", "none", asked=False)
        return "std"
    if scale == "auto":
        decide("only centred, as those of an array usually share a unit", "std", asked=False)
        return None
    decide(_SCALE_WORDS.get(scale or "none", "only centred"), scale or "none", asked=True)
    return None if scale == "none" else scale


def _are_spectra(dataset: Dataset) -> bool:
    """Return whether the columns are numbered in order, and alike from each to the next.

    Only the first rows are read. Their correlation is pooled over the columns, so that a flat,
    noisy stretch counts for little, and neighbours of different sizes count against it.
    """
    places = None if len(dataset.names) < _LEAST_BANDS else positions(dataset.names)
    if places is None or np.isnan(places).any() or dataset.source.once:
        return False
    blocks: list[Array] = []
    for block in dataset.source.map(lambda rows: rows.take_rows(slice(_FIRST_ROWS)).read(Origin())):
        blocks.append(block)
        if sum(map(len, blocks)) >= _FIRST_ROWS:
            break
    cells = (np.vstack(blocks) if blocks[1:] else blocks[0])[:_FIRST_ROWS]
    with np.errstate(all="ignore"):
        known = ~np.isnan(cells)
        cells[~known] = 0
        np.subtract(cells, cells.sum(axis=0) / known.sum(axis=0), cells, where=known)
        cells /= max(cells.max(), -cells.min())
        left, right, dot = cells[:, :-1], cells[:, 1:], partial(np.einsum, "ij,ij->i")
        if not known.all():
            left, right = left * known[:, 1:], right * known[:, :-1]
        # Each row has one vote, so that a spike in a few does not decide.
        links = 2 * dot(left, right) / (dot(left, left) + dot(right, right))
    return bool(2 * np.count_nonzero(links > _ALIKE) > np.count_nonzero(np.isfinite(links)))
