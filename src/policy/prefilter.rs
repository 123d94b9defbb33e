//! Picks the few globs that could match a name, by a piece of literal text that each glob requires.
//!
//! It may pick a glob that does not match, but never leaves out one that does.

/// A glob's number, and the text that it requires.
type Piece = (usize, Box<[u8]>);

/// Pieces, grouped by one of their bytes.
#[derive(Debug, Default)]
struct Groups {
    /// For each byte, the number of its group from 1, or 0. Empty while there is no group.
    group_of: Vec<u8>,
    groups: Vec<Vec<Piece>>,
}

impl Groups {
    fn add(&mut self, byte: u8, glob: usize, text: &[u8]) {
        self.group_of.resize(256, 0);
        // The pieces are UTF-8, which leaves more than one byte value unused, so the numbers fit.
        let number = &mut self.group_of[usize::from(byte)];
        if *number == 0 {
            self.groups.push(Vec::new());
            *number = self.groups.len() as u8;
        }
        self.groups[usize::from(*number) - 1].push((glob, text.into()));
    }

    #[inline]
    fn of(&self, byte: Option<&u8>) -> &[Piece] {
        match byte.and_then(|byte| self.group_of.get(usize::from(*byte))) {
            Some(&number @ 1..) => &self.groups[usize::from(number) - 1],
            _ => &[],
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct LiteralPrefilter {
    /// By their first byte.
    starts: Groups,
    /// By their last byte.
    ends: Groups,
    /// By their first byte.
    middles: Groups,
    without_text: Vec<usize>,
}

impl LiteralPrefilter {
    pub fn add(&mut self, number: usize, glob: &str) {
        let pieces = literal_pieces(glob);
        let longest = pieces.iter().max_by_key(|piece| piece.len());
        match (pieces.first().map(Vec::as_slice), pieces.last().map(Vec::as_slice), longest.map(Vec::as_slice)) {
            (Some(start @ [first, ..]), Some(end), _) if start.len() >= end.len() => {
                self.starts.add(*first, number, start)
            }
            (_, Some(end @ [.., last]), _) => self.ends.add(*last, number, end),
            (.., Some(middle @ [first, ..])) => self.middles.add(*first, number, middle),
            _ => self.without_text.push(number),
        }
    }

    /// A glob may be picked more than once.
    #[inline]
    pub fn for_each_candidate(&self, name: &[u8], mut pick: impl FnMut(usize)) {
        // Compared byte by byte: the pieces are short, and most differ at once.
        let begins = |rest: &[u8], text: &[u8]| rest.len() >= text.len() && rest.iter().zip(text).all(|(a, b)| a == b);
        let ends =
            |text: &[u8]| name.len() >= text.len() && name.iter().rev().zip(text.iter().rev()).all(|(a, b)| a == b);
        self.without_text.iter().for_each(|glob| pick(*glob));
        self.starts.of(name.first()).iter().filter(|(_, text)| begins(name, text)).for_each(|(glob, _)| pick(*glob));
        self.ends.of(name.last()).iter().filter(|(_, text)| ends(text)).for_each(|(glob, _)| pick(*glob));
        if !self.middles.groups.is_empty() {
            for (at, byte) in name.iter().enumerate() {
                let found = self.middles.of(Some(byte)).iter().filter(|(_, text)| begins(&name[at..], text));
                found.for_each(|(glob, _)| pick(*glob));
            }
        }
    }
}

/// The text before, between and after a glob's wildcards.
fn literal_pieces(glob: &str) -> Vec<Vec<u8>> {
    let (mut pieces, mut piece, mut bytes, mut in_class) = (Vec::new(), Vec::new(), glob.bytes(), false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => piece.extend(bytes.next().filter(|_| !in_class)),
            _ if in_class => in_class = byte != b']',
            b'*' | b'?' | b'[' => {
                pieces.push(std::mem::take(&mut piece));
                in_class = byte == b'[';
            }
            _ => piece.push(byte),
        }
    }
    pieces.push(piece);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_only_the_globs_that_could_match() {
        let mut prefilter = LiteralPrefilter::default();
        for (number, glob) in ["*.o", "Makefile", ".env.*", r"*.tab.[\c\h]", r"a\*b", r"[\]]x", "?*"].iter().enumerate()
        {
            prefilter.add(number, glob);
        }
        let names = ["a.o", "Makefile", ".env.local", "y.tab.c", "a*b", "]x", "a.c", "Make", ".envrc", "tab.c", "ab"];
        for (number, name) in names.iter().enumerate() {
            let mut picked = Vec::new();
            prefilter.for_each_candidate(name.as_bytes(), |glob| picked.push(glob));
            assert_eq!(picked, if number < 6 { vec![6, number] } else { vec![6] }, "{name}");
        }
    }
}
