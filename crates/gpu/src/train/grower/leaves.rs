//! Finishes the trees that the device has grown: gives their leaves values as the trainer's `LeafFitter` does,
//! sends them to the host, and adds them to the margins.
//!
//! Each row finds its leaf by walking the tree. That reads memory in order, unlike the leaves' lists of rows,
//! and it serves the rows that the tree has not learnt from, which are in no list.

use boskage_math::Real;
use boskage_math::trace::{Symbol, device_function};
use boskage_runtime::Result;
use boskage_train::Problem;
use boskage_train::backend::LeafRule;
use boskage_train::tree::formulas::{Bounds, times_power_of_two};

use super::kernel::{self, Node, Teams, Trees};
use crate::device_data::features::{self, FeatureValues, slot_of};
use crate::device_data::margins::Margins;
use crate::driver::{Buffer, Grid, Program, Readback, Stream};
use crate::repr::{Ptr, impl_repr, shared_structs};
use crate::source::{Source, struct_symbols};
use crate::train::bin_matrix::{self, BinMatrix, Bins, Column};
use crate::train::gradients::SettledGradients;
use crate::train::tables::DeviceTable;

/// Leaves the steps as they are.
const NO_RULE: LeafRule =
    LeafRule { learning_rate: 1.0, length_scale: 0.0, max_step: f64::INFINITY, rounder: 0.0 };

impl_repr! { LeafRule { learning_rate, length_scale, max_step, rounder } }

shared_structs! {
    /// A node in eight bytes, which is all that a walk reads of a *simple* one: a split of a numeric column
    /// that is stored in bytes.
    #[repr(align(8))]
    struct Branch as "alignas(8)" {
        /// 0 for a leaf. Its top bit is set if the split is not simple.
        left_child: u32,
        index_in_store: u16,
        /// The bins up to this one go left, and so does the other.
        last_bin: u8,
        other_bin: u8,
    }

    /// All its outputs have an entry for each node of the `trees`.
    struct FinishLeaves {
        trees: Trees,
        bins: Bins,
        gradients: Ptr<SettledGradients>,
        rule: LeafRule,
        /// Null if there are no monotone constraints.
        monotone_directions: Ptr<f64>,
        values: Ptr<f64>,
        branches: Ptr<Branch>,
        nodes_on_host: Ptr<Node>,
        categories_on_host: Ptr<u16>,
    }

    struct AddLeavesByBins { trees: Trees, values: Ptr<f64>, branches: Ptr<Branch>, bins: Bins, margins: Margins }

    struct AddLeavesByValues {
        trees: Trees,
        values: Ptr<f64>,
        columns: Ptr<Column>,
        edges: Ptr<f64>,
        features: FeatureValues,
        /// Each column's slot in `features`.
        slots: Ptr<u32>,
        margins: Margins,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LeafKernels;

impl Program for LeafKernels {
    fn write_source(self, source: &mut Source) {
        features::write_header(source);
        bin_matrix::write_header(source);
        kernel::write_states(source);
        declare_structs(source);
        source.constant("NOT_SIMPLE", "1u << 31");
        write_formulas(source);
        source.code(include_str!("leaves.cu"));
    }
}

fn write_formulas(source: &mut Source) {
    let rule =
        || struct_symbols!("rule", LeafRule { learning_rate, length_scale, max_step, rounder });
    let mut define = |signature, value: &dyn Fn() -> Symbol| {
        source.code(&device_function(signature, || [("return", value())]));
    };
    define(
        "double newton_step(double value, double gradient_factor, double hessian_factor)",
        &|| {
            let [value, gradient, hessian] =
                ["value", "gradient_factor", "hessian_factor"].map(Symbol::read);
            times_power_of_two(value, hessian.exponent() - gradient.exponent())
        },
    );
    define("double max_undamped_step(const LeafRule& rule)", &|| rule().max_undamped_step());
    define("double damped_step(const LeafRule& rule, double step)", &|| {
        rule().damped(Symbol::read("step"))
    });
    define("double final_value(const LeafRule& rule, double step)", &|| {
        rule().final_value(Symbol::read("step"))
    });

    let signature = "void bound_children(const Node& parent, double direction, double& left_value, \
                     double& right_value, Node& left, Node& right)";
    source.code(&device_function(signature, || {
        let values = ["left_value", "right_value"].map(Symbol::read);
        let [left, right] = struct_symbols!("parent", Bounds { lower, upper })
            .of_children(values, Symbol::read("direction"));
        [
            ("left_value =", left.clamp(values[0])),
            ("left.lower =", left.lower),
            ("left.upper =", left.upper),
            ("right_value =", right.clamp(values[1])),
            ("right.lower =", right.lower),
            ("right.upper =", right.upper),
        ]
    }));
}

pub(super) struct Leaves {
    trees: Trees,
    bins: Bins,
    edges: Ptr<f64>,
    monotone_directions: Ptr<f64>,
    values: Buffer<f64>,
    branches: Buffer<Branch>,
    nodes_on_host: Readback<Node>,
    categories_on_host: Option<Readback<u16>>,
    /// For each validation table, once it has been added to: its values, and each column's slot in them.
    validation: Vec<(FeatureValues, Buffer<u32>)>,
}

impl Leaves {
    pub(super) fn new(
        stream: &Stream,
        problem: &Problem<'_>,
        bin_matrix: &BinMatrix,
        teams: &Teams,
    ) -> Result<Self> {
        let (gpu, trees) = (stream.gpu(), teams.arguments.trees);
        let nodes = trees.count as usize * trees.max_nodes as usize;
        let categories = nodes * trees.max_categories as usize;
        let is_monotone = problem
            .trees
            .split_config
            .monotone_directions
            .iter()
            .any(|&direction| direction != 0.0);
        Ok(Self {
            trees,
            bins: bin_matrix.bins,
            edges: bin_matrix.edges.ptr(),
            monotone_directions: if is_monotone {
                teams.arguments.search.monotone_directions
            } else {
                Ptr::NULL
            },
            values: Buffer::new(gpu, nodes)?,
            branches: Buffer::new(gpu, nodes)?,
            nodes_on_host: Readback::new(gpu, nodes)?,
            categories_on_host: (categories > 0)
                .then(|| Readback::new(gpu, categories))
                .transpose()?,
            validation: Vec::new(),
        })
    }

    pub(super) fn finish(
        &mut self,
        stream: &Stream,
        gradients: Ptr<SettledGradients>,
        rule: Option<LeafRule>,
    ) -> Result<()> {
        let finish = FinishLeaves {
            trees: self.trees,
            bins: self.bins,
            gradients,
            rule: rule.unwrap_or(NO_RULE),
            monotone_directions: self.monotone_directions,
            values: self.values.ptr(),
            branches: self.branches.ptr(),
            nodes_on_host: self.nodes_on_host.ptr(),
            categories_on_host: self.categories_on_host.as_mut().map_or(Ptr::NULL, Readback::ptr),
        };
        stream.launch(LeafKernels, Grid::of_blocks(self.trees.count as usize), finish)?;
        self.categories_on_host.iter_mut().try_for_each(|categories| categories.mark(stream))?;
        self.nodes_on_host.mark(stream)
    }

    /// Waits for the finished trees, and returns their nodes and their categories.
    pub(super) fn read_trees(&self) -> Result<(&[Node], &[u16])> {
        let categories = self.categories_on_host.as_ref().map_or(Ok(&[][..]), Readback::read)?;
        Ok((self.nodes_on_host.read()?, categories))
    }

    /// Replaces the values of the first nodes.
    pub(super) fn set_values(&self, stream: &Stream, values: &[f64]) -> Result<()> {
        stream.write(self.values.ptr(), values)
    }

    fn grid(&self, margins: Margins) -> Grid {
        Grid::of_threads(margins.rows as usize).with_layers(self.trees.count as usize)
    }

    /// Adds the finished trees to the training table.
    pub(super) fn add_by_bins(&self, stream: &Stream, margins: Margins) -> Result<()> {
        let (values, branches) = (self.values.ptr(), self.branches.ptr());
        let add = AddLeavesByBins { trees: self.trees, values, branches, bins: self.bins, margins };
        stream.launch(LeafKernels, self.grid(margins), add)
    }

    /// Adds them to the validation `tables`.
    pub(super) fn add_by_values(
        &mut self,
        stream: &Stream,
        problem: &Problem<'_>,
        tables: &mut [DeviceTable],
    ) -> Result<()> {
        for table in &mut tables[self.validation.len()..] {
            let (features, chosen) = table.raw_features(stream, problem, &[])?;
            let columns = problem.data.binning.columns.iter();
            let slots = Vec::from_iter(columns.map(|column| slot_of(chosen, column.feature)));
            self.validation.push((features, Buffer::from_slice(stream, &slots)?));
        }
        for (table, (features, slots)) in tables.iter().zip(&self.validation) {
            let add = AddLeavesByValues {
                trees: self.trees,
                values: self.values.ptr(),
                columns: self.bins.columns,
                edges: self.edges,
                features: *features,
                slots: slots.ptr(),
                margins: table.margins,
            };
            stream.launch(LeafKernels, self.grid(table.margins), add)?;
        }
        Ok(())
    }
}
