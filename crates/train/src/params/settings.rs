//! What follows from parameters together: which apply, and which contradict each other.

use boskage_model::{Model, Value};
use boskage_runtime::{Result, bail, ensure};

use super::table::TABLE;
use super::{
    Boosting, MultiStrategy, Objective, Parameter, Params, SamplingMethod, Scope, Settings,
};

/// Parameters that mean something only under a condition.
struct Conditional {
    names: &'static [&'static str],
    /// Completes "it is for ...".
    condition: &'static str,
    holds: fn(&Settings) -> bool,
}

macro_rules! for_objectives {
    ($($names:tt: $condition:literal, $($objective:ident)|+;)+) => {&[$(Conditional {
        names: &$names,
        condition: $condition,
        holds: |settings| matches!(settings.objective, $(Objective::$objective)|+),
    }),+]};
}

/// Set in vain, these are an error: the model would predict something else than the user thinks.
const OF_OBJECTIVES: &[Conditional] = for_objectives! {
    ["scale_pos_weight"]: "logistic, focal and hinge", Logistic | LogisticRaw | Focal | Hinge;
    ["quantile_alpha"]: "quantile and expectile", Quantile | Expectile;
    ["huber_delta"]: "huber and pseudo_huber", Huber | PseudoHuber;
    ["fair_c"]: "fair", Fair;
    ["mape_floor"]: "mape", Mape;
    ["poisson_max_delta_step"]: "poisson", Poisson;
    ["tweedie_variance_power"]: "tweedie", Tweedie;
    ["focal_gamma"]: "focal", Focal;
    ["aft_distribution", "aft_scale"]: "aft", Aft;
    ["rank_top", "rank_normalization"]: "lambdarank, lambdarank_map and pairwise",
        LambdaRank | LambdaRankMap | Pairwise;
};

/// Set in vain, these get a warning, so that a search may switch their method on and off.
const OF_METHODS: &[Conditional] = &[
    Conditional {
        names: &[
            "drop_rate",
            "skip_drop",
            "max_drop",
            "one_drop",
            "drop_sampling",
            "drop_normalization",
        ],
        condition: "boosting=\"dart\"",
        holds: |settings| settings.boosting == Boosting::Dart,
    },
    Conditional {
        names: &["top_rate", "other_rate"],
        condition: "sampling_method=\"goss\"",
        holds: |settings| settings.sampling_method == SamplingMethod::Goss,
    },
    Conditional {
        names: &["sampling_method"],
        condition: "a subsample below 1",
        holds: |settings| {
            settings.sampling_method == SamplingMethod::Goss || settings.subsample < 1.0
        },
    },
    Conditional {
        names: &["subsample_freq"],
        condition: "boosting with a uniform subsample below 1",
        holds: |settings| {
            settings.sampling_method == SamplingMethod::Uniform
                && settings.subsample < 1.0
                && settings.boosting != Boosting::Forest
        },
    },
    Conditional {
        names: &["linear_lambda", "linear_features", "linear_extrapolation"],
        condition: "linear_tree",
        holds: |settings| settings.linear_tree,
    },
    Conditional {
        names: &["early_stopping_min_delta"],
        condition: "early_stopping_rounds",
        holds: |settings| settings.early_stopping_rounds > 0,
    },
];

impl Params {
    /// For training on from `model`: its parameters hold wherever these set none, except for its
    /// rounds and for those that no longer apply, such as a replaced objective's settings.
    ///
    /// A fit that `has_validation_set` needs no rows held out. One that has neither cannot stop early.
    #[doc(hidden)]
    pub fn inherit_from(&self, model: &Model, has_validation_set: bool) -> Result<Self> {
        let (given, earlier) = (Settings::parse(self)?, Settings::parse(&Self::of_model(model)?)?);
        let is_set = |name| self.get(name).is_some();
        let is_new_objective = is_set("objective") && given.objective != earlier.objective;
        let holds_out = earlier.validation_fraction.is_some()
            && !has_validation_set
            && !(is_set("early_stopping_rounds") && given.early_stopping_rounds == 0);
        let carries_over = |name: &str| match name {
            "n_estimators" => false,
            "validation_fraction" => holds_out,
            "early_stopping_rounds" => {
                holds_out || has_validation_set || is_set("validation_fraction")
            }
            // A forest is one round at the rate 1. What is added to it is boosted.
            "boosting" | "learning_rate" => earlier.boosting != Boosting::Forest,
            // GOSS and subsample exclude each other.
            "subsample" => given.sampling_method != SamplingMethod::Goss,
            "sampling_method" => {
                earlier.sampling_method != SamplingMethod::Goss || given.subsample == 1.0
            }
            _ => !(is_new_objective && OF_OBJECTIVES.iter().any(|it| it.names.contains(&name))),
        };
        let mut params = self.clone();
        for (name, value) in &model.params {
            if self.get(Parameter::named(name)?.name).is_none() && carries_over(name) {
                params.set(name, value.clone())?;
            }
        }
        let merged = Settings::parse(&params)?;
        params.given.retain(|it| is_set(it.name) || merged.unmet(OF_METHODS, it.name).is_none());
        Ok(params)
    }

    /// The same, with this parameter unset.
    #[doc(hidden)]
    #[must_use]
    pub fn without(mut self, name: &str) -> Self {
        self.given.retain(|given| given.name != name);
        self
    }
}

/// The share of the distinct rows that a bootstrap sample holds.
const BOOTSTRAP_SHARE: f64 = 0.632;

impl Settings {
    pub fn new(params: &Params) -> Result<Self> {
        let mut settings = Self::parse(params)?;
        // A depth that nobody asked for must not cut short the leaves that somebody did.
        if settings.max_leaves > 0 && params.get("max_depth").is_none() {
            settings.max_depth = 0;
        }
        if settings.boosting == Boosting::Forest {
            settings.become_forest(params)?;
        }
        if let Some((name, condition)) = settings.set_in_vain(OF_OBJECTIVES).next() {
            let objective = settings.objective;
            bail!(Parameter, "{name} is for {condition}, but the objective is {objective}");
        }
        ensure!(
            settings.sampling_method != SamplingMethod::Goss
                || (settings.subsample == 1.0 && settings.top_rate + settings.other_rate <= 1.0),
            Parameter,
            "goss takes top_rate and other_rate, which add up to at most 1, and no subsample"
        );
        ensure!(
            !settings.linear_tree || settings.multi_strategy == MultiStrategy::OneOutputPerTree,
            Parameter,
            "a leaf is either linear or a vector; drop linear_tree or multi_strategy"
        );
        Ok(settings)
    }

    /// A forest is one round of parallel trees.
    fn become_forest(&mut self, params: &Params) -> Result<()> {
        let has_rate = params.get("learning_rate").is_some() && self.learning_rate != 1.0;
        ensure!(
            !has_rate && self.early_stopping_rounds == 0 && self.time_limit.is_none(),
            Parameter,
            "a forest is one round that averages its trees, so it takes no learning_rate, early \
             stopping or time_limit; for boosted forests, use num_parallel_tree"
        );
        if params.get("subsample").is_none() && self.sampling_method != SamplingMethod::Goss {
            self.subsample = BOOTSTRAP_SHARE;
        }
        let has_count =
            params.get("n_estimators").is_some() || params.get("num_parallel_tree").is_none();
        let trees = self.num_parallel_tree * if has_count { self.n_estimators } else { 1 };
        (self.n_estimators, self.num_parallel_tree, self.learning_rate) =
            (trees.min(1), trees.max(1), 1.0);
        Ok(())
    }

    /// The parameters that differ from their defaults though they do not apply, with their conditions.
    fn set_in_vain(
        &self,
        conditionals: &'static [Conditional],
    ) -> impl Iterator<Item = (&'static str, &'static str)> {
        let changed =
            TABLE.iter().zip(self.values()).filter(|(entry, value)| *value != entry.default());
        changed.filter_map(|(entry, _)| Some((entry.name, self.unmet(conditionals, entry.name)?)))
    }

    fn unmet(&self, conditionals: &[Conditional], name: &str) -> Option<&'static str> {
        let is_unmet = |it: &&Conditional| it.names.contains(&name) && !(it.holds)(self);
        conditionals.iter().find(is_unmet).map(|it| it.condition)
    }

    /// What the user should hear of, though training can go on.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let warning = |(name, condition)| format!("{name} has no effect without {condition}");
        self.set_in_vain(OF_METHODS).map(warning).collect()
    }

    /// The parameters that shape a model, as it records them.
    pub(crate) fn record(&self) -> Vec<(String, Value)> {
        let applies =
            |name| [OF_OBJECTIVES, OF_METHODS].iter().all(|all| self.unmet(all, name).is_none());
        let shaping = TABLE
            .iter()
            .zip(self.values())
            .filter(|(entry, _)| entry.scope == Scope::Model && applies(entry.name));
        shaping.filter_map(|(entry, value)| Some((entry.name.to_owned(), value?))).collect()
    }

    /// The level of `quantile_alpha` that an output predicts. A single level serves every output.
    pub(crate) fn quantile_level(&self, output: usize) -> f64 {
        self.quantile_alpha[output % self.quantile_alpha.len()]
    }

    /// How many of a model's `outputs` each tree serves.
    pub(crate) fn tree_width(&self, outputs: usize) -> usize {
        if self.multi_strategy == MultiStrategy::MultiOutputTree { outputs } else { 1 }
    }

    pub fn trees_per_round(&self, outputs: usize) -> usize {
        self.num_parallel_tree * outputs / self.tree_width(outputs)
    }
}
