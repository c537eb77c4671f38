//! How each database spells names, values and conversions. All text from a model or a user is quoted here.

use std::fmt;
use std::str::FromStr;

use boskage_data::ColumnKind;
use boskage_runtime::{Error, Result, bail, ensure};

/// The database that a query is written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SqlDialect {
    /// DuckDB.
    #[default]
    DuckDb,
    /// PostgreSQL 12 or later.
    PostgreSql,
    /// SQLite 3.38 or later, with its math functions.
    Sqlite,
}

use SqlDialect::{DuckDb, PostgreSql, Sqlite};

impl FromStr for SqlDialect {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "duckdb" => Ok(DuckDb),
            "postgresql" => Ok(PostgreSql),
            "sqlite" => Ok(Sqlite),
            _ => bail!(Parameter, "dialect is {name:?}, but must be duckdb, postgresql or sqlite"),
        }
    }
}

impl fmt::Display for SqlDialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            DuckDb => "duckdb",
            PostgreSql => "postgresql",
            Sqlite => "sqlite",
        })
    }
}

pub(super) fn identifier(name: &str) -> Result<String> {
    ensure!(
        !name.is_empty() && !name.contains('\0'),
        Data,
        "SQL cannot have the name {name:?}, which is empty or has a NUL; rename it"
    );
    Ok(format!("\"{}\"", name.replace('"', "\"\"")))
}

impl SqlDialect {
    pub(super) fn text(self, text: &str) -> Result<String> {
        ensure!(
            !text.contains('\0'),
            Data,
            "SQL cannot have the text {text:?}, which has a NUL; train without it"
        );
        let quoted = format!("'{}'", text.replace('\'', "''"));
        // A setting decides what a backslash means in PostgreSQL's plain strings, but not in these.
        Ok(if self == PostgreSql && text.contains('\\') {
            format!("E{}", quoted.replace('\\', "\\\\"))
        } else {
            quoted
        })
    }

    /// A double. NaN gives NULL.
    pub(super) fn number(self, value: f64) -> String {
        match self {
            _ if value.is_nan() => "CAST(NULL AS DOUBLE PRECISION)".into(),
            Sqlite if value.is_infinite() => format!("{}e999", 9.0 * value.signum()),
            _ if value.is_infinite() => format!("CAST('{value}' AS DOUBLE PRECISION)"),
            PostgreSql => format!("{value:?}::float8"),
            // Without an exponent, DuckDB would read a decimal.
            DuckDb if !format!("{value:?}").contains('e') => format!("{value:?}e0"),
            _ => format!("{value:?}"),
        }
    }

    /// The same for a number that is compared with, whose last bit matters. SQLite may misread that of a decimal
    /// fraction, so it gets a whole number and powers of two.
    pub(super) fn exact_number(self, value: f64) -> String {
        const MAX_EXACT: f64 = (1_u64 << 53) as f64;
        let is_short = |value: f64| (value * 16.0).fract() == 0.0 && value.abs() < 1e11;
        if self != Sqlite || !value.is_finite() || is_short(value) {
            return self.number(value);
        }
        let (mut whole, mut exponent) = (value, 0_i32);
        while whole.fract() != 0.0 {
            (whole, exponent) = (whole * 2.0, exponent - 1);
        }
        while whole.abs() > MAX_EXACT {
            (whole, exponent) = (whole / 2.0, exponent + 1);
        }
        let (operator, bits) = (if exponent < 0 { '/' } else { '*' }, exponent.unsigned_abs());
        let powers = (0..bits)
            .step_by(62)
            .map(|done| format!(" {operator} (1 << {})", (bits - done).min(62)));
        format!("(1.0 * {whole}{})", String::from_iter(powers))
    }

    /// Turns NaN into NULL, as SQLite does by itself.
    pub(super) fn defined(self, value: &str) -> String {
        if self == Sqlite {
            value.into()
        } else {
            format!("NULLIF({value}, CAST('NaN' AS DOUBLE PRECISION))")
        }
    }

    /// A `column` of this `kind` as a double, with times in seconds.
    pub(super) fn as_number(self, column: &str, kind: &ColumnKind) -> String {
        let is_time = kind.is_date() || *kind == ColumnKind::Duration;
        match self {
            DuckDb if is_time => format!("CAST(epoch({column}) AS DOUBLE)"),
            DuckDb => self.defined(&format!("CAST({column} AS DOUBLE)")),
            PostgreSql if is_time => format!("extract(epoch FROM {column})::float8"),
            // A boolean has no cast to a number, so every type goes by way of its text.
            PostgreSql => self.defined(&format!(
                "CASE pg_typeof({column})::text WHEN 'boolean' THEN {column}::text::boolean::int \
                 WHEN 'real' THEN {column}::text::real ELSE {column}::text::float8 END"
            )),
            Sqlite if kind.is_date() => format!(
                "CASE typeof({column}) WHEN 'text' THEN strftime('%s', {column}) + (strftime('%f', {column}) - \
                 strftime('%S', {column})) ELSE 1.0 * {column} END"
            ),
            // Its shell imports an empty cell as an empty text.
            Sqlite => format!("CAST(NULLIF({column}, '') AS REAL)"),
        }
    }

    /// A `column` as text that is compared byte by byte.
    pub(super) fn as_text(self, column: &str) -> String {
        format!(
            "CAST({column} AS TEXT) COLLATE {}",
            if self == Sqlite { "BINARY" } else { "\"C\"" }
        )
    }

    /// Whether the `code` is among the `codes`, which are separated by commas.
    pub(super) fn is_among(self, code: &str, codes: &str) -> String {
        // DuckDB would turn each long `IN` into a join.
        if self == DuckDb {
            format!("list_contains([{codes}], {code})")
        } else {
            format!("{code} IN ({codes})")
        }
    }

    /// An integer whose computation stops the query with the text of `message`.
    pub(super) fn failure(self, message: &str) -> String {
        match self {
            DuckDb => format!("error({message})"),
            PostgreSql => format!("CAST({message} AS integer)"),
            Sqlite => format!("json_extract('{{}}', {message})"),
        }
    }

    pub(super) fn max_function(self) -> &'static str {
        if self == Sqlite { "max" } else { "greatest" }
    }
}
