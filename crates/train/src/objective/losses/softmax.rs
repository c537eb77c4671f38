//! Softmax cross entropy: `-ln(p)`, where `p` is the softmax probability of the row's class.

use boskage_math::{ExactSum, ln};

use super::prelude::*;
use super::{ForestStart, MIN_HESSIAN, MIN_SHARE, forest_ln_1p};

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Multiclass,
    labels: Labels::Classes,
    outputs: Outputs::PerClass,
    gradients: GradientSource::Pointwise(|_, output| {
        let hessian_factor = output.count as f64 / (output.count - 1) as f64;
        Loss::Softmax(Softmax { class: output.index as f64, hessian_factor })
    }),
    link: Link::Softmax,
    model_link: None,
    metrics: &[MetricKind::MulticlassLogLoss, MetricKind::MulticlassError],
    forest: ForestSupport::ConstantLeaves,
};

pub(super) const CLASS_SPEC: ObjectiveSpec =
    ObjectiveSpec { model_link: Some(Link::BestClass), ..SPEC };

loss! {
    Softmax {
        class,
        /// `K / (K - 1)`, as in Friedman 2001: all K trees of a round step at once, but only K - 1 of
        /// the margins are free.
        hessian_factor,
    }
}

impl<R: Real> Differentiable<R> for Softmax<R> {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let (is_this_class, probability) = (R::indicator(label.equals(self.class)), scores.own());
        let hessian = self.hessian_factor * probability * (R::from(1.0) - probability);
        (probability - is_this_class, hessian.clamp_min(MIN_HESSIAN))
    }
}

impl PointwiseLoss for Softmax {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Other,
            leaf_quantile: None,
            length_scale: Some(1.0),
            estimates_mean: false,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        Ok(intercepts(rows)?[rows.output])
    }

    fn joint_intercepts(&self, rows: WeightedRows<'_>) -> Result<Option<Vec<f64>>> {
        intercepts(rows).map(Some)
    }

    fn forest_leaf(&self, step: f64, start: ForestStart) -> Option<f64> {
        Some(forest_ln_1p((1.0 - start.softmax_probability) * self.hessian_factor * step))
    }
}

/// Without offsets, the logarithm of each class's share of the weight.
fn intercepts(rows: WeightedRows<'_>) -> Result<Vec<f64>> {
    const MAX_PASSES: usize = 200;
    let classes = rows.outputs;
    let observed = rows.sum(classes + 1, |row, sums| {
        sums.add(row.label as usize, 1.0);
        sums.add(classes, 1.0);
    })?;
    let (observed, total) = (&observed[..classes], &observed[classes]);
    let log_share = |sum: &ExactSum| ln(sum.ratio(total).max(MIN_SHARE));
    let mut intercepts: Vec<f64> = observed.iter().map(log_share).collect();

    if rows.offsets.is_none() {
        return Ok(intercepts);
    }

    // Iterative proportional fitting: each pass adds `ln(observed / predicted)` to each class.
    for _ in 0..MAX_PASSES {
        let predicted = rows.sum(
            classes,
            #[inline(always)]
            |row, sums| {
                let mut shares: Vec<f64> =
                    (0..classes).map(|k| intercepts[k] + row.offsets[k]).collect();
                Link::Softmax.apply(&mut shares);
                shares.iter().enumerate().for_each(|(k, &share)| sums.add(k, share));
            },
        )?;
        let mut largest_step = 0.0;
        for (k, intercept) in intercepts.iter_mut().enumerate() {
            let step = log_share(&observed[k]) - log_share(&predicted[k]);
            *intercept += step;
            largest_step = step.abs().max(largest_step);
        }
        if largest_step < 1e-10 {
            break;
        }
    }
    Ok(intercepts)
}
