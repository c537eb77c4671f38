//! Wraps Python functions as custom losses and metrics. `boskage._training.custom` has already
//! adapted the user's functions to the one signature that is called here.

use std::sync::Arc;

use boskage::bindings::GpuScored;
use boskage::{Better, Scored, Trainer};
use boskage_data::{DeviceLayout, DeviceMatrix};
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::device_array::DeviceArray;
use crate::signals::Signals;

/// A `NativeFunction`.
#[derive(FromPyObject)]
pub(crate) struct Function {
    call: Py<PyAny>,
    takes_gpu_arrays: bool,
}

/// What all of a fit's functions are called with.
pub(crate) struct Caller {
    pub signals: Signals,
    /// The first of the GPUs that the parameter `device` names.
    pub first_gpu: Option<usize>,
}

impl Caller {
    /// On the host, the function returns flat arrays of gradients and hessians, each with a value for every
    /// margin. On a GPU, it returns two [`DeviceArray`]s.
    pub(crate) fn add_loss<'t>(
        &self,
        trainer: Trainer<'t, 'static>,
        function: Function,
    ) -> Trainer<'t, 'static> {
        let on_host = self.bind(function.call);
        let on_gpu = Arc::clone(&on_host);
        let trainer = trainer.loss(move |scored, gradients, hessians| {
            on_host.signals.run(|py| {
                let (py_gradients, py_hessians): (PyReadonlyArray1<f64>, PyReadonlyArray1<f64>) =
                    on_host.call(py, scored)?.extract()?;
                let copies =
                    [(py_gradients.as_slice()?, gradients), (py_hessians.as_slice()?, hessians)];
                Ok(scored.copy_in_parallel(copies))
            })?
        });
        if !function.takes_gpu_arrays {
            return trainer;
        }
        trainer.loss_on_gpu(Arc::new(move |scored| {
            on_gpu.signals.run(|py| {
                let (gradients, hessians): (DeviceArray, DeviceArray) =
                    on_gpu.call_on_gpu(py, scored)?.extract()?;
                let matrices = [gradients.into_matrix()?, hessians.into_matrix()?];
                Ok(matrices.map(|matrix| Box::new(matrix) as Box<dyn DeviceMatrix>))
            })
        }))
    }

    pub(crate) fn add_metric<'t>(
        &self,
        trainer: Trainer<'t, 'static>,
        name: String,
        better: Better,
        function: Function,
    ) -> Trainer<'t, 'static> {
        let on_host = self.bind(function.call);
        let on_gpu = Arc::clone(&on_host);
        let measure =
            move |scored: Scored<'_>| on_host.signals.run(|py| on_host.call(py, scored)?.extract());
        let trainer = trainer.metric(name, better, measure);
        if !function.takes_gpu_arrays {
            return trainer;
        }
        trainer.metric_on_gpu(Arc::new(move |scored| {
            on_gpu.signals.run(|py| on_gpu.call_on_gpu(py, scored)?.extract())
        }))
    }

    fn bind(&self, function: Py<PyAny>) -> Arc<BoundFunction> {
        Arc::new(BoundFunction {
            function,
            signals: self.signals.clone(),
            first_gpu: self.first_gpu,
        })
    }
}

struct BoundFunction {
    function: Py<PyAny>,
    signals: Signals,
    first_gpu: Option<usize>,
}

impl BoundFunction {
    /// The arrays are copies, since the function may keep them or write to them.
    fn call<'py>(&self, py: Python<'py>, scored: Scored<'_>) -> PyResult<Bound<'py, PyAny>> {
        let rows = scored.rows();
        // NumPy makes these, so that running out of memory is an exception.
        let empty = py.import("numpy")?.getattr("empty")?;
        let like = |values: &[f64]| -> PyResult<Bound<'py, PyArray2<f64>>> {
            Ok(empty.call1(((rows, values.len() / rows.max(1)),))?.cast_into()?)
        };
        let (labels, scores) = (like(scored.labels())?, like(scored.scores())?);
        let copied = scored.copy_in_parallel([
            (scored.labels(), labels.readwrite().as_slice_mut()?),
            (scored.scores(), scores.readwrite().as_slice_mut()?),
        ]);
        self.signals.settle(copied)?;
        let weights =
            scored.weights().map(|weights| PyArray1::from_slice(py, weights).reshape([rows, 1]));
        self.function.bind(py).call1((labels, scores, weights.transpose()?, self.first_gpu))
    }

    /// The arrays are only lent. The adapter copies them before the user's function sees them.
    fn call_on_gpu<'py>(&self, py: Python<'py>, scored: GpuScored) -> PyResult<Bound<'py, PyAny>> {
        let GpuScored { labels, scores, weights } = scored;
        let weights = weights.map(|weights| lend(py, weights)).transpose()?;
        self.function.bind(py).call1((lend(py, labels)?, lend(py, scores)?, weights, scores.device))
    }
}

/// An object whose `__cuda_array_interface__` describes a matrix of `f64`s.
fn lend(py: Python<'_>, matrix: DeviceLayout) -> PyResult<Bound<'_, PyAny>> {
    let interface = PyDict::new(py);
    interface.set_item("version", 3)?;
    interface.set_item("typestr", "<f8")?;
    interface.set_item("shape", (matrix.rows, matrix.columns))?;
    interface.set_item("strides", (matrix.row_stride, matrix.column_stride))?;
    // PyTorch refuses an array that is marked as read-only.
    interface.set_item("data", (matrix.address, false))?;
    let lent = py.import("types")?.getattr("SimpleNamespace")?.call0()?;
    lent.setattr("__cuda_array_interface__", interface)?;
    Ok(lent)
}
