"""Training with plain, fixed defaults."""

from collections.abc import Mapping
from typing import Any

from boskage import _native
from boskage._booster import Booster
from boskage._dataset import Dataset
from boskage._errors import DataError, ParameterError


def train(
    params: Mapping[str, Any],
    data: Dataset,
    rounds: int | None = None,
    *,
    evals: Mapping[str, Dataset] | None = None,
) -> Booster:
    """Trains a model.

    Parameters
    ----------
    params
        Parameters, by their own names or by XGBoost's or LightGBM's.
    data
        The rows to learn from.
    rounds
        The number of boosting rounds; the same as the parameter `n_estimators`.
    evals
        Datasets to measure after every round, by name. The results are in `Booster.history`.
    """
    evals = {} if evals is None else evals
    if not isinstance(params, Mapping):
        raise ParameterError(f"params must be a mapping from names to values, not {type(params).__name__}")
    if not isinstance(evals, Mapping) or not all(isinstance(it, Dataset) for it in (data, *evals.values())):
        raise DataError('data must be a Dataset, and evals a mapping such as {"valid": Dataset(X, y)}')
    params = _native.own_names(dict(params))
    if rounds is not None and params.setdefault("n_estimators", rounds) != rounds:
        raise ParameterError(
            f"rounds is {rounds!r}, but n_estimators is {params['n_estimators']!r}; keep one"
        )
    sets = [(str(name), dataset._native) for name, dataset in evals.items()]
    return Booster._wrap(_native.train(params, data._native, sets))
