"""XGBoost's parameters and objectives, with their defaults and their native counterparts."""

from boskage._compat.parameters import (
    OPTIMISATION_DIFFERS,
    SAMPLES_DIFFER,
    ObjectiveInfo,
    Parameter,
    ParameterTable,
    differing,
    unsupported,
    without_effect,
)

XGBOOST_VERSION = (3, 4, 1)
# What XGBoost saves as `lambdarank_num_pair_per_sample` if it was never set.
UNSET = str(2**32 - 1)

PARAMETERS = ParameterTable(
    Parameter("objective", "reg:squarederror"),
    Parameter("eval_metric"),
    Parameter("disable_default_eval_metric", False),
    Parameter("num_class", 0),
    Parameter("num_target", 1),
    Parameter("base_score", ()),
    Parameter("boost_from_average", True),
    Parameter("learning_rate", 0.3, aliases="eta"),
    Parameter("max_depth", 6, native="max_depth"),
    Parameter("grow_policy", "depthwise", native="grow_policy"),
    Parameter("min_child_weight", 1.0, native="min_child_weight"),
    Parameter("gamma", 0.0, native="min_split_gain", aliases="min_split_loss"),
    Parameter("reg_lambda", 1.0, native="reg_lambda", aliases="lambda"),
    Parameter("reg_alpha", 0.0, native="reg_alpha", aliases="alpha"),
    Parameter("max_delta_step", 0.0, native="max_delta_step"),
    Parameter("monotone_constraints", ()),
    Parameter("interaction_constraints", ()),
    Parameter("num_parallel_tree", 1, native="num_parallel_tree"),
    Parameter("max_cat_threshold", 64, native="max_cat_threshold"),
    Parameter("tweedie_variance_power", 1.5),
    Parameter("huber_slope", 1.0),
    Parameter("quantile_alpha", ()),
    Parameter("aft_loss_distribution", "normal"),
    Parameter("aft_loss_distribution_scale", 1.0),
    Parameter("ndcg_exp_gain", True, native="ndcg_exp_gain"),
    Parameter("lambdarank_num_pair_per_sample", 32),
    Parameter("lambdarank_normalization", True),
    Parameter("nthread", 0, aliases="n_jobs"),
    Parameter("verbosity", 1),
    Parameter("validate_parameters", True),
    Parameter("device", "cpu"),
    Parameter("fail_on_invalid_gpu_id", False),
    Parameter("gpu_id", -1),
    differing("tree_method", "auto", "Every method uses histograms; `gpu_hist` also selects the GPU"),
    differing(
        "booster",
        "gbtree",
        "`gblinear` approaches the same weights in fewer rounds, and sums to the same bytes on any threads",
    ),
    differing(
        "updater",
        "",
        "Trees always grow from histograms, and `gblinear` always takes the columns in turn",
    ),
    differing(
        "process_type",
        "default",
        "`refresh` [refits](checkpoints.md) the leaves, and keeps the gains and covers",
    ),
    Parameter("refresh_leaf", True),
    Parameter("lambdarank_score_normalization", True),
    differing("lambdarank_pair_method", "topk", "`mean` takes all pairs instead of a sample"),
    differing(
        "lambdarank_unbiased",
        False,
        "It learns a [bias for each position](losses.md#position-bias), as LightGBM does",
    ),
    differing("max_bin", 256, "The bin edges differ, and thresholds lie between values", native="max_bin"),
    differing(
        "max_leaves", 0, "Under `depthwise`, other leaves of the last level may be split", native="max_leaves"
    ),
    differing(
        "max_cat_to_onehot",
        4,
        "A one-hot split never puts missing values with its category. In XGBoost 3.5 the default is no limit",
    ),
    differing(
        "scale_pos_weight",
        1.0,
        "The intercept is fitted to the weighted rows. `reg:squarederror` and `reg:gamma` refuse it",
    ),
    differing(
        "expectile_alpha",
        (),
        "With several values, the outputs are sorted, and the model is saved only as a pickle",
    ),
    differing(
        "multi_strategy",
        "one_output_per_tree",
        "Files and dumps hold a multi-output tree as one tree for each output",
        native="multi_strategy",
    ),
    differing("seed", 0, SAMPLES_DIFFER, aliases="random_state"),
    differing("subsample", 1.0, SAMPLES_DIFFER, native="subsample"),
    differing("sampling_method", "uniform", SAMPLES_DIFFER),
    differing("colsample_bytree", 1.0, SAMPLES_DIFFER),
    differing("colsample_bylevel", 1.0, SAMPLES_DIFFER),
    differing("colsample_bynode", 1.0, SAMPLES_DIFFER),
    differing("rate_drop", 0.0, SAMPLES_DIFFER),
    differing("skip_drop", 0.0, SAMPLES_DIFFER),
    differing("one_drop", False, SAMPLES_DIFFER),
    differing("sample_type", "uniform", SAMPLES_DIFFER),
    differing("normalize_type", "tree", SAMPLES_DIFFER),
    *without_effect(
        "They tune XGBoost's implementation",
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
        "They choose among ways to reach the same weights of `gblinear`",
        "feature_selector",
        "tolerance",
        "top_k",
    ),
    *without_effect("It belongs to XGBoost's own estimate of position bias", "lambdarank_bias_norm"),
    unsupported(
        "default_direction", "learn", "It is for the exact method; fill in the missing values instead"
    ),
)

_CLASS_WEIGHT = {"scale_pos_weight": "scale_pos_weight"}
_RANKING = {
    "lambdarank_num_pair_per_sample": "rank_top",
    "lambdarank_normalization": "rank_normalization",
    "lambdarank_score_normalization": "rank_score_normalization",
}
_AT_TOP_K = "@{lambdarank_num_pair_per_sample}"
_INTERCEPT_DIFFERS = "The intercept is fitted to minimise the loss"

# The name of a default metric may hold a parameter in braces.
OBJECTIVES = {
    "reg:squarederror": ObjectiveInfo("squared_error", "identity", "rmse"),
    "reg:squaredlogerror": ObjectiveInfo("squared_log_error", "identity", "rmsle", note=_INTERCEPT_DIFFERS),
    "reg:absoluteerror": ObjectiveInfo("absolute_error", "identity", "mae", note=OPTIMISATION_DIFFERS),
    "reg:pseudohubererror": ObjectiveInfo(
        "pseudo_huber", "identity", "mphe", {"huber_slope": "huber_delta"}, note=OPTIMISATION_DIFFERS
    ),
    "reg:quantileerror": ObjectiveInfo(
        "quantile", "identity", "quantile", {"quantile_alpha": "quantile_alpha"}, note=OPTIMISATION_DIFFERS
    ),
    "reg:expectileerror": ObjectiveInfo(
        "expectile", "identity", "expectile", {"expectile_alpha": "quantile_alpha"}, note=OPTIMISATION_DIFFERS
    ),
    "reg:gamma": ObjectiveInfo("gamma", "exp", "gamma-deviance"),
    "reg:tweedie": ObjectiveInfo(
        "tweedie",
        "exp",
        "tweedie-nloglik@{tweedie_variance_power:g}",
        {"tweedie_variance_power": "tweedie_variance_power"},
    ),
    "count:poisson": ObjectiveInfo(
        "poisson", "exp", "poisson-nloglik", {"max_delta_step": "poisson_max_delta_step"}
    ),
    "reg:logistic": ObjectiveInfo("logistic", "sigmoid", "rmse", _CLASS_WEIGHT),
    "binary:logistic": ObjectiveInfo("logistic", "sigmoid", "logloss", _CLASS_WEIGHT),
    "binary:logitraw": ObjectiveInfo(
        "logistic_raw",
        "identity",
        "logloss",
        _CLASS_WEIGHT,
        note=f"{_INTERCEPT_DIFFERS}, and metrics are computed on probabilities",
    ),
    "binary:hinge": ObjectiveInfo("hinge", "step", "error", note=_INTERCEPT_DIFFERS),
    "multi:softprob": ObjectiveInfo("softmax", "softmax", "mlogloss"),
    "multi:softmax": ObjectiveInfo("softmax_class", "best_class", "mlogloss"),
    "rank:ndcg": ObjectiveInfo(
        "lambdarank", "identity", f"ndcg{_AT_TOP_K}", _RANKING, note=OPTIMISATION_DIFFERS
    ),
    "rank:map": ObjectiveInfo(
        "lambdarank_map", "identity", f"map{_AT_TOP_K}", _RANKING, note=OPTIMISATION_DIFFERS
    ),
    "rank:pairwise": ObjectiveInfo(
        "pairwise", "identity", f"ndcg{_AT_TOP_K}", _RANKING, note=OPTIMISATION_DIFFERS
    ),
    "survival:cox": ObjectiveInfo("cox", "exp", "cox-nloglik", note=OPTIMISATION_DIFFERS),
    "survival:aft": ObjectiveInfo(
        "aft",
        "exp",
        "aft-nloglik",
        {"aft_loss_distribution": "aft_distribution", "aft_loss_distribution_scale": "aft_scale"},
        note=_INTERCEPT_DIFFERS,
    ),
}

# The names that old releases of XGBoost had for some objectives.
OLD_OBJECTIVES = {
    "reg:linear": "reg:squarederror",
    "gpu:reg:linear": "reg:squarederror",
    "gpu:reg:logistic": "reg:logistic",
    "gpu:binary:logistic": "binary:logistic",
    "gpu:binary:logitraw": "binary:logitraw",
}
