//! The options that few fits use give the same model however the work is done.

use boskage::Objective::{
    Cox, LambdaRank, Logistic, Poisson, Quantile, RankXendcg, Softmax, SquaredError,
};
use boskage::{Objective, Params, Value};

use crate::case::Case;
use crate::rng::Rng;
use crate::runs::{Hardware, Outcome, train, train_baseline, train_in_halves, train_on_cluster};
use crate::synthetic::RandomColumn;

const SEEDS_PER_OPTION: u64 = 10;
const ANY: &[Objective] = &[SquaredError, Logistic, Softmax, Quantile, Poisson];

/// Adds the option to a case. It may also change the table.
type Apply = fn(&mut Rng, &mut Case) -> Params;

const OPTIONS: &[(&str, &[Objective], Apply)] = &[
    ("feature_contri", ANY, |rng, case| case.params.clone().feature_contri(factors(rng, case))),
    ("feature_weights", ANY, |rng, case| {
        case.params = case.params.clone().colsample_bynode(0.4);
        case.params.clone().feature_weights(factors(rng, case))
    }),
    ("costs", ANY, |rng, case| {
        let params = case.params.clone().cegb_tradeoff(0.02).cegb_penalty_split(0.01);
        params
            .cegb_penalty_feature_lazy(factors(rng, case))
            .cegb_penalty_feature_coupled(factors(rng, case))
    }),
    ("monotone_penalty", ANY, |rng, case| constrained(rng, case).monotone_penalty(1.5)),
    ("intermediate", ANY, |rng, case| {
        constrained(rng, case).monotone_constraints_method("intermediate")
    }),
    ("forced_splits", ANY, |rng, case| {
        case.params = case.params.clone().interaction_constraints(Vec::<Vec<usize>>::new());
        let paths: [&[&str]; 4] = [&[], &["left"], &["right"], &["left", "right"]];
        let numeric = numeric_columns(case);
        let split = |path: &[&str]| {
            let column = rng.choose(&numeric);
            let value = rng.choose(&case.columns[column].values);
            let threshold = if value.is_finite() { value } else { 0.0 };
            let steps = path.iter().map(|&step| Value::from(step));
            Value::List([column.into(), threshold.into()].into_iter().chain(steps).collect())
        };
        case.params.clone().forced_splits(Value::List(paths.map(split).into()))
    }),
    ("bins", ANY, |rng, case| {
        let column = Value::from(rng.choose(&numeric_columns(case)));
        let params =
            case.params.clone().forced_bins(Value::Map(vec![(column, vec![0.25, -1.0].into())]));
        params.min_data_in_bin(9).max_bin_by_feature(Value::Map(vec![(0.into(), 3.into())]))
    }),
    ("min_data_per_group", ANY, |_, case| {
        let values = Vec::from_iter(
            case.columns[0].values.iter().map(|value| (value.to_bits() % 11) as f64),
        );
        case.columns[1] = RandomColumn { values, is_categorical: true };
        case.params = case.params.clone().monotone_constraints(vec![0; case.columns.len()]);
        case.params.clone().min_data_per_group(120)
    }),
    ("estimated_samples", ANY, |_, case| case.params.clone().min_child_estimated_samples(25)),
    ("use_missing", ANY, |_, case| case.params.clone().use_missing(false)),
    ("zero_as_missing", ANY, |_, case| case.params.clone().zero_as_missing(true)),
    ("bagging_by_class", &[Logistic], |_, case| {
        case.params.clone().pos_bagging_fraction(0.8).neg_bagging_fraction(0.4).subsample_freq(2)
    }),
    ("bagging_by_query", &[LambdaRank, RankXendcg], |_, case| {
        case.params = case.params.clone().subsample(0.6);
        case.params.clone().bagging_by_query(true)
    }),
    ("rank_score_normalization", &[LambdaRank], |_, case| {
        case.params = case.params.clone().rank_normalization(true);
        case.params.clone().rank_score_normalization(false)
    }),
    ("position_column", &[LambdaRank, RankXendcg], |rng, case| {
        let values = Vec::from_iter((0..case.rows()).map(|_| rng.below(5) as f64));
        case.columns[0] = RandomColumn { values, is_categorical: false };
        case.params = case.params.clone().ignored_features(0);
        case.params.clone().position_column(0).position_bias_regularization(0.1)
    }),
    ("linear", &[SquaredError, Logistic, Softmax, LambdaRank, Cox], |_, case| {
        for column in &mut case.columns {
            column.is_categorical = false;
            column.values.iter_mut().for_each(|value| *value = value.clamp(-1e6, 1e6));
        }
        case.params = case.params.clone().without("monotone_constraints").learning_rate(0.2);
        case.params.clone().boosting("linear")
    }),
];

fn factors(rng: &mut Rng, case: &Case) -> Vec<f64> {
    case.columns.iter().map(|_| rng.choose(&[0.0, 0.3, 1.0, 4.0])).collect()
}

fn numeric_columns(case: &Case) -> Vec<usize> {
    (0..case.columns.len()).filter(|&index| !case.columns[index].is_categorical).collect()
}

fn constrained(rng: &mut Rng, case: &mut Case) -> Params {
    let direction =
        |column: &RandomColumn| if column.is_categorical { 0 } else { rng.choose(&[-1, 0, 1, 1]) };
    case.params = case
        .params
        .clone()
        .monotone_constraints(Vec::<i32>::from_iter(case.columns.iter().map(direction)));
    case.params.clone()
}

/// The option's name, a case that has it, and that case's model without it.
fn case(seed: u64) -> (&'static str, Case, Outcome) {
    let (name, objectives, apply) = OPTIONS[(seed / SEEDS_PER_OPTION) as usize];
    let (mut case, rng) =
        (Case::small(seed, objectives[seed as usize % objectives.len()]), &mut Rng::new(!seed));
    if seed % 4 == 3 {
        case.params = case.params.multi_strategy("multi_output_tree");
    }
    let params = apply(rng, &mut case);
    let without = train_baseline(&case);
    case.params = params;
    (name, case, without)
}

fn seeds() -> std::ops::Range<u64> {
    0..OPTIONS.len() as u64 * SEEDS_PER_OPTION
}

#[test]
fn each_changes_the_trees_and_threads_shards_and_a_pause_do_not() {
    let mut effective = Vec::new();
    for seed in seeds() {
        let (name, case, without) = case(seed);
        let expected = train_baseline(&case);
        expected.model.check().unwrap();
        effective.extend((expected.model.trees != without.model.trees).then_some(name));

        let mut outcomes = train_on_cluster(&case, 3, &mut Rng::new(!seed), Hardware::baseline());
        outcomes.extend(
            [Hardware::cpu(3), Hardware::MultiCpu { devices: 2 }].map(|on| train(&case, on)),
        );
        outcomes.iter().for_each(|outcome| {
            outcome.assert_equals(&expected, format_args!("{name}, seed {seed}"))
        });
        if !["position_column", "linear"].contains(&name) {
            assert!(
                train_in_halves(&case, Hardware::baseline()) == Some(expected.model),
                "{name}, seed {seed}"
            );
        }
    }
    effective.dedup();
    assert_eq!(effective, Vec::from_iter(OPTIONS.iter().map(|&(name, ..)| name)));
}

#[test]
fn every_tree_of_the_intermediate_method_is_monotone() {
    for seed in 0..60 {
        let (mut case, rng) =
            (Case::small(seed, ANY[seed as usize % ANY.len()]), &mut Rng::new(!seed));
        case.params = constrained(rng, &mut case)
            .monotone_constraints_method("intermediate")
            .max_depth(7)
            .max_leaves(50);
        let Some(Value::List(directions)) = case.params.get("monotone_constraints") else {
            unreachable!()
        };
        let model = train_baseline(&case).model;
        for _ in 0..1000 {
            // Codes need no translation here, since any code makes a valid row.
            let mut row =
                Vec::from_iter(case.columns.iter().map(|column| rng.choose(&column.values)));
            let column = rng.choose(&numeric_columns(&case));
            let Value::Integer(direction) = directions[column] else { unreachable!() };
            let (first, second) = (row[column], rng.choose(&case.columns[column].values));
            for tree in model.trees.iter().filter(|_| first < second) {
                let [low, high] = [first, second].map(|value| {
                    row[column] = value;
                    tree.values[tree.leaf_for(|feature| row[feature])]
                });
                assert!((high - low) * direction as f64 >= 0.0, "seed {seed}, column {column}");
            }
        }
    }
}

mod gpu {
    use super::*;
    use crate::gpu::for_each_seed;

    #[test]
    #[ignore = "needs a GPU"]
    fn each_matches_the_cpu() {
        for_each_seed(seeds(), |seed| {
            let (name, case, _) = case(seed);
            for hardware in [Hardware::gpu(), Hardware::MultiGpu { devices: 2 }] {
                train(&case, hardware)
                    .assert_equals(&train_baseline(&case), format_args!("{name}, seed {seed}"));
            }
        });
    }
}
