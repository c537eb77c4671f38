//! Any parameters, on a small table of any numbers.
#![no_main]

use arbitrary::Arbitrary;
use boskage::{Column, Dataset, Params, Result, Table, Trainer, Value};
use boskage_fuzz::use_booster;
use boskage_train::{Parameter, Settings};

const ROUNDS: usize = 3;
const MAX_ROWS: usize = 100;
/// More is sound too, but would slow the search.
const MAX_TREES_IN_ROUND: usize = 20;

#[derive(Arbitrary, Debug)]
struct Case {
    objective: u8,
    params: Vec<(u8, Given)>,
    labels: Labels,
    parts: [bool; 3],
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
    Share(u8),
    Any(f64),
}

#[derive(Arbitrary, Debug)]
enum Given {
    Flag(bool),
    Number(Number),
    Integer(i64),
    /// One of those that describe the parameter's values, with any setting after `@`.
    Word(u8, Option<Number>),
    Text(String),
    List(Vec<Given>),
    Map(Vec<(Given, Given)>),
}

impl From<Number> for f64 {
    fn from(number: Number) -> Self {
        match number {
            Number::Flag(flag) => flag.into(),
            Number::Whole(whole) => whole.into(),
            Number::Share(share) => f64::from(share) / 256.0,
            Number::Any(any) => any,
        }
    }
}

fn pick<T>(choices: &[T], turn: u8) -> &T {
    &choices[usize::from(turn) % choices.len()]
}

impl Given {
    fn to_value(&self, parameter: &Parameter) -> Value {
        let value = |given: &Self| given.to_value(parameter);
        match *self {
            Self::Flag(flag) => flag.into(),
            Self::Number(number) => f64::from(number).into(),
            Self::Integer(integer) => integer.into(),
            Self::Word(turn, setting) => {
                let domain = parameter.domain();
                let words = Vec::from_iter(domain.split([' ', ',']).filter(|it| !it.is_empty()));
                let setting = setting.map_or(String::new(), |it| format!("@{}", f64::from(it)));
                format!("{}{setting}", pick(&words, turn)).into()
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
        params.set(objective.name, Given::Word(self.objective, None).to_value(objective))?;
        for (turn, given) in &self.params {
            let parameter = pick(Parameter::all(), *turn);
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
        let [has_weights, has_offsets, has_groups] = self.parts;
        if has_weights {
            data = data.with_weights(column(|row| row.weight))?;
        }
        if has_offsets {
            data = data.with_offsets(column(|row| row.offset))?;
        }
        if has_groups {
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
