//! Refitting: new leaf values for a model's existing trees.

use std::sync::Arc;

use boskage_collective::ShardContext;
use boskage_runtime::ensure;
use boskage_train::{Context, Inputs, Params, Problem, Settings, Start};

use crate::execution::{Execution, execution_setters};
use crate::{Booster, Dataset, Objective, Result, devices};

impl Booster {
    /// Starts a refit, which keeps the model's splits and fits its leaves to new rows.
    pub fn refitter(&self) -> Refitter<'_> {
        Refitter { booster: self, decay: Refitter::DEFAULT_DECAY, execution: Execution::default() }
    }
}

/// The options of a refit, from [`Booster::refitter`]. Like LightGBM's `refit`, it sets each leaf to
/// `decay * old + (1 - decay) * new`, where `new` is the value that the new rows would give it.
///
/// ```
/// # use boskage::{Dataset, Params, Table, Trainer};
/// let table = Table::from_rows([1, 2, 3, 4], 1)?;
/// let last_year = Dataset::new(table.clone(), [1.0, 1.0, 5.0, 5.0])?;
/// let this_year = Dataset::new(table.clone(), [1.0, 1.0, 7.0, 7.0])?;
/// let booster = Trainer::new(&Params::new(), &last_year).run()?;
/// let refitted = booster.refitter().decay(0.0).refit(&this_year)?;
/// assert!((refitted.predict(&table)?.values()[3] - 7.0).abs() < 0.1);
/// # Ok::<(), boskage::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `refit`"]
pub struct Refitter<'r> {
    booster: &'r Booster,
    decay: f64,
    execution: Execution,
}

impl Refitter<'_> {
    /// The [`decay`](Self::decay) that is used unless another is set.
    pub const DEFAULT_DECAY: f64 = 0.9;

    /// Sets the fraction of its old value that a leaf keeps, from 0 to 1.
    pub fn decay(self, decay: f64) -> Self {
        Self { decay, ..self }
    }

    execution_setters!();

    /// Returns the refitted model. It uses the old model's objective, regularisation and
    /// constraints. A leaf that no row of `data` reaches is unchanged.
    pub fn refit(&self, data: &Dataset<'_>) -> Result<Booster> {
        let (model, table, decay) = (&self.booster.model, data.table(), self.decay);
        ensure!(
            (0.0..=1.0).contains(&decay),
            Parameter,
            "decay is {decay:?}, but must be from 0 to 1"
        );
        let mut settings = Settings::new(&Params::of_model(model)?)?;
        settings.linear_tree |= model.trees.iter().any(|tree| tree.linears().next().is_some());
        ensure!(
            settings.objective != Objective::Custom,
            Parameter,
            "the model was trained by a custom loss, which it does not hold, so it cannot be refitted"
        );
        let device = devices::choose(self.execution.device, [table])?;
        devices::ensure_available(device)?;

        let thread_pool = Arc::new(self.execution.thread_pool(table.stored_cells())?);
        let inputs = Inputs { start: Start::Refit(model), ..Inputs::new(data) };
        let shard = ShardContext::single_process(table.rows());
        let problem =
            Arc::new(Problem::new(settings, &inputs, None, Context { shard, thread_pool })?);
        let mut backend = devices::backend(&problem, device, 1)?;
        boskage_train::refit(model, decay, &problem, &mut *backend).map(Booster::new)
    }
}
