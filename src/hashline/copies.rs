//! Finds the lines of an old version that a change has copied.
//!
//! Once a passage exists twice, nothing tells which is the original. A line that the original has since lost is even
//! unique again, in the copy. So the whole passage is in doubt, and not only the lines that now occur twice.

use imara_diff::Token;

use super::runs::Runs;

/// How many lines in a row may differ between a passage and its copy.
const MAX_EDITED_LINES: usize = 3;

/// For each line of `old`, whether it is in or next to a copied passage.
///
/// A copy is recognised by an added line that `old` has once and `new` has more often. `equal` is the diff of the two
/// versions, and `is_telling` says which lines of `old` count as evidence.
pub(super) fn copied_lines(
    old: &[Token],
    new: &[Token],
    equal: &Runs,
    is_telling: impl Fn(usize) -> bool,
) -> Vec<bool> {
    let mut sole_place = foldhash::HashMap::<Token, Option<usize>>::default();
    for (line, &token) in old.iter().enumerate() {
        sole_place.entry(token).and_modify(|place| *place = None).or_insert(Some(line));
    }
    let mut count_in_new = foldhash::HashMap::<Token, usize>::default();
    for &token in new {
        *count_in_new.entry(token).or_default() += 1;
    }
    let mut search = CopySearch { old, new, is_added: vec![true; new.len()], is_copied: vec![false; old.len()] };
    for run in equal.iter() {
        search.is_added.iter_mut().take(run.new_end()).skip(run.new).for_each(|is_added| *is_added = false);
    }
    for (copy, token) in new.iter().enumerate() {
        if search.is_added.get(copy) == Some(&true)
            && count_in_new.get(token).is_some_and(|&count| count > 1)
            && let Some(&Some(original)) = sole_place.get(token)
            && is_telling(original)
        {
            search.mark((original..old.len()).zip(copy..new.len()));
            search.mark((0..original).rev().zip((0..copy).rev()));
        }
    }
    search.is_copied
}

struct CopySearch<'a> {
    old: &'a [Token],
    new: &'a [Token],
    /// The lines of `new` that the diff calls added, and that no copy has explained yet.
    is_added: Vec<bool>,
    is_copied: Vec<bool>,
}

impl CopySearch<'_> {
    /// Walks a passage and its copy side by side, for as long as they stay alike.
    fn mark(&mut self, pairs: impl Iterator<Item = (usize, usize)>) {
        let mut differing = 0;
        for (original, copy) in pairs {
            let (Some(is_copied), Some(is_added)) = (self.is_copied.get_mut(original), self.is_added.get_mut(copy))
            else {
                return;
            };
            *is_copied = true;
            if *is_added && self.old.get(original) == self.new.get(copy) {
                (*is_added, differing) = (false, 0);
            } else {
                differing += 1;
            }
            if differing == MAX_EDITED_LINES {
                return;
            }
        }
    }
}
