//! Learning to rank. A row's gradient depends on the other rows of its query.
//!
//! `lambdamart` and `xendcg` each compute the gradients of one query. [`Ranking`] chooses the rows that
//! take part, and divides the queries among the threads.

mod lambdamart;
pub mod pair;
mod position_bias;
pub(crate) mod relevance;
mod settings;
pub(super) mod specs;
pub mod xendcg;

use std::sync::Mutex;

use boskage_math::{RandomKey, Simd};
use boskage_runtime::{PerThread, Result, ThreadPool, ensure};

pub use self::lambdamart::Pairs;
use self::lambdamart::QueryLambdas;
pub(crate) use self::position_bias::{PositionBias, Positions};
pub(crate) use self::relevance::MAX_EXPONENTIAL_RELEVANCE;
pub use self::relevance::RelevanceGain;
pub use self::settings::{RankLoss, RankSettings};
use crate::dataset::Queries;
use crate::sort::Shard;

/// A ranking loss, prepared for one shard's labels.
pub struct Ranking {
    /// The queries that can have gradients, without their rows of weight 0.
    pub queries: Queries,
    /// For each row of those queries, query after query.
    pub gains: Vec<f64>,
    /// In the same order. The buffer is kept between rounds, because fresh memory is slow to touch.
    derivatives: Mutex<Vec<(f64, f64)>>,
    /// For each row of the shard, its index in that order, or `u32::MAX` if it takes no part.
    index_by_row: Vec<u32>,
    pub algorithm: Algorithm,
    /// Tests change it, to compare the instruction sets.
    pub(crate) simd: Simd,
}

pub enum Algorithm {
    LambdaMart(Pairs),
    /// A row's noise is drawn by its number in the whole table, so that sharding cannot change it.
    XeNdcg {
        row_numbers: Vec<u64>,
    },
}

/// Memory that a thread reuses from one query to the next.
#[derive(Default)]
struct Scratch {
    margins: Vec<f64>,
    targets: Vec<f64>,
    lambdamart: lambdamart::Scratch,
    xendcg: Vec<f64>,
}

impl Ranking {
    pub fn new(
        settings: RankSettings,
        all_queries: &Queries,
        labels: &[f64],
        shard: Shard,
    ) -> Result<Self> {
        let mut algorithm = match settings.lambda_weight() {
            Some(weight) => {
                Algorithm::LambdaMart(Pairs::new(weight, settings, all_queries.longest()))
            }
            None => {
                let row_numbers = shard.context.row_numbers.of(0..labels.len()).collect();
                Algorithm::XeNdcg { row_numbers }
            }
        };

        let prepare = |query| {
            let mut rows = all_queries.rows(query).to_vec();
            rows.retain(|&row| shard.has_weight(row as usize));
            let mut gains = Vec::from_iter(rows.iter().map(|&row| labels[row as usize]));
            settings.labels_to_gains(&mut gains);
            let has_order = gains.iter().any(|&gain| gain != gains[0]);
            let scale = match &algorithm {
                Algorithm::LambdaMart(pairs) if has_order => Some(pairs.scale_query(&mut gains)),
                // Rows of equal relevance have no pairs, but a softmax still draws their margins together.
                Algorithm::XeNdcg { .. } if rows.len() > 1 => None,
                _ => return None,
            };
            Some((rows, gains, scale, has_order))
        };
        let by_batch = shard
            .thread_pool
            .map(all_queries.batches(), |batch| Vec::from_iter(batch.filter_map(prepare)))?;

        let (mut queries, mut gains) = (Queries::new(&[]), Vec::with_capacity(labels.len()));
        let mut queries_with_order = 0;
        for (rows, query_gains, scale, has_order) in by_batch.into_iter().flatten() {
            queries.push(&rows);
            gains.extend(query_gains);
            queries_with_order += u64::from(has_order);
            if let Algorithm::LambdaMart(pairs) = &mut algorithm {
                pairs.scales.extend(scale);
            }
        }
        ensure!(
            shard.context.collective.total(queries_with_order)? > 0,
            Data,
            "no query has rows of different relevance, so there is no order to learn; give the \
             rows that compete the same group"
        );

        let mut index_by_row = vec![u32::MAX; labels.len()];
        for (index, &row) in (0..).zip(&queries.rows) {
            index_by_row[row as usize] = index;
        }
        let (derivatives, simd) = (Mutex::default(), Simd::best());
        Ok(Self { queries, gains, derivatives, index_by_row, algorithm, simd })
    }

    /// Fills in each row's gradient and hessian, before its weight is applied. `key` is this round's.
    pub fn derivatives(
        &self,
        margins: &[f64],
        key: RandomKey,
        shard: Shard,
        gradients: &mut [f64],
        hessians: &mut [f64],
    ) -> Result<()> {
        let mut derivatives = self.derivatives.lock().unwrap();
        derivatives.resize(self.gains.len(), (0.0, 0.0));
        let mut unassigned = &mut derivatives[..];
        let batches = self.queries.batches().map(|batch| {
            let rows = self.queries.span(batch.clone()).len();
            (batch, unassigned.split_off_mut(..rows).unwrap_or_default())
        });

        let scratch = PerThread::<Scratch>::new(shard.thread_pool);
        shard.thread_pool.try_map(batches, |(batch, mut unfilled)| {
            let scratch = &mut *scratch.local();
            for query in batch {
                let rows = self.queries.rows(query);
                scratch.margins.clear();
                scratch.margins.extend(rows.iter().map(|&row| margins[row as usize]));
                let derivatives = unfilled.split_off_mut(..rows.len()).unwrap_or_default();
                self.query_derivatives(query, key, shard.thread_pool, scratch, derivatives)?;
            }
            Ok(())
        })?;
        shard.scatter(&derivatives, &self.index_by_row, gradients, hessians)
    }

    /// The query's margins are in `scratch`.
    fn query_derivatives(
        &self,
        query: usize,
        key: RandomKey,
        thread_pool: &ThreadPool,
        scratch: &mut Scratch,
        derivatives: &mut [(f64, f64)],
    ) -> Result<()> {
        let Scratch { margins, targets, .. } = scratch;
        let gains = &self.gains[self.queries.span(query..query + 1)];
        match &self.algorithm {
            Algorithm::LambdaMart(pairs) => self.simd.run(QueryLambdas {
                pairs,
                query,
                margins,
                gains,
                derivatives,
                scratch: &mut scratch.lambdamart,
                thread_pool,
            }),
            Algorithm::XeNdcg { row_numbers } => {
                // The noise lies in (0, 1], so every target is positive.
                let noise = |row: u32| 1.0 - key.fraction(row_numbers[row as usize]);
                let rows = self.queries.rows(query);
                targets.clear();
                targets.extend(gains.iter().zip(rows).map(|(gain, &row)| gain + noise(row)));
                self.simd.inline(
                    #[inline(always)]
                    || {
                        xendcg::compute_gradients(
                            margins,
                            targets,
                            derivatives,
                            &mut scratch.xendcg,
                        )
                    },
                );
                Ok(())
            }
        }
    }
}
