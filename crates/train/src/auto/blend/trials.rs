//! The finished runs of a search, and the best blend of them.

use std::cmp::Reverse;

use boskage_runtime::Result;

use super::out_of_fold::{OutOfFold, Selection};
use super::variants::Variant;
use crate::auto::pilot_cv::{CvScore, PilotResult};
use crate::params::Params;

/// Each holds a model for each fold. Beyond this many, the worst that is not in the blend is dropped.
const MAX_KEPT: usize = 12;
/// No run is given up sooner, since slow starters often end well.
const MIN_ROUNDS: usize = 30;

pub(super) struct Trial {
    pub variant: Variant,
    /// Those of its fit on all the rows.
    pub final_params: Params,
    /// An estimate for that fit.
    pub seconds_to_train: f64,
    /// See [`OutOfFold::margins`].
    pub margins: Vec<f64>,
    pub result: PilotResult,
}

pub(super) struct Trials {
    kept: Vec<Trial>,
    /// Of the kept trials.
    best: Selection,
    /// Those of all the trials, kept or not.
    curves: Vec<Vec<f64>>,
}

impl Trials {
    pub(super) fn new(first: Trial, out_of_fold: &OutOfFold<'_, '_>) -> Result<Self> {
        let best = out_of_fold.select(&[&first.margins])?;
        Ok(Self { curves: vec![first.result.curve.clone()], kept: vec![first], best })
    }

    /// Returns whether that has improved the blend. After an error, the blend is as it was.
    pub(super) fn add(&mut self, trial: Trial, out_of_fold: &OutOfFold<'_, '_>) -> Result<bool> {
        let margins = self.kept.iter().chain([&trial]).map(|trial| &trial.margins[..]);
        let selection = out_of_fold.select(&Vec::from_iter(margins))?;
        self.curves.push(trial.result.curve.clone());
        self.kept.push(trial);
        self.best.votes.push(0);
        let is_better = selection.loss < self.best.loss;
        if is_better {
            self.best = selection;
        }

        let unused = (0..self.kept.len()).filter(|&index| self.best.votes[index] == 0);
        let loss = |index: usize| self.kept[index].result.loss;
        if let Some(worst) = unused.max_by(|&a, &b| loss(a).total_cmp(&loss(b)))
            && self.kept.len() > MAX_KEPT
        {
            self.kept.remove(worst);
            self.best.votes.remove(worst);
        }
        Ok(is_better)
    }

    /// The trials in the blend, each with its weight, from the heaviest.
    pub(super) fn members(&self) -> impl Iterator<Item = (f64, &Trial)> {
        let total: usize = self.best.votes.iter().sum();
        let voted = self.best.votes.iter().zip(&self.kept).filter(|&(&votes, _)| votes > 0);
        let mut members = Vec::from_iter(voted);
        members.sort_by_key(|&(votes, _)| Reverse(votes));
        members.into_iter().map(move |(&votes, trial)| (votes as f64 / total as f64, trial))
    }

    pub(super) fn score(&self) -> &CvScore {
        &self.best.score
    }

    pub(super) fn seconds_to_train(&self) -> f64 {
        self.members().map(|(_, trial)| trial.seconds_to_train).sum()
    }

    /// The median stopping rule (Golovin et al. 2017): whether most finished runs were ahead of one with
    /// this `curve` after as many rounds.
    pub(super) fn is_behind(&self, curve: &[f64]) -> bool {
        let [.., loss] = curve else { return false };
        let was_ahead = |other: &&Vec<f64>| {
            other.get(curve.len() - 1).or(other.last()).is_some_and(|own| own < loss)
        };
        curve.len() >= MIN_ROUNDS
            && 2 * self.curves.iter().filter(was_ahead).count() > self.curves.len()
    }
}
