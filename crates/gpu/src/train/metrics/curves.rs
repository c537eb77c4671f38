//! The metrics of [curves](boskage_train::metric::curve): the areas under them, and AMS.
//!
//! Each curve's rows are a segment, which is sorted by score. Prefix sums of the positive and the negative
//! weights then give the last row of each step the weights above that step and in it. Short curves, such
//! as those of many classes, are taken in batches.

use boskage_math::trace::{Symbol, device_function};
use boskage_runtime::Result;
use boskage_train::metric::ams::Ams;
use boskage_train::metric::auc::{Area, Auc, Averaging, Interpolation};
use boskage_train::metric::curve::{ByClass, Contrast, Curve};

use super::ScoredSet;
use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, impl_repr, shared_structs};
use crate::source::{Source, struct_symbols};
use crate::train::formula::write_split_weight;
use crate::train::sort::merge_sort::{Order, Sorter};
use crate::train::sort::segments::{self, SegmentTable, Segments};
use crate::train::sums::exact::{self, WIDE_WORDS};
use crate::train::sums::prefix::{Prefix, Scanner};
use crate::train::sums::running::{RunningSums, Series};
use crate::train::targets::DeviceTargets;

/// Curves share a batch up to this many rows in all, which is enough to fill the GPU.
const BATCH_ROWS: usize = 1 << 18;
const BATCH_CURVES: usize = 1 << 12;

impl_repr! { ByClass<f64> { positive, negative } }

shared_structs! {
    /// A [`Curve`]. Its rows are `first_rows[..first_len]`, and then those from `second_rows` on.
    struct CurveData {
        first_rows: Ptr<u32>,
        second_rows: Ptr<u32>,
        labels: Ptr<f64>,
        /// What quantizes each class's weights.
        factors: ByClass<f64>,
        negative_factor: f64,
        first_len: u32,
        output: u32,
        /// The output whose score is subtracted. It is `output` if there is none.
        rival: u32,
        /// Whether the labels are classes, of which `output` is the positive one.
        has_classes: u32,
    }

    /// A curve for each segment.
    struct Curves { curves: Ptr<CurveData>, segments: Segments }

    /// A row's score for an output is `scores[row × row_stride + output × output_stride]`.
    struct FindCurveKeys {
        batch: Curves,
        scores: Ptr<f64>,
        row_stride: u64,
        output_stride: u64,
        keys: Ptr<u64>,
        first_nan: Ptr<i64>,
    }

    /// The rows in order of score. `positive` and `negative` are their quantized weights, and later the
    /// prefix sums of those over the whole batch.
    struct SortedCurves { batch: Curves, order: Order, positive: Ptr<u64>, negative: Ptr<u64> }

    /// `weights` is null if all are 1.
    struct WeighRows { sorted: SortedCurves, weights: Ptr<f64> }

    /// A layer for each curve, which sums twice the weight of the pairs in order.
    struct SumOrderedPairs { sorted: SortedCurves, sums: Ptr<i64> }

    /// Writes a step's area at its last position, and 0 at the others.
    struct FindStepAreas { sorted: SortedCurves, is_proportional: u32, areas: Ptr<f64> }

    /// Likewise for the weights that are selected of a step, if the threshold selects `top_rows`.
    struct SelectSteps { sorted: SortedCurves, top_rows: f64, signals: Ptr<f64>, backgrounds: Ptr<f64> }

    /// `best` gets the bits of the highest squared significance.
    struct FindBestSignificance { signals: Ptr<f64>, backgrounds: Ptr<f64>, len: u64, best: Ptr<i64> }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CurveKernels;

impl Program for CurveKernels {
    fn write_source(self, source: &mut Source) {
        let by_class = |name: &str| struct_symbols!(name, ByClass { positive, negative });
        segments::write_header(source);
        exact::write_header(source);
        write_split_weight(source);
        declare_structs(source);
        for (name, interpolation) in
            [("proportional", Interpolation::Proportional), ("step_end", Interpolation::StepEnd)]
        {
            source.code(&device_function(
                &format!("double {name}_area(ByClass above, ByClass step)"),
                || [("return", interpolation.step_area(by_class("above"), by_class("step")))],
            ));
        }
        source.code(&device_function("double squared_significance(ByClass selected)", || {
            [("return", Ams::squared::<Symbol>(by_class("selected")))]
        }));
        source.code(include_str!("curves.cu"));
    }
}

/// Some consecutive curves.
struct Batch {
    table: SegmentTable,
    /// The start of each curve, and the end of the last.
    starts: Vec<u32>,
    curves: Ptr<CurveData>,
}

/// What both kinds of metric do alike: sorting the curves, and summing their weights.
struct CurveTracer {
    batches: Vec<Batch>,
    /// Whether the scores are the predictions, and not the margins.
    reads_predictions: bool,
    negative: Buffer<u64>,
    scanner: Scanner,
    _curves: (Buffer<CurveData>, Buffer<u32>),
}

impl CurveTracer {
    fn new(
        stream: &Stream,
        curves: &[Curve],
        rows: &[u32],
        reads_predictions: bool,
        targets: &DeviceTargets,
    ) -> Result<Self> {
        let rows = Buffer::from_slice(stream, rows)?;
        let describe = |curve: &Curve| {
            let ([first, second], output) = (&curve.spans, curve.contrast.output());
            let ByClass { positive, negative } = curve.weight_scales;
            CurveData {
                first_rows: rows.ptr().plus(first.start),
                second_rows: rows.ptr().plus(second.start),
                labels: targets.labels_of(output).first,
                factors: ByClass { positive: positive.factor, negative: negative.factor },
                negative_factor: curve.negative_factor(),
                first_len: first.len() as u32,
                output: output as u32,
                rival: if let Contrast::Classes(classes) = curve.contrast {
                    classes.negative
                } else {
                    output
                } as u32,
                has_classes: u32::from(!matches!(curve.contrast, Contrast::Output(_))),
            }
        };
        let on_device = Buffer::from_slice(stream, &Vec::from_iter(curves.iter().map(describe)))?;

        let (mut batches, mut next_curves) = (Vec::new(), on_device.ptr());
        let mut lengths = curves.iter().map(Curve::rows).peekable();
        while let Some(mut end) = lengths.next() {
            let mut starts = vec![0, end as u32];
            while let Some(len) =
                lengths.next_if(|len| end + len <= BATCH_ROWS && starts.len() <= BATCH_CURVES)
            {
                end += len;
                starts.push(end as u32);
            }
            let (table, curves) =
                (SegmentTable::new(stream, &starts)?, next_curves.take(starts.len() - 1));
            batches.push(Batch { table, starts, curves });
        }
        Ok(Self {
            negative: Buffer::new(stream.gpu(), max_positions(&batches))?,
            batches,
            reads_predictions,
            scanner: Scanner::new(stream.gpu())?,
            _curves: (on_device, rows),
        })
    }

    fn trace(
        &self,
        stream: &Stream,
        batch: &Batch,
        set: ScoredSet,
        sorter: &Sorter,
    ) -> Result<SortedCurves> {
        let ScoredSet { margins, weights, first_nan, .. } = set;
        let (scores, row_stride, output_stride) = match self.reads_predictions {
            true => (set.predictions, margins.outputs.into(), 1),
            false => (margins.values, 1, margins.rows),
        };
        let (table, batch) =
            (&batch.table, Curves { curves: batch.curves, segments: batch.table.segments });
        let find = FindCurveKeys {
            batch,
            scores,
            row_stride,
            output_stride,
            keys: sorter.keys(),
            first_nan,
        };
        stream.launch(CurveKernels, table.grid(), find)?;
        let by_score = sorter.sort(stream, table)?;
        let sorted = SortedCurves {
            batch,
            order: by_score.order,
            positive: by_score.spare,
            negative: self.negative.ptr(),
        };
        stream.launch(CurveKernels, table.grid(), WeighRows { sorted, weights })?;
        self.scanner.scan(
            stream,
            Prefix::Sums,
            &[sorted.positive, sorted.negative],
            table.positions(),
        )?;
        Ok(sorted)
    }
}

fn max_positions(batches: &[Batch]) -> usize {
    batches.iter().map(|batch| batch.table.positions()).max().unwrap_or(0)
}

pub(super) struct DeviceAuc {
    area: Area,
    tracer: CurveTracer,
    /// For a precision-recall curve: the steps' areas, and their sums for each batch.
    step_areas: Buffer<f64>,
    area_sums: Vec<RunningSums>,
}

impl DeviceAuc {
    pub(super) fn new(stream: &Stream, auc: &Auc, targets: &DeviceTargets) -> Result<Self> {
        let tracer = CurveTracer::new(
            stream,
            &auc.curves,
            &auc.rows,
            auc.averaging == Averaging::OneVsRest,
            targets,
        )?;
        let summed_batches = if auc.area == Area::Roc { &[][..] } else { &tracer.batches };
        let step_areas = Buffer::new(stream.gpu(), max_positions(summed_batches))?;
        let area_sums = summed_batches.iter().map(|batch| {
            let series = |ends: &[u32]| {
                Series::forward(
                    step_areas.ptr().plus(ends[0] as usize),
                    Ptr::NULL,
                    (ends[1] - ends[0]) as usize,
                )
            };
            RunningSums::new(stream, &Vec::from_iter(batch.starts.windows(2).map(series)))
        });
        Ok(Self {
            area: auc.area,
            area_sums: area_sums.collect::<Result<_>>()?,
            tracer,
            step_areas,
        })
    }

    pub(super) fn sorted_len(&self) -> usize {
        max_positions(&self.tracer.batches)
    }

    pub(super) fn words(auc: &Auc) -> usize {
        auc.curves.len() * if auc.area == Area::Roc { WIDE_WORDS } else { 1 }
    }

    pub(super) fn queue(
        &self,
        stream: &Stream,
        set: ScoredSet,
        sorter: &Sorter,
        mut words: Ptr<i64>,
    ) -> Result<()> {
        for (index, batch) in self.tracer.batches.iter().enumerate() {
            let (sorted, curves) =
                (self.tracer.trace(stream, batch, set, sorter)?, batch.starts.len() - 1);
            match self.area {
                Area::Roc => {
                    let sum = SumOrderedPairs { sorted, sums: words.take(curves * WIDE_WORDS) };
                    stream.launch(
                        CurveKernels,
                        exact::grid(stream, batch.table.longest, curves),
                        sum,
                    )?;
                }
                Area::PrecisionRecall(interpolation) => {
                    let is_proportional = u32::from(interpolation == Interpolation::Proportional);
                    let find =
                        FindStepAreas { sorted, is_proportional, areas: self.step_areas.ptr() };
                    stream.launch(CurveKernels, batch.table.grid(), find)?;
                    self.area_sums[index].find_totals(stream, words.take(curves).cast())?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn read(auc: &Auc, words: &[i64]) -> f64 {
        let area = |(curve, words): (&Curve, &[i64])| match auc.area {
            Area::Roc => curve.roc_area(exact::read_wide_sum(words)),
            Area::PrecisionRecall(_) => {
                curve.precision_recall_area(f64::from_bits(words[0] as u64))
            }
        };
        auc.average(&Vec::from_iter(
            auc.curves.iter().zip(words.chunks(words.len() / auc.curves.len())).map(area),
        ))
    }
}

pub(super) struct DeviceAms {
    tracer: CurveTracer,
    top_rows: f64,
    /// What each step adds to the signal, and then to the background.
    selected: Buffer<f64>,
    sums: RunningSums,
}

impl DeviceAms {
    /// The signal, the background, and the best squared significance.
    pub(super) const WORDS: usize = 3;

    pub(super) fn new(stream: &Stream, ams: &Ams, targets: &DeviceTargets) -> Result<Self> {
        let len = ams.rows.len();
        let selected = Buffer::new(stream.gpu(), 2 * len)?;
        let series =
            [0, len].map(|start| Series::forward(selected.ptr().plus(start), Ptr::NULL, len));
        Ok(Self {
            tracer: CurveTracer::new(
                stream,
                std::slice::from_ref(&ams.curve),
                &ams.rows,
                false,
                targets,
            )?,
            top_rows: ams.top_rows.unwrap_or(len as f64),
            selected,
            sums: RunningSums::new(stream, &series)?,
        })
    }

    pub(super) fn sorted_len(&self) -> usize {
        max_positions(&self.tracer.batches)
    }

    pub(super) fn queue(
        &self,
        stream: &Stream,
        set: ScoredSet,
        sorter: &Sorter,
        words: Ptr<i64>,
    ) -> Result<()> {
        let (sorted, len) =
            (self.tracer.trace(stream, &self.tracer.batches[0], set, sorter)?, self.sorted_len());
        let (signals, backgrounds) = (self.selected.ptr(), self.selected.ptr().plus(len));
        let select = SelectSteps { sorted, top_rows: self.top_rows, signals, backgrounds };
        stream.launch(CurveKernels, Grid::of_threads(len), select)?;
        self.sums.find_sums(stream, words.cast())?;
        let find =
            FindBestSignificance { signals, backgrounds, len: len as u64, best: words.plus(2) };
        stream.launch(CurveKernels, exact::grid(stream, len, 1), find)
    }

    pub(super) fn read(ams: &Ams, words: &[i64]) -> Result<f64> {
        let [positive, negative, best] = [0, 1, 2].map(|index| f64::from_bits(words[index] as u64));
        ams.value(ByClass { positive, negative }, best)
    }
}
