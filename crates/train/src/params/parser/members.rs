//! The parser of `members`. Their own parameters are checked later, so that an error can name one.

use boskage_model::Value;

use super::{Numbers, Parser};

/// What sets one member of a blend apart.
#[derive(Clone, Debug, PartialEq)]
pub struct MemberSettings {
    pub(crate) weight: f64,
    pub(crate) params: Vec<(String, Value)>,
}

impl From<MemberSettings> for Value {
    fn from(MemberSettings { weight, params }: MemberSettings) -> Self {
        let params = params.into_iter().map(|(name, value)| (name.into(), value));
        Self::Map([("weight".into(), weight.into())].into_iter().chain(params).collect())
    }
}

pub(crate) struct Members;

impl Parser for Members {
    type Output = Vec<MemberSettings>;

    fn expected(&self) -> String {
        "a list of mappings, each with a weight above 0 and any parameters".into()
    }

    fn parse(&self, value: &Value) -> Option<Self::Output> {
        let Value::List(members) = value else { return None };
        let parse_member = |member: &Value| {
            let Value::Map(entries) = member else { return None };
            let (mut weight, mut params) = (None, Vec::new());
            for (name, value) in entries {
                match name {
                    Value::Text(name) if name == "weight" => {
                        weight = Numbers::Positive.parse(value)
                    }
                    Value::Text(name) => params.push((name.clone(), value.clone())),
                    _ => return None,
                }
            }
            Some(MemberSettings { weight: weight?, params })
        };
        members.iter().map(parse_member).collect()
    }

    fn to_value(&self, members: &Self::Output) -> Option<Value> {
        (!members.is_empty()).then(|| members.clone().into())
    }
}
