//! Rules out most names before globset sees them, by a piece of text that each glob requires.
//!
//! It may let through a name that no glob matches, but never stops one that a glob does.

/// Pieces of text, grouped by one of their bytes.
#[derive(Debug, Default)]
struct Buckets {
    /// For each byte, the number of its group from 1, or 0. Empty while there is no group.
    group_of: Vec<u8>,
    groups: Vec<Vec<Box<[u8]>>>,
}

impl Buckets {
    fn add(&mut self, byte: u8, piece: &[u8]) {
        self.group_of.resize(256, 0);
        // The pieces are UTF-8, which leaves more than one byte value unused, so the numbers fit.
        let number = &mut self.group_of[usize::from(byte)];
        if *number == 0 {
            self.groups.push(Vec::new());
            *number = self.groups.len() as u8;
        }
        self.groups[usize::from(*number) - 1].push(piece.into());
    }

    #[inline]
    fn any(&self, byte: u8, fits: impl Fn(&[u8]) -> bool) -> bool {
        match self.group_of.get(usize::from(byte)) {
            Some(&number @ 1..) => self.groups[usize::from(number) - 1].iter().any(|piece| fits(piece)),
            _ => false,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Sieve {
    /// By their first byte.
    starts: Buckets,
    /// By their last byte.
    ends: Buckets,
    /// By their first byte.
    middles: Buckets,
    lets_all_through: bool,
}

impl Sieve {
    /// Takes globs for one name, in globset's syntax without braces.
    pub fn new<'a>(globs: impl IntoIterator<Item = &'a str>) -> Self {
        let mut sieve = Self::default();
        for glob in globs {
            let pieces = literal_pieces(glob);
            let longest = pieces.iter().max_by_key(|piece| piece.len());
            match (pieces.first().map(Vec::as_slice), pieces.last().map(Vec::as_slice), longest.map(Vec::as_slice)) {
                (Some(start @ [first, ..]), Some(end), _) if start.len() >= end.len() => {
                    sieve.starts.add(*first, start)
                }
                (_, Some(end @ [.., last]), _) => sieve.ends.add(*last, end),
                (.., Some(middle @ [first, ..])) => sieve.middles.add(*first, middle),
                _ => sieve.lets_all_through = true,
            }
        }
        sieve
    }

    pub fn lets_through(&self, name: &[u8]) -> bool {
        // Compared byte by byte: the pieces are short, and most differ at once.
        let begins =
            |text: &[u8], piece: &[u8]| text.len() >= piece.len() && text.iter().zip(piece).all(|(a, b)| a == b);
        let ends =
            |piece: &[u8]| name.len() >= piece.len() && name.iter().rev().zip(piece.iter().rev()).all(|(a, b)| a == b);
        let holds_at = |(at, byte): (usize, &u8)| self.middles.any(*byte, |piece| begins(&name[at..], piece));
        self.lets_all_through
            || name.first().is_some_and(|first| self.starts.any(*first, |piece| begins(name, piece)))
            || name.last().is_some_and(|last| self.ends.any(*last, ends))
            || !self.middles.groups.is_empty() && name.iter().enumerate().any(holds_at)
    }
}

/// The text before, between and after a glob's wildcards.
fn literal_pieces(glob: &str) -> Vec<Vec<u8>> {
    let (mut pieces, mut piece, mut bytes) = (Vec::new(), Vec::new(), glob.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => piece.extend(bytes.next()),
            b'*' | b'?' => pieces.push(std::mem::take(&mut piece)),
            b'[' => {
                // Every class that reaches globset has a NUL after its opening, where a `]` is still a member.
                bytes.by_ref().skip_while(|byte| *byte != 0).find(|byte| *byte == b']');
                pieces.push(std::mem::take(&mut piece));
            }
            byte => piece.push(byte),
        }
    }
    pieces.push(piece);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stops_only_names_that_cannot_match() {
        let sieve = Sieve::new(["*.o", "Makefile", ".env.*", "*.tab.[\0ch]", "a\\*b", "[]\0]x"]);
        for name in ["a.o", ".o", "Makefile", ".env.local", "y.tab.c", "a*b", "]x"] {
            assert!(sieve.lets_through(name.as_bytes()), "{name}");
        }
        for name in ["a.c", "Make", ".envrc", "tab.c", "ab", ""] {
            assert!(!sieve.lets_through(name.as_bytes()), "{name}");
        }
        assert!(Sieve::new(["?*"]).lets_through(b"anything"));
    }
}
