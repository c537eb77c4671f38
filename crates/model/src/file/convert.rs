//! Converts a model to and from its message.

use boskage_data::{
    ColumnKind, Conventions, CsvNotation, DateOrder, DecimalMark, Schema, UnknownCategory,
};
use boskage_runtime::{Error, Result, error};

use super::messages;
use super::monitoring::{take_calibration, write_calibration};
use super::transform::{TransformMessages, read_transform, write_transform};
use super::values::{read_levels, read_params, write_levels, write_params};
use crate::{CalendarPart, Family, Link, Member, Model, Operator, SparseTraining, TermKind};

/// Converts between one of our enums and the message enum with the same name and variants. A variant of
/// ours that has a field follows a semicolon, with the message's name for each of its values.
macro_rules! same_variants {
    ($ours:ident: $($variant:ident),+ $(; $($flat:ident = $outer:ident($field:path)),+)?) => {
        impl From<$ours> for messages::$ours {
            fn from(value: $ours) -> Self {
                match value {
                    $($ours::$variant => Self::$variant,)+
                    $($($ours::$outer($field) => Self::$flat,)+)?
                }
            }
        }

        impl From<messages::$ours> for $ours {
            fn from(value: messages::$ours) -> Self {
                match value {
                    $(messages::$ours::$variant => Self::$variant,)+
                    $($(messages::$ours::$flat => Self::$outer($field),)+)?
                }
            }
        }
    };
}

same_variants!(
    Link: Identity, Sigmoid, Softmax, SigmoidShare, BestClass, Exp, ExpMinusOne, Softplus, Step,
    Sorted, SignedSquare, Stacked;
    NormalMean = Mean(Family::Normal),
    LogNormalMean = Mean(Family::LogNormal),
    StudentTMean = Mean(Family::StudentT),
    NegativeBinomialMean = Mean(Family::NegativeBinomial)
);
same_variants!(UnknownCategory: Missing, Error, Unlisted);
same_variants!(Operator: Add, Subtract, Multiply, Divide);
same_variants!(CalendarPart: Minute, Hour, Weekday, DayOfMonth, DayOfYear, Month);
same_variants!(TermKind: Word, Pair, Ngram);

impl From<&Model> for messages::Model {
    fn from(model: &Model) -> Self {
        let conventions = model.schema.conventions();
        let TransformMessages { features: derived_features, vocabularies, combinations } =
            write_transform(&model.transform);
        Self {
            features: model.schema.kinds().iter().map(Into::into).collect(),
            feature_names: model.schema.names().unwrap_or_default().to_vec(),
            unknown_category: messages::UnknownCategory::from(model.unknown_category).into(),
            absent_is_missing: conventions.absent_is_missing,
            zero_is_missing: conventions
                .zero_is_missing
                .iter()
                .map(|&column| column as u32)
                .collect(),
            spaces_are_underscores: conventions.spaces_are_underscores,
            missing_numbers: conventions.missing_numbers.clone(),
            csv_notation: Some(&conventions.csv_notation)
                .filter(|notation| !notation.is_unset())
                .map(Into::into),
            classes: model.classes.as_ref().map_or_else(Vec::new, write_levels),
            link: messages::Link::from(model.link).into(),
            target_names: model.target_names.clone(),
            intercepts: model.intercepts.clone(),
            needs_offset: model.needs_offset,
            trees_per_round: model.trees_per_round as u32,
            trees: model.trees.iter().map(Into::into).collect(),
            params: write_params(&model.params),
            derived_features,
            vocabularies,
            combinations,
            members: model.members.iter().map(Into::into).collect(),
            best_rounds: model.best_rounds.map(|rounds| rounds as u64),
            offset_features: model.offset_features.iter().map(|&column| column as u32).collect(),
            profile: model.profile.as_ref().map(Into::into),
            metadata: model.metadata.clone(),
            sparse_table_had_missing: model
                .sparse_training
                .filter(|_| model.tells_zero_from_missing())
                .map(|training| training.saw_missing),
            ..write_calibration(model.calibration.as_ref())
        }
    }
}

impl TryFrom<messages::Model> for Model {
    type Error = Error;

    fn try_from(mut model: messages::Model) -> Result<Self> {
        let calibration = take_calibration(&mut model)?;
        let names = Some(model.feature_names).filter(|names| !names.is_empty());

        let conventions = Conventions {
            absent_is_missing: model.absent_is_missing,
            zero_is_missing: model.zero_is_missing.iter().map(|&column| column as usize).collect(),
            spaces_are_underscores: model.spaces_are_underscores,
            missing_numbers: model.missing_numbers,
            csv_notation: model.csv_notation.unwrap_or_default().into(),
        };
        let unknown: messages::UnknownCategory =
            read_enum(model.unknown_category, "rule for categories")?;
        Ok(Self {
            schema: Schema::new(names, read_all(model.features)?)?.with_conventions(conventions)?,
            unknown_category: unknown.into(),
            classes: Some(read_levels(model.classes)?).filter(|classes| !classes.is_empty()),
            link: read_enum::<messages::Link>(model.link, "link")?.into(),
            target_names: model.target_names,
            intercepts: model.intercepts,
            needs_offset: model.needs_offset,
            offset_features: model.offset_features.iter().map(|&column| column as usize).collect(),
            best_rounds: model.best_rounds.map(|rounds| rounds as usize),
            trees: read_all(model.trees)?,
            trees_per_round: model.trees_per_round as usize,
            calibration,
            profile: model.profile.map(TryInto::try_into).transpose()?,
            metadata: model.metadata,
            sparse_training: model
                .sparse_table_had_missing
                .map(|saw_missing| SparseTraining { saw_missing }),
            params: read_params(model.params)?,
            transform: read_transform(TransformMessages {
                features: model.derived_features,
                vocabularies: model.vocabularies,
                combinations: model.combinations,
            })?,
            members: read_all(model.members)?,
        })
    }
}

impl From<&Member> for messages::Member {
    fn from(member: &Member) -> Self {
        Self {
            weight: member.weight,
            trees: member.trees as u64,
            params: write_params(&member.params),
        }
    }
}

impl TryFrom<messages::Member> for Member {
    type Error = Error;

    fn try_from(member: messages::Member) -> Result<Self> {
        Ok(Self {
            weight: member.weight,
            trees: member.trees as usize,
            params: read_params(member.params)?,
        })
    }
}

impl From<&CsvNotation> for messages::CsvNotation {
    fn from(notation: &CsvNotation) -> Self {
        Self {
            decimal_comma: notation.decimal_mark.map(|mark| mark == DecimalMark::Comma),
            day_first: notation.date_order.map(|order| order == DateOrder::DayFirst),
            date_format: notation.date_format.clone(),
        }
    }
}

impl From<messages::CsvNotation> for CsvNotation {
    fn from(notation: messages::CsvNotation) -> Self {
        let mark = |is_comma| if is_comma { DecimalMark::Comma } else { DecimalMark::Point };
        let order = |day_first| if day_first { DateOrder::DayFirst } else { DateOrder::MonthFirst };
        Self {
            decimal_mark: notation.decimal_comma.map(mark),
            date_order: notation.day_first.map(order),
            date_format: notation.date_format,
        }
    }
}

impl From<&ColumnKind> for messages::Feature {
    fn from(kind: &ColumnKind) -> Self {
        let (kind, levels) = match kind {
            ColumnKind::Number => (messages::Kind::Number, Vec::new()),
            ColumnKind::Instant => (messages::Kind::Instant, Vec::new()),
            ColumnKind::LocalTime => (messages::Kind::LocalTime, Vec::new()),
            ColumnKind::Duration => (messages::Kind::Duration, Vec::new()),
            ColumnKind::Text => (messages::Kind::Text, Vec::new()),
            ColumnKind::Empty => (messages::Kind::Empty, Vec::new()),
            ColumnKind::Category(levels) => (messages::Kind::Category, write_levels(levels)),
        };
        Self { kind: kind.into(), levels }
    }
}

impl TryFrom<messages::Feature> for ColumnKind {
    type Error = Error;

    fn try_from(feature: messages::Feature) -> Result<Self> {
        Ok(match read_enum(feature.kind, "kind of column")? {
            messages::Kind::Number => Self::Number,
            messages::Kind::Instant => Self::Instant,
            messages::Kind::LocalTime => Self::LocalTime,
            messages::Kind::Duration => Self::Duration,
            messages::Kind::Text => Self::Text,
            messages::Kind::Empty => Self::Empty,
            messages::Kind::Category => Self::Category(read_levels(feature.levels)?),
        })
    }
}

pub(super) fn read_all<M, T: TryFrom<M, Error = Error>>(messages: Vec<M>) -> Result<Vec<T>> {
    messages.into_iter().map(T::try_from).collect()
}

/// The variant with this `number`. `what` names the enum in the error.
pub(super) fn read_enum<E: TryFrom<i32>>(number: i32, what: &str) -> Result<E> {
    E::try_from(number).map_err(|_| error!(ModelFile, "{number} is not a known {what}"))
}
