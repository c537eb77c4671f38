//! Answers a sieve's questions from a table, block after block.

use std::ops::Range;

use boskage_data::{FeatureReader, Features};
use boskage_math::{Kernel, Lanes, Simd, U32Lanes};
use boskage_runtime::chunk_ranges;

use super::feature_tests::Questions;
use super::row_set::{Compared, ROWS, RowSet, Values};
use super::tree_top::MAX_ENDS;
use super::{BitsetPredictor, Block};

/// So many are read at once, which for a table that lies row after row is a few cache lines of each.
const COLUMNS_TOGETHER: usize = 64;

impl BitsetPredictor {
    pub(crate) fn over<'s>(&'s self, features: &'s Features<'_>, simd: Simd) -> Sifter<'s> {
        let asked = self.features.iter().copied().zip(&self.questions);
        let (sparse, dense): (Vec<_>, Vec<_>) = asked.partition(|it| features.has_entries(it.0));
        let fits_f32 = dense.iter().all(|it| features.fits_f32(it.0));
        let [dense, sparse] = [dense, sparse].map(|asked| Source {
            reader: features.reader(asked.iter().map(|it| it.0)),
            questions: asked.iter().map(|it| it.1).collect(),
        });
        Sifter { sieve: self, dense, sparse, fits_f32, simd }
    }
}

/// A [`BitsetPredictor`] with a table.
pub(crate) struct Sifter<'s> {
    sieve: &'s BitsetPredictor,
    dense: Source<'s>,
    sparse: Source<'s>,
    fits_f32: bool,
    simd: Simd,
}

/// Some of the table's features, with the questions for each slot.
struct Source<'s> {
    reader: FeatureReader<'s>,
    questions: Vec<&'s (Questions, Range<usize>)>,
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
        scratch.sets.resize(self.sieve.row_sets() + MAX_ENDS + 1, RowSet::NONE);
        let (answers, past) = scratch.sets.split_last_chunk_mut().expect("it was just resized");
        match self.fits_f32 {
            true => self.simd.run(Answer(self, rows, &mut scratch.singles, answers)),
            false => self.simd.run(Answer(self, rows, &mut scratch.doubles, answers)),
        }
        Block { sieve: self.sieve, answers, past, simd: self.simd }
    }

    #[inline(always)]
    fn answer_dense<W: U32Lanes, F: Compared>(
        &self,
        rows: Range<usize>,
        columns: &mut Vec<Values<F>>,
        answers: &mut [RowSet],
    ) {
        let Source { reader, questions } = &self.dense;
        columns.resize(COLUMNS_TOGETHER.min(reader.width()), Values([F::default(); ROWS]));
        for slots in chunk_ranges(0..reader.width(), COLUMNS_TOGETHER) {
            reader.read_slots::<F>(
                slots.clone(),
                rows.clone(),
                bytemuck::cast_slice_mut(columns),
                ROWS,
            );
            for ((questions, sets), column) in questions[slots].iter().zip(&*columns) {
                questions.answer::<W, F>(column, &mut answers[sets.clone()]);
            }
        }
    }

    /// Takes time for the entries and the questions, not for the cells.
    #[inline(always)]
    fn answer_sparse<W: U32Lanes>(&self, rows: Range<usize>, answers: &mut [RowSet]) {
        let Source { reader, questions } = &self.sparse;
        let thresholds_of = |slot: usize| match questions[slot] {
            (Questions::Thresholds(thresholds), sets) => (thresholds, sets.clone()),
            (Questions::Sets(_), _) => unreachable!("categories are never read as sparse"),
        };
        for slot in 0..reader.width() {
            answers[thresholds_of(slot).1].fill(RowSet::NONE);
        }
        reader.entries(rows, |row, slot, value| {
            let (thresholds, sets) = thresholds_of(slot);
            answers[sets.start + thresholds.pile_of(value)].insert(row);
        });
        for slot in 0..reader.width() {
            let (thresholds, sets) = thresholds_of(slot);
            thresholds.answer_sparse::<W>(reader.absent(slot), &mut answers[sets]);
        }
    }
}

struct Answer<'k, F>(&'k Sifter<'k>, Range<usize>, &'k mut Vec<Values<F>>, &'k mut [RowSet]);

impl<F: Compared> Kernel for Answer<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self(sifter, rows, columns, answers) = self;
        sifter.answer_dense::<V::U32, F>(rows.clone(), columns, answers);
        sifter.answer_sparse::<V::U32>(rows, answers);
    }
}
