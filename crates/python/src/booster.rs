//! A trained model.

use std::path::PathBuf;

use boskage::{Booster, Importance, Output, Predictor, Value};
use boskage_cuda::ForeignRoom;
use boskage_data::{ColumnKind, UnknownCategory};
use boskage_model::Link;
use boskage_runtime::OutputFile;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};

use crate::dataset::PyDataset;
use crate::device_array::DeviceArray;
use crate::errors::{OrRaise, raise};
use crate::files::file_size;
use crate::row::Rows;
use crate::signals::{Signals, abandonable};
use crate::table::PyTable;
use crate::{objects, params};

#[pyclass(name = "Booster", module = "boskage._native", frozen)]
pub(crate) struct PyBooster(pub Booster, Rows);

impl From<Booster> for PyBooster {
    fn from(booster: Booster) -> Self {
        let rows = Python::attach(|py| Rows::new(py, &booster));
        Self(booster, rows)
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options<'py> {
    rounds: Option<usize>,
    offsets: Option<PyReadonlyArray1<'py, f64>>,
    /// `device` and `n_jobs`, which mean what they do in training.
    params: Bound<'py, PyDict>,
}

impl Options<'_> {
    fn predictor<'a>(
        &'a self,
        booster: &'a Booster,
        output: &str,
        signals: &Signals,
    ) -> PyResult<Predictor<'a>> {
        let (output, settings) = (to_output(output)?, params::settings(&self.params)?);
        let mut predictor = booster
            .predictor()
            .output(output)
            .n_jobs(settings.n_jobs)
            .interrupt_when(signals.check());
        if let Some(rounds) = self.rounds {
            predictor = predictor.rounds(rounds);
        }
        if let Some(offsets) = &self.offsets {
            predictor = predictor.offsets(offsets.as_slice()?);
        }
        if let Some(device) = settings.device {
            predictor = predictor.device(device);
        }
        Ok(predictor)
    }
}

#[pymethods]
impl PyBooster {
    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: PyBackedBytes) -> PyResult<Self> {
        abandonable(py, bytes.len(), move || Booster::from_bytes(&bytes)).map(Self::from)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        abandonable(py, file_size(&path), move || Booster::load(path)).map(Self::from)
    }

    fn to_bytes<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(this.py(), &serialize(this, |booster| Ok(booster.to_bytes()))?))
    }

    /// What `save` would write in Boskage's format.
    fn file_content<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(this.py(), &serialize(this, |booster| Ok(booster.model().to_file()))?))
    }

    /// Ctrl-C leaves the file as it was, or else comes once it is whole.
    fn save(this: &Bound<'_, Self>, path: PathBuf, format: &str) -> PyResult<()> {
        let (format, name) = (format.parse().or_raise()?, path.clone());
        let content = serialize(this, move |booster| booster.content_for(&name, format))?;
        this.py().detach(|| OutputFile::create(&path)?.finish_with(&content)).or_raise()
    }

    /// With `count` trees from the `first`, or else with all.
    #[pyo3(signature = (first=0, count=None))]
    fn to_json(this: &Bound<'_, Self>, first: usize, count: Option<usize>) -> PyResult<String> {
        let trees = this.get().0.model().trees.len();
        let end = count.map_or(trees, |count| first.saturating_add(count));
        if end > trees {
            raise!(Parameter, "there is no tree {first}: the model has {trees}, counted from 0");
        }
        match count {
            Some(_) => Ok(this.get().0.model().to_json(first..end)),
            None => serialize(this, move |booster| Ok(booster.model().to_json(first..end))),
        }
    }

    /// The finished array, or `None` if `row` must go through a table.
    fn predict_row<'py>(
        &self,
        row: &Bound<'py, PyAny>,
        output: &Bound<'py, PyAny>,
    ) -> Option<Bound<'py, PyAny>> {
        self.1.predict(&self.0, row, to_output(output.extract().ok()?).ok()?)
    }

    /// The values row after row, and how many each row has.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        table: &PyTable,
        output: &str,
        options: Options<'py>,
    ) -> PyResult<(Bound<'py, PyArray1<f64>>, usize)> {
        let signals = Signals::default();
        let predictor = options.predictor(&self.0, output, &signals)?;
        let predictions = signals.settle(py.detach(|| predictor.predict(&table.0)))?;
        let width = predictions.width();
        Ok((predictions.into_values().into_pyarray(py), width))
    }

    /// Writes the values to `out`, which Python has found to be writable.
    fn predict_into(
        &self,
        py: Python<'_>,
        table: &PyTable,
        output: &str,
        options: Options<'_>,
        out: DeviceArray<'_>,
    ) -> PyResult<()> {
        let signals = Signals::default();
        let predictor = options.predictor(&self.0, output, &signals)?;
        // SAFETY: to leave `out` alone during the call is the documented duty of the caller.
        let mut room = unsafe { ForeignRoom::new(out.into_matrix()?) };
        signals.settle(py.detach(|| predictor.predict_into(&table.0, &mut room)))
    }

    /// The values row after row, and their shape.
    #[pyo3(signature = (table, options, *, interactions, background))]
    fn explain<'py>(
        &self,
        py: Python<'py>,
        table: &PyTable,
        options: Options<'py>,
        interactions: bool,
        background: Option<&PyTable>,
    ) -> PyResult<(Bound<'py, PyArray1<f64>>, Vec<usize>)> {
        let (settings, signals) = (params::settings(&options.params)?, Signals::default());
        let mut explainer = self
            .0
            .explainer()
            .interactions(interactions)
            .n_jobs(settings.n_jobs)
            .interrupt_when(signals.check());
        if let Some(background) = background {
            explainer = explainer.background(&background.0);
        }
        if let Some(rounds) = options.rounds {
            explainer = explainer.rounds(rounds);
        }
        if let Some(offsets) = &options.offsets {
            explainer = explainer.offsets(offsets.as_slice()?);
        }
        if let Some(device) = settings.device {
            explainer = explainer.device(device);
        }
        let explanations = signals.settle(py.detach(|| explainer.explain(&table.0)))?;
        let shape = explanations.shape().to_vec();
        Ok((explanations.into_values().into_pyarray(py), shape))
    }

    /// Each feature's values as the trees read them: codes for categories, and seconds for times.
    fn read<'py>(
        &self,
        py: Python<'py>,
        table: &PyTable,
    ) -> PyResult<Vec<Bound<'py, PyArray1<f64>>>> {
        let model = self.0.model();
        let columns = py.detach(|| {
            let features = model.schema.align_needed(
                &table.0,
                model.unknown_category,
                self.0.needed_features(),
            )?;
            (0..features.count())
                .map(|feature| features.column(feature))
                .collect::<boskage::Result<Vec<_>>>()
        });
        Ok(columns.or_raise()?.into_iter().map(|column| column.into_pyarray(py)).collect())
    }

    /// `params` has `device` and `n_jobs`.
    fn refit(&self, data: &PyDataset, decay: f64, params: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (settings, signals) = (params::settings(params)?, Signals::default());
        let mut refitter =
            self.0.refitter().decay(decay).n_jobs(settings.n_jobs).interrupt_when(signals.check());
        if let Some(device) = settings.device {
            refitter = refitter.device(device);
        }
        signals.settle(params.py().detach(|| refitter.refit(&data.0))).map(Self::from)
    }

    /// `params` has `metric` and `n_jobs`.
    fn evaluate(
        &self,
        data: &PyDataset,
        params: &Bound<'_, PyDict>,
    ) -> PyResult<Vec<(String, f64)>> {
        let (settings, signals) = (params::settings(params)?, Signals::default());
        let evaluator = self.0.evaluator().n_jobs(settings.n_jobs).interrupt_when(signals.check());
        let values = params.py().detach(|| evaluator.evaluate(&data.0, &settings.metric));
        let values = signals.settle(values)?;
        Ok(values.into_iter().map(|(metric, value)| (metric.to_string(), value)).collect())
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
        (0..kinds.len())
            .filter(|&feature| matches!(kinds[feature], ColumnKind::Category(_)))
            .collect()
    }

    /// Whether it is an XGBoost model that knows its categories only by their codes.
    fn reads_codes(&self) -> bool {
        // Categories are sorted, and no code is text or negative.
        let has_names = |kind: &ColumnKind| match kind {
            ColumnKind::Category(levels) => {
                levels.has_text()
                    || levels.first().is_some_and(|first| first.as_number() < Some(0.0))
            }
            _ => false,
        };
        let model = self.0.model();
        model.unknown_category == UnknownCategory::Unlisted
            && model.schema.conventions().absent_is_missing
            && !model.schema.kinds().iter().any(has_names)
    }

    /// Those of the `words` that are categories of a named column, each after that name.
    fn levels_among(&self, words: Vec<String>) -> Vec<(&str, String)> {
        let (schema, mut found) = (&self.0.model().schema, Vec::new());
        for (name, kind) in schema.names().unwrap_or_default().iter().zip(schema.kinds()) {
            if let ColumnKind::Category(levels) = kind {
                let known =
                    words.iter().filter(|word| levels.code(&word.as_str().into()).is_some());
                found.extend(known.map(|word| (name.as_str(), word.clone())));
            }
        }
        found
    }

    fn near_miss(&self, table: &PyTable) -> Option<String> {
        self.0.model().schema.near_miss(&table.0, self.0.needed_features())
    }

    fn is_calibrated(&self) -> bool {
        self.0.is_calibrated()
    }

    fn needed_features(&self) -> &[usize] {
        self.0.needed_features()
    }

    /// Fails unless a table with these `names` has every column of training.
    fn check_names(&self, names: Vec<String>) -> PyResult<()> {
        self.0.model().schema.check_names(names).or_raise()
    }

    fn features(&self) -> usize {
        self.0.features()
    }

    fn rounds(&self) -> usize {
        self.0.rounds()
    }

    fn best_rounds(&self) -> usize {
        self.0.best_rounds()
    }

    fn outputs(&self) -> usize {
        self.0.model().outputs()
    }
}

/// Writes out a model in a way that Ctrl-C can stop.
pub(crate) fn serialize<T: Send + 'static>(
    booster: &Bound<'_, PyBooster>,
    write: impl FnOnce(&Booster) -> boskage::Result<T> + Send + 'static,
) -> PyResult<T> {
    /// Writing a node takes about as long as reading so many cells of a table.
    const CELLS_PER_NODE: usize = 32;
    let nodes: usize = booster.get().0.model().trees.iter().map(|tree| tree.nodes.len()).sum();
    let owned = booster.clone().unbind();
    abandonable(booster.py(), nodes * CELLS_PER_NODE, move || write(&owned.get().0))
}

fn to_output(name: &str) -> PyResult<Output> {
    Ok(match name {
        "value" => Output::Value,
        "margin" => Output::Margin,
        "leaf" => Output::Leaf,
        other => raise!(Parameter, "output is {other:?}, but must be one of value, margin, leaf"),
    })
}

/// Turns margins into probabilities in place: the softmax of each run of `width`, or for a width
/// of 1 the sigmoid. NumPy's would differ from one machine to the next.
#[pyfunction]
pub(crate) fn probabilities(mut margins: PyReadwriteArray1<'_, f64>, width: usize) -> PyResult<()> {
    let link = if width > 1 { Link::Softmax } else { Link::Sigmoid };
    margins.as_slice_mut()?.chunks_exact_mut(width.max(1)).for_each(|row| link.apply::<f64>(row));
    Ok(())
}
