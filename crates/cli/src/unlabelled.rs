//! Rows of a file that have no label: they are left out, or refused.

use boskage::{Column, Result};
use boskage_read::file::FileBatch;
use boskage_runtime::error;

use crate::console::counted;
use crate::labelled_file::LabelShape;

pub(crate) fn skip(batch: FileBatch, shape: LabelShape) -> Result<FileBatch> {
    let rows = find(&batch, shape);
    batch.without(&rows)
}

/// Rows of weight 0 need no label.
pub(crate) fn refuse(batch: FileBatch, shape: LabelShape) -> Result<FileBatch> {
    let mut rows = find(&batch, shape);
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

fn find(batch: &FileBatch, shape: LabelShape) -> Vec<usize> {
    let gaps = Vec::from_iter(batch.labels.iter().map(gaps));
    // A blank event or upper bound may stand for a censored time. Skipping those would bias the model.
    let is_unlabelled = |&row: &usize| match shape {
        LabelShape::Targets => gaps.iter().any(|column| column[row]),
        LabelShape::TimeAndEvent => gaps[0][row],
        LabelShape::Bounds => gaps.iter().all(|column| column[row]),
    };
    (0..batch.table.rows()).filter(is_unlabelled).collect()
}

fn gaps(labels: &Column<'_>) -> Vec<bool> {
    if let Some(classes) = labels.as_categories() {
        return (0..classes.len()).map(|row| classes.level(row).is_none()).collect();
    }
    match labels.to_numbers() {
        Ok(numbers) => numbers.into_iter().map(f64::is_nan).collect(),
        // Such labels are refused where they are used.
        Err(_) => vec![false; labels.len()],
    }
}
