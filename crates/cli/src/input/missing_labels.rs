//! Rows that have no label: `--skip-unlabelled` leaves them out, and otherwise they are an error.

use boskage::{Column, Result};
use boskage_read::file::FileBatch;
use boskage_runtime::error;

use super::labelled_file::LabelShape;
use crate::output::console::counted;

pub(super) fn skip(batch: FileBatch, shape: LabelShape) -> Result<FileBatch> {
    let rows = unlabelled_rows(&batch, shape);
    batch.without(&rows)
}

/// Rows of weight 0 need no label.
pub(super) fn refuse(batch: FileBatch, shape: LabelShape) -> Result<FileBatch> {
    let mut rows = unlabelled_rows(&batch, shape);
    if let Some(Ok(weights)) = batch.weights.as_ref().map(Column::to_numbers) {
        rows.retain(|&row| weights[row] != 0.0);
    }
    let Some((&first, later)) = rows.split_first() else { return Ok(batch) };
    let others = match later.len() {
        0 => String::new(),
        count => format!(", as in at least {}", counted(count, "later row")),
    };
    Err(batch.locations.locate(error!(
        Row("label", first),
        "it is missing{others}; pass --skip-unlabelled to leave such rows out"
    )))
}

fn unlabelled_rows(batch: &FileBatch, shape: LabelShape) -> Vec<usize> {
    let masks = Vec::from_iter(batch.labels.iter().map(missing_mask));
    // A blank event or upper bound may stand for a censored time. Skipping those would bias the model.
    let is_unlabelled = |&row: &usize| match shape {
        LabelShape::Targets => masks.iter().any(|is_missing| is_missing[row]),
        LabelShape::TimeAndEvent => masks[0][row],
        LabelShape::Bounds => masks.iter().all(|is_missing| is_missing[row]),
    };
    (0..batch.table.rows()).filter(is_unlabelled).collect()
}

fn missing_mask(labels: &Column<'_>) -> Vec<bool> {
    if let Some(classes) = labels.as_categories() {
        return (0..classes.len()).map(|row| classes.level(row).is_none()).collect();
    }
    match labels.to_numbers() {
        Ok(numbers) => numbers.into_iter().map(f64::is_nan).collect(),
        // Labels that are neither classes nor numbers get their own error when they are used.
        Err(_) => vec![false; labels.len()],
    }
}
