//! A linear model that a script trains one pass at a time, as XGBoost's `gblinear`.

use std::fmt;
use std::sync::Arc;

use boskage_runtime::ensure;
use boskage_train::linear::CoordinateDescent;

use crate::{Dataset, Params, Result, Trainer};

/// Coordinate descent, with the same rows and parameters in every pass.
pub struct LinearSession<'a>(CoordinateDescent<'a>);

impl<'a> LinearSession<'a> {
    /// The offsets of `data` are the margins to start from. `weights` has, for each output, the weight of
    /// each column and then the bias. `configure` is as for a [`Session`](super::Session).
    pub fn start(
        params: Params,
        data: &Dataset<'a>,
        weights: Vec<Vec<f64>>,
        configure: impl for<'t> FnOnce(Trainer<'t, 'a>) -> Trainer<'t, 'a>,
    ) -> Result<Self> {
        let params = params.boosting("linear").base_score(0.0);
        let problem = configure(Trainer::new(&params, data)).problem()?;
        let mut descent = CoordinateDescent::new(Arc::new(problem))?;
        ensure!(
            weights.iter().map(Vec::len).eq(descent.weights.iter().map(Vec::len)),
            Data,
            "the linear model has other columns or outputs than the table"
        );
        descent.weights = weights;
        Ok(Self(descent))
    }

    /// Takes a pass over the columns, and returns the new weights.
    pub fn step(&mut self, learning_rate: f64) -> Result<Vec<Vec<f64>>> {
        self.0.pass(learning_rate)?;
        Ok(self.0.weights.clone())
    }
}

impl fmt::Debug for LinearSession<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LinearSession").finish_non_exhaustive()
    }
}
