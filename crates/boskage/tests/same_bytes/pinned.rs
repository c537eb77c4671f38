//! Trained bytes stay the same from one commit to the next.
//!
//! The other tests compare models of one build, so they pass after a change that shifts every path
//! alike. These compare with the hashes in `pinned_hashes.txt`. A change that is meant to alter models
//! needs a changelog entry, and new hashes from `BOSKAGE_UPDATE_PINS=1 cargo test --workspace pinned::`.

use std::{env, fs};

use boskage::{Booster, Dataset, Device, ErrorKind, Folds, Objective, Params, Result, Trainer};
use boskage_runtime::{ThreadPool, thread_limit};
use boskage_train::Settings;
use sha2::{Digest, Sha256};

use crate::case::Case;
use crate::options::OBJECTIVES;
use crate::runs::quartic_loss;

const PINNED: &str = include_str!("pinned_hashes.txt");
/// Each hash covers two tables, each with its own random tree parameters. Their seeds are the objective's
/// index plus these.
const SEED_OFFSETS: [usize; 2] = [0, 29];

/// Trains a case's data, starting from its parameters.
type Mode = fn(Params, &Dataset<'static>) -> Result<Vec<Booster>>;

const MODES: &[(&str, Mode)] = &[
    ("plain", |params, data| train(params, data)),
    ("bagging", |params, data| train(params.subsample(0.7).subsample_freq(2), data)),
    ("gradient_sampling", |params, data| {
        train(params.sampling_method("gradient").subsample(0.5), data)
    }),
    ("goss", |params, data| train(params.sampling_method("goss").subsample(1.0), data)),
    ("parallel_trees", |params, data| train(params.num_parallel_tree(2), data)),
    ("forest", |params, data| train(params.boosting("forest").learning_rate(1.0), data)),
    ("dart", |params, data| train(params.boosting("dart").n_estimators(8).drop_rate(0.4), data)),
    ("linear_leaves", |params, data| train(params.linear_tree(true), data)),
    ("vector_leaves", |params, data| train(params.multi_strategy("multi_output_tree"), data)),
    ("extra_trees", |params, data| train(params.extra_trees(true).path_smooth(5.0), data)),
    ("peer_conventions", |params, data| {
        train(params.unknown_category("unlisted").unseen_missing("zero").base_score(0.5), data)
    }),
    ("class_weight", |params, data| train(params.class_weight("balanced"), data)),
    ("early_stopping", |params, data| {
        train(params.n_estimators(30).early_stopping_rounds(2).validation_fraction(0.3), data)
    }),
    ("init_model", |params, data| {
        let first = trainer(&params, data).run()?;
        Ok(vec![trainer(&params, data).init_model(&first).run()?])
    }),
    ("refit", |params, data| {
        let first = trainer(&params, data).run()?;
        Ok(vec![first.refitter().decay(0.4).refit(data)?])
    }),
    ("cross_validation", |params, data| {
        let mut training = trainer(&params, data).start_folds(&Folds::new(3))?;
        while training.step()? {}
        Ok(training.boosters().collect())
    }),
    ("automatic", |params, data| {
        let mut given = Params::new().learning_rate(0.5);
        for name in ["objective", "quantile_alpha", "device"] {
            if let Some(value) = params.get(name) {
                given.set(name, value.clone())?;
            }
        }
        train(trainer(&given, data).choose_params()?, data)
    }),
];

fn trainer<'t>(params: &'t Params, data: &'t Dataset<'static>) -> Trainer<'t, 'static> {
    let trainer = Trainer::new(params, data).evaluate("train", data);
    let is_custom =
        Settings::new(params).is_ok_and(|settings| settings.objective == Objective::Custom);
    if is_custom { trainer.loss(quartic_loss) } else { trainer }
}

fn train(params: Params, data: &Dataset<'static>) -> Result<Vec<Booster>> {
    Ok(vec![trainer(&params, data).run()?])
}

/// The hash of the models and their metrics. `None` if the objective or its labels refuse this mode.
fn hash(cases: &[Case], mode: Mode, device: Device) -> Option<String> {
    let mut hasher = Sha256::new();
    let mut has_model = false;
    for case in cases {
        let boosters = match mode(case.params.clone().device(device), &case.dataset()) {
            Err(error) if matches!(error.kind(), ErrorKind::Parameter | ErrorKind::Data) => {
                continue;
            }
            outcome => outcome.unwrap_or_else(|error| panic!("{error}, with {:?}", case.params)),
        };
        for booster in boosters {
            has_model = true;
            hasher.update(booster.to_bytes());
            for value in booster.history().iter().flat_map(|series| series.values()) {
                hasher.update(value.to_le_bytes());
            }
        }
    }
    has_model.then(|| hasher.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect())
}

/// One line for each objective and each mode that it allows.
fn hashes(device: Device) -> String {
    let lines_of = |(index, &objective): (usize, &Objective)| {
        let cases = SEED_OFFSETS.map(|offset| Case::small((index + offset) as u64, objective));
        let line =
            |&(name, mode)| Some(format!("{objective} {name} {}\n", hash(&cases, mode, device)?));
        String::from_iter(MODES.iter().filter_map(line))
    };
    ThreadPool::new(thread_limit()).map(OBJECTIVES.iter().enumerate(), lines_of).unwrap().concat()
}

pub(crate) fn assert_hashes_are_pinned(device: Device) {
    let found = hashes(device);
    let changed = Vec::from_iter(found.lines().filter(|line| !PINNED.contains(line)));
    assert!(changed.is_empty(), "these models have changed: {changed:#?}");
    assert_eq!(found.lines().count(), PINNED.lines().count(), "a mode is now refused");
}

#[test]
fn every_objective_and_mode_trains_the_pinned_bytes() {
    if env::var_os("BOSKAGE_UPDATE_PINS").is_some() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/same_bytes/pinned_hashes.txt");
        return fs::write(path, hashes(Device::Cpu)).unwrap();
    }
    assert_hashes_are_pinned(Device::Cpu);
}
