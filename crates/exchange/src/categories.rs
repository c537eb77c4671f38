//! Converts between another library's category codes and ours.
//!
//! Our code for a category is its index among the sorted categories of its column. A file's codes
//! may be in any order, and may or may not come with names.

use std::collections::{BTreeMap, BTreeSet};

use boskage_data::{ColumnKind, Level, Levels, Schema};
use boskage_model::{Side, Split, SplitTest, Tree};
use boskage_runtime::{Result, bail, ensure, error};

/// A file's categorical features, each with the name of every code if the file has names.
pub(crate) type CategoricalFeatures = BTreeMap<usize, Option<Vec<Level>>>;

/// Replaces the file's codes in `trees` with ours, and returns the kind of each feature.
pub(crate) fn convert_codes(
    trees: &mut [Tree],
    features: usize,
    categorical: CategoricalFeatures,
) -> Result<Vec<ColumnKind>> {
    let mut sets_by_feature = BTreeMap::<usize, Vec<&mut Vec<u32>>>::new();
    for split in trees.iter_mut().flat_map(Tree::splits_mut) {
        let feature = split.feature;
        ensure!(feature < features, ModelFile, "it splits on column {feature}, of only {features}");
        if let SplitTest::OneOf(codes) = &mut split.test {
            sets_by_feature.entry(feature).or_default().push(codes);
        }
    }
    let mut kinds = vec![ColumnKind::Number; features];
    for (feature, names) in categorical {
        let levels = convert_sets(sets_by_feature.remove(&feature).unwrap_or_default(), names);
        let levels = levels.map_err(|error| error.within(format_args!("column {feature}")))?;
        kinds[feature] = ColumnKind::Category(levels);
    }
    Ok(kinds)
}

/// Converts the `sets` of one feature's splits, and returns its categories. Without `names`, each
/// code that some set holds becomes a category whose name is that number.
fn convert_sets(sets: Vec<&mut Vec<u32>>, names: Option<Vec<Level>>) -> Result<Levels> {
    let name_by_code: BTreeMap<u32, Level> = match names {
        Some(names) => (0..).zip(names).collect(),
        None => {
            let codes = BTreeSet::from_iter(sets.iter().flat_map(|codes| codes.iter().copied()));
            codes.into_iter().map(|code| (code, i64::from(code).into())).collect()
        }
    };
    let levels: Levels = name_by_code.values().cloned().collect();
    ensure!(
        levels.len() == name_by_code.len(),
        ModelFile,
        "two of its categories have the same name"
    );
    for codes in sets {
        for code in codes.iter_mut() {
            let ours = name_by_code.get(code).and_then(|name| levels.code(name));
            let unnamed = || error!(ModelFile, "a split lists the code {code}, which has no name");
            *code = ours.ok_or_else(unnamed)? as u32;
        }
        codes.sort_unstable();
        codes.dedup();
    }
    Ok(levels)
}

/// The codes that one column's categories get in an exported file.
pub(crate) struct FileCodes {
    /// The file's code for each of our codes. They increase.
    codes: Vec<u32>,
    /// The name of each of the file's codes, from 0 to the greatest.
    pub names: Vec<Level>,
}

impl FileCodes {
    /// A split is stored with a bit for each code up to its greatest, so codes must stay small.
    const MAX_CODES: u32 = 1 << 17;

    /// `None` for a feature that is not categorical.
    pub(crate) fn for_each_feature(schema: &Schema) -> Result<Vec<Option<Self>>> {
        let of_feature = |(feature, kind): (usize, &ColumnKind)| match kind {
            ColumnKind::Category(levels) => Self::new(levels, schema.names().is_some())
                .map(Some)
                .map_err(|error| error.within(schema.key(feature))),
            _ => Ok(None),
        };
        schema.kinds().iter().enumerate().map(of_feature).collect()
    }

    /// Both libraries read the numbers in an array as codes, and look names up only in a data frame.
    /// So small whole numbers stay their own codes, and other numbers need named columns.
    fn new(levels: &Levels, has_column_names: bool) -> Result<Self> {
        let as_code = |level: &Level| {
            let is_code = |n: &f64| n.fract() == 0.0 && (0.0..Self::MAX_CODES.into()).contains(n);
            level.as_number().filter(is_code).map(|number| number as u32)
        };
        if let Some(codes) = levels.iter().map(as_code).collect::<Option<Vec<_>>>() {
            let end = codes.last().map_or(0, |&last| i64::from(last) + 1);
            return Ok(Self { codes, names: (0..end).map(Level::from).collect() });
        }
        if !has_column_names
            && !levels.has_text()
            && let Some(level) = levels.iter().find(|level| as_code(level).is_none())
        {
            bail!(
                Data,
                "it has the category {level}, but in an array that library takes only the whole \
                 numbers from 0 to {} as categories; train on named columns, or export to ONNX",
                Self::MAX_CODES - 1
            );
        }
        Ok(Self { codes: (0..levels.len() as u32).collect(), names: levels.to_vec() })
    }

    pub(crate) fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// Whether every code is its own name.
    pub(crate) fn is_identity(&self) -> bool {
        are_own_codes(&self.names)
    }

    /// The file's codes for the categories that `split` sends to this `side`.
    pub(crate) fn going_to(&self, side: Side, split: &Split) -> Vec<u32> {
        let codes = self.codes.iter().zip(0..).filter(|&(_, ours)| split.side(ours.into()) == side);
        codes.map(|(&code, _)| code).collect()
    }
}

/// Whether the `names` are 0, 1, 2 and so on.
pub(crate) fn are_own_codes(names: &[Level]) -> bool {
    names.iter().zip(0..).all(|(name, code)| *name == Level::from(code))
}
