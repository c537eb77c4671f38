//! The ranking losses and their parameters.

use super::pair::LambdaWeight;
use super::relevance::{RelevanceGain, binarize};
use crate::params::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RankLoss {
    /// LambdaMART for NDCG.
    Ndcg,
    /// LambdaMART for average precision. Any positive label is relevant.
    Map,
    /// RankNet: all pairs of different relevance have the same weight.
    Pairwise,
    /// A cross entropy over each whole query. It has no pairs, and so ignores `top` and `normalize`.
    XeNdcg,
}

#[derive(Clone, Copy, Debug)]
pub struct RankSettings {
    pub loss: RankLoss,
    pub gain: RelevanceGain,
    /// A pair counts if one of its rows ranks among this many; 0 stands for all. Of two rows with equal
    /// margins, the earlier ranks higher.
    pub top: usize,
    /// Whether to damp queries with large gradients.
    pub normalize: bool,
    /// Whether to favour pairs with close margins.
    pub normalize_scores: bool,
}

impl Default for RankSettings {
    fn default() -> Self {
        Self {
            loss: RankLoss::Ndcg,
            gain: RelevanceGain::Exponential,
            top: 32,
            normalize: true,
            normalize_scores: true,
        }
    }
}

impl RankSettings {
    pub(crate) fn new(loss: RankLoss, settings: &Settings) -> Self {
        Self {
            loss,
            gain: RelevanceGain::of(settings),
            top: settings.rank_top,
            normalize: settings.rank_normalization,
            normalize_scores: settings
                .rank_score_normalization
                .unwrap_or(settings.rank_normalization),
        }
    }

    /// `None` if the loss has no pairs.
    pub(super) fn lambda_weight(self) -> Option<LambdaWeight> {
        match self.loss {
            RankLoss::Ndcg => Some(LambdaWeight::Ndcg),
            RankLoss::Map => Some(LambdaWeight::Map),
            RankLoss::Pairwise => Some(LambdaWeight::Uniform),
            RankLoss::XeNdcg => None,
        }
    }

    /// Turns one query's labels into the gains that the loss compares.
    pub(super) fn labels_to_gains(self, labels: &mut [f64]) {
        match self.loss {
            RankLoss::Ndcg | RankLoss::XeNdcg => self.gain.apply(labels),
            RankLoss::Map => binarize(labels),
            RankLoss::Pairwise => {}
        }
    }
}
