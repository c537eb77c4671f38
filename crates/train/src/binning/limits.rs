//! The parameters that limit a numeric column's bins, or dictate some of their edges.

use boskage_data::{ColumnKind, Schema};
use boskage_runtime::{Result, ensure};

use super::Bin;
use super::value_counts::{ValueCount, total_count};
use crate::params::Settings;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BinLimits {
    /// For the columns that have none of their own.
    pub max_bin: usize,
    min_data_in_bin: u64,
    /// These two have an entry for each column, or none at all.
    max_bins: Vec<usize>,
    forced_edges: Vec<Vec<f64>>,
}

impl BinLimits {
    pub(crate) fn of_max_bin(max_bin: usize) -> Self {
        Self { max_bin, min_data_in_bin: 1, max_bins: Vec::new(), forced_edges: Vec::new() }
    }

    pub(crate) fn new(settings: &Settings, schema: &Schema) -> Result<Self> {
        let mut limits = Self::of_max_bin(settings.max_bin);
        limits.min_data_in_bin = settings.min_data_in_bin as u64;
        if let Some(max_bins) = &settings.max_bin_by_feature {
            let max_bins = max_bins.resolve(schema, settings.max_bin);
            limits.max_bins =
                max_bins.map_err(|error| error.about_parameter("max_bin_by_feature"))?;
        }
        if let Some(edges) = &settings.forced_bins {
            let edges =
                edges.resolve(schema, Vec::new()).and_then(|edges| check_forced(edges, schema));
            limits.forced_edges = edges.map_err(|error| error.about_parameter("forced_bins"))?;
        }
        for split in &settings.forced_splits {
            let feature = schema
                .position(&split.column)
                .map_err(|error| error.about_parameter("forced_splits"))?;
            limits.forced_edges.resize(schema.kinds().len(), Vec::new());
            limits.forced_edges[feature].push(split.threshold);
        }
        Ok(limits)
    }

    /// The edges of a column that has these `values`. `choose` picks those of at most so many bins.
    pub(super) fn edges(
        &self,
        feature: usize,
        values: &[ValueCount],
        choose: impl FnOnce(usize) -> Vec<f64>,
    ) -> Vec<f64> {
        let forced = self.forced_edges.get(feature).map_or(&[][..], Vec::as_slice);
        let max_bin = self.max_bins.get(feature).copied().unwrap_or(self.max_bin);
        let mut edges = match max_bin.saturating_sub(forced.len()) {
            0 | 1 => Vec::new(),
            bins => choose(bins),
        };
        if self.min_data_in_bin > 1 {
            let (mut unbinned, mut rows) = (values, 0);
            edges.retain(|&edge| {
                let in_bin;
                (in_bin, unbinned) =
                    unbinned.split_at(unbinned.partition_point(|entry| entry.value <= edge));
                rows += total_count(in_bin);
                let is_full = rows >= self.min_data_in_bin;
                rows = if is_full { 0 } else { rows };
                is_full
            });
        }
        if !forced.is_empty() {
            edges.extend(forced);
            edges.sort_by(f64::total_cmp);
            edges.dedup();
            edges.truncate(usize::from(Bin::MAX) - 1);
        }
        edges
    }
}

fn check_forced(edges: Vec<Vec<f64>>, schema: &Schema) -> Result<Vec<Vec<f64>>> {
    for (feature, (edges, kind)) in edges.iter().zip(schema.kinds()).enumerate() {
        let (key, count, limit) = (schema.key(feature), edges.len(), usize::from(Bin::MAX) - 1);
        ensure!(count <= limit, Parameter, "{key} has {count} edges; the limit is {limit}");
        ensure!(
            count == 0 || !matches!(kind, ColumnKind::Category(_)),
            Parameter,
            "{key} holds categories, whose bins have no edges"
        );
    }
    Ok(edges)
}
