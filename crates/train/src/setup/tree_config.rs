//! What shapes each tree of a fit, with the parameters that name columns resolved against the table.

use std::sync::Arc;

use boskage_model::{DerivedFeature, InputColumn};
use boskage_runtime::Result;

use crate::binning::{Binning, ColumnSet};
use crate::params::Settings;
use crate::split::SplitConfig;
use crate::split::constraints::{self, Interactions};
use crate::split::forced::{self, ForcedNode};
use crate::split::penalties::ColumnPenalties;

#[derive(Clone)]
pub struct TreeConfig {
    pub(crate) settings: Arc<Settings>,
    pub(crate) binning: Arc<Binning>,
    /// What a back end needs to search for splits.
    pub split_config: SplitConfig,
    /// How many outputs each tree serves: all of them with vector leaves, and otherwise one.
    pub width: usize,
    /// For each feature: -1, 0 or 1.
    pub(crate) monotone_constraints: Vec<i8>,
    pub(crate) interactions: Option<Interactions>,
    /// Whether each feature may have a slope in a linear leaf.
    pub(crate) linear_features: Vec<bool>,
    pub(crate) forced_splits: Vec<ForcedNode>,
    pub(crate) penalties: Option<ColumnPenalties>,
    /// `feature_weights`, for each column that trees can split on.
    pub(crate) sampling_weights: Option<Vec<f64>>,
}

impl TreeConfig {
    pub(super) fn new(
        settings: &Arc<Settings>,
        binning: &Arc<Binning>,
        outputs: usize,
    ) -> Result<Self> {
        let mut monotone_constraints = constraints::monotone_by_feature(settings, &binning.schema)
            .map_err(|error| error.about_parameter("monotone_constraints"))?;
        let interactions = Interactions::new(&settings.interaction_constraints, binning)
            .map_err(|error| error.about_parameter("interaction_constraints"))?;
        let mut linear_features = constraints::linear_features(settings, &binning.schema)
            .map_err(|error| error.about_parameter("linear_features"))?;
        // Of the derived features, only a rank has a constraint, and those of dates and text have no slope.
        for feature in &binning.transform.derived {
            monotone_constraints.push(match feature {
                DerivedFeature::Rank(column, _) => monotone_constraints[column.0],
                _ => 0,
            });
        }
        let allows_all = settings.linear_tree && settings.linear_features.is_none();
        let is_date = |column: &InputColumn| binning.schema.kinds()[column.0].is_date();
        linear_features.extend(binning.transform.derived.iter().map(|feature| match feature {
            DerivedFeature::Arithmetic(_, operands) => allows_all && !operands.iter().any(is_date),
            DerivedFeature::Statistic(_) => allows_all,
            _ => false,
        }));
        let forced_splits =
            forced::resolve(&settings.forced_splits, binning, interactions.as_ref())
                .map_err(|error| error.about_parameter("forced_splits"))?;
        let sampling_weights = (settings.feature_weights.as_ref()).map(|weights| {
            constraints::by_binned_column("feature_weights", Some(weights), 1.0, binning)
        });
        Ok(Self {
            settings: Arc::clone(settings),
            binning: Arc::clone(binning),
            split_config: constraints::split_config(settings, binning, &monotone_constraints),
            width: settings.tree_width(outputs),
            monotone_constraints,
            interactions,
            linear_features,
            forced_splits,
            penalties: ColumnPenalties::new(settings, binning)?,
            sampling_weights: sampling_weights.transpose()?,
        })
    }

    /// All the splits on a path must come from one of these groups. Empty if there is no such constraint.
    pub fn interaction_groups(&self) -> &[ColumnSet] {
        self.interactions.as_ref().map_or(&[], |Interactions(groups)| groups)
    }
}
