//! Adds a node's rows to a histogram. Most of a fit's time is spent here.

use std::ops::Range;

use boskage_math::{Simd, prefetch};
use bytemuck::Pod;

use super::Block;
use super::batch::{BATCH_ROWS, Batches, LIST_STRIDE, Run, gather_groups};
use super::cells::{Cells, ColumnCells, TileCells};
use super::histogram::{Histogram, LANES, Line, Load, Plane, Pool, unpack};
use super::layout::{Storage, Tile};
use crate::backend::NodeId;
use crate::binning::{BYTE_BINS, Bin};
use crate::fixed_point::Scale;

/// What histograms are built from.
pub(super) struct Shard<'a> {
    pub cells: &'a Cells,
    pub blocks: &'a [Block],
    pub scales: &'a [Scale],
    pub outputs: &'a [usize],
    pub simd: Simd,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quantity {
    /// Of this output, among those of the node's tree.
    Sums(usize),
    /// Row counts, in the place of hessians.
    Counts,
}

/// One histogram to build: that of a node's rows in some blocks, for one tile.
pub(super) struct Order {
    pub node: NodeId,
    pub tile: usize,
    pub blocks: Range<usize>,
    pub quantity: Quantity,
}

#[derive(Default)]
pub(super) struct Scratch {
    values: Vec<i64>,
    wide_hessians: Vec<i64>,
    /// A list of the batch's bins for each group.
    bins: Vec<Line>,
    /// What the next batch will read.
    ahead: Vec<usize>,
}

impl Shard<'_> {
    #[inline(always)]
    pub(super) fn build(&self, order: &Order, pool: &Pool, scratch: &mut Scratch) -> Histogram {
        let first = self.outputs[order.node.0];
        let (output, is_wide) = match order.quantity {
            Quantity::Sums(k) => (first + k, self.scales[first + k].wide),
            Quantity::Counts => (first, false),
        };
        let adder = Adder {
            shard: self,
            index: order.tile,
            tile: &self.cells.tiles[order.tile],
            pool,
            output,
        };
        let (mut packed, mut load) = (pool.take(), Load::default());
        let mut overflow: Option<Histogram> = None;

        let mut batches = Batches::new(self.blocks, order.node, order.blocks.clone());
        let (mut runs, mut next_runs) = (Vec::new(), Vec::new());
        batches.next_into(&mut next_runs);
        while !next_runs.is_empty() {
            std::mem::swap(&mut runs, &mut next_runs);
            batches.next_into(&mut next_runs);
            adder.gather(&runs, is_wide, scratch);
            adder.look_ahead(&next_runs, &mut scratch.ahead);
            let Scratch { values, wide_hessians, bins, ahead } = scratch;
            if order.quantity == Quantity::Counts {
                values.fill(1);
            }

            let Some(batch_load) =
                Some(load_of(values)).filter(|load| !is_wide && load.fits_packed())
            else {
                if !is_wide {
                    wide_hessians.extend(values.iter().map(|&value| unpack(value).hessian));
                    values.iter_mut().for_each(|value| *value = unpack(*value).gradient);
                }
                let planes = overflow.map(|histogram| histogram.into_wide(pool));
                let [mut gradients, mut hessians] =
                    planes.unwrap_or_else(|| [pool.take(), pool.take()]);
                adder.add(&runs, bins, values, ahead, &mut gradients);
                adder.add(&runs, bins, wide_hessians, &[], &mut hessians);
                overflow = Some(Histogram::Wide { gradients, hessians });
                continue;
            };
            if !(load + batch_load).fits_packed() {
                let full = Histogram::Packed(std::mem::replace(&mut packed, pool.take()), load);
                (overflow, load) = (Some(join(overflow, full, pool)), Load::default());
            }
            adder.add(&runs, bins, values, ahead, &mut packed);
            load = load + batch_load;
        }
        join(overflow, Histogram::Packed(packed, load), pool)
    }
}

#[inline(always)]
pub(super) fn join(earlier: Option<Histogram>, more: Histogram, pool: &Pool) -> Histogram {
    match earlier {
        Some(earlier) => earlier.merged(more, pool),
        None => more,
    }
}

#[inline(always)]
fn load_of(packed: &[i64]) -> Load {
    let mut load = Load::default();
    for &value in packed {
        load.0 += u64::from(((value >> 32) as i32).unsigned_abs());
        load.1 += u64::from(value as u32);
    }
    load
}

/// Adds batches of rows to planes of one tile.
struct Adder<'a> {
    shard: &'a Shard<'a>,
    index: usize,
    tile: &'a Tile,
    pool: &'a Pool,
    output: usize,
}

impl Adder<'_> {
    #[inline(always)]
    fn cells(&self, run: &Run<'_>) -> &TileCells {
        &self.shard.cells.blocks[run.block].tiles[self.index]
    }

    #[inline(always)]
    fn gather(&self, runs: &[Run<'_>], is_wide: bool, scratch: &mut Scratch) {
        let Scratch { values, wide_hessians, bins, .. } = scratch;
        values.clear();
        wide_hessians.clear();
        bins.resize(LIST_STRIDE, Line([0; LANES]));
        let groups = self.tile.groups().len();
        for run in runs {
            if let TileCells::Dense(lines) = self.cells(run) {
                match self.tile.storage {
                    Storage::Bytes => gather_groups::<[u8; LANES]>(
                        view(lines),
                        groups,
                        run.rows,
                        values.len(),
                        view_mut(bins),
                    ),
                    _ => gather_groups::<[Bin; LANES]>(
                        view(lines),
                        groups,
                        run.rows,
                        values.len(),
                        view_mut(bins),
                    ),
                }
            }
            let rounded = self.shard.blocks[run.block].gradients.of(self.output);
            let source = &rounded.values[..];
            values.extend(run.rows.iter().map(|&row| source[usize::from(row)]));
            if is_wide {
                wide_hessians
                    .extend(run.rows.iter().map(|&row| rounded.wide_hessians[usize::from(row)]));
            }
        }
    }

    #[inline(always)]
    fn look_ahead(&self, runs: &[Run<'_>], addresses: &mut Vec<usize>) {
        addresses.clear();
        let row_bytes = self.tile.row_bytes();
        for run in runs.iter().filter(|run| run.is_scattered()) {
            let TileCells::Dense(lines) = self.cells(run) else { return };
            run.addresses(lines, row_bytes, 0, addresses);
            if !row_bytes.is_power_of_two() {
                run.addresses(lines, row_bytes, row_bytes - 1, addresses);
            }
            let values = &self.shard.blocks[run.block].gradients.of(self.output).values;
            run.addresses(values, size_of::<i64>(), 0, addresses);
        }
    }

    #[inline(never)]
    fn add(
        &self,
        runs: &[Run<'_>],
        bins: &[Line],
        values: &[i64],
        ahead: &[usize],
        plane: &mut Plane,
    ) {
        if matches!(self.tile.storage, Storage::Sparse | Storage::Lone) {
            return self.add_scattered(runs, values, plane);
        }
        let mut shares = ahead.chunks(ahead.len().div_ceil(self.tile.groups().len()).max(1));
        for (index, group) in self.tile.groups().enumerate() {
            let (lines, ahead) = (
                &mut plane.lines[group[0].first_cell / LANES..],
                shares.next().unwrap_or_default(),
            );
            let list = index * LIST_STRIDE..index * LIST_STRIDE + values.len();
            match self.tile.storage {
                Storage::Bytes => add_group::<u8>(
                    &view(bins)[list],
                    group.len(),
                    values,
                    ahead,
                    &mut lines[..BYTE_BINS],
                ),
                _ => add_group::<Bin>(&view(bins)[list], group.len(), values, ahead, lines),
            }
        }
    }

    fn add_scattered(&self, runs: &[Run<'_>], mut values: &[i64], plane: &mut Plane) {
        let tracked = self.pool.tracks_touches();
        for run in runs {
            match (self.cells(run), self.shard.cells.column(run.block, self.tile.members[0].id)) {
                (TileCells::Sparse(lists), _) => {
                    // Looked up first, so that the rows' entries are all on their way at once.
                    let mut entries = [&[][..]; BATCH_ROWS];
                    for (entries, &row) in entries.iter_mut().zip(run.rows) {
                        *entries = lists.get(row.into());
                        prefetch(entries.as_ptr().addr());
                    }
                    for (entries, &value) in entries[..run.rows.len()].iter().zip(values) {
                        entries
                            .iter()
                            .for_each(|&cell| plane.add_to(cell as usize, value, tracked));
                    }
                }
                (_, ColumnCells::Words(bins)) => {
                    for (&row, &value) in run.rows.iter().zip(values) {
                        plane.add_to(bins[usize::from(row)].into(), value, tracked);
                    }
                }
                _ => unreachable!("a lone column is stored in words"),
            }
            values = &values[run.rows.len()..];
        }
    }
}

#[inline(always)]
fn view<T: Pod>(lines: &[Line]) -> &[T] {
    bytemuck::cast_slice(lines)
}

#[inline(always)]
fn view_mut<T: Pod>(lines: &mut [Line]) -> &mut [T] {
    bytemuck::cast_slice_mut(lines)
}

#[inline(always)]
fn add_group<B: Copy + Into<usize>>(
    bins: &[[B; LANES]],
    columns: usize,
    values: &[i64],
    ahead: &[usize],
    lines: &mut [Line],
) {
    match columns {
        1 => add_lanes::<B, 1>(bins, values, ahead, lines),
        2 => add_lanes::<B, 2>(bins, values, ahead, lines),
        3 => add_lanes::<B, 3>(bins, values, ahead, lines),
        4 => add_lanes::<B, 4>(bins, values, ahead, lines),
        5 | 6 => add_lanes::<B, 6>(bins, values, ahead, lines),
        _ => add_lanes::<B, LANES>(bins, values, ahead, lines),
    }
}

/// Fetches the addresses `ahead` at an even pace meanwhile.
#[inline(always)]
fn add_lanes<B: Copy + Into<usize>, const COLUMNS: usize>(
    bins: &[[B; LANES]],
    values: &[i64],
    ahead: &[usize],
    lines: &mut [Line],
) {
    const STEP: usize = 4;
    let mut add_row = |bins: [B; LANES], value: i64| {
        for lane in 0..COLUMNS {
            let cell = &mut lines[bins[lane].into()].0[lane];
            *cell = cell.wrapping_add(value);
        }
    };
    let ((bins, last_bins), (values, last_values)) =
        (bins.as_chunks::<STEP>(), values.as_chunks::<STEP>());
    let mut ahead = ahead.chunks(ahead.len().div_ceil(bins.len().max(1)).max(1));
    for (&bins, &values) in bins.iter().zip(values) {
        ahead.next().unwrap_or_default().iter().for_each(|&address| prefetch(address));
        (0..STEP).for_each(|row| add_row(bins[row], values[row]));
    }
    last_bins.iter().zip(last_values).for_each(|(&bins, &value)| add_row(bins, value));
}
