"""Translates XGBoost's parameters into native ones that grow the same trees.

Here and in the rest of the layer, `values` has a value for every parameter, under its main name.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from boskage._compat.config import MetricSpec, TrainingConfig
from boskage._compat.parameters import choose, column_position, interaction_groups
from boskage._compat.rows import LabelledRows
from boskage._data.dataset import Dataset
from boskage._errors import DataError, DeviceError, ParameterError, warn
from boskage._training.train import train
from boskage.xgboost._parameters import OBJECTIVES, OLD_OBJECTIVES, PARAMETERS
from boskage.xgboost.config import get_config

_POISSON_MAX_DELTA_STEP = 0.7
_LINEAR_DEFAULTS = {"learning_rate": 0.5, "reg_lambda": 0.0}
_UPDATERS = (
    "grow_colmaker grow_histmaker grow_quantile_histmaker grow_gpu_hist grow_gpu_approx prune refresh sync "
    "shotgun coord_descent gpu_coord_descent"
)
_TREE_METHODS = ("auto", "hist", "approx", "exact", "gpu_hist", "gpu_exact")


class DataShape(NamedTuple):
    num_columns: int
    # The number of columns of labels.
    num_targets: int
    feature_weights: tuple[float, ...] = ()


def with_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """A value for every parameter, including the defaults that depend on other parameters."""
    values = PARAMETERS.with_defaults(get_config() | dict(given))
    if "objective" not in given and values["num_class"] > 1:
        values["objective"] = "multi:softmax"
    values["objective"] = OLD_OBJECTIVES.get(values["objective"], values["objective"])
    choose("objective", values["objective"], OBJECTIVES)
    if values["objective"] == "count:poisson" and "max_delta_step" not in given:
        values["max_delta_step"] = _POISSON_MAX_DELTA_STEP
    if values["booster"] == "gblinear":
        values |= {name: default for name, default in _LINEAR_DEFAULTS.items() if name not in given}
    return values


def updaters(values: Mapping[str, Any]) -> list[str]:
    names = [name.strip() for name in values["updater"].split(",") if name.strip()]
    for name in names:
        choose("updater", name, dict.fromkeys(_UPDATERS.split()))
    only_edits = bool(names) and set(names) <= {"prune", "refresh", "sync"}
    is_update = choose("process_type", values["process_type"], {"default": False, "update": True})
    if is_update != only_edits:
        raise ParameterError(
            f"process_type is {values['process_type']} and updater is {values['updater']!r}, but update goes "
            "with refresh and prune alone, and default with an updater that adds to the model"
        )
    return names


def to_training_config(
    values: Mapping[str, Any],
    feature_names: Sequence[str] | None,
    shape: DataShape,
    *,
    has_custom_objective: bool,
) -> TrainingConfig:
    objective = _objective(values)
    updaters(values)
    params = {
        **PARAMETERS.to_native(values),
        **_constraints(values, feature_names, shape.num_columns),
        **_row_sampling_and_dart(values),
        **_column_sampling(values, shape),
        # XGBoost splits one-hot below this number of categories, and Boskage up to it.
        "max_cat_to_onehot": max(values["max_cat_to_onehot"] - 1, 0),
        # XGBoost has none of these three regularisers.
        "min_child_samples": 1,
        "cat_smooth": 0.0,
        "cat_l2": 0.0,
        "unknown_category": "unlisted",
        "unseen_missing": "right",
        "n_jobs": max(values["nthread"], 0),
        "device": choose_device(values),
    }
    learning_rate = values["learning_rate"]
    if "classes" in objective and not has_custom_objective and values["booster"] != "gblinear":
        # XGBoost's softmax hessian is 2 p (1 - p), and the native one is K / (K - 1) p (1 - p). With
        # everything that depends on hessians rescaled by their ratio, the same trees grow.
        ratio = 2 * (objective["classes"] - 1) / objective["classes"]
        params |= {name: params[name] * ratio**-1 for name in ("reg_lambda", "min_child_weight")}
        params |= {name: params[name] * ratio for name in ("min_split_gain", "max_delta_step")}
        learning_rate /= ratio
    num_quantiles = len(objective.get("quantile_alpha", ()))
    return TrainingConfig(
        objective=objective,
        link="sorted" if num_quantiles > 1 else OBJECTIVES[values["objective"]].link,
        outputs=objective.get("classes", num_quantiles if num_quantiles > 1 else shape.num_targets),
        params=params,
        learning_rate=learning_rate,
        metrics=tuple(_metric(name, values) for name in _metric_names(values)),
        prepare_labels=_label_preparation(values),
        has_custom_objective=has_custom_objective,
        absent_is_missing=True,
        offset_replaces_intercept=True,
        default_penalties=PARAMETERS.default_penalties(values),
    )


def _objective(values: Mapping[str, Any]) -> dict[str, Any]:
    name, is_multiclass = values["objective"], values["objective"].startswith("multi:")
    if is_multiclass != (values["num_class"] > 1):
        raise ParameterError(
            f"num_class is {values['num_class']} and the objective is {name}; multi:softprob and "
            "multi:softmax need 2 or more classes, and no other objective takes num_class"
        )
    if name == "reg:expectileerror" and not values["expectile_alpha"]:
        raise ParameterError("reg:expectileerror needs expectile_alpha")
    if name == "reg:quantileerror" and not values["quantile_alpha"]:
        raise ParameterError("reg:quantileerror needs quantile_alpha")
    if name in ("reg:squarederror", "reg:gamma") and values["scale_pos_weight"] != 1:
        raise ParameterError(
            f"Boskage does not support scale_pos_weight with {name}; weight the rows instead"
        )
    objective = OBJECTIVES[name].to_native(values)
    if name.startswith("rank:") and _takes_all_pairs(values):
        objective["rank_top"] = 0
    return objective | ({"classes": values["num_class"]} if is_multiclass else {})


def _takes_all_pairs(values: Mapping[str, Any]) -> bool:
    return bool(
        choose("lambdarank_pair_method", values["lambdarank_pair_method"], {"topk": False, "mean": True})
    )


def _constraints(values: Mapping[str, Any], names: Sequence[str] | None, num_columns: int) -> dict[str, Any]:
    signs = values["monotone_constraints"]
    if isinstance(signs, dict):
        by_position = {
            column_position("monotone_constraints", column, names, num_columns): sign
            for column, sign in signs.items()
        }
        signs = [by_position.get(column, 0) for column in range(num_columns)]
    padding = [0] * (num_columns - len(signs))
    groups, ungrouped = interaction_groups(values["interaction_constraints"], names, num_columns)
    # In XGBoost, a column that is in no group interacts with no other.
    groups += [[column] for column in ungrouped]
    return {
        "monotone_constraints": [*signs, *padding] if any(signs) else None,
        "interaction_constraints": groups or None,
    }


def _row_sampling_and_dart(values: Mapping[str, Any]) -> dict[str, Any]:
    choose("booster", values["booster"], dict.fromkeys(("gbtree", "dart", "gblinear")))
    methods = {"uniform": "uniform", "gradient_based": "gradient"}
    method = choose("sampling_method", values["sampling_method"], methods)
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


def _column_sampling(values: Mapping[str, Any], shape: DataShape) -> dict[str, Any]:
    """Fractions that keep as many columns as XGBoost does.

    XGBoost rounds each count down, in float32, and Boskage rounds to the nearest.
    """
    fractions = {name: values[name] for name in ("colsample_bytree", "colsample_bylevel", "colsample_bynode")}
    available = shape.num_columns
    for name, fraction in fractions.items():
        if 0 < fraction < 1 and available:
            kept = max(int(np.float32(fraction) * np.float32(available)), 1)
            fractions[name] = kept / available
            available = kept
    is_sampled = min(fractions.values()) < 1
    return fractions | {
        "feature_weights": shape.feature_weights if is_sampled and shape.feature_weights else None
    }


# Devices


def choose_device(values: Mapping[str, Any]) -> str:
    """As in XGBoost, training falls back to the CPU if the GPU cannot be used. The model is the same."""
    choose("tree_method", values["tree_method"], dict.fromkeys(_TREE_METHODS))
    device: str = values["device"]
    uses_old_spelling = values["tree_method"].startswith("gpu_") or values["gpu_id"] >= 0
    if uses_old_spelling and ":" not in device:
        device = f"cuda:{max(values['gpu_id'], 0)}"
    failure = None if device == "cpu" else _why_unusable(device)
    if failure is None:
        return device
    if values["fail_on_invalid_gpu_id"]:
        raise DeviceError(failure)
    if values["verbosity"] > 0:
        warn(f"the CPU is used instead of {device}, and gives the same model: {failure}")
    return "cpu"


@cache
def _why_unusable(device: str) -> str | None:
    """Only starting a fit shows that the driver, the GPU and the kernel compiler all work."""
    try:
        train({"device": device, "verbose": 0}, Dataset([[0], [1]], [0, 1]), 0)
    except DeviceError as error:
        return str(error)
    return None


# Metrics


def is_ranking_metric(name: str) -> bool:
    return name.startswith(("ndcg", "map", "pre")) and name != "mape"


def _metric_names(values: Mapping[str, Any]) -> list[str]:
    if values["eval_metric"] or values["disable_default_eval_metric"]:
        return list(values["eval_metric"] or ())
    name = str(OBJECTIVES[values["objective"]].metric).format(**values)
    return [name.partition("@")[0] if is_ranking_metric(name) and _takes_all_pairs(values) else name]


def _metric(name: str, values: Mapping[str, Any]) -> MetricSpec:
    """Boskage knows XGBoost's names. A few metrics also take a setting from the parameters."""
    native_objective = OBJECTIVES[values["objective"]].native
    if name == "logloss" and native_objective not in ("logistic", "logistic_raw"):
        return MetricSpec(name, name, takes_any_predictions=True)
    if name == "mphe":
        return MetricSpec(name, f"mphe@{values['huber_slope']}")
    if name in ("quantile", "expectile") and native_objective != name:
        alphas = values[f"{name}_alpha"]
        if len(alphas) != 1:
            raise ParameterError(f"with another objective, the metric {name} needs a single {name}_alpha")
        return MetricSpec(name, f"{name}@{alphas[0]}")
    return MetricSpec(name, name)


# Labels


def _label_preparation(values: Mapping[str, Any]) -> Callable[[LabelledRows], LabelledRows]:
    if values["objective"] == "survival:aft":
        return _for_survival
    if values["objective"].startswith("rank:") and values["lambdarank_unbiased"]:
        return _for_unbiased_ranking
    if values["objective"].startswith("rank:") or any(map(is_ranking_metric, values["eval_metric"] or ())):
        return _for_ranking
    return _for_plain_labels


def _for_plain_labels(rows: LabelledRows) -> LabelledRows:
    return replace(with_row_weights(rows), lower_bound=None, upper_bound=None)


def _for_survival(rows: LabelledRows) -> LabelledRows:
    if rows.lower_bound is None or rows.upper_bound is None:
        raise DataError("survival:aft needs both label_lower_bound and label_upper_bound")
    return replace(with_row_weights(rows), label=None)


def _for_ranking(rows: LabelledRows) -> LabelledRows:
    """Rows without groups are a single query."""
    group_sizes = np.array([len(rows)]) if rows.group_sizes is None else rows.group_sizes
    return replace(_for_plain_labels(rows), group_sizes=group_sizes)


def _for_unbiased_ranking(rows: LabelledRows) -> LabelledRows:
    """Each query lists its rows in the order in which they were shown."""
    rows = _for_ranking(rows)
    assert rows.group_sizes is not None
    starts = np.cumsum(rows.group_sizes) - rows.group_sizes
    return replace(rows, position=np.arange(len(rows)) - starts[rows.query_ids()])


def with_row_weights(rows: LabelledRows) -> LabelledRows:
    """Where there are groups, XGBoost has a weight for each query. This repeats it for each row."""
    if rows.weight is None or rows.group_sizes is None:
        return rows
    if len(rows.weight) != len(rows.group_sizes):
        raise DataError(
            f"there are {len(rows.weight)} weights for {len(rows.group_sizes)} groups; give one for each"
        )
    return replace(rows, weight=np.repeat(rows.weight, rows.group_sizes))
