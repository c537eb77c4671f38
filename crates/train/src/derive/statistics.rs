//! Fits target statistics, and computes them for the training rows without showing any row its own label.
//!
//! The rows are divided into *blocks*, and a row's statistic comes from other blocks than its own: from
//! all the other folds or, if the rows are in order of time, from earlier times alone (Prokhorenkova et
//! al. 2018). Every other row, then and later, gets the statistic of all the training rows.

use std::sync::Arc;

use boskage_data::{Column, ColumnKind, Features, Levels, Schema};
use boskage_model::{
    Combination, DerivedFeature, InputColumn, KeyReader, Statistic, StatisticKind,
};
use boskage_runtime::Result;

use super::Target;

/// With fewer folds, the training rows' statistics would be noisier than those of new rows.
const FOLDS: u64 = 16;
/// A group's mean is shrunk as if it had this many more rows of the overall mean.
const PRIOR_ROWS: f64 = 2.0;
/// A smaller group has no statistics, since they would give away a row's label.
const MIN_ROWS: f64 = 2.0;

/// The training rows, in the order of their blocks.
pub(crate) struct Blocks {
    rows: Vec<BlockedRow>,
    is_forward: bool,
}

#[derive(Clone, Copy)]
struct BlockedRow {
    block: u64,
    row: usize,
    /// Their mean is 1.
    weight: f64,
}

impl Blocks {
    /// Rows with equal `draws` are in the same fold.
    pub(crate) fn folds(draws: &[u64], weights: Option<&[f64]>) -> Self {
        Self::new(draws.iter().map(|draw| draw % FOLDS), weights, false)
    }

    /// The `time_keys` sort as the rows' times do.
    pub(crate) fn forward(time_keys: &[u64], weights: Option<&[f64]>) -> Self {
        Self::new(time_keys.iter().copied(), weights, true)
    }

    fn new(blocks: impl Iterator<Item = u64>, weights: Option<&[f64]>, is_forward: bool) -> Self {
        let weight_of = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let rows = blocks.enumerate().map(|(row, block)| BlockedRow {
            block,
            row,
            weight: weight_of(row),
        });
        let mut rows = Vec::from_iter(rows.filter(|row| row.weight > 0.0));
        let mean_weight = rows.iter().map(|row| row.weight).sum::<f64>() / rows.len() as f64;
        rows.iter_mut().for_each(|row| row.weight /= mean_weight);
        rows.sort_by_key(|row| row.block);
        Self { rows, is_forward }
    }

    /// Calls `visit` with each of some `rows`, which are in order, and the total of those that it may see.
    /// Returns the total of all. Nothing is subtracted, so no rounding error depends on a hidden label.
    fn scan(
        &self,
        rows: &[BlockedRow],
        target: &Target<'_>,
        mut visit: impl FnMut(usize, Total),
    ) -> Total {
        let blocks = || rows.chunk_by(|a, b| a.block == b.block);
        let mut later = [Total::default(); FOLDS as usize];
        if !self.is_forward {
            let mut after = Total::default();
            for block in blocks().rev() {
                later[block[0].block as usize] = after;
                after = after.plus(Total::of(block, target));
            }
        }
        let mut before = Total::default();
        for block in blocks() {
            let visible =
                if self.is_forward { before } else { before.plus(later[block[0].block as usize]) };
            block.iter().for_each(|row| visit(row.row, visible));
            before = before.plus(Total::of(block, target));
        }
        before
    }
}

#[derive(Clone, Copy, Default)]
struct Total {
    rows: f64,
    weight: f64,
    labels: f64,
}

impl Total {
    fn of(rows: &[BlockedRow], target: &Target<'_>) -> Self {
        let of_row = |&BlockedRow { row, weight, .. }: &BlockedRow| Self {
            rows: 1.0,
            weight,
            labels: weight * (target.label_of)(row),
        };
        rows.iter().map(of_row).fold(Self::default(), Self::plus)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            weight: self.weight + other.weight,
            labels: self.labels + other.labels,
        }
    }

    /// The statistic of a group with this total, among rows with the `overall` one.
    fn statistic(self, kind: &StatisticKind, overall: Self) -> f64 {
        let value = match kind {
            _ if self.rows < MIN_ROWS => 0.0,
            StatisticKind::Count => self.rows,
            StatisticKind::Mean(_) => {
                (self.labels - self.weight * (overall.labels / overall.weight))
                    / (self.weight + PRIOR_ROWS)
            }
        };
        if value.is_finite() { value } else { 0.0 }
    }
}

/// The statistics of one combination of `columns`, and their values for all the rows of the `inputs`.
pub(crate) fn cross_fit(
    columns: &[InputColumn],
    (inputs, schema): (&Features<'_>, &Schema),
    targets: &[Target<'_>],
    blocks: &Blocks,
) -> Result<Vec<(DerivedFeature, Column<'static>)>> {
    let categories_of = |column: &InputColumn| match &schema.kinds()[column.0] {
        ColumnKind::Category(categories) => categories.clone(),
        _ => Levels::default(),
    };
    let categories = columns.iter().map(categories_of).collect();
    let unfitted =
        Arc::new(Combination { columns: columns.to_vec(), categories, keys: Vec::new() });
    let row_keys = KeyReader::new(&unfitted, schema).keys(inputs)?;

    let mut by_key = blocks.rows.clone();
    by_key.sort_by_key(|row| row_keys[row.row]);
    let groups = by_key.chunk_by(|a, b| row_keys[a.row] == row_keys[b.row]);
    let groups = Vec::from_iter(groups.filter(|group| group.len() as f64 >= MIN_ROWS));
    let keys = Vec::from_iter(groups.iter().map(|group| row_keys[group[0].row]));
    let group_of_row = Vec::from_iter(row_keys.iter().map(|key| keys.binary_search(key).ok()));
    let combination = Arc::new(Combination { keys, ..Arc::unwrap_or_clone(unfitted) });

    let fit = |(kind, target): (StatisticKind, &Target<'_>)| {
        let mut overall = vec![Total::default(); inputs.rows()];
        let of_all = blocks.scan(&blocks.rows, target, |row, visible| overall[row] = visible);
        let mut cross_fitted = vec![None; inputs.rows()];
        let of_group = |group: &&[BlockedRow]| {
            let visit = |row: usize, visible: Total| {
                cross_fitted[row] = Some(visible.statistic(&kind, overall[row]));
            };
            blocks.scan(group, target, visit).statistic(&kind, of_all)
        };
        let values: Arc<[f64]> = groups.iter().map(of_group).collect();
        let of_row = |(own, group): (Option<f64>, &Option<usize>)| {
            own.or(group.map(|group| values[group])).unwrap_or(0.0)
        };
        let column = Vec::from_iter(cross_fitted.into_iter().zip(&group_of_row).map(of_row));
        let statistic = Statistic { combination: Arc::clone(&combination), kind, values };
        (DerivedFeature::Statistic(statistic), column.into())
    };
    let means = targets.iter().map(|target| (StatisticKind::Mean(target.name.clone()), target));
    Ok([(StatisticKind::Count, &targets[0])].into_iter().chain(means).map(fit).collect())
}

#[cfg(test)]
mod tests {
    use boskage_data::{Table, UnknownCategory};
    use boskage_math::RandomKey;

    use super::*;

    const ROWS: usize = 300;

    fn draws(stream: u64, count: u64) -> Vec<u64> {
        (0..ROWS as u64).map(|row| RandomKey::new(stream).draw(row) % count).collect()
    }

    /// Each row's count and mean.
    fn statistics(ids: &[u64], labels: &[f64], blocks: &Blocks) -> Vec<[f64; 2]> {
        let table =
            Table::from_columns([Column::from(Vec::from_iter(ids.iter().map(|&id| id as f64)))])
                .unwrap();
        let schema = Schema::of(&table, |_| Ok(Levels::default())).unwrap();
        let mut features = schema.align(&table, UnknownCategory::Missing).unwrap();
        let target = Target { name: None, label_of: Box::new(|row| labels[row]) };
        for (_, values) in
            cross_fit(&[InputColumn(0)], (&features, &schema), &[target], blocks).unwrap()
        {
            features.push(values);
        }
        let [counts, means] = [1, 2].map(|feature| features.column(feature).unwrap());
        counts.into_iter().zip(means).map(Into::into).collect()
    }

    /// The plain definition, from the rows that a row `sees`.
    fn expected(row: usize, ids: &[u64], labels: &[f64], sees: impl Fn(usize) -> bool) -> [f64; 2] {
        let seen = Vec::from_iter((0..ROWS).filter(|&other| sees(other)));
        let prior = seen.iter().map(|&other| labels[other]).sum::<f64>() / seen.len() as f64;
        let group = seen.iter().filter(|&&other| ids[other] == ids[row]);
        let count = group.clone().count() as f64;
        let mean = group.map(|&other| labels[other] - prior).sum::<f64>() / (count + PRIOR_ROWS);
        if count < MIN_ROWS { [0.0; 2] } else { [count, mean] }
    }

    #[test]
    fn a_row_sees_exactly_the_training_rows_of_other_folds_or_of_earlier_times() {
        let (ids, blocks) = (draws(0, 70), draws(1, FOLDS));
        let labels = Vec::from_iter(draws(2, 100).into_iter().map(|draw| draw as f64));
        let weights = Vec::from_iter(draws(3, 5).into_iter().map(|draw| f64::from(draw > 0)));
        for is_forward in [false, true] {
            let new_blocks = if is_forward { Blocks::forward } else { Blocks::folds };
            let actual = statistics(&ids, &labels, &new_blocks(&blocks, Some(&weights)));
            for (row, [count, mean]) in actual.into_iter().enumerate() {
                let is_apart = |other: usize| {
                    blocks[other] < blocks[row] || (!is_forward && blocks[other] > blocks[row])
                };
                let sees =
                    |other: usize| weights[other] > 0.0 && (weights[row] == 0.0 || is_apart(other));
                let [expected_count, expected_mean] = expected(row, &ids, &labels, sees);
                assert!(
                    count == expected_count && (mean - expected_mean).abs() < 1e-9,
                    "row {row}"
                );
            }
        }
    }
}
