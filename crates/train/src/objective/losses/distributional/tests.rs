//! Each loss is compared with its likelihood, which the Python tests compare with SciPy's.

use boskage_collective::SingleProcess;
use boskage_data::Table;
use boskage_math::{RandomKey, exp};
use boskage_runtime::ThreadPool;

use super::*;
use crate::dataset::Dataset;
use crate::objective::losses::StoredScores;
use crate::objective::{Targets, Task};
use crate::params::{Objective, Params};

type Likelihood = fn(f64, [f64; 2]) -> f64;

const LOSSES: [(Objective, Likelihood); 4] = [
    (Objective::Normal, normal_nll),
    (Objective::LogNormal, lognormal_nll),
    (Objective::StudentT, |label, margins| student_t_nll(label, margins, 4.0)),
    (Objective::NegativeBinomial, negative_binomial_nll),
];

fn task(objective: Objective) -> Task {
    Task::new(&Settings::new(&Params::new().objective(objective)).unwrap(), None, 1).unwrap()
}

fn derivatives(task: &Task, output: usize, label: f64, margins: [f64; 2]) -> (f64, f64) {
    task.losses[output]
        .derivatives([label; 2], StoredScores { scores: &margins, rows: 1, row: 0, output })
}

#[test]
fn gradients_agree_with_finite_differences() {
    const STEP: f64 = 1e-4;
    for (objective, nll) in LOSSES {
        for key in (0..60).map(RandomKey::new) {
            let label = 1.0 + (key.draw(0) % 9) as f64;
            let margins = [3.0 * key.fraction(1), 3.0 * key.fraction(2) - 2.0];
            for output in 0..2 {
                let [below, above] = [-STEP, STEP].map(|shift| {
                    let mut shifted = margins;
                    shifted[output] += shift;
                    nll(label, shifted)
                });
                let slope = (above - below) / (2.0 * STEP);
                let (gradient, _) = derivatives(&task(objective), output, label, margins);
                assert!(
                    (gradient - slope).abs() < 1e-6 * (1.0 + slope.abs()),
                    "{objective} at {margins:?}"
                );
            }
        }
    }
}

#[test]
fn derivatives_are_finite_and_the_spreads_step_is_bounded_at_any_margins() {
    let far = [-1e6, -300.0, -40.0, 0.0, 40.0, 300.0, 1e6];
    for (objective, _) in LOSSES {
        for margins in far.into_iter().flat_map(|location| far.map(|spread| [location, spread])) {
            for label in [1.0, 1e12] {
                let [location, spread] =
                    [0, 1].map(|output| derivatives(&task(objective), output, label, margins));
                let case =
                    format!("{objective} of {label} at {margins:?}: {location:?}, {spread:?}");
                assert!(
                    location.0.is_finite() && location.1.is_finite() && location.1 >= 0.0,
                    "{case}"
                );
                assert!(spread.1.is_finite() && spread.0.abs() <= spread.1, "{case}");
            }
        }
    }
}

#[test]
fn the_intercepts_maximise_the_weighted_likelihood_on_top_of_the_offsets() {
    const ROWS: usize = 300;
    let column =
        |label| Vec::from_iter((0..ROWS as u64).map(|row| RandomKey::new(label).fraction(row)));
    let labels = Vec::from_iter(column(0).iter().map(|draw| exp(4.0 * draw).floor()));
    let (weights, offsets) =
        (column(1), Vec::from_iter(column(2).iter().flat_map(|&offset| [offset, 0.0])));
    let data = Dataset::new(Table::from_rows([0; ROWS], 1).unwrap(), &labels).unwrap();
    let (data, thread_pool) = (data.with_weights(&weights).unwrap(), &ThreadPool::new(1));
    for (objective, nll) in LOSSES {
        let task = task(objective);
        let targets = &Targets::new(&data, &task, thread_pool).unwrap();
        let rows = WeightedRows {
            targets,
            offsets: Some(&offsets),
            outputs: 2,
            output: 0,
            thread_pool,
            collective: &SingleProcess,
        };
        let found = Loss::intercepts(&task.losses, rows).unwrap();
        let loss = |[location, spread]: [f64; 2]| {
            rows.mean(|row| nll(row.label, [found[0] + location + row.offset(), found[1] + spread]))
                .unwrap()
        };
        for shift in [[1e-4, 0.0], [-1e-4, 0.0], [0.0, 1e-4], [0.0, -1e-4]] {
            assert!(loss(shift) > loss([0.0; 2]), "{objective} by {shift:?}");
        }
    }
}
