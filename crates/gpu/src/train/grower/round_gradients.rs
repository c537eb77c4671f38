//! Samples a round's rows and computes their gradients, with no help from the host.
//!
//! Each pass over the gradients is queued twice. The first uses the scale of the last round, and its last block
//! finds the scale that they call for. The second returns at once unless that is another.

use boskage_runtime::Result;
use boskage_train::backend::sampling::{Sample, SamplePlan};
use boskage_train::fixed_point::{QuantizedOutput, RowCount, Scale};
use boskage_train::{Precision, Problem};

use crate::device_data::margins::Margins;
use crate::driver::{Buffer, Readback, Stream};
use crate::repr::Ptr;
use crate::train::gradients::{Gradients, OutputGradients, ScaleChoice, SettledGradients};
use crate::train::row_partition::{RowPartition, SelectedRows};
use crate::train::sampling::Sampler;

/// The parts of a back end that a sample is drawn with.
pub(crate) struct TrainingRows<'b> {
    pub sampler: &'b mut Sampler,
    pub partition: &'b mut RowPartition,
    pub gradients: &'b mut Gradients,
    pub margins: Margins,
}

/// Sampling by gradient takes both passes, and each has its own scales. Otherwise there is only the last.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    BeforeSampling,
    Last,
}

/// Its arrays have a part for each [`Pass`].
pub(super) struct RoundGradients {
    output_count: usize,
    precision: Precision,
    selected: Buffer<SelectedRows>,
    outputs: Buffer<OutputGradients>,
    settled: Buffer<SettledGradients>,
    on_host: Readback<SettledGradients>,
    /// A pass over all the rows needs them selected only once.
    has_selected_all: bool,
    /// As of the last [`have_right_scales`](Self::have_right_scales).
    checked: Vec<(QuantizedOutput, RowCount)>,
}

impl RoundGradients {
    pub(super) fn new(
        stream: &Stream,
        problem: &Problem<'_>,
        gradients: &Gradients,
    ) -> Result<Self> {
        let (gpu, output_count) = (stream.gpu(), problem.outputs());
        let first_guess = gradients.describe(&vec![Scale::default(); output_count]);
        let settled = Buffer::new(gpu, 2 * output_count)?;
        stream.zero(settled.ptr(), 2 * output_count)?;
        Ok(Self {
            output_count,
            precision: problem.settings.histogram_precision,
            selected: Buffer::new(gpu, 2)?,
            outputs: Buffer::from_slice(stream, &first_guess.repeat(2))?,
            settled,
            on_host: Readback::new(gpu, 2 * output_count)?,
            has_selected_all: false,
            checked: Vec::new(),
        })
    }

    /// One for each output, once the queued work is done.
    pub(super) fn settled(&self) -> Ptr<SettledGradients> {
        self.settled.ptr().plus(self.start_of(Pass::Last))
    }

    fn start_of(&self, pass: Pass) -> usize {
        pass as usize * self.output_count
    }

    pub(super) fn queue(
        &mut self,
        stream: &Stream,
        rows: &mut TrainingRows<'_>,
        plan: SamplePlan,
    ) -> Result<()> {
        match plan {
            SamplePlan::All => self.queue_all_rows(stream, rows, Pass::Last)?,
            SamplePlan::Uniform(draw) => {
                rows.sampler.draw(stream, rows.gradients, &Sample::Uniform(draw))?;
                self.queue_sample(stream, rows)?;
            }
            SamplePlan::GradientBased(method, key) => {
                self.queue_all_rows(stream, rows, Pass::BeforeSampling)?;
                rows.sampler.draw_by_gradient(
                    stream,
                    rows.gradients,
                    self.outputs.ptr(),
                    method,
                    key,
                )?;
                self.queue_sample(stream, rows)?;
            }
        }
        self.on_host.mark(stream)
    }

    fn queue_all_rows(
        &mut self,
        stream: &Stream,
        rows: &mut TrainingRows<'_>,
        pass: Pass,
    ) -> Result<()> {
        rows.sampler.draw(stream, rows.gradients, &Sample::All)?;
        if !std::mem::replace(&mut self.has_selected_all, true) {
            let selected = self.selected.ptr().plus(pass as usize);
            rows.partition.queue_selection(stream, rows.sampler.selection, selected)?;
        }
        self.queue_pass(stream, rows, pass)
    }

    fn queue_sample(&mut self, stream: &Stream, rows: &TrainingRows<'_>) -> Result<()> {
        let selected = self.selected.ptr().plus(Pass::Last as usize);
        rows.partition.queue_selection(stream, rows.sampler.selection, selected)?;
        self.queue_pass(stream, rows, Pass::Last)
    }

    fn queue_pass(&mut self, stream: &Stream, rows: &TrainingRows<'_>, pass: Pass) -> Result<()> {
        let start = self.start_of(pass);
        let choice = ScaleChoice {
            // The count is its first field.
            count: self.selected.ptr().plus(pass as usize).cast(),
            settled: self.settled.ptr().plus(start),
            on_host: self.on_host.ptr().plus(start),
            upper: rows.gradients.room_for_wide_pairs(),
            is_full_precision: (self.precision == Precision::Full).into(),
            is_repeat: 0,
        };
        let outputs = self.outputs.ptr().plus(start);
        rows.gradients.queue(
            stream,
            rows.margins,
            rows.sampler.selection,
            outputs,
            &[choice, ScaleChoice { is_repeat: 1, ..choice }],
        )
    }

    /// Waits for the queued gradients, and fails if they have overflowed. Returns false if their scale is wide,
    /// and `gradients` had no room for that.
    pub(super) fn have_right_scales(
        &mut self,
        gradients: &mut Gradients,
        plan: SamplePlan,
    ) -> Result<bool> {
        let has_two_passes = matches!(plan, SamplePlan::GradientBased(..));
        let start = self.start_of(if has_two_passes { Pass::BeforeSampling } else { Pass::Last });
        for pass in self.on_host.read()?[start..].chunks(self.output_count) {
            let check = |&SettledGradients { output, count, .. }| {
                let scale = Scale::choose(&output.stats, count, self.precision)?;
                Ok((QuantizedOutput { scale, stats: output.stats }, count))
            };
            self.checked = pass.iter().map(check).collect::<Result<_>>()?;
            if pass.iter().any(|settled| settled.has_right_scale == 0) {
                return Ok(false);
            }
            gradients.adopt(pass.iter().map(|settled| settled.output));
        }
        Ok(true)
    }

    pub(super) fn outputs(&self) -> &[(QuantizedOutput, RowCount)] {
        &self.checked
    }
}
