//! Metrics of a trained model on a dataset.

use boskage_runtime::{ThreadPool, ensure};
use boskage_train::Assessment;

use crate::execution::{Execution, execution_setters};
use crate::{Booster, Dataset, Device, Metric, Result, devices};

impl Booster {
    /// Computes `metrics` on `data`, as training would for an evaluation set. An empty list selects
    /// the usual metrics of the model's objective.
    ///
    /// ```
    /// # use boskage::{Dataset, Objective, Params, Table, Trainer};
    /// let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [0, 0, 1, 1])?;
    /// let booster = Trainer::new(&Params::new().objective(Objective::Logistic), &data).run()?;
    /// let auc = "auc".parse()?;
    /// assert_eq!(booster.evaluate(&data, &[auc])?, [(auc, 1.0)]);
    /// assert_eq!(booster.evaluator().n_jobs(1).evaluate(&data, &[auc])?, [(auc, 1.0)]);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn evaluate(&self, data: &Dataset<'_>, metrics: &[Metric]) -> Result<Vec<(Metric, f64)>> {
        self.evaluator().evaluate(data, metrics)
    }

    /// Starts an evaluation with options.
    pub fn evaluator(&self) -> Evaluator<'_> {
        Evaluator { booster: self, execution: Execution::default() }
    }

    pub(crate) fn assess<'p>(
        &self,
        data: &Dataset<'_>,
        thread_pool: &'p ThreadPool,
    ) -> Result<Assessment<'p>> {
        Assessment::new(&self.model, &self.cache, data, thread_pool, boskage_cpu::sum_metric_terms)
    }
}

/// The options of a job on labelled rows, from [`Booster::evaluator`]: an evaluation, a calibration, a
/// comparison or a report. They run on the CPU only.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `evaluate`"]
pub struct Evaluator<'e> {
    pub(crate) booster: &'e Booster,
    pub(crate) execution: Execution,
}

impl Evaluator<'_> {
    execution_setters!();

    /// Does what [`Booster::evaluate`] does, with these options.
    pub fn evaluate(&self, data: &Dataset<'_>, metrics: &[Metric]) -> Result<Vec<(Metric, f64)>> {
        let thread_pool = self.thread_pool(data)?;
        let assessment = self.booster.assess(data, &thread_pool)?;
        let metrics = assessment.metrics(metrics)?;
        Ok(metrics.iter().copied().zip(assessment.values(&metrics)?).collect())
    }

    pub(crate) fn thread_pool(&self, data: &Dataset<'_>) -> Result<ThreadPool> {
        let requested = self.execution.device.unwrap_or(Device::Cpu);
        let device = devices::choose(Some(requested), [data.table()])?;
        ensure!(device == Device::Cpu, Device, "a model cannot be evaluated on {device}; use cpu");
        self.execution.thread_pool(data.table().rows() * self.booster.model.trees.len())
    }
}
