//! What must hold for every model, wherever it came from.

use boskage::{Booster, Column, Importance, Output, SqlDialect, Table};
use boskage_data::ColumnKind;
use boskage_exchange::Target;

const NUMBERS: [f64; 6] = [0.0, 1.0, -2.5, f64::NAN, f64::MAX, f64::NEG_INFINITY];
/// Larger models are valid too, but would slow the search.
const MAX_FEATURES: usize = 200;
const MAX_OUTPUTS: usize = 50;

pub fn load_and_use(bytes: &[u8]) {
    if let Ok(booster) = Booster::from_bytes(bytes) {
        use_booster(&booster);
    }
}

pub fn use_booster(booster: &Booster) {
    if booster.features() > MAX_FEATURES || booster.model().outputs() > MAX_OUTPUTS {
        return;
    }
    let bytes = booster.to_bytes();
    assert!(Booster::from_bytes(&bytes).unwrap().to_bytes() == bytes);
    booster.to_json();
    booster.importance(Importance::Gain);
    for target in [Target::XgboostJson, Target::Lightgbm, Target::Onnx] {
        _ = boskage_exchange::write(booster.model(), target);
    }

    _ = boskage_exchange::write(booster.model(), Target::C { prediction_names: &[] });
    _ = booster.to_sql(SqlDialect::Sqlite, &["input"]);

    let Ok(table) = rows_for(booster) else { return };
    _ = booster.drift(&table);
    _ = booster.predictor().intervals(&table, 0.5);
    _ = booster.predictor().sets(&table, 0.5);
    _ = booster.predictor().quantiles(&table, &[0.1]);
    for output in [Output::Value, Output::Margin, Output::Leaf] {
        if let Ok(predictions) = booster.predictor().output(output).predict(&table) {
            assert_no_nan(predictions.values());
        }
    }
    for explainer in [booster.explainer(), booster.explainer().background(&table)] {
        if let Ok(explanations) = explainer.explain(&table) {
            assert_no_nan(explanations.values());
        }
    }
}

#[track_caller]
pub fn assert_no_nan(values: &[f64]) {
    assert!(!values.iter().any(|value| value.is_nan()), "{values:?}");
}

fn rows_for(booster: &Booster) -> boskage::Result<Table<'static>> {
    let column = |(feature, kind): (usize, &ColumnKind)| {
        let choices = (0..NUMBERS.len()).map(|row| (row + feature) % NUMBERS.len());
        match kind {
            ColumnKind::Category(levels) => {
                Column::categories(choices.map(|choice| levels.get(choice).cloned()))
            }
            ColumnKind::Text => {
                Column::strings(choices.map(|choice| Some(&"the cat sat down"[3 * choice..])))
            }
            ColumnKind::LocalTime => {
                Column::strings(choices.map(|choice| Some(format!("197{choice}-03-01 12:30"))))
            }
            ColumnKind::Instant => {
                Column::strings(choices.map(|choice| Some(format!("203{choice}-03-01T12:30Z"))))
            }
            _ => Column::numbers(Vec::from_iter(choices.map(|choice| NUMBERS[choice]))),
        }
    };
    Table::from_columns(booster.model().schema.kinds().iter().enumerate().map(column))
}
