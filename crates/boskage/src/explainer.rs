//! SHAP values of a model's margins. `boskage_model::shap` has the algorithm, TreeSHAP.

use boskage_model::shap::ShapRequest;
use boskage_model::{PredictOptions, PredictRequest};

use crate::execution::{Execution, execution_setters};
use crate::{Booster, Output, Result, Table};

/// Explaining a row costs about as much as reading one table cell for this many leaves.
const LEAVES_PER_CELL: usize = 8;

impl Booster {
    /// Starts an explanation, which divides each row's margin among the features by their exact
    /// SHAP values.
    pub fn explainer(&self) -> Explainer<'_> {
        Explainer {
            booster: self,
            interactions: false,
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
    booster: &'e Booster,
    interactions: bool,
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
        let margins = PredictRequest::new(options, cache, table, self.offsets)?;
        let request = ShapRequest::new(margins, cache, self.background, self.interactions)?;

        let leaves: usize = model.trees[..options.trees].iter().map(|tree| tree.leaves()).sum();
        let rows = table.rows() + self.background.map_or(0, Table::rows);
        let cost = rows.saturating_mul(leaves / LEAVES_PER_CELL + request.width());
        let values = self.execution.executor(table, cost)?.explain(&request)?;

        let features_and_bias = self.booster.features() + 1;
        let mut shape = vec![table.rows(), model.outputs(), features_and_bias];
        if self.interactions {
            shape.push(features_and_bias);
        }
        Ok(Explanations { values, shape })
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
