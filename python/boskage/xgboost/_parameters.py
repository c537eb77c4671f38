"""XGBoost's parameters and objectives."""

from typing import NamedTuple

from boskage._compat.parameters import (
    OWN_DRAWS,
    OWN_STEPS,
    Parameter,
    Table,
    differing,
    missing,
    without_effect,
)

# What a ranking objective records for a number of pairs that was never set.
UNSET = str(2**32 - 1)

PARAMETERS = Table(
    Parameter("objective", "reg:squarederror"),
    Parameter("eval_metric"),
    Parameter("disable_default_eval_metric", False),
    Parameter("num_class", 0),
    Parameter("num_target", 1),
    Parameter("base_score", ()),
    Parameter("boost_from_average", True),
    Parameter("learning_rate", 0.3, aliases="eta"),
    Parameter("max_depth", 6, "max_depth"),
    Parameter("grow_policy", "depthwise", "grow_policy"),
    Parameter("min_child_weight", 1.0, "min_child_weight"),
    Parameter("gamma", 0.0, "min_split_gain", "min_split_loss"),
    Parameter("reg_lambda", 1.0, "reg_lambda", "lambda"),
    Parameter("reg_alpha", 0.0, "reg_alpha", "alpha"),
    Parameter("max_delta_step", 0.0, "max_delta_step"),
    Parameter("monotone_constraints", ()),
    Parameter("interaction_constraints", ()),
    Parameter("num_parallel_tree", 1, "num_parallel_tree"),
    Parameter("max_cat_threshold", 64, "max_cat_threshold"),
    Parameter("tweedie_variance_power", 1.5),
    Parameter("huber_slope", 1.0),
    Parameter("quantile_alpha", ()),
    Parameter("aft_loss_distribution", "normal"),
    Parameter("aft_loss_distribution_scale", 1.0),
    Parameter("ndcg_exp_gain", True, "ndcg_exp_gain"),
    Parameter("lambdarank_num_pair_per_sample", 32),
    Parameter("lambdarank_normalization", True),
    Parameter("nthread", 0, aliases="n_jobs"),
    Parameter("verbosity", 1),
    Parameter("validate_parameters", True),
    Parameter("device", "cpu"),
    Parameter("fail_on_invalid_gpu_id", False),
    Parameter("gpu_id", -1),
    differing("tree_method", "auto", "Every method uses histograms; `gpu_hist` also chooses the GPU"),
    differing("booster", "gbtree", "`gblinear` is missing"),
    differing(
        "max_bin", 256, "The bins' edges are Boskage's own, and thresholds lie between values", "max_bin"
    ),
    differing(
        "max_leaves", 0, "Under `depthwise`, other leaves of the last level may be split", "max_leaves"
    ),
    differing("max_cat_to_onehot", 4, "A split that singles out a category never adds missing values to it"),
    differing(
        "scale_pos_weight",
        1.0,
        "The intercept is the best one for the weighted rows. Under `reg:squarederror` and `reg:gamma` it "
        "is an error",
    ),
    differing("expectile_alpha", (), "It takes one level"),
    differing(
        "multi_strategy",
        "one_output_per_tree",
        "Files and dumps have a tree for each output of a vector tree",
        "multi_strategy",
    ),
    differing("seed", 0, OWN_DRAWS, aliases="random_state"),
    differing("subsample", 1.0, OWN_DRAWS, "subsample"),
    differing("sampling_method", "uniform", OWN_DRAWS),
    differing("colsample_bytree", 1.0, OWN_DRAWS),
    differing("colsample_bylevel", 1.0, OWN_DRAWS),
    differing("colsample_bynode", 1.0, OWN_DRAWS),
    differing("rate_drop", 0.0, OWN_DRAWS),
    differing("skip_drop", 0.0, OWN_DRAWS),
    differing("one_drop", False, OWN_DRAWS),
    differing("sample_type", "uniform", OWN_DRAWS),
    differing("normalize_type", "tree", OWN_DRAWS),
    *without_effect(
        "They tune XGBoost's engine",
        "debug_synchronize",
        "deterministic_histogram",
        "max_cached_hist_node",
        "n_gpus",
        "predictor",
        "seed_per_iteration",
        "silent",
        "single_precision_histogram",
        "sketch_eps",
        "sparse_threshold",
        "use_rmm",
    ),
    *without_effect(
        "They belong to something that is missing",
        "feature_selector",
        "lambdarank_bias_norm",
        "refresh_leaf",
        "top_k",
    ),
    missing("process_type", "default", "Use `boskage.Booster.refit`"),
    missing(
        "updater",
        "grow_quantile_histmaker",
        "Use `tree_method` and `device`",
        neutral=("grow_colmaker", "grow_colmaker,prune", "grow_histmaker"),
    ),
    missing("default_direction", "learn"),
    missing("lambdarank_pair_method", "topk"),
    missing("lambdarank_score_normalization", True),
    missing("lambdarank_unbiased", False),
)


class Objective(NamedTuple):
    engine: str
    link: str
    # Its own, with any parameter in braces.
    metric: str
    # Its parameters, each with the engine's name for it.
    settings: tuple[tuple[str, str], ...] = ()
    # How it differs.
    note: str = ""


_POSITIVES = (("scale_pos_weight", "scale_pos_weight"),)
_PAIRS = (("lambdarank_num_pair_per_sample", "rank_top"), ("lambdarank_normalization", "rank_normalization"))
_TOP = "@{lambdarank_num_pair_per_sample}"
_OWN_START = "The intercept is the one that fits best"

OBJECTIVES = {
    "reg:squarederror": Objective("squared_error", "identity", "rmse"),
    "reg:squaredlogerror": Objective("squared_log_error", "identity", "rmsle", note=_OWN_START),
    "reg:absoluteerror": Objective("absolute_error", "identity", "mae", note=OWN_STEPS),
    "reg:pseudohubererror": Objective(
        "pseudo_huber", "identity", "mphe", (("huber_slope", "huber_delta"),), OWN_STEPS
    ),
    "reg:quantileerror": Objective(
        "quantile", "identity", "quantile", (("quantile_alpha", "quantile_alpha"),), OWN_STEPS
    ),
    "reg:expectileerror": Objective(
        "expectile", "identity", "expectile", (("expectile_alpha", "quantile_alpha"),), OWN_STEPS
    ),
    "reg:gamma": Objective("gamma", "exp", "gamma-deviance"),
    "reg:tweedie": Objective(
        "tweedie",
        "exp",
        "tweedie-nloglik@{tweedie_variance_power:g}",
        (("tweedie_variance_power", "tweedie_variance_power"),),
    ),
    "count:poisson": Objective(
        "poisson", "exp", "poisson-nloglik", (("max_delta_step", "poisson_max_delta_step"),)
    ),
    "reg:logistic": Objective("logistic", "sigmoid", "rmse", _POSITIVES),
    "binary:logistic": Objective("logistic", "sigmoid", "logloss", _POSITIVES),
    "binary:logitraw": Objective(
        "logistic_raw", "identity", "logloss", _POSITIVES, f"{_OWN_START}, and metrics judge probabilities"
    ),
    "binary:hinge": Objective("hinge", "step", "error", note=_OWN_START),
    "multi:softprob": Objective("softmax", "softmax", "mlogloss"),
    "multi:softmax": Objective("softmax_class", "best_class", "mlogloss"),
    "rank:ndcg": Objective("lambdarank", "identity", f"ndcg{_TOP}", _PAIRS, OWN_STEPS),
    "rank:map": Objective("lambdarank_map", "identity", f"map{_TOP}", _PAIRS, OWN_STEPS),
    "rank:pairwise": Objective("pairwise", "identity", f"ndcg{_TOP}", _PAIRS, OWN_STEPS),
    "survival:cox": Objective("cox", "exp", "cox-nloglik", note=OWN_STEPS),
    "survival:aft": Objective(
        "aft",
        "exp",
        "aft-nloglik",
        (("aft_loss_distribution", "aft_distribution"), ("aft_loss_distribution_scale", "aft_scale")),
        _OWN_START,
    ),
}

OLD_OBJECTIVES = {
    "reg:linear": "reg:squarederror",
    "gpu:reg:linear": "reg:squarederror",
    "gpu:reg:logistic": "reg:logistic",
    "gpu:binary:logistic": "binary:logistic",
    "gpu:binary:logitraw": "binary:logitraw",
}
