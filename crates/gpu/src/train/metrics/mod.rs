//! Computes an evaluation set's metrics where its margins are.
//!
//! The kernels of all the built-in metrics are [queued](DeviceEvaluator::queue) without waiting, and leave a
//! few words each. The host [reads](DeviceEvaluator::read) those whenever it likes, and does the last
//! divisions.
//!
//! The host is left the custom metrics for its own arrays and, if there are several shards, the metrics
//! that sort all rows together.

pub(super) mod concordance;
pub(super) mod curves;
pub(super) mod custom;
pub(super) mod queries;
pub(super) mod terms;

use boskage_math::ExactSum;
use boskage_model::Link;
use boskage_runtime::Result;
use boskage_train::metric::SortingMetric;
use boskage_train::metric::auc::Averaging;
use boskage_train::sort::overflowed_score;
use boskage_train::{Measurement, Problem};

use self::concordance::DeviceConcordance;
use self::curves::{DeviceAms, DeviceAuc};
use self::custom::CustomInputs;
use self::queries::DeviceQueries;
use self::terms::Terms;
use super::precomputed::cox::DeviceRiskSets;
use super::sort::merge_sort::Sorter;
use super::sort::segments::first_row_with_nan;
use super::sums::exact::{self, WIDE_WORDS};
use super::targets::DeviceTargets;
use crate::device_data::link;
use crate::device_data::margins::Margins;
use crate::driver::{Buffer, Readback, Stream};
use crate::repr::Ptr;

/// What the metrics' kernels read of an evaluation set.
#[derive(Clone, Copy)]
struct ScoredSet {
    margins: Margins,
    /// Row-major. Null unless some metric needs them stored.
    predictions: Ptr<f64>,
    /// Null if all are 1.
    weights: Ptr<f64>,
    /// The rows that have weight. Null if all do.
    rows: Ptr<u32>,
    row_count: usize,
    /// The word for [`first_row_with_nan`].
    first_nan: Ptr<i64>,
}

pub(super) struct DeviceEvaluator {
    /// Its index among the problem's evaluation sets.
    index: usize,
    link: Link,
    targets: DeviceTargets,
    rows: Buffer<u32>,
    row_count: usize,
    predictions: Buffer<f64>,
    terms: Terms,
    queries: Option<DeviceQueries>,
    /// Each with its number of words. Empty if they are left to the host.
    sorting_metrics: Vec<(DeviceSortingMetric, usize)>,
    /// The metrics use it in turn.
    sorter: Sorter,
    custom: Option<CustomInputs>,
    words: Buffer<i64>,
    /// A copy of the `words`, made by the first [`start`](Self::start).
    on_host: Option<Readback<i64>>,
    has_started: bool,
}

impl DeviceEvaluator {
    pub(super) fn new(stream: &Stream, problem: &Problem<'_>, index: usize) -> Result<Self> {
        let (gpu, link) = (stream.gpu(), problem.objective.task.link);
        let evaluator = &problem.evaluation.sets[index].evaluator;
        let targets = DeviceTargets::new(stream, &evaluator.targets, &problem.context.thread_pool)?;
        let labels = targets.labels_of(0).first;
        let queries = evaluator
            .query_metrics
            .as_ref()
            .map(|metrics| DeviceQueries::new(stream, metrics, labels));
        let queries = queries.transpose()?;
        let is_only_shard = problem.context.collective().size() == 1;
        let sorting = if is_only_shard { &evaluator.sorting_metrics[..] } else { &[] };
        let sorting_metrics =
            sorting.iter().map(|metric| DeviceSortingMetric::new(stream, metric, &targets));
        let sorting_metrics = sorting_metrics.collect::<Result<Vec<_>>>()?;
        let sorted_lens = sorting_metrics.iter().map(|(metric, _)| metric.sorted_len());
        let sorted_len = sorted_lens.chain(queries.as_ref().map(DeviceQueries::sorted_len)).max();

        let has_custom =
            problem.evaluation.custom_metrics.iter().any(|metric| metric.measure_on_gpu.is_some());
        let is_one_vs_rest = |metric: &SortingMetric| matches!(metric, SortingMetric::Auc(auc) if auc.averaging == Averaging::OneVsRest);
        // The kernel of the terms applies any other link itself.
        let stores_predictions = matches!(link, Link::Sorted | Link::Stacked)
            || has_custom
            || sorting.iter().any(is_one_vs_rest);
        let rows = evaluator.rows_with_weight.as_deref();
        Ok(Self {
            index,
            link,
            rows: Buffer::from_slice(stream, rows.unwrap_or_default())?,
            row_count: rows.map_or(targets.rows(), <[u32]>::len),
            predictions: Buffer::new(
                gpu,
                if stores_predictions { targets.rows() * problem.outputs() } else { 0 },
            )?,
            terms: Terms::new(stream, &evaluator.metric_terms, link, &targets)?,
            queries,
            sorting_metrics,
            sorter: Sorter::new(gpu, sorted_len.unwrap_or(0))?,
            custom: has_custom
                .then(|| {
                    CustomInputs::new(stream, &evaluator.targets, problem.objective.task.width())
                })
                .transpose()?,
            words: Buffer::empty(gpu),
            on_host: None,
            has_started: false,
            targets,
        })
    }

    /// Queues the built-in metrics of the next [`measure`](Self::measure), which then waits for nothing later.
    pub(super) fn start(&mut self, stream: &Stream, margins: Margins) -> Result<()> {
        let len = self.words();
        let words = self.words.reserve(len)?;
        self.queue(stream, margins, words)?;
        let on_host = self.on_host.take().map_or_else(|| Readback::new(stream.gpu(), len), Ok)?;
        self.has_started = true;
        self.on_host.insert(on_host).copy_from(stream, words)
    }

    /// Computes all the metrics that it can, custom ones included, and waits for them.
    pub(super) fn measure(
        &mut self,
        stream: &Stream,
        problem: &Problem<'_>,
        margins: Margins,
    ) -> Result<Measurement> {
        if !self.has_started {
            self.start(stream, margins)?;
        }
        self.has_started = false;
        let words = self.on_host.as_ref().expect("the metrics have been started").read()?;
        let mut measurement = self.read(problem, words)?;
        let set = self.scored(margins, Ptr::NULL);
        if let Some(custom) = &mut self.custom {
            measurement.custom_values =
                custom.measure(stream, set, &problem.evaluation.custom_metrics)?;
        }
        Ok(measurement)
    }

    /// How many words [`queue`](Self::queue) fills.
    fn words(&self) -> usize {
        let of_sorting_metrics: usize = self.sorting_metrics.iter().map(|(_, words)| words).sum();
        1 + self.terms.words()
            + self.queries.as_ref().map_or(0, DeviceQueries::words)
            + of_sorting_metrics
    }

    /// Queues the built-in metrics. Their `words` must be device memory, as kernels add to them with atomics.
    fn queue(&self, stream: &Stream, margins: Margins, mut words: Ptr<i64>) -> Result<()> {
        stream.zero(words, self.words())?;
        let set = self.scored(margins, words.take(1));
        if !set.predictions.is_null() {
            link::apply(stream, self.link, margins, Ptr::NULL, set.predictions)?;
        }
        self.terms.queue(stream, set, words.take(self.terms.words()))?;
        if let Some(queries) = &self.queries {
            queries.queue(stream, set, &self.sorter, words.take(queries.words()))?;
        }
        for (metric, word_count) in &self.sorting_metrics {
            metric.queue(stream, set, &self.sorter, words.take(*word_count))?;
        }
        Ok(())
    }

    /// Makes sense of the `words` that [`queue`](Self::queue) has filled.
    fn read(&self, problem: &Problem<'_>, mut words: &[i64]) -> Result<Measurement> {
        let mut take = |count: usize| words.split_off(..count).expect("there are so many words");
        if let Some(row) = first_row_with_nan(take(1)[0]) {
            return Err(overflowed_score(row));
        }
        let term_sums = exact::read_sums(take(self.terms.words()));
        let query_sums =
            self.queries.as_ref().map(|queries| exact::read_sums(take(queries.words())));
        let on_host = &problem.evaluation.sets[self.index].evaluator.sorting_metrics;
        let metrics = on_host.iter().zip(&self.sorting_metrics);
        let values = Vec::from_iter(
            metrics.map(|(metric, &(_, words))| DeviceSortingMetric::read(metric, take(words))),
        );
        let sorting_values = Some(values).filter(|values| !values.is_empty());
        Ok(Measurement { query_sums, sorting_values, ..Measurement::of_terms(term_sums) })
    }

    fn scored(&self, margins: Margins, first_nan: Ptr<i64>) -> ScoredSet {
        let (predictions, weights) = (self.predictions.ptr(), self.targets.weights());
        ScoredSet {
            margins,
            predictions,
            weights,
            rows: self.rows.ptr(),
            row_count: self.row_count,
            first_nan,
        }
    }
}

/// A [`SortingMetric`] on the device.
enum DeviceSortingMetric {
    Auc(DeviceAuc),
    Ams(DeviceAms),
    Concordance(DeviceConcordance),
    PartialLikelihood { risk_sets: Box<DeviceRiskSets>, _scratch: Buffer<u64> },
}

impl DeviceSortingMetric {
    /// Also returns how many words it fills.
    fn new(
        stream: &Stream,
        metric: &SortingMetric,
        targets: &DeviceTargets,
    ) -> Result<(Self, usize)> {
        Ok(match metric {
            SortingMetric::Auc(auc) => {
                (Self::Auc(DeviceAuc::new(stream, auc, targets)?), DeviceAuc::words(auc))
            }
            SortingMetric::Ams(ams) => {
                (Self::Ams(DeviceAms::new(stream, ams, targets)?), DeviceAms::WORDS)
            }
            SortingMetric::Concordance(index) => {
                (Self::Concordance(DeviceConcordance::new(stream, index)?), WIDE_WORDS)
            }
            SortingMetric::PartialLikelihood(on_host) => {
                let scratch = Buffer::new(stream.gpu(), 2 * on_host.subjects.rows.len())?;
                let risk_sets =
                    DeviceRiskSets::new(stream, on_host, targets.weights(), scratch.ptr())?.into();
                (Self::PartialLikelihood { risk_sets, _scratch: scratch }, ExactSum::WORDS)
            }
        })
    }

    /// How many keys it passes to the [`Sorter`] at once.
    fn sorted_len(&self) -> usize {
        match self {
            Self::Auc(auc) => auc.sorted_len(),
            Self::Ams(ams) => ams.sorted_len(),
            Self::Concordance(_) | Self::PartialLikelihood { .. } => 0,
        }
    }

    fn queue(
        &self,
        stream: &Stream,
        set: ScoredSet,
        sorter: &Sorter,
        words: Ptr<i64>,
    ) -> Result<()> {
        match self {
            Self::Auc(auc) => auc.queue(stream, set, sorter, words),
            Self::Ams(ams) => ams.queue(stream, set, sorter, words),
            Self::Concordance(index) => index.queue(stream, set, words),
            Self::PartialLikelihood { risk_sets, .. } => {
                risk_sets.sum_losses(stream, set.margins.values, words)
            }
        }
    }

    fn read(metric: &SortingMetric, words: &[i64]) -> Result<f64> {
        match metric {
            SortingMetric::Auc(auc) => Ok(DeviceAuc::read(auc, words)),
            SortingMetric::Ams(ams) => DeviceAms::read(ams, words),
            SortingMetric::Concordance(index) => Ok(index.value(exact::read_wide_sum(words))),
            SortingMetric::PartialLikelihood(risk_sets) => {
                risk_sets.mean_loss(&exact::read_sums(words)[0])
            }
        }
    }
}
