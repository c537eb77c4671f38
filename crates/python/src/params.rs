//! Converts between dictionaries and [`Params`], and shows Python the table of parameters.

use boskage::Params;
use boskage::bindings::{Parameter, Settings};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::{OrRaise, raise};
use crate::objects;

/// A value of `None` leaves its parameter unset, but the name must still be a known one.
pub(crate) fn from_dict(dict: &Bound<'_, PyDict>) -> PyResult<Params> {
    let mut params = Params::new();
    for (name, value) in dict {
        let name = extract_name(&name)?;
        if value.is_none() {
            Parameter::named(&name).or_raise()?;
        } else {
            params.set(&name, objects::value(&value, &name)?).or_raise()?;
        }
    }
    Ok(params)
}

pub(crate) fn to_dict<'py>(py: Python<'py>, params: &Params) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for parameter in Parameter::all() {
        if let Some(value) = params.get(parameter.name) {
            dict.set_item(
                parameter.name,
                objects::to_python(py, &parameter.canonical_value(value))?,
            )?;
        }
    }
    Ok(dict)
}

pub(crate) fn settings(dict: &Bound<'_, PyDict>) -> PyResult<Settings> {
    Settings::new(&from_dict(dict)?).or_raise()
}

fn extract_name(name: &Bound<'_, PyAny>) -> PyResult<String> {
    let Ok(text) = name.extract() else {
        raise!(Parameter, "a parameter's name must be text, not {}", name.repr()?);
    };
    Ok(text)
}

/// Boskage's own name for the parameter with this name or alias.
#[pyfunction]
pub(crate) fn own_name(name: &Bound<'_, PyAny>) -> PyResult<&'static str> {
    Ok(Parameter::named(&extract_name(name)?).or_raise()?.name)
}

/// The same parameters in Boskage's own names and spellings, plus any that an alias implies.
#[pyfunction]
pub(crate) fn own_names<'py>(params: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyDict>> {
    to_dict(params.py(), &from_dict(params)?)
}

/// A [`Parameter`], as a dictionary.
#[derive(IntoPyObject)]
pub(crate) struct ParameterFacts<'py> {
    name: &'static str,
    aliases: &'static [&'static str],
    sentence: &'static str,
    domain: String,
    default: Option<Bound<'py, PyAny>>,
}

#[pyfunction]
pub(crate) fn parameters(py: Python<'_>) -> PyResult<Vec<ParameterFacts<'_>>> {
    let convert = |parameter: &Parameter| {
        Ok(ParameterFacts {
            name: parameter.name,
            aliases: parameter.aliases,
            sentence: parameter.description(),
            domain: parameter.domain(),
            default: parameter.default().map(|value| objects::to_python(py, &value)).transpose()?,
        })
    };
    Parameter::all().iter().map(convert).collect()
}
