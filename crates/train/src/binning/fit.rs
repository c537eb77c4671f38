//! Fits the bins of a table: decides which columns trees can split on, how many rows to sample for
//! each, and how many bins each gets.

use boskage_collective::ShardContext;
use boskage_data::{
    Categories, Column, ColumnKind, Conventions, FeatureLocation, Levels, Schema, UnknownCategory,
};
use boskage_runtime::{Result, ThreadPool, chunk_ranges};

use super::column::MAX_SPARSE_DENSITY;
use super::sample::{BinningInput, FULL_SAMPLE_ROWS, Sample};
use super::value_counts::ValueCounts;
use super::{
    BYTE_BINS, BinLimits, BinnedColumn, Binning, MAX_CATEGORIES, TypedTable, categories, edges,
};

/// The first sample of a large table has about this many cells, within the two limits below.
const FIRST_SAMPLE_CELLS: u64 = 1 << 24;
/// With this many sampled rows for each bin, the bins' true weights vary by about 12%.
const MIN_ROWS_PER_BIN: u64 = 64;
/// With this many, they vary by about 7%.
const MAX_ROWS_PER_BIN: u64 = 200;
/// A column needs a larger sample if its [varied fraction](ValueCounts::varied_fraction) is below this.
const MIN_VARIED_FRACTION: f64 = 0.25;
/// Each mostly-zero column may have at least an equal part of this many bins.
const SPARSE_BIN_BUDGET: usize = 1 << 18;
const MIN_SPARSE_BINS: usize = 8;

/// Everything apart from the rows that a table's bins depend on.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BinningConfig {
    pub limits: BinLimits,
    /// Whether the table still has its missing numbers.
    pub use_missing: bool,
    pub zero_as_missing: bool,
    /// The schema of the model that training continues from. Its columns and categories are kept.
    pub base_schema: Option<Schema>,
    /// The features that no tree may split on.
    pub excluded_features: Vec<usize>,
    /// The columns that get no bins, with their kinds: free text, ids of groups, and ranked categories.
    pub unbinned_columns: Vec<(usize, ColumnKind)>,
}

impl BinningConfig {
    pub(crate) fn new(max_bin: usize) -> Self {
        Self {
            limits: BinLimits::of_max_bin(max_bin),
            use_missing: true,
            zero_as_missing: false,
            base_schema: None,
            excluded_features: Vec::new(),
            unbinned_columns: Vec::new(),
        }
    }

    /// Under `zero_as_missing`, has the `schema` read the zeros of all its columns of numbers as missing.
    fn with_missing_zeros(&self, schema: Schema) -> Result<Schema> {
        if !self.zero_as_missing {
            return Ok(schema);
        }
        let mut zero_is_missing = Vec::from_iter(0..schema.kinds().len());
        zero_is_missing.retain(|&feature| {
            schema.kinds()[feature] == ColumnKind::Number
                && !self.excluded_features.contains(&feature)
        });
        let conventions = Conventions { zero_is_missing, ..schema.conventions().clone() };
        schema.with_conventions(conventions)
    }
}

impl Binning {
    /// Fits the bins to the rows of all shards. The table and the `weights` are this shard's part.
    pub(crate) fn fit(
        typed: &TypedTable<'_, '_>,
        weights: Option<&[f64]>,
        config: &BinningConfig,
        context: &ShardContext,
        thread_pool: &ThreadPool,
    ) -> Result<Self> {
        let collective = &*context.collective;
        let mut table = typed.table.clone();
        for &(feature, _) in &config.unbinned_columns {
            let position = match &config.base_schema {
                Some(base) => base.find_columns(&table)?[feature],
                None => feature,
            };
            let blank = Column::blank(&ColumnKind::Number, table.rows());
            table.to_mut().replace(position, blank);
        }
        let table = &*table;
        let mut is_any_truncated = false;
        let mut list_categories = |column: &Categories, known: &Levels| {
            let all = categories::by_frequency(column, known, weights, collective)?;
            is_any_truncated |= all.len() > MAX_CATEGORIES;
            Ok(all.into_iter().take(MAX_CATEGORIES).collect())
        };
        let schema = match &config.base_schema {
            Some(base) => base.extended(table, list_categories)?,
            None => Schema::of(table, |column| list_categories(column, &Levels::default()))?,
        };

        let schema = config.with_missing_zeros(schema.with_notation(&typed.notation))?;
        let features = schema.align(table, UnknownCategory::Missing)?;
        let input = BinningInput { features: &features, weights, context, thread_pool };
        let fits = fit_columns(input, schema.kinds(), &config.limits)?;

        // A column without values has no kind of its own, but keeps the one that the base model gave it.
        let base_kinds = config.base_schema.as_ref().map_or(&[][..], Schema::kinds);
        let mut kinds = schema.kinds().to_vec();
        for (feature, fit) in fits.iter().enumerate() {
            if let ColumnFit::AllMissing = fit {
                kinds[feature] = base_kinds.get(feature).cloned().unwrap_or(ColumnKind::Empty);
            }
        }
        for (feature, kind) in &config.unbinned_columns {
            kinds[*feature] = kind.clone();
        }

        let mut columns = bin_sparse_columns(fits, schema.kinds(), &config.limits, thread_pool)?;
        columns.retain(|column| !config.excluded_features.contains(&column.feature));
        drop_unneeded_missing_bins(&mut columns, input)?;
        let mut binning =
            Self::from_columns(config.with_missing_zeros(schema.with_kinds(kinds))?, columns);
        if !is_any_truncated {
            binning.truncated_features.clear();
        }
        Ok(binning)
    }

    /// Takes away the bins of some input columns, and gives those columns other kinds.
    pub(crate) fn without_columns(&self, unbinned: &[(usize, ColumnKind)]) -> Self {
        let mut kinds = self.schema.kinds().to_vec();
        unbinned.iter().for_each(|(feature, kind)| kinds[*feature] = kind.clone());
        let is_kept = |feature: &usize| unbinned.iter().all(|(other, _)| other != feature);
        let columns = self.columns.iter().filter(|column| is_kept(&column.feature)).cloned();
        let mut binning = self.with_columns(self.schema.with_kinds(kinds), columns.collect());
        binning.truncated_features.retain(is_kept);
        binning
    }
}

/// The bins of those features of the `input` that vary. All hold numbers.
pub(super) fn fit_numbers(input: BinningInput<'_>, max_bin: usize) -> Result<Vec<BinnedColumn>> {
    let kinds = vec![ColumnKind::Number; input.features.count()];
    let limits = &BinLimits::of_max_bin(max_bin);
    let fits = fit_columns(input, &kinds, limits)?;
    let mut columns = bin_sparse_columns(fits, &kinds, limits, input.thread_pool)?;
    drop_unneeded_missing_bins(&mut columns, input)?;
    Ok(columns)
}

/// What the value counts of one column lead to.
enum ColumnFit {
    AllMissing,
    Constant,
    /// Its number of bins depends on how many columns are mostly zero, so it is binned last.
    MostlyZero(ValueCounts),
    Binned(BinnedColumn),
}

/// Fits each column from the smallest sample that is enough for it.
///
/// A column that is mostly one value, or mostly missing, moves on to a sample of [`FULL_SAMPLE_ROWS`].
/// If it looks constant even there, all rows are counted, because any sample can miss a rare value.
fn fit_columns(
    input: BinningInput<'_>,
    kinds: &[ColumnKind],
    limits: &BinLimits,
) -> Result<Vec<ColumnFit>> {
    let bins = limits.max_bin.max(BYTE_BINS) as u64;
    let first_size = (FIRST_SAMPLE_CELLS / kinds.len().max(1) as u64)
        .clamp(MIN_ROWS_PER_BIN * bins, MAX_ROWS_PER_BIN * bins)
        .min(FULL_SAMPLE_ROWS);
    let mut sample_sizes = vec![first_size, FULL_SAMPLE_ROWS, u64::MAX];
    sample_sizes.dedup();

    let mut fits = Vec::from_iter(kinds.iter().map(|_| None));
    for size in sample_sizes {
        let pending = Vec::from_iter((0..kinds.len()).filter(|&feature| fits[feature].is_none()));
        if pending.is_empty() {
            break;
        }
        let sample = Sample::draw(input, size)?;
        let results = sample.count_values(&pending, |feature, counts| {
            let is_enough = if sample.has_all_rows {
                true
            } else if size < FULL_SAMPLE_ROWS {
                counts.varied_fraction() >= MIN_VARIED_FRACTION
            } else {
                !counts.is_constant()
            };
            is_enough.then(|| fit_column(feature, &kinds[feature], counts, &sample, limits))
        })?;
        for (feature, fit) in pending.into_iter().zip(results) {
            fits[feature] = fit;
        }
    }
    Ok(fits.into_iter().map(|fit| fit.expect("the last sample has all rows")).collect())
}

fn fit_column(
    feature: usize,
    kind: &ColumnKind,
    counts: ValueCounts,
    sample: &Sample<'_>,
    limits: &BinLimits,
) -> ColumnFit {
    if counts.values.is_empty() {
        return ColumnFit::AllMissing;
    }
    if counts.is_constant() {
        return ColumnFit::Constant;
    }
    let density = counts.density();
    if counts.values.len() > MIN_SPARSE_BINS && density <= MAX_SPARSE_DENSITY {
        return ColumnFit::MostlyZero(counts);
    }
    let choose = if sample.has_all_rows { edges::choose } else { edges::choose_with_outer_bins };
    let edges = match kind {
        ColumnKind::Category(_) => Vec::new(),
        _ => limits.edges(feature, &counts.values, |max_bin| choose(&counts.values, max_bin)),
    };
    ColumnFit::Binned(BinnedColumn::new(feature, kind, edges, density))
}

/// Bins the mostly-zero columns, and returns all the columns that trees can split on.
///
/// If each of thousands of sparse columns got `max_bin` bins, most bins would hold a row or two, and
/// searching them would take most of the training time. So such columns get fewer, by their density.
fn bin_sparse_columns(
    fits: Vec<ColumnFit>,
    kinds: &[ColumnKind],
    limits: &BinLimits,
    thread_pool: &ThreadPool,
) -> Result<Vec<BinnedColumn>> {
    let sparse_columns = fits.iter().filter(|fit| matches!(fit, ColumnFit::MostlyZero(_))).count();
    let min_bins = (SPARSE_BIN_BUDGET / sparse_columns.max(1)).max(MIN_SPARSE_BINS);
    let columns = thread_pool.map(fits.into_iter().enumerate(), |(feature, fit)| match fit {
        ColumnFit::AllMissing | ColumnFit::Constant => None,
        ColumnFit::Binned(column) => Some(column),
        ColumnFit::MostlyZero(counts) => {
            let (kind, density) = (&kinds[feature], counts.density());
            // There are too few bins to spare two as outer bins.
            let choose = |max_bin: usize| {
                let bins_by_density =
                    (max_bin as f64 * density / MAX_SPARSE_DENSITY).ceil() as usize;
                edges::choose(&counts.values, bins_by_density.max(min_bins).min(max_bin))
            };
            let edges = match kind {
                ColumnKind::Category(_) => Vec::new(),
                _ => limits.edges(feature, &counts.values, choose),
            };
            Some(BinnedColumn::new(feature, kind, edges, density))
        }
    })?;
    Ok(columns.into_iter().flatten().collect())
}

/// A column with exactly [`BYTE_BINS`] value bins fits in a byte only without a bin for missing values.
/// This drops that bin if no row on any shard needs it.
fn drop_unneeded_missing_bins(columns: &mut [BinnedColumn], input: BinningInput<'_>) -> Result<()> {
    const ROWS_PER_TASK: usize = 1 << 14;
    let BinningInput { features, context, thread_pool, .. } = input;
    let candidates =
        Vec::from_iter(columns.iter_mut().filter(|column| column.value_bins() == BYTE_BINS));
    // Columns on a GPU cannot be scanned from here, so they are assumed to have missing values.
    let is_on_gpu = (candidates.iter())
        .any(|column| matches!(features.location(column.feature), FeatureLocation::Device(..)));
    let mut has_missing = vec![i64::from(is_on_gpu); candidates.len()];
    if !candidates.is_empty() && !is_on_gpu {
        let reader = features.reader(candidates.iter().map(|column| column.feature));
        let by_task = thread_pool.map(chunk_ranges(0..features.rows(), ROWS_PER_TASK), |rows| {
            let mut has_nan = vec![false; reader.width()];
            reader
                .nonzeros(&Vec::from_iter(rows), |_, slot, value| has_nan[slot] |= value.is_nan());
            has_nan
        })?;
        for (slot, has_missing) in has_missing.iter_mut().enumerate() {
            *has_missing = i64::from(by_task.iter().any(|has_nan| has_nan[slot]));
        }
    }
    context.collective.all_reduce_sum(&mut has_missing)?;
    for (column, shards_with_missing) in candidates.into_iter().zip(has_missing) {
        column.has_missing_bin = shards_with_missing > 0;
    }
    Ok(())
}
