//! Transposes squares of four by four `f32`s, from which a row-major table becomes columns.

/// The columns of a square whose `rows` are given as bytes, which need not be aligned.
#[inline(always)]
pub fn transpose_f32(rows: [&[u8; 16]; 4]) -> [[f32; 4]; 4] {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and each row has the size of a vector.
    unsafe {
        use std::arch::x86_64::{_MM_TRANSPOSE4_PS, _mm_loadu_ps};
        let [mut a, mut b, mut c, mut d] = rows.map(|row| _mm_loadu_ps(row.as_ptr().cast()));
        _MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d);
        bytemuck::cast([a, b, c, d])
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the processor has NEON, and the load reads just the sixteen numbers.
    unsafe {
        let square: [f32; 16] = bytemuck::cast(rows.map(|row| *row));
        let columns = std::arch::aarch64::vld4q_f32(square.as_ptr());
        bytemuck::cast([columns.0, columns.1, columns.2, columns.3])
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    std::array::from_fn(|column| rows.map(|row| f32::from_ne_bytes(row.as_chunks().0[column])))
}

#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use super::*;

    #[test]
    fn rows_become_columns() {
        let cell = |row: usize, column: usize| (4 * row + column) as f32;
        let rows: [[f32; 4]; 4] = from_fn(|row| from_fn(|column| cell(row, column)));
        let columns = transpose_f32(rows.each_ref().map(bytemuck::cast_ref));
        assert_eq!(columns, from_fn(|column| from_fn(|row| cell(row, column))));
    }
}
