//! Fits the effects of all columns by backfitting: each in turn is fitted to what the others leave.
//!
//! Each sweep over the columns works on one quadratic approximation of the loss, so it is a step of
//! Newton's method, and is shortened if it overshoots.

use boskage_runtime::Result;

use super::cells::Cells;
use super::smoother::{Effect, Noise, Quadratic};
use super::sums::Sums;
use crate::fixed_point::Weight;
use crate::objective::TaskKind;
use crate::objective::losses::StoredScores;
use crate::setup::Problem;

const SWEEPS: usize = 6;
/// The longest steps of one effect and of a margin in one sweep, in the loss's length scales. Far beyond
/// those, the hessians that the step was planned with no longer hold.
const MAX_EFFECT_STEP: f64 = 2.0;
const MAX_MARGIN_STEP: f64 = 4.0;
/// A sweep that still overshoots after it was halved this often is undone.
const MAX_HALVINGS: usize = 10;
/// A sweep overshoots if the loss rises at its end by more than this, in dispersions. The loss is convex, so
/// that also limits how far it can have risen. Growing penalties must be able to raise it a little.
const MAX_END_SLOPE: f64 = 0.005;

/// For each output, the effect of each of the `columns`. `rows` are those that have weight.
pub(super) fn fit(
    columns: &[Cells<'_>],
    rows: &[usize],
    problem: &Problem<'_>,
) -> Result<Vec<Vec<Effect>>> {
    let weights = problem.data.targets.weights();
    let weight_of = |&row: &usize| weights.map_or(Weight::ONE, |weights| Weight::of(weights[row]));
    let weights = Vec::from_iter(rows.iter().map(weight_of));
    let sums = Sums::new(&weights, problem.context.collective())?;
    let fit = Backfitting { columns, rows, weights, sums, problem };

    let outputs = 0..problem.outputs();
    let start = |output| {
        rows.iter().map(move |&row| problem.starting_margin(problem.data.training(), row, output))
    };
    let mut point = fit.point_at(outputs.clone().flat_map(start).collect());
    let mut effects =
        Vec::from_iter(outputs.map(|_| Vec::from_iter(columns.iter().map(Effect::new))));
    let mut noises = Vec::new();
    for sweep in 0..SWEEPS {
        // A class is no less noisy for having been predicted well in the training rows.
        if sweep == 0 || problem.objective.task.kind() == TaskKind::Regression {
            noises = point.derivatives.iter().map(|own| fit.noise(own)).collect::<Result<_>>()?;
        }
        // A perfect fit leaves nothing to do, and labels beyond 1e150 are left to the trees.
        if !noises.iter().all(|noise: &Noise| noise.dispersion.is_normal()) {
            break;
        }
        let mut steps = Vec::new();
        for (output, effects) in effects.iter_mut().enumerate() {
            steps.extend(fit.sweep(effects, &point.derivatives[output], noises[output])?);
        }
        let max_slope =
            MAX_END_SLOPE * noises.iter().map(|noise| noise.dispersion).fold(0.0, f64::max);
        point = fit.search_line(point, steps, max_slope, &mut effects)?;
    }
    Ok(effects)
}

struct Backfitting<'b> {
    columns: &'b [Cells<'b>],
    rows: &'b [usize],
    weights: Vec<Weight<f64>>,
    sums: Sums<'b>,
    problem: &'b Problem<'b>,
}

/// The training rows' margins, output-major, and each output's derivatives there.
struct Point {
    margins: Vec<f64>,
    derivatives: Vec<Derivatives>,
}

/// Those of one copy of each row.
struct Derivatives {
    gradients: Vec<f64>,
    hessians: Vec<f64>,
}

impl Backfitting<'_> {
    fn point_at(&self, margins: Vec<f64>) -> Point {
        let (task, targets) = (&self.problem.objective.task, &self.problem.data.targets);
        let predictions = task.losses[0].reads_predictions().then(|| task.predictions(&margins));
        let of_output = |output: usize| {
            let (scores, rows) = (predictions.as_ref().unwrap_or(&margins), self.rows.len());
            let (loss, labels) = (task.losses[output], targets.labels_of(output));
            let of_row = |(at, (&row, weight)): (usize, (&usize, &Weight<f64>))| {
                let scores = StoredScores { scores, rows, row: at, output };
                let (gradient, hessian) =
                    loss.derivatives(labels.map(|labels| labels[row]), scores);
                (gradient * weight.unit, hessian * weight.unit)
            };
            let (gradients, hessians) =
                self.rows.iter().zip(&self.weights).enumerate().map(of_row).unzip();
            Derivatives { gradients, hessians }
        };
        Point { derivatives: (0..task.outputs()).map(of_output).collect(), margins }
    }

    fn length_scale(&self) -> f64 {
        self.problem.objective.task.losses[0].properties().length_scale.unwrap_or(f64::INFINITY)
    }

    fn noise(&self, Derivatives { gradients, hessians }: &Derivatives) -> Result<Noise> {
        let squares = Vec::from_iter(gradients.iter().map(|gradient| gradient * gradient));
        let mean_hessian = self.sums.mean(hessians)?;
        Ok(Noise { dispersion: self.sums.mean(&squares)? / mean_hessian, mean_hessian })
    }

    /// Updates each of one output's `effects`. Returns the step in each row's margin.
    fn sweep(
        &self,
        effects: &mut [Effect],
        derivatives: &Derivatives,
        noise: Noise,
    ) -> Result<Vec<f64>> {
        let max_step = MAX_EFFECT_STEP * self.length_scale();
        let (mut gradients, hessians) = (derivatives.gradients.clone(), &derivatives.hessians);
        let units = [self.sums.unit(&gradients)?, self.sums.unit(hessians)?];

        let mut steps = vec![0.0; self.rows.len()];
        for (cells, effect) in self.columns.iter().zip(effects) {
            self.problem.context.thread_pool.check_interrupt()?;
            let [by_cell, hessians_by_cell] =
                self.sums.by_cell(cells, [&gradients, hessians], units)?;
            let by_cell = effect.update(
                Quadratic { gradients: by_cell, hessians: hessians_by_cell, noise },
                max_step,
            );
            let rows = steps.iter_mut().zip(&mut gradients).zip(hessians);
            for (&cell, ((step, gradient), hessian)) in cells.of_rows.iter().zip(rows) {
                *step += by_cell[usize::from(cell)];
                *gradient += hessian * by_cell[usize::from(cell)];
            }
        }
        Ok(steps)
    }

    /// Shortens the `steps` from the `start`, and those of the `effects`, for as long as they overshoot.
    fn search_line(
        &self,
        start: Point,
        mut steps: Vec<f64>,
        max_slope: f64,
        effects: &mut [Vec<Effect>],
    ) -> Result<Point> {
        let mut fraction =
            (MAX_MARGIN_STEP * self.length_scale() / self.sums.largest(&steps)?).min(1.0);
        for _ in 0..MAX_HALVINGS {
            steps.iter_mut().for_each(|step| *step *= fraction);
            effects.iter_mut().flatten().for_each(|effect| effect.shorten_step(fraction));
            let end = self.point_at(
                start.margins.iter().zip(&steps).map(|(margin, step)| margin + step).collect(),
            );
            if self.slope(&end, &steps)? <= max_slope {
                return Ok(end);
            }
            fraction = 0.5;
        }
        effects.iter_mut().flatten().for_each(|effect| effect.shorten_step(0.0));
        Ok(start)
    }

    /// The derivative of the mean loss at a `point`, in the direction of the `steps`.
    fn slope(&self, point: &Point, steps: &[f64]) -> Result<f64> {
        let mut by_row = vec![0.0; self.rows.len()];
        for (output, Derivatives { gradients, .. }) in point.derivatives.iter().enumerate() {
            let terms = gradients.iter().zip(&steps[output * self.rows.len()..]);
            by_row
                .iter_mut()
                .zip(terms)
                .for_each(|(sum, (gradient, step))| *sum += gradient * step);
        }
        self.sums.mean(&by_row)
    }
}
