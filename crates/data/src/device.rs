//! Matrices that live on a GPU. This crate only describes them; the GPU back end reads them.

use std::fmt::Debug;

use boskage_runtime::Result;

use crate::{Array, Dtype};

/// Where the cells of a [`DeviceMatrix`] are.
#[derive(Clone, Copy, Debug)]
pub struct DeviceLayout {
    /// The number of the GPU.
    pub device: usize,
    pub address: u64,
    pub dtype: Dtype,
    pub rows: usize,
    pub columns: usize,
    /// In bytes.
    pub row_stride: i64,
    /// In bytes.
    pub column_stride: i64,
}

pub trait DeviceMatrix: Debug + Send + Sync {
    fn layout(&self) -> DeviceLayout;

    /// Copies some rows of a column to the host.
    fn download(&self, rows: &[usize], column: usize) -> Result<Array<'static>>;
}
