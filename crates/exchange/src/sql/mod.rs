//! Exports a model as one `SELECT`, which gives a table's columns and then their predictions.
//!
//! The query computes *layers* of named values: the input columns as numbers, any derived features, the margins, and
//! the link. Each layer is fenced off, or else the database would paste its expressions into every place that uses them.

mod dialect;
mod expressions;

use boskage_data::{ColumnKind, Conventions, UnknownCategory};
use boskage_model::Model;
use boskage_runtime::{Result, ensure};

pub use self::dialect::SqlDialect;
use self::dialect::identifier;
use self::expressions::{Writer, grouped};
use crate::category_keys::CategoryKeys;
use crate::export;
use crate::formula::{self, Definitions, feature_name, margin_name};

/// A little below the columns that PostgreSQL and SQLite allow in a result.
const MAX_VALUES: usize = 1600;

/// What a query reads and gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Query<'q> {
    pub dialect: SqlDialect,
    /// The table's name, after that of any schema.
    pub table: &'q [&'q str],
    /// One for each number that the model predicts.
    pub prediction_names: &'q [String],
}

/// The names of some values, each with its expression. None of them uses another.
type Layer = Vec<(String, String)>;

pub(crate) fn write(model: &Model, query: Query<'_>) -> Result<Vec<u8>> {
    let names = Vec::from_iter(
        (0..model.schema.kinds().len()).map(|column| export::column_name(model, column)),
    );
    let folded = Vec::from_iter(names.iter().map(|name| name.to_ascii_lowercase()));
    let mut prefix = String::from("_bk_");
    while folded.iter().any(|name| name.starts_with(&prefix)) {
        prefix.push('_');
    }
    let writer = Writer { dialect: query.dialect, prefix };

    let mut inputs = Layer::new();
    for column in model.columns_in_use() {
        ensure!(
            query.dialect == SqlDialect::PostgreSql
                || folded.iter().filter(|name| **name == folded[column]).count() == 1,
            Data,
            "another column's name differs from that of {} only in its case, which {} ignores; rename one",
            model.schema.key(column),
            query.dialect
        );
        let value = read_column(model, column, &names[column], query.dialect);
        inputs.push((
            feature_name(column),
            value.map_err(|error| error.within(model.schema.key(column)))?,
        ));
    }
    let mut offsets =
        Vec::from_iter(model.offset_features.iter().map(|&column| feature_name(column)));
    for output in (0..model.offsets_per_row()).filter(|_| model.needs_offset) {
        let mut name =
            if model.offsets_per_row() == 1 { "offset".into() } else { format!("offset_{output}") };
        while folded.contains(&name) {
            name.push('_');
        }
        offsets.push(format!("o{output}"));
        inputs.push((
            offsets[output].clone(),
            query.dialect.as_number(&format!("t.{}", identifier(&name)?), &ColumnKind::Number),
        ));
    }

    let (link, predictions) = formula::predictions(model);
    let mut layers = vec![inputs];
    layers.extend(layers_of(&formula::derived_features(model)?, &writer));
    layers.push(margins(model, &offsets, &writer));
    layers.extend(layers_of(&link, &writer));
    layers.retain(|layer| !layer.is_empty());
    let predictions = predictions.iter().map(|prediction| writer.expression(prediction)).collect();
    select(&layers, predictions, query, &writer).map(String::into_bytes)
}

/// A column's value as the trees read it: a double, or the code of a category.
fn read_column(model: &Model, column: usize, name: &str, dialect: SqlDialect) -> Result<String> {
    let (kind, conventions) = (&model.schema.kinds()[column], model.schema.conventions());
    let cell = format!("t.{}", identifier(name)?);
    let mut number = dialect.as_number(&cell, kind);
    if matches!(kind, ColumnKind::Number | ColumnKind::Category(_)) {
        for value in conventions.missing_values() {
            number = format!("NULLIF({number}, {})", dialect.exact_number(value));
        }
    }
    let levels = match kind {
        ColumnKind::Category(levels) => levels,
        _ if conventions.lacks_zeros(column) => {
            return Ok(format!(
                "CASE WHEN abs({number}) > {} THEN {number} END",
                dialect.exact_number(Conventions::ZERO)
            ));
        }
        _ => return Ok(number),
    };
    let (value, keys): (_, Result<Vec<_>>) = match CategoryKeys::new(levels, conventions)? {
        CategoryKeys::Numbers(keys) if !keys.is_empty() => (
            number,
            keys.iter().map(|&(key, code)| Ok((dialect.exact_number(key), Some(code)))).collect(),
        ),
        CategoryKeys::Numbers(_) => (dialect.as_text(&cell), Ok(vec![("NULL".into(), Some(0))])),
        CategoryKeys::Texts(keys) => (
            dialect.as_text(&cell),
            keys.iter().map(|&(key, code)| Ok((dialect.text(key)?, code))).collect(),
        ),
    };
    let case = |(key, code): (String, Option<usize>)| {
        format!(" WHEN {key} THEN {}", code.map_or("NULL".into(), |code| code.to_string()))
    };
    let unless_missing =
        |unknown: String| format!(" ELSE CASE WHEN {value} IS NOT NULL THEN {unknown} END");
    let otherwise = match model.unknown_category {
        UnknownCategory::Missing => String::new(),
        UnknownCategory::Unlisted => unless_missing(levels.len().to_string()),
        UnknownCategory::Error => {
            let message =
                dialect.text(&format!("the model does not know a category of {name}: "))?;
            unless_missing(dialect.failure(&format!("{message} || CAST({cell} AS TEXT)")))
        }
    };
    Ok(format!("CASE {value}{}{otherwise} END", String::from_iter(keys?.into_iter().map(case))))
}

/// Puts each of the `definitions` in the first layer after all those that it reads.
fn layers_of(definitions: &Definitions, writer: &Writer) -> Vec<Layer> {
    let mut layers = Vec::<Layer>::new();
    for (name, value) in &definitions.list {
        let is_read =
            |layer: &Layer| value.reads(&|wanted| layer.iter().any(|(name, _)| name == wanted));
        let index = layers.iter().rposition(is_read).map_or(0, |last| last + 1);
        layers.resize(layers.len().max(index + 1), Layer::new());
        layers[index].push((name.clone(), writer.expression(value)));
    }
    layers
}

fn margins(model: &Model, offsets: &[String], writer: &Writer) -> Layer {
    let by_output = export::trees_by_output(model, &vec![0.0; model.outputs()]);
    let margin = |(output, trees): (usize, &Vec<_>)| {
        let mut terms = vec![writer.dialect.number(model.intercepts[output])];
        terms.extend(offsets.get(output).map(|offset| writer.name(offset)));
        terms.extend(trees.iter().map(|tree| writer.tree(tree)));
        let sum = grouped(terms, "", "\n    + ");
        // DuckDB searches all but a `CASE` for repeated parts, which would triple the time that it takes to plan.
        let is_fenced = writer.dialect == SqlDialect::DuckDb;
        (
            margin_name(output),
            if is_fenced { format!("CASE WHEN random() < 2 THEN {sum} END") } else { sum },
        )
    };
    by_output.iter().enumerate().map(margin).collect()
}

/// Each database has its own way to keep the rows in order, and to leave the layers out of the result.
fn select(
    layers: &[Layer],
    predictions: Vec<String>,
    query: Query<'_>,
    writer: &Writer,
) -> Result<String> {
    let Query { dialect, table, prediction_names } = query;
    let count = layers.iter().map(Vec::len).sum::<usize>();
    ensure!(
        count <= MAX_VALUES || dialect == SqlDialect::DuckDb,
        Parameter,
        "its columns and outputs take {count} values for each row, and {dialect} has room for {MAX_VALUES}; \
         use the dialect duckdb, or train on fewer columns"
    );
    ensure!(!table.is_empty(), Parameter, "the table needs a name");
    let table = table.iter().map(|part| identifier(part)).collect::<Result<Vec<_>>>()?.join(".");
    let list = |layer: &Layer| {
        String::from_iter(
            layer.iter().map(|(name, value)| format!(",\n  {value} AS {}", writer.name(name))),
        )
    };
    let results = |values: Vec<String>| -> Result<String> {
        let named = values.iter().zip(prediction_names);
        named.map(|(value, name)| Ok(format!(",\n  {value} AS {}", identifier(name)?))).collect()
    };
    let layer_name = |index: usize| writer.name(&format!("layer{index}"));
    Ok(match dialect {
        SqlDialect::DuckDb => {
            let nest = |inner: String, layer: &Layer| {
                format!("(SELECT *{}\nFROM {inner} AS t)", list(layer))
            };
            let names = Vec::from_iter(layers.iter().flatten().map(|(name, _)| writer.name(name)))
                .join(", ");
            format!(
                "SELECT * EXCLUDE ({names}){}\nFROM {}\n",
                results(predictions)?,
                layers.iter().fold(table, nest)
            )
        }
        SqlDialect::PostgreSql => {
            let join = |(index, layer)| {
                format!(
                    "CROSS JOIN LATERAL (SELECT{}\nOFFSET 0) AS {}\n",
                    &list(layer)[1..],
                    layer_name(index)
                )
            };
            let joins = String::from_iter(layers.iter().enumerate().map(join));
            format!("SELECT t.*{}\nFROM {table} AS t\n{joins}", results(predictions)?)
        }
        // It has no lateral join, but a function that gives a table may read the row. So the predictions pass through
        // JSON, where `quote` keeps all their digits.
        SqlDialect::Sqlite => {
            let common_table =
                |(index, layer): (usize, _)| match index.checked_sub(1).map(layer_name) {
                    None => format!("{} AS (SELECT{})", layer_name(0), &list(layer)[1..]),
                    Some(earlier) => {
                        format!(
                            "{} AS (SELECT *{}\nFROM {earlier} LIMIT 1 OFFSET 0)",
                            layer_name(index),
                            list(layer)
                        )
                    }
                };
            let with = Vec::from_iter(layers.iter().enumerate().map(common_table)).join(",\n");
            let unpack = |index| format!("json_extract(scored.value, '$[{index}]')");
            let results = results((0..predictions.len()).map(unpack).collect())?;
            let packed = grouped(
                predictions.iter().map(|value| format!("quote({value})")).collect(),
                "",
                " || ',' || ",
            );
            let last = layer_name(layers.len() - 1);
            format!(
                "SELECT t.*{results}\nFROM {table} AS t\nCROSS JOIN json_each((WITH {with}\n\
                 SELECT '[[' || {packed} || ']]' FROM {last})) AS scored\n"
            )
        }
    })
}
