//! Converts single Python objects to categories and to parameter values, and back.

use boskage::{Level, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString};

use crate::errors::raise;

pub(crate) enum Scalar {
    Missing,
    Present(Level),
    /// Neither a number nor text.
    Other,
}

/// The text of a `str`, or of `bytes`, which is how readers of HDF5 and ARFF files return text.
pub(crate) fn text<'o>(object: &'o Bound<'_, PyAny>) -> PyResult<Option<&'o str>> {
    if let Ok(text) = object.cast::<PyString>() {
        return text.to_str().map(Some);
    }
    let Ok(bytes) = object.cast::<PyBytes>() else { return Ok(None) };
    let Ok(text) = str::from_utf8(bytes.as_bytes()) else {
        raise!(Data, "{} is not text in UTF-8; decode it first", object.repr()?);
    };
    Ok(Some(text))
}

pub(crate) fn scalar(object: &Bound<'_, PyAny>) -> PyResult<Scalar> {
    let number = |number: f64| Level::from_number(number).map_or(Scalar::Missing, Scalar::Present);
    Ok(if let Some(text) = text(object)? {
        Scalar::Present(text.into())
    } else if let Ok(float) = object.cast::<PyFloat>() {
        number(float.value())
    } else if object.is_none() {
        Scalar::Missing
    } else if let Ok(flag) = object.cast::<PyBool>() {
        Scalar::Present(Level::Bool(flag.is_true()))
    } else if object.is_instance_of::<PyInt>() {
        match object.extract() {
            Ok(integer) => Scalar::Present(Level::Integer(integer)),
            Err(_too_large) => number(object.extract()?),
        }
    } else {
        // The types of pandas and NumPy are recognised by name, so that neither need be imported.
        match object.get_type().name()?.to_str()? {
            "NAType" | "NaTType" | "MaskedConstant" => Scalar::Missing,
            "bool" | "bool_" => Scalar::Present(Level::Bool(object.is_truthy()?)),
            "datetime64" | "timedelta64" | "complex64" | "complex128" | "ndarray" => Scalar::Other,
            _ => match object.extract::<i128>() {
                Ok(integer) => Scalar::Present(Level::Integer(integer)),
                Err(_) => object.extract().map_or(Scalar::Other, number),
            },
        }
    })
}

/// The value of the parameter `name`.
pub(crate) fn value(object: &Bound<'_, PyAny>, name: &str) -> PyResult<Value> {
    nested_value(object, name, 0)
}

fn nested_value(object: &Bound<'_, PyAny>, name: &str, depth: usize) -> PyResult<Value> {
    const MAX_DEPTH: usize = 4;
    let convert = |item: Bound<'_, PyAny>| nested_value(&item, name, depth + 1);
    if let Ok(float) = object.cast::<PyFloat>() {
        return Ok(float.value().into());
    }
    if let Scalar::Present(level) = scalar(object)? {
        return Ok(level.into());
    }
    if depth < MAX_DEPTH {
        // A pandas Series is a mapping too.
        if object.hasattr("items")? {
            let mut pairs = Vec::new();
            for pair in object.call_method0("items")?.try_iter()? {
                let (key, item) = pair?.extract()?;
                pairs.push((convert(key)?, convert(item)?));
            }
            return Ok(Value::Map(pairs));
        }
        if let (Ok(_), Ok(items)) = (object.len(), object.try_iter()) {
            return items.map(|item| convert(item?)).collect::<PyResult<_>>().map(Value::List);
        }
    }
    raise!(
        Parameter,
        "{name} holds {}, which is not a number, text, list or mapping",
        object.repr()?
    )
}

pub(crate) fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::Integer(integer) => integer.into_bound_py_any(py),
        Value::Float(number) => number.into_bound_py_any(py),
        Value::List(items) => {
            let items: Vec<_> =
                items.iter().map(|item| to_python(py, item)).collect::<PyResult<_>>()?;
            PyList::new(py, items).map(Bound::into_any)
        }
        Value::Map(pairs) => {
            let dict = PyDict::new(py);
            for (key, item) in pairs {
                dict.set_item(to_python(py, key)?, to_python(py, item)?)?;
            }
            Ok(dict.into_any())
        }
        Value::Text(text) => text.into_bound_py_any(py),
        other => other.to_string().into_bound_py_any(py),
    }
}
