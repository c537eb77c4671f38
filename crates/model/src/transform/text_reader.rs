//! Computes all the features of one column of text, from one pass over each text.

use std::collections::BTreeSet;

use boskage_data::Categories;
use boskage_runtime::{Result, ThreadPool};

use super::{DerivedFeature, InputColumn, TermIndex, TextScore, Tokenizer};

pub(super) struct TextReader {
    pub column: InputColumn,
    /// The terms of all the features, in increasing order.
    index: TermIndex,
    /// For each term, the features that say whether a text has it. A blend may have several.
    flags_by_term: Vec<Vec<u32>>,
    /// The other features, each with its position in the transform.
    pub measures: Vec<(usize, Measure)>,
}

pub(super) enum Measure {
    WordCount,
    /// A number for each term of the index. Both are 0 for one that the score does not have.
    Score {
        idfs: Vec<f32>,
        weights: Vec<f32>,
    },
}

/// The features of one text.
#[derive(Clone, Default)]
pub(super) struct TextValues {
    /// The positions in the transform of the terms that it has.
    pub flags: Vec<u32>,
    /// One for each of the reader's measures.
    pub measures: Vec<f64>,
}

#[derive(Clone, Default)]
pub(super) struct Scratch {
    tokenizer: Tokenizer,
    ids: Vec<u32>,
}

impl TextReader {
    /// A reader for those of the `features` that are derived from this `column`.
    pub(super) fn new(column: InputColumn, features: &[DerivedFeature]) -> Self {
        let own = features.iter().enumerate().filter(|(_, feature)| feature.sources() == [column]);
        let terms = BTreeSet::from_iter(own.clone().flat_map(|(_, feature)| match feature {
            DerivedFeature::Term(_, term) => std::slice::from_ref(term),
            DerivedFeature::Score(_, score) => &score.vocabulary.terms,
            _ => &[],
        }));
        let index = TermIndex::new(terms.iter().copied());
        let (mut flags_by_term, mut measures) = (vec![Vec::new(); terms.len()], Vec::new());
        for (position, feature) in own {
            match feature {
                DerivedFeature::Term(_, term) => {
                    flags_by_term[index.id_of(term) as usize].push(position as u32);
                }
                DerivedFeature::Score(_, TextScore { vocabulary, weights: own_weights, .. }) => {
                    let (mut idfs, mut weights) = (vec![0.0; terms.len()], vec![0.0; terms.len()]);
                    for (own_id, term) in vocabulary.terms.iter().enumerate() {
                        let id = index.id_of(term) as usize;
                        (idfs[id], weights[id]) = (vocabulary.idfs[own_id], own_weights[own_id]);
                    }
                    measures.push((position, Measure::Score { idfs, weights }));
                }
                _ => measures.push((position, Measure::WordCount)),
            }
        }
        Self { column, index, flags_by_term, measures }
    }

    pub(super) fn read(&self, text: &str, scratch: &mut Scratch) -> TextValues {
        let Scratch { tokenizer, ids } = scratch;
        let words = self.index.find(text, tokenizer, ids);
        let flags = ids.iter().flat_map(|&id| &self.flags_by_term[id as usize]);
        let measures = self.measures.iter().map(|(_, measure)| match measure {
            Measure::WordCount => words as f64,
            Measure::Score { idfs, weights } => TextScore::of_terms(ids, idfs, |id| weights[id]),
        });
        TextValues { flags: flags.copied().collect(), measures: measures.collect() }
    }

    /// The values of each distinct text of a column.
    pub(super) fn read_all(
        &self,
        texts: &Categories,
        thread_pool: &ThreadPool,
    ) -> Result<Vec<TextValues>> {
        const TEXTS_PER_TASK: usize = 256;
        let by_task = thread_pool.map(texts.levels().chunks(TEXTS_PER_TASK), |levels| {
            let mut scratch = Scratch::default();
            Vec::from_iter(levels.iter().map(|level| self.read(&level.to_text(), &mut scratch)))
        })?;
        Ok(by_task.into_iter().flatten().collect())
    }
}
