//! Labels and weights on the device.

use boskage_runtime::{Result, ThreadPool};
use boskage_train::Targets;

use crate::driver::{Buffer, Stream, transfer};
use crate::repr::{Ptr, impl_repr};

/// The two label columns of one output. Most losses have one label, and get it twice.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Labels {
    pub first: Ptr<f64>,
    pub second: Ptr<f64>,
}

impl_repr! { Labels { first, second } }

impl Labels {
    /// Two `columns` of a column-major matrix.
    pub(super) fn in_matrix(matrix: Ptr<f64>, rows: usize, columns: [usize; 2]) -> Self {
        let [first, second] = columns.map(|column| matrix.plus(column * rows));
        Self { first, second }
    }
}

pub(super) struct DeviceTargets {
    pub on_host: Targets,
    labels: Buffer<f64>,
    weights: Buffer<f64>,
}

impl DeviceTargets {
    pub(super) fn new(
        stream: &Stream,
        targets: &Targets,
        thread_pool: &ThreadPool,
    ) -> Result<Self> {
        let upload = |values: &[f64]| -> Result<Buffer<f64>> {
            let buffer = Buffer::new(stream.gpu(), values.len())?;
            transfer::upload(
                stream.gpu(),
                thread_pool,
                buffer.ptr().cast(),
                bytemuck::cast_slice(values),
            )?;
            Ok(buffer)
        };
        Ok(Self {
            on_host: targets.clone(),
            labels: upload(&targets.values)?,
            weights: upload(targets.weights().unwrap_or_default())?,
        })
    }

    pub(super) fn rows(&self) -> usize {
        self.on_host.rows
    }

    pub(super) fn labels_of(&self, output: usize) -> Labels {
        Labels::in_matrix(self.labels.ptr(), self.rows(), self.on_host.columns_of(output))
    }

    /// Null if all are 1.
    pub(super) fn weights(&self) -> Ptr<f64> {
        self.weights.ptr()
    }
}
