//! Parsers of numbers and flags. They accept text too, which is what a command line gives.

use std::fmt::Display;
use std::ops::RangeInclusive;

use boskage_model::Value;

use super::{OneOrMany, Parser};

fn to_number(value: &Value) -> Option<f64> {
    match value {
        Value::Integer(integer) => Some(*integer as f64),
        // Adding 0 turns -0 into 0.
        Value::Float(float) => Some(*float + 0.0),
        Value::Text(text) => text.trim().parse().ok(),
        _ => None,
    }
}

pub(super) fn to_integer(value: &Value) -> Option<i128> {
    match value {
        Value::Integer(integer) => Some(*integer),
        _ => to_number(value).filter(|number| number.fract() == 0.0).map(|number| number as i128),
    }
}

/// An interval of real numbers.
#[derive(Clone, Copy)]
pub(crate) enum Numbers {
    Finite,
    /// `0 <= x < inf`
    NonNegative,
    /// `0 < x < inf`
    Positive,
    /// `0 < x <= 1`
    Fraction,
    /// `low <= x <= high`
    Closed(f64, f64),
    /// `low < x < high`
    Open(f64, f64),
    /// `low <= x < high`
    HalfOpen(f64, f64),
}

impl Parser for Numbers {
    type Output = f64;

    fn expected(&self) -> String {
        match self {
            Self::Finite => "a finite number".into(),
            Self::NonNegative => "a finite number, 0 or more".into(),
            Self::Positive => "a finite number above 0".into(),
            Self::Fraction => "a number above 0 and at most 1".into(),
            Self::Closed(low, high) => format!("a number from {low:?} to {high:?}"),
            Self::Open(low, high) => format!("a number above {low:?} and below {high:?}"),
            Self::HalfOpen(low, high) => {
                format!("a number that is at least {low:?} and below {high:?}")
            }
        }
    }

    fn parse(&self, value: &Value) -> Option<f64> {
        to_number(value).filter(|&x| match *self {
            Self::Finite => x.is_finite(),
            Self::NonNegative => x >= 0.0 && x.is_finite(),
            Self::Positive => x > 0.0 && x.is_finite(),
            Self::Fraction => x > 0.0 && x <= 1.0,
            Self::Closed(low, high) => low <= x && x <= high,
            Self::Open(low, high) => low < x && x < high,
            Self::HalfOpen(low, high) => low <= x && x < high,
        })
    }

    fn to_value(&self, number: &f64) -> Option<Value> {
        Some((*number).into())
    }
}

/// A range of integers. A float without a fractional part counts as one.
pub(crate) struct Integers<T>(pub(crate) RangeInclusive<T>);

impl<T: Copy + PartialOrd + TryFrom<i128> + Into<Value> + Display> Parser for Integers<T> {
    type Output = T;

    fn expected(&self) -> String {
        format!("a whole number from {} to {}", self.0.start(), self.0.end())
    }

    fn parse(&self, value: &Value) -> Option<T> {
        T::try_from(to_integer(value)?).ok().filter(|integer| self.0.contains(integer))
    }

    fn to_value(&self, integer: &T) -> Option<Value> {
        Some((*integer).into())
    }
}

/// An integer in a range, or 0 for "no limit". Other libraries write -1 for that, so it is accepted too.
pub(crate) struct Limit(pub(crate) RangeInclusive<usize>);

impl Parser for Limit {
    type Output = usize;

    fn expected(&self) -> String {
        format!("0, or {}", Integers(self.0.clone()).expected())
    }

    fn parse(&self, value: &Value) -> Option<usize> {
        match to_integer(value)? {
            -1 | 0 => Some(0),
            _ => Integers(self.0.clone()).parse(value),
        }
    }

    fn to_value(&self, limit: &usize) -> Option<Value> {
        Some((*limit).into())
    }
}

/// A boolean, which may also be written as 0 or 1.
pub(crate) struct Flag;

impl Parser for Flag {
    type Output = bool;

    fn expected(&self) -> String {
        "true or false".into()
    }

    fn parse(&self, value: &Value) -> Option<bool> {
        match value {
            Value::Bool(flag) => Some(*flag),
            Value::Text(text) => text.trim().to_lowercase().parse().ok(),
            _ => Integers(0..=1).parse(value).map(|bit: i32| bit == 1),
        }
    }

    fn to_value(&self, flag: &bool) -> Option<Value> {
        Some((*flag).into())
    }
}

/// One or more quantile levels. Predicted quantiles are returned in increasing order, so a list in
/// any other order would mislead and is refused.
pub(crate) struct QuantileLevels;

impl QuantileLevels {
    const MAX: usize = 1000;
}

impl Parser for QuantileLevels {
    type Output = Vec<f64>;

    fn expected(&self) -> String {
        format!(
            "a number above 0 and below 1, or an increasing list of up to {} of them",
            Self::MAX
        )
    }

    fn parse(&self, value: &Value) -> Option<Vec<f64>> {
        let levels = OneOrMany(Numbers::Open(0.0, 1.0)).parse(value)?;
        let is_increasing = levels.is_sorted_by(|a, b| a < b);
        (is_increasing && (1..=Self::MAX).contains(&levels.len())).then_some(levels)
    }

    fn to_value(&self, levels: &Vec<f64>) -> Option<Value> {
        Some(if let [level] = levels[..] { level.into() } else { levels.clone().into() })
    }
}
