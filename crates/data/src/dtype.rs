//! The numeric types that a table can hold, at compile time and at run time.

/// A type of number that tables can hold: `bool`, an integer of up to 64 bits, `f32` or `f64`.
pub trait Element: sealed::Sealed {}

mod sealed {
    pub trait Sealed: Copy + Send + Sync + 'static {
        const DTYPE: super::Dtype;
    }
}

/// A type that cells can be read into: `f32` or `f64`.
pub trait Float: Element + Default + PartialOrd + Into<f64> {
    /// The nearest value.
    fn from_f64(value: f64) -> Self;
    /// The largest value that is at most `limit`. A value of this type is at most that exactly if
    /// it is at most `limit`.
    fn at_most(limit: f64) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn at_most(limit: f64) -> Self {
        let nearest = limit as f32;
        std::hint::select_unpredictable(f64::from(nearest) > limit, nearest.next_down(), nearest)
    }
}

impl Float for f64 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn at_most(limit: f64) -> Self {
        limit
    }
}

macro_rules! dtypes {
    ($($name:ident: $element:ty),+) => {
        /// An [`Element`] type, known at run time.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Dtype { $($name),+ }

        $(
            impl Element for $element {}
            impl sealed::Sealed for $element {
                const DTYPE: Dtype = Dtype::$name;
            }
        )+
    };
}

dtypes!(Bool: bool, U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, U64: u64, I64: i64, F32: f32, F64: f64);

/// Evaluates `$body` with `$stored` as the type in memory. A `bool` is read as `u8`, since foreign
/// memory may hold any byte there.
macro_rules! with_stored_type {
    ($dtype:expr, $stored:ident => $body:expr) => {
        with_stored_type!($dtype, $stored => $body;
            Bool: u8, U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, U64: u64, I64: i64,
            F32: f32, F64: f64)
    };
    ($dtype:expr, $stored:ident => $body:expr; $($name:ident: $type:ty),+) => {
        match $dtype {
            $(Dtype::$name => {
                type $stored = $type;
                $body
            })+
        }
    };
}

impl Dtype {
    pub fn of<T: Element>() -> Self {
        T::DTYPE
    }

    pub fn size(self) -> usize {
        with_stored_type!(self, Stored => size_of::<Stored>())
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether `f32` holds every value exactly.
    pub fn fits_f32(self) -> bool {
        self == Self::F32 || self.size() <= 2
    }
}

pub(crate) use with_stored_type;
