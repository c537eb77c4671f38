//! Numbers, strings, tables and formulas as C.

use std::fmt::Display;

use boskage_runtime::{Result, ensure};

use crate::formula::{Comparison, Expression, Function, Relation};

pub(super) fn number(value: f64) -> String {
    match value {
        _ if value.is_nan() => "NAN".into(),
        f64::INFINITY => "INFINITY".into(),
        f64::NEG_INFINITY => "-INFINITY".into(),
        _ => format!("{value:?}"),
    }
}

/// Every byte that could mean something to a compiler is escaped, including those of trigraphs.
pub(super) fn string(text: &str) -> Result<String> {
    ensure!(
        !text.contains('\0'),
        Data,
        "C cannot have the text {text:?}, which has a NUL; train without it"
    );
    let escape = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b" _-.,:()".contains(&byte) => {
            char::from(byte).to_string()
        }
        _ => format!("\\{byte:03o}"),
    };
    Ok(format!("\"{}\"", String::from_iter(text.bytes().map(escape))))
}

/// A constant array. C has no empty ones, so the `items` must not be.
pub(super) fn array(declaration: &str, items: impl IntoIterator<Item: Display>) -> String {
    const LINE_LEN: usize = 100;
    let (mut text, mut line_start) = (format!("{declaration}[] = {{"), None);
    for item in items {
        if line_start.is_none_or(|start| text.len() - start > LINE_LEN) {
            line_start = Some(text.len());
            text += "\n   ";
        }
        text += &format!(" {item},");
    }
    text + "\n};\n"
}

/// `spell` gives the C of a name.
pub(super) fn expression(value: &Expression, spell: &impl Fn(&str) -> String) -> String {
    let of = |value| expression(value, spell);
    match value {
        Expression::Number(value) => number(*value),
        Expression::Name(name) => spell(name),
        Expression::Call(function, argument) => {
            let function = match function {
                Function::Abs => "fabs",
                Function::Exp => "exp",
                Function::Floor => "floor",
                Function::Ln => "log",
                Function::Defined => "",
            };
            format!("{function}({})", of(argument))
        }
        Expression::Operation(left, operator, right) => {
            format!("({} {operator} {})", of(left), of(right))
        }
        Expression::Sum(terms) => format!("({})", Vec::from_iter(terms.iter().map(of)).join(" + ")),
        Expression::Max(terms) => largest(&Vec::from_iter(terms.iter().map(of))),
        Expression::Cases(cases, otherwise) => {
            let mut text = String::from("(");
            for (Comparison(left, relation, right), value) in cases {
                let relation = match relation {
                    Relation::Below => "<",
                    Relation::AtMost => "<=",
                    Relation::Equal => "==",
                };
                text += &format!("{} {relation} {} ? {} : ", of(left), of(right), of(value));
            }
            text + &of(otherwise) + ")"
        }
    }
}

/// By halves, since compilers limit the nesting of brackets.
fn largest(terms: &[String]) -> String {
    match terms.split_at(terms.len() / 2) {
        ([], only) => only[0].clone(),
        (first, second) => format!("fmax({}, {})", largest(first), largest(second)),
    }
}
