//! The bits do not depend on threads, shards, rows of weight 0, or whether a weight is whole.

use std::sync::{Arc, Barrier, Mutex};

use boskage_collective::{Collective, RowNumbers};

use super::*;

/// A member of a collective of threads.
struct Seat(usize, Arc<(Barrier, Mutex<Vec<Vec<u8>>>)>);

impl Collective for Seat {
    fn rank(&self) -> usize {
        self.0
    }

    fn size(&self) -> usize {
        self.1.1.lock().unwrap().len()
    }

    fn all_reduce_sum(&self, words: &mut [i64]) -> Result<()> {
        let all = self.all_gather(bytemuck::cast_slice(words).to_vec())?;
        words.fill(0);
        for more in all.iter().map(|bytes| bytemuck::pod_collect_to_vec::<_, i64>(bytes)) {
            words.iter_mut().zip(more).for_each(|(word, more)| *word += more);
        }
        Ok(())
    }

    fn all_gather(&self, bytes: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        let (all_here, messages) = &*self.1;
        messages.lock().unwrap()[self.0] = bytes;
        all_here.wait();
        let all = messages.lock().unwrap().clone();
        all_here.wait();
        Ok(all)
    }

    fn abort(&self, _: &Error) {}
}

#[derive(PartialEq)]
struct Outcome {
    metrics: Vec<u64>,
    /// For each row.
    derivatives: Vec<Vec<u64>>,
}

/// Of all that treats a whole weight as copies of its row.
fn by_rows(table: &Table, shard: Shard) -> Outcome {
    let Table { grades, labels, times, uppers, scores, .. } = table;
    let class_scores = table.class_scores();
    let metrics = AREAS.map(|kind| area(kind, labels, scores, shard)).into_iter().chain([
        area_one_vs_rest(Area::Roc, grades, &class_scores, 5, shard),
        auc_mu(grades, &class_scores, 5, shard),
        median_significance(labels, scores, None, shard),
        concordance(times, uppers, scores, shard),
        table.cox_loss(shard),
    ]);
    let derivatives = table.cox_derivatives(shard).into_iter();
    Outcome {
        metrics: metrics.map(|metric| metric.unwrap().to_bits()).collect(),
        derivatives: derivatives.map(|row| row.map(f64::to_bits).to_vec()).collect(),
    }
}

fn everything(table: &Table, shard: Shard) -> Outcome {
    let mut outcome = by_rows(table, shard);
    let metrics = [
        median_significance(&table.labels, &table.scores, Some(0.3), shard),
        table.evaluate(QueryMetric::Ndcg(RelevanceGain::Exponential), Some(10), shard),
        table.evaluate(QueryMetric::Map, None, shard),
        table.evaluate(QueryMetric::Auc, None, shard),
    ];
    outcome.metrics.extend(metrics.map(|metric| metric.unwrap().to_bits()));
    for loss in LOSSES {
        let ranking = table.rank(RankSettings { loss, ..Default::default() }, shard).unwrap();
        for (row, more) in
            outcome.derivatives.iter_mut().zip(table.rank_derivatives(&ranking, shard))
        {
            row.extend(more.map(f64::to_bits));
        }
    }
    outcome
}

impl Outcome {
    fn pick(&self, rows: &[usize]) -> Self {
        let derivatives = rows.iter().map(|&row| self.derivatives[row].clone()).collect();
        Self { metrics: self.metrics.clone(), derivatives }
    }
}

#[test]
fn threads_and_shards_change_no_bit() {
    let table = Table::new(1, 80_000, 3_000);
    let expected = table.alone(|shard| everything(&table, shard));
    let room = Arc::new((Barrier::new(3), Mutex::new(vec![Vec::new(); 3])));
    let run = |rank: usize| {
        // The second shard is empty, and rows of weight 0 are left out.
        let is_mine = |&row: &usize| [0, 2, 2, 2][table.queries[row] as usize % 4] == rank;
        let rows = Vec::from_iter(table.rows().filter(is_mine));
        let row_numbers = RowNumbers::new(rows.iter().map(|&row| row as u64..row as u64 + 1));
        let context = &ShardContext { collective: Arc::new(Seat(rank, room.clone())), row_numbers };
        let part = table.pick(&rows);
        let shard =
            Shard { weights: Some(&part.weights), context, thread_pool: &ThreadPool::new(3) };
        assert!(everything(&part, shard) == expected.pick(&rows));
    };
    std::thread::scope(|scope| (0..3).for_each(|rank| drop(scope.spawn(move || run(rank)))));
}

#[test]
fn a_whole_weight_equals_repeating_the_row() {
    let mut table = Table::new(2, 400, 1);
    for row in 0..table.len() {
        table.weights[row] = table.weights[row].round();
        if table.weights[row] == 0.0 {
            for column in
                [&mut table.labels, &mut table.grades, &mut table.times, &mut table.scores]
            {
                column[row] = f64::NAN;
            }
        }
    }
    let rows = Vec::from_iter(table.rows().flat_map(|row| vec![row; table.weights[row] as usize]));
    let copies = table.pick(&rows);
    let actual = copies.alone(|shard| by_rows(&copies, Shard { weights: None, ..shard }));
    assert!(actual == table.alone(|shard| by_rows(&table, shard)).pick(&rows));
}
