//! Types that the host and the device lay out alike. A struct is declared once, in Rust, and its
//! CUDA declaration is printed from that.

use std::marker::PhantomData;

use boskage_model::shap::{Partner, Point, Step};
use boskage_model::{FlatLinear, FlatNode, FlatTerm, FlatTree};
use boskage_train::fixed_point::{GradientPair, GradientStats, RowCount};

/// # Safety
///
/// The type must have the layout of the C type that it names, and be valid for any bits.
pub(crate) unsafe trait Repr: Copy + Send + Sync + 'static {
    fn c_name() -> String;
}

macro_rules! reprs {
    ($($type:ty: $name:literal),+ $(,)?) => {$(
        // SAFETY: each is a number, or a `Pod` struct that `kernels/prelude.cuh` declares with the
        // same fields.
        unsafe impl Repr for $type {
            fn c_name() -> String {
                $name.into()
            }
        }
    )+};
}

reprs! {
    u8: "u8", u16: "u16", u32: "u32", u64: "u64", i64: "i64", f64: "double", [i32; 2]: "int2",
    GradientPair: "GradientPair", GradientStats: "GradientStats", RowCount: "RowCount", FlatNode: "FlatNode", FlatTree: "FlatTree",
    FlatLinear: "FlatLinear", FlatTerm: "FlatTerm",
    Step: "Step", Point: "Point", Partner: "Partner",
}

/// An address on the device.
#[repr(transparent)]
pub(crate) struct Ptr<T>(u64, PhantomData<T>);

impl<T> Ptr<T> {
    pub(crate) const NULL: Self = Self::at(0);

    pub(crate) const fn at(address: u64) -> Self {
        Self(address, PhantomData)
    }

    pub(crate) fn address(self) -> u64 {
        self.0
    }

    pub(crate) fn plus(self, elements: usize) -> Self {
        Self::at(self.0 + (elements * size_of::<T>()) as u64)
    }

    /// The address as it was, before moving past so many `elements`.
    pub(crate) fn take(&mut self, elements: usize) -> Self {
        std::mem::replace(self, self.plus(elements))
    }
}

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

// SAFETY: a device pointer is 64 bits.
unsafe impl<T: Repr> Repr for Ptr<T> {
    fn c_name() -> String {
        format!("{}*", T::c_name())
    }
}

/// The one argument of the kernel that is named after it: `MoveRows` for `run_MoveRows`.
pub(crate) trait Arguments: Repr {
    const KERNEL: &'static str;
}

/// Declares structs for both sides, and a function `declarations` that prints them as CUDA.
macro_rules! shared_structs {
    ($(
        $(#[$meta:meta])*
        struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty),+ $(,)? }
    )+) => {
        $(
            $(#[$meta])*
            #[derive(Clone, Copy)]
            #[repr(C)]
            pub(crate) struct $name { $($(#[$field_meta])* pub(crate) $field: $type),+ }

            // SAFETY: both sides lay out the same `Repr` fields by C's rules, and the printed
            // declaration asserts the size.
            unsafe impl $crate::repr::Repr for $name {
                fn c_name() -> String {
                    stringify!($name).into()
                }
            }

            impl $crate::repr::Arguments for $name {
                const KERNEL: &'static str = concat!("run_", stringify!($name));
            }
        )+

        pub(crate) fn declarations() -> String {
            [$(format!(
                "struct {name} {{ {} }};\nstatic_assert(sizeof({name}) == {}, \"{name}\");\n",
                [$(format!("{} {};", <$type as $crate::repr::Repr>::c_name(), stringify!($field))),+].join(" "),
                size_of::<$name>(),
                name = stringify!($name),
            )),+]
            .concat()
        }
    };
}

pub(crate) use shared_structs;
