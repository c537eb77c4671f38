//! Parameters from a dictionary, and the table of them for Python to generate from.

use boskage::Params;
use boskage_train::{Parameter, Settings};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::{OrRaise, raise};
use crate::objects;

fn text(name: &Bound<'_, PyAny>) -> PyResult<String> {
    let Ok(text) = name.extract() else {
        raise!(Parameter, "a parameter's name must be text, not {}", name.repr()?);
    };
    Ok(text)
}

/// `None` leaves a parameter unset.
pub(crate) fn from_dict(given: &Bound<'_, PyDict>) -> PyResult<Params> {
    let mut params = Params::new();
    for (name, value) in given {
        let name = text(&name)?;
        if value.is_none() {
            Parameter::named(&name).or_raise()?;
        } else {
            params.set(&name, objects::value(&value, &name)?).or_raise()?;
        }
    }
    Ok(params)
}

pub(crate) fn settings(given: &Bound<'_, PyDict>) -> PyResult<Settings> {
    Settings::new(&from_dict(given)?).or_raise()
}

/// The own name of the parameter with this name, which may be a peer's.
#[pyfunction]
pub(crate) fn own_name(name: &Bound<'_, PyAny>) -> PyResult<&'static str> {
    Ok(Parameter::named(&text(name)?).or_raise()?.name)
}

/// The same parameters under their own names and spellings, with those that a peer's name implies.
#[pyfunction]
pub(crate) fn own_names<'py>(given: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyDict>> {
    to_dict(given.py(), &from_dict(given)?)
}

pub(crate) fn to_dict<'py>(py: Python<'py>, params: &Params) -> PyResult<Bound<'py, PyDict>> {
    let own = PyDict::new(py);
    for parameter in Parameter::all() {
        if let Some(value) = params.get(parameter.name) {
            own.set_item(parameter.name, objects::to_python(py, &parameter.own_spelling(value))?)?;
        }
    }
    Ok(own)
}

#[derive(IntoPyObject)]
pub(crate) struct Entry<'py> {
    name: &'static str,
    aliases: &'static [&'static str],
    sentence: &'static str,
    domain: String,
    default: Option<Bound<'py, PyAny>>,
}

#[pyfunction]
pub(crate) fn parameters(py: Python<'_>) -> PyResult<Vec<Entry<'_>>> {
    let entry = |it: &Parameter| {
        let default = it.default().map(|value| objects::to_python(py, &value)).transpose()?;
        Ok(Entry {
            name: it.name,
            aliases: it.aliases,
            sentence: it.sentence(),
            domain: it.domain(),
            default,
        })
    };
    Parameter::all().iter().map(entry).collect()
}
