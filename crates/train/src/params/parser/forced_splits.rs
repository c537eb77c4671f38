//! The parser of `forced_splits`.

use boskage_data::ColumnKey;
use boskage_model::{Side, Value};

use super::{Columns, Numbers, Parser};

#[derive(Clone, Debug, PartialEq)]
pub struct ForcedSplit {
    pub(crate) column: ColumnKey,
    /// The values up to this go left.
    pub(crate) threshold: f64,
    /// From the root to its node.
    pub(crate) path: Vec<Side>,
}

impl From<ForcedSplit> for Value {
    fn from(ForcedSplit { column, threshold, path }: ForcedSplit) -> Self {
        let steps = path.into_iter().map(|side| name_of(side).into());
        Self::List([column.into(), threshold.into()].into_iter().chain(steps).collect())
    }
}

fn name_of(side: Side) -> &'static str {
    if side == Side::Left { "left" } else { "right" }
}

pub(crate) struct ForcedSplits;

impl Parser for ForcedSplits {
    type Output = Vec<ForcedSplit>;

    fn expected(&self) -> String {
        "a list of lists, each of a column, a threshold, and left or right for each step from the root".into()
    }

    fn parse(&self, value: &Value) -> Option<Self::Output> {
        let Value::List(splits) = value else { return None };
        let parse_side = |step: &Value| {
            [Side::Left, Side::Right].into_iter().find(|&side| *step == name_of(side).into())
        };
        let parse_split = |split: &Value| {
            let Value::List(parts) = split else { return None };
            let [column, threshold, path @ ..] = &parts[..] else { return None };
            Some(ForcedSplit {
                column: Columns.parse(column)?,
                threshold: Numbers::Finite.parse(threshold)?,
                path: path.iter().map(parse_side).collect::<Option<_>>()?,
            })
        };
        splits.iter().map(parse_split).collect()
    }

    fn to_value(&self, splits: &Self::Output) -> Option<Value> {
        (!splits.is_empty()).then(|| splits.clone().into())
    }
}
