//! One column from several, such as those of the files in a folder.

use crate::chunks::Chunks;
use crate::column::Cells;
use crate::{Array, CategoriesBuilder, Column, ColumnKind};

/// A part of a column by its index, and what it holds, as in "dates or times without a zone".
type PartHolding = (usize, &'static str);

#[doc(hidden)]
impl Column<'static> {
    /// The rows of all the `parts`, which are dense and in host memory. They may differ in their types
    /// of number and in their units of time, and one without values fits any other.
    ///
    /// It fails with two parts that do not fit together.
    pub fn concat(mut parts: Vec<Self>) -> Result<Self, [PartHolding; 2]> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let filled = parts.iter().enumerate().filter(|(_, part)| !part.is_all_missing());
        let filled = Vec::from_iter(filled);
        let mut holdings = filled.iter().map(|&(index, part)| (index, part.holding()));
        let first = holdings.next();
        if let Some((first, other)) =
            first.and_then(|first| Some((first, holdings.find(|it| it.1 != first.1)?)))
        {
            return Err([first, other]);
        }
        if filled.iter().any(|(_, part)| part.as_categories().is_some()) {
            let mut builder = CategoriesBuilder::default();
            for part in &parts {
                // Only times are refused, and those have no values here.
                let given = part.to_categories().unwrap_or_default();
                let positions =
                    (0..part.len()).map(|row| (row < given.len()).then(|| given.position(row))?);
                builder.extend_coded(given.levels().iter().cloned().map(Some), positions);
            }
            return Ok(builder.finish().into());
        }
        let chunks = Chunks::concat(parts.iter().map(|part| match &part.0 {
            Cells::Numbers(chunks)
            | Cells::Instants(chunks)
            | Cells::LocalTimes(chunks)
            | Cells::Durations(chunks) => chunks.clone(),
            _ => Chunks::numbers(Array::new(vec![f32::NAN; part.len()])),
        }));
        Ok(Self(match filled.first().map(|(_, part)| &part.0) {
            Some(Cells::Instants(_)) => Cells::Instants(chunks),
            Some(Cells::LocalTimes(_)) => Cells::LocalTimes(chunks),
            Some(Cells::Durations(_)) => Cells::Durations(chunks),
            _ => Cells::Numbers(chunks),
        }))
    }

    /// Categories that are numbers count as numbers.
    fn holding(&self) -> &'static str {
        match &self.0 {
            Cells::Instants(_) => ColumnKind::Instant.description(),
            Cells::LocalTimes(_) => ColumnKind::LocalTime.description(),
            Cells::Durations(_) => ColumnKind::Duration.description(),
            Cells::Categories(all) if all.levels().iter().any(|it| it.as_text().is_some()) => {
                "text"
            }
            _ => ColumnKind::Number.description(),
        }
    }
}
