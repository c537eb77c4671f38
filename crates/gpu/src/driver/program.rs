//! Programs, and the cache of those that a GPU has loaded.

use std::any::Any;
use std::fmt::Debug;

use super::Grid;
use crate::source::Source;

/// Kernels that are compiled together, when the first of them is launched.
///
/// A value of this type is also the key under which they are cached, so equal values must write the
/// same source.
pub(crate) trait Program: Copy + Debug + PartialEq + Send + 'static {
    /// The threads in a block, unless a kernel says otherwise.
    const THREADS: usize = Grid::THREADS;
    /// Whether its kernel loops over many different phases. See `thread_in_block` in the prelude.
    const IS_PERSISTENT: bool = false;

    fn write_source(self, source: &mut Source);
}

/// The whole text to compile.
pub(super) fn source_text<P: Program>(program: P) -> String {
    let mut source = Source::default();
    source.constant("THREADS", P::THREADS);
    source.constant("IS_PERSISTENT", P::IS_PERSISTENT);
    source.constant("WARP", format_args!("{}u", Grid::WARP));
    source.code(include_str!("prelude.cuh"));
    source.code(include_str!("warps.cuh"));
    program.write_source(&mut source);
    source.into_text()
}

/// A map whose keys may be of any type. A process uses a few dozen, so it searches them in turn.
pub(super) struct AnyKeyMap<V>(Vec<(Box<dyn Any + Send>, V)>);

impl<V: Copy> AnyKeyMap<V> {
    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) fn get<K: Any + PartialEq>(&self, key: &K) -> Option<V> {
        let entry = self.0.iter().find(|(stored, _)| stored.downcast_ref() == Some(key));
        entry.map(|&(_, value)| value)
    }

    pub(super) fn insert(&mut self, key: impl Any + Send, value: V) {
        self.0.push((Box::new(key), value));
    }
}

/// Compiles a program, which needs no GPU. The target is the oldest GPU that CUDA 13 supports, unless
/// `scripts/check-hip` has named one of AMD's. That script then reads the code from the cache.
#[cfg(test)]
pub(crate) fn assert_compiles(program: impl Program) {
    use boskage_train::Vendor::{Amd, Nvidia};

    use super::compiler::{Compiler, Target};

    let source = source_text(program);
    let code = match std::env::var("BOSKAGE_TEST_AMD_ARCHITECTURE") {
        Ok(architecture) => {
            Compiler::find(&Target { vendor: Amd, architecture, driver_version: (6, 3) })
                .and_then(|compiler| compiler.compile_cached(&source))
        }
        Err(_) => Compiler::find(&Target {
            vendor: Nvidia,
            architecture: "sm_75".into(),
            driver_version: (99, 0),
        })
        .and_then(|compiler| compiler.compile(&source)),
    };
    if let Err(error) = code {
        panic!("{program:?}: {error}");
    }
}
