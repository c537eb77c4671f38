//! Exact weighted quantiles of each leaf's residuals, for losses such as the absolute error.
//!
//! This is radix selection, as the trainer's `quantiles::select` does it across shards. Each residual
//! becomes a 64-bit key that sorts as it does. A pass sums the rows' weights for each value of the next
//! eight bits, among the keys that match the bits found so far, and so finds eight more.
//!
//! After two passes few keys match. The next pass copies those, and the rest read only the copies.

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
const ROWS_PER_BLOCK: usize = 8 * Grid::THREADS;
/// The first pass that tries to copy the matching keys. Until then, they agree in little but their exponent.
const FIRST_COPYING_PASS: u32 = 2;
/// There is room to copy one in this many of a leaf's keys.
const ROWS_PER_CANDIDATE: usize = 32;

shared_structs! {
    struct Candidate { key: u64, weight: i64 }

    /// The search for one rank.
    struct RankSearch {
        /// The key's leading digits, as far as they are known.
        prefix: u64,
        /// The rank among the keys with that prefix.
        rank: i64,
    }

    /// The searches for both of a leaf's ranks, which share their passes.
    struct LeafSearch {
        span: RowSpan,
        data: OutputRows,
        lower: RankSearch,
        upper: RankSearch,
        candidates: Ptr<Candidate>,
        capacity: u32,
        /// It exceeds `capacity` if the keys did not fit.
        candidate_count: u32,
        /// Whether all the matching keys are among the candidates.
        has_candidates: u32,
    }

    /// For each leaf and rank, sums the weight of each digit at bit `shift` into `digit_weights`. While both
    /// ranks have the same prefix, they share the lower one's sums.
    struct WeighDigits { searches: Ptr<LeafSearch>, digit_weights: Ptr<i64>, count: u32, shift: u32, copies: u32 }

    /// Appends a digit to each prefix, and clears `digit_weights` for the next pass.
    struct ChooseDigits { searches: Ptr<LeafSearch>, digit_weights: Ptr<i64>, has_copied: u32 }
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
    searches: Buffer<LeafSearch>,
    candidates: Buffer<Candidate>,
    digit_weights: Buffer<i64>,
}

impl ResidualSelector {
    pub(super) fn new(stream: &Stream) -> Self {
        let gpu = stream.gpu();
        Self {
            searches: Buffer::empty(gpu),
            candidates: Buffer::empty(gpu),
            digit_weights: Buffer::empty(gpu),
        }
    }

    /// Returns the residual at each rank of each request, over all shards.
    pub(super) fn select(
        &mut self,
        stream: &Stream,
        rows: LeafRows<'_>,
        collective: &dyn Collective,
        requests: &[ResidualRanks],
    ) -> Result<Vec<f64>> {
        let capacity_of =
            |request: &ResidualRanks| rows.selected(request.node).len / ROWS_PER_CANDIDATE + 2;
        let mut next_candidates =
            self.candidates.reserve(requests.iter().map(capacity_of).sum())?;
        let mut blocks = BlockAllocator::new(ROWS_PER_BLOCK);
        let mut on_host = Vec::from_iter(requests.iter().map(|request| {
            let [lower, upper] = request.ranks.map(|rank| RankSearch { prefix: 0, rank });
            LeafSearch {
                span: blocks.span(rows.selected(request.node)),
                data: rows.of_output(request.output),
                lower,
                upper,
                candidates: next_candidates.take(capacity_of(request)),
                capacity: capacity_of(request) as u32,
                candidate_count: 0,
                has_candidates: 0,
            }
        }));
        let (count, weight_count) = (on_host.len(), on_host.len() * 2 * DIGITS);
        let searches = self.searches.refill(stream, &on_host)?;
        let digit_weights = self.digit_weights.reserve(weight_count)?;
        stream.zero(digit_weights, weight_count)?;
        for pass in 0..u64::BITS / DIGIT_BITS {
            let (shift, copies) =
                (u64::BITS - (pass + 1) * DIGIT_BITS, u32::from(pass >= FIRST_COPYING_PASS));
            let weigh = WeighDigits { searches, digit_weights, count: count as u32, shift, copies };
            stream.launch(ResidualKernels, blocks.grid(), weigh)?;
            stream.all_reduce_sum(collective, digit_weights, weight_count)?;
            let choose = ChooseDigits { searches, digit_weights, has_copied: copies };
            stream.launch(ResidualKernels, Grid::of_blocks(count), choose)?;
        }
        stream.read_into(searches, &mut on_host)?;
        let keys = on_host.iter().flat_map(|search| [search.lower.prefix, search.upper.prefix]);
        Ok(keys.map(from_order_key).collect())
    }
}
