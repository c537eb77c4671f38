//! The C interface. `include/boskage.h` documents each function, and what it asks of its pointers.
#![allow(clippy::missing_safety_doc, reason = "the header is the contract")]

mod boundary;

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use boskage::{Booster, Cell, Element, Output, Predictor, Result, Table};

use crate::boundary::{catch_errors, copy_to_c, invalid_argument, slice_from_c, str_from_c};

const BOSKAGE_VALUE: c_int = 0;
const BOSKAGE_MARGIN: c_int = 1;

pub struct BoskageModel {
    booster: Booster,
    /// `None` for a name with a zero byte in it.
    names: Vec<Option<CString>>,
}

impl BoskageModel {
    fn into_raw(booster: Booster) -> *mut Self {
        let names = booster.feature_names().unwrap_or_default().iter();
        let names = names.map(|name| CString::new(name.as_str()).ok()).collect();
        Box::into_raw(Box::new(Self { booster, names }))
    }
}

fn non_null(model: Option<&BoskageModel>) -> Result<&BoskageModel> {
    model.ok_or_else(|| invalid_argument("the model is NULL".to_owned()))
}

fn predictor(model: Option<&BoskageModel>, output: c_int) -> Result<Predictor<'_>> {
    Ok(non_null(model)?.booster.predictor().output(match output {
        BOSKAGE_VALUE => Output::Value,
        BOSKAGE_MARGIN => Output::Margin,
        _ => {
            return Err(invalid_argument(format!(
                "output is {output}, not BOSKAGE_VALUE or BOSKAGE_MARGIN"
            )));
        }
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn boskage_last_error() -> *const c_char {
    boundary::last_error()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn boskage_load(path: *const c_char) -> *mut BoskageModel {
    catch_errors(null_mut(), || {
        // SAFETY: the header asks for text.
        let path = unsafe { str_from_c("path", path) }?;
        Booster::load(path).map(BoskageModel::into_raw)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn boskage_load_bytes(
    bytes: *const c_void,
    length: usize,
) -> *mut BoskageModel {
    catch_errors(null_mut(), || {
        // SAFETY: the header asks for `length` bytes.
        let bytes = unsafe { slice_from_c("bytes", bytes.cast(), length) }?;
        Booster::from_bytes(bytes).map(BoskageModel::into_raw)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn boskage_free(model: Option<Box<BoskageModel>>) {
    drop(model);
}

#[unsafe(no_mangle)]
pub extern "C" fn boskage_features(model: Option<&BoskageModel>) -> usize {
    catch_errors(0, || Ok(non_null(model)?.booster.features()))
}

#[unsafe(no_mangle)]
pub extern "C" fn boskage_feature_name(
    model: Option<&BoskageModel>,
    feature: usize,
) -> *const c_char {
    catch_errors(null(), || match non_null(model)?.names.get(feature) {
        Some(Some(name)) => Ok(name.as_ptr()),
        Some(None) => {
            Err(invalid_argument(format!("the name of feature {feature} holds a zero byte")))
        }
        None => Err(invalid_argument(format!("the model has no name for a feature {feature}"))),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn boskage_width(model: Option<&BoskageModel>, output: c_int) -> usize {
    catch_errors(0, || predictor(model, output)?.width())
}

macro_rules! define_predict {
    ($($name:ident: $number:ty),+) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            model: Option<&BoskageModel>,
            values: *const $number,
            rows: usize,
            columns: usize,
            output: c_int,
            threads: usize,
            out: *mut f64,
            out_length: usize,
        ) -> c_int {
            catch_errors(-1, || {
                // SAFETY: the header asks for this many values.
                let values = unsafe { slice_from_c("values", values, rows.saturating_mul(columns)) }?;
                let predictions = predict(predictor(model, output)?, values, columns, threads)?;
                // SAFETY: the header asks for this much room.
                unsafe { copy_to_c(&predictions, out, out_length) }.map(|()| 0)
            })
        }
    )+};
}

define_predict!(boskage_predict: f64, boskage_predict_floats: f32);

fn predict<T: Element>(
    predictor: Predictor<'_>,
    values: &[T],
    columns: usize,
    threads: usize,
) -> Result<Vec<f64>> {
    Ok(predictor.n_jobs(threads).predict(&Table::from_rows(values, columns)?)?.into_values())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn boskage_predict_row(
    model: Option<&BoskageModel>,
    values: *const f64,
    texts: *const *const c_char,
    columns: usize,
    offsets: *const f64,
    output: c_int,
    out: *mut f64,
    out_length: usize,
) -> c_int {
    catch_errors(-1, || {
        // SAFETY: the header asks for all these lengths, and for text wherever there is a pointer.
        unsafe {
            let mut cells =
                Vec::from_iter(slice_from_c("values", values, columns)?.iter().map(Cell::from));
            let texts = slice_from_c("texts", texts, if texts.is_null() { 0 } else { columns })?;
            for (cell, &text) in cells.iter_mut().zip(texts) {
                if !text.is_null() {
                    *cell = Cell::Text(str_from_c("an entry of texts", text)?);
                }
            }
            let mut row_predictor = predictor(model, output)?.for_rows()?;
            let predictions = if offsets.is_null() {
                row_predictor.predict(cells)?
            } else {
                let margins = predictor(model, BOSKAGE_MARGIN)?.width()?;
                row_predictor
                    .predict_with_offsets(cells, slice_from_c("offsets", offsets, margins)?)?
            };
            copy_to_c(predictions, out, out_length).map(|()| 0)
        }
    })
}
