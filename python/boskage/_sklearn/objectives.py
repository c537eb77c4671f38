"""What the estimators need to know about each objective. The facts come from Rust."""

from typing import Any

from boskage import _native

_FACTS = _native.objectives()


def taken_by(estimator: str) -> list[str]:
    """The built-in objectives of a `"classifier"`, `"regressor"` or `"ranker"`."""
    names = [facts["names"][0] for facts in _FACTS if estimator in facts["estimators"]]
    return [name for name in names if name != "custom"]


def is_survival(objective: Any) -> bool:
    return any(facts["is_survival"] for facts in _named(objective))


def has_probabilities(objective: Any) -> bool:
    return all(facts["has_probabilities"] for facts in _named(objective))


def is_scored_by_loss(objective: Any) -> bool:
    return any(facts["is_scored_by_loss"] for facts in _named(objective))


def _named(objective: Any) -> "list[_native.ObjectiveFacts]":
    """The facts of the objective with this name or alias. A function or an unknown name has none."""
    return [facts for facts in _FACTS if isinstance(objective, str) and objective in facts["names"]]
