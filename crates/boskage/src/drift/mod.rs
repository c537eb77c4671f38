//! Drift: which columns of some new rows are no longer distributed as in training, and what that does to the
//! predictions.
//!
//! A model keeps a profile of its columns, and none of its predictions, which on its own training rows would
//! be too good. To find a drift's effect, the fewest rows are moved back to the cells that now lack them.

mod statistics;

use boskage_data::{ColumnKind, UnknownCategory};
use boskage_model::{Cells, ColumnProfile};
use boskage_runtime::{bail, ensure};

use self::statistics::{Samples, stability_index};
use crate::probe::{Probe, values_of};
use crate::{Booster, ColumnKey, Predictor, Result, Table};

/// The probability of any false alarm, over all the columns of a table.
const FALSE_ALARMS: f64 = 0.01;
/// Effects are measured on this many rows.
const PROBE_ROWS: usize = 4096;
/// Categories are scarce if they have fewer rows than this on average.
const SCARCE_ROWS: f64 = 50.0;
/// Predictions are compared by their shares of so many ranges.
const PREDICTION_CELLS: usize = 10;

/// How some new rows differ from the training rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Drift {
    /// One for each input column, the most harmful first.
    pub columns: Vec<ColumnDrift>,
    /// One for each number that the model predicts.
    pub predictions: Vec<PredictionDrift>,
}

/// How one column has moved.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ColumnDrift {
    /// Its name, or else its position.
    pub column: ColumnKey,
    /// The population stability index. `None` for a column that the model keeps no profile of, such as a date.
    pub distance: Option<f64>,
    /// How far the drift moves a prediction on average, in the predictions' unit. It is 0 without one.
    pub effect: f64,
    /// Whether the distance is above the threshold, and too large to be chance.
    pub drifted: bool,
}

/// How the columns' drift has moved one of the predictions.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PredictionDrift {
    /// Its mean, had no column drifted.
    pub mean_before: f64,
    /// Its mean on the new rows.
    pub mean: f64,
    /// The population stability index between the two.
    pub distance: f64,
    /// Whether that is above the threshold.
    pub drifted: bool,
}

impl Drift {
    /// The `threshold` of [`Booster::drift`]. Scaling a typical column by 1.3 gives about 0.1.
    pub const DEFAULT_THRESHOLD: f64 = 0.02;

    /// Whether any column has drifted.
    pub fn is_found(&self) -> bool {
        self.columns.iter().any(|column| column.drifted)
    }
}

impl Booster {
    /// Compares the rows of `table` with the model's profile of its training rows.
    ///
    /// ```
    /// # use boskage::{Dataset, Params, Table, Trainer};
    /// let ages = Vec::from_iter((0..1000).map(|row| f64::from(20 + row % 50)));
    /// let data = Dataset::new(Table::from_rows(&ages, 1)?, &ages)?;
    /// let booster = Trainer::new(&Params::new(), &data).run()?;
    /// assert!(!booster.drift(data.table())?.is_found());
    ///
    /// let older = Table::from_rows(Vec::from_iter(ages.iter().map(|age| 1.3 * age)), 1)?;
    /// assert!(booster.drift(&older)?.columns[0].effect > 5.0);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn drift(&self, table: &Table<'_>) -> Result<Drift> {
        self.predictor().drift(table, Drift::DEFAULT_THRESHOLD)
    }

    /// The columns that [`drift`](Self::drift) reads, in increasing order.
    #[doc(hidden)]
    pub fn monitored_features(&self) -> Vec<usize> {
        let profiled = self.model.profile.iter().flat_map(|profile| &profile.columns);
        let mut columns = Vec::from_iter(profiled.map(|profile| profile.column));
        columns.extend(self.needed_features());
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}

impl Predictor<'_> {
    /// Does what [`Booster::drift`] does, with these threads and offsets. A distance counts only above the
    /// `threshold`.
    pub fn drift(&self, table: &Table<'_>, threshold: f64) -> Result<Drift> {
        let (booster, schema, rows) = (self.booster, self.booster.schema(), table.rows());
        let Some(profile) = &booster.model.profile else {
            bail!(
                Parameter,
                "the model has no profile of its training columns, as it was imported, is a fold's, was saved \
                 by release 0.1, or has over 4096 columns; train it again, or for one more round"
            );
        };
        ensure!(threshold >= 0.0, Parameter, "threshold is {threshold:?}, but must be 0 or more");
        ensure!(rows > 0, Data, "the table has no rows to compare");
        if let Some(offsets) = self.offsets {
            boskage_model::PredictRequest::check_offsets(
                offsets,
                rows,
                booster.model.offsets_per_row(),
            )?;
        }
        let features =
            schema.align_needed(table, UnknownCategory::Missing, &booster.monitored_features())?;
        let probe = Probe::new(
            booster,
            table,
            self.offsets,
            (0..rows).collect(),
            PROBE_ROWS,
            &self.execution,
        )?;
        let (predicted, width) = probe.predictions_with(&[])?;

        let (rows_before, rows_now) = (profile.rows as f64, rows as f64);
        let compare = |column_profile @ ColumnProfile { column, cells, shares }: &ColumnProfile| {
            let (values, kind) = (features.column(*column)?, &schema.kinds()[*column]);
            let mut now = shares_of(&cells.of_values(&values, kind), cells.count());
            let mut before = normalised(shares);
            if has_scarce_categories(column_profile, kind, rows_before) {
                join_last_two(&mut before);
                join_last_two(&mut now);
            }
            let ordered_cells = if let Cells::Ranges(edges) = cells { edges.len() + 1 } else { 0 };
            let p_value = Samples { before: &before, now: &now, rows_before, rows_now }
                .p_value(ordered_cells);
            let distance = stability_index(&before, &now);
            let is_significant = p_value * (profile.columns.len() as f64) < FALSE_ALARMS;
            Ok(((before.len() > 1).then_some(distance), distance > threshold && is_significant))
        };
        let compared =
            self.execution.thread_pool(table.stored_cells())?.try_map(&profile.columns, compare)?;

        let unprofiled = |column| ColumnDrift {
            column: schema.key(column),
            distance: None,
            effect: 0.0,
            drifted: false,
        };
        let mut columns = Vec::from_iter((0..booster.features()).map(unprofiled));
        let mut restorations = Vec::new();
        for (profile, (distance, drifted)) in profile.columns.iter().zip(compared) {
            let (column, found) = (profile.column, &mut columns[profile.column]);
            (found.distance, found.drifted) = (distance, drifted);
            if drifted && booster.needed_features().binary_search(&column).is_ok() {
                let values = values_of(&features, column, &probe.rows);
                restorations.push(
                    probe.column_of(column, restored(values, profile, &schema.kinds()[column])),
                );
                let (before, _) =
                    probe.predictions_with(&restorations[restorations.len() - 1..])?;
                let moves = before.iter().zip(&predicted).map(|(before, now)| (now - before).abs());
                found.effect = moves.sum::<f64>() / predicted.len() as f64;
            }
        }
        let harm = |found: &ColumnDrift| (found.effect, found.drifted, found.distance);
        columns.sort_by(|a, b| harm(b).partial_cmp(&harm(a)).unwrap_or(std::cmp::Ordering::Equal));

        let (before, _) = probe.predictions_with(&restorations)?;
        let of_output = |output: usize| {
            let [before, now] = [&before, &predicted]
                .map(|all| Vec::from_iter(all[output..].iter().step_by(width).copied()));
            PredictionDrift::between(&before, &now, threshold)
        };
        Ok(Drift { columns, predictions: (0..width).map(of_output).collect() })
    }
}

impl PredictionDrift {
    fn between(before: &[f64], now: &[f64], threshold: f64) -> Self {
        let mut sorted = before.to_vec();
        sorted.sort_by(f64::total_cmp);
        let mut edges = Vec::from_iter(
            (1..PREDICTION_CELLS).map(|cell| sorted[cell * sorted.len() / PREDICTION_CELLS]),
        );
        edges.dedup();
        let cells = Cells::Ranges(edges);
        let shares =
            |values| shares_of(&cells.of_values(values, &ColumnKind::Number), cells.count());
        let distance = stability_index(&shares(before), &shares(now));
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        Self { mean_before: mean(before), mean: mean(now), distance, drifted: distance > threshold }
    }
}

/// A model knows a scarce category only because the training rows happened to have enough of it. So new rows
/// have unknown ones more often, without any drift, and their cell must be joined to that of the known.
fn has_scarce_categories(profile: &ColumnProfile, kind: &ColumnKind, rows: f64) -> bool {
    let (Cells::Categories(common), ColumnKind::Category(known)) = (&profile.cells, kind) else {
        return false;
    };
    let others = known.len().saturating_sub(common.len());
    normalised(&profile.shares)[common.len()] * rows < SCARCE_ROWS * others as f64
}

fn join_last_two(shares: &mut Vec<f64>) {
    let joined = shares.drain(shares.len() - 2..).sum();
    shares.push(joined);
}

/// The share of each of `count` cells among these `cells` of some rows.
fn shares_of(cells: &[usize], count: usize) -> Vec<f64> {
    let mut counts = vec![0_u32; count];
    cells.iter().for_each(|&cell| counts[cell] += 1);
    normalised(&counts)
}

fn normalised(counts: &[u32]) -> Vec<f64> {
    let total: f64 = counts.iter().copied().map(f64::from).sum();
    counts.iter().map(|&count| f64::from(count) / total).collect()
}

/// Changes as few of the `values` of a column of this `kind` as it takes to give them the shares of the
/// `profile`. The rows that cells have too many of go, in order, to the cells that have too few.
fn restored(mut values: Vec<f64>, profile: &ColumnProfile, kind: &ColumnKind) -> Vec<f64> {
    let cells = profile.cells.of_values(&values, kind);
    let (mut below, rows) = (0.0, values.len() as f64);
    let mut vacancies = Vec::from_iter(normalised(&profile.shares).into_iter().map(|share| {
        below += share;
        ((below * rows).round() - ((below - share) * rows).round()) as usize
    }));
    let mut surplus = Vec::new();
    for (row, &cell) in cells.iter().enumerate() {
        if vacancies[cell] > 0 { vacancies[cell] -= 1 } else { surplus.push(row) }
    }
    surplus.sort_by_key(|&row| cells[row]);
    let fill = |(cell, count)| std::iter::repeat_n(profile.cells.typical_value(cell, kind), count);
    for (row, value) in surplus.into_iter().zip(vacancies.into_iter().enumerate().flat_map(fill)) {
        values[row] = value;
    }
    values
}
