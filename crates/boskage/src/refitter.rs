//! Fitting a model's leaves to other rows.

use std::sync::Arc;

use boskage_runtime::{StopCheck, Workers, ensure};
use boskage_train::{Inputs, Member, Params, Problem, Settings, Start};

use crate::{Booster, Dataset, Device, Objective, Result, placement};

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
#[derive(Clone)]
#[must_use = "nothing happens until `refit`"]
pub struct Refitter<'r> {
    booster: &'r Booster,
    decay: f64,
    device: Option<Device>,
    n_jobs: usize,
    stop_check: Option<StopCheck>,
}

impl Booster {
    /// Refits the model's leaves.
    pub fn refitter(&self) -> Refitter<'_> {
        Refitter { booster: self, decay: 0.9, device: None, n_jobs: 0, stop_check: None }
    }
}

impl Refitter<'_> {
    /// The share of its old value that a leaf keeps, from 0 to 1. It is 0.9 by default.
    pub fn decay(self, decay: f64) -> Self {
        Self { decay, ..self }
    }

    /// Where to refit. The result is the same.
    pub fn device(self, device: Device) -> Self {
        Self { device: Some(device), ..self }
    }

    /// The number of threads. With 0, it is as many as the process may use and the table repays.
    pub fn n_jobs(self, n_jobs: usize) -> Self {
        Self { n_jobs, ..self }
    }

    /// As [`Trainer::interrupt_when`](crate::Trainer::interrupt_when).
    pub fn interrupt_when(self, should_stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { stop_check: Some(Arc::new(should_stop)), ..self }
    }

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
        let device = placement::choose(self.device, [table])?;
        placement::check(device)?;
        let workers = Workers::for_job(self.n_jobs, table.stored_cells())
            .stopping_on(self.stop_check.clone());
        let inputs = Inputs { start: Start::Refit(model), ..Inputs::new(data) };
        let problem = Arc::new(Problem::new(
            settings,
            &inputs,
            None,
            Member::alone(table.rows()),
            Arc::new(workers),
        )?);
        let refitted = boskage_train::refit(
            model,
            decay,
            &problem,
            &mut *placement::backend(&problem, device)?,
        )?;
        Ok(Booster::new(refitted))
    }
}
