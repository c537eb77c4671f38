//! The labels of the training rows, and the weights that they are trained with.

use boskage_model::Link;
use boskage_runtime::{Result, ensure};

use super::{Context, Fold};
use crate::dataset::Dataset;
use crate::objective::targets::class_weight_factors;
use crate::objective::{Targets, Task};
use crate::params::Settings;

pub(crate) struct TrainingTargets {
    /// With the user's weights. Metrics are computed from these.
    pub given: Targets,
    /// As the loss sees them: held-out rows have weight 0, and class weights and `mean_factor` are applied.
    pub weighted: Targets,
    /// The factor on each class's weights, under `class_weight`.
    pub class_factors: Option<Vec<f64>>,
}

impl TrainingTargets {
    pub(crate) fn new(
        settings: &Settings,
        data: &Dataset<'_>,
        task: &Task,
        fold: Option<&Fold>,
        context: &Context,
    ) -> Result<Self> {
        let given = Targets::new(data, task, &context.thread_pool)?;
        // A model that LightGBM trained under `reg_sqrt` learns the square roots of the labels.
        let mut weighted =
            if task.link == Link::SignedSquare { given.square_roots() } else { given.clone() };
        if settings.mean_factor != [1.0] {
            let (factors, targets) = (settings.mean_factor.len(), task.width());
            ensure!(
                factors == 1 || factors == targets,
                Parameter,
                "mean_factor has {factors} entries for {targets} targets; give one, or one for each"
            );
            // A distribution's loss has the factor itself, since larger labels would have another spread.
            if task.link.family().is_none() {
                weighted = weighted.scaled(&settings.mean_factor);
            }
        }
        if let Some(fold) = fold {
            weighted = weighted.reweighted(&fold.training);
            let has_weight = total_weight(&weighted, context)? > 0.0;
            ensure!(has_weight, Data, "no row with any weight is left to train on");
        }

        let mut class_factors = None;
        if let (Some(class_weight), Some(classes)) = (&settings.class_weight, &task.classes) {
            let rows = context.weighted_rows(&weighted, None, task.outputs());
            let factors = class_weight_factors(class_weight, classes, rows)?;
            weighted = weighted.with_class_weights(&factors);
            let has_weight = total_weight(&weighted, context)? > 0.0;
            ensure!(has_weight, Parameter, "class_weight leaves every row with weight zero");
            class_factors = Some(factors);
        }
        if let Some(range) = task.losses[0].pointwise().training_labels() {
            weighted.check(range, task.objective)?;
        }
        Ok(Self { given, weighted, class_factors })
    }

    /// A warning if the weights are so small that `reg_lambda` outweighs all the rows.
    pub(super) fn small_weights_warning(
        &self,
        settings: &Settings,
        context: &Context,
    ) -> Result<Option<String>> {
        if self.weighted.weights.is_none() {
            return Ok(None);
        }
        let own_rows = context.weighted_rows(&self.weighted, None, 1).iter().count();
        let rows = context.collective().total(own_rows as u64)? as f64;
        let (total, penalty) = (total_weight(&self.weighted, context)?, settings.reg_lambda);
        Ok((total < 10.0 * penalty && total < rows / 10.0).then(|| {
            format!(
                "the weights add up to {total:.3e}, so reg_lambda={penalty} leaves little to learn; \
                 scale them to a mean of about 1"
            )
        }))
    }
}

fn total_weight(targets: &Targets, context: &Context) -> Result<f64> {
    Ok(context.weighted_rows(targets, None, 1).total_weight()?.value())
}
