//! Every way of training on the CPU gives the same model.

use boskage::{Objective, Output};
use boskage_cpu::{CpuBackend, Tuning};
use boskage_math::Simd;
use boskage_model::{Model, Tree};
use boskage_runtime::ensure;
use boskage_train::backend::Capacity;

use crate::case::Case;
use crate::options::OBJECTIVES;
use crate::reference;
use crate::rng::Rng;
use crate::runs::{
    Hardware, assert_same_model, problem, train, train_baseline, train_in_halves, train_on_cluster,
};

#[test]
fn the_trainer_equals_the_naive_reference() {
    let mut splits = 0;
    for seed in 0..360 {
        let case = Case::plain(seed, if seed % 10 == 0 { 700 } else { 150 });
        let model = train_baseline(&case).model;
        let expected = Model { trees: reference::train(&problem(&case)), ..model.clone() };
        assert_same_model(&model, &expected, format_args!("seed {seed}"));
        splits += model.trees.iter().map(|tree| tree.splits().count()).sum::<usize>();
    }
    assert!(splits > 5000, "the cases made only {splits} splits");
}

/// Such nodes are searched by the ranks of their bins, which only groups of numeric columns allow.
#[test]
fn nodes_with_far_fewer_rows_than_bins_equal_the_naive_reference() {
    let mut small_splits = 0;
    for seed in 500..524 {
        let (mut case, rng) = (Case::plain(seed, 300), &mut Rng::new(!seed));
        for column in case.columns.iter_mut().filter(|column| !column.is_categorical) {
            // With few steps there are ties, and with none the column has too few bins to rank.
            let steps = rng.choose(&[1e9, 1e9, 200.0, 0.0]);
            for value in column.values.iter_mut().filter(|value| !value.is_nan()) {
                *value = value.signum() + (steps * rng.uniform()).round();
            }
        }
        let max_bin = rng.choose(&[255, 256]);
        case.params = case.params.max_bin(max_bin).max_depth(7).max_leaves(0).n_estimators(2);
        let model = train_baseline(&case).model;
        let expected = Model { trees: reference::train(&problem(&case)), ..model.clone() };
        assert_same_model(&model, &expected, format_args!("seed {seed}"));
        let deep_splits = |tree: &Tree| tree.splits().count().saturating_sub(7);
        small_splits += model.trees.iter().map(deep_splits).sum::<usize>();
    }
    assert!(small_splits > 200, "the cases made only {small_splits} deep splits");
}

#[test]
fn threads_change_nothing() {
    for seed in 1000..1072 {
        // The large cases span several blocks of rows, and their sums outgrow packed histogram cells.
        let case = Case::new(seed, if seed % 7 == 0 { 120_000 } else { 6000 });
        let expected = train_baseline(&case);
        for threads in [2, 7] {
            let outcome = train(&case, Hardware::cpu(threads));
            outcome.assert_equals(&expected, format_args!("seed {seed}, {threads} threads"));
        }
    }
}

#[test]
fn bracketed_leaf_quantiles_equal_those_of_radix_select() {
    let has_quantile_leaves = |&seed: &u64| {
        matches!(
            OBJECTIVES[seed as usize % OBJECTIVES.len()],
            Objective::AbsoluteError | Objective::Mape | Objective::Quantile
        )
    };
    for seed in (6000..6087).filter(has_quantile_leaves) {
        // Only a single shard uses brackets, and only for large leaves.
        let mut case = Case::new(seed, 16_000);
        case.params = case.params.max_depth(2);
        let expected = train(&case, Hardware::MultiCpu { devices: 2 });
        train_baseline(&case).assert_equals(&expected, format_args!("seed {seed}"));
    }
}

#[test]
fn vector_instructions_change_nothing() {
    let instruction_sets = Vec::from_iter(Simd::available());
    println!("comparing {instruction_sets:?}");
    for seed in 2000..2120 {
        let case = Case::new(seed, 2000);
        let train_with = |simd| {
            let tuning = Tuning { simd, ..Tuning::default() };
            train(&case, Hardware::Cpu { threads: 1, tuning })
        };
        let expected = train_with(instruction_sets[0]);
        for &simd in &instruction_sets[1..] {
            train_with(simd).assert_equals(&expected, format_args!("seed {seed}, {simd:?}"));
        }
    }
}

#[test]
fn blocks_bundles_batches_and_kept_histograms_change_nothing() {
    for seed in 3000..3120 {
        let (case, rng) = (Case::new(seed, 2000), &mut Rng::new(!seed));
        let capacity = Capacity {
            trees: rng.choose(&[1, 2, 9]),
            splits: rng.choose(&[1, 3, 100]),
            spare_splits: rng.choose(&[0, 5]),
            kept: rng.choose(&[0, 2, 1000]),
            rows_worth_keeping: rng.choose(&[0, 50]),
        };
        let tuning = Tuning {
            block_rows: Some(rng.choose(&[16, 296])),
            max_codes: Some(rng.choose(&[0, 30, 256])),
            capacity: Some(capacity),
            concurrent_fits: rng.choose(&[1, 5]),
            ..Tuning::default()
        };
        let outcome = train(&case, Hardware::Cpu { threads: 2, tuning });
        outcome.assert_equals(&train_baseline(&case), format_args!("seed {seed}, {tuning:?}"));
    }
}

#[test]
fn a_cluster_changes_nothing() {
    for seed in 4000..4145 {
        let case = Case::new(seed, 1500);
        let expected = train_baseline(&case);
        for outcome in train_on_cluster(&case, 3, &mut Rng::new(!seed), Hardware::baseline()) {
            outcome.assert_equals(&expected, format_args!("seed {seed}"));
        }
    }
}

#[test]
fn several_devices_change_nothing() {
    for seed in 4500..4616 {
        // The smallest cases leave some devices without rows.
        let (rows, devices) = if seed % 9 == 0 { (6, 7) } else { (900, 2 + seed as usize % 3) };
        let case = Case::new(seed, rows);
        let outcome = train(&case, Hardware::MultiCpu { devices });
        outcome.assert_equals(&train_baseline(&case), format_args!("seed {seed}"));
    }
}

#[test]
fn a_device_that_fails_releases_the_others_and_its_error_is_reported() {
    let backend = problem(&Case::new(0, 900)).on_several_devices(3, |rank, part| {
        ensure!(rank != 2, Device, "out of memory");
        // The other devices wait here for the one that has failed.
        part.context.collective().total(1)?;
        Ok(Box::new(CpuBackend::new(part, Tuning::default())?))
    });
    assert_eq!(backend.err().map(|error| error.to_string()).as_deref(), Some("out of memory"));
}

#[test]
fn sparse_and_dense_tables_give_the_same_model() {
    for seed in 5000..5060 {
        let mut case = Case::new(seed, 3000);
        let expected = train_baseline(&case);
        case.is_sparse = !case.is_sparse;
        train_baseline(&case).assert_equals(&expected, format_args!("seed {seed}"));
    }
}

#[test]
fn predicted_leaves_are_those_of_a_plain_walk_down_each_tree() {
    for seed in 6000..6090 {
        let case = Case::new(seed, 900);
        let (outcome, data) = (train_baseline(&case), case.dataset());
        let (model, booster) = (&outcome.model, outcome.booster());
        let predicted = booster.predictor().output(Output::Leaf).n_jobs(2).predict(data.table());

        let features = model.schema.align(data.table(), model.unknown_category).unwrap();
        let reader = features.reader(0..features.count());
        let mut values = vec![0.0; features.count()];
        for (row, leaves) in predicted.unwrap().rows().enumerate() {
            reader.read(row..row + 1, &mut values, 1);
            let walked = model.trees.iter().map(|tree| tree.leaf_for(|feature| values[feature]));
            let walked = Vec::from_iter(walked.map(|leaf| leaf as f64));
            assert_eq!(leaves, walked, "seed {seed}, row {row}");
        }
    }
}

#[test]
fn metrics_during_training_are_those_of_the_finished_model() {
    for seed in 6000..6090 {
        let case = Case::new(seed, 900);
        let outcome = train_baseline(&case);
        let (on_train, on_copy) = outcome.history.split_at(outcome.history.len() / 2);
        for (train, copy) in on_train.iter().zip(on_copy) {
            assert_eq!(train.values(), copy.values(), "seed {seed}, {}", train.metric());
        }

        let metrics =
            Vec::from_iter(on_train.iter().map(|series| series.metric().parse().unwrap()));
        let evaluated = outcome.booster().evaluate(&case.dataset(), &metrics).unwrap();
        if case.has_exact_margins() {
            for ((metric, value), series) in evaluated.into_iter().zip(on_train) {
                assert_eq!(Some(&value), series.values().last(), "seed {seed}, {metric}");
            }
        }
    }
}

#[test]
fn stopping_and_continuing_changes_nothing() {
    for seed in 7000..7145 {
        let case = Case::new(seed, 600);
        if let Some(model) = train_in_halves(&case, Hardware::baseline())
            && case.resumes_exactly()
        {
            assert_same_model(&model, &train_baseline(&case).model, format_args!("seed {seed}"));
        }
    }
}

#[test]
fn a_refit_on_the_same_rows_gives_the_same_leaves() {
    for seed in 8000..8092 {
        let mut case = Case::plain(seed, 600);
        // A refit uses all rows, and applies monotone constraints only after it has found the steps.
        let unconstrained = vec![0; case.columns.len()];
        case.params = case.params.subsample(1.0).monotone_constraints(unconstrained);
        case.params = case.params.linear_tree(seed % 2 == 0);
        let expected = train_baseline(&case);
        let booster = expected.booster();
        let refitted = booster.refitter().decay(0.0).n_jobs(2).refit(&case.dataset()).unwrap();
        assert_same_model(refitted.model(), &expected.model, format_args!("seed {seed}"));
    }
}
