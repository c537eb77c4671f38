//! The gradients of XE-NDCG. The formulas are in [`boskage_train::objective::ranking::xendcg`].
//!
//! A warp takes a query. Its sums are rounded, so they are added in the order of the rows, as on the CPU.

use boskage_math::trace::{Symbol, device_function};
use boskage_math::{RandomKey, exp};
use boskage_runtime::Result;
use boskage_train::objective::ranking::Ranking;
use boskage_train::objective::ranking::xendcg::{CORRECTIONS, MIN_RELATIVE_MARGIN};

use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;
use crate::train::selection;
use crate::train::sort::segments::{self, SegmentTable, Segments};

/// The arrays that the kernel works in, each with a value for every position.
const SCRATCH_ARRAYS: usize = 4;

shared_structs! {
    /// `rows`, `row_numbers` and `gains` are by position.
    struct ListGradients {
        queries: Segments,
        rows: Ptr<u32>,
        row_numbers: Ptr<u64>,
        gains: Ptr<f64>,
        scratch: Ptr<f64>,
        margins: Ptr<f64>,
        key: u64,
        gradients: Ptr<f64>,
        hessians: Ptr<f64>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct XeNdcgKernel;

impl Program for XeNdcgKernel {
    fn write_source(self, source: &mut Source) {
        selection::write_header(source);
        segments::write_header(source);
        declare_structs(source);
        source.constant("CORRECTIONS", CORRECTIONS);
        source.constant("MIN_RELATIVE_MARGIN", format_args!("{MIN_RELATIVE_MARGIN:?}"));
        source.code(&device_function("double exponential(double x)", || {
            [("return", exp(Symbol::read("x")))]
        }));
        source.code(include_str!("xendcg.cu"));
    }
}

pub(crate) struct XeNdcg {
    /// All but the margins and the key.
    arguments: ListGradients,
    _queries: (SegmentTable, Buffer<u32>, Buffer<u64>, Buffer<f64>),
    _scratch: Buffer<f64>,
}

impl XeNdcg {
    /// `row_numbers` has one for each of the shard's rows. `derivatives` will receive their gradients, and
    /// then their hessians.
    pub(super) fn new(
        stream: &Stream,
        ranking: &Ranking,
        row_numbers: &[u64],
        derivatives: Ptr<f64>,
    ) -> Result<Self> {
        let Ranking { queries, gains, .. } = ranking;
        // The kernel does not write to the rows that have no weight, or are alone in their query.
        stream.zero(derivatives, 2 * row_numbers.len())?;
        let table = SegmentTable::new(stream, &queries.starts)?;
        let rows = Buffer::from_slice(stream, &queries.rows)?;
        let numbers = Vec::from_iter(queries.rows.iter().map(|&row| row_numbers[row as usize]));
        let (numbers, gains) =
            (Buffer::from_slice(stream, &numbers)?, Buffer::from_slice(stream, gains)?);
        let scratch = Buffer::new(stream.gpu(), SCRATCH_ARRAYS * table.positions())?;
        let arguments = ListGradients {
            queries: table.segments,
            rows: rows.ptr(),
            row_numbers: numbers.ptr(),
            gains: gains.ptr(),
            scratch: scratch.ptr(),
            margins: Ptr::NULL,
            key: 0,
            gradients: derivatives,
            hessians: derivatives.plus(row_numbers.len()),
        };
        Ok(Self { arguments, _queries: (table, rows, numbers, gains), _scratch: scratch })
    }

    /// Queues the kernel that writes the derivatives for these `margins`. `key` is this round's.
    pub(super) fn compute_gradients(
        &self,
        stream: &Stream,
        margins: Ptr<f64>,
        key: RandomKey,
    ) -> Result<()> {
        let grid = Grid::of_threads(Grid::WARP * self.arguments.queries.count as usize);
        stream.launch(
            XeNdcgKernel,
            grid,
            ListGradients { margins, key: key.bits(), ..self.arguments },
        )
    }
}
