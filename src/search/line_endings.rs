//! Rewrites a pattern so that it takes CRLF for one newline, and so matches a file whatever its line endings.

use regex_syntax::hir::{
    Capture, Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look, Repetition,
};

/// What a character class does with the CR of a CRLF.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CarriageReturn {
    /// It is never matched without its LF. Otherwise replacing `[^\n]*` would turn a CRLF into an LF.
    PartOfNewline,
    /// The pattern spells out `\r`, so its classes are left as they are.
    Ordinary,
}

/// The recursion is bounded by the parser's limit on nesting.
pub(super) fn accept_crlf(hir: &Hir, carriage_return: CarriageReturn) -> Hir {
    let rewrite = |sub: &Hir| accept_crlf(sub, carriage_return);
    match hir.kind() {
        HirKind::Literal(literal) => rewrite_literal(&literal.0),
        HirKind::Class(class) if carriage_return == CarriageReturn::PartOfNewline => rewrite_class(class),
        HirKind::Class(_) | HirKind::Empty | HirKind::Look(_) => hir.clone(),
        HirKind::Repetition(repetition) => Hir::repetition(repetition.with(rewrite(&repetition.sub))),
        HirKind::Capture(Capture { index, name, sub }) => {
            Hir::capture(Capture { index: *index, name: name.clone(), sub: Box::new(rewrite(sub)) })
        }
        HirKind::Concat(subs) => Hir::concat(subs.iter().map(rewrite).collect()),
        HirKind::Alternation(subs) => Hir::alternation(subs.iter().map(rewrite).collect()),
    }
}

/// Whether a class matches an ASCII character.
pub(super) fn class_has(class: &Class, byte: u8) -> bool {
    match class {
        Class::Unicode(class) => class.iter().any(|range| (range.start()..=range.end()).contains(&char::from(byte))),
        Class::Bytes(class) => class.iter().any(|range| (range.start()..=range.end()).contains(&byte)),
    }
}

/// Turns each `\n` into `\r?\n`.
fn rewrite_literal(bytes: &[u8]) -> Hir {
    let optional_cr =
        || Hir::repetition(Repetition { min: 0, max: Some(1), greedy: true, sub: Hir::literal(*b"\r").into() });
    let rewrite_line = |line: &[u8]| match line.strip_suffix(b"\n").filter(|content| !content.ends_with(b"\r")) {
        Some(content) => Hir::concat(vec![Hir::literal(content), optional_cr(), Hir::literal(*b"\n")]),
        None => Hir::literal(line),
    };
    Hir::concat(bytes.split_inclusive(|&byte| byte == b'\n').map(rewrite_line).collect())
}

/// A class with LF also matches CRLF. A class with CR matches only a CR that has no LF after it.
fn rewrite_class(class: &Class) -> Hir {
    let mut without_cr = class.clone();
    match &mut without_cr {
        Class::Unicode(class) => class.difference(&ClassUnicode::new([ClassUnicodeRange::new('\r', '\r')])),
        Class::Bytes(class) => class.difference(&ClassBytes::new([ClassBytesRange::new(b'\r', b'\r')])),
    }
    let mut branches = vec![Hir::class(without_cr)];
    if class_has(class, b'\n') {
        branches.push(Hir::literal(*b"\r\n"));
    }
    if class_has(class, b'\r') {
        // This assertion holds after a CR exactly when no LF follows.
        branches.push(Hir::concat(vec![Hir::literal(*b"\r"), Hir::look(Look::StartCRLF)]));
    }
    Hir::alternation(branches)
}
