//! The columns that `predict` can write after the prediction: intervals, sets, quantiles and reasons.

use boskage::{Booster, Direction, Explainer, Predictions, Predictor, Reason, Result, Table};
use boskage_runtime::ensure;
use clap::Args;

use crate::output::CsvWriter;

#[derive(Args)]
pub(super) struct AdditionFlags {
    /// Also write intervals, or sets of classes, that contain the label with this probability, such as 0.9;
    /// the model must be calibrated, or predict a distribution
    #[arg(long, value_name = "PROBABILITY", conflicts_with_all = ["kind", "rounds", "early_stop_margin"])]
    coverage: Option<f64>,
    /// Also write these quantiles of the predicted distribution, such as 0.1,0.5,0.9
    #[arg(long, value_name = "LEVELS", value_delimiter = ',', conflicts_with = "kind")]
    quantiles: Vec<f64>,
    /// Also write so many of the columns that weigh most in each prediction, with their values
    #[arg(long, value_name = "COUNT", conflicts_with = "early_stop_margin")]
    reasons: Option<usize>,
    /// Which reasons to write: for, against or both
    #[arg(long, value_name = "WAY", default_value = "both", requires = "reasons")]
    direction: Direction,
}

/// Those of one batch of rows.
#[derive(Default)]
pub(super) struct Additions {
    /// The intervals and the quantiles.
    numbers: Vec<Predictions>,
    /// Row after row, with the number of classes.
    sets: Option<(Vec<bool>, usize)>,
    /// With the number that each row has room for.
    reasons: Option<(Vec<Vec<Reason>>, usize)>,
}

impl AdditionFlags {
    pub(super) fn has_reasons(&self) -> bool {
        self.reasons.is_some()
    }

    pub(super) fn column_names(&self, booster: &Booster) -> Result<Vec<String>> {
        let mut names = Vec::new();
        if self.coverage.is_some() {
            ensure!(
                booster.predicts_intervals() || booster.predicts_sets(),
                Parameter,
                "--coverage needs a calibrated model; save one with boskage calibrate, or after \
                 calibrate_interval or calibrate_set"
            );
            names = match booster.targets() {
                _ if booster.predicts_sets() => set_names(booster),
                1 => vec!["lower".into(), "upper".into()],
                _ => {
                    let bounds = |target| [format!("lower_{target}"), format!("upper_{target}")];
                    booster.output_names().into_iter().flat_map(bounds).collect()
                }
            };
        }
        names.extend(self.quantiles.iter().map(|level| format!("quantile_{level:?}")));
        for number in 1..=self.reason_count(booster).unwrap_or(0) {
            names.extend(
                ["", "_value", "_contribution"].map(|part| format!("reason_{number}{part}")),
            );
        }
        Ok(names)
    }

    fn reason_count(&self, booster: &Booster) -> Option<usize> {
        self.reasons.map(|top| top.min(booster.features()))
    }

    pub(super) fn compute(
        &self,
        booster: &Booster,
        (predictor, explainer): (&Predictor<'_>, &Explainer<'_>),
        table: &Table<'_>,
    ) -> Result<Additions> {
        let mut additions = Additions::default();
        match self.coverage {
            Some(coverage) if booster.predicts_sets() => {
                additions.sets = Some((predictor.sets(table, coverage)?, set_names(booster).len()));
            }
            Some(coverage) => additions.numbers.push(predictor.intervals(table, coverage)?),
            None => {}
        }
        if !self.quantiles.is_empty() {
            additions.numbers.push(predictor.quantiles(table, &self.quantiles)?);
        }
        if let Some(top) = self.reason_count(booster) {
            additions.reasons = Some((explainer.reasons(table, top, self.direction)?, top));
        }
        Ok(additions)
    }
}

/// A model of the labels 0 and 1 may name no classes.
fn set_names(booster: &Booster) -> Vec<String> {
    let classes = Some(booster.class_names()).filter(|names| !names.is_empty());
    let classes = classes.unwrap_or_else(|| vec!["0".into(), "1".into()]);
    classes.iter().map(|class| format!("in_set_{class}")).collect()
}

impl Additions {
    pub(super) fn write_row(&self, row: usize, csv: &mut CsvWriter<'_>) -> Result<()> {
        if let Some((sets, classes)) = &self.sets {
            sets[row * classes..][..*classes]
                .iter()
                .try_for_each(|is_in| csv.text(&is_in.to_string()))?;
        }
        for numbers in &self.numbers {
            csv.numbers(&numbers.values()[row * numbers.width()..][..numbers.width()])?;
        }
        let Some((reasons, top)) = &self.reasons else { return Ok(()) };
        for Reason { column, value, contribution, .. } in &reasons[row] {
            csv.column(column)?;
            csv.text(&value.as_ref().map(|value| value.to_text()).unwrap_or_default())?;
            csv.numbers(&[*contribution])?;
        }
        (0..3 * (top - reasons[row].len())).try_for_each(|_| csv.text(""))
    }
}
