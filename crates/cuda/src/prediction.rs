//! Walks trees on the device.

use boskage_model::{FlatLinear, FlatNode, FlatTerm, FlatTree, Forest, Output, Request};
use boskage_runtime::{Result, Workers};

use crate::driver::{Buffer, Gpu, Grid, Stream};
use crate::program::Program;
use crate::repr::{Ptr, shared_structs};
use crate::resident::{Upload, Values};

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

    struct AddTrees { trees: Trees, values: Values, margins: Margins }

    struct FindLeaves { trees: Trees, values: Values, out: Ptr<f64> }

    /// Applies the link, and writes the predictions row after row.
    struct Answer { margins: Margins, class_numbers: Ptr<f64>, out: Ptr<f64> }
}

impl Margins {
    pub(crate) fn of_output(self, output: usize) -> Ptr<f64> {
        self.all.plus(output * self.rows as usize)
    }
}

/// Room for a [`Forest`] on the device.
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
        forest: &Forest,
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
            count: forest.trees().len() as u32,
        })
    }
}

/// [`Request::run`] on GPU number `device`, with the same result.
pub fn predict(
    request: &Request<'_>,
    forest: &Forest,
    device: usize,
    workers: &Workers,
) -> Result<Vec<f64>> {
    let stream = &Stream::new(&Gpu::open(device)?)?;
    let (model, width, outputs) =
        (request.query.model, request.query.width(), request.query.model.outputs());
    let mut device_forest = DeviceForest::new(stream);
    let trees = Trees {
        count: request.query.trees as u32,
        ..device_forest.refill(stream, forest, forest.features())?
    };
    let intercepts = Buffer::holding(stream, &model.intercepts)?;
    let class_numbers =
        Buffer::holding(stream, &Vec::from_iter((0..outputs).map(|k| model.class_number(k))))?;
    let [mut margins, mut offsets, mut out] = [(); 3].map(|()| Buffer::<f64>::empty(stream.gpu()));

    let mut answer = vec![0.0; request.features.rows() * width];
    let upload = Upload { stream, workers, features: &request.features, chosen: forest.features() };
    upload.in_waves((width + 2 * outputs) * size_of::<f64>(), |rows, values| {
        let (grid, out) = (Grid::of_threads(rows.len()), out.reserve(rows.len() * width)?);
        if request.query.output == Output::Leaf {
            stream.launch(Program::Walk, grid, FindLeaves { trees, values, out })?;
        } else {
            let all = margins.reserve(rows.len() * outputs)?;
            let margins = Margins { all, rows: rows.len() as u64, outputs: outputs as u32 };
            let given = request
                .offsets
                .as_ref()
                .map_or(&[][..], |all| &all[rows.start * outputs..rows.end * outputs]);
            let start = StartMargins {
                margins,
                intercepts: intercepts.ptr(),
                offsets: offsets.refill(stream, given)?,
            };
            stream.launch(Program::Walk, grid, start)?;
            stream.launch(Program::Walk, grid, AddTrees { trees, values, margins })?;
            stream.launch(
                Program::Link(request.query.link()),
                grid,
                Answer { margins, class_numbers: class_numbers.ptr(), out },
            )?;
        }
        stream.read_into(out, &mut answer[rows.start * width..rows.end * width])
    })?;
    Ok(answer)
}
