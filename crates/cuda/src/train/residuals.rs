//! Exact weighted quantiles of each leaf's residuals, for losses such as the absolute error.
//!
//! This is radix selection, as the trainer's `quantiles::select` does it across shards. Each residual
//! becomes a 64-bit key that sorts as it does. A pass sums the rows' weights for each value of the next
//! eight bits, among the keys that match the bits found so far, and so finds eight more.

use boskage_collective::Collective;
use boskage_math::from_order_key;
use boskage_runtime::Result;
use boskage_train::backend::ResidualRanks;
use boskage_train::sort::quantiles::{DIGIT_BITS, DIGITS};

use super::leaf_rows::{self, LeafRows, OutputRows};
use super::row_span::{BlockAllocator, RowSpan};
use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

/// Enough to repay adding a block's sums to those of its search.
const ROWS_PER_BLOCK: usize = 16 * Grid::THREADS;

shared_structs! {
    /// The search for one rank in one leaf.
    struct RankSearch {
        span: RowSpan,
        data: OutputRows,
        /// The key's leading digits, as far as they are known.
        prefix: u64,
        /// The rank among the keys with that prefix.
        rank: i64,
    }

    /// For each search, sums the weight of each digit at bit `shift` into `digit_weights`.
    struct WeighDigits { searches: Ptr<RankSearch>, digit_weights: Ptr<i64>, count: u32, shift: u32 }

    /// Appends a digit to each prefix, and clears `digit_weights` for the next pass.
    struct ChooseDigits { searches: Ptr<RankSearch>, digit_weights: Ptr<i64> }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ResidualKernels;

impl Program for ResidualKernels {
    fn write_source(self, source: &mut Source) {
        leaf_rows::write_header(source);
        declare_structs(source);
        source.constant("ROWS_PER_BLOCK", ROWS_PER_BLOCK);
        source.constant("DIGITS", DIGITS);
        source.code(include_str!("residuals.cu"));
    }
}

pub(super) struct ResidualSelector {
    searches: Buffer<RankSearch>,
    digit_weights: Buffer<i64>,
}

impl ResidualSelector {
    pub(super) fn new(stream: &Stream) -> Self {
        Self { searches: Buffer::empty(stream.gpu()), digit_weights: Buffer::empty(stream.gpu()) }
    }

    /// Returns the residual at each rank of each request, over all shards.
    pub(super) fn select(
        &mut self,
        stream: &Stream,
        rows: LeafRows<'_>,
        collective: &dyn Collective,
        requests: &[ResidualRanks],
    ) -> Result<Vec<f64>> {
        let mut on_host = Vec::new();
        let mut blocks = BlockAllocator::new(ROWS_PER_BLOCK);
        for &ResidualRanks { node, output, ranks, .. } in requests {
            for rank in ranks {
                let span = blocks.span(rows.selected(node));
                on_host.push(RankSearch { span, data: rows.of_output(output), prefix: 0, rank });
            }
        }
        let count = on_host.len();
        let searches = self.searches.refill(stream, &on_host)?;
        let digit_weights = self.digit_weights.refill(stream, &vec![0; count * DIGITS])?;
        for shift in (0..u64::BITS).step_by(DIGIT_BITS as usize).rev() {
            let weigh = WeighDigits { searches, digit_weights, count: count as u32, shift };
            stream.launch(ResidualKernels, blocks.grid(), weigh)?;
            stream.all_reduce_sum(collective, digit_weights, count * DIGITS)?;
            stream.launch(
                ResidualKernels,
                Grid::of_blocks(count),
                ChooseDigits { searches, digit_weights },
            )?;
        }
        stream.read_into(searches, &mut on_host)?;
        Ok(on_host.iter().map(|search| from_order_key(search.prefix)).collect())
    }
}
