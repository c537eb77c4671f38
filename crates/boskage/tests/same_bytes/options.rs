//! Random parameters.

use boskage::{GrowPolicy, Objective, Params};
use boskage_train::Settings;
use boskage_train::objective::{ForestSupport, ObjectiveSpec};

use crate::case::Dice;

/// The labels that an objective needs. A number counts their columns, or their classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Labels {
    Amounts(usize),
    Positive(usize),
    Binary(usize),
    Classes(usize),
    Grades,
    Times { has_intervals: bool },
}

/// Those whose derivatives are found row by row come first. Their number is a prime.
pub(crate) const OBJECTIVES: [Objective; 29] = {
    use Objective::*;
    [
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
        Aft,
        Softmax,
        Cox,
        LambdaRank,
        LambdaRankMap,
        Pairwise,
        RankXendcg,
        Custom,
    ]
};
const POINTWISE: usize = 23;

const ANY_NUMBERS: &[&str] = &[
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
const POSITIVE: &[&str] = &[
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
const ORDER_OF_TWO: &[&str] = &["hinge", "auc", "aucpr", "average_precision"];

/// The objective that a seed stands for, with every metric that suits it, its labels and its number
/// of outputs.
pub(crate) fn objective(dice: &mut Dice, seed: u64, may_be_any: bool) -> (Params, Labels, usize) {
    use Objective::*;
    let objective =
        OBJECTIVES[seed as usize % if may_be_any { OBJECTIVES.len() } else { POINTWISE }];
    let (params, several) = (Params::new().objective(objective), dice.pick(&[1, 1, 2, 3]));
    let classes = 2 + dice.below(3);
    let (params, labels, metrics): (_, _, &[&[&str]]) = match objective {
        Quantile | Expectile if several > 1 => {
            let params = params.quantile_alpha([0.1, 0.5, 0.55][..several].to_vec());
            return (params.metric(["quantile", "expectile", "mae"]), Labels::Amounts(1), several);
        }
        Quantile | Expectile => {
            (params.quantile_alpha(0.8), Labels::Amounts(1), &[ANY_NUMBERS, &["concordance"]])
        }
        Huber | PseudoHuber => (params.huber_delta(0.2), Labels::Amounts(several), &[ANY_NUMBERS]),
        SquaredError | AbsoluteError | Fair | Custom => {
            (params, Labels::Amounts(several), &[ANY_NUMBERS])
        }
        SquaredLogError | Mape | Poisson | Gamma | Tweedie => {
            (params, Labels::Positive(several), &[POSITIVE])
        }
        Logistic | LogisticRaw | Focal => {
            let params = params.scale_pos_weight(dice.pick(&[1.0, 3.5]));
            (
                params,
                Labels::Binary(several),
                &[&["logloss", "kldiv", "focal", "error@0.4", "rmse"], ORDER_OF_TWO],
            )
        }
        Hinge => (params, Labels::Binary(1), &[&["error", "ams@0.3"], ORDER_OF_TWO]),
        CrossEntropyLambda => (params, Labels::Binary(1), &[&["cross_entropy_lambda"]]),
        Softmax | SoftmaxClass | OneVsAll => {
            let params = params
                .classes(classes)
                .metric(["mlogloss", "merror", "merror@2", "auc", "aucpr", "auc_mu"]);
            return (params, Labels::Classes(classes), classes);
        }
        Aft => {
            let params = params
                .aft_distribution(dice.pick(&["normal", "logistic", "extreme"]))
                .aft_scale(0.8);
            (
                params,
                Labels::Times { has_intervals: true },
                &[&["aft_nll", "interval_accuracy", "concordance"]],
            )
        }
        Cox => (params, Labels::Times { has_intervals: false }, &[&["cox_nll", "concordance"]]),
        RankXendcg => (params, Labels::Grades, &[&["ndcg"]]),
        _ => {
            let params =
                params.rank_top(dice.pick(&[0, 3, 32])).rank_normalization(dice.chance(0.7));
            (params, Labels::Grades, &[&["ndcg@5", "ndcg-", "map", "map@3", "precision@2"]])
        }
    };
    let outputs = match labels {
        Labels::Amounts(columns) | Labels::Positive(columns) | Labels::Binary(columns) => columns,
        _ => 1,
    };
    (params.metric(metrics.concat()), labels, outputs)
}

/// The ways to sample, boost and search that a plain fit does without.
pub(crate) fn methods(dice: &mut Dice, params: Params, outputs: usize) -> Params {
    let params = match dice.below(8) {
        0 => params.sampling_method("gradient").subsample(0.5),
        1 => params.sampling_method("goss").subsample(1.0).other_rate(0.3),
        2 => params.subsample(0.7).subsample_freq(2),
        _ => params,
    };
    let objective = Settings::new(&params).unwrap().objective;
    let allows_forest = ObjectiveSpec::of(objective).forest != ForestSupport::None;
    let forest = params.clone().boosting("forest").learning_rate(1.0);
    let params = match dice.below(8) {
        0 => params.num_parallel_tree(2),
        1 if allows_forest => return forest,
        2 | 3 => params
            .boosting("dart")
            .n_estimators(6)
            .skip_drop(0.2)
            .drop_rate(0.4)
            .drop_sampling(dice.pick(&["uniform", "weighted"]))
            .drop_normalization(dice.pick(&["tree", "forest", "even"])),
        _ => params,
    };
    let params = match dice.below(6) {
        0 | 1 => params.linear_tree(true).linear_extrapolation(dice.pick(&[0.0, 1.0, 30.0])),
        2..=4 if outputs > 1 => params.multi_strategy("multi_output_tree"),
        _ => params,
    };
    params.extra_trees(dice.chance(0.2)).path_smooth(dice.pick(&[0.0, 0.0, 0.0, 5.0]))
}

pub(crate) fn trees(dice: &mut Dice, params: Params, are_levels: &[bool]) -> Params {
    let (max_depth, max_leaves) =
        dice.pick(&[(1, 0), (4, 0), (7, 0), (0, 6), (0, 40), (4, 11), (3, 8)]);
    let mut params = params
        .n_estimators(4)
        .learning_rate(dice.pick(&[0.1, 0.7]))
        .grow_policy(dice.pick(&[GrowPolicy::Depthwise, GrowPolicy::Lossguide]))
        .max_depth(max_depth)
        .max_leaves(max_leaves)
        .max_bin(dice.pick(&[2, 7, 255, 255, 256, 600, 65_535]))
        .min_child_samples(dice.pick(&[1, 1, 3, 20]))
        .min_child_weight(dice.pick(&[0.0, 1e-3, 1.0]))
        .min_split_gain(dice.pick(&[0.0, 0.0, 0.0, 0.05]))
        .reg_lambda(dice.pick(&[0.0, 1.0, 1.0, 20.0]))
        .reg_alpha(dice.pick(&[0.0, 0.0, 0.0, 0.1]))
        .subsample(dice.pick(&[1.0, 1.0, 0.6]))
        .colsample_bytree(dice.pick(&[1.0, 1.0, 1.0, 0.7]))
        .colsample_bylevel(dice.pick(&[1.0, 1.0, 1.0, 0.7]))
        .colsample_bynode(dice.pick(&[1.0, 1.0, 1.0, 0.5]))
        .histogram_precision(dice.pick(&["auto", "auto", "full"]))
        .max_cat_threshold(dice.pick(&[2, 32]))
        .cat_smooth(dice.pick(&[0.0, 1.0, 10.0]))
        .cat_l2(dice.pick(&[0.0, 10.0]))
        .random_state(dice.below(100) as u64);
    if dice.chance(0.25) {
        params = params.max_delta_step(0.3);
    }
    if dice.chance(0.3) {
        let sign = |&is_levels: &bool| if is_levels { 0 } else { dice.pick(&[-1, 0, 1]) };
        params = params.monotone_constraints(are_levels.iter().map(sign).collect::<Vec<i32>>());
    }
    if dice.chance(0.3) {
        let group = |_| (0..3).map(|_| dice.below(are_levels.len())).collect::<Vec<usize>>();
        params = params.interaction_constraints((0..2).map(group).collect::<Vec<_>>());
    }
    params
}
