#![expect(clippy::disallowed_methods, reason = "the platform's functions are the oracle")]

use std::sync::Arc;

use boskage_collective::ShardContext;
use boskage_data::Table;
use boskage_math::RandomKey;
use boskage_model::Link;
use boskage_runtime::ThreadPool;

use super::*;
use crate::{Dataset, Inputs, Objective, Params, Problem, Settings, Term};

const CLASSES: usize = 3;

/// Every loss but those that are given, with constants that are not their defaults.
fn losses() -> impl Iterator<Item = Loss> {
    let constants = |loss: Loss<()>| match loss {
        Loss::Tweedie { .. } => Loss::Tweedie { power: 1.3 },
        Loss::Poisson { .. } => Loss::Poisson { hessian_factor: 1.0 },
        Loss::Softmax { .. } => Loss::Softmax { class: 0.0, hessian_factor: 1.0 },
        Loss::OneVsAll { .. } => Loss::OneVsAll { class: 1.0 },
        _ => loss.map(|()| 0.7),
    };
    Loss::ALL.iter().copied().map(constants).filter(|&loss| loss != Loss::Precomputed)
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
        Loss::SquaredError => e * e / 2.0,
        Loss::SquaredLogError => (m - y.ln_1p()).powi(2) / 2.0,
        Loss::UnlinkedLogError => (m.ln_1p() - y.ln_1p()).powi(2) / 2.0,
        Loss::AbsoluteError => e.abs(),
        Loss::RelativeError { floor, scale } => scale * e.abs() / y.abs().max(floor),
        Loss::Huber { delta, scale } if e.abs() <= delta => scale * e * e / 2.0,
        Loss::Huber { delta, scale } => scale * delta * (e.abs() - delta / 2.0),
        Loss::PseudoHuber { delta, scale } => scale * delta * delta * (e / delta).hypot(1.0),
        Loss::Fair { c, scale } => scale * c * (e.abs() - c * (e.abs() / c).ln_1p()),
        Loss::Quantile { alpha } => (-alpha * e).max((1.0 - alpha) * e),
        Loss::Expectile { alpha } => e * e * if e < 0.0 { alpha } else { 1.0 - alpha },
        Loss::Poisson { .. } => m.exp() - y * m,
        Loss::Gamma => y * (-m).exp() + m,
        Loss::Tweedie { power: k } => {
            ((2.0 - k) * m).exp() / (2.0 - k) - y * ((1.0 - k) * m).exp() / (1.0 - k)
        }
        Loss::Logistic { positive_weight } => binary(y, positive_weight, &|p| -p.ln()),
        Loss::Focal { positive_weight, gamma } => {
            binary(y, positive_weight, &|p| -(1.0 - p).powf(gamma) * p.ln())
        }
        Loss::Hinge { positive_weight } => {
            positive_weight * y * (1.0 - m).max(0.0) + (1.0 - y) * (1.0 + m).max(0.0)
        }
        Loss::Exposure => {
            let none = (1.0 - p).powf(second);
            -y * (1.0 - none).ln() - (1.0 - y) * none.ln()
        }
        Loss::Softmax { class, .. } => {
            (m.exp() + (CLASSES - 1) as f64).ln() - f64::from(y == class) * m
        }
        Loss::OneVsAll { class } => binary(f64::from(y == class), 1.0, &|p| -p.ln()),
        Loss::AftNormal { scale } => {
            aft(scale, &|z| (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt())
        }
        Loss::AftLogistic { scale } => aft(scale, &|z| 0.25 / (z / 2.0).cosh().powi(2)),
        Loss::AftExtreme { scale } => aft(scale, &|z| (z - z.exp()).exp()),
        Loss::Precomputed => unreachable!(),
    }
}

fn is_aft(loss: Loss) -> bool {
    matches!(loss, Loss::AftNormal { .. } | Loss::AftLogistic { .. } | Loss::AftExtreme { .. })
}

fn random_labels(loss: Loss, key: RandomKey) -> [f64; 2] {
    let [a, b] = [0, 1].map(|counter| key.fraction(counter));
    match (loss, key.draw(2) % 4) {
        (Loss::Softmax { .. } | Loss::OneVsAll { .. }, _) => [(CLASSES as f64 * a * a).floor(); 2],
        (Loss::Logistic { .. } | Loss::Focal { .. } | Loss::Hinge { .. } | Loss::Exposure, _) => {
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
        let margin = if loss == Loss::UnlinkedLogError { margin + 0.5 } else { margin };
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
            Loss::Hinge { .. } => {}
            _ if loss.leaf_quantile().is_some() => assert!(hessian > 0.0),
            Loss::Huber { .. } | Loss::PseudoHuber { .. } | Loss::Fair { .. } => {
                let of_parabola = slope / (margin - labels[0]);
                assert!(
                    (hessian - of_parabola).abs() < tolerance && hessian > bend - tolerance,
                    "{context}"
                );
            }
            Loss::UnlinkedLogError => {
                assert!(hessian > 0.0 && hessian > bend - tolerance, "{context}")
            }
            Loss::Focal { .. } if margin.abs() > 1.0 => {
                assert!(hessian > bend - tolerance, "{context}")
            }
            _ => assert!((hessian - bend).abs() < tolerance, "{context}: {hessian}, {bend}"),
        }
    }
}

#[test]
fn survival_likelihoods_are_the_integrals_of_their_densities() {
    for (loss, case) in losses().flat_map(|loss| (0..20).map(move |case| (loss, case))) {
        let term = match loss {
            Loss::AftNormal { scale } => Term::AftNormal { scale },
            Loss::AftLogistic { scale } => Term::AftLogistic { scale },
            Loss::AftExtreme { scale } => Term::AftExtreme { scale },
            _ => continue,
        };
        let labels = random_labels(loss, RandomKey::new(case));
        assert!(
            (term.at(labels, 0.4) - value(loss, labels, 0.4)).abs() < 1e-8,
            "{loss:?} of {labels:?}"
        );
    }
}

#[test]
fn a_row_that_is_wildly_wrong_still_pulls_the_right_way() {
    for loss in
        losses().filter(|loss| !matches!(loss, Loss::Softmax { .. } | Loss::OneVsAll { .. }))
    {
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

fn problem(objective: Objective, distribution: &str, offset: (f64, f64)) -> Problem<'static> {
    const ROWS: usize = 300;
    let mut params = Params::new().objective(objective);
    params = match objective {
        Objective::Aft => params.aft_distribution(distribution),
        Objective::Quantile | Objective::Expectile => params.quantile_alpha([0.2, 0.9]),
        _ => params,
    };
    let (settings, key) = (Settings::new(&params).unwrap(), RandomKey::new(5));
    let like = match objective.task_kind(None) {
        crate::TaskKind::Binary => Loss::Exposure,
        crate::TaskKind::Multiclass => Loss::OneVsAll { class: 0.0 },
        crate::TaskKind::Survival => Loss::AftNormal { scale: 1.0 },
        _ => Loss::SquaredError,
    };
    let labels = |side: usize| {
        Vec::from_iter((0..ROWS as u64).map(|row| random_labels(like, key.child(row))[side]))
    };
    let table = Table::from_rows(vec![0.0; ROWS], 1).unwrap();
    let data = match objective {
        Objective::Aft => Dataset::with_bounds(table, labels(0), labels(1)),
        _ => Dataset::new(table, labels(0)),
    };
    let weights =
        Vec::from_iter((0..ROWS as u64).map(|row| (4.0 * key.fraction(row) - 0.5).max(0.0)));
    let make = |data: &Dataset<'static>| {
        let (inputs, thread_pool) = (Inputs::new(data), Arc::new(ThreadPool::new(1)));
        Problem::new(
            settings.clone(),
            &inputs,
            None,
            ShardContext::single_process(ROWS),
            thread_pool,
        )
        .unwrap()
    };
    let data = data.unwrap().with_weights(weights).unwrap();
    let cells = (ROWS * make(&data).outputs()) as u64;
    match offset {
        (0.0, 0.0) => make(&data),
        (centre, spread) => make(
            &data
                .with_offsets(Vec::from_iter(
                    (0..cells).map(|n| centre + spread * key.fraction(!n)),
                ))
                .unwrap(),
        ),
    }
}

#[test]
fn the_weighted_gradient_changes_sign_at_the_intercept() {
    use Objective::*;
    let objectives = [
        SquaredError,
        SquaredLogError,
        AbsoluteError,
        Mape,
        Huber,
        PseudoHuber,
        Fair,
        Quantile,
        Expectile,
        Poisson,
        Gamma,
        Tweedie,
        Logistic,
        Focal,
        CrossEntropyLambda,
        Softmax,
        OneVsAll,
    ];
    let survival = ["normal", "logistic", "extreme"].map(|distribution| (Aft, distribution));
    for (objective, distribution) in objectives.map(|it| (it, "")).into_iter().chain(survival) {
        for offset in [(0.0, 0.0), (1.0, 6.0), (-200.0, 3.0)] {
            let problem = problem(objective, distribution, offset);
            for (output, loss) in problem.task.losses.iter().enumerate() {
                let gradient = |row: usize, step: f64| {
                    let margin = |k| problem.starting_margin(problem.training(), row, k);
                    let mut inputs = Vec::from_iter((0..problem.outputs()).map(margin));
                    inputs[output] += step;
                    if loss.reads_predictions() {
                        Link::Softmax.apply(&mut inputs);
                    }
                    let labels = problem.targets.of(output).map(|column| column[row]);
                    let weight = problem.targets.weights().unwrap()[row];
                    if weight > 0.0 {
                        weight * loss.derivatives(labels, inputs[output]).0
                    } else {
                        0.0
                    }
                };
                let [below, above] =
                    [-1e-7, 1e-7].map(|step| (0..300).map(|row| gradient(row, step)).sum::<f64>());
                assert!(below < 0.0 && above > 0.0, "{loss:?} around {offset:?}: {below}, {above}");
            }
        }
    }
}
