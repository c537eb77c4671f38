//! Parsers of the values that are given by name: enum variants, metrics and devices.

use std::marker::PhantomData;
use std::str::FromStr;

use boskage_model::Value;
use boskage_runtime::{Error, Result};

use super::Parser;
use crate::params::{Device, Gpus, Metric, MetricKind, Named};

/// Any name of any variant of `T`.
pub(crate) struct OneOf<T>(PhantomData<T>);

pub(crate) fn one_of<T>() -> OneOf<T> {
    OneOf(PhantomData)
}

impl<T: Named> Parser for OneOf<T> {
    type Output = T;

    fn expected(&self) -> String {
        let names: Vec<&str> = T::NAMES.iter().map(|(_, names)| names[0]).collect();
        format!("one of {}", names.join(", "))
    }

    fn parse(&self, value: &Value) -> Option<T> {
        let Value::Text(text) = value else { return None };
        T::named(text.trim())
    }

    fn to_value(&self, variant: &T) -> Option<Value> {
        Some(variant.canonical_name().into())
    }
}

pub(crate) struct Metrics;

impl Parser for Metrics {
    type Output = Metric;

    fn expected(&self) -> String {
        format!(
            "{}, of which some take a setting, as in ndcg@10; error is 1 minus the accuracy",
            one_of::<MetricKind>().expected()
        )
    }

    fn parse(&self, value: &Value) -> Option<Metric> {
        let Value::Text(text) = value else { return None };
        Metric::parse(text.trim())
    }

    fn to_value(&self, metric: &Metric) -> Option<Value> {
        Some((*metric).into())
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Metrics.parse_parameter("metric", &text.into())
    }
}

pub(crate) struct Devices;

impl Parser for Devices {
    type Output = Device;

    fn expected(&self) -> String {
        format!(
            "cpu, cuda (NVIDIA), hip (AMD), gpu (either), one GPU as in cuda:1, or up to {} GPUs as in cuda:0,1",
            Gpus::MAX
        )
    }

    fn parse(&self, value: &Value) -> Option<Device> {
        let Value::Text(text) = value else { return None };
        Device::parse(text)
    }

    fn to_value(&self, device: &Device) -> Option<Value> {
        Some((*device).into())
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Devices.parse_parameter("device", &text.into())
    }
}
