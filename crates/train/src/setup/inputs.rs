//! What a fit is given beside its parameters.

use boskage_model::Model;

use crate::dataset::Dataset;
use crate::metric::CustomMetric;
use crate::objective::CustomLoss;

#[derive(Clone)]
pub struct Inputs<'i, 'a> {
    pub data: &'i Dataset<'a>,
    pub evaluations: Vec<(String, &'i Dataset<'a>)>,
    pub start: Start<'i>,
    pub loss: Option<CustomLoss<'a>>,
    pub metrics: Vec<CustomMetric<'a>>,
    /// Whether evaluation sets go unmeasured when no metric is named, instead of getting the
    /// objective's default. Their margins are still kept up to date.
    pub disable_default_metric: bool,
}

#[derive(Clone, Copy)]
pub enum Start<'i> {
    Scratch,
    /// Rounds are added to this model.
    InitModel(&'i Model),
    /// This model's trees get new leaves.
    Refit(&'i Model),
}

impl<'i> Start<'i> {
    pub fn model(self) -> Option<&'i Model> {
        match self {
            Self::Scratch => None,
            Self::InitModel(model) | Self::Refit(model) => Some(model),
        }
    }
}

impl<'i, 'a> Inputs<'i, 'a> {
    /// Whether an evaluation set is the training set itself, whose margins are known anyway.
    pub fn is_training_set(&self, set: &Dataset<'a>) -> bool {
        std::ptr::eq(set, self.data)
    }

    /// The evaluation sets that are not the training set, with their names.
    pub fn validation_sets(&self) -> impl Iterator<Item = (&str, &'i Dataset<'a>)> {
        let sets = self.evaluations.iter().map(|(name, set)| (name.as_str(), *set));
        sets.filter(|(_, set)| !self.is_training_set(set))
    }

    pub fn new(data: &'i Dataset<'a>) -> Self {
        Self {
            data,
            evaluations: Vec::new(),
            start: Start::Scratch,
            loss: None,
            metrics: Vec::new(),
            disable_default_metric: false,
        }
    }
}
