"""The estimators' constructor. Written by scripts/generate.py from the table of parameters."""

from typing import Any

from boskage._sklearn.aliases import accepts_aliases
from boskage._sklearn.conventions import BaseEstimator

NAMES = (
    "objective",
    "metric",
    "n_estimators",
    "learning_rate",
    "base_score",
    "classes",
    "scale_pos_weight",
    "class_weight",
    "offset_column",
    "time_column",
    "group_column",
    "calendar",
    "text",
    "arithmetic",
    "target_statistics",
    "ignored_features",
    "early_stopping_rounds",
    "early_stopping_min_delta",
    "validation_fraction",
    "time_limit",
    "effort",
    "members",
    "quantile_alpha",
    "huber_delta",
    "fair_c",
    "mape_floor",
    "poisson_max_delta_step",
    "tweedie_variance_power",
    "mean_factor",
    "spread_factor",
    "student_t_df",
    "focal_gamma",
    "aft_distribution",
    "aft_scale",
    "rank_top",
    "rank_normalization",
    "rank_score_normalization",
    "position_column",
    "position_bias_regularization",
    "ndcg_exp_gain",
    "boosting",
    "num_parallel_tree",
    "linear_passes",
    "additive_start",
    "multi_strategy",
    "drop_rate",
    "skip_drop",
    "max_drop",
    "one_drop",
    "drop_sampling",
    "drop_normalization",
    "grow_policy",
    "max_depth",
    "max_leaves",
    "min_child_weight",
    "min_child_samples",
    "min_child_estimated_samples",
    "min_split_gain",
    "reg_lambda",
    "reg_alpha",
    "max_delta_step",
    "path_smooth",
    "extra_trees",
    "monotone_constraints",
    "category_order",
    "monotone_constraints_method",
    "monotone_penalty",
    "interaction_constraints",
    "max_interaction",
    "forced_splits",
    "feature_contri",
    "cegb_penalty_split",
    "cegb_penalty_feature_coupled",
    "cegb_penalty_feature_lazy",
    "cegb_tradeoff",
    "linear_tree",
    "linear_lambda",
    "linear_features",
    "linear_extrapolation",
    "sampling_method",
    "top_rate",
    "other_rate",
    "subsample",
    "pos_bagging_fraction",
    "neg_bagging_fraction",
    "bagging_by_query",
    "subsample_freq",
    "colsample_bytree",
    "colsample_bylevel",
    "colsample_bynode",
    "feature_weights",
    "random_state",
    "max_cat_to_onehot",
    "max_cat_threshold",
    "cat_smooth",
    "cat_l2",
    "min_data_per_group",
    "use_missing",
    "zero_as_missing",
    "unseen_missing",
    "unknown_category",
    "max_bin",
    "max_bin_by_feature",
    "min_data_in_bin",
    "forced_bins",
    "histogram_precision",
    "device",
    "n_jobs",
    "verbose",
)


class Parameters(BaseEstimator):
    @accepts_aliases
    def __init__(
        self,
        *,
        objective: Any = None,
        metric: Any = None,
        n_estimators: int | None = None,
        learning_rate: Any = None,
        base_score: float | None = None,
        classes: Any = None,
        scale_pos_weight: float | None = None,
        class_weight: Any = None,
        offset_column: Any = None,
        time_column: Any = "auto",
        group_column: Any = None,
        calendar: Any = "auto",
        text: Any = "auto",
        arithmetic: Any = None,
        target_statistics: Any = None,
        ignored_features: Any = None,
        early_stopping_rounds: int | None = None,
        early_stopping_min_delta: float | None = None,
        validation_fraction: float | None = 0.1,
        time_limit: float | None = None,
        effort: str | None = None,
        members: Any = None,
        quantile_alpha: Any = None,
        huber_delta: float | None = None,
        fair_c: float | None = None,
        mape_floor: float | None = None,
        poisson_max_delta_step: float | None = None,
        tweedie_variance_power: float | None = None,
        mean_factor: Any = None,
        spread_factor: float | None = None,
        student_t_df: float | None = None,
        focal_gamma: float | None = None,
        aft_distribution: str | None = None,
        aft_scale: float | None = None,
        rank_top: int | None = None,
        rank_normalization: bool | None = None,
        rank_score_normalization: bool | None = None,
        position_column: Any = None,
        position_bias_regularization: float | None = None,
        ndcg_exp_gain: bool | None = None,
        boosting: str | None = None,
        num_parallel_tree: int | None = None,
        linear_passes: int | None = None,
        additive_start: float | None = None,
        multi_strategy: str | None = None,
        drop_rate: float | None = None,
        skip_drop: float | None = None,
        max_drop: int | None = None,
        one_drop: bool | None = None,
        drop_sampling: str | None = None,
        drop_normalization: str | None = None,
        grow_policy: str | None = None,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        min_child_weight: float | None = None,
        min_child_samples: int | None = None,
        min_child_estimated_samples: int | None = None,
        min_split_gain: float | None = None,
        reg_lambda: float | None = None,
        reg_alpha: float | None = None,
        max_delta_step: float | None = None,
        path_smooth: float | None = None,
        extra_trees: bool | None = None,
        monotone_constraints: Any = None,
        category_order: Any = None,
        monotone_constraints_method: str | None = None,
        monotone_penalty: float | None = None,
        interaction_constraints: Any = None,
        max_interaction: int | None = None,
        forced_splits: Any = None,
        feature_contri: Any = None,
        cegb_penalty_split: float | None = None,
        cegb_penalty_feature_coupled: Any = None,
        cegb_penalty_feature_lazy: Any = None,
        cegb_tradeoff: float | None = None,
        linear_tree: bool | None = None,
        linear_lambda: float | None = None,
        linear_features: Any = None,
        linear_extrapolation: float | None = None,
        sampling_method: str | None = None,
        top_rate: float | None = None,
        other_rate: float | None = None,
        subsample: float | None = None,
        pos_bagging_fraction: float | None = None,
        neg_bagging_fraction: float | None = None,
        bagging_by_query: bool | None = None,
        subsample_freq: int | None = None,
        colsample_bytree: float | None = None,
        colsample_bylevel: float | None = None,
        colsample_bynode: float | None = None,
        feature_weights: Any = None,
        random_state: int | None = None,
        max_cat_to_onehot: int | None = None,
        max_cat_threshold: int | None = None,
        cat_smooth: float | None = None,
        cat_l2: float | None = None,
        min_data_per_group: int | None = None,
        use_missing: bool | None = None,
        zero_as_missing: bool | None = None,
        unseen_missing: str | None = None,
        unknown_category: str | None = None,
        max_bin: int | None = None,
        max_bin_by_feature: Any = None,
        min_data_in_bin: int | None = None,
        forced_bins: Any = None,
        histogram_precision: str | None = None,
        device: str | None = None,
        n_jobs: int | None = None,
        verbose: int | None = None,
        categorical: Any = None,
        callbacks: Any = None,
    ) -> None:
        self.objective = objective
        self.metric = metric
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.base_score = base_score
        self.classes = classes
        self.scale_pos_weight = scale_pos_weight
        self.class_weight = class_weight
        self.offset_column = offset_column
        self.time_column = time_column
        self.group_column = group_column
        self.calendar = calendar
        self.text = text
        self.arithmetic = arithmetic
        self.target_statistics = target_statistics
        self.ignored_features = ignored_features
        self.early_stopping_rounds = early_stopping_rounds
        self.early_stopping_min_delta = early_stopping_min_delta
        self.validation_fraction = validation_fraction
        self.time_limit = time_limit
        self.effort = effort
        self.members = members
        self.quantile_alpha = quantile_alpha
        self.huber_delta = huber_delta
        self.fair_c = fair_c
        self.mape_floor = mape_floor
        self.poisson_max_delta_step = poisson_max_delta_step
        self.tweedie_variance_power = tweedie_variance_power
        self.mean_factor = mean_factor
        self.spread_factor = spread_factor
        self.student_t_df = student_t_df
        self.focal_gamma = focal_gamma
        self.aft_distribution = aft_distribution
        self.aft_scale = aft_scale
        self.rank_top = rank_top
        self.rank_normalization = rank_normalization
        self.rank_score_normalization = rank_score_normalization
        self.position_column = position_column
        self.position_bias_regularization = position_bias_regularization
        self.ndcg_exp_gain = ndcg_exp_gain
        self.boosting = boosting
        self.num_parallel_tree = num_parallel_tree
        self.linear_passes = linear_passes
        self.additive_start = additive_start
        self.multi_strategy = multi_strategy
        self.drop_rate = drop_rate
        self.skip_drop = skip_drop
        self.max_drop = max_drop
        self.one_drop = one_drop
        self.drop_sampling = drop_sampling
        self.drop_normalization = drop_normalization
        self.grow_policy = grow_policy
        self.max_depth = max_depth
        self.max_leaves = max_leaves
        self.min_child_weight = min_child_weight
        self.min_child_samples = min_child_samples
        self.min_child_estimated_samples = min_child_estimated_samples
        self.min_split_gain = min_split_gain
        self.reg_lambda = reg_lambda
        self.reg_alpha = reg_alpha
        self.max_delta_step = max_delta_step
        self.path_smooth = path_smooth
        self.extra_trees = extra_trees
        self.monotone_constraints = monotone_constraints
        self.category_order = category_order
        self.monotone_constraints_method = monotone_constraints_method
        self.monotone_penalty = monotone_penalty
        self.interaction_constraints = interaction_constraints
        self.max_interaction = max_interaction
        self.forced_splits = forced_splits
        self.feature_contri = feature_contri
        self.cegb_penalty_split = cegb_penalty_split
        self.cegb_penalty_feature_coupled = cegb_penalty_feature_coupled
        self.cegb_penalty_feature_lazy = cegb_penalty_feature_lazy
        self.cegb_tradeoff = cegb_tradeoff
        self.linear_tree = linear_tree
        self.linear_lambda = linear_lambda
        self.linear_features = linear_features
        self.linear_extrapolation = linear_extrapolation
        self.sampling_method = sampling_method
        self.top_rate = top_rate
        self.other_rate = other_rate
        self.subsample = subsample
        self.pos_bagging_fraction = pos_bagging_fraction
        self.neg_bagging_fraction = neg_bagging_fraction
        self.bagging_by_query = bagging_by_query
        self.subsample_freq = subsample_freq
        self.colsample_bytree = colsample_bytree
        self.colsample_bylevel = colsample_bylevel
        self.colsample_bynode = colsample_bynode
        self.feature_weights = feature_weights
        self.random_state = random_state
        self.max_cat_to_onehot = max_cat_to_onehot
        self.max_cat_threshold = max_cat_threshold
        self.cat_smooth = cat_smooth
        self.cat_l2 = cat_l2
        self.min_data_per_group = min_data_per_group
        self.use_missing = use_missing
        self.zero_as_missing = zero_as_missing
        self.unseen_missing = unseen_missing
        self.unknown_category = unknown_category
        self.max_bin = max_bin
        self.max_bin_by_feature = max_bin_by_feature
        self.min_data_in_bin = min_data_in_bin
        self.forced_bins = forced_bins
        self.histogram_precision = histogram_precision
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.categorical = categorical
        self.callbacks = callbacks
