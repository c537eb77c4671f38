//! Command-line flags that messages suggest, quoted so that they work when pasted into a shell.

/// `--name "value"`. A value that starts with a hyphen follows an `=`, or it would look like a
/// flag.
pub fn flag(name: &str, value: &str) -> String {
    format!("--{name}{}{}", separator(value), quoted(value))
}

/// Like [`flag`], but without quotes unless the value needs them.
pub fn bare_flag(name: &str, value: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "%/._-:".contains(c);
    match !value.is_empty() && value.chars().all(is_plain) {
        true => format!("--{name}{}{value}", separator(value)),
        false => flag(name, value),
    }
}

fn separator(value: &str) -> char {
    if value.starts_with('-') { '=' } else { ' ' }
}

/// Like [`flag`], for a flag that takes a comma-separated list of columns.
pub(super) fn column_flag(name: &str, column: &str) -> String {
    flag(name, &column.replace(',', "\\,"))
}

/// Whether a terminal would obey this character instead of showing it. Besides the control
/// characters, those are the ones that change the direction of text.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Double quotes work in every shell, so other quotes are used only for values that need them.
fn quoted(value: &str) -> String {
    if value.contains(is_unprintable) {
        let escape = |c: char| match is_unprintable(c) || matches!(c, '\'' | '\\') {
            true => c.to_string().bytes().map(|byte| format!("\\x{byte:02x}")).collect(),
            false => c.to_string(),
        };
        format!("$'{}'", String::from_iter(value.chars().map(escape)))
    } else if value.contains(['"', '$', '`', '\\', '!']) {
        format!("'{}'", value.replace('\'', r"'\''"))
    } else {
        format!("\"{value}\"")
    }
}
