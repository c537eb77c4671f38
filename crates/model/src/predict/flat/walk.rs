//! Walks a block of rows through a [`FlatEnsemble`]. Several rows descend in lockstep, so that
//! their loads overlap.

use std::hint::select_unpredictable;
use std::ops::Range;

use boskage_math::prefetch;

use super::{FlatEnsemble, FlatLinear, FlatNode, FlatTerm, FlatTree};
use crate::LinearTerm;

const INTERLEAVED_ROWS: usize = 16;

/// The values of some rows, column after column: slot `s` of row `i` is `values[s * stride + i]`.
#[derive(Clone, Copy)]
pub struct ColumnBlock<'a> {
    pub values: &'a [f64],
    pub stride: usize,
}

impl ColumnBlock<'_> {
    #[inline(always)]
    fn get(self, slot: usize, row: usize) -> f64 {
        self.values[slot * self.stride + row]
    }

    /// The rows from `first` on. A model without splits has no values to skip.
    #[inline(always)]
    fn skip(self, first: usize) -> Self {
        Self { values: self.values.get(first..).unwrap_or_default(), ..self }
    }
}

impl FlatEnsemble {
    /// Calls `add(row, output, value)` with everything that the `trees` add to the margins of the
    /// first `rows` rows of the `block`, tree after tree.
    #[inline(always)]
    pub fn add(
        &self,
        trees: Range<usize>,
        block: ColumnBlock<'_>,
        rows: usize,
        mut add: impl FnMut(usize, usize, f64),
    ) {
        self.walk(trees, block, rows, |tree, first, leaves| {
            self.add_leaves(tree, leaves, block.skip(first), |row, output, value| {
                add(first + row, output, value);
            });
        });
    }

    /// Like [`add`](Self::add) for one tree, in which each row has reached its entry of `leaves`.
    #[inline(always)]
    pub(crate) fn add_leaves(
        &self,
        tree: usize,
        leaves: &[u32],
        block: ColumnBlock<'_>,
        mut add: impl FnMut(usize, usize, f64),
    ) {
        let FlatTree { root, output, width, first_value, .. } = self.trees[tree];
        let (output, width) = (output as usize, width as usize);
        let values = &self.values[first_value as usize..];
        let nodes_in_tree = leaves.iter().map(|&leaf| (leaf - root) as usize).enumerate();
        if width > 1 {
            for (row, node_in_tree) in nodes_in_tree {
                (0..width).for_each(|k| add(row, output + k, values[node_in_tree * width + k]));
            }
        } else if self.linears.is_empty() {
            nodes_in_tree.for_each(|(row, node_in_tree)| add(row, output, values[node_in_tree]));
        } else {
            for (row, node_in_tree) in nodes_in_tree {
                let value = self.linear_at(leaves[row] as usize, |slot| block.get(slot, row));
                add(row, output, if value.is_nan() { values[node_in_tree] } else { value });
            }
        }
    }

    /// NaN if any of the leaf's features is missing.
    #[inline(always)]
    fn linear_at(&self, node: usize, value_in: impl Fn(usize) -> f64) -> f64 {
        let FlatLinear { intercept, first_term, terms } = self.linears[node];
        let add = |sum: f64, &FlatTerm { slope, centre, lower, upper, slot }| {
            let term = LinearTerm { feature: slot as usize, slope, centre, lower, upper };
            sum + term.at(value_in(term.feature))
        };
        self.terms[first_term as usize..][..terms as usize].iter().fold(intercept, add)
    }

    /// Calls `on_leaves(tree, first_row, leaves)` for a few rows at a time, until all `rows` have
    /// been through all the `trees` in order.
    #[inline(always)]
    pub(crate) fn walk(
        &self,
        trees: Range<usize>,
        block: ColumnBlock<'_>,
        rows: usize,
        mut on_leaves: impl FnMut(usize, usize, &[u32]),
    ) {
        for index in trees {
            let tree = self.trees[index];
            for first in (0..rows).step_by(INTERLEAVED_ROWS) {
                let block = block.skip(first);
                let nodes =
                    &mut [tree.root; INTERLEAVED_ROWS][..INTERLEAVED_ROWS.min(rows - first)];
                let value = |row, slot| block.get(slot, row);
                match tree.category_splits {
                    0 => self.descend::<false>(nodes, tree.depth, value),
                    _ => self.descend::<true>(nodes, tree.depth, value),
                }
                on_leaves(index, first, nodes);
            }
        }
    }

    /// Takes the first `rows` rows from their `nodes` in a tree down to its leaves. Paths may
    /// differ greatly in length, so a row drops out once it arrives. The `columns` have a stride of
    /// `N`.
    pub(crate) fn finish_walks<const N: usize>(
        &self,
        tree: usize,
        nodes: &mut [u32; N],
        rows: usize,
        columns: &[f64],
    ) {
        let has_categories = self.trees[tree].category_splits > 0;
        let (mut walking, mut count) = (std::array::from_fn::<_, N, _>(|row| row as u16), rows);
        while count > 0 {
            let (mut moved, mut kept) = ([false; N], 0);
            for index in 0..count.min(N) {
                // `% N` and `min(N)` change nothing, but let the compiler drop bounds checks.
                let row = usize::from(walking[index]) % N;
                let (from, value) = (nodes[row], |slot| columns[slot * N + row]);
                nodes[row] = match has_categories {
                    false => self.step::<false>(from, value),
                    true => self.step::<true>(from, value),
                };
                prefetch(self.nodes.as_ptr().wrapping_add(nodes[row] as usize).addr());
                moved[index] = nodes[row] != from;
            }
            for index in 0..count.min(N) {
                walking[kept % N] = walking[index];
                kept += usize::from(moved[index]);
            }
            count = kept;
        }
    }

    /// Moves each of the `nodes` down to a leaf. `value(i, slot)` is a value of the row that is at
    /// `nodes[i]`.
    #[inline(always)]
    pub(super) fn descend<const HAS_CATEGORIES: bool>(
        &self,
        nodes: &mut [u32],
        depth: u32,
        value: impl Fn(usize, usize) -> f64,
    ) {
        for _ in 0..depth {
            let mut moved = 0;
            for (i, node) in nodes.iter_mut().enumerate() {
                let next = self.step::<HAS_CATEGORIES>(*node, |slot| value(i, slot));
                moved |= next ^ *node;
                *node = next;
            }
            if moved == 0 {
                break;
            }
        }
    }

    /// The child that a row goes to. For a leaf, that is the leaf itself.
    #[inline(always)]
    fn step<const HAS_CATEGORIES: bool>(&self, from: u32, value_in: impl Fn(usize) -> f64) -> u32 {
        let node = self.nodes[from as usize];
        let value = value_in((node.slot_and_flags >> FlatNode::FLAG_BITS) as usize);
        let right = if HAS_CATEGORIES {
            !value.is_nan() & self.goes_right(node, value)
        } else {
            value > f64::from_bits(node.test)
        };
        let missing_right = node.slot_and_flags & FlatNode::MISSING_GOES_RIGHT != 0;
        node.left + u32::from(right | (value.is_nan() & missing_right))
    }

    #[inline(always)]
    fn goes_right(&self, node: FlatNode, value: f64) -> bool {
        if node.slot_and_flags & FlatNode::CATEGORY_LIST != 0 {
            let (start, length) = (node.test as u32 as usize, (node.test >> 32) as usize);
            return !self.category_lists[start..][..length].contains(&(value as u32));
        }
        let unlisted = node.test.checked_shr(value as u32).unwrap_or(0) & 1 == 0;
        let above = value > f64::from_bits(node.test);
        select_unpredictable(node.slot_and_flags & FlatNode::CATEGORY_BITS != 0, unlisted, above)
    }
}
