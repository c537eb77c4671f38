//! The arithmetic before and after the trees, written once for the exports that must spell it out.
//!
//! A missing value is NaN, or NULL in SQL. It passes through every operator, and fails every comparison.

mod derived;
mod link;

use std::ops;

pub(crate) use self::derived::derived_features;
pub(crate) use self::link::predictions;

#[derive(Clone)]
pub(crate) enum Expression {
    Number(f64),
    /// An input, or one of the [`Definitions`].
    Name(String),
    Call(Function, Box<Self>),
    /// The operator is `+`, `-`, `*` or `/`.
    Operation(Box<Self>, char, Box<Self>),
    /// Of at least one term.
    Sum(Vec<Self>),
    /// Of at least one term, of which none is missing.
    Max(Vec<Self>),
    /// The value of the first comparison that holds, or else the last value.
    Cases(Vec<(Comparison, Self)>, Box<Self>),
}

#[derive(Clone, Copy)]
pub(crate) enum Function {
    Abs,
    Exp,
    Floor,
    Ln,
    /// The identity, on a value that may be undefined. SQL must turn its NaN into NULL.
    Defined,
}

#[derive(Clone)]
pub(crate) struct Comparison(pub Expression, pub Relation, pub Expression);

#[derive(Clone, Copy)]
pub(crate) enum Relation {
    Below,
    AtMost,
    Equal,
}

/// Named values, each of which may use those before it.
pub(crate) struct Definitions {
    stem: char,
    pub list: Vec<(String, Expression)>,
}

impl Definitions {
    fn new(stem: char) -> Self {
        Self { stem, list: Vec::new() }
    }

    /// Names a `value`, so that it is computed once however often it is used.
    fn add(&mut self, value: Expression) -> Expression {
        let name = format!("{}{}", self.stem, self.list.len());
        self.list.push((name.clone(), value));
        Expression::Name(name)
    }
}

/// What the value of a feature is called, whether it is an input column or derived.
pub(crate) fn feature_name(feature: usize) -> String {
    format!("f{feature}")
}

pub(crate) fn margin_name(output: usize) -> String {
    format!("m{output}")
}

impl Expression {
    /// Whether it reads a name that `is_wanted`.
    pub(crate) fn reads(&self, is_wanted: &impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Number(_) => false,
            Self::Name(name) => is_wanted(name),
            Self::Call(_, argument) => argument.reads(is_wanted),
            Self::Operation(left, _, right) => left.reads(is_wanted) || right.reads(is_wanted),
            Self::Sum(terms) | Self::Max(terms) => terms.iter().any(|term| term.reads(is_wanted)),
            Self::Cases(cases, otherwise) => {
                let parts = cases
                    .iter()
                    .flat_map(|(Comparison(left, _, right), value)| [left, right, value]);
                parts.chain([&**otherwise]).any(|part| part.reads(is_wanted))
            }
        }
    }

    fn call(&self, function: Function) -> Self {
        Self::Call(function, self.clone().into())
    }

    fn is(&self, relation: Relation, other: impl Into<Self>) -> Comparison {
        Comparison(self.clone(), relation, other.into())
    }
}

impl Comparison {
    fn choose(self, if_true: impl Into<Expression>, if_false: impl Into<Expression>) -> Expression {
        Expression::Cases(vec![(self, if_true.into())], if_false.into().into())
    }
}

impl From<f64> for Expression {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<&Self> for Expression {
    fn from(expression: &Self) -> Self {
        expression.clone()
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident = $symbol:literal),+) => {$(
        impl<T: Into<Expression>> ops::$trait<T> for Expression {
            type Output = Self;
            fn $method(self, right: T) -> Self {
                Self::Operation(self.into(), $symbol, right.into().into())
            }
        }

        impl<T: Into<Expression>> ops::$trait<T> for &Expression {
            type Output = Expression;
            fn $method(self, right: T) -> Expression {
                ops::$trait::$method(self.clone(), right)
            }
        }
    )+};
}

operators!(Add::add = '+', Sub::sub = '-', Mul::mul = '*', Div::div = '/');
