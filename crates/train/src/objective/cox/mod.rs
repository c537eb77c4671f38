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

mod subjects;

use std::ops::Range;
use std::sync::Mutex;

use boskage_math::{ExactSum, Kernel, Lanes, Real, Simd, exp, ln};
use boskage_model::Link;
use boskage_runtime::{Result, chunk_ranges, ensure};
use serde::{Deserialize, Serialize};

pub use self::subjects::{Subjects, ln_weight};
use super::spec::{Labels, Outputs};
use super::{ForestSupport, GradientSource, ObjectiveSpec, TaskKind};
use crate::fixed_point::Weight;
use crate::params::MetricKind;
use crate::sort::Shard;
use crate::sort::weight_scale::WeightScale;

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

/// A task's subjects stay in the cache through its several passes.
const SUBJECTS_PER_TASK: usize = 1 << 13;

/// The risk sets of one shard's rows. They are numbered from the latest event time back, so each set
/// contains all those before it.
pub struct RiskSets {
    pub subjects: Subjects,
    /// `d(t)` for each set, over all shards.
    pub event_weights: Vec<f64>,
    /// Turns a shifted risk, which is at most 1, into an integer.
    pub risk_scale: WeightScale,
    /// The weight of all events, over all shards.
    total_event_weight: ExactSum,
    /// The buffers are kept between rounds, because fresh memory costs as much as the work on it.
    buffers: Mutex<Buffers>,
}

/// Where a row is among the subjects and the sets.
#[derive(Clone, Copy)]
struct Place {
    /// `u32::MAX` if the row is in no set.
    subject: u32,
    set: u32,
    is_event: bool,
}

/// What is computed from one round's margins.
#[derive(Default)]
struct Buffers {
    /// For each row of the shard. They are found once, so that derivatives can be written in order.
    places: Vec<Place>,
    /// In increasing order, both of sets and of shifts.
    shifts: Vec<Shift>,
    /// For each subject, one copy's risk divided by `exp(shift)` of its set.
    risks: Vec<f64>,
    /// For each set, the sum of the `risks` of the subjects who join it, as an integer.
    joining_risks: Vec<i64>,
    /// For each set, `S(t) / exp(shift)`.
    totals: Vec<f64>,
    /// For each set.
    hazards: Vec<Hazard<f64>>,
}

/// The logarithm of the highest risk in `first_set`, and in the later sets until the next shift. It is
/// rounded up to an integer, so that there are few.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Shift {
    first_set: u32,
    value: f64,
}

/// Two sums over a risk set and all the sets that contain it, under its shift.
#[derive(Clone, Copy, Default)]
pub struct Hazard<R> {
    /// `Σ d(t) / S(t)`, which is Breslow's estimate of the cumulative baseline hazard.
    pub cumulative: R,
    /// `Σ d(t) / S(t)²`.
    pub curvature: R,
}

impl<R: Real> Hazard<R> {
    /// What one set adds to the sums.
    #[inline(always)]
    pub fn of_set(event_weight: R, total_risk: R) -> Self {
        let inverse = R::from(1.0) / total_risk;
        Self { cumulative: event_weight * inverse, curvature: event_weight * inverse * inverse }
    }

    /// The gradient and hessian of a row that joins the set. The `risk` and `weight` are of one copy.
    #[inline(always)]
    pub fn derivatives(self, risk: R, weight: R, is_event: R) -> (R, R) {
        let exp_margin = risk / weight;
        let hessian = exp_margin * (self.cumulative - risk * self.curvature);
        (exp_margin * self.cumulative - is_event, hessian.clamp_min(MIN_HESSIAN))
    }
}

/// The loss of an event, given the shift and the shifted total risk of its set.
#[inline(always)]
pub fn event_loss<R: Real>(margin: R, shift: R, total_risk: R) -> R {
    shift - margin + ln(total_risk)
}

impl RiskSets {
    /// Only the order of the `times` matters. A row is an event if its upper bound equals its time, and
    /// is censored if that is infinite.
    pub fn new(times: &[f64], upper_bounds: &[f64], shard: Shard) -> Result<Self> {
        let (subjects, set_count) = Subjects::new(times, upper_bounds, shard)?;
        let (event_weights, total_event_weight) = subjects.sum_event_weights(set_count, shard)?;
        let highest_risk = |subject: usize| Weight {
            multiplicity: subjects.multiplicities[subject].into(),
            unit: 1.0,
        };
        let risk_scale = WeightScale::for_weights(subjects.rows.len(), highest_risk, shard)?;
        Ok(Self {
            subjects,
            event_weights,
            risk_scale,
            total_event_weight,
            buffers: Mutex::default(),
        })
    }

    /// Fills in the gradient and hessian of one copy of each row, before its weight is applied.
    pub fn derivatives(
        &self,
        margins: &[f64],
        shard: Shard,
        gradients: &mut [f64],
        hessians: &mut [f64],
    ) -> Result<()> {
        let buffers = &mut *self.buffers.lock().unwrap();
        self.find_shifts(margins, shard, buffers)?;
        self.sum_risks(shard, buffers)?;
        let Buffers { places, shifts, risks, totals, hazards, .. } = buffers;
        if places.is_empty() {
            let Subjects { rows, sets, are_events, .. } = &self.subjects;
            places.resize(margins.len(), Place { subject: u32::MAX, set: 0, is_event: false });
            for (subject, ((&row, &set), &is_event)) in
                (0..).zip(rows.iter().zip(sets).zip(are_events))
            {
                places[row as usize] = Place { subject, set, is_event };
            }
        }

        hazards.resize(totals.len(), Hazard::default());
        let mut sums = Hazard::<f64>::default();
        for (sets, ratio) in runs(shifts, totals.len()).rev() {
            let inputs = totals[sets.clone()].iter().zip(&self.event_weights[sets.clone()]);
            for (hazard, (&total, &event_weight)) in hazards[sets].iter_mut().zip(inputs).rev() {
                let own = Hazard::of_set(event_weight, total);
                sums.cumulative += own.cumulative;
                sums.curvature += own.curvature;
                *hazard = sums;
            }
            sums.cumulative *= ratio;
            sums.curvature *= ratio * ratio;
        }

        let (places, risks, hazards, simd) = (&places[..], &risks[..], &hazards[..], Simd::best());
        let outputs =
            gradients.chunks_mut(SUBJECTS_PER_TASK).zip(hessians.chunks_mut(SUBJECTS_PER_TASK));
        let chunks = chunk_ranges(0..margins.len(), SUBJECTS_PER_TASK).zip(outputs);
        shard.thread_pool.map(chunks, |(rows, (gradients, hessians))| {
            let outputs = gradients.iter_mut().zip(hessians);
            simd.inline(
                #[inline(always)]
                || {
                    for (row, (gradient, hessian)) in rows.zip(outputs) {
                        let Place { subject, set, is_event } = places[row];
                        (*gradient, *hessian) = match risks.get(subject as usize) {
                            Some(&risk) => hazards[set as usize].derivatives(
                                risk,
                                shard.weight(row).unit,
                                is_event.into(),
                            ),
                            None => (0.0, 0.0),
                        };
                    }
                },
            );
        })?;
        Ok(())
    }

    /// The metric `cox_nll`.
    pub(crate) fn negative_log_likelihood(&self, margins: &[f64], shard: Shard) -> Result<f64> {
        let buffers = &mut *self.buffers.lock().unwrap();
        self.find_shifts(margins, shard, buffers)?;
        self.sum_risks(shard, buffers)?;
        let Buffers { shifts, totals, .. } = buffers;

        let Subjects { rows, sets, are_events, .. } = &self.subjects;
        let by_chunk = shard.fold_chunks(
            rows.len(),
            #[inline(always)]
            |losses: &mut ExactSum, subject| {
                if are_events[subject] {
                    let (row, set) = (rows[subject] as usize, sets[subject]);
                    let shift = shifts[shifts.partition_point(|shift| shift.first_set <= set) - 1];
                    let loss = event_loss(margins[row], shift.value, totals[set as usize]);
                    let weight = shard.weight(row);
                    losses.add(weight.unit * loss, weight.multiplicity as u8);
                }
                Ok(())
            },
        )?;
        self.mean_loss(&shard.total(&by_chunk)?)
    }

    /// The weighted sum of all the events' [losses](event_loss), divided by their weight.
    pub fn mean_loss(&self, losses: &ExactSum) -> Result<f64> {
        let mean = losses.ratio(&self.total_event_weight);
        ensure!(mean.is_finite(), Data, "the likelihood has overflowed; lower learning_rate");
        Ok(mean)
    }

    fn subject_chunks(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        chunk_ranges(0..self.subjects.rows.len(), SUBJECTS_PER_TASK)
    }

    /// Fills in the `shifts`, and leaves the logarithm of each subject's risk in `risks`.
    fn find_shifts(&self, margins: &[f64], shard: Shard, buffers: &mut Buffers) -> Result<()> {
        let (Buffers { shifts, risks, .. }, Subjects { rows, sets, ln_weights, .. }) =
            (buffers, &self.subjects);
        risks.resize(rows.len(), 0.0);
        let chunks = self.subject_chunks().zip(risks.chunks_mut(SUBJECTS_PER_TASK));
        // Each chunk lists the subjects that raise its running maximum. There are few, so shards can
        // exchange them in place of a maximum for every set.
        let by_chunk = shard.thread_pool.try_map(chunks, |(subjects, ln_risks)| {
            let inputs = rows[subjects.clone()].iter().zip(&ln_weights[subjects.clone()]);
            for (ln_risk, (&row, ln_weight)) in ln_risks.iter_mut().zip(inputs) {
                *ln_risk = margins[row as usize] + ln_weight;
            }
            let (mut records, mut value) = (Vec::new(), f64::MIN);
            for (subject, &ln_risk) in subjects.zip(&*ln_risks) {
                if !(f64::MIN..=value).contains(&ln_risk) || records.is_empty() {
                    let row = rows[subject] as usize;
                    ensure!(
                        ln_risk.is_finite(),
                        Row(row),
                        "the margin has overflowed; lower learning_rate"
                    );
                    // Adding 0 turns -0 into 0.
                    value = ln_risk.ceil() + 0.0;
                    records.push(Shift { first_set: sets[subject], value });
                }
            }
            Ok(records)
        })?;
        *shifts = shard.context.collective.share(by_chunk.concat())?.concat();
        shifts.sort_unstable_by(|a, b| {
            a.first_set.cmp(&b.first_set).then(b.value.total_cmp(&a.value))
        });
        shifts.dedup_by(|later, kept| later.value <= kept.value);
        Ok(())
    }

    /// Follows [`find_shifts`](Self::find_shifts), and fills in the `risks` and the `totals`.
    fn sum_risks(&self, shard: Shard, buffers: &mut Buffers) -> Result<()> {
        let Buffers { shifts, risks, joining_risks, totals, .. } = buffers;
        let set_count = self.event_weights.len();
        joining_risks.resize(set_count, 0);
        // A chunk's first set may have begun in an earlier chunk, so its sum is added afterwards. The chunk
        // owns the sets after that one, up to the next chunk's first.
        let mut unowned = &mut joining_risks[..];
        let mut chunks = Vec::new();
        let subject_chunks =
            Vec::from_iter(self.subject_chunks().zip(risks.chunks_mut(SUBJECTS_PER_TASK)));
        for (subjects, risks) in subject_chunks.into_iter().rev() {
            let first_set = self.subjects.sets[subjects.start] as usize;
            chunks.push((
                subjects,
                risks,
                unowned.split_off_mut(first_set + 1..).unwrap_or_default(),
            ));
        }
        unowned.fill(0);
        let first_sums = shard.thread_pool.map(chunks, |(subjects, risks, owned_sums)| {
            self.sum_risks_of_chunk(subjects, shifts, risks, owned_sums)
        })?;
        first_sums.into_iter().for_each(|(set, sum)| joining_risks[set] += sum);
        shard.context.collective.all_reduce_sum(joining_risks)?;

        totals.resize(set_count, 0.0);
        let mut sum = 0.0;
        for (sets, ratio) in runs(shifts, set_count) {
            sum *= ratio;
            for (total, &joining) in totals[sets.clone()].iter_mut().zip(&joining_risks[sets]) {
                sum += self.risk_scale.dequantize(joining);
                *total = sum;
            }
        }
        Ok(())
    }

    /// Turns the logarithms in `risks` into shifted risks, and sums those by set. Returns the first set
    /// with its sum, and writes those of the following sets to `later_sums`.
    fn sum_risks_of_chunk(
        &self,
        subjects: Range<usize>,
        shifts: &[Shift],
        risks: &mut [f64],
        later_sums: &mut [i64],
    ) -> (usize, i64) {
        let sets = &self.subjects.sets[subjects.clone()];
        let mut unshifted = &mut risks[..];
        // From the last subject back, each shift takes those who join its sets.
        let reached = shifts.partition_point(|shift| shift.first_set <= sets[sets.len() - 1]);
        for shift in shifts[..reached].iter().rev() {
            let start = sets[..unshifted.len()].partition_point(|&set| set < shift.first_set);
            let ln_risks = unshifted.split_off_mut(start..).unwrap_or_default();
            ln_risks.iter_mut().for_each(|ln_risk| *ln_risk -= shift.value);
            if unshifted.is_empty() {
                break;
            }
        }
        Simd::best().run(Exponentiate(risks));

        let multiplicities = &self.subjects.multiplicities[subjects];
        let mut quantized = risks.iter().zip(multiplicities).map(|(&risk, &copies)| {
            self.risk_scale.quantize(Weight { unit: risk, ..Weight::ONE }) * i64::from(copies)
        });
        let (in_first_set, later_sets) = sets.split_at(sets.partition_point(|&set| set == sets[0]));
        let first_sum = quantized.by_ref().take(in_first_set.len()).sum();
        later_sums.fill(0);
        // Each set's sum so far is stored again and again, which is faster than loading it.
        let (mut previous_set, mut sum) = (sets[0], 0);
        for (&set, risk) in later_sets.iter().zip(quantized) {
            sum = risk + (sum & -i64::from(set == previous_set));
            later_sums[(set - sets[0] - 1) as usize] = sum;
            previous_set = set;
        }
        (sets[0] as usize, first_sum)
    }
}

/// The sets that share each shift, and the factor that takes a risk from the previous shift to theirs.
fn runs(
    shifts: &[Shift],
    set_count: usize,
) -> impl DoubleEndedIterator<Item = (Range<usize>, f64)> {
    shifts.iter().enumerate().map(move |(index, shift)| {
        let end = shifts.get(index + 1).map_or(set_count, |next| next.first_set as usize);
        (shift.first_set as usize..end, exp(shifts[index.saturating_sub(1)].value - shift.value))
    })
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
