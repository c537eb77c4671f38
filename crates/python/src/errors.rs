//! Converts Rust's errors to the exceptions of `boskage._errors`.

use boskage::{ColumnKey, Error, ErrorKind};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

pub(crate) fn to_python(error: Error) -> PyErr {
    let class = match error.kind() {
        _ if error.is_out_of_memory() => "OutOfMemoryError",
        ErrorKind::Parameter => "ParameterError",
        ErrorKind::Data => "DataError",
        ErrorKind::ModelFile => "ModelFileError",
        ErrorKind::Device => "DeviceError",
        ErrorKind::Cluster => "ClusterError",
        ErrorKind::Interrupted => return PyKeyboardInterrupt::new_err(()),
        ErrorKind::Io => match error.io_error().map(std::io::Error::kind) {
            Some(std::io::ErrorKind::NotFound) => "MissingFileError",
            _ => "FileError",
        },
        _ => "Error",
    };
    Python::attach(|py| {
        let class = py.import("boskage._errors")?.getattr(class)?;
        Ok(PyErr::from_value(class.call((error.to_string(),), Some(&fields(py, &error)?))?))
    })
    .unwrap_or_else(|failure: PyErr| failure)
}

/// The keyword arguments that say where the error arose.
fn fields<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("row", error.row())?;
    fields.set_item("set", error.set())?;
    fields.set_item("worker", error.worker())?;
    match error.column() {
        Some(ColumnKey::Name(name)) => fields.set_item("column", name)?,
        Some(ColumnKey::Position(position)) => fields.set_item("column", position)?,
        _ => {}
    }
    Ok(fields)
}

pub(crate) trait OrRaise<T> {
    /// Converts the error, if any, to a Python exception.
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for boskage::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(to_python)
    }
}

/// Like `boskage_runtime::bail!`, for a function that returns a `PyResult`.
macro_rules! raise {
    ($($error:tt)+) => {
        return Err($crate::errors::to_python(boskage_runtime::error!($($error)+)))
    };
}

pub(crate) use raise;
