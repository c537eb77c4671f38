//! A look at the cells before any is read: what each column holds, and how the file writes it.

use std::fmt;

use boskage_data::Kind;
use boskage_runtime::{Result, bail, error};

use super::column::{Form, excerpt, misfit};
use super::layout::Rows;
use super::notation::{Look, Notation};
use super::number::{currency, is_bare_number, unit};
use crate::file::selection::{Plan, Reading, Wanted};
use crate::file::{Extent, Warnings};

/// Up to this many distinct words among numbers or dates are taken for slips, however often they
/// occur. `unknown` may well fill most of a column of numbers.
const FEW_WORDS: usize = 3;
const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

pub(super) struct Survey<'p> {
    tallies: Vec<Tally<'p>>,
}

/// A cell that shows something about its column.
#[derive(Clone)]
struct Example {
    line: u64,
    text: String,
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (line {})", excerpt(&self.text), self.line)
    }
}

/// The cells of one look.
#[derive(Default)]
struct Group {
    count: usize,
    first: Option<Example>,
    /// For each of two rival conventions, a cell that makes sense under that one alone.
    proofs: [Option<Example>; 2],
}

impl Group {
    fn add(&mut self, proof: Option<usize>, example: impl Fn() -> Example) {
        self.count += 1;
        self.first.get_or_insert_with(&example);
        if let Some(convention) = proof {
            self.proofs[convention].get_or_insert_with(example);
        }
    }
}

/// What one column's cells look like.
struct Tally<'p> {
    wanted: &'p Wanted,
    flags: Group,
    numbers: Group,
    moments: Group,
    durations: Group,
    words: Group,
    /// Up to one more than `FEW_WORDS`.
    distinct_words: Vec<String>,
    /// The unit that all the words have, if they are numbers with one.
    unit: Option<String>,
    /// A number in each of the first two currencies.
    currencies: Vec<Example>,
    has_codes: bool,
    /// As its first date says.
    has_zones: bool,
    /// A usual spelling of a missing value, which among words may be meant as a word.
    absence: Option<Example>,
}

impl<'p> Survey<'p> {
    pub(super) fn take(
        mut rows: Rows<'_>,
        plan: &'p Plan,
        notation: &Notation<'_>,
        extent: Extent,
    ) -> Result<Self> {
        let mut tallies: Vec<Tally<'p>> = plan.columns.iter().map(Tally::new).collect();
        let (mut first_total, mut last_line, mut count) = (None, 0, 0);
        let has_ended = rows.visit(extent, |row| {
            for tally in tallies.iter_mut().filter(|tally| tally.has_questions()) {
                tally.add(row.cell(tally.wanted.position), row.line, notation);
            }
            let title = row.cells().find(|cell| !cell.is_empty()).unwrap_or_default();
            if TOTALS.iter().any(|word| word.eq_ignore_ascii_case(title.trim_end_matches(':'))) {
                first_total.get_or_insert_with(|| Example { line: row.line, text: title.into() });
            }
            (last_line, count) = (row.line, count + 1);
            Ok(())
        })?;
        let sums_others = |total: &Example| has_ended && count > 2 && total.line == last_line;
        if let Some(total) = first_total.filter(sums_others) {
            bail!(
                Data,
                "the last row starts with {total}, so it looks like a row of totals; delete it \
                 or, if it is data, move it up"
            );
        }
        Ok(Self { tallies })
    }

    /// The form of each column. What the cells prove about the notation is added to it.
    pub(super) fn conclude(
        self,
        notation: &mut Notation<'_>,
        warnings: &Warnings,
    ) -> Result<Vec<Form>> {
        let forms: Vec<Form> = self.tallies.iter().map(Tally::form).collect::<Result<_>>()?;
        let (mut numbers, mut moments) = (Vec::new(), Vec::new());
        for (tally, form) in self.tallies.iter().zip(&forms) {
            let key = tally.wanted.key();
            match (form, &tally.absence, &tally.currencies[..]) {
                (Form::Numbers, _, [one, other]) => {
                    bail!(Data, "{key}: {one} and {other} are in different currencies; use one")
                }
                (Form::Words, Some(absence), _)
                    if !notation.dialect.missing.contains(&absence.text) =>
                {
                    warnings.say(format_args!(
                        "{key}: {absence} counts as missing; if it is a value, pass --not-missing {:?}",
                        absence.text
                    ));
                }
                (Form::Numbers | Form::Codes | Form::Levels(_), ..) => {
                    numbers.push((tally.wanted, &tally.numbers));
                }
                (Form::Moments { .. }, ..) => moments.push((tally.wanted, &tally.moments)),
                _ => {}
            }
        }
        if notation.decimal_mark.is_none() {
            notation.decimal_mark = proven_convention(&numbers, "the decimal mark")?;
        }
        notation.date_order = proven_convention(&moments, "whether the day comes first")?;
        Ok(forms)
    }
}

/// One program wrote the whole file, so what one column proves holds for the others.
fn proven_convention(columns: &[(&Wanted, &Group)], question: &str) -> Result<Option<usize>> {
    let proof = |convention: usize| {
        columns.iter().find_map(|(wanted, group)| {
            Some(format!("{} in {}", group.proofs[convention].as_ref()?, wanted.key()))
        })
    };
    match [proof(0), proof(1)] {
        [Some(one), Some(other)] => bail!(
            Data,
            "{one} and {other} disagree on {question}; write both in one way, or pass \
             --categorical with a column that holds codes"
        ),
        proofs => Ok(proofs.iter().position(Option::is_some)),
    }
}

impl<'p> Tally<'p> {
    fn new(wanted: &'p Wanted) -> Self {
        let [flags, numbers, moments, durations, words] = Default::default();
        Self {
            wanted,
            flags,
            numbers,
            moments,
            durations,
            words,
            distinct_words: Vec::new(),
            unit: None,
            currencies: Vec::new(),
            has_codes: false,
            has_zones: false,
            absence: None,
        }
    }

    /// Whether its cells can still tell anything.
    fn has_questions(&self) -> bool {
        match &self.wanted.reading {
            Reading::Known(Kind::Category(levels)) => levels.has_numbers(),
            Reading::Known(Kind::Duration | Kind::Empty) => false,
            _ => true,
        }
    }

    fn add(&mut self, cell: &str, line: u64, notation: &Notation<'_>) {
        let example = || Example { line, text: cell.to_owned() };
        match notation.look(cell) {
            Look::Missing if cell.is_empty() => {}
            Look::Missing => _ = self.absence.get_or_insert_with(example),
            Look::Flag => self.flags.add(None, example),
            Look::Moment(readings) => {
                let has_zone = readings.0.iter().flatten().any(|moment| moment.has_zone);
                self.has_zones |= has_zone && self.moments.count == 0;
                self.moments.add(readings.proof(), example);
            }
            Look::Duration => self.durations.add(None, example),
            Look::Number(readings) => {
                self.numbers.add(readings.proof(), example);
                if matches!(self.wanted.reading, Reading::Categories) {
                    self.has_codes |= !is_bare_number(cell);
                }
                if let Some(sign) = currency(cell)
                    && self.currencies.len() < 2
                    && self.currencies.iter().all(|seen| !seen.text.contains(sign))
                {
                    self.currencies.push(example());
                }
            }
            Look::Word => {
                if self.words.count == 0 {
                    self.unit = unit(cell).map(str::to_owned);
                }
                self.unit.take_if(|shared| unit(cell) != Some(shared));
                self.words.add(None, example);
                let distinct = &mut self.distinct_words;
                if distinct.len() <= FEW_WORDS && distinct.iter().all(|word| word != cell) {
                    distinct.push(cell.to_owned());
                }
            }
        }
    }

    fn form(&self) -> Result<Form> {
        Ok(match &self.wanted.reading {
            Reading::Inferred => self.inferred_form()?,
            Reading::Categories if self.has_codes => Form::Words,
            Reading::Categories if self.numbers.count + self.flags.count < self.total() => {
                Form::Words
            }
            Reading::Categories => Form::Codes,
            Reading::Known(Kind::Empty) => Form::Words,
            Reading::Known(Kind::Number) => Form::Numbers,
            Reading::Known(Kind::Instant) => Form::Moments { has_zones: true },
            Reading::Known(Kind::LocalTime) => Form::Moments { has_zones: false },
            Reading::Known(Kind::Duration) => Form::Durations,
            Reading::Known(Kind::Category(levels)) => Form::Levels(levels.clone()),
        })
    }

    fn groups(&self) -> [&Group; 5] {
        [&self.flags, &self.numbers, &self.moments, &self.durations, &self.words]
    }

    fn total(&self) -> usize {
        self.groups().iter().map(|group| group.count).sum()
    }

    fn inferred_form(&self) -> Result<Form> {
        let (key, total) = (self.wanted.key(), self.total());
        let as_categories = format!(
            "to read the column as categories, --categorical {:?}",
            self.wanted.name.replace(',', "\\,")
        );
        let measures = [
            (&self.durations, Form::Durations, "a time"),
            (&self.moments, Form::Moments { has_zones: self.has_zones }, "a date"),
            (&self.numbers, Form::Numbers, "a number"),
        ];
        let commonest = measures.into_iter().max_by_key(|(group, ..)| group.count);
        let (group, form, description) = commonest.expect("there are three");
        if group.count == total {
            return Ok(form);
        }
        if self.flags.count == total {
            return Ok(Form::Flags);
        }
        if let (Some(unit), Some(first)) = (&self.unit, &self.words.first)
            && self.words.count == total
            && self.distinct_words.len() > 1
        {
            bail!(
                Data,
                "{key}: all its cells are numbers with the unit {unit:?}, such as {first}; remove \
                 the unit or pass, {as_categories}"
            );
        }
        let is_text = self.distinct_words.len() > FEW_WORDS && 2 * self.words.count > total;
        if group.count == 0 || is_text {
            return Ok(Form::Words);
        }
        let others = self.groups().into_iter().filter(|other| !std::ptr::eq(*other, group));
        let odd = others.filter_map(|other| other.first.as_ref()).min_by_key(|odd| odd.line);
        let (odd, usual) = odd.zip(group.first.as_ref()).expect("two groups have cells");
        let misfit = misfit(&odd.text, &format!("{description}, as {usual} is"));
        Err(error!(Data, "{key}, line {}: {misfit} or, {as_categories}", odd.line))
    }
}
