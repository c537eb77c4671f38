//! Chooses `mean_factor` and `spread_factor`, which undo two biases of boosting.
//!
//! - Under a log link, only Poisson's gradients sum to 0 where the means add up to the labels. Other
//!   fits fall short of the total, and more so the more they overfit.
//! - A spread is learned from the errors on the training rows, which are smaller than those on new ones.
//!
//! Both are measured on the pilot's folds. A fit that had no pilot is tried on a fold or two for them.

use boskage_math::{exp, ln};
use boskage_runtime::Result;

use super::label_stats::LabelStats;
use super::pilot_cv::{PilotHooks, PilotOutcome};
use crate::metric::{Evaluator, Measurement, MetricContext, SumTerms};
use crate::objective::Row;
use crate::params::{Metric, Objective, Params, Settings};
use crate::setup::Fold;

/// No factor is chosen above this, or below its reciprocal.
const MAX_FACTOR: f64 = 8.0;
/// The search for the spread's factor moves its logarithm in steps of this.
const LOG_STEP: f64 = 0.02;

/// Which of the two are left to choose.
#[derive(Clone, Copy)]
pub(super) struct OpenFactors {
    mean: bool,
    spread: bool,
}

impl OpenFactors {
    /// `None` if neither is.
    pub(super) fn of(params: &Params) -> Result<Option<Self>> {
        use Objective::*;
        let settings = Settings::new(params)?;
        let has_log_mean =
            matches!(settings.objective, Poisson | Gamma | Tweedie | NegativeBinomial);
        let mean = has_log_mean && params.get("mean_factor").is_none();
        let spread = settings.predicts_distribution() && params.get("spread_factor").is_none();
        Ok((mean || spread).then_some(Self { mean, spread }))
    }
}

/// Sets the `open` factors in the `params`, and applies them to the models and the score of the `outcome`.
pub(super) fn recalibrate(
    mut params: Params,
    open: OpenFactors,
    outcome: &mut PilotOutcome,
    labels: &LabelStats<'_>,
    hooks: PilotHooks<'_, '_>,
) -> Result<Params> {
    let (settings, metric) = (&Settings::new(&params)?, &Metric::usual(&labels.task)[..1]);
    let (context, outputs) = (labels.metric_context(settings, metric), labels.task.outputs());
    let mut folds = Vec::new();
    for (fold, model) in outcome.folds.iter().zip(&outcome.models) {
        let by_row = (hooks.margins_of)(model)?;
        let by_output = (0..outputs).flat_map(|output| by_row.iter().skip(output).step_by(outputs));
        let evaluator = Evaluator::new(labels.rows(0).targets.reweighted(&fold.held_out), context)?;
        folds.push(ScoredFold { fold, margins: by_output.copied().collect(), evaluator });
    }
    let folds = Folds { folds, labels, context, sum_terms: hooks.sum_terms };

    let mut shifts = vec![0.0; outputs];
    if open.mean {
        let factors = (0..labels.task.width()).map(|output| folds.mean_factor(output).map(rounded));
        let factors = factors.collect::<Result<Vec<_>>>()?;
        shifts.iter_mut().zip(&factors).for_each(|(shift, &factor)| *shift = ln(factor));
        params = params.mean_factor(factors);
    }
    if open.spread {
        let factor = rounded(folds.spread_factor(shifts[0])?);
        shifts[1] = ln(factor);
        params = params.spread_factor(factor);
    }
    (outcome.score.metric, outcome.score.value) = (metric[0].to_string(), folds.score(&shifts)?);
    for model in &mut outcome.models {
        model.intercepts.iter_mut().zip(&shifts).for_each(|(intercept, shift)| *intercept += shift);
    }
    Ok(params)
}

/// To three decimals. It is 1 if the labels, such as all zeros, have left it undefined.
fn rounded(factor: f64) -> f64 {
    if factor.is_normal() {
        (factor.clamp(1.0 / MAX_FACTOR, MAX_FACTOR) * 1e3).round() / 1e3
    } else {
        1.0
    }
}

struct ScoredFold<'f> {
    fold: &'f Fold,
    /// Its model's, for every row. They are output-major.
    margins: Vec<f64>,
    /// The default metric on the rows that it holds out.
    evaluator: Evaluator,
}

struct Folds<'f> {
    folds: Vec<ScoredFold<'f>>,
    labels: &'f LabelStats<'f>,
    context: MetricContext<'f>,
    sum_terms: SumTerms,
}

impl Folds<'_> {
    /// The ratio of the labels to the means on the training rows, times the ratio of a row's mean when it is
    /// trained on to its mean when it is held out.
    ///
    /// The plain ratio on the held-out rows estimates the same. But a few large labels decide that, by which
    /// side they happen to fall on.
    fn mean_factor(&self, output: usize) -> Result<f64> {
        const LABELS: usize = 0;
        const FITTED: usize = 1;
        const SEEN: usize = 2;
        const UNSEEN: usize = 3;
        let rows = self.labels.rows(output);
        let mean = |scored: &ScoredFold<'_>, row: Row<'_>| {
            exp(scored.margins[output * rows.targets.rows + row.index])
        };
        let sums = rows.sum(4, |row, sums| {
            let trained =
                || self.folds.iter().filter(|scored| scored.fold.training[row.index] > 0.0);
            let held_out = self.folds.iter().find(|scored| scored.fold.held_out[row.index] > 0.0);
            for scored in trained() {
                sums.add(LABELS, row.label);
                sums.add(FITTED, mean(scored, row));
                if let Some(held_out) = held_out {
                    sums.add(SEEN, mean(scored, row));
                    sums.add(UNSEEN, mean(held_out, row));
                }
            }
        })?;
        // Later rows differ from earlier ones for other reasons than that they are new.
        let are_alike = self.context.settings.time_column.listed().is_empty();
        let optimism =
            Some(sums[SEEN].ratio(&sums[UNSEEN])).filter(|ratio| are_alike && ratio.is_normal());
        Ok(sums[LABELS].ratio(&sums[FITTED]) * optimism.unwrap_or(1.0))
    }

    /// The factor with the best score, which has one minimum.
    fn spread_factor(&self, location_shift: f64) -> Result<f64> {
        let score = |step: i32| self.score(&[location_shift, f64::from(step) * LOG_STEP]);
        let limit = (ln(MAX_FACTOR) / LOG_STEP) as i32;
        let (mut low, mut high) = (-limit, limit);
        while low < high {
            let middle = (low + high).div_euclid(2);
            if score(middle + 1)? < score(middle)? { low = middle + 1 } else { high = middle }
        }
        Ok(exp(f64::from(low) * LOG_STEP))
    }

    /// The mean metric of the folds, with these `shifts` added to the outputs.
    fn score(&self, shifts: &[f64]) -> Result<f64> {
        let (context, mut total) = (self.context, 0.0);
        for ScoredFold { margins, evaluator, .. } in &self.folds {
            let by_output = margins.chunks(evaluator.targets.rows.max(1)).zip(shifts);
            let shifted = by_output
                .flat_map(|(margins, shift)| margins.iter().map(move |margin| margin + shift));
            let shifted = &Vec::from_iter(shifted);
            let sums =
                (self.sum_terms)(shifted, context.task.link, evaluator, context.thread_pool)?;
            total += evaluator.metric_values(context, Measurement::of_terms(sums), shifted)?[0];
        }
        Ok(total / self.folds.len() as f64)
    }
}
