//! The description of an objective. The rest of the trainer reads it, and names no objective itself.

use boskage_model::Link;
use boskage_runtime::Result;

use super::ranking::RankLoss;
use super::{LabelRange, Loss};
use crate::params::{MetricKind, Settings};

/// Everything that sets one objective apart. No field has a default, so none can be forgotten.
#[derive(Clone, Copy)]
pub struct ObjectiveSpec {
    pub task: TaskKind,
    pub(crate) labels: Labels,
    pub(crate) outputs: Outputs,
    pub(crate) gradients: GradientSource,
    /// Turns margins into the predictions that metrics score.
    pub(crate) link: Link,
    /// The link of the trained model, if that is another: `logistic_raw` is scored on probabilities,
    /// but predicts margins.
    pub(crate) model_link: Option<Link>,
    /// The default metric, and then others that are usually reported beside it.
    pub(crate) metrics: &'static [MetricKind],
    pub forest: ForestSupport,
}

/// The kind of problem that an objective solves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskKind {
    Regression,
    /// Labels are two classes, or probabilities.
    Binary,
    /// Labels are classes, and each class has an output.
    Multiclass,
    /// Labels are relevances, which are compared within each query.
    Ranking,
    /// Labels are times until an event, which may be censored.
    Survival,
}

/// What an objective's labels are.
#[derive(Clone, Copy)]
pub(crate) enum Labels {
    /// Numbers in this range. A binary objective also takes two classes, as 0 and 1.
    Numbers(LabelRange),
    /// The same, and the row's weight is read as its exposure instead.
    NumbersWithExposure(LabelRange),
    Classes,
    /// A lower and an upper bound on a time. The function refuses the pairs that the loss cannot use.
    Times(fn(row: usize, lower: f64, upper: f64) -> Result<()>),
}

/// How many margins each row has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outputs {
    One,
    PerLabelColumn,
    /// One for each level in `quantile_alpha` or, with a single level, for each label column.
    PerQuantile,
    PerClass,
    /// Two, which describe a distribution.
    LocationAndSpread,
}

/// Which of a model's outputs a loss is for.
#[derive(Clone, Copy)]
pub(crate) struct OutputIndex {
    pub index: usize,
    pub count: usize,
}

/// Where an objective's gradients and hessians come from.
#[derive(Clone, Copy)]
pub(crate) enum GradientSource {
    /// A formula for each row. The function builds the loss of one output from the parameters.
    Pointwise(fn(&Settings, OutputIndex) -> Loss),
    Ranking(RankLoss),
    Cox,
    /// The user's function.
    Custom,
}

/// Whether `boosting="forest"` is allowed. A random forest has a single round, which must find the
/// best value of each leaf at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForestSupport {
    None,
    /// The best constant follows from the Newton step by `PointwiseLoss::forest_leaf`.
    ConstantLeaves,
    /// The first step is already the best one, or only the order of the scores matters.
    AnyLeaves,
}

impl ObjectiveSpec {
    /// The loss of each of `count` outputs.
    pub(crate) fn losses(&self, settings: &Settings, count: usize) -> Vec<Loss> {
        let loss = |index| match self.gradients {
            GradientSource::Pointwise(build) => build(settings, OutputIndex { index, count }),
            GradientSource::Ranking(_) | GradientSource::Cox | GradientSource::Custom => {
                Loss::Precomputed
            }
        };
        (0..count).map(loss).collect()
    }

    pub fn is_pointwise(&self) -> bool {
        matches!(self.gradients, GradientSource::Pointwise(_))
    }

    /// Whether a higher margin means an earlier event, as under Cox's model, instead of a later one.
    pub(crate) fn predicts_hazard(&self) -> bool {
        matches!(self.gradients, GradientSource::Cox)
    }
}
