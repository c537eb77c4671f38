//! Finds ranks among the residuals of nodes' rows, digit by digit as `quantiles::select` does.

use boskage_collective::Collective;
use boskage_math::from_order_key;
use boskage_runtime::Result;
use boskage_train::backend::ResidualRanks;
use boskage_train::sort::quantiles::{DIGIT_BITS, DIGITS};

use super::gradients::{Gradients, Rounded};
use super::row_partition::{Blocks, RowPartition, Span};
use crate::driver::{Buffer, Grid, Stream};
use crate::forest::Margins;
use crate::program::Program;
use crate::repr::{Ptr, shared_structs};

/// Enough to repay adding a block's tally to its search's.
pub(crate) const ROWS_PER_BLOCK: usize = 16 * Grid::THREADS;

shared_structs! {
    /// The search for one rank: the digits that are settled, and the rank among the keys with those.
    struct RankSearch {
        span: Span,
        labels: Ptr<f64>,
        margins: Ptr<f64>,
        rounded: Rounded,
        prefix: u64,
        rank: i64,
    }

    /// Each search has a tally, with the weight of each digit at `shift`.
    struct TallyDigits { searches: Ptr<RankSearch>, tallies: Ptr<i64>, count: u32, shift: u32 }

    /// Also clears the tallies.
    struct SettleDigits { searches: Ptr<RankSearch>, tallies: Ptr<i64>, count: u32 }
}

pub(crate) struct Residuals {
    searches: Buffer<RankSearch>,
    tallies: Buffer<i64>,
}

impl Residuals {
    pub(crate) fn new(stream: &Stream) -> Self {
        Self { searches: Buffer::empty(stream.gpu()), tallies: Buffer::empty(stream.gpu()) }
    }

    pub(crate) fn find(
        &mut self,
        stream: &Stream,
        (row_partition, gradients, margins): (&RowPartition, &Gradients, Margins),
        collective: &dyn Collective,
        requests: &[ResidualRanks],
    ) -> Result<Vec<f64>> {
        let (mut all, mut blocks) = (Vec::new(), Blocks::default());
        for &ResidualRanks { node, output, ref ranks } in requests {
            let (_, rows, count) = row_partition.selected(node);
            all.extend(ranks.iter().map(|&rank| RankSearch {
                span: blocks.span(rows, count, ROWS_PER_BLOCK),
                labels: gradients.targets.of(output).first,
                margins: margins.of_output(output),
                rounded: gradients.rounded(output),
                prefix: 0,
                rank,
            }));
        }
        let (searches, count) = (self.searches.refill(stream, &all)?, all.len() as u32);
        let tallies = self.tallies.refill(stream, &vec![0; all.len() * DIGITS])?;
        for shift in (0..u64::BITS).step_by(DIGIT_BITS as usize).rev() {
            stream.launch(
                Program::Leaves,
                Grid::of_blocks(blocks.0),
                TallyDigits { searches, tallies, count, shift },
            )?;
            stream.sum_across(collective, tallies, all.len() * DIGITS)?;
            stream.launch(
                Program::Leaves,
                Grid::of_blocks(all.len()),
                SettleDigits { searches, tallies, count },
            )?;
        }
        stream.read_into(searches, &mut all)?;
        Ok(all.iter().map(|search| from_order_key(search.prefix)).collect())
    }
}
