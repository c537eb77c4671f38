use boskage_data::Column;
use proptest::prelude::*;

use super::*;

fn bin_with(values: &[f64], weights: Option<&[f64]>, max_bin: usize) -> Vec<BinnedColumn> {
    let table = Table::from_columns([Column::numbers(values)]).unwrap();
    let context = ShardContext::single_process(values.len());
    Binning::new(
        &table,
        weights,
        &BinningConfig { max_bin, base_schema: None, excluded_features: Vec::new() },
        &context,
        &ThreadPool::new(1),
    )
    .unwrap()
    .columns
}

fn edges(values: &[f64], max_bin: usize) -> Vec<f64> {
    bin_with(values, None, max_bin).remove(0).edges
}

fn counting(end: u32) -> Vec<f64> {
    (0..end).map(f64::from).collect()
}

#[test]
fn few_values_get_a_bin_each() {
    let values = [f64::INFINITY, -0.0, 0.0, f64::NAN, 3.0, f64::NEG_INFINITY, 3.0_f64.next_up()];
    assert_eq!(edges(&values, 255), [f64::NEG_INFINITY, 1.5, 3.0, f64::MAX]);
}

#[test]
fn many_values_get_bins_of_equal_weight() {
    assert_eq!(edges(&counting(100), 4), [24.5, 49.5, 74.5]);
    let weights: Vec<f64> = (0..100).map(|row| if row < 25 { 3.0 } else { 1.0 }).collect();
    assert_eq!(bin_with(&counting(100), Some(&weights), 2)[0].edges, [24.5]);
}

#[test]
fn a_common_value_has_a_bin_to_itself() {
    let values = [counting(100), vec![50.0; 100]].concat();
    assert_eq!(edges(&values, 5), [24.5, 49.5, 50.5, 75.5]);
}

#[test]
fn a_rare_sentinel_has_a_bin_to_itself() {
    let amounts = Vec::from_iter((1..=20_000).map(|n| f64::from(n) / 20.0));
    let signed = Vec::from_iter(amounts.iter().map(|amount| amount - 500.01));
    // Far away, negative, or often repeated.
    for (real, sentinel, times) in [
        (&amounts, -999.0, 1),
        (&amounts, 9999.0, 1),
        (&amounts, -1.0, 1),
        (&amounts, 1001.0, 9),
        (&signed, 0.0, 9),
        (&signed, -99.0, 9),
    ] {
        let column = bin_with(&[real.clone(), vec![sentinel; times]].concat(), None, 255).remove(0);
        assert_eq!(column.value_bins(), 255);
        assert!(real.iter().all(|&value| column.bin(value) != column.bin(sentinel)), "{sentinel}");
    }
}

#[test]
fn a_sentinel_that_the_sample_misses_is_apart_from_real_values() {
    let real = Vec::from_iter((0..300_000).map(f64::from));
    let column = bin_with(&real, None, 255).remove(0);
    for sentinel in [-999.0, -1.0, 999_999.0] {
        assert!(real.iter().all(|&value| column.bin(value) != column.bin(sentinel)), "{sentinel}");
    }
}

#[test]
fn weights_count_at_any_scale() {
    for unit in [1e-9, 0.1, 1e12] {
        let weights: Vec<f64> =
            (0..100).map(|row| if row < 10 { 1000.0 * unit } else { unit }).collect();
        assert_eq!(bin_with(&counting(100), Some(&weights), 2)[0].edges, [4.5]);
    }
}

#[test]
fn rare_columns_get_fewer_bins_only_among_thousands_like_them() {
    let values = [counting(101), vec![0.0; 4899]].concat();
    let bins = |columns| {
        let table = Table::from_columns(vec![Column::numbers(&values); columns]).unwrap();
        Binning::new(
            &table,
            None,
            &BinningConfig { max_bin: 255, base_schema: None, excluded_features: Vec::new() },
            &ShardContext::single_process(5000),
            &ThreadPool::new(2),
        )
        .unwrap()
        .columns[0]
            .value_bins()
    };
    assert_eq!([bins(1000), bins(4096)], [101, 64]);
}

#[test]
fn a_value_that_the_sample_misses_still_makes_a_column() {
    for (row, usual) in [(1, 0.0), (22, 7.0), (333, f64::NAN), (4444, 0.0)] {
        let mut values = vec![usual; 2_000_000];
        values[row] = 1.0;
        assert_eq!(bin_with(&values, None, 255).len(), 1);
    }
}

#[test]
fn only_columns_that_can_be_split_are_kept() {
    assert!(bin_with(&[7.0; 3], None, 255).is_empty());
    assert!(bin_with(&[f64::NAN; 3], None, 255).is_empty());
    assert!(bin_with(&[7.0, 7.0, 8.0], Some(&[1.0, 1.0, 0.0]), 255).is_empty());
    assert_eq!(bin_with(&[7.0, f64::NAN], None, 255)[0].bins(), 2);
}

#[test]
fn a_byte_holds_256_bins_if_none_is_needed_for_missing_values() {
    assert_eq!(bin_with(&counting(1000), None, 256)[0].bins(), 256);
    assert_eq!(bin_with(&[counting(1000), vec![f64::NAN]].concat(), None, 256)[0].bins(), 257);
    assert_eq!(bin_with(&counting(100_000), None, 65_535)[0].bins(), 65_536);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn bins_are_ordered_occupied_and_found_by_the_fast_search(
        values in prop::collection::vec(
            prop_oneof![any::<f64>(), (-3..4).prop_map(f64::from), Just(f64::NAN)], 2..200),
        max_bin in 2..20_usize,
    ) {
        for column in bin_with(&values, None, max_bin) {
            prop_assert!(column.value_bins() <= max_bin && column.edges.is_sorted_by(|a, b| a < b));
            let plain: Vec<Bin> = values.iter().map(|&value| column.bin(value)).collect();
            prop_assert!((0..column.missing_bin()).all(|bin| plain.contains(&bin)));
            let mut fast = vec![0; values.len()];
            BinFinder::new(&column).find(&values, &mut fast);
            prop_assert_eq!(fast, plain);
        }
    }
}

#[test]
fn a_large_table_gets_even_bins_from_its_sample_even_where_values_are_rare() {
    for every in [1, 10] {
        let value =
            |row: u32| if row.is_multiple_of(every) { f64::from(row + 1) } else { f64::NAN };
        let edges = edges(&Vec::from_iter((0..400_000).map(value)), 255);
        let widths = edges.windows(2).map(|pair| (pair[1] - pair[0]) * 255.0 / 400_000.0);
        let spread =
            (widths.map(|width| (width - 1.0) * (width - 1.0)).sum::<f64>() / 253.0).sqrt();
        assert!(edges.len() == 254 && spread < 0.1, "one row in {every}: {spread}");
    }
}
