//! An objective applied to the labels at hand: how many outputs there are, and the loss of each.

use boskage_data::Levels;
use boskage_math::Simd;
use boskage_model::{Link, Model};
use boskage_runtime::{Result, ensure};

use super::losses::squared_log_error::UnlinkedLogError;
use super::spec::Outputs;
use super::{ForestSupport, Loss, ObjectiveSpec, TaskKind, custom};
use crate::params::{Boosting, Objective, Settings};

#[derive(Clone)]
pub struct Task {
    pub objective: Objective,
    pub spec: &'static ObjectiveSpec,
    pub classes: Option<Levels>,
    /// One for each output. They are the same formula with different constants.
    pub losses: Vec<Loss>,
    /// Turns margins into the predictions that metrics score.
    pub link: Link,
    /// The link that the trained model predicts through.
    pub(crate) model_link: Link,
}

impl Task {
    /// `label_columns` counts a pair of bounds on a time as one column.
    pub(crate) fn new(
        settings: &Settings,
        classes: Option<Levels>,
        label_columns: usize,
    ) -> Result<Self> {
        let objective = settings.objective;
        let spec = ObjectiveSpec::for_classes(objective, classes.as_ref().map(|all| all.len()));
        check_forest(settings, spec)?;

        let quantiles =
            if spec.outputs == Outputs::PerQuantile { settings.quantile_alpha.len() } else { 1 };
        let takes_several_columns =
            matches!(spec.outputs, Outputs::PerLabelColumn | Outputs::PerQuantile)
                && quantiles == 1
                && classes.is_none();
        ensure!(
            label_columns == 1 || takes_several_columns,
            Data,
            "the labels have {label_columns} columns, but {objective} takes one{}",
            match spec.task {
                TaskKind::Survival => "; give bounds on times as label_bounds",
                TaskKind::Multiclass => "; for rows that have several classes, use logistic",
                _ if quantiles > 1 => " when quantile_alpha lists several levels",
                _ if classes.is_some() => " when classes or class_weight is set",
                _ => "",
            }
        );
        let outputs = match &classes {
            Some(classes) if spec.outputs == Outputs::PerClass => classes.len(),
            _ if spec.outputs == Outputs::LocationAndSpread => 2,
            _ => label_columns * quantiles,
        };
        // Sorting each row's predictions keeps its quantiles from crossing.
        let link = if quantiles > 1 { Link::Sorted } else { spec.link };
        Ok(Self {
            objective,
            spec,
            classes,
            losses: spec.losses(settings, outputs),
            link,
            model_link: spec.model_link.unwrap_or(link),
        })
    }

    /// The task as `model` was trained on it. XGBoost and LightGBM pair some objectives with other
    /// links than ours, and a model that was imported from them keeps its link.
    pub(crate) fn inherit_from(self, model: &Model) -> Self {
        use Objective::*;
        if model.objective() != Some(&self.objective.to_string()) {
            return self;
        }
        let relinked = Self { link: model.link, model_link: model.link, ..self.clone() };
        match (self.objective, model.link) {
            (OneVsAll, Link::Sigmoid) => Self { link: self.link, ..relinked },
            (SquaredLogError, Link::Identity) => {
                let loss = Loss::UnlinkedLogError(UnlinkedLogError);
                Self { losses: vec![loss; self.outputs()], ..relinked }
            }
            (Quantile, Link::Identity)
            | (Expectile, Link::Stacked)
            | (SquaredError | AbsoluteError | Mape | Fair | Quantile, Link::SignedSquare) => {
                relinked
            }
            _ => self,
        }
    }

    pub fn kind(&self) -> TaskKind {
        self.spec.task
    }

    pub fn outputs(&self) -> usize {
        self.losses.len()
    }

    /// How many predictions each row has, for metrics to score.
    pub fn width(&self) -> usize {
        self.link.width(self.outputs())
    }

    pub(crate) fn offsets_per_row(&self) -> usize {
        self.link.offsets_per_row(self.outputs())
    }

    /// Whether an `output`'s margins are in the unit of the labels (or of their square roots), rather than
    /// being logarithms, log-odds or ranking scores.
    pub(crate) fn has_label_unit(&self, output: usize) -> bool {
        if let Some(family) = self.link.family() {
            return output == 0 && family.has_label_unit();
        }
        self.kind() == TaskKind::Regression
            && matches!(self.link, Link::Identity | Link::Sorted | Link::SignedSquare)
    }

    /// Applies the link to every row. Both `margins` and the result are output-major.
    pub(crate) fn predictions(&self, margins: &[f64]) -> Vec<f64> {
        let outputs = self.outputs();
        let rows = margins.len() / outputs;
        let mut predictions = margins.to_vec();
        let mut of_row = vec![0.0; outputs];
        Simd::best().inline(
            #[inline(always)]
            || {
                for row in 0..rows {
                    for (output, value) in of_row.iter_mut().enumerate() {
                        *value = predictions[output * rows + row];
                    }
                    self.link.apply::<f64>(&mut of_row);
                    for (output, &value) in of_row.iter().enumerate() {
                        predictions[output * rows + row] = value;
                    }
                }
            },
        );
        predictions.truncate(self.width() * rows);
        predictions
    }
}

impl ObjectiveSpec {
    /// As [`of`](Self::of), except that a custom loss is a classifier if it has `classes`.
    pub(crate) fn for_classes(objective: Objective, classes: Option<usize>) -> &'static Self {
        match (objective, classes) {
            (Objective::Custom, Some(2)) => &custom::BINARY_SPEC,
            (Objective::Custom, Some(_)) => &custom::MULTICLASS_SPEC,
            _ => Self::of(objective),
        }
    }
}

fn check_forest(settings: &Settings, spec: &ObjectiveSpec) -> Result<()> {
    let is_supported = match spec.forest {
        ForestSupport::None => false,
        ForestSupport::ConstantLeaves => !settings.linear_tree,
        ForestSupport::AnyLeaves => true,
    };
    ensure!(
        settings.boosting != Boosting::Forest || is_supported,
        Parameter,
        "one round cannot find the best{} leaves for {}, as a forest must; for boosted forests, use \
         num_parallel_tree",
        if settings.linear_tree { " linear" } else { "" },
        settings.objective
    );
    Ok(())
}
