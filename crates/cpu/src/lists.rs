//! Many short lists in one allocation.

#[derive(Debug, Default)]
pub(crate) struct Lists<T> {
    /// 0, and then where each list ends.
    ends: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// `produce` is run twice, and names each item's list both times.
    pub(crate) fn collect(lists: usize, produce: impl Fn(&mut dyn FnMut(usize, T))) -> Self {
        let mut ends = vec![0u32; lists + 1];
        produce(&mut |list, _| ends[list + 1] += 1);
        let mut total = 0;
        ends.iter_mut().for_each(|end| total += std::mem::replace(end, total));
        let mut items = vec![T::default(); total as usize];
        produce(&mut |list, item| {
            items[ends[list + 1] as usize] = item;
            ends[list + 1] += 1;
        });
        Self { ends, items }
    }

    /// `convert` is also told the list that an item is in.
    pub(crate) fn map<U>(self, convert: impl Fn(usize, T) -> U) -> Lists<U> {
        let mut items = Vec::with_capacity(self.items.len());
        for list in 0..self.ends.len() - 1 {
            items.extend(self.get(list).iter().map(|&item| convert(list, item)));
        }
        Lists { ends: self.ends, items }
    }

    #[inline(always)]
    pub(crate) fn get(&self, list: usize) -> &[T] {
        &self.items[self.ends[list] as usize..self.ends[list + 1] as usize]
    }
}
