//! Parses numbers as spreadsheets and programs write them, and tells them from codes such as `C85`.

use super::ambiguity::Candidates;

const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
/// Characters that group thousands under either decimal mark.
const GROUP_SEPARATORS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

pub fn read_bool(cell: &str) -> Option<bool> {
    let is = |word: &str| cell.eq_ignore_ascii_case(word);
    (is("true") || is("false")).then(|| is("true"))
}

/// The cell's value with a decimal point, and with a decimal comma.
pub fn read_number(cell: &str) -> Candidates<f64> {
    match cell.parse::<f64>() {
        Ok(number) if number.is_nan() => Candidates([None; 2]),
        Ok(number) if !cell.contains('.') => Candidates::certain(number),
        // Only a point before the last three digits could be grouping them.
        Ok(number) if cell.as_bytes().iter().nth_back(3) != Some(&b'.') => {
            Candidates([Some(number), None])
        }
        Ok(number) => Candidates([Some(number), read_formatted(cell, ',', '.')]),
        Err(_) => Candidates([read_formatted(cell, '.', ','), read_formatted(cell, ',', '.')]),
    }
}

/// Whether the cell holds a number, under either decimal mark.
pub fn is_number(cell: &str) -> bool {
    read_number(cell).exist()
}

pub fn currency(cell: &str) -> Option<char> {
    cell.chars().find(|c| CURRENCIES.contains(c))
}

/// What follows the number in a cell such as `39.1 mm`.
pub fn unit(cell: &str) -> Option<&str> {
    let (number, unit) = cell.split_at(cell.find(|c: char| c.is_alphabetic() || c == '°')?);
    read_number(number.trim_end()).exist().then_some(unit)
}

/// Whether a cell that is not a number looks like a code, such as `C85`, `12B`, `PC 17599` or `A`.
/// A measurement such as `5 kg` does not, nor does a remark such as `about 5`.
pub fn looks_like_code(cell: &str) -> bool {
    if !cell.bytes().any(|byte| byte.is_ascii_digit()) {
        return matches!(cell.as_bytes(), [b'A'..=b'Z']);
    }
    if cell.starts_with(char::is_uppercase) {
        return true;
    }
    let is_unit_of_measure = |unit: &str| {
        let is_word = unit.chars().count() > 1 && unit.contains(char::is_lowercase);
        let is_bare_integer = is_all_digits(&cell[..cell.len() - unit.len()]);
        !unit.contains(char::is_numeric) && (is_word || !is_bare_integer)
    };
    let is_remark = || cell.contains(char::is_whitespace) && cell.contains(char::is_lowercase);
    cell.starts_with(char::is_alphanumeric)
        && cell.contains(char::is_alphabetic)
        && !is_remark()
        && !unit(cell).is_some_and(is_unit_of_measure)
}

/// Whether the cell is a number in its plainest spelling, so that parsing it loses nothing. Codes
/// such as `007`, `1.10` and `1E5` are not.
pub fn is_canonical_number(cell: &str) -> bool {
    let unsigned = cell.strip_prefix('-').unwrap_or(cell);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let is_exact = cell.parse::<i64>().is_ok() || cell.parse::<u64>().is_ok();
    is_all_digits(whole)
        && is_all_digits(fraction)
        && (whole == "0" || !whole.starts_with('0'))
        && (fraction == "0" || !fraction.ends_with('0'))
        && (is_exact || whole.len() + fraction.len() <= 15)
}

pub fn is_all_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Reads what a spreadsheet's number formats write: `1.234,5`, `-$12`, `(3.50)`, `15 %`.
fn read_formatted(cell: &str, decimal_mark: char, group_mark: char) -> Option<f64> {
    let strip_currency = |text| str::trim(str::trim_matches(text, CURRENCIES));
    let cell = strip_currency(cell);
    let in_brackets = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let (sign, cell) = match in_brackets.or_else(|| cell.strip_prefix(['-', '−'])) {
        Some(rest) => ("-", strip_currency(rest)),
        None => ("", cell.strip_prefix('+').unwrap_or(cell)),
    };
    let (digits, exponent) = match cell.strip_suffix('%') {
        Some(rest) => (rest.trim_end(), "-2"),
        None => cell.split_once(['e', 'E']).unwrap_or((cell, "0")),
    };
    let (whole, fraction) = digits.split_once(decimal_mark).unwrap_or((digits, "0"));
    if !is_all_digits(fraction) || digits.is_empty() {
        return None;
    }
    let whole = if whole.is_empty() { String::new() } else { remove_grouping(whole, group_mark)? };
    // Parsing all the digits at once rounds exactly as the plain spelling would.
    format!("{sign}{whole}.{fraction}e{exponent}").parse().ok()
}

/// The digits of `1234567`, `1,234,567` or, as in India, `12,34,567`.
fn remove_grouping(whole: &str, group_mark: char) -> Option<String> {
    let groups: Vec<&str> =
        whole.split(|c| c == group_mark || GROUP_SEPARATORS.contains(&c)).collect();
    let is_regular = match groups[..] {
        [first, ref middle @ .., last] => {
            let has_length = |length| middle.iter().all(|group| group.len() == length);
            let is_indian = group_mark == ',' && has_length(2) && !whole.contains(GROUP_SEPARATORS);
            first.len() <= 3
                && !first.starts_with('0')
                && last.len() == 3
                && (has_length(3) || is_indian)
        }
        _ => true,
    };
    (is_regular && groups.iter().all(|group| is_all_digits(group))).then(|| groups.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_a_candidate_for_each_mark_that_fits() {
        let both = |number| [Some(number); 2];
        for (cell, expected) in [
            ("12", both(12.0)),
            ("-inf", both(f64::NEG_INFINITY)),
            ("1\u{a0}234", both(1234.0)),
            ("($5)", both(-5.0)),
            ("1.5e3", [Some(1500.0), None]),
            ("0.123", [Some(0.123), None]),
            ("-$1,234.50", [Some(-1234.5), None]),
            ("12,34,567", [Some(1_234_567.0), None]),
            ("33.3%", [Some(0.333), None]),
            ("−1.234,5 €", [None, Some(-1234.5)]),
            ("1,5E-03", [None, Some(0.0015)]),
            ("1234,567", [None, Some(1234.567)]),
            ("1,234", [Some(1234.0), Some(1.234)]),
            ("1.234", [Some(1.234), Some(1234.0)]),
        ] {
            assert_eq!(read_number(cell).0, expected, "{cell}");
        }
        for word in ["$", "%", "e5", "1,2,3", "1.2.3", "12 34", "--1", "1e", "5 kg", "Nan", "()"] {
            assert!(!read_number(word).exist(), "{word}");
        }
    }

    #[test]
    fn a_code_is_told_from_a_measure_and_a_remark() {
        assert!(
            ["C85", "12B", "7a", "3a4f", "STON/O2. 3101282", "A"].into_iter().all(looks_like_code)
        );
        assert!(
            !["5 kg", "5kg", "5 G", "1.5k", "about 5", "<1e3", "lost"]
                .into_iter()
                .any(looks_like_code)
        );
    }

    #[test]
    fn a_code_is_not_a_canonical_number() {
        assert!(
            ["7", "-7", "7.0", "0.25", "18446744073709551615"].into_iter().all(is_canonical_number)
        );
        assert!(
            !["007", "+7", "1.10", "1E5", "123456789012345678901"]
                .into_iter()
                .any(is_canonical_number)
        );
    }
}
