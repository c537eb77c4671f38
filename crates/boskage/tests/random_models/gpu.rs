//! The GPU gives the CPU's bits. Run these with `cargo test -- --ignored gpu::`.

use std::sync::Arc;

use boskage::{Device, Explainer, Output, Table};
use boskage_cuda::ForeignMatrix;
use boskage_data::{ColumnKind, DeviceLayout, Dtype};
use cudarc::driver::{CudaContext, DevicePtr};

use crate::case::{Case, MODES, Rows, ShapMode, Size, chain_model};
use crate::explanations::bits;

const DEVICES: [Device; 2] = [Device::Cpu, Device::Cuda(0)];

/// Slow checkers such as compute-sanitizer set this to run fewer cases.
fn cases(seeds: std::ops::Range<u64>, size: Size) -> impl Iterator<Item = (u64, Case)> {
    let stride = std::env::var("BOSKAGE_TEST_STRIDE").map_or(1, |stride| stride.parse().unwrap());
    seeds.step_by(stride).map(move |seed| (seed, Case::new(seed, size)))
}

fn explained(explainer: Explainer<'_>, table: &Table<'_>) -> Vec<u64> {
    bits(explainer.explain(table).unwrap().values())
}

fn agree(explainer: Explainer<'_>, table: &Table<'_>) -> bool {
    let [cpu, gpu] = DEVICES.map(|device| explained(explainer.clone().device(device), table));
    cpu == gpu
}

fn on_device(rows: &Rows) -> Table<'static> {
    let stream = CudaContext::new(0).unwrap().default_stream();
    let cells = stream.clone_htod(&rows.values.concat()).unwrap();
    let layout = DeviceLayout {
        device: 0,
        address: cells.device_ptr(&stream).0,
        dtype: Dtype::F64,
        rows: rows.table.rows(),
        columns: rows.table.columns(),
        row_stride: 8 * rows.table.columns() as i64,
        column_stride: 8,
    };
    // SAFETY: the owner is the memory that the layout describes, and nothing writes to it.
    let matrix = unsafe { ForeignMatrix::new(layout, Arc::new(cells)) };
    Table::from_device(Arc::new(matrix.unwrap())).unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn explanations_are_those_of_the_cpu() {
    for (seed, case) in cases(0..150, Size::SMALL).chain(cases(150..250, Size::LARGE)) {
        for mode in MODES {
            assert!(agree(case.explainer(mode), &case.rows.table), "seed {seed}, {mode:?}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn tables_on_the_device_are_explained_as_on_the_cpu() {
    let is_numeric = |case: &Case| {
        case.booster.model().schema.kinds().iter().all(|kind| *kind == ColumnKind::Number)
    };
    for (seed, case) in cases(0..150, Size::LARGE).filter(|(_, case)| is_numeric(case)) {
        let (table, background) = (on_device(&case.rows), on_device(&case.background));
        let explainer = case.explainer(ShapMode { interactions: seed % 2 == 0, background: true });
        let expected = explained(explainer.clone(), &case.rows.table);
        assert!(explained(explainer.background(&background), &table) == expected, "seed {seed}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn large_trees_tables_and_backgrounds_are_explained_as_on_the_cpu() {
    let cells = Vec::from_iter((0..4_000_000u64).map(|n| (n * 7919 % 1201) as f64));
    let table = |rows: usize, columns| Table::from_rows(&cells[..rows * columns], columns).unwrap();
    assert!(agree(chain_model(20_000, 3).explainer(), &table(70, 3)));
    assert!(agree(chain_model(300, 300).explainer(), &table(70, 300)));
    assert!(agree(chain_model(500, 4).explainer().background(&table(3000, 4)), &table(70, 4)));
    assert!(agree(chain_model(12, 8).explainer().interactions(true), &table(500_000, 8)));
}

#[test]
#[ignore = "needs a GPU"]
fn linear_and_vector_leaves_and_every_link_predict_as_on_the_cpu() {
    for (seed, case) in cases(0..200, Size::LARGE) {
        for output in [Output::Value, Output::Margin, Output::Leaf] {
            let predictor = case.predictor(output);
            let [cpu, gpu] = DEVICES.map(|device| {
                bits(predictor.clone().device(device).predict(&case.rows.table).unwrap().values())
            });
            assert!(cpu == gpu, "seed {seed}, {output:?}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn derived_features_are_predicted_and_explained_as_on_the_cpu() {
    for case in crate::derived_features::pairs(0..30).map(|pair| pair.deriving) {
        let predict = |device, table| {
            bits(case.predictor(Output::Value).device(device).predict(table).unwrap().values())
        };
        let expected = predict(Device::Cpu, &case.rows.table);
        assert!(predict(Device::Cuda(0), &case.rows.table) == expected);
        assert!(MODES.iter().all(|&mode| agree(case.explainer(mode), &case.rows.table)));
        if case.booster.model().schema.kinds().iter().all(|kind| *kind == ColumnKind::Number) {
            let table = on_device(&case.rows);
            let found = case.predictor(Output::Value).predict(&table).unwrap();
            assert!(bits(found.values()) == expected);
        }
    }
}
