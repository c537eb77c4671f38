"""The estimators' constructor. Written by scripts/generate.py from the table of parameters."""

from typing import Any

from boskage._estimator_base import BaseEstimator, taking_peer_names

NAMES = (
    "objective",
    "metric",
    "n_estimators",
    "learning_rate",
    "base_score",
    "classes",
    "scale_pos_weight",
    "class_weight",
    "grow_policy",
    "max_depth",
    "max_leaves",
    "min_child_weight",
    "min_child_samples",
    "min_split_gain",
    "reg_lambda",
    "reg_alpha",
    "max_delta_step",
    "monotone_constraints",
    "interaction_constraints",
    "subsample",
    "colsample_bytree",
    "colsample_bylevel",
    "colsample_bynode",
    "random_state",
    "max_cat_to_onehot",
    "max_cat_threshold",
    "cat_smooth",
    "cat_l2",
    "unknown_category",
    "max_bin",
    "histogram_precision",
    "device",
    "n_jobs",
    "verbose",
)


class Parameters(BaseEstimator):
    @taking_peer_names
    def __init__(
        self,
        *,
        objective: str | None = None,
        metric: Any = None,
        n_estimators: int | None = None,
        learning_rate: float | None = None,
        base_score: float | None = None,
        classes: Any = None,
        scale_pos_weight: float | None = None,
        class_weight: Any = None,
        grow_policy: str | None = None,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        min_child_weight: float | None = None,
        min_child_samples: int | None = None,
        min_split_gain: float | None = None,
        reg_lambda: float | None = None,
        reg_alpha: float | None = None,
        max_delta_step: float | None = None,
        monotone_constraints: Any = None,
        interaction_constraints: Any = None,
        subsample: float | None = None,
        colsample_bytree: float | None = None,
        colsample_bylevel: float | None = None,
        colsample_bynode: float | None = None,
        random_state: int | None = None,
        max_cat_to_onehot: int | None = None,
        max_cat_threshold: int | None = None,
        cat_smooth: float | None = None,
        cat_l2: float | None = None,
        unknown_category: str | None = None,
        max_bin: int | None = None,
        histogram_precision: str | None = None,
        device: str | None = None,
        n_jobs: int | None = None,
        verbose: int | None = None,
        categorical: Any = None,
    ) -> None:
        self.objective = objective
        self.metric = metric
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.base_score = base_score
        self.classes = classes
        self.scale_pos_weight = scale_pos_weight
        self.class_weight = class_weight
        self.grow_policy = grow_policy
        self.max_depth = max_depth
        self.max_leaves = max_leaves
        self.min_child_weight = min_child_weight
        self.min_child_samples = min_child_samples
        self.min_split_gain = min_split_gain
        self.reg_lambda = reg_lambda
        self.reg_alpha = reg_alpha
        self.max_delta_step = max_delta_step
        self.monotone_constraints = monotone_constraints
        self.interaction_constraints = interaction_constraints
        self.subsample = subsample
        self.colsample_bytree = colsample_bytree
        self.colsample_bylevel = colsample_bylevel
        self.colsample_bynode = colsample_bynode
        self.random_state = random_state
        self.max_cat_to_onehot = max_cat_to_onehot
        self.max_cat_threshold = max_cat_threshold
        self.cat_smooth = cat_smooth
        self.cat_l2 = cat_l2
        self.unknown_category = unknown_category
        self.max_bin = max_bin
        self.histogram_precision = histogram_precision
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.categorical = categorical
