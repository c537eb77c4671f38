//! The bytes of a file or a pipe, unzipped, which can be looked at before they are read for good.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use boskage_runtime::{Error, Result, error};
use flate2::read::MultiGzDecoder;

pub(super) struct Input {
    bytes: Bytes,
    is_gzipped: bool,
}

enum Bytes {
    File(File),
    /// A pipe cannot go back, so what previews have taken from it is kept.
    Pipe {
        seen: Vec<u8>,
        rest: Box<dyn Read>,
    },
}

pub(super) fn unreadable(cause: io::Error) -> Error {
    error!(Io, "it cannot be read: {cause}")
}

impl Input {
    /// Also gives the name that messages use for it.
    pub(super) fn open(path: &Path) -> Result<(String, Self)> {
        let pipe = |rest| Bytes::Pipe { seen: Vec::new(), rest };
        let failed = |cause| Error::io("read", path, cause);
        let (name, bytes) = if path == Path::new("-") {
            ("standard input".to_owned(), pipe(Box::new(io::stdin())))
        } else {
            let file = File::open(path).map_err(failed)?;
            let can_rewind = file.metadata().map_err(failed)?.is_file();
            let bytes = if can_rewind { Bytes::File(file) } else { pipe(Box::new(file)) };
            (path.display().to_string(), bytes)
        };
        let mut input = Self { bytes, is_gzipped: false };
        let mut magic = Vec::new();
        input.preview()?.take(2).read_to_end(&mut magic).map_err(failed)?;
        input.is_gzipped = magic == [0x1f, 0x8b];
        Ok((name, input))
    }

    /// Reads from the start, and leaves everything to be read again.
    pub(super) fn preview(&mut self) -> Result<Box<dyn Read + '_>> {
        let raw: Box<dyn Read + '_> = match &mut self.bytes {
            Bytes::File(file) => Box::new(file.rewind().map(|()| file).map_err(unreadable)?),
            Bytes::Pipe { seen, rest } => Box::new(Recording { seen, rest, position: 0 }),
        };
        Ok(unzipped(raw, self.is_gzipped))
    }

    /// Reads from the start for the last time.
    pub(super) fn into_reader(self) -> Result<Box<dyn Read>> {
        let raw: Box<dyn Read> = match self.bytes {
            Bytes::File(mut file) => Box::new(file.rewind().map(|()| file).map_err(unreadable)?),
            Bytes::Pipe { seen, rest } => Box::new(io::Cursor::new(seen).chain(rest)),
        };
        Ok(unzipped(raw, self.is_gzipped))
    }

    /// The file itself, if it can be read at any position.
    pub(super) fn into_file(self) -> Result<File, Self> {
        match self.bytes {
            Bytes::File(file) if !self.is_gzipped => Ok(file),
            _ => Err(self),
        }
    }
}

fn unzipped<'r>(raw: Box<dyn Read + 'r>, is_gzipped: bool) -> Box<dyn Read + 'r> {
    if is_gzipped { Box::new(MultiGzDecoder::new(raw)) } else { raw }
}

/// Gives what was `seen` before, and then adds to it from the `rest`.
struct Recording<'r> {
    seen: &'r mut Vec<u8>,
    rest: &'r mut dyn Read,
    position: usize,
}

impl Read for Recording<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.position == self.seen.len() {
            let count = self.rest.read(out)?;
            self.seen.extend_from_slice(&out[..count]);
        }
        let count = (&self.seen[self.position..]).read(out)?;
        self.position += count;
        Ok(count)
    }
}
