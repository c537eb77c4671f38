//! Every loss is compared with its textbook formula, by finite differences and at its intercept. The
//! tests find a new loss by themselves, once [`textbook_loss`] has its formula.
#![expect(clippy::disallowed_methods, reason = "the platform's functions are the oracle")]

use boskage_collective::SingleProcess;
use boskage_data::Table;
use boskage_math::RandomKey;
use boskage_model::Link;
use boskage_runtime::ThreadPool;

use super::aft::{AftExtreme, AftLogistic, AftNormal};
use super::expectile::Expectile;
use super::fair::Fair;
use super::focal::Focal;
use super::hinge::Hinge;
use super::huber::Huber;
use super::logistic::Logistic;
use super::mape::Mape;
use super::one_vs_all::OneVsAll;
use super::poisson::Poisson;
use super::pseudo_huber::PseudoHuber;
use super::quantile::Quantile;
use super::softmax::Softmax;
use super::tweedie::Tweedie;
use super::*;
use crate::dataset::Dataset;
use crate::objective::targets::find_classes;
use crate::objective::{GradientSource, Row, Targets, Task, TaskKind};
use crate::params::{Named, Params, Settings};

const CLASSES: usize = 3;

/// Those losses are compared with their likelihoods in `distributional`.
fn reads_two_margins(loss: &Loss) -> bool {
    use Loss::*;
    matches!(loss, Normal(_) | LogNormal(_) | StudentT(_) | NegativeBinomial(_))
}

/// Every loss that has a formula of one margin. Most constants are 0.7, so that one which is ignored shows.
fn losses() -> impl Iterator<Item = Loss> {
    let with_constants = |loss: Loss<()>| match loss {
        Loss::Tweedie(_) => Loss::Tweedie(Tweedie { power: 1.3 }),
        Loss::Poisson(_) => Loss::Poisson(Poisson { hessian_factor: 1.0 }),
        Loss::Softmax(_) => Loss::Softmax(Softmax { class: 0.0, hessian_factor: 1.0 }),
        Loss::OneVsAll(_) => Loss::OneVsAll(OneVsAll { class: 1.0 }),
        _ => loss.map(|()| 0.7),
    };
    Loss::all()
        .into_iter()
        .map(with_constants)
        .filter(|loss| *loss != Loss::Precomputed && !reads_two_margins(loss))
}

/// Integrates a `density` by Simpson's rule. It must be negligible beyond ±60.
fn integrate(density: impl Fn(f64) -> f64, low: f64, high: f64) -> f64 {
    const STEPS: usize = 20_000;
    let (low, high) = (low.max(-60.0), high.min(60.0));
    let width = (high - low) / STEPS as f64;
    let term = |step: usize| {
        let weight = match step {
            0 | STEPS => 1.0,
            _ if step % 2 == 1 => 4.0,
            _ => 2.0,
        };
        weight * density(low + width * step as f64)
    };
    (0..=STEPS).map(term).sum::<f64>() * width / 3.0
}

/// One row's loss, up to a constant. The other classes of a softmax have the margin 0.
fn textbook_loss(loss: Loss, [label, second_label]: [f64; 2], margin: f64) -> f64 {
    let error = margin - label;
    let probability = 1.0 / (1.0 + (-margin).exp());
    // `loss_of` takes the probability that was given to the true class.
    let binary = |label: f64, positive_weight: f64, loss_of: &dyn Fn(f64) -> f64| {
        positive_weight * label * loss_of(probability) + (1.0 - label) * loss_of(1.0 - probability)
    };
    let aft = |scale: f64, density: &dyn Fn(f64) -> f64| {
        let [low, high] = [label, second_label].map(|time| (time.ln() - margin) / scale);
        let likelihood = if label == second_label {
            density(low) / (scale * label)
        } else {
            integrate(density, low, high)
        };
        -likelihood.ln()
    };
    match loss {
        Loss::SquaredError(_) => error * error / 2.0,
        Loss::SquaredLogError(_) => (margin - label.ln_1p()).powi(2) / 2.0,
        Loss::UnlinkedLogError(_) => (margin.ln_1p() - label.ln_1p()).powi(2) / 2.0,
        Loss::AbsoluteError(_) => error.abs(),
        Loss::Mape(Mape { floor, scale }) => scale * error.abs() / label.abs().max(floor),
        Loss::Huber(Huber { delta, scale }) if error.abs() <= delta => scale * error * error / 2.0,
        Loss::Huber(Huber { delta, scale }) => scale * delta * (error.abs() - delta / 2.0),
        Loss::PseudoHuber(PseudoHuber { delta, scale }) => {
            scale * delta * delta * (error / delta).hypot(1.0)
        }
        Loss::Fair(Fair { c, scale }) => scale * c * (error.abs() - c * (error.abs() / c).ln_1p()),
        Loss::Quantile(Quantile { alpha }) => (-alpha * error).max((1.0 - alpha) * error),
        Loss::Expectile(Expectile { alpha }) => {
            error * error * if error < 0.0 { alpha } else { 1.0 - alpha }
        }
        Loss::Poisson(_) => margin.exp() - label * margin,
        Loss::Gamma(_) => label * (-margin).exp() + margin,
        Loss::Tweedie(Tweedie { power }) => {
            let mean = margin.exp();
            mean.powf(2.0 - power) / (2.0 - power) - label * mean.powf(1.0 - power) / (1.0 - power)
        }
        Loss::Logistic(Logistic { positive_weight }) => {
            binary(label, positive_weight, &|p| -p.ln())
        }
        Loss::Focal(Focal { positive_weight, gamma }) => {
            binary(label, positive_weight, &|p| -(1.0 - p).powf(gamma) * p.ln())
        }
        Loss::Hinge(Hinge { positive_weight }) => {
            positive_weight * label * (1.0 - margin).max(0.0)
                + (1.0 - label) * (1.0 + margin).max(0.0)
        }
        Loss::CrossEntropyLambda(_) => {
            let no_event = (1.0 - probability).powf(second_label);
            -label * (1.0 - no_event).ln() - (1.0 - label) * no_event.ln()
        }
        Loss::Softmax(Softmax { class, .. }) => {
            (margin.exp() + (CLASSES - 1) as f64).ln() - f64::from(label == class) * margin
        }
        Loss::OneVsAll(OneVsAll { class }) => binary(f64::from(label == class), 1.0, &|p| -p.ln()),
        Loss::AftNormal(AftNormal { scale }) => {
            aft(scale, &|z| (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt())
        }
        Loss::AftLogistic(AftLogistic { scale }) => {
            aft(scale, &|z| 0.25 / (z / 2.0).cosh().powi(2))
        }
        Loss::AftExtreme(AftExtreme { scale }) => aft(scale, &|z| (z - z.exp()).exp()),
        Loss::Normal(_)
        | Loss::LogNormal(_)
        | Loss::StudentT(_)
        | Loss::NegativeBinomial(_)
        | Loss::Precomputed => {
            unreachable!("it has no formula of one margin")
        }
    }
}

/// The kind of labels that a loss takes.
fn task_kind(loss: Loss) -> TaskKind {
    match loss {
        Loss::Logistic(_) | Loss::Focal(_) | Loss::Hinge(_) | Loss::CrossEntropyLambda(_) => {
            TaskKind::Binary
        }
        Loss::Softmax(_) | Loss::OneVsAll(_) => TaskKind::Multiclass,
        Loss::AftNormal(_) | Loss::AftLogistic(_) | Loss::AftExtreme(_) => TaskKind::Survival,
        _ => TaskKind::Regression,
    }
}

/// A label and its second label. Those for regression are positive, which suits every loss.
fn random_labels(kind: TaskKind, key: RandomKey) -> [f64; 2] {
    let (x, y) = (key.fraction(0), key.fraction(1));
    let positive = 0.1 + 3.0 * x;
    match kind {
        TaskKind::Regression | TaskKind::Ranking => [positive; 2],
        // A probability, and an exposure.
        TaskKind::Binary => [x, 0.1 + y],
        TaskKind::Multiclass => [(CLASSES as f64 * x * x).floor(); 2],
        // An exact time, or one that is left-, right- or interval-censored.
        TaskKind::Survival => match key.draw(2) % 4 {
            0 => [positive; 2],
            1 => [0.0, 0.5 + x],
            2 => [0.5 + x, f64::INFINITY],
            _ => [0.5 + x, 0.6 + x + y],
        },
    }
}

#[test]
fn derivatives_agree_with_finite_differences() {
    for loss in losses() {
        for key in (0..60).map(RandomKey::new) {
            // Differences are too coarse near the pole of `UnlinkedLogError` at -1.
            let lowest = if matches!(loss, Loss::UnlinkedLogError(_)) { -0.5 } else { -1.0 };
            let margin = lowest + 3.0 * key.fraction(9);
            check_derivatives(loss, random_labels(task_kind(loss), key), margin);
        }
    }
}

fn check_derivatives(loss: Loss, labels: [f64; 2], margin: f64) {
    const STEP: f64 = 1e-4;
    let [below, here, above] =
        [-STEP, 0.0, STEP].map(|shift| textbook_loss(loss, labels, margin + shift));
    let slope = (above - below) / (2.0 * STEP);
    let curvature = (above - 2.0 * here + below) / (STEP * STEP);

    let mut scores = [margin, 0.0, 0.0];
    if loss.reads_predictions() {
        Link::Softmax.apply(&mut scores);
    }
    let (gradient, hessian) = loss.derivatives(labels, scores[0]);
    let case = format!("{loss:?} of {labels:?} at {margin}");
    assert!((gradient - slope).abs() < 1e-6 * (1.0 + slope.abs()), "{case}: {gradient}, {slope}");

    let tolerance = 1e-4 * (1.0 + curvature.abs());
    let is_upper_bound = hessian > curvature - tolerance;
    let is_right = match loss {
        // These have no curvature, and the hessian is only the row's weight in its leaf.
        Loss::Hinge(_) => hessian >= 0.0,
        _ if loss.leaf_quantile().is_some() => hessian > 0.0,
        // These use the parabola that has the same slope, and its minimum at the label.
        Loss::Huber(_) | Loss::PseudoHuber(_) | Loss::Fair(_) => {
            (hessian - slope / (margin - labels[0])).abs() < tolerance && is_upper_bound
        }
        // These are not convex everywhere.
        Loss::UnlinkedLogError(_) => hessian > 0.0 && is_upper_bound,
        Loss::Focal(_) if margin.abs() > 1.0 => is_upper_bound,
        _ => (hessian - curvature).abs() < tolerance,
    };
    assert!(is_right, "{case}: {hessian}, {curvature}");
}

#[test]
fn aft_likelihoods_are_the_integrals_of_their_densities() {
    const MARGIN: f64 = 0.4;
    const SCALE: f64 = 0.7;
    for key in (0..20).map(RandomKey::new) {
        let times = random_labels(TaskKind::Survival, key);
        let check = |loss: Loss, value: fn([f64; 2], f64, f64) -> f64| {
            let error = value(times, MARGIN, SCALE) - textbook_loss(loss, times, MARGIN);
            assert!(error.abs() < 1e-8, "{loss:?} of {times:?}");
        };
        check(Loss::AftNormal(AftNormal { scale: SCALE }), aft::value::<aft::Normal, _>);
        check(Loss::AftLogistic(AftLogistic { scale: SCALE }), aft::value::<aft::Logistic, _>);
        check(Loss::AftExtreme(AftExtreme { scale: SCALE }), aft::value::<aft::Extreme, _>);
    }
}

#[test]
fn derivatives_at_a_far_margin_are_finite_and_point_back() {
    for loss in losses() {
        let labels = match task_kind(loss) {
            TaskKind::Multiclass => continue,
            TaskKind::Survival => [1.0, 2.0],
            _ => [0.5; 2],
        };
        for margin in [-1e6, -300.0, -40.0, 40.0, 300.0, 1e6] {
            let (gradient, hessian) = loss.derivatives(labels, margin);
            let case = format!("{loss:?} at {margin}: {gradient}, {hessian}");
            assert!(gradient.is_finite() && gradient * margin >= 0.0, "{case}");
            assert!(hessian.is_finite() && hessian >= 0.0, "{case}");
        }
    }
}

#[test]
fn the_weighted_gradient_changes_sign_at_the_intercept() {
    for &(objective, _) in Objective::NAMES {
        let params = Params::new().objective(objective);
        match (objective, ObjectiveSpec::of(objective).gradients) {
            // The hinge loss starts away from its minimum on purpose.
            (Objective::Hinge, _) => {}
            // Their offsets are for the location alone.
            _ if ObjectiveSpec::of(objective).link.family().is_some() => {}
            (Objective::Aft, _) => {
                for distribution in ["normal", "logistic", "extreme"] {
                    check_intercepts(&params.clone().aft_distribution(distribution));
                }
            }
            (Objective::Quantile | Objective::Expectile, _) => {
                check_intercepts(&params.quantile_alpha([0.2, 0.9]));
            }
            (_, GradientSource::Pointwise(_)) => check_intercepts(&params),
            (_, GradientSource::Ranking(_) | GradientSource::Cox | GradientSource::Custom) => {}
        }
    }
}

const ROWS: u64 = 300;

fn check_intercepts(params: &Params) {
    let (task, targets) = random_problem(params);
    let random_offsets = |lowest: f64, width: f64| {
        let offset = |index: u64| lowest + width * RandomKey::new(5).fraction(!index);
        Some(Vec::from_iter((0..ROWS * task.outputs() as u64).map(offset)))
    };
    for offsets in [None, random_offsets(1.0, 6.0), random_offsets(-200.0, 3.0)] {
        let rows = WeightedRows {
            targets: &targets,
            offsets: offsets.as_deref(),
            outputs: task.outputs(),
            output: 0,
            thread_pool: &ThreadPool::new(1),
            collective: &SingleProcess,
        };
        let intercepts = Loss::intercepts(&task.losses, rows).unwrap();
        for (output, &loss) in task.losses.iter().enumerate() {
            let [below, above] = [-1e-7, 1e-7].map(|shift| {
                let mut shifted = intercepts.clone();
                shifted[output] += shift;
                total_gradient(loss, rows.of_output(output), &shifted)
            });
            assert!(below < 0.0 && above > 0.0, "{loss:?} at {intercepts:?}: {below}, {above}");
        }
    }
}

#[test]
fn summing_terms_in_vectors_equals_summing_them_row_by_row() {
    let (_, weighted) = random_problem(&Params::new());
    let mut unweighted = weighted.clone();
    unweighted.weights = None;
    for targets in [&weighted, &unweighted] {
        let (thread_pool, collective) = (&ThreadPool::new(1), &SingleProcess);
        let rows =
            WeightedRows { targets, offsets: None, outputs: 1, output: 0, thread_pool, collective };
        let has_weight = |index: usize| targets.weights().is_none_or(|all| all[index] > 0.0);
        let term = |index, label: f64| if has_weight(index) { label / 3.0 } else { f64::NAN };
        let in_vectors = rows.sum_each(|row| [term(row.index, row.label), 1.0]).unwrap();
        let row_by_row = rows.sum(2, |row, sums| {
            sums.add(0, term(row.index, row.label));
            sums.add(1, 1.0);
        });
        for (found, expected) in in_vectors.iter().zip(row_by_row.unwrap()) {
            assert_eq!(found.value(), expected.value());
        }
    }
}

/// Random labels for the objective, and random weights, of which some are 0.
fn random_problem(params: &Params) -> (Task, Targets) {
    let settings = Settings::new(params).unwrap();
    let kind = ObjectiveSpec::of(settings.objective).task;
    let key = RandomKey::new(5);
    let (labels, second_labels): (Vec<f64>, Vec<f64>) =
        (0..ROWS).map(|row| random_labels(kind, key.child(row)).into()).unzip();
    let weights = Vec::from_iter((0..ROWS).map(|row| (4.0 * key.fraction(row) - 0.5).max(0.0)));

    let table = Table::from_rows(vec![0.0; ROWS as usize], 1).unwrap();
    let data = if kind == TaskKind::Survival {
        Dataset::with_bounds(table, labels, second_labels)
    } else {
        Dataset::new(table, labels)
    };
    let data = data.unwrap().with_weights(weights).unwrap();
    let classes = find_classes(&data, &settings, &SingleProcess).unwrap();
    let task = Task::new(&settings, classes, 1).unwrap();
    let targets = Targets::new(&data, &task, &ThreadPool::new(1)).unwrap();
    (task, targets)
}

/// The weighted sum of one output's gradients, with every row at these intercepts plus its offsets.
fn total_gradient(loss: Loss, rows: WeightedRows<'_>, intercepts: &[f64]) -> f64 {
    let gradient = |row: Row<'_>| {
        let margin = |output: usize| intercepts[output] + row.offsets.get(output).unwrap_or(&0.0);
        let mut scores = Vec::from_iter((0..rows.outputs).map(margin));
        if loss.reads_predictions() {
            Link::Softmax.apply(&mut scores);
        }
        loss.derivatives([row.label, row.second], scores[rows.output]).0
    };
    rows.iter().map(|(row, weight)| weight.unit * weight.multiplicity * gradient(row)).sum()
}
