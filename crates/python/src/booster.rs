//! A trained model.

use std::path::PathBuf;

use boskage::{Booster, Importance, Output, Value};
use boskage_data::Kind;
use boskage_train::Settings;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::errors::{OrRaise, raise};
use crate::signals::Signals;
use crate::table::PyTable;
use crate::{objects, params};

#[pyclass(name = "Booster", module = "boskage._native", frozen)]
pub(crate) struct PyBooster(pub Booster);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options<'py> {
    output: String,
    rounds: Option<usize>,
    offsets: Option<PyReadonlyArray1<'py, f64>>,
    /// `device` and `n_jobs`, which mean what they do in training.
    params: Bound<'py, PyDict>,
}

#[pymethods]
impl PyBooster {
    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        py.detach(|| Booster::from_bytes(bytes)).or_raise().map(Self)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| Booster::load(path)).or_raise().map(Self)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &py.detach(|| self.0.to_bytes()))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).or_raise()
    }

    /// The values row after row, and how many each row has.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        table: &PyTable,
        options: Options<'py>,
    ) -> PyResult<(Bound<'py, PyArray1<f64>>, usize)> {
        let output = match &options.output[..] {
            "value" => Output::Value,
            "margin" => Output::Margin,
            "leaf" => Output::Leaf,
            other => {
                raise!(Parameter, "output is {other:?}, but must be one of value, margin, leaf")
            }
        };
        let (settings, signals) =
            (Settings::new(&params::from_dict(&options.params)?).or_raise()?, Signals::default());
        let mut predictor = self
            .0
            .predictor()
            .output(output)
            .n_jobs(settings.n_jobs)
            .interrupt_when(signals.check());
        if let Some(rounds) = options.rounds {
            predictor = predictor.rounds(rounds);
        }
        if let Some(offsets) = &options.offsets {
            predictor = predictor.offsets(offsets.as_slice()?);
        }
        if let Some(device) = settings.device {
            predictor = predictor.device(device);
        }
        let predictions = signals.settle(py.detach(|| predictor.predict(&table.0)))?;
        let width = predictions.width();
        Ok((predictions.into_values().into_pyarray(py), width))
    }

    fn importance<'py>(&self, py: Python<'py>, kind: &str) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let kind = match kind {
            "gain" => Importance::Gain,
            "cover" => Importance::Cover,
            "count" => Importance::Count,
            other => raise!(Parameter, "kind is {other:?}, but must be one of gain, cover, count"),
        };
        Ok(self.0.importance(kind).into_pyarray(py))
    }

    fn params<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        objects::to_python(
            py,
            &Value::Map(
                self.0.params().map(|(name, value)| (name.into(), value.clone())).collect(),
            ),
        )
    }

    fn classes<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.classes().map(|classes| objects::to_python(py, &classes.to_vec().into())).transpose()
    }

    fn history(&self) -> Vec<(&str, &str, &[f64])> {
        self.0
            .history()
            .iter()
            .map(|series| (series.set(), series.metric(), series.values()))
            .collect()
    }

    fn feature_names(&self) -> Option<&[String]> {
        self.0.feature_names()
    }

    fn categorical(&self) -> Vec<usize> {
        let kinds = self.0.model().schema.kinds();
        (0..kinds.len()).filter(|&feature| matches!(kinds[feature], Kind::Category(_))).collect()
    }

    fn features(&self) -> usize {
        self.0.features()
    }

    fn rounds(&self) -> usize {
        self.0.rounds()
    }
}
