//! Columns of a binned dataset, which has each row's bin instead of its value.

use std::sync::Arc;

use crate::column::ColumnData;
use crate::{Array, Column, ColumnKind};

/// What the codes of a binned column stand for.
#[derive(Debug)]
pub struct Bins {
    pub kind: ColumnKind,
    /// The thresholds that the codes can be tested against. `None` for a column that was not kept.
    pub edges: Option<Vec<f64>>,
    /// For each code, a value that lies in its bin. Any further code is missing.
    pub values: Vec<f64>,
}

impl Bins {
    /// Whether a row's bin shows on which side of `threshold` its value was.
    pub fn have_edge_at(&self, threshold: f64) -> bool {
        let is_edge = |edges: &Vec<f64>| {
            edges.get(edges.partition_point(|&edge| edge < threshold)) == Some(&threshold)
        };
        self.edges.as_ref().is_some_and(|edges| threshold == f64::INFINITY || is_edge(edges))
    }
}

#[doc(hidden)]
impl<'a> Column<'a> {
    pub fn binned(codes: Array<'a>, bins: Bins) -> Self {
        Self(ColumnData::Binned(codes, Arc::new(bins)))
    }
}
