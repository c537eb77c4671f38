//! Converts derived features to and from their messages.

use std::sync::Arc;

use boskage_data::Zone;
use boskage_runtime::{Result, bail, error};

use super::convert::read_enum;
use super::messages::{self, Derivation};
use crate::{DerivedFeature, InputColumn, Term, TermKind, TextScore, Transform, Vocabulary};

/// The scores of one column share a vocabulary, which is written once.
pub(super) fn write_transform(
    transform: &Transform,
) -> (Vec<messages::DerivedFeature>, Vec<messages::Vocabulary>) {
    let mut vocabularies = Vec::new();
    let features = transform.derived.iter().map(|feature| messages::DerivedFeature {
        kind: Some(write_feature(feature, &mut vocabularies)),
    });
    (features.collect(), vocabularies.into_iter().map(write_vocabulary).collect())
}

fn write_feature<'f>(
    feature: &'f DerivedFeature,
    vocabularies: &mut Vec<&'f Vocabulary>,
) -> Derivation {
    let column = feature.sources()[0].0 as u32;
    match feature {
        &DerivedFeature::Arithmetic(operator, [_, right]) => {
            let operator = messages::Operator::from(operator).into();
            Derivation::Arithmetic(messages::Arithmetic {
                operator,
                left: column,
                right: right.0 as u32,
            })
        }
        DerivedFeature::Calendar(part, _, zone) => {
            let part = messages::CalendarPart::from(*part).into();
            let zone = zone.as_ref().map(|zone| zone.name().to_owned());
            Derivation::Calendar(messages::Calendar { part, column, zone })
        }
        DerivedFeature::WordCount(_) => Derivation::WordCount(column),
        DerivedFeature::Term(_, Term { kind, text }) => {
            let kind = messages::TermKind::from(*kind).into();
            Derivation::Term(messages::Term { column, kind, text: text.to_string() })
        }
        DerivedFeature::Score(_, TextScore { target, weights, vocabulary }) => {
            let known = vocabularies.iter().position(|&known| *known == **vocabulary);
            let vocabulary = known.unwrap_or_else(|| {
                vocabularies.push(vocabulary);
                vocabularies.len() - 1
            }) as u32;
            let (weights, target) = (weights.to_vec(), target.clone());
            Derivation::Score(messages::Score { column, vocabulary, weights, target })
        }
    }
}

fn write_vocabulary(Vocabulary { terms, idfs }: &Vocabulary) -> messages::Vocabulary {
    let [words, pairs, ngrams] = TermKind::ALL.map(|kind| {
        terms.iter().filter(|term| term.kind == kind).map(|term| term.text.to_string()).collect()
    });
    messages::Vocabulary { words, pairs, ngrams, idfs: idfs.clone() }
}

pub(super) fn read_transform(
    features: Vec<messages::DerivedFeature>,
    vocabularies: Vec<messages::Vocabulary>,
) -> Result<Transform> {
    let vocabularies = Vec::from_iter(vocabularies.into_iter().map(read_vocabulary));
    let features = features.into_iter().map(|feature| read_feature(feature.kind, &vocabularies));
    Ok(Transform { derived: features.collect::<Result<_>>()? })
}

fn read_feature(
    derivation: Option<Derivation>,
    vocabularies: &[Arc<Vocabulary>],
) -> Result<DerivedFeature> {
    let input = |column: u32| InputColumn(column as usize);
    Ok(match derivation {
        Some(Derivation::Arithmetic(messages::Arithmetic { operator, left, right })) => {
            let operator: messages::Operator = read_enum(operator, "operator")?;
            DerivedFeature::Arithmetic(operator.into(), [left, right].map(input))
        }
        Some(Derivation::Calendar(messages::Calendar { part, column, zone })) => {
            let part: messages::CalendarPart = read_enum(part, "part of a date")?;
            let zone = zone.as_deref().map(Zone::named).transpose()?;
            DerivedFeature::Calendar(part.into(), input(column), zone)
        }
        Some(Derivation::WordCount(column)) => DerivedFeature::WordCount(input(column)),
        Some(Derivation::Term(messages::Term { column, kind, text })) => {
            let kind: messages::TermKind = read_enum(kind, "kind of term")?;
            DerivedFeature::Term(input(column), Term { kind: kind.into(), text: text.into() })
        }
        Some(Derivation::Score(messages::Score { column, vocabulary, weights, target })) => {
            let vocabulary = vocabularies.get(vocabulary as usize).cloned();
            let vocabulary =
                vocabulary.ok_or_else(|| error!(ModelFile, "it lacks a vocabulary"))?;
            let score = TextScore { target, weights: weights.into(), vocabulary };
            DerivedFeature::Score(input(column), score)
        }
        None => bail!(ModelFile, "a derived feature is of an unknown kind; upgrade Boskage"),
    })
}

fn read_vocabulary(message: messages::Vocabulary) -> Arc<Vocabulary> {
    let messages::Vocabulary { words, pairs, ngrams, idfs } = message;
    let by_kind = TermKind::ALL.into_iter().zip([words, pairs, ngrams]);
    let terms = by_kind.flat_map(|(kind, texts)| {
        texts.into_iter().map(move |text| Term { kind, text: text.into() })
    });
    Arc::new(Vocabulary { terms: terms.collect(), idfs })
}
