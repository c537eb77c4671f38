//! The parameters that name columns, resolved against a table.

use boskage_data::{ColumnKey, ColumnKind, Schema};
use boskage_runtime::{Result, bail, ensure};

use super::SplitConfig;
use super::gain::GainFormula;
use crate::binning::{Binning, ColumnId, ColumnSet};
use crate::params::{Monotone, Settings};

pub(crate) fn split_config(
    settings: &Settings,
    binning: &Binning,
    monotone_constraints: &[i8],
) -> SplitConfig {
    let directions: Vec<f64> =
        binning.columns.iter().map(|column| monotone_constraints[column.feature].into()).collect();
    let is_plain = settings.reg_alpha == 0.0
        && settings.path_smooth == 0.0
        && settings.max_delta_step.is_none_or(|step| step == 0.0)
        && directions.iter().all(|&direction| direction == 0.0);
    SplitConfig {
        formula: if is_plain { GainFormula::L2Only } else { GainFormula::General },
        monotone_directions: directions,
        min_rows: settings.min_child_samples.max(1) as u64,
        min_mean_hessian: settings.min_child_weight,
        max_cat_to_onehot: settings.max_cat_to_onehot,
        max_cat_threshold: settings.max_cat_threshold,
    }
}

/// Whether each feature may have a slope in a linear leaf.
pub(crate) fn linear_features(settings: &Settings, schema: &Schema) -> Result<Vec<bool>> {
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

/// Groups of columns. All the splits on a path come from one group.
#[derive(Clone)]
pub(crate) struct Interactions(pub Vec<ColumnSet>);

impl Interactions {
    pub(crate) fn new(groups: &[Vec<ColumnKey>], binning: &Binning) -> Result<Option<Self>> {
        let set_of = |includes: &dyn Fn(ColumnId) -> bool| {
            ColumnSet::new(binning.columns.len(), binning.ids().filter(|&id| includes(id)))
        };
        let mut sets = Vec::new();
        for group in groups {
            let features = group.iter().map(|key| binning.schema.position(key));
            let features: std::collections::HashSet<usize> = features.collect::<Result<_>>()?;
            sets.push(set_of(&|id| features.contains(&binning.column(id).feature)));
        }
        sets.push(set_of(&|id| !sets.iter().any(|set| set.contains(id))));
        Ok((!groups.is_empty()).then_some(Self(sets)))
    }
}
