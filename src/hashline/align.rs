//! Follows lines between two versions when nothing is known about the change but its result.
//!
//! A diff picks one explanation among many, and among repeated lines its pick is arbitrary. So a line is followed only
//! where the diff and the line's surroundings agree, and nothing else lays claim to it. Nor is it
//! followed near lines that were copied, or into a block other than its own.

use std::hash::Hash;
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput, Interner, Token};

use super::blocks::Blocks;
use super::copies::copied_lines;
use super::runs::{Run, Runs};
use crate::text::Fingerprint;

/// The most lines, from the first difference to the last, that get a full diff. Its worst case is quadratic.
const MAX_DIFFED_LINES: usize = 4_000;

/// The lines that a diff leaves unchanged. Good for display, but not for following.
pub(super) fn equal_lines<T: Hash + Eq>(old: impl Iterator<Item = T>, new: impl Iterator<Item = T>) -> Runs {
    diff(&intern(old, new))
}

/// The lines of `old` that are in `new` beyond doubt.
pub(super) fn certain_lines(old: &[Fingerprint], new: &[Fingerprint]) -> Runs {
    let input = intern(framed(old.iter()), framed(new.iter()));
    let (old_lines, blocks) = (old, Blocks::new(old, new));
    let stretches = stretches(&input);
    let old = ClaimedLines::new(&input.before, stretches.iter().map(|stretch| stretch.run.old..stretch.run.old_end()));
    let new = ClaimedLines::new(&input.after, stretches.iter().map(|stretch| stretch.run.new..stretch.run.new_end()));
    let equal = diff(&input);
    // Blank lines and brackets are added all the time, without being copies of anything.
    let is_statement =
        |line: usize| line.checked_sub(1).and_then(|line| old_lines.get(line)).is_some_and(|line| line.is_statement());
    let copied = copied_lines(&input.before, &input.after, &equal, is_statement);

    let mut certain = Runs::default();
    // A bracket that is unique in both versions may still be another one, indented anew.
    let is_evidence = |line: usize| is_statement(line) || line == 0 || line + 1 == old.tokens.len();
    for stretch in stretches.iter().filter(|stretch| (stretch.run.old..stretch.run.old_end()).any(is_evidence)) {
        for line in stretch.without_doubtful_edges(&old, &new) {
            let target = stretch.run.new + (line - stretch.run.old);
            let is_frame = line == 0 || line + 1 == old.tokens.len();
            let is_agreed = old.claims[line] == 1 && new.claims[target] == 1 && equal.forward(line) == Some(target);
            if !is_frame && is_agreed && !copied[line] && !blocks.changes_block(line - 1, target - 1) {
                certain.push(Run { old: line - 1, new: target - 1, len: 1 });
            }
        }
    }
    certain
}

/// The ends of a file place their neighbours just as a unique line does.
#[derive(PartialEq, Eq, Hash)]
enum Framed<T> {
    Start,
    Line(T),
    End,
}

fn framed<T>(lines: impl Iterator<Item = T>) -> impl Iterator<Item = Framed<T>> {
    [Framed::Start].into_iter().chain(lines.map(Framed::Line)).chain([Framed::End])
}

fn intern<T: Hash + Eq>(old: impl Iterator<Item = T>, new: impl Iterator<Item = T>) -> InternedInput<T> {
    let interner = Interner::new(old.size_hint().0);
    let mut input = InternedInput { before: Vec::new(), after: Vec::new(), interner };
    input.update_before(old);
    input.update_after(new);
    input
}

fn diff<T>(input: &InternedInput<T>) -> Runs {
    let (old, new) = (&input.before, &input.after);
    let (head, tail) = common_ends(old, new);
    if old.len().max(new.len()) - head - tail > MAX_DIFFED_LINES { diff_by_landmarks(input) } else { full_diff(input) }
}

/// How many lines are equal at the start, and how many more at the end.
fn common_ends(old: &[Token], new: &[Token]) -> (usize, usize) {
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    (head, tail)
}

/// Pairs the longest chain of landmarks that kept their order, and the equal lines next to them.
fn diff_by_landmarks<T>(input: &InternedInput<T>) -> Runs {
    let (old, new) = (&input.before, &input.after);
    let landmarks = landmarks(input);
    // Patience sorting: `ends[n]` is the landmark that ends the lowest chain of length n + 1.
    let mut ends: Vec<usize> = Vec::new();
    let mut previous = Vec::with_capacity(landmarks.len());
    for (nth, landmark) in landmarks.iter().enumerate() {
        let len = ends.partition_point(|&end| landmarks[end].new < landmark.new);
        previous.push(ends[..len].last().copied());
        match ends.get_mut(len) {
            Some(end) => *end = nth,
            None => ends.push(nth),
        }
    }
    let chain: Vec<usize> = std::iter::successors(ends.last().copied(), |&nth| previous[nth]).collect();

    let mut equal = Runs::default();
    let (mut from_old, mut from_new) = (0, 0);
    for next in chain.iter().rev().map(|&nth| landmarks[nth]).chain([Run { old: old.len(), new: new.len(), len: 0 }]) {
        let (head, tail) = common_ends(&old[from_old..next.old], &new[from_new..next.new]);
        equal.push(Run { old: from_old, new: from_new, len: head });
        equal.push(Run { old: next.old - tail, new: next.new - tail, len: tail + next.len });
        (from_old, from_new) = (next.old_end(), next.new_end());
    }
    equal
}

fn full_diff<T>(input: &InternedInput<T>) -> Runs {
    let mut equal = Runs::default();
    let (mut old, mut new) = (0, 0);
    for hunk in Diff::compute(Algorithm::Myers, input).hunks() {
        equal.push(Run { old, new, len: hunk.before.start as usize - old });
        (old, new) = (hunk.before.end as usize, hunk.after.end as usize);
    }
    equal.push(Run { old, new, len: input.before.len() - old });
    equal
}

/// A longest stretch of equal lines around landmarks.
struct Stretch {
    run: Run,
    /// From the first landmark to the last, in the old version.
    core: Range<usize>,
}

/// A stretch stops at another's landmark, so each line is visited at most twice.
fn stretches<T>(input: &InternedInput<T>) -> Vec<Stretch> {
    let (old, new) = (&input.before, &input.after);
    let mut found: Vec<Stretch> = Vec::new();
    for Run { old: line, new: target, .. } in landmarks(input) {
        if let Some(last) = found.last_mut().filter(|last| line < last.run.old_end()) {
            last.core.end = line + 1;
            continue;
        }
        let above = old[..line].iter().rev().zip(new[..target].iter().rev()).take_while(|(a, b)| a == b).count();
        let below = old[line..].iter().zip(&new[target..]).take_while(|(a, b)| a == b).count();
        let run = Run { old: line - above, new: target - above, len: above + below };
        found.push(Stretch { run, core: line..line + 1 });
    }
    found
}

/// The lines that occur exactly once in each version, in their old order.
fn landmarks<T>(input: &InternedInput<T>) -> Vec<Run> {
    let (in_old, in_new) = (sole_places(&input.before, input), sole_places(&input.after, input));
    let tokens = input.before.iter().map(|token| token.0 as usize);
    tokens.filter_map(|token| Some(Run { old: in_old[token]?, new: in_new[token]?, len: 1 })).collect()
}

/// For each token, its place in `lines` if it has exactly one.
fn sole_places<T>(lines: &[Token], input: &InternedInput<T>) -> Vec<Option<usize>> {
    let mut seen = vec![false; input.interner.num_tokens() as usize];
    let mut places = vec![None; seen.len()];
    for (line, token) in lines.iter().enumerate() {
        let repeated = std::mem::replace(&mut seen[token.0 as usize], true);
        places[token.0 as usize] = (!repeated).then_some(line);
    }
    places
}

impl Stretch {
    /// Past its outermost landmarks, a stretch is trusted up to the first line with a twin in the change next to it.
    fn without_doubtful_edges(&self, old: &ClaimedLines, new: &ClaimedLines) -> Range<usize> {
        let Self { run, core } = self;
        let above: foldhash::HashSet<_> =
            old.unclaimed((0..run.old).rev()).chain(new.unclaimed((0..run.new).rev())).collect();
        let below: foldhash::HashSet<_> = old
            .unclaimed(run.old_end()..old.tokens.len())
            .chain(new.unclaimed(run.new_end()..new.tokens.len()))
            .collect();
        let start = (run.old..core.start).rfind(|&line| above.contains(&old.tokens[line]));
        let end = (core.end..run.old_end()).find(|&line| below.contains(&old.tokens[line]));
        start.map_or(run.old, |line| line + 1)..end.unwrap_or(run.old_end())
    }
}

/// One version, with the number of stretches that claim each line.
struct ClaimedLines<'a> {
    tokens: &'a [Token],
    claims: Vec<u8>,
}

impl<'a> ClaimedLines<'a> {
    fn new(tokens: &'a [Token], stretches: impl Iterator<Item = Range<usize>>) -> Self {
        let mut claims = vec![0; tokens.len()];
        stretches.flatten().for_each(|line| claims[line] += 1);
        Self { tokens, claims }
    }

    fn unclaimed(&self, lines: impl Iterator<Item = usize>) -> impl Iterator<Item = Token> {
        lines.take_while(|&line| self.claims[line] == 0).map(|line| self.tokens[line])
    }
}
