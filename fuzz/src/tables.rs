//! Reads tables as the command does, and learns from them.

use boskage::{Booster, Dataset, Params, Result, Trainer};
use boskage_read::file::{ColumnSelection, DataFile, Dialect};

use crate::boosters::assert_no_nan;
use crate::file_of;

const MAX_CELLS: usize = 100_000;

/// Reads the table twice: whole without a model, and then in batches for a model trained on the
/// first reading.
pub fn read_table(bytes: &[u8]) -> Result<()> {
    allow_caught_panics();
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

/// The readers turn a library's panic into an error, and the fuzzer's own hook would abort first.
fn allow_caught_panics() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        let abort = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !boskage_read::file::is_catching_panics() {
                abort(panic);
            }
        }));
    });
}
