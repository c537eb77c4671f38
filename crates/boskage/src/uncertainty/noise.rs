//! Learns how the size of a model's errors varies, from its calibration rows.
//!
//! The noise model is the mean of those of some folds. Each residual is divided by the noise that the fold
//! which held it out predicts, as in cross-conformal prediction (Vovk 2015). So every row serves both to learn
//! the noise and to calibrate, which splitting them would halve.

use boskage_data::{ColumnKind, Features};
use boskage_math::ln;
use boskage_model::{FeatureId, Importance, Link, Model, NoiseModel};

use crate::execution::Execution;
use crate::{Dataset, Folds, Objective, Params, Result, Trainer};

/// Fewer rows reveal too little of the noise.
const MIN_ROWS: usize = 200;
const FOLDS: usize = 5;
/// A wider model lends its most important features.
const MAX_FEATURES: usize = 64;
/// The noise counts as varying if that lowers the held-out loss by so many standard errors.
const MIN_EVIDENCE: f64 = 2.0;
/// An error of 0 counts as this fraction of the mean, since the gamma loss needs positive labels.
const MIN_RELATIVE_SIZE: f64 = 1e-3;

/// Returns a noise model for each output of the `model`, or none if the noise of all seems constant. It
/// divides their `residuals` by the noise.
pub(super) fn fit_and_divide(
    model: &Model,
    features: &Features<'_>,
    predictions: &[&[f64]],
    residuals: &mut [Vec<f64>],
    execution: &Execution,
) -> Result<Vec<NoiseModel>> {
    if features.rows() < MIN_ROWS {
        return Ok(Vec::new());
    }
    let chosen = choose_features(model);
    let is_categorical =
        |&at: &usize| matches!(model.feature_kind(chosen[at]), ColumnKind::Category(_));
    let (mut noise_models, mut varies) = (Vec::new(), false);
    for (predicted, residuals) in predictions.iter().zip(residuals) {
        let table = NoiseModel::table(features, &chosen, predicted.to_vec())?;
        let table = table.with_categorical((0..chosen.len()).filter(is_categorical))?;
        let mean_size = mean(residuals.iter().map(|residual| residual.abs()));
        let floor = (MIN_RELATIVE_SIZE * mean_size).max(1e-150);
        let sizes =
            Vec::from_iter(residuals.iter().map(|residual| residual.abs().clamp(floor, 1e150)));
        let data = Dataset::new(table, &sizes)?;

        let (mut fitted, held_out) = cross_fit(&data, execution)?;
        if beats_a_constant(&sizes, &held_out) {
            residuals.iter_mut().zip(&held_out).for_each(|(residual, noise)| *residual /= noise);
            varies = true;
        } else {
            fitted = Model::without_trees(fitted.schema, Link::Exp, vec![0.0]);
        }
        noise_models.push(NoiseModel::new(chosen.clone(), fitted));
    }
    Ok(if varies { noise_models } else { Vec::new() })
}

fn choose_features(model: &Model) -> Vec<FeatureId> {
    let gains = model.feature_importance(Importance::Gain);
    let mut features = Vec::from_iter(0..model.feature_count());
    features.retain(|&feature| match model.feature_kind(feature) {
        ColumnKind::Category(levels) => !levels.is_empty(),
        kind => !matches!(kind, ColumnKind::Text | ColumnKind::Empty),
    });
    features.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
    features.truncate(MAX_FEATURES);
    features.sort_unstable();
    features
}

/// The mean of the folds' models, and each row's prediction by the one that held it out.
fn cross_fit(data: &Dataset<'_>, execution: &Execution) -> Result<(Model, Vec<f64>)> {
    // Sizes of errors are noisy, so most is left to smooth effects, and the trees are few and small.
    let params = Params::new()
        .objective(Objective::Gamma)
        .additive_start(1.0)
        .max_depth(3)
        .min_child_samples(30)
        .max_cat_threshold(4)
        .learning_rate(0.08)
        .n_estimators(400)
        .early_stopping_rounds(20)
        .n_jobs(execution.n_jobs);
    let mut trainer = Trainer::new(&params, data);
    trainer.stop_check.clone_from(&execution.stop_check);
    let mut training = trainer.start_folds(&Folds::new(FOLDS))?;
    while training.step()? {}
    let boosters = Vec::from_iter(training.boosters());
    let blend =
        Model::blend(&Vec::from_iter(boosters.iter().map(|booster| (1.0, &booster.model))))?;
    let fitted = Model { params: Vec::new(), members: Vec::new(), ..blend };
    Ok((fitted, training.out_of_fold()?.into_values()))
}

/// Whether the `predicted` sizes have a clearly lower gamma loss than their mean.
fn beats_a_constant(sizes: &[f64], predicted: &[f64]) -> bool {
    let loss = |size: f64, noise: f64| size / noise + ln(noise);
    let constant = mean(sizes.iter().copied());
    let gains =
        sizes.iter().zip(predicted).map(|(&size, &noise)| loss(size, constant) - loss(size, noise));
    let gain = mean(gains.clone());
    let variance = mean(gains.map(|own| (own - gain) * (own - gain)));
    gain > 1e-9 + MIN_EVIDENCE * (variance / sizes.len() as f64).sqrt()
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}
