//! Models that are weighted means of other models, such as those of the folds of a cross-validation.
//!
//! A weighted mean of margins is itself a sum of trees. So a blend is an ordinary [`Model`] whose
//! trees have their member's weight multiplied in, and prediction, SHAP values and exports treat it
//! like any other. Its [`Member`]s record which trees came from where.

use boskage_data::{ColumnKind, Schema};
use boskage_runtime::{Result, bail, ensure};

use crate::{Model, Transform, Tree, Value};

/// One of the models that a blend was made from. The members' trees follow each other in order.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// Its part in the blend's margins. Its trees already include it.
    pub weight: f64,
    /// How many trees it has.
    pub trees: usize,
    /// The parameters that it was trained with.
    pub params: Vec<(String, Value)>,
}

impl Model {
    /// The model whose margins are the weighted mean of those of the `models`, at their rounds in use.
    ///
    /// The models must read the same columns and predict the same thing through the same link. They
    /// may differ in parameters, categories and derived features. The blend has all its trees in one
    /// round, since no prefix of them means anything, and the parameters of the first model.
    pub fn blend(models: &[(f64, &Self)]) -> Result<Self> {
        let total: f64 = models.iter().map(|&(weight, _)| weight).sum();
        ensure!(
            models.iter().all(|&(weight, _)| weight >= 0.0) && total > 0.0 && total.is_finite(),
            Parameter,
            "the weights of a blend are {:?}, but must be finite, 0 or more, and not all 0",
            Vec::from_iter(models.iter().map(|&(weight, _)| weight))
        );
        let (_, first) = models[0];
        let mut schema = first.schema.clone();
        for (index, &(_, model)) in models.iter().enumerate().skip(1) {
            if let Some(aspect) = first_difference(first, model) {
                bail!(
                    Parameter,
                    "models 0 and {index} differ in {aspect}, so they cannot be blended"
                );
            }
            schema = merge_kinds(&schema, &model.schema)?;
        }

        let mut blend = Self {
            schema,
            transform: Transform::default(),
            unknown_category: first.unknown_category,
            classes: first.classes.clone(),
            target_names: first.target_names.clone(),
            link: first.link,
            intercepts: vec![0.0; first.outputs()],
            needs_offset: first.needs_offset,
            offset_features: first.offset_features.clone(),
            trees: Vec::new(),
            trees_per_round: 1,
            best_rounds: None,
            members: Vec::new(),
            params: first.params.clone(),
            calibration: None,
            profile: first.profile.clone(),
            metadata: first.metadata.clone(),
            sparse_training: (models.iter().filter_map(|(_, model)| model.sparse_training))
                .max_by_key(|training| training.saw_missing),
        };
        for &(weight, model) in models {
            blend.add_member(weight / total, model)?;
        }
        blend.trees_per_round = blend.trees.len().max(1);
        Ok(blend)
    }

    fn add_member(&mut self, weight: f64, model: &Self) -> Result<()> {
        let is_empty_only_there = |&column: &usize| {
            model.schema.kinds()[column] == ColumnKind::Empty
                && self.schema.kinds()[column] != ColumnKind::Empty
        };
        if let Some(column) = model.needed_features().into_iter().find(is_empty_only_there) {
            bail!(
                Parameter,
                "one model treats all of {} as missing, and another reads it, so they cannot be blended",
                self.schema.key(column)
            );
        }
        for (sum, intercept) in self.intercepts.iter_mut().zip(&model.intercepts) {
            *sum += weight * intercept;
        }

        for feature in &model.transform.derived {
            if !self.transform.derived.contains(feature) {
                self.transform.derived.push(feature.clone());
            }
        }
        let mut trees = model.trees_recoded_for(&self.schema, model.rounds_in_use());
        model.renumber_for(&self.transform, &mut trees);
        trees.iter_mut().for_each(|tree| tree.scale(weight));

        if model.members.is_empty() || trees.is_empty() {
            self.members.push(Member { weight, trees: trees.len(), params: model.params.clone() });
        } else {
            let scaled = |inner: &Member| Member { weight: weight * inner.weight, ..inner.clone() };
            self.members.extend(model.members.iter().map(scaled));
        }
        self.trees.append(&mut trees);
        Ok(())
    }
}

/// Whether the `members` of a model are none, or account for its `trees` as one round.
pub(crate) fn members_fit(members: &[Member], trees: &[Tree], trees_per_round: usize) -> bool {
    let counted = members.iter().fold(0, |sum: usize, member| sum.saturating_add(member.trees));
    members.is_empty()
        || (counted == trees.len()
            && trees_per_round == trees.len().max(1)
            && members.iter().all(|member| (0.0..=1.0).contains(&member.weight)))
}

/// The first thing that two models must share to be blended, and do not.
fn first_difference(a: &Model, b: &Model) -> Option<&'static str> {
    let columns = |model: &Model| model.schema.kinds().len();
    let aspects = [
        ("their columns", columns(a) == columns(b) && a.schema.names() == b.schema.names()),
        ("how they read a table", a.schema.conventions() == b.schema.conventions()),
        ("unknown_category", a.unknown_category == b.unknown_category),
        (
            "their link function",
            a.link == b.link && a.param("student_t_df") == b.param("student_t_df"),
        ),
        ("their classes", a.classes == b.classes),
        ("their outputs", a.outputs() == b.outputs() && a.target_names == b.target_names),
        (
            "their offsets",
            a.needs_offset == b.needs_offset && a.offset_features == b.offset_features,
        ),
    ];
    aspects.into_iter().find(|&(_, is_shared)| !is_shared).map(|(aspect, _)| aspect)
}

/// The schema that has the categories of both, and values wherever either has.
fn merge_kinds(a: &Schema, b: &Schema) -> Result<Schema> {
    let merge = |(column, kinds): (usize, (&ColumnKind, &ColumnKind))| match kinds {
        (ColumnKind::Category(a), ColumnKind::Category(b)) => {
            Ok(ColumnKind::Category(a.iter().chain(b.iter()).cloned().collect()))
        }
        (ColumnKind::Empty, kind) | (kind, ColumnKind::Empty) => Ok(kind.clone()),
        (one, other) if one == other => Ok(one.clone()),
        (one, other) => bail!(
            Parameter,
            "{} holds {} in one model and {} in another, so they cannot be blended",
            a.key(column),
            one.description(),
            other.description()
        ),
    };
    let kinds = a.kinds().iter().zip(b.kinds()).enumerate().map(merge);
    Ok(a.with_kinds(kinds.collect::<Result<_>>()?))
}
