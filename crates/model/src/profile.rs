//! How a model's training columns were distributed, as the shares of the rows in a few coarse cells.

use boskage_data::{ColumnKind, Level, Levels, Schema};

#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// How many rows the shares were counted on.
    pub rows: u64,
    /// By increasing column.
    pub columns: Vec<ColumnProfile>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnProfile {
    pub column: usize,
    pub cells: Cells,
    /// Each cell's share of the rows, in thousandths.
    pub shares: Vec<u32>,
}

/// How a column's values are grouped. The last cell is always that of missing values.
#[derive(Clone, Debug, PartialEq)]
pub enum Cells {
    /// The ranges up to each of these increasing edges, and then the one beyond.
    Ranges(Vec<f64>),
    /// These common categories, and then all others that the model knows. An unknown one counts as missing.
    Categories(Levels),
}

impl Cells {
    pub fn count(&self) -> usize {
        match self {
            Self::Ranges(edges) => edges.len() + 2,
            Self::Categories(common) => common.len() + 2,
        }
    }

    /// The cell of each of the `values`, which a model has read from a column of this `kind`.
    pub fn of_values(&self, values: &[f64], kind: &ColumnKind) -> Vec<usize> {
        let missing = self.count() - 1;
        let of_code = match (self, kind) {
            (Self::Categories(common), ColumnKind::Category(known)) => {
                Vec::from_iter(known.iter().map(|level| common.code(level).unwrap_or(common.len())))
            }
            _ => Vec::new(),
        };
        let cell = |&value: &f64| match self {
            _ if value.is_nan() => missing,
            Self::Ranges(edges) => edges.partition_point(|&edge| edge < value),
            Self::Categories(_) => of_code.get(value as usize).copied().unwrap_or(missing),
        };
        values.iter().map(cell).collect()
    }

    /// A value from the `cell`, as a model reads it from a column of this `kind`.
    pub fn typical_value(&self, cell: usize, kind: &ColumnKind) -> f64 {
        match (self, kind) {
            _ if cell + 1 == self.count() => f64::NAN,
            (Self::Categories(common), ColumnKind::Category(known)) => {
                let is_in_cell = |level: &Level| common.code(level).unwrap_or(common.len()) == cell;
                known.iter().position(is_in_cell).map_or(f64::NAN, |code| code as f64)
            }
            (Self::Ranges(edges), _) => match edges[..] {
                [] => 0.0,
                [edge] => {
                    if cell == 0 {
                        edge
                    } else {
                        edge.next_up()
                    }
                }
                // The outer cells are unbounded, so they are taken to be as wide as their neighbours.
                _ => {
                    let inner = cell.clamp(1, edges.len() - 1);
                    let (lower, upper) = (edges[inner - 1], edges[inner]);
                    lower + (upper - lower) * (0.5 + cell as f64 - inner as f64)
                }
            },
            _ => f64::NAN,
        }
    }
}

impl Profile {
    /// Without the columns whose categories the `schema` does not list, which must stay unnamed.
    #[must_use]
    pub fn within(mut self, schema: &Schema) -> Self {
        let is_unlisted =
            |kind: &ColumnKind| matches!(kind, ColumnKind::Category(known) if known.is_empty());
        self.columns.retain(|profile| !is_unlisted(&schema.kinds()[profile.column]));
        self
    }

    pub(crate) fn fits(&self, schema: &Schema) -> bool {
        let fits = |ColumnProfile { column, cells, shares }: &ColumnProfile| {
            let suits_kind = match (cells, schema.kinds().get(*column)) {
                (Cells::Ranges(edges), Some(ColumnKind::Number | ColumnKind::Duration)) => {
                    edges.is_sorted_by(|a, b| a < b)
                }
                (Cells::Categories(_), Some(ColumnKind::Category(_))) => true,
                _ => false,
            };
            suits_kind && shares.len() == cells.count() && shares.iter().any(|&share| share > 0)
        };
        self.rows > 0
            && self.columns.is_sorted_by(|a, b| a.column < b.column)
            && self.columns.iter().all(fits)
    }
}
