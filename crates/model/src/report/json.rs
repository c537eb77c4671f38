//! The model as JSON, for people and other programs to read. Nothing here reads it back.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use boskage_data::{ColumnKind, Level};
use serde::{Serialize, Serializer};

use crate::{Condition, DerivedFeature, LinearTerm, Member, Model, Side, Split, SplitTest, Value};

impl Model {
    /// The model as JSON, with only the given `trees`. Numbers keep every digit.
    pub fn to_json(&self, trees: Range<usize>) -> String {
        let columns = self.schema.kinds().len();
        let derived = (columns..).zip(&self.transform.derived);
        let dump = ModelDump {
            features: (0..columns).map(|column| self.dump_column(column)).collect(),
            derived_features: derived.map(|(id, feature)| self.dump_derived(id, feature)).collect(),
            classes: self.classes.as_ref().map(|classes| dump_levels(classes.iter())),
            link: self.link.name(),
            intercepts: &self.intercepts,
            needs_offset: self.needs_offset,
            offset_features: &self.offset_features,
            rounds: self.rounds(),
            best_rounds: self.rounds_in_use(),
            params: dump_params(&self.params),
            metadata: &self.metadata,
            members: self.members.iter().map(dump_member).collect(),
            trees: trees.map(|tree| self.dump_tree(tree)).collect(),
        };
        serde_json::to_string(&dump).expect("every key is text")
    }

    fn dump_derived(&self, id: usize, feature: &DerivedFeature) -> DerivedDump {
        DerivedDump {
            feature: id,
            name: feature.name(&self.schema),
            kind: kind_name(feature.kind(&self.schema)),
            sources: feature.sources().iter().map(|column| column.0).collect(),
        }
    }

    fn dump_column(&self, column: usize) -> ColumnDump<'_> {
        let kind = &self.schema.kinds()[column];
        let categories = match kind {
            ColumnKind::Category(levels) => Some(dump_levels(levels.iter())),
            _ => None,
        };
        ColumnDump { name: self.feature_name(column), kind: kind_name(kind), categories }
    }

    fn dump_tree(&self, index: usize) -> TreeDump<'_> {
        let tree = &self.trees[index];
        let nodes = tree.nodes.iter().zip(tree.depths()).enumerate();
        let nodes = nodes.map(|(node_index, (node, depth))| NodeDump {
            depth,
            cover: node.cover,
            values: tree.values_of(node_index),
            split: node.split.as_ref().map(|split| self.dump_split(split)),
            linear: node.linear.as_ref().map(|linear| LinearDump {
                intercept: linear.intercept,
                terms: linear.terms.iter().map(|term| self.dump_term(term)).collect(),
            }),
        });
        TreeDump {
            tree: index,
            round: index / self.trees_per_round,
            output: tree.output,
            rate: tree.rate,
            nodes: nodes.collect(),
        }
    }

    fn dump_split(&self, split: &Split) -> SplitDump<'_> {
        let test = match (&split.test, self.feature_kind(split.feature)) {
            (SplitTest::AtMost(threshold), _) => TestDump::Threshold(Number(*threshold)),
            (SplitTest::OneOf(codes), ColumnKind::Category(levels)) => {
                TestDump::Categories(dump_levels(codes.iter().map(|&code| &levels[code as usize])))
            }
            (SplitTest::OneOf(_), _) => unreachable!("a model is checked when it is loaded"),
        };
        SplitDump {
            feature: split.feature,
            name: self.feature_name(split.feature),
            test,
            condition: (self.condition_of(split)).map(|Condition { text, side, or_missing }| {
                ConditionDump { text, side: side_name(side), or_missing }
            }),
            missing: side_name(split.missing),
            gain: Number(split.gain),
            left: split.left,
            right: split.left + 1,
        }
    }

    fn dump_term(&self, term: &LinearTerm) -> TermDump<'_> {
        let LinearTerm { feature, slope, centre, lower, upper } = *term;
        TermDump { feature, name: self.feature_name(feature), slope, centre, lower, upper }
    }
}

fn side_name(side: Side) -> &'static str {
    if side == Side::Left { "left" } else { "right" }
}

fn kind_name(kind: &ColumnKind) -> &'static str {
    match kind {
        ColumnKind::Number => "number",
        ColumnKind::Instant => "instant",
        ColumnKind::LocalTime => "local_time",
        ColumnKind::Duration => "duration",
        ColumnKind::Category(_) => "category",
        ColumnKind::Text => "text",
        ColumnKind::Empty => "empty",
    }
}

fn dump_member(member: &Member) -> MemberDump {
    MemberDump { weight: member.weight, trees: member.trees, params: dump_params(&member.params) }
}

fn dump_params(params: &[(String, Value)]) -> Json {
    let pairs = params.iter().map(|(name, value)| (name.as_str().into(), value.clone()));
    Json(Value::Map(pairs.collect()))
}

fn dump_levels<'l>(levels: impl IntoIterator<Item = &'l Level>) -> Json {
    Json(Value::List(levels.into_iter().cloned().map(Value::from).collect()))
}

#[derive(Serialize)]
struct ModelDump<'m> {
    features: Vec<ColumnDump<'m>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    derived_features: Vec<DerivedDump>,
    classes: Option<Json>,
    link: &'static str,
    intercepts: &'m [f64],
    needs_offset: bool,
    offset_features: &'m [usize],
    rounds: usize,
    best_rounds: usize,
    params: Json,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    members: Vec<MemberDump>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    metadata: &'m BTreeMap<String, String>,
    trees: Vec<TreeDump<'m>>,
}

#[derive(Serialize)]
struct ColumnDump<'m> {
    name: Option<Cow<'m, str>>,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    categories: Option<Json>,
}

#[derive(Serialize)]
struct DerivedDump {
    feature: usize,
    name: String,
    kind: &'static str,
    sources: Vec<usize>,
}

#[derive(Serialize)]
struct MemberDump {
    weight: f64,
    trees: usize,
    params: Json,
}

#[derive(Serialize)]
struct TreeDump<'m> {
    tree: usize,
    round: usize,
    output: usize,
    rate: f64,
    nodes: Vec<NodeDump<'m>>,
}

#[derive(Serialize)]
struct NodeDump<'m> {
    depth: usize,
    cover: f64,
    values: &'m [f64],
    #[serde(skip_serializing_if = "Option::is_none")]
    split: Option<SplitDump<'m>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    linear: Option<LinearDump<'m>>,
}

#[derive(Serialize)]
struct SplitDump<'m> {
    feature: usize,
    name: Option<Cow<'m, str>>,
    #[serde(flatten)]
    test: TestDump,
    #[serde(skip_serializing_if = "Option::is_none")]
    condition: Option<ConditionDump>,
    missing: &'static str,
    gain: Number,
    left: usize,
    right: usize,
}

#[derive(Serialize)]
struct ConditionDump {
    text: String,
    side: &'static str,
    or_missing: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum TestDump {
    Threshold(Number),
    Categories(Json),
}

#[derive(Serialize)]
struct LinearDump<'m> {
    intercept: f64,
    terms: Vec<TermDump<'m>>,
}

#[derive(Serialize)]
struct TermDump<'m> {
    feature: usize,
    name: Option<Cow<'m, str>>,
    slope: f64,
    centre: f64,
    lower: f64,
    upper: f64,
}

/// A number that may not be finite. JSON has no such numbers, so they become the text that
/// Python's `float` and JavaScript's `Number` both read.
struct Number(f64);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            f64::INFINITY => out.serialize_str("Infinity"),
            f64::NEG_INFINITY => out.serialize_str("-Infinity"),
            number if number.is_nan() => out.serialize_str("NaN"),
            number => out.serialize_f64(number),
        }
    }
}

/// A [`Value`] in JSON's own types. A mapping's keys become text.
struct Json(Value);

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let key = |key: &Value| match key {
            Value::Text(text) => text.clone(),
            other => other.to_string(),
        };
        match &self.0 {
            Value::Bool(flag) => out.serialize_bool(*flag),
            Value::Integer(whole) => out.serialize_i128(*whole),
            Value::Float(number) => Number(*number).serialize(out),
            Value::Text(text) => out.serialize_str(text),
            Value::List(items) => out.collect_seq(items.iter().cloned().map(Self)),
            Value::Map(pairs) => {
                out.collect_map(pairs.iter().map(|(name, item)| (key(name), Self(item.clone()))))
            }
        }
    }
}
