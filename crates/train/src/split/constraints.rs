//! The parameters that name columns, resolved against a table: monotone constraints, interaction
//! constraints and the features of linear leaves.

use std::collections::HashSet;

use boskage_data::{ColumnKey, ColumnKind, Level, Schema};
use boskage_runtime::{Result, ensure};

use super::SplitConfig;
use super::gain::GainFormula;
use crate::binning::{Binning, ColumnSet};
use crate::params::{ByColumn, Settings};

/// `monotone_constraints` has an entry for each feature.
pub(crate) fn split_config(
    settings: &Settings,
    binning: &Binning,
    monotone_constraints: &[i8],
) -> SplitConfig {
    let monotone_directions: Vec<f64> =
        binning.columns.iter().map(|column| monotone_constraints[column.feature].into()).collect();
    let has_only_l2 = settings.reg_alpha == 0.0
        && settings.path_smooth == 0.0
        && settings.max_delta_step.is_none_or(|step| step == 0.0)
        && monotone_directions.iter().all(|&direction| direction == 0.0);
    SplitConfig {
        formula: if has_only_l2 { GainFormula::L2Only } else { GainFormula::General },
        monotone_directions,
        min_rows: settings.min_child_samples.max(1) as u64,
        min_mean_hessian: settings.min_child_weight,
        max_cat_to_onehot: settings.max_cat_to_onehot,
        max_cat_threshold: settings.max_cat_threshold,
    }
}

/// Whether each feature may have a slope in a linear leaf.
pub(crate) fn linear_features(settings: &Settings, schema: &Schema) -> Result<Vec<bool>> {
    let allows_all = settings.linear_tree && settings.linear_features.is_none();
    let mut is_allowed = vec![allows_all; schema.kinds().len()];
    for key in settings.linear_features.iter().flatten() {
        let feature = schema.position(key)?;
        ensure!(
            !is_categorical(schema, feature),
            Parameter,
            "{key} holds categories, which can have no slope"
        );
        is_allowed[feature] = settings.linear_tree;
    }
    Ok(is_allowed)
}

/// The monotone constraint on each feature: -1, 0 or 1.
pub(crate) fn monotone_by_feature(settings: &Settings, schema: &Schema) -> Result<Vec<i8>> {
    let directions = match &settings.monotone_constraints {
        None => vec![0; schema.kinds().len()],
        Some(directions) => directions.resolve(schema, 0)?,
    };
    let orders = category_orders(settings, schema)?;
    for (feature, &direction) in directions.iter().enumerate() {
        ensure!(
            direction == 0 || !is_categorical(schema, feature) || !orders[feature].is_empty(),
            Parameter,
            "{} holds categories, which have no order; list them in category_order, make it an ordered \
             categorical, or drop its constraint",
            schema.key(feature)
        );
    }
    Ok(directions)
}

/// Each column's `category_order`, which is empty if it has none.
pub(crate) fn category_orders(settings: &Settings, schema: &Schema) -> Result<Vec<Vec<Level>>> {
    match &settings.category_order {
        None => Ok(vec![Vec::new(); schema.kinds().len()]),
        Some(orders) => orders
            .resolve(schema, Vec::new())
            .map_err(|error| error.about_parameter("category_order")),
    }
}

/// What a `parameter` gives each column that trees can split on. A derived feature gets the first of its
/// sources' values that is not the `default`.
pub(crate) fn by_binned_column(
    parameter: &'static str,
    given: Option<&ByColumn<f64>>,
    default: f64,
    binning: &Binning,
) -> Result<Vec<f64>> {
    let Some(given) = given else { return Ok(vec![default; binning.columns.len()]) };
    let values = given
        .resolve(&binning.schema, default)
        .map_err(|error| error.about_parameter(parameter))?;
    let value_of = |feature| {
        let sources = binning.transform.columns_of(feature, &binning.schema);
        sources
            .iter()
            .map(|&source| values[source])
            .find(|&value| value != default)
            .unwrap_or(default)
    };
    Ok(binning.columns.iter().map(|column| value_of(column.feature)).collect())
}

pub(super) fn is_categorical(schema: &Schema, feature: usize) -> bool {
    matches!(schema.kinds()[feature], ColumnKind::Category(_))
}

/// Interaction constraints: groups of columns, such that all the splits on a path from the root come
/// from one group. The columns that the user put in no group form the last one. A derived feature is in
/// the groups that have all its sources.
#[derive(Clone)]
pub(crate) struct Interactions(pub Vec<ColumnSet>);

impl Interactions {
    /// `None` if there are no `groups`, and so no constraints.
    pub(crate) fn new(groups: &[Vec<ColumnKey>], binning: &Binning) -> Result<Option<Self>> {
        if groups.is_empty() {
            return Ok(None);
        }
        let with_sources = |is_member: &dyn Fn(&usize) -> bool| {
            let sources_of =
                |id| binning.transform.columns_of(binning.column(id).feature, &binning.schema);
            let members = binning.ids().filter(|&id| sources_of(id).iter().all(is_member));
            ColumnSet::new(binning.columns.len(), members)
        };
        let (mut sets, mut grouped) = (Vec::new(), HashSet::new());
        for group in groups {
            let columns: HashSet<usize> =
                group.iter().map(|key| binning.schema.position(key)).collect::<Result<_>>()?;
            sets.push(with_sources(&|column| columns.contains(column)));
            grouped.extend(columns);
        }
        sets.push(with_sources(&|column| !grouped.contains(column)));
        Ok(Some(Self(sets)))
    }
}
