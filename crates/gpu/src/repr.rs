//! Types that the host and the device lay out alike.
//!
//! A struct is declared once, in Rust. Its CUDA declaration is printed from that, with assertions of
//! its size and of every field's offset, so a difference in layout fails to compile.

use std::marker::PhantomData;

use crate::source::Source;

/// A type that can be copied to and from the device as bytes.
///
/// # Safety
///
/// It must have the layout of the CUDA type that it names, and be valid for any bits.
pub(crate) unsafe trait Repr: Copy + Send + Sync + 'static {
    fn cuda_name() -> String;

    /// Adds its declaration to `source`, after those of its fields, unless it is there already.
    fn declare(_source: &mut Source) {}
}

/// The single argument of the kernel that is named after it: `MoveRows` for `KERNEL(MoveRows)`.
pub(crate) trait KernelArguments: Repr {
    const KERNEL: &'static str;
}

macro_rules! primitives {
    ($($type:ty => $name:literal),+ $(,)?) => {$(
        // SAFETY: the name is built in, or defined in `driver/prelude.cuh`, as the same numbers.
        unsafe impl Repr for $type {
            fn cuda_name() -> String {
                $name.into()
            }
        }
    )+};
}

primitives! {
    u8 => "u8", u16 => "u16", u32 => "u32", u64 => "u64", i64 => "i64", f64 => "double",
    [i32; 2] => "int2", [f64; 2] => "TwoDoubles",
}

/// An address on the device. The host can compute with it, but never follows it.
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

    pub(crate) fn is_null(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn cast<U>(self) -> Ptr<U> {
        Ptr::at(self.0)
    }

    pub(crate) fn plus(self, elements: usize) -> Self {
        Self::at(self.0 + (elements * size_of::<T>()) as u64)
    }

    /// Hands out the next so many elements of an array: returns this address, and moves past them.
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

// SAFETY: a device pointer has 64 bits.
unsafe impl<T: Repr> Repr for Ptr<T> {
    fn cuda_name() -> String {
        format!("{}*", T::cuda_name())
    }

    fn declare(source: &mut Source) {
        T::declare(source);
    }
}

/// One field of a struct, as its CUDA declaration needs it.
pub(crate) struct Field {
    name: &'static str,
    offset: usize,
    type_name: String,
}

impl Field {
    /// Also declares the field's type, which `_access` is only there to infer.
    pub(crate) fn new<S, F: Repr>(
        source: &mut Source,
        name: &'static str,
        offset: usize,
        _access: fn(&S) -> &F,
    ) -> Self {
        F::declare(source);
        Self { name, offset, type_name: F::cuda_name() }
    }
}

/// Prints the struct `S` with its fields in the order of their offsets, and asserts its layout.
pub(crate) fn print_struct<S: Repr>(source: &mut Source, attributes: &str, fields: &mut [Field]) {
    let name = S::cuda_name();
    fields.sort_by_key(|field| field.offset);
    source.code(&format!("struct {attributes} {name} {{"));
    for field in &*fields {
        source.code(&format!("    {} {};", field.type_name, field.name));
    }
    source.code(&format!("}};\nstatic_assert(sizeof({name}) == {});", size_of::<S>()));
    for Field { name: field, offset, .. } in &*fields {
        source.code(&format!("static_assert(OFFSET_OF({name}, {field}) == {offset});"));
    }
}

/// Implements [`Repr`] for structs that exist already, such as those of other crates, given the names
/// of all their fields. `as "alignas(16)"` adds attributes on the device.
macro_rules! impl_repr {
    ($($name:ident $(<$parameter:ty>)? $(as $attributes:literal)? { $($field:ident),+ $(,)? })+) => {$(
        // SAFETY: every field is `Repr`, and the printed declaration asserts the whole layout.
        unsafe impl $crate::repr::Repr for $name $(<$parameter>)? {
            fn cuda_name() -> String {
                stringify!($name).into()
            }

            fn declare(source: &mut $crate::source::Source) {
                // This pattern fails to compile if a field is not listed.
                let _ = |Self { $($field: _),+ }: Self| ();
                if source.begin_struct(stringify!($name)) {
                    let mut fields = [$($crate::repr::Field::new(
                        source,
                        stringify!($field),
                        std::mem::offset_of!(Self, $field),
                        |this: &Self| &this.$field,
                    )),+];
                    $crate::repr::print_struct::<Self>(source, concat!($($attributes)?), &mut fields);
                }
            }
        }
    )+};
}

/// Declares a module's structs for both sides, and a function `declare_structs` that adds them all to
/// a [`Source`]. Any of them can be a kernel's argument.
macro_rules! shared_structs {
    ($(
        $(#[$meta:meta])*
        struct $name:ident $(as $attributes:literal)? { $($(#[$field_meta:meta])* $field:ident: $type:ty),+ $(,)? }
    )+) => {
        $(
            $(#[$meta])*
            #[derive(Clone, Copy)]
            #[repr(C)]
            pub(crate) struct $name { $($(#[$field_meta])* pub(crate) $field: $type),+ }

            $crate::repr::impl_repr! { $name $(as $attributes)? { $($field),+ } }

            impl $crate::repr::KernelArguments for $name {
                const KERNEL: &'static str = concat!("run_", stringify!($name));
            }
        )+

        fn declare_structs(source: &mut $crate::source::Source) {
            $(<$name as $crate::repr::Repr>::declare(source);)+
        }
    };
}

pub(crate) use impl_repr;
pub(crate) use shared_structs;
