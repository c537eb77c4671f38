//! Enums of formulas whose constants can be numbers, vectors, or the arguments of a GPU kernel.

/// Declares an enum over `R`, the type of its variants' fields.
macro_rules! formulas {
    (
        $(#[$meta:meta])*
        pub enum $name:ident { $($(#[$doc:meta])* $variant:ident $({ $($field:ident),+ })?,)+ }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name<R = f64> { $($(#[$doc])* $variant $({ $($field: R),+ })?,)+ }

        impl<R: Copy> $name<R> {
            /// The same formula with each constant converted, in the order of its fields.
            #[inline(always)]
            pub fn map<S>(self, mut convert: impl FnMut(R) -> S) -> $name<S> {
                match self {$(
                    Self::$variant $({ $($field),+ })? =>
                        $name::$variant $({ $($field: convert($field)),+ })?,
                )+}
            }
        }

        impl $name<()> {
            pub const ALL: &[Self] = &[$(Self::$variant $({ $($field: ()),+ })?),+];
        }
    };
}

pub(crate) use formulas;
