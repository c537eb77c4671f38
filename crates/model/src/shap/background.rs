//! The background rows of interventional TreeSHAP, which stand in for features that are unknown.

use boskage_data::Table;
use boskage_runtime::{Result, ThreadPool, ensure, ensure_memory};

use crate::{Model, ModelCache, PredictRequest};

pub struct Background {
    pub(super) rows: usize,
    /// The mean offset of each output, if the model reads its offsets from columns.
    pub(super) mean_offsets: Vec<f64>,
    /// Column after column, by slot.
    values: Vec<f64>,
}

impl Background {
    pub fn new(
        model: &Model,
        cache: &ModelCache,
        table: &Table<'_>,
        thread_pool: &ThreadPool,
    ) -> Result<Self> {
        let (rows, chosen) = (table.rows(), cache.flat_ensemble(model).features());
        ensure!(rows > 0, Data, "it has no rows; give some, or no background at all");
        let features = cache.features(model, table, thread_pool)?;
        let bytes = rows.saturating_mul(chosen.len() * size_of::<f64>());
        ensure_memory(bytes, format_args!("{rows} rows of {} columns", chosen.len()))?;

        let mut values = vec![0.0; rows * chosen.len()];
        match features.download(&Vec::from_iter(0..rows), chosen)? {
            Some(copy) => copy.reader(0..chosen.len()).read(0..rows, &mut values, rows),
            None => features.reader(chosen.iter().copied()).read(0..rows, &mut values, rows),
        }
        let outputs = model.offset_features.len();
        let offsets = PredictRequest::read_offsets(&features, &model.offset_features)?;
        let mean = |output| offsets[output..].iter().step_by(outputs).sum::<f64>() / rows as f64;
        Ok(Self { rows, mean_offsets: (0..outputs).map(mean).collect(), values })
    }

    pub(super) fn column(&self, slot: usize) -> &[f64] {
        &self.values[slot * self.rows..][..self.rows]
    }
}
