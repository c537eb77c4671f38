//! Between the codes that another library gives categories and our levels, which are sorted.

use std::collections::{BTreeMap, BTreeSet};

use boskage_data::{ColumnKind, Level, Levels, Schema};
use boskage_model::{Side, Split, SplitTest, Tree};
use boskage_runtime::{Result, bail, ensure, error};

/// A file's categorical features, with the name of each code if it tells them.
pub(crate) type Names = BTreeMap<usize, Option<Vec<Level>>>;

/// Turns the file's codes in `trees` into ours, and gives the kind of each feature. Without names,
/// the codes that any split lists are the levels.
pub(crate) fn recode(trees: &mut [Tree], features: usize, names: Names) -> Result<Vec<ColumnKind>> {
    let mut splits = BTreeMap::<usize, Vec<&mut Split>>::new();
    for split in trees.iter_mut().flat_map(Tree::splits_mut) {
        let feature = split.feature;
        ensure!(feature < features, ModelFile, "it splits on column {feature}, of only {features}");
        splits.entry(feature).or_default().push(split);
    }
    let mut kinds = vec![ColumnKind::Number; features];
    for (feature, names) in names {
        let levels = recode_feature(splits.remove(&feature).unwrap_or_default(), names);
        let levels = levels.map_err(|error| error.within(format_args!("column {feature}")))?;
        kinds[feature] = ColumnKind::Category(levels);
    }
    Ok(kinds)
}

fn recode_feature(mut splits: Vec<&mut Split>, names: Option<Vec<Level>>) -> Result<Levels> {
    let mut sets = Vec::from_iter(splits.iter_mut().filter_map(|split| match &mut split.test {
        SplitTest::OneOf(codes) => Some(codes),
        SplitTest::AtMost(_) => None,
    }));
    let named: BTreeMap<u32, Level> = match names {
        Some(names) => (0..).zip(names).collect(),
        None => {
            let listed = BTreeSet::from_iter(sets.iter().flat_map(|codes| codes.iter().copied()));
            listed.into_iter().map(|code| (code, i64::from(code).into())).collect()
        }
    };
    let levels: Levels = named.values().cloned().collect();
    ensure!(levels.len() == named.len(), ModelFile, "two of its categories have the same name");
    for codes in &mut sets {
        for code in codes.iter_mut() {
            let ours = named.get(code).and_then(|name| levels.code(name));
            let unnamed = || error!(ModelFile, "a split lists the code {code}, which has no name");
            *code = ours.ok_or_else(unnamed)? as u32;
        }
        codes.sort_unstable();
        codes.dedup();
    }
    Ok(levels)
}

/// The codes that a column's levels get in a file.
pub(crate) struct Coding {
    /// One for each level, rising.
    codes: Vec<u32>,
    /// One for each code up to the greatest.
    pub names: Vec<Level>,
}

impl Coding {
    /// A split takes a bit for each code up to the greatest that it lists.
    const MOST_CODES: u32 = 1 << 17;

    /// One for each feature that is categorical.
    pub(crate) fn of_each(schema: &Schema) -> Result<Vec<Option<Self>>> {
        let coding = |(feature, kind): (usize, &ColumnKind)| match kind {
            ColumnKind::Category(levels) => Self::new(levels, schema.names().is_some())
                .map(Some)
                .map_err(|error| error.within(schema.key(feature))),
            _ => Ok(None),
        };
        schema.kinds().iter().enumerate().map(coding).collect()
    }

    /// Both libraries take the numbers in an array for codes. So small whole numbers are their own
    /// codes, and other numbers are only for a model that is used on data frames.
    fn new(levels: &Levels, is_for_frames: bool) -> Result<Self> {
        let as_code = |level: &Level| {
            let is_code = |n: &f64| n.fract() == 0.0 && (0.0..Self::MOST_CODES.into()).contains(n);
            level.as_number().filter(is_code).map(|number| number as u32)
        };
        if let Some(codes) = levels.iter().map(as_code).collect::<Option<Vec<_>>>() {
            let end = codes.last().map_or(0, |&last| i64::from(last) + 1);
            return Ok(Self { codes, names: (0..end).map(Level::from).collect() });
        }
        if !is_for_frames
            && !levels.has_text()
            && let Some(level) = levels.iter().find(|level| as_code(level).is_none())
        {
            bail!(
                Data,
                "it has the category {level}, but in an array only the whole numbers from 0 to {} \
                 are categories there; train on named columns, or export to ONNX",
                Self::MOST_CODES - 1
            );
        }
        Ok(Self { codes: (0..levels.len() as u32).collect(), names: levels.to_vec() })
    }

    pub(crate) fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// Whether the codes are the categories themselves.
    pub(crate) fn is_plain(&self) -> bool {
        self.names.iter().zip(0..).all(|(name, code)| *name == Level::from(code))
    }

    /// The codes of the levels that go to this `side` of `split`.
    pub(crate) fn going(&self, side: Side, split: &Split) -> Vec<u32> {
        let codes = self.codes.iter().zip(0..).filter(|&(_, ours)| split.side(ours.into()) == side);
        codes.map(|(&code, _)| code).collect()
    }
}
