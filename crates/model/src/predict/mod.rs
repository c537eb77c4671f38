//! Prediction on the CPU, and the forms of the trees that GPUs share with it.
//!
//! A [`PredictRequest`] is a table that has been checked against the model. Many rows are scored
//! with [`bitset`] operations, a few by walking the [`flat`] ensemble, and single rows by a
//! [`RowScorer`]. GPUs, and the bitsets for the lowest levels of large trees, walk the [`ranked`]
//! ensemble. Tests hold all of them equal to [`Tree::add_to`](crate::Tree::add_to), bit for bit.

mod batch;
mod bitset;
mod cache;
mod early_stop;
mod flat;
mod ranked;
mod row;

use std::borrow::Cow;
use std::ops::Range;

use boskage_data::{Features, Table};
use boskage_runtime::{Result, ThreadPool, bail, ensure, ensure_memory, zeroed_in_huge_pages};

pub use self::cache::ModelCache;
pub use self::early_stop::EarlyStop;
pub use self::flat::{ColumnBlock, FlatEnsemble, FlatLinear, FlatNode, FlatTerm, FlatTree};
pub use self::ranked::{RankSlot, RankedEnsemble, RankedTree};
pub use self::row::RowScorer;
use crate::{Link, Model};

/// What a prediction gives for each row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// The prediction itself: a probability for classification.
    #[default]
    Value,
    /// The raw score: the sum of the intercept, the offset and the trees, before the link function.
    /// The margins of several quantiles are sorted.
    Margin,
    /// For each tree, the index of the row's leaf among the tree's nodes.
    Leaf,
}

/// What to predict for each row.
#[derive(Clone, Copy)]
pub struct PredictOptions<'a> {
    pub model: &'a Model,
    pub output: Output,
    /// How many of the model's trees take part.
    pub trees: usize,
}

impl<'a> PredictOptions<'a> {
    pub fn new(model: &'a Model, output: Output, rounds: Option<usize>) -> Result<Self> {
        let (rounds, trained) = (rounds.unwrap_or(model.rounds_in_use()), model.rounds());
        ensure!(rounds <= trained, Parameter, "rounds is {rounds}, but the model has {trained}");
        Ok(Self { model, output, trees: rounds * model.trees_per_round })
    }

    /// How many numbers each row gets.
    pub fn width(&self) -> usize {
        if self.output == Output::Leaf {
            self.trees
        } else {
            self.link().width(self.model.outputs())
        }
    }

    /// The link to apply. Even the margins of quantiles are sorted.
    pub fn link(&self) -> Link {
        let applies = self.output == Output::Value || self.model.link == Link::Sorted;
        if applies { self.model.link } else { Link::Identity }
    }

    /// Checks the offsets that were given for `rows` rows, or that none are needed.
    fn check_given_offsets(&self, offsets: Option<&[f64]>, rows: usize) -> Result<()> {
        let Some(offsets) = offsets else {
            ensure!(
                !self.model.needs_offset || self.output == Output::Leaf,
                Data,
                "the model was trained with an offset, so prediction needs one too; \
                 give zeros to leave it out on purpose"
            );
            return Ok(());
        };
        if let Some(&column) = self.model.offset_features.first() {
            let name = self.model.schema.key(column);
            bail!(Data, "the model reads its offset from {name}; give no other");
        }
        PredictRequest::check_offsets(offsets, rows, self.model.offsets_per_row())
    }
}

/// A table that has been checked against the model, and what to predict for it.
pub struct PredictRequest<'a> {
    pub options: PredictOptions<'a>,
    pub features: Features<'a>,
    /// One for each row and output, row after row.
    pub offsets: Option<Cow<'a, [f64]>>,
    /// Only the CPU takes it.
    pub early_stop: Option<EarlyStop>,
}

impl<'a> PredictRequest<'a> {
    pub fn new(
        options: PredictOptions<'a>,
        cache: &ModelCache,
        table: &Table<'a>,
        offsets: Option<&'a [f64]>,
        thread_pool: &ThreadPool,
    ) -> Result<Self> {
        options.check_given_offsets(offsets, table.rows())?;
        let features = cache.features(options.model, table, thread_pool)?;
        let offsets = match &options.model.offset_features[..] {
            [] => offsets.map(Cow::Borrowed),
            columns => Some(Self::read_offsets(&features, columns)?.into()),
        };
        let offsets = offsets.map(|offsets| match options.model.link.family() {
            Some(_) => Self::with_spread_offsets(&offsets).into(),
            None => offsets,
        });
        Ok(Self { options, features, offsets, early_stop: None })
    }

    /// The request for some of the rows of a table on the host.
    pub fn window(&self, rows: Range<usize>) -> Self {
        let outputs = self.options.model.outputs();
        let window = |all: &[f64]| all[rows.start * outputs..rows.end * outputs].to_vec().into();
        let offsets = self.offsets.as_deref().map(window);
        Self { features: self.features.window(rows), offsets, ..*self }
    }

    /// Zeros in place of all the predictions, if the host has room for them.
    pub fn allocate_predictions(&self) -> Result<Vec<f64>> {
        let (rows, width) = (self.features.rows(), self.options.width());
        let bytes = rows.saturating_mul(width * size_of::<f64>());
        ensure_memory(bytes, format_args!("{width} values for each of {rows} rows"))?;
        Ok(zeroed_in_huge_pages(rows * width))
    }

    /// Checks that there is one finite offset for each row and output.
    pub fn check_offsets(offsets: &[f64], rows: usize, outputs: usize) -> Result<()> {
        ensure!(
            offsets.len() == rows * outputs,
            Data,
            "there are {} offsets for {rows} rows; each row needs {outputs}",
            offsets.len()
        );
        if let Some(index) = offsets.iter().position(|offset| !offset.is_finite()) {
            bail!(Row("offset", index / outputs), "{} is not finite", offsets[index]);
        }
        Ok(())
    }

    /// The offsets of a location and a spread, row after row, from those of the `locations`.
    pub fn with_spread_offsets(locations: &[f64]) -> Vec<f64> {
        locations.iter().flat_map(|&offset| [offset, 0.0]).collect()
    }

    /// The offsets that some `columns` hold, row after row.
    pub fn read_offsets(features: &Features<'_>, columns: &[usize]) -> Result<Vec<f64>> {
        let (rows, outputs) = (features.rows(), columns.len());
        let mut offsets = vec![0.0; rows * outputs];
        for (output, &feature) in columns.iter().enumerate() {
            for (row, offset) in features.column(feature)?.into_iter().enumerate() {
                offsets[row * outputs + output] = offset;
            }
        }
        Self::check_offsets(&offsets, rows, outputs).map(|()| offsets)
    }
}
