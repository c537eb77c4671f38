//! `boskage cv`.

use boskage::{Folds, Result, Trainer, Training};
use clap::Args;

use super::fit_flags::FitFlags;
use crate::output::console::{self, counted};
use crate::output::progress;

/// Estimate by cross-validation how well the model that train would give predicts new rows
#[derive(Args)]
pub(crate) struct Cv {
    /// The number of folds
    #[arg(long, value_name = "COUNT", default_value_t = 5)]
    folds: usize,
    #[command(flatten)]
    fit: FitFlags,
}

impl Cv {
    pub(crate) fn run(mut self) -> Result<()> {
        self.fit.check()?;
        let (mut file, _) = self.fit.read_files(&[], None)?;
        let params = self.fit.params_for(&mut file, None, true)?;
        params.refuse_in_blend("cross-validation")?;
        let cross_validate = || {
            let chosen =
                self.fit.choose(Trainer::new(&params, &file.data), &params)?.params().clone();
            let mut training =
                Trainer::new(&chosen, &file.data).start_folds(&Folds::new(self.folds))?;
            training.warnings().iter().for_each(|warning| console::warn(warning));
            let bar = progress::RoundsBar::new(&training, self.fit.quiet);
            while training.step()? {
                bar.advance(&training);
            }
            Ok(training)
        };
        self.report(&cross_validate().map_err(|error| file.locate(error))?)
    }

    /// Prints each metric's mean and standard deviation over the folds, at the best round.
    fn report(&self, training: &Training<'_>) -> Result<()> {
        let best = training.best_rounds();
        let (folds, rounds) = (counted(self.folds, "fold"), counted(best, "round"));
        self.fit.note(format!("The mean and the standard deviation of {folds}, after {rounds}:"));
        for series in training.history().iter().filter(|series| series.set() == "valid") {
            if let Some((mean, spread)) =
                series.values().iter().zip(series.spreads()).take(best).next_back()
            {
                console::print(format_args!("{}\t{mean:?}\t{spread:?}", series.metric()))?;
            }
        }
        Ok(())
    }
}
