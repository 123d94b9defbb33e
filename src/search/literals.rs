//! Finds literal text that every match of a pattern contains, such as `_lock` in `\b\w+_lock\b`.
//!
//! Looking for that text is far quicker than running the regex, and rules out most lines.

use regex_automata::MatchKind;
use regex_automata::util::prefilter::Prefilter;
use regex_syntax::hir::literal::{Extractor, Seq};
use regex_syntax::hir::{Hir, HirKind};

/// Shorter literals are too common to rule out much.
const MIN_LITERAL_BYTES: usize = 2;
/// How many consecutive parts of a pattern one literal may come from. Without case, each letter is a part.
const MAX_JOINED_PARTS: usize = 5;

/// A searcher for literals, at least one of which is in every match.
pub(super) fn required_literals(hir: &Hir) -> Option<Prefilter> {
    Prefilter::new(MatchKind::LeftmostFirst, required(hir)?.literals()?).filter(Prefilter::is_fast)
}

fn required(hir: &Hir) -> Option<Seq> {
    match hir.kind() {
        HirKind::Capture(capture) => required(&capture.sub),
        HirKind::Repetition(repetition) if repetition.min > 0 => required(&repetition.sub),
        HirKind::Alternation(branches) => branches.iter().try_fold(Seq::empty(), |mut all, branch| {
            all.union(&mut required(branch)?);
            Some(all)
        }),
        HirKind::Concat(parts) => {
            let joined_from = |start| Hir::concat(parts.iter().skip(start).take(MAX_JOINED_PARTS).cloned().collect());
            let joined = (0..parts.len()).filter_map(|start| prefixes(&joined_from(start)));
            joined.chain(parts.iter().filter_map(required)).max_by_key(Seq::min_literal_len)
        }
        _ => prefixes(hir),
    }
}

/// The literals with which a match of `hir` starts, if they are few and long enough.
fn prefixes(hir: &Hir) -> Option<Seq> {
    let literals = Extractor::new().limit_total(32).extract(hir);
    (literals.min_literal_len()? >= MIN_LITERAL_BYTES).then_some(literals)
}
