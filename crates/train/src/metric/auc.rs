//! AUC: the areas under the ROC and precision-recall curves, and their forms for several classes.
//!
//! Rows with equal scores form one step of a [`Curve`], so their order cannot matter. On a cluster the
//! area is that of all the rows, and not a mean of the shards' areas.

use std::ops::{Add, Range};

use boskage_math::{ExactSum, Real, Simd, ldexp, ln_1p};
use boskage_runtime::{Result, ensure};

use super::curve::{ByClass, Contrast, Curve, CurveRows, steps};
use super::history::mean;
use crate::dataset::Queries;
use crate::sort::Shard;
use crate::sort::bucket_sort::{Entry, SampleSorter};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Area {
    /// The probability that a positive row outscores a negative one. A tie counts half.
    Roc,
    /// The integral of the precision over the recall.
    PrecisionRecall(Interpolation),
}

/// The precision within a step of the curve.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interpolation {
    /// True and false positives grow in proportion (Davis and Goadrich 2006). This is XGBoost's `aucpr`.
    Proportional,
    /// A whole step has the precision at its end. This is scikit-learn's average precision.
    StepEnd,
}

impl Interpolation {
    /// Integrates the precision over a step's true positives, given the weights `above` the step and in it.
    #[inline(always)]
    pub fn step_area<R: Real>(self, above: ByClass<R>, step: ByClass<R>) -> R {
        let zero = R::from(0.0);
        let (above_total, step_total) =
            (above.positive + above.negative, step.positive + step.negative);
        match self {
            // After `x` of the step's weight, the precision is
            // `(above.positive + step_precision × x) / (above_total + x)`. This is its integral.
            Self::Proportional => {
                let step_precision = step.positive / step_total;
                let log_growth =
                    R::select(zero.below(above_total), ln_1p(step_total / above_total), zero);
                let surplus = above.positive - step_precision * above_total;
                step_precision * (step.positive + surplus * log_growth)
            }
            Self::StepEnd => {
                step.positive * (above.positive + step.positive) / (above_total + step_total)
            }
        }
    }
}

/// Which curves a metric draws, and how it averages their areas.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Averaging {
    /// One for each output, by its margin.
    Outputs,
    /// One for each class against all the others, by its probability. The areas are weighted by the
    /// classes' total weights.
    OneVsRest,
    /// One for each pair of classes, by the difference of their margins. With the ROC area, this is
    /// AUC-mu (Kleiman and Page 2019).
    OneVsOne,
}

/// An area metric, prepared for one shard's labels.
pub struct Auc {
    pub area: Area,
    pub averaging: Averaging,
    /// The rows that have weight. Under [`Averaging::OneVsOne`] they are grouped by class.
    pub rows: Vec<u32>,
    pub curves: Vec<Curve>,
}

impl Auc {
    /// `labels` has a column for each output.
    pub(super) fn new(
        area: Area,
        averaging: Averaging,
        labels: &[&[f64]],
        shard: Shard,
    ) -> Result<Self> {
        let mut rows = shard.rows_with_weight(labels[0].len());
        let all_rows = [0..rows.len(), 0..0];
        let mut contrasts = Vec::new();
        match averaging {
            Averaging::Outputs => {
                contrasts.extend(
                    (0..labels.len()).map(|output| (Contrast::Output(output), all_rows.clone())),
                );
            }
            Averaging::OneVsRest => {
                let present = ClassRows::new(labels[0], labels.len(), shard)?.present.into_iter();
                contrasts.extend(
                    present.map(|class| (Contrast::ClassAgainstRest(class), all_rows.clone())),
                );
            }
            Averaging::OneVsOne => {
                let classes = ClassRows::new(labels[0], labels.len(), shard)?;
                for (earlier_classes, &positive) in classes.present.iter().enumerate() {
                    for &negative in &classes.present[..earlier_classes] {
                        let spans = [positive, negative].map(|class| classes.span(class));
                        contrasts.push((Contrast::Classes(ByClass { positive, negative }), spans));
                    }
                }
                rows = classes.groups.rows;
            }
        }
        let curve = |(contrast, spans)| {
            let curve = Curve::new(contrast, spans, CurveRows { rows: &rows, labels, shard })?;
            let ByClass { positive, negative } = curve.totals;
            ensure_two_classes(usize::from(positive > 0) + usize::from(negative > 0))?;
            Ok(curve)
        };
        let curves = contrasts.into_iter().map(curve).collect::<Result<_>>()?;
        Ok(Self { area, averaging, rows, curves })
    }

    /// The `scores` are output-major: probabilities under [`Averaging::OneVsRest`], and otherwise margins.
    pub(super) fn evaluate(
        &self,
        labels: &[&[f64]],
        scores: &[f64],
        sorter: &mut SampleSorter,
        shard: Shard,
    ) -> Result<f64> {
        let set = CurveRows { rows: &self.rows, labels, shard };
        let area = |curve: &Curve| match self.area {
            Area::Roc => {
                let bands = curve.trace(set, scores, sorter, OrderedPairs::of_band)?;
                let all =
                    bands.into_iter().fold(OrderedPairs::default(), OrderedPairs::followed_by);
                Ok(curve.roc_area(all.twice_in_order))
            }
            Area::PrecisionRecall(interpolation) => {
                let bands = curve.trace(set, scores, sorter, |band| Vec::from_iter(steps(band)))?;
                Ok(curve.precision_recall_area(sum_step_areas(curve, interpolation, bands, shard)?))
            }
        };
        Ok(self.average(&self.curves.iter().map(area).collect::<Result<Vec<_>>>()?))
    }

    /// The metric's value, given the area under each curve.
    pub fn average(&self, areas: &[f64]) -> f64 {
        match self.averaging {
            Averaging::Outputs => mean(areas.iter().copied()),
            Averaging::OneVsOne => areas.iter().sum::<f64>() / areas.len() as f64,
            Averaging::OneVsRest => {
                let (mut weighted_areas, mut total_weight) =
                    (ExactSum::default(), ExactSum::default());
                for (curve, area) in self.curves.iter().zip(areas) {
                    let weight = curve
                        .weight_scales
                        .positive
                        .dequantize(curve.totals.positive)
                        .min(f64::MAX);
                    weighted_areas.add(weight * area, 1);
                    total_weight.add(weight, 1);
                }
                weighted_areas.ratio(&total_weight)
            }
        }
    }
}

impl Curve {
    /// The Mann-Whitney statistic, given twice the weight of the pairs that are in order. A tie then
    /// counts once.
    pub fn roc_area(&self, twice_in_order: u128) -> f64 {
        twice_in_order as f64 / (2 * pair_weight(self.totals.positive, self.totals.negative)) as f64
    }

    /// The area, given the sum of the [steps' areas](Interpolation::step_area), added from the top down.
    pub fn precision_recall_area(&self, step_areas: f64) -> f64 {
        (step_areas / self.totals.positive as f64).clamp(0.0, 1.0)
    }

    /// The factor that puts the negative weights on the scale of the positive ones.
    pub fn negative_factor(&self) -> f64 {
        /// A class that is lighter than the other by more bits than this no longer changes the precision.
        const MAX_BITS: i32 = 400;
        let scale_gap = self.weight_scales.positive.exponent - self.weight_scales.negative.exponent;
        ldexp(1.0, scale_gap.clamp(-MAX_BITS, MAX_BITS))
    }
}

/// Some consecutive steps of a ROC curve.
#[derive(Clone, Copy, Default)]
struct OrderedPairs {
    weights: ByClass<i64>,
    twice_in_order: u128,
}

impl OrderedPairs {
    fn of_band(band: &[Entry]) -> Self {
        steps(band).fold(Self::default(), |Self { weights: above, twice_in_order }, step| Self {
            weights: above + step,
            twice_in_order: twice_in_order
                + pair_weight(above.positive, step.negative) * 2
                + pair_weight(step.positive, step.negative),
        })
    }

    fn followed_by(self, lower: Self) -> Self {
        let across = pair_weight(self.weights.positive, lower.weights.negative);
        Self {
            weights: self.weights + lower.weights,
            twice_in_order: self.twice_in_order + lower.twice_in_order + 2 * across,
        }
    }
}

#[inline(always)]
fn pair_weight(positive: i64, negative: i64) -> u128 {
    u128::from(positive as u64) * u128::from(negative as u64)
}

/// The areas are found in parallel, but added in order.
fn sum_step_areas(
    curve: &Curve,
    interpolation: Interpolation,
    bands: Vec<Vec<ByClass<i64>>>,
    shard: Shard,
) -> Result<f64> {
    let negative_factor = curve.negative_factor();
    let on_positive_scale = |weights: ByClass<i64>| ByClass {
        positive: weights.positive as f64,
        negative: weights.negative as f64 * negative_factor,
    };
    let mut total = ByClass::default();
    let bands_with_weights_above = bands.into_iter().map(|steps| {
        let above = total;
        total = steps.iter().copied().fold(total, Add::add);
        (steps, above)
    });
    let areas = shard.thread_pool.map(bands_with_weights_above, |(steps, mut above)| {
        let mut areas = Vec::new();
        Simd::best().inline(
            #[inline(always)]
            || {
                for step in steps {
                    if step.positive > 0 {
                        areas.push(
                            interpolation
                                .step_area(on_positive_scale(above), on_positive_scale(step)),
                        );
                    }
                    above = above + step;
                }
            },
        );
        areas
    })?;
    Ok(areas.iter().flatten().fold(0.0, |sum, area| sum + area))
}

/// A shard's rows that have weight, grouped by class.
struct ClassRows {
    groups: Queries,
    /// The classes that have weight in any shard. There are at least two.
    present: Vec<usize>,
}

impl ClassRows {
    fn new(labels: &[f64], classes: usize, shard: Shard) -> Result<Self> {
        // Rows of weight 0 go to a group beyond the classes.
        let mut group_by_row = vec![classes as u32; labels.len()];
        let mut counts = vec![0; classes];
        for (row, &label) in labels.iter().enumerate().filter(|&(row, _)| shard.has_weight(row)) {
            let class = label as usize;
            ensure!(
                class < classes && class as f64 == label,
                Row("label", row),
                "{label:?} is not one of the {classes} classes"
            );
            group_by_row[row] = class as u32;
            counts[class] += 1;
        }
        shard.context.collective.all_reduce_sum(&mut counts)?;
        let present = Vec::from_iter((0..classes).filter(|&class| counts[class] > 0));
        ensure_two_classes(present.len())?;
        Ok(Self { groups: Queries::new(&group_by_row), present })
    }

    fn span(&self, class: usize) -> Range<usize> {
        if class < self.groups.len() { self.groups.span(class..class + 1) } else { 0..0 }
    }
}

fn ensure_two_classes(present: usize) -> Result<()> {
    ensure!(
        present >= 2,
        Data,
        "the labels hold only one class, so there is no curve to take the area under; evaluate \
         on more rows, or choose another metric"
    );
    Ok(())
}
