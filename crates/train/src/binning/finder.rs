//! Finds the bins of many values at once, faster than a binary search among all the edges.
//!
//! The bits of a float grow with its magnitude, about as its logarithm does. So its sign and its
//! leading bits make an index into a table, which says how many edges lie below that *cell*. Few edges
//! share a cell, and a search of one or two steps does the rest.

use boskage_math::to_order_key;

use super::{Bin, BinnedColumn};

/// The table has about this many cells for each edge.
const CELLS_PER_EDGE: usize = 4;
/// Values are taken this many at a time, so that their cells are computed in a loop that vectorises.
const STRIP: usize = 64;

/// A faster [`BinnedColumn::bin`].
pub struct BinFinder<'a> {
    column: &'a BinnedColumn,
    grid: Grid,
    /// By cell, the number of edges in earlier cells.
    edges_before: Vec<Bin>,
    /// The steps of binary search that the fullest cell needs.
    steps: u32,
    /// The edges as [`key_of`] gives them, and then `2^steps` keys that no value's exceeds.
    edge_keys: Vec<u64>,
}

/// Maps numbers to cells, in order. Cells that lie alike on the two sides of 0 have the same width.
#[derive(Clone, Copy)]
struct Grid {
    /// Magnitudes are clamped to this range.
    min: f64,
    max: f64,
    /// How many low bits of a magnitude are ignored.
    shift: u32,
    cells_per_side: u64,
}

impl Grid {
    fn for_edges(edges: &[f64]) -> Self {
        // The grid leaves out the two edges around 0 and the two at the ends, which may belong to
        // sentinels and lie far from all the others.
        let (negative, positive) = edges.split_at(edges.partition_point(|&edge| edge < 0.0));
        let inner_ends = |side: &[f64]| match side {
            [_, first, .., last, _] => Some([first.abs(), last.abs()]),
            _ => None,
        };
        let magnitudes = [negative, positive].into_iter().filter_map(inner_ends).flatten();
        let min = magnitudes.clone().reduce(f64::min).unwrap_or(0.0);
        let max = magnitudes.fold(min, f64::max);

        let cells_per_side = (CELLS_PER_EDGE * edges.len() / 2).next_power_of_two() as u64;
        let range_bits = u64::BITS - (max.to_bits() - min.to_bits()).leading_zeros();
        Self { min, max, shift: range_bits.saturating_sub(cells_per_side.ilog2()), cells_per_side }
    }

    /// NaN gets some valid cell.
    #[inline(always)]
    fn cell(self, value: f64) -> usize {
        let magnitude = if value.abs() > self.min { value.abs() } else { self.min };
        let magnitude = if magnitude < self.max { magnitude } else { self.max };
        let from_zero = (magnitude.to_bits() - self.min.to_bits()) >> self.shift;
        // Below 0 this subtracts `from_zero + 1`.
        let sign_mask = 0u64.wrapping_sub((value < 0.0).into());
        self.cells_per_side.wrapping_add(from_zero ^ sign_mask) as usize
    }
}

/// Integers compare faster than floats. Adding 0 turns -0 into 0.
#[inline(always)]
fn key_of(value: f64) -> u64 {
    to_order_key(value + 0.0)
}

impl<'a> BinFinder<'a> {
    pub fn new(column: &'a BinnedColumn) -> Self {
        let grid = Grid::for_edges(&column.edges);
        let mut edges_before: Vec<Bin> = vec![0; 2 * grid.cells_per_side as usize];
        column.edges.iter().for_each(|&edge| edges_before[grid.cell(edge)] += 1);
        let fullest = edges_before.iter().copied().max().unwrap_or(0);
        let mut total = 0;
        for count in &mut edges_before {
            total += std::mem::replace(count, total);
        }
        let steps = Bin::BITS - fullest.leading_zeros();
        let padding = std::iter::repeat_n(u64::MAX, 1 << steps);
        let edge_keys = column.edges.iter().copied().map(key_of).chain(padding).collect();
        Self { column, grid, edges_before, steps, edge_keys }
    }

    /// Writes the bin of `values[i]` to `bins[i]`.
    #[inline(always)]
    pub fn find(&self, values: &[f64], bins: &mut [Bin]) {
        let bins = &mut bins[..values.len()];
        if self.column.is_categorical() {
            bins.iter_mut().zip(values).for_each(|(bin, &value)| *bin = self.column.bin(value));
            return;
        }
        let (mut ranks, mut keys) = ([0; STRIP], [0; STRIP]);
        let missing_bin = self.column.missing_bin();
        for (values, bins) in values.chunks(STRIP).zip(bins.chunks_mut(STRIP)) {
            let (ranks, keys) = (&mut ranks[..values.len()], &mut keys[..values.len()]);
            for ((cell, key), &value) in ranks.iter_mut().zip(&mut *keys).zip(values) {
                (*cell, *key) = (self.grid.cell(value), key_of(value));
            }
            match self.steps {
                1 => self.search(1, keys, ranks),
                2 => self.search(2, keys, ranks),
                3 => self.search(3, keys, ranks),
                steps => self.search(steps, keys, ranks),
            }
            for ((bin, &rank), value) in bins.iter_mut().zip(&*ranks).zip(values) {
                *bin = if value.is_nan() { missing_bin } else { rank as Bin };
            }
        }
    }

    /// Replaces each value's cell by the number of edges below the value. Inlining unrolls the `steps`.
    #[inline(always)]
    fn search(&self, steps: u32, keys: &[u64], cells: &mut [usize]) {
        let (edges_before, edge_keys) = (&self.edges_before[..], &self.edge_keys[..]);
        assert_eq!(steps, self.steps);
        for (cell, &key) in cells.iter_mut().zip(keys) {
            let mut rank = usize::from(edges_before[*cell]);
            for step in (0..steps).rev() {
                // SAFETY: `rank` starts at the number of edges at most, and all the steps together reach
                // less than `2^steps` beyond that.
                let edge = unsafe { *edge_keys.get_unchecked(rank + (1 << step) - 1) };
                rank += usize::from(edge < key) << step;
            }
            *cell = rank;
        }
    }
}

#[cfg(test)]
mod tests {
    use boskage_data::ColumnKind;
    use boskage_math::RandomKey;

    use super::*;

    #[test]
    fn the_table_finds_the_bins_of_a_plain_search() {
        let special = [0.0, -0.0, 5e-324, f64::MAX, f64::MIN, f64::INFINITY, f64::NEG_INFINITY];
        for seed in 0..400 {
            let key = RandomKey::new(seed);
            let number = |index| match (seed % 4, key.child(1).draw(index) % 16) {
                (_, 0) => special[key.draw(index) as usize % special.len()],
                (0, _) => key.fraction(index) - 0.3,
                (1, _) => 1.7e9 + (key.draw(index) % 1000) as f64,
                (2, _) => -((key.draw(index) % 50) as f64),
                _ => f64::from_bits(key.draw(index)),
            };
            let mut edges = Vec::from_iter((0..seed).map(number).filter(|edge| !edge.is_nan()));
            edges.sort_by(f64::total_cmp);
            edges.dedup();
            let column = BinnedColumn::new(0, &ColumnKind::Number, edges, 1.0);

            let around = |value: f64| [value.next_down(), value, value.next_up()];
            let mut values = Vec::from_iter((0..2 * seed).map(number).flat_map(around));
            values.extend(special.into_iter().chain([f64::NAN, -f64::NAN]));
            let mut found = vec![0; values.len()];
            BinFinder::new(&column).find(&values, &mut found);
            assert_eq!(found, Vec::from_iter(values.iter().map(|&value| column.bin(value))));
        }
    }
}
