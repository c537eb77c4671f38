//! Explanations of predictions.

use boskage_model::shap::ShapRequest;
use boskage_model::{PredictOptions, PredictRequest};

use crate::execution::{Execution, execution_setters};
use crate::{Booster, Output, Result, Table};

impl Booster {
    /// Splits each row's margins among the features, by their exact SHAP values.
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

/// A way to explain the margins of a [`Booster`].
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
    /// Whether to split each feature's value further, among its pairs with the others.
    pub fn interactions(self, interactions: bool) -> Self {
        Self { interactions, ..self }
    }

    /// Measures against these rows, in place of the training rows that the trees have counted.
    pub fn background(self, table: &'e Table<'_>) -> Self {
        Self { background: Some(table), ..self }
    }

    /// Uses only the first `rounds` rounds.
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds: Some(rounds), ..self }
    }

    /// As [`Predictor::offsets`](crate::Predictor::offsets). They become part of the bias.
    pub fn offsets(self, offsets: &'e [f64]) -> Self {
        Self { offsets: Some(offsets), ..self }
    }

    execution_setters!();

    /// Explains each row of `table`.
    pub fn explain(&self, table: &Table<'_>) -> Result<Explanations> {
        let (model, cache) = (self.booster.model(), self.booster.cache());
        let options = PredictOptions::new(model, Output::Margin, self.rounds)?;
        let request = PredictRequest::new(options, cache, table, self.offsets)?;
        let explanation = ShapRequest::new(request, cache, self.background, self.interactions)?;
        let leaves: usize = model.trees[..options.trees].iter().map(|tree| tree.leaves()).sum();
        let rows = table.rows() + self.background.map_or(0, Table::rows);
        let work = rows.saturating_mul(leaves / 8 + explanation.width());
        let values = self.execution.start(table, work)?.explain(&explanation)?;
        let mut shape = vec![table.rows(), model.outputs()];
        shape.resize(3 + usize::from(self.interactions), self.booster.features() + 1);
        Ok(Explanations { values, shape })
    }
}

/// For each row and output, numbers that add up to its margin.
#[derive(Clone, Debug, PartialEq)]
pub struct Explanations {
    values: Vec<f64>,
    shape: Vec<usize>,
}

impl Explanations {
    /// Row after row, in the [`shape`](Self::shape).
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Row after row, in the [`shape`](Self::shape).
    pub fn into_values(self) -> Vec<f64> {
        self.values
    }

    /// `[rows, outputs, features + 1]`, with that last length twice for interactions. The bias
    /// comes after the features.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// How many values each row has.
    pub fn width(&self) -> usize {
        self.shape[1..].iter().product()
    }

    /// Each row's values.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        self.values.chunks_exact(self.width())
    }
}
