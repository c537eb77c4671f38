//! JSON as XGBoost writes it, with bare words for the numbers that are not finite.

use std::borrow::Cow;

use boskage_runtime::{Result, error};
use serde::de::DeserializeOwned;

const WORDS: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(&with_words_quoted(bytes)).map_err(|cause| match cause.is_eof() {
        true => error!(ModelFile, "it is cut short"),
        false => error!(ModelFile, "{cause}"),
    })
}

fn with_words_quoted(bytes: &[u8]) -> Cow<'_, [u8]> {
    let (mut quoted, mut copied, mut at, mut is_in_text) = (Vec::new(), 0, 0, false);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => is_in_text = !is_in_text,
            b'\\' => at += 1,
            b'N' | b'I' | b'-' if !is_in_text => {
                if let Some(word) = WORDS.into_iter().find(|word| bytes[at..].starts_with(word)) {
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
    fn only_words_outside_text_are_quoted() {
        let words: Vec<String> = super::decode(br#"[NaN,"\"NaN\\",-Infinity, Infinity]"#).unwrap();
        assert_eq!(words, ["NaN", "\"NaN\\", "-Infinity", "Infinity"]);
    }
}
