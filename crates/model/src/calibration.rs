//! Split conformal intervals: a prediction, widened by what sufficed on rows that training never saw.
//!
//! A model of several quantiles uses conformalised quantile regression (Romano, Patterson and Candès
//! 2019): the two levels nearest to the interval's ends are moved apart or together.

use std::cmp::Ordering;
use std::ops::Range;

use boskage_runtime::{Result, bail, ensure};

use crate::{Link, Model, Value};

/// The errors of a model on its calibration rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Calibration {
    /// Each label less its prediction: one for each row and output, row after row. The rows are
    /// sorted by these, so that a residual's place does not tell whose it is.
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
            "a model of classes has no intervals, which are for amounts"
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
        let (least, most) = target_range(model);
        let is_impossible = |label: &f64| !label.is_finite() || !(least..=most).contains(label);
        if let Some(at) = labels.iter().position(is_impossible) {
            let label = labels[at];
            ensure!(label.is_finite(), Row("label", at / targets), "{label} is not finite");
            bail!(
                Row("label", at / targets),
                "{label:?} is outside [{least}, {most}], where the model's targets lie"
            );
        }
        let residual = |(at, predicted)| labels[at * targets / outputs] - predicted;
        Ok(Self::from_residuals(
            &Vec::from_iter(predicted.iter().enumerate().map(residual)),
            outputs,
        ))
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
    /// lies between them with a chance of at least `coverage`.
    pub fn intervals(&self, model: &Model, predicted: &[f64], coverage: f64) -> Result<Vec<f64>> {
        let (outputs, (least, most)) = (model.outputs(), target_range(model));
        let rank = covering_rank(self.residuals.len() / outputs, coverage)?;
        // For each target, the outputs that its ends start from.
        let ends = match levels(model) {
            Some(levels) => vec![nearest_levels(&levels, coverage)],
            None => Vec::from_iter((0..outputs).map(|output| (output, output))),
        };
        let widening = |&(low, high): &(usize, usize)| {
            let rows = self.residuals.chunks(outputs);
            let mut scores = Vec::from_iter(rows.map(|row| (-row[low]).max(row[high])));
            *scores.select_nth_unstable_by(rank - 1, f64::total_cmp).1
        };
        let widenings = Vec::from_iter(ends.iter().map(widening));
        let mut intervals = Vec::with_capacity(2 * ends.len() * predicted.len() / outputs);
        for row in predicted.chunks(outputs) {
            for (&(low, high), widening) in ends.iter().zip(&widenings) {
                let (lower, upper) = (row[low] - widening, row[high] + widening);
                // A negative widening can leave nothing between the ends. Their midpoint covers no less.
                let pair = if lower <= upper { [lower, upper] } else { [lower.midpoint(upper); 2] };
                intervals.extend(pair.map(|end| end.clamp(least, most)));
            }
        }
        Ok(intervals)
    }
}

/// The rank, among the scores of so many `rows`, that a new row's stays within.
fn covering_rank(rows: usize, coverage: f64) -> Result<usize> {
    ensure!(
        0.0 < coverage && coverage < 1.0,
        Parameter,
        "coverage is {coverage:?}, but must be above 0 and below 1, such as 0.9"
    );
    // The nearest `f64` to 0.9 is a little more than nine tenths, which must not cost a rank.
    let share = coverage * (1.0 - 4.0 * f64::EPSILON);
    let rank = ((rows + 1) as f64 * share).ceil() as usize;
    ensure!(
        rank <= rows,
        Data,
        "a coverage of {coverage} needs at least {} calibration rows, but there were {rows}; \
         calibrate on more rows, or ask for less",
        (share / (1.0 - share)).ceil()
    );
    Ok(rank)
}

/// The levels of the quantiles or expectiles in rising order, if there are several.
fn levels(model: &Model) -> Option<Vec<f64>> {
    let Value::List(listed) = model.param("quantile_alpha")? else { return None };
    let number = |value: &Value| if let Value::Float(level) = value { Some(*level) } else { None };
    let mut levels: Vec<f64> = listed.iter().map(number).collect::<Option<_>>()?;
    levels.sort_by(f64::total_cmp);
    (levels.len() > 1 && levels.len() == model.outputs()).then_some(levels)
}

impl Model {
    /// How many labels each row has: several quantiles are of one target.
    pub fn targets(&self) -> usize {
        if levels(self).is_some() { 1 } else { self.outputs() }
    }
}

/// The two distinct `levels` that are nearest to the ends of a central interval.
fn nearest_levels(levels: &[f64], coverage: f64) -> (usize, usize) {
    let nearest = |among: Range<usize>, level: f64| {
        let distance = |&at: &usize| (levels[at] - level).abs();
        among.min_by(|a, b| distance(a).total_cmp(&distance(b))).expect("there are two levels")
    };
    let tail = (1.0 - coverage) / 2.0;
    let low = nearest(0..levels.len() - 1, tail);
    (low, nearest(low + 1..levels.len(), 1.0 - tail))
}

/// Where the labels of the model's objective lie. Cutting an interval to it costs no coverage.
fn target_range(model: &Model) -> (f64, f64) {
    match (model.link, model.objective()) {
        (Link::Sigmoid, _) => (0.0, 1.0),
        (Link::Exp | Link::Softplus, _) => (0.0, f64::INFINITY),
        (_, Some("squared_log_error")) => (-1.0, f64::INFINITY),
        _ => (f64::NEG_INFINITY, f64::INFINITY),
    }
}
