//! Converts between a file's bytes and the UTF-8 view in which all editing happens.
//!
//! Nothing is detected. A file is in the encoding of its byte order mark, else in the one that the call names, else it
//! is taken for UTF-8 and its other bytes are passed through.

use std::str::FromStr;

use encoding_rs::{CoderResult, EncoderResult, UTF_8, UTF_16BE, UTF_16LE};

use super::utf16::{self, ByteOrder};
use crate::control::{Control, Stopped};
use crate::printable::excerpt;

/// The line that a reply adds when it meets bytes that it cannot decode.
pub const NOT_UTF8_NOTICE: &str =
    "[Some bytes are not UTF-8. Pass the file's encoding, such as encoding: \"latin1\".]\n";

/// An encoding that a call names. It parses from any label of the WHATWG Encoding Standard.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding(pub(super) &'static encoding_rs::Encoding);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`encoding` cannot be {0}. Use a label such as utf-8, utf-16le, windows-1252, shift_jis, gbk or euc-kr.")]
pub struct UnknownEncoding(String);

impl FromStr for Encoding {
    type Err = UnknownEncoding;

    fn from_str(label: &str) -> Result<Self, Self::Err> {
        // A few labels, such as iso-2022-kr, stand for a decoder that turns any file into one U+FFFD.
        let found = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        found.map(Self).ok_or_else(|| UnknownEncoding(excerpt(label)))
    }
}

/// Why text cannot be written in a file's encoding.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    #[error(
        "The file is not valid UTF-8, and the new text is not ASCII, so writing it could mix two encodings. \
         Pass the file's encoding, such as encoding: \"shift_jis\", or encoding: \"utf-8\" to write UTF-8 anyway."
    )]
    EncodingNeeded,
    #[error(
        "The file is not valid UTF-8, and a match touches bytes that are not ASCII, so it may hold only part of a \
         character or of what was meant. Pass the file's encoding, such as encoding: \"latin1\"."
    )]
    UnclearMatch,
    #[error("The change would split a character. Match whole characters.")]
    SplitCharacter,
    #[error(
        "{encoding} cannot hold {character:?} (U+{:04X}). \
         Use another character, or write the whole file with encoding: \"utf-8\".", u32::from(*character)
    )]
    Unmappable { character: char, encoding: &'static str },
    #[error(
        "Line {line} has bytes that {encoding} would not write back as they are. \
         Check the encoding, or leave it out and edit with ASCII text only."
    )]
    Irreversible { line: usize, encoding: &'static str },
    #[error("Cannot finish: {0}.")]
    Stopped(#[from] Stopped),
}

/// How one file stores its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileFormat {
    /// `None` if neither a byte order mark nor the call gave one.
    encoding: Option<Encoding>,
    has_mark: bool,
    /// The last byte of a UTF-16 file of odd length. It is in no line and stays last.
    stray_byte: Option<u8>,
}

impl FileFormat {
    pub(crate) fn of(bytes: &[u8], named: Option<Encoding>) -> Self {
        let marked = encoding_rs::Encoding::for_bom(bytes).map(|(encoding, _)| Encoding(encoding));
        let format = Self { encoding: marked.or(named), has_mark: marked.is_some(), stray_byte: None };
        let is_odd_utf16 = format.is_utf16() && bytes.len() % 2 == 1;
        Self { stray_byte: bytes.last().copied().filter(|_| is_odd_utf16), ..format }
    }

    /// The format for content that replaces all of `old`. It is the same, unless `named` asks for another encoding.
    pub(super) fn for_rewrite(old: &[u8], named: Option<Encoding>) -> Self {
        let (kept, asked) = (Self { stray_byte: None, ..Self::of(old, named) }, Self::of(b"", named));
        // The label `utf-16` does not mean a byte order, though it parses as little-endian.
        let is_same = named.is_none() || named == kept.encoding || kept.is_utf16() && asked.is_utf16();
        // New UTF-16 gets a mark, without which other programs take it for binary.
        if is_same && !old.is_empty() { kept } else { Self { has_mark: asked.is_utf16(), ..asked } }
    }

    /// Whether a byte order mark or the call gave the encoding.
    pub(crate) fn is_declared(self) -> bool {
        self.encoding.is_some()
    }

    pub(super) fn is_utf16(self) -> bool {
        self.byte_order().is_some()
    }

    /// The encoding, unless it is UTF-8, whose bytes need no converting.
    pub(crate) fn converted_from(self) -> Option<&'static encoding_rs::Encoding> {
        self.encoding.map(|encoding| encoding.0).filter(|&encoding| encoding != UTF_8)
    }

    pub(crate) fn mark(self) -> &'static [u8] {
        match (self.has_mark, self.byte_order()) {
            (false, _) => b"",
            (true, None) => b"\xef\xbb\xbf",
            (true, Some(ByteOrder::Little)) => b"\xff\xfe",
            (true, Some(ByteOrder::Big)) => b"\xfe\xff",
        }
    }

    /// The `start_byte` of a text's first byte. Offsets are those of the file, or else of its conversion to UTF-8.
    pub(crate) fn first_offset(self) -> usize {
        if self.converted_from().is_some() { 0 } else { self.mark().len() }
    }

    /// The view of a file, or `None` where its bytes after the mark are the view already.
    ///
    /// `check` is asked before each block whether to go on.
    pub(super) fn decode<E>(self, bytes: &[u8], check: impl Fn() -> Result<(), E>) -> Result<Option<Vec<u8>>, E> {
        let Some(encoding) = self.converted_from() else { return Ok(None) };
        let body = bytes.get(self.mark().len()..).unwrap_or_default();
        Ok(Some(match self.byte_order() {
            Some(order) => utf16::decode(body, order, check)?,
            None => decode_legacy(body, encoding, check)?,
        }))
    }

    /// The file for a view.
    pub(super) fn encode(self, mut view: Vec<u8>, control: &Control) -> Result<Vec<u8>, EncodeError> {
        if let Some(order) = self.byte_order() {
            let mut bytes = self.mark().to_vec();
            utf16::encode(&view, order, &mut bytes).ok_or(EncodeError::SplitCharacter)?;
            bytes.extend(self.stray_byte);
            return Ok(bytes);
        }
        let Some(encoding) = self.converted_from() else {
            view.splice(..0, self.mark().iter().copied());
            return Ok(view);
        };
        let view = str::from_utf8(&view).map_err(|_| EncodeError::SplitCharacter)?;
        let bytes = encode_legacy(view, encoding, control)?;
        // Besides what has no bytes at all, this finds substitutes: Shift_JIS writes `¥` as the byte for `\`.
        let read_back = decode_legacy(&bytes, encoding, || control.check())?;
        if read_back == view.as_bytes() {
            return Ok(bytes);
        }
        let read_back = String::from_utf8_lossy(&read_back);
        let mut read_back = read_back.chars();
        match view.chars().find(|&character| read_back.next() != Some(character)) {
            Some(character) => Err(EncodeError::Unmappable { character, encoding: encoding.name() }),
            None => Ok(bytes),
        }
    }

    /// Checks that encoding `view` gives back the `bytes` it was decoded from. It may not in a legacy encoding, where
    /// bytes can be invalid and a character can have two spellings.
    pub(super) fn check_reversible(self, bytes: &[u8], view: &[u8], control: &Control) -> Result<(), EncodeError> {
        let Some(encoding) = self.converted_from().filter(|_| !self.is_utf16()) else { return Ok(()) };
        let written = encode_legacy(&String::from_utf8_lossy(view), encoding, control)?;
        if written == bytes {
            return Ok(());
        }
        let equal_start = bytes.iter().zip(&written).take_while(|(old, new)| old == new);
        let line = 1 + equal_start.filter(|&(&byte, _)| byte == b'\n').count();
        Err(EncodeError::Irreversible { line, encoding: encoding.name() })
    }

    fn byte_order(self) -> Option<ByteOrder> {
        match self.encoding?.0 {
            encoding if encoding == UTF_16LE => Some(ByteOrder::Little),
            encoding if encoding == UTF_16BE => Some(ByteOrder::Big),
            _ => None,
        }
    }
}

/// Invalid bytes become U+FFFD.
fn decode_legacy<E>(
    mut bytes: &[u8],
    encoding: &'static encoding_rs::Encoding,
    check: impl Fn() -> Result<(), E>,
) -> Result<Vec<u8>, E> {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let (mut view, mut block) = (Vec::with_capacity(bytes.len()), [0; 16 << 10]);
    loop {
        check()?;
        let (result, read, written, _) = decoder.decode_to_utf8(bytes, &mut block, true);
        view.extend_from_slice(block.get(..written).unwrap_or_default());
        bytes = bytes.get(read..).unwrap_or_default();
        if result == CoderResult::InputEmpty {
            return Ok(view);
        }
    }
}

/// Encodes `text` up to the first character that the encoding lacks.
fn encode_legacy(
    mut text: &str,
    encoding: &'static encoding_rs::Encoding,
    control: &Control,
) -> Result<Vec<u8>, Stopped> {
    let mut encoder = encoding.new_encoder();
    let (mut bytes, mut block) = (Vec::with_capacity(text.len()), [0; 16 << 10]);
    loop {
        control.check()?;
        let (result, read, written) = encoder.encode_from_utf8_without_replacement(text, &mut block, true);
        bytes.extend(block.iter().take(written));
        text = text.get(read..).unwrap_or_default();
        if result != EncoderResult::OutputFull {
            return Ok(bytes);
        }
    }
}
