//! The descriptions of the ranking objectives.

use boskage_model::Link;

use super::RankLoss;
use crate::objective::spec::{Labels, Outputs};
use crate::objective::{ForestSupport, GradientSource, LabelRange, ObjectiveSpec, TaskKind};
use crate::params::MetricKind;

pub(crate) const NDCG: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Ranking,
    labels: Labels::Numbers(LabelRange::ANY),
    outputs: Outputs::One,
    gradients: GradientSource::Ranking(RankLoss::Ndcg),
    link: Link::Identity,
    model_link: None,
    metrics: &[MetricKind::Ndcg, MetricKind::Map],
    forest: ForestSupport::AnyLeaves,
};

pub(crate) const MAP: ObjectiveSpec = ObjectiveSpec {
    gradients: GradientSource::Ranking(RankLoss::Map),
    metrics: &[MetricKind::Map, MetricKind::Ndcg],
    ..NDCG
};

pub(crate) const PAIRWISE: ObjectiveSpec =
    ObjectiveSpec { gradients: GradientSource::Ranking(RankLoss::Pairwise), ..NDCG };

pub(crate) const XENDCG: ObjectiveSpec =
    ObjectiveSpec { gradients: GradientSource::Ranking(RankLoss::XeNdcg), ..NDCG };
