//! Tells free text from categories and ids. `docs/raw-tables.md` has the rule in words.

use boskage_data::Categories;
use boskage_model::{TermKind, Tokenizer};
use boskage_runtime::Result;

use super::Shard;
use super::text_sample::{SampleSize, TextSample};

const SAMPLE_SIZE: SampleSize = SampleSize { rows: 20_000, bytes: 1 << 21 };
/// Fewer distinct values than this are categories, however long they are.
const MIN_DISTINCT: usize = 20;
/// The words of this many distinct values are counted.
const MAX_COUNTED: usize = 500;
/// Text has at least this many words in a value, on average.
const MIN_WORDS: f64 = 1.75;
/// At least this fraction of its rows have a value that no other row has. That is also about the
/// fraction of new rows for which a category would be useless (Good 1953).
const MIN_UNIQUE_FRACTION: f64 = 0.1;
/// Sentences are text even if they repeat, unless there are few of them.
const MIN_WORDS_IN_SENTENCE: f64 = 6.0;
const MIN_DISTINCT_SENTENCES: usize = 100;

pub(crate) fn is_free_text(strings: &Categories, shard: Shard<'_>) -> Result<bool> {
    if shard.context.collective.total(strings.levels().len() as u64)? < MIN_DISTINCT as u64 {
        return Ok(false);
    }
    let TextSample { texts, text_of_row, .. } = TextSample::draw(strings, SAMPLE_SIZE, shard)?;
    if texts.len() < MIN_DISTINCT {
        return Ok(false);
    }
    let mut tokenizer = Tokenizer::default();
    let counted = texts.iter().step_by(texts.len().div_ceil(MAX_COUNTED));
    let words = counted.clone().map(|(text, _)| count_real_words(&text.to_text(), &mut tokenizer));
    let mean_words = words.sum::<usize>() as f64 / counted.len() as f64;
    let unique = texts.iter().filter(|&&(_, rows)| rows == 1).count();

    let rarely_repeats = unique as f64 >= MIN_UNIQUE_FRACTION * text_of_row.len() as f64;
    let are_sentences =
        mean_words >= MIN_WORDS_IN_SENTENCE && texts.len() >= MIN_DISTINCT_SENTENCES;
    Ok((mean_words >= MIN_WORDS && rarely_repeats) || are_sentences)
}

/// Digits alone make no word. An address or a code in ASCII is one word, whatever marks divide it.
fn count_real_words(text: &str, tokenizer: &mut Tokenizer) -> usize {
    let has_letters = |piece: &&str| piece.contains(char::is_alphabetic);
    let count = |piece: &str| {
        if piece.is_ascii() {
            return 1;
        }
        let mut words = 0;
        tokenizer.load(piece);
        tokenizer.for_each_word(|kind, term| {
            words += usize::from(kind == TermKind::Word && has_letters(&term));
        });
        words
    };
    Tokenizer::start_of(text).split_whitespace().filter(has_letters).map(count).sum()
}
