//! Models in the files of XGBoost, LightGBM and ONNX. `docs/exchange.md` is the manual.
//!
//! A file that is read becomes an ordinary [`Model`], which is checked as one from our own file is.
//! No size that a file declares is trusted, and nothing here recurses over a tree.

mod assembly;
mod categories;
mod export;
mod labels;
mod lightgbm;
mod onnx;
mod xgboost;

use boskage_model::{Model, Split, Tree};
use boskage_runtime::{Result, bail, error};

use crate::xgboost::Encoding;
pub use crate::xgboost::{json_to_ubjson, ubjson_to_json};

/// A kind of file that another library loads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    XgboostJson,
    XgboostUbjson,
    Lightgbm,
    Onnx,
}

/// Reads a model of Boskage, XGBoost or LightGBM. Its first bytes tell which it is.
pub fn read(bytes: &[u8]) -> Result<Model> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
    let (library, model) = match text {
        [b'{', b'L' | b'l' | b'I' | b'i' | b'U' | b'#', ..] => {
            ("XGBoost", xgboost::read(text, Encoding::Ubjson))
        }
        [b'{', ..] if text.windows(9).any(|word| word == br#""learner""#) => {
            ("XGBoost", xgboost::read(text, Encoding::Json))
        }
        [b't', b'r', b'e', b'e', b'\n' | b'\r', ..] => ("LightGBM", lightgbm::read(text)),
        [b'b', b'i', b'n', b'f', ..] => bail!(
            ModelFile,
            "this is XGBoost's old binary format; load it there, and save it as .json or .ubj"
        ),
        [0x80, 2..=5, ..] => bail!(
            ModelFile,
            "this is a pickle, not a model file; unpickle it, and save the model by its own method"
        ),
        [] | [_, b'B', b'S', b'K', ..] | [0x89, ..] => return Model::from_bytes(bytes),
        _ => bail!(
            ModelFile,
            "this is not a Boskage model, nor XGBoost's JSON or UBJSON, nor LightGBM's text"
        ),
    };
    let checked = model.and_then(|model| model.check().map(|()| model));
    checked
        .map_err(|cause| error!(ModelFile, "cannot import this as a model of {library}: {cause}"))
}

/// The first feature whose absent entries in a sparse table go another way in the `target`'s library
/// than they do in `model`. They are missing to XGBoost, and zero to LightGBM.
fn differs_on_sparse_tables(model: &Model, target: Target) -> Option<usize> {
    let conventions = model.schema.conventions();
    let is_missing_there = match target {
        Target::XgboostJson | Target::XgboostUbjson => true,
        Target::Lightgbm => false,
        Target::Onnx => return None,
    };
    let are_zeros_missing = conventions.missing_values().any(|value| value == 0.0);
    if is_missing_there == conventions.absent_is_missing || are_zeros_missing {
        return None;
    }
    let mut splits = model.trees_in_use().iter().flat_map(Tree::splits);
    let differs = |split: &&Split| export::side_of(0.0, split, model) != split.missing;
    splits.find(differs).map(|split| split.feature)
}

/// Refuses an export that would not predict the same on the sparse table that `model` was trained on.
pub fn check_sparse(model: &Model, target: Target) -> Result<()> {
    let Some(feature) = differs_on_sparse_tables(model, target) else { return Ok(()) };
    let column = model.schema.key(feature);
    match target {
        Target::Lightgbm => bail!(
            Parameter,
            "cannot export the model to LightGBM: it was trained on a sparse table whose absent \
             entries in {column} are missing, and there they are 0; export to XGBoost"
        ),
        _ => bail!(
            Parameter,
            "cannot export the model to XGBoost: it was trained on a sparse table and tells 0 from a \
             missing value in {column}, but there an absent entry is missing; train with \
             unseen_missing=\"zero\" on numbers without NaN, or export to LightGBM"
        ),
    }
}

/// The rounds of `model` that are in use, as a file that predicts the same.
pub fn write(model: &Model, target: Target) -> Result<Vec<u8>> {
    let (format, bytes) = match target {
        Target::XgboostJson => ("XGBoost", xgboost::write(model, Encoding::Json)),
        Target::XgboostUbjson => ("XGBoost", xgboost::write(model, Encoding::Ubjson)),
        Target::Lightgbm => ("LightGBM", lightgbm::write(model)),
        Target::Onnx => ("ONNX", onnx::write(model)),
    };
    bytes.map_err(|cause| error!(Parameter, "cannot export the model to {format}: {cause}"))
}
