//! Predicts for one row at a time, without allocating unless the model reads text.

use boskage_data::Cell;
use boskage_math::Simd;
use boskage_runtime::Result;

use super::{ModelCache, Output, PredictOptions, PredictRequest};
use crate::{Deriver, FlatEnsemble, Link, Model, best_class};

#[derive(Clone)]
pub struct RowScorer<'a> {
    options: PredictOptions<'a>,
    deriver: &'a Deriver,
    ensemble: &'a FlatEnsemble,
    simd: Simd,
    /// The row's features, then the ensemble's value pairs, and then the result. One buffer means one
    /// allocation, which matters to callers that make a scorer for each row.
    buffer: Vec<f64>,
}

impl<'a> RowScorer<'a> {
    pub fn new(options: PredictOptions<'a>, cache: &'a ModelCache) -> Self {
        let model = options.model;
        let ensemble = cache.flat_ensemble(model);
        let result = options.width().max(model.outputs());
        // Zeros would go through `calloc`, which is slower for small blocks.
        let buffer = vec![f64::NAN; model.feature_count() + 2 * ensemble.pairs() + result];
        Self { options, deriver: cache.deriver(model), ensemble, simd: Simd::best(), buffer }
    }

    /// `cells` has one for each input column.
    #[inline]
    pub fn score<'c>(
        &mut self,
        cells: impl ExactSizeIterator<Item = Cell<'c>>,
        offsets: Option<&[f64]>,
    ) -> Result<&[f64]> {
        let model = self.options.model;
        self.options.check_given_offsets(offsets, 1)?;
        let (row, unknown) = (&mut self.buffer[..model.feature_count()], model.unknown_category);
        if self.deriver.reads_text() {
            let cells = Vec::from_iter(cells);
            model.schema.read_row(cells.iter().copied(), unknown, row)?;
            self.deriver.apply_to_row(row, &cells);
        } else {
            model.schema.read_row(cells, unknown, row)?;
            self.deriver.apply_to_row(row, &[]);
        }
        self.score_buffer(offsets)
    }

    /// Scores the features that are at the start of the buffer.
    fn score_buffer(&mut self, offsets: Option<&[f64]>) -> Result<&[f64]> {
        let PredictOptions { model, trees, output } = self.options;
        let (row, rest) = self.buffer.split_at_mut(model.feature_count());
        let (pairs, result) = rest.split_at_mut(2 * self.ensemble.pairs());
        let (pairs, _) = pairs.as_chunks_mut();
        let margins = &mut result[..model.outputs()];
        start_margins(model, row, offsets, margins)?;

        if output == Output::Leaf {
            self.ensemble.leaves_of_row(row, pairs, &mut result[..trees]);
            return Ok(&result[..trees]);
        }
        self.ensemble.add_to_row(trees, row, pairs, margins);
        match self.options.link() {
            Link::BestClass => margins[0] = model.class_number(best_class::<f64>(margins) as usize),
            link => self.simd.inline(
                #[inline(always)]
                || link.apply::<f64>(margins),
            ),
        }
        Ok(&result[..self.options.width()])
    }
}

/// Sets the `margins` to the intercepts, plus any offsets that are given or are in the `row`.
#[inline]
fn start_margins(
    model: &Model,
    row: &[f64],
    offsets: Option<&[f64]>,
    margins: &mut [f64],
) -> Result<()> {
    let per_row = model.offsets_per_row();
    match (offsets, &model.offset_features[..]) {
        (None, []) => {
            margins.copy_from_slice(&model.intercepts);
            return Ok(());
        }
        (Some(given), _) => margins[..per_row].copy_from_slice(given),
        (None, columns) => {
            for (margin, &column) in margins.iter_mut().zip(columns) {
                *margin = row[column];
            }
        }
    }
    PredictRequest::check_offsets(&margins[..per_row], 1, per_row)?;
    margins[per_row..].fill(0.0);
    for (margin, intercept) in margins.iter_mut().zip(&model.intercepts) {
        *margin += intercept;
    }
    Ok(())
}
