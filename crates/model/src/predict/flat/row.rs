//! Walks one row through a [`FlatEnsemble`]. Several trees descend in lockstep, so that their loads
//! overlap.

use super::{ColumnBlock, FlatEnsemble, FlatNode, FlatTree};

const INTERLEAVED_TREES: usize = 16;
/// Up to this depth, checking whether every walk has ended costs more than it saves.
const MAX_UNCHECKED_DEPTH: u32 = 8;

/// A slot's value twice: for splits that send missing values left, and for those that send them
/// right. NaN is -∞ in the first, so that the single comparison `value <= threshold` is correct for
/// both.
pub(crate) type ValuePair = [f64; 2];

impl FlatEnsemble {
    /// How many pairs a walk needs as scratch space.
    pub(crate) fn pairs(&self) -> usize {
        self.features.len().max(1)
    }

    fn fill_pairs<'p>(&self, row: &[f64], pairs: &'p mut [ValuePair]) -> &'p [ValuePair] {
        let pairs = &mut pairs[..self.pairs()];
        // Leaves read slot 0, even if no tree reads any feature.
        pairs[0] = [0.0; 2];
        for (pair, value) in pairs.iter_mut().zip(self.features.iter().map(|&feature| row[feature]))
        {
            *pair = [if value.is_nan() { f64::NEG_INFINITY } else { value }, value];
        }
        pairs
    }

    /// Writes the `row`'s leaf in each of the first `out.len()` trees.
    pub(crate) fn leaves_of_row(&self, row: &[f64], pairs: &mut [ValuePair], out: &mut [f64]) {
        self.walk_row(out.len(), self.fill_pairs(row, pairs), |tree, leaf| {
            out[tree] = f64::from(leaf - self.trees[tree].root);
        });
    }

    /// Adds the first `trees` trees to the `margins` of a `row`, which has every feature.
    pub(crate) fn add_to_row(
        &self,
        trees: usize,
        row: &[f64],
        pairs: &mut [ValuePair],
        margins: &mut [f64],
    ) {
        let pairs = self.fill_pairs(row, pairs);
        let are_scalar_constants = self.linears.is_empty() && self.values.len() == self.nodes.len();
        match margins {
            [margin] if are_scalar_constants => {
                let mut sum = *margin;
                self.walk_row(trees, pairs, |_, leaf| sum += self.values[leaf as usize]);
                *margin = sum;
            }
            _ if are_scalar_constants => self.walk_row(trees, pairs, |tree, leaf| {
                margins[self.trees[tree].output as usize] += self.values[leaf as usize];
            }),
            _ => self.walk_row(trees, pairs, |tree, leaf| {
                let block = ColumnBlock { values: &pairs.as_flattened()[1..], stride: 2 };
                self.add_leaves(tree, &[leaf], block, |_, output, value| margins[output] += value);
            }),
        }
    }

    /// Calls `on_leaf(tree, leaf)` for each of the first `trees` trees.
    #[inline(always)]
    fn walk_row(&self, trees: usize, pairs: &[ValuePair], mut on_leaf: impl FnMut(usize, u32)) {
        let (groups, rest) = self.trees[..trees].as_chunks::<INTERLEAVED_TREES>();
        let mut next = 0;
        let mut on_leaf = |leaf| {
            on_leaf(next, leaf);
            next += 1;
        };
        for trees in groups {
            self.leaves::<INTERLEAVED_TREES>(trees, pairs).into_iter().for_each(&mut on_leaf);
        }
        for trees in rest.chunks(4) {
            self.leaves::<4>(trees, pairs).into_iter().take(trees.len()).for_each(&mut on_leaf);
        }
    }

    /// The row's leaves in up to `N` trees. The `pairs` must come from
    /// [`fill_pairs`](Self::fill_pairs).
    #[inline(always)]
    fn leaves<const N: usize>(&self, trees: &[FlatTree], pairs: &[ValuePair]) -> [u32; N] {
        let (mut nodes, mut depth, mut category_splits) = ([trees[0].root; N], 0, 0);
        for (node, tree) in nodes.iter_mut().zip(trees) {
            *node = tree.root;
            depth = depth.max(tree.depth);
            category_splits |= tree.category_splits;
        }
        if category_splits > 0 {
            self.descend::<true>(&mut nodes, depth, |_, slot| pairs[slot][1]);
            return nodes;
        }
        let step = |index: u32| {
            // Without category flags, `slot_and_flags` is `8 * slot + 4 * missing_goes_right`. Twice
            // that is the byte offset of the value to compare, within `pairs`.
            const BYTES_PER_UNIT: usize = size_of::<f64>() / FlatNode::MISSING_GOES_RIGHT as usize;
            // SAFETY: `index` is a root or a child. A leaf stays where it is, since it compares the
            // first of a pair, which is never NaN, with infinity. `fill_pairs` has made sure that
            // there is a pair for every slot.
            let (node, value) = unsafe {
                let node = self.nodes.get_unchecked(index as usize);
                let offset = node.slot_and_flags as usize * BYTES_PER_UNIT;
                (node, *pairs.as_ptr().cast::<f64>().byte_add(offset))
            };
            let goes_left = value <= f64::from_bits(node.test);
            node.left + u32::from(!goes_left)
        };
        for _ in 0..depth.min(MAX_UNCHECKED_DEPTH) {
            for node in &mut nodes {
                *node = step(*node);
            }
        }
        for _ in MAX_UNCHECKED_DEPTH..depth {
            let mut moved = 0;
            for node in &mut nodes {
                let next = step(*node);
                moved |= next ^ *node;
                *node = next;
            }
            if moved == 0 {
                break;
            }
        }
        nodes
    }
}
