//! Applies a link function on the device, which turns margins into predictions.

use boskage_math::trace::{Symbol, device_function};
use boskage_model::Link;
use boskage_runtime::Result;

use super::margins::{self, Margins};
use crate::driver::{Grid, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

shared_structs! {
    /// What softmax needs of a whole row: `prediction = exp(margin - max_margin) × reciprocal_sum`.
    struct Normalizer { max_margin: f64, reciprocal_sum: f64 }

    struct ApplyLink { margins: Margins, class_numbers: Ptr<f64>, out: Ptr<f64> }
}

/// Queues the writing of predictions to `out`, row after row. Only [`Link::BestClass`] reads
/// `class_numbers`, which has the number to report for each output.
pub(crate) fn apply(
    stream: &Stream,
    link: Link,
    margins: Margins,
    class_numbers: Ptr<f64>,
    out: Ptr<f64>,
) -> Result<()> {
    let grid = Grid::of_threads(margins.rows as usize);
    stream.launch(LinkKernel(link), grid, ApplyLink { margins, class_numbers, out })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct LinkKernel(pub Link);

impl Program for LinkKernel {
    fn write_source(self, source: &mut Source) {
        write_header(source, self.0);
        source.constant("IS_BEST_CLASS", self.0 == Link::BestClass);
        source.constant("IS_SORTED", self.0 == Link::Sorted);
        source.constant("IS_STACKED", self.0 == Link::Stacked);
        source.code(&device_function("double stacking_gap(double margin)", || {
            [("return", Link::stacking_gap(Symbol::read("margin")))]
        }));
        source.code(include_str!("link.cu"));
    }
}

/// Adds `link.cuh` for one link, and the header of [`margins`].
pub(crate) fn write_header(source: &mut Source, link: Link) {
    margins::write_header(source);
    declare_structs(source);
    source.constant("IS_NORMALIZED", link.is_normalized());
    source.code(&device_function("double link_term(double margin, double max_margin)", || {
        [("return", link.term(Symbol::read("margin"), Symbol::read("max_margin")))]
    }));
    source.constant("IS_MEAN", link.family().is_some());
    source.code(&device_function("double link_mean(double location, double log_spread)", || {
        let margins = ["location", "log_spread"].map(Symbol::read);
        [("return", link.family().map_or(margins[0], |family| family.mean(margins)))]
    }));
    source.code(include_str!("link.cuh"));
}

#[cfg(test)]
mod gpu {
    use super::*;
    use crate::driver::{Buffer, Gpu};

    #[test]
    #[ignore = "needs a GPU"]
    fn links_that_read_a_whole_row_give_the_bits_of_the_host() -> Result<()> {
        let stream = &Stream::new(&Gpu::open(boskage_train::GpuId::cuda(0))?)?;
        let row = [0.3, -1.7, 2.2];
        let (values, out) =
            (Buffer::from_slice(stream, &row)?, Buffer::new(stream.gpu(), row.len())?);
        for link in [Link::Softmax, Link::SigmoidShare, Link::Sorted, Link::Stacked] {
            apply(stream, link, Margins::new(values.ptr(), 1, row.len()), Ptr::NULL, out.ptr())?;
            let mut expected = row;
            link.apply(&mut expected);
            assert_eq!(stream.read(out.ptr(), row.len())?, expected, "{link:?}");
        }
        Ok(())
    }
}
