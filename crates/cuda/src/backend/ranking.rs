//! The derivatives of the pairwise ranking losses, so that margins need not leave the device.

use boskage_math::trace::{Symbol, device_function};
use boskage_runtime::Result;
use boskage_train::objective::ranking::Ranking;
use boskage_train::objective::ranking::pair::{
    LambdaWeight, PairDivisor, QueryScale, RankedRow, map_term, split_exp,
};

use crate::driver::{Buffer, Grid, Stream};
use crate::program::Program;
use crate::repr::{Ptr, shared_structs};

/// The rows of a slice: one for each lane of a warp.
const SLICE: usize = Grid::WARP;

shared_structs! {
    /// The ranks from `first` on, of a query whose `rows` have their places from `start` on.
    struct Slice { query: u32, start: u32, rows: u32, first: u32 }

    struct QueryScaleRepr { resolution: f64, ideal: f64 }

    /// A [`RankedRow`] row.
    struct Contender {
        margin: f64,
        mantissa: f64,
        exponent: f64,
        gain: f64,
        discount: f64,
        map_term: f64,
    }

    /// Whole numbers.
    struct PairSums { gradient: f64, hessian: f64 }

    /// The queries, one after another. `rows` is by place, and `contenders` and `sums` by rank.
    struct Lists {
        slices: Ptr<Slice>,
        slice_count: u64,
        rows: Ptr<u32>,
        contenders: Ptr<Contender>,
        sums: Ptr<PairSums>,
        units: Ptr<QueryScaleRepr>,
        lambda_sums: Ptr<i64>,
    }

    struct Order { keys: Ptr<u64>, places: Ptr<u32> }

    struct SortSlices { lists: Lists, margins: Ptr<f64>, order: Order }

    /// `run` is a power of two.
    struct MergeRuns { lists: Lists, from: Order, to: Order, run: u32 }

    struct LineUp {
        lists: Lists,
        places: Ptr<u32>,
        margins: Ptr<f64>,
        gains: Ptr<f64>,
        discounts: Ptr<f64>,
    }

    struct FindMapTerms { lists: Lists }

    struct SumPairs { lists: Lists, top: u32, normalize: u32 }

    struct ScatterSums { lists: Lists, places: Ptr<u32>, gradients: Ptr<f64>, hessians: Ptr<f64> }
}

pub(crate) struct Ranker {
    lambda_weight: LambdaWeight,
    /// No query has more rows.
    longest: usize,
    sum_pairs: SumPairs,
    gradients: Ptr<f64>,
    hessians: Ptr<f64>,
    gains: Buffer<f64>,
    discounts: Buffer<f64>,
    /// A merge reads one and writes the other.
    orders: [(Buffer<u64>, Buffer<u32>); 2],
    _queries: (Buffer<Slice>, Buffer<u32>, Buffer<QueryScaleRepr>),
    _scratch: (Buffer<Contender>, Buffer<PairSums>, Buffer<i64>),
}

impl Ranker {
    /// `None` if the loss has no pairs. `given` takes the gradients of all the table's `rows`, and
    /// then their hessians.
    pub(crate) fn new(
        stream: &Stream,
        ranking: &Ranking,
        rows: usize,
        given: Ptr<f64>,
    ) -> Result<Option<Self>> {
        let Some((pairs, queries, gains)) = ranking.pairs() else { return Ok(None) };
        // No kernel visits the rows that have no weight, or whose query has no pair.
        stream.write(given, &vec![0.0; 2 * rows])?;
        let (gradients, hessians) = (given, given.plus(rows));

        let (mut slices, mut rows) = (Vec::new(), Vec::with_capacity(gains.len()));
        for query in 0..queries.len() {
            let (start, own) = (rows.len() as u32, queries.rows(query));
            let slice = |first| Slice { query: query as u32, start, rows: own.len() as u32, first };
            slices.extend((0..own.len() as u32).step_by(SLICE).map(slice));
            rows.extend(own);
        }
        let units = pairs
            .scales
            .iter()
            .map(|&QueryScale { resolution, ideal }| QueryScaleRepr { resolution, ideal });
        let (gpu, slice_count) = (stream.gpu(), slices.len() as u64);
        let (slices, rows) = (Buffer::holding(stream, &slices)?, Buffer::holding(stream, &rows)?);
        let units = Buffer::holding(stream, &Vec::from_iter(units))?;
        let (contenders, sums) = (Buffer::new(gpu, gains.len())?, Buffer::new(gpu, gains.len())?);
        let lambda_sums = Buffer::new(gpu, queries.len())?;
        let lists = Lists {
            slices: slices.ptr(),
            slice_count,
            rows: rows.ptr(),
            contenders: contenders.ptr(),
            sums: sums.ptr(),
            units: units.ptr(),
            lambda_sums: lambda_sums.ptr(),
        };
        let order = || -> Result<_> {
            Ok((Buffer::new(gpu, gains.len())?, Buffer::new(gpu, gains.len())?))
        };
        Ok(Some(Self {
            lambda_weight: pairs.lambda_weight,
            longest: pairs.discounts.len(),
            sum_pairs: SumPairs { lists, top: pairs.top as u32, normalize: pairs.normalize.into() },
            gradients,
            hessians,
            gains: Buffer::holding(stream, gains)?,
            discounts: Buffer::holding(stream, &pairs.discounts)?,
            orders: [order()?, order()?],
            _queries: (slices, rows, units),
            _scratch: (contenders, sums, lambda_sums),
        }))
    }

    pub(crate) fn compute_gradients(&self, stream: &Stream, margins: Ptr<f64>) -> Result<()> {
        let (program, lists) = (Program::Ranking(self.lambda_weight), self.sum_pairs.lists);
        let grid = Grid::of_threads(SLICE * lists.slice_count as usize);
        let [mut from, mut to] = self
            .orders
            .each_ref()
            .map(|(keys, places)| Order { keys: keys.ptr(), places: places.ptr() });
        stream.launch(program, grid, SortSlices { lists, margins, order: from })?;
        for exponent in SLICE.ilog2()..self.longest.next_power_of_two().ilog2() {
            stream.launch(program, grid, MergeRuns { lists, from, to, run: 1 << exponent })?;
            (from, to) = (to, from);
        }
        let (places, gains, discounts) = (from.places, self.gains.ptr(), self.discounts.ptr());
        stream.launch(program, grid, LineUp { lists, places, margins, gains, discounts })?;
        if self.lambda_weight == LambdaWeight::Map {
            stream.launch(program, grid, FindMapTerms { lists })?;
        }
        stream.launch(program, grid, self.sum_pairs)?;
        let (gradients, hessians) = (self.gradients, self.hessians);
        stream.launch(program, grid, ScatterSums { lists, places, gradients, hessians })
    }
}

/// The formulas that the kernels call.
pub(crate) fn formulas(lambda_weight: LambdaWeight) -> String {
    let read = Symbol::read;
    let ranked = |row: &str| {
        let [margin, mantissa, exponent, gain, discount, map_term] =
            ["margin", "mantissa", "exponent", "gain", "discount", "map_term"]
                .map(|field| Symbol::read(&format!("{row}.{field}")));
        RankedRow { margin, mantissa, exponent, gain, discount, map_term }
    };
    [
        device_function(
            "void split_exp(double margin, double& mantissa, double& exponent)",
            || {
                let (mantissa, exponent) = split_exp(read("margin"));
                [("mantissa =", mantissa), ("exponent =", exponent)]
            },
        ),
        device_function(
            "double map_term(double discount, double relevant, double discounts)",
            || [("return", map_term(read("discount"), read("relevant"), read("discounts")))],
        ),
        device_function(
            "void derive_pair(Contender upper, Contender lower, double resolution, double spread, \
             PairSums& out)",
            || {
                let divisor = PairDivisor::new(read("resolution"), read("spread"));
                let pair = lambda_weight.derivatives(ranked("upper"), ranked("lower"), divisor);
                [("out.gradient =", pair.0), ("out.hessian =", pair.1)]
            },
        ),
        device_function("double query_factor(QueryScaleRepr units, double lambda_sum)", || {
            let units =
                QueryScale { resolution: read("units.resolution"), ideal: read("units.ideal") };
            [("return", units.factor(read("lambda_sum")))]
        }),
    ]
    .concat()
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
        // From thousands of rows down to one.
        let ids = Vec::from_iter(draws(0).map(|n| (n >> 8) as u32 % (1 << (n % 12))));
        let labels = Vec::from_iter(draws(1).map(|n| (n % 9).saturating_sub(4) as f64));
        let weights = Vec::from_iter(draws(2).map(|n| (n % 10) as f64));
        let (context, thread_pool) = (&ShardContext::single_process(ROWS), &ThreadPool::new(4));
        let shard = Shard { weights: Some(&weights), context, thread_pool };
        let losses = [RankLoss::Ndcg, RankLoss::Map, RankLoss::Pairwise];
        let choices = [(32, true), (0, true), (3, false), (70, true)];
        for (loss, (top, normalize)) in losses.into_iter().flat_map(|it| choices.map(|c| (it, c))) {
            let settings = RankSettings { loss, top, normalize, ..Default::default() };
            let ranking = Ranking::new(settings, &Queries::new(&ids), &labels, shard)?;
            let given = Buffer::holding(&stream, &vec![f64::NAN; 2 * ROWS])?;
            let ranker = Ranker::new(&stream, &ranking, ROWS, given.ptr())?.unwrap();
            for size in [0.0, 1e-3, 1.0, 1e300] {
                let margins = Vec::from_iter(draws(3).map(|n| ((n % 3001) as f64 - 1500.0) * size));
                let mut expected = vec![0.0; 2 * ROWS];
                let on_device = Buffer::holding(&stream, &margins)?;
                ranker.compute_gradients(&stream, on_device.ptr())?;
                let (gradients, hessians) = expected.split_at_mut(ROWS);
                ranking.derivatives(&margins, RandomKey::new(0), shard, gradients, hessians)?;
                assert!(stream.read(given.ptr(), 2 * ROWS)? == expected, "{settings:?}, {size:e}");
            }
        }
        Ok(())
    }
}
