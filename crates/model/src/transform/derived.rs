//! The kinds of derived feature.
//!
//! A new kind is a variant of [`DerivedFeature`], its arm in each method here, and its message in the
//! model file. Prediction, SHAP values, importances, dumps and exports need no change.

use boskage_data::{ColumnKind, Features, Schema};
use boskage_runtime::Result;

use super::InputColumn;

/// A number that is computed from a row's input columns.
#[derive(Clone, Debug, PartialEq)]
pub enum DerivedFeature {
    /// Two numbers or times, the latter in seconds, combined by an operator. It is missing if either
    /// of them is, or if the result is undefined, as `0 / 0` is.
    Arithmetic(Operator, [InputColumn; 2]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl DerivedFeature {
    /// The input columns that it is computed from.
    pub fn sources(&self) -> &[InputColumn] {
        match self {
            Self::Arithmetic(_, operands) => operands,
        }
    }

    /// As in `price / area`.
    pub(crate) fn name(&self, schema: &Schema) -> String {
        let name_of = |InputColumn(column)| match schema.names() {
            Some(names) => names[column].clone(),
            None => schema.key(column).to_string(),
        };
        match *self {
            Self::Arithmetic(operator, [left, right]) => {
                format!("{} {} {}", name_of(left), operator.symbol(), name_of(right))
            }
        }
    }

    /// What splits may assume of its values.
    pub(crate) fn kind(&self) -> &ColumnKind {
        match self {
            Self::Arithmetic(..) => &ColumnKind::Number,
        }
    }

    /// Whether the `schema` has its sources, with kinds that it can use.
    pub(super) fn fits(&self, schema: &Schema) -> bool {
        let is_ordered = |&InputColumn(column): &InputColumn| {
            !matches!(schema.kinds().get(column), None | Some(ColumnKind::Category(_)))
        };
        match self {
            Self::Arithmetic(_, operands) => operands.iter().all(is_ordered),
        }
    }

    /// Its value for one row's `inputs`.
    pub(super) fn for_row(&self, inputs: &[f64]) -> f64 {
        match *self {
            Self::Arithmetic(operator, [left, right]) => {
                operator.apply(inputs[left.0], inputs[right.0])
            }
        }
    }

    /// Its value for each row of a table's `inputs`, with the same bits as [`for_row`](Self::for_row).
    pub(super) fn for_table(&self, inputs: &Features<'_>) -> Result<Vec<f64>> {
        match *self {
            Self::Arithmetic(operator, [left, right]) => {
                let operands = inputs.column(left.0)?.into_iter().zip(inputs.column(right.0)?);
                Ok(operands.map(|(left, right)| operator.apply(left, right)).collect())
            }
        }
    }
}

impl Operator {
    fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            // Adding 0 turns -0 into 0. A sparse table has no -0, and must give the same infinity.
            Self::Divide => left / (right + 0.0),
        }
    }

    fn symbol(self) -> char {
        match self {
            Self::Add => '+',
            Self::Subtract => '-',
            Self::Multiply => '*',
            Self::Divide => '/',
        }
    }
}
