//! The running margins of one table.

use boskage_model::FlatEnsemble;
use boskage_runtime::Result;
use boskage_train::{Problem, ScoredTable};

use crate::driver::{Buffer, Grid, Stream};
use crate::forest::{AddTrees, DeviceForest, Margins, StartMargins};
use crate::program::Program;
use crate::resident::{Resident, Upload, Values};

pub(crate) struct Scores {
    pub margins: Margins,
    _margins: Buffer<f64>,
    /// The raw values of some features, in rising order, once anything has needed them.
    raw: Option<(Vec<usize>, Resident)>,
}

impl Scores {
    pub(crate) fn new(
        stream: &Stream,
        problem: &Problem<'_>,
        table: &ScoredTable<'_>,
    ) -> Result<Self> {
        let (rows, outputs) = (table.features.rows(), problem.outputs());
        let all = Buffer::new(stream.gpu(), rows * outputs)?;
        let margins = Margins { all: all.ptr(), rows: rows as u64, outputs: outputs as u32 };
        let intercepts = Buffer::holding(stream, &problem.objective.intercepts)?;
        let offsets =
            Buffer::holding(stream, table.offsets.as_deref().map_or(&[][..], Vec::as_slice))?;
        let start = StartMargins { margins, intercepts: intercepts.ptr(), offsets: offsets.ptr() };
        stream.launch(Program::Walk, Grid::of_threads(rows), start)?;
        stream.synchronize()?;
        Ok(Self { margins, _margins: all, raw: None })
    }

    pub(crate) fn read(&self, stream: &Stream) -> Result<Vec<f64>> {
        stream.read(self.margins.all, self.margins.rows as usize * self.margins.outputs as usize)
    }

    /// The raw values of the `wanted` features and of all that can be split on, and which those are.
    pub(crate) fn raw(
        &mut self,
        stream: &Stream,
        problem: &Problem<'_>,
        table: &ScoredTable<'_>,
        wanted: &[usize],
    ) -> Result<(&[usize], Values)> {
        let holds_all = |(held, _): &(Vec<usize>, Resident)| {
            wanted.iter().all(|it| held.binary_search(it).is_ok())
        };
        let raw = match self.raw.take().filter(holds_all) {
            Some(raw) => raw,
            None => {
                let splittable = problem.data.binning.columns.iter().map(|column| column.feature);
                let mut chosen = Vec::from_iter(splittable.chain(wanted.iter().copied()));
                chosen.sort_unstable();
                chosen.dedup();
                let (thread_pool, features) = (&*problem.context.thread_pool, &table.features);
                let resident = Upload { stream, thread_pool, features, chosen: &chosen }.whole()?;
                (chosen, resident)
            }
        };
        let (features, resident) = self.raw.insert(raw);
        Ok((features, resident.values))
    }

    pub(crate) fn add_trees(
        &mut self,
        stream: &Stream,
        (problem, table): (&Problem<'_>, &ScoredTable<'_>),
        forest: &FlatEnsemble,
        room: &mut DeviceForest,
    ) -> Result<()> {
        let margins = self.margins;
        let (features, values) = self.raw(stream, problem, table, forest.features())?;
        let trees = room.refill(stream, forest, features)?;
        let add = AddTrees { trees, values, margins, tile: 0 };
        stream.launch(Program::Walk, Grid::of_threads(margins.rows as usize), add)
    }
}
