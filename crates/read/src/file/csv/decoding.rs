//! Decodes bytes to UTF-8. A byte-order mark overrides the encoding, and invalid bytes are an
//! error.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::ops::Range;

use boskage_runtime::{Error, error};
use encoding_rs::{Decoder, DecoderResult};

use super::Encoding;
use crate::file::read_error;

const BUFFER_BYTES: usize = 1 << 16;

pub(in crate::file) struct Utf8Reader<'r> {
    bytes: BufReader<Box<dyn Read + 'r>>,
    decoder: Decoder,
    text: Vec<u8>,
    unread: Range<usize>,
    /// Set once decoding has stopped, at the end of the input or at a malformed byte.
    stop_reason: Option<DecoderResult>,
}

impl<'r> Utf8Reader<'r> {
    pub(in crate::file) fn new(bytes: Box<dyn Read + 'r>, encoding: Encoding) -> Self {
        Self {
            bytes: BufReader::with_capacity(BUFFER_BYTES, bytes),
            decoder: encoding.0.new_decoder(),
            text: vec![0; BUFFER_BYTES],
            unread: 0..0,
            stop_reason: None,
        }
    }
}

impl BufRead for Utf8Reader<'_> {
    /// Fails only after giving all the valid text, so that the caller knows the line.
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.unread.is_empty() && self.stop_reason.is_none() {
            let bytes = self.bytes.fill_buf()?;
            let is_last = bytes.is_empty();
            let (outcome, read, written) =
                self.decoder.decode_to_utf8_without_replacement(bytes, &mut self.text, is_last);
            self.bytes.consume(read);
            self.unread = 0..written;
            if is_last || matches!(outcome, DecoderResult::Malformed(..)) {
                self.stop_reason = Some(outcome);
            }
        }
        if self.unread.is_empty() && matches!(self.stop_reason, Some(DecoderResult::Malformed(..)))
        {
            return Err(io::Error::new(ErrorKind::InvalidData, self.decoder.encoding().name()));
        }
        Ok(&self.text[self.unread.clone()])
    }

    fn consume(&mut self, count: usize) {
        self.unread.start += count;
    }
}

impl Read for Utf8Reader<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

/// Explains a failure of [`Utf8Reader`] on the given line.
pub(in crate::file) fn decoding_error(cause: io::Error, line: u64) -> Error {
    match cause.kind() {
        ErrorKind::InvalidData => error!(
            Data,
            "line {line} is not valid {cause}; pass --encoding with the file's encoding, such as \
             windows-1252"
        ),
        _ => read_error(cause),
    }
}
