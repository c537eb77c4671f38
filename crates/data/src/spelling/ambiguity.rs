//! Cells that can be read in two ways: `1,234` under a decimal point or a decimal comma, and
//! `03/04/2025` with the day or the month first.
//!
//! A cell that makes sense in only one way, such as `1,5` or `25/12/2025`, *proves* that convention
//! for the whole file. Without a proof, a flag or a model to settle it, an ambiguous cell is an error.

use crate::{DateOrder, DecimalMark};

/// An index into a [`PerConvention`].
pub type Convention = usize;

/// A value for each of two rival conventions, in the order of [`MARKS`] or [`ORDERS`].
pub type PerConvention<T> = [T; 2];

pub const MARKS: PerConvention<DecimalMark> = [DecimalMark::Point, DecimalMark::Comma];
pub const ORDERS: PerConvention<DateOrder> = [DateOrder::DayFirst, DateOrder::MonthFirst];
pub const DECIMAL_POINT: Convention = 0;

/// The index of `chosen` among the `rivals`.
pub fn convention_of<T: PartialEq>(
    rivals: PerConvention<T>,
    chosen: Option<T>,
) -> Option<Convention> {
    chosen.map(|chosen| usize::from(chosen == rivals[1]))
}

/// A cell's value under each convention, or `None` where it makes no sense.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidates<T>(pub PerConvention<Option<T>>);

impl<T: Copy + PartialEq> Candidates<T> {
    pub fn certain(value: T) -> Self {
        Self([Some(value); 2])
    }

    pub fn exist(&self) -> bool {
        self.0.iter().any(Option::is_some)
    }

    /// The convention that the cell proves, if any.
    pub fn proof(&self) -> Option<Convention> {
        match self.0 {
            [Some(_), None] => Some(0),
            [None, Some(_)] => Some(1),
            _ => None,
        }
    }

    pub fn differ(&self) -> bool {
        matches!(self.0, [Some(one), Some(other)] if one != other)
    }

    /// The value under the `convention` or, if that is unknown, the first that there is.
    pub fn under(&self, convention: Option<Convention>) -> Option<T> {
        convention.map_or(self.0[0].or(self.0[1]), |convention| self.0[convention])
    }
}

/// What all of a file's cells say about two rival conventions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    None,
    Proves(Convention),
    /// Columns that are not read disagree, so the model's own convention cannot be trusted either.
    Conflicting,
}

impl Evidence {
    /// The convention that is proved or, without any evidence, the `default`.
    pub fn or(self, default: Option<Convention>) -> Option<Convention> {
        match self {
            Self::None => default,
            Self::Proves(convention) => Some(convention),
            Self::Conflicting => None,
        }
    }
}
