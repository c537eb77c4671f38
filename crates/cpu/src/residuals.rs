//! Exact weighted quantiles of each leaf's residuals, for losses such as the absolute error.
//!
//! Gathering a leaf's rows from all the blocks costs more than selecting among them, because each row
//! is a cache miss. So a sample gives each large leaf a [`Bracket`], and the rows are sifted block by
//! block. The few leaves that are left over are gathered whole.

use boskage_collective::Collective;
use boskage_math::prefetch_all;
use boskage_runtime::{Result, ThreadPool};
use boskage_train::Targets;
use boskage_train::backend::ResidualRanks;
use boskage_train::sort::quantiles::{self, Bracket, WeightedValue};

use crate::block_state::BlockState;
use crate::gradients::{Gradients, OutputGradients};

/// A smaller leaf's sample would be too large a part of it.
const MIN_ROWS_FOR_BRACKET: usize = 256;

/// The training rows, once the trees are grown.
pub(crate) struct Residuals<'a> {
    pub blocks: &'a [BlockState],
    pub targets: &'a Targets,
    pub gradients: &'a Gradients,
}

/// One output's values, for the rows of one block.
#[derive(Clone, Copy)]
struct BlockResiduals<'a> {
    labels: &'a [f64],
    margins: &'a [f64],
    gradients: OutputGradients<'a>,
}

impl BlockResiduals<'_> {
    /// `label - margin`, weighted by the row's rounded hessian.
    #[inline(always)]
    fn weighted(self, row: u16) -> WeightedValue {
        let row = usize::from(row);
        WeightedValue::new(self.labels[row] - self.margins[row], self.gradients.at(row).hessian)
    }
}

/// What one block holds of one leaf, as its bracket divides it.
#[derive(Default)]
struct Sifted {
    weight_below: i64,
    within: Vec<WeightedValue>,
}

impl Residuals<'_> {
    /// Returns the residual at each rank of each request, over all shards.
    pub(crate) fn select(
        &self,
        requests: &[ResidualRanks],
        collective: &dyn Collective,
        thread_pool: &ThreadPool,
    ) -> Result<Vec<f64>> {
        let mut found = match collective.size() {
            1 => self.select_in_brackets(requests, thread_pool)?,
            _ => vec![None; requests.len()],
        };
        let rest = Vec::from_iter((0..requests.len()).filter(|&index| found[index].is_none()));
        let ranks = Vec::from_iter(rest.iter().map(|&index| requests[index].ranks));
        let all_rows = |index: usize| self.gather(&requests[rest[index]], 1);
        let residuals = quantiles::select(&ranks, all_rows, collective, thread_pool)?;
        for (index, &pair) in rest.iter().zip(residuals.as_chunks().0) {
            found[*index] = Some(pair);
        }
        Ok(found.into_iter().flatten().flatten().collect())
    }

    /// `None` for a leaf that has no bracket, or whose bracket misses.
    fn select_in_brackets(
        &self,
        requests: &[ResidualRanks],
        thread_pool: &ThreadPool,
    ) -> Result<Vec<Option<[f64; 2]>>> {
        if requests.iter().all(|request| self.count_rows(request) < MIN_ROWS_FOR_BRACKET) {
            return Ok(vec![None; requests.len()]);
        }
        let brackets = thread_pool.map(requests, |request| self.bracket(request))?;
        let by_block =
            thread_pool.map(self.blocks, |block| self.sift(block, requests, &brackets))?;
        thread_pool.map(0..requests.len(), |index| {
            let parts = by_block.iter().map(|by_leaf| &by_leaf[index]);
            let weight_below = parts.clone().map(|part| part.weight_below).sum();
            let mut within = Vec::from_iter(parts.map(|part| &part.within[..])).concat();
            Bracket::select(requests[index].ranks, weight_below, &mut within)
        })
    }

    fn bracket(&self, request: &ResidualRanks) -> Option<Bracket> {
        let rows = Some(self.count_rows(request)).filter(|&rows| rows >= MIN_ROWS_FOR_BRACKET)?;
        let mut sample = self.gather(request, Bracket::thinning(rows));
        Bracket::around(request.ranks, request.total_weight, &mut sample)
    }

    /// Compares each of a block's rows with the bracket of its leaf, if that has one.
    ///
    /// It compares in single precision, so that the block's residuals fit in the cache. That may widen a
    /// bracket a little, but it changes no order.
    fn sift(
        &self,
        block: &BlockState,
        requests: &[ResidualRanks],
        brackets: &[Option<Bracket>],
    ) -> Vec<Sifted> {
        let (mut rounded, mut rounded_output) = (Vec::new(), None);
        let sift_leaf = |(request, bracket): (&ResidualRanks, &Option<Bracket>)| {
            let Some(Bracket { low, high }) = *bracket else { return Sifted::default() };
            let residuals = self.of_block(block, request.output);
            let BlockResiduals { labels, margins, gradients } = residuals;
            if rounded_output.replace(request.output) != Some(request.output) {
                rounded.clear();
                rounded.extend(
                    labels.iter().zip(margins).map(|(label, margin)| (label - margin) as f32),
                );
                prefetch_all(&gradients.values[..labels.len()]);
            }
            let (rounded, low, high) = (&rounded[..], low as f32, high as f32);
            let selected = block.partition.selected(request.node);
            let mut sifted =
                Sifted { weight_below: 0, within: Vec::with_capacity(selected.len() / 4) };
            for rows in selected.chunks(u64::BITS as usize) {
                // The comparisons are unpredictable, so no branch and no address depends on them.
                let (mut weight_below, mut are_within) = (0, 0u64);
                for row in rows.iter().rev().map(|&row| usize::from(row)) {
                    let (residual, weight) = (rounded[row], gradients.at(row).hessian);
                    weight_below += weight & -i64::from(residual < low);
                    are_within = 2 * are_within + u64::from((low <= residual) & (residual <= high));
                }
                sifted.weight_below += weight_below;
                sifted.within.extend((0..are_within.count_ones()).map(|_| {
                    let row = rows[are_within.trailing_zeros() as usize];
                    are_within &= are_within - 1;
                    residuals.weighted(row)
                }));
            }
            sifted
        };
        requests.iter().zip(brackets).map(sift_leaf).collect()
    }

    /// About one in `thinning` of a leaf's selected rows. They are taken in a few runs from each block, so
    /// that the samples of all the leaves share their cache lines.
    fn gather(&self, request: &ResidualRanks, thinning: usize) -> Vec<WeightedValue> {
        const RUNS_PER_BLOCK: usize = 4;
        let most_runs = RUNS_PER_BLOCK * self.blocks.len();
        let mut values = Vec::with_capacity(self.count_rows(request) / thinning + most_runs);
        for block in self.blocks {
            let (residuals, rows) =
                (self.of_block(block, request.output), block.partition.selected(request.node));
            for part in rows.chunks(rows.len().div_ceil(RUNS_PER_BLOCK).max(thinning)) {
                values.extend(
                    part[..part.len().div_ceil(thinning)]
                        .iter()
                        .map(|&row| residuals.weighted(row)),
                );
            }
        }
        values
    }

    fn count_rows(&self, request: &ResidualRanks) -> usize {
        self.blocks.iter().map(|block| block.partition.selected(request.node).len()).sum()
    }

    fn of_block<'b>(&'b self, block: &'b BlockState, output: usize) -> BlockResiduals<'b> {
        let rows = block.margins.rows();
        BlockResiduals {
            gradients: self.gradients.of_output(output).starting_at(rows.start),
            margins: &block.margins.of_output(output)[..rows.len()],
            labels: &self.targets.labels_of(output)[0][rows],
        }
    }
}
