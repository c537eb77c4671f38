//! Predicts each training row with a model that did not see it.

use std::sync::Arc;

use boskage_model::Link;
use boskage_runtime::ensure_memory;
use boskage_train::Fold;

use crate::execution::Execution;
use crate::{Booster, Dataset, Output, Predictions, Result, Table};

/// A dataset's rows, and which of them each fold holds out.
pub(crate) struct FoldedRows<'a> {
    table: Table<'a>,
    offsets: Option<Arc<Vec<f64>>>,
    folds: Vec<Fold>,
    execution: Execution,
}

impl<'a> FoldedRows<'a> {
    /// For models with this many `outputs`.
    pub(crate) fn new(
        data: &Dataset<'a>,
        folds: Vec<Fold>,
        outputs: usize,
        execution: Execution,
    ) -> Self {
        let offsets = data.offsets_for(outputs);
        Self { table: data.table().clone(), offsets, folds, execution }
    }

    /// There must be one of the `boosters` for each fold, and at least one.
    pub(crate) fn out_of_fold(&self, boosters: &[Booster]) -> Result<Predictions> {
        let (rows, width) = (self.table.rows(), boosters[0].predictor().width()?);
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
        if let Some(offsets) = &self.offsets {
            predictor = predictor.offsets(offsets);
        }
        predictor.predict(&self.table)
    }
}
