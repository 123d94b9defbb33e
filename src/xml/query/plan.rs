//! Decides how little of a document a query can be evaluated on.
//!
//! Whether a downward path selects a node depends only on the node's ancestors, and on the content of those that a
//! predicate looks into. So the tree may be evaluated and emptied, keeping the open elements, at any moment when none
//! of those is open. A [`Hold`] describes them; it may cover too many elements, never too few.

use std::ops::{Range, RangeInclusive};

use crate::xml::tree::Node;
use crate::xml::xpath::{Axis, Comparison, Evaluator, Expr, Function, Path, Start, Step, Stop, Test, Type};

pub struct Plan<'q> {
    /// What the evaluator is given: the query without the parts that `goal` stands for.
    pub expr: &'q Expr,
    pub goal: Goal,
    /// `None` if the whole document is needed at once.
    pub holds: Option<Vec<Hold<'q>>>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Goal {
    /// The matches at these positions, from 0.
    Nodes(Range<u64>),
    Count,
    Value(Type),
}

/// The elements that a step may select, which must be complete before the tree is evaluated.
pub struct Hold<'q> {
    step: &'q Step,
    depths: RangeInclusive<usize>,
    /// The step's predicates that a start tag is enough to decide.
    filters: Vec<&'q Expr>,
    pub reason: Reason,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// A predicate looks at the element's content, or counts among its children.
    Predicate,
    /// The reply shows the element's text and XML.
    Value,
}

impl<'q> Plan<'q> {
    pub fn new(query: &'q Expr) -> Self {
        let (expr, goal) = match (query, window(query)) {
            (_, Some((inner, positions))) => (inner, Goal::Nodes(positions)),
            (Expr::Call(Function::Count, arguments), _) if let [inner] = arguments.as_slice() => (inner, Goal::Count),
            _ if query.result() == Type::Nodes => (query, Goal::Nodes(0..u64::MAX)),
            _ => (query, Goal::Value(query.result())),
        };
        let mut holds = Vec::new();
        let streams = add_holds(expr, &mut holds).is_some();
        Self { expr, goal, holds: streams.then_some(holds) }
    }
}

impl<'q> Hold<'q> {
    /// `None` if the step may select the root node, which is never complete before the end.
    fn new(step: &'q Step, depths: RangeInclusive<usize>, reason: Reason) -> Option<Self> {
        let filters = step.filters.iter().filter(|filter| reach(filter) == Reach::StartTag).collect();
        (!depths.contains(&0) || step.test != Test::Node).then_some(Self { step, depths, filters, reason })
    }

    /// Whether this covers an open element; the root element is at depth 1.
    pub fn covers<'a>(&self, evaluator: &Evaluator<'a, '_>, element: Node, depth: usize) -> Result<bool, Stop>
    where
        'q: 'a,
    {
        let possible = self.depths.contains(&depth) && evaluator.matches(self.step, element)?;
        self.filters.iter().try_fold(possible, |possible, filter| Ok(possible && evaluator.passes(element, filter)?))
    }
}

/// Splits `(nodes)[3]` or `(nodes)[position() > 3]` into the nodes and the positions wanted.
fn window(query: &Expr) -> Option<(&Expr, Range<u64>)> {
    let Expr::Path(Path { start: Start::Filter(inner, predicates), steps }) = query else { return None };
    let ([predicate], []) = (predicates.as_slice(), steps.as_slice()) else { return None };
    let (comparison, number) = predicate.position_test().filter(|(_, number)| number.fract() == 0.0)?;
    let (before, through) = ((number as u64).saturating_sub(1), number as u64);
    let positions = match comparison {
        Comparison::Equal => before..through,
        Comparison::Less => 0..before,
        Comparison::LessOrEqual => 0..through,
        Comparison::Greater => through..u64::MAX,
        Comparison::GreaterOrEqual => before..u64::MAX,
        Comparison::NotEqual => return None,
    };
    Some((inner, positions))
}

/// Fails if `expr` is not a downward path or a union of them.
fn add_holds<'q>(expr: &'q Expr, holds: &mut Vec<Hold<'q>>) -> Option<()> {
    let steps = match expr {
        Expr::Union(parts) => return parts.iter().try_for_each(|part| add_holds(part, holds)),
        Expr::Path(Path { start: Start::Root | Start::Context, steps }) if steps.iter().all(is_downward) => steps,
        _ => return None,
    };
    let mut previous = None;
    let mut depths = 0..=0;
    for step in steps {
        let (least, most) = (*depths.start(), *depths.end());
        let next = match step.axis {
            // An attribute is complete with its start tag, and nothing lies below it.
            Axis::Attribute => return Some(()),
            Axis::Child => least + 1..=usize::saturating_add(most, 1),
            Axis::Descendant => least + 1..=usize::MAX,
            Axis::DescendantOrSelf => least..=usize::MAX,
            _ => least..=most,
        };
        // All that later steps reach lies inside a held element, so one hold is enough.
        if !step.ranked.is_empty() {
            holds.push(Hold::new(previous?, depths, Reason::Predicate)?);
            return Some(());
        }
        if step.filters.iter().any(|filter| reach(filter) != Reach::StartTag) {
            holds.push(Hold::new(step, next, Reason::Predicate)?);
            return Some(());
        }
        (previous, depths) = (Some(step), next);
    }
    holds.push(Hold::new(previous?, depths, Reason::Value)?);
    Some(())
}

/// How much of the document an expression reads, seen from an element.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    StartTag,
    Content,
    Document,
}

fn reach(expr: &Expr) -> Reach {
    if leaves_subtree(expr) {
        Reach::Document
    } else if reads_content(expr) {
        Reach::Content
    } else {
        Reach::StartTag
    }
}

fn is_downward(step: &Step) -> bool {
    matches!(step.axis, Axis::Child | Axis::Descendant | Axis::DescendantOrSelf | Axis::Attribute | Axis::Itself)
        && !step.predicates().any(leaves_subtree)
}

/// `lang()` and namespaces read the start tags of ancestors, but those are always kept.
fn leaves_subtree(expr: &Expr) -> bool {
    expr.any(&|part| match part {
        Expr::Constant(..) | Expr::Call(Function::Id, _) => true,
        Expr::Path(Path { start, steps }) => {
            !steps.iter().all(is_downward)
                || match start {
                    Start::Root => true,
                    Start::Context => false,
                    Start::Filter(_, predicates) => predicates.iter().any(leaves_subtree),
                }
        }
        _ => false,
    })
}

fn reads_content(expr: &Expr) -> bool {
    match expr {
        Expr::Number(_) | Expr::Literal(_) => false,
        Expr::Call(Function::Name | Function::LocalName | Function::NamespaceUri, arguments) => {
            let is_context = |path: &Path| matches!(path.start, Start::Context) && path.steps.is_empty();
            !matches!(arguments.as_slice(), [Expr::Path(path)] if is_context(path))
                && arguments.iter().any(reads_content)
        }
        Expr::Call(_, parts) | Expr::Union(parts) => parts.iter().any(reads_content),
        Expr::Chain(first, rest) => reads_content(first) || rest.iter().any(|(_, operand)| reads_content(operand)),
        Expr::Negate(operand) => reads_content(operand),
        Expr::Path(Path { start: Start::Context, steps }) => {
            steps.first().is_none_or(|step| step.axis != Axis::Attribute)
        }
        Expr::Path(_) | Expr::Constant(..) => true,
    }
}
