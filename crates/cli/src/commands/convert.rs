//! `boskage convert`.

use std::path::PathBuf;

use boskage::{Booster, Format, Result};
use boskage_runtime::bail;
use clap::Args;

use super::metadata::MetadataFlags;
use crate::output::{console, paths, signals};

/// Save a model in the format of Boskage, XGBoost, LightGBM or ONNX
#[derive(Args)]
pub(crate) struct Convert {
    /// A model file of Boskage, XGBoost or LightGBM
    model: PathBuf,
    /// Where to save it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// boskage, xgboost, lightgbm or onnx [default: from the output's extension, which is .bsk, .json
    /// or .ubj, .txt, or .onnx]
    #[arg(long, value_name = "FORMAT")]
    format: Option<Format>,
    #[command(flatten)]
    notes: MetadataFlags,
}

impl Convert {
    pub(crate) fn run(self) -> Result<()> {
        let output = &self.output;
        let Some(format) = self.format.or_else(|| Format::from_extension(output)) else {
            bail!(
                Parameter,
                "the extension of {} names no format; pass --format",
                output.display()
            );
        };
        paths::check_output(output, [&self.model])?;
        let booster = Booster::load(&self.model)?.with_metadata_for(format, self.notes.metadata)?;
        signals::save_uninterrupted(output, || booster.save_as(output, format))?;
        let (best, all) = (booster.best_rounds(), booster.rounds());
        if format != Format::Boskage && best < all {
            console::note(format_args!("wrote the best {best} of the model's {all} rounds"));
        }
        Ok(())
    }
}
