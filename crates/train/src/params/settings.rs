//! The rules that involve several parameters: defaults that depend on other parameters, and
//! combinations that contradict each other.

use boskage_model::Value;
use boskage_runtime::{Result, bail, ensure};

use super::conditions::{Condition, METHOD_PARAMETERS, OBJECTIVE_PARAMETERS};
use super::parameter::Scope;
use super::{
    Boosting, MonotoneMethod, MultiStrategy, Objective, Params, SamplingMethod, Settings,
    UnseenMissing,
};

/// The expected fraction of the rows that occur in a bootstrap sample: `1 - 1/e`.
const BOOTSTRAP_FRACTION: f64 = 0.632;
/// The default of a linear model, as in XGBoost.
const LINEAR_LEARNING_RATE: f64 = 0.5;

impl Settings {
    /// Checks the parameters, each on its own and all together, and fills in the defaults.
    pub fn new(params: &Params) -> Result<Self> {
        let mut settings = Self::parse(params)?;
        // The default depth must not keep a tree from reaching the leaves that the user asked for.
        if settings.max_leaves > 0 && !params.is_set("max_depth") {
            settings.max_depth = 0;
        }
        match settings.boosting {
            Boosting::Forest => settings.convert_forest_to_one_round(params)?,
            Boosting::Linear => settings.convert_linear_to_one_round(params)?,
            Boosting::Plain | Boosting::Dart => {}
        }
        if !settings.use_missing {
            settings.unseen_missing = UnseenMissing::Zero;
        }
        settings.check_combinations()?;
        Ok(settings)
    }

    /// A random forest is trained as a single round of parallel trees, with a learning rate of 1.
    fn convert_forest_to_one_round(&mut self, params: &Params) -> Result<()> {
        let has_learning_rate = params.is_set("learning_rate") && self.learning_rate != 1.0;
        ensure!(
            !has_learning_rate && self.early_stopping_rounds == 0 && self.time_limit.is_none(),
            Parameter,
            "a forest is one round that averages its trees, so it takes no learning_rate, early \
             stopping or time_limit; for boosted forests, use num_parallel_tree"
        );
        if !params.is_set("subsample") && self.sampling_method != SamplingMethod::Goss {
            self.subsample = BOOTSTRAP_FRACTION;
        }
        let trees = if params.is_set("num_parallel_tree") && !params.is_set("n_estimators") {
            self.num_parallel_tree
        } else {
            self.num_parallel_tree * self.n_estimators
        };
        self.n_estimators = trees.min(1);
        self.num_parallel_tree = trees.max(1);
        self.learning_rate = 1.0;
        Ok(())
    }

    /// A linear model is a single round, which holds the weights after the last pass.
    fn convert_linear_to_one_round(&mut self, params: &Params) -> Result<()> {
        ensure!(
            self.early_stopping_rounds == 0 && self.time_limit.is_none(),
            Parameter,
            "a linear model is one round, so it takes no early stopping or time_limit; set reg_lambda or \
             reg_alpha instead"
        );
        ensure!(
            self.monotone_constraints.is_none(),
            Parameter,
            "a linear model takes no monotone_constraints; for linear leaves that do, use linear_tree"
        );
        if !params.is_set("learning_rate") {
            self.learning_rate = LINEAR_LEARNING_RATE;
        }
        self.linear_passes.get_or_insert(self.n_estimators);
        self.n_estimators = 1;
        Ok(())
    }

    fn check_combinations(&self) -> Result<()> {
        if let Some((name, requirement)) = self.ineffective_parameters(OBJECTIVE_PARAMETERS).next()
        {
            let objective = self.objective;
            bail!(Parameter, "{name} is for {requirement}, but the objective is {objective}");
        }
        if self.sampling_method == SamplingMethod::Goss {
            let Self { subsample, top_rate, other_rate, .. } = *self;
            ensure!(
                subsample == 1.0,
                Parameter,
                "subsample is {subsample}, but goss takes no subsample; set top_rate and other_rate"
            );
            ensure!(
                top_rate + other_rate <= 1.0,
                Parameter,
                "top_rate is {top_rate} and other_rate is {other_rate}, but they must add up to at most 1"
            );
        }
        ensure!(
            !self.linear_tree || self.multi_strategy == MultiStrategy::OneOutputPerTree,
            Parameter,
            "a leaf is either linear or a vector; drop linear_tree or multi_strategy"
        );
        ensure!(
            self.sampling_method == SamplingMethod::Uniform || !self.bags_unevenly(),
            Parameter,
            "sampling by class or by query needs the sampling_method uniform"
        );
        ensure!(
            !self.mean_factor.is_empty(),
            Parameter,
            "mean_factor is empty; give one factor, or one for each target"
        );
        let shares_trees = self.multi_strategy == MultiStrategy::MultiOutputTree;
        ensure!(
            !self.predicts_distribution() || !(shares_trees || self.boosting == Boosting::Linear),
            Parameter,
            "{} grows one tree for the location and one for the spread; drop multi_strategy or \
             boosting=\"linear\"",
            self.objective
        );
        ensure!(
            self.max_interaction == 0 || (!self.linear_tree && self.forced_splits.is_empty()),
            Parameter,
            "max_interaction gives a table of constants for each effect, so it takes no linear_tree or \
             forced_splits; drop one"
        );
        let combines_values = !(self.arithmetic.is_empty() && self.target_statistics.is_empty());
        ensure!(
            self.use_missing || !(self.zero_as_missing || self.linear_tree || combines_values),
            Parameter,
            "use_missing is false, but zero_as_missing, linear_tree, arithmetic and target_statistics all \
             tell missing values from 0; fill them in instead"
        );
        Ok(())
    }

    /// The names of the parameters that differ from their defaults although one of the `conditions`
    /// rules them out, each with its unmet requirement.
    fn ineffective_parameters(
        &self,
        conditions: &'static [Condition],
    ) -> impl Iterator<Item = (&'static str, &'static str)> {
        let changed = self.values().filter(|(parameter, value)| *value != parameter.default());
        changed.filter_map(|(parameter, _)| {
            Some((parameter.name, self.unmet_requirement(conditions, parameter.name)?))
        })
    }

    /// A warning for each setting of a method that is switched off.
    pub(crate) fn warnings(&self) -> Vec<String> {
        self.ineffective_parameters(METHOD_PARAMETERS)
            .map(|(name, requirement)| format!("{name} has no effect without {requirement}"))
            .collect()
    }

    /// The parameters that a model records: those that affect it, with canonical names and values.
    pub fn record(&self) -> Vec<(String, Value)> {
        let applies = |name| {
            self.unmet_requirement(OBJECTIVE_PARAMETERS, name).is_none()
                && self.unmet_requirement(METHOD_PARAMETERS, name).is_none()
        };
        self.values()
            .filter(|(parameter, value)| match parameter.scope {
                Scope::Model => applies(parameter.name),
                Scope::ModelUnlessDefault => {
                    applies(parameter.name) && *value != parameter.default()
                }
                Scope::Run => false,
            })
            .filter_map(|(parameter, value)| Some((parameter.name.to_owned(), value?)))
            .collect()
    }

    pub(crate) fn uses_dates_or_text(&self) -> bool {
        let choices = [&self.time_column, &self.calendar, &self.text];
        choices.iter().any(|choice| !choice.listed().is_empty())
    }

    pub(crate) fn has_additive_start(&self) -> bool {
        self.additive_start.is_some_and(|fraction| fraction > 0.0) && self.allows_additive_start()
    }

    /// It needs a loss that Newton's method suits, and rounds of one tree for each output, which never change.
    pub(crate) fn allows_additive_start(&self) -> bool {
        use Objective::*;
        let is_regression = matches!(self.objective, SquaredError | Poisson | Gamma | Tweedie)
            || self.predicts_distribution();
        let has_classes =
            matches!(self.objective, Logistic | LogisticRaw | Softmax | SoftmaxClass | OneVsAll);
        (is_regression || has_classes)
            && self.boosting == Boosting::Plain
            && self.num_parallel_tree == 1
            && self.multi_strategy == MultiStrategy::OneOutputPerTree
            && !self.penalizes_columns()
            && self.forced_splits.is_empty()
            && self.use_missing
    }

    pub(crate) fn predicts_distribution(&self) -> bool {
        use Objective::*;
        matches!(self.objective, Normal | LogNormal | StudentT | NegativeBinomial)
    }

    /// Whether the model is a single round, which no later fit can build on.
    pub(crate) fn is_one_round(&self) -> bool {
        matches!(self.boosting, Boosting::Forest | Boosting::Linear)
    }

    pub(crate) fn samples_columns(&self) -> bool {
        [self.colsample_bytree, self.colsample_bylevel, self.colsample_bynode] != [1.0; 3]
    }

    pub(crate) fn bags_by_class(&self) -> bool {
        self.pos_bagging_fraction < 1.0 || self.neg_bagging_fraction < 1.0
    }

    /// Whether a row's place in a uniform sample depends on its class or its query.
    pub(crate) fn bags_unevenly(&self) -> bool {
        self.bags_by_class() || (self.bagging_by_query && self.subsample < 1.0)
    }

    /// Whether any of the penalties of cost-efficient boosting is set.
    pub(crate) fn has_costs(&self) -> bool {
        self.cegb_penalty_split > 0.0
            || self.cegb_penalty_feature_coupled.is_some()
            || self.cegb_penalty_feature_lazy.is_some()
    }

    pub(crate) fn penalizes_columns(&self) -> bool {
        self.has_costs()
            || self.feature_contri.is_some()
            || (self.monotone_penalty > 0.0 && self.monotone_constraints.is_some())
    }

    pub(crate) fn bounds_leaves_by_each_other(&self) -> bool {
        self.monotone_constraints.is_some()
            && self.monotone_constraints_method == MonotoneMethod::Intermediate
    }

    /// Whether the trees need something that a device's own grower lacks.
    pub fn needs_host_grower(&self) -> bool {
        self.penalizes_columns()
            || self.bounds_leaves_by_each_other()
            || self.bags_unevenly()
            || self.max_interaction > 0
            || !self.forced_splits.is_empty()
            || (self.feature_weights.is_some() && self.samples_columns())
    }

    /// The level of `quantile_alpha` that an output predicts. A single level applies to every output.
    pub(crate) fn quantile_level(&self, output: usize) -> f64 {
        self.quantile_alpha[output % self.quantile_alpha.len()]
    }

    /// The number of values in each leaf, for a model with this many `outputs`.
    pub(crate) fn tree_width(&self, outputs: usize) -> usize {
        match self.multi_strategy {
            MultiStrategy::OneOutputPerTree => 1,
            MultiStrategy::MultiOutputTree => outputs,
        }
    }

    pub fn trees_per_round(&self, outputs: usize) -> usize {
        self.num_parallel_tree * outputs / self.tree_width(outputs)
    }
}
