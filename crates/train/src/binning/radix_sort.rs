//! Sorts the sampled values of a column, by a least-significant-digit radix sort on their nearest `f32`s.
//! No value may be NaN or zero.

use boskage_math::{SCATTER_WIDTH, scatter_each};

use crate::sort::prefix_sums::counts_to_offsets;

/// Three digits cover an `f32`, and the counts of one stay in the L1 cache.
const DIGIT_BITS: usize = 11;
const DIGITS: usize = 3;
/// With fewer values, clearing and summing the counts costs more than comparing.
const MIN_VALUES: usize = 512;

/// The `values` in increasing order, if `f32` holds them all exactly. They then take half the room.
pub(super) fn sorted_if_f32(values: &[f64]) -> Option<impl ExactSizeIterator<Item = f64> + use<>> {
    // Unlike `all`, this has no early exit, and so it vectorises.
    let are_exact = |values: &[f64]| {
        values.iter().fold(true, |all, &value| all & (f64::from(value as f32) == value))
    };
    if !values.chunks(MIN_VALUES).all(are_exact) {
        return None;
    }
    let mut keys = Vec::from_iter(values.iter().copied().map(key_of));
    if keys.len() < MIN_VALUES {
        keys.sort_unstable();
    } else {
        sort_by_key(&mut keys, |key| key);
    }
    Some(keys.into_iter().map(value_of))
}

pub(super) fn sort_by_value<T: Copy>(items: &mut Vec<T>, value: impl Fn(T) -> f64) {
    let compare = |a: &T, b: &T| value(*a).total_cmp(&value(*b));
    if items.len() < MIN_VALUES {
        return items.sort_unstable_by(compare);
    }
    sort_by_key(items, |item| key_of(value(item)));
    let same_key = |a: &T, b: &T| value(*a) as f32 == value(*b) as f32;
    for run in items.chunk_by_mut(same_key).filter(|run| run.len() > 1) {
        run.sort_unstable_by(compare);
    }
}

/// An integer that sorts as the nearest `f32` does.
#[inline(always)]
fn key_of(value: f64) -> u32 {
    let bits = (value as f32).to_bits();
    bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)
}

#[inline(always)]
fn value_of(key: u32) -> f64 {
    f32::from_bits(key ^ ((!key as i32 >> 31) as u32 | 1 << 31)).into()
}

fn sort_by_key<T: Copy>(items: &mut Vec<T>, key: impl Fn(T) -> u32) {
    let digit =
        |key: u32, position: usize| (key as usize >> (position * DIGIT_BITS)) % (1 << DIGIT_BITS);
    let mut counts = [[0u32; 1 << DIGIT_BITS]; DIGITS];
    scatter_each(items, |item| {
        let key = key(item);
        (0..DIGITS).for_each(|position| counts[position][digit(key, position)] += 1);
    });
    let mut sorted = items.clone();
    for (position, cursors) in counts.iter_mut().enumerate() {
        // Small whole numbers, for one, all have the same low digit.
        if cursors[digit(key(items[0]), position)] as usize == items.len() {
            continue;
        }
        counts_to_offsets(cursors);
        let mut place_of = |item| {
            let cursor = &mut cursors[digit(key(item), position)];
            std::mem::replace(cursor, *cursor + 1) as usize
        };
        let (destination, (groups, rest)) = (&mut sorted[..], items.as_chunks::<SCATTER_WIDTH>());
        for &group in groups {
            let mut places = [0; SCATTER_WIDTH];
            (0..SCATTER_WIDTH).for_each(|index| places[index] = place_of(group[index]));
            (0..SCATTER_WIDTH).for_each(|index| destination[places[index]] = group[index]);
        }
        rest.iter().for_each(|&item| destination[place_of(item)] = item);
        std::mem::swap(items, &mut sorted);
    }
}

#[cfg(test)]
mod tests {
    use boskage_math::RandomKey;

    use super::*;

    #[test]
    fn the_radix_sort_equals_a_comparison_sort() {
        let random = RandomKey::new(2);
        let kinds: [(bool, &dyn Fn(u64) -> f64); 4] = [
            (true, &|n| f32::from_bits(random.draw(n % 3000) as u32).into()),
            (true, &|n| (random.draw(n) % 200) as f64),
            (false, &|n| f64::from_bits(random.draw(n))),
            (false, &|n| 1.7e9 + (random.draw(n) % 9999) as f64),
        ];
        for ((is_f32, number), count) in
            kinds.into_iter().flat_map(|kind| [(kind, 99), (kind, 5000)])
        {
            let mut values =
                Vec::from_iter((0..count).map(number).filter(|value| value.abs() > 0.0));
            let mut expected = values.clone();
            expected.sort_by(f64::total_cmp);
            let sorted = sorted_if_f32(&values).map(Vec::from_iter);
            assert_eq!(sorted.as_ref(), is_f32.then_some(&expected));
            sort_by_value(&mut values, |value| value);
            assert_eq!(values, expected);
        }
    }
}
