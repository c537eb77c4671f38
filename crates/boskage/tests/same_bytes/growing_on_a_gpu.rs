//! A GPU that grows whole trees by itself, and runs ahead of the host, gives what the host's grower does.

use boskage::{Dataset, Device, Folds, GrowPolicy, Objective, Params, Table, Trainer};
use boskage_gpu::Tuning;

use crate::case::Case;
use crate::gpu::for_each_seed;
use crate::rng::Rng;
use crate::runs::{Hardware, quartic_loss, train, train_baseline};

const DEVICES: [Device; 2] = [Device::Cpu, Device::Cuda(0)];

/// Both devices must give the same model, or the same error, which is returned.
fn assert_same_fit(params: &Params, data: &Dataset<'_>, seed: u64) -> Result<Vec<u8>, String> {
    let [cpu, gpu] = DEVICES.map(|device| {
        let outcome = Trainer::new(&params.clone().device(device), data).run();
        outcome.map(|booster| booster.to_bytes()).map_err(|error| error.to_string())
    });
    assert!(cpu == gpu, "seed {seed}, {params:?}: {:?}", gpu.err());
    cpu
}

#[test]
#[ignore = "needs a GPU"]
fn the_tuning_changes_no_byte() {
    for_each_seed(6000..6174, |seed| {
        let (case, rng) = (Case::new(seed, 5000), &mut Rng::new(!seed));
        let tuning = Tuning {
            concurrent_fits: rng.choose(&[1, 2, 40, 1000]),
            max_histogram_bytes: rng.choose(&[0, 1 << 18, 1 << 21]),
            grows_trees: rng.bernoulli(0.6),
        };
        let outcome = train(&case, Hardware::Gpu(tuning));
        outcome.assert_equals(&train_baseline(&case), format_args!("seed {seed}, {tuning:?}"));
    });
}

#[test]
#[ignore = "needs a GPU"]
fn trees_of_thousands_of_nodes_and_with_tied_gains_match_the_cpu() {
    for_each_seed(0..24, |seed| {
        let rng = &mut Rng::new(seed);
        let (rows, columns, levels) = (6000, 4, rng.choose(&[8, 200]));
        let values = Vec::from_iter((0..rows * columns).map(|_| rng.below(levels) as f64));
        // With labels of 0 and 1, many small nodes have exactly the same gain.
        let labels = Vec::from_iter((0..rows).map(|_| rng.below(2) as f64));
        let data = Dataset::new(Table::from_rows(values, columns).unwrap(), labels).unwrap();
        let (max_depth, max_leaves) =
            rng.choose(&[(0, 0), (14, 0), (0, 300), (0, 1500), (16, 700)]);
        let params = Params::new()
            .n_estimators(2)
            .max_depth(max_depth)
            .max_leaves(max_leaves)
            .grow_policy(rng.choose(&[GrowPolicy::Depthwise, GrowPolicy::Lossguide]))
            .min_child_samples(rng.choose(&[1, 2]))
            .subsample(rng.choose(&[1.0, 0.8]));
        assert_same_fit(&params, &data, seed).unwrap();
    });
}

#[test]
#[ignore = "needs a GPU"]
fn columns_of_thousands_of_categories_match_the_cpu() {
    for_each_seed(0..12, |seed| {
        let rng = &mut Rng::new(seed);
        let (rows, levels) = (40_000, rng.choose(&[3000, 12_000]));
        let codes = Vec::from_iter((0..rows).map(|_| rng.below(levels) as f64));
        let labels = Vec::from_iter(codes.iter().map(|code| code % 3.0 + rng.below(2) as f64));
        let table = Table::from_rows(codes, 1).unwrap().with_categorical([0]).unwrap();
        let params = Params::new()
            .n_estimators(2)
            .max_depth(2)
            .cat_smooth(rng.choose(&[0.0, 2.0]))
            .max_cat_threshold(rng.choose(&[5, 32, 700]));
        assert_same_fit(&params, &Dataset::new(table, labels).unwrap(), seed).unwrap();
    });
}

#[test]
#[ignore = "needs a GPU"]
fn damped_steps_and_overflows_match_the_cpu() {
    for_each_seed(0..8, |seed| {
        let rng = &mut Rng::new(seed);
        let values = Vec::from_iter((0..2 * 2000).map(|_| rng.uniform()));
        // The first Newton steps for so rare a class are in the hundreds.
        let labels = Vec::from_iter(values.chunks(2).map(|row| f64::from(row[0] * row[1] > 0.9)));
        let data = Dataset::new(Table::from_rows(values, 2).unwrap(), labels).unwrap();
        let params =
            Params::new().n_estimators(6).max_depth(4).reg_lambda(0.0).min_child_weight(0.0);
        let damped = params.clone().objective(Objective::Logistic).learning_rate(1.0);
        assert_same_fit(&damped.monotone_constraints(vec![rng.choose(&[0, 1]), 0]), &data, seed)
            .unwrap();
        let error = assert_same_fit(&params.learning_rate(1e100), &data, seed).unwrap_err();
        assert!(error.contains("overflowed"), "{error}");
    });
}

#[test]
#[ignore = "needs a GPU"]
fn folds_with_a_changing_learning_rate_match_the_cpu_after_every_round() {
    for_each_seed(7000..7058, |seed| {
        let case = Case::new(seed, 2000);
        let data = case.dataset();
        let is_custom = case.params.get("objective") == Some(&Objective::Custom.into());
        let [cpu, gpu] = DEVICES.map(|device| {
            let params = case.params.clone().device(device);
            let trainer = Trainer::new(&params, &data);
            let trainer = if is_custom { trainer.loss(quartic_loss) } else { trainer };
            let mut training =
                trainer.start_folds(&Folds::new(3)).map_err(|error| error.to_string())?;
            let mut seen = Vec::new();
            // It stops while the GPU is growing another round.
            while training.rounds() < 3 && training.step().map_err(|error| error.to_string())? {
                seen.extend(training.boosters().map(|booster| booster.to_bytes()));
                training.set_learning_rate(0.5 / training.rounds() as f64);
            }
            Ok::<_, String>((seen, training.history().to_vec()))
        });
        assert!(cpu == gpu, "seed {seed}");
    });
}
