//! Random parameters.

use boskage::{GrowPolicy, Objective, Params};
use boskage_train::Settings;
use boskage_train::objective::{ForestSupport, ObjectiveSpec};

use crate::rng::Rng;

/// The labels that an objective needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LabelKind {
    Real { targets: usize },
    Positive { targets: usize },
    Binary { targets: usize },
    Multiclass { classes: usize },
    Relevance,
    SurvivalTime(Censoring),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Censoring {
    RightOnly,
    Any,
}

impl LabelKind {
    pub(crate) fn targets(self) -> usize {
        match self {
            Self::Real { targets } | Self::Positive { targets } | Self::Binary { targets } => {
                targets
            }
            Self::Multiclass { .. } | Self::Relevance | Self::SurvivalTime(_) => 1,
        }
    }
}

/// Every objective. Add new ones at the end, since an entry's index seeds its pinned hashes.
///
/// Keep the count prime, by repeating some if need be, so that a test that treats every n-th seed specially
/// does not always hit the same objectives.
pub(crate) const OBJECTIVES: &[Objective] = {
    use Objective::*;
    &[
        SquaredError,
        SquaredLogError,
        AbsoluteError,
        Mape,
        Huber,
        PseudoHuber,
        Fair,
        Quantile,
        Expectile,
        Poisson,
        Gamma,
        Tweedie,
        Logistic,
        LogisticRaw,
        Focal,
        Hinge,
        CrossEntropyLambda,
        Softmax,
        SoftmaxClass,
        OneVsAll,
        Aft,
        Normal,
        LogNormal,
        Cox,
        LambdaRank,
        LambdaRankMap,
        Pairwise,
        RankXendcg,
        Custom,
        StudentT,
        NegativeBinomial,
    ]
};

const REAL_METRICS: &[&str] = &[
    "rmse",
    "mse",
    "mae",
    "r2",
    "quantile@0.3",
    "expectile@0.8",
    "huber@0.1",
    "pseudo_huber",
    "fair",
];
const POSITIVE_METRICS: &[&str] = &[
    "rmsle",
    "mape",
    "poisson",
    "poisson_nll",
    "poisson_deviance",
    "gamma_nll",
    "gamma_deviance",
    "tweedie_nll@1.2",
    "tweedie_deviance",
];
const PROBABILITY_METRICS: &[&str] = &["logloss", "kldiv", "focal", "error@0.4", "rmse"];
const BINARY_SCORE_METRICS: &[&str] = &["hinge", "auc", "aucpr", "average_precision"];
const MULTICLASS_METRICS: &[&str] = &["mlogloss", "merror", "merror@2", "auc", "aucpr", "auc_mu"];
const DISTRIBUTION_METRICS: &[&str] = &["nll", "nll@2", "crps", "rmse", "r2"];
const AFT_METRICS: &[&str] = &["aft_nll", "interval_accuracy", "concordance"];
const RANKING_METRICS: &[&str] = &["ndcg@5", "ndcg-", "map", "map@3", "precision@2"];

pub(crate) struct RandomTask {
    /// The objective, its own parameters, and every metric that suits it.
    pub params: Params,
    pub labels: LabelKind,
    /// Those that take an offset, and may share a tree. A spread is not one.
    pub outputs: usize,
}

pub(crate) fn objective(rng: &mut Rng, objective: Objective) -> RandomTask {
    use LabelKind::*;
    use Objective::*;
    let targets = rng.choose(&[1, 1, 2, 3]);
    let classes = 2 + rng.below(3);
    let task = |params: Params, labels: LabelKind, metrics: &[&[&str]]| RandomTask {
        params: params.objective(objective).metric(metrics.concat()),
        labels,
        outputs: labels.targets(),
    };
    let params = Params::new();
    match objective {
        Quantile | Expectile if targets > 1 => {
            let params = params.quantile_alpha([0.1, 0.5, 0.55][..targets].to_vec());
            let metrics = ["quantile", "expectile", "mae"];
            RandomTask { outputs: targets, ..task(params, Real { targets: 1 }, &[&metrics]) }
        }
        Quantile | Expectile => {
            task(params.quantile_alpha(0.8), Real { targets }, &[REAL_METRICS, &["concordance"]])
        }
        Huber | PseudoHuber => task(params.huber_delta(0.2), Real { targets }, &[REAL_METRICS]),
        SquaredError | AbsoluteError | Fair | Custom => {
            task(params, Real { targets }, &[REAL_METRICS])
        }
        SquaredLogError | Mape | Poisson | Gamma | Tweedie => {
            task(params, Positive { targets }, &[POSITIVE_METRICS])
        }
        Normal | StudentT => {
            task(params.spread_factor(1.2), Real { targets: 1 }, &[DISTRIBUTION_METRICS])
        }
        LogNormal => task(params, Positive { targets: 1 }, &[DISTRIBUTION_METRICS, &["gini"]]),
        NegativeBinomial => {
            task(params.mean_factor(1.1), Positive { targets: 1 }, &[DISTRIBUTION_METRICS])
        }
        Logistic | LogisticRaw | Focal => {
            let params = params.scale_pos_weight(rng.choose(&[1.0, 3.5]));
            task(params, Binary { targets }, &[PROBABILITY_METRICS, BINARY_SCORE_METRICS])
        }
        Hinge => {
            task(params, Binary { targets: 1 }, &[&["error", "ams@0.3"], BINARY_SCORE_METRICS])
        }
        CrossEntropyLambda => task(params, Binary { targets: 1 }, &[&["cross_entropy_lambda"]]),
        Softmax | SoftmaxClass | OneVsAll => {
            let task = task(params.classes(classes), Multiclass { classes }, &[MULTICLASS_METRICS]);
            RandomTask { outputs: classes, ..task }
        }
        Aft => {
            let distribution = rng.choose(&["normal", "logistic", "extreme"]);
            let params = params.aft_distribution(distribution).aft_scale(0.8);
            task(params, SurvivalTime(Censoring::Any), &[AFT_METRICS])
        }
        Cox => task(params, SurvivalTime(Censoring::RightOnly), &[&["cox_nll", "concordance"]]),
        RankXendcg => task(params, Relevance, &[&["ndcg"]]),
        LambdaRank | LambdaRankMap | Pairwise => {
            let params = params.rank_top(rng.choose(&[0, 3, 32]));
            task(params.rank_normalization(rng.bernoulli(0.7)), Relevance, &[RANKING_METRICS])
        }
        _ => unreachable!("{objective} needs labels and metrics here"),
    }
}

/// Adds what the reference trainer lacks: other kinds of row sampling, of boosting and of leaves, random
/// splits, and path smoothing.
pub(crate) fn methods(rng: &mut Rng, params: Params, outputs: usize) -> Params {
    let params = match rng.below(8) {
        0 => params.sampling_method("gradient").subsample(0.5),
        1 => params.sampling_method("goss").subsample(1.0).other_rate(0.3),
        2 => params.subsample(0.7).subsample_freq(2),
        _ => params,
    };
    let objective = Settings::new(&params).unwrap().objective;
    let allows_forest = ObjectiveSpec::of(objective).forest != ForestSupport::None;
    let params = match rng.below(8) {
        0 => params.num_parallel_tree(2),
        1 if allows_forest => return params.boosting("forest").learning_rate(1.0),
        2 | 3 => params
            .boosting("dart")
            .n_estimators(6)
            .skip_drop(0.2)
            .drop_rate(0.4)
            .drop_sampling(rng.choose(&["uniform", "weighted"]))
            .drop_normalization(rng.choose(&["tree", "forest", "even"])),
        _ => params,
    };
    let params = match rng.below(6) {
        0 | 1 => params.linear_tree(true).linear_extrapolation(rng.choose(&[0.0, 1.0, 30.0])),
        2..=4 if outputs > 1 => params.multi_strategy("multi_output_tree"),
        _ => params,
    };
    params.extra_trees(rng.bernoulli(0.2)).path_smooth(rng.choose(&[0.0, 0.0, 0.0, 5.0]))
}

/// Adds the parameters that shape and regularise a tree. `is_categorical` has an entry for each column.
pub(crate) fn trees(rng: &mut Rng, params: Params, is_categorical: &[bool]) -> Params {
    let (max_depth, max_leaves) =
        rng.choose(&[(1, 0), (4, 0), (7, 0), (0, 6), (0, 40), (4, 11), (3, 8)]);
    let mut params = params
        .n_estimators(4)
        .learning_rate(rng.choose(&[0.1, 0.7]))
        .grow_policy(rng.choose(&[GrowPolicy::Depthwise, GrowPolicy::Lossguide]))
        .max_depth(max_depth)
        .max_leaves(max_leaves)
        .max_bin(rng.choose(&[2, 7, 255, 255, 256, 600, 65_535]))
        .min_child_samples(rng.choose(&[1, 1, 3, 20]))
        .min_child_weight(rng.choose(&[0.0, 1e-3, 1.0]))
        .min_split_gain(rng.choose(&[0.0, 0.0, 0.0, 0.05]))
        .reg_lambda(rng.choose(&[0.0, 1.0, 1.0, 20.0]))
        .reg_alpha(rng.choose(&[0.0, 0.0, 0.0, 0.1]))
        .subsample(rng.choose(&[1.0, 1.0, 0.6]))
        .colsample_bytree(rng.choose(&[1.0, 1.0, 1.0, 0.7]))
        .colsample_bylevel(rng.choose(&[1.0, 1.0, 1.0, 0.7]))
        .colsample_bynode(rng.choose(&[1.0, 1.0, 1.0, 0.5]))
        .histogram_precision(rng.choose(&["auto", "auto", "full"]))
        .max_cat_threshold(rng.choose(&[2, 32]))
        .cat_smooth(rng.choose(&[0.0, 1.0, 10.0]))
        .cat_l2(rng.choose(&[0.0, 10.0]))
        .random_state(rng.below(100) as u64);
    if rng.bernoulli(0.25) {
        params = params.max_delta_step(0.3);
    }
    if rng.bernoulli(0.3) {
        let direction = |&categorical: &bool| if categorical { 0 } else { rng.choose(&[-1, 0, 1]) };
        params = params
            .monotone_constraints(Vec::<i32>::from_iter(is_categorical.iter().map(direction)));
    }
    if rng.bernoulli(0.3) {
        let group = |_| (0..3).map(|_| rng.below(is_categorical.len())).collect::<Vec<usize>>();
        params = params.interaction_constraints((0..2).map(group).collect::<Vec<_>>());
    }
    params
}
