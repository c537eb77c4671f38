//! The one list of parameters. Validation, the Rust builder, the command line's flags, the Python
//! estimators' signatures and `docs/parameters.md` all come from it.

use boskage_data::{ColumnKey, Levels, UnknownCategory};
use boskage_model::Value;
use boskage_runtime::{Result, ThreadPool};

use super::domain::*;
use super::{
    AftDistribution, Boosting, ClassWeight, Device, DropNormalization, DropSampling, GrowPolicy,
    Metric, Monotone, MultiStrategy, Objective, Parameter, Params, Precision, SamplingMethod,
    Scope, UnseenMissing,
};

/// Each entry reads `name(builder's argument): type = default, domain, scope, [peers' names];`.
macro_rules! parameters {
    ($(
        $(#[doc = $doc:literal])+
        $name:ident($argument:ty): $type:ty = $default:expr, $domain:expr, $scope:ident,
            [$($alias:literal),*];
    )+) => {
        /// Every parameter's value, checked.
        #[derive(Clone, Debug)]
        pub struct Settings {
            $(pub $name: $type,)+
        }

        impl Settings {
            pub(super) fn parse(params: &Params) -> Result<Self> {
                Ok(Self { $($name: params.parse(stringify!($name), $domain)?.unwrap_or($default),)+ })
            }

            /// Each parameter's value in its one spelling, in the order of the table.
            pub(super) fn values(&self) -> impl Iterator<Item = Option<Value>> {
                [$($domain.record(&self.$name)),+].into_iter()
            }
        }

        impl Params {$(
            $(#[doc = $doc])+
            #[must_use]
            pub fn $name(self, value: $argument) -> Self {
                self.replace(stringify!($name), value.into())
            }
        )+}

        pub(super) const TABLE: &[Parameter] = &[$(Parameter {
            name: stringify!($name),
            aliases: &[$($alias),*],
            sentence: concat!($($doc),+),
            scope: Scope::$scope,
            domain: || $domain.describe(),
            default: || $domain.record(&$default),
            normalize: |value| $domain.parse(value).map(|item| $domain.record(&item)),
        }),+];
    };
}

const MANY: usize = 1_000_000_000;
const SHARES: Numbers = Numbers::Within(0.0, 1.0);
const SIZES: Numbers = Numbers::Within(1e-100, 1e100);

parameters! {
    /// What to predict, and by which loss.
    objective(Objective): Objective = Objective::SquaredError, choice::<Objective>(), Model,
        ["objective_type"];
    /// What to measure on evaluation sets. Unset, it is the objective's own loss. The first one
    /// decides early stopping.
    metric(impl Into<Value>): Vec<Metric> = Vec::new(), Several(Metrics), Run,
        ["eval_metric", "metrics"];
    /// The number of boosting rounds.
    n_estimators(usize): usize = 100, Integers(0..=MANY), Model,
        ["num_boost_round", "num_iterations", "num_round", "num_rounds"];
    /// The factor that every leaf value is shrunk by.
    learning_rate(f64): f64 = 0.1, Numbers::Positive, Model, ["eta", "shrinkage_rate"];
    /// The margin that every row starts from. Unset, it is the one that fits best.
    base_score(f64): Option<f64> = None, Optional(Numbers::Any), Model, [];
    /// The classes of a classifier. Unset, they are the distinct labels.
    classes(impl Into<Value>): Option<Levels> = None, Optional(Classes), Model,
        ["num_class", "num_classes"];
    /// A factor on the loss of the positive class, under `logistic`, `focal` or `hinge`.
    scale_pos_weight(f64): f64 = 1.0, Numbers::Positive, Model, [];
    /// A factor on the weights of each class's training rows.
    class_weight(impl Into<Value>): Option<ClassWeight> = None, Optional(ClassWeights), Model, [];
    /// The column of the table that holds each row's offset, or one for each output. No tree uses
    /// it, and prediction reads it too.
    offset_column(impl Into<Value>): Vec<ColumnKey> = Vec::new(), Several(Columns), Model, [];

    /// Training stops after this many rounds without a better first metric on the last evaluation
    /// set; 0 is never.
    early_stopping_rounds(usize): usize = 0, Limit(1..=MANY), Model,
        ["early_stopping_round", "n_iter_no_change"];
    /// The least change in that metric that counts as better.
    early_stopping_min_delta(f64): f64 = 0.0, Numbers::NotNegative, Model, [];
    /// The share of the training rows to hold out, as the evaluation set `valid`. Each class gives
    /// its share, and each query stays whole.
    validation_fraction(f64): Option<f64> = None, Optional(Numbers::Between(0.0, 1.0)), Model, [];
    /// Training stops with the round in which this many seconds have passed.
    time_limit(f64): Option<f64> = None, Optional(Numbers::Positive), Run, [];

    /// The levels that `quantile` or `expectile` predicts.
    quantile_alpha(impl Into<Value>): Vec<f64> = vec![0.5], Alphas, Model, ["expectile_alpha"];
    /// The size of error at which `huber` and `pseudo_huber` turn from squared to straight.
    huber_delta(f64): f64 = 1.0, SIZES, Model, ["huber_slope"];
    /// The same for `fair`.
    fair_c(f64): f64 = 1.0, SIZES, Model, [];
    /// `mape` divides by the size of the label, or by this if it is greater. LightGBM uses 1.
    mape_floor(f64): f64 = 0.0, Numbers::Within(0.0, 1e100), Model, [];
    /// `poisson` multiplies its hessians by e to this power, which makes its steps cautious.
    poisson_max_delta_step(f64): f64 = 0.7, Numbers::Within(0.0, 100.0), Model, [];
    /// The power of the mean that the variance grows with under `tweedie`. 1 is Poisson's.
    tweedie_variance_power(f64): f64 = 1.5, Numbers::HalfOpen(1.0, 2.0), Model, [];
    /// `focal` weighs a row by its probability of the wrong class, to this power.
    focal_gamma(f64): f64 = 2.0, Numbers::Within(0.0, 100.0), Model, [];
    /// The noise in the logarithm of a time under `aft`.
    aft_distribution(&str): AftDistribution = AftDistribution::Normal, choice::<AftDistribution>(),
        Model, ["aft_loss_distribution"];
    /// The factor on that noise.
    aft_scale(f64): f64 = 1.0, Numbers::Within(1e-6, 1e6), Model, ["aft_loss_distribution_scale"];
    /// A pair of rows counts in ranking if one of them is among its query's top so many; 0 is all.
    rank_top(usize): usize = 32, Limit(1..=MANY), Model, ["lambdarank_truncation_level"];
    /// Whether ranking evens out the sizes of the queries' gradients.
    rank_normalization(bool): bool = true, Flag, Model, ["lambdarank_norm", "lambdarank_normalization"];
    /// Whether NDCG's gain for a grade is `2^grade - 1`, or else the grade itself.
    ndcg_exp_gain(bool): bool = true, Flag, Model, [];

    /// Whether rounds are simply added, or grown with some earlier ones dropped (`dart`), or all
    /// grown from the intercept and averaged (`forest`).
    boosting(&str): Boosting = Boosting::Plain, choice::<Boosting>(), Model, ["boosting_type", "booster"];
    /// The number of trees that a round averages, each with its own rows and columns.
    num_parallel_tree(usize): usize = 1, Integers(1..=1_000_000_usize), Model, [];
    /// Whether each output has trees of its own, or all share trees with vector leaves.
    multi_strategy(&str): MultiStrategy = MultiStrategy::OneOutputPerTree, choice::<MultiStrategy>(),
        Model, [];
    /// The chance that `dart` drops an earlier round.
    drop_rate(f64): f64 = 0.1, SHARES, Model, ["rate_drop"];
    /// The chance that a round of `dart` drops nothing.
    skip_drop(f64): f64 = 0.5, SHARES, Model, [];
    /// The most rounds that are dropped at once; 0 is no limit.
    max_drop(usize): usize = 50, Limit(1..=MANY), Model, [];
    /// Whether a round that is not skipped drops at least one.
    one_drop(bool): bool = false, Flag, Model, [];
    /// Whether all rounds are as likely to be dropped, or those with more weight more so.
    drop_sampling(&str): DropSampling = DropSampling::Uniform, choice::<DropSampling>(), Model,
        ["sample_type"];
    /// How k dropped rounds share with the new one. They keep k / (k + rate) of their weight under
    /// `tree`, 1 / (1 + rate) under `forest`, and k / (k + 1) under `even`, as in LightGBM.
    drop_normalization(&str): DropNormalization = DropNormalization::Tree,
        choice::<DropNormalization>(), Model, ["normalize_type"];

    /// Which leaves are split first: the shallowest, or those that gain most. It matters only
    /// where `max_leaves` stops a tree.
    grow_policy(GrowPolicy): GrowPolicy = GrowPolicy::Depthwise, choice::<GrowPolicy>(), Model, [];
    /// The most splits between a root and a leaf; 0 is no limit. If only `max_leaves` is given,
    /// there is no limit.
    max_depth(usize): usize = 6, Limit(1..=MANY), Model, [];
    /// The most leaves in a tree; 0 is no limit. The spelling `num_leaves` also implies `lossguide`.
    max_leaves(usize): usize = 0, Limit(2..=MANY), Model, ["num_leaves", "max_leaf_nodes"];
    /// The least sum of weighted hessians in a leaf.
    min_child_weight(f64): f64 = 1e-3, Numbers::NotNegative, Model, ["min_sum_hessian_in_leaf"];
    /// The fewest training rows in a leaf, whatever their weights.
    min_child_samples(usize): usize = 1, Integers(0..=MANY), Model,
        ["min_data_in_leaf", "min_samples_leaf"];
    /// The least gain that a split must have.
    min_split_gain(f64): f64 = 0.0, Numbers::NotNegative, Model,
        ["gamma", "min_split_loss", "min_gain_to_split"];
    /// The L2 penalty on leaf values.
    reg_lambda(f64): f64 = 1.0, Numbers::NotNegative, Model,
        ["lambda", "lambda_l2", "l2_regularization"];
    /// The L1 penalty on leaf values.
    reg_alpha(f64): f64 = 0.0, Numbers::NotNegative, Model, ["lambda_l1"];
    /// The greatest size of a leaf value, before the learning rate; 0 is no limit. Unset, it is 10
    /// where margins are not in the unit of the labels.
    max_delta_step(f64): Option<f64> = None, Optional(Numbers::NotNegative), Model, ["max_leaf_output"];
    /// A node's value is drawn towards its parent's, as if by this many average rows.
    path_smooth(f64): f64 = 0.0, Numbers::NotNegative, Model, [];
    /// Whether each column offers a node one split at random, instead of its best.
    extra_trees(bool): bool = false, Flag, Model, [];
    /// For each column, whether predictions may only rise with it (1), only fall (-1), or either (0).
    monotone_constraints(impl Into<Value>): Option<Monotone> = None, Optional(Directions), Model,
        ["monotone_constraint", "monotonic_cst"];
    /// Groups of columns. The splits on a path from a root to a leaf all come from one group.
    /// Columns that are in no group form one more.
    interaction_constraints(impl Into<Value>): Vec<Vec<ColumnKey>> = Vec::new(), ColumnGroups, Model,
        [];

    /// Whether each leaf holds a linear model of the numeric columns on its path.
    linear_tree(bool): bool = false, Flag, Model, ["linear_trees"];
    /// The L2 penalty on a leaf's slopes, each measured per standard deviation of its column there.
    linear_lambda(f64): f64 = 1.0, Numbers::NotNegative, Model, [];
    /// The columns that may have a slope. Unset, all numeric ones may.
    linear_features(impl Into<Value>): Option<Vec<ColumnKey>> = None, Optional(Several(Columns)), Model, [];
    /// How far a slope goes on beyond the values that its leaf saw, as a multiple of their range.
    linear_extrapolation(f64): f64 = 1.0, Numbers::Within(0.0, f64::INFINITY), Model, [];

    /// Whether all rows are as likely to take part in a tree, or those with greater gradients more
    /// so: in proportion (`gradient`), or by `top_rate` and `other_rate` (`goss`).
    sampling_method(&str): SamplingMethod = SamplingMethod::Uniform, choice::<SamplingMethod>(), Model,
        ["data_sample_strategy"];
    /// The share of the rows, those with the greatest gradients, that `goss` always takes.
    top_rate(f64): f64 = 0.2, Numbers::Between(0.0, 1.0), Model, [];
    /// The share of all rows that `goss` draws from the rest.
    other_rate(f64): f64 = 0.1, Numbers::Between(1e-6, 1.0), Model, [];
    /// The mean chance that a row takes part in a tree. For a `forest` it is 0.632 unless it is set.
    subsample(f64): f64 = 1.0, Numbers::Fraction, Model, ["bagging_fraction"];
    /// For how many rounds each uniform draw of rows is kept.
    subsample_freq(usize): usize = 1, Integers(1..=MANY), Model, ["bagging_freq"];
    /// The share of the columns that each tree may use.
    colsample_bytree(f64): f64 = 1.0, Numbers::Fraction, Model, ["feature_fraction"];
    /// The share of a tree's columns that each of its levels may use.
    colsample_bylevel(f64): f64 = 1.0, Numbers::Fraction, Model, [];
    /// The share of a level's columns that each of its nodes may use.
    colsample_bynode(f64): f64 = 1.0, Numbers::Fraction, Model, ["feature_fraction_bynode"];
    /// The seed of all sampling.
    random_state(u64): u64 = 0, Integers(0..=u64::MAX), Model, ["seed", "random_seed"];

    /// A categorical column with at most this many levels is split one level against the rest.
    max_cat_to_onehot(usize): usize = 4, Integers(0..=MANY), Model, [];
    /// The most levels that a split on a categorical column lists.
    max_cat_threshold(usize): usize = 32, Integers(1..=4096_usize), Model, [];
    /// Levels are put in order by their gradient sum over their hessian sum plus this. A level
    /// with less hessian than this many average rows stays out of the order.
    cat_smooth(f64): f64 = 10.0, Numbers::NotNegative, Model, [];
    /// Added to `reg_lambda` in the gain of a split on a column with many levels.
    cat_l2(f64): f64 = 10.0, Numbers::NotNegative, Model, [];
    /// Where missing values go at a split that had none: to the side with more weight, to the right as
    /// in XGBoost, or with the number 0 as in LightGBM. `heavier` too sends them with 0 in a column
    /// whose least value is 0.
    unseen_missing(&str): UnseenMissing = UnseenMissing::Heavier, choice::<UnseenMissing>(), Model, [];
    /// Whether a category that training never saw counts as missing, goes with those that a split
    /// does not list, or is an error.
    unknown_category(&str): UnknownCategory = UnknownCategory::Missing, choice::<UnknownCategory>(),
        Model, [];

    /// The most bins for a numeric column, not counting the one for missing values.
    max_bin(usize): usize = 255, Integers(2..=65_535_usize), Model, ["max_bins"];
    /// How finely gradients are rounded: to about 15 bits for a typical row, or to all that fit.
    histogram_precision(&str): Precision = Precision::Auto, choice::<Precision>(), Model, [];
    /// Where to train. Unset, it is where the table is.
    device(Device): Option<Device> = None, Optional(Devices), Run, ["device_type"];
    /// The number of threads. With 0 or -1, it is as many as the process may use and the table
    /// repays.
    n_jobs(usize): usize = 0, Limit(1..=ThreadPool::MAX_THREADS), Run,
        ["nthread", "num_threads"];
    /// With 0 or -1, no progress and no notes are shown. The Rust library never prints.
    verbose(i32): i32 = 1, Integers(-1..=9), Run, ["verbosity"];
}
