//! The flag that gives a saved model the user's own text.

use clap::Args;

#[derive(Args)]
pub(crate) struct MetadataFlags {
    /// Text to keep in the model file, such as owner=risk; may be repeated
    #[arg(long, value_name = "KEY=TEXT", value_parser = parse_entry)]
    pub(crate) metadata: Vec<(String, String)>,
}

fn parse_entry(entry: &str) -> Result<(String, String), &'static str> {
    let (key, text) = entry.split_once('=').ok_or("it must be KEY=TEXT, such as owner=risk")?;
    Ok((key.into(), text.into()))
}
