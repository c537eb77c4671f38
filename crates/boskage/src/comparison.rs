//! Compares models on the same rows, with intervals on the differences from a paired bootstrap.

use boskage_math::{RandomKey, exp};
use boskage_runtime::ensure;
use boskage_train::{Assessment, Targets};

use crate::{Booster, Dataset, ErrorKind, Evaluator, Metric, Result};

const RESAMPLES: u64 = 200;
const KEY: RandomKey = RandomKey::new(0xb007);
/// A 95% interval reaches this many standard errors to either side.
const STANDARD_ERRORS: f64 = 1.96;

/// One metric of a model, beside that of the baseline.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// What was measured.
    pub metric: Metric,
    /// The baseline's value.
    pub baseline: f64,
    /// The other model's.
    pub value: f64,
    /// A 95% confidence interval of `value - baseline`.
    pub interval: [f64; 2],
}

impl Comparison {
    /// `value - baseline`.
    pub fn difference(&self) -> f64 {
        self.value - self.baseline
    }

    /// Whether the other model is better, or `None` if the interval includes 0.
    pub fn is_better(&self) -> Option<bool> {
        let [lower, upper] = self.interval;
        (lower > 0.0 || upper < 0.0).then(|| (lower > 0.0) == self.metric.higher_is_better())
    }
}

impl Booster {
    /// Compares an `other` model with this one, the baseline. With no `metrics`, those that are usual for the
    /// baseline's objective and that suit both are computed.
    ///
    /// ```
    /// # use boskage::{Dataset, Params, Table, Trainer};
    /// # let numbers = Vec::from_iter(0..200);
    /// # let data = Dataset::new(Table::from_rows(&numbers, 1)?, &numbers)?;
    /// let [short, long] = [2, 50].map(|rounds| Trainer::new(&Params::new().n_estimators(rounds), &data).run());
    /// assert_eq!(short?.compare(&long?, &data, &[])?[0].is_better(), Some(true));
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn compare(
        &self,
        other: &Self,
        data: &Dataset<'_>,
        metrics: &[Metric],
    ) -> Result<Vec<Comparison>> {
        self.evaluator().compare(data, (other, data), metrics)
    }
}

impl Evaluator<'_> {
    /// Does what [`Booster::compare`] does, with these options. The `other` model has its own dataset, which
    /// must have the same rows, but may have other columns.
    pub fn compare(
        &self,
        data: &Dataset<'_>,
        (other, other_data): (&Booster, &Dataset<'_>),
        metrics: &[Metric],
    ) -> Result<Vec<Comparison>> {
        let thread_pool = &self.thread_pool(data)?;
        let pair =
            [self.booster.assess(data, thread_pool)?, other.assess(other_data, thread_pool)?];
        let [first, second] = [&pair[0].targets, &pair[1].targets];
        ensure!(
            first.labels() == second.labels() && first.weights() == second.weights(),
            Data,
            "the models read the labels differently, as with other classes, so they cannot be compared"
        );
        let mut chosen = pair[0].metrics(metrics)?;
        if metrics.is_empty() {
            chosen.retain(|&metric| pair[1].metrics(&[metric]).is_ok());
            ensure!(
                !chosen.is_empty(),
                Parameter,
                "the models have no usual metric in common; name one"
            );
        }
        let metrics = &pair[1].metrics(&chosen)?;
        let [baselines, values] = [pair[0].values(metrics)?, pair[1].values(metrics)?];

        let resampled = (0..RESAMPLES).map(|resample| {
            thread_pool.check_interrupt()?;
            differences(&pair, metrics, &draw_counts(first, KEY.child(resample)))
        });
        let resampled =
            Vec::from_iter(resampled.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        ensure!(resampled.len() > 1, Data, "there are too few rows to resample");
        let comparison = |(index, &metric): (usize, &Metric)| {
            let (own, count) = (resampled.iter().map(|row| row[index]), resampled.len() as f64);
            let mean = own.clone().sum::<f64>() / count;
            let error =
                (own.map(|own| (own - mean) * (own - mean)).sum::<f64>() / (count - 1.0)).sqrt();
            let (baseline, value) = (baselines[index], values[index]);
            let interval =
                [-1.0, 1.0].map(|side| value - baseline + side * STANDARD_ERRORS * error);
            Comparison { metric, baseline, value, interval }
        };
        Ok(metrics.iter().enumerate().map(comparison).collect())
    }
}

/// `None` if the resample cannot be scored, as when it lacks a class.
fn differences(
    pair: &[Assessment<'_>; 2],
    metrics: &[Metric],
    counts: &[f64],
) -> Result<Option<Vec<f64>>> {
    match pair.each_ref().map(|model| model.reweighted_values(metrics, counts)) {
        [Ok(baselines), Ok(values)] => Ok(Some(
            values.iter().zip(baselines).map(|(value, baseline)| value - baseline).collect(),
        )),
        [Err(error), _] | [_, Err(error)] if error.kind() != ErrorKind::Data => Err(error),
        _ => Ok(None),
    }
}

/// How often each row is in a resample: a Poisson count of mean 1, which a query or group shares.
fn draw_counts(targets: &Targets, key: RandomKey) -> Vec<f64> {
    let none = exp(-1.0);
    let draw = |unit: usize| {
        let (mut left, mut count, mut probability) = (key.fraction(unit as u64), 0.0, none);
        while left > probability && probability > 0.0 {
            (left, count) = (left - probability, count + 1.0);
            probability /= count;
        }
        count
    };
    let Some(queries) = &targets.queries else { return (0..targets.rows).map(draw).collect() };
    let mut counts = vec![0.0; targets.rows];
    for query in 0..queries.len() {
        let count = draw(query);
        queries.rows(query).iter().for_each(|&row| counts[row as usize] = count);
    }
    counts
}
