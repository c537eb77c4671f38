"""LightGBM's parameters and objectives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from boskage._compat.parameters import (
    OWN_DRAWS,
    OWN_STEPS,
    Parameter,
    Table,
    differing,
    missing,
    without_effect,
)

_ONE_SEED = "It is mixed into the one seed of all sampling"
_NOT_POOLED = "Rare values are not pooled, so it may only be at its default or 1"
_FILES = "Read the file with pandas, and choose its columns there"

PARAMETERS = Table(
    Parameter("objective", "regression", aliases="app application loss objective_type"),
    Parameter("metric", aliases="metrics metric_types"),
    Parameter(
        "num_iterations",
        100,
        aliases="max_iter n_estimators n_iter nrounds num_boost_round num_iteration num_round num_rounds "
        "num_tree num_trees",
    ),
    Parameter("num_class", 1, aliases="num_classes"),
    Parameter("learning_rate", 0.1, aliases="eta shrinkage_rate"),
    Parameter("num_leaves", 31, "max_leaves", "max_leaf max_leaf_nodes max_leaves num_leaf"),
    Parameter("max_depth", -1),
    Parameter(
        "min_sum_hessian_in_leaf",
        0.001,
        "min_child_weight",
        "min_child_weight min_hessian min_sum_hessian min_sum_hessian_per_leaf",
    ),
    Parameter("min_gain_to_split", 0.0, "min_split_gain", "min_split_gain"),
    Parameter("lambda_l1", 0.0, "reg_alpha", "l1_regularization reg_alpha"),
    Parameter("lambda_l2", 0.0, "reg_lambda", "l2_regularization lambda reg_lambda"),
    Parameter("max_delta_step", 0.0, aliases="max_leaf_output max_tree_output"),
    Parameter("monotone_constraints", (), aliases="mc monotone_constraint monotonic_cst"),
    Parameter("boost_from_average", True),
    Parameter("scale_pos_weight", 1.0),
    Parameter("is_unbalance", False, aliases="unbalance unbalanced_sets"),
    Parameter("alpha", 0.9),
    Parameter("fair_c", 1.0),
    Parameter("poisson_max_delta_step", 0.7),
    Parameter("tweedie_variance_power", 1.5),
    Parameter("lambdarank_truncation_level", 30),
    Parameter("lambdarank_norm", True),
    Parameter("eval_at", (1, 2, 3, 4, 5), aliases="map_at map_eval_at ndcg_at ndcg_eval_at"),
    Parameter("multi_error_top_k", 1),
    differing(
        "categorical_feature",
        None,
        "Missing values are a category that a split may single out",
        aliases="cat_column cat_feature categorical_column categorical_features",
    ),
    Parameter("max_cat_to_onehot", 4),
    Parameter("early_stopping_round", 0, aliases="early_stopping early_stopping_rounds n_iter_no_change"),
    Parameter("early_stopping_min_delta", 0.0),
    Parameter("first_metric_only", False),
    Parameter("num_threads", 0, aliases="n_jobs nthread nthreads num_thread"),
    Parameter("verbosity", 1, aliases="verbose"),
    Parameter("gpu_device_id", -1),
    differing("device_type", "cpu", "`gpu` and `cuda` both mean an NVIDIA GPU", aliases="device"),
    differing("boosting", "gbdt", "`rf` is missing", aliases="boost boosting_type"),
    differing("max_bin", 255, "The bins' edges are Boskage's own", "max_bin", "max_bins"),
    differing(
        "min_data_in_leaf",
        20,
        "Rows are counted, where LightGBM estimates them from hessians",
        "min_child_samples",
        "min_child_samples min_data min_data_per_leaf min_samples_leaf",
    ),
    differing("path_smooth", 0.0, "A node's rows are estimated from its hessians", "path_smooth"),
    differing("interaction_constraints", (), "Every column must be in some group"),
    differing(
        "label_gain",
        (),
        "It must rise. Only `lambdarank` takes other gains than 2^label - 1 or the label",
    ),
    *(
        differing(
            name, default, "Sets of categories are searched in [Boskage's way](tables.md#categories)", name
        )
        for name, default in (("cat_l2", 10.0), ("cat_smooth", 10.0), ("max_cat_threshold", 32))
    ),
    differing("min_data_per_group", 100, f"{_NOT_POOLED}, if any column is categorical"),
    differing(
        "linear_tree", False, "The [fit](linear-leaves.md) is Boskage's own", "linear_tree", "linear_trees"
    ),
    differing("linear_lambda", 0.0, "It penalises slopes per standard deviation of their columns"),
    differing("bagging_freq", 0, OWN_DRAWS, aliases="subsample_freq"),
    differing("seed", 0, OWN_DRAWS, aliases="random_seed random_state"),
    differing("bagging_fraction", 1.0, OWN_DRAWS, aliases="bagging sub_row subsample"),
    differing("feature_fraction", 1.0, OWN_DRAWS, "colsample_bytree", "colsample_bytree sub_feature"),
    differing(
        "feature_fraction_bynode", 1.0, OWN_DRAWS, "colsample_bynode", "colsample_bynode sub_feature_bynode"
    ),
    differing("extra_trees", False, OWN_DRAWS, "extra_trees", "extra_tree"),
    differing("data_sample_strategy", "bagging", OWN_DRAWS),
    differing("top_rate", 0.2, OWN_DRAWS),
    differing("other_rate", 0.1, OWN_DRAWS),
    differing("drop_rate", 0.1, OWN_DRAWS, aliases="rate_drop"),
    differing("max_drop", 50, OWN_DRAWS),
    differing("skip_drop", 0.5, OWN_DRAWS),
    differing("uniform_drop", False, OWN_DRAWS),
    differing("xgboost_dart_mode", False, OWN_DRAWS),
    differing("bagging_seed", 3, _ONE_SEED, aliases="bagging_fraction_seed"),
    differing("feature_fraction_seed", 2, _ONE_SEED),
    differing("drop_seed", 4, _ONE_SEED),
    differing("objective_seed", 5, _ONE_SEED),
    differing("extra_seed", 6, _ONE_SEED),
    *without_effect(
        "They tune LightGBM's engine",
        "bin_construct_sample_cnt subsample_for_bin",
        "data_random_seed data_seed",
        "deterministic",
        "enable_bundle bundle is_enable_bundle",
        "feature_pre_filter",
        "force_col_wise",
        "force_row_wise",
        "gpu_device_id_list",
        "gpu_platform_id",
        "gpu_use_dp",
        "histogram_pool_size hist_pool_size",
        "is_enable_sparse enable_sparse is_sparse sparse",
        "num_gpu",
        "num_grad_quant_bins",
        "pred_early_stop",
        "pred_early_stop_freq",
        "pred_early_stop_margin",
        "quant_train_renew_leaf",
        "stochastic_rounding",
        "use_quantized_grad",
    ),
    *without_effect(
        "They are for LightGBM's command line, or for something that is missing",
        "cegb_tradeoff",
        "config config_file",
        "convert_model convert_model_file",
        "convert_model_language",
        "data data_filename train train_data train_data_file",
        "group_column group group_id query query_column query_id",
        "header has_header",
        "input_model model_in model_input",
        "is_provide_training_metric is_training_metric train_metric training_metric",
        "label_column label",
        "lambdarank_position_bias_regularization",
        "local_listen_port local_port port",
        "machine_list_filename machine_list machine_list_file mlist",
        "metric_freq output_freq",
        "num_iteration_predict",
        "output_model model_out model_output",
        "output_result name_pred pred_name predict_name predict_result prediction_name prediction_result",
        "parser_config_file",
        "pre_partition is_pre_partition",
        "precise_float_parser",
        "predict_contrib contrib is_predict_contrib",
        "predict_leaf_index is_predict_leaf_index leaf_index",
        "predict_raw_score is_predict_raw_score predict_rawscore raw_score",
        "refit_decay_rate",
        "save_binary is_save_binary is_save_binary_file",
        "saved_feature_importance_type",
        "snapshot_freq save_period",
        "start_iteration_predict",
        "task task_type",
        "time_out",
        "top_k topk",
        "tree_learner tree tree_learner_type tree_type",
        "two_round two_round_loading use_two_round_loading",
        "valid test test_data test_data_file valid_data valid_data_file valid_filenames",
        "weight_column weight",
    ),
    missing("min_data_in_bin", 3, _NOT_POOLED, neutral=(1,)),
    missing("pos_bagging_fraction", 1.0, "Use `scale_pos_weight`", "pos_bagging pos_sub_row pos_subsample"),
    missing("neg_bagging_fraction", 1.0, "Use `scale_pos_weight`", "neg_bagging neg_sub_row neg_subsample"),
    missing("num_machines", 1, "Use `boskage.dask` or `boskage.spark`", "num_machine"),
    missing("machines", "", "Use `boskage.dask` or `boskage.spark`", "nodes workers"),
    missing("ignore_column", "", _FILES, "blacklist ignore_feature"),
    missing("use_missing", True, "Fill in the missing values first"),
    missing("zero_as_missing", False, "Replace the zeros by NaN first"),
    missing("reg_sqrt", False, "Transform the labels first"),
    missing("auc_mu_weights", ()),
    missing("bagging_by_query", False),
    missing("cegb_penalty_feature_coupled", ()),
    missing("cegb_penalty_feature_lazy", ()),
    missing("cegb_penalty_split", 0.0),
    missing("feature_contri", (), aliases="fc feature_contrib feature_penalty fp"),
    missing("forcedbins_filename", ""),
    missing(
        "forcedsplits_filename", "", aliases="forced_splits forced_splits_file forced_splits_filename fs"
    ),
    missing("max_bin_by_feature", ()),
    missing("monotone_constraints_method", "basic", aliases="mc_method monotone_constraining_method"),
    missing("monotone_penalty", 0.0, aliases="mc_penalty monotone_splits_penalty ms_penalty"),
    missing("predict_disable_shape_check", False),
    missing("sigmoid", 1.0),
)


def own_names(given: Mapping[str, Any]) -> dict[str, Any]:
    """As in LightGBM, a parameter's own name beats its aliases, which go by length and alphabet."""
    spellings = sorted(given, key=lambda it: (PARAMETERS.own_name(it) != it, len(it), it), reverse=True)
    return {PARAMETERS.own_name(it): given[it] for it in spellings if given[it] is not None}


def replacing(params: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """With the `changes`, and without any other spelling of what those set."""
    changed = own_names(changes)
    return {name: it for name, it in params.items() if PARAMETERS.own_name(name) not in changed} | dict(
        changes
    )


class Objective(NamedTuple):
    engine: str
    link: str
    metric: str | None
    aliases: str = ""
    # Its parameters, each with the engine's name for it.
    settings: tuple[tuple[str, str], ...] = ()
    # How it differs.
    note: str = ""


_SQUARED = "l2 l2_root mean_squared_error mse regression_l2 rmse root_mean_squared_error"
_PAIRS = (("lambdarank_truncation_level", "rank_top"), ("lambdarank_norm", "rank_normalization"))

OBJECTIVES = {
    "regression": Objective("squared_error", "identity", "l2", _SQUARED),
    "regression_l1": Objective(
        "absolute_error", "identity", "l1", "l1 mae mean_absolute_error", note=OWN_STEPS
    ),
    "huber": Objective("huber", "identity", "huber", "", (("alpha", "huber_delta"),), OWN_STEPS),
    "fair": Objective("fair", "identity", "fair", "", (("fair_c", "fair_c"),), OWN_STEPS),
    "quantile": Objective("quantile", "identity", "quantile", "", (("alpha", "quantile_alpha"),), OWN_STEPS),
    "mape": Objective("mape", "identity", "mape", "mean_absolute_percentage_error", note=OWN_STEPS),
    "poisson": Objective("poisson", "exp", "poisson", "", (("poisson_max_delta_step",) * 2,)),
    "gamma": Objective("gamma", "exp", "gamma"),
    "tweedie": Objective("tweedie", "exp", "tweedie", "", (("tweedie_variance_power",) * 2,)),
    "binary": Objective("logistic", "sigmoid", "binary_logloss", "", (("scale_pos_weight",) * 2,)),
    "cross_entropy": Objective("logistic", "sigmoid", "cross_entropy", "xentropy"),
    "cross_entropy_lambda": Objective(
        "cross_entropy_lambda", "softplus", "cross_entropy_lambda", "xentlambda", note=OWN_STEPS
    ),
    "multiclass": Objective("softmax", "softmax", "multi_logloss", "softmax"),
    "multiclassova": Objective(
        "one_vs_all",
        "sigmoid",
        "multi_logloss",
        "multiclass_ova ova ovr",
        note="`multi_logloss` first divides the probabilities by their sum. Classes cannot be reweighted",
    ),
    "lambdarank": Objective("lambdarank", "identity", "ndcg", "", _PAIRS, OWN_STEPS),
    "rank_xendcg": Objective(
        "rank_xendcg", "identity", "ndcg", "xe_ndcg xe_ndcg_mart xendcg xendcg_mart", note=OWN_DRAWS
    ),
    "custom": Objective("custom", "identity", None, "na none null"),
}
