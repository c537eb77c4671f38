//! Fits a text's linear scores, and computes them for the training rows without showing any row its own
//! label.
//!
//! A score that was fitted to a row is far better on it than on new rows, and trees would trust it too
//! much. So each training row gets the score of a model that left out its fold, as in stacking (Wolpert
//! 1992). Every other row, then and later, gets that of the mean of those models.

use std::sync::Arc;

use boskage_data::Column;
use boskage_model::{DerivedFeature, TextScore};
use boskage_runtime::{Result, chunk_ranges};

use super::ridge::{self, Example, FOLDS, PerFold};
use super::text_sample::gather;
use super::{Corpus, Shard, Target};

/// The scores, and their values for the shard's rows. The shard's weights are those of the fit, and rows
/// with equal `draws` are left out together.
pub(crate) fn cross_fit(
    corpus: &Corpus,
    targets: &[Target<'_>],
    draws: &[u64],
    shard: Shard<'_>,
) -> Result<Vec<(DerivedFeature, Column<'static>)>> {
    let weight_of = |row: usize| shard.weights.map_or(1.0, |weights| weights[row]);
    let fold_of = |row: usize| (draws[row] % FOLDS as u64) as usize;
    let describe = |row| {
        let labels = Vec::from_iter(targets.iter().map(|target| (target.label_of)(row)));
        (weight_of(row), fold_of(row), labels)
    };
    let sample = gather(&corpus.sampled_rows, describe, shard)?.into_iter();
    let sample = sample.zip(corpus.terms_of_sample()).filter(|((weight, ..), _)| *weight > 0.0);
    let sample = Vec::from_iter(sample);
    let mean_weight =
        sample.iter().map(|((weight, ..), _)| weight).sum::<f64>() / sample.len() as f64;
    let examples = Vec::from_iter(sample.iter().map(|&((weight, fold, _), terms)| {
        /// A weight that `f32` rounds to 0 would be an infinite penalty.
        const MIN_WEIGHT: f32 = 1e-20;
        Example { terms, fold, weight: ((weight / mean_weight) as f32).max(MIN_WEIGHT) }
    }));

    let idfs = &corpus.vocabulary.idfs;
    let fitted = shard.thread_pool.try_map(0..targets.len(), |target| {
        let labels = Vec::from_iter(sample.iter().map(|((.., labels), _)| labels[target]));
        ridge::cross_fit(&examples, &centred_ranks(&labels, &examples), idfs, shard.thread_pool)
    })?;

    const ROWS_PER_TASK: usize = 1 << 11;
    let mut scores = Vec::new();
    for (target, by_fold) in targets.iter().zip(fitted) {
        let mean = |weights: &PerFold| weights.iter().sum::<f32>() / FOLDS as f32;
        let weights: Arc<[f32]> = by_fold.iter().map(mean).collect();
        let score = |row| match (corpus.terms_of_row(row), fold_of(row)) {
            (terms, fold) if weight_of(row) > 0.0 => {
                TextScore::of_terms(terms, idfs, |term| by_fold[term][fold])
            }
            (terms, _) => TextScore::of_terms(terms, idfs, |term| weights[term]),
        };
        let tasks = chunk_ranges(0..draws.len(), ROWS_PER_TASK);
        let values = shard.thread_pool.map(tasks, |rows| Vec::from_iter(rows.map(score)))?.concat();
        let vocabulary = Arc::clone(&corpus.vocabulary);
        let score = TextScore { target: target.name.clone(), weights, vocabulary };
        scores.push((DerivedFeature::Score(corpus.column, score), values.into()));
    }
    Ok(scores)
}

/// Each label's rank as a fraction, less the weighted mean of those. Ranks suit every objective and
/// unit, and an outlier cannot dominate them. Trees turn the score back into the labels' unit.
fn centred_ranks(labels: &[f64], examples: &[Example<'_>]) -> Vec<f32> {
    let mut order = Vec::from_iter(0..labels.len());
    order.sort_by(|&a, &b| labels[a].total_cmp(&labels[b]));
    let (mut ranks, mut below) = (vec![0.0; labels.len()], 0.0);
    for ties in order.chunk_by(|&a, &b| labels[a] == labels[b]) {
        let middle = (below + ties.len() as f64 / 2.0) / labels.len() as f64;
        ties.iter().for_each(|&index| ranks[index] = middle);
        below += ties.len() as f64;
    }
    let weighted =
        ranks.iter().zip(examples).map(|(rank, example)| rank * f64::from(example.weight));
    let mean = weighted.sum::<f64>() / labels.len() as f64;
    ranks.into_iter().map(|rank| (rank - mean) as f32).collect()
}
