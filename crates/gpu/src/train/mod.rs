//! The training back end: the histogram method on a GPU, like XGBoost's `hist` with `device="cuda"`.
//!
//! Bins, margins, gradients, row lists and histograms all stay on the device. In most fits the trees grow
//! there too, and the host only reads them once they are finished. On a cluster, on several GPUs and for
//! a few rare options, the trainer on the host decides what to grow, a batch of nodes at a time. Both
//! growers run the same code on rows and histograms.
//!
//! All sums are of integers. Atomic additions can therefore land in any order, and rows can lie in any
//! order within a node, without changing a bit of the model.
//!
//! A tree learns from the *selected* rows. The others, which were sampled out or have weight 0, are
//! *idle*: their margins stay current, but they enter no histogram.
//!
//! Start at [`GpuBackend`]. A round goes through these modules in turn:
//!
//! | Module | Step |
//! |---|---|
//! | `bin_matrix`, `capacity` | Once: bins the table, and sizes the batches |
//! | `sampling` | Selects the rows |
//! | `precomputed`, `gradients` | Computes their gradients and hessians, and rounds them to integers |
//! | `histograms` | Builds histograms |
//! | `split_search` | Subtracts histograms, and finds the best splits |
//! | `row_partition` | Sends each node's rows to its children, and adds leaf values to their margins |
//! | `grower` | Drives those three on the device, and then finishes the leaves |
//! | `residuals`, `linear_leaves` | Sums what quantile leaves and linear leaves are fitted to |
//! | `tables`, `metrics` | Adds trees to the other tables' margins, and computes the metrics |
//!
//! `sort` and `sums` hold the building blocks of the losses and metrics that compare rows.

mod backend;
mod bin_matrix;
mod capacity;
mod formula;
mod gradients;
mod grower;
mod histograms;
mod leaf_rows;
mod linear_leaves;
mod metrics;
mod precomputed;
mod residuals;
mod row_partition;
mod row_span;
mod sampling;
mod selection;
mod sort;
mod split_search;
mod sums;
mod tables;
mod targets;

pub use self::backend::GpuBackend;
pub use self::capacity::Tuning;
pub use self::precomputed::custom::search_intercepts;

#[cfg(test)]
mod tests {
    use boskage_model::Link;
    use boskage_train::objective::ranking::pair::LambdaWeight;
    use boskage_train::split::gain::GainFormula;
    use boskage_train::{Loss, Term};

    use super::*;
    use crate::driver::assert_compiles;

    #[test]
    #[ignore = "needs NVRTC, but no GPU"]
    fn every_kernel_compiles() {
        assert_compiles(bin_matrix::BinningKernels);
        assert_compiles(sampling::SamplingKernels);
        assert_compiles(histograms::HistogramKernels);
        assert_compiles(row_partition::PartitionKernels);
        assert_compiles(residuals::ResidualKernels);
        assert_compiles(linear_leaves::LinearLeafKernels);
        for formula in [GainFormula::L2Only, GainFormula::General] {
            for has_vector_leaves in [false, true] {
                assert_compiles(split_search::SearchKernels { formula, has_vector_leaves });
            }
        }
        assert_compiles(grower::LeafKernels);
        for (formula, has_categories) in
            [(GainFormula::L2Only, false), (GainFormula::General, true)]
        {
            assert_compiles(grower::GrowerKernel { formula, has_categories });
        }
        for weight in [LambdaWeight::Ndcg, LambdaWeight::Map, LambdaWeight::Uniform] {
            assert_compiles(precomputed::lambdamart::LambdaMartKernels(weight));
        }
        for loss in Loss::all() {
            assert_compiles(gradients::GradientKernels(loss));
        }
        for &term in Term::ALL {
            assert_compiles(metrics::terms::TermKernel(term, Link::Softmax));
        }
        assert_compiles(metrics::concordance::ConcordanceKernel);
        assert_compiles(metrics::curves::CurveKernels);
        assert_compiles(metrics::custom::CustomMetricKernel);
        assert_compiles(metrics::queries::QueryKernels);
        assert_compiles(precomputed::cox::CoxKernels);
        assert_compiles(precomputed::custom::CustomLossKernels);
        assert_compiles(precomputed::xendcg::XeNdcgKernel);
        assert_compiles(sort::merge_sort::SortKernels);
        assert_compiles(sort::ordered_pairs::PairKernels);
        assert_compiles(sums::prefix::Prefix::Maxima);
        assert_compiles(sums::prefix::Prefix::Sums);
        assert_compiles(sums::running::RunningSumKernels);
    }
}
