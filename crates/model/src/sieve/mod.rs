//! Predicts for 512 rows at once, with one bit for each.
//!
//! Each distinct test of the model is first answered for the whole block, as the set of rows that go
//! right. A split then costs one vector instruction for all of them. Only rows that pass below a
//! tree's [`Crown`] are walked on one by one.

mod crown;
mod questions;
mod row_set;

use std::ops::Range;

use boskage_data::{Features, Reader};
use boskage_math::{Kernel, Lanes, Simd, Words};
use boskage_runtime::spans;

use self::crown::{Boundaries, Crown, MOST_ENDS};
use self::questions::Questions;
pub(crate) use self::row_set::ROWS;
use self::row_set::{Compared, RowBytes, RowSet, Values};
use crate::{Forest, Split, Tree};

/// Columns and rows that are read together, so that each cache line of a table is fetched once.
const TILE: (usize, usize) = (16, 128);

pub(crate) struct Sieve {
    /// Those that any crown tests, in rising order.
    features: Vec<usize>,
    /// For each of those, with its place among the row sets.
    questions: Vec<(Questions, Range<usize>)>,
    crowns: Vec<(Crown, Ends)>,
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

impl Sieve {
    pub(crate) fn new(trees: &[Tree]) -> Self {
        let chosen = Vec::from_iter(trees.iter().map(Crown::splits_of));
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
            let crown = Crown::new(splits, answer_of);
            let ends = match tree.linears().next() {
                _ if tree.leaves() > MOST_ENDS => Ends::Deep,
                Some(_) => Ends::Linear,
                None => Ends::Constant(values.len()),
            };
            for output in (0..tree.width()).filter(|_| matches!(ends, Ends::Constant(_))) {
                values.extend(crown.ends.iter().map(|&end| tree.values_of(end as usize)[output]));
            }
            crowns.push((crown, ends));
        }
        values.resize(values.len() + MOST_ENDS, 0.0);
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

    pub(crate) fn over<'s>(&'s self, features: &'s Features<'_>, simd: Simd) -> Sifter<'s> {
        let reader = features.reader(self.features.iter().copied());
        let (dense, sparse) = (0..reader.width()).partition(|&slot| reader.absent(slot).is_none());
        let fits_f32 = self.features.iter().all(|&feature| features.fits_f32(feature));
        Sifter { sieve: self, reader, dense, sparse, fits_f32, simd }
    }
}

/// A [`Sieve`] with a table.
pub(crate) struct Sifter<'s> {
    sieve: &'s Sieve,
    reader: Reader<'s>,
    /// Slots of the reader.
    dense: Vec<usize>,
    sparse: Vec<usize>,
    fits_f32: bool,
    simd: Simd,
}

/// One thread's memory.
#[derive(Default)]
pub(crate) struct Scratch {
    /// The questions' row sets, and then a crown's boundaries.
    sets: Vec<RowSet>,
    singles: Vec<Values<f32>>,
    doubles: Vec<Values<f64>>,
}

impl Sifter<'_> {
    /// Answers every question for up to [`ROWS`] rows.
    pub(crate) fn read<'b>(&'b self, rows: Range<usize>, scratch: &'b mut Scratch) -> Block<'b> {
        scratch.sets.resize(self.sieve.row_sets() + MOST_ENDS + 1, RowSet::NONE);
        let (answers, past) = scratch.sets.split_last_chunk_mut().expect("it was just resized");
        match self.fits_f32 {
            true => self.simd.run(Answer(self, rows, &mut scratch.singles, answers)),
            false => self.simd.run(Answer(self, rows, &mut scratch.doubles, answers)),
        }
        Block { sieve: self.sieve, answers, past, simd: self.simd }
    }

    #[inline(always)]
    fn answer_dense<W: Words, F: Compared>(
        &self,
        rows: Range<usize>,
        columns: &mut Vec<Values<F>>,
        answers: &mut [RowSet],
    ) {
        columns.resize(TILE.0.min(self.dense.len()), Values([F::default(); ROWS]));
        for slots in self.dense.chunks(TILE.0) {
            for part in spans(0..rows.len(), TILE.1) {
                for (&slot, column) in slots.iter().zip(&mut *columns) {
                    self.reader.read_slot(
                        slot,
                        rows.start + part.start,
                        &mut column.0[part.clone()],
                    );
                }
            }
            for (&slot, column) in slots.iter().zip(&*columns) {
                let (questions, sets) = &self.sieve.questions[slot];
                questions.answer::<W, F>(column, &mut answers[sets.clone()]);
            }
        }
    }

    /// Takes time for the entries and the questions, not for the cells.
    #[inline(always)]
    fn answer_sparse<W: Words>(&self, rows: Range<usize>, answers: &mut [RowSet]) {
        let thresholds_of = |slot: usize| match &self.sieve.questions[slot] {
            (Questions::Thresholds(thresholds), sets) => (thresholds, sets.clone()),
            (Questions::Sets(_), _) => unreachable!("categories are never read as sparse"),
        };
        for &slot in &self.sparse {
            answers[thresholds_of(slot).1].fill(RowSet::NONE);
        }
        self.reader.entries(rows, |row, slot, value| {
            let (thresholds, sets) = thresholds_of(slot);
            answers[sets.start + thresholds.pile_of(value)].insert(row);
        });
        for &slot in &self.sparse {
            let (thresholds, sets) = thresholds_of(slot);
            thresholds
                .answer_sparse::<W>(self.reader.absent(slot).unwrap_or(0.0), &mut answers[sets]);
        }
    }
}

struct Answer<'k, F>(&'k Sifter<'k>, Range<usize>, &'k mut Vec<Values<F>>, &'k mut [RowSet]);

impl<F: Compared> Kernel for Answer<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self(sifter, rows, columns, answers) = self;
        sifter.answer_dense::<V::Words, F>(rows.clone(), columns, answers);
        sifter.answer_sparse::<V::Words>(rows, answers);
    }
}

/// Rows whose questions have been answered.
pub(crate) struct Block<'b> {
    sieve: &'b Sieve,
    answers: &'b [RowSet],
    past: &'b mut Boundaries,
    simd: Simd,
}

impl Block<'_> {
    /// Adds a tree to the `margins` of `rows` rows, which lie output after output. The `cells` are
    /// the forest's, if the sieve [needs](Sieve::needs_cells) them.
    pub(crate) fn add(
        &mut self,
        (forest, tree): (&Forest, usize),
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
        let (ends, flat) = (self.sift(crown), forest.trees()[tree]);
        let margins = &mut margins[flat.output as usize..][..flat.width as usize];
        for (output, margins) in margins.iter_mut().enumerate() {
            let values = &self.sieve.values[first_value + output * crown.ends.len()..];
            let values: &[f64; MOST_ENDS] = values.first_chunk().expect("the values are padded");
            ends.zip(margins, |margin, end| *margin += values[usize::from(end)]);
        }
    }

    /// The forest's node where each of `rows` rows ends in a tree.
    pub(crate) fn leaves(
        &mut self,
        (forest, tree): (&Forest, usize),
        (cells, rows): (&[f64], usize),
    ) -> [u32; ROWS] {
        let ((crown, ends), root) = (&self.sieve.crowns[tree], forest.trees()[tree].root);
        let mut nodes = [0; ROWS];
        self.sift(crown).zip(&mut nodes, |node, end| *node = root + crown.ends[usize::from(end)]);
        if *ends == Ends::Deep {
            forest.walk_on(tree, &mut nodes, rows, cells);
        }
        nodes
    }

    fn sift(&mut self, crown: &Crown) -> RowBytes {
        self.simd.run(Sift(crown, self.answers, self.past))
    }
}

struct Sift<'k>(&'k Crown, &'k [RowSet], &'k mut Boundaries);

impl Kernel for Sift<'_> {
    type Output = RowBytes;

    #[inline(always)]
    fn run<V: Lanes>(self) -> RowBytes {
        self.0.sift::<V::Words>(self.1, self.2)
    }
}
