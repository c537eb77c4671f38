//! A model's rules for reading a table. Libraries differ in those, and an imported model keeps its
//! own.

use crate::CsvNotation;

/// Which cells are missing besides NaN and nulls, and how column names may be spelled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conventions {
    /// Whether the entries that a sparse matrix leaves out are missing, as in XGBoost.
    pub absent_is_missing: bool,
    /// The numeric columns whose zeros are missing, as under LightGBM's `zero_as_missing`. In
    /// increasing order.
    pub zero_is_missing: Vec<usize>,
    /// Whether an underscore in a feature's name may have been a space, as in LightGBM.
    pub spaces_are_underscores: bool,
    /// Numbers that stand for a missing value, such as -999, as they were written for training.
    pub missing_numbers: Vec<String>,
    /// How numbers and dates are written in CSV files and in columns of strings.
    pub csv_notation: CsvNotation,
}

impl Conventions {
    /// LightGBM treats anything this small as zero.
    pub const ZERO: f64 = 1e-35_f32 as f64;

    /// Whether the zeros of `feature` are missing.
    pub fn lacks_zeros(&self, feature: usize) -> bool {
        self.zero_is_missing.binary_search(&feature).is_ok()
    }

    /// The values of the [`missing_numbers`](Self::missing_numbers). Each also comes rounded to
    /// `f32`, as a table of that type would hold it.
    pub fn missing_values(&self) -> impl Iterator<Item = f64> {
        let parsed = self.missing_numbers.iter().filter_map(|text| text.parse::<f64>().ok());
        let both_widths = |number: f64| {
            let narrow = f64::from(number as f32);
            [Some(number), Some(narrow).filter(|&narrow| narrow != number && narrow.is_normal())]
        };
        parsed.filter(|number| !number.is_nan()).flat_map(both_widths).flatten()
    }
}
