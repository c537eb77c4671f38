//! Exports of a model that was trained on a sparse table. An absent entry there is missing to XGBoost,
//! and zero to LightGBM and to our own models.

use boskage_model::{Model, Split, Tree};
use boskage_runtime::{Result, bail};

use crate::{Target, export, write};

/// What is known of the sparse table that a model was trained on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SparseTraining {
    /// Whether any split may have learned from missing values where to send them.
    pub saw_missing: bool,
}

/// As [`write`], for a file that must predict the same on sparse tables.
pub fn write_for_sparse(
    model: &Model,
    target: Target,
    training: SparseTraining,
) -> Result<Vec<u8>> {
    let conventions = model.schema.conventions();
    let is_read_alike = match target {
        _ if conventions.missing_values().any(|value| value == 0.0) => true,
        Target::XgboostJson | Target::XgboostUbjson => conventions.absent_is_missing,
        Target::Lightgbm => !conventions.absent_is_missing,
        Target::Onnx => true,
    };
    let side_of_zero = |split: &Split| export::side_of(0.0, split, model);
    let mut splits = model.trees_in_use().iter().flat_map(Tree::splits);
    let Some(split) = splits.find(|split| !is_read_alike && side_of_zero(split) != split.missing)
    else {
        return write(model, target);
    };
    let column = model.schema.key(split.feature);
    if target == Target::Lightgbm {
        bail!(
            Parameter,
            "cannot export the model to LightGBM: it was trained on a sparse table whose absent \
             entries in {column} are missing, and there they are 0; export to XGBoost"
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
    let mut changed = model.clone();
    for split in changed.trees.iter_mut().flat_map(Tree::splits_mut) {
        split.missing = side_of_zero(split);
    }
    write(&changed, target)
}
