//! Rust's errors as the exceptions of `boskage._errors`.

use boskage::{Error, ErrorKind};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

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
        let exception =
            py.import("boskage._errors")?.getattr(class)?.call1((error.to_string(),))?;
        Ok(PyErr::from_value(exception))
    })
    .unwrap_or_else(|failure: PyErr| failure)
}

pub(crate) trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for boskage::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(to_python)
    }
}

/// Returns an exception, made as by `boskage_runtime::error!`, from the enclosing function.
macro_rules! raise {
    ($($error:tt)+) => {
        return Err($crate::errors::to_python(boskage_runtime::error!($($error)+)))
    };
}

pub(crate) use raise;
