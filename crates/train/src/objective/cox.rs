//! The negative log partial likelihood of the proportional hazards model (Cox 1972), with Breslow's
//! treatment of tied times (Breslow 1974).
//!
//! A row's *risk* is `weight × exp(margin)`. The *risk set* of an event time `t` holds the rows that last
//! until then. With `S(t)` the sum of their risks, and `d(t)` the weight of the events at `t`:
//!
//! ```text
//! loss     = Σ over events of weight × (ln S(t) - margin)
//! gradient = exp(margin) × Σ d(t) / S(t)  -  (1 if the row is an event)
//! hessian  = exp(margin) × (Σ d(t) / S(t)  -  risk × Σ d(t) / S(t)²)
//! ```
//!
//! The derivatives are for each unit of a row's weight, and their sums run over the risk sets that hold
//! the row.
//!
//! Risk sets span all shards, and risks are summed as integers, so sharding changes no bit. Each set has
//! its own *shift*, as in the log-sum-exp trick, so margins may lie any distance apart.

use std::sync::Mutex;

use boskage_math::{ExactSum, Kernel, Lanes, Real, Simd, exp, ln};
use boskage_model::Link;
use boskage_runtime::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::spec::{Labels, Outputs};
use super::{ForestSupport, GradientSource, ObjectiveSpec, TaskKind};
use crate::fixed_point::Weight;
use crate::params::MetricKind;
use crate::sort::bucket_sort::{Entry, sort_in_bands, ties};
use crate::sort::weight_scale::WeightScale;
use crate::sort::{ROWS_PER_TASK, Shard};

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Survival,
    labels: Labels::Times(check_times),
    outputs: Outputs::One,
    gradients: GradientSource::Cox,
    link: Link::Exp,
    model_link: None,
    metrics: &[MetricKind::CoxNll, MetricKind::Concordance],
    forest: ForestSupport::None,
};

fn check_times(row: usize, lower: f64, upper: f64) -> Result<()> {
    ensure!(
        upper == lower || upper == f64::INFINITY,
        Row("label", row),
        "the time is between {lower:?} and {upper:?}, but cox needs it exact \
         or without an upper bound; aft takes any bounds"
    );
    Ok(())
}

/// A floor on hessians. It bounds the step of a leaf whose rows the model is certain will fail next.
const MIN_HESSIAN: f64 = 1e-16;

/// The risk sets of one shard's rows. They are numbered from the earliest event time on, so each set
/// contains all the later ones.
pub(crate) struct RiskSets {
    /// From the latest time to the earliest.
    subjects: Vec<Subject>,
    /// For each row of the shard, its index among the subjects, or `u32::MAX` if it is in no set.
    index_by_row: Vec<u32>,
    /// `d(t)` for each set, over all shards.
    event_weights: Vec<f64>,
    /// Turns a shifted risk, which is at most 1, into an integer.
    risk_scale: WeightScale,
    /// The buffers are kept between rounds, because fresh memory costs as much as the work on it.
    buffers: Mutex<Buffers>,
}

/// A row that is in at least one risk set. It stands for `multiplicity` copies; see [`Weight`].
#[derive(Clone, Copy)]
struct Subject {
    /// The logarithm of one copy's weight.
    ln_weight: f64,
    row: u32,
    /// The last risk set that holds it.
    last_set: u32,
    multiplicity: u8,
    is_event: bool,
}

/// What is computed from one round's margins.
#[derive(Default)]
struct Buffers {
    /// For each set, the logarithm of its highest risk. It is rounded up to an integer, so that most
    /// neighbouring sets have the same shift.
    shifts: Vec<f64>,
    /// For each subject, one copy's risk divided by `exp(shift)` of its last set.
    risks: Vec<f64>,
    /// For each set, the sum of the `risks` of the subjects whose last set it is, as an integer.
    leaving_risks: Vec<i64>,
    /// For each set, `S(t) / exp(shift)`.
    totals: Vec<f64>,
    /// For each set, `Σ d(t) / S(t)` and `Σ d(t) / S(t)²` up to it, under its shift. The first is
    /// Breslow's estimate of the cumulative baseline hazard.
    cumulative: Vec<(f64, f64)>,
    /// For each subject.
    derivatives: Vec<(f64, f64)>,
}

/// Says that `last_set`, and so every set before it, has at least this shift.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct ShiftBound {
    last_set: u32,
    shift: f64,
}

impl RiskSets {
    /// Only the order of the `times` matters. A row is an event if its upper bound equals its time, and
    /// is censored if that is infinite.
    pub(crate) fn new(times: &[f64], upper_bounds: &[f64], shard: Shard) -> Result<Self> {
        let is_event = |row: usize| upper_bounds[row] == times[row];
        let chunks = shard.fold_chunks(times.len(), |entries: &mut Vec<_>, row| {
            if shard.has_weight(row) {
                let is_censored = upper_bounds[row] == f64::INFINITY;
                ensure!(
                    times[row] < f64::INFINITY && (is_event(row) || is_censored),
                    Row("label", row),
                    "cox needs the time of an event, or a time with no upper \
                     bound; for other censoring, use the objective aft"
                );
                entries.push(Entry::of_index(times[row], row));
            }
            Ok(())
        })?;
        let by_time = sort_in_bands(chunks, shard.thread_pool)?.concat();
        let event_times = distinct_event_times(&by_time, is_event, shard)?;

        let mut subjects = Vec::new();
        let mut index_by_row = vec![u32::MAX; times.len()];
        let mut sets = event_times.iter().enumerate().rev().peekable();
        for entry in by_time.iter().rev() {
            while sets.next_if(|&(_, &event_time)| event_time > entry.key).is_some() {}
            // A row that is censored before the first event is in no set.
            let Some(&(last_set, _)) = sets.peek() else { break };
            let row = entry.index();
            let weight = shard.weight(row);
            index_by_row[row] = subjects.len() as u32;
            subjects.push(Subject {
                ln_weight: ln(weight.unit.clamp(1e-307, 1e307)),
                row: row as u32,
                last_set: last_set as u32,
                multiplicity: weight.multiplicity as u8,
                is_event: is_event(row),
            });
        }
        let event_weights = event_weights(&subjects, event_times.len(), shard)?;
        let highest_risk = |index: usize| subjects[index].copies_of(1.0);
        let risk_scale = WeightScale::for_weights(subjects.len(), highest_risk, shard)?;
        Ok(Self { subjects, index_by_row, event_weights, risk_scale, buffers: Mutex::default() })
    }

    /// Fills in the gradient and hessian of one copy of each row, before its weight is applied.
    pub(crate) fn derivatives(
        &self,
        margins: &[f64],
        shard: Shard,
        gradients: &mut [f64],
        hessians: &mut [f64],
    ) -> Result<()> {
        let buffers = &mut *self.buffers.lock().unwrap();
        self.find_shifts(margins, shard, buffers)?;
        self.sum_risks(shard, buffers)?;
        let Buffers { shifts, risks, totals, cumulative, derivatives, .. } = buffers;

        let (mut hazard, mut curvature) = (0.0, 0.0);
        cumulative.clear();
        cumulative.extend(totals.iter().zip(&self.event_weights).enumerate().map(
            |(set, (total, events))| {
                let (ratio, inverse_total) = (shift_ratio(shifts, set), 1.0 / total);
                hazard = hazard * ratio + events * inverse_total;
                curvature = curvature * (ratio * ratio) + events * inverse_total * inverse_total;
                (hazard, curvature)
            },
        ));

        derivatives.resize(risks.len(), (0.0, 0.0));
        let chunks = self.subject_chunks().zip(risks.chunks(ROWS_PER_TASK));
        let chunks = chunks.zip(derivatives.chunks_mut(ROWS_PER_TASK));
        shard.thread_pool.map(chunks, |((subjects, risks), derivatives)| {
            for ((subject, risk), derivatives) in subjects.iter().zip(risks).zip(derivatives) {
                let (hazard, curvature) = cumulative[subject.last_set as usize];
                let exp_margin = risk / shard.weight(subject.row as usize).unit;
                let gradient = exp_margin * hazard - f64::from(subject.is_event);
                let hessian = exp_margin * (hazard - risk * curvature);
                *derivatives = (gradient, hessian.clamp_min(MIN_HESSIAN));
            }
        })?;
        shard.scatter(derivatives, &self.index_by_row, gradients, hessians)
    }

    /// The loss divided by the weight of all events, which is the metric `cox_nll`.
    pub(crate) fn negative_log_likelihood(&self, margins: &[f64], shard: Shard) -> Result<f64> {
        let buffers = &mut *self.buffers.lock().unwrap();
        self.find_shifts(margins, shard, buffers)?;
        self.sum_risks(shard, buffers)?;
        let Buffers { shifts, totals, .. } = buffers;

        let chunks = shard.fold_chunks(
            self.subjects.len(),
            #[inline(always)]
            |[losses, weights]: &mut [ExactSum; 2], index| {
                let Subject { row, last_set, multiplicity, is_event, .. } = self.subjects[index];
                if is_event {
                    let (row, set) = (row as usize, last_set as usize);
                    let weight = shard.weight(row).unit;
                    losses
                        .add(weight * (shifts[set] - margins[row] + ln(totals[set])), multiplicity);
                    weights.add(weight, multiplicity);
                }
                Ok(())
            },
        )?;
        let mut sums = ExactSum::merge_all(2, &Vec::from_iter(chunks.into_iter().map(Vec::from)));
        shard.context.collective.sum_exactly(&mut sums)?;
        let mean = sums[0].ratio(&sums[1]);
        ensure!(mean.is_finite(), Data, "the likelihood has overflowed; lower learning_rate");
        Ok(mean)
    }

    fn subject_chunks(&self) -> impl Iterator<Item = &[Subject]> {
        self.subjects.chunks(ROWS_PER_TASK)
    }

    /// Fills in the `shifts`, and leaves the logarithm of each subject's risk in `risks`.
    fn find_shifts(&self, margins: &[f64], shard: Shard, buffers: &mut Buffers) -> Result<()> {
        let Buffers { shifts, risks, .. } = buffers;
        risks.resize(self.subjects.len(), 0.0);
        let chunks = self.subject_chunks().zip(risks.chunks_mut(ROWS_PER_TASK));
        let bounds = shard.thread_pool.try_map(chunks, |(subjects, ln_risks)| {
            for (ln_risk, subject) in ln_risks.iter_mut().zip(subjects) {
                *ln_risk = margins[subject.row as usize] + subject.ln_weight;
            }
            shift_bounds(subjects, ln_risks)
        })?;
        let mut bounds = shard.context.collective.share(bounds.concat())?.concat();

        // From the highest bound down, each decides the sets that no higher one has reached.
        bounds.sort_unstable_by(|a, b| b.shift.total_cmp(&a.shift));
        shifts.clear();
        for ShiftBound { last_set, shift } in bounds {
            shifts.resize(shifts.len().max(last_set as usize + 1), shift);
        }
        Ok(())
    }

    /// Follows [`find_shifts`](Self::find_shifts), and fills in the `risks` and the `totals`.
    fn sum_risks(&self, shard: Shard, buffers: &mut Buffers) -> Result<()> {
        let Buffers { shifts, risks, leaving_risks, totals, .. } = buffers;
        let (sets, simd) = (self.event_weights.len(), Simd::best());
        let chunks = self.subject_chunks().zip(risks.chunks_mut(ROWS_PER_TASK));
        let sums_by_chunk = shard.thread_pool.map(chunks, |(subjects, risks)| {
            for (ln_risk, subject) in risks.iter_mut().zip(subjects) {
                *ln_risk -= shifts[subject.last_set as usize];
            }
            simd.run(Exponentiate(risks));
            let first_set = subjects[subjects.len() - 1].last_set;
            let mut sums = vec![0; (subjects[0].last_set - first_set + 1) as usize];
            for (subject, &risk) in subjects.iter().zip(&*risks) {
                sums[(subject.last_set - first_set) as usize] +=
                    self.risk_scale.quantize(subject.copies_of(risk));
            }
            (first_set as usize, sums)
        })?;
        leaving_risks.clear();
        leaving_risks.resize(sets, 0);
        for (first_set, sums) in sums_by_chunk {
            leaving_risks[first_set..].iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        }
        shard.context.collective.all_reduce_sum(leaving_risks)?;

        // A set holds those who leave after it, and everyone in the next set.
        totals.resize(sets, 0.0);
        let mut next_total = 0.0;
        for set in (0..sets).rev() {
            totals[set] = next_total + self.risk_scale.dequantize(leaving_risks[set]);
            next_total = totals[set] * shift_ratio(shifts, set);
        }
        Ok(())
    }
}

impl Subject {
    #[inline(always)]
    fn copies_of(&self, risk: f64) -> Weight<f64> {
        Weight { multiplicity: self.multiplicity.into(), unit: risk }
    }
}

/// The times at which any shard has an event, in increasing order.
fn distinct_event_times(
    by_time: &[Entry],
    is_event: impl Fn(usize) -> bool,
    shard: Shard,
) -> Result<Vec<f64>> {
    let own = ties(by_time).filter_map(|tie| tie.iter().find(|entry| is_event(entry.index())));
    let all = shard.context.collective.share(Vec::from_iter(own.copied()))?;
    let sorted = sort_in_bands(all, shard.thread_pool)?;
    let mut times = Vec::from_iter(sorted.iter().flatten().map(|entry| entry.key));
    times.dedup();
    ensure!(
        !times.is_empty(),
        Data,
        "every row is censored, but cox needs at least one event of positive weight"
    );
    Ok(times)
}

/// The weight of the events at the time of each of the `sets`, over all shards.
fn event_weights(subjects: &[Subject], sets: usize, shard: Shard) -> Result<Vec<f64>> {
    let events = Vec::from_iter(subjects.iter().filter(|subject| subject.is_event));
    let weight = |event: &Subject| shard.weight(event.row as usize);
    let scale = WeightScale::for_weights(events.len(), |index| weight(events[index]), shard)?;
    let mut sums = vec![0; sets];
    for event in events {
        sums[event.last_set as usize] += scale.quantize(weight(event));
    }
    shard.context.collective.all_reduce_sum(&mut sums)?;
    Ok(sums.into_iter().map(|sum| scale.dequantize(sum)).collect())
}

/// A bound for each of these subjects that raises the running maximum. There are few, so shards can
/// exchange them in place of a maximum for every set.
fn shift_bounds(subjects: &[Subject], ln_risks: &[f64]) -> Result<Vec<ShiftBound>> {
    let mut bounds = Vec::new();
    let mut shift = f64::NEG_INFINITY;
    for (&Subject { row, last_set, .. }, &ln_risk) in subjects.iter().zip(ln_risks) {
        ensure!(
            ln_risk.is_finite(),
            Row(row as usize),
            "the margin has overflowed; lower learning_rate"
        );
        if ln_risk > shift {
            // Adding 0 turns -0 into 0.
            shift = ln_risk.ceil() + 0.0;
            bounds.push(ShiftBound { last_set, shift });
        }
    }
    Ok(bounds)
}

/// `exp(shift of this set - shift of the one before)`, which is at most 1.
#[inline(always)]
fn shift_ratio(shifts: &[f64], set: usize) -> f64 {
    let difference = shifts[set] - shifts[set.saturating_sub(1)];
    if difference == 0.0 { 1.0 } else { exp(difference) }
}

/// Replaces each value by its `exp`.
struct Exponentiate<'a>(&'a mut [f64]);

impl Kernel for Exponentiate<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let mut vectors = self.0.chunks_exact_mut(V::WIDTH);
        for vector in &mut vectors {
            exp(V::load(vector)).store(vector);
        }
        for value in vectors.into_remainder() {
            *value = exp(*value);
        }
    }
}
