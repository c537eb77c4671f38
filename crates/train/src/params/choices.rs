//! The parameters that name one of a few things.

use std::fmt;

/// A parameter's possible values. Each has its own name first, and then the peers' spellings.
pub(crate) trait Named: Copy + PartialEq + 'static {
    const NAMES: &[(Self, &[&str])];

    fn all() -> impl Iterator<Item = Self> {
        Self::NAMES.iter().map(|(choice, _)| *choice)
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
        /// A probability, from two classes or from labels anywhere in [0, 1].
        Logistic = "logistic" | "binary:logistic" | "reg:logistic" | "gpu:binary:logistic"
            | "gpu:reg:logistic" | "binary" | "cross_entropy" | "xentropy",
        /// As `Logistic`, but predictions are log-odds.
        LogisticRaw = "logistic_raw" | "binary:logitraw" | "gpu:binary:logitraw",
        /// The probabilities of several classes.
        Softmax = "softmax" | "multi:softprob" | "multiclass",
        /// As `Softmax`, but a prediction is the likeliest class.
        SoftmaxClass = "softmax_class" | "multi:softmax",
        /// The probabilities of several classes, each learned against the rest.
        OneVsAll = "one_vs_all" | "multiclassova" | "multiclass_ova" | "ova" | "ovr",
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

impl Named for boskage_data::UnknownCategory {
    const NAMES: &[(Self, &[&str])] = &[(Self::Missing, &["missing"]), (Self::Error, &["error"])];
}

/// Where the work is done. The results are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The processor.
    #[default]
    Cpu,
    /// The NVIDIA GPU with this number, from 0.
    Cuda(usize),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(number) => write!(f, "cuda:{number}"),
        }
    }
}

impl From<Device> for boskage_model::Value {
    fn from(device: Device) -> Self {
        device.to_string().into()
    }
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
