//! Joins several columns into one, such as those of the files in a folder.

use crate::chunks::Chunks;
use crate::column::ColumnData;
use crate::{Array, CategoriesBuilder, Clock, Column, ColumnKind, Declared};

/// A part's index, and a description of its values, such as "dates or times without a zone".
type PartDescription = (usize, &'static str);

#[doc(hidden)]
impl Column<'static> {
    /// The rows of all the `parts`, which must be dense and in host memory. They may differ in
    /// their numeric types and their units of time. A part without values fits any other.
    ///
    /// The error has two parts that do not fit together.
    pub fn concat(mut parts: Vec<Self>) -> Result<Self, [PartDescription; 2]> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let filled = parts.iter().enumerate().filter(|(_, part)| !part.is_all_missing());
        let filled = Vec::from_iter(filled);
        let mut descriptions = filled.iter().map(|&(index, part)| (index, part.describe_values()));
        if let Some(first @ (_, expected)) = descriptions.next()
            && let Some(other) = descriptions.find(|&(_, description)| description != expected)
        {
            return Err([first, other]);
        }
        if filled.iter().any(|(_, part)| part.as_categories().is_some()) {
            let mut builder = CategoriesBuilder::default();
            for part in &parts {
                // Only times are refused, and those have no values here.
                let given = part.to_categories().unwrap_or_default();
                let position = |row| if row < given.len() { given.position(row) } else { None };
                let positions = (0..part.len()).map(position);
                builder.extend_coded(given.levels().iter().cloned().map(Some), positions);
            }
            let declared = parts.iter().filter_map(Self::declared).max();
            return Ok(
                Self::from(builder.finish()).declared_as(declared.unwrap_or(Declared::ByType))
            );
        }
        let chunks = Chunks::concat(parts.iter().map(|part| match &part.0 {
            ColumnData::Numbers(chunks)
            | ColumnData::Instants(chunks, _)
            | ColumnData::LocalTimes(chunks)
            | ColumnData::Durations(chunks) => chunks.clone(),
            _ => Chunks::numbers(Array::new(vec![f32::NAN; part.len()])),
        }));
        Ok(Self(match filled.first().map(|(_, part)| &part.0) {
            Some(ColumnData::Instants(..)) => {
                let mut clock = Clock::default();
                parts.iter().filter_map(Self::clock).for_each(|part| clock.merge(part));
                ColumnData::Instants(chunks, clock.into())
            }
            Some(ColumnData::LocalTimes(_)) => ColumnData::LocalTimes(chunks),
            Some(ColumnData::Durations(_)) => ColumnData::Durations(chunks),
            _ => ColumnData::Numbers(chunks),
        }))
    }

    /// Categories that are numbers count as numbers.
    fn describe_values(&self) -> &'static str {
        match &self.0 {
            ColumnData::Instants(..) => ColumnKind::Instant.description(),
            ColumnData::LocalTimes(_) => ColumnKind::LocalTime.description(),
            ColumnData::Durations(_) => ColumnKind::Duration.description(),
            ColumnData::Categories(all, _)
                if all.levels().iter().any(|level| level.as_text().is_some()) =>
            {
                "text"
            }
            _ => ColumnKind::Number.description(),
        }
    }
}
