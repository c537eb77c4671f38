//! Margins (raw scores) on the device.

use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

shared_structs! {
    /// All the rows of the first output, then all those of the second, and so on.
    struct Margins { values: Ptr<f64>, rows: u64, outputs: u32 }
}

impl Margins {
    pub(crate) fn new(values: Ptr<f64>, rows: usize, outputs: usize) -> Self {
        Self { values, rows: rows as u64, outputs: outputs as u32 }
    }

    pub(crate) fn of_output(self, output: usize) -> Ptr<f64> {
        self.values.plus(output * self.rows as usize)
    }
}

/// Defines `margin_of(margins, output, row)` and `starting_margin`.
pub(crate) fn write_header(source: &mut Source) {
    declare_structs(source);
    source.code(include_str!("margins.cuh"));
}
