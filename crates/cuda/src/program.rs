//! The CUDA source of each group of kernels: constants, shared structs, the formulas that the CPU
//! runs, and then the loops that are written by hand.

use boskage_math::ExactSum;
use boskage_math::trace::{Symbol, device_function};
use boskage_model::{FlatNode, Link};
use boskage_train::backend::{moments, sampling};
use boskage_train::fixed_point::{Derivatives, Weight};
use boskage_train::objective::ranking::pair::LambdaWeight;
use boskage_train::sort::quantiles;
use boskage_train::split::gain::{GainFormula, GainParams};
use boskage_train::{Loss, Term, TermInput, binning};

use crate::backend::{
    bin_matrix, gradients, histograms, linear_leaves, metrics, ranking, residuals, row_partition,
    search, selection, targets,
};
use crate::driver::Grid;
use crate::repr::shared_structs;
use crate::{foreign, forest, prediction, resident};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Program {
    /// Binning, row sets and histograms: the same for every fit.
    Rows,
    Sampling,
    Search(GainFormula, Leaves),
    /// What sets the values of leaves from their rows.
    Leaves,
    Loss(Loss<()>),
    Ranking(LambdaWeight),
    Metric(Term<()>),
    /// Walking trees, and all else that reads raw values.
    Walk,
    Link(Link),
    Explain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Leaves {
    Scalar,
    Vector,
}

shared_structs! {
    /// Those of a loss or a term, which are arguments so that one program serves all their values.
    struct Constants { first: f64, second: f64 }
}

impl Constants {
    /// `list` notes each in turn.
    pub(crate) fn of(list: impl FnOnce(&mut dyn FnMut(f64))) -> Self {
        let (mut values, mut count) = ([0.0; 2], 0);
        list(&mut |value| (values[count], count) = (value, count + 1));
        Self { first: values[0], second: values[1] }
    }

    /// Stands for each of a parameter `constants` in turn.
    fn symbols() -> impl FnMut(()) -> Symbol {
        let mut names = ["constants.first", "constants.second"].into_iter();
        move |()| Symbol::read(names.next().expect("no formula has more than two constants"))
    }
}

impl Program {
    pub(crate) fn source(self) -> String {
        let parts: Vec<String> = match self {
            Self::Rows => vec![
                weight(),
                include_str!("kernels/values.cuh").into(),
                include_str!("kernels/selection.cuh").into(),
                include_str!("kernels/rows.cuh").into(),
                include_str!("kernels/binning.cu").into(),
                include_str!("kernels/row_partition.cu").into(),
                include_str!("kernels/histogram.cu").into(),
            ],
            Self::Sampling => vec![
                include_str!("kernels/selection.cuh").into(),
                include_str!("kernels/rows.cuh").into(),
                include_str!("kernels/sampling.cu").into(),
            ],
            Self::Search(form, leaves) => vec![
                constant("IS_VECTOR", leaves == Leaves::Vector),
                split_score(form),
                include_str!("kernels/selection.cuh").into(),
                include_str!("kernels/scan.cuh").into(),
                include_str!("kernels/thresholds.cu").into(),
                include_str!("kernels/categories.cu").into(),
                include_str!("kernels/best.cu").into(),
            ],
            Self::Leaves => vec![
                surrogate_derivatives(),
                include_str!("kernels/rows.cuh").into(),
                include_str!("kernels/values.cuh").into(),
                include_str!("kernels/residuals.cu").into(),
                include_str!("kernels/linear_leaves.cu").into(),
            ],
            Self::Loss(loss) => vec![
                weight(),
                link_term(Link::Softmax),
                derivatives(loss),
                include_str!("kernels/selection.cuh").into(),
                include_str!("kernels/link.cuh").into(),
                include_str!("kernels/gradients.cu").into(),
            ],
            Self::Ranking(lambda_weight) => vec![
                ranking::declarations(),
                ranking::formulas(lambda_weight),
                include_str!("kernels/ranking.cu").into(),
            ],
            Self::Metric(term) => {
                vec![weight(), metric_term(term), include_str!("kernels/metrics.cu").into()]
            }
            Self::Walk => vec![
                include_str!("kernels/values.cuh").into(),
                include_str!("kernels/walk.cu").into(),
            ],
            Self::Link(link) => vec![
                link_term(link),
                include_str!("kernels/link.cuh").into(),
                include_str!("kernels/answer.cu").into(),
            ],
            Self::Explain => vec![crate::explanation::source()],
        };
        [shared(), parts.join("\n")].concat()
    }
}

pub(crate) fn constant(name: &str, value: impl std::fmt::Display) -> String {
    format!("constexpr auto {name} = {value};\n")
}

fn shared() -> String {
    let dtypes = resident::DTYPES.map(|dtype| constant(&format!("DTYPE_{dtype:?}"), dtype as u32));
    [
        constant("THREADS", Grid::THREADS),
        constant("TILE_ROWS", prediction::TILE_ROWS),
        constant("DTYPE_SPARSE", resident::SPARSE),
        constant("IN_BYTES", bin_matrix::Store::Bytes as u32),
        constant("IN_WORDS", bin_matrix::Store::Words as u32),
        constant("BYTE_BINS", binning::BYTE_BINS),
        constant("ROWS_PER_THREAD", row_partition::ROWS_PER_THREAD),
        constant("HISTOGRAM_THREADS", histograms::HISTOGRAM_THREADS),
        constant("RESIDUAL_ROWS_PER_BLOCK", residuals::ROWS_PER_BLOCK),
        constant("LINEAR_ROWS_PER_BLOCK", linear_leaves::ROWS_PER_BLOCK),
        constant("MAX_LINEAR_FEATURES", moments::MAX_LINEAR_FEATURES),
        constant("DIGITS", quantiles::DIGITS),
        constant("MAGNITUDE_BUCKETS", sampling::MAGNITUDE_BUCKETS),
        constant("MISSING_GOES_RIGHT", FlatNode::MISSING_GOES_RIGHT),
        constant("CATEGORY_BITS", FlatNode::CATEGORY_BITS),
        constant("CATEGORY_LIST", FlatNode::CATEGORY_LIST),
        constant("FLAG_BITS", FlatNode::FLAG_BITS),
        constant("SUM_WORDS", ExactSum::WORDS),
        constant("SUM_FIRST_BIT", ExactSum::FIRST_BIT),
        dtypes.concat(),
        include_str!("kernels/prelude.cuh").into(),
        resident::declarations(),
        foreign::declarations(),
        forest::declarations(),
        bin_matrix::declarations(),
        declarations(),
        targets::declarations(),
        selection::declarations(),
        gradients::declarations(),
        row_partition::declarations(),
        histograms::declarations(),
        search::declarations(),
        residuals::declarations(),
        linear_leaves::declarations(),
        metrics::declarations(),
    ]
    .concat()
}

fn weight() -> String {
    device_function("void split_weight(double weight, double& copies, double& unit)", || {
        let weight = Weight::of(Symbol::read("weight"));
        [("copies =", weight.multiplicity), ("unit =", weight.unit)]
    })
}

fn link_term(link: Link) -> String {
    let term = device_function("double link_term(double margin, double peak)", || {
        [("return", link.term(Symbol::read("margin"), Symbol::read("peak")))]
    });
    [
        constant("IS_NORMALIZED", link.is_normalized()),
        constant("IS_BEST_CLASS", link == Link::BestClass),
        constant("IS_SORTED", link == Link::Sorted),
        term,
    ]
    .concat()
}

/// `out` gets the weight and exponent of the gradient's size, the same for the hessian, and then
/// the two rounded.
fn derivatives(loss: Loss<()>) -> String {
    let signature = "void derive(double label, double second, double input, double copies, double unit, \
                     Constants constants, const double* factors, double* out)";
    let function = device_function(signature, || {
        let [label, second, input, multiplicity, unit] =
            ["label", "second", "input", "copies", "unit"].map(Symbol::read);
        let raw = loss.map(Constants::symbols()).derivatives([label, second], input);
        let row = Derivatives::new(raw, Weight { multiplicity, unit });
        let (gradient_size, hessian_size) =
            (row.magnitude(row.gradient), row.magnitude(row.hessian));
        let (gradient, hessian) =
            row.rounded((Symbol::read("factors[0]"), Symbol::read("factors[1]")));
        [
            ("out[0] =", gradient_size.0),
            ("out[1] =", gradient_size.1),
            ("out[2] =", hessian_size.0),
            ("out[3] =", hessian_size.1),
            ("out[4] =", gradient),
            ("out[5] =", hessian),
        ]
    });
    constant("READS_PREDICTIONS", loss.reads_predictions()) + &function
}

fn surrogate_derivatives() -> String {
    let signature = "void surrogate_derivatives(QuantileSurrogate surrogate, double label, double margin, double& gradient, double& hessian)";
    device_function(signature, || {
        let [quantile, alpha, min_error, label, margin, weight] = [
            "surrogate.quantile",
            "surrogate.alpha",
            "surrogate.min_error",
            "label",
            "margin",
            "hessian",
        ]
        .map(Symbol::read);
        let (gradient, hessian) = moments::QuantileSurrogate { quantile, alpha, min_error }
            .derivatives(label, margin, weight);
        [("gradient =", gradient), ("hessian =", hessian)]
    })
}

fn metric_term(term: Term<()>) -> String {
    let signature =
        "double metric_term(double label, double second, double input, Constants constants)";
    let function = device_function(signature, || {
        let [label, second, input] = ["label", "second", "input"].map(Symbol::read);
        [("return", term.map(Constants::symbols()).value([label, second], input))]
    });
    let inputs =
        [TermInput::Prediction, TermInput::Margin, TermInput::TrueClass, TermInput::TrueClassRank];
    inputs.map(|input| constant(&format!("READS_{input:?}"), input == term.input())).concat()
        + &function
}

fn split_score(form: GainFormula) -> String {
    let signature = "double split_score(const GainParams& gain, GradientPair left, GradientPair right, double direction)";
    device_function(signature, || {
        let [lambda, alpha, min_hessian, lower, upper, node_value, smoothing] =
            ["lambda", "alpha", "min_hessian", "lower", "upper", "node_value", "smoothing"]
                .map(|field| Symbol::read(&format!("gain.{field}")));
        let [left, right] = ["left", "right"].map(|side| {
            (Symbol::read(&format!("{side}.gradient")), Symbol::read(&format!("{side}.hessian")))
        });
        let gain = GainParams { lambda, alpha, min_hessian, lower, upper, node_value, smoothing };
        [("return", gain.split_score(form, left, right, Symbol::read("direction")))]
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nvrtc::{Compiler, Target};

    #[test]
    #[ignore = "needs NVRTC, but no GPU"]
    fn every_kernel_compiles() {
        let searches = [GainFormula::L2Only, GainFormula::General].map(|form| {
            [Leaves::Scalar, Leaves::Vector].map(|leaves| Program::Search(form, leaves))
        });
        let links =
            [Link::Softmax, Link::BestClass, Link::Sorted, Link::Softplus].map(Program::Link);
        let others =
            [Program::Rows, Program::Sampling, Program::Leaves, Program::Walk, Program::Explain];
        let rankings =
            [LambdaWeight::Ndcg, LambdaWeight::Map, LambdaWeight::Uniform].map(Program::Ranking);
        let losses = Loss::all().into_iter().map(Program::Loss);
        let terms = Term::ALL.iter().copied().map(Program::Metric);
        // The oldest GPU that CUDA 13 knows, and the one that benchmarks run on.
        for (program, capability) in [&others[..], &links, &rankings, searches.as_flattened()]
            .concat()
            .into_iter()
            .flat_map(|program| [(program, 75), (program, 90)])
            .chain(losses.chain(terms).map(|program| (program, 75)))
        {
            let compiler = Compiler::find(Target { capability, driver: i32::MAX }).unwrap();
            let image = compiler.compile(&program.source());
            assert!(!image.unwrap_or_else(|error| panic!("{program:?}: {error}")).is_empty());
        }
    }
}
