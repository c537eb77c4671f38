"""What the estimators need to know about objectives. The facts come from Rust's description of each."""

from typing import Any

from boskage import _native

_OBJECTIVES = _native.objectives()
_BY_NAME_OR_ALIAS = {name: facts for facts in _OBJECTIVES for name in facts["names"]}


def taken_by(estimator: str) -> list[str]:
    """The built-in objectives of a `"classifier"`, `"regressor"` or `"ranker"`."""
    names = [facts["names"][0] for facts in _OBJECTIVES if estimator in facts["estimators"]]
    return [name for name in names if name != "custom"]


def is_survival(objective: Any) -> bool:
    return _facts(objective)["is_survival"]


def has_probabilities(objective: Any) -> bool:
    return _facts(objective)["has_probabilities"]


def is_scored_by_loss(objective: Any) -> bool:
    return _facts(objective)["is_scored_by_loss"]


def _facts(objective: Any) -> "_native.ObjectiveFacts":
    """Anything but a known name, such as a function or `None`, counts as a custom objective."""
    is_known = isinstance(objective, str) and objective in _BY_NAME_OR_ALIAS
    return _BY_NAME_OR_ALIAS[objective if is_known else "custom"]
