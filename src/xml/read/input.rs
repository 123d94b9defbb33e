//! The bytes of a file as the text that XML defines: UTF-8, lines ending in `\n`, no forbidden character.
//!
//! Everything before a fault is delivered first, so the reader's position at the failure is the fault's.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use quick_xml::{Reader, events::Event};

use super::syntax::first_forbidden;
use crate::xml::{Job, MAX_HELD, XmlError, error::excerpt};

const CHUNK: u64 = 64 << 10;
/// How much white space may come before the XML declaration.
pub(super) const MAX_LEADING_BLANKS: usize = 1 << 10;
/// Enough bytes for that white space with CRLF endings, and the declaration.
const DECLARATION_WITHIN: u64 = 3 * MAX_LEADING_BLANKS as u64;
const CHECK_EVERY: u64 = 256 << 10;

/// Why the input ends before the file does.
pub(super) enum Halt {
    MaxBytes,
    Interrupted,
    NodeTooLarge,
    BadText(String),
    Failed(io::Error),
}

pub(super) struct Input<'a, R> {
    source: io::Take<R>,
    job: &'a Job<'a>,
    decoder: Decoder,
    raw: Vec<u8>,
    text: String,
    consumed: usize,
    after_carriage_return: bool,
    finished: bool,
    next_check: u64,
    halt: Option<Halt>,
    /// Bytes decoded since the last call of `available`, all of which belong to one token.
    held: usize,
    bytes_read: u64,
}

impl<'a, R: Read> Input<'a, R> {
    pub fn new(source: R, job: &'a Job<'a>) -> Result<Self, XmlError> {
        let mut source = source.take(job.max_bytes.unwrap_or(u64::MAX));
        let mut raw = Vec::new();
        (&mut source).take(DECLARATION_WITHIN).read_to_end(&mut raw).map_err(XmlError::Read)?;
        Ok(Self {
            source,
            job,
            decoder: encoding_of(&raw)?.new_decoder_with_bom_removal(),
            raw,
            text: String::new(),
            consumed: 0,
            after_carriage_return: false,
            finished: false,
            next_check: CHECK_EVERY,
            halt: None,
            held: 0,
            bytes_read: 0,
        })
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    /// The text that is decoded and not yet consumed. It is empty only where the input ends or halts.
    pub fn available(&mut self) -> &str {
        self.held = 0;
        self.refill();
        self.text.get(self.consumed..).unwrap_or_default()
    }

    /// The reason for the error that `fill_buf` gave.
    pub fn take_halt(&mut self) -> Option<Halt> {
        self.halt.take()
    }

    fn refill(&mut self) {
        while self.consumed >= self.text.len() && self.halt.is_none() && !self.finished {
            self.text.clear();
            self.consumed = 0;
            self.halt = self.next_chunk().err();
        }
    }

    fn next_chunk(&mut self) -> Result<(), Halt> {
        if self.bytes_read >= self.next_check {
            self.next_check = self.bytes_read + CHECK_EVERY;
            if !(self.job.keep_going)() {
                return Err(Halt::Interrupted);
            }
        }
        if self.held > MAX_HELD {
            return Err(Halt::NodeTooLarge);
        }
        (&mut self.source).take(CHUNK).read_to_end(&mut self.raw).map_err(Halt::Failed)?;
        self.bytes_read += self.raw.len() as u64;
        self.finished = self.raw.is_empty();
        if self.finished && self.source.limit() == 0 && self.bytes_read < self.job.size {
            return Err(Halt::MaxBytes);
        }

        self.text.reserve(self.decoder.max_utf8_buffer_length_without_replacement(self.raw.len()).unwrap_or_default());
        let (result, _) = self.decoder.decode_to_string_without_replacement(&self.raw, &mut self.text, self.finished);
        self.raw.clear();
        self.unify_line_ends();
        self.held += self.text.len();
        if let Some((at, character)) = first_forbidden(&self.text) {
            self.text.truncate(at);
            return Err(Halt::BadText(format!("the character U+{:04X} is not allowed in XML", u32::from(character))));
        }
        match result {
            DecoderResult::InputEmpty => Ok(()),
            DecoderResult::Malformed(..) | DecoderResult::OutputFull => Err(Halt::BadText(format!(
                "the bytes here are not valid {}; name the file's encoding in its first line, as in \
                 <?xml version=\"1.0\" encoding=\"windows-1252\"?>",
                self.decoder.encoding().name()
            ))),
        }
    }

    fn unify_line_ends(&mut self) {
        if self.text.is_empty() {
            return;
        }
        let split_pair = self.after_carriage_return && self.text.starts_with('\n');
        self.consumed = usize::from(split_pair);
        self.after_carriage_return = self.text.ends_with('\r');
        if self.text.contains('\r') {
            let mut pieces = self.text.split('\r');
            let mut unified = String::with_capacity(self.text.len());
            unified.extend(pieces.next());
            unified.extend(pieces.flat_map(|piece| ["\n", piece.strip_prefix('\n').unwrap_or(piece)]));
            self.text = unified;
        }
    }
}

impl<R: Read> BufRead for Input<'_, R> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.refill();
        match self.text.as_bytes().get(self.consumed..).unwrap_or_default() {
            [] if self.halt.is_some() => Err(io::ErrorKind::Other.into()),
            bytes => Ok(bytes),
        }
    }

    #[inline]
    fn consume(&mut self, amount: usize) {
        self.consumed += amount;
    }
}

impl<R: Read> Read for Input<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}

/// The encoding of a file that starts with `head`, by appendix F of the XML specification.
fn encoding_of(head: &[u8]) -> Result<&'static Encoding, XmlError> {
    match head {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] | [b'<', 0, 0, 0, ..] | [0, 0, 0, b'<', ..] => {
            return Err(XmlError::UnsupportedEncoding("UTF-32".to_owned()));
        }
        [b'<' | b' ' | b'\t' | b'\r' | b'\n', 0, ..] => return Ok(UTF_16LE),
        [0, b'<' | b' ' | b'\t' | b'\r' | b'\n', ..] => return Ok(UTF_16BE),
        _ => {}
    }
    if let Some((encoding, _)) = Encoding::for_bom(head) {
        return Ok(encoding);
    }
    let Ok(Event::Decl(declaration)) = Reader::from_reader(head.trim_ascii_start()).read_event() else {
        return Ok(UTF_8);
    };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(UTF_8) };
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says; .NET writes such files.
    Encoding::for_label_no_replacement(label.as_bytes())
        .map(Encoding::output_encoding)
        .ok_or_else(|| XmlError::UnsupportedEncoding(excerpt(&label)))
}
