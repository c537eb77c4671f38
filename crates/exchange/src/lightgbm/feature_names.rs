//! Feature names. LightGBM allows no spaces or JSON punctuation in them, so an export replaces those,
//! and keeps the original names on a line of our own.

use std::collections::BTreeSet;

use boskage_data::Schema;
use boskage_runtime::{Result, ensure, error};

use super::text::NAMES_KEY;
use crate::import;

/// Replaces each character that LightGBM does not allow with an underscore. An empty name becomes one.
fn sanitize(name: &str) -> String {
    let is_forbidden = |c: char| c.is_ascii_control() || " \"\\,:[]{}".contains(c);
    // LightGBM splits the line at each `=` and drops the empty pieces.
    let loses_equals_sign = name.starts_with('=') || name.ends_with('=');
    format!("{:_<1}", name.replace(|c| is_forbidden(c) || (loses_equals_sign && c == '='), "_"))
}

/// The names for the header.
pub(super) fn for_header(schema: &Schema) -> Result<Vec<String>> {
    let Some(names) = schema.names() else {
        return Ok((0..schema.kinds().len()).map(|column| format!("Column_{column}")).collect());
    };
    let sanitized = Vec::from_iter(names.iter().map(|name| sanitize(name)));
    let mut seen = BTreeSet::new();
    for name in &sanitized {
        ensure!(
            seen.insert(name),
            Data,
            "two columns would be named {name:?}, without spaces and punctuation; rename one"
        );
    }
    Ok(sanitized)
}

/// The original names as JSON, if the header changes more than their spaces.
pub(super) fn originals(schema: &Schema) -> Option<String> {
    let is_changed = |name: &String| sanitize(name) != name.replace(' ', "_");
    let names = schema.names().filter(|names| names.iter().any(is_changed))?;
    Some(serde_json::Value::from(names).to_string())
}

/// Restores any [`originals`], except where someone has since edited the name in the header.
pub(super) fn read(mut names: Vec<String>, originals: Option<&str>) -> Result<Option<Vec<String>>> {
    let originals: Vec<String> = serde_json::from_str(originals.unwrap_or("[]"))
        .map_err(|cause| error!(ModelFile, "{NAMES_KEY}: {cause}"))?;
    for (name, original) in names.iter_mut().zip(originals) {
        if *name == sanitize(&original) {
            *name = original;
        }
    }
    Ok(import::feature_names(names, "Column_"))
}
