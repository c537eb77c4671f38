//! Which objectives belong to which scikit-learn-style estimator.

use std::str::FromStr;

use boskage_model::{Link, Model};
use boskage_runtime::{Error, Result, error};

use crate::objective::{Labels, ObjectiveSpec, Outputs, TaskKind};
use crate::params::{Named, Objective};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EstimatorKind {
    Classifier,
    Regressor,
    Ranker,
}

impl EstimatorKind {
    pub const ALL: [Self; 3] = [Self::Classifier, Self::Regressor, Self::Ranker];

    pub fn name(self) -> &'static str {
        match self {
            Self::Classifier => "classifier",
            Self::Regressor => "regressor",
            Self::Ranker => "ranker",
        }
    }

    /// Whether the estimator trains with `objective`. All of them take a custom objective.
    pub fn takes(self, objective: Objective) -> bool {
        let spec = ObjectiveSpec::of(objective);
        match (objective, spec.task) {
            (Objective::Custom, _) => true,
            // Its labels are two classes or any numbers in [0, 1].
            (Objective::Logistic, _) => self != Self::Ranker,
            // Its labels are 0 or 1, but it predicts a rate of events and not a probability.
            _ if predicts_rate(spec) => self == Self::Regressor,
            (_, TaskKind::Binary | TaskKind::Multiclass) => self == Self::Classifier,
            (_, TaskKind::Regression | TaskKind::Survival) => self == Self::Regressor,
            (_, TaskKind::Ranking) => self == Self::Ranker,
        }
    }

    /// Whether the estimator can predict with `model`, or continue training it.
    pub fn suits(self, model: &Model) -> bool {
        match model.objective().and_then(Objective::named) {
            Some(Objective::Custom) => model.classes.is_some() == (self == Self::Classifier),
            Some(objective) => self.takes(objective),
            None => false,
        }
    }
}

impl FromStr for EstimatorKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let kind = Self::ALL.into_iter().find(|kind| kind.name() == name);
        kind.ok_or_else(|| error!(Parameter, "{name:?} is not classifier, regressor or ranker"))
    }
}

/// What an estimator needs to know about an objective.
#[derive(Clone, Copy, Debug)]
pub struct ObjectiveFacts {
    pub objective: Objective,
    /// Its own name, followed by XGBoost's and LightGBM's.
    pub names: &'static [&'static str],
    /// Whether a label is a lower and an upper bound on a time.
    pub is_survival: bool,
    /// For a classifier: whether the margins can be turned into probabilities.
    pub has_probabilities: bool,
    /// For a regressor: whether it is scored by its own loss. R² would penalise a model that was
    /// asked to predict something other than the centre of the labels.
    pub is_scored_by_loss: bool,
}

pub fn objective_facts() -> impl Iterator<Item = ObjectiveFacts> {
    Objective::NAMES.iter().map(|&(objective, names)| {
        let spec = ObjectiveSpec::of(objective);
        ObjectiveFacts {
            objective,
            names,
            is_survival: spec.task == TaskKind::Survival,
            has_probabilities: spec.link != Link::Step,
            is_scored_by_loss: spec.outputs == Outputs::PerQuantile || predicts_rate(spec),
        }
    })
}

fn predicts_rate(spec: &ObjectiveSpec) -> bool {
    matches!(spec.labels, Labels::NumbersWithExposure(_))
}
