//! What a loss that is a sum over rows must provide, and the macros that declare one.

use boskage_math::Real;
use boskage_runtime::Result;

use crate::objective::{LabelRange, WeightedRows};

/// A row's scores, as one output's loss sees them. The CPU loads them into vector lanes, and the GPU
/// back end prints them as CUDA expressions.
pub trait RowScores<R>: Copy {
    /// This output's margin or, if the loss [reads predictions](super::Loss::reads_predictions), its
    /// softmax probability.
    fn own(self) -> R;

    /// Any output's margin, for a loss of several at once, such as a location and a spread.
    fn margin_of(self, output: usize) -> R;
}

/// A row that has a single output.
impl<R: Real> RowScores<R> for R {
    #[inline(always)]
    fn own(self) -> R {
        self
    }

    #[inline(always)]
    fn margin_of(self, output: usize) -> R {
        assert_eq!(output, 0, "the row has one output");
        self
    }
}

/// One row of the output-major `scores` of so many `rows`, as an `output`'s loss sees it.
#[derive(Clone, Copy)]
pub(crate) struct StoredScores<'s> {
    pub scores: &'s [f64],
    pub rows: usize,
    pub row: usize,
    pub output: usize,
}

impl RowScores<f64> for StoredScores<'_> {
    #[inline(always)]
    fn own(self) -> f64 {
        self.margin_of(self.output)
    }

    #[inline(always)]
    fn margin_of(self, output: usize) -> f64 {
        self.scores[output * self.rows + self.row]
    }
}

/// The formula of a loss, written once for `f64`, for vector lanes and for CUDA.
///
/// It cannot branch on a value: use `R::select`, `clamp_min` and `clamp_max`. Mark it, and any function
/// that it calls, `#[inline(always)]`.
pub trait Differentiable<R: Real>: Copy {
    /// The gradient and hessian of one row's unweighted loss, with respect to this output's margin.
    /// Both are finite at any margin, and the hessian is never negative.
    ///
    /// The second label is an upper bound or an exposure. Other losses get the label twice.
    fn derivatives(self, labels: [R; 2], scores: impl RowScores<R>) -> (R, R);
}

/// What the host needs of a loss beside its formula.
pub(crate) trait PointwiseLoss {
    fn properties(&self) -> LossProperties;

    /// The constant margin that minimises the loss of `rows`, on top of their offsets.
    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64>;

    /// The intercepts of all outputs, for a loss that must find them together.
    fn joint_intercepts(&self, _rows: WeightedRows<'_>) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }

    /// For a loss whose hessian depends on the unit of the labels: scales it so that a typical row's
    /// is near 1 at the `intercepts`. Penalties such as `reg_lambda` then mean the same in any unit.
    fn rescale(&mut self, _rows: WeightedRows<'_>, _intercepts: &[f64]) -> Result<()> {
        Ok(())
    }

    /// The best value for a leaf of a random forest, if that is not its Newton `step`.
    ///
    /// Where the gradient at the intercept is linear in the label, the step determines the leaf's mean
    /// label, and that determines the best margin.
    fn forest_leaf(&self, _step: f64, _start: ForestStart) -> Option<f64> {
        None
    }

    /// A narrower range than the objective's, which only the training labels must lie in.
    fn training_labels(&self) -> Option<LabelRange> {
        None
    }
}

/// How a loss behaves, for the parts of the trainer that adapt to it.
#[derive(Clone, Copy)]
pub(crate) struct LossProperties {
    pub hessian: Hessian,
    /// For a loss without curvature, the quantile of its rows' residuals that a leaf takes in place of
    /// the Newton step. The hessians are then the rows' weights in that quantile.
    pub leaf_quantile: Option<f64>,
    /// For a loss whose hessian vanishes exponentially, the change in the margin that changes the
    /// hessian by a factor of e. Steps of many such lengths overshoot, and are damped.
    pub length_scale: Option<f64>,
    /// Whether it estimates a mean, which a single outlier can move far.
    pub estimates_mean: bool,
}

/// How the hessian varies from row to row.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hessian {
    Constant,
    /// It is small for the rows that a robust loss discounts.
    Robust,
    /// It is about `inflation × mean^(2 - power)`, and so depends on the unit of the labels.
    PowerOfMean {
        power: f64,
        inflation: f64,
    },
    Other,
}

/// Where every tree of a random forest starts, for one output.
#[derive(Clone, Copy)]
pub(crate) struct ForestStart {
    pub intercept: f64,
    /// The output's share of the softmax of all intercepts.
    pub softmax_probability: f64,
}

/// Declares a loss and its constants. Their type `R` is `f64` on the host, and vector lanes or kernel
/// arguments inside a back end.
macro_rules! loss {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name;

        impl $name {
            #[inline(always)]
            pub(in crate::objective::losses) fn map<R, S>(self, _convert: impl FnMut(R) -> S) -> Self {
                self
            }
        }
    };
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name<R = f64> { $($(#[$field_doc])* pub $field: R),+ }

        impl<R> $name<R> {
            #[inline(always)]
            pub(in crate::objective::losses) fn map<S>(self, mut convert: impl FnMut(R) -> S) -> $name<S> {
                $name { $($field: convert(self.$field)),+ }
            }
        }
    };
}

/// Declares the enum `Loss` of the listed losses, and forwards its methods to them.
macro_rules! losses {
    ($($variant:ident($type:ty),)+) => {
        /// The loss of one output.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Loss<R = f64> {
            $($variant($type),)+
            /// The gradient and hessian were computed elsewhere, and are passed in place of the labels.
            Precomputed,
        }

        impl Loss<()> {
            /// Every formula, without its constants.
            pub fn all() -> Vec<Self> {
                vec![$(Self::$variant(Default::default()),)+ Self::Precomputed]
            }
        }

        impl<R> Loss<R> {
            /// The same formula with each constant converted, in the order of their declaration.
            #[inline(always)]
            pub fn map<S>(self, convert: impl FnMut(R) -> S) -> Loss<S> {
                match self {
                    $(Self::$variant(loss) => Loss::$variant(loss.map(convert)),)+
                    Self::Precomputed => Loss::Precomputed,
                }
            }
        }

        impl<R: Real> Loss<R> {
            /// The gradient and hessian of one row's unweighted loss, with respect to its margin.
            #[inline(always)]
            pub fn derivatives(self, labels: [R; 2], scores: impl RowScores<R>) -> (R, R) {
                match self {
                    $(Self::$variant(loss) => loss.derivatives(labels, scores),)+
                    Self::Precomputed => (labels[0], labels[1]),
                }
            }
        }

        impl Loss {
            pub(crate) fn pointwise(&self) -> &dyn PointwiseLoss {
                match self {
                    $(Self::$variant(loss) => loss,)+
                    Self::Precomputed => &Precomputed,
                }
            }

            /// See [`PointwiseLoss::rescale`].
            pub(crate) fn rescaled(mut self, rows: WeightedRows<'_>, intercepts: &[f64]) -> Result<Self> {
                match &mut self {
                    $(Self::$variant(loss) => loss.rescale(rows, intercepts)?,)+
                    Self::Precomputed => {}
                }
                Ok(self)
            }
        }
    };
}

pub(super) use loss;
pub(super) use losses;
