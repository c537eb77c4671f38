use boskage_collective::ShardContext;
use boskage_data::Column;
use boskage_runtime::ThreadPool;
use proptest::prelude::*;

use super::*;

fn fit(table: &Table<'_>, weights: Option<&[f64]>, max_bin: usize) -> Vec<BinnedColumn> {
    let context = ShardContext::single_process(table.rows());
    let config = BinningConfig::new(max_bin);
    Binning::fit(
        &TypedColumns::default().apply(table),
        weights,
        &config,
        &context,
        &ThreadPool::new(2),
    )
    .unwrap()
    .columns
}

/// The bins of a single column, or `None` if no tree could split on it.
fn try_bin(values: &[f64], weights: Option<&[f64]>, max_bin: usize) -> Option<BinnedColumn> {
    fit(&Table::from_columns([Column::numbers(values)]).unwrap(), weights, max_bin).pop()
}

fn bin(values: &[f64], max_bin: usize) -> BinnedColumn {
    try_bin(values, None, max_bin).unwrap()
}

/// `[0, 1, ..., end - 1]`.
fn range(end: u32) -> Vec<f64> {
    (0..end).map(f64::from).collect()
}

#[track_caller]
fn assert_shares_no_bin(column: &BinnedColumn, sentinel: f64, real_values: &[f64]) {
    let sentinel_bin = column.bin(sentinel);
    assert!(real_values.iter().all(|&value| column.bin(value) != sentinel_bin), "{sentinel}");
}

#[test]
fn few_values_get_a_bin_each() {
    let values = [f64::INFINITY, -0.0, 0.0, f64::NAN, 3.0, f64::NEG_INFINITY, 3.0_f64.next_up()];
    assert_eq!(bin(&values, 255).edges, [f64::NEG_INFINITY, 1.5, 3.0, f64::MAX]);
}

#[test]
fn many_values_get_bins_of_equal_weight() {
    assert_eq!(bin(&range(100), 4).edges, [24.5, 49.5, 74.5]);
    let weights = [vec![3.0; 25], vec![1.0; 75]].concat();
    assert_eq!(try_bin(&range(100), Some(&weights), 2).unwrap().edges, [24.5]);
}

#[test]
fn the_scale_of_the_weights_does_not_matter() {
    for unit in [1e-9, 0.1, 1e12] {
        let weights = [vec![1000.0 * unit; 10], vec![unit; 90]].concat();
        assert_eq!(try_bin(&range(100), Some(&weights), 2).unwrap().edges, [4.5]);
    }
}

#[test]
fn a_frequent_value_gets_its_own_bin() {
    let values = [range(100), vec![50.0; 100]].concat();
    assert_eq!(bin(&values, 5).edges, [24.5, 49.5, 50.5, 75.5]);
}

#[test]
fn a_rare_sentinel_gets_its_own_bin() {
    let positive = Vec::from_iter((1..=20_000).map(|n| f64::from(n) / 20.0));
    let signed = Vec::from_iter(positive.iter().map(|value| value - 500.01));
    for (real_values, sentinel, count) in [
        // Far from the real values.
        (&positive, -999.0, 1),
        (&positive, 9999.0, 1),
        // The only negative value.
        (&positive, -1.0, 1),
        // Much more frequent than its neighbours.
        (&positive, 1001.0, 9),
        (&signed, 0.0, 9),
        (&signed, -99.0, 9),
    ] {
        let column = bin(&[real_values.clone(), vec![sentinel; count]].concat(), 255);
        assert_eq!(column.value_bins(), 255);
        assert_shares_no_bin(&column, sentinel, real_values);
    }
}

#[test]
fn a_sentinel_that_the_sample_misses_falls_in_an_outer_bin() {
    let real_values = range(300_000);
    let column = bin(&real_values, 255);
    for sentinel in [-999.0, -1.0, 999_999.0] {
        assert_shares_no_bin(&column, sentinel, &real_values);
    }
}

#[test]
fn a_sample_gives_even_bins_even_if_most_values_are_missing() {
    const ROWS: u32 = 400_000;
    for period in [1, 10] {
        let value =
            |row: u32| if row.is_multiple_of(period) { f64::from(row + 1) } else { f64::NAN };
        let edges = bin(&Vec::from_iter((0..ROWS).map(value)), 255).edges;
        assert_eq!(edges.len(), 254);

        let ideal_width = f64::from(ROWS) / 255.0;
        let errors = edges.windows(2).map(|pair| (pair[1] - pair[0]) / ideal_width - 1.0);
        let rms_error = (errors.map(|error| error * error).sum::<f64>() / 253.0).sqrt();
        assert!(rms_error < 0.1, "one value in {period} rows: {rms_error}");
    }
}

#[test]
fn a_column_that_looks_constant_in_the_sample_is_checked_in_full() {
    for (odd_row, usual_value) in [(1, 0.0), (22, 7.0), (333, f64::NAN), (4444, 0.0)] {
        let mut values = vec![usual_value; 2_000_000];
        values[odd_row] = 1.0;
        assert!(try_bin(&values, None, 255).is_some());
    }
}

#[test]
fn sparse_columns_get_fewer_bins_only_if_there_are_thousands() {
    let values = [range(101), vec![0.0; 4899]].concat();
    let bins_among = |columns| {
        let table = Table::from_columns(vec![Column::numbers(&values); columns]).unwrap();
        fit(&table, None, 255)[0].value_bins()
    };
    assert_eq!(bins_among(1000), 101);
    assert_eq!(bins_among(4096), 64);
}

#[test]
fn only_columns_that_can_be_split_are_binned() {
    assert_eq!(try_bin(&[7.0; 3], None, 255), None);
    assert_eq!(try_bin(&[f64::NAN; 3], None, 255), None);
    assert_eq!(try_bin(&[7.0, 7.0, 8.0], Some(&[1.0, 1.0, 0.0]), 255), None);
    assert_eq!(bin(&[7.0, f64::NAN], 255).bins(), 2);
}

#[test]
fn the_missing_bin_is_dropped_only_to_fit_a_byte() {
    assert_eq!(bin(&range(1000), 256).bins(), 256);
    assert_eq!(bin(&[range(1000), vec![f64::NAN]].concat(), 256).bins(), 257);
    assert_eq!(bin(&range(100_000), 65_535).bins(), 65_536);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn bins_are_ordered_non_empty_and_found_by_the_fast_search(
        values in prop::collection::vec(
            prop_oneof![any::<f64>(), (-3..4).prop_map(f64::from), Just(f64::NAN)], 2..200),
        max_bin in 2..20_usize,
    ) {
        if let Some(column) = try_bin(&values, None, max_bin) {
            prop_assert!(column.value_bins() <= max_bin);
            prop_assert!(column.edges.is_sorted_by(|a, b| a < b));
            let expected: Vec<Bin> = values.iter().map(|&value| column.bin(value)).collect();
            prop_assert!((0..column.missing_bin()).all(|bin| expected.contains(&bin)));
            let mut found = vec![0; values.len()];
            BinFinder::new(&column).find(&values, &mut found);
            prop_assert_eq!(found, expected);
        }
    }
}
