//! A look at the cells before any is read: what each column holds, and how the file writes it.

use std::fmt;

use boskage_data::{ColumnKind, CsvNotation};
use boskage_runtime::{Result, bail, error};

use super::DateFormat;
use super::column::{Form, excerpt, how_to_call_missing};
use super::layout::Rows;
use super::notation::{Evidence, Look, Notation, short_year};
use super::number::{currency, is_bare_number, is_code, unit};
use super::time::{read_moment_as, short_year_formats};
use crate::file::flags::{column_flag, flag};
use crate::file::selection::{Plan, Reading, Wanted};
use crate::file::{Extent, Warnings};

/// Up to this many distinct words among numbers or dates are taken for slips, however often they
/// occur. `unknown` may well fill most of a column of numbers.
const FEW_WORDS: usize = 3;
/// How many distinct words of a column a message offers to take as missing.
const LISTED_WORDS: usize = 8;
const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

pub(super) struct Survey<'p> {
    /// One for each of the plan's columns, and then one for each of its witnesses.
    tallies: Vec<Tally<'p>>,
    wanted: usize,
}

/// What the survey has found.
pub(super) struct Findings {
    /// For each of the plan's columns: its form, or why it has none.
    pub(super) forms: Vec<Result<Form>>,
    pub(super) to_keep: CsvNotation,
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
    /// Up to `LISTED_WORDS`.
    distinct_words: Vec<String>,
    /// How many of the words look like codes, and how many of those start with a capital.
    codes: usize,
    capital_codes: usize,
    /// Whether a number has more in it than digits, as an amount has and a code has not.
    has_amounts: bool,
    has_commas: bool,
    /// The first date whose year has two digits, and the patterns that fit all such dates.
    short_year: Option<(Example, Vec<DateFormat>)>,
    contradicts_format: bool,
    /// The unit that all the words have, if they are numbers with one.
    unit: Option<String>,
    /// A number in each of the first two currencies.
    currencies: Vec<Example>,
    /// Whether a number is spelt as a code, such as `007`.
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
        let mut tallies =
            Vec::from_iter(plan.columns.iter().chain(&plan.witnesses).map(Tally::new));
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
        Ok(Self { tallies, wanted: plan.columns.len() })
    }

    /// Whether some date shows that the model's date format is not this file's.
    pub(super) fn contradicts_format(&self) -> bool {
        self.tallies.iter().any(|tally| tally.contradicts_format)
    }

    /// What the cells prove about the notation is added to it.
    pub(super) fn conclude(
        self,
        notation: &mut Notation<'_>,
        warnings: &Warnings,
    ) -> Result<Findings> {
        let (wanted, witnesses) = self.tallies.split_at(self.wanted);
        let forms = Vec::from_iter(wanted.iter().map(Tally::form));
        let (mut numbers, mut moments) = (Vec::new(), Vec::new());
        for (tally, form) in wanted.iter().zip(&forms) {
            match (form, &tally.absence) {
                (Ok(Form::Words), Some(absence))
                    if !notation.dialect.missing.contains(&absence.text) =>
                {
                    warnings.say(format_args!(
                        "{}: {absence} counts as missing; if it is a value, pass {}",
                        tally.wanted.key(),
                        flag("not-missing", &absence.text)
                    ));
                }
                (Ok(Form::Numbers | Form::Codes | Form::Levels(_)), _) => numbers.push(tally),
                (Ok(Form::Moments { .. }), _) => moments.push(tally),
                _ => {}
            }
        }
        let of_kind = |is_number: bool| {
            let is_of_numbers =
                |it: &&Tally<'_>| matches!(it.wanted.reading, Reading::Known(ColumnKind::Number));
            Vec::from_iter(witnesses.iter().filter(|it| is_of_numbers(it) == is_number))
        };
        let mark = match notation.is_mark_given() {
            true => Evidence::None,
            false => evidence(&numbers, &of_kind(true), |it| &it.numbers, "the decimal mark")?,
        };
        let question = "whether the day comes first";
        let order = match notation.is_order_given() {
            true => Evidence::None,
            false => evidence(&moments, &of_kind(false), |it| &it.moments, question)?,
        };
        notation.settle(mark, order);
        let has_commas = numbers.iter().any(|tally| tally.has_commas);
        Ok(Findings { to_keep: notation.to_keep(has_commas, !moments.is_empty()), forms })
    }
}

/// One program wrote the whole file, so what one column proves holds for the others. The `witnesses`
/// are heard only if the `wanted` columns prove nothing.
fn evidence<'t, 'p>(
    wanted: &[&'t Tally<'p>],
    witnesses: &[&'t Tally<'p>],
    group: fn(&'t Tally<'p>) -> &'t Group,
    question: &str,
) -> Result<Evidence> {
    let proofs = |tallies: &[&'t Tally<'p>]| {
        [0, 1].map(|convention| {
            let mut tallies = tallies.iter();
            tallies.find_map(|&it| Some((group(it).proofs[convention].as_ref()?, it.wanted)))
        })
    };
    Ok(match (proofs(wanted), proofs(witnesses)) {
        ([Some((one, here)), Some((other, there))], _) => {
            let inferred =
                [there, here].into_iter().find(|it| matches!(it.reading, Reading::Inferred));
            let as_codes = inferred.map(|it| {
                format!(
                    " or, if {} holds codes, pass {}",
                    it.key(),
                    column_flag("categorical", &it.name)
                )
            });
            bail!(
                Data,
                "{one} in {} and {other} in {} disagree on {question}; write both in one way{}",
                here.key(),
                there.key(),
                as_codes.unwrap_or_default()
            )
        }
        ([None, None], [Some(_), Some(_)]) => Evidence::Conflicting,
        ([None, None], proofs) | (proofs, _) => {
            proofs.iter().position(Option::is_some).map_or(Evidence::None, Evidence::Proves)
        }
    })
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
            codes: 0,
            capital_codes: 0,
            has_amounts: false,
            has_commas: false,
            short_year: None,
            contradicts_format: false,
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
            Reading::Known(ColumnKind::Category(levels)) => levels.has_numbers(),
            Reading::Known(ColumnKind::Duration | ColumnKind::Empty) => false,
            _ => true,
        }
    }

    fn add(&mut self, cell: &str, line: u64, notation: &Notation<'_>) {
        let example = || Example { line, text: cell.to_owned() };
        if matches!(
            self.wanted.reading,
            Reading::Known(ColumnKind::Instant | ColumnKind::LocalTime)
        ) {
            self.contradicts_format |=
                notation.has_kept_format() && notation.contradicts_format(cell);
        }
        match notation.look(cell) {
            Look::Missing if cell.is_empty() => {}
            Look::Missing => _ = self.absence.get_or_insert_with(example),
            Look::Flag => self.flags.add(None, example),
            Look::Moment(readings) => {
                let has_zone = readings.0.iter().flatten().any(|moment| moment.has_zone);
                self.has_zones |= has_zone && self.moments.count == 0;
                self.moments.add(readings.proof(), example);
                if !readings.exist() {
                    let first = || (example(), short_year_formats(cell));
                    let (_, formats) = self.short_year.get_or_insert_with(first);
                    formats.retain(|format| read_moment_as(cell, format).is_some());
                }
            }
            Look::Duration => self.durations.add(None, example),
            Look::Number(readings) => {
                self.numbers.add(readings.proof(), example);
                // The `e` of a hexadecimal code reads as an exponent.
                self.has_amounts =
                    self.has_amounts || !cell.bytes().all(|it| it.is_ascii_alphanumeric());
                self.has_commas = self.has_commas || cell.as_bytes().contains(&b',');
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
                if matches!(self.wanted.reading, Reading::Inferred) && is_code(cell) {
                    self.codes += 1;
                    self.capital_codes += usize::from(cell.starts_with(char::is_uppercase));
                }
                let distinct = &mut self.distinct_words;
                if distinct.len() < LISTED_WORDS && distinct.iter().all(|word| word != cell) {
                    distinct.push(cell.to_owned());
                }
            }
        }
    }

    fn form(&self) -> Result<Form> {
        let form = match &self.wanted.reading {
            Reading::Inferred => self.inferred_form()?,
            Reading::Categories if self.has_codes => Form::Words,
            Reading::Categories if self.numbers.count + self.flags.count < self.total() => {
                Form::Words
            }
            Reading::Categories => Form::Codes,
            Reading::Known(ColumnKind::Empty) => Form::Words,
            Reading::Known(ColumnKind::Number) => Form::Numbers,
            Reading::Known(ColumnKind::Instant) => Form::Moments { has_zones: true },
            Reading::Known(ColumnKind::LocalTime) => Form::Moments { has_zones: false },
            Reading::Known(ColumnKind::Duration) => Form::Durations,
            Reading::Known(ColumnKind::Category(levels)) => Form::Levels(levels.clone()),
        };
        if let (Form::Numbers, [one, other]) = (&form, &self.currencies[..]) {
            let key = self.wanted.key();
            bail!(Data, "{key}: {one} and {other} are in different currencies; use one");
        }
        if let (Form::Moments { .. }, Some((first, formats))) = (&form, &self.short_year) {
            let is_inferred = matches!(self.wanted.reading, Reading::Inferred);
            let otherwise = is_inferred.then(|| column_flag("categorical", &self.wanted.name));
            let error = short_year(&first.text, formats, otherwise.as_deref());
            return Err(error.within(format_args!("{}, line {}", self.wanted.key(), first.line)));
        }
        // Reading would stop at the first word, and the advice must cover them all.
        if let (Some(expected), Some(first)) = (form.expected(), &self.words.first) {
            let words = Vec::from_iter(self.distinct_words.iter().map(String::as_str));
            let (key, cell, advice) =
                (self.wanted.key(), excerpt(&first.text), how_to_call_missing(&words));
            bail!(Data, "{key}, line {}: {cell} is not {expected}; {advice}", first.line);
        }
        Ok(form)
    }

    fn groups(&self) -> [&Group; 5] {
        [&self.flags, &self.numbers, &self.moments, &self.durations, &self.words]
    }

    fn total(&self) -> usize {
        self.groups().iter().map(|group| group.count).sum()
    }

    fn inferred_form(&self) -> Result<Form> {
        let (key, total) = (self.wanted.key(), self.total());
        let as_categories = || {
            let flag = column_flag("categorical", &self.wanted.name);
            format!("to read the column as categories, pass {flag}")
        };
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
                 the unit or, {}",
                as_categories()
            );
        }
        let is_text = self.distinct_words.len() > FEW_WORDS && 2 * self.words.count > total;
        if group.count == 0 || is_text || (matches!(form, Form::Numbers) && self.holds_codes()) {
            return Ok(Form::Words);
        }
        let others = self.groups().into_iter().filter(|other| !std::ptr::eq(*other, group));
        let odd = others.filter_map(|other| other.first.as_ref()).min_by_key(|odd| odd.line);
        let (odd, usual) = odd.zip(group.first.as_ref()).expect("two groups have cells");
        let misfits = match self.words.count + group.count == total {
            true => Vec::from_iter(self.distinct_words.iter().map(String::as_str)),
            false => vec![&odd.text[..]],
        };
        Err(error!(
            Data,
            "{key}, line {}: {} is not {description}, as {usual} is; {} or, {}",
            odd.line,
            excerpt(&odd.text),
            how_to_call_missing(&misfits),
            as_categories()
        ))
    }

    /// Whether its numbers and words are all codes, as tickets and diagnoses are, rather than
    /// numbers with slips among them.
    fn holds_codes(&self) -> bool {
        // Beside numbers such as 250.8, only codes such as V57 are clearly no mistyped amounts.
        let codes = if self.has_amounts { self.capital_codes } else { self.codes };
        let are_many = self.distinct_words.len() > FEW_WORDS && 2 * codes >= self.words.count;
        let are_common = self.distinct_words.len() > 1
            && codes == self.words.count
            && 20 * codes >= self.total();
        self.unit.is_none() && (are_many || are_common)
    }
}
