//! Any parameters, on a small table of any numbers.
#![no_main]

use arbitrary::Arbitrary;
use boskage::{Column, Dataset, Params, Result, Table, Trainer, Value};
use boskage_fuzz::use_booster;
use boskage_train::{Parameter, Settings};

const ROUNDS: usize = 3;
const MAX_ROWS: usize = 100;
/// More is valid too, but would slow the search.
const MAX_TREES_IN_ROUND: usize = 20;

#[derive(Arbitrary, Debug)]
struct Case {
    objective: u8,
    params: Vec<(u8, AnyValue)>,
    labels: Labels,
    has_weights: bool,
    has_offsets: bool,
    has_groups: bool,
    rows: Vec<Row>,
}

#[derive(Arbitrary, Debug)]
enum Labels {
    One,
    Two,
    Bounds,
}

#[derive(Arbitrary, Debug)]
struct Row {
    numbers: [Number; 2],
    level: Option<u8>,
    labels: [Number; 2],
    weight: Number,
    offset: Number,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Number {
    Flag(bool),
    Whole(i8),
    Fraction(u8),
    Any(f64),
}

#[derive(Arbitrary, Debug)]
enum AnyValue {
    Flag(bool),
    Number(Number),
    Integer(i64),
    /// One of the words that describe the parameter's values, with an optional setting after `@`.
    Word(u8, Option<Number>),
    Text(String),
    List(Vec<AnyValue>),
    Map(Vec<(AnyValue, AnyValue)>),
}

impl From<Number> for f64 {
    fn from(number: Number) -> Self {
        match number {
            Number::Flag(flag) => flag.into(),
            Number::Whole(whole) => whole.into(),
            Number::Fraction(numerator) => f64::from(numerator) / 256.0,
            Number::Any(any) => any,
        }
    }
}

fn pick<T>(choices: &[T], choice: u8) -> &T {
    &choices[usize::from(choice) % choices.len()]
}

impl AnyValue {
    fn to_value(&self, parameter: &Parameter) -> Value {
        let value = |given: &Self| given.to_value(parameter);
        match *self {
            Self::Flag(flag) => flag.into(),
            Self::Number(number) => f64::from(number).into(),
            Self::Integer(integer) => integer.into(),
            Self::Word(choice, setting) => {
                let domain = parameter.domain();
                let words =
                    Vec::from_iter(domain.split([' ', ',']).filter(|word| !word.is_empty()));
                let setting =
                    setting.map_or(String::new(), |number| format!("@{}", f64::from(number)));
                format!("{}{setting}", pick(&words, choice)).into()
            }
            Self::Text(ref text) => text.as_str().into(),
            Self::List(ref items) => Value::List(items.iter().map(value).collect()),
            Self::Map(ref pairs) => {
                Value::Map(pairs.iter().map(|(key, item)| (value(key), value(item))).collect())
            }
        }
    }
}

impl Case {
    fn params(&self) -> Result<Params> {
        let (mut params, objective) = (Params::new(), Parameter::named("objective")?);
        params.set(objective.name, AnyValue::Word(self.objective, None).to_value(objective))?;
        for (choice, given) in &self.params {
            let parameter = pick(Parameter::all(), *choice);
            _ = params.set(parameter.name, given.to_value(parameter));
        }
        Ok(params.n_jobs(1))
    }

    fn dataset(&self) -> Result<Dataset<'static>> {
        let rows = &self.rows[..self.rows.len().min(MAX_ROWS)];
        let column = |part: fn(&Row) -> Number| {
            Column::numbers(Vec::from_iter(rows.iter().map(|row| f64::from(part(row)))))
        };
        let levels = Column::categories(rows.iter().map(|row| row.level.map(i64::from)));
        let numbers = [column(|row| row.numbers[0]), column(|row| row.numbers[1])];
        let table = Table::from_columns(numbers.into_iter().chain([levels]))?;
        let [first, second] = [column(|row| row.labels[0]), column(|row| row.labels[1])];
        let mut data = match self.labels {
            Labels::One => Dataset::new(table, first),
            Labels::Two => Dataset::with_targets(table, [first, second]),
            Labels::Bounds => Dataset::with_bounds(table, first, second),
        }?;

        if self.has_weights {
            data = data.with_weights(column(|row| row.weight))?;
        }
        if self.has_offsets {
            data = data.with_offsets(column(|row| row.offset))?;
        }
        if self.has_groups {
            data = data.with_groups(Vec::from_iter((0..rows.len() as u32).map(|row| row / 4)))?;
        }
        Ok(data)
    }

    fn train(&self) -> Result<()> {
        let (params, data) = (self.params()?, self.dataset()?);
        if Settings::new(&params)?.num_parallel_tree > MAX_TREES_IN_ROUND {
            return Ok(());
        }
        let mut training = Trainer::new(&params, &data).evaluate("train", &data).start()?;
        while training.rounds() < ROUNDS && training.step()? {}
        for series in training.history() {
            assert!(!series.values().iter().any(|value| value.is_nan()), "{series:?}");
        }
        use_booster(&training.finish());
        Ok(())
    }
}

libfuzzer_sys::fuzz_target!(|case: Case| drop(case.train()));
