"""A booster's parameters in the layout of XGBoost's `save_config`, where every value is text."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from boskage._compat.model import Model
from boskage._compat.plan import Plan
from boskage._errors import ParameterError
from boskage.xgboost._parameters import OBJECTIVES, PARAMETERS, UNSET
from boskage.xgboost._scores import base_scores

RELEASE = (3, 4, 1)

_GENERAL = "device fail_on_invalid_gpu_id n_jobs nthread random_state seed validate_parameters"
_OF_LEARNER = "booster disable_default_eval_metric multi_strategy objective"
_OF_DART = "normalize_type one_drop rate_drop sample_type skip_drop"
_OF_TREES = (
    "alpha colsample_bylevel colsample_bynode colsample_bytree eta gamma grow_policy interaction_constraints "
    "lambda learning_rate max_bin max_cat_threshold max_cat_to_onehot max_delta_step max_depth max_leaves "
    "min_child_weight min_split_loss monotone_constraints reg_alpha reg_lambda sampling_method subsample"
)
_GROUPS = {
    "pseudo_huber": "pseudo_huber_param",
    "quantile": "quantile_loss_param",
    "expectile": "expectile_loss_param",
    "poisson": "poisson_regression_param",
    "tweedie": "tweedie_regression_param",
    "aft": "aft_loss_param",
}
# They describe a model, and are not for another to train by.
_OF_MODEL = ("base_score", "boost_from_average", "num_target", "updater")


def write_config(model: Model, values: Mapping[str, Any], plan: Plan) -> str:
    # In the plan, these go by position, as they must here.
    constraints = {name: plan.params[name] for name in ("monotone_constraints", "interaction_constraints")}
    values = {**values, **constraints}
    sizes = {
        "base_score": base_scores(model),
        "num_feature": model.columns,
        "num_target": 1 if values["num_class"] > 1 else model.outputs,
    }
    trees = model.rounds * model.outputs * values["num_parallel_tree"]

    def section(names: str) -> dict[str, str]:
        return {name: _text(name, values[PARAMETERS.own_name(name)]) for name in names.split()}

    name = values["objective"]
    group, names = _group(name)
    learner = {
        "generic_param": {**section(_GENERAL), "rng_state": ""},
        "gradient_booster": {
            "name": "gbtree",
            "specified_updater": False,
            "updater": [],
            "dart_train_param": section(_OF_DART),
            "gbtree_model_param": {**section("num_parallel_tree"), "num_trees": str(trees)},
            "gbtree_train_param": section("process_type tree_method"),
            "tree_train_param": section(_OF_TREES),
        },
        "learner_model_param": {
            **section("boost_from_average num_class"),
            **{key: _text(key, value) for key, value in sizes.items()},
        },
        "learner_train_param": section(_OF_LEARNER),
        "metrics": [{"name": it.name} for it in plan.measures],
        "objective": {"name": name, group: section(names)},
    }
    return json.dumps({"learner": learner, "version": RELEASE})


def read_config(text: str) -> dict[str, Any]:
    """The parameters in what `write_config` or XGBoost wrote."""
    try:
        learner = json.loads(text)["learner"]
        metrics = [it["name"] if isinstance(it, dict) else it for it in learner.pop("metrics", [])]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ParameterError("this is not a configuration from save_config") from None
    pairs = [
        (name, value) for name, value in _leaves(learner) if name in PARAMETERS and name not in _OF_MODEL
    ]
    return {name: value for name, value in pairs if value != UNSET} | {"eval_metric": metrics}


def _group(objective: str) -> tuple[str, str]:
    """Where an objective's settings are, and their names."""
    names = " ".join(theirs for theirs, _ in OBJECTIVES[objective].settings)
    if objective.startswith("multi:"):
        return "softmax_multiclass_param", "num_class"
    if objective.startswith("rank:"):
        return "lambdarank_param", f"{names} ndcg_exp_gain"
    group = _GROUPS.get(OBJECTIVES[objective].engine)
    return (group, names) if group else ("reg_loss_param", "scale_pos_weight")


def _text(name: str, value: Any) -> str:
    if name == "monotone_constraints":
        return f"({','.join(map(str, value or ()))})"
    if isinstance(value, list | tuple):
        return json.dumps(value, separators=(",", ":")) if value else ""
    return "" if value is None else str(int(value) if isinstance(value, bool) else value).removesuffix(".0")


def _leaves(section: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in section.items():
        if isinstance(value, dict):
            yield from _leaves(value)
        elif isinstance(value, str):
            yield name, value
