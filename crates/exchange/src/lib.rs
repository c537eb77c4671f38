//! Imports models from XGBoost and LightGBM, and exports models to those, to ONNX, and as SQL or C.
//! `docs/exchange.md` is the manual.
//!
//! An imported file becomes an ordinary [`Model`], and passes the same checks as one of our own
//! files. Files may be damaged or hostile, so no size that a file declares is trusted, and nothing
//! here recurses over a tree. An export predicts the same as its model, or is refused.
//!
//! To add an export format:
//!
//! 1. Write a module with a `write` function. `export.rs` has what the writers share.
//! 2. Add a [`Target`], with an arm in [`write()`] and another in `sparse.rs`.
//! 3. Give it a name and an extension as a `Format` in `crates/boskage/src/files.rs`.
//! 4. Repeat those in `python/boskage/_model/booster.py`, in the help text in
//!    `crates/cli/src/commands/convert.rs`, and in `docs/exchange.md`.

mod c;
mod categories;
mod category_keys;
mod export;
mod formula;
mod import;
mod lightgbm;
mod onnx;
mod output_names;
mod sparse;
mod sql;
mod xgboost;

use boskage_model::Model;
use boskage_runtime::{Result, bail, error};

pub use crate::sql::{Query, SqlDialect};
use crate::xgboost::Encoding;
pub use crate::xgboost::{json_to_ubjson, ubjson_to_json};

/// A file format to export to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target<'t> {
    XgboostJson,
    XgboostUbjson,
    Lightgbm,
    Onnx,
    Sql(Query<'t>),
    C { prediction_names: &'t [String] },
}

/// Reads a model file of Boskage, XGBoost or LightGBM. Its first bytes tell which.
pub fn read(bytes: &[u8]) -> Result<Model> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
    let (library, model) = match text {
        // In UBJSON, the brace is followed by the length of a key, or by a count.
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
        // The protocol number of a pickle.
        [0x80, 2..=5, ..] => bail!(
            ModelFile,
            "this is a pickle, not a model file; unpickle it, and save the model by its own method"
        ),
        // Our own reader reports an empty file, and one whose magic number is damaged.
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

/// The content of a file that holds the rounds of `model` that are in use.
pub fn write(model: &Model, target: Target<'_>) -> Result<Vec<u8>> {
    if matches!(target, Target::XgboostJson | Target::XgboostUbjson | Target::Lightgbm) {
        export::check_no_derived_features(model)?;
    }
    let model = &*sparse::adapt_for_export(model, target)?;
    let (format, bytes) = match target {
        Target::XgboostJson => ("XGBoost", xgboost::write(model, Encoding::Json)),
        Target::XgboostUbjson => ("XGBoost", xgboost::write(model, Encoding::Ubjson)),
        Target::Lightgbm => ("LightGBM", lightgbm::write(model)),
        Target::Onnx => ("ONNX", onnx::write(model)),
        Target::Sql(query) => ("SQL", sql::write(model, query)),
        Target::C { prediction_names } => ("C", c::write(model, prediction_names)),
    };
    bytes.map_err(|cause| error!(Parameter, "cannot export the model to {format}: {cause}"))
}
