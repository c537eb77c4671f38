//! Cox's partial likelihood, with Breslow's treatment of ties.
//!
//! The risk set of an event time holds the rows that last until it. Its risks are summed as
//! integers, relative to its own greatest one, so margins may lie any distance apart.

use std::sync::Mutex;

use boskage_math::{ExactSum, Kernel, Lanes, Real, Simd, exp, ln};
use boskage_model::Link;
use boskage_runtime::{Result, ensure};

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

/// Bounds the step of a leaf whose rows are all but certain to fail next, and do not.
const MIN_HESSIAN: f64 = 1e-16;

/// A row that is in some risk set.
#[derive(Clone, Copy)]
struct Subject {
    /// The logarithm of its weight's unit, which multiplies its risk.
    log_unit: f64,
    row: u32,
    /// The last risk set that it is in.
    set: u32,
    multiplicity: u8,
    fails: bool,
}

pub(crate) struct RiskSets {
    /// From the last to leave to the first.
    subjects: Vec<Subject>,
    /// Each row's place among the subjects, or one beyond them.
    places: Vec<u32>,
    /// The weight of the events at each time, over all shards.
    failures: Vec<f64>,
    /// For risks of at most 1.
    weight_scale: WeightScale,
    /// Kept between rounds, because fresh memory costs as much as the work on it.
    risks: Mutex<Risks>,
}

/// The risks under some margins.
#[derive(Default)]
struct Risks {
    /// Each subject's, relative to its set's peak.
    own: Vec<f64>,
    /// For each set: the logarithm of its greatest risk, rounded up so that few peaks differ.
    peaks: Vec<f64>,
    /// For each set: the risk of the subjects for whom it is the last.
    leaving: Vec<i64>,
    /// For each set, relative to its peak.
    totals: Vec<f64>,
    /// The sums, up to each set, of failures over its total and over the square of that.
    hazards: Vec<(f64, f64)>,
    /// For each subject.
    derivatives: Vec<(f64, f64)>,
}

impl RiskSets {
    /// `times` may be any rising function of time. A row is an event if its upper bound equals its
    /// time, and censored if that is infinite.
    pub(crate) fn new(times: &[f64], uppers: &[f64], shard: Shard) -> Result<Self> {
        let fails = |row: usize| shard.has_weight(row) && uppers[row] == times[row];
        let parts = shard.fold_chunks(times.len(), |entries: &mut Vec<_>, row| {
            if shard.has_weight(row) {
                ensure!(
                    times[row] < f64::INFINITY && (fails(row) || uppers[row] == f64::INFINITY),
                    Row("label", row),
                    "cox needs the time of an event, or a time with no upper \
                     bound; for other censoring, use the objective aft"
                );
                entries.push(Entry::of_index(times[row], row));
            }
            Ok(())
        })?;
        let by_time = sort_in_bands(parts, shard.thread_pool)?.concat();
        let events = ties(&by_time).filter_map(|tie| tie.iter().find(|it| fails(it.index())));
        let events = shard.context.collective.share(Vec::from_iter(events.copied()))?;
        let mut event_times = sort_in_bands(events, shard.thread_pool)?.concat();
        event_times.dedup_by_key(|event| event.key);
        ensure!(
            !event_times.is_empty(),
            Data,
            "every row is censored, but cox needs at least one event of positive weight"
        );

        let (mut subjects, mut places) = (Vec::new(), vec![u32::MAX; times.len()]);
        let mut sets = event_times.iter().enumerate().rev().peekable();
        for entry in by_time.iter().rev() {
            while sets.next_if(|(_, event)| event.key > entry.key).is_some() {}
            let Some(&(set, _)) = sets.peek() else { break };
            let (row, weight) = (entry.index(), shard.weight(entry.index()));
            places[row] = subjects.len() as u32;
            subjects.push(Subject {
                log_unit: ln(weight.unit.clamp(1e-307, 1e307)),
                row: row as u32,
                set: set as u32,
                multiplicity: weight.multiplicity as u8,
                fails: fails(row),
            });
        }
        let failures = failures(&subjects, event_times.len(), shard)?;
        let weight_scale =
            WeightScale::for_weights(subjects.len(), |at| subjects[at].weigh(1.0), shard)?;
        Ok(Self { subjects, places, failures, weight_scale, risks: Mutex::default() })
    }

    /// Those of one copy of each row, before its weight is applied.
    pub(crate) fn derivatives(
        &self,
        margins: &[f64],
        shard: Shard,
        gradients: &mut [f64],
        hessians: &mut [f64],
    ) -> Result<()> {
        let risks = &mut *self.risks.lock().unwrap();
        self.assess(margins, shard, risks)?;
        let Risks { own, peaks, totals, hazards, derivatives, .. } = risks;
        let (mut hazard, mut curvature) = (0.0, 0.0);
        hazards.clear();
        hazards.extend(totals.iter().zip(&self.failures).enumerate().map(
            |(set, (total, failures))| {
                let (fall, share) = (fall(peaks, set), 1.0 / total);
                hazard = hazard * fall + failures * share;
                curvature = curvature * (fall * fall) + failures * share * share;
                (hazard, curvature)
            },
        ));
        derivatives.resize(own.len(), (0.0, 0.0));
        let spans = self.spans().zip(own.chunks(ROWS_PER_TASK));
        shard.thread_pool.map(
            spans.zip(derivatives.chunks_mut(ROWS_PER_TASK)),
            |((subjects, risks), out)| {
                for ((subject, risk), out) in subjects.iter().zip(risks).zip(out) {
                    let (hazard, curvature) = hazards[subject.set as usize];
                    let unweighted = risk / shard.weight(subject.row as usize).unit;
                    let hessian = (unweighted * (hazard - risk * curvature)).clamp_min(MIN_HESSIAN);
                    *out = (unweighted * hazard - f64::from(subject.fails), hessian);
                }
            },
        )?;
        shard.scatter(derivatives, &self.places, gradients, hessians)
    }

    /// For each unit of the events' weight.
    pub(crate) fn negative_log_likelihood(&self, margins: &[f64], shard: Shard) -> Result<f64> {
        let risks = &mut *self.risks.lock().unwrap();
        self.assess(margins, shard, risks)?;
        let Risks { peaks, totals, .. } = risks;
        let parts = shard.fold_chunks(
            self.subjects.len(),
            #[inline(always)]
            |[terms, weights]: &mut [ExactSum; 2], index| {
                let Subject { row, set, multiplicity, fails, .. } = self.subjects[index];
                if fails {
                    let (row, set) = (row as usize, set as usize);
                    let unit = shard.weight(row).unit;
                    terms.add(unit * (peaks[set] - margins[row] + ln(totals[set])), multiplicity);
                    weights.add(unit, multiplicity);
                }
                Ok(())
            },
        )?;
        let mut sums = ExactSum::merge_all(2, &Vec::from_iter(parts.into_iter().map(Vec::from)));
        shard.context.collective.sum_exactly(&mut sums)?;
        let mean = sums[0].ratio(&sums[1]);
        ensure!(mean.is_finite(), Data, "the likelihood has overflowed; lower learning_rate");
        Ok(mean)
    }

    fn spans(&self) -> impl Iterator<Item = &[Subject]> {
        self.subjects.chunks(ROWS_PER_TASK)
    }

    /// Finds the subjects' own risks, and the sets' peaks and totals.
    fn assess(&self, margins: &[f64], shard: Shard, risks: &mut Risks) -> Result<()> {
        let Risks { own, peaks, leaving, totals, .. } = risks;
        let (sets, simd) = (self.failures.len(), Simd::best());
        own.resize(self.subjects.len(), 0.0);
        let spans = self.spans().zip(own.chunks_mut(ROWS_PER_TASK));
        let records = shard.thread_pool.try_map(spans, |(subjects, logarithms)| {
            for (logarithm, subject) in logarithms.iter_mut().zip(subjects) {
                *logarithm = margins[subject.row as usize] + subject.log_unit;
            }
            records(subjects, logarithms)
        })?;
        let mut records = shard.context.collective.share(records.concat())?.concat();
        records.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
        peaks.clear();
        for (set, peak) in records {
            peaks.resize(peaks.len().max(set as usize + 1), peak);
        }

        let spans = self.spans().zip(own.chunks_mut(ROWS_PER_TASK));
        let parts = shard.thread_pool.map(spans, |(subjects, risks)| {
            risks.iter_mut().zip(subjects).for_each(|(risk, it)| *risk -= peaks[it.set as usize]);
            simd.run(Exponentiate(risks));
            let first = subjects[subjects.len() - 1].set;
            let mut sums = vec![0; (subjects[0].set - first + 1) as usize];
            for (subject, &risk) in subjects.iter().zip(&*risks) {
                sums[(subject.set - first) as usize] +=
                    self.weight_scale.quantize(subject.weigh(risk));
            }
            (first as usize, sums)
        })?;
        leaving.clear();
        leaving.resize(sets, 0);
        for (first, sums) in parts {
            leaving[first..].iter_mut().zip(sums).for_each(|(sum, more)| *sum += more);
        }
        shard.context.collective.all_reduce_sum(leaving)?;

        totals.resize(sets, 0.0);
        let mut later = 0.0;
        for set in (0..sets).rev() {
            totals[set] = later + self.weight_scale.dequantize(leaving[set]);
            later = totals[set] * fall(peaks, set);
        }
        Ok(())
    }
}

impl Subject {
    #[inline(always)]
    fn weigh(&self, unit: f64) -> Weight<f64> {
        Weight { multiplicity: self.multiplicity.into(), unit }
    }
}

/// The weight of the events in each of the `sets`.
fn failures(subjects: &[Subject], sets: usize, shard: Shard) -> Result<Vec<f64>> {
    let events = Vec::from_iter(subjects.iter().filter(|subject| subject.fails));
    let weight = |event: &Subject| shard.weight(event.row as usize);
    let weight_scale =
        WeightScale::for_weights(events.len(), |index| weight(events[index]), shard)?;
    let mut sums = vec![0; sets];
    events
        .iter()
        .for_each(|event| sums[event.set as usize] += weight_scale.quantize(weight(event)));
    shard.context.collective.all_reduce_sum(&mut sums)?;
    Ok(sums.into_iter().map(|sum| weight_scale.dequantize(sum)).collect())
}

/// The sets at which the peak of these subjects rises, each with its new height.
fn records(subjects: &[Subject], logarithms: &[f64]) -> Result<Vec<(u32, f64)>> {
    let (mut records, mut peak) = (Vec::new(), f64::NEG_INFINITY);
    for (Subject { row, set, .. }, logarithm) in subjects.iter().zip(logarithms) {
        ensure!(
            logarithm.is_finite(),
            Row(*row as usize),
            "the margin has overflowed; lower learning_rate"
        );
        if *logarithm > peak {
            peak = logarithm.ceil() + 0.0;
            records.push((*set, peak));
        }
    }
    Ok(records)
}

/// A set's peak risk over that of the set before it.
#[inline(always)]
fn fall(peaks: &[f64], set: usize) -> f64 {
    let fall = peaks[set] - peaks[set.saturating_sub(1)];
    if fall == 0.0 { 1.0 } else { exp(fall) }
}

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
