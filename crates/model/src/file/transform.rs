//! Converts derived features to and from their messages.

use std::sync::Arc;

use boskage_data::Zone;
use boskage_runtime::{Result, bail, error};

use super::convert::read_enum;
use super::messages::{self, Derivation};
use super::values::{read_levels, write_levels};
use crate::{
    Combination, DerivedFeature, InputColumn, Statistic, StatisticKind, Term, TermKind, TextScore,
    Transform, Vocabulary,
};

/// The parts of a model's message that hold its transform.
pub(super) struct TransformMessages {
    pub features: Vec<messages::DerivedFeature>,
    pub vocabularies: Vec<messages::Vocabulary>,
    pub combinations: Vec<messages::Combination>,
}

/// What several features may share, and so is written once.
#[derive(Default)]
struct Shared {
    vocabularies: Vec<Arc<Vocabulary>>,
    combinations: Vec<Arc<Combination>>,
}

/// The position of `item` in the `list`, which gets it if it is new.
fn position_in<T: PartialEq>(list: &mut Vec<Arc<T>>, item: &Arc<T>) -> u32 {
    let known = list.iter().position(|known| known == item);
    known.unwrap_or_else(|| {
        list.push(Arc::clone(item));
        list.len() - 1
    }) as u32
}

pub(super) fn write_transform(transform: &Transform) -> TransformMessages {
    let mut shared = Shared::default();
    let write =
        |feature| messages::DerivedFeature { kind: Some(write_feature(feature, &mut shared)) };
    TransformMessages {
        features: transform.derived.iter().map(write).collect(),
        vocabularies: shared.vocabularies.iter().map(|shared| write_vocabulary(shared)).collect(),
        combinations: shared.combinations.iter().map(|shared| write_combination(shared)).collect(),
    }
}

fn write_feature(feature: &DerivedFeature, shared: &mut Shared) -> Derivation {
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
        DerivedFeature::Rank(..) => unreachable!("no model keeps a rank"),
        DerivedFeature::WordCount(_) => Derivation::WordCount(column),
        DerivedFeature::Term(_, Term { kind, text }) => {
            let kind = messages::TermKind::from(*kind).into();
            Derivation::Term(messages::Term { column, kind, text: text.to_string() })
        }
        DerivedFeature::Score(_, TextScore { target, weights, vocabulary }) => {
            let vocabulary = position_in(&mut shared.vocabularies, vocabulary);
            let (weights, target) = (weights.to_vec(), target.clone());
            Derivation::Score(messages::Score { column, vocabulary, weights, target })
        }
        DerivedFeature::Statistic(Statistic { combination, kind, values }) => {
            Derivation::Statistic(messages::Statistic {
                combination: position_in(&mut shared.combinations, combination),
                is_count: *kind == StatisticKind::Count,
                target: if let StatisticKind::Mean(target) = kind { target.clone() } else { None },
                values: values.to_vec(),
            })
        }
    }
}

fn write_combination(
    Combination { columns, categories, keys }: &Combination,
) -> messages::Combination {
    messages::Combination {
        columns: columns.iter().map(|column| column.0 as u32).collect(),
        categories: categories
            .iter()
            .map(|own| messages::List { values: write_levels(own) })
            .collect(),
        keys: keys.clone(),
    }
}

fn write_vocabulary(Vocabulary { terms, idfs }: &Vocabulary) -> messages::Vocabulary {
    let [words, pairs, ngrams] = TermKind::ALL.map(|kind| {
        terms.iter().filter(|term| term.kind == kind).map(|term| term.text.to_string()).collect()
    });
    messages::Vocabulary { words, pairs, ngrams, idfs: idfs.clone() }
}

pub(super) fn read_transform(messages: TransformMessages) -> Result<Transform> {
    let shared = Shared {
        vocabularies: messages.vocabularies.into_iter().map(read_vocabulary).collect(),
        combinations: messages
            .combinations
            .into_iter()
            .map(read_combination)
            .collect::<Result<_>>()?,
    };
    let features = messages.features.into_iter().map(|feature| read_feature(feature.kind, &shared));
    Ok(Transform { derived: features.collect::<Result<_>>()? })
}

fn read_feature(derivation: Option<Derivation>, shared: &Shared) -> Result<DerivedFeature> {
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
            let vocabulary = shared.vocabularies.get(vocabulary as usize).cloned();
            let vocabulary =
                vocabulary.ok_or_else(|| error!(ModelFile, "it lacks a vocabulary"))?;
            let score = TextScore { target, weights: weights.into(), vocabulary };
            DerivedFeature::Score(input(column), score)
        }
        Some(Derivation::Statistic(messages::Statistic {
            combination,
            is_count,
            target,
            values,
        })) => {
            let combination = shared.combinations.get(combination as usize).cloned();
            DerivedFeature::Statistic(Statistic {
                combination: combination
                    .ok_or_else(|| error!(ModelFile, "it lacks a combination"))?,
                kind: if is_count { StatisticKind::Count } else { StatisticKind::Mean(target) },
                values: values.into(),
            })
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

fn read_combination(message: messages::Combination) -> Result<Arc<Combination>> {
    let messages::Combination { columns, categories, keys } = message;
    Ok(Arc::new(Combination {
        columns: columns.into_iter().map(|column| InputColumn(column as usize)).collect(),
        categories: categories
            .into_iter()
            .map(|own| read_levels(own.values))
            .collect::<Result<_>>()?,
        keys,
    }))
}
