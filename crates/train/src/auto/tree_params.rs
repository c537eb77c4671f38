//! Chooses the parameters that shape and regularise each tree.

use boskage_collective::ShardContext;
use boskage_model::Value;
use boskage_runtime::Result;

use super::label_stats::{LabelStats, has_weights};
use super::outliers::{self, Outliers};
use super::uneven_hessians::{self, UnevenHessians};
use super::units::{round_to_two_digits, small_hessian_unit};
use crate::objective::{ObjectiveSpec, TaskKind};
use crate::params::{Params, Settings};
use crate::setup::Inputs;

pub(super) const SHAPE_PARAMETERS: &[&str] = &["max_depth", "max_leaves", "grow_policy"];
/// The leaves that a tree gains for each outlier, so that it can isolate them all.
const LEAVES_PER_OUTLIER: usize = 12;

/// How the labels and weights change the usual choices.
pub(super) struct LabelAdjustments {
    /// Scales `reg_lambda` to the unit of the hessians, and to the noise that class weights add.
    lambda_factor: f64,
    uneven_hessians: Option<UnevenHessians>,
    pub outliers: Option<Outliers>,
}

impl LabelAdjustments {
    pub(super) fn new(
        settings: &Settings,
        inputs: &Inputs<'_, '_>,
        shard: &ShardContext,
    ) -> Result<Self> {
        let is_weighted = has_weights(inputs.data, shard)?
            || settings.class_weight.is_some()
            || settings.scale_pos_weight != 1.0;
        let task = ObjectiveSpec::of(settings.objective).task;
        if !is_weighted && !matches!(task, TaskKind::Regression | TaskKind::Survival) {
            return Ok(Self { lambda_factor: 1.0, uneven_hessians: None, outliers: None });
        }
        let labels = LabelStats::new(settings, inputs, shard)?;
        Ok(Self {
            lambda_factor: small_hessian_unit(&labels)?.unwrap_or(1.0) * labels.design_effect,
            uneven_hessians: uneven_hessians::find(&labels)?,
            outliers: outliers::find(&labels)?,
        })
    }

    pub(super) fn has_uneven_hessians(&self) -> bool {
        self.uneven_hessians.is_some()
    }

    /// Adds the choices to `params`.
    pub(super) fn set_tree_params(&self, params: &mut Params, max_depth: usize) -> Result<()> {
        let penalty_factor = self.uneven_hessians.map_or(1.0, |uneven| uneven.penalty_factor);

        if let Some(outliers) = self.outliers {
            // A loss that estimates the mean has to fit an outlier. Unless every tree can give it a leaf
            // of its own, its error spreads to the rows around it. So nothing samples or smooths.
            let max_leaves = (1 << (max_depth - 1)) + LEAVES_PER_OUTLIER * outliers.count;
            let leaf_wise =
                [("max_leaves", max_leaves.into()), ("grow_policy", "lossguide".into())];
            set_group(params, SHAPE_PARAMETERS, leaf_wise)?;
        } else {
            set_group(params, SHAPE_PARAMETERS, [("max_depth", max_depth.into())])?;
            let column_sampling = ["colsample_bynode", "colsample_bylevel", "colsample_bytree"];
            set_group(params, &column_sampling, [("colsample_bynode", 0.5.into())])?;
            set_if_unset(params, "min_child_samples", 5)?;
            let lambda = round_to_two_digits(3.0 * self.lambda_factor * penalty_factor);
            set_if_unset(params, "reg_lambda", lambda)?;

            // Path smoothing is measured in mean hessians, and sampling by gradient skips rows with
            // small ones. With either, rows whose hessians are far below the mean would never be fitted.
            if self.uneven_hessians.is_none() {
                let sampling = [("subsample", 0.6.into()), ("sampling_method", "gradient".into())];
                set_group(params, &["subsample", "sampling_method"], sampling)?;
                set_if_unset(params, "path_smooth", 20)?;
            }
        }
        if penalty_factor < 1.0 {
            set_if_unset(params, "min_child_weight", 0)?;
        }
        // A split that lists many categories can reach a high gain by luck.
        set_group(params, &["max_cat_threshold", "cat_smooth"], [("max_cat_threshold", 4.into())])?;
        set_if_unset(params, "cat_l2", 0)
    }
}

/// Sets the `values`, unless the user has set any parameter of their `group`. The parameters in a group
/// interact, so a choice for one makes sense only with the choices for the others.
fn set_group(
    params: &mut Params,
    group: &[&str],
    values: impl IntoIterator<Item = (&'static str, Value)>,
) -> Result<()> {
    if group.iter().any(|name| params.get(name).is_some()) {
        return Ok(());
    }
    values.into_iter().try_for_each(|(name, value)| params.set(name, value))
}

fn set_if_unset(params: &mut Params, name: &'static str, value: impl Into<Value>) -> Result<()> {
    set_group(params, &[name], [(name, value.into())])
}
