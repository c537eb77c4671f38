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
const MIN_ROWS_FOR_BRACKET: usize = 1024;

/// The training rows, once the trees are grown.
pub(crate) struct Residuals<'a> {
    pub blocks: &'a [BlockState],
    pub targets: &'a Targets,
    pub gradients: &'a Gradients,
    /// For each output, no selected row has a smaller rounded hessian.
    pub smallest_hessians: &'a [i64],
}

/// A request, with what this shard knows of its rows.
struct Leaf<'a> {
    request: &'a ResidualRanks,
    rows: usize,
    /// The weight of every row, if all have the same. The hessians then need not be read.
    common_weight: Option<i64>,
}

/// One leaf's rows in one block.
#[derive(Clone, Copy)]
struct LeafInBlock<'a> {
    rows: &'a [u16],
    /// These three are by the block's row.
    labels: &'a [f64],
    margins: &'a [f64],
    gradients: OutputGradients<'a>,
    common_weight: Option<i64>,
}

/// A [`LeafInBlock`], as its bracket divides it.
#[derive(Default)]
struct Sifted {
    weight_below: i64,
    within: Vec<WeightedValue>,
}

impl LeafInBlock<'_> {
    /// `label - margin`, weighted by the row's rounded hessian.
    #[inline(always)]
    fn residual(self, row: u16) -> WeightedValue {
        let row = usize::from(row);
        let weight = self.common_weight.unwrap_or_else(|| self.gradients.at(row).hessian);
        WeightedValue::new(self.labels[row] - self.margins[row], weight)
    }

    /// `rounded` has the whole block's residuals in single precision, so that they fit in the cache. That
    /// may widen the bracket a little, but it changes no order.
    fn sift(self, rounded: &[f32], Bracket { low, high }: Bracket) -> Sifted {
        let (low, high) = (low as f32, high as f32);
        let mut sifted =
            Sifted { weight_below: 0, within: Vec::with_capacity(self.rows.len() / 4) };
        for rows in self.rows.chunks(u64::BITS as usize) {
            // The comparisons are unpredictable, so they only set a bit for each row.
            let (mut are_below, mut are_not_above) = (0u64, 0u64);
            for &row in rows.iter().rev() {
                let residual = rounded[usize::from(row)];
                are_below = 2 * are_below + u64::from(residual < low);
                are_not_above = 2 * are_not_above + u64::from(residual <= high);
            }
            sifted.weight_below += match self.common_weight {
                Some(weight) => weight * i64::from(are_below.count_ones()),
                None => {
                    marked(rows, are_below).map(|row| self.gradients.at(row.into()).hessian).sum()
                }
            };
            sifted
                .within
                .extend(marked(rows, are_not_above & !are_below).map(|row| self.residual(row)));
        }
        sifted
    }
}

/// The `rows` whose bits are set in the `mask`.
#[inline(always)]
fn marked(rows: &[u16], mut mask: u64) -> impl Iterator<Item = u16> {
    (0..mask.count_ones()).map(move |_| {
        let row = rows[mask.trailing_zeros() as usize];
        mask &= mask - 1;
        row
    })
}

impl Residuals<'_> {
    /// Returns the residual at each rank of each request, over all shards.
    pub(crate) fn select(
        &self,
        requests: &[ResidualRanks],
        collective: &dyn Collective,
        thread_pool: &ThreadPool,
    ) -> Result<Vec<f64>> {
        let leaves = Vec::from_iter(requests.iter().map(|request| self.leaf(request)));
        // Sifting starts with a pass over all the rows, which a few large leaves would not repay.
        let sizes = leaves.iter().map(|leaf| leaf.rows);
        let in_large_leaves: usize =
            sizes.clone().filter(|&rows| rows >= MIN_ROWS_FOR_BRACKET).sum();
        let mut found = if collective.size() == 1 && 2 * in_large_leaves > sizes.sum() {
            self.select_in_brackets(&leaves, thread_pool)?
        } else {
            vec![None; leaves.len()]
        };
        let rest = Vec::from_iter((0..leaves.len()).filter(|&index| found[index].is_none()));
        let ranks = Vec::from_iter(rest.iter().map(|&index| requests[index].ranks));
        let all_rows = |index: usize| self.gather(&leaves[rest[index]], 1);
        let residuals = quantiles::select(&ranks, all_rows, collective, thread_pool)?;
        for (index, &pair) in rest.iter().zip(residuals.as_chunks().0) {
            found[*index] = Some(pair);
        }
        Ok(found.into_iter().flatten().flatten().collect())
    }

    /// `None` for a leaf that has no bracket, or whose bracket misses.
    fn select_in_brackets(
        &self,
        leaves: &[Leaf<'_>],
        thread_pool: &ThreadPool,
    ) -> Result<Vec<Option<[f64; 2]>>> {
        let brackets = thread_pool.map(leaves, |leaf| {
            let mut sample = (leaf.rows >= MIN_ROWS_FOR_BRACKET)
                .then(|| self.gather(leaf, Bracket::thinning(leaf.rows)))?;
            Bracket::around(leaf.request.ranks, leaf.request.total_weight, &mut sample)
        })?;
        let by_block =
            thread_pool.map(self.blocks, |block| self.sift_block(block, leaves, &brackets))?;
        thread_pool.map(0..leaves.len(), |index| {
            let parts = by_block.iter().map(|by_leaf| &by_leaf[index]);
            let weight_below = parts.clone().map(|part| part.weight_below).sum();
            let mut within = Vec::from_iter(parts.map(|part| &part.within[..])).concat();
            Bracket::select(leaves[index].request.ranks, weight_below, &mut within)
        })
    }

    /// Compares each of a block's rows with the bracket of its leaf, if that has one.
    fn sift_block(
        &self,
        block: &BlockState,
        leaves: &[Leaf<'_>],
        brackets: &[Option<Bracket>],
    ) -> Vec<Sifted> {
        let (mut rounded, mut rounded_output) = (Vec::new(), None);
        let sift = |(leaf, bracket): (&Leaf<'_>, &Option<Bracket>)| {
            let Some(bracket) = *bracket else { return Sifted::default() };
            let part @ LeafInBlock { labels, margins, gradients, .. } = self.in_block(leaf, block);
            if rounded_output.replace(leaf.request.output) != Some(leaf.request.output) {
                rounded.clear();
                rounded.extend(
                    labels.iter().zip(margins).map(|(label, margin)| (label - margin) as f32),
                );
                if leaf.common_weight.is_none() {
                    prefetch_all(&gradients.values[..labels.len()]);
                }
            }
            part.sift(&rounded, bracket)
        };
        leaves.iter().zip(brackets).map(sift).collect()
    }

    /// About one in `thinning` of a leaf's selected rows. They are taken in a few runs from each block, so
    /// that the samples of all the leaves share their cache lines.
    fn gather(&self, leaf: &Leaf<'_>, thinning: usize) -> Vec<WeightedValue> {
        const RUNS_PER_BLOCK: usize = 4;
        let mut values =
            Vec::with_capacity(leaf.rows / thinning + RUNS_PER_BLOCK * self.blocks.len());
        for part in self.blocks.iter().map(|block| self.in_block(leaf, block)) {
            for rows in part.rows.chunks(part.rows.len().div_ceil(RUNS_PER_BLOCK).max(thinning)) {
                let run = &rows[..rows.len().div_ceil(thinning)];
                values.extend(run.iter().map(|&row| part.residual(row)));
            }
        }
        values
    }

    fn leaf<'r>(&self, request: &'r ResidualRanks) -> Leaf<'r> {
        let rows =
            self.blocks.iter().map(|block| block.partition.selected(request.node).len()).sum();
        let smallest = self.smallest_hessians[request.output];
        let are_equal = smallest.checked_mul(rows as i64) == Some(request.total_weight);
        Leaf { request, rows, common_weight: are_equal.then_some(smallest) }
    }

    fn in_block<'b>(&'b self, leaf: &Leaf<'_>, block: &'b BlockState) -> LeafInBlock<'b> {
        let (&ResidualRanks { node, output, .. }, rows) = (leaf.request, block.margins.rows());
        LeafInBlock {
            rows: block.partition.selected(node),
            gradients: self.gradients.of_output(output).starting_at(rows.start),
            margins: &block.margins.of_output(output)[..rows.len()],
            labels: &self.targets.labels_of(output)[0][rows],
            common_weight: leaf.common_weight,
        }
    }
}
