//! The values of the parameters that select one of a few alternatives. The descriptions in `table.rs`
//! explain each of them.

use boskage_data::UnknownCategory;

use super::{Named, named_enum};

named_enum! {
    /// The loss to minimise, which also decides what a model predicts.
    pub enum Objective {
        /// Regression on the mean.
        SquaredError = "squared_error" | "reg:squarederror" | "reg:linear" | "gpu:reg:linear"
            | "regression" | "regression_l2" | "l2" | "mse",
        /// Regression by the squared error of `ln(1 + y)`, for labels above -1.
        SquaredLogError = "squared_log_error" | "reg:squaredlogerror",
        /// Regression on the median.
        AbsoluteError = "absolute_error" | "reg:absoluteerror" | "regression_l1" | "l1" | "mae",
        /// Regression by the absolute error as a fraction of the label.
        Mape = "mape" | "mean_absolute_percentage_error",
        /// Robust regression. The loss is quadratic up to `huber_delta`, and linear beyond.
        Huber = "huber",
        /// A smooth approximation of `Huber`.
        PseudoHuber = "pseudo_huber" | "reg:pseudohubererror",
        /// Robust regression. The loss changes gradually from quadratic to linear around `fair_c`.
        Fair = "fair",
        /// Regression on the quantiles at `quantile_alpha`, by the pinball loss.
        Quantile = "quantile" | "reg:quantileerror",
        /// Regression on the expectiles at `quantile_alpha`.
        Expectile = "expectile" | "reg:expectileerror",
        /// Poisson regression, for counts.
        Poisson = "poisson" | "count:poisson",
        /// Gamma regression, for positive labels whose spread grows with their mean.
        Gamma = "gamma" | "reg:gamma",
        /// Tweedie regression, for labels that are either positive or exactly 0.
        Tweedie = "tweedie" | "reg:tweedie",
        /// Predicts a normal distribution for each row: its mean and its standard deviation.
        Normal = "normal",
        /// Predicts a lognormal distribution, for positive labels with a long upper tail.
        LogNormal = "lognormal",
        /// Predicts Student's t distribution, for labels with outliers on either side.
        StudentT = "student_t",
        /// Predicts a negative binomial distribution, for counts that vary more than Poisson's.
        NegativeBinomial = "negative_binomial",
        /// Predicts a probability, from two classes or from labels anywhere in [0, 1].
        Logistic = "logistic" | "binary:logistic" | "reg:logistic" | "gpu:binary:logistic"
            | "gpu:reg:logistic" | "binary" | "cross_entropy" | "xentropy",
        /// Trains like `Logistic`, but predicts log-odds.
        LogisticRaw = "logistic_raw" | "binary:logitraw" | "gpu:binary:logitraw",
        /// Binary classification that gives less weight to the rows that are already classified well.
        Focal = "focal",
        /// Binary classification by the loss of a support vector machine. Predicts 0 or 1.
        Hinge = "hinge" | "binary:hinge",
        /// Predicts a rate of events. The label says whether one occurred, and the weight is the
        /// exposure.
        CrossEntropyLambda = "cross_entropy_lambda" | "xentlambda",
        /// Multiclass classification. Predicts the probability of each class.
        Softmax = "softmax" | "multi:softprob" | "multiclass",
        /// Trains like `Softmax`, but predicts the most probable class.
        SoftmaxClass = "softmax_class" | "multi:softmax",
        /// Multiclass classification, with a logistic loss for each class against the rest.
        OneVsAll = "one_vs_all" | "multiclassova" | "multiclass_ova" | "ova" | "ovr",
        /// Ranking by LambdaMART, for the best NDCG.
        LambdaRank = "lambdarank" | "rank:ndcg",
        /// Ranking by LambdaMART, for the best mean average precision.
        LambdaRankMap = "lambdarank_map" | "rank:map",
        /// Ranking for the fewest pairs in the wrong order.
        Pairwise = "pairwise" | "rank:pairwise",
        /// Ranking by a listwise cross entropy that bounds NDCG.
        RankXendcg = "rank_xendcg" | "xendcg",
        /// Survival analysis by Cox's partial likelihood. Predicts a hazard ratio.
        Cox = "cox" | "survival:cox",
        /// Survival analysis by an accelerated failure time model. Predicts a survival time.
        Aft = "aft" | "survival:aft",
        /// A loss whose gradients and hessians the user supplies.
        Custom = "custom",
    }
}

named_enum! {
    /// The order in which leaves are split. It matters only when `max_leaves` limits the tree.
    pub enum GrowPolicy {
        /// Level by level, and within a level by decreasing gain.
        Depthwise = "depthwise",
        /// Leaf-wise: always the leaf with the highest gain.
        Lossguide = "lossguide",
    }
}

named_enum! {
    pub enum Precision {
        Auto = "auto",
        Full = "full",
    }
}

named_enum! {
    pub enum AftDistribution {
        Normal = "normal",
        Logistic = "logistic",
        Extreme = "extreme",
    }
}

named_enum! {
    pub enum MultiStrategy {
        OneOutputPerTree = "one_output_per_tree",
        MultiOutputTree = "multi_output_tree",
    }
}

named_enum! {
    pub enum Boosting {
        Plain = "plain" | "gbdt" | "gbtree",
        Dart = "dart",
        Forest = "forest" | "rf" | "random_forest",
        Linear = "linear" | "gblinear",
    }
}

named_enum! {
    pub enum MonotoneMethod {
        Basic = "basic",
        Intermediate = "intermediate" | "advanced",
    }
}

named_enum! {
    pub enum DropSampling {
        Uniform = "uniform",
        Weighted = "weighted",
    }
}

named_enum! {
    pub enum DropNormalization {
        Tree = "tree",
        Forest = "forest",
        Even = "even",
    }
}

named_enum! {
    pub enum Effort {
        Standard = "standard",
        High = "high",
    }
}

named_enum! {
    pub enum UnseenMissing {
        Heavier = "heavier",
        Right = "right",
        Zero = "zero",
    }
}

named_enum! {
    pub enum SamplingMethod {
        Uniform = "uniform" | "bagging",
        Gradient = "gradient" | "gradient_based",
        Goss = "goss",
    }
}

impl Named for UnknownCategory {
    const NAMES: &[(Self, &[&str])] = &[
        (Self::Missing, &["missing"]),
        (Self::Unlisted, &["unlisted"]),
        (Self::Error, &["error"]),
    ];
}
