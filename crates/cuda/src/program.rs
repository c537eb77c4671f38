//! The CUDA source of each group of kernels: constants, shared structs, the formulas that the CPU
//! runs, and then the loops that are written by hand.

use boskage_math::ExactSum;
use boskage_math::trace::{Symbol, device_function};
use boskage_model::{FlatNode, Link};
use boskage_train::fixed_point::{Derivatives, Weight};
use boskage_train::gain::{Form, Gain};
use boskage_train::{Loss, Metric, MetricInput};

use crate::backend::{cells, row_sets, scores, search};
use crate::driver::Grid;
use crate::{foreign, prediction, resident};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Program {
    /// Binning, row sets and histograms: the same for every fit.
    Rows,
    Search(Form),
    /// Derivatives and metrics. A loss's constants are arguments.
    Loss(Loss<()>),
    /// Walking trees, and all else that reads raw values.
    Walk,
    Link(Link),
    Explain,
}

impl Program {
    pub(crate) fn source(self) -> String {
        let parts: Vec<String> = match self {
            Self::Rows => vec![
                weight(),
                include_str!("kernels/values.cuh").into(),
                include_str!("kernels/selection.cuh").into(),
                include_str!("kernels/binning.cu").into(),
                include_str!("kernels/row_sets.cu").into(),
                include_str!("kernels/histogram.cu").into(),
            ],
            Self::Search(form) => vec![split_score(form), include_str!("kernels/search.cu").into()],
            Self::Loss(loss) => vec![
                weight(),
                link_term(loss.link()),
                derivatives(loss),
                metric_terms(),
                include_str!("kernels/selection.cuh").into(),
                include_str!("kernels/link.cuh").into(),
                include_str!("kernels/gradients.cu").into(),
                include_str!("kernels/metrics.cu").into(),
            ],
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
        constant("DTYPE_SPARSE", resident::SPARSE),
        constant("IN_BYTES", cells::Store::Bytes as u32),
        constant("IN_WORDS", cells::Store::Words as u32),
        constant("IN_LISTS", cells::Store::Lists as u32),
        constant("ROWS_PER_THREAD", row_sets::ROWS_PER_THREAD),
        constant("HISTOGRAM_THREADS", search::HISTOGRAM_THREADS),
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
        prediction::declarations(),
        cells::declarations(),
        row_sets::declarations(),
        scores::declarations(),
        search::declarations(),
    ]
    .concat()
}

/// Stands for each element of the array `name` in turn.
fn elements<T>(name: &'static str) -> impl FnMut(T) -> Symbol {
    let mut index = 0..;
    move |_| Symbol::read(&format!("{name}[{}]", index.next().unwrap_or_default()))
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
    let signature = "void derive(double label, double output, double input, double copies, double unit, \
                     const double* constants, const double* factors, double* out)";
    let function = device_function(signature, || {
        let [label, output, input, multiplicity, unit] =
            ["label", "output", "input", "copies", "unit"].map(Symbol::read);
        let raw = loss.map(elements("constants")).derivatives(label, output, input);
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

fn metric_terms() -> String {
    let (mut functions, mut cases) = (String::new(), String::new());
    for metric in Metric::all() {
        functions += &device_function(
            &format!("double term_{metric:?}(double label, double input)"),
            || [("return", metric.term(Symbol::read("label"), Symbol::read("input")))],
        );
        let input = match metric.input() {
            MetricInput::Prediction => "prediction",
            MetricInput::BestClass => "best_class",
        };
        cases += &format!(
            "    if (metric == {}) return term_{metric:?}(label, {input});\n",
            metric as u32
        );
    }
    let signature =
        "double metric_term(u32 metric, double label, double prediction, double best_class)";
    format!("{functions}__device__ {signature} {{\n{cases}    return 0;\n}}\n")
}

fn split_score(form: Form) -> String {
    let signature = "double split_score(const Gain& gain, Sums left, Sums right, double direction)";
    device_function(signature, || {
        let [lambda, alpha, min_hessian, lower, upper] =
            ["lambda", "alpha", "min_hessian", "lower", "upper"]
                .map(|field| Symbol::read(&format!("gain.{field}")));
        let [left, right] = ["left", "right"].map(|side| {
            (Symbol::read(&format!("{side}.gradient")), Symbol::read(&format!("{side}.hessian")))
        });
        let gain = Gain { lambda, alpha, min_hessian, lower, upper };
        [("return", gain.split_score(form, left, right, Symbol::read("direction")))]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC, but no GPU"]
    fn every_kernel_compiles() {
        let losses = [
            Loss::SquaredError,
            Loss::Logistic { positive_weight: () },
            Loss::Softmax { hessian_factor: () },
            Loss::OneVsAll,
        ];
        let links = losses.map(Loss::link).into_iter().chain([Link::BestClass]);
        let programs = [
            Program::Rows,
            Program::Walk,
            Program::Explain,
            Program::Search(Form::Plain),
            Program::Search(Form::General),
        ];
        for program in
            programs.into_iter().chain(losses.map(Program::Loss)).chain(links.map(Program::Link))
        {
            // The oldest GPU that CUDA 13 knows, and the one that benchmarks run on.
            for capability in [75, 90] {
                let image = crate::nvrtc::compile(&program.source(), capability);
                assert!(!image.unwrap_or_else(|error| panic!("{program:?}: {error}")).is_empty());
            }
        }
    }
}
