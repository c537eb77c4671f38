//! A GPU gives the same bytes as the CPU. Run these with `cargo test -- --ignored gpu::`.

use std::fmt::Display;
use std::sync::Mutex;
use std::{env, thread};

use boskage::{Device, GrowPolicy, Objective, Output};

use crate::case::Case;
use crate::options::OBJECTIVES;
use crate::rng::Rng;
use crate::runs::{Hardware, train, train_baseline, train_in_halves, train_on_cluster};

/// Runs `test` for each seed, on several threads. `BOSKAGE_TEST_STRIDE=n` takes only every n-th seed, for
/// slow checkers such as compute-sanitizer.
pub(crate) fn for_each_seed(seeds: impl Iterator<Item = u64> + Send, test: impl Fn(u64) + Sync) {
    let stride = env::var("BOSKAGE_TEST_STRIDE").map_or(1, |stride| stride.parse().unwrap());
    let seeds = Mutex::new(seeds.step_by(stride));
    let next_seed = || seeds.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get().div_ceil(3) {
            scope.spawn(|| std::iter::from_fn(next_seed).for_each(&test));
        }
    });
}

fn assert_gpu_equals_cpu(case: &Case, context: impl Display) {
    train(case, Hardware::gpu()).assert_equals(&train(case, Hardware::cpu(4)), context);
}

#[test]
#[ignore = "needs a GPU"]
fn every_loss_metric_and_option_matches_the_cpu() {
    for_each_seed(0..580, |seed| {
        for policy in [GrowPolicy::Depthwise, GrowPolicy::Lossguide] {
            let mut case = Case::new(seed, 5000);
            case.params = case.params.grow_policy(policy);
            assert_gpu_equals_cpu(&case, format_args!("seed {seed}, {policy}"));
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn tables_large_enough_to_overflow_32_bit_sums_match_the_cpu() {
    for_each_seed(1000..1029, |seed| {
        assert_gpu_equals_cpu(&Case::new(seed, 500_000), format_args!("seed {seed}"));
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_cluster_matches_the_cpu() {
    for_each_seed(2000..2058, |seed| {
        let case = Case::new(seed, 1500);
        let expected = train_baseline(&case);
        for outcome in train_on_cluster(&case, 3, &mut Rng::new(!seed), Hardware::gpu()) {
            outcome.assert_equals(&expected, format_args!("seed {seed}"));
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn several_devices_match_the_cpu() {
    for_each_seed(2500..2616, |seed| {
        // The smallest cases leave some devices without rows.
        let (rows, devices) = if seed % 9 == 0 { (6, 7) } else { (3000, 2 + seed as usize % 3) };
        let case = Case::new(seed, rows);
        let outcome = train(&case, Hardware::MultiGpu { devices });
        outcome.assert_equals(&train_baseline(&case), format_args!("seed {seed}"));
    });
}

#[test]
#[ignore = "needs a GPU"]
fn stopping_and_continuing_matches_the_cpu() {
    for_each_seed(4000..4058, |seed| {
        let case = Case::new(seed, 1500);
        let expected = train_in_halves(&case, Hardware::baseline());
        assert!(train_in_halves(&case, Hardware::gpu()) == expected, "seed {seed}");
    });
}

#[test]
#[ignore = "needs a GPU"]
fn refits_match_the_cpu() {
    // A model does not store its custom loss, so it cannot be refitted.
    let is_built_in =
        |&seed: &u64| OBJECTIVES[seed as usize % OBJECTIVES.len()] != Objective::Custom;
    for_each_seed((5000..5087).filter(is_built_in), |seed| {
        let case = Case::new(seed, 3000);
        let (booster, half) = (train_baseline(&case).booster(), case.subset(0..case.rows() / 2));
        let [cpu, gpu] = [Device::Cpu, Device::Cuda(0)]
            .map(|device| booster.refitter().decay(0.4).device(device).refit(&half).unwrap());
        assert!(gpu.to_bytes() == cpu.to_bytes(), "seed {seed}");
    });
}

#[test]
#[ignore = "needs a GPU"]
fn predictions_match_the_cpu() {
    for_each_seed(3000..3090, |seed| {
        let case = Case::new(seed, 20_000);
        let (booster, data) = (train_baseline(&case).booster(), case.dataset());
        for (output, rounds) in [
            (Output::Value, booster.rounds()),
            (Output::Margin, 0),
            (Output::Margin, 1),
            (Output::Leaf, 1),
        ] {
            let mut predictor = booster.predictor().output(output).rounds(rounds);
            if let Some(offsets) = case.offsets() {
                predictor = predictor.offsets(offsets);
            }
            let [cpu, gpu] = [Device::Cpu, Device::Cuda(0)]
                .map(|device| predictor.clone().device(device).predict(data.table()).unwrap());
            assert!(gpu == cpu, "seed {seed}, {output:?}");
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn every_objective_and_mode_trains_the_pinned_bytes() {
    crate::pinned::assert_hashes_are_pinned(Device::Cuda(0));
}
