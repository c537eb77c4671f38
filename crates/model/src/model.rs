//! Everything that a fit produces and a prediction needs.

use boskage_data::{ColumnKind, Features, Level, Levels, Schema, UnknownCategory};
use boskage_runtime::{Result, bail, ensure};

use crate::{Calibration, FlatEnsemble, Link, Side, Split, SplitTest, Tree, Value, is_summable};

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub schema: Schema,
    pub unknown_category: UnknownCategory,
    /// What a classifier's probabilities are of, in their order.
    pub classes: Option<Levels>,
    /// Empty, or for several targets the name of each.
    pub target_names: Vec<String>,
    pub link: Link,
    /// The starting margin of each output.
    pub intercepts: Vec<f64>,
    /// Whether training was given offsets beside the table, so that prediction needs them too.
    pub needs_offset: bool,
    /// Empty, or for each output the feature that holds its offset.
    pub offset_features: Vec<usize>,
    /// In the order in which they are added.
    pub trees: Vec<Tree>,
    pub trees_per_round: usize,
    /// How many rounds scored best, if early stopping kept score.
    pub best_rounds: Option<usize>,
    /// The parameters that shaped it.
    pub params: Vec<(String, Value)>,
    /// What its intervals are made from. It holds for these trees alone.
    pub calibration: Option<Calibration>,
    /// Present if it was trained on a sparse table. Only exports depend on it.
    pub sparse_training: Option<SparseTraining>,
}

/// What is known of the sparse table that a model was trained on. XGBoost reads an absent entry as
/// missing where we read 0, so an export must know whether the model will meet any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SparseTraining {
    /// Whether any split may have learned from missing values where to send them.
    pub saw_missing: bool,
}

impl Model {
    pub fn outputs(&self) -> usize {
        self.intercepts.len()
    }

    pub fn rounds(&self) -> usize {
        self.trees.len() / self.trees_per_round
    }

    /// How many rounds predict, unless the caller asks for another number.
    pub fn rounds_in_use(&self) -> usize {
        self.best_rounds.unwrap_or(self.rounds())
    }

    pub fn trees_in_use(&self) -> &[Tree] {
        &self.trees[..self.rounds_in_use() * self.trees_per_round]
    }

    pub fn param(&self, name: &str) -> Option<&Value> {
        self.params.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    /// The name of the objective that it was trained by.
    pub fn objective(&self) -> Option<&str> {
        match self.param("objective")? {
            Value::Text(name) => Some(name),
            _ => None,
        }
    }

    /// How [`Link::BestClass`] gives a class: as its label or, if that is text, as its position.
    pub fn class_number(&self, class: usize) -> f64 {
        let label = self.classes.as_ref().filter(|classes| !classes.has_text());
        label.and_then(|classes| classes[class].as_number()).unwrap_or(class as f64)
    }

    /// The features that a prediction reads, in rising order: those of the trees, the offsets, and
    /// the categorical ones that are checked for unknown categories.
    pub fn needed_features(&self) -> Vec<usize> {
        let mut needed = FlatEnsemble::features_of(&self.trees);
        needed.extend(&self.offset_features);
        if self.unknown_category == UnknownCategory::Error {
            let kinds = self.schema.kinds();
            needed.extend(
                (0..kinds.len()).filter(|&at| matches!(kinds[at], ColumnKind::Category(_))),
            );
        }
        needed.sort_unstable();
        needed.dedup();
        needed
    }

    /// Where `split` sends a cell that holds `value`, if that is not taken for missing.
    pub fn side_of(&self, value: f64, split: &Split) -> Side {
        let ColumnKind::Category(levels) = &self.schema.kinds()[split.feature] else {
            return split.side(value);
        };
        let code = Level::from_number(value).and_then(|level| levels.code(&level));
        code.map_or(self.side_of_unknown(split), |code| split.side(code as f64))
    }

    /// Where `split` sends a category that the model does not know, if that is no error.
    pub fn side_of_unknown(&self, split: &Split) -> Side {
        if self.unknown_category == UnknownCategory::Unlisted { Side::Right } else { split.missing }
    }

    /// Whether any split sends 0 one way and missing values the other.
    pub fn tells_zero_from_missing(&self) -> bool {
        let mut splits = self.trees.iter().flat_map(Tree::splits);
        splits.any(|split| self.side_of(0.0, split) != split.missing)
    }

    /// Fails if any of the `features` is known only by bins that do not answer the model's questions.
    pub fn check_bins(&self, features: &Features<'_>) -> Result<()> {
        let trees = if features.are_binned() { &self.trees[..] } else { &[] };
        let is_unanswered = |split: &&Split| {
            let threshold = if let SplitTest::AtMost(it) = split.test { it } else { f64::INFINITY };
            features.bins(split.feature).is_some_and(|bins| !bins.tell_apart(threshold))
        };
        let split_on =
            trees.iter().flat_map(Tree::splits).filter(is_unanswered).map(|it| it.feature);
        let terms = trees.iter().flat_map(Tree::linears).flat_map(|linear| &linear.terms);
        let read = terms.map(|term| term.feature).chain(self.offset_features.iter().copied());
        match split_on.chain(read).find(|&feature| features.bins(feature).is_some()) {
            None => Ok(()),
            Some(feature) => bail!(
                Data,
                "the model needs more of {} than its bins, which are all that the dataset holds; give it \
                 the rows themselves",
                self.schema.key(feature)
            ),
        }
    }

    /// Checks everything that prediction relies on.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.outputs() > 0 && self.intercepts.iter().copied().all(is_summable),
            ModelFile,
            "its intercepts are absent or out of range"
        );
        ensure!(
            self.trees_per_round > 0 && self.trees.len().is_multiple_of(self.trees_per_round),
            ModelFile,
            "its trees do not make whole rounds"
        );
        ensure!(
            self.classes.as_ref().is_none_or(|classes| classes.len() == self.outputs().max(2)),
            ModelFile,
            "its classes do not match its outputs"
        );
        ensure!(
            [0, self.outputs()].contains(&self.target_names.len()),
            ModelFile,
            "its targets do not match its outputs"
        );
        ensure!(self.rounds_in_use() <= self.rounds(), ModelFile, "it lacks its best round");
        ensure!(
            self.calibration.as_ref().is_none_or(|calibration| calibration.fits(self.outputs())),
            ModelFile,
            "its calibration does not match its outputs"
        );
        let is_number =
            |&feature: &usize| self.schema.kinds().get(feature) == Some(&ColumnKind::Number);
        ensure!(
            [0, self.outputs()].contains(&self.offset_features.len())
                && self.offset_features.iter().all(is_number),
            ModelFile,
            "its offset columns do not match its outputs and columns"
        );
        self.trees.iter().enumerate().try_for_each(|(index, tree)| {
            let checked = tree.check(self.schema.kinds(), self.outputs());
            checked.map_err(|error| error.within(format_args!("tree {index}")))
        })
    }
}
