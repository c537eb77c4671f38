//! The names of columns. LightGBM allows no spaces or JSON punctuation in them, and goes by position.

use std::collections::BTreeSet;

use boskage_data::Schema;
use boskage_runtime::{Result, ensure, error};

use super::text::NAMES;
use crate::assembly;

/// With an underscore for each character that LightGBM does not allow.
fn spelt(name: &str) -> String {
    let is_barred = |c: char| c.is_ascii_control() || " \"\\,:[]{}".contains(c);
    // LightGBM splits the line at each `=` and drops the empty pieces.
    let loses_sign = name.starts_with('=') || name.ends_with('=');
    format!("{:_<1}", name.replace(|c| is_barred(c) || (loses_sign && c == '='), "_"))
}

/// The names for the header.
pub(super) fn for_header(schema: &Schema) -> Result<Vec<String>> {
    let Some(names) = schema.names() else {
        return Ok((0..schema.kinds().len()).map(|at| format!("Column_{at}")).collect());
    };
    let (spelt, mut seen) = (Vec::from_iter(names.iter().map(|name| spelt(name))), BTreeSet::new());
    for name in &spelt {
        ensure!(
            seen.insert(name),
            Data,
            "two columns would be named {name:?}, without spaces and punctuation; rename one"
        );
    }
    Ok(spelt)
}

/// The true names as JSON, if the header loses more of them than their spaces.
pub(super) fn originals(schema: &Schema) -> Option<String> {
    let is_changed = |name: &String| spelt(name) != name.replace(' ', "_");
    let names = schema.names().filter(|names| names.iter().any(is_changed))?;
    Some(serde_json::Value::from(names).to_string())
}

/// From the header's names and any [`originals`]. A name that was edited in the header stays so.
pub(super) fn read(mut names: Vec<String>, originals: Option<&str>) -> Result<Option<Vec<String>>> {
    let originals: Vec<String> = serde_json::from_str(originals.unwrap_or("[]"))
        .map_err(|cause| error!(ModelFile, "{NAMES}: {cause}"))?;
    for (name, original) in names.iter_mut().zip(originals) {
        if *name == spelt(&original) {
            *name = original;
        }
    }
    Ok(assembly::feature_names(names, "Column_"))
}
