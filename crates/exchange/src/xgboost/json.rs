//! JSON as XGBoost writes it. It has bare `NaN` and `Infinity`, which `serde_json` refuses.

use std::borrow::Cow;

use boskage_runtime::{Result, error};
use serde::de::DeserializeOwned;

const NON_FINITE: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(&quote_non_finite(bytes)).map_err(|cause| match cause.is_eof() {
        true => error!(ModelFile, "it is cut short"),
        false => error!(ModelFile, "{cause}"),
    })
}

/// Puts quotes around each of the [`NON_FINITE`] words that is outside a string.
fn quote_non_finite(bytes: &[u8]) -> Cow<'_, [u8]> {
    // `quoted` is the result for `bytes[..copied]`. It stays empty until a word is found.
    let (mut quoted, mut copied) = (Vec::new(), 0);
    let (mut at, mut is_in_string) = (0, false);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => at += 1,
            b'N' | b'I' | b'-' if !is_in_string => {
                if let Some(word) =
                    NON_FINITE.into_iter().find(|word| bytes[at..].starts_with(word))
                {
                    quoted.extend([&bytes[copied..at], b"\"", word, b"\""].into_iter().flatten());
                    copied = at + word.len();
                    at = copied - 1;
                }
            }
            _ => {}
        }
        at += 1;
    }
    if quoted.is_empty() {
        return bytes.into();
    }
    quoted.extend(&bytes[copied..]);
    quoted.into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_words_outside_strings_are_quoted() {
        let words: Vec<String> = super::decode(br#"[NaN,"\"NaN\\",-Infinity, Infinity]"#).unwrap();
        assert_eq!(words, ["NaN", "\"NaN\\", "-Infinity", "Infinity"]);
    }
}
