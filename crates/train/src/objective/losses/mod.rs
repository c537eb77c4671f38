//! The losses that are sums over rows, one to a file, and the list of all objectives.
//!
//! Each file has the [`ObjectiveSpec`] of its objective, the formula of its gradient and hessian, and
//! its intercept. Trees are fitted to those derivatives by Newton boosting (Friedman 2001; Chen and
//! Guestrin 2016).

pub mod absolute_error;
pub mod aft;
pub mod cross_entropy_lambda;
pub mod distributional;
pub mod expectile;
pub mod fair;
pub mod focal;
pub mod gamma;
pub mod hinge;
pub mod huber;
pub mod logistic;
pub mod mape;
pub mod one_vs_all;
mod pointwise;
pub mod poisson;
pub mod pseudo_huber;
pub mod quantile;
mod robust;
pub mod softmax;
pub mod squared_error;
pub mod squared_log_error;
#[cfg(test)]
mod tests;
pub mod tweedie;

use boskage_math::{Real, ln};
use boskage_runtime::Result;

use self::pointwise::losses;
pub use self::pointwise::{Differentiable, RowScores};
pub(crate) use self::pointwise::{
    ForestStart, Hessian, LossProperties, PointwiseLoss, StoredScores,
};
use super::{ObjectiveSpec, WeightedRows, cox, custom, ranking};
use crate::params::Objective;

/// Every file of a loss needs these.
mod prelude {
    pub(super) use boskage_math::Real;
    pub(super) use boskage_model::Link;
    pub(super) use boskage_runtime::Result;

    pub(super) use super::pointwise::{PointwiseLoss, loss};
    pub(super) use super::{Differentiable, Hessian, Loss, LossProperties, RowScores};
    pub(super) use crate::objective::spec::{Labels, Outputs};
    pub(super) use crate::objective::{
        ForestSupport, GradientSource, ObjectiveSpec, TaskKind, WeightedRows,
    };
    pub(super) use crate::params::MetricKind;
}

losses! {
    SquaredError(squared_error::SquaredError),
    SquaredLogError(squared_log_error::SquaredLogError),
    UnlinkedLogError(squared_log_error::UnlinkedLogError),
    AbsoluteError(absolute_error::AbsoluteError),
    Mape(mape::Mape<R>),
    Huber(huber::Huber<R>),
    PseudoHuber(pseudo_huber::PseudoHuber<R>),
    Fair(fair::Fair<R>),
    Quantile(quantile::Quantile<R>),
    Expectile(expectile::Expectile<R>),
    Poisson(poisson::Poisson<R>),
    Gamma(gamma::Gamma),
    Tweedie(tweedie::Tweedie<R>),
    Normal(distributional::Normal<R>),
    LogNormal(distributional::LogNormal<R>),
    StudentT(distributional::StudentT<R>),
    NegativeBinomial(distributional::NegativeBinomialLoss<R>),
    Logistic(logistic::Logistic<R>),
    Focal(focal::Focal<R>),
    Hinge(hinge::Hinge<R>),
    CrossEntropyLambda(cross_entropy_lambda::CrossEntropyLambda),
    Softmax(softmax::Softmax<R>),
    OneVsAll(one_vs_all::OneVsAll<R>),
    AftNormal(aft::AftNormal<R>),
    AftLogistic(aft::AftLogistic<R>),
    AftExtreme(aft::AftExtreme<R>),
}

impl ObjectiveSpec {
    pub fn of(objective: Objective) -> &'static Self {
        match objective {
            Objective::SquaredError => &squared_error::SPEC,
            Objective::SquaredLogError => &squared_log_error::SPEC,
            Objective::AbsoluteError => &absolute_error::SPEC,
            Objective::Mape => &mape::SPEC,
            Objective::Huber => &huber::SPEC,
            Objective::PseudoHuber => &pseudo_huber::SPEC,
            Objective::Fair => &fair::SPEC,
            Objective::Quantile => &quantile::SPEC,
            Objective::Expectile => &expectile::SPEC,
            Objective::Poisson => &poisson::SPEC,
            Objective::Gamma => &gamma::SPEC,
            Objective::Tweedie => &tweedie::SPEC,
            Objective::Normal => &distributional::NORMAL,
            Objective::LogNormal => &distributional::LOGNORMAL,
            Objective::StudentT => &distributional::STUDENT_T,
            Objective::NegativeBinomial => &distributional::NEGATIVE_BINOMIAL,
            Objective::Logistic => &logistic::SPEC,
            Objective::LogisticRaw => &logistic::RAW_SPEC,
            Objective::Focal => &focal::SPEC,
            Objective::Hinge => &hinge::SPEC,
            Objective::CrossEntropyLambda => &cross_entropy_lambda::SPEC,
            Objective::Softmax => &softmax::SPEC,
            Objective::SoftmaxClass => &softmax::CLASS_SPEC,
            Objective::OneVsAll => &one_vs_all::SPEC,
            Objective::LambdaRank => &ranking::specs::NDCG,
            Objective::LambdaRankMap => &ranking::specs::MAP,
            Objective::Pairwise => &ranking::specs::PAIRWISE,
            Objective::RankXendcg => &ranking::specs::XENDCG,
            Objective::Cox => &cox::SPEC,
            Objective::Aft => &aft::SPEC,
            Objective::Custom => &custom::SPEC,
        }
    }
}

/// A floor on a class's share of the rows, which keeps its intercept finite if it has none.
const MIN_SHARE: f64 = 1e-15;
/// A floor on hessians, which keeps a leaf's step finite when the model is certain of all its rows.
const MIN_HESSIAN: f64 = 1e-16;

/// `ln(1 + x)` for [`PointwiseLoss::forest_leaf`]. It is finite for a leaf that lacks a class, where
/// `x = -1`.
fn forest_ln_1p(x: f64) -> f64 {
    ln((1.0 + x).max(1e-300))
}

impl<R> Loss<R> {
    /// Whether [`RowScores::own`] must be the softmax probability instead of the margin.
    pub fn reads_predictions(&self) -> bool {
        matches!(self, Self::Softmax(_))
    }
}

impl Loss {
    pub(crate) fn properties(&self) -> LossProperties {
        self.pointwise().properties()
    }

    /// For a loss without curvature, the quantile of its rows' residuals that a leaf takes.
    pub fn leaf_quantile(&self) -> Option<f64> {
        self.properties().leaf_quantile
    }

    /// The intercept of each output, given the loss of each.
    pub(crate) fn intercepts(losses: &[Self], rows: WeightedRows<'_>) -> Result<Vec<f64>> {
        if let Some(intercepts) = losses[0].pointwise().joint_intercepts(rows)? {
            return Ok(intercepts);
        }
        let intercept =
            |(output, loss): (usize, &Self)| loss.pointwise().intercept(rows.of_output(output));
        losses.iter().enumerate().map(intercept).collect()
    }
}

/// Stands for the losses whose derivatives are computed elsewhere: ranking, Cox and custom ones.
struct Precomputed;

impl PointwiseLoss for Precomputed {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Constant,
            leaf_quantile: None,
            length_scale: Some(1.0),
            estimates_mean: false,
        }
    }

    fn intercept(&self, _rows: WeightedRows<'_>) -> Result<f64> {
        Ok(0.0)
    }
}
