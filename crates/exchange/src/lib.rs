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
mod sparse;
mod xgboost;

use boskage_model::Model;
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

/// The rounds of `model` that are in use, as a file that predicts the same.
pub fn write(model: &Model, target: Target) -> Result<Vec<u8>> {
    model.check_no_derived_features("another library's file")?;
    let model = &*sparse::adapted(model, target)?;
    let (format, bytes) = match target {
        Target::XgboostJson => ("XGBoost", xgboost::write(model, Encoding::Json)),
        Target::XgboostUbjson => ("XGBoost", xgboost::write(model, Encoding::Ubjson)),
        Target::Lightgbm => ("LightGBM", lightgbm::write(model)),
        Target::Onnx => ("ONNX", onnx::write(model)),
    };
    bytes.map_err(|cause| error!(Parameter, "cannot export the model to {format}: {cause}"))
}
