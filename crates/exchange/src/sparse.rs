//! Exporting a model that was trained on a sparse table. XGBoost reads an absent entry as missing,
//! while LightGBM and our own models read it as 0.

use std::borrow::Cow;

use boskage_model::{Model, Split, Tree};
use boskage_runtime::{Result, bail};

use crate::Target;

/// The model to write, so that the file predicts the same on sparse tables.
///
/// If training saw no missing values, their direction is free, and can be made that of 0 for XGBoost.
pub(crate) fn adapt_for_export<'m>(model: &'m Model, target: Target<'_>) -> Result<Cow<'m, Model>> {
    let Some(training) = model.sparse_training else { return Ok(Cow::Borrowed(model)) };
    let conventions = model.schema.conventions();
    let is_read_alike = match target {
        _ if conventions.missing_values().any(|value| value == 0.0) => true,
        Target::XgboostJson | Target::XgboostUbjson => conventions.absent_is_missing,
        Target::Lightgbm => !conventions.absent_is_missing,
        Target::Onnx | Target::Sql(_) | Target::C { .. } => true,
    };
    let side_of_zero = |split: &Split| model.side_of(0.0, split);
    let mut splits = model.trees_in_use().iter().flat_map(Tree::splits);
    let Some(split) = splits.find(|split| !is_read_alike && side_of_zero(split) != split.missing)
    else {
        return Ok(Cow::Borrowed(model));
    };
    let column = model.schema.key(split.feature);
    if target == Target::Lightgbm {
        bail!(
            Parameter,
            "cannot export the model to LightGBM: it was trained on a sparse table whose absent \
             entries in {column} are missing, and LightGBM reads them as 0; export to XGBoost"
        );
    }
    if training.saw_missing || !conventions.missing_numbers.is_empty() {
        bail!(
            Parameter,
            "cannot export the model to XGBoost: it was trained on a sparse table, and tells its \
             absent entries in {column} from missing values, which XGBoost cannot; export to \
             LightGBM, or train on a dense table if XGBoost will get one"
        );
    }
    let mut adapted = model.clone();
    for split in adapted.trees.iter_mut().flat_map(Tree::splits_mut) {
        split.missing = side_of_zero(split);
    }
    Ok(Cow::Owned(adapted))
}
