//! A trained model. Matrices cross to Python as flat, row-major arrays.

use std::collections::BTreeMap;
use std::path::PathBuf;

use boskage::bindings::{self, ForeignRoom};
use boskage::{Booster, Explainer, Importance, Output, Predictions, Predictor, Value};
use boskage_data::ColumnKind;
use boskage_runtime::OutputFile;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};

use crate::dataset::PyDataset;
use crate::device_array::DeviceArray;
use crate::errors::{OrRaise, raise};
use crate::files::file_size;
use crate::signals::{Signals, abandonable};
use crate::single_row::SingleRowReader;
use crate::table::PyTable;
use crate::{objects, params};

pub(crate) type Floats<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(name = "Booster", module = "boskage._native", frozen)]
pub(crate) struct PyBooster(pub Booster, SingleRowReader);

impl From<Booster> for PyBooster {
    fn from(booster: Booster) -> Self {
        let reader = Python::attach(|py| SingleRowReader::new(py, &booster));
        Self(booster, reader)
    }
}

/// Gives a predictor, explainer, evaluator or refitter its threads and any device from `settings`,
/// and lets `signals` interrupt it.
macro_rules! configured {
    ($builder:expr, $settings:expr, $signals:expr) => {{
        let builder = $builder.n_jobs($settings.n_jobs).interrupt_when($signals.check());
        match $settings.device {
            Some(device) => builder.device(device),
            None => builder,
        }
    }};
}

pub(crate) use configured;

/// The options that prediction and explanation share.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Options<'py> {
    rounds: Option<usize>,
    /// The margin, and the rounds between its checks.
    early_stop: Option<(f64, usize)>,
    offsets: Option<PyReadonlyArray1<'py, f64>>,
    /// `device` and `n_jobs`, which are checked like the training parameters of those names.
    params: Bound<'py, PyDict>,
}

impl Options<'_> {
    pub(crate) fn predictor<'a>(
        &'a self,
        booster: &'a Booster,
        output: &str,
        signals: &Signals,
    ) -> PyResult<Predictor<'a>> {
        let (output, settings) = (parse_output(output)?, params::settings(&self.params)?);
        let mut predictor = configured!(booster.predictor().output(output), settings, signals);
        if let Some(rounds) = self.rounds {
            predictor = predictor.rounds(rounds);
        }
        if let Some((margin, freq)) = self.early_stop {
            predictor = predictor.early_stop(margin, freq);
        }
        if let Some(offsets) = &self.offsets {
            predictor = predictor.offsets(offsets.as_slice()?);
        }
        Ok(predictor)
    }

    pub(crate) fn explainer<'a>(
        &'a self,
        booster: &'a Booster,
        signals: &Signals,
    ) -> PyResult<Explainer<'a>> {
        let settings = params::settings(&self.params)?;
        let mut explainer = configured!(booster.explainer(), settings, signals);
        if let Some(rounds) = self.rounds {
            explainer = explainer.rounds(rounds);
        }
        if let Some(offsets) = &self.offsets {
            explainer = explainer.offsets(offsets.as_slice()?);
        }
        Ok(explainer)
    }
}

#[pymethods]
impl PyBooster {
    // Files and bytes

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

    /// What `save` writes in Boskage's format.
    fn file_content<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(this.py(), &serialize(this, |booster| Ok(booster.file_content()))?))
    }

    /// Ctrl-C takes effect either before the file is touched or after it is complete.
    fn save(
        this: &Bound<'_, Self>,
        path: PathBuf,
        format: &str,
        metadata: Vec<(String, String)>,
        dialect: Option<&str>,
        table: Option<Vec<String>>,
    ) -> PyResult<()> {
        let (format, name) = (format.parse().or_raise()?, path.clone());
        let dialect = dialect.map(str::parse).transpose().or_raise()?;
        let content = serialize(this, move |booster| {
            let noted = (!metadata.is_empty())
                .then(|| booster.with_metadata_for(format, metadata))
                .transpose()?;
            let table =
                table.as_ref().map(|parts| Vec::from_iter(parts.iter().map(String::as_str)));
            match (dialect, table) {
                (None, None) => bindings::encode(noted.as_ref().unwrap_or(booster), &name, format),
                (dialect, table) => {
                    bindings::encode_sql(booster, format, dialect, table.as_deref())
                }
            }
        })?;
        this.py().detach(|| OutputFile::create(&path)?.finish_with(&content)).or_raise()
    }

    fn to_json(this: &Bound<'_, Self>) -> PyResult<String> {
        serialize(this, |booster| Ok(booster.to_json()))
    }

    fn tree_to_json(&self, tree: usize) -> PyResult<String> {
        self.0.tree_to_json(tree).or_raise()
    }

    fn header_to_json(&self) -> String {
        self.0.header_to_json()
    }

    // Prediction

    /// The finished array, or `None` if `row` must be converted to a table first.
    fn predict_row<'py>(
        &self,
        row: &Bound<'py, PyAny>,
        output: &Bound<'py, PyAny>,
    ) -> Option<Bound<'py, PyAny>> {
        self.1.predict(&self.0, row, parse_output(output.extract().ok()?).ok()?)
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        table: &PyTable,
        output: &str,
        options: Options<'py>,
    ) -> PyResult<(Floats<'py>, usize)> {
        let signals = Signals::default();
        let predictor = options.predictor(&self.0, output, &signals)?;
        Ok(values_and_width(py, signals.settle(py.detach(|| predictor.predict(&table.0)))?))
    }

    #[staticmethod]
    fn predict_mean<'py>(
        py: Python<'py>,
        boosters: Vec<Bound<'py, Self>>,
        table: &PyTable,
        output: &str,
        options: Options<'py>,
    ) -> PyResult<(Floats<'py>, usize)> {
        let signals = Signals::default();
        let predictors =
            boosters.iter().map(|booster| options.predictor(&booster.get().0, output, &signals));
        let predictors = predictors.collect::<PyResult<Vec<_>>>()?;
        let mean = py.detach(|| Predictor::predict_mean(&predictors, &table.0));
        Ok(values_and_width(py, signals.settle(mean)?))
    }

    /// Writes the predictions to `out`, which Python has checked to be writable.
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
        // SAFETY: the documentation requires the caller to leave `out` alone during the call.
        let mut out = unsafe { ForeignRoom::new(out.into_matrix()?) };
        signals.settle(py.detach(|| predictor.predict_into(&table.0, &mut out)))
    }

    fn hides_probabilities(&self) -> bool {
        self.0.hides_probabilities()
    }

    /// It works in place. NumPy's `exp` would give different results on different machines.
    fn margins_to_probabilities(&self, mut margins: PyReadwriteArray1<'_, f64>) -> PyResult<()> {
        self.0.margins_to_probabilities(margins.as_slice_mut()?);
        Ok(())
    }

    // Explanation, evaluation and refitting

    /// The SHAP values, and their shape.
    #[pyo3(signature = (table, options, *, interactions, derived, background))]
    fn explain<'py>(
        &self,
        py: Python<'py>,
        table: &PyTable,
        options: Options<'py>,
        interactions: bool,
        derived: bool,
        background: Option<&PyTable>,
    ) -> PyResult<(Floats<'py>, Vec<usize>)> {
        let signals = Signals::default();
        let mut explainer =
            options.explainer(&self.0, &signals)?.interactions(interactions).derived(derived);
        if let Some(background) = background {
            explainer = explainer.background(&background.0);
        }
        let explanations = signals.settle(py.detach(|| explainer.explain(&table.0)))?;
        let shape = explanations.shape().to_vec();
        Ok((explanations.into_values().into_pyarray(py), shape))
    }

    fn feature_values<'py>(&self, py: Python<'py>, table: &PyTable) -> PyResult<Vec<Floats<'py>>> {
        let columns = py.detach(|| self.0.feature_values(&table.0)).or_raise()?;
        Ok(columns.into_iter().map(|column| column.into_pyarray(py)).collect())
    }

    #[pyo3(signature = (kind, *, derived=false))]
    fn importance<'py>(&self, py: Python<'py>, kind: &str, derived: bool) -> PyResult<Floats<'py>> {
        let kind = match kind {
            "gain" => Importance::Gain,
            "cover" => Importance::Cover,
            "count" => Importance::Count,
            other => raise!(Parameter, "kind is {other:?}, but must be one of gain, cover, count"),
        };
        let totals =
            if derived { self.0.derived_importance(kind) } else { self.0.importance(kind) };
        Ok(totals.into_pyarray(py))
    }

    /// `params` has `metric` and `n_jobs`.
    fn evaluate(
        &self,
        data: &PyDataset,
        params: &Bound<'_, PyDict>,
    ) -> PyResult<Vec<(String, f64)>> {
        let (settings, signals) = (params::settings(params)?, Signals::default());
        let evaluator = configured!(self.0.evaluator(), settings, signals);
        let values = params.py().detach(|| evaluator.evaluate(&data.0, &settings.metric));
        let values = signals.settle(values)?;
        Ok(values.into_iter().map(|(metric, value)| (metric.to_string(), value)).collect())
    }

    /// `params` has `device` and `n_jobs`.
    fn refit(&self, data: &PyDataset, decay: f64, params: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (settings, signals) = (params::settings(params)?, Signals::default());
        let refitter = configured!(self.0.refitter().decay(decay), settings, signals);
        signals.settle(params.py().detach(|| refitter.refit(&data.0))).map(Self::from)
    }

    // Calibration and metadata

    fn with_residuals(&self, residuals: PyReadonlyArray1<'_, f64>) -> PyResult<Self> {
        Ok(self.0.with_residuals(residuals.as_slice()?).into())
    }

    fn predicts_intervals(&self) -> bool {
        self.0.predicts_intervals()
    }

    fn predicts_sets(&self) -> bool {
        self.0.predicts_sets()
    }

    fn metadata(&self) -> BTreeMap<String, String> {
        self.0.metadata().clone()
    }

    // Columns

    fn features(&self) -> usize {
        self.0.features()
    }

    fn feature_names(&self) -> Option<&[String]> {
        self.0.feature_names()
    }

    fn derived_feature_names(&self) -> Vec<String> {
        self.0.derived_feature_names()
    }

    fn needed_features(&self) -> &[usize] {
        self.0.needed_features()
    }

    fn monitored_features(&self) -> Vec<usize> {
        self.0.monitored_features()
    }

    fn categorical(&self) -> Vec<usize> {
        self.0.categorical_features()
    }

    fn knows_only_category_codes(&self) -> bool {
        self.0.knows_only_category_codes()
    }

    /// The pairs of a column's name and a word in `words` that is one of its categories.
    fn categories_among(&self, words: Vec<String>) -> Vec<(&str, String)> {
        let schema = self.0.schema();
        let mut found = Vec::new();
        for (name, kind) in schema.names().unwrap_or_default().iter().zip(schema.kinds()) {
            if let ColumnKind::Category(categories) = kind {
                let is_category = |word: &&String| categories.code(&word.as_str().into()).is_some();
                found
                    .extend(words.iter().filter(is_category).map(|word| (&name[..], word.clone())));
            }
        }
        found
    }

    /// A warning, if `table` has an unknown category that looks like a misspelling of a known one.
    fn near_miss(&self, table: &PyTable) -> Option<String> {
        self.0.schema().near_miss(&table.0, self.0.needed_features())
    }

    /// Fails unless these `names` include every column of training.
    fn check_names(&self, names: Vec<String>) -> PyResult<()> {
        self.0.schema().check_names(names).or_raise()
    }

    // Other properties

    fn rounds(&self) -> usize {
        self.0.rounds()
    }

    fn best_rounds(&self) -> usize {
        self.0.best_rounds()
    }

    fn outputs(&self) -> usize {
        self.0.outputs()
    }

    fn offsets_per_row(&self) -> usize {
        self.0.model().offsets_per_row()
    }

    fn params<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let pairs = self.0.params().map(|(name, value)| (name.into(), value.clone()));
        objects::to_python(py, &Value::Map(pairs.collect()))
    }

    fn classes<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.classes().map(|classes| objects::to_python(py, &classes.to_vec().into())).transpose()
    }

    /// The set, the metric and the values of each series.
    fn history(&self) -> Vec<(&str, &str, &[f64])> {
        let history = self.0.history().iter();
        history.map(|series| (series.set(), series.metric(), series.values())).collect()
    }

    fn suits(&self, estimator: &str) -> PyResult<bool> {
        Ok(self.0.suits(estimator.parse().or_raise()?))
    }
}

/// The flat values, and how many of them each row has.
pub(crate) fn values_and_width(py: Python<'_>, predictions: Predictions) -> (Floats<'_>, usize) {
    let width = predictions.width();
    (predictions.into_values().into_pyarray(py), width)
}

/// Calls `write` on the model in a way that Ctrl-C can interrupt.
pub(crate) fn serialize<T: Send + 'static>(
    booster: &Bound<'_, PyBooster>,
    write: impl FnOnce(&Booster) -> boskage::Result<T> + Send + 'static,
) -> PyResult<T> {
    /// Writing a node takes about as long as reading this many cells of a table.
    const CELLS_PER_NODE: usize = 32;
    let nodes: usize = booster.get().0.model().trees.iter().map(|tree| tree.nodes.len()).sum();
    let owned = booster.clone().unbind();
    abandonable(booster.py(), nodes * CELLS_PER_NODE, move || write(&owned.get().0))
}

fn parse_output(name: &str) -> PyResult<Output> {
    Ok(match name {
        "value" => Output::Value,
        "margin" => Output::Margin,
        "leaf" => Output::Leaf,
        other => raise!(Parameter, "output is {other:?}, but must be one of value, margin, leaf"),
    })
}
