"""FAMD, MCA and CA: each is one step and a divisor for each column, in front of the engine.

With p the mean of a column after the step, which is its mass:

- FAMD divides numbers by their standard deviations, and indicator columns by √p.
- MCA divides indicator columns by √(p × the number of categories).
- CA divides the rows' profiles by √p, and weighs each row by its total.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from operator import add
from typing import NamedTuple, TypeAlias

import numpy as np

from eigenlens.data.chunked import ChunkedSource, Data
from eigenlens.data.coded import Coded, level_order
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.data.stores import in_parts
from eigenlens.data.weights import Weights, checked_weights
from eigenlens.engine.accumulator import MomentAccumulator
from eigenlens.engine.burt import Level, LevelCounts
from eigenlens.engine.moment_pass import MomentSpec
from eigenlens.engine.moments import Moments, Point
from eigenlens.engine.solvers.planner import ONE_PASS_COLUMNS
from eigenlens.errors import InputError, NoVarianceError
from eigenlens.io.schema import Schema
from eigenlens.methods import classical
from eigenlens.methods.assembly import Fit
from eigenlens.methods.settings import Settings
from eigenlens.methods.training_rows import weighted_moments
from eigenlens.model.fitted import Fitted
from eigenlens.model.parameters import Parameters
from eigenlens.preprocess.chain import through
from eigenlens.preprocess.indicators import Indicators
from eigenlens.preprocess.profiles import Profiles, row_totals
from eigenlens.preprocess.step import Step, Training
from eigenlens.support.messages import Option
from eigenlens.support.precision import DOUBLE, Array

OfRank: TypeAlias = Callable[[int, int], Settings]  # from the rank and the number of rows

_STREAM_COLUMNS = 8000  # their matrix takes half a gigabyte
_ID_ROWS = 20  # fewer may well all differ
_ID_BLOCK_ROWS = 50_000  # so many that all differ settle it, before the other blocks are read
_ENTRY_BYTES = 64  # four times what one takes in a sparse block: smaller blocks are quicker
_FAINT = 1e-5  # a variance this far below what centring cancelled is measured again, on the rows
_FAINT_INERTIA = 1e-10
_COUNTED = "one pass over the rows counts the pairs of levels, which gives the covariance matrix"


class Categorical(NamedTuple):
    fitted: Fitted
    fit: Fit  # the engine's. Its `known` describes the numbers before they were imputed
    weights: Array | None = None  # of the rows, where CA has made them


def fit_categorical(
    kind: str,
    raw: Data,
    sample_weight: object,
    parameters: Parameters,
    schema: Schema | None,
    cap: int | None = None,
) -> Categorical:
    """Return the model of kind "famd", "mca" or "ca". Blocks are `Coded`, or for CA hold counts.

    With a `cap`, all components are found where that is cheap, and else None stands for `cap`.
    """
    parameters = parameters._replace(scale=None, ddof=0)
    settings = parameters.settings(raw.columns)._replace(impute=False)
    if isinstance(settings.n_components, str):
        raise InputError(
            Option("n_components", settings.n_components),
            f" is no count. The rules are for PCA: give {kind.upper()} a count, or a fraction of "
            "the variance such as 0.8.",
        )
    rows = Training(raw, sample_weight, settings.drop)
    of_rank, weights = partial(_with_rank, settings, cap), None
    if kind == "ca":
        step, fit, weights = _fit_profiles(rows, of_rank, parameters.missing)
    else:
        step, fit = _fit_indicators(rows, of_rank, parameters.missing, kind)
    if settings.n_components is None or cap:  # repeated rows or columns leave null components
        fit = fit._replace(model=fit.model.truncated(int(np.count_nonzero(fit.model.sdev))))
    fitted = Fitted(parameters, raw.columns, fit.model, fit.plan, schema, (step,), kind=kind)
    variances = _all_variances(fit, raw.once) if kind == "mca" else None
    return Categorical(replace(fitted, variances=variances), fit, weights)


def in_blocks(raw: Data) -> ChunkedSource:
    """Return a table in parts, so that its sparse indicator columns never exist all at once."""
    parts = (
        in_parts(raw, _ENTRY_BYTES * raw.columns.width) if isinstance(raw, Source) else copy(raw)
    )
    parts.dtype = DOUBLE  # as both steps give it
    return parts


def _fit_indicators(rows: Training, of_rank: OfRank, missing: str, kind: str) -> tuple[Step, Fit]:
    raw = rows.data
    most_columns = _STREAM_COLUMNS if raw.once else ONE_PASS_COLUMNS
    count = partial(_level_counts, most_columns, missing)
    seen = rows.reduce(partial(count, None), LevelCounts.merge)
    levels = sorted(
        (level for level, weight in seen.counts.items() if weight > 0),
        key=lambda level: (level[0], level_order(level[1])),
    )
    step = _step_of(seen, levels, raw.columns.width)
    for at, own in step.categories.items():
        _require_no_id(raw, at, len(own), seen.weights.rows, _ID_ROWS)
    total, sdev, imputed = seen.weights.total, np.empty(0), 0
    if (known := seen.known) is not None:
        sdev = known.sdev * np.sqrt(known.weight / total)  # once the means are filled in
        imputed = int((seen.weights.rows - known.cells).sum())
    masses = np.array([seen.counts[level] for level in levels]) / total
    divisors = np.sqrt(masses * (len(step.categories) if kind == "mca" else 1))
    rank = int(np.count_nonzero(sdev)) + len(levels) - len(step.categories)
    settings = of_rank(min(rank, seen.weights.rows - 1), seen.weights.rows)
    settings = settings._replace(scale=np.append(np.where(sdev > 0, sdev, 1.0), divisors))

    means, passes = np.array(step.means), 1
    if seen.moments is None and raw.once:
        cause = (
            "Missing numbers are imputed by their means, which takes a second pass"
            if imputed
            else f"With {len(levels):,} levels, the fit takes several passes"
        )
        raise InputError(
            f"{cause}, and a stream is read only once. Give fit a list of blocks or a path."
        )
    if seen.moments is None and len(step.variables) <= most_columns:
        seen = rows.reduce(partial(count, step.filled), LevelCounts.merge)
        means, passes = 0 * means, 2
    if seen.moments is None:
        whole = raw if isinstance(raw, Source) and raw.shape[0] < len(levels) else in_blocks(raw)
        wanted = kind == "mca" and seen.weights.rows <= ONE_PASS_COLUMNS
        view = through([step], whole, missing)
        fit = classical.fit(view, rows.sample_weight, settings._replace(wants_matrix=wanted))
        plan = replace(fit.plan, passes=fit.plan.passes + passes)
    else:
        moments = _less(seen.moments_of(levels), means)
        fit = classical.fit_moments(moments, settings)
        variances = np.square(fit.model.sdev)
        if not raw.once and (variances < _FAINT * (variances[:1] + len(levels))).any():
            again = through([step], in_blocks(raw), missing)
            again, _ = again.weighted(rows.sample_weight, rows.drop)
            before, fit = again.passes, classical.fit_moments(moments, settings, again)
            passes += again.passes - before
        plan = replace(fit.plan, reason=_COUNTED, passes=passes)
    return step, fit._replace(plan=plan, model=replace(fit.model, n_imputed=imputed), known=known)


def _level_counts(
    most_columns: int,
    missing: str,
    fill: Callable[[Coded], Coded] | None,
    block: Source,
    weights: Weights,
) -> LevelCounts:
    assert isinstance(block, Coded)
    if missing == "error":
        block.require_finite()
    for at, levels in block.levels.items():
        if len(levels) == block.shape[0] >= _ID_BLOCK_ROWS:
            _require_no_id(block, at, len(np.unique(block.values[at])), len(levels), 0)
    return LevelCounts.of(most_columns, fill(block) if fill else block, weights)


def _require_no_id(data: Data, column: int, levels: int, rows: int, least_rows: int) -> None:
    if levels == rows >= least_rows:
        raise InputError(
            f"Each of {rows:,} rows has a level of its own in {data.columns.name(column)}, so it "
            "names the rows and is no category. Drop it, or make it the frame's index."
        )


def _step_of(seen: LevelCounts, levels: list[Level], width: int) -> Indicators:
    by_column: dict[int, list[str | None]] = {}
    for column, level in levels:
        by_column.setdefault(column, []).append(level)
    mean = Point(np.empty(0), np.empty(0)) if seen.known is None else seen.known.mean.canonical()
    return Indicators([by_column.get(at) for at in range(width)], *(part.tolist() for part in mean))


def _less(moments: Moments, means: Array) -> Moments:
    """Return the moments as they are after `means` are taken from the first columns."""
    unit, (shift, remainder) = moments.origin.unit, moments.exact_mean()
    means = np.pad(means, (0, len(shift) - len(means)))
    remainder = (shift - (means if unit is None else means / unit)) + remainder
    return moments._replace(
        origin=Origin(None, unit), remainder=remainder, cancelled=moments.all_cancelled()
    )


def _fit_profiles(rows: Training, of_rank: OfRank, missing: str) -> tuple[Step, Fit, Array | None]:
    raw = rows.data
    if raw.columns.width == 1:
        raise InputError(
            "CA compares columns of counts, and there is one (n_features=1). Add more."
        )
    if raw.once:
        spec = classical.stream_spec(raw.columns.width, Settings())
        found = rows.reduce(partial(_profile_moments, spec), MomentAccumulator.merge)
        if not found.weight():
            raise _no_variance(0)
        moments = found.moments()
        total, count = moments.weights.total, moments.weights.rows
        moments = moments._replace(weights=Weights(count, count, count / moments.rows))
        return Profiles(total), classical.fit_moments(moments, _by_mass(of_rank, moments)), None
    weights = np.concatenate(Training(raw).reduce(partial(_totals, missing), add))
    if (given := checked_weights(rows.sample_weight, len(weights))) is not None:
        weights *= given
    if (count := int(np.count_nonzero(weights))) < 2:
        raise _no_variance(count)
    step = Profiles(float(weights.sum()))
    weights *= count / step.total
    view = through([step], raw, missing)
    moments = weighted_moments(view, weights, MomentSpec(), drop=rows.drop)
    settings = _by_mass(of_rank, moments)
    sizes = moments.in_data_units(np.sqrt(moments.squares / moments.rows)) / settings.scale
    if sizes @ sizes < _FAINT_INERTIA:
        step = replace(step, precise=True)
        view = through([step], raw, missing)
    fit = classical.fit(view, weights, settings)
    return step, fit._replace(plan=replace(fit.plan, passes=fit.plan.passes + 2)), weights


def _totals(missing: str, block: Source, weights: Weights) -> list[Array]:
    """Return the total of each row, and 0 for one that is left out."""
    return [np.nan_to_num(row_totals(block, missing))]


def _profile_moments(spec: MomentSpec, block: Source, weights: Weights) -> MomentAccumulator:
    (totals,) = _totals("error", block, weights)
    totals *= 1.0 if weights.given is None else weights.given
    used = Profiles()(block).rows_in_use(totals)
    return MomentAccumulator.of(spec, *used) if used else MomentAccumulator(spec)


def _by_mass(of_rank: OfRank, moments: Moments) -> Settings:
    masses, rows = moments.point(moments.remainder).value(), moments.weights.rows
    settings = of_rank(min(int(np.count_nonzero(masses)), rows) - 1, rows)
    return settings._replace(scale=np.sqrt(np.where(masses > 0, masses, 1.0)))


def _with_rank(settings: Settings, cap: int | None, rank: int, rows: int) -> Settings:
    """Return the settings for data with this many components, fewer than it has columns."""
    if rank < 1:
        raise _no_variance(rows)
    asked = settings.n_components
    if isinstance(asked, int | np.integer) and not 0 <= asked <= rank:
        raise InputError(
            Option("n_components", int(asked)),
            f" is out of range: this table has at most {rank:,} components (n_samples={rows}). "
            f"Ask for 1 to {rank:,}.",
        )
    if cap and rank <= ONE_PASS_COLUMNS:
        return settings._replace(n_components=rank)
    return settings._replace(n_components=cap or rank) if asked is None else settings


def _no_variance(rows: int) -> NoVarianceError:
    return NoVarianceError(
        f"The rows whose weight is above zero (n_samples={rows}) do not differ, so there is no "
        "variance to analyse. Check that the right rows and columns were chosen"
        + (", and that two rows have no missing value." if rows < 2 else ".")
    )


def _all_variances(fit: Fit, once: bool) -> Array | None:
    """Return every variance, kept or not, if the solver's matrix is small or none was dropped."""
    model = fit.model
    if not model.dropped_sdev:
        return np.square(model.sdev)
    if fit.product is None or len(fit.product) > (_STREAM_COLUMNS if once else ONE_PASS_COLUMNS):
        return None
    values = np.linalg.eigvalsh(fit.product)[::-1].clip(0)
    return values * (model.total_sdev**2 / values.sum())
