//! What a fit is given beside its parameters.

use boskage_model::Model;
use boskage_runtime::Result;

use crate::dataset::Dataset;
use crate::metric::CustomMetric;
use crate::objective::custom::InterceptSearch;
use crate::objective::{CustomLoss, GpuLoss};

#[derive(Clone)]
pub struct Inputs<'i, 'a> {
    /// The training set.
    pub data: &'i Dataset<'a>,
    /// The evaluation sets, with their names. The training set may be among them.
    pub evaluations: Vec<(String, &'i Dataset<'a>)>,
    pub start: Start<'i>,
    pub loss: Option<CustomLoss<'a>>,
    /// The same loss for arrays on a GPU, if it takes those.
    pub gpu_loss: Option<GpuLoss<'a>>,
    /// Runs that loss's search for its intercepts where its arrays are. `None` leaves it to the host.
    pub search_on_gpu: Option<GpuSearch<'i>>,
    pub metrics: Vec<CustomMetric<'a>>,
    /// Whether evaluation sets go unmeasured when no metric is named, instead of getting the
    /// objective's default. Their margins are still kept up to date.
    pub disable_default_metric: bool,
    /// Whether every round is fitted at the starting margins, as the trees of a random forest are. The caller
    /// then averages the rounds, which the margins and the metrics do not.
    pub has_independent_rounds: bool,
    /// The position at which each training row was shown, in place of a `position_column`.
    pub positions: Option<&'i [f64]>,
}

type GpuSearch<'i> = &'i (dyn Fn(&InterceptSearch<'_>) -> Result<Vec<f64>> + Sync);

/// What a fit starts from.
#[derive(Clone, Copy)]
pub enum Start<'i> {
    /// The intercept alone.
    Scratch,
    /// A model to add rounds to.
    InitModel(&'i Model),
    /// A model whose trees get new leaf values.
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
    pub fn new(data: &'i Dataset<'a>) -> Self {
        Self {
            data,
            evaluations: Vec::new(),
            start: Start::Scratch,
            loss: None,
            gpu_loss: None,
            search_on_gpu: None,
            metrics: Vec::new(),
            disable_default_metric: false,
            has_independent_rounds: false,
            positions: None,
        }
    }

    /// Whether an evaluation set is the training set itself, whose margins are known anyway.
    pub fn is_training_set(&self, set: &Dataset<'a>) -> bool {
        std::ptr::eq(set, self.data)
    }

    /// The evaluation sets that are not the training set, with their names.
    pub fn validation_sets(&self) -> impl Iterator<Item = (&str, &'i Dataset<'a>)> {
        let sets = self.evaluations.iter().map(|(name, set)| (name.as_str(), *set));
        sets.filter(|(_, set)| !self.is_training_set(set))
    }

    /// The training set, and then every evaluation set.
    pub(super) fn all_sets(&self) -> impl Iterator<Item = &'i Dataset<'a>> {
        std::iter::once(self.data).chain(self.evaluations.iter().map(|(_, set)| *set))
    }
}
