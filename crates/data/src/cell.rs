//! One value of a single row.

use crate::{Column, Level};

/// One value of a row. Numbers, booleans, text, and options and references of those convert into it.
///
/// ```
/// # use boskage_data::Cell;
/// let row: [Cell; 3] = [31.into(), "Oslo".into(), None::<f64>.into()];
/// assert_eq!(row[2], Cell::Missing);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cell<'a> {
    /// No value.
    Missing,
    /// A number, a category that is one, or a time in seconds. NaN is a missing value.
    Number(f64),
    /// Like `Number`, for a whole number. As a category it is matched exactly.
    Integer(i128),
    /// A category, free text, or a number or a time that is written out.
    Text(&'a str),
}

macro_rules! conversions {
    ($variant:ident: $($from:ty),+) => {$(
        impl From<$from> for Cell<'_> {
            #[inline]
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )+};
}

conversions!(Number: f32, f64);
conversions!(Integer: bool, u8, i8, u16, i16, u32, i32, u64, i64);

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, T::into)
    }
}

impl<'a, T: Copy + Into<Cell<'a>>> From<&T> for Cell<'a> {
    #[inline]
    fn from(value: &T) -> Self {
        (*value).into()
    }
}

impl Cell<'_> {
    /// It allocates only for text.
    #[doc(hidden)]
    pub fn to_level(self) -> Option<Level> {
        match self {
            Self::Missing => None,
            Self::Number(number) => Level::from_number(number),
            Self::Integer(integer) => Some(Level::Integer(integer)),
            Self::Text(text) => Some(text.into()),
        }
    }

    pub(crate) fn to_column(self) -> Column<'static> {
        Column::categories([self.to_level()])
    }
}
