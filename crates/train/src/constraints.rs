//! The parameters that name columns, resolved against a table.

use boskage_data::{ColumnKind, Schema};
use boskage_runtime::{Result, bail, ensure};

use crate::Settings;
use crate::binning::Binning;
use crate::gain::Form;
use crate::params::Monotone;
use crate::split::Rules;

pub(crate) fn search_rules(
    settings: &Settings,
    binning: &Binning,
    monotone_constraints: &[i8],
) -> Rules {
    let directions: Vec<f64> =
        binning.columns.iter().map(|column| monotone_constraints[column.feature].into()).collect();
    let is_plain = settings.reg_alpha == 0.0
        && settings.path_smooth == 0.0
        && settings.max_delta_step.is_none_or(|step| step == 0.0)
        && directions.iter().all(|&direction| direction == 0.0);
    Rules {
        form: if is_plain { Form::Plain } else { Form::General },
        directions,
        min_rows: settings.min_child_samples.max(1) as u64,
        min_mean_hessian: settings.min_child_weight,
        max_cat_to_onehot: settings.max_cat_to_onehot,
        max_cat_threshold: settings.max_cat_threshold,
    }
}

/// The features that hold offsets: none, or one for each output.
pub(crate) fn offset_features(
    settings: &Settings,
    schema: &Schema,
    outputs: usize,
) -> Result<Vec<usize>> {
    let given = settings.offset_column.len();
    ensure!(
        [0, outputs].contains(&given),
        Parameter,
        "it names {given} columns for {outputs} outputs"
    );
    let position = |key| {
        let feature = schema.position(key)?;
        let kind = &schema.kinds()[feature];
        ensure!(
            *kind == ColumnKind::Number,
            Parameter,
            "{key} holds {}, not numbers",
            kind.description()
        );
        Ok(feature)
    };
    settings.offset_column.iter().map(position).collect()
}

/// Whether each feature may have a slope in a linear leaf.
pub(crate) fn sloped(settings: &Settings, schema: &Schema) -> Result<Vec<bool>> {
    let mut sloped =
        vec![settings.linear_tree && settings.linear_features.is_none(); schema.kinds().len()];
    for key in settings.linear_features.iter().flatten() {
        let feature = schema.position(key)?;
        ensure!(
            !matches!(schema.kinds()[feature], ColumnKind::Category(_)),
            Parameter,
            "{key} holds categories, which can have no slope"
        );
        sloped[feature] = settings.linear_tree;
    }
    Ok(sloped)
}

/// The constraint on each feature.
pub(crate) fn monotone_by_feature(settings: &Settings, schema: &Schema) -> Result<Vec<i8>> {
    let features = schema.kinds().len();
    let mut monotone_constraints = vec![0; features];
    match &settings.monotone_constraints {
        None => {}
        Some(Monotone::EveryColumn(given)) => {
            ensure!(
                given.len() == features,
                Parameter,
                "it has {} entries for {features} columns; give one for each, or a mapping from \
                 columns to -1 or 1",
                given.len()
            );
            monotone_constraints.clone_from(given);
        }
        Some(Monotone::Listed(pairs)) => {
            let mut given = vec![None; features];
            for &(ref key, sign) in pairs {
                let feature = schema.position(key)?;
                let earlier = *given[feature].get_or_insert(sign);
                ensure!(
                    earlier == sign,
                    Parameter,
                    "it gives {key} both {earlier} and {sign}; keep one"
                );
                monotone_constraints[feature] = sign;
            }
        }
    }
    let is_unordered =
        |&feature: &usize| matches!(schema.kinds()[feature], ColumnKind::Category(_));
    if let Some(feature) =
        (0..features).filter(is_unordered).find(|&feature| monotone_constraints[feature] != 0)
    {
        bail!(
            Parameter,
            "{} holds categories, which have no order; drop its constraint, or give it as numbers",
            schema.key(feature)
        );
    }
    Ok(monotone_constraints)
}
