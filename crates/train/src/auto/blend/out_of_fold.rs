//! Scores margins on the rows that the folds held out, and weights the members of a blend by that score.

use std::sync::Arc;

use boskage_model::Model;
use boskage_runtime::Result;

use crate::auto::pilot_cv::{CvScore, PilotCv};
use crate::metric::Measurement;
use crate::objective::Targets;
use crate::params::Params;
use crate::setup::{EvalSet, Problem};

/// A blend has at most this many votes, so no member weighs too little to be worth its trees.
const MAX_VOTES: usize = 12;

pub(super) struct OutOfFold<'o, 'a> {
    pilot: &'o PilotCv<'o, 'a>,
    /// Its last evaluation set decides. Under class weights, the first is the one that the user is shown.
    pub problem: Arc<Problem<'a>>,
}

/// A blend of some candidates.
pub(super) struct Selection {
    /// For each candidate, a whole number in proportion to its weight.
    pub votes: Vec<usize>,
    /// Lower is better.
    pub loss: f64,
    pub score: CvScore,
}

impl<'o, 'a> OutOfFold<'o, 'a> {
    pub(super) fn new(pilot: &'o PilotCv<'o, 'a>, params: &Params) -> Result<Self> {
        Ok(Self { pilot, problem: pilot.pooled_problem(params)? })
    }

    /// Only the held-out rows have weight.
    pub(super) fn targets(&self) -> &Targets {
        &self.deciding_set().evaluator.targets
    }

    /// Each row's margins by that one of the folds' `models` that did not see it, or else 0. Output-major.
    pub(super) fn margins(&self, models: &[Model]) -> Result<Vec<f64>> {
        let (rows, outputs) = (self.targets().rows, self.problem.outputs());
        let mut margins = vec![0.0; rows * outputs];
        for (fold, model) in self.pilot.folds.iter().zip(models) {
            let by_row = (self.pilot.hooks.margins_of)(model)?;
            for row in (0..rows).filter(|&row| fold.held_out[row] > 0.0) {
                (0..outputs).for_each(|output| {
                    margins[output * rows + row] = by_row[row * outputs + output]
                });
            }
        }
        Ok(margins)
    }

    /// Ensemble selection (Caruana et al. 2004): each vote in turn goes to the candidate that then gives the
    /// best mean of [`margins`](Self::margins). The best of those blends is returned.
    pub(super) fn select(&self, candidates: &[&[f64]]) -> Result<Selection> {
        let mut votes = vec![0; candidates.len()];
        let mut blend = vec![0.0; candidates[0].len()];
        let mut best = (f64::INFINITY, votes.clone(), Vec::new());
        for total in 1..=MAX_VOTES {
            let with = |candidate: &[f64]| {
                let step = |(mean, own): (&f64, &f64)| mean + (own - mean) / total as f64;
                Vec::from_iter(blend.iter().zip(candidate).map(step))
            };
            let losses = candidates.iter().map(|candidate| self.loss(&with(candidate)));
            let losses = losses.collect::<Result<Vec<_>>>()?.into_iter().enumerate();
            let (winner, loss) =
                losses.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a candidate");
            blend = with(candidates[winner]);
            votes[winner] += 1;
            if loss < best.0 {
                best = (loss, votes.clone(), blend.clone());
            }
        }
        let (loss, votes, blend) = best;
        let metric = self.problem.metric_context().metrics[0].to_string();
        let value = self.value(&self.problem.evaluation.sets[0], &blend)?;
        Ok(Selection { votes, loss, score: CvScore { metric, value } })
    }

    fn deciding_set(&self) -> &EvalSet {
        self.problem.evaluation.sets.last().expect("a fold has held-out rows")
    }

    fn loss(&self, margins: &[f64]) -> Result<f64> {
        let value = self.value(self.deciding_set(), margins)?;
        Ok(if self.problem.metric_context().metrics[0].higher_is_better() { -value } else { value })
    }

    fn value(&self, EvalSet { evaluator, .. }: &EvalSet, margins: &[f64]) -> Result<f64> {
        let context = self.problem.metric_context();
        let sums = (self.pilot.hooks.sum_terms)(
            margins,
            context.task.link,
            evaluator,
            context.thread_pool,
        )?;
        Ok(evaluator.metric_values(context, Measurement::of_terms(sums), margins)?[0])
    }
}
