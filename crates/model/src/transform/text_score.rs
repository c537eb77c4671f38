//! A linear model over the terms of a text, whose result is a feature.
//!
//! Trees add up the evidence of many weak words badly, since each split reads one. A linear model does
//! it well, and the trees then combine its score with the other columns.

use std::sync::Arc;

use super::Term;

/// The terms that a score reads.
#[derive(Debug, PartialEq)]
pub struct Vocabulary {
    /// In increasing order.
    pub terms: Vec<Term>,
    /// Each term's inverse document frequency, which is higher for rarer ones (Spärck Jones 1972).
    pub idfs: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TextScore {
    /// The class or the target that it predicts, if the model has several.
    pub target: Option<String>,
    /// One for each term.
    pub weights: Arc<[f32]>,
    pub vocabulary: Arc<Vocabulary>,
}

impl TextScore {
    /// The score of a text that has the terms with these `ids`, which are in increasing order. The text
    /// is the vector of their `idfs`, scaled to a length of 1.
    #[inline]
    pub fn of_terms(ids: &[u32], idfs: &[f32], weight_of: impl Fn(usize) -> f32) -> f64 {
        let (mut sum, mut squares) = (0.0, 0.0);
        for &id in ids {
            let idf = f64::from(idfs[id as usize]);
            sum += idf * f64::from(weight_of(id as usize));
            squares += idf * idf;
        }
        if squares > 0.0 { sum / squares.sqrt() } else { 0.0 }
    }

    pub(super) fn is_valid(&self) -> bool {
        let Vocabulary { terms, idfs } = &*self.vocabulary;
        terms.is_sorted_by(|a, b| a < b)
            && [idfs.len(), self.weights.len()] == [terms.len(); 2]
            && idfs.iter().chain(&*self.weights).all(|number| number.is_finite())
    }
}
