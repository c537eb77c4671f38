//! Everything that a fit needs, checked and made ready before the first round.

use std::sync::Arc;

use boskage_data::{Features, Schema};
use boskage_model::{Model, Request};
use boskage_runtime::{Result, Workers, ensure};

use crate::binning::{Binning, Recipe};
use crate::custom::{self, CustomLoss, CustomMetric};
use crate::dropout::Grid;
use crate::folds::Fold;
use crate::metric::{Judge, Measures};
use crate::params::Boosting;
use crate::split::Rules;
use crate::targets::{LabelRange, find_classes, weigh_classes};
use crate::weighted_sums::WeightedRows;
use crate::{
    Dataset, Loss, Member, Metric, Objective, Settings, Targets, Task, constraints, continuation,
};

/// The name of the rows that a fit holds out of its own training set.
const HELD_OUT: &str = "valid";

/// What the user gives beside parameters.
#[derive(Clone)]
pub struct Inputs<'i, 'a> {
    pub data: &'i Dataset<'a>,
    pub evaluations: Vec<(String, &'i Dataset<'a>)>,
    pub start: Start<'i>,
    pub loss: Option<CustomLoss<'a>>,
    pub metrics: Vec<CustomMetric<'a>>,
}

#[derive(Clone, Copy)]
pub enum Start<'i> {
    Afresh,
    /// Rounds are added to this model.
    After(&'i Model),
    /// This model's trees get new leaves.
    Refit(&'i Model),
}

impl<'i> Start<'i> {
    pub fn model(self) -> Option<&'i Model> {
        match self {
            Self::Afresh => None,
            Self::After(model) | Self::Refit(model) => Some(model),
        }
    }
}

impl<'i, 'a> Inputs<'i, 'a> {
    pub fn new(data: &'i Dataset<'a>) -> Self {
        Self {
            data,
            evaluations: Vec::new(),
            start: Start::Afresh,
            loss: None,
            metrics: Vec::new(),
        }
    }
}

/// Rows whose margins a back end keeps up with the model.
pub struct Rows<'a> {
    pub features: Features<'a>,
    /// One for each row and output, row after row.
    pub offsets: Option<Arc<Vec<f64>>>,
}

/// An evaluation set.
pub struct Trial {
    pub(crate) name: String,
    /// Which of the problem's tables it is measured on.
    pub table: usize,
    pub judge: Judge,
    /// Whether the model learns from these very rows, so that they cannot tell when to stop.
    pub(crate) is_training_set: bool,
}

pub struct Problem<'a> {
    pub settings: Settings,
    pub task: Task,
    pub intercepts: Vec<f64>,
    pub binning: Arc<Binning>,
    pub rules: Rules,
    /// The training table, and then the others that are evaluated on.
    pub tables: Vec<Rows<'a>>,
    /// Those of the training table. Rows that are held out have weight 0.
    pub targets: Targets,
    pub trials: Vec<Trial>,
    pub member: Member,
    pub workers: Arc<Workers>,
    /// Each feature's monotone constraint.
    pub(crate) signs: Vec<i8>,
    /// Whether each feature may have a slope.
    pub(crate) sloped: Vec<bool>,
    pub(crate) offset_features: Vec<usize>,
    pub(crate) target_names: Vec<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) grid: Grid,
    pub(crate) custom_loss: Option<CustomLoss<'a>>,
    custom_metrics: Vec<CustomMetric<'a>>,
    metrics: Vec<Metric>,
}

impl<'a> Problem<'a> {
    pub fn new(
        settings: Settings,
        inputs: &Inputs<'_, 'a>,
        fold: Option<&Fold>,
        member: Member,
        workers: Arc<Workers>,
    ) -> Result<Self> {
        let (data, collective) = (inputs.data, &*member.collective);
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
        let task = Task::new(&settings, classes, data.label_columns())?;
        if let Some(model) = inputs.start.model() {
            ensure!(
                settings.boosting != Boosting::Forest || matches!(inputs.start, Start::Refit(_)),
                Parameter,
                "a forest grows from the intercept, so it takes no init_model; grow all its trees at once"
            );
            continuation::check(model, &settings, &task, data)?;
        }
        let base = inputs.start.model().map(|model| &model.schema);
        let schema = Schema::of(&data.table, |_| Ok(Default::default()))?;
        let offset_features =
            constraints::offset_features(&settings, base.unwrap_or(&schema), task.outputs())
                .map_err(|error| error.about_parameter("offset_column"))?;
        let recipe = Recipe {
            max_bin: settings.max_bin,
            base: base.cloned(),
            unused: offset_features.clone(),
        };
        let binning = match inputs.start {
            Start::Refit(model) => Arc::new(Binning::of_model(model, &data.table)?),
            _ => data.binning(recipe, &member, &workers)?,
        };
        let signs = constraints::monotone_signs(&settings, &binning.schema)
            .map_err(|error| error.about_parameter("monotone_constraints"))?;

        let mut problem = Self {
            rules: constraints::search_rules(&settings, &binning, &signs),
            sloped: constraints::sloped(&settings, &binning.schema)
                .map_err(|error| error.about_parameter("linear_features"))?,
            metrics: choose_metrics(&settings, &task, inputs)?,
            targets: Targets::new(data, &task)?,
            target_names: inputs
                .start
                .model()
                .map_or(&data.target_names, |model| &model.target_names)
                .clone(),
            custom_loss: inputs.loss.clone(),
            custom_metrics: inputs.metrics.clone(),
            intercepts: Vec::new(),
            tables: Vec::new(),
            trials: Vec::new(),
            warnings: settings.warnings(),
            grid: Grid::default(),
            settings,
            task,
            binning,
            member,
            workers,
            signs,
            offset_features,
        };
        problem.add_table(data, problem.binning.features_of(&data.table)?)?;
        problem.add_trials(inputs, fold)?;
        problem.weigh(fold)?;
        problem.find_start(inputs.start.model())?;
        Ok(problem)
    }

    fn add_table(&mut self, data: &Dataset<'a>, features: Features<'a>) -> Result<usize> {
        let offsets = match (&data.offsets, &self.offset_features[..]) {
            (None, []) => None,
            (None, columns) => Some(Arc::new(Request::read_offsets(&features, columns)?)),
            (Some(offsets), columns) => {
                ensure!(
                    columns.is_empty(),
                    Data,
                    "offset_column names the offsets; give no others"
                );
                Request::check_offsets(offsets, features.rows(), self.outputs())?;
                Some(Arc::clone(offsets))
            }
        };
        self.tables.push(Rows { features, offsets });
        Ok(self.tables.len() - 1)
    }

    fn add_trials(&mut self, inputs: &Inputs<'_, 'a>, fold: Option<&Fold>) -> Result<()> {
        let given = inputs.evaluations.iter().map(|(name, set)| (&name[..], Some(*set)));
        for (name, set) in given.chain(fold.map(|_| (HELD_OUT, None))) {
            let is_new = self.trials.iter().all(|earlier| earlier.name != name);
            ensure!(is_new, Parameter, "two evaluation sets are named {name:?}; rename one");
            let is_training_set = set.is_some_and(|set| std::ptr::eq(set, inputs.data));
            let mut prepare = || {
                let (table, targets) = match (set.filter(|_| !is_training_set), fold) {
                    (Some(set), _) => self.add_evaluation_table(set, inputs.data)?,
                    (None, None) => (0, self.targets.clone()),
                    (None, Some(fold)) if is_training_set => {
                        (0, self.targets.reweighted(&fold.training))
                    }
                    (None, Some(fold)) => (0, self.targets.reweighted(&fold.held_out)),
                };
                let judge = Judge::new(targets, self.measures())?;
                Ok(Trial { name: name.into(), table, judge, is_training_set })
            };
            let trial: Result<Trial> = prepare();
            self.trials.push(trial.map_err(|error| error.within(format_args!("set {name:?}")))?);
        }
        Ok(())
    }

    fn add_evaluation_table(
        &mut self,
        set: &Dataset<'a>,
        training: &Dataset<'a>,
    ) -> Result<(usize, Targets)> {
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
        set.check_target_names(&self.target_names)?;
        let targets = Targets::new(set, &self.task)?;
        let features = self.binning.schema.align(&set.table, self.settings.unknown_category)?;
        Ok((self.add_table(set, features)?, targets))
    }

    fn weigh(&mut self, fold: Option<&Fold>) -> Result<()> {
        let has_weight = |problem: &Self| Ok(problem.weighted_rows().total_weight()?.value() > 0.0);
        if let Some(fold) = fold {
            self.targets = self.targets.reweighted(&fold.training);
            ensure!(has_weight(self)?, Data, "no row with any weight is left to train on");
        }
        if let Some((by_class, classes)) =
            self.settings.class_weight.as_ref().zip(self.task.classes.as_ref())
        {
            self.targets =
                self.targets.reweighted(&weigh_classes(by_class, classes, self.weighted_rows())?);
            ensure!(has_weight(self)?, Parameter, "class_weight leaves every row with weight zero");
        }
        if let Loss::RelativeError { floor: 0.0, .. } = self.task.losses[0] {
            self.targets.check(LabelRange::NOT_ZERO, Objective::Mape)?;
        }
        if self.targets.weights.is_some() {
            let rows = self.member.collective.total(self.weighted_rows().iter().count() as u64)?;
            let (total, penalty) =
                (self.weighted_rows().total_weight()?.value(), self.settings.reg_lambda);
            self.warnings.extend((total < 10.0 * penalty && total < rows as f64 / 10.0).then(|| {
                format!(
                    "the weights add up to {total:.3e}, so reg_lambda={penalty} leaves little to learn; \
                     scale them to a mean of about 1"
                )
            }));
        }
        Ok(())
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
            intercepts.iter().all(|intercept| intercept.is_finite()),
            Data,
            "the intercept has overflowed; scale the labels, weights or offsets down"
        );
        let grid = Grid::new(&self.settings, &self.task, rows)?;
        if init_model.is_none() {
            grid.snap(&mut intercepts, 0..self.outputs());
        }
        let rescaled = |(output, loss): (usize, &Loss)| {
            loss.rescaled(rows.of_output(output), intercepts[output])
        };
        let losses = self.task.losses.iter().enumerate().map(rescaled).collect::<Result<_>>()?;
        (self.grid, self.task.losses, self.intercepts) = (grid, losses, intercepts);
        if self.grid.exists() {
            for offsets in self.tables.iter_mut().filter_map(|table| table.offsets.as_mut()) {
                self.grid.snap(&mut Arc::make_mut(offsets)[..], 0..self.intercepts.len());
            }
        }
        Ok(())
    }

    pub fn training(&self) -> &Rows<'a> {
        &self.tables[0]
    }

    pub fn outputs(&self) -> usize {
        self.task.outputs()
    }

    /// How many outputs each tree serves.
    pub fn tree_width(&self) -> usize {
        self.settings.tree_width(self.outputs())
    }

    /// The margin that one output of one of the `rows` starts from.
    #[inline]
    pub fn starting_margin(&self, rows: &Rows<'_>, row: usize, output: usize) -> f64 {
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
            workers: &self.workers,
            collective: &*self.member.collective,
        }
    }

    pub(crate) fn measures(&self) -> Measures<'_> {
        let Self { custom_metrics: custom, metrics, task, settings, member, workers, .. } = self;
        Measures { custom, metrics, task, settings, member, workers }
    }
}

fn choose_metrics(
    settings: &Settings,
    task: &Task,
    inputs: &Inputs<'_, '_>,
) -> Result<Vec<Metric>> {
    let mut metrics = Vec::new();
    for &metric in &settings.metric {
        metric.check(task)?;
        if !metrics.contains(&metric) {
            metrics.push(metric);
        }
    }
    let mut names = Vec::from_iter(metrics.iter().map(Metric::to_string));
    for CustomMetric { name, .. } in &inputs.metrics {
        ensure!(!names.contains(name), Parameter, "two metrics are named {name:?}; rename one");
        names.push(name.clone());
    }
    Ok(if names.is_empty() { Metric::usual(task)[..1].to_vec() } else { metrics })
}
