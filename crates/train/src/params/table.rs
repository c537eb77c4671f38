//! The one list of parameters. Validation, the Rust builder, the command line's flags, the Python
//! estimators' signatures and `docs/parameters.md` all come from it.
//!
//! Models record their parameters in the order of this list, so reordering it changes their bytes.
//! After any edit, run `scripts/generate.py`.

use boskage_data::{ColumnKey, Level, Levels, UnknownCategory};
use boskage_model::{Distribution, Value};
use boskage_runtime::{Result, ThreadPool};

use super::parameter::Scope;
use super::parser::*;
use super::{
    AftDistribution, Boosting, Device, DropNormalization, DropSampling, Effort, GrowPolicy, Metric,
    MonotoneMethod, MultiStrategy, Objective, Parameter, Params, Precision, SamplingMethod,
    UnseenMissing,
};

/// Makes a field of [`Settings`], a builder method of [`Params`] and an element of [`TABLE`] from each
/// entry of this form:
///
/// ```text
/// /// The description.
/// name(type of the builder's argument): type of the field = default, parser, scope, [aliases];
/// ```
macro_rules! parameters {
    ($(
        $(#[doc = $doc:literal])+
        $name:ident($argument:ty): $type:ty = $default:expr, $parser:expr, $scope:ident,
            [$($alias:literal),*];
    )+) => {
        /// The checked value of every parameter, with the defaults filled in.
        #[derive(Clone, Debug)]
        pub struct Settings {
            $(pub $name: $type,)+
        }

        impl Settings {
            /// Checks each parameter on its own. [`Settings::new`] also checks them together.
            pub(crate) fn parse(params: &Params) -> Result<Self> {
                Ok(Self {
                    $($name: params.parse(stringify!($name), $parser)?.unwrap_or($default),)+
                })
            }

            /// Every parameter with its canonical value, or `None` if it has no value.
            pub(super) fn values(
                &self,
            ) -> impl Iterator<Item = (&'static Parameter, Option<Value>)> {
                TABLE.iter().zip([$($parser.to_value(&self.$name)),+])
            }
        }

        impl Params {$(
            $(#[doc = $doc])+
            #[must_use]
            pub fn $name(self, value: $argument) -> Self {
                self.with(stringify!($name), value.into())
            }
        )+}

        pub(super) const TABLE: &[Parameter] = &[$(Parameter {
            name: stringify!($name),
            aliases: &[$($alias),*],
            description: concat!($($doc),+),
            scope: Scope::$scope,
            expected: || $parser.expected(),
            default: || $parser.to_value(&$default),
            canonicalize: |value| $parser.parse(value).map(|parsed| $parser.to_value(&parsed)),
        }),+];
    };
}

/// The upper bound of the counts that have no natural one.
const MAX_COUNT: usize = 1_000_000_000;
const PROBABILITIES: Numbers = Numbers::Closed(0.0, 1.0);
const RESIDUAL_SIZES: Numbers = Numbers::Closed(1e-100, 1e100);
const CORRECTIONS: Numbers = Numbers::Closed(0.01, 100.0);
const DEGREES_OF_FREEDOM: Numbers =
    Numbers::Closed(Distribution::DF_RANGE[0], Distribution::DF_RANGE[1]);
const COLUMN_FACTORS: Optional<PerColumn<Numbers>> =
    Optional(PerColumn(Numbers::Closed(0.0, 1e100)));

parameters! {
    // The task

    /// The loss to minimise, which also decides what the model predicts.
    objective(Objective): Objective = Objective::SquaredError, one_of::<Objective>(),
        Model, ["objective_type"];
    /// The metrics to compute on the validation sets. The default is the objective's own loss. Early
    /// stopping watches the first one.
    metric(impl Into<Value>): Vec<Metric> = Vec::new(), OneOrMany(Metrics),
        Run, ["eval_metric", "metrics"];
    /// The number of boosting rounds.
    n_estimators(usize): usize = 100, Integers(0..=MAX_COUNT),
        Model, ["num_boost_round", "num_iterations", "num_round", "num_rounds"];
    /// The shrinkage: every leaf value is multiplied by this factor.
    learning_rate(f64): f64 = 0.1, Numbers::Positive, Model, ["eta", "shrinkage_rate"];
    /// The intercept, as a margin (raw score). By default it is the constant that minimises the loss.
    base_score(f64): Option<f64> = None, Optional(Numbers::Finite), Model, [];
    /// The classes of a classifier. By default they are the distinct labels.
    classes(impl Into<Value>): Option<Levels> = None, Optional(Classes),
        Model, ["num_class", "num_classes"];
    /// Multiplies the loss of the positive class, under `logistic`, `focal` or `hinge`.
    scale_pos_weight(f64): f64 = 1.0, Numbers::Positive, Model, [];
    /// Multiplies the weights of each class's training rows.
    class_weight(impl Into<Value>): Option<ClassWeight> = None, Optional(ClassWeights), Model, [];
    /// The column of the table that holds each row's offset, or one column for each output. Trees never
    /// split on it, and prediction reads it too.
    offset_column(impl Into<Value>): Vec<ColumnKey> = Vec::new(), OneOrMany(Columns), Model, [];

    // Time, groups and derived features

    /// The column that orders the rows in time. Folds and held-out rows are then later than the rows that
    /// they are trained on. `auto` takes a date column in whose order the rows stand.
    time_column(impl Into<Value>): ColumnChoice = ColumnChoice::NONE, AutoOr::OneColumn, Model, [];
    /// The column of ids, such as a customer's, whose rows are never on both sides of a fold or a
    /// hold-out. It is not a feature.
    group_column(impl Into<Value>): Option<ColumnKey> = None, Optional(Columns), Model, [];
    /// The date columns whose month, day, weekday, hour and so on are features, as is the time between
    /// any two of them. `auto` takes all.
    calendar(impl Into<Value>): ColumnChoice = ColumnChoice::NONE, AutoOr::Columns, Model, [];
    /// The columns of free text, whose words are features. `auto` tells them from categories and ids.
    text(impl Into<Value>): ColumnChoice = ColumnChoice::NONE, AutoOr::Columns, Model, [];
    /// Features that each combine two numeric columns, such as `[["price", "/", "area"]]`.
    arithmetic(impl Into<Value>): Vec<Formula> = Vec::new(), Formulas, Model, [];
    /// Combinations of columns, such as `[["shop"], ["shop", "item"]]`. Each gives the features of a row the
    /// number and the mean label of the other training rows that have its values.
    target_statistics(impl Into<Value>): Vec<Vec<ColumnKey>> = Vec::new(), ColumnGroups, Model, [];
    /// The columns, and the derived features such as `month(leaves)`, that no tree may split on.
    ignored_features(impl Into<Value>): Vec<ColumnKey> = Vec::new(), OneOrMany(Columns), Model, [];

    // Stopping

    /// Stop when the first metric on the last validation set has not improved for this many rounds. 0
    /// turns early stopping off.
    early_stopping_rounds(usize): usize = 0, Limit(1..=MAX_COUNT),
        Model, ["early_stopping_round", "n_iter_no_change"];
    /// The smallest change of the metric that early stopping counts as an improvement.
    early_stopping_min_delta(f64): f64 = 0.0, Numbers::NonNegative, Model, [];
    /// The fraction of the training rows to hold out as the validation set `valid`. They are the
    /// latest under `time_column`, and otherwise stratified by class. Queries and groups stay whole.
    validation_fraction(f64): Option<f64> = None, Optional(Numbers::Open(0.0, 1.0)), Model, [];
    /// Stop at the end of the round in which this many seconds have passed.
    time_limit(f64): Option<f64> = None, Optional(Numbers::Positive), Run, [];

    // Blends

    /// How hard the estimators and the command work for accuracy. `standard` trains one model. `high` tries
    /// several and blends them, and spends any `time_limit` on a search for more.
    effort(&str): Effort = Effort::Standard, one_of::<Effort>(), Run, [];
    /// The models to train and blend, as `effort="high"` records them. Each has its `weight`, and the
    /// parameters in which it differs from the others.
    members(impl Into<Value>): Vec<MemberSettings> = Vec::new(), Members, Model, [];

    // Settings of particular objectives

    /// The level, or levels, that `quantile` or `expectile` predicts.
    quantile_alpha(impl Into<Value>): Vec<f64> = vec![0.5], QuantileLevels, Model, ["expectile_alpha"];
    /// The residual at which `huber` and `pseudo_huber` change from quadratic to linear.
    huber_delta(f64): f64 = 1.0, RESIDUAL_SIZES, Model, ["huber_slope"];
    /// The residual around which `fair` changes from quadratic to linear.
    fair_c(f64): f64 = 1.0, RESIDUAL_SIZES, Model, [];
    /// `mape` divides each error by the larger of this and the label's absolute value. LightGBM uses 1.
    mape_floor(f64): f64 = 0.0, Numbers::Closed(0.0, 1e100), Model, [];
    /// `poisson` multiplies its hessians by `exp` of this value, which shortens its steps.
    poisson_max_delta_step(f64): f64 = 0.7, Numbers::Closed(0.0, 100.0), Model, [];
    /// Under `tweedie`, the variance is proportional to the mean raised to this power. 1 gives the
    /// Poisson loss.
    tweedie_variance_power(f64): f64 = 1.5, Numbers::HalfOpen(1.0, 2.0), Model, [];
    /// Multiplies the means that `poisson`, `gamma`, `tweedie` and `negative_binomial` learn, or each
    /// target's. The estimators choose it so that the predictions add up as the labels do.
    mean_factor(impl Into<Value>): Vec<f64> = vec![1.0], OneOrMany(CORRECTIONS), ModelUnlessDefault, [];
    /// Multiplies the spread that a distributional loss learns. The estimators choose it to suit the errors
    /// on held-out rows, which are larger than those on the training rows.
    spread_factor(f64): f64 = 1.0, CORRECTIONS, ModelUnlessDefault, [];
    /// The degrees of freedom under `student_t`. Fewer give heavier tails.
    student_t_df(f64): f64 = Distribution::DEFAULT_DF, DEGREES_OF_FREEDOM, Model, [];
    /// `focal` weights each row by the predicted probability of the wrong class, raised to this power.
    focal_gamma(f64): f64 = 2.0, Numbers::Closed(0.0, 100.0), Model, [];
    /// The distribution of the noise in the logarithm of the survival time under `aft`.
    aft_distribution(&str): AftDistribution = AftDistribution::Normal, one_of::<AftDistribution>(),
        Model, ["aft_loss_distribution"];
    /// The scale of the noise in the logarithm of the survival time under `aft`.
    aft_scale(f64): f64 = 1.0, Numbers::Closed(1e-6, 1e6), Model, ["aft_loss_distribution_scale"];
    /// Ranking uses only the pairs in which at least one row is among this many top-scored rows of its
    /// query. 0 uses all pairs.
    rank_top(usize): usize = 32, Limit(1..=MAX_COUNT), Model, ["lambdarank_truncation_level"];
    /// Whether ranking normalises the gradients, so that all queries have a similar influence.
    rank_normalization(bool): bool = true, Flag, Model, ["lambdarank_norm", "lambdarank_normalization"];
    /// Whether ranking favours the pairs whose scores are close. By default it follows `rank_normalization`.
    rank_score_normalization(bool): Option<bool> = None, Optional(Flag),
        Model, ["lambdarank_score_normalization"];
    /// The column that holds the position, from 0, at which each row was shown. Ranking learns what each
    /// position adds to the score, and leaves that out of the model. It is not a feature.
    position_column(impl Into<Value>): Option<ColumnKey> = None, Optional(Columns), Model, [];
    /// The L2 penalty on those biases, for each row at the position.
    position_bias_regularization(f64): f64 = 0.0, Numbers::NonNegative,
        ModelUnlessDefault, ["lambdarank_position_bias_regularization"];
    /// Whether NDCG's gain is `2^relevance - 1`, or the relevance itself.
    ndcg_exp_gain(bool): bool = true, Flag, Model, [];

    // The boosting method

    /// The boosting method: ordinary gradient boosting (`plain`), DART, which drops some earlier rounds
    /// while it grows a new one (`dart`), a random forest (`forest`), or a linear model of the columns in
    /// place of trees (`linear`).
    boosting(&str): Boosting = Boosting::Plain, one_of::<Boosting>(),
        Model, ["boosting_type", "booster"];
    /// The number of trees that each round grows and averages, each on its own sample of rows and
    /// columns.
    num_parallel_tree(usize): usize = 1, Integers(1..=1_000_000_usize), Model, [];
    /// The passes of coordinate descent over the columns of a linear model. By default, `n_estimators`.
    linear_passes(usize): Option<usize> = None, Optional(Integers(0..=MAX_COUNT)), Model, [];
    /// Starts from this fraction of an additive model, which learns a smooth effect for each column from all
    /// the rows. Each effect is a tree, so the start takes one of the `n_estimators` rounds for each column.
    additive_start(f64): Option<f64> = None, Optional(PROBABILITIES), Model, [];
    /// Whether each output has its own trees, or all outputs share trees with vector leaves.
    multi_strategy(&str): MultiStrategy = MultiStrategy::OneOutputPerTree, one_of::<MultiStrategy>(),
        Model, [];
    /// The probability that DART drops each earlier round.
    drop_rate(f64): f64 = 0.1, PROBABILITIES, Model, ["rate_drop"];
    /// The probability that a round of DART skips the dropout.
    skip_drop(f64): f64 = 0.5, PROBABILITIES, Model, [];
    /// The maximum number of rounds that DART drops at once. 0 means no limit.
    max_drop(usize): usize = 50, Limit(1..=MAX_COUNT), Model, [];
    /// Whether DART drops at least one round whenever it does not skip the dropout.
    one_drop(bool): bool = false, Flag, Model, [];
    /// Whether DART picks the rounds to drop uniformly, or in proportion to their weights.
    drop_sampling(&str): DropSampling = DropSampling::Uniform, one_of::<DropSampling>(),
        Model, ["sample_type"];
    /// How DART rescales k dropped rounds: by k / (k + learning_rate) under `tree`, by 1 / (1 +
    /// learning_rate) under `forest`, and by k / (k + 1) under `even`, as in LightGBM.
    drop_normalization(&str): DropNormalization = DropNormalization::Tree,
        one_of::<DropNormalization>(), Model, ["normalize_type"];

    // Tree growth and regularisation

    /// Whether trees grow level by level (`depthwise`), or leaf-wise, always splitting the leaf with
    /// the highest gain (`lossguide`). It matters only when `max_leaves` limits the tree.
    grow_policy(GrowPolicy): GrowPolicy = GrowPolicy::Depthwise, one_of::<GrowPolicy>(), Model, [];
    /// The maximum depth of a tree. 0 means no limit, which is also the default when `max_leaves` is
    /// set.
    max_depth(usize): usize = 6, Limit(1..=MAX_COUNT), Model, [];
    /// The maximum number of leaves in a tree. 0 means no limit. Its aliases also select leaf-wise
    /// growth, as in LightGBM.
    max_leaves(usize): usize = 0, Limit(2..=MAX_COUNT), Model, ["num_leaves", "max_leaf_nodes"];
    /// The minimum sum of weighted hessians in a leaf.
    min_child_weight(f64): f64 = 1e-3, Numbers::NonNegative, Model, ["min_sum_hessian_in_leaf"];
    /// The minimum number of training rows in a leaf, whatever their weights.
    min_child_samples(usize): usize = 1, Integers(0..=MAX_COUNT),
        Model, ["min_data_in_leaf", "min_samples_leaf"];
    /// The same as LightGBM estimates it: the parent's rows, times the leaf's share of the parent's hessian.
    /// A few rows with large counts may then have a leaf.
    min_child_estimated_samples(usize): usize = 0, Integers(0..=MAX_COUNT), ModelUnlessDefault, [];
    /// The minimum gain of a split.
    min_split_gain(f64): f64 = 0.0, Numbers::NonNegative,
        Model, ["gamma", "min_split_loss", "min_gain_to_split"];
    /// The L2 penalty on leaf values.
    reg_lambda(f64): f64 = 1.0, Numbers::NonNegative,
        Model, ["lambda", "lambda_l2", "l2_regularization"];
    /// The L1 penalty on leaf values.
    reg_alpha(f64): f64 = 0.0, Numbers::NonNegative, Model, ["lambda_l1"];
    /// The maximum absolute value of a leaf, before the learning rate is applied. 0 means no limit. The
    /// default is 10 where margins are not in the unit of the labels, such as log-odds, and no limit
    /// elsewhere.
    max_delta_step(f64): Option<f64> = None, Optional(Numbers::NonNegative), Model, ["max_leaf_output"];
    /// Shrinks each node's value towards its parent's, which counts as this many average rows.
    path_smooth(f64): f64 = 0.0, Numbers::NonNegative, Model, [];
    /// Whether each column offers one random split at each node instead of its best, as in extremely
    /// randomised trees.
    extra_trees(bool): bool = false, Flag, Model, [];
    /// For each column, whether predictions must increase with it (1), decrease with it (-1), or are
    /// unconstrained (0).
    monotone_constraints(impl Into<Value>): Option<ByColumn<i8>> = None, Optional(PerColumn(Signs)),
        Model, ["monotone_constraint", "monotonic_cst"];
    /// For each categorical column with a monotone constraint, its categories from the lowest to the highest,
    /// such as `{"grade": ["C", "B", "A"]}`. By default, the order that its type declares.
    category_order(impl Into<Value>): Option<ByColumn<Vec<Level>>> = None, Optional(PerColumn(CategoryOrder)),
        Model, [];
    /// How far a constrained split bounds the leaves below it: by the midpoint of its children (`basic`), or
    /// only by the leaves that they must stay in order with (`intermediate`), which fits better and is slower.
    monotone_constraints_method(&str): MonotoneMethod = MonotoneMethod::Basic, one_of::<MonotoneMethod>(),
        ModelUnlessDefault, ["mc_method"];
    /// Forbids splits on constrained columns in this many of a tree's first levels, and lowers their gains in
    /// the next few.
    monotone_penalty(f64): f64 = 0.0, Numbers::NonNegative, ModelUnlessDefault, ["mc_penalty"];
    /// Groups of columns that may interact: the splits on a path from the root to a leaf all come from
    /// one group. The columns that are in no group form one more group.
    interaction_constraints(impl Into<Value>): Vec<Vec<ColumnKey>> = Vec::new(), ColumnGroups,
        Model, [];
    /// The most features on a path from the root to a leaf. 1 gives an additive model, and 2 adds the effects
    /// of pairs. 0 means no limit.
    max_interaction(usize): usize = 0, Limit(1..=MAX_COUNT), ModelUnlessDefault, [];

    // Steering the splits

    /// The splits that every tree starts with, such as `[["age", 30], ["debt", 0, "left"]]`. After its column
    /// and threshold, each has its path from the root. One that does not gain is left to the search.
    forced_splits(impl Into<Value>): Vec<ForcedSplit> = Vec::new(), ForcedSplits, Model, [];
    /// For each column, a factor on the gains of its splits. It is 1 for a column that is not listed.
    feature_contri(impl Into<Value>): Option<ByColumn<f64>> = None, COLUMN_FACTORS, Model, ["feature_penalty"];
    /// Cost-efficient boosting: what a split costs for each row that reaches it. It is taken off the gain.
    cegb_penalty_split(f64): f64 = 0.0, Numbers::Closed(0.0, 1e100), ModelUnlessDefault, [];
    /// For each column, what it costs to use it at all.
    cegb_penalty_feature_coupled(impl Into<Value>): Option<ByColumn<f64>> = None, COLUMN_FACTORS, Model, [];
    /// For each column, what it costs for each row that needs its value.
    cegb_penalty_feature_lazy(impl Into<Value>): Option<ByColumn<f64>> = None, COLUMN_FACTORS, Model, [];
    /// Multiplies those three costs.
    cegb_tradeoff(f64): f64 = 1.0, Numbers::Closed(0.0, 1e100), ModelUnlessDefault, [];

    // Linear leaves

    /// Whether each leaf holds a linear model of the numeric columns that its path splits on.
    linear_tree(bool): bool = false, Flag, Model, ["linear_trees"];
    /// The L2 penalty on a linear leaf's slopes, each measured per standard deviation of its column
    /// within the leaf.
    linear_lambda(f64): f64 = 1.0, Numbers::NonNegative, Model, [];
    /// The columns that linear leaves may use. By default, all numeric columns.
    linear_features(impl Into<Value>): Option<Vec<ColumnKey>> = None, Optional(OneOrMany(Columns)),
        Model, [];
    /// How far a linear leaf extrapolates beyond the values that it was trained on, as a multiple of
    /// their range.
    linear_extrapolation(f64): f64 = 1.0, Numbers::Closed(0.0, f64::INFINITY), Model, [];

    // Sampling

    /// How each tree's rows are sampled: uniformly, with higher probability for larger gradients
    /// (`gradient`), or by gradient-based one-side sampling (`goss`).
    sampling_method(&str): SamplingMethod = SamplingMethod::Uniform, one_of::<SamplingMethod>(),
        Model, ["data_sample_strategy"];
    /// The fraction of the rows that GOSS always keeps: those with the largest gradients.
    top_rate(f64): f64 = 0.2, Numbers::Open(0.0, 1.0), Model, [];
    /// The fraction of all rows that GOSS samples at random from the remaining ones.
    other_rate(f64): f64 = 0.1, Numbers::Open(1e-6, 1.0), Model, [];
    /// The expected fraction of the rows that each tree is trained on. For a random forest the default
    /// is 0.632.
    subsample(f64): f64 = 1.0, Numbers::Fraction, Model, ["bagging_fraction"];
    /// Multiplies `subsample` for the rows of the positive class.
    pos_bagging_fraction(f64): f64 = 1.0, Numbers::Fraction, ModelUnlessDefault, ["pos_subsample"];
    /// Multiplies `subsample` for the rows of the negative class.
    neg_bagging_fraction(f64): f64 = 1.0, Numbers::Fraction, ModelUnlessDefault, ["neg_subsample"];
    /// Whether `subsample` draws whole queries instead of rows.
    bagging_by_query(bool): bool = false, Flag, ModelUnlessDefault, [];
    /// The number of rounds for which each uniform sample of rows is reused.
    subsample_freq(usize): usize = 1, Integers(1..=MAX_COUNT), Model, ["bagging_freq"];
    /// The fraction of the columns that is sampled for each tree.
    colsample_bytree(f64): f64 = 1.0, Numbers::Fraction, Model, ["feature_fraction"];
    /// The fraction of a tree's columns that is sampled for each depth.
    colsample_bylevel(f64): f64 = 1.0, Numbers::Fraction, Model, [];
    /// The fraction of a depth's columns that is sampled for each node.
    colsample_bynode(f64): f64 = 1.0, Numbers::Fraction, Model, ["feature_fraction_bynode"];
    /// For each column, how likely those samples are to draw it. It is 1 for a column that is not listed.
    feature_weights(impl Into<Value>): Option<ByColumn<f64>> = None, COLUMN_FACTORS, Model, [];
    /// The seed of all random sampling.
    random_state(u64): u64 = 0, Integers(0..=u64::MAX), Model, ["seed", "random_seed"];

    // Categories and missing values

    /// A column with at most this many categories gets one-vs-rest splits.
    max_cat_to_onehot(usize): usize = 4, Integers(0..=MAX_COUNT), Model, [];
    /// The maximum number of categories that a split separates from the rest.
    max_cat_threshold(usize): usize = 32, Integers(1..=4096_usize), Model, [];
    /// Categories are sorted by `gradient sum / (hessian sum + cat_smooth)`. A category with less
    /// hessian than this many average rows is left out of the sort.
    cat_smooth(f64): f64 = 10.0, Numbers::NonNegative, Model, [];
    /// An extra L2 penalty, added to `reg_lambda`, in the gain of a split on a column with many
    /// categories.
    cat_l2(f64): f64 = 10.0, Numbers::NonNegative, Model, [];
    /// A split on a column with many categories leaves the hessian of this many average rows on each side.
    min_data_per_group(usize): usize = 0, Integers(0..=MAX_COUNT), ModelUnlessDefault, [];
    /// Whether trees tell a missing number from the others. If not, it counts as 0.
    use_missing(bool): bool = true, Flag, ModelUnlessDefault, [];
    /// Whether the number 0 counts as missing, as does an entry that a sparse matrix leaves out.
    zero_as_missing(bool): bool = false, Flag, ModelUnlessDefault, [];
    /// Where missing values go at a split that saw none in training: to the child with the larger
    /// hessian sum (`heavier`), to the right as in XGBoost (`right`), or the same way as 0 as in
    /// LightGBM (`zero`). `heavier` acts as `zero` in a column whose minimum is 0.
    unseen_missing(&str): UnseenMissing = UnseenMissing::Heavier, one_of::<UnseenMissing>(), Model, [];
    /// What prediction does with a category that training never saw: treat it as missing (`missing`),
    /// send it right at every split (`unlisted`), or fail (`error`).
    unknown_category(&str): UnknownCategory = UnknownCategory::Missing, one_of::<UnknownCategory>(),
        Model, [];

    // Precision and resources

    /// The maximum number of bins of a numeric column, not counting the bin for missing values.
    max_bin(usize): usize = 255, Integers(2..=65_535_usize), Model, ["max_bins"];
    /// For each column, its own `max_bin`.
    max_bin_by_feature(impl Into<Value>): Option<ByColumn<usize>> = None,
        Optional(PerColumn(Integers(2..=65_535_usize))), Model, [];
    /// Each bin of a numeric column but its last holds at least this many of the rows that binning samples.
    min_data_in_bin(usize): usize = 1, Integers(1..=MAX_COUNT), ModelUnlessDefault, [];
    /// For each column, the upper edges that its bins must have, such as `{"age": [17, 64]}`.
    forced_bins(impl Into<Value>): Option<ByColumn<Vec<f64>>> = None,
        Optional(PerColumn(OneOrMany(Numbers::Finite))), Model, [];
    /// The precision of the fixed-point gradients: about 15 bits for a typical row (`auto`), or as many
    /// bits as 62-bit sums allow (`full`).
    histogram_precision(&str): Precision = Precision::Auto, one_of::<Precision>(), Model, [];
    /// The device to train on. By default, the one that holds the table.
    device(Device): Option<Device> = None, Optional(Devices), Run, ["device_type"];
    /// The number of threads. 0 or -1 uses all the available cores, or fewer for a small table.
    n_jobs(usize): usize = 0, Limit(1..=ThreadPool::MAX_THREADS), Run, ["nthread", "num_threads"];
    /// 0 or -1 hides the progress bar and the notes. The Rust library never prints.
    verbose(i32): i32 = 1, Integers(-1..=9), Run, ["verbosity"];
}
