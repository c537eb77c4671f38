//! SHAP values of a model's margins. `boskage_model::shap` has the algorithm, TreeSHAP.

use boskage_model::shap::{Attribution, Background, ShapRequest};
use boskage_model::{PredictOptions, PredictRequest};
use boskage_runtime::{chunk_ranges, ensure_memory};

use crate::execution::{Execution, Executor, execution_setters};
use crate::{Booster, Output, Result, Table};

/// Explaining a row costs about as much as reading one table cell for this many leaves.
const LEAVES_PER_CELL: usize = 8;
/// About this many values of derived features are held at a time, before they go to their columns.
const MAX_DERIVED_VALUES: usize = 1 << 25;

impl Booster {
    /// Starts an explanation, which divides each row's margin among the features by their exact
    /// SHAP values.
    pub fn explainer(&self) -> Explainer<'_> {
        Explainer {
            booster: self,
            interactions: false,
            derived: false,
            background: None,
            rounds: None,
            offsets: None,
            execution: Execution::default(),
        }
    }
}

/// The options of an explanation, from [`Booster::explainer`].
///
/// ```
/// # use boskage::{Dataset, Params, Table, Trainer};
/// let flats = Table::from_rows([40, 1, 55, 1, 90, 1, 120, 1], 2)?.with_names(["area", "floor"])?;
/// let data = Dataset::new(flats, [110.0, 150.0, 260.0, 330.0])?;
/// let booster = Trainer::new(&Params::new(), &data).run()?;
///
/// let explanations = booster.explainer().explain(data.table())?;
/// let &[area, floor, bias] = explanations.rows().next().unwrap() else { unreachable!() };
/// assert!(area < 0.0 && floor == 0.0);
/// assert!((area + bias - booster.predict(data.table())?.values()[0]).abs() < 1e-9);
/// # Ok::<(), boskage::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `explain`"]
pub struct Explainer<'e> {
    pub(crate) booster: &'e Booster,
    interactions: bool,
    derived: bool,
    background: Option<&'e Table<'e>>,
    rounds: Option<usize>,
    offsets: Option<&'e [f64]>,
    execution: Execution,
}

impl<'e> Explainer<'e> {
    /// Sets whether to compute SHAP interaction values, one for each pair of features.
    pub fn interactions(self, interactions: bool) -> Self {
        Self { interactions, ..self }
    }

    /// Sets whether each of the [`derived_feature_names`](Booster::derived_feature_names) gets a value.
    /// By default, those of derived features go to the columns that they come from.
    pub fn derived(self, derived: bool) -> Self {
        Self { derived, ..self }
    }

    /// Computes interventional SHAP values against the rows of `table`. By default the values are
    /// path-dependent: they use the training rows' cover, which each node records.
    pub fn background(self, table: &'e Table<'_>) -> Self {
        Self { background: Some(table), ..self }
    }

    /// Uses the first `rounds` rounds instead of [`Booster::best_rounds`].
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds: Some(rounds), ..self }
    }

    /// Sets the [offsets](crate::Predictor::offsets). They become part of the bias.
    pub fn offsets(self, offsets: &'e [f64]) -> Self {
        Self { offsets: Some(offsets), ..self }
    }

    execution_setters!();

    /// Computes the SHAP values of each row of `table`.
    pub fn explain(&self, table: &Table<'_>) -> Result<Explanations> {
        let Booster { model, cache, .. } = self.booster;
        let options = PredictOptions::new(model, Output::Margin, self.rounds)?;
        let features = if self.derived { model.feature_count() } else { self.booster.features() };
        let shape = self.shape(table.rows(), features);

        let leaves: usize = model.trees[..options.trees].iter().map(|tree| tree.leaves()).sum();
        let rows = table.rows() + self.background.map_or(0, Table::rows);
        let cost =
            rows.saturating_mul(leaves / LEAVES_PER_CELL + self.width(model.feature_count()));
        let executor = self.execution.executor(table, cost)?;
        let thread_pool = &executor.thread_pool;
        let margins = PredictRequest::new(options, cache, table, self.offsets, thread_pool)?;
        let background =
            self.background.map(|rows| Background::new(model, cache, rows, thread_pool));
        let background = background.transpose().map_err(|error| error.within("background"))?;

        let values = if features == model.feature_count() {
            self.of_features(margins, background.as_ref(), &executor)?
        } else if table.device().is_some() {
            self.to_columns(&self.of_features(margins, background.as_ref(), &executor)?)
        } else {
            self.of_columns(&margins, background.as_ref(), &executor)?
        };
        Ok(Explanations { values, shape })
    }

    fn shape(&self, rows: usize, features: usize) -> Vec<usize> {
        let mut shape = vec![rows, self.booster.model.outputs(), features + 1];
        shape.extend(self.interactions.then_some(features + 1));
        shape
    }

    /// The number of values that a row has for so many `features`.
    fn width(&self, features: usize) -> usize {
        self.shape(1, features).into_iter().fold(1, usize::saturating_mul)
    }

    fn of_features(
        &self,
        margins: PredictRequest<'_>,
        background: Option<&Background>,
        executor: &Executor,
    ) -> Result<Vec<f64>> {
        let cache = &self.booster.cache;
        executor.explain(&ShapRequest::new(margins, cache, background, self.interactions)?)
    }

    /// Explains some rows at a time, since a column of text may have hundreds of features.
    fn of_columns(
        &self,
        margins: &PredictRequest<'_>,
        background: Option<&Background>,
        executor: &Executor,
    ) -> Result<Vec<f64>> {
        let (rows, width) = (margins.features.rows(), self.width(self.booster.features()));
        let bytes = rows.saturating_mul(width).saturating_mul(size_of::<f64>());
        ensure_memory(bytes, format_args!("{width} values for each of {rows} rows"))?;
        let mut values = Vec::with_capacity(rows * width);
        let block_rows = MAX_DERIVED_VALUES.div_ceil(self.width(margins.features.count()));
        for block in chunk_ranges(0..rows, block_rows) {
            let of_features = self.of_features(margins.window(block), background, executor)?;
            values.extend(self.to_columns(&of_features));
        }
        Ok(values)
    }

    fn to_columns(&self, of_features: &[f64]) -> Vec<f64> {
        let attribution = Attribution::new(&self.booster.model);
        match self.interactions {
            true => attribution.of_interactions(of_features),
            false => attribution.of_values(of_features),
        }
    }
}

/// SHAP values. Those of one row and output add up to its margin.
#[derive(Clone, Debug, PartialEq)]
pub struct Explanations {
    values: Vec<f64>,
    shape: Vec<usize>,
}

impl Explanations {
    /// All values, as a row-major array of this [`shape`](Self::shape).
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Takes the [`values`](Self::values) without copying them.
    pub fn into_values(self) -> Vec<f64> {
        self.values
    }

    /// `[rows, outputs, features + 1]`, or with interactions
    /// `[rows, outputs, features + 1, features + 1]`. The bias comes after the features.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of values for each row.
    pub fn width(&self) -> usize {
        self.shape[1..].iter().product()
    }

    /// Iterates over each row's values.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        self.values.chunks_exact(self.width())
    }
}
