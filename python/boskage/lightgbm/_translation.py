"""Translates LightGBM's parameters into native ones that grow the same trees.

Here and in the rest of the layer, `values` has a value for every parameter, under its main name.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boskage._compat.config import TrainingConfig
from boskage._compat.parameters import choose, interaction_groups
from boskage._compat.rows import LabelledRows
from boskage._distributed.team import team
from boskage._errors import DataError, ParameterError
from boskage.lightgbm._binning import binning_params, forced_splits
from boskage.lightgbm._metrics import to_metric_specs
from boskage.lightgbm._parameters import OBJECTIVE_NAMES, OBJECTIVES, PARAMETERS, by_main_name

_CASE_INSENSITIVE = (
    "objective",
    "boosting",
    "data_sample_strategy",
    "device_type",
    "monotone_constraints_method",
)
_SEEDS = ("bagging_seed", "feature_fraction_seed", "drop_seed", "objective_seed", "extra_seed", "seed")
# To grow the same trees after all weights are multiplied by a factor, multiply these by it too.
_SCALE_WITH_WEIGHTS = ("reg_lambda", "reg_alpha", "min_child_weight", "min_split_gain")
# To grow the same trees on margins that are multiplied by `sigmoid`, multiply these by that power of it.
_SIGMOID_POWERS = {
    "reg_lambda": -2,
    "cat_l2": -2,
    "min_child_weight": -2,
    "reg_alpha": -1,
    "max_delta_step": 1,
}
_BOOSTINGS = {
    "gbdt": "gbdt",
    "gbrt": "gbdt",
    "dart": "dart",
    "goss": "goss",
    "rf": "rf",
    "random_forest": "rf",
}
_ROOTED_OBJECTIVES = ("regression", "regression_l1", "fair", "quantile", "mape")


def with_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """A value for every parameter. The objective has its main name, which for a function is `custom`."""
    named = by_main_name(given)
    if callable(named.get("objective")):
        named["objective"] = "custom"
    values = PARAMETERS.with_defaults(named)
    values |= {name: values[name].lower() for name in _CASE_INSENSITIVE}
    values["objective"] = choose("objective", values["objective"], OBJECTIVE_NAMES)
    values["boosting"] = choose("boosting", values["boosting"], _BOOSTINGS)
    if values["objective"] not in ("binary", "multiclassova", "lambdarank"):
        values["sigmoid"] = 1.0
    return values


def to_training_config(
    values: Mapping[str, Any], rows: LabelledRows, feature_names: Sequence[str]
) -> TrainingConfig:
    name, objective = values["objective"], _objective(values)
    params = {
        **PARAMETERS.to_native(values),
        **_constraints(values, feature_names),
        **_gain_penalties(values),
        **binning_params(values),
        **_row_sampling_and_dart(values, rows),
        **_device_and_threads(values),
        "grow_policy": "lossguide",
        "max_depth": max(values["max_depth"], 0),
        "max_delta_step": max(values["max_delta_step"], 0.0),
        # LightGBM's limit counts a bin for the missing values too.
        "max_cat_to_onehot": max(values["max_cat_to_onehot"] - 1, 0),
        "ndcg_exp_gain": _is_exponential(values["label_gain"]),
        "unknown_category": "missing",
        "unseen_missing": "zero",
        "forced_splits": forced_splits(values["forcedsplits_filename"]),
    }
    for parameter in ("learning_rate", "sigmoid"):
        if not values[parameter] > 0:
            raise ParameterError(f"{parameter} is {values[parameter]}, but must be above 0")
    params |= {name: params[name] * values["sigmoid"] ** power for name, power in _SIGMOID_POWERS.items()}
    if name in ("poisson", "tweedie"):
        # Their hessians span orders of magnitude, so LightGBM's estimate of the rows is far from their count.
        params |= {"min_child_estimated_samples": params["min_child_samples"], "min_child_samples": 1}
    is_forest = values["boosting"] == "rf"
    if is_forest:
        _check_forest(values, rows)
    if _bags_by_class(values):
        objective |= {name: values[name] for name in ("pos_bagging_fraction", "neg_bagging_fraction")}
    if values["linear_tree"]:
        params |= {"linear_lambda": values["linear_lambda"], "linear_extrapolation": math.inf}
    if name == "binary" and values["is_unbalance"]:
        objective["scale_pos_weight"] = ratio = _negatives_per_positive(rows)
        # LightGBM raises the weight of the rarer class, and Boskage can only scale that of the positive one.
        # If negatives are rarer, all our weights are therefore `ratio` times LightGBM's.
        params |= {penalty: params[penalty] * min(ratio, 1) for penalty in _SCALE_WITH_WEIGHTS}
    return TrainingConfig(
        objective=objective,
        link="signed_square" if values["reg_sqrt"] and name in _ROOTED_OBJECTIVES else OBJECTIVES[name].link,
        outputs=values["num_class"],
        params=params,
        learning_rate=1.0 if is_forest else values["learning_rate"],
        metrics=to_metric_specs(values),
        prepare_labels=_label_preparation(values),
        has_custom_objective=name == "custom",
        absent_is_missing=False,
        offset_replaces_intercept=False,
        default_penalties=PARAMETERS.default_penalties(values),
        averages_rounds=is_forest,
        sigmoid=values["sigmoid"],
    )


def find_intercepts(values: Mapping[str, Any], config: TrainingConfig, rows: LabelledRows) -> list[float]:
    if config.has_custom_objective or rows.offset is not None or not values["boost_from_average"]:
        return [0.0] * config.outputs
    # LightGBM's intercept ignores the weights of the classes.
    return config.best_intercepts(rows, scale_pos_weight=None)


def _objective(values: Mapping[str, Any]) -> dict[str, Any]:
    name, num_class = values["objective"], values["num_class"]
    is_multiclass = name.startswith("multiclass")
    if name != "custom" and is_multiclass != (num_class > 1):
        raise ParameterError(
            f"num_class is {num_class} and the objective is {name}; multiclass and multiclassova need 2 or "
            "more classes, and no other objective takes num_class"
        )
    is_unbalance, scales_positives = values["is_unbalance"], values["scale_pos_weight"] != 1
    if name == "binary" and is_unbalance and scales_positives:
        raise ParameterError("is_unbalance and scale_pos_weight both weight the classes; keep one")
    if name == "multiclassova" and (is_unbalance or scales_positives):
        raise ParameterError(
            "Boskage does not support is_unbalance or scale_pos_weight with multiclassova; weight the rows"
        )
    objective = OBJECTIVES[name].to_native(values)
    if is_multiclass:
        objective["classes"] = num_class
    if name == "mape":
        # LightGBM divides by max(|label|, 1).
        objective["mape_floor"] = 1.0
    return objective


def _constraints(values: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    given = values["interaction_constraints"]
    # As a string, a single group has no outer brackets.
    if given and all(isinstance(column, int) for column in given):
        given = (given,)
    groups, ungrouped = interaction_groups(given, names, len(names))
    params = {"interaction_constraints": groups or None, "ignored_features": ungrouped or None}
    if signs := list(values["monotone_constraints"]):
        params["monotone_constraints"] = signs
        params |= {name: values[name] for name in ("monotone_constraints_method", "monotone_penalty")}
    return params


def _gain_penalties(values: Mapping[str, Any]) -> dict[str, Any]:
    costs = ("cegb_penalty_split", "cegb_penalty_feature_coupled", "cegb_penalty_feature_lazy")
    params = {name: values[name] for name in costs if values[name]}
    if params:
        params["cegb_tradeoff"] = values["cegb_tradeoff"]
    return params | {"feature_contri": values["feature_contri"] or None}


def _check_forest(values: Mapping[str, Any], rows: LabelledRows) -> None:
    bags = values["bagging_freq"] > 0 and values["bagging_fraction"] < 1
    if not (bags or values["feature_fraction"] < 1 or values["data_sample_strategy"] == "goss"):
        raise ParameterError(
            "the trees of rf would all be alike; set bagging_freq and bagging_fraction, or feature_fraction"
        )
    if values["objective"] == "custom" or rows.offset is not None:
        raise ParameterError("rf averages whole models, so it takes no custom objective and no init_score")


def _bags_by_class(values: Mapping[str, Any]) -> bool:
    fractions = values["pos_bagging_fraction"], values["neg_bagging_fraction"]
    uses_goss = "goss" in (values["boosting"], values["data_sample_strategy"])
    return (
        values["objective"] == "binary"
        and values["bagging_freq"] > 0
        and min(fractions) < 1
        and not uses_goss
    )


def _row_sampling_and_dart(values: Mapping[str, Any], rows: LabelledRows) -> dict[str, Any]:
    boosting, strategy = values["boosting"], values["data_sample_strategy"]
    choose("data_sample_strategy", strategy, dict.fromkeys(("bagging", "goss")))
    # Boskage has one seed, which is a polynomial hash of LightGBM's six.
    seed = 0
    for name in _SEEDS:
        seed = (seed * 1_000_003 + values[name]) % 2**64
    params: dict[str, Any] = {"subsample": 1.0, "random_state": seed}
    if _bags_by_class(values):
        # The fractions of the classes take the place of `bagging_fraction`.
        params["subsample_freq"] = values["bagging_freq"]
    elif values["bagging_freq"] > 0 and values["bagging_fraction"] != 1:
        params |= {"subsample": values["bagging_fraction"], "subsample_freq": values["bagging_freq"]}
        has_queries = rows.group_sizes is not None and values["objective"] != "custom"
        params["bagging_by_query"] = values["bagging_by_query"] and has_queries
    if "goss" in (boosting, strategy):
        params |= {
            "sampling_method": "goss",
            "top_rate": values["top_rate"],
            "other_rate": values["other_rate"],
        }
    if boosting == "dart":
        params |= {
            "boosting": "dart",
            "drop_rate": values["drop_rate"],
            "skip_drop": values["skip_drop"],
            "max_drop": max(values["max_drop"], 0),
            "drop_sampling": "uniform" if values["uniform_drop"] else "weighted",
            "drop_normalization": "tree" if values["xgboost_dart_mode"] else "even",
        }
    return params


def _device_and_threads(values: Mapping[str, Any]) -> dict[str, Any]:
    number = max(values["gpu_device_id"], 0)
    device = choose(
        "device_type", values["device_type"], {"cpu": "cpu", "gpu": f"gpu:{number}", "cuda": f"cuda:{number}"}
    )
    return {"device": device, "n_jobs": max(values["num_threads"], 0)}


# Labels


def _label_preparation(values: Mapping[str, Any]) -> Callable[[LabelledRows], LabelledRows]:
    if values["objective"] == "binary":
        return _binarize_labels
    # Native NDCG gains are 2^label - 1, or the label. For any others, each label is replaced by its gain.
    gains = values["label_gain"]
    if _is_exponential(gains) or list(gains) == list(range(len(gains))):
        return _keep_labels
    if values["objective"] != "lambdarank" or gains[0] < 0 or (np.diff(gains) <= 0).any():
        raise ParameterError(
            "label_gain must increase from 0 or more; and except with lambdarank, it must be 0, 1, 3, 7 and "
            "so on, or 0, 1, 2, 3 and so on"
        )
    if gains[0] > 0 and any(metric.name.startswith("map@") for metric in to_metric_specs(values)):
        raise ParameterError(f"label_gain starts at {gains[0]}, but with the metric map it must start at 0")
    return _LabelsToGains(tuple(gains))


def _is_exponential(gains: Sequence[float]) -> bool:
    return all(gain == 2**relevance - 1 for relevance, gain in enumerate(gains))


def _keep_labels(rows: LabelledRows) -> LabelledRows:
    return rows


def _binarize_labels(rows: LabelledRows) -> LabelledRows:
    """Any label above 0 is the positive class."""
    if rows.label is None or np.isnan(rows.label).any():
        raise DataError("every row needs a label")
    return replace(rows, label=(rows.label > 0).astype(np.float32))


@dataclass(frozen=True)
class _LabelsToGains:
    """It is not a closure, so that configs with equal gains compare equal."""

    gains: tuple[float, ...]

    def __call__(self, rows: LabelledRows) -> LabelledRows:
        if rows.label is None or not np.isin(rows.label, np.arange(len(self.gains))).all():
            raise DataError(
                f"label_gain is for the labels 0 to {len(self.gains) - 1}, but the rows have others"
            )
        return replace(rows, label=np.array(self.gains, np.float64)[rows.label.astype(np.intp)])


def _negatives_per_positive(rows: LabelledRows) -> float:
    positives = sum(team().gather(int(np.count_nonzero(np.asarray(_binarize_labels(rows).label)))))
    negatives = sum(team().gather(len(rows))) - positives
    return negatives / positives if negatives and positives else 1.0
