//! Trees and formulas as expressions that stay within the databases' limits on nesting.

use boskage_model::{LinearModel, LinearTerm, Side, Split, SplitTest, Tree};

use super::SqlDialect;
use crate::formula::{Comparison, Expression, Function, Relation, feature_name};

/// Long sums and maxima are taken in groups of this many, since a chain of operators nests once for each.
const GROUP_LEN: usize = 32;
/// The parser of SQLite before 3.46 has room for only a dozen `CASE`s inside each other.
const MAX_NESTED_CASES: usize = 8;

pub(super) struct Writer {
    pub dialect: SqlDialect,
    /// It starts the name of each value that the query computes, and that of no column.
    pub prefix: String,
}

/// Joins at least one term with the `separator`, and wraps each group as an argument of `function`.
pub(super) fn grouped(mut terms: Vec<String>, function: &str, separator: &str) -> String {
    while terms.len() > 1 {
        let join = |group: &[String]| match group {
            [only] => only.clone(),
            _ => format!("{function}({})", group.join(separator)),
        };
        terms = terms.chunks(GROUP_LEN).map(join).collect();
    }
    terms.remove(0)
}

impl Writer {
    pub(super) fn name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub(super) fn expression(&self, expression: &Expression) -> String {
        let each = |terms: &[Expression]| terms.iter().map(|term| self.expression(term)).collect();
        match expression {
            Expression::Number(value) => self.dialect.number(*value),
            Expression::Name(name) => self.name(name),
            Expression::Call(function, argument) => {
                let argument = self.expression(argument);
                match function {
                    Function::Abs => format!("abs({argument})"),
                    Function::Exp => format!("exp({argument})"),
                    Function::Floor => format!("floor({argument})"),
                    Function::Ln => format!("ln({argument})"),
                    Function::Defined => self.dialect.defined(&argument),
                }
            }
            Expression::Operation(left, operator, right) => {
                format!("({} {operator} {})", self.expression(left), self.expression(right))
            }
            Expression::Sum(terms) => grouped(each(terms), "", " + "),
            Expression::Max(terms) => grouped(each(terms), self.dialect.max_function(), ", "),
            Expression::Cases(cases, otherwise) => {
                let case =
                    |(Comparison(left, relation, right), value): &(Comparison, Expression)| {
                        let relation = match relation {
                            Relation::Below => "<",
                            Relation::AtMost => "<=",
                            Relation::Equal => "=",
                        };
                        let [left, right, value] =
                            [left, right, value].map(|part| self.expression(part));
                        format!(" WHEN {left} {relation} {right} THEN {value}")
                    };
                format!(
                    "CASE{} ELSE {} END",
                    String::from_iter(cases.iter().map(case)),
                    self.expression(otherwise)
                )
            }
        }
    }

    /// The value of a `tree` of one output.
    pub(super) fn tree(&self, tree: &Tree) -> String {
        let mut leaves = vec![1; tree.nodes.len()];
        for (index, node) in tree.nodes.iter().enumerate().rev() {
            if let Some(split) = &node.split {
                leaves[index] = leaves[split.left] + leaves[split.left + 1];
            }
        }
        self.subtree(tree, &leaves, 0, 0)
    }

    fn subtree(&self, tree: &Tree, leaves: &[usize], root: usize, nesting: usize) -> String {
        if tree.nodes[root].split.is_none() {
            let constant = self.dialect.number(tree.values[root]);
            let Some(linear) = &tree.nodes[root].linear else { return constant };
            return format!("coalesce({}, {constant})", self.linear(linear));
        }
        let mut text = String::from("CASE");
        self.write_cases(&mut text, tree, leaves, root, nesting, "");
        text + " END"
    }

    /// Follows the larger child of each split in one `CASE`, so that only the smaller nests. That halves the leaves,
    /// which bounds the recursion. Past the limit on nesting, the conditions on the `path` are repeated instead.
    fn write_cases(
        &self,
        text: &mut String,
        tree: &Tree,
        leaves: &[usize],
        mut node: usize,
        nesting: usize,
        path: &str,
    ) {
        while let Some(split) = &tree.nodes[node].split {
            let side =
                if leaves[split.left] <= leaves[split.left + 1] { Side::Left } else { Side::Right };
            let (smaller, condition) = (split.left + side as usize, self.goes_to(split, side));
            let condition =
                if path.is_empty() { condition } else { format!("{path} AND {condition}") };
            if nesting + 1 < MAX_NESTED_CASES {
                *text += &format!(
                    " WHEN {condition} THEN {}",
                    self.subtree(tree, leaves, smaller, nesting + 1)
                );
            } else {
                self.write_cases(text, tree, leaves, smaller, nesting, &condition);
            }
            node = split.left + side.opposite() as usize;
        }
        let value = self.subtree(tree, leaves, node, nesting);
        *text += &if path.is_empty() {
            format!(" ELSE {value}")
        } else {
            format!(" WHEN {path} THEN {value}")
        };
    }

    fn goes_to(&self, split: &Split, side: Side) -> String {
        let value = self.name(&feature_name(split.feature));
        let test = match (&split.test, side) {
            (SplitTest::AtMost(threshold), Side::Left) => {
                format!("{value} <= {}", self.dialect.exact_number(*threshold))
            }
            (SplitTest::AtMost(threshold), Side::Right) => {
                format!("{value} > {}", self.dialect.exact_number(*threshold))
            }
            (SplitTest::OneOf(codes), _) => {
                let codes = Vec::from_iter(codes.iter().map(u32::to_string)).join(", ");
                // No code is -1, and a list may not be empty.
                let is_left =
                    self.dialect.is_among(&value, if codes.is_empty() { "-1" } else { &codes });
                if side == Side::Left { is_left } else { format!("NOT {is_left}") }
            }
        };
        if split.missing == side { format!("({test} OR {value} IS NULL)") } else { test }
    }

    /// It is NULL if any of its features is.
    fn linear(&self, linear: &LinearModel) -> String {
        let term = |&LinearTerm { feature, slope, centre, lower, upper }: &LinearTerm| {
            let x = self.name(&feature_name(feature));
            let [slope, centre, lower, upper] =
                [slope, centre, lower, upper].map(|value| self.dialect.number(value));
            format!(
                "{slope} * (CASE WHEN {x} < {lower} THEN {lower} WHEN {x} > {upper} THEN {upper} ELSE {x} END - {centre})"
            )
        };
        let intercept = self.dialect.number(linear.intercept);
        grouped([intercept].into_iter().chain(linear.terms.iter().map(term)).collect(), "", " + ")
    }
}
