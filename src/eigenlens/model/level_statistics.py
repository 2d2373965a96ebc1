"""What FactoMineR reports of variables and levels, from a fitted FAMD, MCA or CA.

Each result has one row for each component. The columns of CA count as the levels of one category.
"""

from typing import NamedTuple

import numpy as np

from eigenlens.errors import InputError
from eigenlens.model.fitted import Fitted
from eigenlens.preprocess.indicators import Indicators
from eigenlens.support.precision import Array


class Levels(NamedTuple):
    names: list[str]  # such as "species=Gentoo"
    variables: Array  # the index of each one's column in the table
    masses: Array  # the fraction of the rows, or for CA of the counts, that each has
    scores: Array  # the mean score of its rows
    coordinates: Array  # that, over the component's standard deviation
    contributions: Array  # to the component, in percent


def column_variables(fitted: Fitted) -> tuple[Array, int]:
    """Return the table's column behind each of the model's, and how many of those are numbers."""
    step = fitted.steps[-1]
    if isinstance(step, Indicators):
        return step.variables, len(step.means)
    return np.arange(fitted.columns.width), 0


def categories_of(fitted: Fitted) -> dict[int, list[str | None]]:
    """Return the levels of each category, by the index of its column in the table."""
    step = fitted.steps[-1] if fitted.steps else None
    return step.categories if isinstance(step, Indicators) else {}


def variable_names(fitted: Fitted) -> list[str]:
    """Return the names of the model's columns, with its category's name for each level."""
    if not categories_of(fitted):
        return fitted.before_kernel.model_names
    names = fitted.column_names
    return [names[at] for at in column_variables(fitted)[0]]


def offsets(fitted: Fitted) -> Array:
    """Return what the step of FAMD took from each of the model's columns, and else zeros."""
    step = fitted.steps[-1] if fitted.steps else None
    means = step.means if isinstance(step, Indicators) else []
    return np.pad(means, (0, len(fitted.model.scale) - len(means)))


def levels_of(fitted: Fitted) -> Levels:
    model, (variables, numbers) = fitted.model, column_variables(fitted)
    own = slice(numbers, None)
    masses, loadings = model.mean.value()[own], model.loadings[:, own]
    coordinates = _ratio(loadings * model.scale[own], masses)
    return Levels(
        fitted.model_names[own],
        variables[own],
        masses,
        coordinates * model.sdev[:, None],
        coordinates,
        100 * np.square(model.components[:, own]) * (model.sdev > 0)[:, None],
    )


def correlations(fitted: Fitted) -> Array:
    """Return the correlation of each numeric variable with the scores."""
    return fitted.model.loadings[:, : column_variables(fitted)[1]]


def associations(fitted: Fitted) -> Array:
    """Return r² of each numeric variable with the scores, and η² of each category."""
    squares = np.zeros((fitted.columns.width, len(fitted.model.sdev)))
    np.add.at(squares, column_variables(fitted)[0], np.square(fitted.model.loadings).T)
    return squares.T * (fitted.columns.width if fitted.kind == "mca" else 1)


def corrected_ratios(fitted: Fitted) -> tuple[Array, Array]:
    """Return the explained variance ratios of an MCA, by Benzécri (1979) and Greenacre (1993).

    Both count only what a variance has above 1/Q, which Q independent categories would give it.
    Benzécri's add up to 1. Greenacre's are of the inertia between different categories.
    """
    every, count = fitted.variances, fitted.columns.width
    if every is None:
        raise InputError(
            "The corrected ratios need every variance, and with so many levels the fit found only "
            "the largest. Merge the rare levels, or fit with n_components=None."
        )
    noise = 1e-12  # rounding must not lift a variance above 1/Q
    excess = np.square(np.where(every > 1 / count + noise, every - 1 / count, 0.0))
    kept = np.append(excess, np.zeros(len(fitted.model.sdev)))[: len(fitted.model.sdev)]
    # Summed like this, over the J - Q variances, Σλ² - (J - Q)/Q² cancels nothing.
    dimensions = len(fitted.model.scale) - count
    every = np.append(every, np.zeros(dimensions))[:dimensions]
    between = np.square(every - 1 / count).sum() * (count - 1) / count
    return _ratio(kept, excess.sum()), _ratio(kept, between)


def _ratio(top: Array, bottom: Array | float) -> Array:
    """Return the quotients, with 0 where `bottom` is 0."""
    return top / np.where(np.greater(bottom, 0), bottom, np.inf)
