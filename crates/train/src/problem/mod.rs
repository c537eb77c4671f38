//! Everything that a fit needs, checked and made ready before the first round.

mod inputs;
mod parts;
mod trials;

use std::sync::Arc;

use boskage_collective::ShardContext;
use boskage_data::{Features, Schema};
use boskage_model::{Link, Model, PredictRequest, SparseTraining, is_summable};
use boskage_runtime::{Result, ThreadPool, ensure};

pub use self::inputs::{Inputs, Start};
pub(crate) use self::parts::share_of;
use self::trials::{EvalSet, choose_metrics};
use crate::binning::{Binning, BinningConfig, Rarity};
use crate::custom::{self, CustomLoss, CustomMetric};
use crate::dropout::LeafQuantizer;
use crate::folds::Fold;
use crate::metric::Measures;
use crate::params::Boosting;
use crate::split::Rules;
use crate::targets::{LabelRange, doubt_classes, find_classes, weigh_classes};
use crate::weighted_sums::WeightedRows;
use crate::{Dataset, Loss, Metric, Objective, Settings, Targets, Task, constraints, continuation};

/// Rows whose margins a back end keeps up with the model.
pub struct ScoredTable<'a> {
    pub features: Features<'a>,
    /// One for each row and output, row after row.
    pub offsets: Option<Arc<Vec<f64>>>,
}

pub struct Problem<'a> {
    pub settings: Settings,
    pub task: Task,
    pub intercepts: Vec<f64>,
    pub binning: Arc<Binning>,
    pub rules: Rules,
    /// The training table, and then the others that are evaluated on.
    pub tables: Vec<ScoredTable<'a>>,
    /// Those of the training table. Rows that are held out have weight 0.
    pub targets: Targets,
    pub eval_sets: Vec<EvalSet>,
    pub context: ShardContext,
    pub thread_pool: Arc<ThreadPool>,
    /// Each feature's monotone constraint.
    pub(crate) monotone_constraints: Vec<i8>,
    /// Whether each feature may have a slope.
    pub(crate) sloped: Vec<bool>,
    pub(crate) offset_features: Vec<usize>,
    pub(crate) target_names: Vec<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) quantizer: LeafQuantizer,
    pub(crate) sparse_training: Option<SparseTraining>,
    pub(crate) custom_loss: Option<CustomLoss<'a>>,
    custom_metrics: Vec<CustomMetric<'a>>,
    metrics: Vec<Metric>,
}

impl<'a> Problem<'a> {
    pub fn new(
        settings: Settings,
        inputs: &Inputs<'_, 'a>,
        fold: Option<&Fold>,
        context: ShardContext,
        thread_pool: Arc<ThreadPool>,
    ) -> Result<Self> {
        let (data, collective) = (inputs.data, &*context.collective);
        let rows = data.table.rows();
        ensure!(collective.total(rows as u64)? > 0, Data, "the training table has no rows");
        let has_weight = (0..rows).any(|row| data.counts(row));
        ensure!(collective.total(has_weight.into())? > 0, Data, "every row's weight is zero");
        ensure!(
            (settings.objective == Objective::Custom) == inputs.loss.is_some(),
            Parameter,
            "the objective custom and a loss of your own go together, and only one of them was given"
        );

        let classes = match inputs.start.model().and_then(|model| model.classes.clone()) {
            Some(classes) if settings.classes.is_none() => Some(classes),
            _ => find_classes(data, &settings, collective)?,
        };
        let mut task = Task::new(&settings, classes, data.label_columns())?;
        if let Some(model) = inputs.start.model() {
            ensure!(
                settings.boosting != Boosting::Forest || matches!(inputs.start, Start::Refit(_)),
                Parameter,
                "a forest grows from the intercept, so it takes no init_model; grow all its trees at once"
            );
            task = task.inherit_from(model);
            continuation::check(model, &settings, &task, data)?;
        }
        if let Some(binned) = &data.binned {
            binned.check(&settings, inputs.start, &context)?;
            let features = binned.binning.features_of(&data.table)?;
            if let Some(model) = inputs.start.model() {
                model.check_bins(&features)?;
            }
        }
        let base = inputs.start.model().map(|model| &model.schema);
        let schema = Schema::of(&data.table, |_| Ok(Default::default()))?;
        let offset_features =
            constraints::offset_features(&settings, base.unwrap_or(&schema), task.outputs())
                .map_err(|error| error.about_parameter("offset_column"))?;
        let config = BinningConfig {
            max_bin: settings.max_bin,
            base: base.cloned(),
            unused: offset_features.clone(),
        };
        let binning = match inputs.start {
            Start::Refit(model) => Arc::new(Binning::of_model(model, &data.table)?),
            _ => {
                let (rarity, rows) = (Rarity::new(&settings), (&data.table, data.weights()));
                let binning = data.binning(config, &context, &thread_pool)?;
                binning.without_rare_levels(rarity, base, rows, collective, &thread_pool)?
            }
        };
        let monotone_constraints = constraints::monotone_by_feature(&settings, &binning.schema)
            .map_err(|error| error.about_parameter("monotone_constraints"))?;

        let mut problem = Self {
            rules: constraints::search_rules(&settings, &binning, &monotone_constraints),
            sloped: constraints::sloped(&settings, &binning.schema)
                .map_err(|error| error.about_parameter("linear_features"))?,
            metrics: choose_metrics(&settings, &task, inputs)?,
            targets: Targets::new(data, &task, &thread_pool)?,
            target_names: inputs
                .start
                .model()
                .map_or(&data.target_names, |model| &model.target_names)
                .clone(),
            custom_loss: inputs.loss.clone(),
            custom_metrics: inputs.metrics.clone(),
            intercepts: Vec::new(),
            tables: Vec::new(),
            eval_sets: Vec::new(),
            warnings: [settings.warnings(), binning.check_level_limit(&settings)?].concat(),
            quantizer: LeafQuantizer::default(),
            sparse_training: sparse_training(inputs, &context)?,
            settings,
            task,
            binning,
            context,
            thread_pool,
            monotone_constraints,
            offset_features,
        };
        problem.add_table(data, problem.binning.features_of(&data.table)?)?;
        problem.add_eval_sets(inputs, fold)?;
        if problem.task.link == Link::SignedSquare {
            problem.targets = problem.targets.rooted();
        }
        let class_factors = problem.weigh(fold)?;
        problem.add_weighted_eval_set(class_factors.as_deref())?;
        if let Some(classes) =
            problem.task.classes.as_ref().filter(|_| problem.settings.classes.is_none())
        {
            let rows = problem.context.collective.total(data.table.rows() as u64)?;
            problem.warnings.extend(doubt_classes(classes, rows));
        }
        problem.find_start(inputs.start.model())?;
        Ok(problem)
    }

    fn add_table(&mut self, data: &Dataset<'a>, features: Features<'a>) -> Result<usize> {
        let offsets = match (&data.offsets_for(self.outputs()), &self.offset_features[..]) {
            (None, []) => None,
            (None, columns) => Some(Arc::new(PredictRequest::read_offsets(&features, columns)?)),
            (Some(offsets), columns) => {
                ensure!(
                    columns.is_empty(),
                    Data,
                    "offset_column names the offsets; give no others"
                );
                PredictRequest::check_offsets(offsets, features.rows(), self.outputs())?;
                Some(Arc::clone(offsets))
            }
        };
        self.tables.push(ScoredTable { features, offsets });
        Ok(self.tables.len() - 1)
    }

    /// Returns the factor on the weights of each class, if there is any.
    fn weigh(&mut self, fold: Option<&Fold>) -> Result<Option<Vec<f64>>> {
        let has_weight = |problem: &Self| Ok(problem.weighted_rows().total_weight()?.value() > 0.0);
        if let Some(fold) = fold {
            self.targets = self.targets.reweighted(&fold.training);
            ensure!(has_weight(self)?, Data, "no row with any weight is left to train on");
        }
        let by_class = self.settings.class_weight.as_ref().zip(self.task.classes.as_ref());
        let factors =
            by_class.map(|(rule, classes)| weigh_classes(rule, classes, self.weighted_rows()));
        let factors = factors.transpose()?;
        if let Some(factors) = &factors {
            self.targets = self.targets.with_class_weights(factors);
            ensure!(has_weight(self)?, Parameter, "class_weight leaves every row with weight zero");
        }
        if let Loss::RelativeError { floor: 0.0, .. } = self.task.losses[0] {
            self.targets.check(LabelRange::NOT_ZERO, Objective::Mape)?;
        }
        if self.targets.weights.is_some() {
            let rows = self.context.collective.total(self.weighted_rows().iter().count() as u64)?;
            let (total, penalty) =
                (self.weighted_rows().total_weight()?.value(), self.settings.reg_lambda);
            self.warnings.extend((total < 10.0 * penalty && total < rows as f64 / 10.0).then(|| {
                format!(
                    "the weights add up to {total:.3e}, so reg_lambda={penalty} leaves little to learn; \
                     scale them to a mean of about 1"
                )
            }));
        }
        Ok(factors)
    }

    fn find_start(&mut self, init_model: Option<&Model>) -> Result<()> {
        let rows = self.weighted_rows();
        let mut intercepts = match (init_model, self.settings.base_score, &self.custom_loss) {
            (Some(model), ..) => model.intercepts.clone(),
            (_, Some(margin), _) => vec![margin; self.outputs()],
            (_, _, Some(loss)) => custom::intercepts(loss, &self.task, rows)?,
            _ => Loss::intercepts(&self.task.losses, rows)?,
        };
        ensure!(
            intercepts.iter().copied().all(is_summable),
            Data,
            "the intercept has overflowed; scale the labels, weights, offsets or base_score down"
        );
        let quantizer = LeafQuantizer::new(&self.settings, &self.task, rows)?;
        if init_model.is_none() {
            quantizer.snap(&mut intercepts, 0..self.outputs());
        }
        let rescaled = |(output, loss): (usize, &Loss)| {
            loss.rescaled(rows.of_output(output), intercepts[output])
        };
        let losses = self.task.losses.iter().enumerate().map(rescaled).collect::<Result<_>>()?;
        (self.quantizer, self.task.losses, self.intercepts) = (quantizer, losses, intercepts);
        // Only DART takes trees out again, and so needs the offsets on the grid too.
        if self.quantizer.exists() && self.settings.boosting == Boosting::Dart {
            for offsets in self.tables.iter_mut().filter_map(|table| table.offsets.as_mut()) {
                self.quantizer.snap(&mut Arc::make_mut(offsets)[..], 0..self.intercepts.len());
            }
        }
        Ok(())
    }

    pub fn training(&self) -> &ScoredTable<'a> {
        &self.tables[0]
    }

    #[inline]
    pub fn outputs(&self) -> usize {
        self.task.outputs()
    }

    /// How many outputs each tree serves.
    #[inline]
    pub fn tree_width(&self) -> usize {
        self.settings.tree_width(self.outputs())
    }

    /// The margin that one output of one of the `rows` starts from.
    #[inline]
    pub fn starting_margin(&self, rows: &ScoredTable<'_>, row: usize, output: usize) -> f64 {
        let intercept = self.intercepts[output];
        rows.offsets
            .as_ref()
            .map_or(intercept, |all| intercept + all[row * self.outputs() + output])
    }

    fn weighted_rows(&self) -> WeightedRows<'_> {
        WeightedRows {
            targets: &self.targets,
            offsets: self.training().offsets.as_deref().map(Vec::as_slice),
            outputs: self.outputs(),
            output: 0,
            thread_pool: &self.thread_pool,
            collective: &*self.context.collective,
        }
    }

    pub(crate) fn measures(&self) -> Measures<'_> {
        let Self { custom_metrics: custom, metrics, task, settings, context, thread_pool, .. } =
            self;
        Measures { custom, metrics, task, settings, context, thread_pool }
    }
}

/// What the model must note of its rows, if any shard's are sparse.
fn sparse_training(
    inputs: &Inputs<'_, '_>,
    context: &ShardContext,
) -> Result<Option<SparseTraining>> {
    let has_nan = context.collective.share(inputs.data.table.sparse_has_nan())?;
    let earlier_saw_missing = |model: &Model| match model.sparse_training {
        Some(training) => training.saw_missing,
        None => model.tells_zero_from_missing(),
    };
    Ok(has_nan.iter().any(Option::is_some).then(|| SparseTraining {
        saw_missing: has_nan.contains(&Some(true))
            || inputs.start.model().is_some_and(earlier_saw_missing),
    }))
}
