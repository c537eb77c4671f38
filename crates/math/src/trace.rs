//! Turns a formula over [`Real`] into CUDA source by tracing: the formula runs on [`Symbol`]s, and
//! each operation records one statement.

use std::cell::RefCell;
use std::fmt::{Arguments, Write};

use crate::Real;
use crate::real::{constant_operands, operator};

thread_local! {
    /// One statement for each value of the function being traced.
    static STATEMENTS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// A `double` in the function being traced.
#[derive(Clone, Copy, Debug)]
pub struct Symbol(usize);

/// A `bool` in the function being traced.
#[derive(Clone, Copy, Debug)]
pub struct Condition(usize);

/// The source of a device function with the given C `signature`.
///
/// `body` takes its inputs from [`Symbol::read`], and returns its results, each with the text
/// that goes before it in a statement: `"return"`, or `"out ="`.
pub fn device_function<const N: usize>(
    signature: &str,
    body: impl FnOnce() -> [(&'static str, Symbol); N],
) -> String {
    STATEMENTS.take();
    let results = body();
    let mut source = format!("__device__ __forceinline__ {signature} {{\n");
    for statement in STATEMENTS.take() {
        let _ = writeln!(source, "    {statement};");
    }
    for (destination, Symbol(value)) in results {
        let _ = writeln!(source, "    {destination} v{value};");
    }
    source + "}\n"
}

/// Records a statement that defines a new variable, and returns the `N` of its name, `vN`.
fn define(c_type: &str, expression: Arguments<'_>) -> usize {
    STATEMENTS.with_borrow_mut(|statements| {
        let index = statements.len();
        statements.push(format!("const {c_type} v{index} = {expression}"));
        index
    })
}

macro_rules! symbol {
    ($($expression:tt)+) => { Symbol(define("double", format_args!($($expression)+))) };
}

macro_rules! condition {
    ($($expression:tt)+) => { Condition(define("bool", format_args!($($expression)+))) };
}

impl Symbol {
    /// The value of a C expression over the function's parameters.
    pub fn read(expression: &str) -> Self {
        symbol!("{expression}")
    }
}

impl From<f64> for Symbol {
    fn from(constant: f64) -> Self {
        symbol!("__longlong_as_double({:#x}ULL) /* {constant:e} */", constant.to_bits())
    }
}

impl std::ops::Neg for Symbol {
    type Output = Self;
    fn neg(self) -> Self {
        symbol!("-v{}", self.0)
    }
}

operator!(Symbol, Add::add, |a, b| symbol!("v{} + v{}", a.0, b.0));
operator!(Symbol, Sub::sub, |a, b| symbol!("v{} - v{}", a.0, b.0));
operator!(Symbol, Mul::mul, |a, b| symbol!("v{} * v{}", a.0, b.0));
operator!(Symbol, Div::div, |a, b| symbol!("v{} / v{}", a.0, b.0));
operator!(Condition, BitAnd::bitand, |a, b| condition!("v{} & v{}", a.0, b.0));
constant_operands!(Symbol);

impl Real for Symbol {
    type Mask = Condition;

    fn mul_add(self, factor: Self, addend: Self) -> Self {
        symbol!("fma(v{}, v{}, v{})", self.0, factor.0, addend.0)
    }

    fn abs(self) -> Self {
        symbol!("fabs(v{})", self.0)
    }

    fn sqrt(self) -> Self {
        symbol!("sqrt(v{})", self.0)
    }

    fn round_ties_even(self) -> Self {
        symbol!("rint(v{})", self.0)
    }

    fn exponent(self) -> Self {
        symbol!("(__double2hiint(v{}) >> 20 & 0x7ff) - 1023", self.0)
    }

    fn power_of_two(self) -> Self {
        symbol!("__hiloint2double(((int)v{} + 1023) << 20, 0)", self.0)
    }

    fn below(self, other: Self) -> Condition {
        condition!("v{} < v{}", self.0, other.0)
    }

    fn at_most(self, other: Self) -> Condition {
        condition!("v{} <= v{}", self.0, other.0)
    }

    fn equals(self, other: Self) -> Condition {
        condition!("v{} == v{}", self.0, other.0)
    }

    fn select(mask: Condition, if_true: Self, if_false: Self) -> Self {
        symbol!("v{} ? v{} : v{}", mask.0, if_true.0, if_false.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_becomes_one_statement_for_each_operation() {
        let source = device_function("double half(double x)", || {
            [("return", Symbol::read("x").abs() * 0.5)]
        });
        let expected = "__device__ __forceinline__ double half(double x) {
    const double v0 = x;
    const double v1 = fabs(v0);
    const double v2 = __longlong_as_double(0x3fe0000000000000ULL) /* 5e-1 */;
    const double v3 = v1 * v2;
    return v3;
}
";
        assert_eq!(source, expected);
    }
}
