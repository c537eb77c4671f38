//! Adds a node's rows to a histogram. Most of a fit's time is spent here.

use std::ops::Range;

use boskage_math::{Simd, prefetch};

use super::Block;
use super::cells::{Cells, Lists, TileCells};
use super::histogram::{Histogram, LANES, Line, Load, Plane, Pool, unpack};
use crate::backend::NodeId;
use crate::binning::BYTE_BINS;
use crate::fixed_point::Scale;

/// Rows that go through a tile's groups together: few enough that their bins stay in cache, and
/// enough to repay bringing each group's cells there.
const BATCH_ROWS: usize = 2048;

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
    Sums,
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

/// Some of one block's rows.
#[derive(Clone, Copy)]
struct Run<'a> {
    block: usize,
    rows: &'a [u16],
}

impl Shard<'_> {
    /// `values` is scratch space.
    #[inline(always)]
    pub(super) fn build(&self, order: &Order, pool: &Pool, values: &mut Vec<i64>) -> Histogram {
        let output = self.outputs[order.node.0];
        let is_wide = self.scales[output].wide && order.quantity == Quantity::Sums;
        let mut batches = Batches { shard: self, order, block: order.blocks.start, done: 0 };
        let mut runs = Vec::new();
        let (mut packed, mut load) = (pool.take(), Load::default());
        let mut overflow: Option<Histogram> = None;

        while batches.next_into(&mut runs) {
            let mut adder = Adder { shard: self, tile: order.tile, runs: &runs, pool };
            if is_wide {
                let (mut gradients, mut hessians) = wide_planes(overflow.take(), pool);
                adder.gather(values, |block| &block.gradients.of(output).values);
                adder.add(values, &mut gradients);
                adder.gather(values, |block| &block.gradients.of(output).wide_hessians);
                adder.add(values, &mut hessians);
                overflow = Some(Histogram::Wide { gradients, hessians });
                continue;
            }
            adder.gather(values, |block| &block.gradients.of(output).values);
            if order.quantity == Quantity::Counts {
                values.fill(1);
            }
            let batch_load = load_of(values);
            if !batch_load.fits_packed() {
                let (mut gradients, mut hessians) = wide_planes(overflow.take(), pool);
                let halves: Vec<i64> = values.iter().map(|&value| unpack(value).gradient).collect();
                adder.add(&halves, &mut gradients);
                values.iter_mut().for_each(|value| *value = unpack(*value).hessian);
                adder.add(values, &mut hessians);
                overflow = Some(Histogram::Wide { gradients, hessians });
                continue;
            }
            if !(load + batch_load).fits_packed() {
                let full = Histogram::Packed(std::mem::replace(&mut packed, pool.take()), load);
                (overflow, load) = (Some(join(overflow, full, pool)), Load::default());
            }
            adder.add(values, &mut packed);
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

fn wide_planes(histogram: Option<Histogram>, pool: &Pool) -> (Plane, Plane) {
    histogram
        .map_or_else(|| [pool.take(), pool.take()], |histogram| histogram.into_wide(pool))
        .into()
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

struct Batches<'a> {
    shard: &'a Shard<'a>,
    order: &'a Order,
    block: usize,
    /// How many of the node's rows in `block` earlier batches took.
    done: usize,
}

impl<'a> Batches<'a> {
    fn next_into(&mut self, runs: &mut Vec<Run<'a>>) -> bool {
        runs.clear();
        let mut room = BATCH_ROWS;
        while room > 0 && self.block < self.order.blocks.end {
            let rest =
                &self.shard.blocks[self.block].row_sets.selected(self.order.node)[self.done..];
            let rows = &rest[..rest.len().min(room)];
            if !rows.is_empty() {
                runs.push(Run { block: self.block, rows });
            }
            room -= rows.len();
            (self.block, self.done) = match rows.len() == rest.len() {
                true => (self.block + 1, 0),
                false => (self.block, self.done + rows.len()),
            };
        }
        !runs.is_empty()
    }
}

/// Adds one batch of rows to planes of one tile.
struct Adder<'a> {
    shard: &'a Shard<'a>,
    tile: usize,
    runs: &'a [Run<'a>],
    pool: &'a Pool,
}

impl Adder<'_> {
    /// Copies the rows' values together.
    #[inline(always)]
    fn gather(&self, values: &mut Vec<i64>, source: impl Fn(&Block) -> &Vec<i64>) {
        values.clear();
        for run in self.runs {
            let source = &source(&self.shard.blocks[run.block])[..];
            values.extend(run.rows.iter().map(|&row| source[usize::from(row)]));
        }
    }

    #[inline(never)]
    fn add(&mut self, values: &[i64], plane: &mut Plane) {
        let groups = self.shard.cells.tiles[self.tile].groups();
        let stride = groups.len();
        // A sparse tile is all one group.
        let passes =
            if matches!(self.cells(&self.runs[0]), TileCells::Sparse(_)) { 1 } else { stride };
        for (index, group) in groups.enumerate().take(passes) {
            let first_line = group[0].first_cell / LANES;
            let mut values = values;
            for run in self.runs {
                let rows = run.rows;
                let here;
                (here, values) = values.split_at(rows.len());
                let lines = &mut plane.lines[first_line..];
                match self.cells(run) {
                    TileCells::Bytes(bins) => {
                        let lines = &mut lines[..BYTE_BINS];
                        add_group(
                            Group { bins: &bins[index..], stride, is_first: index == 0 },
                            group.len(),
                            rows,
                            here,
                            lines,
                        );
                    }
                    TileCells::Words(bins) => {
                        add_group(
                            Group { bins: &bins[index..], stride, is_first: index == 0 },
                            group.len(),
                            rows,
                            here,
                            lines,
                        );
                    }
                    TileCells::Sparse(lists) if self.pool.tracks_touches() => {
                        add_entries::<true>(lists, rows, here, plane);
                    }
                    TileCells::Sparse(lists) => add_entries::<false>(lists, rows, here, plane),
                }
            }
        }
    }

    #[inline(always)]
    fn cells(&self, run: &Run<'_>) -> &TileCells {
        &self.shard.cells.blocks[run.block].tiles[self.tile]
    }
}

/// The bins of a group of columns: row `r` has `bins[r * stride]`.
#[derive(Clone, Copy)]
struct Group<'a, B> {
    bins: &'a [[B; LANES]],
    stride: usize,
    /// The first group's pass brings the rows into cache for the others.
    is_first: bool,
}

#[inline(always)]
fn add_group<B: Copy + Into<usize>>(
    group: Group<'_, B>,
    columns: usize,
    rows: &[u16],
    values: &[i64],
    lines: &mut [Line],
) {
    match columns {
        1 => add_lanes::<B, 1>(group, rows, values, lines),
        2 => add_lanes::<B, 2>(group, rows, values, lines),
        3 | 4 => add_lanes::<B, 4>(group, rows, values, lines),
        5 | 6 => add_lanes::<B, 6>(group, rows, values, lines),
        _ => add_lanes::<B, LANES>(group, rows, values, lines),
    }
}

#[inline(always)]
fn add_lanes<B: Copy + Into<usize>, const COLUMNS: usize>(
    group: Group<'_, B>,
    rows: &[u16],
    values: &[i64],
    lines: &mut [Line],
) {
    const ROWS_AHEAD: usize = 16;
    let mut add_row = |row: u16, value: i64| {
        let bins = &group.bins[usize::from(row) * group.stride];
        for lane in 0..COLUMNS {
            let cell = &mut lines[bins[lane].into()].0[lane];
            *cell = cell.wrapping_add(value);
        }
    };
    let fetch =
        |row: u16| prefetch(group.bins.as_ptr().wrapping_add(usize::from(row) * group.stride));
    let mut done = 0;
    if group.is_first {
        let (soon, later) = rows.split_at(rows.len().min(ROWS_AHEAD));
        soon.iter().for_each(|&row| fetch(row));
        for ((&row, &value), &ahead) in rows.iter().zip(values).zip(later) {
            fetch(ahead);
            add_row(row, value);
        }
        done = later.len();
    }
    for (&row, &value) in rows[done..].iter().zip(&values[done..]) {
        add_row(row, value);
    }
}

fn add_entries<const TRACKED: bool>(
    lists: &Lists<u32>,
    rows: &[u16],
    values: &[i64],
    plane: &mut Plane,
) {
    let cells: &mut [i64] = bytemuck::cast_slice_mut(&mut plane.lines);
    for (&row, &value) in rows.iter().zip(values) {
        for &cell in lists.get(row.into()) {
            let cell = cell as usize;
            cells[cell] = cells[cell].wrapping_add(value);
            if TRACKED {
                plane.touched[cell / LANES / 64] |= 1 << (cell / LANES % 64);
            }
        }
    }
}
