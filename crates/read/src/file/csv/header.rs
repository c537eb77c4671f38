//! Whether the line that would be the header is in truth the first row of data.
//!
//! To take it for names would lose that row without a word, so such a file is refused until the user
//! says which it is.

use std::mem::discriminant;

use boskage_data::{ColumnKind, Level, Schema};
use boskage_runtime::{Error, Result, error};

use super::layout::Layout;
use super::notation::{Look, Notation};
use crate::file::selection::{Plan, Reading};

/// A line of names, and the first rows below it.
pub(super) struct Header<'h> {
    pub(super) layout: &'h Layout,
    pub(super) rows: Vec<Vec<String>>,
    pub(super) notation: &'h Notation<'h>,
}

impl Header<'_> {
    /// Judges the line by the rows below it. The names that a `model` knows put an end to doubt.
    pub(super) fn check(&self, model: Option<&Schema>) -> Result<()> {
        let names = &self.layout.names;
        let looks = Vec::from_iter(names.iter().map(|name| self.notation.look(name)));
        let words = || (0..names.len()).filter(|&at| matches!(looks[at], Look::Word));
        if let Some(schema) = model.filter(|schema| schema.names().is_some()) {
            let is_known = |at: usize| schema.position(&names[at].as_str().into()).is_ok();
            // A few are enough to try, and the search for a near name is slow.
            if words().take(3).any(is_known) {
                return Ok(());
            }
        }
        let Some(value) = looks.iter().position(|look| !matches!(look, Look::Word | Look::Missing))
        else {
            let is_data = words().all(|at| self.recurs(at));
            return if is_data { Err(self.refusal(0)) } else { Ok(()) };
        };
        let has_number = looks.iter().any(|look| matches!(look, Look::Number(_)));
        let are_numbers = looks.iter().all(|look| matches!(look, Look::Number(_) | Look::Missing));
        if are_numbers || (has_number && self.layout.has_title) {
            return Err(self.refusal(value));
        }
        let is_name = |at: usize| self.stands_out(at, &looks[at]);
        let is_data = !(0..names.len()).any(is_name)
            && self.rows.iter().any(|row| !self.is_word(&row[value]))
            && (words().any(|at| self.recurs(at)) || !counts_up(&looks));
        if is_data { Err(self.refusal(value)) } else { Ok(()) }
    }

    /// For a model that takes columns by position. It checks no name, so any doubt is enough.
    pub(super) fn check_positional(&self, plan: &Plan) -> Result<()> {
        let features = &plan.columns[..plan.features()];
        // pandas numbers the columns of an array in this way.
        let are_numbered = features.iter().enumerate().all(|(at, it)| it.name == at.to_string());
        let is_value = |position: usize, reading: &Reading| {
            let name = &self.layout.names[position];
            match (self.notation.look(name), reading) {
                (Look::Missing, _) => !name.is_empty(),
                (Look::Word, Reading::Known(ColumnKind::Category(levels))) => {
                    levels.code(&Level::from(name.as_str())).is_some() || self.recurs(position)
                }
                (Look::Word, _) => self.recurs(position),
                _ => !are_numbered,
            }
        };
        match features.iter().find(|wanted| is_value(wanted.position, &wanted.reading)) {
            Some(wanted) => Err(self.refusal(wanted.position)),
            None => Ok(()),
        }
    }

    fn is_word(&self, cell: &str) -> bool {
        matches!(self.notation.look(cell), Look::Word)
    }

    /// Whether a name is also a value in its column.
    fn recurs(&self, position: usize) -> bool {
        self.rows.iter().any(|row| row[position] == self.layout.names[position])
    }

    /// Whether a name, which has this `look`, is of another kind than all the values below it.
    fn stands_out(&self, position: usize, look: &Look) -> bool {
        let below = self.rows.iter().map(|row| self.notation.look(&row[position]));
        let mut values = below.filter(|look| !matches!(look, Look::Missing)).peekable();
        !matches!(look, Look::Missing)
            && values.peek().is_some()
            && values.all(|value| discriminant(&value) != discriminant(look))
    }

    fn refusal(&self, position: usize) -> Error {
        let (line, cell) = (self.layout.first_line, &self.layout.names[position]);
        error!(
            Data,
            "line {line} would be the header, but it looks like data: it holds {cell:?}; pass \
             --no-header if the file has no names, or --header-line {line} if these are its names"
        )
    }
}

/// Whether the names that are not words could be years or wavelengths: numbers that rise, and that
/// are whole or many.
fn counts_up(looks: &[Look]) -> bool {
    let values = looks.iter().filter(|look| !matches!(look, Look::Word | Look::Missing));
    let numbers = values.map(|look| match look {
        Look::Number(readings) => readings.0[0].or(readings.0[1]),
        _ => None,
    });
    numbers.collect::<Option<Vec<f64>>>().is_some_and(|numbers| {
        numbers.is_sorted_by(|a, b| a < b)
            && (numbers.len() > 2 || numbers.iter().all(|number| number.fract() == 0.0))
    })
}
