//! Numbers as a reader wants them: to about three digits, with thousands set apart.

pub(super) fn count(count: usize) -> String {
    with_separators(&count.to_string())
}

pub(super) fn percent(share: f64) -> String {
    format!("{}%", to_digits(100.0 * share, if share.abs() < 0.1 { 2 } else { 3 }))
}

pub(super) fn rounded(value: f64) -> String {
    to_digits(value, 3)
}

/// With this many significant `digits`, except that no digit before the point is dropped.
pub(super) fn to_digits(value: f64, digits: usize) -> String {
    if value == 0.0 {
        return "0".into();
    }
    if !(1e-5..1e15).contains(&value.abs()) {
        return format!("{value:.*e}", digits - 1);
    }
    let decimals = (digits as i32 - 1 - magnitude(value)).max(0) as usize;
    let text = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let (sign, fraction) = (if value < 0.0 { "−" } else { "" }, fraction.trim_end_matches('0'));
    // Years and other numbers of four digits read better without a separator.
    let whole = if whole.len() > 4 { with_separators(whole) } else { whole.into() };
    format!("{sign}{whole}{}{fraction}", if fraction.is_empty() { "" } else { "." })
}

/// The power of ten of the first digit.
pub(super) fn magnitude(value: f64) -> i32 {
    format!("{value:e}")
        .rsplit_once('e')
        .and_then(|(_, exponent)| exponent.parse().ok())
        .unwrap_or(0)
}

fn with_separators(digits: &str) -> String {
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_and_all_whole_ones() {
        let texts = [0.012345, -1.5, 2019.0, 1234567.8, 100.0, 3e-9].map(rounded);
        assert_eq!(texts, ["0.0123", "−1.5", "2019", "1,234,568", "100", "3.00e-9"]);
        assert_eq!([0.00123, 0.4567].map(percent), ["0.12%", "45.7%"]);
    }
}
