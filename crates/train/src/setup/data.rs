//! The rows of a fit: the bins of the training table, and every table whose margins are kept current.

use std::sync::Arc;

use boskage_data::{ColumnKind, Features, Schema};
use boskage_model::{Deriver, Model, PredictRequest, SparseTraining};
use boskage_runtime::{Result, ensure};

use super::features::FeatureSetup;
use super::{Context, Inputs, PreparedObjective, Start, TrainingTargets};
use crate::binning::{Binning, TypedColumns, TypedTable};
use crate::dataset::Dataset;
use crate::objective::ranking::Positions;
use crate::objective::{Targets, Task};
use crate::params::{Boosting, Settings};

/// A table whose margins a back end updates after every round.
pub struct ScoredTable<'a> {
    pub features: Features<'a>,
    /// One for each row and output, row-major.
    pub offsets: Option<Arc<Vec<f64>>>,
}

pub struct TrainingData<'a> {
    pub binning: Arc<Binning>,
    /// The training table, and then the [validation tables](Inputs::validation_sets).
    pub tables: Vec<ScoredTable<'a>>,
    /// The labels and weights of the training table. Held-out rows have weight 0.
    pub targets: Targets,
    /// The features that hold the offsets: none, or one for each output.
    pub(crate) offset_features: Vec<usize>,
    pub(crate) target_names: Vec<String>,
    pub(crate) sparse_training: Option<SparseTraining>,
    /// Where each training row was shown, if ranking corrects for that.
    pub(crate) positions: Option<Positions>,
}

impl<'a> TrainingData<'a> {
    pub(super) fn new(
        settings: &Settings,
        inputs: &Inputs<'_, 'a>,
        task: &Task,
        targets: &TrainingTargets,
        context: &Context,
    ) -> Result<Self> {
        let (data, init_model) = (inputs.data, inputs.start.model());
        let base = init_model.map(|model| &model.schema);
        let mut typed = match inputs.start {
            // The model's schema reads the strings, and its table may lack the columns that it does not use.
            Start::Refit(_) => TypedColumns::default().apply(&data.table),
            _ => data.typed_table(base, context.collective())?,
        };
        if !settings.use_missing {
            typed.fill_missing_numbers()?;
        }
        let typed = &typed;
        let schema = Schema::of(&typed.table, |_| Ok(Default::default()))?;
        let schema = base.unwrap_or(&schema);
        let offset_features = offset_features(settings, schema, task.offsets_per_row())
            .map_err(|error| error.about_parameter("offset_column"))?;
        let setup = FeatureSetup {
            settings,
            inputs,
            typed,
            schema,
            task,
            targets: &targets.weighted,
            context,
        };
        let binning = setup.bin(&offset_features)?;
        let target_names = init_model.map_or(&data.target_names, |model| &model.target_names);

        let scored = |set, features| ScoredTable::new(set, features, &offset_features, task);
        let mut tables = vec![scored(data, binning.features_of(&typed.table)?)?];
        for (name, set) in inputs.validation_sets() {
            let table = check_validation_set(set, data, target_names)
                .and_then(|()| binning.schema.align(&set.table, settings.unknown_category))
                .and_then(|inputs| {
                    Deriver::new(&binning.transform.derived, &binning.schema)
                        .apply(inputs, &context.thread_pool)
                })
                .and_then(|features| scored(set, features));
            tables.push(table.map_err(|error| error.in_set(name))?);
        }
        Ok(Self {
            binning,
            tables,
            targets: targets.weighted.clone(),
            offset_features,
            target_names: target_names.clone(),
            sparse_training: sparse_training(inputs, context)?,
            positions: positions(settings, inputs, typed, context)
                .map_err(|error| error.about_parameter("position_column"))?,
        })
    }

    /// DART subtracts trees from the margins again. That is exact only if the offsets lie on the same
    /// grid as the leaves.
    pub(super) fn with_quantized_offsets(
        mut self,
        settings: &Settings,
        objective: &PreparedObjective<'_>,
    ) -> Self {
        if settings.boosting == Boosting::Dart && objective.quantizer.has_grid() {
            for offsets in self.tables.iter_mut().filter_map(|table| table.offsets.as_mut()) {
                let offsets = &mut Arc::make_mut(offsets)[..];
                objective.quantizer.snap(offsets, 0..objective.task.outputs());
            }
        }
        self
    }

    pub fn training(&self) -> &ScoredTable<'a> {
        &self.tables[0]
    }
}

impl<'a> ScoredTable<'a> {
    fn new(
        set: &Dataset<'a>,
        features: Features<'a>,
        offset_features: &[usize],
        task: &Task,
    ) -> Result<Self> {
        let offsets = match set.offsets_for(task.offsets_per_row()) {
            Some(offsets) => {
                let has_no_column = offset_features.is_empty();
                ensure!(has_no_column, Data, "offset_column names the offsets; give no others");
                PredictRequest::check_offsets(&offsets, features.rows(), task.offsets_per_row())?;
                Some(offsets)
            }
            None if offset_features.is_empty() => None,
            None => Some(Arc::new(PredictRequest::read_offsets(&features, offset_features)?)),
        };
        let offsets = offsets.map(|offsets| match task.link.family() {
            Some(_) => Arc::new(PredictRequest::with_spread_offsets(&offsets)),
            None => offsets,
        });
        Ok(Self { features, offsets })
    }
}

fn positions(
    settings: &Settings,
    inputs: &Inputs<'_, '_>,
    typed: &TypedTable<'_, '_>,
    context: &Context,
) -> Result<Option<Positions>> {
    let numbers = match (inputs.positions, &settings.position_column) {
        (Some(given), _) => given.to_vec(),
        (None, Some(key)) => typed.table.column(typed.table.position(key)?).to_numbers()?,
        (None, None) => return Ok(None),
    };
    let (given, rows) = (numbers.len(), typed.table.rows());
    ensure!(given == rows, Data, "there are {given} positions for {rows} rows");
    Positions::new(&numbers, context.collective()).map(Some)
}

/// Resolves `offset_column`.
fn offset_features(settings: &Settings, schema: &Schema, outputs: usize) -> Result<Vec<usize>> {
    let given = settings.offset_column.len();
    ensure!(
        given == 0 || given == outputs,
        Parameter,
        "it names {given} columns for {outputs} outputs"
    );
    let position = |key| {
        let feature = schema.position(key)?;
        let kind = &schema.kinds()[feature];
        let is_numeric = *kind == ColumnKind::Number;
        ensure!(is_numeric, Parameter, "{key} holds {}, not numbers", kind.description());
        Ok(feature)
    };
    settings.offset_column.iter().map(position).collect()
}

fn check_validation_set(
    set: &Dataset<'_>,
    training: &Dataset<'_>,
    target_names: &[String],
) -> Result<()> {
    ensure!(
        set.offsets.is_some() == training.offsets.is_some(),
        Data,
        "either it and the training set both have offsets, or neither has"
    );
    let (given, needed) = (set.label_columns(), training.label_columns());
    ensure!(
        given == needed,
        Data,
        "its labels have {given} columns, and the training set's {needed}"
    );
    ensure!(
        set.binned.is_none(),
        Data,
        "it holds only bins of its own, which trees do not split between; give the rows themselves, \
         or use validation_fraction"
    );
    set.check_target_names(target_names)
}

/// What the model must note for its exports, if any shard's table is sparse.
fn sparse_training(inputs: &Inputs<'_, '_>, context: &Context) -> Result<Option<SparseTraining>> {
    let has_nan_by_shard = context.collective().share(inputs.data.table.sparse_has_nan())?;
    if has_nan_by_shard.iter().all(Option::is_none) {
        return Ok(None);
    }
    let init_model_saw_missing = |model: &Model| match model.sparse_training {
        Some(training) => training.saw_missing,
        None => model.tells_zero_from_missing(),
    };
    let saw_missing = has_nan_by_shard.contains(&Some(true))
        || inputs.start.model().is_some_and(init_model_saw_missing);
    Ok(Some(SparseTraining { saw_missing }))
}
