//! What an objective means for the labels at hand: the outputs, their losses and their link.

use boskage_data::Levels;
use boskage_math::exp;
use boskage_model::{Link, Model};
use boskage_runtime::{Result, ensure};

use crate::loss::hessian_factor;
use crate::ordered::{RankLoss, RankSettings, RelevanceGain};
use crate::params::AftDistribution;
use crate::targets::LabelRange;
use crate::{Loss, Objective, Settings};

/// The kinds of label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskKind {
    Regression,
    /// Numbers in [0, 1], or two classes.
    Binary,
    /// A label is a class's position, and each class has an output.
    Multiclass,
    /// Grades of relevance, within queries.
    Ranking,
    /// A label is a pair of bounds on a time.
    Survival,
}

#[derive(Clone, Debug)]
pub struct Task {
    pub objective: Objective,
    pub kind: TaskKind,
    pub classes: Option<Levels>,
    /// One for each output. They differ only in their constants.
    pub losses: Vec<Loss>,
    /// Turns margins into the predictions that metrics judge.
    pub link: Link,
    /// The link that the model predicts through.
    pub(crate) model_link: Link,
    pub(crate) label_range: LabelRange,
}

impl Objective {
    /// A user's own loss has the family that its classes imply.
    pub(crate) fn task_kind(self, classes: Option<usize>) -> TaskKind {
        use Objective::*;
        match (self, classes) {
            (Logistic | LogisticRaw | Focal | Hinge | CrossEntropyLambda, _)
            | (Custom, Some(2)) => TaskKind::Binary,
            (Softmax | SoftmaxClass | OneVsAll, _) | (Custom, Some(_)) => TaskKind::Multiclass,
            (LambdaRank | LambdaRankMap | Pairwise | RankXendcg, _) => TaskKind::Ranking,
            (Cox | Aft, _) => TaskKind::Survival,
            _ => TaskKind::Regression,
        }
    }

    pub(crate) fn has_levels(self) -> bool {
        matches!(self, Self::Quantile | Self::Expectile)
    }
}

impl Task {
    /// For labels in so many `columns`, of which a pair of bounds is one.
    pub(crate) fn new(
        settings: &Settings,
        classes: Option<Levels>,
        columns: usize,
    ) -> Result<Self> {
        let objective = settings.objective;
        let task_kind = objective.task_kind(classes.as_ref().map(|classes| classes.len()));
        let levels = if objective.has_levels() { settings.quantile_alpha.len() } else { 1 };
        let takes_several = matches!(task_kind, TaskKind::Regression | TaskKind::Binary)
            && (levels == 1 && classes.is_none() && objective != Objective::CrossEntropyLambda);
        ensure!(
            columns == 1 || takes_several,
            Data,
            "the labels have {columns} columns, but {objective} takes one{}",
            match task_kind {
                TaskKind::Survival => "; give bounds on times as label_bounds",
                TaskKind::Multiclass => "; for rows that have several classes, use logistic",
                _ if levels > 1 => " when quantile_alpha lists several levels",
                _ if classes.is_some() => " when classes or class_weight is set",
                _ => "",
            }
        );
        let outputs = match &classes {
            Some(classes) if task_kind == TaskKind::Multiclass => classes.len(),
            _ => columns * levels,
        };
        let link = if levels > 1 { Link::Sorted } else { link(objective, task_kind) };
        Ok(Self {
            losses: (0..outputs).map(|output| loss(settings, output, outputs)).collect(),
            link,
            model_link: match objective {
                Objective::LogisticRaw => Link::Identity,
                Objective::SoftmaxClass => Link::BestClass,
                _ => link,
            },
            label_range: label_range(objective, task_kind),
            objective,
            kind: task_kind,
            classes,
        })
    }

    /// The task as `model` has it. XGBoost and LightGBM pair some objectives with other links than
    /// ours, and their models keep those.
    pub(crate) fn inherit_from(self, model: &Model) -> Self {
        use Objective::*;
        let is_its_own = model.objective() == Some(&self.objective.to_string());
        let adopted = Self { link: model.link, model_link: model.link, ..self.clone() };
        match (self.objective, model.link) {
            _ if !is_its_own => self,
            (OneVsAll, Link::Sigmoid) => Self { link: self.link, ..adopted },
            (SquaredLogError, Link::Identity) => {
                Self { losses: vec![Loss::UnlinkedLogError; self.outputs()], ..adopted }
            }
            (Quantile, Link::Identity)
            | (Expectile, Link::Stacked)
            | (SquaredError | AbsoluteError | Mape | Fair | Quantile, Link::SignedSquare) => {
                adopted
            }
            _ => self,
        }
    }

    pub fn outputs(&self) -> usize {
        self.losses.len()
    }

    /// Whether margins are in the unit of the labels or their roots, and not logarithms or plain scores.
    pub(crate) fn has_unit(&self) -> bool {
        self.kind == TaskKind::Regression
            && matches!(self.link, Link::Identity | Link::Sorted | Link::SignedSquare)
    }
}

impl Settings {
    pub(crate) fn rank_gain(&self) -> RelevanceGain {
        if self.ndcg_exp_gain { RelevanceGain::Exponential } else { RelevanceGain::Linear }
    }

    pub(crate) fn ranking(&self) -> Option<RankSettings> {
        let loss = match self.objective {
            Objective::LambdaRank => RankLoss::Ndcg,
            Objective::LambdaRankMap => RankLoss::Map,
            Objective::Pairwise => RankLoss::Pairwise,
            Objective::RankXendcg => RankLoss::CrossEntropyNdcg,
            _ => return None,
        };
        let (top, normalize) = (self.rank_top, self.rank_normalization);
        Some(RankSettings { loss, gain: self.rank_gain(), top, normalize })
    }
}

fn loss(settings: &Settings, output: usize, outputs: usize) -> Loss {
    use Objective::*;
    let (class, positive_weight, scale) =
        (output as f64, settings.scale_pos_weight, settings.aft_scale);
    let alpha = settings.quantile_alpha[output % settings.quantile_alpha.len()];
    match settings.objective {
        SquaredError => Loss::SquaredError,
        SquaredLogError => Loss::SquaredLogError,
        AbsoluteError => Loss::AbsoluteError,
        Mape => Loss::RelativeError { floor: settings.mape_floor, scale: 1.0 },
        Huber => Loss::Huber { delta: settings.huber_delta, scale: 1.0 },
        PseudoHuber => Loss::PseudoHuber { delta: settings.huber_delta, scale: 1.0 },
        Fair => Loss::Fair { c: settings.fair_c, scale: 1.0 },
        Quantile => Loss::Quantile { alpha },
        Expectile => Loss::Expectile { alpha },
        Poisson => Loss::Poisson { hessian_factor: exp(settings.poisson_max_delta_step) },
        Gamma => Loss::Gamma,
        Tweedie => Loss::Tweedie { power: settings.tweedie_variance_power },
        Logistic | LogisticRaw => Loss::Logistic { positive_weight },
        Focal => Loss::Focal { positive_weight, gamma: settings.focal_gamma },
        Hinge => Loss::Hinge { positive_weight },
        CrossEntropyLambda => Loss::Exposure,
        Softmax | SoftmaxClass => Loss::Softmax { class, hessian_factor: hessian_factor(outputs) },
        OneVsAll => Loss::OneVsAll { class },
        Aft => match settings.aft_distribution {
            AftDistribution::Normal => Loss::AftNormal { scale },
            AftDistribution::Logistic => Loss::AftLogistic { scale },
            AftDistribution::Extreme => Loss::AftExtreme { scale },
        },
        LambdaRank | LambdaRankMap | Pairwise | RankXendcg | Cox | Custom => Loss::Precomputed,
    }
}

fn link(objective: Objective, task_kind: TaskKind) -> Link {
    use Objective::*;
    match (objective, task_kind) {
        (SquaredLogError, _) => Link::ExpMinusOne,
        (Poisson | Gamma | Tweedie, _) | (_, TaskKind::Survival) => Link::Exp,
        (Hinge, _) => Link::Step,
        (CrossEntropyLambda, _) => Link::Softplus,
        (OneVsAll, _) => Link::SigmoidShare,
        (_, TaskKind::Binary) => Link::Sigmoid,
        (_, TaskKind::Multiclass) => Link::Softmax,
        (_, TaskKind::Regression | TaskKind::Ranking) => Link::Identity,
    }
}

fn label_range(objective: Objective, task_kind: TaskKind) -> LabelRange {
    match (objective, task_kind) {
        (Objective::SquaredLogError, _) => LabelRange::ABOVE_MINUS_ONE,
        (Objective::Gamma, _) => LabelRange::POSITIVE,
        (Objective::Poisson | Objective::Tweedie, _) => LabelRange::NOT_NEGATIVE,
        (_, TaskKind::Binary) => LabelRange::UNIT,
        _ => LabelRange::ANY,
    }
}
