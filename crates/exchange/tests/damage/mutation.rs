//! Random damage. A file that is still accepted must give a model that can be saved and exported.

use boskage_exchange::{Target, write};
use boskage_math::RandomKey;
use boskage_model::Model;

use crate::{lightgbm, read, xgboost};

const NUMBERS: [&str; 12] = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "-2",
    "65536",
    "2147483647",
    "4294967295",
    "18446744073709551615",
    "1e39",
    "NaN",
];

/// Overwrites a byte, flips a bit, deletes or repeats a span, or replaces a digit with a number.
fn mutate(bytes: &mut Vec<u8>, key: RandomKey) {
    let draw = |counter, end: usize| key.draw(counter) as usize % end;
    let (at, from) = (draw(0, bytes.len()), draw(1, bytes.len()));
    let span = |start: usize, bytes: &[u8]| start..bytes.len().min(start + 1 + draw(2, 20));
    match draw(3, 8) {
        0 => bytes[at] = draw(4, 256) as u8,
        1 => bytes[at] ^= 1 << draw(4, 8),
        2 => drop(bytes.drain(span(at, bytes))),
        3 => drop(bytes.splice(at..at, bytes[span(from, bytes)].to_vec())),
        _ => {
            let Some(digit) = (at..bytes.len()).find(|&at| bytes[at].is_ascii_digit()) else {
                return;
            };
            bytes.splice(digit..=digit, NUMBERS[draw(4, NUMBERS.len())].bytes());
        }
    }
}

fn save_and_export(model: &Model) {
    assert_eq!(Model::from_bytes(&model.to_bytes()).unwrap().to_bytes(), model.to_bytes());
    for target in [Target::XgboostJson, Target::Lightgbm] {
        if let Ok(bytes) = write(model, target) {
            assert_eq!(read(&bytes).unwrap().outputs(), model.outputs());
        }
    }
    _ = write(model, Target::Onnx);
}

#[test]
fn a_mutated_file_is_refused_or_is_a_valid_model() {
    for valid in [xgboost::VALID.as_bytes(), &xgboost::ubjson(), lightgbm::VALID.as_bytes()] {
        let mut survivors = 0;
        for case in 0..5000 {
            let mut bytes = valid.to_vec();
            (0..=case % 3).for_each(|step| mutate(&mut bytes, RandomKey::new(case).child(step)));
            survivors += read(&bytes).inspect(save_and_export).iter().count();
        }
        assert!((100..4000).contains(&survivors), "{survivors}");
    }
}
