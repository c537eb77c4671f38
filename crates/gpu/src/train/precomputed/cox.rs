//! The derivatives and the value of Cox's loss, for a single shard. The formulas and their terms are in
//! [`boskage_train::objective::cox`].
//!
//! The subjects are sorted by time once. Each round, a prefix maximum over them gives the shifts, a prefix
//! sum gives the risk that joins each set, and [running sums](crate::train::sums::running) over the sets give
//! their total risks and their hazards.

use boskage_math::exp;
use boskage_math::trace::{Symbol, device_function};
use boskage_runtime::Result;
use boskage_train::objective::cox::{Hazard, RiskSets, event_loss, ln_weight};

use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;
use crate::train::formula::write_split_weight;
use crate::train::sort;
use crate::train::sums::exact;
use crate::train::sums::prefix::{Prefix, Scanner};
use crate::train::sums::running::{RunningSums, Series};

shared_structs! {
    /// What all the kernels share.
    struct CoxData {
        subject_count: u32,
        set_count: u32,
        /// These six are by subject.
        rows: Ptr<u32>,
        sets: Ptr<u32>,
        are_events: Ptr<u8>,
        /// The logarithm of the risk at first, and then the shifted risk.
        risks: Ptr<f64>,
        /// The order key of the highest shift so far.
        shifts: Ptr<u64>,
        /// The sum of the quantized risks so far.
        risk_sums: Ptr<u64>,
        /// By set: its last subject.
        last_subjects: Ptr<u32>,
        /// By set: the risk that joins it, then its total risk, and in the end its cumulative hazard.
        totals: Ptr<f64>,
        /// By set, and for one more: the factor that takes a risk from the previous set's shift to its own.
        ratios: Ptr<f64>,
        /// By row. Null if all are 1.
        weights: Ptr<f64>,
        risk_factor: f64,
    }

    struct FindLogRisks { data: CoxData, margins: Ptr<f64> }

    struct ShiftRisks { data: CoxData }

    struct JoinSets { data: CoxData }

    /// Writes what each set adds to the two sums of a `Hazard`, and the factors of the second.
    struct FindHazardTerms { data: CoxData, event_weights: Ptr<f64>, curvatures: Ptr<f64>, squared_ratios: Ptr<f64> }

    struct WriteDerivatives { data: CoxData, curvatures: Ptr<f64>, gradients: Ptr<f64>, hessians: Ptr<f64> }

    struct SumEventLosses { data: CoxData, margins: Ptr<f64>, sum: Ptr<i64> }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CoxKernels;

impl Program for CoxKernels {
    fn write_source(self, source: &mut Source) {
        let read = Symbol::read;
        sort::write_order_keys(source);
        exact::write_header(source);
        write_split_weight(source);
        declare_structs(source);
        source.code(&device_function("double exponential(double x)", || {
            [("return", exp(read("x")))]
        }));
        source.code(&device_function("double ln_weight(double unit)", || {
            [("return", ln_weight(read("unit")))]
        }));
        source.code(&device_function(
            "double event_loss(double margin, double shift, double total)",
            || [("return", event_loss(read("margin"), read("shift"), read("total")))],
        ));
        let signature = "void hazard_of_set(double events, double total, double& cumulative, double& curvature)";
        source.code(&device_function(signature, || {
            let hazard = Hazard::of_set(read("events"), read("total"));
            [("cumulative =", hazard.cumulative), ("curvature =", hazard.curvature)]
        }));
        let signature = "void derivatives(double cumulative, double curvature, double risk, double weight, \
                         double is_event, double& gradient, double& hessian)";
        source.code(&device_function(signature, || {
            let hazard = Hazard { cumulative: read("cumulative"), curvature: read("curvature") };
            let (gradient, hessian) =
                hazard.derivatives(read("risk"), read("weight"), read("is_event"));
            [("gradient =", gradient), ("hessian =", hessian)]
        }));
        source.code(include_str!("cox.cu"));
    }
}

/// [`RiskSets`] on the device.
pub(crate) struct DeviceRiskSets {
    data: CoxData,
    scanner: Scanner,
    total_risks: RunningSums,
    _indices: [Buffer<u32>; 3],
    _values: [Buffer<f64>; 3],
    _events: Buffer<u8>,
}

impl DeviceRiskSets {
    /// `scratch` has two words for each subject, which every use overwrites.
    pub(crate) fn new(
        stream: &Stream,
        risk_sets: &RiskSets,
        weights: Ptr<f64>,
        scratch: Ptr<u64>,
    ) -> Result<Self> {
        let (gpu, subjects) = (stream.gpu(), &risk_sets.subjects);
        let (subject_count, set_count) = (subjects.rows.len(), risk_sets.event_weights.len());
        let mut last_subjects = vec![0; set_count];
        for (subject, &set) in (0..).zip(&subjects.sets) {
            last_subjects[set as usize] = subject;
        }

        let upload = |indices: &[u32]| Buffer::from_slice(stream, indices);
        let (rows, sets, last_subjects) =
            (upload(&subjects.rows)?, upload(&subjects.sets)?, upload(&last_subjects)?);
        let events = Buffer::from_slice(stream, bytemuck::cast_slice(&subjects.are_events))?;
        let risks = Buffer::new(gpu, subject_count)?;
        let (totals, ratios) = (Buffer::new(gpu, set_count)?, Buffer::new(gpu, set_count + 1)?);
        Ok(Self {
            data: CoxData {
                subject_count: subject_count as u32,
                set_count: set_count as u32,
                rows: rows.ptr(),
                sets: sets.ptr(),
                risks: risks.ptr(),
                shifts: scratch,
                risk_sums: scratch.plus(subject_count),
                last_subjects: last_subjects.ptr(),
                totals: totals.ptr(),
                ratios: ratios.ptr(),
                are_events: events.ptr(),
                weights,
                risk_factor: risk_sets.risk_scale.factor,
            },
            scanner: Scanner::new(gpu)?,
            total_risks: RunningSums::new(
                stream,
                &[Series::forward(totals.ptr(), ratios.ptr(), set_count)],
            )?,
            _indices: [rows, sets, last_subjects],
            _values: [risks, totals, ratios],
            _events: events,
        })
    }

    /// Queues the addition of the events' weighted losses to an exact `sum`.
    pub(crate) fn sum_losses(
        &self,
        stream: &Stream,
        margins: Ptr<f64>,
        sum: Ptr<i64>,
    ) -> Result<()> {
        self.sum_risks(stream, margins)?;
        let grid = exact::grid(stream, self.data.subject_count as usize, 1);
        stream.launch(CoxKernels, grid, SumEventLosses { data: self.data, margins, sum })
    }

    /// Fills in the shifts, the shifted risks, and each set's total.
    fn sum_risks(&self, stream: &Stream, margins: Ptr<f64>) -> Result<()> {
        let (data, subjects) = (self.data, self.data.subject_count as usize);
        stream.launch(CoxKernels, Grid::of_threads(subjects), FindLogRisks { data, margins })?;
        self.scanner.scan(stream, Prefix::Maxima, &[data.shifts], subjects)?;
        stream.launch(CoxKernels, Grid::of_threads(subjects), ShiftRisks { data })?;
        self.scanner.scan(stream, Prefix::Sums, &[data.risk_sums], subjects)?;
        stream.launch(CoxKernels, Grid::of_threads(data.set_count as usize), JoinSets { data })?;
        self.total_risks.find_sums(stream, Ptr::NULL)
    }
}

pub(crate) struct Cox {
    risk_sets: DeviceRiskSets,
    event_weights: Buffer<f64>,
    curvatures: Buffer<f64>,
    hazards: RunningSums,
    derivatives: Ptr<f64>,
    table_rows: usize,
}

impl Cox {
    /// `derivatives` will receive the gradients of all the table's rows, and then their hessians.
    pub(super) fn new(
        stream: &Stream,
        on_host: &RiskSets,
        table_rows: usize,
        weights: Ptr<f64>,
        derivatives: Ptr<f64>,
    ) -> Result<Self> {
        // The derivatives are written last, so until then their memory is free.
        let risk_sets = DeviceRiskSets::new(stream, on_host, weights, derivatives.cast())?;
        let (data, set_count) = (risk_sets.data, on_host.event_weights.len());
        let curvatures = Buffer::new(stream.gpu(), set_count)?;
        let series = [
            Series::backward(data.totals, data.ratios.plus(1), set_count),
            Series::backward(curvatures.ptr(), derivatives, set_count),
        ];
        Ok(Self {
            risk_sets,
            event_weights: Buffer::from_slice(stream, &on_host.event_weights)?,
            curvatures,
            hazards: RunningSums::new(stream, &series)?,
            derivatives,
            table_rows,
        })
    }

    /// Queues the kernels that write the derivatives for these `margins`.
    pub(super) fn compute_gradients(&self, stream: &Stream, margins: Ptr<f64>) -> Result<()> {
        let (data, curvatures, event_weights) =
            (self.risk_sets.data, self.curvatures.ptr(), self.event_weights.ptr());
        self.risk_sets.sum_risks(stream, margins)?;
        let terms =
            FindHazardTerms { data, event_weights, curvatures, squared_ratios: self.derivatives };
        stream.launch(CoxKernels, Grid::of_threads(data.set_count as usize), terms)?;
        self.hazards.find_sums(stream, Ptr::NULL)?;

        if (data.subject_count as usize) < self.table_rows {
            stream.zero(self.derivatives, 2 * self.table_rows)?;
        }
        let (gradients, hessians) = (self.derivatives, self.derivatives.plus(self.table_rows));
        let write = WriteDerivatives { data, curvatures, gradients, hessians };
        stream.launch(CoxKernels, Grid::of_threads(data.subject_count as usize), write)
    }
}
