//! Training parameters from flags and from a TOML file. The flags are generated from the library's
//! table of parameters.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use boskage::bindings::auto::AUTO_COLUMN_PARAMETERS;
use boskage::bindings::{Parameter, Settings};
use boskage::{Column, Error, Level, Params, Result, Table, Value};
use boskage_read::file::fold_name;
use boskage_runtime::{bail, error};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

/// The parameters whose values name columns.
const COLUMN_PARAMETERS: [&str; 15] = [
    "calendar",
    "cegb_penalty_feature_coupled",
    "cegb_penalty_feature_lazy",
    "feature_contri",
    "feature_weights",
    "forced_bins",
    "group_column",
    "ignored_features",
    "interaction_constraints",
    "max_bin_by_feature",
    "monotone_constraints",
    "offset_column",
    "position_column",
    "text",
    "time_column",
];

/// Parameters under the names or aliases that the user wrote.
///
/// The keys of mappings are still text, because only the data can tell whether `3` is a name or a
/// number.
#[derive(Clone, Default)]
pub(crate) struct ParameterFlags(Vec<(String, Value)>);

impl Args for ParameterFlags {
    fn augment_args(command: Command) -> Command {
        let flags = Parameter::all().iter().flat_map(|parameter| {
            // Each alias is a flag of its own, because some aliases imply other parameters.
            parameter.spellings().map(move |spelling| {
                Arg::new(spelling)
                    .long(spelling.replace('_', "-"))
                    .value_name("VALUE")
                    .value_parser(parse_flag)
                    .allow_hyphen_values(true)
                    .hide(spelling != parameter.name)
                    .help_heading("Parameters")
                    .help(help_text(parameter))
            })
        });
        command.args(flags)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for ParameterFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let spellings = Parameter::all().iter().flat_map(Parameter::spellings);
        let given = |name: &str| Some((name.to_owned(), matches.get_one::<Value>(name)?.clone()));
        Ok(Self(spellings.filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn help_text(parameter: &Parameter) -> String {
    let default = match parameter.default() {
        _ if parameter.name == "objective" => " [default: inferred from the labels]".to_owned(),
        _ if AUTO_COLUMN_PARAMETERS.contains(&parameter.name) => " [default: auto]".to_owned(),
        Some(Value::Text(word)) => format!(" [default: {word}]"),
        Some(value) => format!(" [default: {value}]"),
        None => String::new(),
    };
    format!("{} [values: {}]{default}", parameter.description(), parameter.domain())
}

impl ParameterFlags {
    /// Adds those parameters of a TOML file that no flag has set.
    pub(crate) fn add_defaults_from(&mut self, path: &Path) -> Result<()> {
        let text = fs::read_to_string(path).map_err(|cause| Error::io("read", path, cause))?;
        let defaults = Self::parse_toml(&text).map_err(|error| error.within(path.display()))?;
        let already_set = Vec::from_iter(self.0.iter().map(|(name, _)| own_name(name)));
        let is_new = |(name, _): &(String, Value)| !already_set.contains(&own_name(name));
        self.0.extend(defaults.0.into_iter().filter(is_new));
        Ok(())
    }

    fn parse_toml(text: &str) -> Result<Self> {
        let table: toml::Table = text.parse().map_err(|cause| error!(Parameter, "{cause}"))?;
        let flags = Self(table.into_iter().map(|(name, value)| (name, from_toml(value))).collect());
        flags.without_data()?;
        Ok(flags)
    }

    /// Finds the mistakes that can be found before the data is read.
    pub(crate) fn check(&self) -> Result<()> {
        let params = self.without_data()?;
        // Which parameters apply depends on the objective, which may be yet to be inferred.
        if params.get("objective").is_some() {
            Settings::new(&params)?;
        }
        Ok(())
    }

    pub(crate) fn is_quiet(&self) -> Result<bool> {
        let mut only_verbose = Params::new();
        if let Some(value) = self.without_data()?.get("verbose") {
            only_verbose.set("verbose", value.clone())?;
        }
        Ok(Settings::new(&only_verbose)?.verbose <= 0)
    }

    /// The parameters for this data. A key such as `3` is a number, unless a column or a class has
    /// that name.
    pub(crate) fn for_data(&self, table: &Table<'_>, labels: &Column<'_>) -> Result<Params> {
        let columns = ColumnNames::of(table);
        let mut flags = self.clone();
        for (name, value) in &mut flags.0 {
            if own_name(name).is_some_and(|name| COLUMN_PARAMETERS.contains(&name)) {
                columns.fix_letter_case(value);
            }
        }
        flags.to_params(|parameter, key| match own_name(parameter) {
            Some("class_weight") => labels
                .as_categories()
                .is_some_and(|classes| classes.levels().contains(&Level::from(key))),
            _ => columns.matching(key).contains(&key),
        })
    }

    fn without_data(&self) -> Result<Params> {
        self.to_params(|_, _| false)
    }

    /// `is_name(parameter, key)` says whether a key of that parameter's mapping stays text.
    fn to_params(&self, is_name: impl Fn(&str, &str) -> bool) -> Result<Params> {
        let mut params = Params::new();
        for (name, value) in &self.0 {
            let mut value = value.clone();
            if let Value::Map(pairs) = &mut value {
                for (key, _) in pairs {
                    if let Value::Text(word) = key
                        && !is_name(name, word)
                    {
                        *key = parse_word(word);
                    }
                }
            }
            params.set(name, value)?;
        }
        Ok(params)
    }
}

fn own_name(spelling: &str) -> Option<&'static str> {
    Parameter::named(spelling).ok().map(|parameter| parameter.name)
}

/// A table's column names, indexed without regard to letter case.
struct ColumnNames<'t>(HashMap<String, Vec<&'t str>>);

impl<'t> ColumnNames<'t> {
    fn of(table: &'t Table<'_>) -> Self {
        let mut names: HashMap<String, Vec<&str>> = HashMap::new();
        for name in table.names().unwrap_or_default() {
            names.entry(fold_name(name)).or_default().push(name);
        }
        Self(names)
    }

    fn matching(&self, name: &str) -> &[&'t str] {
        self.0.get(&fold_name(name)).map_or(&[], Vec::as_slice)
    }

    /// Spells each name in `value` as the table does, if exactly one column matches it.
    fn fix_letter_case(&self, value: &mut Value) {
        match value {
            Value::Text(name) => {
                if let &[only] = self.matching(name) {
                    *value = only.into();
                }
            }
            Value::List(items) => items.iter_mut().for_each(|item| self.fix_letter_case(item)),
            Value::Map(pairs) => pairs.iter_mut().for_each(|(key, _)| self.fix_letter_case(key)),
            _ => {}
        }
    }
}

/// Parses `8`, `softmax`, `logloss,error`, `age=1,debt=-1`, or a TOML array, table or string.
fn parse_flag(text: &str) -> Result<Value> {
    if text.starts_with(['[', '{', '"']) {
        return match text.parse::<toml::Value>() {
            Ok(value) => Ok(from_toml(value)),
            Err(cause) => bail!(Parameter, "it is not a TOML value: {}", cause.message()),
        };
    }
    let items = text.split(',').map(str::trim);
    let parse_pair = |item: &str| {
        let (key, value) = item.rsplit_once('=')?;
        Some((key.trim().into(), parse_word(value.trim())))
    };
    Ok(match items.clone().map(parse_pair).collect() {
        Some(pairs) => Value::Map(pairs),
        None if text.contains(',') => Value::List(items.map(parse_word).collect()),
        None => parse_word(text),
    })
}

/// A word with a leading zero, such as `007`, is a code and stays text.
fn parse_word(word: &str) -> Value {
    if matches!(word.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..]) {
        word.into()
    } else if let Ok(integer) = word.parse() {
        Value::Integer(integer)
    } else if let Ok(float) = word.parse::<f64>()
        && float.is_finite()
    {
        Value::Float(float)
    } else {
        word.parse().map_or_else(|_| word.into(), Value::Bool)
    }
}

fn from_toml(value: toml::Value) -> Value {
    match value {
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Integer(integer) => integer.into(),
        toml::Value::Float(float) => float.into(),
        toml::Value::String(text) => text.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => Value::List(items.into_iter().map(from_toml).collect()),
        toml::Value::Table(pairs) => Value::Map(
            pairs.into_iter().map(|(key, value)| (key.into(), from_toml(value))).collect(),
        ),
    }
}
