"""The paragraph on outliers: how many, by which limits, and which columns lead in them."""

import numpy as np

from eigenlens.diagnostics.overview import described_rows
from eigenlens.diagnostics.study import Study
from eigenlens.present.phrases import by_leading_column, fault, option, verdict
from eigenlens.support.text import counted, joined, shortened

_SHOWN = 3


def outliers(study: Study) -> str:
    flagged = study.outliers
    if flagged is None:
        return ""
    columns = flagged.flagger.columns
    places = flagged.worst(described_rows(len(columns)))
    if study.found.kernel is None:  # any others would take a pass to read
        overview = flagged.overview
        held = np.isin(overview.numbers[places], list(overview.cells))
        places = places[held | (np.arange(len(places)) < _SHOWN)]
    worst = flagged.described(places)
    place_of = {each.row: place for each, place in zip(worst, places, strict=True)}
    groups = [[each] for each in worst] if len(worst) <= _SHOWN else by_leading_column(worst)
    sentences = _count(study)
    if len(worst) < flagged.count:
        sentences.append(f"The worst {len(worst):,} follow, by their leading column.")
    for first, *others in groups[:_SHOWN]:
        name = study.row_name(place_of[first.row], 40)
        sentences.append(f"In {name}, {fault(first, columns, len(others))}.")
    if rest := groups[_SHOWN:]:
        rows = counted(sum(map(len, rest)), "other")
        leaders = joined(
            shortened((each[0].variables[0] for each in rest), among=columns), 4, "more columns"
        )
        sentences.append(f"{leaders} lead{'s' * (len(rest) == 1)} in {rows}.")
    return " ".join(sentences)


def _count(study: Study) -> list[str]:
    """Say how many rows are flagged, by what kind of limit, and if the tails are heavy."""
    flagged, limits, found = study.outliers, study.limits, study.found
    assert flagged is not None
    assert limits is not None
    rows, is_robust = flagged.checked_rows, study.fitted.parameters.robust
    by_theory, due = limits.gaussian or limits.student, study.alpha * rows
    count = verdict(flagged.count, rows, study.alpha, exact=flagged.is_exact, chance=by_theory)
    if found.borrowed and (found.new_rows or study.whole is None):
        return [f"{count}, by the model's limits."]
    kind = "Gaussian" if limits.gaussian else "those of Student's t"
    if not by_theory:
        kind = f"the rows' own quantiles, which flag about {100 * study.alpha:g}% of any table"
        if flagged.count > due + 3 * due**0.5 + 1:  # rows beyond a wide gap do not set them
            kind += ", and the rows that lie far beyond the rest"
    kind += ", from the regular rows" * (is_robust and by_theory)
    sentences = [f"{count}.", f"The limits are {kind}."]
    if limits.rejected is None or not (found.is_pca or found.principal):
        return sentences
    beyond, is_exact = flagged.beyond(limits.rejected, study.alpha)
    if limits.gaussian:
        if beyond - found.set_aside > due + 2 * due**0.5:
            sentences.append("The tails are heavier than Gaussian, so some may be merely extreme.")
    elif beyond > max(flagged.count, due + 2 * due**0.5):
        number = f"{beyond:,}" if is_exact else f"about {round(beyond, 2 - len(str(beyond))):,}"
        advice = f"; {option(study, 'robust', True)} looks among those"
        sentences.append(
            f"The tails are heavier than Gaussian: {number} {'is' if beyond == 1 else 'are'} "
            f"beyond the Gaussian limits{advice * (not is_robust)}."
        )
    return sentences
