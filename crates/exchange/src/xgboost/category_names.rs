//! The names of categories, which XGBoost stores in Arrow's layout.

use boskage_data::{Level, Schema};
use boskage_runtime::{Result, bail, ensure, error};

use super::document::{Categories, Dictionary};
use crate::categories::FileCodes;

/// XGBoost's codes for integer types.
const UINT8: u8 = 10;
const UINT16: u8 = 12;
const UINT32: u8 = 14;
const INT64: u8 = 15;

pub(super) fn read(dictionary: &Dictionary) -> Result<Vec<Level>> {
    let Some(offsets) = &dictionary.offsets else {
        // UBJSON has few unsigned types, so their bits may have been written as signed.
        let mask = match dictionary.number_type {
            Some(UINT8) => u8::MAX.into(),
            Some(UINT16) => u16::MAX.into(),
            Some(UINT32) => u32::MAX.into(),
            _ => -1,
        };
        return Ok(dictionary.values.iter().map(|&value| Level::from(value & mask)).collect());
    };
    let signed_bytes = || dictionary.values.iter().map(|&byte| byte as u8).collect();
    let bytes: Vec<u8> = dictionary.utf8_bytes.clone().unwrap_or_else(signed_bytes);
    ensure!(
        offsets.is_sorted() && offsets.last().is_none_or(|&end| end <= bytes.len()),
        ModelFile,
        "the names of its categories are out of range"
    );
    let name = |ends: &[usize]| match str::from_utf8(&bytes[ends[0]..ends[1]]) {
        Ok(name) => Ok(name.into()),
        Err(_) => bail!(
            ModelFile,
            "the names of its categories are garbled, as XGBoost before 3.4 leaves those that are \
             not ASCII; train it again with a later XGBoost"
        ),
    };
    offsets.windows(2).map(name).collect()
}

pub(super) fn write(file_codes: &[Option<FileCodes>], schema: &Schema) -> Result<Categories> {
    let mut categories = Categories { feature_segments: vec![0], ..Categories::default() };
    for (feature, codes) in file_codes.iter().enumerate() {
        let names = codes.as_ref().map_or(&[][..], |codes| &codes.names);
        let (dictionary, order) = encode_strings(names).or_else(|| encode_integers(names)).ok_or_else(|| {
            error!(
                Data,
                "the categories of {} are neither all text nor all whole numbers; train with them \
                 as text, or export to ONNX",
                schema.key(feature)
            )
        })?;
        categories.enc.push(dictionary);
        categories.sorted_idx.extend(order);
        categories.feature_segments.push(categories.sorted_idx.len());
    }
    add_utf8_bytes(&mut categories);
    Ok(categories)
}

/// XGBoost 3.5 warns of strings that have only `values`, and earlier releases read nothing else, so a file
/// has both. But 3.5 then takes `sorted_idx` to compare bytes as unsigned, which is right only for ASCII.
/// With any other name the file keeps to `values`, and 3.5 sorts the names again.
fn add_utf8_bytes(categories: &mut Categories) {
    let mut strings =
        Vec::from_iter(categories.enc.iter_mut().filter(|names| names.offsets.is_some()));
    if strings.iter().all(|names| names.values.iter().all(|&byte| byte >= 0)) {
        for names in &mut strings {
            names.utf8_bytes = Some(names.values.iter().map(|&byte| byte as u8).collect());
        }
    }
}

/// Also returns the codes sorted by name. XGBoost before 3.5 compares bytes as signed.
fn encode_strings(names: &[Level]) -> Option<(Dictionary, Vec<usize>)> {
    let mut offsets = if names.is_empty() { Vec::new() } else { vec![0] };
    let mut values = Vec::new();
    for name in names {
        values.extend(name.as_text()?.bytes().map(|byte| i64::from(byte as i8)));
        offsets.push(values.len());
    }
    let mut order = Vec::from_iter(0..names.len());
    order.sort_by_key(|&code| &values[offsets[code]..offsets[code + 1]]);
    Some((
        Dictionary { offsets: Some(offsets), number_type: None, values, utf8_bytes: None },
        order,
    ))
}

/// Our categories are sorted already, so the codes sorted by name are 0, 1, 2 and so on.
fn encode_integers(names: &[Level]) -> Option<(Dictionary, Vec<usize>)> {
    let integer = |name: &Level| match *name {
        Level::Integer(whole) => whole.try_into().ok(),
        _ => None,
    };
    let values = names.iter().map(integer).collect::<Option<_>>()?;
    let dictionary =
        Dictionary { offsets: None, number_type: Some(INT64), values, utf8_bytes: None };
    Some((dictionary, (0..names.len()).collect()))
}
