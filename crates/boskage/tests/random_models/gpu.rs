//! The GPU gives the CPU's bits. Run these with `cargo test -- --ignored gpu::`.

use std::ops::Range;
use std::sync::Arc;

use boskage::{Device, Explainer, Output, Table};
use boskage_data::{ColumnKind, DeviceLayout, Dtype, Element};
use boskage_gpu::ForeignMatrix;
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use cudarc::driver::{CudaContext, DevicePtr, DeviceRepr};

use crate::case::{Case, MODES, Rows, ShapMode, Size, chain_model};
use crate::explanations::bits;

const DEVICES: [Device; 2] = [Device::Cpu, Device::Cuda(0)];

/// Slow checkers such as compute-sanitizer set this to run fewer cases.
fn some_of(seeds: Range<u64>) -> impl Iterator<Item = u64> {
    let stride = std::env::var("BOSKAGE_TEST_STRIDE").map_or(1, |stride| stride.parse().unwrap());
    seeds.step_by(stride)
}

fn cases(seeds: Range<u64>, size: Size) -> impl Iterator<Item = (u64, Case)> {
    some_of(seeds).map(move |seed| (seed, Case::new(seed, size)))
}

fn explained(explainer: Explainer<'_>, table: &Table<'_>) -> Vec<u64> {
    bits(explainer.explain(table).unwrap().values())
}

fn agree(explainer: Explainer<'_>, table: &Table<'_>) -> bool {
    let [cpu, gpu] = DEVICES.map(|device| explained(explainer.clone().device(device), table));
    cpu == gpu
}

fn on_device(rows: &Rows) -> Table<'static> {
    cells_on_device(&rows.values.concat(), rows.table.columns())
}

fn cells_on_device<T: Element + DeviceRepr>(cells: &[T], columns: usize) -> Table<'static> {
    let (stream, rows) = (CudaContext::new(0).unwrap().default_stream(), cells.len() / columns);
    let cells = stream.clone_htod(cells).unwrap();
    let layout = DeviceLayout {
        device: 0,
        address: cells.device_ptr(&stream).0,
        dtype: Dtype::of::<T>(),
        rows,
        columns,
        row_stride: (columns * size_of::<T>()) as i64,
        column_stride: size_of::<T>() as i64,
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
fn ranked_trees_predict_as_on_the_cpu_for_any_number_and_type_of_rows() {
    let context = CudaContext::new(0).unwrap();
    let multiprocessors = context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).unwrap();
    for seed in some_of(0..30) {
        let case = Case::bushy(seed, 1100);
        let (cells, columns) = (case.rows.values.concat(), case.rows.table.columns());
        // The size of a tile follows from the rows for each multiprocessor.
        let max_share = if columns > 100 { 140 } else { 1100 };
        let shares = [1100, 1024, 300, 140, 70, 1].into_iter().filter(|&share| share <= max_share);
        for (turn, share) in (seed / 10..).zip(shares) {
            let rows = share * multiprocessors as usize + 1;
            let cells = cells.iter().copied().cycle().take(rows * columns);
            let [on_host, resident] = match turn % 6 {
                0 | 4 => in_both_places(cells, columns),
                1 | 3 => in_both_places(cells.map(|cell| cell as f32), columns),
                2 => in_both_places(cells.map(|cell| cell as i16), columns),
                _ => in_both_places(cells.map(|cell| cell as i64), columns),
            };
            let offsets = case.offsets.iter().flatten().copied().cycle();
            let offsets = Vec::from_iter(offsets.take(rows * case.booster.outputs()));
            let mut predictor = case.booster.predictor();
            if case.offsets.is_some() {
                predictor = predictor.offsets(&offsets);
            }
            let predict = |device, table| {
                bits(predictor.clone().device(device).predict(table).unwrap().values())
            };
            let expected = predict(Device::Cpu, &on_host);
            assert!(predict(Device::Cuda(0), &on_host) == expected, "seed {seed}, {rows} rows");
            assert!(predict(Device::Cuda(0), &resident) == expected, "seed {seed}, {rows} rows");
        }
    }
}

fn in_both_places<T: Element + DeviceRepr>(
    cells: impl Iterator<Item = T>,
    columns: usize,
) -> [Table<'static>; 2] {
    let cells = Vec::from_iter(cells);
    let resident = cells_on_device(&cells, columns);
    [Table::from_rows(cells, columns).unwrap(), resident]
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
