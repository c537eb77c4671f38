//! Predicts each training row with a model that did not see it.

use boskage_model::Link;
use boskage_runtime::ensure_memory;
use boskage_train::Fold;

use crate::execution::Execution;
use crate::{Booster, Dataset, Output, Predictions, Result};

/// A dataset's rows, and which of them each fold holds out.
pub(crate) struct FoldedRows<'a> {
    data: Dataset<'a>,
    folds: Vec<Fold>,
    execution: Execution,
}

impl<'a> FoldedRows<'a> {
    pub(crate) fn new(data: &Dataset<'a>, folds: Vec<Fold>, execution: Execution) -> Self {
        Self { data: data.clone(), folds, execution }
    }

    /// There must be one of the `boosters` for each fold, and at least one.
    pub(crate) fn out_of_fold(&self, boosters: &[Booster]) -> Result<Predictions> {
        let (rows, width) = (self.data.table().rows(), boosters[0].predictor().width()?);
        let can_average = boosters[0].model.link != Link::BestClass;
        let bytes = rows * (2 * width + 1) * size_of::<f64>();
        ensure_memory(bytes, format_args!("the out-of-fold predictions of {rows} rows"))?;

        let mut means = vec![f64::NAN; rows * width];
        let mut times_held_out = vec![0.0; rows];
        for (fold, booster) in self.folds.iter().zip(boosters) {
            for (row, values) in self.predict(booster, Output::Value)?.rows().enumerate() {
                if fold.held_out[row] == 0.0 {
                    continue;
                }
                times_held_out[row] += 1.0;
                let row_means = &mut means[row * width..][..width];
                if times_held_out[row] == 1.0 || !can_average {
                    row_means.copy_from_slice(values);
                    continue;
                }
                for (mean, value) in row_means.iter_mut().zip(values) {
                    *mean += (value - *mean) / times_held_out[row];
                }
            }
        }
        Ok(Predictions { values: means, rows, width })
    }

    pub(crate) fn predict(&self, booster: &Booster, output: Output) -> Result<Predictions> {
        let mut predictor = booster.predictor().output(output);
        predictor.execution = self.execution.clone();
        let offsets = self.data.offsets_for(booster.model.offsets_per_row());
        if let Some(offsets) = &offsets {
            predictor = predictor.offsets(offsets);
        }
        predictor.predict(self.data.table())
    }
}
