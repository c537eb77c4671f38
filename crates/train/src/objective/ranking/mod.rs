//! The ranking losses: which rows take part, and how the queries are shared among threads.

mod lambdamart;
pub mod pair;
pub(crate) mod relevance;
pub(super) mod specs;
mod xendcg;

use std::sync::Mutex;

use boskage_math::{RandomKey, Simd};
use boskage_runtime::{PerThread, Result, ensure};

use self::lambdamart::ComputeGradients;
pub use self::lambdamart::Pairs;
use self::pair::LambdaWeight;
pub(crate) use self::relevance::MAX_EXPONENTIAL_RELEVANCE;
pub use self::relevance::RelevanceGain;
use self::relevance::make_relevance;
use crate::dataset::Queries;
use crate::params::Settings;
use crate::sort::Shard;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RankLoss {
    /// LambdaRank for NDCG.
    Ndcg,
    /// LambdaRank for average precision. Any positive grade is relevant.
    Map,
    /// RankNet: all pairs of different grades have the same stake.
    Pairwise,
    /// A cross entropy over each whole query. It has no pairs to limit or normalize.
    CrossEntropyNdcg,
}

#[derive(Clone, Copy, Debug)]
pub struct RankSettings {
    pub loss: RankLoss,
    pub gain: RelevanceGain,
    /// A pair counts if one of it ranks among this many; 0 stands for all. Of rows with equal
    /// margins, the earlier ranks higher.
    pub top: usize,
    /// Whether to favour pairs with close margins, and to damp queries with large gradients.
    pub normalize: bool,
}

impl Default for RankSettings {
    fn default() -> Self {
        Self { loss: RankLoss::Ndcg, gain: RelevanceGain::Exponential, top: 32, normalize: true }
    }
}

impl RelevanceGain {
    pub(crate) fn of(settings: &Settings) -> Self {
        if settings.ndcg_exp_gain { Self::Exponential } else { Self::Linear }
    }
}

impl RankSettings {
    pub(crate) fn new(loss: RankLoss, settings: &Settings) -> Self {
        let (top, normalize) = (settings.rank_top, settings.rank_normalization);
        Self { loss, gain: RelevanceGain::of(settings), top, normalize }
    }

    fn lambda_weight(self) -> Option<LambdaWeight> {
        match self.loss {
            RankLoss::Ndcg => Some(LambdaWeight::Ndcg),
            RankLoss::Map => Some(LambdaWeight::Map),
            RankLoss::Pairwise => Some(LambdaWeight::Uniform),
            RankLoss::CrossEntropyNdcg => None,
        }
    }

    /// Turns one query's grades into what the loss compares.
    fn make_gains(self, grades: &mut [f64]) {
        match self.loss {
            RankLoss::Ndcg | RankLoss::CrossEntropyNdcg => self.gain.apply(grades),
            RankLoss::Map => make_relevance(grades),
            RankLoss::Pairwise => {}
        }
    }
}

pub struct Ranking {
    /// The rows that have weight, in the queries that can have derivatives.
    queries: Queries,
    /// For each of those rows.
    gains: Vec<f64>,
    /// For each of them too. Kept between rounds, because fresh memory is slow to touch.
    derivatives: Mutex<Vec<(f64, f64)>>,
    /// Each row's place among them, or one beyond them.
    places: Vec<u32>,
    form: Form,
    pub(crate) simd: Simd,
}

enum Form {
    Pairwise(Pairs),
    /// With each row's number in the whole table.
    Listwise(Vec<u64>),
}

#[derive(Default)]
struct Scratch {
    margins: Vec<f64>,
    targets: Vec<f64>,
    pairwise: lambdamart::Scratch,
    listwise: Vec<f64>,
}

impl Ranking {
    pub fn new(
        settings: RankSettings,
        queries: &Queries,
        labels: &[f64],
        shard: Shard,
    ) -> Result<Self> {
        let RankSettings { top, normalize, .. } = settings;
        let mut form = match settings.lambda_weight() {
            Some(lambda_weight) => {
                Form::Pairwise(Pairs::new(lambda_weight, top, normalize, queries.longest()))
            }
            None => Form::Listwise(shard.context.row_numbers.of(0..labels.len()).collect()),
        };
        let (mut kept, mut gains, mut graded) = (Queries::new(&[]), Vec::new(), 0);
        for query in 0..queries.len() {
            let mut rows = queries.rows(query).to_vec();
            rows.retain(|&row| shard.has_weight(row as usize));
            let mut own = Vec::from_iter(rows.iter().map(|&row| labels[row as usize]));
            settings.make_gains(&mut own);
            let is_graded = own.iter().any(|&gain| gain != own[0]);
            graded += u64::from(is_graded);
            match &mut form {
                Form::Pairwise(pairs) if is_graded => pairs.push(&mut own),
                Form::Listwise(_) if rows.len() > 1 => {}
                _ => continue,
            }
            kept.push(&rows);
            gains.append(&mut own);
        }
        ensure!(
            shard.context.collective.total(graded)? > 0,
            Data,
            "no query has rows of different relevance, so there is no order to learn; give the \
             rows that compete the same group"
        );
        let mut places = vec![u32::MAX; labels.len()];
        (0..).zip(&kept.rows).for_each(|(place, &row)| places[row as usize] = place);
        Ok(Self {
            queries: kept,
            gains,
            derivatives: Mutex::default(),
            places,
            form,
            simd: Simd::best(),
        })
    }

    /// All that a device needs to sum the pairs itself: their settings, the queries that have any,
    /// and the gains of those queries' rows. `None` if the loss has no pairs.
    pub fn pairs(&self) -> Option<(&Pairs, &Queries, &[f64])> {
        let Form::Pairwise(pairs) = &self.form else { return None };
        Some((pairs, &self.queries, &self.gains))
    }

    /// Those of each row, before its weight is applied. `key` is the round's own.
    pub fn derivatives(
        &self,
        margins: &[f64],
        key: RandomKey,
        shard: Shard,
        gradients: &mut [f64],
        hessians: &mut [f64],
    ) -> Result<()> {
        let mut derivatives = self.derivatives.lock().unwrap();
        derivatives.resize(self.gains.len(), (0.0, 0.0));
        let mut rest = &mut derivatives[..];
        let batches = self.queries.batches().map(|batch| {
            let part = rest.split_off_mut(..self.queries.span(batch.clone()).len());
            (batch, part.unwrap_or_default())
        });
        let scratch = PerThread::<Scratch>::new(shard.thread_pool);
        shard.thread_pool.try_map(batches, |(mut batch, mut rest)| {
            let scratch = &mut *scratch.local();
            batch.try_for_each(|query| {
                let rows = self.queries.rows(query);
                scratch.margins.clear();
                scratch.margins.extend(rows.iter().map(|&row| margins[row as usize]));
                let derivatives = rest.split_off_mut(..rows.len()).unwrap_or_default();
                self.compute_gradients(query, key, shard, scratch, derivatives)
            })
        })?;
        shard.scatter(&derivatives, &self.places, gradients, hessians)
    }

    fn compute_gradients(
        &self,
        query: usize,
        key: RandomKey,
        Shard { thread_pool, .. }: Shard,
        Scratch { margins, targets, pairwise, listwise }: &mut Scratch,
        derivatives: &mut [(f64, f64)],
    ) -> Result<()> {
        let gains = &self.gains[self.queries.span(query..query + 1)];
        match &self.form {
            Form::Pairwise(pairs) => self.simd.run(ComputeGradients {
                pairs,
                query,
                margins,
                gains,
                derivatives,
                scratch: pairwise,
                thread_pool,
            }),
            Form::Listwise(numbers) => {
                let noise = |row: u32| 1.0 - key.fraction(numbers[row as usize]);
                let rows = self.queries.rows(query);
                targets.clear();
                targets.extend(gains.iter().zip(rows).map(|(gain, &row)| gain + noise(row)));
                self.simd.inline(
                    #[inline(always)]
                    || xendcg::compute_gradients(margins, targets, derivatives, listwise),
                );
                Ok(())
            }
        }
    }
}
