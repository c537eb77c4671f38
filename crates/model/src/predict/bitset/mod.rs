//! Predicts for 512 rows at once, with one bit for each.
//!
//! Each distinct test of the model is first answered for the whole block, as the set of rows that go
//! right. A split then costs one vector instruction for all of them. Only rows that pass below a
//! tree's [`TreeTop`] are walked on one by one.

mod block_reader;
mod exit_indices;
mod feature_tests;
mod full_subtrees;
mod row_set;
mod threshold_groups;
mod tree_top;

use std::ops::Range;

use boskage_math::{Kernel, Lanes, Simd, prefetch_all};

pub(crate) use self::block_reader::Scratch;
use self::exit_indices::RowNumbers;
use self::feature_tests::Questions;
pub(crate) use self::row_set::ROWS;
use self::row_set::RowSet;
use self::tree_top::{Boundaries, MAX_ENDS, TreeTop};
use crate::{FlatEnsemble, Split, Tree};

pub(crate) struct BitsetPredictor {
    /// Those that any crown tests, in rising order.
    features: Vec<usize>,
    /// For each of those, with its place among the row sets.
    questions: Vec<(Questions, Range<usize>)>,
    crowns: Vec<(TreeTop, Ends)>,
    /// They are padded, so that any byte is a valid index into any crown's.
    values: Vec<f64>,
}

/// What the ends of a crown are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ends {
    /// Leaves, whose values start here: one for each end, output after output.
    Constant(usize),
    /// Leaves, of which some are linear.
    Linear,
    /// Some are splits.
    Deep,
}

impl BitsetPredictor {
    pub(crate) fn new(trees: &[Tree]) -> Self {
        let chosen = Vec::from_iter(trees.iter().map(TreeTop::splits_of));
        let mut splits = Vec::from_iter(chosen.iter().flatten().map(|it| (it.1.feature, it.1)));
        splits.sort_unstable_by_key(|it| it.0);
        let (mut features, mut questions, mut end) = (Vec::new(), Vec::new(), 0);
        for on_feature in splits.chunk_by(|a, b| a.0 == b.0) {
            let (asked, start) = (Questions::new(on_feature.iter().map(|it| it.1)), end);
            end += asked.row_sets();
            features.push(on_feature[0].0);
            questions.push((asked, start..end));
        }
        let answer_of = |split: &Split| {
            let (asked, sets) = &questions[features.partition_point(|&it| it < split.feature)];
            sets.start + asked.place_of(split)
        };
        let (mut crowns, mut values) = (Vec::new(), Vec::new());
        for (tree, splits) in trees.iter().zip(&chosen) {
            let crown = TreeTop::new(splits, answer_of);
            let ends = match tree.linears().next() {
                _ if tree.leaves() > MAX_ENDS => Ends::Deep,
                Some(_) => Ends::Linear,
                None => Ends::Constant(values.len()),
            };
            for output in (0..tree.width()).filter(|_| matches!(ends, Ends::Constant(_))) {
                values.extend(crown.ends.iter().map(|&end| tree.values_of(end as usize)[output]));
            }
            crowns.push((crown, ends));
        }
        values.resize(values.len() + 256, 0.0);
        Self { features, questions, crowns, values }
    }

    /// Whether the first `trees` trees need raw values too, for deep or linear leaves.
    pub(crate) fn needs_cells(&self, trees: usize) -> bool {
        self.crowns[..trees].iter().any(|crown| !matches!(crown.1, Ends::Constant(_)))
    }

    /// The memory that each thread needs.
    pub(crate) fn scratch_bytes(&self) -> usize {
        self.row_sets() * size_of::<RowSet>()
    }

    fn row_sets(&self) -> usize {
        self.questions.last().map_or(0, |(_, sets)| sets.end)
    }
}

/// Rows whose questions have been answered.
pub(crate) struct Block<'b> {
    sieve: &'b BitsetPredictor,
    answers: &'b [RowSet],
    past: &'b mut Boundaries,
    simd: Simd,
}

impl Block<'_> {
    /// Adds a tree to the `margins` of `rows` rows, which lie output after output. The `cells` are
    /// the forest's, if the sieve [needs](BitsetPredictor::needs_cells) them.
    pub(crate) fn add(
        &mut self,
        (forest, tree): (&FlatEnsemble, usize),
        (cells, rows): (&[f64], usize),
        margins: &mut [[f64; ROWS]],
    ) {
        let (crown, Ends::Constant(first_value)) = &self.sieve.crowns[tree] else {
            let leaves = self.leaves((forest, tree), (cells, rows));
            return forest.add_leaves(
                tree,
                &leaves[..rows],
                (cells, ROWS),
                |row, output, value| {
                    margins[output][row] += value;
                },
            );
        };
        prefetch_all(&self.sieve.values[*first_value..][..crown.ends.len()]);
        let (ends, flat) = (self.sift(crown), forest.trees()[tree]);
        let margins = &mut margins[flat.output as usize..][..flat.width as usize];
        for (output, margins) in margins.iter_mut().enumerate() {
            let values = &self.sieve.values[first_value + output * crown.ends.len()..];
            ends.pick(values, margins, |margin, value| *margin += value);
        }
    }

    /// The forest's node where each of `rows` rows ends in a tree.
    pub(crate) fn leaves(
        &mut self,
        (forest, tree): (&FlatEnsemble, usize),
        (cells, rows): (&[f64], usize),
    ) -> [u32; ROWS] {
        let ((crown, ends), root) = (&self.sieve.crowns[tree], forest.trees()[tree].root);
        let mut nodes = [0; ROWS];
        self.sift(crown).pick(&crown.ends, &mut nodes, |node, end| *node = root + end);
        if *ends == Ends::Deep {
            forest.walk_on(tree, &mut nodes, rows, cells);
        }
        nodes
    }

    fn sift(&mut self, crown: &TreeTop) -> RowNumbers {
        self.simd.run(Sift(crown, self.answers, self.past))
    }
}

struct Sift<'k>(&'k TreeTop, &'k [RowSet], &'k mut Boundaries);

impl Kernel for Sift<'_> {
    type Output = RowNumbers;

    #[inline(always)]
    fn run<V: Lanes>(self) -> RowNumbers {
        self.0.sift::<V::U32>(self.1, self.2)
    }
}
