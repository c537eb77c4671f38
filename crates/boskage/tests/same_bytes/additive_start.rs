//! A fit with an additive start gives the same model however the work is done.

use boskage::Objective::{Gamma, Logistic, OneVsAll, Poisson, Softmax, SquaredError, Tweedie};
use boskage_train::Settings;

use crate::case::Case;
use crate::rng::Rng;
use crate::runs::{Hardware, Outcome, train, train_baseline, train_in_halves, train_on_cluster};

const SEEDS: u64 = 42;
/// No case has this learning rate, so it tells the trees of the start from the others.
const FRACTION: f64 = 0.77;

/// Half of its rounds end within the start, and the rest pass its end.
fn case(seed: u64) -> Case {
    let objectives = [SquaredError, Poisson, Gamma, Tweedie, Logistic, Softmax, OneVsAll];
    let mut case = Case::small(seed, objectives[seed as usize % objectives.len()]);
    let params = case.params.multi_strategy("one_output_per_tree");
    case.params = params.additive_start(FRACTION).n_estimators(12);
    case
}

/// Also returns whether the start has found the effect of any column.
fn baseline(case: &Case) -> (Outcome, bool) {
    let outcome = train_baseline(case);
    outcome.model.check().unwrap();
    let trees = outcome.model.trees.iter();
    let has_effect = trees.filter(|tree| tree.rate == FRACTION).any(|tree| tree.leaves() > 1);
    assert_ne!(Settings::new(&case.params).unwrap().learning_rate, FRACTION);
    (outcome, has_effect)
}

#[test]
fn threads_shards_and_a_pause_change_no_byte() {
    let mut with_effects = 0;
    for seed in 0..SEEDS {
        let case = case(seed);
        let (expected, has_effect) = baseline(&case);
        with_effects += u64::from(has_effect);
        let mut outcomes = train_on_cluster(&case, 3, &mut Rng::new(!seed), Hardware::baseline());
        outcomes.extend(
            [Hardware::cpu(3), Hardware::MultiCpu { devices: 2 }].map(|on| train(&case, on)),
        );
        outcomes
            .iter()
            .for_each(|outcome| outcome.assert_equals(&expected, format_args!("seed {seed}")));
        assert!(
            train_in_halves(&case, Hardware::baseline()) == Some(expected.model),
            "seed {seed}"
        );
    }
    assert!(with_effects > SEEDS / 2, "{with_effects}");
}

mod gpu {
    use super::*;
    use crate::gpu::for_each_seed;

    #[test]
    #[ignore = "needs a GPU"]
    fn an_additive_start_matches_the_cpu() {
        for_each_seed(0..SEEDS, |seed| {
            let case = case(seed);
            let (expected, _) = baseline(&case);
            train(&case, Hardware::gpu()).assert_equals(&expected, format_args!("seed {seed}"));
            assert!(train_in_halves(&case, Hardware::gpu()) == Some(expected.model), "seed {seed}");
        });
    }
}
