//! Type inference: a pass over the cells before any is parsed. It finds each column's type, and how
//! the file writes numbers and dates.

use boskage_data::{ColumnKind, CsvNotation};
use boskage_runtime::{Error, Result, bail, error};

use super::column_builder::ParseAs;
use super::column_profile::{CellCount, ColumnProfile, Example};
use super::notation::Notation;
use super::rows::Rows;
use crate::file::flags::{column_flag, flag};
use crate::file::plan::{PlannedColumn, ReadAs, ReadPlan};
use crate::file::{BatchSize, Warnings};
use boskage_data::spelling::ambiguity::{Evidence, PerConvention};

const TITLES_OF_TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

pub(super) struct TypeInference<'p> {
    /// One for each of the plan's columns, and then one for each of its hint columns.
    profiles: Vec<ColumnProfile<'p>>,
    read_columns: usize,
}

pub(super) struct InferredTypes {
    /// For each of the plan's columns: how to parse it, or why that is impossible.
    pub(super) parse_modes: Vec<Result<ParseAs>>,
    /// What a model trained on this file must store.
    pub(super) to_store: CsvNotation,
}

impl<'p> TypeInference<'p> {
    /// Profiles one batch of `rows`. Fails if the file ends in a row of totals.
    pub(super) fn scan(
        mut rows: Rows<'_>,
        plan: &'p ReadPlan,
        notation: &Notation<'_>,
        batch_size: BatchSize,
    ) -> Result<Self> {
        let columns = plan.columns.iter().chain(&plan.hint_columns);
        let mut profiles = Vec::from_iter(columns.map(ColumnProfile::new));
        let (mut first_total, mut last_line, mut count) = (None, 0, 0);
        let has_ended = rows.visit(batch_size, |row| {
            for profile in profiles.iter_mut().filter(|profile| profile.needs_cells()) {
                profile.add(row.cell(profile.column.position), row.line, notation);
            }
            let title = row.cells().find(|cell| !cell.is_empty()).unwrap_or_default();
            let is_title = |word: &&str| word.eq_ignore_ascii_case(title.trim_end_matches(':'));
            if TITLES_OF_TOTALS.iter().any(is_title) {
                first_total.get_or_insert_with(|| Example { line: row.line, text: title.into() });
            }
            last_line = row.line;
            count += 1;
            Ok(())
        })?;
        if let Some(total) = first_total
            && has_ended
            && count > 2
            && total.line == last_line
        {
            bail!(
                Data,
                "the last row starts with {total}, so it looks like a row of totals; delete it \
                 or, if it is data, move it up"
            );
        }
        Ok(Self { profiles, read_columns: plan.columns.len() })
    }

    /// Whether some date shows that the model's date format is not this file's.
    pub(super) fn contradicts_format(&self) -> bool {
        self.profiles.iter().any(|profile| profile.contradicts_format)
    }

    /// Decides each column's type, and adds to the `notation` what the cells prove.
    pub(super) fn conclude(
        self,
        notation: &mut Notation<'_>,
        warnings: &Warnings,
    ) -> Result<InferredTypes> {
        let (read, hints) = self.profiles.split_at(self.read_columns);
        let parse_modes = Vec::from_iter(read.iter().map(ColumnProfile::parse_as));
        let (mut numeric, mut dated) = (Vec::new(), Vec::new());
        for (profile, parse_as) in read.iter().zip(&parse_modes) {
            match parse_as {
                Ok(ParseAs::Words(_)) => warn_of_missing_marker(profile, notation, warnings),
                Ok(ParseAs::Numbers | ParseAs::Codes | ParseAs::Levels(_)) => numeric.push(profile),
                Ok(ParseAs::Timestamps { .. }) => dated.push(profile),
                _ => {}
            }
        }
        let (numeric_hints, dated_hints): (Vec<_>, Vec<_>) = hints
            .iter()
            .partition(|hint| matches!(hint.column.read_as, ReadAs::Known(ColumnKind::Number)));

        let mark = if notation.is_mark_given() {
            Evidence::None
        } else {
            evidence(&numeric, &numeric_hints, |profile| &profile.numbers, "the decimal mark")?
        };
        let order = if notation.is_order_given() {
            Evidence::None
        } else {
            let question = "whether the day comes first";
            evidence(&dated, &dated_hints, |profile| &profile.timestamps, question)?
        };
        notation.settle(mark, order);

        let has_commas = numeric.iter().any(|profile| profile.has_commas);
        let has_dates = !dated.is_empty();
        Ok(InferredTypes { parse_modes, to_store: notation.to_store(has_commas, has_dates) })
    }
}

/// In a column of text, `NA` may be a value: Namibia, for example.
fn warn_of_missing_marker(
    profile: &ColumnProfile<'_>,
    notation: &Notation<'_>,
    warnings: &Warnings,
) {
    if let Some(marker) = &profile.missing_marker
        && !notation.dialect.missing.contains(&marker.text)
    {
        warnings.warn(format_args!(
            "{}: {marker} counts as missing; if it is a value, pass {}",
            profile.column.key(),
            flag("not-missing", &marker.text)
        ));
    }
}

/// A cell that proves a convention, and its column.
type Proof<'a> = (&'a Example, &'a PlannedColumn);

/// What the `cells` of some columns say about a `question`. One program wrote the whole file, so
/// what one column proves holds for all. The `hints` count only if the `read` columns prove nothing.
fn evidence<'a, 'p>(
    read: &[&'a ColumnProfile<'p>],
    hints: &[&'a ColumnProfile<'p>],
    cells: fn(&'a ColumnProfile<'p>) -> &'a CellCount,
    question: &str,
) -> Result<Evidence> {
    let first_proofs = |profiles: &[&'a ColumnProfile<'p>]| -> PerConvention<Option<Proof<'a>>> {
        [0, 1].map(|convention| {
            profiles.iter().find_map(|&profile| {
                Some((cells(profile).proofs[convention].as_ref()?, profile.column))
            })
        })
    };
    Ok(match (first_proofs(read), first_proofs(hints)) {
        ([Some(one), Some(other)], _) => return Err(disagreement(one, other, question)),
        ([None, None], [Some(_), Some(_)]) => Evidence::Conflicting,
        ([None, None], proofs) | (proofs, _) => {
            proofs.iter().position(Option::is_some).map_or(Evidence::None, Evidence::Proves)
        }
    })
}

fn disagreement((one, here): Proof<'_>, (other, there): Proof<'_>, question: &str) -> Error {
    let is_inferred = |column: &&PlannedColumn| matches!(column.read_as, ReadAs::Inferred);
    let alternative = [there, here].into_iter().find(is_inferred).map(|column| {
        let flag = column_flag("categorical", &column.name);
        format!(" or, if {} holds codes, pass {flag}", column.key())
    });
    error!(
        Data,
        "{one} in {} and {other} in {} disagree on {question}; write both in one way{}",
        here.key(),
        there.key(),
        alternative.unwrap_or_default()
    )
}
