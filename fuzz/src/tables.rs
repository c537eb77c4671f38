//! Reads tables as the command does, and learns from them.

use boskage::{Booster, Dataset, Params, Result, Trainer};
use boskage_read::file::{ColumnSelection, DataFile, Dialect};

use crate::boosters::assert_no_nan;
use crate::file_of;

const MAX_CELLS: usize = 100_000;

/// Reads the table twice: whole without a model, and then in batches for a model trained on the
/// first reading.
pub fn read_table(bytes: &[u8]) -> Result<()> {
    let (file, dialect) = (file_of(bytes), Dialect::default());
    let open = || DataFile::open(file.path(), &dialect, |_| {});
    let table = open()?.read(&ColumnSelection::default())?.table;
    if table.rows() * table.columns() > MAX_CELLS {
        return Ok(());
    }
    let (names, labels) = (table.names().unwrap_or_default().to_vec(), 0..table.rows() as u32);
    let booster = learn_from(&Dataset::new(table, Vec::from_iter(labels))?)?;
    let schema = Some(&booster.model().schema);
    for batch in open()?
        .stream(&ColumnSelection { schema, copied: &names, ..ColumnSelection::default() }, 1)?
    {
        assert_no_nan(booster.predict(&batch?.table)?.values());
    }
    Ok(())
}

pub fn learn_from(data: &Dataset<'_>) -> Result<Booster> {
    Trainer::new(&Params::new().n_estimators(1).max_depth(2).n_jobs(1), data).run()
}
