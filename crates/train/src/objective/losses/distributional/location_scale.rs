//! The normal, lognormal and Student's t losses. With `z = (location - label) / spread`, each is
//! `ln(spread) + ρ(z)`, and they differ in a row's weight `ρ'(z) / z`.

use boskage_math::{LN_SQRT_TAU, exp, ln, ln_1p};

use super::super::prelude::*;
use super::super::quantile;
use super::{BothDerivatives, PROPERTIES, SPREAD_DAMPING, fit_intercepts, of_output};
use crate::objective::Row;
use crate::objective::spec::OutputIndex;
use crate::params::Settings;

/// The spread stays above this fraction of the labels' own. Labels that the location hits exactly would
/// otherwise drive it to 0, and their weights to infinity.
const MIN_RELATIVE_SPREAD: f64 = 1e-4;
/// Keeps squares finite.
const MAX_Z: f64 = 1e50;

/// Declares one of the losses. `value` is what is distributed, and `weight` takes `z²`.
macro_rules! location_scale_loss {
    (
        $name:ident { $($field:ident: $setting:ident)? },
        value: |$label:ident| $value:expr,
        weight: |$square:pat_param| $weight:expr $(,)?
    ) => {
        loss! {
            $name {
                output,
                /// The logarithm of `spread_factor`, which the margin includes and the loss does not see.
                log_factor,
                /// The spread at the intercept. The location's hessian is 1 there, in any unit of the labels.
                unit,
                min_spread,
                $($field,)?
            }
        }

        impl $name {
            pub(super) fn new(settings: &Settings, output: OutputIndex) -> Self {
                let (output, log_factor) = (output.index as f64, ln(settings.spread_factor));
                Self { output, log_factor, unit: 1.0, min_spread: 0.0, $($field: settings.$setting)? }
            }
        }

        impl<R: Real> $name<R> {
            #[inline(always)]
            fn value($label: R) -> R {
                $value
            }

            #[inline(always)]
            fn both(self, label: R, [location, log_spread]: [R; 2]) -> BothDerivatives<R> {
                $(let $field = self.$field;)?
                let precision = exp(self.log_factor - log_spread);
                let error = location - Self::value(label);
                let (z, floor) = (bounded(error * precision), bounded(self.min_spread * precision));
                let square = z * z + floor * floor;
                let weight: R = {
                    let $square = square;
                    $weight
                };
                let relative = bounded(self.unit * precision);
                let (hessian, fit) = (weight * relative * relative, weight * square);
                [(error * hessian, hessian), (R::from(1.0) - fit, (fit + 1.0) * SPREAD_DAMPING)]
            }
        }

        impl<R: Real> Differentiable<R> for $name<R> {
            #[inline(always)]
            fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
                of_output(self.output, self.both(label, [scores.margin_of(0), scores.margin_of(1)]))
            }
        }

        impl PointwiseLoss for $name {
            fn properties(&self) -> LossProperties {
                PROPERTIES
            }

            fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
                Ok(self.joint_intercepts(rows)?.expect("it has them")[rows.output])
            }

            fn joint_intercepts(&self, rows: WeightedRows<'_>) -> Result<Option<Vec<f64>>> {
                let (median, unit) = median_and_spread(rows, Self::value)?;
                let loss = Self { unit, min_spread: MIN_RELATIVE_SPREAD * unit, ..*self };
                fit_intercepts(
                    rows,
                    [median, ln(unit)],
                    #[inline(always)]
                    |label, margins| loss.both(label, margins),
                )
                .map(Some)
            }

            fn rescale(&mut self, rows: WeightedRows<'_>, intercepts: &[f64]) -> Result<()> {
                self.unit = exp(intercepts[1] - self.log_factor);
                self.min_spread = MIN_RELATIVE_SPREAD * median_and_spread(rows, Self::value)?.1;
                Ok(())
            }
        }
    };
}

location_scale_loss!(Normal {}, value: |label| label, weight: |_| R::from(1.0));
location_scale_loss!(LogNormal {}, value: |label| ln(label.clamp_min(1e-300)), weight: |_| R::from(1.0));
location_scale_loss!(
    StudentT { df: student_t_df },
    value: |label| label,
    weight: |square| (df + 1.0) / (df + square),
);

#[inline(always)]
fn bounded<R: Real>(z: R) -> R {
    z.clamp_min(-MAX_Z).clamp_max(MAX_Z)
}

/// The median of `value(label) - offset`, and a spread that is above 0: the interquartile range, or what
/// stands in for it if most of the labels are equal.
fn median_and_spread(rows: WeightedRows<'_>, value: fn(f64) -> f64) -> Result<(f64, f64)> {
    let (rows, residual) = (rows.of_output(0), |row: Row<'_>| value(row.label) - row.offset());
    let quartile = |level| quantile::of_values(rows, level, &residual, &|_| 1.0);
    let (median, mut spread) = (quartile(0.5)?, quartile(0.75)? - quartile(0.25)?);
    if spread == 0.0 {
        spread = rows.mean(|row| (residual(row) - median).abs())?;
    }
    Ok((median, spread.max(1e-8 * median.abs()).max(1e-150)))
}

#[inline(always)]
fn standardised<R: Real>(value: R, [location, log_spread]: [R; 2]) -> R {
    bounded((value - location) * exp(-log_spread))
}

#[inline(always)]
pub(crate) fn normal_nll<R: Real>(label: R, margins: [R; 2]) -> R {
    let z = standardised(label, margins);
    z * z * 0.5 + margins[1] + LN_SQRT_TAU
}

#[inline(always)]
pub(crate) fn lognormal_nll<R: Real>(label: R, margins: [R; 2]) -> R {
    let value = LogNormal::value(label);
    normal_nll(value, margins) + value
}

/// Without its constant, which is `ln B(1/2, df/2) + ln √df`.
#[inline(always)]
pub(crate) fn student_t_nll<R: Real>(label: R, margins: [R; 2], df: R) -> R {
    let z = standardised(label, margins);
    (df + 1.0) * 0.5 * ln_1p(z * z / df) + margins[1]
}
