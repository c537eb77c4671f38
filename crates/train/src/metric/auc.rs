//! AUC: the areas under the ROC and precision-recall curves, and their forms for several classes.
//!
//! Rows with equal scores form one step of a [`Curve`], so their order cannot matter. On a cluster the
//! area is that of all the rows, and not a mean of the shards' areas.

use boskage_math::{ExactSum, Simd, ldexp, ln_1p};
use boskage_runtime::{Result, ensure};

use super::curve::{ByClass, Curve, ScoredRow};
use super::history::mean;
use super::scored_set::ScoredSet;
use crate::dataset::Queries;
use crate::objective::TaskKind;
use crate::sort::Shard;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Area {
    /// The probability that a positive row outscores a negative one. A tie counts half.
    Roc,
    /// Precision over recall, where true and false positives grow in proportion within a step (Davis
    /// and Goadrich 2006). This is XGBoost's `aucpr`.
    PrecisionRecall,
    /// Precision over recall, where a whole step has the precision at its end, as in scikit-learn.
    AveragePrecision,
}

impl Area {
    /// One-vs-rest for a multiclass task, and otherwise the mean over the outputs.
    pub(super) fn evaluate(self, set: ScoredSet<'_>) -> Result<f64> {
        let outputs = set.task.outputs();
        if set.task.kind() == TaskKind::Multiclass {
            let probabilities = set.task.predictions(set.margins);
            return self.one_vs_rest(set.labels_of(0), &probabilities, outputs, set.shard);
        }
        let area = |output| self.binary(set.labels_of(output), set.margins_of(output), set.shard);
        let areas: Vec<f64> = (0..outputs).map(area).collect::<Result<_>>()?;
        Ok(mean(areas.into_iter()))
    }

    /// Labels lie in [0, 1]. A fraction divides its row's weight between the two classes.
    pub(super) fn binary(self, labels: &[f64], scores: &[f64], shard: Shard) -> Result<f64> {
        let curve = Curve::of_rows(labels, scores, shard)?;
        let ByClass { positive, negative } = curve.totals;
        ensure_two_classes(usize::from(positive > 0) + usize::from(negative > 0))?;
        Ok(self.under(&curve))
    }

    /// The mean of each class's area against all the others, weighted by the classes' total weights.
    /// The `probabilities` are output-major.
    pub(super) fn one_vs_rest(
        self,
        labels: &[f64],
        probabilities: &[f64],
        classes: usize,
        shard: Shard,
    ) -> Result<f64> {
        let mut weighted_areas = ExactSum::default();
        let mut total_weight = ExactSum::default();
        for class in ClassRows::new(labels, classes, shard)?.present {
            let scores = &probabilities[class * labels.len()..];
            let row_at = |row| {
                let label = f64::from(labels[row] == class as f64);
                ScoredRow { row, label, score: scores[row] }
            };
            let curve = Curve::new(labels.len(), row_at, shard)?;
            let weight =
                curve.weight_scales.positive.dequantize(curve.totals.positive).min(f64::MAX);
            weighted_areas.add(weight * self.under(&curve), 1);
            total_weight.add(weight, 1);
        }
        Ok(weighted_areas.ratio(&total_weight))
    }

    /// Both classes must have weight.
    fn under(self, curve: &Curve) -> f64 {
        match self {
            Self::Roc => roc_area(curve),
            // After `x` of the step's weight, the precision is
            // `(above.positive + step_precision × x) / (above.total() + x)`. This is its integral.
            Self::PrecisionRecall => precision_recall_area(
                curve,
                #[inline(always)]
                |above, step| {
                    let (above_total, step_total) = (above.total(), step.total());
                    let step_precision = step.positive / step_total;
                    let log_growth =
                        if above_total > 0.0 { ln_1p(step_total / above_total) } else { 0.0 };
                    let surplus = above.positive - step_precision * above_total;
                    step_precision * (step.positive + surplus * log_growth)
                },
            ),
            Self::AveragePrecision => precision_recall_area(curve, |above, step| {
                step.positive * (above.positive + step.positive) / (above.total() + step.total())
            }),
        }
    }
}

pub(super) fn evaluate_auc_mu(set: ScoredSet<'_>) -> Result<f64> {
    auc_mu(set.labels_of(0), set.margins, set.task.outputs(), set.shard)
}

/// AUC-mu (Kleiman and Page 2019): the mean, over pairs of classes, of the ROC area with which the
/// difference of their margins separates their rows. The `margins` are output-major.
pub(super) fn auc_mu(labels: &[f64], margins: &[f64], classes: usize, shard: Shard) -> Result<f64> {
    let class_rows = ClassRows::new(labels, classes, shard)?;
    let present = &class_rows.present;
    let margin = |class: usize, row: usize| margins[class * labels.len() + row];
    let mut sum = 0.0;
    for (earlier_classes, &positive) in present.iter().enumerate() {
        for &negative in &present[..earlier_classes] {
            let positive_rows = class_rows.of(positive);
            let rows = [positive_rows, class_rows.of(negative)].concat();
            let row_at = |index: usize| {
                let row = rows[index] as usize;
                let label = f64::from(index < positive_rows.len());
                ScoredRow { row, label, score: margin(positive, row) - margin(negative, row) }
            };
            sum += Area::Roc.under(&Curve::new(rows.len(), row_at, shard)?);
        }
    }
    let pairs = present.len() * (present.len() - 1) / 2;
    Ok(sum / pairs as f64)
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

    fn of(&self, class: usize) -> &[u32] {
        if class < self.groups.len() { self.groups.rows(class) } else { &[] }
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

/// The Mann-Whitney statistic. Pairs are counted twice over, so that a tie's half is an integer.
fn roc_area(curve: &Curve) -> f64 {
    let pairs =
        |positive: i64, negative: i64| u128::from(positive as u64) * u128::from(negative as u64);
    let (mut positive_above, mut twice_in_order) = (0, 0);
    curve.steps().for_each(|step| {
        twice_in_order +=
            2 * pairs(positive_above, step.negative) + pairs(step.positive, step.negative);
        positive_above += step.positive;
    });
    twice_in_order as f64 / (2 * pairs(curve.totals.positive, curve.totals.negative)) as f64
}

/// `step_area(above, step)` integrates the precision over a step's true positives, given the weights
/// above the step and in it.
fn precision_recall_area(
    curve: &Curve,
    step_area: impl Fn(ByClass<f64>, ByClass<f64>) -> f64,
) -> f64 {
    /// A class that is lighter than the other by more bits than this no longer changes the precision.
    const MAX_BITS: i32 = 400;
    let scale_gap = curve.weight_scales.positive.exponent - curve.weight_scales.negative.exponent;
    let negative_factor = ldexp(1.0, scale_gap.clamp(-MAX_BITS, MAX_BITS));
    let on_positive_scale = |weights: ByClass<i64>| ByClass {
        positive: weights.positive as f64,
        negative: weights.negative as f64 * negative_factor,
    };
    let mut above = ByClass::default();
    let mut area = 0.0;
    Simd::best().inline(
        #[inline(always)]
        || {
            for step in curve.steps() {
                if step.positive > 0 {
                    area += step_area(on_positive_scale(above), on_positive_scale(step));
                }
                above.positive += step.positive;
                above.negative += step.negative;
            }
        },
    );
    (area / curve.totals.positive as f64).clamp(0.0, 1.0)
}

impl ByClass<f64> {
    #[inline(always)]
    fn total(self) -> f64 {
        self.positive + self.negative
    }
}
