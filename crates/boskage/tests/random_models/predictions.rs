//! Every way of predicting gives the same bits as a plain walk down each tree.

use std::alloc::{GlobalAlloc, Layout, System};

use boskage::{Booster, Cell, Column, Level, Output, Table};
use boskage_data::{ColumnKind, Conventions, UnknownCategory};
use boskage_math::Simd;
use boskage_model::{Link, Model, ModelCache, PredictOptions, PredictRequest, best_class};
use boskage_runtime::ThreadPool;

use crate::case::{Case, Size, booster, chain_model, plain_model};
use crate::explanations::bits;

pub(crate) const OUTPUTS: [Output; 3] = [Output::Value, Output::Margin, Output::Leaf];

fn cases() -> impl Iterator<Item = (u64, Case)> {
    let sizes = [(0..200, Size::SMALL), (200..250, Size::LARGE), (300..320, Size::DEEP)];
    sizes
        .into_iter()
        .flat_map(|(seeds, size)| seeds.map(move |seed| (seed, Case::new(seed, size))))
        .chain((400..410).map(|seed| (seed, Case::bushy(seed, 600))))
}

fn plain_walk(model: &Model, output: Output, row: &[f64], offsets: Option<&[f64]>) -> Vec<f64> {
    let trees = model.trees_in_use();
    if output == Output::Leaf {
        return trees.iter().map(|tree| tree.leaf_for(|index| row[index]) as f64).collect();
    }
    let in_columns = model.offset_features.iter().map(|&index| &row[index]);
    let mut margins = model.intercepts.clone();
    for (margin, offset) in margins.iter_mut().zip(offsets.into_iter().flatten().chain(in_columns))
    {
        *margin += offset;
    }
    trees.iter().for_each(|tree| tree.add_to(&mut margins, |index| row[index]));
    match (output, model.link) {
        (Output::Value, Link::BestClass) => return vec![best_class::<f64>(&margins)],
        (Output::Value, link) | (_, link @ Link::Sorted) => link.apply::<f64>(&mut margins),
        _ => {}
    }
    margins
}

/// The same rows as `f64`s, as `f32`s and as a sparse matrix.
pub(crate) fn containers(rows: &[Vec<f64>]) -> [Table<'static>; 3] {
    let (cells, columns) = (rows.concat(), rows[0].len());
    let stored = Vec::from_iter((0..cells.len()).filter(|&index| cells[index] != 0.0));
    let starts =
        (0..=rows.len()).map(|row| stored.partition_point(|&index| index < row * columns) as u32);
    let sparse = Table::from_csr(
        Vec::from_iter(starts),
        Vec::from_iter(stored.iter().map(|&index| (index % columns) as u32)),
        Vec::from_iter(stored.iter().map(|&index| cells[index])),
        columns,
    );
    let narrowed = Table::from_rows(Vec::from_iter(cells.iter().map(|&cell| cell as f32)), columns);
    [Table::from_rows(cells, columns), narrowed, sparse].map(Result::unwrap)
}

#[test]
fn batches_equal_the_plain_walk_in_any_container_with_any_simd() {
    for (seed, case) in cases() {
        let (model, cache) = (case.booster.model(), ModelCache::default());
        let offsets = |row| Some(&case.offsets.as_ref()?[row * model.outputs()..]);
        for (container, table) in containers(&case.rows.values).iter().enumerate() {
            let read = |&value: &f64| if container == 1 { f64::from(value as f32) } else { value };
            for output in OUTPUTS {
                let expected =
                    Vec::from_iter(case.rows.values.iter().enumerate().flat_map(|(index, row)| {
                        plain_walk(
                            model,
                            output,
                            &Vec::from_iter(row.iter().map(read)),
                            offsets(index),
                        )
                    }));
                let options = PredictOptions::new(model, output, None).unwrap();
                let request = PredictRequest::new(
                    options,
                    &ModelCache::default(),
                    table,
                    offsets(0),
                    &ThreadPool::new(1),
                )
                .unwrap();
                for (threads, simd) in (1..).zip(Simd::available()) {
                    let found = request.run_on(simd, &cache, &ThreadPool::new(threads)).unwrap();
                    assert!(
                        bits(&found) == bits(&expected),
                        "{seed}, {container}, {output:?}, {simd:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn single_rows_equal_the_plain_walk_and_allocate_nothing() {
    for ((seed, case), output) in cases().zip(OUTPUTS.into_iter().cycle()) {
        let model = case.booster.model();
        let mut predictor = case.booster.predictor().output(output).for_rows().unwrap();
        for (index, row) in case.rows.values.iter().enumerate() {
            let offsets =
                case.offsets.as_ref().map(|all| &all[index * model.outputs()..][..model.outputs()]);
            let before = ALLOCATIONS.get();
            let found = match offsets {
                Some(offsets) => predictor.predict_with_offsets(row, offsets),
                None => predictor.predict(row),
            };
            assert_eq!(ALLOCATIONS.get(), before);
            assert_eq!(
                bits(found.unwrap()),
                bits(&plain_walk(model, output, row, offsets)),
                "{seed}"
            );
        }
    }
}

#[test]
fn very_deep_trees_equal_the_plain_walk() {
    let booster = chain_model(30_000, 3);
    let cells = Vec::from_iter((0..600).map(|n| f64::from(n / 3 * (n / 3))));
    let plain_walk = |row| plain_walk(booster.model(), Output::Value, row, None);
    let expected = Vec::from_iter(cells.chunks(3).flat_map(plain_walk));
    assert_eq!(booster.predict(&Table::from_rows(&cells, 3).unwrap()).unwrap().values(), expected);
    let mut predictor = booster.predictor().for_rows().unwrap();
    assert!(cells.chunks(3).map(|row| predictor.predict(row).unwrap()[0]).eq(expected));
}

/// A model with random trees over two columns: a number, and one of four towns.
fn towns(unknown_category: UnknownCategory, conventions: Conventions) -> Booster {
    let is_suited = |model: &Model| {
        matches!(model.schema.kinds(), [ColumnKind::Number, ColumnKind::Category(levels)] if levels.len() == 4)
            && model.outputs() == 1
            && model.trees.len() > 12
    };
    let mut models = (0..).map(|seed| Case::new(seed, Size { features: 2, ..Size::LARGE }).booster);
    let trees = models.find(|booster| is_suited(booster.model())).unwrap().model().trees.clone();
    let levels = ["Bern", "Lima", "Oslo", "Rome"].map(Level::from).into_iter().collect();
    let model = plain_model(vec![ColumnKind::Number, ColumnKind::Category(levels)], trees);
    let schema = model.schema.with_conventions(conventions).unwrap();
    booster(&Model { unknown_category, schema, ..model })
}

#[test]
fn a_row_is_read_and_refused_as_a_table_is() {
    let levels =
        [None, Some(0.into()), Some(Level::Float(0.25)), Some("Oslo".into()), Some("Kyiv".into())];
    fn cell(level: &Option<Level>) -> Cell<'_> {
        let text = level.as_ref().and_then(Level::as_text);
        text.map_or(level.as_ref().and_then(Level::as_number).into(), Cell::Text)
    }
    let mut refusals = 0;
    for (unknown, zero_is_missing) in [
        (UnknownCategory::Missing, vec![]),
        (UnknownCategory::Unlisted, vec![0]),
        (UnknownCategory::Error, vec![]),
    ] {
        let booster = towns(unknown, Conventions { zero_is_missing, ..Conventions::default() });
        let mut predictor = booster.predictor().for_rows().unwrap();
        for row in levels.iter().flat_map(|a| levels.iter().map(move |b| [a, b])) {
            let columns = row.map(|level| Column::categories(vec![level.clone(); 100]));
            let of_table = booster.predict(&Table::from_columns(columns).unwrap());
            let of_table = of_table.map(|all| all.values()[0]).map_err(|error| error.to_string());
            let before = ALLOCATIONS.get();
            let alone = predictor.predict(row.map(cell));
            assert_eq!(ALLOCATIONS.get() > before, alone.is_err());
            assert_eq!(alone.map(|values| values[0]).map_err(|error| error.to_string()), of_table);
            refusals += usize::from(of_table.is_err());
        }
        assert!(predictor.predict([1.0]).unwrap_err().to_string().contains("has 1 values"));
    }
    assert_eq!(refusals, 16 + 16 + 19);
}

thread_local! {
    static ALLOCATIONS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}
