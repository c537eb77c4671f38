//! A table with dates, text, groups and numbers written as strings gives the same model however it is held
//! and wherever it is trained, with every automatic choice made on the way.

use std::ops::Range;

use boskage::{
    Batches, Booster, Cell, Column, Dataset, Device, Objective, Params, Result, Table, Trainer,
};
use boskage_collective::ShardContext;
use boskage_math::RandomKey;

use crate::shards::on_shards;

const ROWS: usize = 1500;
const NAMES: [&str; 5] = ["placed", "due", "note", "amount", "customer"];

/// The cells of a row, and its class. The clock changes to summer time, the first rows have no note, and
/// only later rows show that the day comes first and that amounts have a decimal comma.
fn row(number: usize) -> ([Option<String>; 5], u32) {
    const WORDS: [&str; 9] = ["fresh", "stale", "très", "bread", "late", "kind", "box", "好", "no"];
    let draw = |stream, count| (RandomKey::new(stream).draw(number as u64) % count) as usize;
    let (month, day, hour) = (2 + number / 420, 1 + number % 420 / 15, 6 + number % 15);
    let offset = if month < 4 { "+01:00" } else { "+02:00" };
    let note = Vec::from_iter((0..6).map(|word| WORDS[draw(word, 9)])).join(" ");
    let (amount, customer) = (draw(6, 900), draw(7, 60));
    let score = usize::from(note.contains("stale")) + usize::from(hour > 15) + customer % 2;
    let cells = [
        Some(format!("2023-{month:02}-{day:02}T{hour:02}:00:00{offset}")),
        Some(format!(
            "{:02}/{:02}/2023",
            1 + draw(8, if number < 700 { 12 } else { 28 }),
            6 + draw(9, 6)
        )),
        (number >= 300).then_some(note),
        Some(if number < 700 { format!("{amount},125") } else { format!("{amount},5") }),
        (!number.is_multiple_of(97)).then(|| format!("C{customer}")),
    ];
    (cells, ((score + amount / 800 + draw(10, 2)) / 2) as u32)
}

fn dataset(rows: Range<usize>) -> Dataset<'static> {
    let (cells, classes): (Vec<_>, Vec<_>) = rows.map(row).unzip();
    let column = |index: usize| match cells.iter().any(|row| row[index].is_some()) {
        true => Column::strings(cells.iter().map(|row| row[index].as_ref())),
        false => Column::numbers(vec![f64::NAN; cells.len()]),
    };
    let table = Table::from_columns((0..NAMES.len()).map(column)).unwrap();
    Dataset::new(table.with_names(NAMES).unwrap(), classes).unwrap()
}

/// Each way to validate, with one score and with several.
fn all_params() -> [Params; 4] {
    let regression = Params::new().max_depth(3).learning_rate(0.3);
    let classes = regression.clone().objective(Objective::Softmax);
    [
        classes.clone(),
        regression.clone().group_column("customer"),
        classes.group_column("customer").time_column("none"),
        regression.validation_fraction(0.2).early_stopping_rounds(3),
    ]
}

fn fit(params: &Params, data: &Dataset<'_>, shard: Option<ShardContext>) -> Result<Booster> {
    let shard = shard.unwrap_or_else(|| ShardContext::single_process(data.table().rows()));
    let chosen = Trainer::new(params, data).shard(shard.clone()).choose_params()?;
    Trainer::new(&chosen, data).shard(shard).run()
}

fn expected_bytes(params: &Params) -> Vec<u8> {
    let booster = fit(&params.clone().n_jobs(1), &dataset(0..ROWS), None).unwrap();
    let names = booster.derived_feature_names().join("; ");
    assert!(names.contains("hour(placed)") && names.contains("note has \"stale\""), "{names}");
    booster.to_bytes()
}

#[test]
fn threads_and_shards_train_the_same_bytes() {
    for params in all_params() {
        let expected = expected_bytes(&params);
        assert!(
            fit(&params.clone().n_jobs(3), &dataset(0..ROWS), None).unwrap().to_bytes() == expected
        );
        let outcomes = on_shards(&[0, 200, 200, 690, ROWS], |rows, shard| {
            fit(&params.clone().n_jobs(1), &dataset(rows), Some(shard))
        });
        for booster in outcomes {
            assert!(booster.unwrap().to_bytes() == expected, "{params:?}");
        }
    }
}

#[test]
fn batches_train_the_same_bytes() {
    let mut batches = Batches::new().unwrap();
    for rows in [0..200, 200..690, 690..ROWS] {
        batches = batches.append(&dataset(rows)).unwrap();
    }
    let binned = batches.finish(&Params::new()).unwrap();
    for params in all_params() {
        match fit(&params, &binned, None) {
            Ok(booster) => assert!(booster.to_bytes() == expected_bytes(&params), "{params:?}"),
            Err(error) => {
                assert!(params.get("group_column").is_some(), "{error}");
                assert!(
                    error.to_string().contains("give the ids as the dataset's groups"),
                    "{error}"
                );
            }
        }
    }
}

#[test]
fn more_rounds_equal_one_longer_fit() {
    let params = Params::new().calendar("auto").text("auto").subsample(0.7).max_depth(3);
    let data = dataset(0..ROWS);
    let whole = Trainer::new(&params.clone().n_estimators(30), &data).run().unwrap();
    let first = Trainer::new(&params.n_estimators(2), &data).run().unwrap();
    let first = Booster::from_bytes(&first.to_bytes()).unwrap();
    let rest = Params::new().n_estimators(28);
    let continued = Trainer::new(&rest, &dataset(0..ROWS)).init_model(&first).run().unwrap();
    assert!(first.derived_feature_names().len() < whole.derived_feature_names().len());
    assert!(continued.to_bytes() == whole.to_bytes());
}

#[test]
fn a_raw_row_is_predicted_as_in_a_table() {
    let data = dataset(0..ROWS);
    let booster = Booster::from_bytes(&expected_bytes(&all_params()[0])).unwrap();
    let of_table = booster.predict(data.table()).unwrap();
    let mut predictor = booster.predictor().for_rows().unwrap();
    for (number, expected) in of_table.rows().enumerate() {
        let (cells, _) = row(number);
        let cells = cells.iter().map(|cell| Cell::from(cell.as_deref()));
        assert_eq!(predictor.predict(cells).unwrap(), expected, "row {number}");
    }
}

mod gpu {
    use super::*;

    #[test]
    #[ignore = "needs a GPU"]
    fn a_raw_table_trains_predicts_and_explains_as_on_the_cpu() {
        let data = dataset(0..ROWS);
        for params in all_params() {
            let booster = fit(&params.clone().device(Device::Cuda(0)), &data, None).unwrap();
            assert!(booster.to_bytes() == expected_bytes(&params), "{params:?}");
            let [on_cpu, on_gpu] = [Device::Cpu, Device::Cuda(0)].map(|device| {
                let predictions = booster.predictor().device(device).predict(data.table());
                (
                    predictions.unwrap(),
                    booster.explainer().device(device).explain(data.table()).unwrap(),
                )
            });
            assert!(on_cpu == on_gpu, "{params:?}");
        }
    }
}
