//! Shards may happen to hold very different rows, and still train the single process's model. Shards that
//! contradict each other are refused, on every worker.

use std::ops::Range;

use boskage::{Better, Booster, Column, Dataset, Objective, Params, Result, Table, Trainer};
use boskage_collective::{RowNumbers, ShardContext};

use crate::runs::on_workers;

const ROWS: usize = 3000;

/// Some rows of a table whose shards differ as much as possible. The first rows lack a class and never
/// set a flag. They have no town either, so a shard of them holds NaNs in place of categories.
fn dataset(rows: Range<usize>) -> Dataset<'static> {
    let size = |row: usize| row as f64 / 20.0 + (row * 7919 % 101) as f64;
    let town = |row: usize| (row >= 1000).then(|| ["Oslo", "Lima", "Bern"][row * row % 7 % 3]);
    let label = |row: usize| row as u32 / 1500 + u32::from(row.is_multiple_of(9));
    let query = |row: usize| row as u32 / 10;

    let sizes = Column::numbers(Vec::from_iter(rows.clone().map(size)));
    let towns = if rows.clone().any(|row| town(row).is_some()) {
        Column::categories(rows.clone().map(town))
    } else {
        Column::numbers(vec![f64::NAN; rows.len()])
    };
    let flags = |remainder| {
        Column::from(Vec::from_iter(rows.clone().map(|row| row % 5 == remainder && row > 600)))
    };
    let table = Table::from_columns([sizes, towns, flags(0), flags(1)]).unwrap();
    let data = Dataset::new(table, Vec::from_iter(rows.clone().map(label))).unwrap();
    data.with_groups(Vec::from_iter(rows.map(query))).unwrap()
}

/// Worker `i` trains on the rows from `cuts[i]` to `cuts[i + 1]`.
pub(crate) fn on_shards(
    cuts: &[usize],
    train: impl Fn(Range<usize>, ShardContext) -> Result<Booster> + Sync,
) -> Vec<Result<Booster>> {
    on_workers(cuts.len() - 1, |collective| {
        let rows = cuts[collective.rank()]..cuts[collective.rank() + 1];
        let row_numbers = RowNumbers::new(std::iter::once(rows.start as u64..rows.end as u64));
        train(rows, ShardContext { collective, row_numbers })
    })
}

#[track_caller]
fn assert_all_fail_with(outcomes: Vec<Result<Booster>>, cause: &str) {
    for outcome in outcomes {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn shards_hold_out_the_same_rows_and_stop_at_the_same_round_as_one_process() {
    for objective in [Objective::Softmax, Objective::LambdaRank, Objective::AbsoluteError] {
        let params = Params::new().objective(objective).learning_rate(0.7).subsample(0.8);
        let params = params.validation_fraction(0.2).early_stopping_rounds(2);
        let expected = Trainer::new(&params, &dataset(0..ROWS)).run().unwrap();
        assert!(expected.rounds() < 100, "{objective} did not stop early");

        let outcomes = on_shards(&[0, 500, 500, 1800, 2990, ROWS], |rows, shard| {
            Trainer::new(&params, &dataset(rows)).shard(shard).run()
        });
        for booster in outcomes {
            assert!(booster.unwrap().to_bytes() == expected.to_bytes(), "{objective}");
        }
    }
}

#[test]
fn a_fault_in_one_shard_is_reported_by_every_worker() {
    /// Changes the second worker's data or parameters.
    type Fault = fn(Dataset<'static>, &mut Params) -> Result<Dataset<'static>>;
    let faults: [(Fault, &str); 6] = [
        (
            |data, params| params.set("eta", 0.5).map(|()| data),
            "worker 1 has learning_rate=0.5, but",
        ),
        (
            |data, _| data.with_weights([1; 1500]),
            "worker 1 has weights, but worker 0 has no weights",
        ),
        (|data, _| data.with_groups([7; 1500]), "the query 7 has rows on workers 0 and 1"),
        (|_, _| Ok(dataset(1500..2000)), "worker's 500 rows"),
        (
            |data, _| Dataset::new(data.table().clone(), [f64::NAN; 1500])?.with_groups([-1; 1500]),
            "label, row 0: it is missing",
        ),
        (
            |_, _| {
                Dataset::new(Table::from_rows([1; 6000], 4)?, [0; 1500])?.with_groups([-1; 1500])
            },
            "column 1 holds categories on worker 0, numbers on worker 1",
        ),
    ];
    for (fault, cause) in faults {
        let outcomes = on_shards(&[0, 1500, ROWS], |rows, shard| {
            let (mut data, mut params) =
                (dataset(rows), Params::new().objective(Objective::LambdaRank));
            if shard.collective.rank() == 1 {
                data = fault(data, &mut params)?;
            }
            Trainer::new(&params, &data).shard(shard).run()
        });
        assert_all_fail_with(outcomes, cause);
    }
}

#[test]
fn a_custom_metric_is_refused_on_several_workers() {
    let outcomes = on_shards(&[0, 1500, ROWS], |rows, shard| {
        let (data, params) = (dataset(rows), Params::new());
        Trainer::new(&params, &data).metric("custom", Better::Lower, |_| Ok(0.0)).shard(shard).run()
    });
    assert_all_fail_with(outcomes, "a metric of your own");
}
