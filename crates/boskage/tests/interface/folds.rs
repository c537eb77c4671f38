//! Cross-validation.

use boskage::{Dataset, Folds, Params, Result, Table, Trainer};

/// No tree can split it, so a model predicts the mean of its training labels.
fn constant_rows() -> Result<Dataset<'static>> {
    Dataset::new(Table::from_rows([7; 4], 1)?, [1, 3, 8, 10])
}

#[test]
fn a_row_gets_the_mean_of_the_folds_that_held_it_out() -> Result<()> {
    let folds = Folds::listed([(vec![0, 1], vec![2, 3]), (vec![1, 2], vec![0, 3])]);
    let training = Trainer::new(&Params::new(), &constant_rows()?).start_folds(&folds)?;
    assert_eq!(format!("{:?}", training.out_of_fold()?.values()), "[5.5, NaN, 2.0, 3.75]");
    Ok(())
}

#[test]
fn without_folds_no_row_is_held_out() -> Result<()> {
    let training = Trainer::new(&Params::new(), &constant_rows()?).start()?;
    assert_eq!(format!("{:?}", training.out_of_fold()?.values()), "[NaN, NaN, NaN, NaN]");
    Ok(())
}

#[test]
fn listed_folds_cannot_be_stratified_or_grouped() -> Result<()> {
    let (params, data) = (Params::new(), constant_rows()?);
    let listed = || Folds::listed([(vec![0, 1], vec![2, 3])]);
    for folds in [listed().stratified(true), listed().grouped([0, 1, 1, 2])] {
        let error = Trainer::new(&params, &data).start_folds(&folds).map(drop).unwrap_err();
        assert!(error.to_string().contains("cannot be stratified or grouped"), "{error}");
    }
    Ok(())
}
