//! What a model's outputs mean, and what they are called.

use boskage_model::Link;

use crate::{Booster, Level, Value};

/// What [`Booster::predict`] returns for each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PredictionKind {
    /// A number for each output, which stands for no class.
    Numbers,
    /// The probability of each class or, for two classes, of the second.
    Probabilities,
    /// The margins of a classifier.
    Margins,
    /// One class.
    Class,
}

#[doc(hidden)]
impl Booster {
    /// The number of margins for each row.
    pub fn outputs(&self) -> usize {
        self.model.outputs()
    }

    /// The number of label columns, which intervals are given for.
    pub fn targets(&self) -> usize {
        self.model.targets()
    }

    pub fn prediction_kind(&self) -> PredictionKind {
        match (&self.model.classes, self.model.link) {
            (None, _) | (_, Link::Softplus) => PredictionKind::Numbers,
            (_, Link::Identity) => PredictionKind::Margins,
            (_, Link::BestClass | Link::Step) => PredictionKind::Class,
            _ => PredictionKind::Probabilities,
        }
    }

    /// Whether the model predicts log-odds or the most likely class, although its margins stand for
    /// probabilities. [`margins_to_probabilities`](Self::margins_to_probabilities) recovers those.
    pub fn hides_probabilities(&self) -> bool {
        matches!(self.model.link, Link::Identity | Link::BestClass)
    }

    /// Turns a classifier's `margins` into probabilities in place.
    pub fn margins_to_probabilities(&self, margins: &mut [f64]) {
        let link = match self.model.link {
            Link::Identity => Link::Sigmoid,
            Link::BestClass => Link::Softmax,
            link => link,
        };
        margins.chunks_exact_mut(self.outputs()).for_each(|row| link.apply::<f64>(row));
    }

    /// The classes as text. Empty unless the model is a classifier.
    pub fn class_names(&self) -> Vec<String> {
        let name = |class: &Level| class.as_text().map_or_else(|| class.to_string(), str::to_owned);
        self.classes().unwrap_or_default().iter().map(name).collect()
    }

    /// For a model with several outputs: the class, target or quantile of each, or else its position.
    pub fn output_names(&self) -> Vec<String> {
        let model = &self.model;
        match model.param("quantile_alpha") {
            _ if model.link.family().is_some() => vec!["location".into(), "spread".into()],
            _ if model.classes.is_some() => self.class_names(),
            _ if !model.target_names.is_empty() => model.target_names.clone(),
            Some(Value::List(alphas)) if alphas.len() == model.outputs() => {
                alphas.iter().map(Value::to_string).collect()
            }
            _ => (0..model.outputs()).map(|output| output.to_string()).collect(),
        }
    }

    /// The column names for predictions of the kind [`PredictionKind::Numbers`].
    pub fn prediction_names(&self) -> Vec<String> {
        let has_several = self.outputs() > 1;
        self.column_names(match (self.objective(), self.model.link) {
            // The link reduces all outputs to one number.
            (_, Link::BestClass | Link::Mean(_)) => return vec!["prediction".into()],
            (Some(objective @ ("quantile" | "expectile")), _) if has_several => objective,
            (Some("cox"), _) => "hazard_ratio",
            (_, Link::Sigmoid) if has_several => "probability",
            _ => "prediction",
        })
    }

    /// A name for each number that [`predict`](Self::predict) gives.
    pub(crate) fn value_names(&self) -> Vec<String> {
        match self.prediction_kind() {
            PredictionKind::Probabilities if self.outputs() > 1 => self.column_names("probability"),
            PredictionKind::Margins => self.column_names("margin"),
            _ => self.prediction_names(),
        }
    }

    /// A column name for each output: `stem` for one output, and `stem_NAME` for each of several.
    pub fn column_names(&self, stem: &str) -> Vec<String> {
        if self.outputs() == 1 {
            return vec![stem.to_owned()];
        }
        self.output_names().iter().map(|output| format!("{stem}_{output}")).collect()
    }
}
