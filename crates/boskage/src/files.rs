//! Saving, loading and exporting models.

use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs};

use boskage_exchange::{Query, SqlDialect, Target};
use boskage_runtime::{OutputFile, bail, ensure};

use crate::{Booster, Error, Result};

/// A model file format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Boskage's own, which can hold any model.
    #[default]
    Boskage,
    /// XGBoost's JSON, or its UBJSON if the path ends in `.ubj`.
    Xgboost,
    /// LightGBM's text format.
    Lightgbm,
    /// An ONNX graph. Boskage cannot load it again.
    Onnx,
    /// A query for DuckDB of a table named `input`. [`Booster::to_sql`] has other choices. Boskage cannot load it again.
    Sql,
    /// C source that needs only the C library. Boskage cannot load it again.
    C,
}

impl Format {
    /// The format that a file's extension suggests: `.bsk`, `.json` or `.ubj`, `.txt`, `.onnx`, `.sql` or `.c`.
    ///
    /// ```
    /// # use boskage::Format;
    /// assert_eq!(Format::from_extension("model.JSON"), Some(Format::Xgboost));
    /// assert_eq!(Format::from_extension("model.bin"), None);
    /// ```
    pub fn from_extension(path: impl AsRef<Path>) -> Option<Self> {
        match path.as_ref().extension()?.to_ascii_lowercase().to_str()? {
            "bsk" => Some(Self::Boskage),
            "json" | "ubj" => Some(Self::Xgboost),
            "txt" => Some(Self::Lightgbm),
            "onnx" => Some(Self::Onnx),
            "sql" => Some(Self::Sql),
            "c" => Some(Self::C),
            _ => None,
        }
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "boskage" => Ok(Self::Boskage),
            "xgboost" => Ok(Self::Xgboost),
            "lightgbm" => Ok(Self::Lightgbm),
            "onnx" => Ok(Self::Onnx),
            "sql" => Ok(Self::Sql),
            "c" => Ok(Self::C),
            _ => bail!(
                Parameter,
                "format is {name:?}, but must be boskage, xgboost, lightgbm, onnx, sql or c"
            ),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Boskage => "boskage",
            Self::Xgboost => "xgboost",
            Self::Lightgbm => "lightgbm",
            Self::Onnx => "onnx",
            Self::Sql => "sql",
            Self::C => "c",
        })
    }
}

impl Booster {
    /// Reads a model file of Boskage, XGBoost or LightGBM. The format is detected from its content.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = fs::read(path).map_err(|cause| Error::io("read", path, cause))?;
        Self::from_bytes(&bytes).map_err(|error| error.within(path.display()))
    }

    /// Writes the model to a file in Boskage's format. If that fails, any old file is unchanged.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_as(path, Format::Boskage)
    }

    /// Like [`save`](Self::save), in any format.
    ///
    /// Another library's file gets the [best rounds](Self::best_rounds), and predicts the same in
    /// that library. If the format cannot express the model, the error says why.
    ///
    /// ```
    /// # use boskage::{Booster, Dataset, Format, Params, Table, Trainer};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("price.txt");
    /// # let data = Dataset::new(Table::from_rows([40, 55, 90, 120], 1)?, [1.0, 1.5, 2.6, 3.3])?;
    /// let booster = Trainer::new(&Params::new(), &data).run()?;
    /// booster.save_as(&path, Format::Lightgbm)?;
    /// assert_eq!(Booster::load(&path)?.rounds(), booster.rounds());
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn save_as(&self, path: impl AsRef<Path>, format: Format) -> Result<()> {
        let path = path.as_ref();
        let content = encode(self, path, format)?;
        OutputFile::create(path)?.finish_with(&content)
    }

    /// One `SELECT` that gives the columns of a `table`, and then what [`predict`](Self::predict) gives for them. The
    /// table's name may follow that of a schema. Each name is quoted, and so must have its exact case.
    ///
    /// ```
    /// # use boskage::{Dataset, Params, SqlDialect, Table, Trainer};
    /// # let data = Dataset::new(Table::from_rows([40, 55, 90, 120], 1)?.with_names(["area"])?, [1.0, 1.5, 2.6, 3.3])?;
    /// let booster = Trainer::new(&Params::new(), &data).run()?;
    /// let query = booster.to_sql(SqlDialect::PostgreSql, &["sales", "flats"])?;
    /// assert!(query.contains(r#"FROM "sales"."flats""#));
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn to_sql(&self, dialect: SqlDialect, table: &[&str]) -> Result<String> {
        let query = Query { dialect, table, prediction_names: &self.value_names() };
        let bytes = boskage_exchange::write(&self.model, Target::Sql(query))?;
        Ok(String::from_utf8(bytes).expect("a query is text"))
    }

    /// Like [`load`](Self::load), from the content of a file. It reads what
    /// [`to_bytes`](Self::to_bytes) returned in this release or any earlier one.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        boskage_exchange::read(bytes).map(Self::new)
    }

    /// The model as bytes. They omit the history, and record nothing about the machine or about the
    /// kind of table that held the data.
    ///
    /// A saved file has the same content. It also notes a sparse training table, if a later export
    /// would depend on that.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.model.to_bytes()
    }
}

/// The content of a model file in `format` that is to be saved at `path`.
pub fn encode(booster: &Booster, path: &Path, format: Format) -> Result<Vec<u8>> {
    // XGBoost chooses its parser by the extension.
    let is_ubjson = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ubj"));
    let target = match format {
        Format::Boskage => return Ok(booster.model.to_file()),
        Format::Xgboost if is_ubjson => Target::XgboostUbjson,
        Format::Xgboost => Target::XgboostJson,
        Format::Lightgbm => Target::Lightgbm,
        Format::Onnx => Target::Onnx,
        Format::Sql => return encode_sql(booster, format, None, None),
        Format::C => Target::C { prediction_names: &booster.value_names() },
    };
    boskage_exchange::write(&booster.model, target)
}

/// The content of a file of SQL, with defaults for what is not given. Any other `format` has no use for these options.
pub fn encode_sql(
    booster: &Booster,
    format: Format,
    dialect: Option<SqlDialect>,
    table: Option<&[&str]>,
) -> Result<Vec<u8>> {
    ensure!(
        format == Format::Sql,
        Parameter,
        "only the format sql takes a dialect or a table, and this is {format}"
    );
    booster.to_sql(dialect.unwrap_or_default(), table.unwrap_or(&["input"])).map(String::into_bytes)
}

/// Whether `path` is a pipe or a device.
pub fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Fails as saving a file at `path` would, but changes nothing.
pub fn ensure_writable(path: &Path) -> Result<()> {
    // Opening a pipe and closing it again would tell its reader that the output has ended.
    if is_stream(path) { Ok(()) } else { OutputFile::create(path).map(drop) }
}
