//! The [metrics of the order within each query](boskage_train::metric::ranking), such as NDCG.
//!
//! The queries are sorted once for all the metrics. A thread then walks the top ranks of each query, because
//! its sum is rounded, and so must be added in order.

use boskage_math::ExactSum;
use boskage_math::trace::{Symbol, device_function};
use boskage_runtime::Result;
use boskage_train::metric::ranking::{QueryMetric, QueryMetrics, RankingMetric, Tie};

use super::ScoredSet;
use crate::driver::{Buffer, Program, Stream};
use crate::repr::{Ptr, Repr, impl_repr, shared_structs};
use crate::source::{Source, struct_symbols};
use crate::train::sort::merge_sort::Sorter;
use crate::train::sort::ordered_pairs::{PairCounter, PairCounts, WeightedStop};
use crate::train::sort::segments::{self, SegmentTable, Segments};
use crate::train::sums::exact;

impl_repr! { Tie { first_rank, rows, total_gain, gain_above } }

shared_structs! {
    /// What turns each query's sum into its value, and those into one weighted `sum`.
    struct QueryMeans { weights: Ptr<f64>, divisors: Ptr<f64>, value_without_relevant: f64, sum: Ptr<i64> }

    /// Puts the gains in the order of the ranks. If `gains` is null, a gain is 1 for a positive label.
    struct RankGains {
        positions: Ptr<u32>,
        len: u32,
        gains: Ptr<f64>,
        rows: Ptr<u32>,
        labels: Ptr<f64>,
        ranked_gains: Ptr<f64>,
    }

    /// A rank's gain is multiplied by its discount, by its precision, or else by 1.
    struct SumTopRanks {
        queries: Segments,
        keys: Ptr<u64>,
        ranked_gains: Ptr<f64>,
        discounts: Ptr<f64>,
        uses_precision: u32,
        cutoff: u32,
        means: QueryMeans,
    }

    struct SumQueryPairs { counts: PairCounts, means: QueryMeans }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct QueryKernels;

impl Program for QueryKernels {
    fn write_source(self, source: &mut Source) {
        segments::write_header(source);
        exact::write_header(source);
        declare_structs(source);
        <Tie as Repr>::declare(source);
        source.code(&device_function("double precision_at(Tie tie, double rank)", || {
            let tie = struct_symbols!("tie", Tie { first_rank, rows, total_gain, gain_above });
            [("return", tie.precision_at(Symbol::read("rank")))]
        }));
        source.code(include_str!("queries.cu"));
    }
}

/// [`QueryMetrics`] on the device.
pub(super) struct DeviceQueries {
    metrics: Vec<RankingMetric>,
    table: SegmentTable,
    rows: Buffer<u32>,
    labels: Ptr<f64>,
    weights: Buffer<f64>,
    /// Metric after metric.
    divisors: Buffer<f64>,
    ndcg_gains: Buffer<f64>,
    discounts: Buffer<f64>,
    /// For AUC.
    counter: PairCounter,
}

impl DeviceQueries {
    pub(super) fn new(stream: &Stream, on_host: &QueryMetrics, labels: Ptr<f64>) -> Result<Self> {
        let (mut stops, mut stop_starts) = (Vec::new(), vec![0]);
        for (query, own_stops) in on_host.stops.iter().enumerate() {
            stops.extend(own_stops.iter().map(|stop| WeightedStop {
                weight: 1,
                row: on_host.queries.rows(query)[stop.subject as usize],
                is_failure: stop.is_failure.into(),
            }));
            stop_starts.push(stops.len() as u32);
        }
        Ok(Self {
            metrics: on_host.metrics.clone(),
            table: SegmentTable::new(stream, &on_host.queries.starts)?,
            rows: Buffer::from_slice(stream, &on_host.queries.rows)?,
            labels,
            weights: Buffer::from_slice(stream, &on_host.weights)?,
            divisors: Buffer::from_slice(stream, &on_host.divisors.concat())?,
            ndcg_gains: Buffer::from_slice(stream, &on_host.ndcg_gains)?,
            discounts: Buffer::from_slice(stream, &on_host.discounts)?,
            counter: PairCounter::new(stream, &stops, &stop_starts)?,
        })
    }

    pub(super) fn sorted_len(&self) -> usize {
        self.table.positions()
    }

    pub(super) fn words(&self) -> usize {
        self.metrics.len() * ExactSum::WORDS
    }

    /// Queues each metric's sum of `weight × value` over the queries.
    pub(super) fn queue(
        &self,
        stream: &Stream,
        set: ScoredSet,
        sorter: &Sorter,
        mut words: Ptr<i64>,
    ) -> Result<()> {
        let (queries, rows, margins) = (self.table.segments, self.rows.ptr(), set.margins.values);
        let by_query = exact::grid(stream, queries.count as usize, 1);
        let sorted = sorter.sort_rows(stream, &self.table, rows, margins, set.first_nan)?;
        let mut next_divisors = self.divisors.ptr();
        for &RankingMetric { kind, cutoff, value_without_relevant } in &self.metrics {
            let (divisors, sum) =
                (next_divisors.take(queries.count as usize), words.take(ExactSum::WORDS));
            let means =
                QueryMeans { weights: self.weights.ptr(), divisors, value_without_relevant, sum };
            if kind == QueryMetric::Auc {
                let counts = self.counter.count(stream, margins, 1.0, Ptr::NULL)?;
                stream.launch(QueryKernels, by_query, SumQueryPairs { counts, means })?;
                continue;
            }
            let (gains, discounts) = match kind {
                QueryMetric::Ndcg => (self.ndcg_gains.ptr(), self.discounts.ptr()),
                _ => (Ptr::NULL, Ptr::NULL),
            };
            let (positions, ranked_gains) = (sorted.order.positions, sorted.spare.cast());
            let rank = RankGains {
                positions,
                len: queries.len,
                gains,
                rows,
                labels: self.labels,
                ranked_gains,
            };
            stream.launch(QueryKernels, self.table.grid(), rank)?;
            let sum = SumTopRanks {
                queries,
                keys: sorted.order.keys,
                ranked_gains,
                discounts,
                uses_precision: u32::from(kind == QueryMetric::Map),
                cutoff: cutoff.unwrap_or(usize::MAX).min(self.table.longest) as u32,
                means,
            };
            stream.launch(QueryKernels, by_query, sum)?;
        }
        Ok(())
    }
}
