//! Divides the file into sections of `name=value` lines, and parses and writes such lines.

use std::collections::BTreeMap;
use std::fmt::{Debug, Write};
use std::str::FromStr;

use boskage_runtime::{Result, bail, ensure, error};

use crate::output_names;

pub(super) const END_OF_TREES: &str = "end of trees";
pub(super) const END_OF_PARAMETERS: &str = "end of parameters";
pub(super) const PANDAS_KEY: &str = "pandas_categorical";
/// Our line for feature names that LightGBM does not allow.
pub(super) const NAMES_KEY: &str = "boskage_names";
/// The line that follows the trees, in its spellings before and since LightGBM 3.
const IMPORTANCES: [&str; 2] = ["feature importances:", "feature_importances:"];

#[derive(Default)]
pub(super) struct Sections<'t> {
    pub header: Fields<'t>,
    pub trees: Vec<Fields<'t>>,
    pub parameters: Fields<'t>,
    /// The next three are JSON.
    pub pandas: Option<&'t str>,
    pub output_names: Option<&'t str>,
    pub original_names: Option<&'t str>,
}

impl<'t> Sections<'t> {
    pub(super) fn new(text: &'t str) -> Result<Self> {
        let lines = text.split(['\n', '\r']).map(str::trim_ascii).filter(|line| !line.is_empty());
        // The first line is `tree`.
        let (mut sections, mut lines) = (Self::default(), lines.skip(1));
        let mut is_in_importances = false;
        for line in lines.by_ref() {
            is_in_importances = IMPORTANCES.contains(&line);
            if is_in_importances || line == END_OF_TREES {
                break;
            }
            let (name, value) = line.split_once('=').unwrap_or((line, ""));
            if name == "Tree" {
                sections.trees.push(Fields::default());
            }
            let fields = sections.trees.last_mut().unwrap_or(&mut sections.header);
            ensure!(fields.0.insert(name, value).is_none(), ModelFile, "it has {name:.40} twice");
        }
        // The category names come last, so a file that is cut anywhere would predict wrongly.
        let mut is_complete = false;
        for line in lines {
            is_complete = matches!(line, END_OF_PARAMETERS | "end of parser");
            is_in_importances =
                IMPORTANCES.contains(&line) || (is_in_importances && line.contains('='));
            let parameter = line.strip_prefix('[').and_then(|line| line.strip_suffix(']'));
            match (parameter.and_then(|text| text.split_once(':')), line.split_once(':')) {
                (Some((name, value)), _) => _ = sections.parameters.0.insert(name, value.trim()),
                (_, Some((output_names::KEY, json))) => sections.output_names = Some(json),
                (_, Some((NAMES_KEY, json))) => sections.original_names = Some(json),
                (_, Some((PANDAS_KEY, json))) => {
                    (sections.pandas, is_complete) = (Some(json), true)
                }
                _ => {}
            }
        }
        // A file from before 2.3 has no parameters, and may end with the importances.
        ensure!(
            is_complete || (is_in_importances && sections.predates_2_3()),
            ModelFile,
            "it is cut short"
        );
        Ok(sections)
    }

    /// Whether LightGBM wrote it before release 2.3. Files before 2.0.12 have no version at all.
    pub(super) fn predates_2_3(&self) -> bool {
        matches!(self.header.text("version"), None | Some("v2"))
    }
}

/// The lines of one section, by name.
#[derive(Default)]
pub(super) struct Fields<'t>(BTreeMap<&'t str, &'t str>);

impl<'t> Fields<'t> {
    pub(super) fn text(&self, name: &str) -> Option<&'t str> {
        self.0.get(name).copied()
    }

    pub(super) fn get<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.text(name).map(|text| parse(name, text)).transpose()
    }

    pub(super) fn require<T: FromStr>(&self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| error!(ModelFile, "it lacks {name}"))
    }

    /// Exactly `count` values, separated by spaces.
    pub(super) fn list<T: FromStr>(&self, name: &str, count: usize) -> Result<Vec<T>> {
        let words = self.text(name).unwrap_or_default().split(' ').filter(|word| !word.is_empty());
        let values: Vec<T> = words.map(|word| parse(name, word)).collect::<Result<_>>()?;
        if values.len() != count {
            bail!(ModelFile, "its {name} has {} values, and should have {count}", values.len());
        }
        Ok(values)
    }
}

pub(super) fn parse<T: FromStr>(name: &str, text: &str) -> Result<T> {
    text.parse().map_err(|_| error!(ModelFile, "its {name} cannot be \"{text:.40}\""))
}

/// Appends `name=` and the numbers, each with all the digits that it needs to be read back exactly.
pub(super) fn write_field<T: Debug>(
    out: &mut String,
    name: &str,
    numbers: impl IntoIterator<Item = T>,
) {
    *out += name;
    out.push('=');
    for (index, number) in numbers.into_iter().enumerate() {
        _ = write!(out, "{}{number:?}", if index == 0 { "" } else { " " });
    }
    out.push('\n');
}
