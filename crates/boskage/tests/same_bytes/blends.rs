//! `effort="high"` chooses and trains the same blend wherever it runs.

use boskage::{Booster, Cell, Column, Dataset, Device, Objective, Params, Table, Trainer};
use boskage_math::RandomKey;

const ROWS: u64 = 600;

/// A shop, an item, a price and an area, and a class that depends on both pairs.
fn row(number: u64) -> ([Option<String>; 2], [f64; 2], u32) {
    let key = RandomKey::new(number);
    let (shop, item) = (key.draw(0) % 9, key.draw(1) % 9);
    let (price, area) = (1.0 + key.fraction(2), 1.0 + key.fraction(3));
    let score = RandomKey::new(shop).fraction(item) + price / area + 0.3 * key.fraction(4);
    let names = [Some(format!("shop {shop}")), (item > 0).then(|| format!("item {item}"))];
    (names, [price, area], u32::from(score > 1.4) + u32::from(score > 1.9))
}

fn dataset() -> Dataset<'static> {
    let rows = Vec::from_iter((0..ROWS).map(row));
    let names = [0, 1].map(|at| Column::strings(rows.iter().map(|row| row.0[at].as_ref())));
    let numbers =
        [0, 1].map(|at| Column::numbers(Vec::from_iter(rows.iter().map(|row| row.1[at]))));
    let table = Table::from_columns(names.into_iter().chain(numbers)).unwrap();
    Dataset::new(table, Vec::from_iter(rows.iter().map(|row| row.2))).unwrap()
}

fn fit(params: Params) -> Booster {
    let (params, data) = (params.effort("high").learning_rate(0.3), dataset());
    let chosen = Trainer::new(&params, &data).choose_params().unwrap();
    let booster = Trainer::new(&chosen, &data).run().unwrap();
    let names = booster.derived_feature_names().join("; ");
    assert!(names.contains("mean_by("), "{names}");
    booster
}

fn all_params() -> [Params; 2] {
    [Params::new(), Params::new().objective(Objective::Softmax)]
}

#[test]
fn threads_change_no_byte_and_the_recorded_parameters_train_the_same() {
    for params in all_params() {
        let expected = fit(params.clone().n_jobs(1)).to_bytes();
        assert!(fit(params.n_jobs(3)).to_bytes() == expected);
        let recorded = Params::of_model(Booster::from_bytes(&expected).unwrap().model()).unwrap();
        assert!(Trainer::new(&recorded, &dataset()).run().unwrap().to_bytes() == expected);
    }
}

#[test]
fn a_row_is_predicted_as_in_a_table_after_loading() {
    let booster = fit(Params::new());
    assert!(booster.model().members.len() > 1);
    let of_table = booster.predict(dataset().table()).unwrap();
    let loaded = Booster::from_bytes(&booster.to_bytes()).unwrap();
    let mut predictor = loaded.predictor().for_rows().unwrap();
    for (number, expected) in (0..).zip(of_table.rows()) {
        let ([shop, item], [price, area], _) = row(number);
        let cells: [Cell<'_>; 4] =
            [shop.as_deref().into(), item.as_deref().into(), price.into(), area.into()];
        assert_eq!(predictor.predict(cells.into_iter()).unwrap(), expected, "row {number}");
    }
}

mod gpu {
    use super::*;

    #[test]
    #[ignore = "needs a GPU"]
    fn a_blend_is_chosen_trained_predicted_and_explained_as_on_the_cpu() {
        let data = dataset();
        for params in all_params() {
            let booster = fit(params.clone().device(Device::Cuda(0)));
            assert!(booster.to_bytes() == fit(params).to_bytes());
            let [on_cpu, on_gpu] = [Device::Cpu, Device::Cuda(0)].map(|device| {
                let predictions = booster.predictor().device(device).predict(data.table());
                (
                    predictions.unwrap(),
                    booster.explainer().device(device).explain(data.table()).unwrap(),
                )
            });
            assert!(on_cpu == on_gpu);
        }
    }
}
