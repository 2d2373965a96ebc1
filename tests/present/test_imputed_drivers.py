"""A driver that is mostly imputed is pointed out."""

import numpy as np
import pandas as pd
import pytest

from eigenlens import analyze


@pytest.mark.parametrize(("missing", "said"), [(140, True), (60, False)])
def test_only_past_half_of_its_cells(missing, said):
    random = np.random.default_rng(0)
    table = random.standard_normal((200, 1)) + 0.3 * random.standard_normal((200, 3))
    table[:missing, 1] = np.nan
    findings = analyze(pd.DataFrame(table, columns=[*"abc"])).explain()
    assert ("rests largely on imputation" in findings) == ("b (70%)" in findings) == said
