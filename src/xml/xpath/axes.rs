//! The thirteen axes. Each is walked lazily, nearest node first, so that a step can stop at its first match.

use std::iter::successors;

use foldhash::HashSet;

use super::ast::Axis;
use crate::xml::tree::{Kind, Node, Tree};

/// Visits the nodes on `axis` from `origin` until `visit` fails.
pub fn walk<E>(tree: &Tree, axis: Axis, origin: Node, mut visit: impl FnMut(Node) -> Result<(), E>) -> Result<(), E> {
    let is_child = |node: &Node| !tree.is_attached(*node);
    let parent_of_child = || tree.parent(origin).filter(|_| is_child(&origin));
    match axis {
        Axis::Itself => visit(origin),
        Axis::Parent => tree.parent(origin).map_or(Ok(()), visit),
        Axis::Ancestor => tree.ancestors_or_self(origin).skip(1).try_for_each(visit),
        Axis::AncestorOrSelf => tree.ancestors_or_self(origin).try_for_each(visit),
        Axis::Attribute => tree.attributes(origin).try_for_each(visit),
        Axis::Namespace => namespaces(tree, origin).into_iter().try_for_each(visit),
        Axis::Child => siblings_from(tree, tree.first_child(origin), origin).try_for_each(visit),
        Axis::Descendant | Axis::DescendantOrSelf => {
            if axis == Axis::DescendantOrSelf {
                visit(origin)?;
            }
            tree.inside(origin).map(Node::at).filter(is_child).try_for_each(visit)
        }
        Axis::FollowingSibling => parent_of_child()
            .map_or(Ok(()), |parent| siblings_from(tree, tree.inside(origin).end, parent).try_for_each(visit)),
        Axis::PrecedingSibling => parent_of_child().map_or(Ok(()), |parent| {
            successors(Some(origin), |&node| previous_sibling(tree, node, parent)).skip(1).try_for_each(visit)
        }),
        Axis::Following => (tree.inside(origin).end..tree.len()).map(Node::at).filter(is_child).try_for_each(visit),
        Axis::Preceding => {
            let is_no_ancestor = |node: &Node| tree.inside(*node).end <= origin.index;
            (1..origin.index).rev().map(Node::at).filter(is_child).filter(is_no_ancestor).try_for_each(visit)
        }
    }
}

/// A subset of `origins` whose axes together reach the same nodes, or `None` if the axes hardly overlap.
///
/// This keeps `//item/following-sibling::item` linear. It holds only where no predicate counts from the origin.
pub fn covering(tree: &Tree, axis: Axis, origins: &[Node]) -> Option<Vec<Node>> {
    let origins = origins.iter().copied();
    let mut parents = HashSet::default();
    let first_of_parent = |node: &Node| !tree.is_attached(*node) && parents.insert(tree.parent(*node));
    Some(match axis {
        Axis::FollowingSibling => origins.filter(first_of_parent).collect(),
        Axis::PrecedingSibling => origins.rev().filter(first_of_parent).collect(),
        Axis::Following => origins.min_by_key(|&node| tree.inside(node).end).into_iter().collect(),
        Axis::Preceding => origins.max().into_iter().collect(),
        Axis::Descendant | Axis::DescendantOrSelf => {
            let mut covered = 0;
            let is_outermost = |node: &Node| {
                let outermost = node.index >= covered || tree.is_attached(*node);
                covered = covered.max(tree.inside(*node).end);
                outermost
            };
            origins.filter(is_outermost).collect()
        }
        _ => return None,
    })
}

fn siblings_from(tree: &Tree, first: u32, parent: Node) -> impl Iterator<Item = Node> {
    let end = tree.inside(parent).end;
    let within = move |index: u32| (index < end).then_some(Node::at(index));
    successors(within(first), move |&node| within(tree.inside(node).end))
}

fn previous_sibling(tree: &Tree, node: Node, parent: Node) -> Option<Node> {
    // The node just before is the previous sibling or the last thing inside it.
    let before = Node::at(node.index.checked_sub(1)?);
    let sibling = tree.ancestors_or_self(before).take_while(|&node| node != parent).last()?;
    (!tree.is_attached(sibling)).then_some(sibling)
}

fn namespaces(tree: &Tree, element: Node) -> Vec<Node> {
    if tree.kind(element) != Kind::Element {
        return Vec::new();
    }
    let mut prefixes = HashSet::default();
    let in_force = |node: &Node| prefixes.insert(tree.name(*node)) && !tree.value(*node).is_empty();
    let mut nodes: Vec<_> = tree.declarations(element).filter(in_force).collect();
    nodes.sort_unstable();
    nodes
}
