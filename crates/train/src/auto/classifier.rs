use boskage_collective::Collective;
use boskage_runtime::Result;

use crate::dataset::Dataset;
use crate::objective::targets::find_classes;
use crate::params::{Objective, Params, Settings};

impl Dataset<'_> {
    /// `logistic` for two classes, and `softmax` for more.
    #[doc(hidden)]
    pub fn classifier_objective(
        &self,
        params: &Params,
        collective: &(dyn Collective + 'static),
    ) -> Result<Objective> {
        let settings = Settings::new(&params.clone().objective(Objective::Softmax))?;
        let has_weight = (0..self.table.rows()).any(|row| self.counts(row));
        let has_many = self.labels.len() == 1
            && collective.total(has_weight.into())? > 0
            && find_classes(self, &settings, collective)?.is_some_and(|classes| classes.len() > 2);
        Ok(if has_many { Objective::Softmax } else { Objective::Logistic })
    }
}
