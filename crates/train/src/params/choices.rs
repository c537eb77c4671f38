//! The parameters that name one of a few things.

/// A parameter's possible values. Each has its own name first, and then the peers' spellings.
pub(crate) trait Named: Copy + PartialEq + 'static {
    const NAMES: &[(Self, &[&str])];

    fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, names)| names.contains(&name)).map(|(choice, _)| *choice)
    }

    fn own_name(self) -> &'static str {
        Self::NAMES.iter().find(|(choice, _)| *choice == self).map_or("", |(_, names)| names[0])
    }
}

macro_rules! choices {
    (
        $(#[$meta:meta])*
        $visibility:vis enum $type:ident {
            $($(#[$doc:meta])* $variant:ident = $($name:literal)|+,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        $visibility enum $type { $($(#[$doc])* $variant,)+ }

        impl $crate::params::Named for $type {
            const NAMES: &[(Self, &[&str])] = &[$((Self::$variant, &[$($name),+])),+];
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::params::Named::own_name(*self))
            }
        }

        impl From<$type> for boskage_model::Value {
            fn from(choice: $type) -> Self {
                choice.to_string().into()
            }
        }
    };
}

pub(crate) use choices;

choices! {
    /// What a model learns to predict, and by which loss.
    pub enum Objective {
        /// A number's mean.
        SquaredError = "squared_error" | "reg:squarederror" | "reg:linear" | "gpu:reg:linear"
            | "regression" | "regression_l2" | "l2" | "mse",
        /// A number above -1, by the squared error of `ln(1 + y)`.
        SquaredLogError = "squared_log_error" | "reg:squaredlogerror",
        /// A number's median.
        AbsoluteError = "absolute_error" | "reg:absoluteerror" | "regression_l1" | "l1" | "mae",
        /// A number, by the absolute error as a share of the label.
        Mape = "mape" | "mean_absolute_percentage_error",
        /// A number, by a loss that is squared within `huber_delta` and straight beyond.
        Huber = "huber",
        /// As `Huber`, with a smooth bend.
        PseudoHuber = "pseudo_huber" | "reg:pseudohubererror",
        /// As `PseudoHuber`, with a slower bend around `fair_c`.
        Fair = "fair",
        /// A number's quantiles at `quantile_alpha`.
        Quantile = "quantile" | "reg:quantileerror",
        /// A number's expectiles at `quantile_alpha`.
        Expectile = "expectile" | "reg:expectileerror",
        /// A count's mean.
        Poisson = "poisson" | "count:poisson",
        /// The mean of a positive amount, whose spread grows with it.
        Gamma = "gamma" | "reg:gamma",
        /// The mean of an amount that is often exactly 0.
        Tweedie = "tweedie" | "reg:tweedie",
        /// A probability, from two classes or from labels anywhere in [0, 1].
        Logistic = "logistic" | "binary:logistic" | "reg:logistic" | "gpu:binary:logistic"
            | "gpu:reg:logistic" | "binary" | "cross_entropy" | "xentropy",
        /// As `Logistic`, but predictions are log-odds.
        LogisticRaw = "logistic_raw" | "binary:logitraw" | "gpu:binary:logitraw",
        /// As `Logistic`, with less weight on the rows that are already right.
        Focal = "focal",
        /// One of two classes, as 0 or 1, by the loss of a support vector machine.
        Hinge = "hinge" | "binary:hinge",
        /// The rate of events, from whether there was one over an exposure that is the row's weight.
        CrossEntropyLambda = "cross_entropy_lambda" | "xentlambda",
        /// The probabilities of several classes.
        Softmax = "softmax" | "multi:softprob" | "multiclass",
        /// As `Softmax`, but a prediction is the likeliest class.
        SoftmaxClass = "softmax_class" | "multi:softmax",
        /// The probabilities of several classes, each learned against the rest.
        OneVsAll = "one_vs_all" | "multiclassova" | "multiclass_ova" | "ova" | "ovr",
        /// Scores that put each query's rows in order, for the best NDCG.
        LambdaRank = "lambdarank" | "rank:ndcg",
        /// The same, for the best mean average precision.
        LambdaRankMap = "lambdarank_map" | "rank:map",
        /// The same, for the fewest pairs in the wrong order.
        Pairwise = "pairwise" | "rank:pairwise",
        /// The same, by a cross entropy that bounds NDCG.
        RankXendcg = "rank_xendcg" | "xendcg",
        /// A hazard ratio, by Cox's partial likelihood.
        Cox = "cox" | "survival:cox",
        /// A survival time, by an accelerated failure time model.
        Aft = "aft" | "survival:aft",
        /// Whatever a loss of the user's own is least for.
        Custom = "custom",
    }
}

choices! {
    /// Which leaves are split first, when `max_leaves` stops a tree from splitting them all.
    pub enum GrowPolicy {
        /// The shallowest, and among those the ones that gain most.
        Depthwise = "depthwise",
        /// The ones that gain most.
        Lossguide = "lossguide",
    }
}

choices! {
    pub enum Precision {
        Auto = "auto",
        Full = "full",
    }
}

choices! {
    pub enum AftDistribution {
        Normal = "normal",
        Logistic = "logistic",
        Extreme = "extreme",
    }
}

choices! {
    pub enum MultiStrategy {
        OneOutputPerTree = "one_output_per_tree",
        MultiOutputTree = "multi_output_tree",
    }
}

choices! {
    pub enum Boosting {
        Plain = "plain" | "gbdt" | "gbtree",
        Dart = "dart",
        Forest = "forest" | "rf" | "random_forest",
    }
}

choices! {
    pub enum DropSampling {
        Uniform = "uniform",
        Weighted = "weighted",
    }
}

choices! {
    pub enum DropNormalization {
        Tree = "tree",
        Forest = "forest",
        Even = "even",
    }
}

choices! {
    pub enum UnseenMissing {
        Heavier = "heavier",
        Right = "right",
        Zero = "zero",
    }
}

choices! {
    pub enum SamplingMethod {
        Uniform = "uniform" | "bagging",
        Gradient = "gradient" | "gradient_based",
        Goss = "goss",
    }
}

impl Named for boskage_data::UnknownCategory {
    const NAMES: &[(Self, &[&str])] = &[
        (Self::Missing, &["missing"]),
        (Self::Unlisted, &["unlisted"]),
        (Self::Error, &["error"]),
    ];
}

/// How much each class's rows count.
#[derive(Clone, Debug, PartialEq)]
pub enum ClassWeight {
    /// So that all classes weigh the same.
    Balanced,
    /// A class that is not listed has weight 1.
    Listed(Vec<(boskage_data::Level, f64)>),
}

/// For each constrained column, -1 or 1; 0 is no constraint.
#[derive(Clone, Debug, PartialEq)]
pub enum Monotone {
    EveryColumn(Vec<i8>),
    Listed(Vec<(boskage_data::ColumnKey, i8)>),
}
