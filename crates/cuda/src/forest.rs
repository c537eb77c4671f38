//! Trees on the device, and the arguments of the kernels that walk them.

use boskage_model::{FlatEnsemble, FlatLinear, FlatNode, FlatTerm, FlatTree};
use boskage_runtime::Result;

use crate::driver::{Buffer, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::resident::Values;

shared_structs! {
    struct Trees {
        trees: Ptr<FlatTree>,
        nodes: Ptr<FlatNode>,
        leaf_values: Ptr<f64>,
        /// Null if every leaf is constant.
        linears: Ptr<FlatLinear>,
        terms: Ptr<FlatTerm>,
        category_lists: Ptr<u32>,
        /// For each of the forest's slots, the one that holds its feature among the [`Values`].
        slots: Ptr<u32>,
        slot_count: u32,
        count: u32,
    }

    /// The running margins of some rows, output after output.
    struct Margins {
        all: Ptr<f64>,
        rows: u64,
        outputs: u32,
    }

    /// `offsets` is null, or has one for each row and output, row after row.
    struct StartMargins { margins: Margins, intercepts: Ptr<f64>, offsets: Ptr<f64> }

    /// `tile` is the size of a value in shared memory, or 0 if values are read where they lie.
    struct AddTrees { trees: Trees, values: Values, margins: Margins, tile: u32 }

    struct FindLeaves { trees: Trees, values: Values, out: Ptr<f64> }

    /// Applies the link, and writes the predictions row after row.
    struct Answer { margins: Margins, class_numbers: Ptr<f64>, out: Ptr<f64> }
}

impl Margins {
    pub(crate) fn of_output(self, output: usize) -> Ptr<f64> {
        self.all.plus(output * self.rows as usize)
    }
}

/// Room for a [`FlatEnsemble`] on the device.
pub(crate) struct DeviceForest {
    trees: Buffer<FlatTree>,
    nodes: Buffer<FlatNode>,
    leaf_values: Buffer<f64>,
    linears: Buffer<FlatLinear>,
    terms: Buffer<FlatTerm>,
    category_lists: Buffer<u32>,
    slots: Buffer<u32>,
}

impl DeviceForest {
    pub(crate) fn new(stream: &Stream) -> Self {
        let gpu = stream.gpu();
        Self {
            trees: Buffer::empty(gpu),
            nodes: Buffer::empty(gpu),
            leaf_values: Buffer::empty(gpu),
            linears: Buffer::empty(gpu),
            terms: Buffer::empty(gpu),
            category_lists: Buffer::empty(gpu),
            slots: Buffer::empty(gpu),
        }
    }

    /// `resident` lists, in rising order, the features that the device has.
    pub(crate) fn refill(
        &mut self,
        stream: &Stream,
        forest: &FlatEnsemble,
        resident: &[usize],
    ) -> Result<Trees> {
        let slot = |&wanted: &usize| resident.partition_point(|&feature| feature < wanted) as u32;
        Ok(Trees {
            trees: self.trees.refill(stream, forest.trees())?,
            nodes: self.nodes.refill(stream, forest.nodes())?,
            leaf_values: self.leaf_values.refill(stream, &forest.values)?,
            linears: match &forest.linears[..] {
                [] => Ptr::NULL,
                linears => self.linears.refill(stream, linears)?,
            },
            terms: self.terms.refill(stream, &forest.terms)?,
            category_lists: self.category_lists.refill(stream, &forest.category_lists)?,
            slots: self
                .slots
                .refill(stream, &Vec::from_iter(forest.features().iter().map(slot)))?,
            slot_count: forest.features().len() as u32,
            count: forest.trees().len() as u32,
        })
    }
}
