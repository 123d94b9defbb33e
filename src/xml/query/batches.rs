//! Builds the tree as the document is read, and has it evaluated and emptied whenever the plan allows.
//!
//! Each node is reported from the first batch that holds it, so matches come once and in document order. A query that
//! needs the whole document is the case of a single batch.

use std::collections::BTreeSet;

use super::listing::Listing;
use super::plan::{Goal, Plan, Reason};
use crate::xml::read::{Extent, Sink, Spelling, Tag};
use crate::xml::tree::Tree;
use crate::xml::xpath::{Evaluator, Memo, Parsed, Stop, Type};
use crate::xml::{Job, MAX_HELD, XmlError, error::excerpt};

pub struct Batches<'a> {
    plan: Plan<'a>,
    constants: usize,
    job: &'a Job<'a>,
    listing: Listing,
    /// The query's prefixes that the document has not used yet.
    unseen_prefixes: BTreeSet<String>,
    tree: Tree,
    /// The nodes before this index were kept from an earlier batch.
    first_new: u32,
    batch_weight: usize,
    /// The next attempt to evaluate comes at this weight, or when the element that prevented the last one has closed.
    due_at_weight: usize,
    held_at_depth: usize,
    bytes_read: u64,
    interrupted: bool,
}

impl<'a> Batches<'a> {
    pub fn new(parsed: &Parsed, plan: Plan<'a>, listing: Listing, job: &'a Job<'a>, batch_weight: usize) -> Self {
        Self {
            due_at_weight: if plan.holds.is_some() { batch_weight } else { usize::MAX },
            plan,
            constants: parsed.constants,
            job,
            listing,
            unseen_prefixes: parsed.prefixes.clone(),
            tree: Tree::new(),
            first_new: 0,
            batch_weight,
            held_at_depth: 0,
            bytes_read: 0,
            interrupted: false,
        }
    }

    /// Evaluates the last batch of a document that was read as far as `extent`.
    pub fn finish(mut self, extent: Extent) -> Result<(Listing, Extent), XmlError> {
        if let (Extent::Whole, Some(prefix)) = (extent, self.unseen_prefixes.first()) {
            return Err(XmlError::UnknownPrefix(excerpt(prefix)));
        }
        if !self.interrupted {
            let outcome = self.evaluate();
            self.settle(outcome)?;
        }
        if self.plan.goal == Goal::Count {
            self.listing.set_value("number", &self.listing.matches().to_string());
        }
        Ok((self.listing, if self.interrupted { Extent::Interrupted(self.bytes_read) } else { extent }))
    }

    /// Called where no text is half read.
    fn before_node(&mut self) -> Result<(), XmlError> {
        if self.tree.weight() >= self.due_at_weight || self.tree.open_elements().len() < self.held_at_depth {
            let outcome = self.try_to_empty();
            self.settle(outcome)?;
        }
        self.check_size()
    }

    fn check_size(&self) -> Result<(), XmlError> {
        if self.tree.weight() > MAX_HELD { Err(XmlError::QueryTooLarge) } else { Ok(()) }
    }

    fn settle(&mut self, outcome: Result<(), Stop>) -> Result<(), XmlError> {
        match outcome {
            Ok(()) => {}
            Err(Stop::Interrupted) => {
                (self.interrupted, self.due_at_weight, self.held_at_depth) = (true, usize::MAX, 0)
            }
            Err(Stop::TooLarge) => return Err(XmlError::QueryTooLarge),
        }
        Ok(())
    }

    #[cold]
    fn try_to_empty(&mut self) -> Result<(), Stop> {
        self.held_at_depth = self.outermost_held()?.unwrap_or(0);
        if self.held_at_depth == 0 {
            self.evaluate()?;
            self.tree.keep_open_elements();
            self.first_new = self.tree.len();
        }
        // Doubling keeps the whole run linear, however much an attempt has to look at or keep.
        self.due_at_weight = self.batch_weight.saturating_add(2 * self.tree.weight());
        Ok(())
    }

    /// The depth of the outermost open element that has to be complete first.
    fn outermost_held(&self) -> Result<Option<usize>, Stop> {
        let memo = Memo::new(self.constants);
        let evaluator = Evaluator::new(&self.tree, &memo, self.job.keep_going);
        for (depth, element) in (1..).zip(self.tree.open_elements()) {
            for hold in self.plan.holds.iter().flatten() {
                let is_for_predicate = hold.reason == Reason::Predicate;
                let may_be_listed = self.listing.has_room() && element.index >= self.first_new;
                if !(is_for_predicate || may_be_listed) || !hold.covers(&evaluator, element, depth)? {
                    continue;
                }
                if is_for_predicate || !self.listing.overflows_reply(&self.tree, element) {
                    return Ok(Some(depth));
                }
                evaluator.spend(self.tree.inside(element).len())?;
            }
        }
        Ok(None)
    }

    fn evaluate(&mut self) -> Result<(), Stop> {
        let memo = Memo::new(self.constants);
        let evaluator = Evaluator::new(&self.tree, &memo, self.job.keep_going);
        if let Goal::Value(kind) = self.plan.goal {
            let kind = match kind {
                Type::Boolean => "boolean",
                Type::Number => "number",
                Type::String | Type::Nodes => "string",
            };
            self.listing.set_value(kind, &evaluator.text(self.plan.expr)?);
            return Ok(());
        }
        let mut found = Vec::new();
        let outcome = evaluator.select(self.plan.expr, &mut found);
        for node in found.into_iter().filter(|node| node.index >= self.first_new) {
            self.listing.add_node(&self.tree, node);
        }
        outcome
    }

    fn note_prefixes(&mut self, tag: &Tag<'_>) {
        let names = tag.attributes().map(|attribute| attribute.name).chain([tag.name]);
        for (prefix, local) in names.filter_map(|name| name.split_once(':')) {
            self.unseen_prefixes.remove(if prefix == "xmlns" { local } else { prefix });
        }
    }
}

impl Sink for Batches<'_> {
    fn start(&mut self, tag: &Tag<'_>) -> Result<(), XmlError> {
        if !self.unseen_prefixes.is_empty() {
            self.note_prefixes(tag);
        }
        self.before_node().map(|()| self.tree.start(tag))
    }

    fn end(&mut self) -> Result<(), XmlError> {
        self.listing.element_ends(self.tree.open_elements().len());
        self.tree.end();
        Ok(())
    }

    fn text(&mut self, text: &str, _: Spelling) -> Result<(), XmlError> {
        self.listing.text_follows(text);
        self.tree.text(text);
        self.check_size()
    }

    fn comment(&mut self, text: &str) -> Result<(), XmlError> {
        self.before_node().map(|()| self.tree.comment(text))
    }

    fn instruction(&mut self, target: &str, data: &str) -> Result<(), XmlError> {
        if target == "xml" { Ok(()) } else { self.before_node().map(|()| self.tree.instruction(target, data)) }
    }

    fn is_interrupted(&self) -> bool {
        self.interrupted
    }

    fn progress(&mut self, bytes_read: u64) {
        self.bytes_read = bytes_read;
    }
}
