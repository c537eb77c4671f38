//! Puts the splits on derived features into words.

use crate::{DerivedFeature, Model, Side, Split, SplitTest};

/// What a split asks of a row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    /// Such as `weekday(leaves) in {Sat, Sun}` or `review has "stale"`.
    pub text: String,
    /// Where the rows that meet it go.
    pub side: Side,
    /// Whether rows with a missing value go there too. The features of text are never missing.
    pub or_missing: bool,
}

impl Model {
    /// `None` for a split that reads well enough as a threshold or a list of categories.
    pub fn condition_of(&self, split: &Split) -> Option<Condition> {
        let feature = self.derived_feature(split.feature)?;
        let SplitTest::AtMost(threshold) = split.test else { return None };
        let name = feature.name(&self.schema);
        match feature {
            DerivedFeature::Term(..) if (0.0..1.0).contains(&threshold) => {
                Some(Condition { text: name, side: Side::Right, or_missing: false })
            }
            DerivedFeature::Calendar(part, ..) => {
                let names = part.value_names()?;
                let (left, right) = names.split_at((threshold as usize).min(names.len()));
                let is_right_shorter = (1..left.len()).contains(&right.len());
                let (listed, side) =
                    if is_right_shorter { (right, Side::Right) } else { (left, Side::Left) };
                let text = format!("{name} in {{{}}}", listed.join(", "));
                Some(Condition { text, side, or_missing: split.missing == side })
            }
            DerivedFeature::WordCount(_)
            | DerivedFeature::Score(..)
            | DerivedFeature::Statistic(_) => {
                let text = format!("{name} <= {:?}", threshold as f32);
                Some(Condition { text, side: Side::Left, or_missing: false })
            }
            _ => None,
        }
    }
}
