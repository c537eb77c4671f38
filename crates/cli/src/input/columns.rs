//! The flags that set columns aside, whether or not the command needs labels.

use boskage::{Booster, Result};
use boskage_runtime::ensure;
use clap::Args;

use crate::output::console::counted;

#[derive(Args)]
#[command(next_help_heading = "Columns")]
pub(crate) struct ColumnFlags {
    /// The column with an offset to add to the margin; for several outputs, one for each
    #[arg(long, value_name = "COLUMNS")]
    pub(crate) offset: Vec<String>,
    /// Columns that are not features
    #[arg(long, value_name = "COLUMNS")]
    pub(crate) ignore: Vec<String>,
}

impl ColumnFlags {
    /// Fails unless `--offset` names as many columns as the model needs.
    pub(crate) fn check_offsets(&self, booster: &Booster) -> Result<()> {
        let (given, needed) = (column_names(&self.offset).len(), booster.model().offsets_per_row());
        ensure!(
            given == needed || (given == 0 && !booster.model().needs_offset),
            Parameter,
            "the model needs {} for its offset; pass --offset with that many",
            counted(needed, "column")
        );
        Ok(())
    }
}

/// The column names in the values of a repeated flag. Commas separate names, and `\,` is a comma
/// within a name.
pub(crate) fn column_names(values: &[String]) -> Vec<String> {
    let split = |value: &String| {
        let mut names: Vec<String> = Vec::new();
        for piece in value.split(',') {
            match names.last_mut() {
                Some(name) if name.ends_with('\\') => {
                    name.pop();
                    name.push(',');
                    name.push_str(piece);
                }
                _ => names.push(piece.to_owned()),
            }
        }
        names
    };
    values.iter().flat_map(split).collect()
}
