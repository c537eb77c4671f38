//! Everything that happens before the first round: checking the inputs, binning the table, reading the
//! labels and finding the intercepts. The result is a [`Problem`].

mod checks;
mod data;
mod devices;
mod eval_sets;
mod features;
mod fingerprint;
mod folds;
mod inputs;
pub mod memory;
mod objective;
mod profile;
mod quantizer;
mod shards;
mod tree_config;
pub(crate) mod warm_start;
mod weights;

use std::sync::Arc;

use boskage_collective::{Collective, ShardContext};
use boskage_runtime::{Result, ThreadPool};

pub use self::data::{ScoredTable, TrainingData};
pub use self::eval_sets::{EvalSet, EvalSets};
pub(crate) use self::fingerprint::hash_edges;
pub use self::fingerprint::{fingerprint, hash_rounds};
pub(crate) use self::folds::times_of;
pub use self::folds::{Fold, Folds};
pub use self::inputs::{Inputs, Start};
pub use self::objective::PreparedObjective;
pub(crate) use self::objective::resolve_task;
pub(crate) use self::quantizer::LeafQuantizer;
pub use self::shards::check_shards;
pub use self::tree_config::TreeConfig;
pub(crate) use self::weights::TrainingTargets;
use crate::metric::MetricContext;
use crate::objective::ranking::PositionBias;
use crate::objective::targets::class_warning;
use crate::objective::{PrecomputedLoss, Targets, WeightedRows};
use crate::params::Settings;

/// Where a fit runs: its place among the shards of a cluster, and its threads.
#[derive(Clone)]
pub struct Context {
    pub shard: ShardContext,
    pub thread_pool: Arc<ThreadPool>,
}

impl Context {
    pub fn collective(&self) -> &(dyn Collective + 'static) {
        &*self.shard.collective
    }

    /// For sums over the rows of `targets`. `offsets` has one for each row and each of `outputs`.
    pub(crate) fn weighted_rows<'r>(
        &'r self,
        targets: &'r Targets,
        offsets: Option<&'r [f64]>,
        outputs: usize,
    ) -> WeightedRows<'r> {
        let (thread_pool, collective) = (&*self.thread_pool, self.collective());
        WeightedRows { targets, offsets, outputs, output: 0, thread_pool, collective }
    }
}

/// One fit, ready for its first round. It never changes afterwards, so back ends may share it.
pub struct Problem<'a> {
    pub settings: Arc<Settings>,
    pub data: TrainingData<'a>,
    pub objective: PreparedObjective<'a>,
    pub trees: TreeConfig,
    pub evaluation: EvalSets<'a>,
    pub context: Context,
    /// As [`Inputs::has_independent_rounds`].
    pub(crate) has_independent_rounds: bool,
    /// What the user should be told, though training can go ahead.
    pub(crate) warnings: Vec<String>,
}

impl<'a> Problem<'a> {
    /// With a `fold`, it trains on some of the rows and is evaluated on the others.
    pub fn new(
        settings: Settings,
        inputs: &Inputs<'_, 'a>,
        fold: Option<&Fold>,
        context: Context,
    ) -> Result<Self> {
        let settings = Arc::new(settings);
        checks::check_inputs(&settings, inputs, &context)?;
        let task = resolve_task(&settings, inputs, context.collective())?;
        checks::check_start(&settings, inputs, &task, &context)?;

        let targets = TrainingTargets::new(&settings, inputs.data, &task, fold, &context)?;
        let data = TrainingData::new(&settings, inputs, &task, &targets, &context)?;
        let trees = TreeConfig::new(&settings, &data.binning, task.outputs())?;
        let evaluation = EvalSets::new(&settings, inputs, &task, &targets, fold, &context)?;

        let mut warnings = settings.warnings();
        warnings.extend(data.binning.check_category_limit(&settings)?);
        warnings.extend(targets.small_weights_warning(&settings, &context)?);
        if let (Some(classes), None) = (&task.classes, &settings.classes) {
            let rows = context.collective().total(inputs.data.table.rows() as u64)?;
            warnings.extend(class_warning(classes, rows));
        }

        let objective = PreparedObjective::new(&settings, inputs, task, &data, &context)?;
        let data = data.with_quantized_offsets(&settings, &objective);
        let has_independent_rounds = inputs.has_independent_rounds;
        Ok(Self {
            settings,
            data,
            objective,
            trees,
            evaluation,
            context,
            has_independent_rounds,
            warnings,
        })
    }

    pub fn outputs(&self) -> usize {
        self.objective.task.outputs()
    }

    /// Whether the leaves are fitted to more of their rows than the sums of their gradients.
    pub fn leaves_need_rows(&self) -> bool {
        self.settings.linear_tree || self.objective.task.losses[0].leaf_quantile().is_some()
    }

    /// The margin that one output of one row starts from: the intercept, plus any offset.
    #[inline]
    pub fn starting_margin(&self, table: &ScoredTable<'_>, row: usize, output: usize) -> f64 {
        let intercept = self.objective.intercepts[output];
        match &table.offsets {
            Some(offsets) => intercept + offsets[row * self.outputs() + output],
            None => intercept,
        }
    }

    /// The loss whose derivatives a back end must precompute, if there is one.
    pub fn precomputed_loss(&self) -> Result<Option<PrecomputedLoss<'a>>> {
        let Self { settings, data, objective, context, .. } = self;
        if objective.derivatives_are_given {
            return Ok(None);
        }
        let (task, custom_loss) = (&objective.task, objective.custom_loss.as_ref());
        let loss = PrecomputedLoss::new(
            task,
            settings,
            custom_loss,
            &data.targets,
            &context.shard,
            &context.thread_pool,
        )?;
        let position_bias =
            data.positions.clone().map(|positions| PositionBias::new(positions, settings));
        Ok(loss.map(|loss| loss.with_position_bias(position_bias)))
    }

    pub(crate) fn metric_context(&self) -> MetricContext<'_> {
        self.evaluation.metric_context(&self.settings, &self.objective.task, &self.context)
    }
}
