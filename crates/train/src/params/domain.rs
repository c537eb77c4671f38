//! The sets of values that parameters may take.

use std::marker::PhantomData;
use std::ops::RangeInclusive;

use boskage_data::{ColumnKey, Level, Levels};
use boskage_model::Value;

use super::{ClassWeight, Device, Gpus, MAX_CLASSES, Metric, MetricKind, Monotone, Named};

pub(super) trait Domain {
    type Item;

    /// Completes "it must be ...".
    fn describe(&self) -> String;
    fn parse(&self, value: &Value) -> Option<Self::Item>;
    /// The one spelling of an item that models record. `None` if it stands for "unset".
    fn record(&self, item: &Self::Item) -> Option<Value>;
}

fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Integer(integer) => Some(*integer as f64),
        Value::Float(float) => Some(*float + 0.0),
        Value::Text(text) => text.trim().parse().ok(),
        _ => None,
    }
}

fn integer(value: &Value) -> Option<i128> {
    match value {
        Value::Integer(integer) => Some(*integer),
        _ => number(value).filter(|number| number.fract() == 0.0).map(|whole| whole as i128),
    }
}

/// Finite numbers.
#[derive(Clone, Copy)]
pub(super) enum Numbers {
    Any,
    NotNegative,
    Positive,
    Fraction,
    /// Both ends included.
    Within(f64, f64),
    /// Both ends left out.
    Between(f64, f64),
    /// The first end included, and the second left out.
    HalfOpen(f64, f64),
}

impl Domain for Numbers {
    type Item = f64;

    fn describe(&self) -> String {
        let text = match self {
            Self::Any => "a finite number",
            Self::NotNegative => "a finite number, 0 or more",
            Self::Positive => "a finite number above 0",
            Self::Fraction => "a number above 0 and at most 1",
            Self::Within(least, most) => return format!("a number from {least:?} to {most:?}"),
            Self::Between(low, high) => {
                return format!("a number above {low:?} and below {high:?}");
            }
            Self::HalfOpen(least, high) => {
                return format!("a number that is at least {least:?} and below {high:?}");
            }
        };
        text.into()
    }

    fn parse(&self, value: &Value) -> Option<f64> {
        number(value).filter(|&x| match *self {
            Self::Any => x.is_finite(),
            Self::NotNegative => x >= 0.0 && x.is_finite(),
            Self::Positive => x > 0.0 && x.is_finite(),
            Self::Fraction => x > 0.0 && x <= 1.0,
            Self::Within(least, most) => least <= x && x <= most,
            Self::Between(low, high) => low < x && x < high,
            Self::HalfOpen(least, high) => least <= x && x < high,
        })
    }

    fn record(&self, item: &f64) -> Option<Value> {
        Some((*item).into())
    }
}

pub(super) struct Flag;

impl Domain for Flag {
    type Item = bool;

    fn describe(&self) -> String {
        "true or false".into()
    }

    fn parse(&self, value: &Value) -> Option<bool> {
        match value {
            Value::Bool(flag) => Some(*flag),
            Value::Text(text) => text.trim().to_lowercase().parse().ok(),
            _ => Integers(0..=1).parse(value).map(|bit: i32| bit == 1),
        }
    }

    fn record(&self, item: &bool) -> Option<Value> {
        Some((*item).into())
    }
}

pub(super) struct Integers<T>(pub(super) RangeInclusive<T>);

impl<T: Copy + PartialOrd + TryFrom<i128> + Into<Value> + std::fmt::Display> Domain
    for Integers<T>
{
    type Item = T;

    fn describe(&self) -> String {
        format!("a whole number from {} to {}", self.0.start(), self.0.end())
    }

    fn parse(&self, value: &Value) -> Option<T> {
        T::try_from(integer(value)?).ok().filter(|whole| self.0.contains(whole))
    }

    fn record(&self, item: &T) -> Option<Value> {
        Some((*item).into())
    }
}

/// A count, or 0 for none. Peers write -1 for that.
pub(super) struct Limit(pub(super) RangeInclusive<usize>);

impl Domain for Limit {
    type Item = usize;

    fn describe(&self) -> String {
        format!("0, or {}", Integers(self.0.clone()).describe())
    }

    fn parse(&self, value: &Value) -> Option<usize> {
        match integer(value)? {
            -1 | 0 => Some(0),
            _ => Integers(self.0.clone()).parse(value),
        }
    }

    fn record(&self, item: &usize) -> Option<Value> {
        Some((*item).into())
    }
}

pub(super) struct Choice<T>(PhantomData<T>);

pub(super) fn choice<T>() -> Choice<T> {
    Choice(PhantomData)
}

impl<T: Named> Domain for Choice<T> {
    type Item = T;

    fn describe(&self) -> String {
        let names: Vec<&str> = T::NAMES.iter().map(|(_, names)| names[0]).collect();
        format!("one of {}", names.join(", "))
    }

    fn parse(&self, value: &Value) -> Option<T> {
        let Value::Text(text) = value else { return None };
        T::named(text.trim())
    }

    fn record(&self, item: &T) -> Option<Value> {
        Some(item.own_name().into())
    }
}

/// A list, of which one item may stand alone.
pub(super) struct Several<D>(pub(super) D);

impl<D: Domain> Domain for Several<D> {
    type Item = Vec<D::Item>;

    fn describe(&self) -> String {
        format!("{}; or a list of those", self.0.describe())
    }

    fn parse(&self, value: &Value) -> Option<Self::Item> {
        match value {
            Value::List(items) => items.iter().map(|item| self.0.parse(item)).collect(),
            alone => self.0.parse(alone).map(|item| vec![item]),
        }
    }

    fn record(&self, items: &Self::Item) -> Option<Value> {
        let values: Vec<Value> = items.iter().filter_map(|item| self.0.record(item)).collect();
        (!values.is_empty()).then_some(values.into())
    }
}

/// The levels of quantiles. Predictions come in rising order, so a list in another would mislead.
pub(super) struct Alphas;

impl Alphas {
    const MAX: usize = 1000;
}

impl Domain for Alphas {
    type Item = Vec<f64>;

    fn describe(&self) -> String {
        format!("a number above 0 and below 1, or a rising list of up to {} such", Self::MAX)
    }

    fn parse(&self, value: &Value) -> Option<Vec<f64>> {
        let levels = Several(Numbers::Between(0.0, 1.0)).parse(value)?;
        ((1..=Self::MAX).contains(&levels.len()) && levels.is_sorted_by(|a, b| a < b))
            .then_some(levels)
    }

    fn record(&self, levels: &Vec<f64>) -> Option<Value> {
        Some(if let [only] = levels[..] { only.into() } else { levels.clone().into() })
    }
}

pub(super) struct Metrics;

impl Domain for Metrics {
    type Item = Metric;

    fn describe(&self) -> String {
        format!(
            "{}, of which some take a setting, as in ndcg@10; error is 1 minus the accuracy",
            choice::<MetricKind>().describe()
        )
    }

    fn parse(&self, value: &Value) -> Option<Metric> {
        let Value::Text(text) = value else { return None };
        Metric::parse(text.trim())
    }

    fn record(&self, item: &Metric) -> Option<Value> {
        Some((*item).into())
    }
}

/// A parameter that has no default.
pub(super) struct Optional<D>(pub(super) D);

impl<D: Domain> Domain for Optional<D> {
    type Item = Option<D::Item>;

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn parse(&self, value: &Value) -> Option<Self::Item> {
        self.0.parse(value).map(Some)
    }

    fn record(&self, item: &Self::Item) -> Option<Value> {
        // An empty list is not the same as none.
        item.as_ref().map(|item| self.0.record(item).unwrap_or(Value::List(Vec::new())))
    }
}

pub(super) struct Devices;

impl Domain for Devices {
    type Item = Device;

    fn describe(&self) -> String {
        format!("cpu, cuda, cuda:N for GPU number N, or up to {} GPUs as in cuda:0,1", Gpus::MAX)
    }

    fn parse(&self, value: &Value) -> Option<Device> {
        let Value::Text(text) = value else { return None };
        match text.split_once(':').map_or((&text[..], None), |(kind, n)| (kind, Some(n))) {
            ("cpu", None) => Some(Device::Cpu),
            ("cuda" | "gpu", numbers) => {
                let numbers = numbers.unwrap_or("0").split(',').map(|it| it.trim().parse().ok());
                Device::of_gpus(&numbers.collect::<Option<Vec<_>>>()?)
            }
            _ => None,
        }
    }

    fn record(&self, item: &Device) -> Option<Value> {
        Some((*item).into())
    }
}

pub(super) struct Classes;

impl Domain for Classes {
    type Item = Levels;

    fn describe(&self) -> String {
        format!("a sorted list of 2 to {MAX_CLASSES} labels, or a count K for labels 0 to K - 1")
    }

    fn parse(&self, value: &Value) -> Option<Levels> {
        let sizes = Integers(2..=MAX_CLASSES);
        let Value::List(labels) = value else {
            return Some((0..sizes.parse(value)? as i64).map(Level::from).collect());
        };
        let listed: Vec<Level> = labels.iter().map(Value::to_level).collect::<Option<_>>()?;
        // Probabilities come in sorted order, so a list in another would mislead.
        (listed.is_sorted_by(|a, b| a < b) && sizes.0.contains(&listed.len()))
            .then(|| listed.into_iter().collect())
    }

    fn record(&self, classes: &Levels) -> Option<Value> {
        Some(classes.to_vec().into())
    }
}

pub(super) struct ClassWeights;

impl Domain for ClassWeights {
    type Item = ClassWeight;

    fn describe(&self) -> String {
        "balanced, or a mapping from labels to weights of 0 or more".into()
    }

    fn parse(&self, value: &Value) -> Option<ClassWeight> {
        let pair = |(label, weight): &(Value, Value)| {
            Some((label.to_level()?, Numbers::NotNegative.parse(weight)?))
        };
        match value {
            Value::Text(text) if text == "balanced" => Some(ClassWeight::Balanced),
            Value::Map(pairs) => {
                pairs.iter().map(pair).collect::<Option<_>>().map(ClassWeight::Listed)
            }
            _ => None,
        }
    }

    fn record(&self, item: &ClassWeight) -> Option<Value> {
        let ClassWeight::Listed(pairs) = item else { return Some("balanced".into()) };
        let mut pairs = pairs.clone();
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        Some(Value::Map(pairs.into_iter().map(|(label, by)| (label.into(), by.into())).collect()))
    }
}

fn column_key(value: &Value) -> Option<ColumnKey> {
    match value {
        Value::Text(name) => Some(name.as_str().into()),
        position => usize::try_from(integer(position)?).ok().map(ColumnKey::Position),
    }
}

pub(super) struct Columns;

impl Domain for Columns {
    type Item = ColumnKey;

    fn describe(&self) -> String {
        "a column, by name or by position".into()
    }

    fn parse(&self, value: &Value) -> Option<ColumnKey> {
        column_key(value)
    }

    fn record(&self, item: &ColumnKey) -> Option<Value> {
        Some(item.clone().into())
    }
}

pub(super) struct Directions;

impl Domain for Directions {
    type Item = Monotone;

    fn describe(&self) -> String {
        "a list with -1, 0 or 1 for each column, or a mapping from columns to those".into()
    }

    fn parse(&self, value: &Value) -> Option<Monotone> {
        let direction = |value: &Value| Integers(-1..=1).parse(value).map(|sign: i32| sign as i8);
        let pair = |(key, sign): &(Value, Value)| Some((column_key(key)?, direction(sign)?));
        match value {
            Value::List(all) => {
                all.iter().map(direction).collect::<Option<_>>().map(Monotone::EveryColumn)
            }
            Value::Map(pairs) => {
                pairs.iter().map(pair).collect::<Option<_>>().map(Monotone::Listed)
            }
            alone => direction(alone).map(|sign| Monotone::EveryColumn(vec![sign])),
        }
    }

    fn record(&self, item: &Monotone) -> Option<Value> {
        let sign = |sign: &i8| Value::from(i32::from(*sign));
        Some(match item {
            Monotone::EveryColumn(signs) => Value::List(signs.iter().map(sign).collect()),
            Monotone::Listed(pairs) => {
                Value::Map(pairs.iter().map(|(key, s)| (key.clone().into(), sign(s))).collect())
            }
        })
    }
}

pub(super) struct ColumnGroups;

impl Domain for ColumnGroups {
    type Item = Vec<Vec<ColumnKey>>;

    fn describe(&self) -> String {
        "a list of lists of columns, by name or by position".into()
    }

    fn parse(&self, value: &Value) -> Option<Self::Item> {
        let Value::List(groups) = value else { return None };
        let group = |group: &Value| match group {
            Value::List(columns) => columns.iter().map(column_key).collect(),
            _ => None,
        };
        groups.iter().map(group).collect()
    }

    fn record(&self, groups: &Self::Item) -> Option<Value> {
        (!groups.is_empty()).then(|| groups.clone().into())
    }
}
