//! Batch prediction: what is asked, and how the CPU answers.

use std::borrow::Cow;
use std::ops::Range;

use boskage_data::{Features, Table};
use boskage_math::Simd;
use boskage_runtime::{PerWorker, Result, Workers, bail, ensure, ensure_memory, spans};

use crate::{Forest, Link, Model, best_class};

/// What a prediction gives for each row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// The prediction itself: a probability for classification.
    #[default]
    Value,
    /// The sum of the intercept, the offset and the trees, before any transform. Those of several
    /// quantiles are put in order.
    Margin,
    /// For each tree, the index of the node where the row ends.
    Leaf,
}

/// A prediction whose inputs have been checked against the model.
pub struct Request<'a> {
    pub model: &'a Model,
    pub features: Features<'a>,
    pub output: Output,
    /// How many of the model's trees take part.
    pub trees: usize,
    /// One for each row and output, row after row.
    pub offsets: Option<Cow<'a, [f64]>>,
}

impl<'a> Request<'a> {
    pub fn new(
        model: &'a Model,
        table: &Table<'a>,
        output: Output,
        rounds: Option<usize>,
        offsets: Option<&'a [f64]>,
    ) -> Result<Self> {
        let (rounds, trained) = (rounds.unwrap_or(model.rounds_in_use()), model.rounds());
        ensure!(rounds <= trained, Parameter, "rounds is {rounds}, but the model has {trained}");
        match offsets {
            Some(offsets) => Self::check_offsets(offsets, table.rows(), model.outputs())?,
            None => ensure!(
                !model.needs_offset || output == Output::Leaf,
                Data,
                "the model was trained with an offset, so prediction needs one too; \
                 give zeros to leave it out on purpose"
            ),
        }
        let features = model.schema.align(table, model.unknown_category)?;
        let offsets = match &model.offset_features[..] {
            [] => offsets.map(Cow::Borrowed),
            columns => {
                let name = model.schema.key(columns[0]);
                ensure!(
                    offsets.is_none(),
                    Data,
                    "the model reads its offset from {name}; give no other"
                );
                Some(Self::read_offsets(&features, columns)?.into())
            }
        };
        let request =
            Self { model, features, output, trees: rounds * model.trees_per_round, offsets };
        let (rows, width) = (table.rows(), request.width());
        let bytes = rows.saturating_mul(width * size_of::<f64>());
        ensure_memory(bytes, format_args!("{width} values for each of {rows} rows"))?;
        Ok(request)
    }

    /// Checks that there is one finite offset for each row and output.
    pub fn check_offsets(offsets: &[f64], rows: usize, outputs: usize) -> Result<()> {
        ensure!(
            offsets.len() == rows * outputs,
            Data,
            "there are {} offsets for {rows} rows; each row needs {outputs}",
            offsets.len()
        );
        if let Some(at) = offsets.iter().position(|offset| !offset.is_finite()) {
            bail!(Data, "offset, row {}: {} is not finite", at / outputs, offsets[at]);
        }
        Ok(())
    }

    /// The offsets that some `columns` hold, row after row.
    pub fn read_offsets(features: &Features<'_>, columns: &[usize]) -> Result<Vec<f64>> {
        let (rows, outputs) = (features.rows(), columns.len());
        let mut offsets = vec![0.0; rows * outputs];
        for (output, &feature) in columns.iter().enumerate() {
            let slots = offsets.iter_mut().skip(output).step_by(outputs);
            slots.zip(features.column(feature)?).for_each(|(slot, offset)| *slot = offset);
        }
        Self::check_offsets(&offsets, rows, outputs).map(|()| offsets)
    }

    /// How many numbers each row gets.
    pub fn width(&self) -> usize {
        match (self.output, self.link()) {
            (Output::Leaf, _) => self.trees,
            (_, Link::BestClass) => 1,
            _ => self.model.outputs(),
        }
    }

    pub fn link(&self) -> Link {
        let applies = self.output == Output::Value || self.model.link == Link::Sorted;
        if applies { self.model.link } else { Link::Identity }
    }

    /// The answer, row after row. `forest` is the model's.
    pub fn run(&self, forest: &Forest, workers: &Workers) -> Result<Vec<f64>> {
        let (rows, width) = (self.features.rows(), self.width());
        let mut answer = vec![0.0; rows * width];
        if answer.is_empty() {
            return Ok(answer);
        }
        let reader = self.features.reader(forest.features.iter().copied());
        let stride = reader.block_rows().min(256).min(rows.next_multiple_of(16));
        let scratch = PerWorker::<Vec<f64>>::new(workers);
        let blocks = spans(0..rows, stride).zip(answer.chunks_mut(stride * width));
        workers.map(blocks, |(rows, out)| {
            let mut cells = scratch.mine();
            cells.resize(stride * reader.width(), 0.0);
            reader.read(rows.clone(), &mut cells, stride);
            self.answer_block(forest, (&cells, stride), rows, out);
        })?;
        Ok(answer)
    }

    fn answer_block(
        &self,
        forest: &Forest,
        cells: (&[f64], usize),
        rows: Range<usize>,
        out: &mut [f64],
    ) {
        let width = self.width();
        if self.output == Output::Leaf {
            return forest.walk(0..self.trees, cells, rows.len(), |tree, i, node| {
                out[i * width + tree] = (node - forest.trees[tree].root as usize) as f64;
            });
        }
        let outputs = self.model.outputs();
        let mut margins = self.model.intercepts.repeat(rows.len());
        if let Some(offsets) = &self.offsets {
            let offsets = &offsets[rows.start * outputs..];
            margins.iter_mut().zip(offsets).for_each(|(margin, offset)| *margin += offset);
        }
        forest.add(0..self.trees, cells, rows.len(), |i, output, value| {
            margins[i * outputs + output] += value;
        });
        if self.link() == Link::BestClass {
            for (answer, row) in out.iter_mut().zip(margins.chunks_exact(outputs)) {
                *answer = self.model.class_number(best_class::<f64>(row) as usize);
            }
            return;
        }
        Simd::best().inline(
            #[inline(always)]
            || {
                for row in margins.chunks_exact_mut(outputs) {
                    self.link().apply::<f64>(row);
                }
            },
        );
        out.copy_from_slice(&margins);
    }
}
