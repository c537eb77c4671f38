//! Decides which columns can be split on, and how many bins each gets.

use boskage_data::Kind;
use boskage_runtime::Result;

use super::sample::{Sample, Source};
use super::tally::Tally;
use super::{BinnedColumn, MOSTLY_ZERO, edges};

/// Tables with more rows than this are sampled down to about this many.
const SAMPLE_ROWS: u64 = 200_000;
/// The columns that are mostly zero share this many bins evenly, before their density counts.
const SPARSE_BINS: usize = 1 << 18;
const LEAST_SPARSE_BINS: usize = 8;

enum Draft {
    /// Whether it has any value at all.
    Constant(bool),
    /// Its bins depend on how many others are like it.
    MostlyZero(Tally),
    Done(BinnedColumn),
}

/// The columns that can be split on. The kind of any that has no values at all becomes `Empty`.
pub(super) fn columns(
    source: Source<'_>,
    kinds: &mut [Kind],
    max_bin: usize,
) -> Result<Vec<BinnedColumn>> {
    let column = |feature: usize, tally: &Tally, max_bin: usize| {
        let edges = match &kinds[feature] {
            Kind::Category(_) => Vec::new(),
            _ => edges::choose(&tally.values, max_bin),
        };
        BinnedColumn::new(feature, &kinds[feature], edges, tally.density())
    };
    let draft = |feature: usize, tally: Tally| match tally.values.len() {
        distinct if distinct + usize::from(tally.missing > 0) < 2 => Draft::Constant(distinct > 0),
        distinct if distinct > LEAST_SPARSE_BINS && tally.density() <= MOSTLY_ZERO => {
            Draft::MostlyZero(tally)
        }
        _ => Draft::Done(column(feature, &tally, max_bin)),
    };

    let sample = Sample::new(source, SAMPLE_ROWS)?;
    let mut drafts = sample.tally(&Vec::from_iter(0..kinds.len()), draft)?;
    // A sample can miss all of a rare value's rows, and the column with them.
    let doubtful =
        Vec::from_iter((0..drafts.len()).filter(|&at| matches!(drafts[at], Draft::Constant(_))));
    if !sample.is_whole && !doubtful.is_empty() {
        for (&feature, again) in
            doubtful.iter().zip(Sample::new(source, u64::MAX)?.tally(&doubtful, draft)?)
        {
            drafts[feature] = again;
        }
    }

    // Among thousands of rare columns, `max_bin` bins would hold a row or two each, and searching
    // them would be most of the work.
    let sparse_columns =
        drafts.iter().filter(|draft| matches!(draft, Draft::MostlyZero(_))).count();
    let even_share = (SPARSE_BINS / sparse_columns.max(1)).max(LEAST_SPARSE_BINS);
    let empty = Vec::from_iter(
        (0..drafts.len()).filter(|&at| matches!(drafts[at], Draft::Constant(false))),
    );
    let columns =
        source.workers.map(drafts.into_iter().enumerate(), |(feature, draft)| match draft {
            Draft::Constant(_) => None,
            Draft::Done(column) => Some(column),
            Draft::MostlyZero(tally) => {
                let by_density = (max_bin as f64 * tally.density() / MOSTLY_ZERO).ceil() as usize;
                Some(column(feature, &tally, by_density.max(even_share).min(max_bin)))
            }
        })?;
    empty.into_iter().for_each(|feature| kinds[feature] = Kind::Empty);
    Ok(columns.into_iter().flatten().collect())
}
