//! Parameters that have an effect only under some condition, as `drop_rate` does only with DART.

use super::{Boosting, Objective, SamplingMethod, Settings};

/// A condition under which some parameters apply.
pub(super) struct Condition {
    pub parameters: &'static [&'static str],
    /// Completes "it is for ..." or "it has no effect without ...".
    requirement: &'static str,
    is_met: fn(&Settings) -> bool,
}

impl Settings {
    /// What `parameter` would need in order to apply, if one of the `conditions` rules it out.
    pub(super) fn unmet_requirement(
        &self,
        conditions: &[Condition],
        parameter: &str,
    ) -> Option<&'static str> {
        let condition =
            conditions.iter().find(|condition| condition.parameters.contains(&parameter))?;
        (!(condition.is_met)(self)).then_some(condition.requirement)
    }
}

/// Each line reads `[parameters]: "the objectives in words", the objectives;`.
macro_rules! for_objectives {
    ($($parameters:tt: $requirement:literal, $($objective:ident)|+;)+) => {&[$(Condition {
        parameters: &$parameters,
        requirement: $requirement,
        is_met: |settings| matches!(settings.objective, $(Objective::$objective)|+),
    }),+]};
}

/// The settings of particular objectives. Setting one under another objective is an error, because the
/// model would not predict what the user expects.
pub(super) const OBJECTIVE_PARAMETERS: &[Condition] = for_objectives! {
    ["scale_pos_weight", "pos_bagging_fraction", "neg_bagging_fraction"]: "logistic, focal and hinge",
        Logistic | LogisticRaw | Focal | Hinge;
    ["quantile_alpha"]: "quantile and expectile", Quantile | Expectile;
    ["huber_delta"]: "huber and pseudo_huber", Huber | PseudoHuber;
    ["fair_c"]: "fair", Fair;
    ["mape_floor"]: "mape", Mape;
    ["poisson_max_delta_step"]: "poisson", Poisson;
    ["tweedie_variance_power"]: "tweedie", Tweedie;
    ["mean_factor"]: "poisson, gamma, tweedie and negative_binomial",
        Poisson | Gamma | Tweedie | NegativeBinomial;
    ["spread_factor"]: "normal, lognormal, student_t and negative_binomial",
        Normal | LogNormal | StudentT | NegativeBinomial;
    ["student_t_df"]: "student_t", StudentT;
    ["focal_gamma"]: "focal", Focal;
    ["aft_distribution", "aft_scale"]: "aft", Aft;
    ["rank_top", "rank_normalization", "rank_score_normalization"]:
        "lambdarank, lambdarank_map and pairwise", LambdaRank | LambdaRankMap | Pairwise;
    ["position_column", "position_bias_regularization"]: "the ranking objectives",
        LambdaRank | LambdaRankMap | Pairwise | RankXendcg;
};

/// The settings of optional methods. Setting one while its method is off is only a warning, so that a
/// hyperparameter search can switch the method on and off.
pub(super) const METHOD_PARAMETERS: &[Condition] = &[
    Condition {
        parameters: &[
            "drop_rate",
            "skip_drop",
            "max_drop",
            "one_drop",
            "drop_sampling",
            "drop_normalization",
        ],
        requirement: "boosting=\"dart\"",
        is_met: |settings| settings.boosting == Boosting::Dart,
    },
    Condition {
        parameters: &["additive_start"],
        requirement: "plain boosting of one tree for each output, under squared_error, poisson, gamma, \
                      tweedie, a distributional loss, logistic, softmax or one_vs_all, with splits that no parameter steers",
        is_met: Settings::allows_additive_start,
    },
    Condition {
        parameters: &["top_rate", "other_rate"],
        requirement: "sampling_method=\"goss\"",
        is_met: |settings| settings.sampling_method == SamplingMethod::Goss,
    },
    Condition {
        parameters: &["sampling_method"],
        requirement: "a subsample below 1",
        is_met: |settings| {
            settings.sampling_method == SamplingMethod::Goss || settings.subsample < 1.0
        },
    },
    Condition {
        parameters: &["subsample_freq"],
        requirement: "boosting with a uniform subsample below 1",
        is_met: |settings| {
            settings.sampling_method == SamplingMethod::Uniform
                && (settings.subsample < 1.0 || settings.bags_by_class())
                && settings.boosting != Boosting::Forest
        },
    },
    Condition {
        parameters: &["bagging_by_query"],
        requirement: "a subsample below 1",
        is_met: |settings| settings.subsample < 1.0,
    },
    Condition {
        parameters: &["feature_weights"],
        requirement: "a colsample_bytree, colsample_bylevel or colsample_bynode below 1",
        is_met: Settings::samples_columns,
    },
    Condition {
        parameters: &["category_order", "monotone_constraints_method", "monotone_penalty"],
        requirement: "monotone_constraints",
        is_met: |settings| settings.monotone_constraints.is_some(),
    },
    Condition {
        parameters: &["cegb_tradeoff"],
        requirement: "one of the cegb penalties",
        is_met: Settings::has_costs,
    },
    Condition {
        parameters: &["linear_passes"],
        requirement: "boosting=\"linear\"",
        is_met: |settings| settings.boosting == Boosting::Linear,
    },
    Condition {
        parameters: &["linear_lambda", "linear_features", "linear_extrapolation"],
        requirement: "linear_tree",
        is_met: |settings| settings.linear_tree,
    },
    Condition {
        parameters: &["early_stopping_min_delta"],
        requirement: "early_stopping_rounds",
        is_met: |settings| settings.early_stopping_rounds > 0,
    },
];
