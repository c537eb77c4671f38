//! How much a model relies on each feature.

use crate::Model;

/// What to add up over the splits on a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Importance {
    /// Their gains.
    Gain,
    /// The weighted hessians of their training rows.
    Cover,
    /// One for each.
    Count,
}

impl Model {
    pub fn importance(&self, kind: Importance) -> Vec<f64> {
        let mut totals = vec![0.0; self.schema.kinds().len()];
        for node in self.trees_in_use().iter().flat_map(|tree| &tree.nodes) {
            let Some(split) = &node.split else { continue };
            totals[split.feature] += match kind {
                Importance::Gain => split.gain,
                Importance::Cover => node.cover,
                Importance::Count => 1.0,
            };
        }
        totals
    }
}
