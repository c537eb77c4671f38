"""What both libraries' estimators add to scikit-learn's conventions."""

import inspect
from typing import TYPE_CHECKING, Any

from boskage._compat.identity import Renamable
from boskage._data.indexes import check_index
from boskage._sklearn.conventions import BaseEstimator, check_fitted

if TYPE_CHECKING:
    from typing_extensions import Self


class KwargsEstimator(BaseEstimator, metaclass=Renamable):
    """An estimator that takes `**kwargs` beside the parameters that its signature names.

    Its attributes are its pickle, so their names must not change, even the private ones.
    """

    _other_params: dict[str, Any]

    def _store_arguments(self, arguments: dict[str, Any]) -> None:
        """Keeps a constructor's `locals()` as attributes, and remembers which were `kwargs`."""
        kwargs = arguments["kwargs"]
        named = {
            name: value for name, value in arguments.items() if name not in ("self", "kwargs", "__class__")
        }
        self.__dict__.update(kwargs | named, _other_params=kwargs)

    def _named_params(self) -> list[str]:
        """The parameters of its constructor, and of each base constructor that its `**kwargs` reach."""
        names: set[str] = set()
        for cls in type(self).__mro__:
            if "__init__" not in vars(cls):
                continue
            _, *parameters = inspect.signature(vars(cls)["__init__"]).parameters.values()
            names |= {p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
            takes_kwargs = any(p.kind == p.VAR_KEYWORD for p in parameters)
            if not takes_kwargs or KwargsEstimator in cls.__bases__:
                break
        return sorted(names)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Returns the parameters, including those that the signature does not name."""
        return {name: getattr(self, name) for name in self._named_params()} | self._other_params

    def set_params(self, **params: Any) -> "Self":
        """Sets parameters, which need not be in the signature."""
        named = self._named_params()
        self.__dict__.update(params)
        kwargs = {name: value for name, value in params.items() if name not in named}
        self._other_params = self._other_params | kwargs
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_Booster" in vars(self)

    def _more_tags(self) -> dict[str, Any]:
        """What scikit-learn read before 1.6."""
        return {"allow_nan": True, "requires_y": True, "X_types": ["2darray", "sparse"]}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def _check_fitted(self) -> None:
        check_fitted(self, "_Booster")


class IndexCheckedScore:
    """Goes before scikit-learn's mixin, whose `score` pairs rows by position and ignores a pandas index."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Returns the accuracy of a classifier, or the R² of a regressor."""
        check_index(X, y=y, sample_weight=sample_weight)
        return float(super().score(X, y, sample_weight))  # type: ignore[misc]
