//! Cuts free text into *terms*: words, pairs of adjacent words, and character n-grams.
//!
//! A model finds its terms by these rules, so they are part of the model format.

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

/// The rest of a longer text is not read.
const MAX_TEXT_BYTES: usize = 1 << 14;
/// The lengths of n-grams, in characters.
const NGRAM_LENGTHS: [usize; 2] = [3, 4];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term {
    pub kind: TermKind,
    /// In lower case.
    pub text: Box<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TermKind {
    /// A word or a mark, as Unicode's rules divide text (UAX #29). In a script without spaces, that is
    /// mostly one character.
    Word,
    /// Two of those, with any space between them.
    Pair,
    /// A few characters, wherever they stand. A space is also the start or the end of the text.
    Ngram,
}

impl TermKind {
    pub const ALL: [Self; 3] = [Self::Word, Self::Pair, Self::Ngram];
}

/// Holds one text at a time, and reuses its memory for the next.
#[derive(Clone, Default)]
pub struct Tokenizer {
    /// The text in NFKC and lower case, with one space at each end and for each run of white space.
    padded: String,
    /// Where each of its characters starts, and where the last one ends.
    boundaries: Vec<usize>,
}

impl Tokenizer {
    /// The part of a `text` that is read.
    pub fn start_of(text: &str) -> &str {
        let end = (0..=MAX_TEXT_BYTES.min(text.len())).rfind(|&end| text.is_char_boundary(end));
        &text[..end.unwrap_or(0)]
    }

    pub fn load(&mut self, text: &str) {
        let (text, padded) = (Self::start_of(text), &mut self.padded);
        padded.clear();
        padded.push(' ');
        let mut push = |character: char| match character.is_whitespace() {
            false => padded.push(character),
            true if padded.ends_with(' ') => {}
            true => padded.push(' '),
        };
        if text.is_ascii() {
            text.bytes().for_each(|byte| push(byte.to_ascii_lowercase().into()));
        } else {
            // Keyboards and word processors disagree on the apostrophe.
            let plain =
                text.nfkc().map(|character| if character == '’' { '\'' } else { character });
            plain.flat_map(char::to_lowercase).for_each(&mut push);
        }
        push(' ');
    }

    /// The whole text, spelled as its terms are.
    pub fn text(&self) -> &str {
        self.padded.trim_matches(' ')
    }

    /// Visits each word and pair, and returns the number of words that are more than a mark.
    pub fn for_each_word(&self, mut visit: impl FnMut(TermKind, &str)) -> usize {
        let (mut words, mut previous_start) = (0, None);
        let mut add = |start: usize, word: &str| {
            visit(TermKind::Word, word);
            if let Some(previous_start) = previous_start.replace(start) {
                visit(TermKind::Pair, &self.padded[previous_start..start + word.len()]);
            }
            words += usize::from(word.starts_with(char::is_alphanumeric));
        };
        let mut start = 0;
        for piece in self.padded.split(' ') {
            // Most pieces are plainly one word, and Unicode's rules take several times as long.
            if !piece.is_empty() && piece.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                add(start, piece);
            } else {
                piece.split_word_bound_indices().for_each(|(at, word)| add(start + at, word));
            }
            start += piece.len() + 1;
        }
        words
    }

    pub fn for_each_ngram(&mut self, mut visit: impl FnMut(TermKind, &str)) {
        self.boundaries.clear();
        self.boundaries.extend(self.padded.char_indices().map(|(start, _)| start));
        self.boundaries.push(self.padded.len());
        for length in NGRAM_LENGTHS {
            for window in self.boundaries.windows(length + 1) {
                visit(TermKind::Ngram, &self.padded[window[0]..window[length]]);
            }
        }
    }
}

/// Finds which terms of a list a text has. A term's *id* is its position in the list.
#[derive(Debug, Default)]
pub struct TermIndex {
    /// By [`TermKind`].
    ids: [HashMap<Box<str>, u32>; 3],
}

impl TermIndex {
    pub fn new<'t>(terms: impl IntoIterator<Item = &'t Term>) -> Self {
        let mut index = Self::default();
        for (id, Term { kind, text }) in (0..).zip(terms) {
            index.ids[*kind as usize].insert(text.clone(), id);
        }
        index
    }

    pub(super) fn id_of(&self, term: &Term) -> u32 {
        self.ids[term.kind as usize][&term.text]
    }

    /// Fills `ids` with those of the terms in `text`, each once and in increasing order. Returns the
    /// number of words in it.
    pub fn find(&self, text: &str, tokenizer: &mut Tokenizer, ids: &mut Vec<u32>) -> usize {
        ids.clear();
        tokenizer.load(text);
        let mut add = |kind: TermKind, term: &str| ids.extend(self.ids[kind as usize].get(term));
        let words = tokenizer.for_each_word(&mut add);
        if !self.ids[TermKind::Ngram as usize].is_empty() {
            tokenizer.for_each_ngram(add);
        }
        ids.sort_unstable();
        ids.dedup();
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str, wanted: TermKind) -> Vec<String> {
        let (mut tokenizer, mut found) = (Tokenizer::default(), Vec::new());
        tokenizer.load(text);
        let mut add = |kind, term: &str| found.extend((kind == wanted).then(|| term.to_owned()));
        tokenizer.for_each_word(&mut add);
        tokenizer.for_each_ngram(add);
        found
    }

    #[test]
    fn case_spacing_and_encoding_do_not_matter() {
        for text in ["Don't buy CAFÉ 2.5!", " don’t\u{a0}buy\r\n cafe\u{301}  ２.5! "] {
            assert_eq!(terms(text, TermKind::Word), ["don't", "buy", "café", "2.5", "!"]);
            assert_eq!(terms(text, TermKind::Pair), ["don't buy", "buy café", "café 2.5", "2.5!"]);
        }
    }

    #[test]
    fn a_script_without_spaces_gives_characters_and_their_pairs() {
        assert_eq!(terms("不好吃", TermKind::Word), ["不", "好", "吃"]);
        assert_eq!(terms("不好吃", TermKind::Pair), ["不好", "好吃"]);
    }

    #[test]
    fn ngrams_mark_the_ends_of_the_text() {
        assert_eq!(terms("Été", TermKind::Ngram), [" ét", "été", "té ", " été", "été "]);
        assert!(terms(" ", TermKind::Ngram).is_empty());
    }

    #[test]
    fn a_long_text_is_cut_between_characters() {
        let text = format!("a{} last", "é".repeat(MAX_TEXT_BYTES));
        let words = terms(&text, TermKind::Word);
        assert_eq!(Vec::from_iter(words.iter().map(String::len)), [MAX_TEXT_BYTES - 1]);
    }
}
