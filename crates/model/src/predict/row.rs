//! Answers for one row at a time, in memory that is set aside beforehand.

use boskage_data::Cell;
use boskage_math::Simd;
use boskage_runtime::Result;

use super::{ModelCache, Output, PredictOptions, PredictRequest};
use crate::{FlatEnsemble, Link, best_class};

#[derive(Clone)]
pub struct RowScorer<'a> {
    options: PredictOptions<'a>,
    forest: &'a FlatEnsemble,
    simd: Simd,
    /// The row, the forest's pairs, and then the answer.
    numbers: Vec<f64>,
}

impl<'a> RowScorer<'a> {
    pub fn new(options: PredictOptions<'a>, cache: &'a ModelCache) -> Self {
        let (model, forest) = (options.model, cache.flat_ensemble(options.model));
        let (features, pairs) = (model.schema.kinds().len(), forest.pairs());
        // Not zeros, for which allocators leave their quickest path.
        let numbers = vec![f64::NAN; features + 2 * pairs + options.width().max(model.outputs())];
        Self { options, forest, simd: Simd::best(), numbers }
    }

    /// `cells` has one for each feature.
    #[inline]
    pub fn score<'c>(
        &mut self,
        cells: impl ExactSizeIterator<Item = Cell<'c>>,
        offsets: Option<&[f64]>,
    ) -> Result<&[f64]> {
        let model = self.options.model;
        self.options.check_given(offsets, 1)?;
        model.schema.read_row(cells, model.unknown_category, &mut self.numbers)?;
        self.answer(offsets)
    }

    fn answer(&mut self, offsets: Option<&[f64]>) -> Result<&[f64]> {
        let (PredictOptions { model, trees, output }, forest) = (self.options, self.forest);
        let (row, rest) = self.numbers.split_at_mut(model.schema.kinds().len());
        let (pairs, answer) = rest.split_at_mut(2 * forest.pairs());
        let pairs = pairs.as_chunks_mut().0;
        let margins = &mut answer[..model.outputs()];
        match (offsets, &model.offset_features[..]) {
            (None, []) => margins.copy_from_slice(&model.intercepts),
            (_, columns) => {
                match offsets {
                    Some(given) => margins.copy_from_slice(given),
                    None => margins.iter_mut().zip(columns).for_each(|(to, &at)| *to = row[at]),
                }
                PredictRequest::check_offsets(margins, 1, model.outputs())?;
                margins
                    .iter_mut()
                    .zip(&model.intercepts)
                    .for_each(|(margin, start)| *margin += start);
            }
        }

        if output == Output::Leaf {
            forest.leaves_of_row(row, pairs, &mut answer[..trees]);
            return Ok(&answer[..trees]);
        }
        forest.add_to_row(trees, row, pairs, margins);
        match self.options.link() {
            Link::BestClass => margins[0] = model.class_number(best_class::<f64>(margins) as usize),
            link => self.simd.inline(
                #[inline(always)]
                || link.apply::<f64>(margins),
            ),
        }
        Ok(&answer[..self.options.width()])
    }
}
