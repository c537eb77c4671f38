//! An absurd size is an error, and does not abort the process.

use boskage::{Dataset, ErrorKind, Params, Result, Table, Trainer};

#[test]
fn every_job_refuses_too_many_threads() -> Result<()> {
    let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [1, 1, 5, 5])?;
    let booster = Trainer::new(&Params::new().n_estimators(2), &data).run()?;
    for n_jobs in [1025, usize::MAX] {
        for outcome in [
            booster.predictor().n_jobs(n_jobs).predict(data.table()).map(drop),
            booster.explainer().n_jobs(n_jobs).explain(data.table()).map(drop),
            booster.refitter().n_jobs(n_jobs).refit(&data).map(drop),
            Trainer::new(&Params::new().n_jobs(n_jobs), &data).run().map(drop),
        ] {
            let error = outcome.unwrap_err();
            assert!(error.kind() == ErrorKind::Parameter && error.to_string().contains("1024"));
        }
    }
    assert_eq!(
        booster.predictor().n_jobs(1024).predict(data.table())?,
        booster.predict(data.table())?
    );
    Ok(())
}

#[test]
fn a_table_cannot_claim_more_columns_than_memory_holds() {
    let error = Table::from_rows::<f64>([], usize::MAX).unwrap_err();
    assert!(error.kind() == ErrorKind::Data && error.to_string().contains("more memory"));
}
