//! Pieces of error messages that help the user find the right name.

use std::fmt::Display;

/// `; did you mean "x"?` for the known name nearest to `given`, or nothing if none is near.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MIN_SIMILARITY: f64 = 0.6;
    let given = given.trim().to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&given, &name.to_lowercase()), name))
        .filter(|(similarity, _)| *similarity >= MIN_SIMILARITY)
        .max_by(|(a, _), (b, _)| a.total_cmp(b))
        .map_or_else(String::new, |(_, name)| format!("; did you mean {name:?}?"))
}

/// The items with commas between them, cut short if there are many.
pub fn short_list(items: impl IntoIterator<Item = impl Display>) -> String {
    const MAX_SHOWN: usize = 12;
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(MAX_SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
