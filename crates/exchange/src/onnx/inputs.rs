//! Turns the graph's inputs into the one matrix of doubles that the trees read.
//!
//! In that matrix a category is its code. A column of `n` categories has two more codes: `n` for a
//! missing value, and `n + 1` for an unknown category. So every categorical split is a test of whether
//! a code is in a set.

use boskage_data::{ColumnKind, Conventions, Level, Levels, UnknownCategory};
use boskage_model::Model;
use boskage_runtime::{Result, ensure};

use super::derived;
use super::graph::{Graph, RowType};
use super::proto::{AttributeProto, DataType};

pub(super) struct Inputs<'m> {
    pub kinds: &'m [ColumnKind],
    pub matrix: String,
    /// Each feature's column in the matrix.
    pub columns: Vec<usize>,
    pub offsets: Option<String>,
}

/// The matrices that are joined side by side into [`Inputs::matrix`], and each feature's column in it.
type Layout = (Vec<String>, Vec<usize>);

impl<'m> Inputs<'m> {
    /// The graph takes one matrix if all columns hold numbers, and otherwise each column by its name.
    pub(super) fn add(graph: &mut Graph, model: &'m Model) -> Result<Self> {
        let kinds = model.schema.kinds();
        let may_have_text = model.schema.names().is_some()
            && kinds.iter().any(is_unused_category)
            && !kinds.iter().all(is_unused_category);
        let has_named_inputs = kinds.iter().any(is_text) || may_have_text;
        let (parts, mut columns) = if has_named_inputs {
            add_named_inputs(graph, model)?
        } else {
            add_matrix_input(graph, model)?
        };
        let mut matrix = graph.concat_columns(&parts);
        let derived = derived::add(graph, model, &matrix, &columns)?;
        // A matrix input is one part of many columns.
        let width = parts.len() + if has_named_inputs { 0 } else { kinds.len() - 1 };
        columns.resize(model.feature_count(), 0);
        let mut parts = vec![matrix];
        for (column, (feature, values)) in (width..).zip(derived) {
            columns[feature] = column;
            parts.push(values);
        }
        matrix = graph.concat_columns(&parts);
        let offsets = match &model.offset_features[..] {
            [] => model.needs_offset.then(|| {
                let name = graph.unique_name("offset");
                graph.input(
                    &name,
                    RowType::of_width(model.offsets_per_row()),
                    "margins to build on",
                )
            }),
            features => Some(
                graph.select_columns(&matrix, features.iter().map(|&feature| columns[feature])),
            ),
        };
        Ok(Self { kinds, matrix, columns, offsets })
    }
}

fn is_text(kind: &ColumnKind) -> bool {
    matches!(kind, ColumnKind::Category(levels) if levels.has_text())
}

/// A model drops the categories of a column that it does not read, so those may have been text. Nor can a graph read free text.
fn is_unused_category(kind: &ColumnKind) -> bool {
    *kind == ColumnKind::Text || matches!(kind, ColumnKind::Category(levels) if levels.is_empty())
}

/// Trees read the input `X` directly, except for the columns that need converting, which are appended.
fn add_matrix_input(graph: &mut Graph, model: &Model) -> Result<Layout> {
    let (kinds, conventions) = (model.schema.kinds(), model.schema.conventions());
    let name = graph.unique_name("X");
    let description = "the columns, in the order of training; times in seconds";
    let table = graph.input(&name, RowType::Doubles(kinds.len()), description);
    let table = replace_missing_numbers(graph, &table, kinds, conventions);
    let (mut parts, mut columns) = (vec![table.clone()], Vec::from_iter(0..kinds.len()));
    for (feature, kind) in kinds.iter().enumerate() {
        let needs_converting =
            conventions.lacks_zeros(feature) || matches!(kind, ColumnKind::Category(_));
        if needs_converting && !is_unused_category(kind) {
            let column = graph.select_columns(&table, [feature]);
            columns[feature] = kinds.len() + parts.len() - 1;
            parts.push(convert_column(graph, column, feature, model)?);
        }
    }
    Ok((parts, columns))
}

/// Each column is an input of its own, unless it is an unused categorical one.
fn add_named_inputs(graph: &mut Graph, model: &Model) -> Result<Layout> {
    let (schema, kinds) = (&model.schema, model.schema.kinds());
    let (mut parts, mut columns) = (Vec::new(), vec![0; kinds.len()]);
    for (feature, kind) in kinds.iter().enumerate().filter(|(_, kind)| !is_unused_category(kind)) {
        let name = schema.names().map(|names| &names[feature]).filter(|name| !name.is_empty());
        let name = name.cloned().unwrap_or_else(|| graph.unique_name(&format!("column_{feature}")));
        let column = if is_text(kind) {
            graph.input(&name, RowType::Scalar(DataType::String), description(kind))
        } else {
            let column = graph.input(&name, RowType::Scalar(DataType::Double), description(kind));
            replace_missing_numbers(graph, &column, &kinds[feature..=feature], schema.conventions())
        };
        columns[feature] = parts.len();
        parts.push(convert_column(graph, column, feature, model)?);
    }
    Ok((parts, columns))
}

/// Turns categories into codes, and zeros into NaN if the feature's zeros are missing.
fn convert_column(
    graph: &mut Graph,
    column: String,
    feature: usize,
    model: &Model,
) -> Result<String> {
    let schema = &model.schema;
    match &schema.kinds()[feature] {
        ColumnKind::Category(levels) => encode_categories(graph, &column, levels, model)
            .map_err(|error| error.within(schema.key(feature))),
        _ if schema.conventions().lacks_zeros(feature) => Ok(replace_zeros(graph, &column)),
        _ => Ok(column),
    }
}

fn description(kind: &ColumnKind) -> &'static str {
    match kind {
        ColumnKind::Instant => "seconds since 1970 began in UTC",
        ColumnKind::LocalTime => "seconds since 1970 began, by the local clock",
        ColumnKind::Duration => "seconds",
        _ => kind.description(),
    }
}

/// Puts NaN in place of the numbers that mark missing values. `kinds` are those of the columns.
fn replace_missing_numbers(
    graph: &mut Graph,
    matrix: &str,
    kinds: &[ColumnKind],
    conventions: &Conventions,
) -> String {
    conventions.missing_values().fold(matrix.to_owned(), |matrix, value| {
        // Such a number does not apply to times. Comparing them with NaN leaves them alone.
        let of_kind = |kind: &ColumnKind| match kind {
            ColumnKind::Number | ColumnKind::Category(_) => value,
            _ => f64::NAN,
        };
        let values = graph.constant(&Vec::from_iter(kinds.iter().map(of_kind))[..]);
        let (is_missing, nan) = (graph.apply("Equal", [&matrix, &values]), graph.number(f64::NAN));
        graph.apply("Where", [&is_missing, &nan, &matrix])
    })
}

fn replace_zeros(graph: &mut Graph, column: &str) -> String {
    let (zero, missing) = (graph.number(Conventions::ZERO), graph.number(f64::NAN));
    let magnitude = graph.apply("Abs", [column]);
    let is_zero = graph.apply("LessOrEqual", [&magnitude, &zero]);
    graph.apply("Where", [&is_zero, &missing, column])
}

fn encode_categories(
    graph: &mut Graph,
    column: &str,
    levels: &Levels,
    model: &Model,
) -> Result<String> {
    let (missing, unknown) = (levels.len(), model.unknown_category);
    let (keys, count) = match levels.has_text() {
        true => text_keys(levels, model.schema.conventions())?,
        false => number_keys(levels)?,
    };
    let unknown_code = if unknown == UnknownCategory::Missing { missing } else { missing + 1 };
    let values = AttributeProto::integers("values_int64s", (0..count).map(|key| key.min(missing)));
    let default = AttributeProto::integer("default_int64", unknown_code as i64);
    let codes = graph.apply_with("LabelEncoder", [column], [keys, values, default]);
    // The only way for a graph to fail is an index out of range. So to refuse unknown categories, the
    // table that converts codes to doubles ends before theirs.
    let last = if unknown == UnknownCategory::Error { missing } else { unknown_code };
    Ok(graph.look_up(&Vec::from_iter((0..=last).map(|code| code as f64))[..], &codes))
}

/// The keys of the `LabelEncoder`, and their number: the categories, and then the strings that mean a
/// missing value.
fn text_keys(levels: &Levels, conventions: &Conventions) -> Result<(AttributeProto, usize)> {
    ensure!(!levels.has_numbers(), Data, "it has both numbers and text; train with all as text");
    let missing = conventions.missing_numbers.iter().map(String::as_str).chain([""]);
    let missing = missing.filter(|&text| levels.code(&text.into()).is_none());
    let keys = Vec::from_iter(levels.iter().filter_map(Level::as_text).chain(missing));
    Ok((AttributeProto::strings("keys_strings", keys.iter().copied()), keys.len()))
}

/// The keys of the `LabelEncoder`, and their number: the categories, and then NaN.
fn number_keys(levels: &Levels) -> Result<(AttributeProto, usize)> {
    let mut keys = Vec::from_iter(levels.iter().filter_map(Level::as_number));
    ensure!(
        keys.is_sorted_by(|a, b| a < b),
        Data,
        "a double cannot tell some of its categories apart; train with them as text"
    );
    keys.push(f64::NAN);
    Ok((AttributeProto::tensor("keys_tensor", &keys[..]), keys.len()))
}
