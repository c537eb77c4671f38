//! Checks that a model is sound, and that it suits a table, an export or further training.

use boskage_data::{ColumnKind, Features};
use boskage_runtime::{Result, bail, ensure};

use crate::blend::members_fit;
use crate::{Distribution, Model, SplitTest, Tree, is_summable};

impl Model {
    /// Fails if a table's `inputs` have only bins for a column whose values the model needs. Bins are
    /// enough for a split whose threshold is one of their edges.
    pub fn check_bins(&self, inputs: &Features<'_>) -> Result<()> {
        if !inputs.are_binned() {
            return Ok(());
        }
        let splits_within_bins = self.trees.iter().flat_map(Tree::splits).filter(|split| {
            let threshold = match split.test {
                SplitTest::AtMost(threshold) => threshold,
                SplitTest::OneOf(_) => f64::INFINITY,
            };
            self.derived_feature(split.feature).is_some()
                || inputs.bins(split.feature).is_some_and(|bins| !bins.have_edge_at(threshold))
        });
        let terms = self.trees.iter().flat_map(Tree::linears).flat_map(|linear| &linear.terms);
        let features =
            splits_within_bins.map(|split| split.feature).chain(terms.map(|term| term.feature));
        let columns = features.flat_map(|feature| self.columns_of(feature));
        let mut columns = columns.chain(self.offset_features.iter().copied());
        match columns.find(|&column| inputs.bins(column).is_some()) {
            None => Ok(()),
            Some(column) => bail!(
                Data,
                "the model needs more of {} than its bins, which are all that the dataset holds; give it \
                 the rows themselves",
                self.schema.key(column)
            ),
        }
    }

    /// The error of an export whose format has no way to compute a `derived` feature.
    pub fn cannot_compute(&self, derived: &crate::DerivedFeature) -> boskage_runtime::Error {
        boskage_runtime::error!(
            Parameter,
            "it derives the feature {:?}, which that format cannot compute; {}",
            derived.name(&self.schema),
            derived.how_to_avoid(&self.schema)
        )
    }

    /// Fails unless training can continue from the model, or refit it.
    pub fn check_trainable(&self) -> Result<()> {
        ensure!(
            self.members.is_empty(),
            Parameter,
            "the model is a blend of {}, so it cannot be trained further or refitted; train a new one \
             with its params",
            self.members.len()
        );
        Ok(())
    }

    /// Checks every invariant that prediction relies on.
    pub fn check(&self) -> Result<()> {
        let outputs = self.outputs();
        self.transform.check(&self.schema)?;
        ensure!(
            outputs > 0 && self.intercepts.iter().copied().all(is_summable),
            ModelFile,
            "its intercepts are absent or out of range"
        );
        ensure!(
            self.trees_per_round > 0 && self.trees.len().is_multiple_of(self.trees_per_round),
            ModelFile,
            "its trees do not make whole rounds"
        );
        // A binary classifier has one output.
        ensure!(
            self.classes.as_ref().is_none_or(|classes| classes.len() == outputs.max(2)),
            ModelFile,
            "its classes do not match its outputs"
        );
        ensure!(
            [0, outputs].contains(&self.target_names.len()),
            ModelFile,
            "its targets do not match its outputs"
        );
        let [min_df, max_df] = Distribution::DF_RANGE;
        let fits = |Distribution { df, .. }| {
            outputs == 2 && self.classes.is_none() && (min_df..=max_df).contains(&df)
        };
        ensure!(
            self.distribution().is_none_or(fits),
            ModelFile,
            "its outputs or parameters do not match its distribution"
        );
        ensure!(self.rounds_in_use() <= self.rounds(), ModelFile, "it lacks its best round");
        ensure!(
            members_fit(&self.members, &self.trees, self.trees_per_round),
            ModelFile,
            "its members do not match its trees"
        );
        ensure!(
            self.calibration.as_ref().is_none_or(|calibration| calibration.fits(self)),
            ModelFile,
            "its calibration does not match its outputs"
        );
        let is_number =
            |&column: &usize| self.schema.kinds().get(column) == Some(&ColumnKind::Number);
        ensure!(
            [0, self.offsets_per_row()].contains(&self.offset_features.len())
                && self.offset_features.iter().all(is_number),
            ModelFile,
            "its offset columns do not match its outputs and columns"
        );
        ensure!(
            self.profile.as_ref().is_none_or(|profile| profile.fits(&self.schema)),
            ModelFile,
            "its profile does not match its columns"
        );
        for (index, tree) in self.trees.iter().enumerate() {
            tree.check(self).map_err(|error| error.within(format_args!("tree {index}")))?;
        }
        Ok(())
    }
}
