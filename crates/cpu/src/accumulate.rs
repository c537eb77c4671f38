//! Builds a node's histogram for one tile, in cells as narrow as its rows allow.

use boskage_math::{Simd, prefetch};
use boskage_train::backend::NodeId;
use boskage_train::binning::ColumnSet;

use crate::Block;
use crate::batch::{BATCH_ROWS, Batch, Origin, Run};
use crate::bin_matrix::{BinMatrix, TileCells};
use crate::gradients::Gradients;
use crate::histogram::{Histogram, Load, Plane, unpack};
use crate::layout::{Content, Tile};
use crate::passes::{self, Next, Pass};
use crate::pool::Pool;

/// What a tree's histograms are built from.
pub(crate) struct Plan {
    /// The first of its outputs.
    pub output: usize,
    /// For each tile; `None` if the tree may use none of its columns.
    pub passes: Vec<Option<Vec<Pass>>>,
}

impl Plan {
    pub(crate) fn new(bin_matrix: &BinMatrix, output: usize, columns: Option<&ColumnSet>) -> Self {
        let allows = |id| columns.is_none_or(|columns| columns.contains(id));
        let of_tile = |tile: &Tile| {
            let mut members = tile.groups.iter().flat_map(|group| group.members());
            members.any(|member| allows(member.id)).then(|| {
                passes::plan(tile, |field| match field.content {
                    Content::Bundle(index) => bin_matrix.columns.bundles[index]
                        .members
                        .iter()
                        .any(|member| allows(member.0)),
                    Content::Words(index) => allows(bin_matrix.columns.words[index].0),
                    Content::LeftOut(id) => allows(id),
                })
            })
        };
        Self { output, passes: bin_matrix.tiles.iter().map(of_tile).collect() }
    }
}

pub(crate) struct Shard<'a> {
    pub bin_matrix: &'a BinMatrix,
    pub blocks: &'a [Block],
    pub gradients: &'a Gradients,
    pub plans: &'a [Plan],
    /// Each node's index among the `plans`.
    pub trees: &'a [usize],
    pub simd: Simd,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quantity {
    /// Of this output, among those of the node's tree.
    Gradients(usize),
    /// Row counts, in the place of hessians.
    Counts,
}

/// One histogram to build.
#[derive(Clone, Copy)]
pub(crate) struct Order {
    pub node: NodeId,
    pub tile: usize,
    pub quantity: Quantity,
}

#[derive(Default)]
pub(crate) struct Scratch {
    batches: [Batch; 2],
    /// Gradients and hessians apart.
    halves: [Vec<i64>; 2],
}

impl Shard<'_> {
    pub(crate) fn plan(&self, node: NodeId) -> &Plan {
        &self.plans[self.trees[node.0]]
    }

    /// From the node's rows in the `blocks`.
    #[inline(always)]
    pub(crate) fn build(
        &self,
        Order { node, tile: index, quantity }: Order,
        blocks: impl Iterator<Item = usize>,
        pool: &Pool,
        Scratch { batches: [batch, next], halves }: &mut Scratch,
    ) -> Histogram {
        let (plan, tile) = (self.plan(node), &self.bin_matrix.tiles[index]);
        let rounded = self.gradients.of(match quantity {
            Quantity::Gradients(k) => plan.output + k,
            Quantity::Counts => plan.output,
        });
        let is_wide = quantity != Quantity::Counts && !rounded.wide_hessians.is_empty();
        let passes = plan.passes[index].as_deref().unwrap_or_default();
        let adder =
            Adder { shard: self, tile, bin_matrix: &self.bin_matrix.by_tile[index], passes, pool };
        let values = &rounded.values[..self.bin_matrix.blocks.rows];
        let origin = match adder.bin_matrix {
            TileCells::Dense(words) => Origin { words, row_words: tile.row_words(), values },
            _ => Origin { words: &[], row_words: 0, values },
        };
        let mut runs = blocks.map(|block| Run {
            first_row: block * self.bin_matrix.blocks.length,
            rows: self.blocks[block].row_partition.selected(node),
        });
        let (mut packed, mut load) = (pool.take(), Load::default());
        let (mut overflow, mut run) = (None, Run::default());

        next.choose(&mut run, &mut runs, origin);
        while !next.rows().is_empty() {
            next.copy(&origin, BATCH_ROWS);
            std::mem::swap(batch, next);
            next.choose(&mut run, &mut runs, origin);
            let next = &mut Next { batch: next, origin };
            let values = match quantity {
                Quantity::Gradients(_) => batch.values(),
                Quantity::Counts => &[1; BATCH_ROWS][..batch.rows().len()],
            };

            let more = if is_wide { Load::UNKNOWN } else { Load::of(values) };
            if !more.fits_packed() {
                halves.iter_mut().for_each(Vec::clear);
                if is_wide {
                    halves[0].extend(values);
                    halves[1]
                        .extend(batch.rows().iter().map(|&at| rounded.wide_hessians[at as usize]));
                } else {
                    halves[0].extend(values.iter().map(|&value| unpack(value).gradient));
                    halves[1].extend(values.iter().map(|&value| unpack(value).hessian));
                }
                let wide =
                    overflow.unwrap_or_else(|| Histogram::packed(pool.take(), Load::default()));
                overflow = Some(wide.widened(more, pool, |half, plane| {
                    adder.add((batch, &halves[half]), plane, next);
                }));
                continue;
            }
            if !(load + more).fits_packed() {
                let full = Histogram::packed(std::mem::replace(&mut packed, pool.take()), load);
                (overflow, load) = (Some(full.joined(overflow, pool)), Load::default());
            }
            adder.add((batch, values), &mut packed, next);
            load = load + more;
        }
        let mut histogram = Histogram::packed(packed, load).joined(overflow, pool);
        histogram.spread(&tile.spreads);
        histogram
    }
}

/// Adds batches of rows to planes of one tile.
struct Adder<'a> {
    shard: &'a Shard<'a>,
    tile: &'a Tile,
    bin_matrix: &'a TileCells,
    passes: &'a [Pass],
    pool: &'a Pool,
}

impl Adder<'_> {
    #[inline(never)]
    fn add(&self, (batch, values): (&Batch, &[i64]), plane: &mut Plane, next: &mut Next<'_>) {
        let (bin_matrix, tracked) = (self.shard.bin_matrix, self.pool.tracks_touches());
        match (self.bin_matrix, self.tile.fields[0].content) {
            (TileCells::Dense(_), _) => {
                let how = (self.shard.simd, self.tile.storage, self.passes);
                passes::add(how, (batch, values), &mut plane.lines, next);
            }
            (TileCells::Sparse(lists), _) => {
                const TOGETHER: usize = 64;
                let length = bin_matrix.blocks.length as u32;
                for (rows, values) in batch.rows().chunks(TOGETHER).zip(values.chunks(TOGETHER)) {
                    // Looked up first, so that the rows' entries are all on their way at once.
                    let mut entries = [&[][..]; TOGETHER];
                    for (entries, &row) in entries.iter_mut().zip(rows) {
                        *entries = lists[(row / length) as usize].get((row % length) as usize);
                        prefetch(entries.as_ptr().addr());
                    }
                    for (entries, &value) in entries.iter().zip(values) {
                        entries.iter().for_each(|&at| plane.add_to(at as usize, value, tracked));
                    }
                }
            }
            (TileCells::Lone, Content::Words(index)) => {
                let bins = &bin_matrix.columns.words[index].1;
                for (&row, &value) in batch.rows().iter().zip(values) {
                    plane.add_to(bins[row as usize].into(), value, tracked);
                }
            }
            (TileCells::Lone, _) => unreachable!("a lone column is stored in words"),
        }
    }
}
