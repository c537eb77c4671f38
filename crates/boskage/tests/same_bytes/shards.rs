//! Shards that differ in what they happen to hold are ordinary. Those that differ in kind are refused.

use std::ops::Range;

use boskage::{Better, Column, Dataset, Objective, Params, Result, Table, Trainer};
use boskage_collective::{RowNumbers, ShardContext};

use crate::runs::on_workers;

const ROWS: usize = 3000;

/// The first rows lack a class. Only the later rows have a town, and a shard without any holds NaNs in its place.
fn dataset(rows: Range<usize>) -> Dataset<'static> {
    let noise = |row: usize| (row * 7919 % 101) as f64;
    let town = |row: usize| (row >= 1000).then(|| ["Oslo", "Lima", "Bern"][row * row % 7 % 3]);
    let towns = match rows.clone().any(|row| town(row).is_some()) {
        true => Column::categories(rows.clone().map(town)),
        false => Column::numbers(vec![f64::NAN; rows.len()]),
    };
    let sizes = Vec::from_iter(rows.clone().map(|row| row as f64 / 20.0 + noise(row)));
    let flag = |every| Vec::from_iter(rows.clone().map(|row| row % 5 == every && row > 600)).into();
    let table = Table::from_columns([sizes.into(), towns, flag(0), flag(1)]).unwrap();
    let data = Dataset::new(
        table,
        Vec::from_iter(rows.clone().map(|row| row as u32 / 1500 + u32::from(row % 9 == 0))),
    );
    data.unwrap().with_groups(Vec::from_iter(rows.map(|row| row as u32 / 10))).unwrap()
}

fn in_shards(
    cuts: &[usize],
    train: impl Fn(Range<usize>, ShardContext) -> Result<Vec<u8>> + Sync,
) -> Vec<Result<Vec<u8>>> {
    on_workers(cuts.len() - 1, |collective| {
        let rows = cuts[collective.rank()]..cuts[collective.rank() + 1];
        let row_numbers = RowNumbers::new(std::iter::once(rows.start as u64..rows.end as u64));
        train(rows, ShardContext { collective, row_numbers })
    })
}

#[test]
fn they_hold_out_the_same_rows_and_stop_at_the_same_round() {
    for objective in [Objective::Softmax, Objective::LambdaRank, Objective::AbsoluteError] {
        let params = Params::new().objective(objective).learning_rate(0.7).subsample(0.8);
        let params = params.validation_fraction(0.2).early_stopping_rounds(2);
        let alone = Trainer::new(&params, &dataset(0..ROWS)).run().unwrap();
        assert!(alone.rounds() < 100);
        let outcomes = in_shards(&[0, 500, 500, 1800, 2990, ROWS], |rows, context| {
            Ok(Trainer::new(&params, &dataset(rows)).shard(context).run()?.to_bytes())
        });
        assert!(
            outcomes.into_iter().all(|bytes| bytes.unwrap() == alone.to_bytes()),
            "{objective}"
        );
    }
}

#[test]
fn every_worker_hears_what_is_wrong() {
    type Spoil = fn(Dataset<'static>, &mut Params) -> Result<Dataset<'static>>;
    let cases: [(Spoil, &str); 6] = [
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
    for (spoil, cause) in cases {
        let outcomes = in_shards(&[0, 1500, ROWS], |rows, context| {
            let (mut data, mut params) = (dataset(rows.clone()), Params::new());
            if rows.start > 0 {
                data = spoil(data, &mut params)?;
            }
            Ok(Trainer::new(&params, &data).shard(context).run()?.to_bytes())
        });
        for message in outcomes.into_iter().map(|outcome| outcome.unwrap_err().to_string()) {
            assert!(message.contains(cause), "{message}");
        }
    }
    for outcome in in_shards(&[0, 1500, ROWS], |rows, context| {
        let (data, params) = (dataset(rows), Params::new());
        let trainer = Trainer::new(&params, &data).metric("own", Better::Lower, |_| Ok(0.0));
        Ok(trainer.shard(context).run()?.to_bytes())
    }) {
        assert!(outcome.unwrap_err().to_string().contains("a metric of your own"));
    }
}
