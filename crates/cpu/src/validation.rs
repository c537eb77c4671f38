//! Keeps the margins of a validation table current.
//!
//! Walking each row down a new tree would read the raw table again in every round, a few scattered
//! values at a time. So a column is binned the first time that a tree splits on it, and the rows are
//! then partitioned by their bins, as the training rows are.

use boskage_data::Features;
use boskage_math::{Kernel, Lanes, Simd, scatter_each};
use boskage_model::{FlatEnsemble, FlatNode, FlatTree};
use boskage_runtime::{PerThread, Result, ThreadPool};
use boskage_train::binning::{BYTE_BINS, Bin, BinnedColumn, Binning, ColumnId};

use crate::bin_matrix::Binner;
use crate::margins::Margins;
use crate::row_partition::{self, stable_partition};

/// About how long one row takes to go down one tree.
const NANOSECONDS_PER_ROW: f64 = 8.0;

pub(crate) struct ValidationTable {
    pub blocks: Vec<ValidationBlock>,
    /// By [`ColumnId`], where each block has the column's bins. Empty until a column is binned.
    places: Vec<Option<usize>>,
    binned_columns: usize,
}

pub(crate) struct ValidationBlock {
    pub margins: Margins,
    columns: Vec<ColumnBins>,
}

enum ColumnBins {
    Narrow(Vec<u8>),
    Wide(Vec<Bin>),
}

/// A node's split, in terms of bins. `None` for a leaf.
type BinSplit = Option<(ColumnId, BinTest)>;

#[derive(Clone, Copy)]
enum BinTest {
    AtMost(Bin),
    /// The node's own categories, which are bins too.
    OneOf,
}

/// All that is read besides the table itself.
pub(crate) struct ValidationContext<'a> {
    pub binning: &'a Binning,
    pub features: &'a Features<'a>,
    pub simd: Simd,
    pub thread_pool: &'a ThreadPool,
    pub scratch: &'a PerThread<row_partition::Scratch>,
}

/// The bin of missing values. A category that the model does not list may have the code after the last
/// one's, so missing categories go one further.
fn missing_bin(column: &BinnedColumn) -> usize {
    column.value_bins() + usize::from(column.is_categorical())
}

impl ValidationTable {
    pub(crate) fn new(margins: Vec<Margins>) -> Self {
        let block = |margins| ValidationBlock { margins, columns: Vec::new() };
        Self {
            blocks: margins.into_iter().map(block).collect(),
            places: Vec::new(),
            binned_columns: 0,
        }
    }

    /// Adds `trees` to the margins, unless they need the raw values. Returns whether it has.
    pub(crate) fn try_add_trees(
        &mut self,
        trees: &FlatEnsemble,
        context: &ValidationContext<'_>,
    ) -> Result<bool> {
        let Some(splits) = splits_on_bins(trees, context) else { return Ok(false) };
        self.bin_new_columns(&splits, context)?;
        let ValidationContext { binning, features, simd, thread_pool, scratch } = *context;
        let nanoseconds = NANOSECONDS_PER_ROW * (features.rows() * trees.trees().len()) as f64;
        thread_pool.for_work(nanoseconds).try_map(&mut self.blocks, |block| {
            for &tree in trees.trees() {
                thread_pool.check_interrupt()?;
                let (splits, places, scratch) =
                    (&splits[..], &self.places[..], &mut *scratch.local());
                simd.run(AddTree { block, trees, tree, splits, places, binning, scratch });
            }
            Ok(())
        })?;
        Ok(true)
    }

    fn bin_new_columns(
        &mut self,
        splits: &[BinSplit],
        context: &ValidationContext<'_>,
    ) -> Result<()> {
        let ValidationContext { binning, features, thread_pool, .. } = *context;
        self.places.resize(binning.columns.len(), None);
        let used = splits.iter().flatten().map(|&(id, _)| id);
        let mut ids = Vec::from_iter(used.filter(|id| self.places[id.index()].is_none()));
        if ids.is_empty() {
            return Ok(());
        }
        ids.sort_unstable();
        ids.dedup();
        let binner = Binner::new(binning, features, &ids);
        let by_block = thread_pool.map(&self.blocks, |block| {
            let rows = block.margins.rows();
            let allocate = |&id: &ColumnId| match missing_bin(binning.column(id)) {
                ..BYTE_BINS => ColumnBins::Narrow(vec![0; rows.len()]),
                _ => ColumnBins::Wide(vec![0; rows.len()]),
            };
            let mut columns = Vec::from_iter(ids.iter().map(allocate));
            binner.for_each_column(rows, |index, strip, values, bins| {
                let column = binning.column(ids[index]);
                if column.is_categorical() {
                    let missing = missing_bin(column) as Bin;
                    let bin_of = |code: f64| if code.is_nan() { missing } else { code as Bin };
                    bins.iter_mut().zip(values).for_each(|(bin, &code)| *bin = bin_of(code));
                } else {
                    binner.find(index, values, bins);
                }
                match &mut columns[index] {
                    ColumnBins::Narrow(all) => {
                        all[strip].iter_mut().zip(&*bins).for_each(|(out, &bin)| *out = bin as u8);
                    }
                    ColumnBins::Wide(all) => all[strip].copy_from_slice(bins),
                }
            });
            columns
        })?;
        self.blocks.iter_mut().zip(by_block).for_each(|(block, new)| block.columns.extend(new));
        for id in ids {
            self.places[id.index()] = Some(self.binned_columns);
            self.binned_columns += 1;
        }
        Ok(())
    }
}

/// Each node's split. `None` if the trees have linear leaves, or split where there is no bin edge, as an
/// initial model may. `None` too for a sparse table, whose bins would take far more room than it does.
fn splits_on_bins(trees: &FlatEnsemble, context: &ValidationContext<'_>) -> Option<Vec<BinSplit>> {
    let binning = context.binning;
    let column_of = |&feature: &usize| {
        let index = binning.columns.binary_search_by_key(&feature, |column| column.feature).ok()?;
        let has_bins = missing_bin(&binning.columns[index]) <= Bin::MAX.into();
        (has_bins && !context.features.has_entries(feature)).then_some(ColumnId(index as u32))
    };
    let ids: Vec<ColumnId> = trees.features().iter().map(column_of).collect::<Option<_>>()?;
    let split_of = |(index, node): (usize, &FlatNode)| {
        if node.left as usize == index {
            return Some(None);
        }
        let id = ids[(node.slot_and_flags >> FlatNode::FLAG_BITS) as usize];
        let column = binning.column(id);
        let test = if node.slot_and_flags & (FlatNode::CATEGORY_BITS | FlatNode::CATEGORY_LIST) != 0
        {
            let mut are_bins = column.is_categorical();
            for_each_category(trees, node, |code| are_bins &= code < column.value_bins());
            are_bins.then_some(BinTest::OneOf)?
        } else {
            let threshold = f64::from_bits(node.test);
            let bin = column.bin(threshold);
            let is_edge = !column.is_categorical() && column.threshold(bin) == threshold;
            is_edge.then_some(BinTest::AtMost(bin))?
        };
        Some(Some((id, test)))
    };
    trees.linears.is_empty().then(|| trees.nodes().iter().enumerate().map(split_of).collect())?
}

/// Calls `visit` with the code of each category that a categorical split sends left.
fn for_each_category(trees: &FlatEnsemble, node: &FlatNode, mut visit: impl FnMut(usize)) {
    if node.slot_and_flags & FlatNode::CATEGORY_BITS != 0 {
        (0..u64::BITS as usize).filter(|code| node.test >> code & 1 == 1).for_each(visit);
    } else {
        let (start, count) = (node.test as u32 as usize, (node.test >> 32) as usize);
        trees.category_lists[start..][..count].iter().for_each(|&code| visit(code as usize));
    }
}

/// Sends one block's rows down one tree, and adds its leaves to their margins.
struct AddTree<'a> {
    block: &'a mut ValidationBlock,
    trees: &'a FlatEnsemble,
    tree: FlatTree,
    splits: &'a [BinSplit],
    places: &'a [Option<usize>],
    binning: &'a Binning,
    scratch: &'a mut row_partition::Scratch,
}

impl Kernel for AddTree<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self { block, trees, tree, splits, places, binning, scratch } = self;
        let (root, width) = (tree.root as usize, tree.width as usize);
        let mut all_rows = Vec::from_iter(0..block.margins.rows().len() as u16);
        scratch.reserve(all_rows.len());
        let mut goes_left = Vec::new();
        let mut pending = vec![(root, &mut all_rows[..])];
        while let Some((index, rows)) = pending.pop() {
            let Some((id, test)) = splits[index] else {
                let values = &trees.values[tree.first_value as usize + (index - root) * width..];
                for (output, &value) in (tree.output as usize..).zip(&values[..width]) {
                    let margins = block.margins.of_output_mut(output);
                    scatter_each(rows, |row| margins[usize::from(row)] += value);
                }
                continue;
            };
            let (node, missing) = (&trees.nodes()[index], missing_bin(binning.column(id)));
            goes_left.clear();
            goes_left.resize(BYTE_BINS.max(missing + 1), 0);
            match test {
                BinTest::AtMost(last) => goes_left[..=usize::from(last)].fill(1),
                BinTest::OneOf => for_each_category(trees, node, |code| goes_left[code] = 1),
            }
            goes_left[missing] = u8::from(node.slot_and_flags & FlatNode::MISSING_GOES_RIGHT == 0);

            let left_rows = match &block.columns[places[id.index()].expect("it has been binned")] {
                ColumnBins::Narrow(bins) => {
                    let (bins, goes_left) = (&bins[..], &goes_left[..BYTE_BINS]);
                    stable_partition::<V>(rows, scratch, move |row| {
                        goes_left[usize::from(bins[row])]
                    })
                }
                ColumnBins::Wide(bins) => {
                    let (bins, goes_left) = (&bins[..], &goes_left[..]);
                    stable_partition::<V>(rows, scratch, move |row| {
                        goes_left[usize::from(bins[row])]
                    })
                }
            };
            let (left, right) = rows.split_at_mut(left_rows);
            let children = [(node.left as usize, left), (node.left as usize + 1, right)];
            pending.extend(children.into_iter().filter(|(_, rows)| !rows.is_empty()));
        }
    }
}
