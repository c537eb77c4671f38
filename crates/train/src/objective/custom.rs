//! Objectives that the user writes, as a function from margins to gradients and hessians.

use std::sync::Arc;

use boskage_collective::SingleProcess;
use boskage_data::DeviceMatrix;
use boskage_math::{ExactSum, Real};
use boskage_model::Link;
use boskage_runtime::{Result, ThreadPool, chunk_ranges, ensure};

use super::line_search::LineSearch;
use super::losses::logistic::Logistic;
use super::losses::softmax::Softmax;
use super::scored::{GpuScored, Scored, to_row_major};
use super::spec::{Labels, Outputs};
use super::{
    ForestSupport, GradientSource, LabelRange, Loss, ObjectiveSpec, Targets, Task, TaskKind,
    WeightedRows,
};
use crate::params::MetricKind;

/// For labels that are numbers.
pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Regression,
    labels: Labels::Numbers(LabelRange::ANY),
    outputs: Outputs::PerLabelColumn,
    gradients: GradientSource::Custom,
    link: Link::Identity,
    model_link: None,
    metrics: &[MetricKind::Rmse, MetricKind::Mae, MetricKind::R2],
    forest: ForestSupport::None,
};

pub(super) const BINARY_SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Binary,
    labels: Labels::Classes,
    link: Link::Sigmoid,
    metrics: &[MetricKind::LogLoss, MetricKind::Error, MetricKind::Rmse],
    ..SPEC
};

pub(super) const MULTICLASS_SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Multiclass,
    labels: Labels::Classes,
    outputs: Outputs::PerClass,
    link: Link::Softmax,
    metrics: &[MetricKind::MulticlassLogLoss, MetricKind::MulticlassError],
    ..SPEC
};

/// Fills in a gradient and a hessian for each score, row-major.
pub type CustomLoss<'a> =
    Arc<dyn Fn(Scored<'_>, &mut [f64], &mut [f64]) -> Result<()> + Send + Sync + 'a>;

/// The same loss for arrays on a GPU. It returns the gradients and the hessians in the shape of the scores,
/// once they are computed.
pub type GpuLoss<'a> =
    Arc<dyn Fn(GpuScored) -> Result<[Box<dyn DeviceMatrix>; 2]> + Send + Sync + 'a>;

/// Short enough to share a few hundred thousand rows evenly among threads.
const ROWS_PER_TASK: usize = 1 << 13;

/// Calls a [`CustomLoss`] on the host, with buffers that last from one call to the next.
pub struct HostLoss<'a> {
    function: CustomLoss<'a>,
    /// Row-major copies of the labels, the margins, and both derivatives. A single column needs none.
    labels: Vec<f64>,
    scores: Vec<f64>,
    given: Vec<f64>,
}

impl<'a> HostLoss<'a> {
    pub(crate) fn new(function: CustomLoss<'a>) -> Self {
        Self { function, labels: Vec::new(), scores: Vec::new(), given: Vec::new() }
    }

    /// Calls the loss, and [checks](check_derivatives) what it gives. The `margins` are output-major, and so
    /// are the two halves of `derivatives`: the gradients, and then the hessians.
    pub(crate) fn derivatives(
        &mut self,
        targets: &Targets,
        margins: &[f64],
        derivatives: &mut [f64],
        thread_pool: &ThreadPool,
    ) -> Result<()> {
        let rows = targets.rows;
        if rows == 0 {
            return Ok(());
        }
        if targets.labels().len() > rows && self.labels.is_empty() {
            self.labels = to_row_major(targets.labels(), rows, 0..rows);
        }
        let labels = if self.labels.is_empty() { targets.labels() } else { &self.labels };
        let outputs = margins.len() / rows;
        let call = |scores, given: &mut [f64]| {
            // An entry that the loss does not fill stays NaN, and is refused.
            thread_pool.map(given.chunks_mut(ROWS_PER_TASK), |chunk| chunk.fill(f64::NAN))?;
            let (gradients, hessians) = given.split_at_mut(margins.len());
            (self.function)(
                Scored { labels, scores, weights: None, outputs, thread_pool },
                gradients,
                hessians,
            )
        };
        if outputs == 1 {
            call(margins, derivatives)?;
        } else {
            self.scores.resize(margins.len(), 0.0);
            self.given.resize(derivatives.len(), 0.0);
            transpose(margins, outputs, &mut self.scores, thread_pool)?;
            call(&self.scores, &mut self.given)?;
            for (given, half) in
                self.given.chunks(margins.len()).zip(derivatives.chunks_mut(margins.len()))
            {
                transpose(given, rows, half, thread_pool)?;
            }
        }
        check_derivatives(targets, derivatives, thread_pool)
    }
}

/// `matrix` is row-major, with this many `rows`.
fn transpose(
    matrix: &[f64],
    rows: usize,
    transposed: &mut [f64],
    thread_pool: &ThreadPool,
) -> Result<()> {
    let columns = matrix.len() / rows;
    let chunks =
        chunk_ranges(0..matrix.len(), ROWS_PER_TASK).zip(transposed.chunks_mut(ROWS_PER_TASK));
    thread_pool.map(chunks, |(cells, chunk)| {
        let (mut row, mut column) = (cells.start % rows, cells.start / rows);
        for cell in chunk {
            *cell = matrix[row * columns + column];
            (row, column) = if row + 1 < rows { (row + 1, column) } else { (0, column + 1) };
        }
    })?;
    Ok(())
}

/// The lowest hessian that is allowed beside the `highest`. Up to that, a negative one is put down to the
/// rounding of a formula in single precision, and counts as 0.
pub fn lowest_allowed_hessian(highest: f64) -> f64 {
    -1e-6 * highest.max(1.0)
}

/// Refuses derivatives that are not finite, and hessians below the [lowest allowed](lowest_allowed_hessian).
/// Other negative hessians become 0, and so does whatever the rows of weight 0 were given.
pub fn check_derivatives(
    targets: &Targets,
    derivatives: &mut [f64],
    thread_pool: &ThreadPool,
) -> Result<()> {
    let rows = targets.rows;
    let (gradients, hessians) = derivatives.split_at_mut(derivatives.len() / 2);
    let by_output = gradients.chunks_mut(rows).zip(hessians.chunks_mut(rows));
    let chunks = by_output.flat_map(|(gradients, hessians)| {
        let values = gradients.chunks_mut(ROWS_PER_TASK).zip(hessians.chunks_mut(ROWS_PER_TASK));
        chunk_ranges(0..rows, ROWS_PER_TASK).zip(values)
    });
    let are_sound = thread_pool.map(chunks, |(rows, (gradients, hessians))| {
        if let Some(weights) = targets.weights() {
            for values in [&mut *gradients, &mut *hessians] {
                let weighted = values.iter_mut().zip(&weights[rows.clone()]);
                weighted
                    .for_each(|(value, &weight)| *value = f64::select(weight > 0.0, *value, 0.0));
            }
        }
        // Nothing stops at the first fault, so that the loop is vectorised.
        gradients.iter().zip(&*hessians).fold(true, |are_sound, (gradient, &hessian)| {
            are_sound
                & (gradient.abs() <= f64::MAX)
                & (hessian.abs() <= f64::MAX)
                & (hessian >= 0.0)
        })
    })?;
    if !are_sound.contains(&false) {
        return Ok(());
    }

    let lowest = lowest_allowed_hessian(hessians.iter().copied().fold(0.0, f64::max));
    for row in 0..rows {
        for cell in (row..hessians.len()).step_by(rows) {
            let (gradient, hessian) = (gradients[cell], hessians[cell]);
            ensure!(
                gradient.is_finite() && hessian.is_finite() && hessian >= lowest,
                Data,
                "the custom loss gave row {row} the gradient {gradient:?} and the hessian \
                 {hessian:?}; both must be finite, and a hessian that can be negative needs a floor"
            );
            hessians[cell] = hessian.max(0.0);
        }
    }
    Ok(())
}

/// The search for the intercept of each output: the margin at which its gradients sum to 0.
pub struct InterceptSearch<'s> {
    pub(crate) task: &'s Task,
    pub(crate) rows: WeightedRows<'s>,
}

impl<'s> InterceptSearch<'s> {
    /// For each output, the sums are of the gradients, of their absolute values, and of the hessians.
    pub const SUMS_PER_OUTPUT: usize = 3;

    pub fn targets(&self) -> &'s Targets {
        self.rows.targets
    }

    pub fn outputs(&self) -> usize {
        self.task.outputs()
    }

    /// What each row's margins have beside the intercepts, row-major.
    pub fn offsets(&self) -> Option<&'s [f64]> {
        self.rows.offsets
    }

    pub fn thread_pool(&self) -> &'s ThreadPool {
        self.rows.thread_pool
    }

    /// `sums_at` calls the loss at some intercepts, and returns this shard's weighted
    /// [sums](Self::SUMS_PER_OUTPUT). One call serves the searches of all outputs.
    pub fn run(
        &self,
        mut sums_at: impl FnMut(&[f64]) -> Result<Vec<ExactSum>>,
    ) -> Result<Vec<f64>> {
        /// A sum of gradients counts as 0 if it is below this fraction of the sum of their magnitudes.
        const GRADIENT_TOLERANCE: f64 = 1e-7;
        let starts = starting_intercepts(self.task, self.rows)?;
        let mut searches = Vec::from_iter(starts.into_iter().map(LineSearch::new));
        while !searches.iter().all(LineSearch::is_done) {
            let mut sums = sums_at(&Vec::from_iter(searches.iter().map(LineSearch::point)))?;
            self.rows.collective.sum_exactly(&mut sums)?;
            for (search, [gradient, magnitude, hessian]) in
                searches.iter_mut().zip(sums.as_chunks().0)
            {
                let is_zero = gradient.ratio(magnitude).abs() < GRADIENT_TOLERANCE;
                search.update(if is_zero { 0.0 } else { gradient.value() }, hessian.value());
            }
        }
        Ok(searches.iter().map(LineSearch::point).collect())
    }

    pub(crate) fn run_on_host(&self, function: &CustomLoss<'_>) -> Result<Vec<f64>> {
        let (targets, offsets, outputs) = (self.targets(), self.offsets(), self.task.outputs());
        let own_rows = WeightedRows { collective: &SingleProcess, ..self.rows };
        let mut loss = HostLoss::new(Arc::clone(function));
        let mut margins = Vec::with_capacity(outputs * targets.rows);
        let mut derivatives = vec![0.0; 2 * outputs * targets.rows];
        self.run(|intercepts| {
            margins.clear();
            for (output, intercept) in intercepts.iter().enumerate() {
                let offset = |row| offsets.map_or(0.0, |offsets| offsets[row * outputs + output]);
                margins.extend((0..targets.rows).map(|row| intercept + offset(row)));
            }
            loss.derivatives(targets, &margins, &mut derivatives, self.thread_pool())?;
            let (gradients, hessians) = derivatives.split_at(margins.len());
            let sums_of = |output: usize| {
                own_rows.sum(Self::SUMS_PER_OUTPUT, |row, sums| {
                    let cell = output * targets.rows + row.index;
                    sums.add(0, gradients[cell]);
                    sums.add(1, gradients[cell].abs());
                    sums.add(2, hessians[cell]);
                })
            };
            Ok((0..outputs).map(sums_of).collect::<Result<Vec<_>>>()?.concat())
        })
    }
}

/// A classifier starts from the intercepts of the log loss, and any other task from 0.
fn starting_intercepts(task: &Task, rows: WeightedRows<'_>) -> Result<Vec<f64>> {
    let log_loss = match (&task.classes, task.outputs()) {
        (None, outputs) => return Ok(vec![0.0; outputs]),
        (Some(_), 1) => Loss::Logistic(Logistic { positive_weight: 1.0 }),
        (Some(_), _) => Loss::Softmax(Softmax { class: 0.0, hessian_factor: 1.0 }),
    };
    Loss::intercepts(&vec![log_loss; task.outputs()], rows)
}
