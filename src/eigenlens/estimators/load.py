"""An estimator from a model file."""

import os

from eigenlens.estimators.pca import PCA
from eigenlens.model.model_file import read_model


def load(path: str | os.PathLike[str]) -> PCA:
    """Return the model that `PCA.save` or `eigenlens analyze --model` wrote. No code is run."""
    fitted, output = read_model(path)
    return PCA.from_fitted(fitted).set_output(transform=output)
