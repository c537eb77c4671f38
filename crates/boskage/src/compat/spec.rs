//! What a model's trees mean: its objective, its link and the way it reads a table.

use boskage_data::{Conventions, Levels, Schema};
use boskage_model::{Link, Model, best_class};
use boskage_runtime::bail;
use boskage_train::Settings;

use super::edits::finish_edit;
use crate::{Booster, Dataset, Level, Metric, Output, Params, Result, Table, Value};

/// The parts of a model that come from its parameters, and not from its training rows.
///
/// The other libraries let those change after training, and pair some objectives with other links
/// than ours.
#[derive(Clone, Debug)]
pub struct ModelSpec {
    /// As the model records them. With `classes` among them, output k stands for class k.
    params: Vec<(String, Value)>,
    pub(super) outputs: usize,
    pub(super) link: Link,
    /// Whether an entry that a sparse matrix leaves out is missing, as in XGBoost, instead of 0.
    pub(super) absent_is_missing: bool,
}

impl ModelSpec {
    /// `link` is a name as in a model's JSON dump.
    pub fn new(
        params: Vec<(String, Value)>,
        outputs: usize,
        link: &str,
        absent_is_missing: bool,
    ) -> Result<Self> {
        let Some(link) = Link::named(link) else {
            bail!(Parameter, "there is no link {link:?}");
        };
        Ok(Self { params, outputs, link, absent_is_missing })
    }

    /// The trees and intercepts of `booster`, with this meaning.
    pub fn apply_to(&self, booster: &Booster, needs_offset: bool) -> Result<Booster> {
        let model = booster.model().clone();
        let conventions = Conventions {
            absent_is_missing: self.absent_is_missing,
            ..model.schema.conventions().clone()
        };
        let has_classes = self.params.iter().any(|(name, _)| name == "classes");
        let classes = (0..model.outputs() as i64).map(Level::from);
        finish_edit(Model {
            params: self.params.clone(),
            link: self.link,
            classes: has_classes.then(|| classes.collect()),
            needs_offset,
            schema: model.schema.with_conventions(conventions)?,
            ..model
        })
    }

    /// A model of the columns of `table` that has no trees, and so predicts its `intercepts`.
    pub fn untrained(&self, table: &Table<'_>, intercepts: Vec<f64>) -> Result<Booster> {
        let mut params = Params::new();
        for (name, value) in &self.params {
            params.set(name, value.clone())?;
        }
        let settings = Settings::new(&params)?;
        let schema = Schema::of(table, |_| Ok(Levels::default()))?;
        let model = Model {
            unknown_category: settings.unknown_category,
            trees_per_round: settings.trees_per_round(intercepts.len()),
            ..Model::without_trees(schema, self.link, intercepts)
        };
        self.apply_to(&Booster::new(model), false)
    }

    /// What a model would give as `output` for rows whose trees sum to these `margins`. Both are
    /// row-major.
    pub fn transform(&self, mut margins: Vec<f64>, output: Output) -> Vec<f64> {
        // A model of several quantiles sorts even its margins.
        if output == Output::Margin && self.link != Link::Sorted {
            return margins;
        }
        if self.link == Link::BestClass {
            return margins.chunks_exact(self.outputs).map(best_class).collect();
        }
        for row in margins.chunks_exact_mut(self.outputs) {
            self.link.apply::<f64>(row);
        }
        margins
    }

    /// The value of each metric on `data`, whose offsets are the margins to score. Its columns are
    /// not read.
    pub fn score(&self, data: &Dataset<'_>, metrics: &[Metric]) -> Result<Vec<f64>> {
        let booster = self.untrained(data.table(), vec![0.0; self.outputs])?;
        let scores = booster.evaluate(data, metrics)?;
        Ok(scores.into_iter().map(|(_, value)| value).collect())
    }
}
