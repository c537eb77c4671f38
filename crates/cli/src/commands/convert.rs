//! `boskage convert`.

use std::path::PathBuf;

use boskage::{Booster, Format, Result, SqlDialect, bindings};
use boskage_runtime::{OutputFile, bail};
use clap::Args;

use super::metadata::MetadataFlags;
use crate::output::{console, paths, signals};

/// Save a model in the format of Boskage, XGBoost, LightGBM or ONNX, or as SQL or C
#[derive(Args)]
pub(crate) struct Convert {
    /// A model file of Boskage, XGBoost or LightGBM
    model: PathBuf,
    /// Where to save it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// boskage, xgboost, lightgbm, onnx, sql or c [default: from the output's extension, which is .bsk, .json
    /// or .ubj, .txt, .onnx, .sql or .c]
    #[arg(long, value_name = "FORMAT")]
    format: Option<Format>,
    /// For SQL: duckdb, postgresql or sqlite [default: duckdb]
    #[arg(long)]
    dialect: Option<SqlDialect>,
    /// For SQL: the table to read; for one in a schema, give the flag twice, with the schema first [default: input]
    #[arg(long, value_name = "NAME")]
    table: Vec<String>,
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
        let table = Vec::from_iter(self.table.iter().map(String::as_str));
        let content = match (self.dialect, Some(&table[..]).filter(|table| !table.is_empty())) {
            (None, None) => bindings::encode(&booster, output, format),
            (dialect, table) => bindings::encode_sql(&booster, format, dialect, table),
        }?;
        signals::save_uninterrupted(output, || OutputFile::create(output)?.finish_with(&content))?;
        let (best, all) = (booster.best_rounds(), booster.rounds());
        if format != Format::Boskage && best < all {
            console::note(format_args!("wrote the best {best} of the model's {all} rounds"));
        }
        Ok(())
    }
}
