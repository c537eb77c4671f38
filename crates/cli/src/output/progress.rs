//! Shows how far training has come. Nothing is drawn unless standard error is a terminal.

use boskage::Training;
use boskage_runtime::short_list;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::console;

/// One line of text, for work of unknown length.
pub(crate) fn status_line(is_quiet: bool) -> ProgressBar {
    new_bar(None, "{wide_msg}", is_quiet)
}

/// A bar of the rounds, with the latest metrics. It is erased when it is dropped.
pub(crate) struct RoundsBar(ProgressBar);

impl RoundsBar {
    pub(crate) fn new(training: &Training<'_>, is_quiet: bool) -> Self {
        let rounds = (training.planned_rounds() - training.rounds()) as u64;
        Self(new_bar(Some(rounds), "{bar:30} {pos}/{len} rounds, {eta} left  {wide_msg}", is_quiet))
    }

    /// Call it after each round.
    pub(crate) fn advance(&self, training: &Training<'_>) {
        let latest = training.history().iter().filter_map(|series| {
            Some(format!("{} {:.5}", series.metric(), series.values().last()?))
        });
        self.0.set_message(short_list(latest));
        self.0.inc(1);
    }

    pub(crate) fn warn(&self, warning: &str) {
        self.0.suspend(|| console::warn(warning));
    }
}

fn new_bar(length: Option<u64>, template: &str, is_quiet: bool) -> ProgressBar {
    let target = if is_quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
    ProgressBar::with_draw_target(length, target)
        .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear)
}
