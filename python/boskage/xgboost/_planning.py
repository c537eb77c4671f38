"""From XGBoost's parameters to the engine's."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from boskage._compat import chances
from boskage._compat.columns import interaction_groups, position, ungrouped
from boskage._compat.parameters import choice
from boskage._compat.plan import Measure, Plan
from boskage._compat.rows import Rows
from boskage._data.dataset import Dataset
from boskage._errors import DataError, DeviceError, ParameterError, warn
from boskage._training.train import train
from boskage.xgboost._parameters import OBJECTIVES, OLD_OBJECTIVES, PARAMETERS, Objective
from boskage.xgboost._scores import to_base_score, to_intercept
from boskage.xgboost.config import get_config

_POISSON_STEP = 0.7
_TREE_METHODS = ("auto", "hist", "approx", "exact", "gpu_hist", "gpu_exact")
# The power of the softmax factor that each parameter is multiplied by.
_SOFTMAX_SCALED = {"reg_lambda": -1, "min_child_weight": -1, "min_split_gain": 1, "max_delta_step": 1}


def read_params(given: Mapping[str, Any]) -> dict[str, Any]:
    """A value for every parameter, with the defaults that depend on others."""
    values = PARAMETERS.read(get_config() | dict(given))
    implied = "multi:softmax" if "objective" not in given and values["num_class"] > 1 else values["objective"]
    values["objective"] = OLD_OBJECTIVES.get(implied, implied)
    choice("objective", values["objective"], OBJECTIVES)
    if values["objective"] == "count:poisson" and "max_delta_step" not in given:
        values["max_delta_step"] = _POISSON_STEP
    return values


def make_plan(
    values: dict[str, Any], names: Sequence[str] | None, shape: tuple[int, int], *, is_custom: bool
) -> Plan:
    """The `shape` is the number of columns, and that of the labels' columns."""
    (columns, targets), objective = shape, OBJECTIVES[values["objective"]]
    settings = _objective_settings(values, objective)
    levels = len(settings.get("quantile_alpha", [0]))
    params = {
        **PARAMETERS.for_engine(values),
        **_constraints(values, names, columns),
        **_sampling(values),
        **_column_shares(values, columns),
        "max_cat_to_onehot": max(values["max_cat_to_onehot"] - 1, 0),
        "min_child_samples": 1,
        "cat_smooth": 0.0,
        "cat_l2": 0.0,
        "unknown_category": "unlisted",
        "unseen_missing": "right",
        "n_jobs": max(values["nthread"], 0),
        "device": device(values),
    }
    rate = values["learning_rate"]
    if "classes" in settings and not is_custom:
        # XGBoost's hessians are the engine's times this. In the engine's unit, the same trees grow.
        factor = 2 * (settings["classes"] - 1) / settings["classes"]
        params |= {name: params[name] * factor**power for name, power in _SOFTMAX_SCALED.items()}
        rate /= factor
    return Plan(
        objective=settings,
        link="sorted" if levels > 1 else objective.link,
        outputs=settings.get("classes", levels if levels > 1 else targets),
        params=params,
        rate=rate,
        measures=tuple(_measure(name, values, objective) for name in _metric_names(values, objective)),
        prepare=_with_bounds if objective.engine == "aft" else _ranked if _ranks(values) else _with_labels,
        is_custom=is_custom,
        absent_is_missing=True,
        offset_replaces_intercept=True,
        default_penalties=PARAMETERS.default_penalties(values),
    )


def find_intercepts(values: Mapping[str, Any], plan: Plan, rows: Rows | None) -> list[float]:
    """They are fitted to the `rows`, unless the parameters rule that out."""
    scores = list(values["base_score"])
    if not scores and rows is not None and values["boost_from_average"] and not plan.is_custom:
        best = plan.best_intercepts(rows)
        centre = math.fsum(best) / len(best) if "classes" in plan.objective else 0
        scores = [to_base_score(it - centre, plan.link) for it in best]
        if plan.objective["objective"] == "squared_log_error":
            # The engine's own margins are logarithms there, and XGBoost's are not.
            scores = [to_base_score(it, "exp") - 1 for it in best]
    if len(scores) not in (0, 1, plan.outputs):
        raise ParameterError(f"base_score has {len(scores)} values, but the model has {plan.outputs} outputs")
    intercepts = [to_intercept(score, plan.link) for score in scores or [0.5]]
    return intercepts * (plan.outputs // len(intercepts))


def _objective_settings(values: Mapping[str, Any], objective: Objective) -> dict[str, Any]:
    name = values["objective"]
    settings = {"objective": objective.engine} | {ours: values[theirs] for theirs, ours in objective.settings}
    if name.startswith("multi:") != (values["num_class"] > 1):
        raise ParameterError(
            f"num_class is {values['num_class']} and the objective is {name}; multi:softprob and "
            "multi:softmax need 2 or more classes, and no other takes any"
        )
    if name.startswith("multi:"):
        settings["classes"] = values["num_class"]
    if name == "reg:expectileerror" and len(values["expectile_alpha"]) != 1:
        raise ParameterError("expectile_alpha must be one level here; train a model for each")
    if name == "reg:quantileerror" and not values["quantile_alpha"]:
        raise ParameterError("reg:quantileerror needs its levels, as quantile_alpha")
    if name in ("reg:squarederror", "reg:gamma") and values["scale_pos_weight"] != 1:
        raise ParameterError(f"Boskage lacks scale_pos_weight under {name}; give the rows weights instead")
    return settings


def _constraints(values: Mapping[str, Any], names: Sequence[str] | None, columns: int) -> dict[str, Any]:
    signs = values["monotone_constraints"]
    if isinstance(signs, dict):
        listed = {position("monotone_constraints", key, names, columns): sign for key, sign in signs.items()}
        signs = [listed.get(at, 0) for at in range(columns)]
    groups = interaction_groups(values["interaction_constraints"], names, columns)
    # In XGBoost, a column that is in no group interacts with nothing.
    alone = [[at] for at in ungrouped(groups, columns)]
    return {
        "monotone_constraints": [*signs, *[0] * (columns - len(signs))] if any(signs) else None,
        "interaction_constraints": groups + alone or None,
    }


def _sampling(values: Mapping[str, Any]) -> dict[str, Any]:
    choice("booster", values["booster"], {"gbtree": None, "dart": None})
    method = choice(
        "sampling_method", values["sampling_method"], {"uniform": "uniform", "gradient_based": "gradient"}
    )
    params: dict[str, Any] = {
        "sampling_method": method if values["subsample"] < 1 else "uniform",
        "random_state": values["seed"] % 2**64,
    }
    if values["rate_drop"] or values["one_drop"]:
        params |= {
            "boosting": "dart",
            "drop_rate": values["rate_drop"],
            "skip_drop": values["skip_drop"],
            "one_drop": values["one_drop"],
            "max_drop": 0,
            "drop_sampling": values["sample_type"],
            "drop_normalization": values["normalize_type"],
        }
    return params


def _column_shares(values: Mapping[str, Any], columns: int) -> dict[str, float]:
    """XGBoost rounds each number of columns down, in single precision, and the engine to the nearest."""
    shares = {name: values[name] for name in ("colsample_bytree", "colsample_bylevel", "colsample_bynode")}
    for name, share in shares.items():
        if 0 < share < 1 and columns:
            kept = max(int(np.float32(share) * np.float32(columns)), 1)
            shares[name], columns = kept / columns, kept
    return shares


def device(values: Mapping[str, Any]) -> str:
    """As in XGBoost, the CPU stands in for a GPU that is not there. The model is the same."""
    choice("tree_method", values["tree_method"], dict.fromkeys(_TREE_METHODS))
    name = values["device"].replace("gpu", "cuda")
    is_asked_otherwise = values["tree_method"].startswith("gpu_") or values["gpu_id"] >= 0
    if is_asked_otherwise and ":" not in name:
        name = f"cuda:{max(values['gpu_id'], 0)}"
    fault = None if name == "cpu" else _fault_of(name)
    if fault and values["fail_on_invalid_gpu_id"]:
        raise DeviceError(fault)
    if fault and values["verbosity"] > 0:
        warn(f"the CPU is used instead of {name}, and gives the same model: {fault}")
    return "cpu" if fault else str(name)


@cache
def _fault_of(device: str) -> str | None:
    try:
        train({"device": device, "verbose": 0}, Dataset([[0], [1]], [0, 1]), 0)
    except DeviceError as error:
        return str(error)
    return None


def _metric_names(values: Mapping[str, Any], objective: Objective) -> list[str]:
    if values["eval_metric"] or values["disable_default_eval_metric"]:
        return list(values["eval_metric"] or ())
    return [objective.metric.format(**values)]


def _measure(name: str, values: Mapping[str, Any], objective: Objective) -> Measure:
    if name == "logloss" and objective.engine not in ("logistic", "logistic_raw"):
        return Measure(name, chances.log_loss)
    if name == "mphe":
        return Measure(name, f"mphe@{values['huber_slope']}")
    if name in ("quantile", "expectile") and objective.engine != name:
        if len(levels := values[f"{name}_alpha"]) != 1:
            raise ParameterError(
                f"under another objective, the metric {name} needs one level as {name}_alpha"
            )
        return Measure(name, f"{name}@{levels[0]}")
    return Measure(name, name)


def _ranks(values: Mapping[str, Any]) -> bool:
    names = [values["objective"], *(values["eval_metric"] or ())]
    return any(name.startswith(("rank:", "ndcg", "map", "pre")) and name != "mape" for name in names)


def _with_labels(rows: Rows) -> Rows:
    return replace(_with_row_weights(rows), lower=None, upper=None)


def _with_bounds(rows: Rows) -> Rows:
    if rows.lower is None or rows.upper is None:
        raise DataError("survival:aft needs both label_lower_bound and label_upper_bound")
    return replace(_with_row_weights(rows), label=None)


def _ranked(rows: Rows) -> Rows:
    """Rows without groups are one query."""
    return replace(_with_labels(rows), sizes=np.array([len(rows)]) if rows.sizes is None else rows.sizes)


def _with_row_weights(rows: Rows) -> Rows:
    """With groups, a weight belongs to a whole query."""
    if rows.weight is None or rows.sizes is None:
        return rows
    if len(rows.weight) != len(rows.sizes):
        raise DataError(
            f"there are {len(rows.weight)} weights for {len(rows.sizes)} groups; give one to each"
        )
    return replace(rows, weight=np.repeat(rows.weight, rows.sizes))
