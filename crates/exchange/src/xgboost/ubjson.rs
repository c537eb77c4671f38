//! Universal Binary JSON: each value is a marker byte and a big-endian payload. A container may
//! begin with the marker of all its items (`$`) and with their count (`#`).
//!
//! This is our own code because no maintained crate reads UBJSON (`serde_ubjson` only writes it, and
//! `serde_ub_json` never went past 0.1.0), and a reader of untrusted files needs the limits on lengths
//! and depth that this one has.

use boskage_runtime::error;
use serde::de::value::Error;
use serde::de::{DeserializeOwned, DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_json::Value;

/// A real model nests less than half as deep.
const MAX_DEPTH: usize = 32;

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> boskage_runtime::Result<T> {
    let mut decoder = Decoder { rest: bytes, implied_marker: None, depth: 0 };
    let decoded = T::deserialize(&mut decoder).and_then(|value| match decoder.rest {
        [] => Ok(value),
        _ => Err(Error::custom("something follows its end")),
    });
    let at = bytes.len() - decoder.rest.len();
    decoded.map_err(|cause| error!(ModelFile, "{cause} at byte {at}"))
}

struct Decoder<'de> {
    rest: &'de [u8],
    /// The next value's marker, if the file leaves it out: in a typed container, or for a key.
    implied_marker: Option<u8>,
    depth: usize,
}

fn cut_short() -> Error {
    Error::custom("it is cut short")
}

impl<'de> Decoder<'de> {
    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(cut_short)?;
        self.rest = rest;
        Ok(*bytes)
    }

    fn byte(&mut self) -> Result<u8, Error> {
        self.bytes().map(|[byte]| byte)
    }

    /// Consumes the next byte if it is this one.
    fn skip_if(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).inspect(|rest| self.rest = rest).is_some()
    }

    fn integer(&mut self, marker: u8) -> Result<i64, Error> {
        Ok(match marker {
            b'i' => i8::from_be_bytes(self.bytes()?).into(),
            b'U' => self.byte()?.into(),
            b'I' => i16::from_be_bytes(self.bytes()?).into(),
            b'l' => i32::from_be_bytes(self.bytes()?).into(),
            b'L' => i64::from_be_bytes(self.bytes()?),
            _ => return Err(Error::custom(format_args!("{marker:#04x} is not a UBJSON marker"))),
        })
    }

    /// A number of bytes or of items. Neither can exceed the number of bytes that are left.
    fn length(&mut self) -> Result<usize, Error> {
        let marker = self.byte()?;
        let length = usize::try_from(self.integer(marker)?).ok();
        length.filter(|&length| length <= self.rest.len()).ok_or_else(cut_short)
    }

    fn text(&mut self) -> Result<&'de str, Error> {
        let text;
        (text, self.rest) = self.length().map(|length| self.rest.split_at(length))?;
        str::from_utf8(text).map_err(Error::custom)
    }

    /// Reads a container's header, and lets `visit` read its items. `end` is its closing byte.
    fn container<T>(
        &mut self,
        end: u8,
        visit: impl FnOnce(&mut Items<'_, 'de>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let marker = self.skip_if(b'$').then(|| self.byte()).transpose()?;
        let remaining = self.skip_if(b'#').then(|| self.length()).transpose()?;
        // A typed container needs a count. Nulls and booleans have no payload, so a few bytes could
        // declare any number of them.
        if marker.is_some_and(|marker| remaining.is_none() || b"ZTF".contains(&marker)) {
            return Err(Error::custom("a container's header is malformed"));
        }
        if self.depth == MAX_DEPTH {
            return Err(Error::custom("it is nested too deeply"));
        }
        self.depth += 1;
        let mut items = Items { decoder: self, marker, remaining, end };
        let value = visit(&mut items)?;
        if items.advance() {
            return Err(Error::custom("a list is too long"));
        }
        self.depth -= 1;
        Ok(value)
    }
}

impl<'de> Deserializer<'de> for &mut Decoder<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.implied_marker.take().map_or_else(|| self.byte(), Ok)? {
            b'Z' => visitor.visit_unit(),
            marker @ (b'T' | b'F') => visitor.visit_bool(marker == b'T'),
            b'd' => visitor.visit_f32(f32::from_be_bytes(self.bytes()?)),
            b'D' => visitor.visit_f64(f64::from_be_bytes(self.bytes()?)),
            b'C' => visitor.visit_char(self.byte()?.into()),
            b'S' => visitor.visit_borrowed_str(self.text()?),
            b'[' => self.container(b']', |items| visitor.visit_seq(items)),
            b'{' => self.container(b'}', |items| visitor.visit_map(items)),
            marker => visitor.visit_i64(self.integer(marker)?),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

struct Items<'d, 'de> {
    decoder: &'d mut Decoder<'de>,
    marker: Option<u8>,
    /// The number of items still to come, if that is known.
    remaining: Option<usize>,
    end: u8,
}

impl Items<'_, '_> {
    /// Returns whether there is another item.
    fn advance(&mut self) -> bool {
        if self.remaining.is_none() && self.decoder.skip_if(self.end) {
            self.remaining = Some(0);
        }
        let follows = self.remaining != Some(0);
        self.remaining = self.remaining.map(|remaining| remaining.saturating_sub(1));
        follows
    }
}

impl<'de> SeqAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.advance().then(|| self.next_value_seed(seed)).transpose()
    }
}

impl<'de> MapAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if !self.advance() {
            return Ok(None);
        }
        self.decoder.implied_marker = Some(b'S');
        seed.deserialize(&mut *self.decoder).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.decoder.implied_marker = self.marker;
        seed.deserialize(&mut *self.decoder)
    }
}

/// Appends `value`. Floats become `f32`, and lengths are 64 bits wide, as XGBoost requires.
pub(super) fn encode(value: &Value, out: &mut Vec<u8>) {
    fn put<const N: usize>(marker: u8, payload: [u8; N], out: &mut Vec<u8>) {
        out.push(marker);
        out.extend(payload);
    }
    fn put_text(text: &str, out: &mut Vec<u8>) {
        put(b'L', (text.len() as i64).to_be_bytes(), out);
        out.extend(text.as_bytes());
    }
    match value {
        Value::Null => out.push(b'Z'),
        Value::Bool(flag) => out.push(if *flag { b'T' } else { b'F' }),
        Value::Number(number) => match number.as_i64().map(|whole| (i32::try_from(whole), whole)) {
            Some((Ok(small), _)) => put(b'l', small.to_be_bytes(), out),
            Some((_, large)) => put(b'L', large.to_be_bytes(), out),
            None => put(b'd', (number.as_f64().unwrap_or(f64::NAN) as f32).to_be_bytes(), out),
        },
        Value::String(text) => {
            out.push(b'S');
            put_text(text, out);
        }
        Value::Array(items) => {
            out.extend(b"[#");
            put(b'L', (items.len() as i64).to_be_bytes(), out);
            items.iter().for_each(|item| encode(item, out));
        }
        Value::Object(entries) => {
            out.push(b'{');
            for (key, item) in entries {
                put_text(key, out);
                encode(item, out);
            }
            out.push(b'}');
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn containers_may_be_open_counted_or_typed() {
        let bytes = b"{i\x01a[i\xffTZ]U\x01b[#i\x02I\x01\x00Si\x00i\x01c[$d#U\x01\x3f\xc0\0\0}";
        let value = json!({"a": [-1, true, null], "b": [256, ""], "c": [1.5]});
        assert_eq!(decode::<Value>(bytes).unwrap(), value);

        let mut again = Vec::new();
        encode(&value, &mut again);
        assert_eq!(decode::<Value>(&again).unwrap(), value);
    }
}
