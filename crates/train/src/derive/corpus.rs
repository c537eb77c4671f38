//! The vocabulary of a column of text, and the terms of each of its values.

use std::cmp::Reverse;
use std::sync::Arc;

use boskage_data::{Categories, Features, Level};
use boskage_math::ln;
use boskage_model::{
    DerivedFeature, InputColumn, Term, TermIndex, TermKind, Tokenizer, Vocabulary,
};
use boskage_runtime::{Result, ThreadPool, ensure_memory};
use foldhash::HashMap;

use super::Shard;
use super::text_sample::{SampleSize, TextSample};

/// The vocabulary and the scores are fitted to a sample of this size.
const SAMPLE_SIZE: SampleSize = SampleSize { rows: 200_000, bytes: 1 << 25 };
/// A term of fewer rows could be a name or a secret, and would say little about new rows.
const MIN_ROWS: u32 = 3;
/// A vocabulary has at most this many terms: those of the most rows.
const MAX_TERMS: usize = 1 << 16;
/// Trees can split on this many of those, again the most frequent.
const MAX_FLAGS: usize = 300;
/// Texts with fewer words than this on average, between spaces, also get character n-grams.
const SHORT_TEXT_WORDS: f64 = 12.0;

/// The ids of a text's terms, in increasing order.
pub(super) type TermIds = Box<[u32]>;

#[derive(Debug)]
pub(crate) struct Corpus {
    pub(super) column: InputColumn,
    pub(super) vocabulary: Arc<Vocabulary>,
    /// This shard's rows that are in the sample.
    pub(super) sampled_rows: Vec<usize>,
    /// For each sampled row of all shards, a position in `sampled_terms`.
    text_of_sampled_row: Vec<u32>,
    sampled_terms: Vec<TermIds>,
    /// This shard's column, and the terms of each of its levels.
    texts: Arc<Categories>,
    level_terms: Vec<TermIds>,
}

/// How a term occurs in the sample.
#[derive(Clone, Copy, Default)]
struct Occurrences {
    rows: u32,
    distinct_texts: u32,
    /// The last text that had it, counted from 1.
    last_text: u32,
    is_whole_text: bool,
}

impl Occurrences {
    /// A model must not reveal any text, even one that many rows share. So of the terms that only one
    /// text has, it may keep single words: pairs and n-grams could be chained together again.
    fn may_be_kept(self, kind: TermKind) -> bool {
        let is_harmless =
            self.distinct_texts > 1 || (kind == TermKind::Word && !self.is_whole_text);
        self.rows >= MIN_ROWS && is_harmless
    }
}

impl Corpus {
    pub(super) fn new(
        column: InputColumn,
        inputs: &Features<'_>,
        shard: Shard<'_>,
    ) -> Result<Self> {
        let no_texts = || Arc::new((0..inputs.rows()).map(|_| None).collect());
        let texts = inputs.text(column.0).cloned().unwrap_or_else(no_texts);
        let sample = TextSample::draw(&texts, SAMPLE_SIZE, shard)?;
        let vocabulary = choose_vocabulary(&sample, shard.thread_pool)?;

        let index = TermIndex::new(&vocabulary.terms);
        let level_terms = find_terms(texts.levels(), &index, shard.thread_pool)?;
        let local = HashMap::from_iter(texts.levels().iter().zip(&level_terms));
        let (tokenizer, ids) = (&mut Tokenizer::default(), &mut Vec::new());
        let sampled_terms = sample.texts.iter().map(|(text, _)| match local.get(text) {
            Some(&terms) => terms.clone(),
            None => terms_of(text, &index, tokenizer, ids),
        });
        Ok(Self {
            column,
            vocabulary: Arc::new(vocabulary),
            sampled_terms: sampled_terms.collect(),
            sampled_rows: sample.local_rows,
            text_of_sampled_row: sample.text_of_row,
            texts,
            level_terms,
        })
    }

    /// The features that need no labels: the most frequent terms, and the number of words.
    pub(super) fn features(&self) -> impl Iterator<Item = DerivedFeature> {
        let Vocabulary { terms, idfs } = &*self.vocabulary;
        let mut ids = Vec::from_iter(0..terms.len());
        // Words come first, and so win a tie between splits. They are the easiest to read.
        ids.sort_by(|&a, &b| {
            let is_ngram = |id: usize| terms[id].kind == TermKind::Ngram;
            is_ngram(a).cmp(&is_ngram(b)).then(idfs[a].total_cmp(&idfs[b]))
        });
        ids.truncate(MAX_FLAGS);
        ids.sort_unstable();
        let flags = ids.into_iter().map(|id| DerivedFeature::Term(self.column, terms[id].clone()));
        flags.chain([DerivedFeature::WordCount(self.column)])
    }

    /// The terms of each sampled row of all shards, in the order of the whole table.
    pub(super) fn terms_of_sample(&self) -> impl Iterator<Item = &[u32]> {
        self.text_of_sampled_row.iter().map(|&text| &*self.sampled_terms[text as usize])
    }

    pub(super) fn terms_of_row(&self, row: usize) -> &[u32] {
        self.texts.position(row).map_or(&[], |level| &self.level_terms[level])
    }
}

fn choose_vocabulary(sample: &TextSample, thread_pool: &ThreadPool) -> Result<Vocabulary> {
    let mut kept = Vec::new();
    for (kind, counted) in TermKind::ALL.into_iter().zip(count_terms(sample, thread_pool)?) {
        let counted = counted.into_iter().filter(|(_, occurrences)| occurrences.may_be_kept(kind));
        kept.extend(
            counted.map(|(text, Occurrences { rows, .. })| (Reverse(rows), Term { kind, text })),
        );
    }
    kept.sort_unstable();
    kept.truncate(MAX_TERMS);
    kept.sort_unstable_by(|(_, a), (_, b)| a.cmp(b));

    let all_rows = sample.text_of_row.len() as f64;
    let idf = |rows: u32| (1.0 + ln(all_rows / f64::from(rows))) as f32;
    let (idfs, terms) = kept.into_iter().map(|(Reverse(rows), term)| (idf(rows), term)).unzip();
    Ok(Vocabulary { terms, idfs })
}

/// By [`TermKind`].
fn count_terms(
    sample: &TextSample,
    thread_pool: &ThreadPool,
) -> Result<[HashMap<Box<str>, Occurrences>; 3]> {
    let count_pieces = |(text, _): &(Level, u32)| text.to_text().split_whitespace().count();
    let pieces: usize = sample.texts.iter().map(count_pieces).sum();
    let wants_ngrams = (pieces as f64) < SHORT_TEXT_WORDS * sample.texts.len() as f64;

    let mut counted: [HashMap<Box<str>, Occurrences>; 3] = Default::default();
    let mut tokenizer = Tokenizer::default();
    for (number, (text, rows)) in (1..).zip(&sample.texts) {
        thread_pool.check_interrupt()?;
        tokenizer.load(&text.to_text());
        let whole_length = tokenizer.text().len();
        let mut add = |kind: TermKind, term: &str| {
            let counted = &mut counted[kind as usize];
            let occurrences = match counted.get_mut(term) {
                Some(known) => known,
                None => counted.entry(term.into()).or_default(),
            };
            if occurrences.last_text != number {
                occurrences.last_text = number;
                occurrences.rows += rows;
                occurrences.distinct_texts += 1;
                occurrences.is_whole_text |= term.len() == whole_length;
            }
        };
        tokenizer.for_each_word(&mut add);
        if wants_ngrams {
            tokenizer.for_each_ngram(add);
        }
    }
    Ok(counted)
}

fn find_terms(
    texts: &[Level],
    index: &TermIndex,
    thread_pool: &ThreadPool,
) -> Result<Vec<TermIds>> {
    const TEXTS_PER_TASK: usize = 256;
    // A text has about as many terms as bytes if it gets n-grams, and fewer otherwise.
    let bytes: usize = texts.iter().map(|text| Tokenizer::start_of(&text.to_text()).len()).sum();
    ensure_memory(bytes * size_of::<u32>(), format_args!("the terms of {} texts", texts.len()))?;
    let by_task = thread_pool.map(texts.chunks(TEXTS_PER_TASK), |texts| {
        let (tokenizer, ids) = (&mut Tokenizer::default(), &mut Vec::new());
        Vec::from_iter(texts.iter().map(|text| terms_of(text, index, tokenizer, ids)))
    })?;
    Ok(by_task.into_iter().flatten().collect())
}

fn terms_of(
    text: &Level,
    index: &TermIndex,
    tokenizer: &mut Tokenizer,
    ids: &mut Vec<u32>,
) -> TermIds {
    index.find(&text.to_text(), tokenizer, ids);
    ids[..].into()
}
