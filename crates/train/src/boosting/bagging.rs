//! Uniform samples in which a row's chance depends on its class, or is shared by its whole query.

use boskage_math::{Bernoulli, RandomKey};

use crate::backend::sampling::Sample;
use crate::setup::Problem;

/// Each row is drawn by its number in the whole table, or by that of its query's first row.
pub(super) fn draw_unevenly(problem: &Problem<'_>, key: RandomKey) -> Sample {
    let Problem { settings, data, context, .. } = problem;
    let targets = &data.targets;
    let mut numbers = Vec::from_iter(context.shard.row_numbers.of(0..targets.rows));
    if let Some(queries) = targets.queries.as_ref().filter(|_| settings.bagging_by_query) {
        for rows in (0..queries.len()).map(|query| queries.rows(query)) {
            let first = rows.iter().map(|&row| numbers[row as usize]).min().unwrap_or(0);
            rows.iter().for_each(|&row| numbers[row as usize] = first);
        }
    }
    let by_class = [settings.neg_bagging_fraction, settings.pos_bagging_fraction]
        .map(|fraction| Bernoulli::new(key, settings.subsample * fraction));
    let weight_of = |(row, (number, &label)): (usize, (u64, &f64))| {
        let is_drawn = by_class[usize::from(label > 0.0)].picks(number);
        if is_drawn { targets.weights().map_or(1.0, |weights| weights[row]) } else { 0.0 }
    };
    Sample::Listed(numbers.into_iter().zip(targets.column(0)).enumerate().map(weight_of).collect())
}
