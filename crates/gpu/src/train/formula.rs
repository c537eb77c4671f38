//! What the kernels of losses and of metrics share: a formula's constants, and a row's weight.
//!
//! Constants such as Huber's delta are data, not part of the source. So one compiled program serves
//! all their values, and each output can have its own.

use boskage_math::trace::{Symbol, device_function};
use boskage_runtime::Result;
use boskage_train::fixed_point::Weight;

use crate::driver::{Buffer, Stream};
use crate::repr::Ptr;
use crate::source::Source;

/// The constants of several formulas, on the device.
pub(super) struct FormulaConstants {
    values: Buffer<f64>,
    starts: Vec<usize>,
}

impl FormulaConstants {
    /// `list` must pass each constant of a formula to its second argument, as `Loss::map` does.
    pub(super) fn upload<F>(
        stream: &Stream,
        formulas: impl IntoIterator<Item = F>,
        list: impl Fn(F, &mut dyn FnMut(f64)),
    ) -> Result<Self> {
        let (mut values, mut starts) = (Vec::new(), Vec::new());
        for formula in formulas {
            starts.push(values.len());
            list(formula, &mut |value| values.push(value));
        }
        Ok(Self { values: Buffer::from_slice(stream, &values)?, starts })
    }

    pub(super) fn of(&self, formula: usize) -> Ptr<f64> {
        self.values.ptr().plus(self.starts[formula])
    }
}

/// Adds `struct Constants`, `split_weight`, and a traced function that has a parameter `constants`.
///
/// `trace` gets a function that returns the symbol of each constant in turn, and returns the source.
pub(super) fn write_formula(
    source: &mut Source,
    trace: impl FnOnce(&mut dyn FnMut() -> Symbol) -> String,
) {
    let mut count = 0;
    let function = trace(&mut || {
        count += 1;
        Symbol::read(&format!("constants.values[{}]", count - 1))
    });
    source.constant("CONSTANT_COUNT", count);
    source.code(include_str!("formula.cuh"));
    source.code(&function);
    write_split_weight(source);
}

/// Adds `split_weight`, which is [`Weight::of`].
pub(super) fn write_split_weight(source: &mut Source) {
    source.code(&device_function(
        "void split_weight(double weight, double& copies, double& unit)",
        || {
            let weight = Weight::of(Symbol::read("weight"));
            [("copies =", weight.multiplicity), ("unit =", weight.unit)]
        },
    ));
}
