//! Labels and weights on the device.

use boskage_runtime::{Result, ThreadPool};
use boskage_train::Targets;

use crate::driver::{Buffer, Staging, Stream};
use crate::repr::{Ptr, shared_structs};

shared_structs! {
    /// The two labels of one output.
    struct Labels { first: Ptr<f64>, second: Ptr<f64> }
}

impl Labels {
    pub(crate) fn in_columns(values: Ptr<f64>, rows: usize, columns: [usize; 2]) -> Self {
        let [first, second] = columns.map(|column| values.plus(column * rows));
        Self { first, second }
    }
}

pub(crate) struct DeviceTargets {
    pub rows: usize,
    on_host: Targets,
    values: Buffer<f64>,
    weights: Buffer<f64>,
}

impl DeviceTargets {
    pub(crate) fn new(
        stream: &Stream,
        targets: &Targets,
        thread_pool: &ThreadPool,
    ) -> Result<Self> {
        let upload = |values: &[f64]| {
            let buffer = Buffer::new(stream.gpu(), values.len())?;
            let (to, bytes) = (Ptr::at(buffer.ptr().address()), bytemuck::cast_slice(values));
            Staging::copy((stream.gpu(), thread_pool), to, bytes).map(|()| buffer)
        };
        Ok(Self {
            rows: targets.rows,
            on_host: targets.clone(),
            values: upload(&targets.values)?,
            weights: upload(targets.weights().unwrap_or_default())?,
        })
    }

    pub(crate) fn of(&self, output: usize) -> Labels {
        Labels::in_columns(self.values.ptr(), self.rows, self.on_host.columns_of(output))
    }

    /// Null if all are 1.
    pub(crate) fn weights(&self) -> Ptr<f64> {
        self.weights.ptr()
    }
}
