//! The one list of parameters. Validation, the Rust builder, the command line's flags, the Python
//! estimators' signatures and `docs/parameters.md` all come from it.

use boskage_data::{ColumnKey, Levels, UnknownCategory};
use boskage_model::Value;
use boskage_runtime::Result;

use super::domain::*;
use super::{
    ClassWeight, Device, GrowPolicy, Monotone, Objective, Parameter, Params, Precision, Scope,
};
use crate::Metric;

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

parameters! {
    /// What to predict, and by which loss.
    objective(Objective): Objective = Objective::SquaredError, choice::<Objective>(), Model,
        ["objective_type"];
    /// What to measure on evaluation sets. Unset, it is the objective's own loss.
    metric(impl Into<Value>): Vec<Metric> = Vec::new(), Several(choice::<Metric>()), Run,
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
    /// A factor on the loss of the positive class, under `logistic`.
    scale_pos_weight(f64): f64 = 1.0, Numbers::Positive, Model, [];
    /// A factor on the weights of each class's training rows.
    class_weight(impl Into<Value>): Option<ClassWeight> = None, Optional(ClassWeights), Model, [];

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
    /// The greatest size of a leaf value, before the learning rate; 0 is no limit.
    max_delta_step(f64): f64 = 0.0, Numbers::NotNegative, Model, ["max_leaf_output"];
    /// For each column, whether predictions may only rise with it (1), only fall (-1), or either (0).
    monotone_constraints(impl Into<Value>): Option<Monotone> = None, Optional(Directions), Model,
        ["monotone_constraint", "monotonic_cst"];
    /// Groups of columns. The splits on a path from a root to a leaf all come from one group.
    /// Columns that are in no group form one more.
    interaction_constraints(impl Into<Value>): Vec<Vec<ColumnKey>> = Vec::new(), ColumnGroups, Model,
        [];

    /// The chance that a row takes part in a round.
    subsample(f64): f64 = 1.0, Numbers::Fraction, Model, ["bagging_fraction"];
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
    /// Whether a category that training never saw counts as missing, or is an error.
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
    n_jobs(usize): usize = 0, Limit(1..=1024), Run, ["nthread", "num_threads"];
    /// With 0 or -1, the command line shows no progress and no notes. The libraries print nothing.
    verbose(i32): i32 = 1, Integers(-1..=9), Run, ["verbosity"];
}
