//! A jagged array: many short lists in one allocation, laid out like the rows of a CSR matrix.

#[derive(Debug, Default)]
pub(crate) struct Jagged<T> {
    /// List `i` is `items[offsets[i]..offsets[i + 1]]`.
    offsets: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Jagged<T> {
    /// Fills `lists` lists by counting sort. `produce` must call its argument with `(list, item)` for
    /// each item. It is run twice: once to count, and once to fill.
    pub(super) fn collect(lists: usize, produce: impl Fn(&mut dyn FnMut(usize, T))) -> Self {
        // `offsets[list + 1]` holds in turn the list's length, its start, and its end.
        let mut offsets = vec![0u32; lists + 1];
        produce(&mut |list, _| offsets[list + 1] += 1);
        let mut total = 0;
        for offset in &mut offsets {
            let length = *offset;
            *offset = total;
            total += length;
        }
        let mut items = vec![T::default(); total as usize];
        produce(&mut |list, item| {
            items[offsets[list + 1] as usize] = item;
            offsets[list + 1] += 1;
        });
        Self { offsets, items }
    }

    /// Replaces each item with `convert(list, item)`.
    pub(super) fn map<U>(self, convert: impl Fn(usize, T) -> U) -> Jagged<U> {
        let mut items = Vec::with_capacity(self.items.len());
        for list in 0..self.offsets.len() - 1 {
            items.extend(self.get(list).iter().map(|&item| convert(list, item)));
        }
        Jagged { offsets: self.offsets, items }
    }

    #[inline(always)]
    pub(crate) fn get(&self, list: usize) -> &[T] {
        &self.items[self.offsets[list] as usize..self.offsets[list + 1] as usize]
    }
}
