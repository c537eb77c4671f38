//! Which device does a job.

use boskage_runtime::bail;

use crate::{Device, Result, Table};

/// The device that was asked for, or else the one that holds the tables.
pub(crate) fn choose<'t, 'a: 't>(
    asked: Option<Device>,
    tables: impl IntoIterator<Item = &'t Table<'a>>,
) -> Result<Device> {
    let mut chosen = asked;
    for holder in tables.into_iter().filter_map(Table::device).map(Device::Cuda) {
        let device = *chosen.get_or_insert(holder);
        if device != holder {
            bail!(
                Device,
                "a table is on {holder}, but the device is {device}; move the table, or use device \"{holder}\""
            );
        }
    }
    Ok(chosen.unwrap_or_default())
}
