//! Predictions and SHAP values, held to their definitions on random models of every kind.

mod brute_force;
mod case;
mod explanations;
mod gpu;
mod predictions;
