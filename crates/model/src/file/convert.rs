//! Between a model and the file's messages.

use boskage_data::{
    ColumnKind, Conventions, CsvNotation, DateOrder, DecimalMark, Level, Levels, Schema,
    UnknownCategory,
};
use boskage_runtime::{Error, Result, error};

use super::messages::{self, Content};
use crate::{Calibration, Link, Model, SparseTraining, Value};

/// Pairs the variants that two enums name alike.
macro_rules! same_variants {
    ($ours:ident: $($variant:ident),+) => {
        impl From<$ours> for messages::$ours {
            fn from(value: $ours) -> Self {
                match value { $($ours::$variant => Self::$variant),+ }
            }
        }

        impl From<messages::$ours> for $ours {
            fn from(value: messages::$ours) -> Self {
                match value { $(messages::$ours::$variant => Self::$variant),+ }
            }
        }
    };
}

same_variants!(
    Link: Identity, Sigmoid, Softmax, SigmoidShare, BestClass, Exp, ExpMinusOne, Softplus, Step,
    Sorted, SignedSquare, Stacked
);
same_variants!(UnknownCategory: Missing, Error, Unlisted);

impl From<&Model> for messages::Model {
    fn from(model: &Model) -> Self {
        let param = |(name, value): &(String, Value)| messages::Param {
            name: name.clone(),
            value: Some(value.into()),
        };
        let conventions = model.schema.conventions();
        Self {
            features: model.schema.kinds().iter().map(Into::into).collect(),
            feature_names: model.schema.names().unwrap_or_default().to_vec(),
            unknown_category: messages::UnknownCategory::from(model.unknown_category).into(),
            absent_is_missing: conventions.absent_is_missing,
            zero_is_missing: conventions.zero_is_missing.iter().map(|&at| at as u32).collect(),
            spaces_are_underscores: conventions.spaces_are_underscores,
            missing_numbers: conventions.missing_numbers.clone(),
            csv_notation: Some(&conventions.csv_notation)
                .filter(|it| !it.is_unset())
                .map(Into::into),
            classes: model.classes.as_ref().map_or_else(Vec::new, write_levels),
            link: messages::Link::from(model.link).into(),
            target_names: model.target_names.clone(),
            intercepts: model.intercepts.clone(),
            needs_offset: model.needs_offset,
            trees_per_round: model.trees_per_round as u32,
            trees: model.trees.iter().map(Into::into).collect(),
            params: model.params.iter().map(param).collect(),
            best_rounds: model.best_rounds.map(|rounds| rounds as u64),
            offset_features: model.offset_features.iter().map(|&at| at as u32).collect(),
            calibration_residuals: model
                .calibration
                .as_ref()
                .map_or_else(Vec::new, |calibration| calibration.residuals.clone()),
            sparse_table_had_missing: model
                .sparse_training
                .filter(|_| model.tells_zero_from_missing())
                .map(|training| training.saw_missing),
        }
    }
}

impl TryFrom<messages::Model> for Model {
    type Error = Error;

    fn try_from(model: messages::Model) -> Result<Self> {
        let names = Some(model.feature_names).filter(|names| !names.is_empty());
        let param =
            |param: messages::Param| Ok((param.name, param.value.unwrap_or_default().try_into()?));
        let conventions = Conventions {
            absent_is_missing: model.absent_is_missing,
            zero_is_missing: model.zero_is_missing.iter().map(|&at| at as usize).collect(),
            spaces_are_underscores: model.spaces_are_underscores,
            missing_numbers: model.missing_numbers,
            csv_notation: model.csv_notation.unwrap_or_default().into(),
        };
        let unknown: messages::UnknownCategory =
            known(model.unknown_category, "rule for categories")?;
        Ok(Self {
            schema: Schema::new(names, read_all(model.features)?)?.with_conventions(conventions)?,
            unknown_category: unknown.into(),
            classes: Some(read_levels(model.classes)?).filter(|classes| !classes.is_empty()),
            link: known::<messages::Link>(model.link, "link")?.into(),
            target_names: model.target_names,
            intercepts: model.intercepts,
            needs_offset: model.needs_offset,
            offset_features: model.offset_features.iter().map(|&at| at as usize).collect(),
            best_rounds: model.best_rounds.map(|rounds| rounds as usize),
            trees: read_all(model.trees)?,
            trees_per_round: model.trees_per_round as usize,
            calibration: Some(model.calibration_residuals)
                .filter(|residuals| !residuals.is_empty())
                .map(|residuals| Calibration { residuals }),
            sparse_training: model
                .sparse_table_had_missing
                .map(|saw_missing| SparseTraining { saw_missing }),
            params: model.params.into_iter().map(param).collect::<Result<_>>()?,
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
            ColumnKind::Empty => (messages::Kind::Empty, Vec::new()),
            ColumnKind::Category(levels) => (messages::Kind::Category, write_levels(levels)),
        };
        Self { kind: kind.into(), levels }
    }
}

impl TryFrom<messages::Feature> for ColumnKind {
    type Error = Error;

    fn try_from(feature: messages::Feature) -> Result<Self> {
        Ok(match known(feature.kind, "kind of column")? {
            messages::Kind::Number => Self::Number,
            messages::Kind::Instant => Self::Instant,
            messages::Kind::LocalTime => Self::LocalTime,
            messages::Kind::Duration => Self::Duration,
            messages::Kind::Empty => Self::Empty,
            messages::Kind::Category => Self::Category(read_levels(feature.levels)?),
        })
    }
}

impl From<&Value> for messages::Value {
    fn from(value: &Value) -> Self {
        let content = match value {
            Value::Bool(value) => Content::Bool(*value),
            Value::Integer(value) => i64::try_from(*value)
                .map_or_else(|_| Content::LargeInteger(value.to_string()), Content::Integer),
            Value::Float(value) => Content::Float(*value),
            Value::Text(text) => Content::Text(text.clone()),
            Value::List(values) => {
                Content::List(messages::List { values: values.iter().map(Into::into).collect() })
            }
            Value::Map(pairs) => {
                let values = pairs.iter().flat_map(|(key, value)| [key.into(), value.into()]);
                Content::Map(messages::List { values: values.collect() })
            }
        };
        Self { content: Some(content) }
    }
}

impl TryFrom<messages::Value> for Value {
    type Error = Error;

    fn try_from(value: messages::Value) -> Result<Self> {
        let malformed = || error!(ModelFile, "a value is malformed");
        Ok(match value.content.ok_or_else(malformed)? {
            Content::Bool(value) => Self::Bool(value),
            Content::Integer(value) => value.into(),
            Content::LargeInteger(digits) => {
                Self::Integer(digits.parse().map_err(|_| malformed())?)
            }
            Content::Float(value) => Self::Float(value),
            Content::Text(text) => Self::Text(text),
            Content::List(list) => Self::List(read_all(list.values)?),
            Content::Map(list) => match read_all::<_, Self>(list.values)?.as_chunks() {
                (pairs, []) => Self::Map(pairs.iter().cloned().map(|[k, v]| (k, v)).collect()),
                _ => return Err(malformed()),
            },
        })
    }
}

fn write_levels(levels: &Levels) -> Vec<messages::Value> {
    levels.iter().map(|level| (&Value::from(level.clone())).into()).collect()
}

fn read_levels(values: Vec<messages::Value>) -> Result<Levels> {
    let levels: Option<Vec<Level>> = read_all(values)?.iter().map(Value::to_level).collect();
    // Codes are positions, so sorting a list that is out of order would change their meaning.
    let levels = levels.filter(|levels| levels.is_sorted_by(|a, b| a < b));
    Ok(levels
        .ok_or_else(|| error!(ModelFile, "its levels are out of order"))?
        .into_iter()
        .collect())
}

pub(super) fn read_all<M, T: TryFrom<M, Error = Error>>(messages: Vec<M>) -> Result<Vec<T>> {
    messages.into_iter().map(T::try_from).collect()
}

pub(super) fn known<E: TryFrom<i32>>(number: i32, what: &str) -> Result<E> {
    E::try_from(number).map_err(|_| error!(ModelFile, "{number} is not a known {what}"))
}
