//! Datasets that are built from batches.

use boskage::{Batches, Dataset, Params, Result, Table, Trainer};

/// Joins two batches of three rows, which have these numbers of offsets.
fn join(offsets: [usize; 2]) -> Result<()> {
    let mut batches = Batches::new()?;
    for count in offsets {
        let batch = Dataset::new(Table::from_rows([1, 2, 3], 1)?, [0, 0, 1])?;
        batches = batches.append(&batch.with_offsets(vec![0.5; count])?)?;
    }
    Ok(())
}

#[test]
fn each_batch_must_have_the_right_number_of_offsets() {
    join([6, 6]).unwrap();
    for (offsets, reason) in
        [([4, 2], "batch 0: there are 4 offsets for 3 rows"), ([3, 9], "batch 1: it differs")]
    {
        let error = join(offsets).unwrap_err();
        assert!(error.to_string().starts_with(reason), "{error}");
    }
}

#[test]
fn bins_serve_as_a_background_only_if_the_model_splits_between_them() -> Result<()> {
    let values = Vec::from_iter((0..200).map(f64::from));
    let rows = Dataset::new(Table::from_rows(values.clone(), 1)?, values)?;
    let [coarse, fine] = [4, 255].map(|bins| Params::new().max_bin(bins).n_estimators(3));
    let bins = Batches::new()?.append(&rows)?.finish(&coarse)?;

    let booster = Trainer::new(&coarse, &bins).run()?;
    let against = |background| booster.explainer().background(background).explain(rows.table());
    assert_eq!(against(bins.table())?.values(), against(rows.table())?.values());

    let booster = Trainer::new(&fine, &rows).run()?;
    let error = booster.explainer().background(bins.table()).explain(rows.table()).unwrap_err();
    assert!(error.to_string().starts_with("background: the model needs more of"), "{error}");
    Ok(())
}
