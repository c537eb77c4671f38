//! Everything that training produces and prediction needs.

use std::collections::{BTreeMap, BTreeSet};

use boskage_data::{ColumnKind, Level, Levels, Schema, UnknownCategory};

use crate::{Calibration, Link, Member, Profile, Side, Split, SplitTest, Transform, Tree, Value};

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// The input columns.
    pub schema: Schema,
    /// From the input columns to the features that the trees read.
    pub transform: Transform,
    pub unknown_category: UnknownCategory,
    /// A classifier's classes, in the order of its probabilities.
    pub classes: Option<Levels>,
    /// The name of each target if there are several. Otherwise it is empty.
    pub target_names: Vec<String>,
    pub link: Link,
    /// The starting margin of each output.
    pub intercepts: Vec<f64>,
    /// Whether training was given offsets beside the table, so that prediction needs them too.
    pub needs_offset: bool,
    /// For each output that takes an offset, the input column that holds it. It is empty if none does.
    pub offset_features: Vec<usize>,
    /// In the order in which they are added.
    pub trees: Vec<Tree>,
    pub trees_per_round: usize,
    /// The number of rounds with the best validation score, if early stopping was on.
    pub best_rounds: Option<usize>,
    /// The models that it is a [blend](Self::blend) of. It is empty for a single model.
    pub members: Vec<Member>,
    /// The parameters that it was trained with.
    pub params: Vec<(String, Value)>,
    /// What its prediction intervals or sets are made from. It is valid only for exactly these trees.
    pub calibration: Option<Calibration>,
    /// How its training columns were distributed.
    pub profile: Option<Profile>,
    /// The user's own text.
    pub metadata: BTreeMap<String, String>,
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
    /// A model that predicts its intercepts, and has none of the optional parts.
    pub fn without_trees(schema: Schema, link: Link, intercepts: Vec<f64>) -> Self {
        Self {
            schema,
            transform: Transform::default(),
            unknown_category: UnknownCategory::Missing,
            classes: None,
            target_names: Vec::new(),
            link,
            intercepts,
            needs_offset: false,
            offset_features: Vec::new(),
            trees: Vec::new(),
            trees_per_round: 1,
            best_rounds: None,
            members: Vec::new(),
            params: Vec::new(),
            calibration: None,
            profile: None,
            metadata: BTreeMap::new(),
            sparse_training: None,
        }
    }

    /// How many margins each row has.
    pub fn outputs(&self) -> usize {
        self.intercepts.len()
    }

    /// How many offsets each row has, if it has any.
    pub fn offsets_per_row(&self) -> usize {
        self.link.offsets_per_row(self.outputs())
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

    /// The features that the trees in use read, in increasing order.
    pub fn features_in_use(&self) -> Vec<usize> {
        Tree::features_of(self.trees_in_use())
    }

    /// The input columns behind those features and the offsets, in increasing order.
    pub fn columns_in_use(&self) -> Vec<usize> {
        let read = self.features_in_use().into_iter().flat_map(|feature| self.columns_of(feature));
        BTreeSet::from_iter(read.chain(self.offset_features.iter().copied())).into_iter().collect()
    }

    pub fn param(&self, name: &str) -> Option<&Value> {
        self.params.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    /// The name of the objective that it was trained with.
    pub fn objective(&self) -> Option<&str> {
        match self.param("objective")? {
            Value::Text(name) => Some(name),
            _ => None,
        }
    }

    /// What [`Link::BestClass`] gives for a class: its label or, if labels are text, its position.
    pub fn class_number(&self, class: usize) -> f64 {
        let numeric_classes = self.classes.as_ref().filter(|classes| !classes.has_text());
        numeric_classes.and_then(|classes| classes[class].as_number()).unwrap_or(class as f64)
    }

    /// The input columns that a prediction reads, in increasing order: those behind the features
    /// of its trees and its noise models, the offsets, and the categorical ones that are checked for unknown categories.
    pub fn needed_features(&self) -> Vec<usize> {
        let features = Tree::features_of(&self.trees).into_iter();
        let noise_models = self.calibration.iter().flat_map(Calibration::noise_models);
        let features = features.chain(noise_models.flat_map(|noise| noise.used_features()));
        let mut needed = Vec::from_iter(features.flat_map(|feature| self.columns_of(feature)));
        needed.extend(&self.offset_features);
        if self.unknown_category == UnknownCategory::Error {
            let kinds = self.schema.kinds();
            let is_categorical = |&column: &usize| matches!(kinds[column], ColumnKind::Category(_));
            needed.extend((0..kinds.len()).filter(is_categorical));
        }
        needed.sort_unstable();
        needed.dedup();
        needed
    }

    /// The trees of the first `rounds` rounds, for a `schema` whose categories differ from the model's
    /// own. Every category goes where it went before, including those that the model does not know.
    pub fn trees_recoded_for(&self, schema: &Schema, rounds: usize) -> Vec<Tree> {
        let unknown_code = match self.unknown_category {
            UnknownCategory::Unlisted => f64::from(u32::MAX),
            UnknownCategory::Missing | UnknownCategory::Error => f64::NAN,
        };
        // For each column whose categories differ, the old code of each new category.
        let recode = |kinds: (&ColumnKind, &ColumnKind)| match kinds {
            (ColumnKind::Category(old), ColumnKind::Category(new)) if old != new => {
                let old_code = |level| old.code(level).map_or(unknown_code, |code| code as f64);
                Some(Vec::from_iter(new.iter().map(old_code)))
            }
            _ => None,
        };
        let old_codes = Vec::from_iter(self.schema.kinds().iter().zip(schema.kinds()).map(recode));

        let mut trees = self.trees[..rounds * self.trees_per_round].to_vec();
        for split in trees.iter_mut().flat_map(Tree::splits_mut) {
            if let Some(Some(old_codes)) = old_codes.get(split.feature) {
                let goes_left = |&code: &u32| split.side(old_codes[code as usize]) == Side::Left;
                split.test =
                    SplitTest::OneOf((0..old_codes.len() as u32).filter(goes_left).collect());
            }
        }
        trees
    }

    /// Where `split` sends a cell that holds `value`, unless the model treats that as missing.
    pub fn side_of(&self, value: f64, split: &Split) -> Side {
        let ColumnKind::Category(levels) = self.feature_kind(split.feature) else {
            return split.side(value);
        };
        let code = Level::from_number(value).and_then(|level| levels.code(&level));
        code.map_or(self.side_of_unknown(split), |code| split.side(code as f64))
    }

    /// Where `split` sends a category that the model does not know, unless that is an error.
    pub fn side_of_unknown(&self, split: &Split) -> Side {
        if self.unknown_category == UnknownCategory::Unlisted { Side::Right } else { split.missing }
    }

    /// Whether any split sends 0 one way and missing values the other.
    pub fn tells_zero_from_missing(&self) -> bool {
        let mut splits = self.trees.iter().flat_map(Tree::splits);
        splits.any(|split| self.side_of(0.0, split) != split.missing)
    }
}
