//! Fitting a model's leaves to other rows.

use std::sync::Arc;

use boskage_collective::ShardContext;
use boskage_runtime::ensure;
use boskage_train::{Context, Inputs, Params, Problem, Settings, Start};

use crate::execution::{Execution, execution_setters};
use crate::{Booster, Dataset, Objective, Result, placement};

/// A way to refit a [`Booster`]: its trees keep their shapes, and their leaves move towards those
/// that new rows would give.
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

impl Booster {
    /// Refits the model's leaves.
    pub fn refitter(&self) -> Refitter<'_> {
        Refitter { booster: self, decay: 0.9, execution: Execution::default() }
    }
}

impl Refitter<'_> {
    /// The share of its old value that a leaf keeps, from 0 to 1. It is 0.9 by default.
    pub fn decay(self, decay: f64) -> Self {
        Self { decay, ..self }
    }

    execution_setters!();

    /// A new model, by the objective, penalties and constraints of the old one. A leaf that no row
    /// of `data` reaches stays as it was.
    pub fn refit(&self, data: &Dataset<'_>) -> Result<Booster> {
        let (model, table, decay) = (self.booster.model(), data.table(), self.decay);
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
        let device = placement::choose(self.execution.device, [table])?;
        placement::check(device)?;
        let thread_pool = self.execution.thread_pool(table.stored_cells())?;
        let inputs = Inputs { start: Start::Refit(model), ..Inputs::new(data) };
        let shard = ShardContext::single_process(table.rows());
        let context = Context { shard, thread_pool: Arc::new(thread_pool) };
        let problem = Arc::new(Problem::new(settings, &inputs, None, context)?);
        let refitted = boskage_train::refit(
            model,
            decay,
            &problem,
            &mut *placement::backend(&problem, device)?,
        )?;
        Ok(Booster::new(refitted))
    }
}
