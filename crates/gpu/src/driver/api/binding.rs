//! Declares a C library's functions, to be looked up at run time.

use std::ffi::c_int;
use std::path::Path;

/// What nearly every function returns. It is 0 for success.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
#[must_use]
pub(crate) struct Status(pub c_int);

impl Status {
    pub(crate) const SUCCESS: Self = Self(0);

    pub(crate) fn check(self) -> Result<(), Self> {
        if self == Self::SUCCESS { Ok(()) } else { Err(self) }
    }
}

/// Calls a function that writes its result through a pointer.
pub(crate) fn result_of<T: Default>(call: impl FnOnce(*mut T) -> Status) -> Result<T, Status> {
    let mut result = T::default();
    call(&raw mut result).check().map(|()| result)
}

pub(crate) type Library = &'static libloading::Library;

/// A bare file name is looked for on the system's library path. The library is never unloaded, so pointers to
/// its functions stay valid.
pub(crate) fn load(path: &Path) -> Option<Library> {
    // SAFETY: loading a vendor's library runs only its own initialisers.
    unsafe { libloading::Library::new(path) }.ok().map(|library| &*Box::leak(Box::new(library)))
}

/// Declares a struct of function pointers. Each has a name in NVIDIA's library, in AMD's, or in both.
macro_rules! functions {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident {$(
        $field:ident($($parameter:ty),*) -> $result:ty = $(cuda $cuda:literal)? $(hip $hip:literal)?;
    )+}) => {
        $(#[$attribute])*
        $visibility struct $name {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> $result),+
        }

        impl $name {
            /// For comparing with the real headers: each function's name in HIP, and the names and sizes of
            /// its result and its parameters.
            #[cfg(test)]
            #[allow(dead_code, reason = "NVIDIA's own functions have no such check")]
            pub(crate) const HIP_DECLARATIONS: &[(&str, &[(&str, usize)])] = &[$((
                concat!($($hip)?),
                &[(stringify!($result), size_of::<$result>()) $(, (stringify!($parameter), size_of::<$parameter>()))*],
            )),+];

            /// `None` if the `library` lacks one of them.
            pub(crate) fn of(library: $crate::driver::api::Library, vendor: boskage_train::Vendor) -> Option<Self> {
                let is_nvidia = vendor == boskage_train::Vendor::Nvidia;
                Some(Self {$($field: {
                    let name: &str = [concat!($($hip)?), concat!($($cuda)?)][usize::from(is_nvidia)];
                    // SAFETY: the type is the one in the vendor's header.
                    *unsafe { library.get(name) }.ok()?
                }),+})
            }
        }
    };
}

/// Declares constants of HIP, each with its name in the headers.
macro_rules! hip_constants {
    ($($visibility:vis $name:ident: $type:ty = $value:literal as $c_name:literal;)+) => {
        $($visibility const $name: $type = $value;)+

        #[cfg(test)]
        pub(super) const HIP_CONSTANTS: &[(&str, i64)] = &[$(($c_name, $value)),+];
    };
}

pub(crate) use {functions, hip_constants};
