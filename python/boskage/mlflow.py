"""MLflow's autologging for `Classifier`, `Regressor` and `Ranker`."""

import copy
import time
from collections.abc import Callable
from typing import Any

from boskage import _native
from boskage._extras import require
from boskage._sklearn.estimator import Estimator

mlflow = require("mlflow", "boskage.mlflow")
_autologging = require("mlflow.utils.autologging_utils", "boskage.mlflow")

__all__ = ["autolog"]

_INTEGRATION = "boskage"


@_autologging.autologging_integration(_INTEGRATION)  # type: ignore[untyped-decorator]
def autolog(log_models: bool = True, disable: bool = False, silent: bool = False) -> None:
    """From now on, every `fit` is logged to the active run, or else to a run of its own.

    The run gets the parameters that the model was trained with, any `cv_score_`, the metrics of each round,
    the importances, and with `log_models` the estimator itself, as `model`. `disable` switches it off again,
    and `silent` hides MLflow's messages.
    """

    def fit_and_log(fit: Callable[..., Estimator], *args: Any, **kwargs: Any) -> Estimator:
        estimator = fit(*args, **kwargs)
        _log_results(estimator)
        if log_models:
            _log_model(estimator)
        return estimator

    _autologging.safe_patch(_INTEGRATION, Estimator, "_fit", fit_and_log, manage_run=True)


def _log_results(estimator: Estimator) -> None:
    booster, now = estimator.booster_, int(1000 * time.time())
    mlflow.log_params(booster.params)
    for metric, value in (estimator.cv_score_ or {}).items():
        mlflow.log_metric(_metric_name("cv", metric), value)
    mlflow.log_metric("best_rounds", booster.best_rounds)
    by_round = [
        mlflow.entities.Metric(_metric_name(name, metric), value, now, step)
        for name, metrics in booster.history.items()
        for metric, values in metrics.items()
        for step, value in enumerate(values)
    ]
    mlflow.MlflowClient().log_batch(mlflow.active_run().info.run_id, by_round)
    names = booster.feature_names or map(str, range(estimator.n_features_in_))
    mlflow.log_dict(
        dict(zip(names, estimator.feature_importances_.tolist(), strict=True)), "importances.json"
    )


def _metric_name(set_name: str, metric: str) -> str:
    """MLflow takes no @ in a name."""
    return f"{set_name}_{metric}".replace("@", "_at_")


def _log_model(estimator: Estimator) -> None:
    mlflow.sklearn.log_model(
        # Callbacks are needed only for training, and may not be picklable.
        copy.copy(estimator).set_params(callbacks=None),
        name="model",
        serialization_format="cloudpickle",
        pip_requirements=[f"boskage=={_native.VERSION}", "scikit-learn"],
    )
