//! Evaluates an expression on a tree.
//!
//! Every loop whose length the document or the query decides reports to [`Evaluator::spend`], so any query can be
//! stopped within a few milliseconds.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};

use foldhash::HashMap;

use super::ast::{Expr, Operator};
use super::steps::{Want, put_in_order};
use super::value::Value;
use crate::xml::tree::{Node, Tree};

/// The work between two calls of `keep_going`. A unit is about one node visited, which can take a scan of its
/// attributes or ancestors.
const CHECK_EVERY: usize = 1 << 12;
const BYTES_PER_UNIT: usize = 4;

/// Why evaluation did not finish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Interrupted,
    TooLarge,
}

/// What an evaluator works out once for a tree.
pub struct Memo<'t> {
    constants: Vec<OnceCell<Vec<Node>>>,
    pub(super) ids: OnceCell<HashMap<&'t str, Node>>,
}

impl Memo<'_> {
    pub fn new(constants: usize) -> Self {
        Self { constants: vec![OnceCell::new(); constants], ids: OnceCell::new() }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Context {
    pub node: Node,
    pub position: usize,
    pub size: usize,
}

impl Context {
    pub fn of(node: Node) -> Self {
        Self { node, position: 1, size: 1 }
    }
}

pub struct Evaluator<'a, 't> {
    pub(super) tree: &'t Tree,
    pub(super) memo: &'a Memo<'t>,
    keep_going: &'a dyn Fn() -> bool,
    spent: Cell<usize>,
}

impl<'a, 't> Evaluator<'a, 't> {
    pub fn new(tree: &'t Tree, memo: &'a Memo<'t>, keep_going: &'a dyn Fn() -> bool) -> Self {
        Self { tree, memo, keep_going, spent: Cell::new(0) }
    }

    /// Puts the nodes that `expr` selects in `found`. After a stop, it holds those that were certain by then.
    pub fn select(&self, expr: &'a Expr, found: &mut Vec<Node>) -> Result<(), Stop> {
        let outcome = self.collect(expr, Context::of(Node::ROOT), found);
        put_in_order(found);
        outcome
    }

    /// The value of `expr` as a string.
    pub fn text(&self, expr: &'a Expr) -> Result<Cow<'a, str>, Stop> {
        self.string(expr, Context::of(Node::ROOT))
    }

    /// Whether `node` passes a predicate that does not depend on position.
    pub fn passes(&self, node: Node, predicate: &'a Expr) -> Result<bool, Stop> {
        self.boolean(predicate, Context::of(node))
    }

    /// Counts `work`, and asks whether to go on when enough has added up.
    pub fn spend(&self, work: usize) -> Result<(), Stop> {
        let spent = self.spent.get() + work;
        let due = spent >= CHECK_EVERY;
        self.spent.set(if due { 0 } else { spent });
        if due && !(self.keep_going)() { Err(Stop::Interrupted) } else { Ok(()) }
    }

    pub(super) fn spend_on(&self, text: &str) -> Result<(), Stop> {
        self.spend(1 + text.len() / BYTES_PER_UNIT)
    }

    /// The string-value of `node`, paid for as if it will be read through.
    pub(super) fn value_of(&self, node: Node) -> Result<&'t str, Stop> {
        let value = self.tree.value(node);
        self.spend_on(value).map(|()| value)
    }

    pub(super) fn value(&self, expr: &'a Expr, context: Context) -> Result<Value<'a>, Stop> {
        self.spend(1)?;
        Ok(match expr {
            Expr::Number(number) => Value::Number(*number),
            Expr::Literal(text) => self.spend_on(text).map(|()| Value::String(text.into()))?,
            Expr::Negate(operand) => Value::Number(-self.number(operand, context)?),
            Expr::Chain(first, rest) => self.chain(first, rest, context)?,
            Expr::Call(function, arguments) => self.call(*function, arguments, context)?,
            Expr::Path(_) | Expr::Union(_) | Expr::Constant(..) => {
                let kept = if let Expr::Constant(slot, _) = expr { self.memo.constants.get(*slot) } else { None };
                if let Some(nodes) = kept.and_then(OnceCell::get) {
                    return Ok(Value::Nodes(nodes.into()));
                }
                let mut nodes = Vec::new();
                self.collect(expr, context, &mut nodes)?;
                Value::Nodes(match kept {
                    Some(kept) => kept.get_or_init(|| nodes).into(),
                    None => nodes.into(),
                })
            }
        })
    }

    pub(super) fn boolean(&self, expr: &'a Expr, context: Context) -> Result<bool, Stop> {
        let Expr::Path(path) = expr else { return Ok(self.value(expr, context)?.boolean()) };
        let mut found = Vec::new();
        self.path(path, context, Want::Any, &mut found)?;
        Ok(!found.is_empty())
    }

    pub(super) fn number(&self, expr: &'a Expr, context: Context) -> Result<f64, Stop> {
        self.to_number(&self.value(expr, context)?)
    }

    pub(super) fn string(&self, expr: &'a Expr, context: Context) -> Result<Cow<'a, str>, Stop> {
        let text = self.value(expr, context)?.into_string(self.tree);
        self.spend_on(&text).map(|()| text)
    }

    /// The value of an expression that the parser has found to be a node-set.
    pub(super) fn nodes(&self, expr: &'a Expr, context: Context) -> Result<Cow<'a, [Node]>, Stop> {
        Ok(if let Value::Nodes(nodes) = self.value(expr, context)? { nodes } else { Cow::default() })
    }

    fn to_number(&self, value: &Value<'a>) -> Result<f64, Stop> {
        if let Value::Nodes(nodes) = value
            && let Some(&first) = nodes.first()
        {
            self.value_of(first)?;
        }
        Ok(value.number(self.tree))
    }

    /// Fills the empty `found` with the nodes of `expr`.
    fn collect(&self, expr: &'a Expr, context: Context, found: &mut Vec<Node>) -> Result<(), Stop> {
        match expr {
            Expr::Path(path) | Expr::Constant(_, path) => self.path(path, context, Want::All, found)?,
            Expr::Union(parts) => {
                for part in parts {
                    found.extend_from_slice(&self.nodes(part, context)?);
                    self.spend(found.len())?;
                    put_in_order(found);
                }
            }
            _ => found.extend_from_slice(&self.nodes(expr, context)?),
        }
        Ok(())
    }

    fn chain(&self, first: &'a Expr, rest: &'a [(Operator, Expr)], context: Context) -> Result<Value<'a>, Stop> {
        let mut left = match rest.first() {
            Some((Operator::Or | Operator::And, _)) => Value::Boolean(self.boolean(first, context)?),
            _ => self.value(first, context)?,
        };
        for (operator, right) in rest {
            let arithmetic = |apply: fn(f64, f64) -> f64| {
                Ok(Value::Number(apply(self.to_number(&left)?, self.number(right, context)?)))
            };
            left = match operator {
                Operator::Or => Value::Boolean(left.boolean() || self.boolean(right, context)?),
                Operator::And => Value::Boolean(left.boolean() && self.boolean(right, context)?),
                Operator::Compare(how) => Value::Boolean(self.compare(&left, *how, &self.value(right, context)?)?),
                Operator::Add => arithmetic(|a, b| a + b)?,
                Operator::Subtract => arithmetic(|a, b| a - b)?,
                Operator::Multiply => arithmetic(|a, b| a * b)?,
                Operator::Divide => arithmetic(|a, b| a / b)?,
                Operator::Modulo => arithmetic(|a, b| a % b)?,
            };
        }
        Ok(left)
    }
}
