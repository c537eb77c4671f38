//! Every way of training on the CPU gives one model.

use boskage::{Booster, Output};
use boskage_collective::ShardContext;
use boskage_cpu::{CpuBackend, Tuning};
use boskage_math::Simd;
use boskage_runtime::ensure;
use boskage_train::backend::Capacity;

use crate::case::{Case, Dice};
use crate::reference;
use crate::runs::{Outcome, Way, problem, train, train_in_halves, train_in_shards};

#[test]
fn the_grower_equals_the_plain_reference() {
    let mut splits = 0;
    for seed in 0..360 {
        let case = Case::plain(seed, if seed % 10 == 0 { 700 } else { 150 });
        let grown = train(&case, Way::plain());
        let problem = problem(
            &case,
            std::slice::from_ref(&(0..case.rows())),
            ShardContext::single_process(case.rows()),
            1,
            None,
        );
        let model =
            boskage_model::Model { trees: reference::trees(&problem), ..grown.model.clone() };
        grown.assert_equals(
            &Outcome { model, history: grown.history.clone() },
            format_args!("seed {seed}"),
        );
        splits += grown.model.trees.iter().map(|tree| tree.splits().count()).sum::<usize>();
    }
    assert!(splits > 5000, "the cases made only {splits} splits");
}

#[test]
fn threads_change_nothing() {
    for seed in 1000..1072 {
        // The large cases overflow narrow cells, and are built in pieces.
        let case = Case::new(seed, if seed % 7 == 0 { 120_000 } else { 6000 });
        let expected = train(&case, Way::plain());
        for threads in [2, 7] {
            let outcome = train(&case, Way::Cpu { threads, tuning: Tuning::default() });
            outcome.assert_equals(&expected, format_args!("seed {seed}, {threads} threads"));
        }
    }
}

#[test]
fn vector_instructions_change_nothing() {
    println!("comparing {:?}", Vec::from_iter(Simd::available()));
    for seed in 2000..2120 {
        let case = Case::new(seed, 2000);
        let with = |simd| {
            train(&case, Way::Cpu { threads: 1, tuning: Tuning { simd, ..Tuning::default() } })
        };
        let mut outcomes = Simd::available().map(|simd| (simd, with(simd)));
        let (_, scalar) = outcomes.next().unwrap();
        outcomes.for_each(|(simd, outcome)| {
            outcome.assert_equals(&scalar, format_args!("seed {seed}, {simd:?}"))
        });
    }
}

#[test]
fn blocks_bundles_batches_and_kept_histograms_change_nothing() {
    for seed in 3000..3120 {
        let (case, dice) = (Case::new(seed, 2000), &mut Dice::new(!seed));
        let capacity = Capacity {
            trees: dice.pick(&[1, 2, 9]),
            splits: dice.pick(&[1, 3, 100]),
            spare_splits: dice.pick(&[0, 5]),
            kept: dice.pick(&[0, 2, 1000]),
            rows_worth_keeping: dice.pick(&[0, 50]),
        };
        let tuning = Tuning {
            block_rows: Some(dice.pick(&[16, 296])),
            max_codes: Some(dice.pick(&[0, 30, 256])),
            capacity: Some(capacity),
            ..Tuning::default()
        };
        let outcome = train(&case, Way::Cpu { threads: 2, tuning });
        outcome.assert_equals(&train(&case, Way::plain()), format_args!("seed {seed}, {tuning:?}"));
    }
}

#[test]
fn shards_change_nothing() {
    for seed in 4000..4145 {
        let case = Case::new(seed, 1500);
        let expected = train(&case, Way::plain());
        for outcome in train_in_shards(&case, 3, &mut Dice::new(!seed), Way::plain()) {
            outcome.assert_equals(&expected, format_args!("seed {seed}"));
        }
    }
}

#[test]
fn spreading_over_several_back_ends_changes_nothing() {
    for seed in 4500..4616 {
        // The smallest cases leave some parts without rows.
        let (rows, parts) = if seed % 9 == 0 { (6, 7) } else { (900, 2 + seed as usize % 3) };
        let case = Case::new(seed, rows);
        let way = Way::MultiDeviceBackend { parts, on_gpu: false };
        train(&case, way).assert_equals(&train(&case, Way::plain()), format_args!("seed {seed}"));
    }
}

#[test]
fn a_part_that_fails_frees_the_others_and_gives_the_cause() {
    let case = Case::new(0, 900);
    let all = 0..case.rows();
    let whole = problem(&case, &[all], ShardContext::single_process(case.rows()), 1, None);
    let spread = whole.on_several_devices(3, |rank, part| {
        ensure!(rank != 2, Device, "out of memory");
        part.context.collective().total(1)?;
        Ok(Box::new(CpuBackend::new(part, Tuning::default())?))
    });
    assert_eq!(spread.err().map(|error| error.to_string()).as_deref(), Some("out of memory"));
}

#[test]
fn sparse_and_dense_tables_give_one_model() {
    for seed in 5000..5060 {
        let mut case = Case::new(seed, 3000);
        let expected = train(&case, Way::plain());
        case.is_sparse = !case.is_sparse;
        train(&case, Way::plain()).assert_equals(&expected, format_args!("seed {seed}"));
    }
}

#[test]
fn prediction_equals_the_plain_walk_and_the_history() {
    for seed in 6000..6090 {
        let case = Case::new(seed, 900);
        let (Outcome { model, history }, data) = (train(&case, Way::plain()), case.whole());
        let booster = Booster::from_bytes(&model.to_bytes()).unwrap();
        let leaves =
            booster.predictor().output(Output::Leaf).n_jobs(2).predict(data.table()).unwrap();

        let features = model.schema.align(data.table(), model.unknown_category).unwrap();
        let (reader, mut cells) =
            (features.reader(0..features.count()), vec![0.0; features.count()]);
        for (row, leaves) in leaves.rows().enumerate() {
            reader.read(row..row + 1, &mut cells, 1);
            let walked =
                model.trees.iter().map(|tree| tree.leaf_for(|feature| cells[feature]) as f64);
            assert_eq!(leaves, Vec::from_iter(walked), "seed {seed}, row {row}");
        }
        let [own, copy] =
            [0, 1].map(|set| &history[set * history.len() / 2..][..history.len() / 2]);
        assert!(
            own.iter().zip(copy).all(|(own, copy)| own.values() == copy.values()),
            "seed {seed}"
        );
        let metrics = Vec::from_iter(own.iter().map(|series| series.metric().parse().unwrap()));
        let values = booster.evaluate(&data, &metrics).unwrap();
        for ((metric, value), series) in
            values.into_iter().zip(own).filter(|_| case.has_exact_margins())
        {
            assert_eq!(Some(&value), series.values().last(), "seed {seed}, {metric}");
        }
    }
}

#[test]
fn stopping_and_training_on_changes_nothing() {
    for seed in 7000..7145 {
        let case = Case::new(seed, 600);
        let expected = train(&case, Way::plain());
        let is_exact = case.has_exact_margins() || !case.is_linear();
        if let Some(model) = train_in_halves(&case, Way::plain()).filter(|_| is_exact) {
            Outcome { model, history: expected.history.clone() }
                .assert_equals(&expected, format_args!("seed {seed}"));
        }
    }
}

#[test]
fn a_refit_on_the_same_rows_gives_the_same_leaves() {
    for seed in 8000..8092 {
        let mut case = Case::plain(seed, 600);
        let no_signs = vec![0; case.columns.len()];
        case.params =
            case.params.subsample(1.0).monotone_constraints(no_signs).linear_tree(seed % 2 == 0);
        let expected = train(&case, Way::plain());
        let booster = Booster::from_bytes(&expected.model.to_bytes()).unwrap();
        let model =
            booster.refitter().decay(0.0).n_jobs(2).refit(&case.whole()).unwrap().model().clone();
        Outcome { model, history: expected.history.clone() }
            .assert_equals(&expected, format_args!("seed {seed}"));
    }
}
