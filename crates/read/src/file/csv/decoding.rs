//! Bytes as UTF-8 text. A byte-order mark decides the encoding, and invalid bytes are an error.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::ops::Range;

use boskage_runtime::{Error, error};
use encoding_rs::{Decoder, DecoderResult};

use super::Encoding;
use crate::file::unreadable;

const BUFFER_BYTES: usize = 1 << 16;

pub(in crate::file) struct Decoded<'r> {
    bytes: BufReader<Box<dyn Read + 'r>>,
    decoder: Decoder,
    text: Vec<u8>,
    unread: Range<usize>,
    /// What follows the unread text, once that is known.
    ending: Option<DecoderResult>,
}

impl<'r> Decoded<'r> {
    pub(in crate::file) fn new(bytes: Box<dyn Read + 'r>, encoding: Encoding) -> Self {
        Self {
            bytes: BufReader::with_capacity(BUFFER_BYTES, bytes),
            decoder: encoding.0.new_decoder(),
            text: vec![0; BUFFER_BYTES],
            unread: 0..0,
            ending: None,
        }
    }
}

impl BufRead for Decoded<'_> {
    /// Fails only after giving all the valid text, so that the caller knows the line.
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.unread.is_empty() && self.ending.is_none() {
            let bytes = self.bytes.fill_buf()?;
            let is_last = bytes.is_empty();
            let (outcome, read, written) =
                self.decoder.decode_to_utf8_without_replacement(bytes, &mut self.text, is_last);
            self.bytes.consume(read);
            self.unread = 0..written;
            if is_last || matches!(outcome, DecoderResult::Malformed(..)) {
                self.ending = Some(outcome);
            }
        }
        if self.unread.is_empty() && matches!(self.ending, Some(DecoderResult::Malformed(..))) {
            return Err(io::Error::new(ErrorKind::InvalidData, self.decoder.encoding().name()));
        }
        Ok(&self.text[self.unread.clone()])
    }

    fn consume(&mut self, count: usize) {
        self.unread.start += count;
    }
}

impl Read for Decoded<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

/// Explains a failure of [`Decoded`] on the given line.
pub(in crate::file) fn undecodable(cause: io::Error, line: u64) -> Error {
    match cause.kind() {
        ErrorKind::InvalidData => error!(
            Data,
            "line {line} is not valid {cause}; pass --encoding with the file's encoding, such as \
             windows-1252"
        ),
        _ => unreadable(cause),
    }
}
