//! Converts between a file's bytes and the UTF-8 view in which all editing happens.
//!
//! Encoding a decoded file gives back its exact bytes. An unpaired surrogate therefore keeps its three-byte WTF-8
//! form in the view, where a standard decoder would put U+FFFD.

/// How a file is encoded, as told by its byte order mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// No mark. The bytes need not be valid UTF-8.
    Plain,
    Utf8Bom,
    Utf16 {
        order: ByteOrder,
        /// The last byte of a file of odd length. It is in no line and stays last.
        stray: Option<u8>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ByteOrder {
    Little,
    Big,
}

impl Encoding {
    pub fn detect(bytes: &[u8]) -> Self {
        let stray = bytes.last().copied().filter(|_| bytes.len() % 2 == 1);
        match bytes {
            [0xef, 0xbb, 0xbf, ..] => Self::Utf8Bom,
            [0xff, 0xfe, ..] => Self::Utf16 { order: ByteOrder::Little, stray },
            [0xfe, 0xff, ..] => Self::Utf16 { order: ByteOrder::Big, stray },
            _ => Self::Plain,
        }
    }

    pub fn mark(self) -> &'static [u8] {
        match self {
            Self::Plain => b"",
            Self::Utf8Bom => b"\xef\xbb\xbf",
            Self::Utf16 { order: ByteOrder::Little, .. } => b"\xff\xfe",
            Self::Utf16 { order: ByteOrder::Big, .. } => b"\xfe\xff",
        }
    }

    /// The view of a file, or `None` where its bytes after the mark are the view already.
    pub fn decode(self, bytes: &[u8]) -> Option<Vec<u8>> {
        let Self::Utf16 { order, .. } = self else { return None };
        let units = bytes.as_chunks().0.iter().skip(1).map(|&pair| match order {
            ByteOrder::Little => u16::from_le_bytes(pair),
            ByteOrder::Big => u16::from_be_bytes(pair),
        });
        let mut view = Vec::with_capacity(bytes.len() / 2);
        for decoded in char::decode_utf16(units) {
            match decoded.map_err(|error| error.unpaired_surrogate()) {
                Ok(character) => view.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
                Err(unit) => view.extend([0xed, 0x80 | ((unit >> 6) & 0x3f) as u8, 0x80 | (unit & 0x3f) as u8]),
            }
        }
        Some(view)
    }

    /// The file for a view, or `None` if the view holds part of a character, which UTF-16 cannot store.
    pub fn encode(self, view: Vec<u8>) -> Option<Vec<u8>> {
        match self {
            Self::Plain => Some(view),
            Self::Utf8Bom => Some([self.mark(), &view].concat()),
            Self::Utf16 { order, stray } => {
                let mut bytes = self.mark().to_vec();
                for_each_utf16_unit(&view, |unit| match order {
                    ByteOrder::Little => bytes.extend(unit.to_le_bytes()),
                    ByteOrder::Big => bytes.extend(unit.to_be_bytes()),
                })?;
                bytes.extend(stray);
                Some(bytes)
            }
        }
    }
}

fn for_each_utf16_unit(mut view: &[u8], mut emit: impl FnMut(u16)) -> Option<()> {
    while let Some(chunk) = view.utf8_chunks().next() {
        chunk.valid().encode_utf16().for_each(&mut emit);
        view = match view.get(chunk.valid().len()..)? {
            [] => break,
            [0xed, high @ 0xa0..=0xbf, low @ 0x80..=0xbf, rest @ ..] => {
                emit(0xd000 | (u16::from(high & 0x3f) << 6) | u16::from(low & 0x3f));
                rest
            }
            _ => return None,
        };
    }
    Some(())
}
