//! Location paths: steps, node tests and predicates.
//!
//! A name in a query means what it would mean if it were written on the node under test. So a name without a prefix
//! finds the default namespace, and matching needs no more of the document than a node's ancestors.

use super::ast::{Axis, Comparison, Expr, Path, Start, Step, Test, Type};
use super::axes::{covering, walk};
use super::eval::{Context, Evaluator, Stop};
use crate::xml::MAX_HELD;
use crate::xml::tree::{Kind, Node};

/// A node-set is dense if it has at least one in this many of the nodes up to its last.
const DENSE_ONE_IN: usize = 16;

/// How much of a node-set the caller will look at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Want {
    All,
    /// Only whether it is empty.
    Any,
}

pub(super) fn put_in_order(nodes: &mut Vec<Node>) {
    if nodes.is_sorted_by(|a, b| a < b) {
        return;
    }
    let last = nodes.iter().map(|node| node.index).max().unwrap_or(0);
    let is_dense = last as usize / DENSE_ONE_IN < nodes.len();
    // A namespace node shares its index with its element.
    if is_dense && nodes.iter().all(|&node| node == Node::at(node.index)) {
        // Sorting tens of millions of nodes takes seconds and cannot be stopped. Marking them takes a tenth of that.
        let mut is_present = vec![false; last as usize + 1];
        for node in nodes.drain(..) {
            if let Some(present) = is_present.get_mut(node.index as usize) {
                *present = true;
            }
        }
        nodes.extend((0..=last).zip(is_present).filter(|&(_, present)| present).map(|(index, _)| Node::at(index)));
    } else {
        // The stable sort merges runs, which is what steps and unions produce.
        nodes.sort();
        nodes.dedup();
    }
}

impl<'a, 't> Evaluator<'a, 't> {
    /// Fills the empty `found`, which never holds a node that is not in the result.
    pub(super) fn path(&self, path: &'a Path, context: Context, want: Want, found: &mut Vec<Node>) -> Result<(), Stop> {
        let single;
        let mut several;
        let mut origins: &[Node] = match &path.start {
            Start::Filter(expr, predicates) => {
                several = self.nodes(expr, context)?.into_owned();
                self.spend(several.len())?;
                self.apply(predicates, &mut several)?;
                &several
            }
            start => {
                single = [if matches!(start, Start::Root) { Node::ROOT } else { context.node }];
                &single
            }
        };
        let Some((last, earlier)) = path.steps.split_last() else {
            found.extend_from_slice(origins);
            return Ok(());
        };
        for step in earlier {
            let mut next = Vec::new();
            self.step(step, origins, Want::All, &mut next)?;
            several = next;
            origins = &several;
        }
        self.step(last, origins, want, found)
    }

    fn step(&self, step: &'a Step, origins: &[Node], want: Want, found: &mut Vec<Node>) -> Result<(), Stop> {
        self.spend(1 + origins.len())?;
        let fewer = (origins.len() > 1 && step.ranked.is_empty()).then(|| covering(self.tree, step.axis, origins));
        let mut candidates = Vec::new();
        let mut tidy_at = 2 * self.tree.len() as usize;
        for &origin in fewer.as_ref().and_then(Option::as_deref).unwrap_or(origins) {
            if let Some(first) = step.ranked.first() {
                self.gather(step, origin, last_passing_position(first), &mut candidates)?;
                self.apply(&step.ranked, &mut candidates)?;
                found.append(&mut candidates);
            } else {
                self.gather(step, origin, if want == Want::Any { 1 } else { usize::MAX }, found)?;
            }
            if want == Want::Any && !found.is_empty() {
                break;
            }
            // Overlapping axes repeat nodes, which would otherwise take memory by the square.
            if found.len() > tidy_at {
                put_in_order(found);
                tidy_at = tidy_at.max(2 * found.len());
                if found.len() > MAX_HELD / size_of::<Node>() {
                    return Err(Stop::TooLarge);
                }
            }
        }
        put_in_order(found);
        Ok(())
    }

    /// Adds the nodes on the step's axis that pass its test and filters, until `found` holds `enough`.
    fn gather(&self, step: &'a Step, origin: Node, enough: usize, found: &mut Vec<Node>) -> Result<(), Stop> {
        if step.axis == Axis::Namespace {
            // The walk also looks at declarations that are shadowed, which it never visits.
            self.spend(self.tree.declarations(origin).count())?;
        }
        let outcome = walk(self.tree, step.axis, origin, |node| {
            if self.admits(step, node)? {
                found.push(node);
            }
            if found.len() >= enough { Err(None) } else { Ok(()) }
        });
        outcome.or_else(|stop: Option<Stop>| stop.map_or(Ok(()), Err))
    }

    #[inline]
    fn admits(&self, step: &'a Step, node: Node) -> Result<bool, Stop> {
        self.spend(1)?;
        if !self.matches(step, node)? {
            return Ok(false);
        }
        for filter in &step.filters {
            if !self.passes(node, filter)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Keeps the nodes that pass each predicate in turn, counting positions in the order given.
    fn apply(&self, predicates: &'a [Expr], nodes: &mut Vec<Node>) -> Result<(), Stop> {
        for predicate in predicates {
            let (size, is_position) = (nodes.len(), predicate.result() == Type::Number);
            let mut kept = Vec::new();
            self.spend(1)?;
            for (position, &node) in (1..).zip(nodes.iter()) {
                let context = Context { node, position, size };
                let passes = if is_position {
                    self.number(predicate, context)? == position as f64
                } else {
                    self.boolean(predicate, context)?
                };
                if passes {
                    kept.push(node);
                }
            }
            *nodes = kept;
        }
        Ok(())
    }

    /// Whether `node` passes the node test of `step`.
    #[inline]
    pub fn matches(&self, step: &Step, node: Node) -> Result<bool, Stop> {
        let kind = self.tree.kind(node);
        let named = match step.axis {
            Axis::Attribute => Kind::Attribute,
            Axis::Namespace => Kind::Namespace,
            _ => Kind::Element,
        };
        Ok(match &step.test {
            Test::Node => true,
            Test::Text => kind == Kind::Text,
            Test::Comment => kind == Kind::Comment,
            Test::Instruction(target) => {
                kind == Kind::Instruction && target.as_ref().is_none_or(|target| target == self.tree.name(node))
            }
            _ if kind != named => false,
            Test::AnyName => true,
            Test::Prefix(prefix) => self.is_in_namespace(node, prefix)?,
            Test::Name { prefix, local } => match self.tree.name(node).strip_suffix(local.as_str()) {
                Some("") if prefix.is_empty() => true,
                Some(before) => (before.is_empty() || before.ends_with(':')) && self.is_in_namespace(node, prefix)?,
                None => false,
            },
        })
    }

    fn is_in_namespace(&self, node: Node, prefix: &str) -> Result<bool, Stop> {
        if self.tree.split_name(node).0 == prefix {
            return Ok(true);
        }
        let own = self.namespace_of(node)?;
        Ok(!own.is_empty() && own == self.resolve(node, prefix)?)
    }

    /// The namespace URI of `node`, or nothing.
    pub(super) fn namespace_of(&self, node: Node) -> Result<&'t str, Stop> {
        self.resolve(node, self.tree.split_name(node).0)
    }

    /// The URI that `prefix` would give the name of `node`. Attributes are never in the default namespace.
    fn resolve(&self, node: Node, prefix: &str) -> Result<&'t str, Stop> {
        match self.tree.kind(node) {
            Kind::Element => {}
            Kind::Attribute if !prefix.is_empty() => {}
            _ => return Ok(""),
        }
        for declaration in self.tree.declarations(node) {
            self.spend(1)?;
            if self.tree.name(declaration) == prefix {
                return Ok(self.tree.value(declaration));
            }
        }
        Ok("")
    }
}

/// No node after this position can pass `predicate`, which is what makes `following-sibling::a[1]` quick.
fn last_passing_position(predicate: &Expr) -> usize {
    match predicate.position_test() {
        Some((Comparison::Equal | Comparison::Less | Comparison::LessOrEqual, number)) => number as usize,
        _ => usize::MAX,
    }
}
