//! `boskage convert`.

use std::path::PathBuf;

use boskage::{Booster, Format, Result};
use boskage_model::Model;
use boskage_runtime::bail;
use clap::Args;

use crate::{console, destination, draft};

/// Save a model in the format of Boskage, XGBoost, LightGBM or ONNX
#[derive(Args)]
pub(crate) struct Convert {
    /// A model file of Boskage, XGBoost or LightGBM
    model: PathBuf,
    /// Where to save it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// boskage, xgboost, lightgbm or onnx [default: by the output's extension, which is .bsk, .json
    /// or .ubj, .txt, or .onnx]
    #[arg(long, value_name = "FORMAT")]
    format: Option<Format>,
}

impl Convert {
    pub(crate) fn run(self) -> Result<()> {
        let Some(format) = self.format.or_else(|| destination::format_of(&self.output)) else {
            bail!(Parameter, "the name {} tells no format; pass --format", self.output.display());
        };
        destination::check(&self.output, [&self.model])?;
        let booster = Booster::load(&self.model)?;
        draft::finishing(&self.output, || booster.save_as(&self.output, format))?;
        if format != Format::Boskage {
            note_dropped_rounds(booster.model());
        }
        Ok(())
    }
}

/// Another library's file has only the rounds that are in use.
fn note_dropped_rounds(model: &Model) {
    let (used, all) = (model.rounds_in_use(), model.rounds());
    if used < all {
        console::note(format_args!("wrote the best {used} of the model's {all} rounds"));
    }
}
