"""From LightGBM's parameters to the engine's."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boskage._compat.columns import interaction_groups, ungrouped
from boskage._compat.parameters import choice
from boskage._compat.plan import Plan
from boskage._compat.rows import Rows
from boskage._errors import DataError, ParameterError
from boskage.lightgbm._metrics import measures
from boskage.lightgbm._parameters import OBJECTIVES, PARAMETERS, own_names

_SPELLINGS = {alias: name for name, it in OBJECTIVES.items() for alias in (name, *it.aliases.split())}
_IN_ANY_CASE = ("objective", "boosting", "data_sample_strategy", "device_type", "monotone_constraints_method")
_SEEDS = ("bagging_seed", "feature_fraction_seed", "drop_seed", "objective_seed", "extra_seed")
# These are in the unit of the rows' weights.
_OF_WEIGHTS = ("reg_lambda", "reg_alpha", "min_child_weight", "min_split_gain")


def read_params(given: Mapping[str, Any]) -> dict[str, Any]:
    """A value for every parameter, with the objective under its own name."""
    named = own_names(given)
    values = PARAMETERS.read(named | {"objective": "custom"} if callable(named.get("objective")) else named)
    values |= {name: values[name].lower() for name in _IN_ANY_CASE}
    values["objective"] = choice("objective", values["objective"], _SPELLINGS)
    return values


def make_plan(values: Mapping[str, Any], rows: Rows, names: Sequence[str]) -> Plan:
    name, objective = values["objective"], OBJECTIVES[values["objective"]]
    settings = _objective_settings(values)
    params = {
        **PARAMETERS.for_engine(values),
        **_constraints(values, names),
        **_sampling(values),
        **_machine(values),
        "grow_policy": "lossguide",
        "max_depth": max(values["max_depth"], 0),
        "max_delta_step": max(values["max_delta_step"], 0.0),
        # LightGBM counts a bin for the missing values too.
        "max_cat_to_onehot": max(values["max_cat_to_onehot"] - 1, 0),
        "ndcg_exp_gain": _is_exponential(values["label_gain"]),
        "unknown_category": "missing",
        "unseen_missing": "zero",
    }
    if not values["learning_rate"] > 0:
        raise ParameterError(f"learning_rate is {values['learning_rate']}, but must be above 0")
    if rows.features.categorical and values["min_data_per_group"] not in (100, 1):
        raise ParameterError(
            f"min_data_per_group is {values['min_data_per_group']}, but Boskage does not pool "
            "categories; leave it out, and use cat_smooth or min_data_in_leaf"
        )
    if values["linear_tree"]:
        params |= {"linear_lambda": values["linear_lambda"], "linear_extrapolation": math.inf}
    if name == "binary" and values["is_unbalance"]:
        settings["scale_pos_weight"] = ratio = _negatives_per_positive(rows)
        # LightGBM raises the weight of the rarer class, where the engine can only scale the positive one.
        params |= {it: params[it] * min(ratio, 1) for it in _OF_WEIGHTS}
    return Plan(
        objective=settings,
        link=objective.link,
        outputs=values["num_class"],
        params=params,
        rate=values["learning_rate"],
        measures=measures(values),
        prepare=_with_signs if name == "binary" else _grading(values),
        is_custom=name == "custom",
        absent_is_missing=False,
        offset_replaces_intercept=False,
        default_penalties=PARAMETERS.default_penalties(values),
    )


def find_intercepts(values: Mapping[str, Any], plan: Plan, rows: Rows) -> list[float]:
    if plan.is_custom or rows.offset is not None or not values["boost_from_average"]:
        return [0.0] * plan.outputs
    return plan.best_intercepts(rows, scale_pos_weight=None)


def _objective_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    name, objective, classes = values["objective"], OBJECTIVES[values["objective"]], values["num_class"]
    settings = {"objective": objective.engine} | {ours: values[theirs] for theirs, ours in objective.settings}
    if name != "custom" and name.startswith("multiclass") != (classes > 1):
        raise ParameterError(
            f"num_class is {classes} and the objective is {name}; multiclass and multiclassova need 2 or "
            "more classes, and no other takes any"
        )
    reweightings = values["is_unbalance"] + (values["scale_pos_weight"] != 1)
    if name == "binary" and reweightings > 1:
        raise ParameterError("is_unbalance and scale_pos_weight both weigh the classes; keep one")
    if name == "multiclassova" and reweightings:
        raise ParameterError(
            "Boskage lacks is_unbalance and scale_pos_weight under multiclassova; use weights"
        )
    if name.startswith("multiclass"):
        settings["classes"] = classes
    return settings | ({"mape_floor": 1.0} if name == "mape" else {})


def _constraints(values: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    given = values["interaction_constraints"]
    # As text, a single group has no outer brackets.
    given = (given,) if given and all(isinstance(it, int) for it in given) else given
    groups, signs = interaction_groups(given, names, len(names)), values["monotone_constraints"]
    if unused := ungrouped(groups, len(names)):
        raise ParameterError(
            f"interaction_constraints leaves out {names[unused[0]]}, which LightGBM would then never use; "
            "drop that column, or put it in a group"
        )
    return {"monotone_constraints": list(signs) or None, "interaction_constraints": groups or None}


def _sampling(values: Mapping[str, Any]) -> dict[str, Any]:
    boosting = choice(
        "boosting", values["boosting"], {"gbdt": "", "gbrt": "", "dart": "dart", "goss": "goss"}
    )
    strategy = choice("data_sample_strategy", values["data_sample_strategy"], {"bagging": "", "goss": "goss"})
    seed = 0
    for name in (*_SEEDS, "seed"):
        seed = (seed * 1_000_003 + values[name]) % 2**64
    params: dict[str, Any] = {"subsample": 1.0, "random_state": seed}
    if values["bagging_freq"] > 0 and values["bagging_fraction"] != 1:
        params |= {"subsample": values["bagging_fraction"], "subsample_freq": values["bagging_freq"]}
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


def _machine(values: Mapping[str, Any]) -> dict[str, Any]:
    gpu = f"cuda:{max(values['gpu_device_id'], 0)}"
    device = choice("device_type", values["device_type"], {"cpu": "cpu", "gpu": gpu, "cuda": gpu})
    return {"device": device, "n_jobs": max(values["num_threads"], 0)}


def _is_exponential(gains: Sequence[float]) -> bool:
    return all(gain == 2**grade - 1 for grade, gain in enumerate(gains))


def _grading(values: Mapping[str, Any]) -> Callable[[Rows], Rows]:
    """The engine's gains are exponential or linear. For any others, it gets each gain as a linear grade."""
    gains = values["label_gain"]
    if _is_exponential(gains) or list(gains) == list(range(len(gains))):
        return _as_they_are
    if values["objective"] != "lambdarank" or gains[0] < 0 or (np.diff(gains) <= 0).any():
        raise ParameterError(
            "label_gain must rise from 0 or more; and except under lambdarank, it must be 0, 1, 3, 7 and so "
            "on, or 0, 1, 2, 3 and so on"
        )
    if gains[0] > 0 and any(it.name.startswith("map@") for it in measures(values)):
        raise ParameterError(f"label_gain starts at {gains[0]}, but under the metric map it must start at 0")
    return _WithGains(tuple(gains))


@dataclass(frozen=True)
class _WithGains:
    gains: tuple[float, ...]

    def __call__(self, rows: Rows) -> Rows:
        if rows.label is None or not np.isin(rows.label, np.arange(len(self.gains))).all():
            raise DataError(
                f"label_gain is for the labels 0 to {len(self.gains) - 1}, but the rows have others"
            )
        return replace(rows, label=np.array(self.gains, np.float64)[rows.label.astype(np.intp)])


def _negatives_per_positive(rows: Rows) -> float:
    positives = int(np.count_nonzero(np.asarray(_with_signs(rows).label)))
    return (len(rows) - positives) / positives if 0 < positives < len(rows) else 1.0


def _as_they_are(rows: Rows) -> Rows:
    return rows


def _with_signs(rows: Rows) -> Rows:
    """Any label above 0 is the positive class."""
    if rows.label is None or np.isnan(rows.label).any():
        raise DataError("every row needs a label")
    return replace(rows, label=(rows.label > 0).astype(np.float32))
