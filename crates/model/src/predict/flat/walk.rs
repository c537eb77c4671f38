//! Takes a block of rows down a [`FlatEnsemble`]. Several go in step, so that their loads overlap.

use std::hint::select_unpredictable;
use std::ops::Range;

use boskage_math::prefetch;

use super::{FlatEnsemble, FlatLinear, FlatNode, FlatTerm, FlatTree};
use crate::LinearTerm;

const ROWS_IN_STEP: usize = 16;

impl FlatEnsemble {
    /// Calls `add(i, output, value)` with all that `trees` add to the margins of `rows` rows, tree
    /// after tree. The `cells` lie as for [`walk`](Self::walk).
    #[inline(always)]
    pub fn add(
        &self,
        trees: Range<usize>,
        (cells, stride): (&[f64], usize),
        rows: usize,
        mut add: impl FnMut(usize, usize, f64),
    ) {
        self.walk(trees, (cells, stride), rows, |tree, first, leaves| {
            let cells = cells.get(first..).unwrap_or_default();
            self.add_leaves(tree, leaves, (cells, stride), |i, output, value| {
                add(first + i, output, value);
            });
        });
    }

    /// As [`add`](Self::add) for one tree, in which row `i` has reached `leaves[i]`.
    #[inline(always)]
    pub(crate) fn add_leaves(
        &self,
        tree: usize,
        leaves: &[u32],
        (cells, stride): (&[f64], usize),
        mut add: impl FnMut(usize, usize, f64),
    ) {
        let FlatTree { root, output, width, first_value, .. } = self.trees[tree];
        let (output, width) = (output as usize, width as usize);
        let values = &self.values[first_value as usize..];
        let places = leaves.iter().map(|&leaf| (leaf - root) as usize).enumerate();
        if width > 1 {
            for (i, place) in places {
                (0..width).for_each(|k| add(i, output + k, values[place * width + k]));
            }
        } else if self.linears.is_empty() {
            places.for_each(|(i, place)| add(i, output, values[place]));
        } else {
            for (i, place) in places {
                let value = self.linear_at(leaves[i] as usize, |slot| cells[slot * stride + i]);
                add(i, output, if value.is_nan() { values[place] } else { value });
            }
        }
    }

    #[inline(always)]
    fn linear_at(&self, node: usize, value_in: impl Fn(usize) -> f64) -> f64 {
        let FlatLinear { intercept, first_term, terms } = self.linears[node];
        let add = |sum: f64, &FlatTerm { slope, centre, lower, upper, slot }| {
            let term = LinearTerm { feature: slot as usize, slope, centre, lower, upper };
            sum + term.at(value_in(term.feature))
        };
        self.terms[first_term as usize..][..terms as usize].iter().fold(intercept, add)
    }

    /// Calls `arrive(tree, i, leaves)` with the leaves of some rows from `i` on, until all `rows` have
    /// been through all `trees` in order. Slot `s` of row `i` is `cells[s * stride + i]`.
    #[inline(always)]
    pub(crate) fn walk(
        &self,
        trees: Range<usize>,
        (cells, stride): (&[f64], usize),
        rows: usize,
        mut arrive: impl FnMut(usize, usize, &[u32]),
    ) {
        for index in trees {
            let tree = self.trees[index];
            for first in (0..rows).step_by(ROWS_IN_STEP) {
                let cells = cells.get(first..).unwrap_or_default();
                let at = &mut [tree.root; ROWS_IN_STEP][..ROWS_IN_STEP.min(rows - first)];
                let value = |i, slot| cells[slot * stride + i];
                match tree.category_splits {
                    0 => self.descend::<false>(at, tree.depth, value),
                    _ => self.descend::<true>(at, tree.depth, value),
                }
                arrive(index, first, at);
            }
        }
    }

    /// Takes the first `rows` rows from their `nodes` in a tree to its leaves. A row drops out when
    /// it arrives, since their ways may differ much in length. The `cells` have a stride of `N`.
    pub(crate) fn walk_on<const N: usize>(
        &self,
        tree: usize,
        nodes: &mut [u32; N],
        rows: usize,
        cells: &[f64],
    ) {
        let has_sets = self.trees[tree].category_splits > 0;
        let (mut under_way, mut count) = (std::array::from_fn::<_, N, _>(|row| row as u16), rows);
        while count > 0 {
            let (mut moved, mut kept) = ([false; N], 0);
            for index in 0..count.min(N) {
                let row = usize::from(under_way[index]) % N;
                let (from, value) = (nodes[row], |slot| cells[slot * N + row]);
                nodes[row] = match has_sets {
                    false => self.step::<false>(from, value),
                    true => self.step::<true>(from, value),
                };
                prefetch(self.nodes.as_ptr().wrapping_add(nodes[row] as usize).addr());
                moved[index] = nodes[row] != from;
            }
            for index in 0..count.min(N) {
                under_way[kept % N] = under_way[index];
                kept += usize::from(moved[index]);
            }
            count = kept;
        }
    }

    /// `value(i, slot)` is a value of the row that is `at[i]`.
    #[inline(always)]
    pub(super) fn descend<const SETS: bool>(
        &self,
        at: &mut [u32],
        depth: u32,
        value: impl Fn(usize, usize) -> f64,
    ) {
        for _ in 0..depth {
            let mut moved = 0;
            for (i, at) in at.iter_mut().enumerate() {
                let next = self.step::<SETS>(*at, |slot| value(i, slot));
                moved |= next ^ *at;
                *at = next;
            }
            if moved == 0 {
                break;
            }
        }
    }

    /// The child that a row goes to; for a leaf, itself.
    #[inline(always)]
    fn step<const SETS: bool>(&self, at: u32, value_in: impl Fn(usize) -> f64) -> u32 {
        let node = self.nodes[at as usize];
        let value = value_in((node.slot_and_flags >> FlatNode::FLAG_BITS) as usize);
        let right = if SETS {
            !value.is_nan() & self.fails_test(node, value)
        } else {
            value > f64::from_bits(node.test)
        };
        let missing_right = node.slot_and_flags & FlatNode::MISSING_GOES_RIGHT != 0;
        node.left + u32::from(right | value.is_nan() & missing_right)
    }

    #[inline(always)]
    fn fails_test(&self, node: FlatNode, value: f64) -> bool {
        if node.slot_and_flags & FlatNode::CATEGORY_LIST != 0 {
            let (start, length) = (node.test as u32 as usize, (node.test >> 32) as usize);
            return !self.category_lists[start..][..length].contains(&(value as u32));
        }
        let unlisted = node.test.checked_shr(value as u32).unwrap_or(0) & 1 == 0;
        let above = value > f64::from_bits(node.test);
        select_unpredictable(node.slot_and_flags & FlatNode::CATEGORY_BITS != 0, unlisted, above)
    }
}
