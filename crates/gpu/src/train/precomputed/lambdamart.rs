//! The gradients of LambdaMART (Burges 2010) and RankNet, so that margins need not leave the device.
//!
//! Each round sorts every query's rows by margin, and sums the derivatives of its pairs. A query is cut
//! into *slices*, each with a row for every lane of a warp. So one huge query and many tiny
//! ones both fill the GPU. The formulas are traced from [`boskage_train::objective::ranking::pair`].
//!
//! The queries' rows are stored one query after another. A row's *position* is its index there before
//! sorting, and its *rank* is its index within its query afterwards.

use boskage_math::trace::{Symbol, device_function};
use boskage_runtime::Result;
use boskage_train::objective::ranking::pair::{
    LambdaWeight, PairDivisor, QueryScale, RankedRow, map_term, split_exp,
};
use boskage_train::objective::ranking::{Pairs, Ranking};

use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, impl_repr, shared_structs};
use crate::source::{Source, struct_symbols};
use crate::train::sort::merge_sort::Sorter;
use crate::train::sort::segments::SegmentTable;

const SLICE_ROWS: usize = Grid::WARP;

impl_repr! {
    QueryScale { resolution, ideal }
    RankedRow<f64> { margin, mantissa, exponent, gain, discount, map_term }
}

shared_structs! {
    /// The ranks from `first_rank` on, of a query whose `query_rows` start at position `query_start`.
    struct Slice { query: u32, query_start: u32, query_rows: u32, first_rank: u32 }

    /// Whole numbers, in units of the query's resolution.
    struct PairSums { gradient: f64, hessian: f64 }

    /// What all the kernels share.
    struct QueryData {
        slices: Ptr<Slice>,
        slice_count: u64,
        /// By position: the row's number in the table.
        row_numbers: Ptr<u32>,
        /// These two are by `query_start + rank`.
        ranked: Ptr<RankedRow<f64>>,
        sums: Ptr<PairSums>,
        /// These two are by query.
        scales: Ptr<QueryScale>,
        lambda_sums: Ptr<i64>,
    }

    /// Fills in `ranked`, and clears the sums. `gains` is by position, and `discounts` by rank.
    struct GatherRanked {
        queries: QueryData,
        positions: Ptr<u32>,
        margins: Ptr<f64>,
        gains: Ptr<f64>,
        discounts: Ptr<f64>,
    }

    struct FindMapTerms { queries: QueryData }

    /// Only pairs with a row among the `top` ranks count.
    struct SumPairs { queries: QueryData, top: u32, normalize: u32, normalize_scores: u32 }

    /// Scales the sums, and writes them in the order of the table's rows.
    struct ScatterSums { queries: QueryData, positions: Ptr<u32>, gradients: Ptr<f64>, hessians: Ptr<f64> }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LambdaMartKernels(pub LambdaWeight);

impl Program for LambdaMartKernels {
    fn write_source(self, source: &mut Source) {
        let read = Symbol::read;
        declare_structs(source);

        let signature = "void split_exp(double margin, double& mantissa, double& exponent)";
        source.code(&device_function(signature, || {
            let (mantissa, exponent) = split_exp(read("margin"));
            [("mantissa =", mantissa), ("exponent =", exponent)]
        }));

        let signature =
            "double map_term(double discount, double relevant_above, double discounts_above)";
        source.code(&device_function(signature, || {
            [(
                "return",
                map_term(read("discount"), read("relevant_above"), read("discounts_above")),
            )]
        }));

        let signature = "void pair_derivatives(RankedRow upper, RankedRow lower, double resolution, \
                         double spread, PairSums& out)";
        source.code(&device_function(signature, || {
            let divisor = PairDivisor::new(read("resolution"), read("spread"));
            let [upper, lower] = ["upper", "lower"].map(|row| {
                struct_symbols!(
                    row,
                    RankedRow { margin, mantissa, exponent, gain, discount, map_term }
                )
            });
            let (gradient, hessian) = self.0.derivatives(upper, lower, divisor);
            [("out.gradient =", gradient), ("out.hessian =", hessian)]
        }));

        let signature = "double query_factor(QueryScale scale, double lambda_sum)";
        source.code(&device_function(signature, || {
            let scale = struct_symbols!("scale", QueryScale { resolution, ideal });
            [("return", scale.factor(read("lambda_sum")))]
        }));
        source.code(include_str!("lambdamart.cu"));
    }
}

pub(crate) struct LambdaMart {
    lambda_weight: LambdaWeight,
    table: SegmentTable,
    sum_pairs: SumPairs,
    gradients: Ptr<f64>,
    hessians: Ptr<f64>,
    gains: Buffer<f64>,
    discounts: Buffer<f64>,
    sorter: Sorter,
    _queries: (Buffer<Slice>, Buffer<u32>, Buffer<QueryScale>),
    _scratch: (Buffer<RankedRow<f64>>, Buffer<PairSums>, Buffer<i64>),
}

impl LambdaMart {
    /// `derivatives` will receive the gradients of all the `table_rows`, and then their hessians.
    pub(super) fn new(
        stream: &Stream,
        ranking: &Ranking,
        pairs: &Pairs,
        table_rows: usize,
        derivatives: Ptr<f64>,
    ) -> Result<Self> {
        let Ranking { queries, gains, .. } = ranking;
        // No kernel writes to the rows that have no weight, or whose query has no pair.
        stream.zero(derivatives, 2 * table_rows)?;

        let mut slices = Vec::new();
        for (query, ends) in (0..).zip(queries.starts.windows(2)) {
            let (query_start, query_rows) = (ends[0], ends[1] - ends[0]);
            for first_rank in (0..query_rows).step_by(SLICE_ROWS) {
                slices.push(Slice { query, query_start, query_rows, first_rank });
            }
        }
        let (gpu, positions, slice_count) = (stream.gpu(), gains.len(), slices.len() as u64);
        let table = SegmentTable::new(stream, &queries.starts)?;
        let slices = Buffer::from_slice(stream, &slices)?;
        let row_numbers = Buffer::from_slice(stream, &queries.rows)?;
        let scales = Buffer::from_slice(stream, &pairs.scales)?;
        let ranked = Buffer::new(gpu, positions)?;
        let sums = Buffer::new(gpu, positions)?;
        let lambda_sums = Buffer::new(gpu, queries.len())?;
        let queries = QueryData {
            slices: slices.ptr(),
            slice_count,
            row_numbers: row_numbers.ptr(),
            ranked: ranked.ptr(),
            sums: sums.ptr(),
            scales: scales.ptr(),
            lambda_sums: lambda_sums.ptr(),
        };
        Ok(Self {
            lambda_weight: pairs.lambda_weight,
            table,
            sum_pairs: SumPairs {
                queries,
                top: pairs.top as u32,
                normalize: pairs.normalize.into(),
                normalize_scores: pairs.normalize_scores.into(),
            },
            gradients: derivatives,
            hessians: derivatives.plus(table_rows),
            gains: Buffer::from_slice(stream, gains)?,
            discounts: Buffer::from_slice(stream, &pairs.discounts)?,
            sorter: Sorter::new(gpu, positions)?,
            _queries: (slices, row_numbers, scales),
            _scratch: (ranked, sums, lambda_sums),
        })
    }

    /// Queues the kernels that write the derivatives for these `margins`.
    pub(super) fn compute_gradients(&self, stream: &Stream, margins: Ptr<f64>) -> Result<()> {
        let (kernels, queries) = (LambdaMartKernels(self.lambda_weight), self.sum_pairs.queries);
        let grid = Grid::of_threads(SLICE_ROWS * queries.slice_count as usize);

        let sorted =
            self.sorter.sort_rows(stream, &self.table, queries.row_numbers, margins, Ptr::NULL)?;
        let (positions, gains, discounts) =
            (sorted.order.positions, self.gains.ptr(), self.discounts.ptr());
        stream.launch(
            kernels,
            grid,
            GatherRanked { queries, positions, margins, gains, discounts },
        )?;
        if self.lambda_weight == LambdaWeight::Map {
            stream.launch(kernels, grid, FindMapTerms { queries })?;
        }
        stream.launch(kernels, grid, self.sum_pairs)?;
        let (gradients, hessians) = (self.gradients, self.hessians);
        stream.launch(kernels, grid, ScatterSums { queries, positions, gradients, hessians })
    }
}
