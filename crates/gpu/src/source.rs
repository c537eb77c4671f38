//! Assembles the source of a program, in the C++ that CUDA and HIP share.

use std::collections::HashSet;
use std::fmt::Display;

/// Source text that grows at its end. As in any C++, a name must be added before what uses it.
#[derive(Default)]
pub(crate) struct Source {
    text: String,
    declared_structs: HashSet<&'static str>,
    headers: HashSet<&'static str>,
}

impl Source {
    pub(crate) fn code(&mut self, code: &str) {
        self.text.push_str(code);
        self.text.push('\n');
    }

    /// Adds the header of this `name` by calling `write`, unless it is there already.
    pub(crate) fn once(&mut self, name: &'static str, write: impl FnOnce(&mut Self)) {
        if self.headers.insert(name) {
            write(self);
        }
    }

    pub(crate) fn constant(&mut self, name: &str, value: impl Display) {
        self.code(&format!("constexpr auto {name} = {value};"));
    }

    /// Notes that a struct is being declared. Returns false if it has been already.
    pub(crate) fn begin_struct(&mut self, name: &'static str) -> bool {
        self.declared_structs.insert(name)
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }
}

/// For a traced formula: a Rust struct whose fields are symbols for those of a CUDA variable.
/// `struct_symbols!("a", Pair { x, y })` reads `a.x` and `a.y`.
macro_rules! struct_symbols {
    ($variable:expr, $type:ident { $($field:ident),+ $(,)? }) => {
        $type {$(
            $field: boskage_math::trace::Symbol::read(&format!("{}.{}", $variable, stringify!($field)))
        ),+}
    };
}

pub(crate) use struct_symbols;
