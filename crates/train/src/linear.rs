//! A generalised linear model with elastic-net penalties, by coordinate descent (Friedman, Hastie and
//! Tibshirani 2010). XGBoost calls it `gblinear`.
//!
//! A pass takes the derivatives of the loss once, and then a Newton step on the bias and on each weight in
//! turn. A missing value counts as 0. Unlike XGBoost's, each weight's step also moves the bias so that the
//! mean margin stays, as if the column were centred. That has the same optimum, and reaches it far sooner.
//!
//! As for trees, the sums over rows are of integers, so they do not depend on how the rows are divided.

use std::sync::Arc;

use boskage_collective::Collective;
use boskage_math::RandomKey;
use boskage_model::Tree;
use boskage_runtime::{Result, bail, ensure};

use crate::objective::PrecomputedLoss;
use crate::params::random;
use crate::setup::Problem;

/// What the largest possible sum is scaled to. It leaves room for the gradients to grow during a pass.
const RANGE: f64 = (1_u64 << 56) as f64;
/// If centring takes all but this fraction of a column's curvature, the rest may be rounding error.
const MIN_CENTRED_FRACTION: f64 = 1e-9;

pub struct CoordinateDescent<'a> {
    problem: Arc<Problem<'a>>,
    precomputed: Option<PrecomputedLoss<'a>>,
    columns: Vec<SparseColumn>,
    /// Over all shards.
    total_rows: f64,
    passes: u64,
    /// For each output: the weight of each feature, and then the bias.
    pub weights: Vec<Vec<f64>>,
}

/// The values that are neither 0 nor missing.
#[derive(Default)]
struct SparseColumn {
    feature: usize,
    rows: Vec<u32>,
    values: Vec<f64>,
    /// The largest absolute value on any shard.
    largest: f64,
}

impl<'a> CoordinateDescent<'a> {
    /// All weights start from 0.
    pub fn new(problem: Arc<Problem<'a>>) -> Result<Self> {
        let (binning, collective) = (&problem.data.binning, problem.context.collective());
        if let Some(column) = binning.columns.iter().find(|column| column.is_categorical()) {
            let key = binning.schema.key(column.feature);
            bail!(
                Data,
                "{key} holds categories, which a linear model cannot weigh; one-hot encode it"
            );
        }
        let features = Vec::from_iter(binning.columns.iter().map(|column| column.feature));
        let rows = Vec::from_iter(0..problem.data.targets.rows);
        let all = &problem.data.training().features;
        let on_host = all.download(&rows, &features)?;

        let empty = |&feature: &usize| SparseColumn { feature, ..SparseColumn::default() };
        let mut columns = Vec::from_iter(features.iter().map(empty));
        let reader = match &on_host {
            Some(chosen) => chosen.reader(0..features.len()),
            None => all.reader(features),
        };
        reader.nonzeros(&rows, |row, slot, value| {
            if !value.is_nan() {
                columns[slot].rows.push(row as u32);
                columns[slot].values.push(value);
            }
        });
        let by_shard = collective
            .share(Vec::from_iter(columns.iter().map(|column| largest(&column.values))))?;
        for (slot, column) in columns.iter_mut().enumerate() {
            column.largest = by_shard.iter().map(|shard| shard[slot]).fold(0.0, f64::max);
            ensure!(
                column.largest <= Tree::MAX_WEIGHED_VALUE,
                Data,
                "column {} holds a number of size {:e}, which a linear model cannot weigh",
                column.feature,
                column.largest
            );
        }
        Ok(Self {
            precomputed: problem.precomputed_loss()?,
            columns,
            total_rows: collective.total(rows.len() as u64)? as f64,
            passes: 0,
            weights: vec![vec![0.0; binning.feature_count() + 1]; problem.outputs()],
            problem,
        })
    }

    pub fn pass(&mut self, learning_rate: f64) -> Result<()> {
        self.problem.context.thread_pool.check_interrupt()?;
        let (rows, outputs) = (self.problem.data.targets.rows, self.problem.outputs());
        let mut derivatives = self.derivatives()?;
        let (gradients, hessians) = derivatives.split_at_mut(rows * outputs);
        for output in 0..outputs {
            let own = output * rows..(output + 1) * rows;
            self.descend(output, &mut gradients[own.clone()], &hessians[own], learning_rate)?;
        }
        ensure!(
            self.weights.iter().flatten().all(|weight| weight.abs() <= Tree::MAX_WEIGHED_VALUE),
            Data,
            "a weight of the linear model has overflowed; lower learning_rate, or raise reg_lambda"
        );
        self.passes += 1;
        Ok(())
    }

    /// One round: for each column and then the bias, a tree for each output.
    pub(crate) fn trees(&self) -> Vec<Tree> {
        let features = self.columns.iter().map(|column| column.feature);
        Tree::of_linear_model(&self.weights, features)
    }

    /// Output-major.
    fn margins(&self) -> Vec<f64> {
        let (problem, rows) = (&*self.problem, self.problem.data.targets.rows);
        let mut all = Vec::with_capacity(rows * self.weights.len());
        for (output, weights) in self.weights.iter().enumerate() {
            let start = |row| problem.starting_margin(problem.data.training(), row, output);
            all.extend((0..rows).map(|row| start(row) + weights[weights.len() - 1]));
            let margins = &mut all[output * rows..];
            for column in self.columns.iter().filter(|column| weights[column.feature] != 0.0) {
                column
                    .entries()
                    .for_each(|(row, value)| margins[row] += weights[column.feature] * value);
            }
        }
        all
    }

    /// Each output's gradients, and then each output's hessians, times the rows' weights.
    fn derivatives(&mut self) -> Result<Vec<f64>> {
        let margins = self.margins();
        let Problem { settings, objective, data, .. } = &*self.problem;
        let (task, targets) = (&objective.task, &data.targets);
        let mut derivatives = vec![0.0; 2 * margins.len()];
        if let Some(loss) = &mut self.precomputed {
            let key =
                RandomKey::new(settings.random_state).child(random::RANKING).child(self.passes);
            let read_margins = |all: &mut [f64]| {
                all.copy_from_slice(&margins);
                Ok(())
            };
            loss.compute(key, read_margins, &mut derivatives)?;
        } else {
            let scores = if task.losses[0].reads_predictions() {
                task.predictions(&margins)
            } else {
                margins
            };
            let (gradients, hessians) = derivatives.split_at_mut(scores.len());
            for (output, loss) in task.losses.iter().enumerate() {
                let labels = targets.labels_of(output);
                for (row, at) in (output * targets.rows..).take(targets.rows).enumerate() {
                    (gradients[at], hessians[at]) =
                        loss.derivatives(labels.map(|labels| labels[row]), scores[at]);
                }
            }
        }
        for (derivative, &weight) in
            derivatives.iter_mut().zip(targets.weights().unwrap_or_default().iter().cycle())
        {
            *derivative = if weight > 0.0 { *derivative * weight } else { 0.0 };
        }
        Ok(derivatives)
    }

    /// Takes a step on each of one output's weights, and keeps the `gradients` current.
    fn descend(
        &mut self,
        output: usize,
        gradients: &mut [f64],
        hessians: &[f64],
        rate: f64,
    ) -> Result<()> {
        let (settings, collective) = (&self.problem.settings, self.problem.context.collective());
        let by_shard = collective.share([largest(gradients), largest(hessians)])?;
        let [gradient_unit, hessian_unit] = [0, 1].map(|half| {
            by_shard.iter().map(|shard| shard[half]).fold(0.0, f64::max) * self.total_rows / RANGE
        });
        let pairs = gradients.iter().zip(hessians).map(|(&gradient, &hessian)| [gradient, hessian]);
        let [total_gradient, total_hessian] =
            sum(pairs, [gradient_unit, hessian_unit], collective)?;
        if total_hessian <= 0.0 {
            return Ok(());
        }

        // A row's gradient is its entry plus `bias_step` times its hessian, so that no step visits every row.
        let mut bias_step = -rate * total_gradient / total_hessian;
        let total_gradient = total_gradient * (1.0 - rate);
        let weights = &mut self.weights[output];
        for column in &self.columns {
            let terms = column
                .entries()
                .map(|(row, x)| [gradients[row] * x, hessians[row] * x, hessians[row] * x * x]);
            let units = [gradient_unit, hessian_unit, hessian_unit * column.largest]
                .map(|unit| unit * column.largest);
            let [gradient, first_moment, second_moment] = sum(terms, units, collective)?;

            let mean = first_moment / total_hessian;
            let can_centre =
                second_moment - mean * first_moment > MIN_CENTRED_FRACTION * second_moment;
            let mean = if can_centre { mean } else { 0.0 };
            let gradient = gradient + bias_step * first_moment - mean * total_gradient;
            let hessian = second_moment - mean * first_moment;
            if hessian + settings.reg_lambda <= 0.0 {
                continue;
            }
            let (weight, alpha) = (weights[column.feature], settings.reg_alpha);
            let pull = hessian * weight - gradient;
            let optimum = (pull - pull.clamp(-alpha, alpha)) / (hessian + settings.reg_lambda);
            // Shrinkage alone would never bring a weight to exactly 0.
            let step = if optimum == 0.0 { -weight } else { rate * (optimum - weight) };
            weights[column.feature] += step;
            bias_step -= mean * step;
            column.entries().for_each(|(row, x)| gradients[row] += hessians[row] * x * step);
        }
        *weights.last_mut().expect("the bias is last") += bias_step;
        Ok(())
    }
}

impl SparseColumn {
    fn entries(&self) -> impl Iterator<Item = (usize, f64)> {
        self.rows.iter().zip(&self.values).map(|(&row, &value)| (row as usize, value))
    }
}

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |largest, value| value.abs().max(largest))
}

/// The sums over all shards of `N` lists of terms, each of which is rounded to a multiple of its unit.
fn sum<const N: usize>(
    terms: impl Iterator<Item = [f64; N]>,
    units: [f64; N],
    collective: &(dyn Collective + 'static),
) -> Result<[f64; N]> {
    let (mut sums, scales) = ([0_i64; N], units.map(f64::recip));
    for terms in terms {
        for ((sum, term), scale) in sums.iter_mut().zip(terms).zip(scales) {
            *sum = sum.wrapping_add((term * scale) as i64);
        }
    }
    collective.all_reduce_sum(&mut sums)?;
    Ok(std::array::from_fn(|list| sums[list] as f64 * units[list]))
}
