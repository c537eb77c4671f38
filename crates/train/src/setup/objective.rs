//! The objective of one fit: its task, and the constants that depend on the training rows.

use boskage_collective::Collective;
use boskage_model::is_summable;
use boskage_runtime::{Result, ensure};

use super::{Context, Inputs, LeafQuantizer, TrainingData};
use crate::objective::custom::InterceptSearch;
use crate::objective::targets::find_classes;
use crate::objective::{CustomLoss, GpuLoss, Loss, Task};
use crate::params::Settings;

#[derive(Clone)]
pub struct PreparedObjective<'a> {
    /// Its losses are scaled to the unit of the labels.
    pub task: Task,
    /// The margin that each output starts from, which XGBoost calls the base score.
    pub intercepts: Vec<f64>,
    pub(crate) custom_loss: Option<CustomLoss<'a>>,
    pub gpu_loss: Option<GpuLoss<'a>>,
    /// True for one device's share of the rows, if the host precomputes the derivatives of all shares.
    pub(crate) derivatives_are_given: bool,
    pub(crate) quantizer: LeafQuantizer,
}

/// The task that the parameters, the labels and any initial model imply.
pub(crate) fn resolve_task(
    settings: &Settings,
    inputs: &Inputs<'_, '_>,
    collective: &(dyn Collective + 'static),
) -> Result<Task> {
    let init_model = inputs.start.model();
    // New rows may lack some of the initial model's classes.
    let classes = match init_model.and_then(|model| model.classes.clone()) {
        Some(classes) if settings.classes.is_none() => Some(classes),
        _ => find_classes(inputs.data, settings, collective)?,
    };
    let task = Task::new(settings, classes, inputs.data.label_columns())?;
    Ok(match init_model {
        Some(model) => task.inherit_from(model),
        None => task,
    })
}

impl<'a> PreparedObjective<'a> {
    pub(super) fn new(
        settings: &Settings,
        inputs: &Inputs<'_, 'a>,
        task: Task,
        data: &TrainingData<'_>,
        context: &Context,
    ) -> Result<Self> {
        let (init_model, outputs) = (inputs.start.model(), task.outputs());
        let offsets = data.training().offsets.as_deref().map(Vec::as_slice);
        let rows = context.weighted_rows(&data.targets, offsets, outputs);

        let mut intercepts = match (init_model, settings.base_score, &inputs.loss) {
            (Some(model), ..) => model.intercepts.clone(),
            (None, Some(margin), _) => vec![margin; outputs],
            (None, None, Some(loss)) => {
                let search = &InterceptSearch { task: &task, rows };
                inputs.search_on_gpu.map_or_else(|| search.run_on_host(loss), |run| run(search))?
            }
            (None, None, None) => Loss::intercepts(&task.losses, rows)?,
        };
        ensure!(
            intercepts.iter().copied().all(is_summable),
            Data,
            "the intercept has overflowed; scale the labels, weights, offsets or base_score down"
        );
        let quantizer = LeafQuantizer::new(settings, &task, rows)?;
        if init_model.is_none() {
            quantizer.snap(&mut intercepts, 0..outputs);
        }

        let rescaled =
            |output: usize| task.losses[output].rescaled(rows.of_output(output), &intercepts);
        let losses = (0..outputs).map(rescaled).collect::<Result<_>>()?;
        Ok(Self {
            task: Task { losses, ..task },
            intercepts,
            custom_loss: inputs.loss.clone(),
            gpu_loss: inputs.gpu_loss.clone(),
            derivatives_are_given: false,
            quantizer,
        })
    }
}
