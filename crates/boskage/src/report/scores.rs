//! The model's metrics, beside those of a constant.

use boskage_train::TaskKind;
use serde::Serialize;

use super::outcomes::Scale;
use super::{Subject, numbers};
use crate::{Metric, Result};

#[derive(Serialize)]
pub(super) struct Score {
    name: String,
    meaning: &'static str,
    higher_is_better: bool,
    model: String,
    constant: String,
    pub beats_constant: bool,
}

/// The objective's own loss comes first.
pub(super) fn of_model(Subject { assessment, outcomes, .. }: &Subject<'_>) -> Result<Vec<Score>> {
    let mut metrics = assessment.metrics(&[])?;
    let has =
        |metrics: &[Metric], name: &str| metrics.iter().any(|metric| metric.to_string() == name);
    let extras: &[&str] = match (assessment.task.kind(), outcomes.scale) {
        (TaskKind::Binary, Scale::Probability)
            if has(&metrics, "auc") && outcomes.series.len() == 1 =>
        {
            &["gini", "ks", "brier"]
        }
        (TaskKind::Multiclass, _) => &["f1", "brier"],
        (TaskKind::Ranking, _) => &["ndcg@10"],
        (_, Scale::Mean) => &["mae", "r2"],
        _ => &[],
    };
    for name in extras {
        if !has(&metrics, name) {
            metrics.push(name.parse()?);
        }
    }
    // Of probabilities, it only repeats the Brier score.
    metrics.retain(|metric| outcomes.scale != Scale::Probability || metric.to_string() != "rmse");

    let values =
        assessment.values(&metrics)?.into_iter().zip(assessment.constant_values(&metrics)?);
    let score = |(&metric, (value, constant)): (&Metric, (f64, f64))| {
        let ((name, meaning), higher_is_better) = (describe(metric), metric.higher_is_better());
        let [model, shown] = [value, constant].map(|value| format(metric, value));
        let beats_constant = if higher_is_better { value > constant } else { value < constant };
        Score { name, meaning, higher_is_better, model, constant: shown, beats_constant }
    };
    Ok(metrics.iter().zip(values).map(score).collect())
}

pub(super) fn format(metric: Metric, value: f64) -> String {
    match &metric.to_string()[..] {
        "error" | "merror" => numbers::percent(value),
        // A constant's is 0 but for rounding.
        "r2" | "gini" if value.abs() < 1e-9 => "0".into(),
        _ => numbers::rounded(value),
    }
}

/// A metric's name in words, and what it measures.
pub(super) fn describe(metric: Metric) -> (String, &'static str) {
    let code = metric.to_string();
    let (name, meaning) = match &code[..] {
        "logloss" | "mlogloss" => ("Log loss", "How surprised the model is by what happened."),
        "auc" => {
            ("AUC", "How often a row with the outcome gets a higher probability than one without.")
        }
        "gini" => ("Gini", "How well the rows are put in order, from 0 by chance to 1 at best."),
        "ks" => ("KS", "The widest gap between the two outcomes at any cut-off."),
        "brier" => ("Brier score", "The mean squared error of the probabilities."),
        "error" | "merror" => {
            ("Error rate", "The share of rows whose most probable class is wrong.")
        }
        "f1" => ("F1", "How fully and how precisely each class is found, on average."),
        "rmse" => ("RMSE", "The typical error, where large ones count for more."),
        "mae" => ("Mean absolute error", "How far a prediction is from the label, on average."),
        "r2" => ("R²", "The share of the labels' variation that is explained."),
        "nll" => ("Negative log-likelihood", "How surprised the model is by the labels."),
        "crps" => ("CRPS", "The error of the whole predicted distribution, in the labels' unit."),
        "ndcg" => ("NDCG", "How near each query's order is to the best one."),
        "ndcg@10" => ("NDCG at 10", "The same, for the first ten rows of each query."),
        "map" => ("Mean average precision", "How early each query's relevant rows come."),
        "concordance" => {
            ("Concordance", "How often two rows' events are predicted in the right order.")
        }
        "quantile" => ("Pinball loss", "The error of the predicted quantiles."),
        name if name.ends_with("_deviance") => {
            ("Deviance", "The error, relative to what is usual at that size.")
        }
        name => (name, "The loss that the model was trained to lower."),
    };
    (name.into(), meaning)
}
