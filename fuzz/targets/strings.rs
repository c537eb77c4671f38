//! Columns of strings, which may spell numbers, dates, durations or free text. Also date formats and time zones.
#![no_main]

use boskage::{Column, Dataset, Params, Result, Table, Trainer};
use boskage_data::Zone;
use boskage_data::spelling::{DateFormat, number, time};
use boskage_fuzz::assert_no_nan;
use boskage_model::Tokenizer;

/// Enough for a word to be frequent.
const REPEATS: usize = 3;
const FIT_EVERY: usize = 16;
const MAX_CELLS: usize = 20;

fn table_of(cells: &[&str]) -> Result<Table<'static>> {
    let cells =
        cells.repeat(REPEATS).into_iter().map(|cell| Some(cell).filter(|cell| !cell.is_empty()));
    Table::from_columns([Column::strings(cells)])?.with_names(["x"])
}

/// Trains on all the cells but the first, and predicts for all.
fn learn(cells: &[&str], params: &Params) -> Result<()> {
    let table = table_of(&cells[1..])?;
    let labels = Vec::from_iter((0..table.rows()).map(|row| (row % (cells.len() - 1)) as f64));
    let booster = Trainer::new(params, &Dataset::new(table, labels)?).run()?;
    assert_no_nan(booster.predict(&table_of(cells)?)?.values());
    Ok(())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let cells = Vec::from_iter(text.split('\n').take(MAX_CELLS));
    _ = Zone::named(cells[0]);
    if let Ok(format) = cells[0].parse::<DateFormat>() {
        cells.iter().for_each(|cell| _ = time::read_timestamp_as(cell, &format));
    }
    let mut tokenizer = Tokenizer::default();
    for cell in &cells {
        _ = (
            number::read_number(cell),
            number::read_bool(cell),
            number::unit(cell),
            number::looks_like_code(cell),
        );
        _ = (time::read_timestamp(cell), time::read_duration(cell), time::short_year_formats(cell));
        tokenizer.load(cell);
        tokenizer.for_each_word(|_, _| {});
        tokenizer.for_each_ngram(|_, _| {});
    }
    // A fit takes far longer than the parsers, so only some inputs get one.
    if let Some(role) = ["calendar", "text"].get(text.len() % FIT_EVERY) {
        let mut params = Params::new().n_estimators(1).max_depth(2).n_jobs(1);
        params.set(role, vec!["x"]).unwrap();
        _ = learn(&cells, &params);
    }
});
