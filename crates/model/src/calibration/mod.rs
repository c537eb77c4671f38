//! Conformal prediction (Lei et al. 2018): a model keeps how badly it did on some held-out rows, and makes
//! each interval or set just wide enough for the wanted share of them.

mod noise;
mod residuals;

use boskage_runtime::{Result, ensure};

pub use self::noise::NoiseModel;
pub use self::residuals::Residuals;
use crate::{Model, best_class};

/// What a model keeps of its calibration rows. They are sorted, so that a value's position does not reveal
/// which row it came from.
#[derive(Clone, Debug, PartialEq)]
pub enum Calibration {
    Residuals(Residuals),
    /// Of a distribution: the probability that it left beyond each label (Chernozhukov, Wüthrich and Zhu 2021).
    Tails(Vec<f64>),
    /// Of a classifier: the probability that it gave each true class (Sadinle, Lei and Wasserman 2019).
    TrueClasses(Vec<f64>),
}

impl Calibration {
    /// For a model of a distribution, from the `labels` of some rows and their `margins`.
    pub fn of_distribution(model: &Model, margins: &[[f64; 2]], labels: &[f64]) -> Option<Self> {
        let distribution = model.distribution()?;
        let tails =
            margins.iter().zip(labels).map(|(&row, &label)| distribution.tail_of(row, label));
        Some(Self::Tails(sorted(tails.collect())))
    }

    pub fn of_true_classes(probabilities: Vec<f64>) -> Self {
        Self::TrueClasses(sorted(probabilities))
    }

    /// Empty unless the residuals are scaled by the noise.
    pub fn noise_models(&self) -> &[NoiseModel] {
        if let Self::Residuals(residuals) = self { &residuals.noise } else { &[] }
    }

    pub(crate) fn fits(&self, model: &Model) -> bool {
        let are_probabilities = |values: &[f64]| {
            values.is_sorted() && values.iter().all(|value| (0.0..=1.0).contains(value))
        };
        match self {
            Self::Residuals(residuals) => residuals.fits(model),
            Self::Tails(tails) => model.link.family().is_some() && are_probabilities(tails),
            Self::TrueClasses(probabilities) => are_probabilities(probabilities),
        }
    }
}

impl Model {
    /// A lower and an upper end for each row of a distribution's `margins`. Without a calibration, they are
    /// the distribution's own quantiles.
    pub fn distribution_intervals(&self, margins: &[[f64; 2]], coverage: f64) -> Result<Vec<f64>> {
        check_coverage(coverage)?;
        let tail = match &self.calibration {
            // Rounding must not put a label that ties with the limit outside.
            Some(Calibration::Tails(tails)) => {
                lowest_kept(tails, coverage)?.min(0.5) * (1.0 - 1e-9)
            }
            _ => (1.0 - coverage) / 2.0,
        };
        let distribution = self.distribution().expect("the margins are a distribution's");
        let interval = distribution.central_interval(tail.max(f64::MIN_POSITIVE));
        Ok(margins.iter().copied().flat_map(interval).collect())
    }

    /// Whether each of the `probabilities` of so many `classes` is in its row's set. The most probable class
    /// always is. `None` without a calibration of classes.
    pub fn prediction_sets(
        &self,
        probabilities: &[f64],
        classes: usize,
        coverage: f64,
    ) -> Result<Option<Vec<bool>>> {
        let Some(Calibration::TrueClasses(calibrated)) = &self.calibration else { return Ok(None) };
        let threshold = lowest_kept(calibrated, coverage)?;
        let of_row = |row: &[f64]| {
            let best = best_class(row) as usize;
            Vec::from_iter((0..classes).map(|class| class == best || row[class] >= threshold))
        };
        Ok(Some(probabilities.chunks(classes).flat_map(of_row).collect()))
    }
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}

/// Of some sorted `probabilities`, the one that a new row's reaches with a probability of `coverage`.
fn lowest_kept(probabilities: &[f64], coverage: f64) -> Result<f64> {
    Ok(probabilities[probabilities.len() - conformal_rank(probabilities.len(), coverage)?])
}

fn check_coverage(coverage: f64) -> Result<()> {
    ensure!(
        0.0 < coverage && coverage < 1.0,
        Parameter,
        "coverage is {coverage:?}, but must be above 0 and below 1, such as 0.9"
    );
    Ok(())
}

/// `⌈(rows + 1) * coverage⌉`: the rank of the conformity score that a new row's stays within.
fn conformal_rank(rows: usize, coverage: f64) -> Result<usize> {
    check_coverage(coverage)?;
    // The nearest `f64` to 0.9 is a little more than nine tenths, which must not cost a rank.
    let adjusted = coverage * (1.0 - 4.0 * f64::EPSILON);
    let rank = ((rows + 1) as f64 * adjusted).ceil() as usize;
    ensure!(
        rank <= rows,
        Data,
        "a coverage of {coverage} needs at least {} calibration rows, but there were {rows}; \
         calibrate on more rows, or ask for less",
        (adjusted / (1.0 - adjusted)).ceil()
    );
    Ok(rank)
}
