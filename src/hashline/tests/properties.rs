//! Seeded property tests of the two promises: edits land on the line that was shown, and touch no other byte.

use std::ops::Range;

use bstr::ByteSlice;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::*;

const REPEATED: [&str; 3] = ["}", "", "    return;"];
const OP_TYPES: [OpType; 4] = [OpType::Replace, OpType::InsertAfter, OpType::InsertBefore, OpType::Delete];

#[derive(Debug, Clone, PartialEq)]
struct Line {
    identity: usize,
    text: String,
}

#[derive(Debug, Clone, Copy)]
enum Outside {
    Insert,
    Delete,
    Move,
    Duplicate,
    Reformat,
}

/// Up to four lines, wherever they fall in a file.
#[derive(Debug, Clone, Copy)]
struct Span(Index, usize);

impl Span {
    fn within(self, len: usize) -> Range<usize> {
        let start = self.0.index(len);
        start..(start + self.1).min(len)
    }
}

#[derive(Debug, Clone)]
enum Step {
    /// An edit by the hash and anchors of some earlier read.
    Own {
        read: Index,
        op_type: OpType,
        span: Span,
        kinds: Vec<usize>,
    },
    Outside {
        change: Outside,
        span: Span,
        to: Index,
        kinds: Vec<usize>,
    },
}

/// A file in which every line has an identity.
#[derive(Default)]
struct Model {
    lines: Vec<Line>,
    identities: usize,
}

impl Model {
    fn line(&mut self, text: String) -> Line {
        self.identities += 1;
        Line { identity: self.identities, text }
    }

    /// A kind past the repeated lines stands for a unique one.
    fn fresh(&mut self, kinds: &[usize]) -> Vec<Line> {
        let mut line = |kind: usize| {
            self.line(REPEATED.get(kind).map_or(format!("unique {}", self.identities), |&text| text.into()))
        };
        kinds.iter().map(|&kind| line(kind)).collect()
    }

    fn change(&mut self, change: Outside, span: Range<usize>, to: Index, kinds: &[usize]) {
        let block = self.lines[span.clone()].to_vec();
        let inserted = match change {
            Outside::Insert => self.fresh(kinds),
            Outside::Duplicate => block.into_iter().map(|line| self.line(line.text)).collect(),
            Outside::Move => self.lines.drain(span).collect(),
            Outside::Delete => return drop(self.lines.drain(span)),
            Outside::Reformat => {
                return span.for_each(|at| self.lines[at] = self.line(format!("\t{};", self.lines[at].text)));
            }
        };
        let to = to.index(self.lines.len() + 1);
        self.lines.splice(to..to, inserted);
    }
}

fn render(lines: &[Line]) -> String {
    lines.iter().flat_map(|line| [&line.text, "\n"]).collect()
}

/// The lines that an operation on `span` takes out.
fn removed(op_type: OpType, span: Range<usize>) -> Range<usize> {
    match op_type {
        OpType::Replace | OpType::Delete => span,
        OpType::InsertBefore => span.start..span.start,
        OpType::InsertAfter => span.end..span.end,
    }
}

/// Insertions take one anchor, the others a range.
fn anchored_span(op_type: OpType, span: Range<usize>) -> Range<usize> {
    if matches!(op_type, OpType::Replace | OpType::Delete) { span } else { span.start..span.start + 1 }
}

fn span() -> impl Strategy<Value = Span> {
    (any::<Index>(), 1..5usize).prop_map(|(start, len)| Span(start, len))
}

fn step() -> impl Strategy<Value = Step> {
    let kinds = || vec(0..5usize, 1..4);
    let changes = vec![Outside::Insert, Outside::Delete, Outside::Move, Outside::Duplicate, Outside::Reformat];
    prop_oneof![
        2 => (any::<Index>(), select(&OP_TYPES), span(), kinds())
            .prop_map(|(read, op_type, span, kinds)| Step::Own { read, op_type, span, kinds }),
        1 => (select(changes), span(), any::<Index>(), kinds())
            .prop_map(|(change, span, to, kinds)| Step::Outside { change, span, to, kinds }),
    ]
}

fn raw_line() -> impl Strategy<Value = Vec<u8>> {
    let texts: Vec<&[u8]> = vec![b"", b"}", b"a b ", b"caf\xe9", b"x\ry", "行".as_bytes()];
    (select(texts), select(&["\n", "\r\n"])).prop_map(|(text, ending)| [text, ending.as_bytes()].concat())
}

/// Applies a unified diff, checking its context and its counts.
fn patch(old: &str, diff: &str) -> String {
    let diff = diff.replace("\n\\ No newline at end of file\n", "\0\n");
    let old: Vec<_> = old.split_inclusive('\n').collect();
    let (mut new, mut next) = (String::new(), 0);
    for line in diff.split_inclusive('\n').skip(2).map(|line| line.replace("\0\n", "")) {
        let (sign, text) = line.split_at(1);
        if sign == "@" {
            let position = text.split([' ', '-']).nth(2).unwrap();
            let start = position.split(',').next().unwrap().parse::<usize>().unwrap().saturating_sub(1);
            new.extend(old[std::mem::replace(&mut next, start)..start].iter().copied());
            continue;
        }
        if sign != "+" {
            assert_eq!(old[next], text);
            next += 1;
        }
        new.extend((sign != "-").then_some(text));
    }
    new + &old[next..].concat()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_edit_lands_on_the_lines_shown_or_is_refused(kinds in vec(0..5usize, 30..60), steps in vec(step(), 1..8)) {
        let mut model = Model::default();
        model.lines = model.fresh(&kinds);
        let (mut file, hash) = File::shown(render(&model.lines));
        let mut reads = vec![(hash, model.lines.clone())];
        let mut only_own = true;

        for step in steps {
            match step {
                Step::Outside { change, span, to, kinds } => {
                    model.change(change, span.within(model.lines.len()), to, &kinds);
                    file.change_outside(render(&model.lines));
                    only_own = false;
                }
                Step::Own { read, op_type, span, kinds } => {
                    let (hash, shown) = read.get(&reads);
                    let span = anchored_span(op_type, span.within(shown.len()));
                    let content = if op_type == OpType::Delete { Vec::new() } else { model.fresh(&kinds) };
                    let anchor = |line: usize| at(line + 1, &shown[line].text);
                    let operation = op(op_type, &anchor(span.start), Some(&render(&content)));
                    let operation = through(&anchor(span.end - 1), operation);
                    let place = model.lines.windows(span.len()).position(|lines| *lines == shown[span.clone()]);

                    if file.rebase(*hash, &[operation]).is_ok() {
                        prop_assert!(place.is_some(), "applied to lines that are gone");
                        let start = place.unwrap();
                        model.lines.splice(removed(op_type, start..start + span.len()), content);
                    } else {
                        prop_assert!(!only_own || place.is_none(), "refused although only own edits came between");
                    }
                    prop_assert_eq!(file.content(), render(&model.lines));
                }
            }
            // Equal content with other identities is beyond what any server could tell apart.
            if reads.iter().any(|(hash, lines)| *hash == file.hash() && *lines != model.lines) {
                break;
            }
            file.read(LineSelection::ALL);
            reads.push((file.hash(), model.lines.clone()));
        }
    }

    #[test]
    fn bytes_outside_the_edited_lines_never_change(
        mark in select(vec![&b""[..], b"\xef\xbb\xbf"]),
        lines in vec(raw_line(), 1..12),
        open_last_line in select(vec![&b""[..], b"end"]),
        op_type in select(&OP_TYPES),
        span in span(),
    ) {
        let span = anchored_span(op_type, span.within(lines.len()));
        let anchor = |line: usize| at(line + 1, &lines[line]);
        let content = (op_type != OpType::Delete).then_some("new");
        let operation = through(&anchor(span.end - 1), op(op_type, &anchor(span.start), content));
        let mut file = File::new([mark, &lines.concat(), open_last_line].concat());
        file.edit(file.hash(), &[operation]).unwrap();

        let ending: &[u8] = if lines[span.start].ends_with(b"\r\n") { b"\r\n" } else { b"\n" };
        let inserted = content.map_or(Vec::new(), |content| [content.as_bytes(), ending].concat());
        let gone = removed(op_type, span);
        let expected = [mark, &lines[..gone.start].concat(), &inserted, &lines[gone.end..].concat(), open_last_line];
        let expected = expected.concat();
        prop_assert_eq!(file.text.bytes().as_bstr(), expected.as_bstr());
    }

    #[test]
    fn any_utf16_file_survives_an_insertion(units in vec(select(&[0x61u16, 0x0a, 0xd83e, 0xdd80, 0xfeff]), 1..12)) {
        let rest: Vec<u8> = units.into_iter().flat_map(u16::to_le_bytes).chain(*b"\n\0").collect();
        let mut file = File::new([&utf16("", u16::to_le_bytes), &rest[..]].concat());
        file.edit(file.hash(), &[before("start", "x")]).unwrap();
        prop_assert_eq!(file.text.bytes(), [utf16("x\n", u16::to_le_bytes), rest].concat());
    }

    #[test]
    fn an_exact_text_edit_is_a_plain_replacement_and_its_diff_applies(
        content in "[ab\n]{1,40}",
        edits in vec((span(), "[ab\n]{0,5}"), 1..4),
    ) {
        let (mut expected, mut sent) = (content.clone(), Vec::new());
        for (span, new) in edits {
            if !expected.is_empty() {
                let old = expected[span.within(expected.len())].to_owned();
                expected = expected.replace(&old, &new);
                sent.push(swap_all(&old, &new));
            }
        }
        let file = File::new(&content);
        let change = file.memory.edit_text(path(), &file.text, &sent, BUDGET, &Control::default()).unwrap();
        prop_assert_eq!(change.after().bytes().as_bstr(), expected.as_bytes().as_bstr());
        prop_assert_eq!(patch(&content, &change.diff("file", BUDGET)), expected);
    }
}
