//! Intervals around predictions, from a quantile of the errors on held-out rows.
//!
//! The errors may be measured in units of each row's [noise](NoiseModel), so that the width follows it. A
//! model of several quantiles uses conformalised quantile regression (Romano, Patterson and Candès 2019): the
//! two quantiles nearest to the interval's ends are moved apart or together.

use std::cmp::Ordering;
use std::ops::Range;

use boskage_runtime::Result;

use super::{NoiseModel, conformal_rank};
use crate::{Link, Model, Value};

#[derive(Clone, Debug, PartialEq)]
pub struct Residuals {
    /// `(label - prediction) / noise` for each row and output, row after row.
    pub(crate) values: Vec<f64>,
    /// One for each output, or none if the noise is 1 for all rows.
    pub(crate) noise: Vec<NoiseModel>,
}

impl Residuals {
    /// From one of the `values` for each row and output, row after row.
    pub fn new(values: &[f64], outputs: usize, noise: Vec<NoiseModel>) -> Self {
        let mut rows = Vec::from_iter(values.chunks(outputs));
        rows.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        Self { values: rows.concat(), noise }
    }

    pub(super) fn fits(&self, model: &Model) -> bool {
        let Self { values, noise } = self;
        !values.is_empty()
            && values.len().is_multiple_of(model.outputs())
            && !values.iter().any(|residual| residual.is_nan())
            && model.link.width(model.outputs()) == model.outputs()
            && [0, model.targets()].contains(&noise.len())
            && noise.iter().all(|noise| noise.fits(model))
    }

    /// A lower and an upper end for each row and target of the `model`'s predictions. `noises` has what each
    /// noise model predicts for those rows.
    pub fn intervals(
        &self,
        model: &Model,
        predicted: &[f64],
        noises: &[Vec<f64>],
        coverage: f64,
    ) -> Result<Vec<f64>> {
        let (outputs, (min, max)) = (model.outputs(), model.target_range());
        let rank = conformal_rank(self.values.len() / outputs, coverage)?;
        // For each target, the outputs that its ends start from.
        let ends = match model.quantile_levels().filter(|_| model.targets() < outputs) {
            Some(quantile_levels) => vec![nearest_quantiles(&quantile_levels, coverage)],
            None => Vec::from_iter((0..outputs).map(|output| (output, output))),
        };
        // A row's conformity score is how far its label lies outside the two outputs.
        let widening = |&(low, high): &(usize, usize)| {
            let rows = self.values.chunks(outputs);
            let mut scores = Vec::from_iter(rows.map(|row| (-row[low]).max(row[high])));
            let (_, score, _) = scores.select_nth_unstable_by(rank - 1, f64::total_cmp);
            *score
        };
        let widenings = Vec::from_iter(ends.iter().map(widening));
        let mut intervals = Vec::with_capacity(2 * ends.len() * predicted.len() / outputs);
        for (index, row) in predicted.chunks(outputs).enumerate() {
            for (target, &(low, high)) in ends.iter().enumerate() {
                let widening =
                    widenings[target] * noises.get(target).map_or(1.0, |noise| noise[index]);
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

impl Model {
    /// The levels of the model's quantiles or expectiles in increasing order, if it has one for each output.
    pub fn quantile_levels(&self) -> Option<Vec<f64>> {
        let number =
            |value: &Value| if let Value::Float(level) = value { Some(*level) } else { None };
        let mut levels: Vec<f64> = match self.param("quantile_alpha")? {
            Value::List(listed) => listed.iter().map(number).collect::<Option<_>>()?,
            single => vec![number(single)?],
        };
        levels.sort_by(f64::total_cmp);
        (levels.len() == self.outputs()).then_some(levels)
    }

    /// How many labels each row has. Several quantiles share one.
    pub fn targets(&self) -> usize {
        if self.quantile_levels().is_some() { 1 } else { self.link.width(self.outputs()) }
    }

    /// The range of the objective's labels. Clipping an interval to it costs no coverage.
    fn target_range(&self) -> (f64, f64) {
        match (self.link, self.objective()) {
            (Link::Sigmoid, _) => (0.0, 1.0),
            (Link::Exp | Link::Softplus, _) => (0.0, f64::INFINITY),
            (_, Some("squared_log_error")) => (-1.0, f64::INFINITY),
            _ => (f64::NEG_INFINITY, f64::INFINITY),
        }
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
