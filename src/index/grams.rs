//! Sums a text up by its *grams*: every run of four bytes, without regard to ASCII case. And works out which grams a
//! text must have for a pattern to match in it. No I/O.

use regex_syntax::hir::{Class, Hir, HirKind};

const GRAM_BYTES: usize = 4;
/// Setting this bit makes a capital small. It joins some other pairs of bytes too, which only rules out less.
const SMALL: u8 = 0x20;
const HASH_BITS: u32 = 22;
pub(super) const ROWS: usize = 128;
/// How many strings a part of a pattern may stand for, and still be followed letter by letter.
const MOST_STRINGS: usize = 16;
const MOST_GRAMS_OF_A_STRING: usize = 32;
/// Trying more grams on each file would take longer than searching it.
const MOST_GRAMS: usize = 1024;

/// Without case, `k` and `s` match these too. No text that has one gets a filter, so patterns can leave them out.
pub(super) const ODD_LETTERS: [&str; 2] = ["\u{212a}", "\u{17f}"];

fn hash(gram: u32) -> u32 {
    gram.wrapping_mul(0x9e37_79b1) >> (u32::BITS - HASH_BITS)
}

/// A Bloom filter with one hash function, as some columns of a table with [`ROWS`] rows. A gram has the same row in every
/// filter, so one table for all files of a directory lets a search read little memory.
#[derive(Clone, Copy, Default)]
pub(super) struct BloomFilter<'t> {
    pub table: &'t [u8],
    pub first_column: usize,
    pub columns: usize,
}

impl<'t> BloomFilter<'t> {
    /// The filter that has the table to itself.
    pub fn of(table: &'t [u8]) -> Self {
        Self { table, first_column: 0, columns: table.len() / ROWS }
    }

    pub fn row(self, row: usize) -> &'t [u8] {
        let start = row * (self.table.len() / ROWS) + self.first_column;
        self.table.get(start..start + self.columns).unwrap_or_default()
    }

    /// The byte of the table that stands for a gram, and the bit in it.
    fn place(self, hash: u32) -> (usize, u8) {
        const COLUMN_BITS: u32 = HASH_BITS - ROWS.ilog2();
        let (row, rest) = ((hash >> COLUMN_BITS) as usize, (hash % (1 << COLUMN_BITS)) as usize);
        let bit = (rest * self.columns * 8) >> COLUMN_BITS;
        (row * (self.table.len() / ROWS) + self.first_column + bit / 8, 1 << (bit % 8))
    }
}

/// Makes filters, each as large as its text needs.
pub(super) struct FilterMaker {
    /// One bit for each hash.
    is_seen: Vec<u64>,
    seen: Vec<u32>,
    last_bytes: u32,
    length: usize,
}

impl FilterMaker {
    pub fn new() -> Self {
        Self { is_seen: vec![0; 1 << (HASH_BITS - 6)], seen: Vec::new(), last_bytes: 0, length: 0 }
    }

    /// Adds the next part of the text.
    pub fn add(&mut self, text: &[u8]) {
        let mut gram = self.last_bytes;
        for byte in text {
            gram = gram << 8 | u32::from(byte | SMALL);
            let hash = hash(gram);
            let (word, bit) = (&mut self.is_seen[hash as usize / 64], 1 << (hash % 64));
            if *word & bit == 0 {
                *word |= bit;
                self.seen.push(hash);
            }
        }
        (self.last_bytes, self.length) = (gram, self.length + text.len());
    }

    /// Gives the table of its filter, and starts on the next text. Searching a long text in vain costs more, so it gets more bits.
    pub fn finish(&mut self) -> Vec<u8> {
        let bits_for_ten_grams = match self.length {
            ..8_000 => 17,
            8_000..64_000 => 25,
            64_000..512_000 => 38,
            _ => 80,
        };
        let mut table = vec![0; (1 + self.seen.len() * bits_for_ten_grams / 80).next_multiple_of(ROWS)];
        for hash in self.seen.drain(..) {
            let (byte, bit) = BloomFilter::of(&table).place(hash);
            table[byte] |= bit;
            self.is_seen[hash as usize / 64] = 0;
        }
        self.length = 0;
        table
    }
}

/// What a text must have for a pattern to match in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Required {
    /// The hashes of grams that must all be there. They are tried four at a time, without a branch between them.
    Grams(Vec<[u32; 4]>),
    /// With no parts, any text may match.
    All(Vec<Required>),
    Any(Vec<Required>),
}

/// Strings with [`SMALL`] set in each byte.
type Strings = Vec<Vec<u8>>;

impl Required {
    const NOTHING: Self = Self::All(Vec::new());

    /// `None` if no text can be ruled out.
    pub fn by(pattern: &Hir) -> Option<Self> {
        Some(Self::by_part(pattern)).filter(|required| *required != Self::NOTHING && required.grams() <= MOST_GRAMS)
    }

    pub(super) fn may_be_in(&self, filter: BloomFilter<'_>) -> bool {
        match self {
            Self::Grams(groups) => groups.iter().all(|group| {
                let places = group.map(|hash| filter.place(hash));
                places.iter().fold(0, |missing, (byte, bit)| missing | bit & !filter.table.get(*byte).unwrap_or(bit))
                    == 0
            }),
            Self::All(parts) => parts.iter().all(|part| part.may_be_in(filter)),
            Self::Any(parts) => parts.iter().any(|part| part.may_be_in(filter)),
        }
    }

    fn grams(&self) -> usize {
        match self {
            Self::Grams(groups) => 4 * groups.len(),
            Self::All(parts) | Self::Any(parts) => parts.iter().map(Self::grams).sum(),
        }
    }

    /// The recursion is bounded by the parser's limit on nesting.
    fn by_part(part: &Hir) -> Self {
        match part.kind() {
            HirKind::Capture(capture) => Self::by_part(&capture.sub),
            HirKind::Repetition(repetition) if repetition.min > 0 => Self::by_part(&repetition.sub),
            HirKind::Alternation(branches) => Self::any(branches.iter().map(Self::by_part).collect()),
            HirKind::Concat(parts) => Self::by_sequence(parts),
            _ => strings_of(part).map_or(Self::NOTHING, |strings| Self::one_of(&strings)),
        }
    }

    /// Parts that each stand for a few strings are joined, since grams run across them.
    fn by_sequence(parts: &[Hir]) -> Self {
        let (mut all, mut run) = (Vec::new(), vec![Vec::new()]);
        for part in parts {
            match strings_of(part) {
                Some(next) if run.len() * next.len() <= MOST_STRINGS => run = joined(run, &next),
                Some(next) => all.push(Self::one_of(&std::mem::replace(&mut run, next))),
                None => all.extend([Self::one_of(&std::mem::replace(&mut run, vec![Vec::new()])), Self::by_part(part)]),
            }
        }
        all.push(Self::one_of(&run));
        all.retain(|part| *part != Self::NOTHING);
        <[Self; 1]>::try_from(all).map_or_else(Self::All, |[only]| only)
    }

    fn one_of(strings: &Strings) -> Self {
        let all_of = |string: &Vec<u8>| {
            let grams = string.array_windows::<GRAM_BYTES>().step_by(1 + string.len() / MOST_GRAMS_OF_A_STRING);
            let hashes: Vec<u32> = grams.map(|gram| hash(u32::from_be_bytes(*gram))).collect();
            // Neighbouring grams tend to occur together, so each group is spread over the whole string.
            let groups = hashes.len().div_ceil(4);
            let group = |first: usize| [0, 1, 2, 3].map(|step| hashes[(first + step * groups) % hashes.len()]);
            if groups == 0 { Self::NOTHING } else { Self::Grams((0..groups).map(group).collect()) }
        };
        Self::any(strings.iter().map(all_of).collect())
    }

    fn any(parts: Vec<Self>) -> Self {
        if parts.contains(&Self::NOTHING) {
            Self::NOTHING
        } else {
            <[Self; 1]>::try_from(parts).map_or_else(Self::Any, |[only]| only)
        }
    }
}

fn joined(mut starts: Strings, ends: &Strings) -> Strings {
    if let [end] = &ends[..] {
        starts.iter_mut().for_each(|start| start.extend(end));
        return starts;
    }
    starts.iter().flat_map(|start| ends.iter().map(|end| [&start[..], end].concat())).collect()
}

/// All that a part of a pattern can match, if that is only a few strings.
fn strings_of(part: &Hir) -> Option<Strings> {
    // Capitals and small letters are counted apart here.
    const MOST_MEMBERS: usize = 2 * MOST_STRINGS + 1;
    let mut strings: Strings = match part.kind() {
        HirKind::Empty | HirKind::Look(_) => vec![Vec::new()],
        HirKind::Literal(literal) => vec![literal.0.to_vec()],
        HirKind::Class(Class::Unicode(class)) => {
            let members = class.iter().flat_map(|range| range.start()..=range.end()).map(String::from);
            members.filter(|it| !ODD_LETTERS.contains(&&**it)).map(String::into_bytes).take(MOST_MEMBERS).collect()
        }
        HirKind::Class(Class::Bytes(class)) => class
            .iter()
            .flat_map(|range| range.start()..=range.end())
            .map(|byte| vec![byte])
            .take(MOST_MEMBERS)
            .collect(),
        HirKind::Capture(capture) => strings_of(&capture.sub)?,
        HirKind::Repetition(repetition) if repetition.max == Some(1) => {
            strings_of(&repetition.sub)?.into_iter().chain([Vec::new()]).collect()
        }
        HirKind::Repetition(_) => return None,
        HirKind::Alternation(branches) => branches.iter().map(strings_of).collect::<Option<Vec<_>>>()?.concat(),
        HirKind::Concat(parts) => parts.iter().try_fold(vec![Vec::new()], |starts, part| {
            Some(joined(starts, &strings_of(part)?)).filter(|strings| strings.len() <= MOST_STRINGS)
        })?,
    };
    if strings.len() >= MOST_MEMBERS {
        return None;
    }
    strings.iter_mut().flatten().for_each(|byte| *byte |= SMALL);
    strings.sort();
    strings.dedup();
    (strings.len() <= MOST_STRINGS).then_some(strings)
}
