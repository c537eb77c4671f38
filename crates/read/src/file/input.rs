//! The bytes of a file or a pipe, decompressed if they are gzipped. They can be previewed any
//! number of times before they are read.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use boskage_runtime::{Error, Result, error};
use flate2::read::MultiGzDecoder;

pub(super) struct Input {
    bytes: Storage,
    is_gzipped: bool,
}

enum Storage {
    File(File),
    /// A pipe cannot rewind, so the bytes that previews have taken from it are kept.
    Pipe {
        seen: Vec<u8>,
        rest: Box<dyn Read>,
    },
}

pub(super) fn read_error(cause: io::Error) -> Error {
    error!(Io, "it cannot be read: {cause}")
}

impl Input {
    /// Returns the name that messages use for the input, and the input.
    pub(super) fn open(path: &Path) -> Result<(String, Self)> {
        let pipe = |rest| Storage::Pipe { seen: Vec::new(), rest };
        let failed = |cause| Error::io("read", path, cause);
        let (name, bytes) = if path == Path::new("-") {
            ("standard input".to_owned(), pipe(Box::new(io::stdin())))
        } else {
            let file = File::open(path).map_err(failed)?;
            let can_rewind = file.metadata().map_err(failed)?.is_file();
            let bytes = if can_rewind { Storage::File(file) } else { pipe(Box::new(file)) };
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
            Storage::File(file) => Box::new(file.rewind().map(|()| file).map_err(read_error)?),
            Storage::Pipe { seen, rest } => Box::new(Replay { seen, rest, position: 0 }),
        };
        Ok(decompressed(raw, self.is_gzipped))
    }

    /// Reads from the start for the last time.
    pub(super) fn into_reader(self) -> Result<Box<dyn Read>> {
        let raw: Box<dyn Read> = match self.bytes {
            Storage::File(mut file) => Box::new(file.rewind().map(|()| file).map_err(read_error)?),
            Storage::Pipe { seen, rest } => Box::new(io::Cursor::new(seen).chain(rest)),
        };
        Ok(decompressed(raw, self.is_gzipped))
    }

    /// The file itself, if it allows random access.
    pub(super) fn into_file(self) -> Result<File, Self> {
        match self.bytes {
            Storage::File(file) if !self.is_gzipped => Ok(file),
            _ => Err(self),
        }
    }
}

fn decompressed<'r>(raw: Box<dyn Read + 'r>, is_gzipped: bool) -> Box<dyn Read + 'r> {
    if is_gzipped { Box::new(MultiGzDecoder::new(raw)) } else { raw }
}

/// Reads what was `seen` before, and then from the `rest`, which it adds to `seen`.
struct Replay<'r> {
    seen: &'r mut Vec<u8>,
    rest: &'r mut dyn Read,
    position: usize,
}

impl Read for Replay<'_> {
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
