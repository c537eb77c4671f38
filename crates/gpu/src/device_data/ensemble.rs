//! Trees on the device, and the kernels that walk them.

use boskage_model::{FlatEnsemble, FlatLinear, FlatNode, FlatTerm, FlatTree};
use boskage_runtime::Result;

use super::features::{self, FeatureValues};
use super::margins::{self, Margins};
use crate::driver::{Buffer, Program, Stream};
use crate::repr::{Ptr, impl_repr, shared_structs};
use crate::source::Source;

/// The rows of a block that first copies their values to a *tile* in shared memory.
pub(crate) const TILE_ROWS: usize = 128;

impl_repr! {
    // With this alignment, a node is fetched by one load.
    FlatNode as "alignas(16)" { test, slot_and_flags, left }
    FlatTree { root, output, width, first_value, depth, category_splits }
    FlatLinear { intercept, first_term, terms }
    FlatTerm { slope, centre, lower, upper, slot }
}

shared_structs! {
    /// The arrays of a [`FlatEnsemble`].
    struct Ensemble {
        trees: Ptr<FlatTree>,
        nodes: Ptr<FlatNode>,
        leaf_values: Ptr<f64>,
        /// Null if every leaf is constant.
        linears: Ptr<FlatLinear>,
        terms: Ptr<FlatTerm>,
        category_lists: Ptr<u32>,
        /// For each of the ensemble's own slots, the same feature's slot in the [`FeatureValues`].
        value_slots: Ptr<u32>,
        slot_count: u32,
        tree_count: u32,
    }

    /// Sets each margin to its intercept plus any offset. `offsets` is null, or row-major.
    struct StartMargins { margins: Margins, intercepts: Ptr<f64>, offsets: Ptr<f64> }

    struct AddTrees {
        ensemble: Ensemble,
        values: FeatureValues,
        margins: Margins,
        /// The size of a value in the tile: 4 or 8. With 0 there is no tile, and values are read in place.
        tile_value_bytes: u32,
    }

    /// Writes the number of each row's leaf in each tree, row after row.
    struct FindLeaves { ensemble: Ensemble, values: FeatureValues, out: Ptr<f64> }
}

/// The kernels for the three structs above, each with a thread for each row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TreeKernels;

impl Program for TreeKernels {
    fn write_source(self, source: &mut Source) {
        features::write_header(source);
        margins::write_header(source);
        declare_structs(source);
        source.constant("TILE_ROWS", TILE_ROWS);
        source.constant("MISSING_GOES_RIGHT", FlatNode::MISSING_GOES_RIGHT);
        source.constant("CATEGORY_BITS", FlatNode::CATEGORY_BITS);
        source.constant("CATEGORY_LIST", FlatNode::CATEGORY_LIST);
        source.constant("FLAG_BITS", FlatNode::FLAG_BITS);
        source.code(include_str!("ensemble.cu"));
    }
}

/// Owns the memory that an [`Ensemble`] points to.
pub(crate) struct EnsembleBuffers {
    trees: Buffer<FlatTree>,
    nodes: Buffer<FlatNode>,
    leaf_values: Buffer<f64>,
    linears: Buffer<FlatLinear>,
    terms: Buffer<FlatTerm>,
    category_lists: Buffer<u32>,
    value_slots: Buffer<u32>,
}

impl EnsembleBuffers {
    pub(crate) fn new(stream: &Stream) -> Self {
        let gpu = stream.gpu();
        Self {
            trees: Buffer::empty(gpu),
            nodes: Buffer::empty(gpu),
            leaf_values: Buffer::empty(gpu),
            linears: Buffer::empty(gpu),
            terms: Buffer::empty(gpu),
            category_lists: Buffer::empty(gpu),
            value_slots: Buffer::empty(gpu),
        }
    }

    /// Replaces their content with `ensemble`, to be walked on values that hold the `chosen` features.
    pub(crate) fn upload(
        &mut self,
        stream: &Stream,
        ensemble: &FlatEnsemble,
        chosen: &[usize],
    ) -> Result<Ensemble> {
        let slot_of = |&feature: &usize| features::slot_of(chosen, feature);
        let value_slots = Vec::from_iter(ensemble.features().iter().map(slot_of));
        Ok(Ensemble {
            trees: self.trees.refill(stream, ensemble.trees())?,
            nodes: self.nodes.refill(stream, ensemble.nodes())?,
            leaf_values: self.leaf_values.refill(stream, &ensemble.values)?,
            linears: match &ensemble.linears[..] {
                [] => Ptr::NULL,
                linears => self.linears.refill(stream, linears)?,
            },
            terms: self.terms.refill(stream, &ensemble.terms)?,
            category_lists: self.category_lists.refill(stream, &ensemble.category_lists)?,
            value_slots: self.value_slots.refill(stream, &value_slots)?,
            slot_count: value_slots.len() as u32,
            tree_count: ensemble.trees().len() as u32,
        })
    }
}
