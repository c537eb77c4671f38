//! Exports a model as one C file: `header.c`, then the model's tables and formulas, and then `predict.c`.
//!
//! The trees are tables, and not nested `if`s. A processor would mispredict those, and a compiler is slow on them.

mod text;
mod trees;

use boskage_data::{ColumnKind, Conventions, UnknownCategory};
use boskage_model::Model;
use boskage_runtime::Result;

use self::text::{array, expression, number, string};
use crate::category_keys::CategoryKeys;
use crate::export;
use crate::formula::{self, feature_name, margin_name};

/// `prediction_names` has one for each number that the model predicts.
pub(crate) fn write(model: &Model, prediction_names: &[String]) -> Result<Vec<u8>> {
    let (mut columns, width) = (model.columns_in_use(), model.schema.kinds().len());
    if model.unknown_category == UnknownCategory::Error {
        columns = model.needed_features();
    }
    let derived = model.features_in_use().into_iter().filter(|&feature| feature >= width);
    let features = Vec::from_iter(columns.iter().copied().chain(derived));
    let offsets = if model.needs_offset { model.offsets_per_row() } else { 0 };
    let constants = [
        ("INPUT_COUNT", columns.len()),
        ("FEATURE_COUNT", features.len()),
        ("MARGIN_COUNT", model.outputs()),
        ("OFFSET_COUNT", offsets),
        ("UNKNOWN_IS_ERROR", (model.unknown_category == UnknownCategory::Error).into()),
        ("UNKNOWN_IS_MISSING", (model.unknown_category == UnknownCategory::Missing).into()),
    ];
    let offset_feature = |output: usize| {
        let position = model
            .offset_features
            .get(output)
            .and_then(|column| features.binary_search(column).ok());
        position.map_or(-1, |position| position as i64)
    };
    let strings =
        |texts: &[String]| texts.iter().map(|text| string(text)).collect::<Result<Vec<_>>>();
    let column_names = Vec::from_iter((0..width).map(|column| export::column_name(model, column)));
    let parts = [
        include_str!("header.c").into(),
        format!(
            "const int PUBLIC(columns) = {width}, PUBLIC(offsets) = {offsets}, PUBLIC(outputs) = {};\n",
            prediction_names.len()
        ),
        array("const char *const PUBLIC(column_names)", strings(&column_names)?),
        array("const char *const PUBLIC(output_names)", strings(prediction_names)?),
        constants.map(|(name, value)| format!("#define {name} {value}\n")).concat(),
        inputs(model, &columns)?,
        array("static const double INTERCEPTS", model.intercepts.iter().copied().map(number)),
        array("static const int OFFSET_FEATURES", (0..model.outputs()).map(offset_feature)),
        derive(model, &features)?,
        apply_link(model),
        trees::write(model, &features)?,
        include_str!("predict.c").into(),
    ];
    Ok(parts.join("\n").into_bytes())
}

/// The tables that say how to read these `columns`. Each ends with an entry that is never used.
fn inputs(model: &Model, columns: &[usize]) -> Result<String> {
    let (conventions, mut inputs, mut keys) = (model.schema.conventions(), Vec::new(), Vec::new());
    for &column in columns {
        let first_key = keys.len();
        let mut add_keys = |levels| -> Result<&str> {
            match CategoryKeys::new(levels, conventions)? {
                CategoryKeys::Numbers(numbers) => {
                    keys.extend(
                        numbers
                            .iter()
                            .map(|&(key, code)| format!("{{NULL, {}, {code}}}", number(key))),
                    );
                    Ok("NUMERIC_CATEGORY")
                }
                CategoryKeys::Texts(texts) => {
                    for (key, code) in texts {
                        keys.push(format!(
                            "{{{}, 0, {}}}",
                            string(key)?,
                            number(code.map_or(f64::NAN, |code| code as f64))
                        ));
                    }
                    Ok("TEXT_CATEGORY")
                }
            }
        };
        let (kind, categories) = match &model.schema.kinds()[column] {
            ColumnKind::Category(levels) => (
                add_keys(levels).map_err(|error| error.within(model.schema.key(column)))?,
                levels.len(),
            ),
            _ if conventions.lacks_zeros(column) => ("NUMBER_WITHOUT_ZEROS", 0),
            ColumnKind::Number => ("NUMBER", 0),
            _ => ("TIME", 0),
        };
        inputs.push(format!(
            "{{{column}, {first_key}, {}, {categories}, {kind}}}",
            keys.len() - first_key
        ));
    }
    inputs.push("{0, 0, 0, 0, TIME}".into());
    keys.push("{NULL, 0, 0}".into());
    let parts = [
        format!("#define ZERO {}\n", number(Conventions::ZERO)),
        array(
            "static const double MISSING_NUMBERS",
            conventions.missing_values().chain([f64::NAN]).map(number),
        ),
        array("static const Input INPUTS", inputs),
        array("static const Key KEYS", keys),
    ];
    Ok(parts.concat())
}

/// The function that fills in the derived ones of the `features`.
fn derive(model: &Model, features: &[usize]) -> Result<String> {
    let places = features
        .iter()
        .enumerate()
        .map(|(at, &feature)| (feature_name(feature), format!("features[{at}]")));
    let places = std::collections::HashMap::<_, _>::from_iter(places);
    let spell = |name: &str| places.get(name).map_or(name, String::as_str).to_owned();
    let mut text = String::from("static void derive(double *features) {\n    (void)features;\n");
    for (name, value) in formula::derived_features(model)?.list {
        let place = places.get(&name).cloned().unwrap_or_else(|| format!("const double {name}"));
        text += &format!("    {place} = {};\n", expression(&value, &spell));
    }
    Ok(text + "}\n")
}

fn apply_link(model: &Model) -> String {
    let (named, predictions) = formula::predictions(model);
    let mut text =
        String::from("static void apply_link(const double *margins, double *predictions) {\n");
    for output in 0..model.outputs() {
        // A distribution's mean may not depend on its spread.
        text += &format!(
            "    const double {0} = margins[{output}];\n    (void){0};\n",
            margin_name(output)
        );
    }
    for (name, value) in named.list {
        text += &format!("    const double {name} = {};\n", expression(&value, &str::to_owned));
    }
    for (index, value) in predictions.iter().enumerate() {
        text += &format!("    predictions[{index}] = {};\n", expression(value, &str::to_owned));
    }
    text + "}\n"
}
