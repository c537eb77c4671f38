//! The file's Protocol Buffers messages. A tag keeps its meaning for ever. Tag 19 of `Model`
//! belongs to checkpoints.

use std::collections::BTreeMap;

use prost::{Enumeration, Message, Oneof};

#[derive(Clone, PartialEq, Message)]
pub(super) struct Model {
    /// The input columns.
    #[prost(message, repeated, tag = "1")]
    pub features: Vec<Feature>,
    /// Empty, or one for each feature.
    #[prost(string, repeated, tag = "2")]
    pub feature_names: Vec<String>,
    #[prost(enumeration = "UnknownCategory", tag = "3")]
    pub unknown_category: i32,
    #[prost(message, repeated, tag = "4")]
    pub classes: Vec<Value>,
    #[prost(enumeration = "Link", tag = "5")]
    pub link: i32,
    #[prost(double, repeated, tag = "6")]
    pub intercepts: Vec<f64>,
    #[prost(bool, tag = "7")]
    pub needs_offset: bool,
    #[prost(uint32, tag = "8")]
    pub trees_per_round: u32,
    #[prost(message, repeated, tag = "9")]
    pub trees: Vec<Tree>,
    #[prost(message, repeated, tag = "10")]
    pub params: Vec<Param>,
    #[prost(uint64, optional, tag = "11")]
    pub best_rounds: Option<u64>,
    #[prost(uint32, repeated, tag = "12")]
    pub offset_features: Vec<u32>,
    #[prost(string, repeated, tag = "13")]
    pub target_names: Vec<String>,
    #[prost(bool, tag = "14")]
    pub absent_is_missing: bool,
    #[prost(uint32, repeated, tag = "15")]
    pub zero_is_missing: Vec<u32>,
    #[prost(bool, tag = "16")]
    pub spaces_are_underscores: bool,
    #[prost(string, repeated, tag = "17")]
    pub missing_numbers: Vec<String>,
    #[prost(message, optional, tag = "18")]
    pub csv_notation: Option<CsvNotation>,
    /// One for each calibration row and output, row after row.
    #[prost(double, repeated, tag = "20")]
    pub calibration_residuals: Vec<f64>,
    /// Set if the training table was sparse. Predictions do not depend on it, so it needs no new version.
    #[prost(bool, optional, tag = "21")]
    pub sparse_table_had_missing: Option<bool>,
    /// Trees number them after the input columns, which are the `features`.
    #[prost(message, repeated, tag = "22")]
    pub derived_features: Vec<DerivedFeature>,
    /// Empty, unless the model is a blend.
    #[prost(message, repeated, tag = "23")]
    pub members: Vec<Member>,
    /// Those of the text scores among the derived features.
    #[prost(message, repeated, tag = "24")]
    pub vocabularies: Vec<Vocabulary>,
    /// Those of the statistics among the derived features.
    #[prost(message, repeated, tag = "25")]
    pub combinations: Vec<Combination>,
    /// Empty, or one for each target. They scale the `calibration_residuals`.
    #[prost(message, repeated, tag = "26")]
    pub noise_models: Vec<NoiseModel>,
    #[prost(double, repeated, tag = "27")]
    pub calibration_tails: Vec<f64>,
    #[prost(double, repeated, tag = "28")]
    pub calibration_probabilities: Vec<f64>,
    /// Predictions depend on neither of these two, so they need no new version.
    #[prost(message, optional, tag = "29")]
    pub profile: Option<Profile>,
    #[prost(btree_map = "string, string", tag = "30")]
    pub metadata: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct NoiseModel {
    #[prost(uint32, repeated, tag = "1")]
    pub features: Vec<u32>,
    #[prost(message, optional, tag = "2")]
    pub model: Option<Model>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Profile {
    #[prost(uint64, tag = "1")]
    pub rows: u64,
    #[prost(message, repeated, tag = "2")]
    pub columns: Vec<ColumnProfile>,
}

/// It has `edges` or `categories`, by the kind of its column.
#[derive(Clone, PartialEq, Message)]
pub(super) struct ColumnProfile {
    #[prost(uint32, tag = "1")]
    pub column: u32,
    #[prost(double, repeated, tag = "2")]
    pub edges: Vec<f64>,
    #[prost(message, optional, tag = "3")]
    pub categories: Option<List>,
    #[prost(uint32, repeated, tag = "4")]
    pub shares: Vec<u32>,
}

impl Model {
    /// The lowest format version that holds it, so that older releases read all that they can.
    pub(super) fn version(&self) -> u32 {
        let needs_version_2 = self.csv_notation.is_some()
            || !self.calibration_residuals.is_empty()
            || !self.calibration_tails.is_empty()
            || !self.calibration_probabilities.is_empty()
            || !self.derived_features.is_empty()
            || self.features.iter().any(|feature| feature.kind == Kind::Text as i32)
            || self.link > Link::Stacked as i32
            || !self.members.is_empty();
        if needs_version_2 { 2 } else { 1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub(super) enum UnknownCategory {
    Missing = 0,
    Error = 1,
    Unlisted = 2,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct CsvNotation {
    #[prost(bool, optional, tag = "1")]
    pub decimal_comma: Option<bool>,
    #[prost(bool, optional, tag = "2")]
    pub day_first: Option<bool>,
    #[prost(string, optional, tag = "3")]
    pub date_format: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Feature {
    #[prost(enumeration = "Kind", tag = "1")]
    pub kind: i32,
    #[prost(message, repeated, tag = "2")]
    pub levels: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub(super) enum Kind {
    Number = 0,
    Instant = 1,
    Duration = 2,
    Category = 3,
    Empty = 4,
    LocalTime = 5,
    Text = 6,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub(super) enum Link {
    Identity = 0,
    Sigmoid = 1,
    Softmax = 2,
    SigmoidShare = 3,
    BestClass = 4,
    Exp = 5,
    ExpMinusOne = 6,
    Softplus = 7,
    Step = 8,
    Sorted = 9,
    SignedSquare = 10,
    Stacked = 11,
    NormalMean = 12,
    LogNormalMean = 13,
    StudentTMean = 14,
    NegativeBinomialMean = 15,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct DerivedFeature {
    #[prost(oneof = "Derivation", tags = "1, 2, 3, 4, 5, 6")]
    pub kind: Option<Derivation>,
}

#[derive(Clone, PartialEq, Oneof)]
pub(super) enum Derivation {
    #[prost(message, tag = "1")]
    Arithmetic(Arithmetic),
    #[prost(message, tag = "2")]
    Calendar(Calendar),
    /// The column whose words are counted.
    #[prost(uint32, tag = "3")]
    WordCount(u32),
    #[prost(message, tag = "4")]
    Term(Term),
    #[prost(message, tag = "5")]
    Score(Score),
    #[prost(message, tag = "6")]
    Statistic(Statistic),
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Calendar {
    #[prost(enumeration = "CalendarPart", tag = "1")]
    pub part: i32,
    #[prost(uint32, tag = "2")]
    pub column: u32,
    #[prost(string, optional, tag = "3")]
    pub zone: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub(super) enum CalendarPart {
    Minute = 0,
    Hour = 1,
    Weekday = 2,
    DayOfMonth = 3,
    DayOfYear = 4,
    Month = 5,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Term {
    #[prost(uint32, tag = "1")]
    pub column: u32,
    #[prost(enumeration = "TermKind", tag = "2")]
    pub kind: i32,
    #[prost(string, tag = "3")]
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub(super) enum TermKind {
    Word = 0,
    Pair = 1,
    Ngram = 2,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Score {
    #[prost(uint32, tag = "1")]
    pub column: u32,
    /// A position among the model's vocabularies.
    #[prost(uint32, tag = "2")]
    pub vocabulary: u32,
    #[prost(float, repeated, tag = "3")]
    pub weights: Vec<f32>,
    #[prost(string, optional, tag = "4")]
    pub target: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Statistic {
    /// A position among the model's combinations.
    #[prost(uint32, tag = "1")]
    pub combination: u32,
    #[prost(bool, tag = "2")]
    pub is_count: bool,
    #[prost(string, optional, tag = "3")]
    pub target: Option<String>,
    #[prost(double, repeated, tag = "4")]
    pub values: Vec<f64>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Combination {
    #[prost(uint32, repeated, tag = "1")]
    pub columns: Vec<u32>,
    /// One for each column.
    #[prost(message, repeated, tag = "2")]
    pub categories: Vec<List>,
    #[prost(fixed64, repeated, tag = "3")]
    pub keys: Vec<u64>,
}

/// Its terms are the words, then the pairs, and then the n-grams.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Vocabulary {
    #[prost(string, repeated, tag = "1")]
    pub words: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub pairs: Vec<String>,
    #[prost(string, repeated, tag = "3")]
    pub ngrams: Vec<String>,
    #[prost(float, repeated, tag = "4")]
    pub idfs: Vec<f32>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Arithmetic {
    #[prost(enumeration = "Operator", tag = "1")]
    pub operator: i32,
    #[prost(uint32, tag = "2")]
    pub left: u32,
    #[prost(uint32, tag = "3")]
    pub right: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub(super) enum Operator {
    Add = 0,
    Subtract = 1,
    Multiply = 2,
    Divide = 3,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Member {
    #[prost(double, tag = "1")]
    pub weight: f64,
    #[prost(uint64, tag = "2")]
    pub trees: u64,
    #[prost(message, repeated, tag = "3")]
    pub params: Vec<Param>,
}

/// Each list runs over the nodes, or over the splits of its kind, in breadth-first order.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Tree {
    #[prost(uint32, tag = "1")]
    pub output: u32,
    #[prost(enumeration = "NodeKind", repeated, tag = "2")]
    pub kinds: Vec<i32>,
    #[prost(double, repeated, tag = "3")]
    pub values: Vec<f64>,
    #[prost(double, repeated, tag = "4")]
    pub covers: Vec<f64>,
    #[prost(uint32, repeated, tag = "5")]
    pub features: Vec<u32>,
    #[prost(bool, repeated, tag = "6")]
    pub missing_goes_left: Vec<bool>,
    #[prost(double, repeated, tag = "7")]
    pub gains: Vec<f64>,
    #[prost(double, repeated, tag = "8")]
    pub thresholds: Vec<f64>,
    #[prost(message, repeated, tag = "9")]
    pub category_sets: Vec<CategorySet>,
    #[prost(double, tag = "10")]
    pub rate: f64,
    #[prost(message, repeated, tag = "11")]
    pub linears: Vec<Linear>,
}

/// Each list runs over the terms.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Linear {
    #[prost(double, tag = "1")]
    pub intercept: f64,
    #[prost(uint32, repeated, tag = "2")]
    pub features: Vec<u32>,
    #[prost(double, repeated, tag = "3")]
    pub slopes: Vec<f64>,
    #[prost(double, repeated, tag = "4")]
    pub centres: Vec<f64>,
    #[prost(double, repeated, tag = "5")]
    pub lowers: Vec<f64>,
    #[prost(double, repeated, tag = "6")]
    pub uppers: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub(super) enum NodeKind {
    Leaf = 0,
    Threshold = 1,
    Categories = 2,
    LinearLeaf = 3,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct CategorySet {
    #[prost(uint32, repeated, tag = "1")]
    pub codes: Vec<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Param {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub value: Option<Value>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Value {
    #[prost(oneof = "Content", tags = "1, 2, 3, 4, 5, 6, 7")]
    pub content: Option<Content>,
}

#[derive(Clone, PartialEq, Oneof)]
pub(super) enum Content {
    #[prost(bool, tag = "1")]
    Bool(bool),
    #[prost(sint64, tag = "2")]
    Integer(i64),
    /// In decimal, for integers that 64 signed bits do not hold.
    #[prost(string, tag = "3")]
    LargeInteger(String),
    #[prost(double, tag = "4")]
    Float(f64),
    #[prost(string, tag = "5")]
    Text(String),
    #[prost(message, tag = "6")]
    List(List),
    /// Keys and values, alternating.
    #[prost(message, tag = "7")]
    Map(List),
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct List {
    #[prost(message, repeated, tag = "1")]
    pub values: Vec<Value>,
}
