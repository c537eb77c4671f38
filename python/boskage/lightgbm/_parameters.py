"""LightGBM's parameters and objectives, with their defaults and their native counterparts."""

from collections.abc import Mapping
from typing import Any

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

_ONE_SEED = "It is mixed into a single seed for all sampling"
_COSTS = "Which rows have paid for a column is [estimated](steering.md#costs)"
_AS_IN_A_FILE = "The column stays in the table, but holds only zeros"
_NO_NETWORK = "Workers are not joined by hand; use `lightgbm.dask`, `boskage.dask` or `boskage.spark`"
_EDGES_DIFFER = "The bin edges differ"
_CATEGORY_SEARCH = "The [search for a categorical split](tables.md#categories) differs"

PARAMETERS = ParameterTable(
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
    Parameter("num_leaves", 31, native="max_leaves", aliases="max_leaf max_leaf_nodes max_leaves num_leaf"),
    Parameter("max_depth", -1),
    Parameter(
        "min_sum_hessian_in_leaf",
        0.001,
        native="min_child_weight",
        aliases="min_child_weight min_hessian min_sum_hessian min_sum_hessian_per_leaf",
    ),
    Parameter("min_gain_to_split", 0.0, native="min_split_gain", aliases="min_split_gain"),
    Parameter("lambda_l1", 0.0, native="reg_alpha", aliases="l1_regularization reg_alpha"),
    Parameter("lambda_l2", 0.0, native="reg_lambda", aliases="l2_regularization lambda reg_lambda"),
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
        "A split may separate missing values from all the categories",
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
    Parameter("boosting", "gbdt", aliases="boost boosting_type"),
    Parameter("feature_contri", (), aliases="fc feature_contrib feature_penalty fp"),
    Parameter("monotone_penalty", 0.0, aliases="mc_penalty monotone_splits_penalty ms_penalty"),
    Parameter("cegb_tradeoff", 1.0),
    Parameter("cegb_penalty_split", 0.0),
    Parameter("use_missing", True),
    Parameter("zero_as_missing", False),
    Parameter("reg_sqrt", False),
    Parameter("header", False, aliases="has_header"),
    Parameter("label_column", "", aliases="label"),
    Parameter("lambdarank_position_bias_regularization", 0.0),
    Parameter("pred_early_stop", False),
    Parameter("pred_early_stop_freq", 10),
    Parameter("pred_early_stop_margin", 10.0),
    Parameter("predict_disable_shape_check", False),
    differing("weight_column", "", _AS_IN_A_FILE, aliases="weight"),
    differing("group_column", "", _AS_IN_A_FILE, aliases="group group_id query query_column query_id"),
    differing("ignore_column", "", _AS_IN_A_FILE, aliases="blacklist ignore_feature"),
    differing("sigmoid", 1.0, "A node's weight is divided by its square"),
    differing("cegb_penalty_feature_coupled", (), _COSTS),
    differing("cegb_penalty_feature_lazy", (), _COSTS),
    differing(
        "monotone_constraints_method",
        "basic",
        "`advanced` means `intermediate`",
        aliases="mc_method monotone_constraining_method",
    ),
    differing(
        "forcedsplits_filename",
        "",
        "Each threshold becomes a bin edge. The columns must be numeric",
        aliases="forced_splits forced_splits_file forced_splits_filename fs",
    ),
    differing("forcedbins_filename", "", _EDGES_DIFFER),
    differing("max_bin_by_feature", (), _EDGES_DIFFER),
    differing("min_data_in_bin", 3, _EDGES_DIFFER),
    differing("max_bin", 255, _EDGES_DIFFER, native="max_bin", aliases="max_bins"),
    differing(
        "min_data_in_leaf",
        20,
        "Rows are counted, except under `poisson` and `tweedie`. LightGBM estimates them from hessians",
        native="min_child_samples",
        aliases="min_child_samples min_data min_data_per_leaf min_samples_leaf",
    ),
    differing("path_smooth", 0.0, "A node's row count is estimated from its hessians", native="path_smooth"),
    Parameter("interaction_constraints", ()),
    differing(
        "label_gain",
        (),
        "It must be increasing. Only `lambdarank` takes gains other than 2^label - 1 or the label",
    ),
    differing("cat_l2", 10.0, _CATEGORY_SEARCH, native="cat_l2"),
    differing("cat_smooth", 10.0, _CATEGORY_SEARCH, native="cat_smooth"),
    differing("max_cat_threshold", 32, _CATEGORY_SEARCH, native="max_cat_threshold"),
    differing("min_data_per_group", 100, _CATEGORY_SEARCH, native="min_data_per_group"),
    differing(
        "linear_tree",
        False,
        "The [fit](linear-leaves.md) differs",
        native="linear_tree",
        aliases="linear_trees",
    ),
    differing("linear_lambda", 0.0, "It penalises slopes per standard deviation of their columns"),
    differing("bagging_freq", 0, SAMPLES_DIFFER, aliases="subsample_freq"),
    differing("pos_bagging_fraction", 1.0, SAMPLES_DIFFER, aliases="pos_bagging pos_sub_row pos_subsample"),
    differing("neg_bagging_fraction", 1.0, SAMPLES_DIFFER, aliases="neg_bagging neg_sub_row neg_subsample"),
    differing("bagging_by_query", False, SAMPLES_DIFFER),
    differing("seed", 0, SAMPLES_DIFFER, aliases="random_seed random_state"),
    differing("bagging_fraction", 1.0, SAMPLES_DIFFER, aliases="bagging sub_row subsample"),
    differing(
        "feature_fraction",
        1.0,
        SAMPLES_DIFFER,
        native="colsample_bytree",
        aliases="colsample_bytree sub_feature",
    ),
    differing(
        "feature_fraction_bynode",
        1.0,
        SAMPLES_DIFFER,
        native="colsample_bynode",
        aliases="colsample_bynode sub_feature_bynode",
    ),
    differing("extra_trees", False, SAMPLES_DIFFER, native="extra_trees", aliases="extra_tree"),
    differing("data_sample_strategy", "bagging", SAMPLES_DIFFER),
    differing("top_rate", 0.2, SAMPLES_DIFFER),
    differing("other_rate", 0.1, SAMPLES_DIFFER),
    differing("drop_rate", 0.1, SAMPLES_DIFFER, aliases="rate_drop"),
    differing("max_drop", 50, SAMPLES_DIFFER),
    differing("skip_drop", 0.5, SAMPLES_DIFFER),
    differing("uniform_drop", False, SAMPLES_DIFFER),
    differing("xgboost_dart_mode", False, SAMPLES_DIFFER),
    differing("bagging_seed", 3, _ONE_SEED, aliases="bagging_fraction_seed"),
    differing("feature_fraction_seed", 2, _ONE_SEED),
    differing("drop_seed", 4, _ONE_SEED),
    differing("objective_seed", 5, _ONE_SEED),
    differing("extra_seed", 6, _ONE_SEED),
    *without_effect(
        "They tune LightGBM's implementation",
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
        "quant_train_renew_leaf",
        "stochastic_rounding",
        "use_quantized_grad",
    ),
    *without_effect(
        "They are for LightGBM's command line, its parser or its network",
        "config config_file",
        "convert_model convert_model_file",
        "convert_model_language",
        "data data_filename train train_data train_data_file",
        "input_model model_in model_input",
        "is_provide_training_metric is_training_metric train_metric training_metric",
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
    ),
    unsupported("num_machines", 1, _NO_NETWORK, aliases="num_machine"),
    unsupported("machines", "", _NO_NETWORK, aliases="nodes workers"),
    unsupported("auc_mu_weights", (), "Weigh the classes in a custom metric"),
)


def by_main_name(given: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that are not `None`, each under its main name.

    As in LightGBM, the main name wins over an alias. Among aliases the shortest wins, and then the first in
    the alphabet.
    """

    def precedence(spelling: str) -> tuple[bool, int, str]:
        return PARAMETERS.main_name(spelling) != spelling, len(spelling), spelling

    winner_last = sorted(given, key=precedence, reverse=True)
    return {PARAMETERS.main_name(name): given[name] for name in winner_last if given[name] is not None}


def with_changes(params: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`params` with the `changes`, and without any other spelling of the parameters that those set."""
    changed = by_main_name(changes)
    kept = {name: value for name, value in params.items() if PARAMETERS.main_name(name) not in changed}
    return kept | dict(changes)


_POSITION_BIAS = {"lambdarank_position_bias_regularization": "position_bias_regularization"}

OBJECTIVES = {
    "regression": ObjectiveInfo(
        "squared_error",
        "identity",
        "l2",
        aliases="l2 l2_root mean_squared_error mse regression_l2 rmse root_mean_squared_error",
    ),
    "regression_l1": ObjectiveInfo(
        "absolute_error", "identity", "l1", aliases="l1 mae mean_absolute_error", note=OPTIMISATION_DIFFERS
    ),
    "huber": ObjectiveInfo("huber", "identity", "huber", {"alpha": "huber_delta"}, note=OPTIMISATION_DIFFERS),
    "fair": ObjectiveInfo("fair", "identity", "fair", {"fair_c": "fair_c"}, note=OPTIMISATION_DIFFERS),
    "quantile": ObjectiveInfo(
        "quantile", "identity", "quantile", {"alpha": "quantile_alpha"}, note=OPTIMISATION_DIFFERS
    ),
    "mape": ObjectiveInfo(
        "mape", "identity", "mape", aliases="mean_absolute_percentage_error", note=OPTIMISATION_DIFFERS
    ),
    "poisson": ObjectiveInfo(
        "poisson", "exp", "poisson", {"poisson_max_delta_step": "poisson_max_delta_step"}
    ),
    "gamma": ObjectiveInfo("gamma", "exp", "gamma"),
    "tweedie": ObjectiveInfo(
        "tweedie", "exp", "tweedie", {"tweedie_variance_power": "tweedie_variance_power"}
    ),
    "binary": ObjectiveInfo(
        "logistic", "sigmoid", "binary_logloss", {"scale_pos_weight": "scale_pos_weight"}
    ),
    "cross_entropy": ObjectiveInfo("logistic", "sigmoid", "cross_entropy", aliases="xentropy"),
    "cross_entropy_lambda": ObjectiveInfo(
        "cross_entropy_lambda",
        "softplus",
        "cross_entropy_lambda",
        aliases="xentlambda",
        note=OPTIMISATION_DIFFERS,
    ),
    "multiclass": ObjectiveInfo("softmax", "softmax", "multi_logloss", aliases="softmax"),
    "multiclassova": ObjectiveInfo(
        "one_vs_all",
        "sigmoid",
        "multi_logloss",
        aliases="multiclass_ova ova ovr",
        note="`multi_logloss` first divides the probabilities by their sum. Classes cannot be reweighted",
    ),
    "lambdarank": ObjectiveInfo(
        "lambdarank",
        "identity",
        "ndcg",
        {
            "lambdarank_truncation_level": "rank_top",
            "lambdarank_norm": "rank_normalization",
            **_POSITION_BIAS,
        },
        note=OPTIMISATION_DIFFERS,
    ),
    "rank_xendcg": ObjectiveInfo(
        "rank_xendcg",
        "identity",
        "ndcg",
        _POSITION_BIAS,
        aliases="xe_ndcg xe_ndcg_mart xendcg xendcg_mart",
        note=SAMPLES_DIFFER,
    ),
    "custom": ObjectiveInfo("custom", "identity", None, aliases="na none null"),
}

# From every spelling of an objective to its main name.
OBJECTIVE_NAMES = {
    spelling: name
    for name, objective in OBJECTIVES.items()
    for spelling in (name, *objective.aliases.split())
}
