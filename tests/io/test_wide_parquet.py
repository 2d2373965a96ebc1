"""A wide Parquet file that fits in a block is read another way, with the same result."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from eigenlens import analyze
from eigenlens.cli.main import main


@pytest.mark.parametrize("index", [pd.RangeIndex(70), pd.Index([f"s{at}" for at in range(70)])])
def test_new_rows_keep_their_names_and_are_matched_by_column(tmp_path, index):
    X = np.random.default_rng(0).normal(size=(70, 4200))
    frame = pd.DataFrame(X, index.rename("sample"), [f"g{at}x" for at in range(4200)])
    model, new, out = (str(tmp_path / name) for name in ("m.pca", "new.parquet", "s.csv"))
    pca = analyze(frame, k=2, scale="none", model=model).pca
    frame.iloc[:, ::-1].to_parquet(new, row_group_size=40)
    assert CliRunner().invoke(main, ["transform", model, new, "-o", out]).exit_code == 0
    scores = pd.read_csv(out, index_col="sample")
    assert list(scores.index) == list(index)
    assert_allclose(scores, (X - X.mean(axis=0)) @ pca.components_.T, atol=1e-9)
