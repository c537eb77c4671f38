//! Takes one row down a [`FlatEnsemble`]. Several trees go in step, so that their loads overlap.

use super::{FlatEnsemble, FlatNode, FlatTree};

const TREES_IN_STEP: usize = 16;
/// Up to this depth, asking whether every walk has ended would cost more than it saves.
const SHALLOW: u32 = 8;

/// A slot's value, for splits that send a missing one left, and for those that send it right.
pub(crate) type Pair = [f64; 2];

impl FlatEnsemble {
    /// How many pairs a walk needs as scratch space.
    pub(crate) fn pairs(&self) -> usize {
        self.features.len().max(1)
    }

    fn pair_up<'p>(&self, row: &[f64], pairs: &'p mut [Pair]) -> &'p [Pair] {
        let pairs = &mut pairs[..self.pairs()];
        pairs[0] = [0.0; 2];
        for (pair, value) in pairs.iter_mut().zip(self.features.iter().map(|&at| row[at])) {
            *pair = [if value.is_nan() { f64::NEG_INFINITY } else { value }, value];
        }
        pairs
    }

    /// Writes the index of the node where a `row` ends in each of the first trees.
    pub(crate) fn leaves_of_row(&self, row: &[f64], pairs: &mut [Pair], out: &mut [f64]) {
        self.walk_row(out.len(), self.pair_up(row, pairs), |tree, leaf| {
            out[tree] = f64::from(leaf - self.trees[tree].root);
        });
    }

    /// Adds the first `trees` trees to the `margins` of a `row`, which has every feature.
    pub(crate) fn add_to_row(
        &self,
        trees: usize,
        row: &[f64],
        pairs: &mut [Pair],
        margins: &mut [f64],
    ) {
        let pairs = self.pair_up(row, pairs);
        let are_plain = self.linears.is_empty() && self.values.len() == self.nodes.len();
        match margins {
            [margin] if are_plain => {
                let mut sum = *margin;
                self.walk_row(trees, pairs, |_, leaf| sum += self.values[leaf as usize]);
                *margin = sum;
            }
            _ if are_plain => self.walk_row(trees, pairs, |tree, leaf| {
                margins[self.trees[tree].output as usize] += self.values[leaf as usize];
            }),
            _ => self.walk_row(trees, pairs, |tree, leaf| {
                let cells = (&pairs.as_flattened()[1..], 2);
                self.add_leaves(tree, &[leaf], cells, |_, output, value| margins[output] += value);
            }),
        }
    }

    /// Calls `arrive(tree, leaf)` for each of the first `trees` trees.
    #[inline(always)]
    fn walk_row(&self, trees: usize, pairs: &[Pair], mut arrive: impl FnMut(usize, u32)) {
        let (groups, rest) = self.trees[..trees].as_chunks::<TREES_IN_STEP>();
        let mut next = 0;
        let mut arrive = |leaf| {
            arrive(next, leaf);
            next += 1;
        };
        for trees in groups {
            self.leaves::<TREES_IN_STEP>(trees, pairs).into_iter().for_each(&mut arrive);
        }
        for trees in rest.chunks(4) {
            self.leaves::<4>(trees, pairs).into_iter().take(trees.len()).for_each(&mut arrive);
        }
    }

    /// For up to `N` trees. The `pairs` are from [`pair_up`](Self::pair_up).
    #[inline(always)]
    fn leaves<const N: usize>(&self, trees: &[FlatTree], pairs: &[Pair]) -> [u32; N] {
        let (mut at, mut depth, mut sets) = ([trees[0].root; N], 0, 0);
        for (at, tree) in at.iter_mut().zip(trees) {
            (*at, depth, sets) = (tree.root, depth.max(tree.depth), sets | tree.category_splits);
        }
        if sets > 0 {
            self.descend::<true>(&mut at, depth, |_, slot| pairs[slot][1]);
            return at;
        }
        let step = |at: u32| {
            const BYTES_PER_UNIT: usize = size_of::<f64>() / FlatNode::MISSING_GOES_RIGHT as usize;
            // SAFETY: `at` is a root or a child. A leaf stays where it is, since it compares the
            // first of a pair, which is never NaN, with infinity. Without category flags, the
            // node's field counts quarters of an `f64`: it picks its slot's pair, which `pair_up`
            // has made sure of, and there the value for its side.
            let (node, value) = unsafe {
                let node = self.nodes.get_unchecked(at as usize);
                let offset = node.slot_and_flags as usize * BYTES_PER_UNIT;
                (node, *pairs.as_ptr().cast::<f64>().byte_add(offset))
            };
            let goes_left = value <= f64::from_bits(node.test);
            node.left + u32::from(!goes_left)
        };
        for _ in 0..depth.min(SHALLOW) {
            for at in &mut at {
                *at = step(*at);
            }
        }
        for _ in SHALLOW..depth {
            let mut moved = 0;
            for at in &mut at {
                let next = step(*at);
                (moved, *at) = (moved | next ^ *at, next);
            }
            if moved == 0 {
                break;
            }
        }
        at
    }
}
