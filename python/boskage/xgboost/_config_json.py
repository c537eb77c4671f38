"""A booster's parameters in the JSON of XGBoost's `save_config`, where every value is a string."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from boskage._compat.config import TrainingConfig
from boskage._compat.model import Model
from boskage._compat.parameters import scalar_to_text
from boskage._errors import ParameterError
from boskage.xgboost._base_score import base_scores
from boskage.xgboost._parameters import OBJECTIVES, PARAMETERS, UNSET, XGBOOST_VERSION

_TREE_TRAIN_PARAMS = (
    "alpha colsample_bylevel colsample_bynode colsample_bytree eta gamma grow_policy interaction_constraints "
    "lambda learning_rate max_bin max_cat_threshold max_cat_to_onehot max_delta_step max_depth max_leaves "
    "min_child_weight min_split_loss monotone_constraints reg_alpha reg_lambda sampling_method subsample"
)
_LINEAR_TRAIN_PARAMS = "alpha eta lambda learning_rate reg_alpha reg_lambda"
# By native objective, the key under which XGBoost lists its settings.
_OBJECTIVE_SECTIONS = {
    "pseudo_huber": "pseudo_huber_param",
    "quantile": "quantile_loss_param",
    "expectile": "expectile_loss_param",
    "poisson": "poisson_regression_param",
    "tweedie": "tweedie_regression_param",
    "aft": "aft_loss_param",
}
# These describe the model that was saved, and must not affect the training of another.
_NOT_LOADED = ("base_score", "boost_from_average", "num_target", "process_type", "updater")


def write_config(model: Model, values: Mapping[str, Any], config: TrainingConfig) -> str:
    # The user may have named the constrained columns, but the file needs their positions.
    constraints = {name: config.params[name] for name in ("monotone_constraints", "interaction_constraints")}
    values = {**values, **constraints}

    def section(names: str) -> dict[str, str]:
        return {name: _to_text(name, values[PARAMETERS.main_name(name)]) for name in names.split()}

    generic_params = "device fail_on_invalid_gpu_id n_jobs nthread random_state seed validate_parameters"
    objective_key, objective_params = _objective_section(values["objective"])
    num_trees = model.rounds * model.outputs * values["num_parallel_tree"]
    learner = {
        "generic_param": {**section(generic_params), "rng_state": ""},
        "gradient_booster": {
            "name": "gbtree",
            "specified_updater": False,
            "updater": [],
            "dart_train_param": section("normalize_type one_drop rate_drop sample_type skip_drop"),
            "gbtree_model_param": {**section("num_parallel_tree"), "num_trees": str(num_trees)},
            "gbtree_train_param": section("process_type tree_method"),
            "tree_train_param": section(_TREE_TRAIN_PARAMS),
        },
        "learner_model_param": {
            **section("boost_from_average num_class"),
            "base_score": _to_text("base_score", base_scores(model)),
            "num_feature": str(model.num_columns),
            "num_target": str(1 if values["num_class"] > 1 else model.outputs),
        },
        "learner_train_param": section("booster disable_default_eval_metric multi_strategy objective"),
        "metrics": [{"name": metric.name} for metric in config.metrics],
        "objective": {"name": values["objective"], objective_key: section(objective_params)},
    }
    if values["booster"] == "gblinear":
        updater = {
            "name": values["updater"] or "shotgun",
            "linear_train_param": section(_LINEAR_TRAIN_PARAMS),
        }
        learner["gradient_booster"] = {"name": "gblinear", "updater": updater}
    return json.dumps({"learner": learner, "version": XGBOOST_VERSION})


def read_config(text: str) -> dict[str, Any]:
    """The parameters in what `write_config` or XGBoost wrote."""
    try:
        learner = json.loads(text)["learner"]
        # Old releases list the metrics by name alone.
        metrics = [each["name"] if isinstance(each, dict) else each for each in learner.pop("metrics", [])]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ParameterError("this is not a configuration from save_config") from None
    params = {
        name: value
        for name, value in _all_strings(learner)
        if name in PARAMETERS and name not in _NOT_LOADED and value != UNSET
    }
    return params | {"eval_metric": metrics}


def _objective_section(objective: str) -> tuple[str, str]:
    """The key under which an objective's parameters are listed, and their names."""
    names = " ".join(OBJECTIVES[objective].settings)
    if objective.startswith("multi:"):
        return "softmax_multiclass_param", "num_class"
    if objective.startswith("rank:"):
        return "lambdarank_param", f"{names} ndcg_exp_gain lambdarank_pair_method lambdarank_unbiased"
    key = _OBJECTIVE_SECTIONS.get(OBJECTIVES[objective].native)
    return (key, names) if key else ("reg_loss_param", "scale_pos_weight")


def _to_text(name: str, value: Any) -> str:
    if name == "monotone_constraints":
        return f"({','.join(map(str, value or ()))})"
    if isinstance(value, list | tuple):
        return json.dumps(value, separators=(",", ":")) if value else ""
    return "" if value is None else scalar_to_text(value)


def _all_strings(section: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each string with its key, at any depth."""
    for name, value in section.items():
        if isinstance(value, dict):
            yield from _all_strings(value)
        elif isinstance(value, str):
            yield name, value
