"""Findings about time, ordered columns and maps."""

from eigenlens.diagnostics.series import are_level_slope_curvature, follow_on, seasonal_ratio
from eigenlens.diagnostics.study import Study
from eigenlens.support.text import joined, percent, short

_SEASONAL = 0.5  # of PC1's variance
_OPPOSITE = 0.25  # of the strongest cell's size


def seasonal_cycle(study: Study) -> str:
    """Warn if PC1 mostly follows the time of year."""
    ratio = seasonal_ratio(study, 0)
    if ratio < _SEASONAL:
        return ""
    return (
        f"PC1 is the seasonal cycle: the time of year explains {ratio:.0%} of it. To see what "
        "varies beyond that, analyse anomalies: subtract each calendar month's mean first."
    )


def curve_shapes(study: Study) -> str:
    """Say if the first three components of ordered columns are level, slope and curvature."""
    model = study.found.widest
    if model.sdev[2:3].sum() == 0 or not follow_on(study):
        return ""
    if not are_level_slope_curvature(study.linear.components):
        return ""
    first, last = (short(study.captions[at]) for at in (0, -1))
    shapes = zip(("level", "slope", "curvature"), model.ratios, strict=False)
    return (
        f"The columns form a curve, from {first} to {last}. PC1 to PC3 are its "
        f"{joined([f'{name} ({percent(ratio)})' for name, ratio in shapes])}."
    )


def centres_of_action(study: Study, component: int) -> str:
    """Return a phrase that names a map's strongest cell of each sign, or "" if it is no map."""
    if not study.is_map:
        return ""
    entries = study.model.components[component]
    links = study.correlations(slice(component, component + 1))[0]
    high, low = (
        f"around {short(study.captions[at])} ({links[at]:+.2f})"
        for at in (entries.argmax(), entries.argmin())
    )
    if -entries.min() < _OPPOSITE * entries.max():
        return f"rises most with the cells {high}"
    return f"contrasts the cells {high} with those {low}"
