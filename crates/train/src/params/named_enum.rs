//! Enums whose variants users select by name.

/// An enum with one or more names for each variant.
pub(crate) trait Named: Copy + PartialEq + 'static {
    /// Each variant with its canonical name, followed by its aliases from other libraries.
    const NAMES: &[(Self, &[&str])];

    /// Looks a variant up by any of its names.
    fn named(name: &str) -> Option<Self> {
        let (variant, _) = Self::NAMES.iter().find(|(_, names)| names.contains(&name))?;
        Some(*variant)
    }

    fn canonical_name(self) -> &'static str {
        let entry = Self::NAMES.iter().find(|(variant, _)| *variant == self);
        let (_, names) = entry.expect("every variant has a name");
        names[0]
    }
}

/// Declares an enum from lines of the form `Variant = "name" | "alias",`, and implements [`Named`],
/// `Display` and the conversion to a parameter value for it.
macro_rules! named_enum {
    (
        $(#[$meta:meta])*
        $visibility:vis enum $type:ident {
            $($(#[$doc:meta])* $variant:ident = $($name:literal)|+,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        $visibility enum $type { $($(#[$doc])* $variant,)+ }

        impl $crate::params::Named for $type {
            const NAMES: &[(Self, &[&str])] = &[$((Self::$variant, &[$($name),+])),+];
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::params::Named::canonical_name(*self))
            }
        }

        impl From<$type> for boskage_model::Value {
            fn from(variant: $type) -> Self {
                variant.to_string().into()
            }
        }
    };
}

pub(crate) use named_enum;
