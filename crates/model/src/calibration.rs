//! Prediction intervals by split conformal prediction (Lei et al. 2018): each prediction is widened
//! by a quantile of the errors on held-out rows.
//!
//! A model of several quantiles uses conformalised quantile regression (Romano, Patterson and
//! Candès 2019): the two quantiles nearest to the interval's ends are moved apart or together.

use std::cmp::Ordering;
use std::ops::Range;

use boskage_runtime::{Result, bail, ensure};

use crate::{Link, Model, Value};

/// The errors of a model on its calibration rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Calibration {
    /// `label - prediction` for each row and output, row after row. The rows are sorted, so that a
    /// residual's position does not reveal which row it came from.
    pub(crate) residuals: Vec<f64>,
}

impl Calibration {
    /// From the `labels` of some rows and the `model`'s predictions for them, both row after row.
    pub fn new(model: &Model, predicted: &[f64], labels: &[f64]) -> Result<Self> {
        ensure!(
            !matches!(model.objective(), Some("cox" | "aft")),
            Parameter,
            "a survival model has no intervals: a censored time gives no error to measure"
        );
        ensure!(
            model.classes.is_none() || model.link == Link::Sigmoid,
            Parameter,
            "a model of classes has no intervals, which are for regression"
        );
        let (outputs, targets) = (model.outputs(), model.targets());
        let rows = predicted.len() / outputs;
        ensure!(rows > 0, Data, "there are no rows to calibrate on");
        ensure!(
            labels.len() == rows * targets,
            Data,
            "label: it has {} columns, but the model was trained on {targets}",
            labels.len() as f64 / rows as f64
        );
        let (min, max) = target_range(model);
        let is_impossible = |label: &f64| !label.is_finite() || !(min..=max).contains(label);
        if let Some(index) = labels.iter().position(is_impossible) {
            let label = labels[index];
            ensure!(label.is_finite(), Row("label", index / targets), "{label} is not finite");
            bail!(
                Row("label", index / targets),
                "{label:?} is outside [{min}, {max}], where the model's targets lie"
            );
        }
        // Several quantiles share one label.
        let residual = |(index, prediction)| labels[index * targets / outputs] - prediction;
        let residuals = Vec::from_iter(predicted.iter().enumerate().map(residual));
        Ok(Self::from_residuals(&residuals, outputs))
    }

    /// From one residual for each row and output, row after row.
    pub fn from_residuals(residuals: &[f64], outputs: usize) -> Self {
        let mut rows = Vec::from_iter(residuals.chunks(outputs));
        rows.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        Self { residuals: rows.concat() }
    }

    pub(crate) fn fits(&self, outputs: usize) -> bool {
        let Self { residuals } = self;
        !residuals.is_empty()
            && residuals.len().is_multiple_of(outputs)
            && !residuals.iter().any(|residual| residual.is_nan())
    }

    /// A lower and an upper end for each row and target of the `model`'s predictions. A new label
    /// lies between them with a probability of at least `coverage`.
    pub fn intervals(&self, model: &Model, predicted: &[f64], coverage: f64) -> Result<Vec<f64>> {
        let (outputs, (min, max)) = (model.outputs(), target_range(model));
        let rank = conformal_rank(self.residuals.len() / outputs, coverage)?;
        // For each target, the outputs that its ends start from.
        let ends = match quantile_levels(model) {
            Some(quantile_levels) => vec![nearest_quantiles(&quantile_levels, coverage)],
            None => Vec::from_iter((0..outputs).map(|output| (output, output))),
        };
        // A row's conformity score is how far its label lies outside the two outputs.
        let widening = |&(low, high): &(usize, usize)| {
            let rows = self.residuals.chunks(outputs);
            let mut scores = Vec::from_iter(rows.map(|row| (-row[low]).max(row[high])));
            let (_, score, _) = scores.select_nth_unstable_by(rank - 1, f64::total_cmp);
            *score
        };
        let widenings = Vec::from_iter(ends.iter().map(widening));
        let mut intervals = Vec::with_capacity(2 * ends.len() * predicted.len() / outputs);
        for row in predicted.chunks(outputs) {
            for (&(low, high), widening) in ends.iter().zip(&widenings) {
                let (lower, upper) = (row[low] - widening, row[high] + widening);
                // A negative widening can make the ends cross. Their midpoint covers at least as
                // much.
                let pair = if lower <= upper { [lower, upper] } else { [lower.midpoint(upper); 2] };
                intervals.extend(pair.map(|end| end.clamp(min, max)));
            }
        }
        Ok(intervals)
    }
}

/// `⌈(rows + 1) * coverage⌉`: the rank of the conformity score that a new row's stays within.
fn conformal_rank(rows: usize, coverage: f64) -> Result<usize> {
    ensure!(
        0.0 < coverage && coverage < 1.0,
        Parameter,
        "coverage is {coverage:?}, but must be above 0 and below 1, such as 0.9"
    );
    // The nearest `f64` to 0.9 is a little more than nine tenths, which must not cost a rank.
    let adjusted = coverage * (1.0 - 4.0 * f64::EPSILON);
    let rank = ((rows + 1) as f64 * adjusted).ceil() as usize;
    ensure!(
        rank <= rows,
        Data,
        "a coverage of {coverage} needs at least {} calibration rows, but there were {rows}; \
         calibrate on more rows, or ask for less",
        (adjusted / (1.0 - adjusted)).ceil()
    );
    Ok(rank)
}

/// The levels of the model's quantiles or expectiles in increasing order, if there are several.
fn quantile_levels(model: &Model) -> Option<Vec<f64>> {
    let Value::List(listed) = model.param("quantile_alpha")? else { return None };
    let number = |value: &Value| if let Value::Float(level) = value { Some(*level) } else { None };
    let mut quantile_levels: Vec<f64> = listed.iter().map(number).collect::<Option<_>>()?;
    quantile_levels.sort_by(f64::total_cmp);
    (quantile_levels.len() > 1 && quantile_levels.len() == model.outputs())
        .then_some(quantile_levels)
}

impl Model {
    /// How many labels each row has. Several quantiles share one.
    pub fn targets(&self) -> usize {
        if quantile_levels(self).is_some() { 1 } else { self.outputs() }
    }
}

/// The indices of the two distinct `levels` that are nearest to the ends of a central interval.
fn nearest_quantiles(quantile_levels: &[f64], coverage: f64) -> (usize, usize) {
    let nearest = |among: Range<usize>, level: f64| {
        let distance = |&index: &usize| (quantile_levels[index] - level).abs();
        among.min_by(|a, b| distance(a).total_cmp(&distance(b))).expect("there are two levels")
    };
    let tail = (1.0 - coverage) / 2.0;
    let low = nearest(0..quantile_levels.len() - 1, tail);
    (low, nearest(low + 1..quantile_levels.len(), 1.0 - tail))
}

/// The range of the objective's labels. Clipping an interval to it costs no coverage.
fn target_range(model: &Model) -> (f64, f64) {
    match (model.link, model.objective()) {
        (Link::Sigmoid, _) => (0.0, 1.0),
        (Link::Exp | Link::Softplus, _) => (0.0, f64::INFINITY),
        (_, Some("squared_log_error")) => (-1.0, f64::INFINITY),
        _ => (f64::NEG_INFINITY, f64::INFINITY),
    }
}
