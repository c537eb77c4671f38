//! Detects labels and weights under which many rows start with a negligible hessian. Regularisation
//! that is measured in mean hessians would keep such rows from ever being fitted.

use boskage_runtime::Result;

use super::label_stats::LabelStats;
use crate::objective::losses::Hessian;
use crate::objective::{Row, TaskKind, WeightedRows};

/// A hessian below this fraction of the mean is negligible.
const NEGLIGIBLE_FRACTION: f64 = 1.0 / 50.0;
/// Hessians are uneven if more than this fraction of the rows have a negligible one.
const MAX_FRACTION_OF_ROWS: f64 = 0.1;
/// Under a robust loss, they are also uneven if those rows hold more than this fraction of the gradient.
const MAX_FRACTION_OF_GRADIENT: f64 = 0.25;

#[derive(Clone, Copy)]
pub(super) struct UnevenHessians {
    /// The factor on penalties. If the rows with negligible hessians hold much of the gradient, it is
    /// their mean hessian, which a penalty must not outweigh. Otherwise it is 1.
    pub penalty_factor: f64,
}

pub(super) fn find(labels: &LabelStats<'_>) -> Result<Option<UnevenHessians>> {
    for output in labels.labelled_outputs() {
        if let Some(uneven) = find_in_output(labels, output)? {
            return Ok(Some(uneven));
        }
    }
    Ok(None)
}

fn find_in_output(labels: &LabelStats<'_>, output: usize) -> Result<Option<UnevenHessians>> {
    let (rows, loss) = (labels.rows(output), labels.task.losses[output]);
    let hessian_kind = loss.properties().hessian;
    let depends_on_label = hessian_kind != Hessian::Constant
        && labels.task.link.family().is_none()
        && matches!(labels.task.kind(), TaskKind::Regression | TaskKind::Survival);

    // If the hessians do not depend on the labels, only the weights can make them uneven.
    let mut first_round = None;
    if depends_on_label {
        let intercept = loss.pointwise().intercept(rows)?;
        first_round = Some((loss.rescaled(rows, &vec![intercept; rows.outputs])?, intercept));
    } else if labels.collective().total(rows.targets.weights.is_some().into())? == 0 {
        return Ok(None);
    }
    let derivatives = |row: Row<'_>| match first_round {
        Some((loss, intercept)) => {
            loss.derivatives([row.label, row.second], intercept + row.offset())
        }
        None => (0.0, 1.0),
    };
    let hessian = |row: Row<'_>| derivatives(row).1;
    let total_hessian = rows.sum(1, |row, sums| sums.add(0, hessian(row)))?.swap_remove(0);

    if hessian_kind == Hessian::Robust {
        let threshold = NEGLIGIBLE_FRACTION * total_hessian.ratio(&rows.total_weight()?);
        if let Some(mean_hessian) = mean_hessian_of_unfitted_rows(rows, derivatives, threshold)? {
            return Ok(Some(UnevenHessians { penalty_factor: mean_hessian.min(1.0) }));
        }
    }
    let count = labels.count()? as f64;
    let threshold = NEGLIGIBLE_FRACTION * total_hessian.value() / count;
    let negligible = labels.count_where(output, |row, weight| hessian(row) * weight < threshold)?;
    let is_uneven = negligible as f64 > MAX_FRACTION_OF_ROWS * count;
    Ok(is_uneven.then_some(UnevenHessians { penalty_factor: 1.0 }))
}

/// The mean of the hessians below `threshold`, if their rows hold much of the gradient. Those rows may
/// be few: that happens under a robust loss when most labels are equal.
fn mean_hessian_of_unfitted_rows(
    rows: WeightedRows<'_>,
    derivatives: impl Fn(Row<'_>) -> (f64, f64) + Sync,
    threshold: f64,
) -> Result<Option<f64>> {
    const ALL_GRADIENTS: usize = 0;
    const GRADIENTS: usize = 1;
    const HESSIANS: usize = 2;
    const WEIGHTS: usize = 3;
    let sums = rows.sum(4, |row, sums| {
        let (gradient, hessian) = derivatives(row);
        sums.add(ALL_GRADIENTS, gradient.abs());
        if hessian < threshold {
            sums.add(GRADIENTS, gradient.abs());
            sums.add(HESSIANS, hessian);
            sums.add(WEIGHTS, 1.0);
        }
    })?;
    let hold_much = sums[GRADIENTS].ratio(&sums[ALL_GRADIENTS]) > MAX_FRACTION_OF_GRADIENT;
    Ok(hold_much.then(|| sums[HESSIANS].ratio(&sums[WEIGHTS])))
}
