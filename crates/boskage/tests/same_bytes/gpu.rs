//! The GPU gives the CPU's bytes. Run these with `cargo test -- --ignored gpu::`.

use boskage::{Booster, Device, GrowPolicy, Output};

use crate::case::{Case, Dice};
use crate::runs::{Way, train, train_in_halves, train_in_shards};

/// On several threads. Slow checkers such as compute-sanitizer set a stride, to run fewer cases.
fn for_each_seed(seeds: impl Iterator<Item = u64> + Send, test: impl Fn(u64) + Sync) {
    let stride = std::env::var("BOSKAGE_TEST_STRIDE").map_or(1, |stride| stride.parse().unwrap());
    let seeds = std::sync::Mutex::new(seeds.step_by(stride));
    let next = || seeds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get().div_ceil(3) {
            scope.spawn(|| std::iter::from_fn(next).for_each(&test));
        }
    });
}

fn compare(case: &Case, context: std::fmt::Arguments<'_>) {
    train(case, Way::Gpu)
        .assert_equals(&train(case, Way::Cpu { threads: 4, tuning: Default::default() }), context);
}

#[test]
#[ignore = "needs a GPU"]
fn every_loss_metric_and_option_gives_the_models_and_histories_of_the_cpu() {
    for_each_seed(0..580, |seed| {
        for policy in [GrowPolicy::Depthwise, GrowPolicy::Lossguide] {
            let mut case = Case::new(seed, 5000);
            case.params = case.params.grow_policy(policy);
            compare(&case, format_args!("seed {seed}, {policy}"));
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn tables_large_enough_to_overflow_narrow_cells_do_too() {
    for_each_seed(1000..1029, |seed| {
        compare(&Case::new(seed, 500_000), format_args!("seed {seed}"));
    });
}

#[test]
#[ignore = "needs a GPU"]
fn shards_on_one_gpu_do_too() {
    for_each_seed(2000..2058, |seed| {
        let case = Case::new(seed, 1500);
        let expected = train(&case, Way::plain());
        for outcome in train_in_shards(&case, 3, &mut Dice::new(!seed), Way::Gpu) {
            outcome.assert_equals(&expected, format_args!("seed {seed}"));
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn fits_spread_over_several_back_ends_on_one_gpu_do_too() {
    for_each_seed(2500..2616, |seed| {
        let (rows, parts) = if seed % 9 == 0 { (6, 7) } else { (3000, 2 + seed as usize % 3) };
        let case = Case::new(seed, rows);
        let way = Way::MultiDeviceBackend { parts, on_gpu: true };
        train(&case, way).assert_equals(&train(&case, Way::plain()), format_args!("seed {seed}"));
    });
}

#[test]
#[ignore = "needs a GPU"]
fn fits_that_stop_and_train_on_do_too() {
    for_each_seed(4000..4058, |seed| {
        let case = Case::new(seed, 1500);
        let expected = train_in_halves(&case, Way::plain());
        assert!(train_in_halves(&case, Way::Gpu) == expected, "seed {seed}");
    });
}

#[test]
#[ignore = "needs a GPU"]
fn refits_do_too() {
    for_each_seed((5000..5087).filter(|seed| seed % 29 != 28), |seed| {
        let case = Case::new(seed, 3000);
        let booster = Booster::from_bytes(&train(&case, Way::plain()).model.to_bytes()).unwrap();
        let fewer = case.dataset(std::slice::from_ref(&(0..case.rows() / 2)));
        let [cpu, gpu] = [Device::Cpu, Device::Cuda(0)]
            .map(|device| booster.refitter().decay(0.4).device(device).refit(&fewer).unwrap());
        assert!(gpu.to_bytes() == cpu.to_bytes(), "seed {seed}");
    });
}

#[test]
#[ignore = "needs a GPU"]
fn predictions_are_those_of_the_cpu() {
    for_each_seed(3000..3090, |seed| {
        let case = Case::new(seed, 20_000);
        let booster = Booster::from_bytes(&train(&case, Way::plain()).model.to_bytes()).unwrap();
        let data = case.whole();
        for (output, rounds) in [
            (Output::Value, booster.rounds()),
            (Output::Margin, 0),
            (Output::Margin, 1),
            (Output::Leaf, 1),
        ] {
            let predictor = booster.predictor().output(output).rounds(rounds);
            let predictor =
                case.offsets().map_or(predictor.clone(), |offsets| predictor.offsets(offsets));
            let [cpu, gpu] = [Device::Cpu, Device::Cuda(0)]
                .map(|device| predictor.clone().device(device).predict(data.table()));
            assert!(gpu.unwrap() == cpu.unwrap(), "seed {seed}, {output:?}");
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn every_objective_and_mode_trains_the_pinned_bytes() {
    crate::pinned::assert_hashes_are_pinned(Device::Cuda(0));
}
