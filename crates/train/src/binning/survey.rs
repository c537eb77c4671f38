//! Decides which columns can be split on, and how many bins each gets.

use boskage_data::ColumnKind;
use boskage_runtime::Result;

use super::sample::{BinningInput, Sample, WHOLE_ROWS};
use super::tally::ValueCounts;
use super::{BYTE_BINS, BinnedColumn, MOSTLY_ZERO, edges};

/// In the first sample of a large table. A bin's weight then varies by 12% to 7%.
const ROWS_PER_BIN: (u64, u64) = (64, 200);
/// The first sample has about so many values, as far as that leaves it.
const FIRST_CELLS: u64 = 1 << 24;
/// A column with less [variety](ValueCounts::variety) than this needs a larger sample.
const MIN_VARIETY: f64 = 0.25;
/// The columns that are mostly zero share this many bins evenly, before their density counts.
const SPARSE_BINS: usize = 1 << 18;
const MIN_SPARSE_BINS: usize = 8;

enum Draft {
    /// Whether it has any value at all.
    Constant(bool),
    /// Its bins depend on how many others are like it.
    MostlyZero(ValueCounts),
    Done(BinnedColumn),
}

/// The columns that can be split on. The kind of any that has no values at all becomes `Empty`.
pub(super) fn columns(
    source: BinningInput<'_>,
    kinds: &mut [ColumnKind],
    max_bin: usize,
) -> Result<Vec<BinnedColumn>> {
    let column = |feature: usize, (tally, is_whole): (&ValueCounts, bool), max_bin: usize| {
        let edges = match &kinds[feature] {
            ColumnKind::Category(_) => Vec::new(),
            _ if is_whole => edges::choose(&tally.values, max_bin),
            _ => edges::choose_from_sample(&tally.values, max_bin),
        };
        BinnedColumn::new(feature, &kinds[feature], edges, tally.density())
    };
    let draft = |feature: usize, tally: ValueCounts, is_whole: bool| match tally.values.len() {
        distinct if tally.is_constant() => Draft::Constant(distinct > 0),
        distinct if distinct > MIN_SPARSE_BINS && tally.density() <= MOSTLY_ZERO => {
            Draft::MostlyZero(tally)
        }
        _ => Draft::Done(column(feature, (&tally, is_whole), max_bin)),
    };

    let drafts = from_enough_rows(source, kinds.len(), max_bin, draft)?;

    // Among thousands of rare columns, `max_bin` bins would hold a row or two each, and searching
    // them would be most of the work.
    let sparse_columns =
        drafts.iter().filter(|draft| matches!(draft, Draft::MostlyZero(_))).count();
    let even_share = (SPARSE_BINS / sparse_columns.max(1)).max(MIN_SPARSE_BINS);
    let empty = Vec::from_iter(
        (0..drafts.len()).filter(|&at| matches!(drafts[at], Draft::Constant(false))),
    );
    let columns =
        source.thread_pool.map(drafts.into_iter().enumerate(), |(feature, draft)| match draft {
            Draft::Constant(_) => None,
            Draft::Done(column) => Some(column),
            Draft::MostlyZero(tally) => {
                let by_density = (max_bin as f64 * tally.density() / MOSTLY_ZERO).ceil() as usize;
                // It has too few bins to spare any for what its sample may have missed.
                Some(column(feature, (&tally, true), by_density.max(even_share).min(max_bin)))
            }
        })?;
    empty.into_iter().for_each(|feature| kinds[feature] = ColumnKind::Empty);
    Ok(columns.into_iter().flatten().collect())
}

/// What `draft` makes of each feature's tally, and of whether that is of all rows. Samples grow for as long as they tell too little: the
/// last has all the rows, since any other can miss a rare value, and the column with it.
fn from_enough_rows(
    source: BinningInput<'_>,
    features: usize,
    max_bin: usize,
    draft: impl Fn(usize, ValueCounts, bool) -> Draft + Sync,
) -> Result<Vec<Draft>> {
    let (bins, (least, most)) = (max_bin.max(BYTE_BINS) as u64, ROWS_PER_BIN);
    let first =
        (FIRST_CELLS / features.max(1) as u64).clamp(least * bins, most * bins).min(WHOLE_ROWS);
    let mut drafts = Vec::from_iter((0..features).map(|_| None));
    for rows in [first, WHOLE_ROWS, u64::MAX].into_iter().skip(usize::from(first == WHOLE_ROWS)) {
        let open = Vec::from_iter((0..features).filter(|&feature| drafts[feature].is_none()));
        if open.is_empty() {
            break;
        }
        let sample = Sample::new(source, rows)?;
        let found = sample.tally(&open, |feature, tally| {
            let tells_enough = if rows < WHOLE_ROWS {
                tally.variety() >= MIN_VARIETY
            } else {
                !tally.is_constant()
            };
            (sample.is_whole || tells_enough).then(|| draft(feature, tally, sample.is_whole))
        })?;
        open.into_iter().zip(found).for_each(|(feature, found)| drafts[feature] = found);
    }
    Ok(drafts.into_iter().flatten().collect())
}
