//! Areas under the ROC and precision-recall curves. Rows with equal scores form one step.

use boskage_math::{ExactSum, Simd, ldexp, ln_1p};
use boskage_runtime::{Result, ensure};

use super::curve::{Curve, Point, Sides};
use crate::dataset::Queries;
use crate::sort::Shard;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Area {
    /// The chance that a positive row outscores a negative one. A tie counts half.
    Roc,
    /// Precision over recall, where true and false positives rise together within a step.
    PrecisionRecall,
    /// Precision over recall, where a whole step has the precision at its end.
    AveragePrecision,
}

/// Labels lie in [0, 1]; a fraction splits its row's weight between the two classes.
pub(crate) fn area(kind: Area, labels: &[f64], scores: &[f64], shard: Shard) -> Result<f64> {
    let curve = Curve::of_rows(labels, scores, shard)?;
    let Sides { positive, negative } = curve.totals;
    ensure_classes(usize::from(positive > 0) + usize::from(negative > 0))?;
    Ok(kind.under(&curve))
}

/// The mean of each class's area against all the others, weighted by the classes' weights.
pub(crate) fn area_one_vs_rest(
    kind: Area,
    classes: &[f64],
    probabilities: &[f64],
    outputs: usize,
    shard: Shard,
) -> Result<f64> {
    let (_, present) = group(classes, outputs, shard)?;
    let [mut areas, mut weights] = [(); 2].map(|()| ExactSum::default());
    for class in present {
        let scores = &probabilities[class * classes.len()..];
        let point = |row| {
            let label = f64::from(classes[row] == class as f64);
            Point { row, label, score: scores[row] }
        };
        let curve = Curve::new(classes.len(), point, shard)?;
        let weight = curve.weight_scales.positive.dequantize(curve.totals.positive).min(f64::MAX);
        areas.add(weight * kind.under(&curve), 1);
        weights.add(weight, 1);
    }
    Ok(areas.ratio(&weights))
}

/// Kleiman and Page's AUC-mu: the mean, over pairs of classes, of the ROC area of the difference
/// of their margins.
pub(crate) fn auc_mu(
    classes: &[f64],
    margins: &[f64],
    outputs: usize,
    shard: Shard,
) -> Result<f64> {
    let (members, present) = group(classes, outputs, shard)?;
    let rows_of = |class| if class < members.len() { members.rows(class) } else { &[] };
    let margin = |class: usize, row: usize| margins[class * classes.len() + row];
    let mut sum = 0.0;
    for (at, &a) in present.iter().enumerate() {
        for &b in &present[..at] {
            let rows = [rows_of(a), rows_of(b)].concat();
            let point = |index: usize| {
                let (row, label) = (rows[index] as usize, f64::from(index < rows_of(a).len()));
                Point { row, label, score: margin(a, row) - margin(b, row) }
            };
            sum += Area::Roc.under(&Curve::new(rows.len(), point, shard)?);
        }
    }
    Ok(sum / (present.len() * (present.len() - 1) / 2) as f64)
}

/// This shard's rows of each class, and the classes that have weight in any shard.
fn group(classes: &[f64], outputs: usize, shard: Shard) -> Result<(Queries, Vec<usize>)> {
    let (mut codes, mut sizes) = (vec![outputs as u32; classes.len()], vec![0; outputs]);
    for (row, &class) in classes.iter().enumerate().filter(|&(row, _)| shard.has_weight(row)) {
        let code = class as usize;
        ensure!(
            code < outputs && code as f64 == class,
            Row("label", row),
            "{class:?} is not one of the {outputs} classes"
        );
        codes[row] = code as u32;
        sizes[code] += 1;
    }
    shard.context.collective.all_reduce_sum(&mut sizes)?;
    let present = Vec::from_iter((0..outputs).filter(|&class| sizes[class] > 0));
    ensure_classes(present.len())?;
    Ok((Queries::new(&codes), present))
}

fn ensure_classes(present: usize) -> Result<()> {
    ensure!(
        present >= 2,
        Data,
        "the labels hold only one class, so there is no curve to take the area under; evaluate \
         on more rows, or choose another metric"
    );
    Ok(())
}

impl Area {
    /// Both sides of the curve have weight.
    fn under(self, curve: &Curve) -> f64 {
        match self {
            Self::Roc => roc(curve),
            Self::PrecisionRecall => over_recall(
                curve,
                #[inline(always)]
                |before, step| {
                    let (called, newly_called) = (before.called(), step.called());
                    let precision = step.positive / newly_called;
                    let growth = if called > 0.0 { ln_1p(newly_called / called) } else { 0.0 };
                    precision * (step.positive + (before.positive - precision * called) * growth)
                },
            ),
            Self::AveragePrecision => over_recall(curve, |before, step| {
                step.positive * (before.positive + step.positive)
                    / (before.called() + step.called())
            }),
        }
    }
}

impl Sides<f64> {
    #[inline(always)]
    fn called(self) -> f64 {
        self.positive + self.negative
    }
}

fn roc(curve: &Curve) -> f64 {
    let product = |a: i64, b: i64| u128::from(a as u64) * u128::from(b as u64);
    let (_, doubled) = curve.steps().fold((0, 0), |(above, doubled), step| {
        let beaten = 2 * product(above, step.negative) + product(step.positive, step.negative);
        (above + step.positive, doubled + beaten)
    });
    doubled as f64 / (2 * product(curve.totals.positive, curve.totals.negative)) as f64
}

/// `integral` gives that of precision over a step's true positives, from the weights before it
/// and in it.
fn over_recall(curve: &Curve, integral: impl Fn(Sides<f64>, Sides<f64>) -> f64) -> f64 {
    /// A side that is lighter by more bits than this makes no difference.
    const MAX_BITS: i32 = 400;
    let apart = curve.weight_scales.positive.exponent - curve.weight_scales.negative.exponent;
    let exchange = ldexp(1.0, apart.clamp(-MAX_BITS, MAX_BITS));
    let real = |whole: Sides<i64>| Sides {
        positive: whole.positive as f64,
        negative: whole.negative as f64 * exchange,
    };
    let (mut before, mut sum) = (Sides::default(), 0.0);
    Simd::best().inline(
        #[inline(always)]
        || {
            for step in curve.steps() {
                if step.positive > 0 {
                    sum += integral(real(before), real(step));
                }
                before.positive += step.positive;
                before.negative += step.negative;
            }
        },
    );
    (sum / curve.totals.positive as f64).clamp(0.0, 1.0)
}
