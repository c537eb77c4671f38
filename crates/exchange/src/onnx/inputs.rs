//! From the graph's inputs to the one matrix that trees read.
//!
//! A category becomes its code there. After the codes of the levels come one for a missing value and
//! one for an unlisted one, so that a split need only ask whether a code is among some.

use boskage_data::{ColumnKind, Conventions, Level, Levels, UnknownCategory};
use boskage_model::Model;
use boskage_runtime::{Result, ensure};

use super::graph::{Graph, Row};
use super::messages::{Attribute, Element};

pub(super) struct Inputs<'m> {
    pub kinds: &'m [ColumnKind],
    pub matrix: String,
    /// Each feature's column in the matrix.
    pub slots: Vec<usize>,
    pub offsets: Option<String>,
}

impl<'m> Inputs<'m> {
    /// The graph takes one matrix if all columns hold numbers, and otherwise each by its name.
    pub(super) fn add(graph: &mut Graph, model: &'m Model) -> Result<Self> {
        let (schema, kinds) = (&model.schema, model.schema.kinds());
        let is_text =
            |kind: &ColumnKind| matches!(kind, ColumnKind::Category(levels) if levels.has_text());
        // A model keeps no levels of a column that it does not read, so those may have been text.
        let is_unread =
            |kind: &ColumnKind| matches!(kind, ColumnKind::Category(levels) if levels.is_empty());
        let is_by_name = kinds.iter().any(is_text)
            || (schema.names().is_some()
                && kinds.iter().any(is_unread)
                && !kinds.iter().all(is_unread));
        let table = (!is_by_name).then(|| {
            let name = graph.fresh("X");
            let table = graph.input(
                &name,
                Row::Doubles(kinds.len()),
                "the columns, in the order of training; times in seconds",
            );
            without_missing_numbers(graph, &table, kinds, schema.conventions())
        });
        let mut parts = Vec::from_iter(table.clone());
        let (mut slots, mut width) = (Vec::new(), table.as_ref().map_or(0, |_| kinds.len()));
        for (feature, kind) in kinds.iter().enumerate() {
            let lacks_zeros = schema.conventions().lacks_zeros(feature);
            let column = match &table {
                Some(_)
                    if is_unread(kind)
                        || !(lacks_zeros || matches!(kind, ColumnKind::Category(_))) =>
                {
                    slots.push(feature);
                    continue;
                }
                None if is_unread(kind) => {
                    slots.push(0);
                    continue;
                }
                Some(table) => graph.columns(table, [feature]),
                None => {
                    let name =
                        schema.names().map(|names| &names[feature]).filter(|it| !it.is_empty());
                    let name =
                        name.cloned().unwrap_or_else(|| graph.fresh(&format!("column_{feature}")));
                    let element = if is_text(kind) { Element::Text } else { Element::Double };
                    let column = graph.input(&name, Row::Single(element), description(kind));
                    match element {
                        Element::Text => column,
                        _ => without_missing_numbers(
                            graph,
                            &column,
                            &kinds[feature..=feature],
                            schema.conventions(),
                        ),
                    }
                }
            };
            parts.push(match kind {
                ColumnKind::Category(levels) => codes(graph, &column, levels, model)
                    .map_err(|error| error.within(schema.key(feature)))?,
                _ if lacks_zeros => without_zeros(graph, &column),
                _ => column,
            });
            slots.push(width);
            width += 1;
        }
        let matrix = graph.side_by_side(&parts);
        let offsets = match &model.offset_features[..] {
            [] => model.needs_offset.then(|| {
                let name = graph.fresh("offset");
                graph.input(&name, Row::of(model.outputs()), "margins to build on")
            }),
            features => Some(graph.columns(&matrix, features.iter().map(|&at| slots[at]))),
        };
        Ok(Self { kinds, matrix, slots, offsets })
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

/// The `matrix`, whose columns are of these `kinds`, with NaN for each missing number.
fn without_missing_numbers(
    graph: &mut Graph,
    matrix: &str,
    kinds: &[ColumnKind],
    conventions: &Conventions,
) -> String {
    conventions.missing_values().fold(matrix.to_owned(), |matrix, value| {
        // A time is never a missing number, and nothing equals NaN.
        let of_kind = |kind: &ColumnKind| match kind {
            ColumnKind::Number | ColumnKind::Category(_) => value,
            _ => f64::NAN,
        };
        let values = graph.constant(&Vec::from_iter(kinds.iter().map(of_kind))[..]);
        let (is_missing, nan) = (graph.apply("Equal", [&matrix, &values]), graph.number(f64::NAN));
        graph.apply("Where", [&is_missing, &nan, &matrix])
    })
}

fn without_zeros(graph: &mut Graph, column: &str) -> String {
    let (zero, missing) = (graph.number(Conventions::ZERO), graph.number(f64::NAN));
    let size = graph.apply("Abs", [column]);
    let is_zero = graph.apply("LessOrEqual", [&size, &zero]);
    graph.apply("Where", [&is_zero, &missing, column])
}

fn codes(graph: &mut Graph, column: &str, levels: &Levels, model: &Model) -> Result<String> {
    let (missing, unknown) = (levels.len(), model.unknown_category);
    let (keys, count) = match levels.has_text() {
        true => text_keys(levels, model.schema.conventions())?,
        false => number_keys(levels)?,
    };
    let other = if unknown == UnknownCategory::Missing { missing } else { missing + 1 };
    let values = Attribute::integers("values_int64s", (0..count).map(|key| key.min(missing)));
    let default = Attribute::integer("default_int64", other as i64);
    let codes = graph.apply_with("LabelEncoder", [column], [keys, values, default]);
    // A graph has no way to fail but by an index that is out of range.
    let last = if unknown == UnknownCategory::Error { missing } else { other };
    Ok(graph.look_up(&Vec::from_iter((0..=last).map(|code| code as f64))[..], &codes))
}

/// The levels, and then the other texts that stand for a missing value: the empty one, and those of
/// the missing numbers.
fn text_keys(levels: &Levels, conventions: &Conventions) -> Result<(Attribute, usize)> {
    ensure!(!levels.has_numbers(), Data, "it has both numbers and text; train with all as text");
    let missing = conventions.missing_numbers.iter().map(String::as_str).chain([""]);
    let missing = missing.filter(|&text| levels.code(&text.into()).is_none());
    let keys = Vec::from_iter(levels.iter().filter_map(Level::as_text).chain(missing));
    Ok((Attribute::texts("keys_strings", keys.iter().copied()), keys.len()))
}

/// The levels, and then NaN.
fn number_keys(levels: &Levels) -> Result<(Attribute, usize)> {
    let mut keys = Vec::from_iter(levels.iter().filter_map(Level::as_number));
    ensure!(
        keys.is_sorted_by(|a, b| a < b),
        Data,
        "a double cannot tell some of its categories apart; train with them as text"
    );
    keys.push(f64::NAN);
    Ok((Attribute::tensor("keys_tensor", &keys[..]), keys.len()))
}
