//! SHAP values, held to their definition on random models of every kind.

mod brute_force;
mod case;
mod cpu;
mod gpu;
