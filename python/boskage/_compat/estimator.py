"""What both libraries' estimators add to scikit-learn's: parameters beyond those of the signature."""

import inspect
from typing import TYPE_CHECKING, Any

from boskage._data.indexes import check_index
from boskage._sklearn.conventions import BaseEstimator, check_fitted

if TYPE_CHECKING:
    from typing_extensions import Self


class OpenEstimator(BaseEstimator):
    """Its attributes are its pickle, so their names are fixed, private ones too."""

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keeps a constructor's `locals()` as attributes, and notes which are `kwargs`."""
        others = arguments["kwargs"]
        named = {name: it for name, it in arguments.items() if name not in ("self", "kwargs", "__class__")}
        self.__dict__.update(others | named, _other_params=others)

    def _named_params(self) -> list[str]:
        """Those of its constructor, and of each that its `**kwargs` go on to."""
        names: list[str] = []
        for owner in type(self).__mro__:
            if "__init__" in vars(owner):
                arguments = list(inspect.signature(vars(owner)["__init__"]).parameters.values())[1:]
                names += [it.name for it in arguments if it.kind not in (it.VAR_KEYWORD, it.VAR_POSITIONAL)]
                if all(it.kind != it.VAR_KEYWORD for it in arguments) or OpenEstimator in owner.__bases__:
                    break
        return sorted(set(names))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, those that the signature does not name included."""
        return {name: getattr(self, name) for name in self._named_params()} | self._other_params

    def set_params(self, **params: Any) -> "Self":
        """Sets parameters, which need not be in the signature."""
        named = self._named_params()
        self.__dict__.update(params)
        others = {name: it for name, it in params.items() if name not in named}
        self._other_params: dict[str, Any] = self._other_params | others
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_Booster" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def _check_fitted(self) -> None:
        check_fitted(self, "_Booster")


class PairedScore:
    """Stands before scikit-learn's mixin, whose `score` pairs rows by position whatever their index."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of a classifier, or the R² of a regressor."""
        check_index(X, y=y, sample_weight=sample_weight)
        return float(super().score(X, y, sample_weight))  # type: ignore[misc]
