//! The derivatives of the losses that are not a formula of one row.
//!
//! They stay on the device, except under a custom loss for arrays on the host, under position bias, and under
//! Cox's loss on a cluster, whose shards exchange a sum for every event time.

pub(super) mod cox;
pub(super) mod custom;
pub(super) mod lambdamart;
pub(super) mod xendcg;

use boskage_math::RandomKey;
use boskage_runtime::Result;
use boskage_train::Problem;
use boskage_train::objective::PrecomputedLoss;
use boskage_train::objective::precomputed::Source;
use boskage_train::objective::ranking::{Algorithm, Ranking};

use self::cox::Cox;
use self::custom::CustomLoss;
use self::lambdamart::LambdaMart;
use self::xendcg::XeNdcg;
use super::gradients::Gradients;
use crate::device_data::margins::Margins;
use crate::driver::{Stream, transfer};
use crate::repr::Ptr;

pub(super) enum Precomputed<'a> {
    LambdaMart(Box<LambdaMart>),
    XeNdcg(Box<XeNdcg>),
    Cox(Box<Cox>),
    Custom(CustomLoss<'a>),
    /// With a buffer for the derivatives.
    OnHost(Box<PrecomputedLoss<'a>>, Vec<f64>),
}

impl<'a> Precomputed<'a> {
    /// `None` if there is nothing to precompute. It will write to [`Gradients::precomputed`].
    pub(super) fn new(
        stream: &Stream,
        problem: &Problem<'a>,
        gradients: &Gradients,
    ) -> Result<Option<Self>> {
        let Some(loss) = problem.precomputed_loss()? else { return Ok(None) };
        let (targets, derivatives) = (&gradients.targets, gradients.precomputed());
        Ok(Some(match (&loss.source, &problem.objective.gpu_loss) {
            (Source::Ranking(ranking), _) if !loss.has_position_bias() => {
                Self::ranking(stream, ranking, targets.rows(), derivatives)?
            }
            (Source::Cox(risk_sets), _) if problem.context.collective().size() == 1 => Self::Cox(
                Cox::new(stream, risk_sets, targets.rows(), targets.weights(), derivatives)?.into(),
            ),
            (Source::Custom(_), Some(function)) => Self::Custom(CustomLoss::new(stream, function)?),
            _ => Self::OnHost(loss.into(), Vec::new()),
        }))
    }

    fn ranking(
        stream: &Stream,
        ranking: &Ranking,
        rows: usize,
        derivatives: Ptr<f64>,
    ) -> Result<Self> {
        Ok(match &ranking.algorithm {
            Algorithm::LambdaMart(pairs) => {
                Self::LambdaMart(LambdaMart::new(stream, ranking, pairs, rows, derivatives)?.into())
            }
            Algorithm::XeNdcg { row_numbers } => {
                Self::XeNdcg(XeNdcg::new(stream, ranking, row_numbers, derivatives)?.into())
            }
        })
    }

    /// Queues the work, and waits for the stream only if the host has a part in it. `key` is this round's.
    pub(super) fn compute(
        &mut self,
        stream: &Stream,
        problem: &Problem<'_>,
        margins: Margins,
        gradients: &Gradients,
        key: RandomKey,
    ) -> Result<()> {
        let (thread_pool, derivatives) = (&problem.context.thread_pool, gradients.precomputed());
        match self {
            Self::LambdaMart(loss) => loss.compute_gradients(stream, margins.values),
            Self::XeNdcg(loss) => loss.compute_gradients(stream, margins.values, key),
            Self::Cox(loss) => loss.compute_gradients(stream, margins.values),
            Self::Custom(loss) => loss.compute_gradients(
                stream,
                &gradients.targets,
                margins,
                derivatives,
                thread_pool,
            ),
            Self::OnHost(loss, on_host) => {
                let download =
                    |all: &mut [f64]| transfer::download(stream, thread_pool, margins.values, all);
                loss.compute(key, download, on_host)?;
                transfer::upload(
                    stream.gpu(),
                    thread_pool,
                    derivatives.cast(),
                    bytemuck::cast_slice(on_host),
                )
            }
        }
    }
}

#[cfg(test)]
mod gpu {
    use boskage_collective::ShardContext;
    use boskage_runtime::ThreadPool;
    use boskage_train::Queries;
    use boskage_train::objective::cox::RiskSets;
    use boskage_train::objective::ranking::{RankLoss, RankSettings};
    use boskage_train::sort::Shard;

    use super::*;
    use crate::driver::{Buffer, Gpu};

    const ROWS: usize = 12_000;

    fn draws(label: u64) -> impl Iterator<Item = u64> {
        (0..ROWS as u64).map(move |row| RandomKey::new(label).draw(row))
    }

    /// From all equal to far apart, with ties.
    fn all_margins() -> [Vec<f64>; 4] {
        [0.0, 1e-3, 1.0, 1e300]
            .map(|spread| draws(3).map(|draw| ((draw % 3001) as f64 - 1500.0) * spread).collect())
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn queries_of_any_length_get_the_bits_of_the_host() -> Result<()> {
        let (stream, key) =
            (&Stream::new(&Gpu::open(boskage_train::GpuId::cuda(0))?)?, RandomKey::new(0));
        // The queries have from thousands of rows down to one.
        let ids = Vec::from_iter(draws(0).map(|draw| (draw >> 8) as u32 % (1 << (draw % 12))));
        let labels = Vec::from_iter(draws(1).map(|draw| (draw % 9).saturating_sub(4) as f64));
        let weights = Vec::from_iter(draws(2).map(|draw| (draw % 10) as f64));
        let (context, thread_pool) = (&ShardContext::single_process(ROWS), &ThreadPool::new(4));
        let shard = Shard { weights: Some(&weights), context, thread_pool };
        let pairwise = [RankLoss::Ndcg, RankLoss::Map, RankLoss::Pairwise];
        let choices = [(32, true), (0, true), (3, false), (70, true)];
        let cases = pairwise.into_iter().flat_map(|loss| choices.map(|choice| (loss, choice)));
        for (loss, (top, normalize)) in cases.chain([(RankLoss::XeNdcg, choices[0])]) {
            let settings = RankSettings {
                loss,
                top,
                normalize,
                normalize_scores: top != 70,
                ..Default::default()
            };
            let ranking = Ranking::new(settings, &Queries::new(&ids), &labels, shard)?;
            let derivatives = Buffer::from_slice(stream, &vec![f64::NAN; 2 * ROWS])?;
            let on_device = Precomputed::ranking(stream, &ranking, ROWS, derivatives.ptr())?;
            for margins in all_margins() {
                let uploaded = Buffer::from_slice(stream, &margins)?;
                match &on_device {
                    Precomputed::LambdaMart(loss) => {
                        loss.compute_gradients(stream, uploaded.ptr())?
                    }
                    Precomputed::XeNdcg(loss) => {
                        loss.compute_gradients(stream, uploaded.ptr(), key)?
                    }
                    _ => unreachable!("it is a ranking loss"),
                }
                let mut expected = vec![0.0; 2 * ROWS];
                let (gradients, hessians) = expected.split_at_mut(ROWS);
                ranking.derivatives(&margins, key, shard, gradients, hessians)?;
                assert!(
                    stream.read(derivatives.ptr(), 2 * ROWS)? == expected,
                    "{settings:?}, {:e}",
                    margins[0]
                );
            }
        }
        Ok(())
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn many_risk_sets_get_the_bits_of_the_host() -> Result<()> {
        let stream = &Stream::new(&Gpu::open(boskage_train::GpuId::cuda(0))?)?;
        let times = Vec::from_iter(draws(0).map(|draw| (draw % 40_000).min(36_000) as f64));
        let upper_bound =
            |(draw, &time): (u64, &f64)| if draw % 3 == 0 { f64::INFINITY } else { time };
        let upper_bounds = Vec::from_iter(draws(1).zip(&times).map(upper_bound));
        let weights = Vec::from_iter(draws(2).map(|draw| (draw % 10) as f64 * 0.7));
        let (context, thread_pool) = (&ShardContext::single_process(ROWS), &ThreadPool::new(4));
        for weights in [None, Some(&weights[..])] {
            let shard = Shard { weights, context, thread_pool };
            let risk_sets = RiskSets::new(&times, &upper_bounds, shard)?;
            let weights = Buffer::from_slice(stream, weights.unwrap_or_default())?;
            let derivatives = Buffer::new(stream.gpu(), 2 * ROWS)?;
            let cox = Cox::new(stream, &risk_sets, ROWS, weights.ptr(), derivatives.ptr())?;
            let with_trend = times.iter().map(|time| time * -1e-3).collect();
            for margins in all_margins().into_iter().chain([with_trend]) {
                let uploaded = Buffer::from_slice(stream, &margins)?;
                cox.compute_gradients(stream, uploaded.ptr())?;
                let mut expected = vec![0.0; 2 * ROWS];
                let (gradients, hessians) = expected.split_at_mut(ROWS);
                risk_sets.derivatives(&margins, shard, gradients, hessians)?;
                assert!(stream.read(derivatives.ptr(), 2 * ROWS)? == expected, "{:e}", margins[0]);
            }
        }
        Ok(())
    }
}
