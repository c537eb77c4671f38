//! SHAP values are correct, and have the same bits however they are computed.

use boskage::{Booster, ErrorKind, Output, Table};
use boskage_data::ColumnKind;
use boskage_math::Simd;
use boskage_model::shap::{Background, ShapRequest};
use boskage_model::{ModelCache, PredictOptions, PredictRequest};
use boskage_runtime::ThreadPool;

use crate::brute_force;
use crate::case::{Case, MODES, Size, booster, chain_model, plain_model};

pub(crate) fn bits(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| value.to_bits()).collect()
}

pub(crate) fn are_close(found: &[f64], expected: &[f64], tolerance: f64) -> bool {
    found.len() == expected.len()
        && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance)
}

fn margins(booster: &Booster, table: &Table<'_>) -> Vec<f64> {
    booster.predictor().output(Output::Margin).predict(table).unwrap().into_values()
}

/// The sums of `count` equal parts of the `values`.
pub(crate) fn totals(values: &[f64], count: usize) -> Vec<f64> {
    values.chunks(values.len() / count).map(|part| part.iter().sum()).collect()
}

#[test]
fn values_and_interactions_are_those_of_the_definition() {
    for (seed, mode) in (0..400).flat_map(|seed| MODES.map(|mode| (seed, mode))) {
        let case = Case::new(seed, Size::SMALL);
        let explanations = case.explainer(mode).explain(&case.rows.table).unwrap();
        for (row, found) in explanations.rows().enumerate() {
            let expected = brute_force::explain(&case, row, mode);
            assert!(
                are_close(found, &expected, 1e-13),
                "{seed}, {mode:?}: {found:?}, {expected:?}"
            );
        }
    }
}

#[test]
fn values_add_up_to_the_margins_with_the_same_bits_on_any_threads_and_simd() {
    for (seed, mode) in (0..20).flat_map(|seed| MODES.map(|mode| (seed, mode))) {
        let case = Case::new(seed, Size::LARGE);
        let (table, offsets) = (&case.rows.table, case.offsets.as_deref());
        let expected = case.explainer(mode).n_jobs(1).explain(table).unwrap().into_values();
        let margins = case.predictor(Output::Margin).predict(table).unwrap().into_values();
        assert!(are_close(&totals(&expected, margins.len()), &margins, 1e-12), "{seed}, {mode:?}");

        let options = PredictOptions::new(case.booster.model(), Output::Margin, None).unwrap();
        let cache = ModelCache::default();
        let one_thread = &ThreadPool::new(1);
        let request = PredictRequest::new(options, &cache, table, offsets, one_thread).unwrap();
        let background =
            Background::new(options.model, &cache, &case.background.table, one_thread).unwrap();
        let background = mode.background.then_some(&background);
        let explanation = ShapRequest::new(request, &cache, background, mode.interactions).unwrap();
        for simd in Simd::available() {
            let found = explanation.run_on(simd, &ThreadPool::new(3)).unwrap();
            assert!(bits(&found) == bits(&expected), "{seed}, {mode:?}, {simd:?}");
        }
        let alone = Table::from_rows(&case.rows.values[0], table.columns()).unwrap();
        let mut explainer = case.explainer(mode);
        if let Some(offsets) = offsets {
            explainer = explainer.offsets(&offsets[..offsets.len() / table.rows()]);
        }
        let found = explainer.explain(&alone).unwrap().into_values();
        assert!(bits(&found) == bits(&expected[..found.len()]), "{seed}, {mode:?}, alone");
    }
}

#[test]
fn very_deep_trees_are_explained() {
    for (splits, features) in [(100_000, 3), (300, 300)] {
        let booster = chain_model(splits, features);
        let cells = [0.1, 0.6, 2.0].map(|share| vec![share * splits as f64; features]).concat();
        let table = Table::from_rows(cells, features).unwrap();
        let explainer = booster.explainer();
        for explainer in [explainer.clone(), explainer.background(&table)] {
            let values = explainer.explain(&table).unwrap().into_values();
            assert!(are_close(&totals(&values, 3), &margins(&booster, &table), 1e-9));
        }
    }
}

#[test]
fn a_large_background_is_the_mean_of_its_halves() {
    let booster = chain_model(500, 4);
    let cells = Vec::from_iter((0..12_000).map(|n| f64::from(n * 7919 % 1201)));
    let table = Table::from_rows(&cells[..40], 4).unwrap();
    let [whole, first, second] = [&cells[..], &cells[..6000], &cells[6000..]].map(|cells| {
        let background = Table::from_rows(cells, 4).unwrap();
        booster.explainer().background(&background).explain(&table).unwrap().into_values()
    });
    let mean = Vec::from_iter(first.iter().zip(&second).map(|(a, b)| (a + b) / 2.0));
    assert!(are_close(&whole, &mean, 1e-11));
}

#[test]
fn zero_rounds_give_only_the_bias_and_zero_rows_keep_the_shape() {
    let (booster, table) = (chain_model(3, 2), Table::from_rows([5, 1], 2).unwrap());
    assert_eq!(booster.explainer().rounds(0).explain(&table).unwrap().values(), [0.0; 3]);
    let empty = Table::from_rows([0; 0], 2).unwrap();
    assert_eq!(
        booster.explainer().interactions(true).explain(&empty).unwrap().shape(),
        [0, 1, 3, 3]
    );
}

#[test]
fn an_unfit_background_and_an_oversized_answer_are_refused() {
    let (chain, table) = (chain_model(3, 2), Table::from_rows([5, 1], 2).unwrap());
    for (cells, columns, reason) in [(&[][..], 2, "no rows"), (&[1, 2, 3], 3, "3 columns")] {
        let background = Table::from_rows(cells, columns).unwrap();
        let message =
            chain.explainer().background(&background).explain(&table).unwrap_err().to_string();
        assert!(message.starts_with("background: ") && message.contains(reason), "{message}");
    }
    let wide = booster(&plain_model(vec![ColumnKind::Number; 50_000], Vec::new()));
    let table = Table::from_csr(vec![0u32; 100_001], [0u32; 0], [0f32; 0], 50_000).unwrap();
    let error = wide.explainer().interactions(true).explain(&table).unwrap_err();
    assert!(error.kind() == ErrorKind::Data && error.to_string().contains("GiB"), "{error}");
}
