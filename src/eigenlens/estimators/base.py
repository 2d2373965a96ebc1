"""scikit-learn's estimator protocol, without importing scikit-learn."""

import copy
import inspect
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self

import numpy as np

from eigenlens.data.arrays import on_host, sent_home
from eigenlens.data.chunked import Data
from eigenlens.data.columns import Columns
from eigenlens.data.frames import to_frame
from eigenlens.errors import InputError, MissingExtraError, NotFittedError, listed, quoted
from eigenlens.io.inputs import as_data
from eigenlens.model.model_file import OUTPUTS
from eigenlens.support.precision import Array, DType

_SETTINGS = {"_metadata_request", "_sklearn_output_config"}


@cache
def _defaults(constructor: Callable[..., None]) -> dict[str, Any]:
    _, *parameters = inspect.signature(constructor).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters}


@cache
def _not_fitted_type(theirs: type | None) -> type[Exception]:
    """Return our NotFittedError, as a subclass of scikit-learn's too if that is loaded."""
    if theirs is None:
        return NotFittedError
    members = {"__reduce__": lambda error: (NotFittedError, error.args)}  # for other processes
    return type("NotFittedError", (NotFittedError, theirs), members)


def published(values: Array, dtype: DType, home: Any) -> Any:
    """Return a fitted attribute, read-only because writing to it would not change the model."""
    if values.dtype != dtype:
        with np.errstate(over="ignore"):
            values = values.astype(dtype)
    view = values.view()
    view.flags.writeable = False
    return sent_home(view, home)


class Transformer:
    """Parameters, column names and output containers, as scikit-learn's tools expect them."""

    _takes_sparse = False
    # The attributes that a fit sets: those that `_learned` converts, and those that need no change.
    _learned_names: tuple[str, ...]
    _plain_names: tuple[str, ...] = ()

    n_features_in_: int
    _columns: Columns
    _home: Any  # where the fitted data lived, if not in NumPy

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's keywords and their present values."""
        return {name: getattr(self, name) for name in _defaults(type(self).__init__)}

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's keywords. What was learned stays until the next fit."""
        known = _defaults(type(self).__init__)
        for name, value in params.items():
            if name not in known:
                raise InputError(
                    f"Invalid parameter {quoted(name)} for {type(self).__name__}. "
                    f"Use one of {listed(known, len(known))}."
                )
            setattr(self, name, value)
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" or "polars" frame, or an array ("default")."""
        if transform is not None:
            if transform not in OUTPUTS:
                raise InputError(f"transform={transform!r} is not one of {listed(OUTPUTS)}.")
            self._sklearn_output_config = {"transform": transform}  # the name that clone copies
        return self

    def set_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether scikit-learn's metadata routing should pass weights to `fit`."""
        request = self.get_metadata_routing()
        request.fit.add_request(param="sample_weight", alias=sample_weight)
        self._metadata_request = request  # the name that clone copies
        return self

    def get_metadata_routing(self) -> Any:
        """Return what scikit-learn's metadata routing may pass to `fit`."""
        try:
            from sklearn.utils.metadata_routing import MetadataRequest
        except ImportError:
            raise MissingExtraError("Metadata routing", "learn") from None

        if hasattr(self, "_metadata_request"):
            return self._metadata_request
        request = MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="sample_weight", alias=False)
        return request

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Return the names of the columns that `transform` returns."""
        self._require_fitted()
        known = getattr(self, "feature_names_in_", None)
        if input_features is None:
            names = [f"x{at}" for at in range(self.n_features_in_)] if known is None else known
        elif known is not None and list(input_features) != list(known):
            raise InputError("input_features is not equal to feature_names_in_. Leave it out.")
        elif len(input_features) != self.n_features_in_:
            raise InputError(
                f"input_features should have length equal to the {self.n_features_in_} columns "
                f"that were fitted, not {len(input_features)}."
            )
        else:
            names = list(input_features)
        return np.array(self._names_out(names), object)

    @property
    def feature_names_in_(self) -> Array:
        """The fitted columns' names, where they were all strings."""
        self._require_fitted()
        names = self._columns.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("feature_names_in_ needs a fit on columns named by strings.")
        return np.array(names, object)

    def __copy__(self) -> Self:
        """Return a copy that shares what was learned, but not scikit-learn's mutable settings."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        for name in vars(twin).keys() & _SETTINGS:
            setattr(twin, name, copy.deepcopy(getattr(twin, name)))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Return a copy that shares only what was learned, which never changes."""
        twin = copy.copy(self)
        vars(twin).update(copy.deepcopy(self._given(), memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """Return a state that names no internal class, so that pickles survive a reorganisation."""
        state = {
            name: on_host(value) if name == "scale" else value
            for name, value in self._given().items()
        }
        if self.__sklearn_is_fitted__():
            plain = {name: getattr(self, f"_{name}") for name in self._plain_names}
            state["_learned"] = {"columns": tuple(self._columns), **plain, **self._learned()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if (learned := vars(self).pop("_learned", None)) is not None:
            self._remember_columns(Columns(*learned["columns"]), None)
            vars(self).update({f"_{name}": learned[name] for name in self._plain_names})
            self._restore(learned)

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, default in _defaults(type(self).__init__).items()
            if repr(getattr(self, name)) != repr(default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def _repr_html_(self) -> str | None:
        """Return scikit-learn's diagram for a notebook, if it is installed and set to draw them."""
        try:
            from sklearn import get_config
            from sklearn.utils import estimator_html_repr
        except ImportError:
            return None
        return estimator_html_repr(self) if get_config()["display"] == "diagram" else None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        allow_nan = self.get_params().get("missing") in ("drop", "impute")
        return Tags(
            estimator_type=None,
            input_tags=InputTags(sparse=self._takes_sparse, allow_nan=allow_nan),
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=["float64", "float32"]),
        )

    def _given(self) -> dict[str, Any]:
        """Return the attributes that were not learned: keywords, and any that others have set."""
        own = {"n_features_in_", "_columns", "_home", *self._learned_names}
        own |= {f"_{name}" for name in self._plain_names}
        return {name: value for name, value in vars(self).items() if name not in own}

    def _learned(self) -> dict[str, Any]:
        """Return what was learned, as plain values and arrays."""
        raise NotImplementedError

    def _restore(self, learned: dict[str, Any]) -> None:
        raise NotImplementedError

    def _names_out(self, names_in: Sequence[str]) -> Sequence[str]:
        return names_in

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            theirs = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
            raise _not_fitted_type(theirs)(
                f"This {type(self).__name__} is not fitted yet. Call fit on training rows first."
            )

    def _remember_columns(self, columns: Columns, home: Any) -> None:
        self.n_features_in_, self._columns, self._home = columns.width, columns, home

    def _new_rows(self, X: object) -> Data:
        """Return `X` as data, after checking that it has the fitted columns in the fitted order."""
        self._require_fitted()
        data = as_data(X)
        self._require_columns(data.columns, "X")
        return data

    def _require_columns(self, given: Columns, name: str) -> None:
        self._columns.require_names(given, "that were fitted")
        if given.width != self.n_features_in_:
            raise InputError(
                f"{name} has {given.width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Pass the columns that it was fitted on."
            )

    def _library(self) -> str:
        library = getattr(self, "_sklearn_output_config", {}).get("transform")
        if library is None and "sklearn" in sys.modules:
            library = sys.modules["sklearn"].get_config()["transform_output"]
        return library or "default"

    def _in_container(self, values: Any, like: object) -> Any:
        library = self._library()
        if library == "default":
            return values
        return to_frame(on_host(values), list(self.get_feature_names_out()), library, like)
