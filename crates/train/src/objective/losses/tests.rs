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
use crate::objective::{GradientSource, Targets, Task, TaskKind};
use crate::params::{Named, Params, Settings};

const CLASSES: usize = 3;

/// Every loss but those that are given, with constants that are not their defaults.
fn losses() -> impl Iterator<Item = Loss> {
    let constants = |loss: Loss<()>| match loss {
        Loss::Tweedie(_) => Loss::Tweedie(Tweedie { power: 1.3 }),
        Loss::Poisson(_) => Loss::Poisson(Poisson { hessian_factor: 1.0 }),
        Loss::Softmax(_) => Loss::Softmax(Softmax { class: 0.0, hessian_factor: 1.0 }),
        Loss::OneVsAll(_) => Loss::OneVsAll(OneVsAll { class: 1.0 }),
        _ => loss.map(|()| 0.7),
    };
    Loss::all().into_iter().map(constants).filter(|&loss| loss != Loss::Precomputed)
}

/// By Simpson's rule, from a density that need not be normalised.
fn chance(density: impl Fn(f64) -> f64, low: f64, high: f64) -> f64 {
    let (low, high, steps) = (low.max(-60.0), high.min(60.0), 20_000);
    let weight = |at: usize| if at.is_multiple_of(steps) { 1.0 } else { (2 << (at % 2)) as f64 };
    let width = (high - low) / steps as f64;
    (0..=steps).map(|at| weight(at) * density(low + width * at as f64)).sum::<f64>() * width / 3.0
}

/// The loss itself. The other classes of a softmax have the margin 0.
fn value(loss: Loss, [y, second]: [f64; 2], m: f64) -> f64 {
    let (e, p) = (m - y, 1.0 / (1.0 + (-m).exp()));
    let binary = |y: f64, s: f64, of: &dyn Fn(f64) -> f64| s * y * of(p) + (1.0 - y) * of(1.0 - p);
    let aft = |scale: f64, density: &dyn Fn(f64) -> f64| {
        let [low, high] = [y, second].map(|time| (time.ln() - m) / scale);
        -(if y == second { density(low) / (scale * y) } else { chance(density, low, high) }).ln()
    };
    match loss {
        Loss::SquaredError(_) => e * e / 2.0,
        Loss::SquaredLogError(_) => (m - y.ln_1p()).powi(2) / 2.0,
        Loss::UnlinkedLogError(_) => (m.ln_1p() - y.ln_1p()).powi(2) / 2.0,
        Loss::AbsoluteError(_) => e.abs(),
        Loss::Mape(Mape { floor, scale }) => scale * e.abs() / y.abs().max(floor),
        Loss::Huber(Huber { delta, scale }) if e.abs() <= delta => scale * e * e / 2.0,
        Loss::Huber(Huber { delta, scale }) => scale * delta * (e.abs() - delta / 2.0),
        Loss::PseudoHuber(PseudoHuber { delta, scale }) => {
            scale * delta * delta * (e / delta).hypot(1.0)
        }
        Loss::Fair(Fair { c, scale }) => scale * c * (e.abs() - c * (e.abs() / c).ln_1p()),
        Loss::Quantile(Quantile { alpha }) => (-alpha * e).max((1.0 - alpha) * e),
        Loss::Expectile(Expectile { alpha }) => e * e * if e < 0.0 { alpha } else { 1.0 - alpha },
        Loss::Poisson(_) => m.exp() - y * m,
        Loss::Gamma(_) => y * (-m).exp() + m,
        Loss::Tweedie(Tweedie { power: k }) => {
            ((2.0 - k) * m).exp() / (2.0 - k) - y * ((1.0 - k) * m).exp() / (1.0 - k)
        }
        Loss::Logistic(Logistic { positive_weight }) => binary(y, positive_weight, &|p| -p.ln()),
        Loss::Focal(Focal { positive_weight, gamma }) => {
            binary(y, positive_weight, &|p| -(1.0 - p).powf(gamma) * p.ln())
        }
        Loss::Hinge(Hinge { positive_weight }) => {
            positive_weight * y * (1.0 - m).max(0.0) + (1.0 - y) * (1.0 + m).max(0.0)
        }
        Loss::CrossEntropyLambda(_) => {
            let none = (1.0 - p).powf(second);
            -y * (1.0 - none).ln() - (1.0 - y) * none.ln()
        }
        Loss::Softmax(Softmax { class, .. }) => {
            (m.exp() + (CLASSES - 1) as f64).ln() - f64::from(y == class) * m
        }
        Loss::OneVsAll(OneVsAll { class }) => binary(f64::from(y == class), 1.0, &|p| -p.ln()),
        Loss::AftNormal(AftNormal { scale }) => {
            aft(scale, &|z| (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt())
        }
        Loss::AftLogistic(AftLogistic { scale }) => {
            aft(scale, &|z| 0.25 / (z / 2.0).cosh().powi(2))
        }
        Loss::AftExtreme(AftExtreme { scale }) => aft(scale, &|z| (z - z.exp()).exp()),
        Loss::Precomputed => unreachable!(),
    }
}

fn is_aft(loss: Loss) -> bool {
    matches!(loss, Loss::AftNormal(_) | Loss::AftLogistic(_) | Loss::AftExtreme(_))
}

fn random_labels(loss: Loss, key: RandomKey) -> [f64; 2] {
    let [a, b] = [0, 1].map(|counter| key.fraction(counter));
    match (loss, key.draw(2) % 4) {
        (Loss::Softmax(_) | Loss::OneVsAll(_), _) => [(CLASSES as f64 * a * a).floor(); 2],
        (Loss::Logistic(_) | Loss::Focal(_) | Loss::Hinge(_) | Loss::CrossEntropyLambda(_), _) => {
            [a, 0.1 + b]
        }
        (_, 1) if is_aft(loss) => [0.0, 0.5 + a],
        (_, 2) if is_aft(loss) => [0.5 + a, f64::INFINITY],
        (_, 3) if is_aft(loss) => [0.5 + a, 0.6 + a + b],
        _ => [0.1 + 3.0 * a; 2],
    }
}

#[test]
fn derivatives_agree_with_finite_differences() {
    const STEP: f64 = 1e-4;
    for (loss, case) in losses().flat_map(|loss| (0..60).map(move |case| (loss, case))) {
        let (labels, margin) = (
            random_labels(loss, RandomKey::new(case)),
            3.0 * RandomKey::new(case).fraction(9) - 1.0,
        );
        // Differences are too coarse near its pole at -1.
        let margin = if matches!(loss, Loss::UnlinkedLogError(_)) { margin + 0.5 } else { margin };
        let [down, here, up] = [-STEP, 0.0, STEP].map(|step| value(loss, labels, margin + step));
        let (slope, bend) = ((up - down) / (2.0 * STEP), (up - 2.0 * here + down) / (STEP * STEP));
        let mut inputs = [margin, 0.0, 0.0];
        if loss.reads_predictions() {
            Link::Softmax.apply(&mut inputs);
        }
        let (gradient, hessian) = loss.derivatives(labels, inputs[0]);
        let context = format!("{loss:?} of {labels:?} at {margin}");
        assert!(
            (gradient - slope).abs() < 1e-6 * (1.0 + slope.abs()),
            "{context}: {gradient}, {slope}"
        );

        let tolerance = 1e-4 * (1.0 + bend.abs());
        match loss {
            Loss::Hinge(_) => {}
            _ if loss.leaf_quantile().is_some() => assert!(hessian > 0.0),
            Loss::Huber(_) | Loss::PseudoHuber(_) | Loss::Fair(_) => {
                let of_parabola = slope / (margin - labels[0]);
                assert!(
                    (hessian - of_parabola).abs() < tolerance && hessian > bend - tolerance,
                    "{context}"
                );
            }
            Loss::UnlinkedLogError(_) => {
                assert!(hessian > 0.0 && hessian > bend - tolerance, "{context}")
            }
            Loss::Focal(_) if margin.abs() > 1.0 => {
                assert!(hessian > bend - tolerance, "{context}")
            }
            _ => assert!((hessian - bend).abs() < tolerance, "{context}: {hessian}, {bend}"),
        }
    }
}

#[test]
fn survival_likelihoods_are_the_integrals_of_their_densities() {
    for (loss, case) in losses().flat_map(|loss| (0..20).map(move |case| (loss, case))) {
        let labels = random_labels(loss, RandomKey::new(case));
        let of_metric = match loss {
            Loss::AftNormal(loss) => aft::value::<aft::Normal, f64>(labels, 0.4, loss.scale),
            Loss::AftLogistic(loss) => aft::value::<aft::Logistic, f64>(labels, 0.4, loss.scale),
            Loss::AftExtreme(loss) => aft::value::<aft::Extreme, f64>(labels, 0.4, loss.scale),
            _ => continue,
        };
        assert!((of_metric - value(loss, labels, 0.4)).abs() < 1e-8, "{loss:?} of {labels:?}");
    }
}

#[test]
fn a_row_that_is_wildly_wrong_still_pulls_the_right_way() {
    for loss in losses().filter(|loss| !matches!(loss, Loss::Softmax(_) | Loss::OneVsAll(_))) {
        let labels = if is_aft(loss) { [1.0, 2.0] } else { [0.5; 2] };
        for margin in [-1e6, -300.0, -40.0, 40.0, 300.0, 1e6] {
            let (gradient, hessian) = loss.derivatives(labels, margin);
            let is_sound = gradient.is_finite() && (0.0..f64::INFINITY).contains(&hessian);
            assert!(
                is_sound && gradient * margin >= 0.0,
                "{loss:?} at {margin}: {gradient}, {hessian}"
            );
        }
    }
}

const ROWS: usize = 300;

/// Random labels and weights, of which some are 0.
fn task_and_targets(objective: Objective, distribution: &str) -> (Task, Targets) {
    let params = Params::new().objective(objective);
    let params = match objective {
        Objective::Aft => params.aft_distribution(distribution),
        Objective::Quantile | Objective::Expectile => params.quantile_alpha([0.2, 0.9]),
        _ => params,
    };
    let (settings, key) = (Settings::new(&params).unwrap(), RandomKey::new(5));
    let labels_like = match ObjectiveSpec::of(objective).task {
        TaskKind::Binary => Loss::Logistic(Default::default()),
        TaskKind::Multiclass => Loss::OneVsAll(Default::default()),
        TaskKind::Survival => Loss::AftNormal(Default::default()),
        TaskKind::Regression | TaskKind::Ranking => Loss::SquaredError(Default::default()),
    };
    let rows = 0..ROWS as u64;
    let labels = |side: usize| {
        Vec::from_iter(rows.clone().map(|row| random_labels(labels_like, key.child(row))[side]))
    };
    let table = Table::from_rows(vec![0.0; ROWS], 1).unwrap();
    let data = match objective {
        Objective::Aft => Dataset::with_bounds(table, labels(0), labels(1)),
        _ => Dataset::new(table, labels(0)),
    };
    let weights = Vec::from_iter(rows.clone().map(|row| (4.0 * key.fraction(row) - 0.5).max(0.0)));
    let data = data.unwrap().with_weights(weights).unwrap();
    let classes = find_classes(&data, &settings, &SingleProcess).unwrap();
    let task = Task::new(&settings, classes, 1).unwrap();
    let targets = Targets::new(&data, &task, &ThreadPool::new(1)).unwrap();
    (task, targets)
}

/// The sum of one output's weighted gradients, with every row at these intercepts.
fn total_gradient(loss: Loss, rows: WeightedRows<'_>, intercepts: &[f64]) -> f64 {
    let gradient = |row: crate::objective::Row<'_>| {
        let offset = |output| row.offsets.get(output).unwrap_or(&0.0);
        let mut scores = Vec::from_iter((0..rows.outputs).map(|k| intercepts[k] + offset(k)));
        if loss.reads_predictions() {
            Link::Softmax.apply(&mut scores);
        }
        loss.derivatives([row.label, row.second], scores[rows.output]).0
    };
    rows.iter().map(|(row, weight)| weight.unit * weight.multiplicity * gradient(row)).sum()
}

#[test]
fn the_weighted_gradient_changes_sign_at_the_intercept() {
    // The hinge loss starts away from its minimum on purpose.
    let has_formula = |objective: &Objective| {
        let source = ObjectiveSpec::of(*objective).gradients;
        matches!(source, GradientSource::Pointwise(_)) && *objective != Objective::Hinge
    };
    let objectives = Objective::NAMES.iter().map(|&(objective, _)| objective).filter(has_formula);
    let cases = objectives.map(|objective| (objective, "normal"));
    for (objective, noise) in
        cases.chain([(Objective::Aft, "logistic"), (Objective::Aft, "extreme")])
    {
        let (task, targets) = task_and_targets(objective, noise);
        for offset_range in [None, Some((1.0, 6.0)), Some((-200.0, 3.0))] {
            let offsets = offset_range.map(|(start, width)| {
                let cells = 0..(ROWS * task.outputs()) as u64;
                Vec::from_iter(cells.map(|cell| start + width * RandomKey::new(5).fraction(!cell)))
            });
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
                let [below, above] = [-1e-7, 1e-7].map(|step| {
                    let mut moved = intercepts.clone();
                    moved[output] += step;
                    total_gradient(loss, rows.of_output(output), &moved)
                });
                assert!(below < 0.0 && above > 0.0, "{loss:?}, {offset_range:?}: {below}, {above}");
            }
        }
    }
}
