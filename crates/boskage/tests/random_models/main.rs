//! Predictions and SHAP values, checked against their definitions on random models of every kind.

mod blends;
mod brute_force;
mod case;
mod derived_features;
mod explanations;
mod gpu;
mod predictions;
