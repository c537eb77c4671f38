//! Training parameters from flags and from a TOML file. The flags are made from the library's table.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use boskage::{Column, Error, Level, Params, Result, Table, Value};
use boskage_read::file::fold_name;
use boskage_runtime::{bail, error};
use boskage_train::{Parameter, Settings};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

/// The parameters whose values name columns.
const NAMING_COLUMNS: [&str; 3] =
    ["interaction_constraints", "monotone_constraints", "offset_column"];

/// Parameters under the names that the user chose. The keys of mappings are still text.
#[derive(Clone, Default)]
pub(crate) struct Given(Vec<(String, Value)>);

fn own_name(spelling: &str) -> Option<&'static str> {
    Parameter::named(spelling).ok().map(|parameter| parameter.name)
}

impl Args for Given {
    fn augment_args(command: Command) -> Command {
        let flags = Parameter::all().iter().flat_map(|parameter| {
            // A peer's spelling is a flag of its own, because some imply more than the value.
            parameter.spellings().map(move |spelling| {
                Arg::new(spelling)
                    .long(spelling.replace('_', "-"))
                    .value_name("VALUE")
                    .value_parser(read_flag)
                    .allow_hyphen_values(true)
                    .hide(spelling != parameter.name)
                    .help_heading("Parameters")
                    .help(help(parameter))
            })
        });
        command.args(flags)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name: &str| Some((name.to_owned(), matches.get_one::<Value>(name)?.clone()));
        Ok(Self(Parameter::all().iter().flat_map(Parameter::spellings).filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}

fn help(parameter: &Parameter) -> String {
    let default = match parameter.default() {
        _ if parameter.name == "objective" => " [default: chosen from the labels]".to_owned(),
        Some(Value::Text(word)) => format!(" [default: {word}]"),
        Some(value) => format!(" [default: {value}]"),
        None => String::new(),
    };
    format!("{} [values: {}]{default}", parameter.sentence(), parameter.domain())
}

impl Given {
    /// Adds the parameters in a TOML file that are not given already.
    pub(crate) fn fall_back_on(&mut self, path: &Path) -> Result<()> {
        let text = fs::read_to_string(path).map_err(|cause| Error::io("read", path, cause))?;
        let in_file = Self::from_toml(&text).map_err(|error| error.within(path.display()))?;
        let taken: Vec<_> = self.0.iter().map(|(name, _)| own_name(name)).collect();
        self.0.extend(in_file.0.into_iter().filter(|(name, _)| !taken.contains(&own_name(name))));
        Ok(())
    }

    fn from_toml(text: &str) -> Result<Self> {
        let table: toml::Table = text.parse().map_err(|cause| error!(Parameter, "{cause}"))?;
        let given = Self(table.into_iter().map(|(name, value)| (name, convert(value))).collect());
        given.resolve(|_, _| false).map(|_| given)
    }

    /// Finds what mistakes can be found without the data.
    pub(crate) fn check(&self) -> Result<()> {
        let params = self.resolve(|_, _| false)?;
        // Until the objective is known, nothing says which parameters apply.
        params.get("objective").map_or(Ok(()), |_| Settings::new(&params).map(drop))
    }

    pub(crate) fn is_quiet(&self) -> Result<bool> {
        Ok(setting(&self.resolve(|_, _| false)?, "verbose")?.verbose <= 0)
    }

    /// A key such as `3` is a number, unless it is the name of a column or a class.
    pub(crate) fn for_data(&self, table: &Table<'_>, labels: &Column<'_>) -> Result<Params> {
        let names = ColumnNames::of(table);
        let mut given = self.clone();
        for (name, value) in &mut given.0 {
            if own_name(name).is_some_and(|name| NAMING_COLUMNS.contains(&name)) {
                names.respell(value);
            }
        }
        given.resolve(|parameter, key| match own_name(parameter) {
            Some("class_weight") => {
                labels.as_categories().is_some_and(|all| all.levels().contains(&Level::from(key)))
            }
            _ => names.alike(key).contains(&key),
        })
    }

    fn resolve(&self, is_name: impl Fn(&str, &str) -> bool) -> Result<Params> {
        let mut params = Params::new();
        for (name, value) in &self.0 {
            let mut value = value.clone();
            if let Value::Map(pairs) = &mut value {
                for (key, _) in pairs {
                    if let Value::Text(word) = key
                        && !is_name(name, word)
                    {
                        *key = read_word(word);
                    }
                }
            }
            params.set(name, value)?;
        }
        Ok(params)
    }
}

/// A table's names, by what they have in common in any letter case.
struct ColumnNames<'t>(HashMap<String, Vec<&'t str>>);

impl<'t> ColumnNames<'t> {
    fn of(table: &'t Table<'_>) -> Self {
        let mut names: HashMap<String, Vec<&str>> = HashMap::new();
        for name in table.names().unwrap_or_default() {
            names.entry(fold_name(name)).or_default().push(name);
        }
        Self(names)
    }

    fn alike(&self, name: &str) -> &[&'t str] {
        self.0.get(&fold_name(name)).map_or(&[], Vec::as_slice)
    }

    /// Spells the names in a parameter as the table does, wherever that leaves no doubt.
    fn respell(&self, value: &mut Value) {
        match value {
            Value::Text(name) => {
                if let &[only] = self.alike(name) {
                    *value = only.into();
                }
            }
            Value::List(items) => items.iter_mut().for_each(|item| self.respell(item)),
            Value::Map(pairs) => pairs.iter_mut().for_each(|(key, _)| self.respell(key)),
            _ => {}
        }
    }
}

/// The settings as they are with that one of the parameters alone.
pub(crate) fn setting(params: &Params, name: &str) -> Result<Settings> {
    let mut alone = Params::new();
    if let Some(value) = params.get(name) {
        alone.set(name, value.clone())?;
    }
    Settings::new(&alone)
}

/// Reads `8`, `softmax`, `logloss,error`, `age=1,debt=-1`, or a TOML array, table or string.
fn read_flag(text: &str) -> Result<Value> {
    if text.starts_with(['[', '{', '"']) {
        return match text.parse::<toml::Value>() {
            Ok(value) => Ok(convert(value)),
            Err(cause) => bail!(Parameter, "it is not a TOML value: {}", cause.message()),
        };
    }
    let items = text.split(',').map(str::trim);
    let pair = |item: &str| {
        item.rsplit_once('=').map(|(key, value)| (key.trim().into(), read_word(value.trim())))
    };
    Ok(match items.clone().map(pair).collect() {
        Some(pairs) => Value::Map(pairs),
        None if text.contains(',') => Value::List(items.map(read_word).collect()),
        None => read_word(text),
    })
}

fn read_word(word: &str) -> Value {
    let digits = word.trim_start_matches('-').as_bytes();
    let is_code = matches!(digits, [b'0', b'0'..=b'9', ..]);
    let integer = word.parse().map(Value::Integer).ok();
    let float = || word.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Float);
    let flag = || word.parse().map(Value::Bool).ok();
    integer.or_else(float).or_else(flag).filter(|_| !is_code).unwrap_or_else(|| word.into())
}

fn convert(value: toml::Value) -> Value {
    match value {
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Integer(integer) => integer.into(),
        toml::Value::Float(float) => float.into(),
        toml::Value::String(text) => text.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => Value::List(items.into_iter().map(convert).collect()),
        toml::Value::Table(pairs) => {
            Value::Map(pairs.into_iter().map(|(key, value)| (key.into(), convert(value))).collect())
        }
    }
}
