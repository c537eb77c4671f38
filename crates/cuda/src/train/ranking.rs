//! The gradients of LambdaMART (Burges 2010) and RankNet, so that margins need not leave the device.
//!
//! Each round sorts every query's rows by margin, and sums the derivatives of its pairs. A query is cut
//! into *slices* of 32 rows, and every kernel has a warp for each slice. So one huge query and many tiny
//! ones both fill the GPU. The formulas are traced from [`boskage_train::objective::ranking::pair`].
//!
//! The queries' rows are stored one query after another. A row's *position* is its index there before
//! sorting, and its *rank* is its index within its query afterwards.

use boskage_math::trace::{Symbol, device_function};
use boskage_runtime::Result;
use boskage_train::objective::ranking::pair::{
    LambdaWeight, PairDivisor, QueryScale, RankedRow, map_term, split_exp,
};
use boskage_train::objective::ranking::{Algorithm, Ranking};

use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, impl_repr, shared_structs};
use crate::source::{Source, struct_symbols};

const SLICE_ROWS: usize = Grid::WARP;

impl_repr! {
    QueryScale { resolution, ideal }
    RankedRow<f64> { margin, mantissa, exponent, gain, discount, map_term }
}

shared_structs! {
    /// The 32 ranks from `first_rank` on, of a query whose `query_rows` start at position `query_start`.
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

    /// A sort key and a position for each row.
    struct Order { keys: Ptr<u64>, positions: Ptr<u32> }

    /// The first step of a merge sort.
    struct SortSlices { queries: QueryData, margins: Ptr<f64>, order: Order }

    /// Merges neighbouring sorted runs. `run_len` is a power of two.
    struct MergeRuns { queries: QueryData, from: Order, to: Order, run_len: u32 }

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
    struct SumPairs { queries: QueryData, top: u32, normalize: u32 }

    /// Scales the sums, and writes them in the order of the table's rows.
    struct ScatterSums { queries: QueryData, positions: Ptr<u32>, gradients: Ptr<f64>, hessians: Ptr<f64> }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct RankingKernels(pub LambdaWeight);

impl Program for RankingKernels {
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
        source.code(include_str!("ranking.cu"));
    }
}

pub(super) struct LambdaMart {
    lambda_weight: LambdaWeight,
    max_query_rows: usize,
    sum_pairs: SumPairs,
    gradients: Ptr<f64>,
    hessians: Ptr<f64>,
    gains: Buffer<f64>,
    discounts: Buffer<f64>,
    /// Each merge reads one and writes the other.
    orders: [(Buffer<u64>, Buffer<u32>); 2],
    _queries: (Buffer<Slice>, Buffer<u32>, Buffer<QueryScale>),
    _scratch: (Buffer<RankedRow<f64>>, Buffer<PairSums>, Buffer<i64>),
}

impl LambdaMart {
    /// `None` if the loss is not made of pairs. `derivatives` will receive the gradients of all the
    /// `table_rows`, and then their hessians.
    pub(super) fn new(
        stream: &Stream,
        ranking: &Ranking,
        table_rows: usize,
        derivatives: Ptr<f64>,
    ) -> Result<Option<Self>> {
        let Ranking { algorithm: Algorithm::LambdaMart(pairs), queries, gains, .. } = ranking
        else {
            return Ok(None);
        };
        // No kernel writes to the rows that have no weight, or whose query has no pair.
        stream.write(derivatives, &vec![0.0; 2 * table_rows])?;

        let mut slices = Vec::new();
        let mut row_numbers = Vec::with_capacity(gains.len());
        for query in 0..queries.len() {
            let rows = queries.rows(query);
            let (query_start, query_rows) = (row_numbers.len() as u32, rows.len() as u32);
            for first_rank in (0..query_rows).step_by(SLICE_ROWS) {
                slices.push(Slice { query: query as u32, query_start, query_rows, first_rank });
            }
            row_numbers.extend(rows);
        }
        let (gpu, positions, slice_count) = (stream.gpu(), row_numbers.len(), slices.len() as u64);
        let slices = Buffer::from_slice(stream, &slices)?;
        let row_numbers = Buffer::from_slice(stream, &row_numbers)?;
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
        let new_order =
            || -> Result<_> { Ok((Buffer::new(gpu, positions)?, Buffer::new(gpu, positions)?)) };
        Ok(Some(Self {
            lambda_weight: pairs.lambda_weight,
            max_query_rows: pairs.discounts.len(),
            sum_pairs: SumPairs {
                queries,
                top: pairs.top as u32,
                normalize: pairs.normalize.into(),
            },
            gradients: derivatives,
            hessians: derivatives.plus(table_rows),
            gains: Buffer::from_slice(stream, gains)?,
            discounts: Buffer::from_slice(stream, &pairs.discounts)?,
            orders: [new_order()?, new_order()?],
            _queries: (slices, row_numbers, scales),
            _scratch: (ranked, sums, lambda_sums),
        }))
    }

    /// Queues the kernels that write the derivatives for these `margins`.
    pub(super) fn compute_gradients(&self, stream: &Stream, margins: Ptr<f64>) -> Result<()> {
        let (kernels, queries) = (RankingKernels(self.lambda_weight), self.sum_pairs.queries);
        let grid = Grid::of_threads(SLICE_ROWS * queries.slice_count as usize);

        let [mut from, mut to] = self
            .orders
            .each_ref()
            .map(|(keys, positions)| Order { keys: keys.ptr(), positions: positions.ptr() });
        stream.launch(kernels, grid, SortSlices { queries, margins, order: from })?;
        let mut run_len = SLICE_ROWS;
        while run_len < self.max_query_rows {
            stream.launch(
                kernels,
                grid,
                MergeRuns { queries, from, to, run_len: run_len as u32 },
            )?;
            std::mem::swap(&mut from, &mut to);
            run_len *= 2;
        }

        let (positions, gains, discounts) =
            (from.positions, self.gains.ptr(), self.discounts.ptr());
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

#[cfg(test)]
mod gpu {
    use boskage_collective::ShardContext;
    use boskage_math::RandomKey;
    use boskage_runtime::ThreadPool;
    use boskage_train::Queries;
    use boskage_train::objective::ranking::{RankLoss, RankSettings};
    use boskage_train::sort::Shard;

    use super::*;
    use crate::driver::Gpu;

    #[test]
    #[ignore = "needs a GPU"]
    fn queries_of_any_length_get_the_bits_of_the_host() -> Result<()> {
        const ROWS: usize = 20_000;
        let stream = Stream::new(&Gpu::open(0)?)?;
        let draws = |label| (0..ROWS as u64).map(move |row| RandomKey::new(label).draw(row));
        // The queries have from thousands of rows down to one.
        let ids = Vec::from_iter(draws(0).map(|draw| (draw >> 8) as u32 % (1 << (draw % 12))));
        let labels = Vec::from_iter(draws(1).map(|draw| (draw % 9).saturating_sub(4) as f64));
        let weights = Vec::from_iter(draws(2).map(|draw| (draw % 10) as f64));
        let (context, thread_pool) = (&ShardContext::single_process(ROWS), &ThreadPool::new(4));
        let shard = Shard { weights: Some(&weights), context, thread_pool };
        let losses = [RankLoss::Ndcg, RankLoss::Map, RankLoss::Pairwise];
        let choices = [(32, true), (0, true), (3, false), (70, true)];
        for (loss, (top, normalize)) in
            losses.into_iter().flat_map(|loss| choices.map(|choice| (loss, choice)))
        {
            let settings = RankSettings { loss, top, normalize, ..Default::default() };
            let ranking = Ranking::new(settings, &Queries::new(&ids), &labels, shard)?;
            let derivatives = Buffer::from_slice(&stream, &vec![f64::NAN; 2 * ROWS])?;
            let lambda_mart = LambdaMart::new(&stream, &ranking, ROWS, derivatives.ptr())?.unwrap();
            for spread in [0.0, 1e-3, 1.0, 1e300] {
                let margins =
                    Vec::from_iter(draws(3).map(|draw| ((draw % 3001) as f64 - 1500.0) * spread));
                let mut expected = vec![0.0; 2 * ROWS];
                let on_device = Buffer::from_slice(&stream, &margins)?;
                lambda_mart.compute_gradients(&stream, on_device.ptr())?;
                let (gradients, hessians) = expected.split_at_mut(ROWS);
                ranking.derivatives(&margins, RandomKey::new(0), shard, gradients, hessians)?;
                assert!(
                    stream.read(derivatives.ptr(), 2 * ROWS)? == expected,
                    "{settings:?}, {spread:e}"
                );
            }
        }
        Ok(())
    }
}
