"""An estimator from a model file."""

import os
from pathlib import Path

from eigenlens.data.chunked import naming
from eigenlens.data.picture import Picture
from eigenlens.estimators.pca import PCA
from eigenlens.estimators.state import state_of
from eigenlens.model import model_file


def load(path: str | os.PathLike[str]) -> PCA:
    """The model that `PCA.save` or `eigenlens analyze --model` wrote. No code in it is run."""
    with naming(repr(str(path))):
        model, notes = model_file.read_model(Path(os.path.expanduser(path)))
        try:
            parameters, columns, plan, table, output = state_of(notes, model.components.shape[1])
            if parameters["scale"] == "given":
                parameters["scale"] = model.scale
            pca = PCA(**parameters).set_output(transform=output)
            pca._settings(columns)
            if notes.get("picture") is not None:
                pca._picture = Picture.from_json(notes["picture"], columns.width)
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise model_file.damaged(error) from None
    pca._adopt((model, plan), None)
    pca.n_features_in_, pca._columns, pca._home, pca._table = columns.width, columns, None, table
    return pca
