//! The comparisons of XPath 1.0, section 3.4. One with a node-set holds if it holds for any of its nodes.
//!
//! Two node-sets are compared in time linear in their sizes, not pair by pair.

use foldhash::HashSet;

use super::ast::Comparison;
use super::eval::{Evaluator, Stop};
use super::value::{Value, parse_number};
use crate::xml::tree::Node;

impl Comparison {
    fn holds(self, left: f64, right: f64) -> bool {
        match self {
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            Self::Less => left < right,
            Self::LessOrEqual => left <= right,
            Self::Greater => left > right,
            Self::GreaterOrEqual => left >= right,
        }
    }

    /// The comparison that means the same with its sides exchanged.
    fn mirrored(self) -> Self {
        match self {
            Self::Equal | Self::NotEqual => self,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
        }
    }
}

impl<'t> Evaluator<'_, 't> {
    pub(super) fn compare(&self, left: &Value<'_>, how: Comparison, right: &Value<'_>) -> Result<bool, Stop> {
        let is_equality = matches!(how, Comparison::Equal | Comparison::NotEqual);
        let as_booleans = || how.holds(left.boolean().into(), right.boolean().into());
        Ok(match (left, right) {
            (Value::Nodes(left), Value::Nodes(right)) => self.compare_sets(left, how, right)?,
            (_, Value::Nodes(_)) => self.compare(right, how.mirrored(), left)?,
            (Value::Nodes(_), Value::Boolean(_)) => as_booleans(),
            (Value::Nodes(nodes), Value::String(text)) if is_equality => {
                self.any_value(nodes, |value| (value == text) == (how == Comparison::Equal))?
            }
            (Value::Nodes(nodes), _) => {
                let number = right.number(self.tree);
                self.any_value(nodes, |value| how.holds(parse_number(value), number))?
            }
            (Value::Boolean(_), _) | (_, Value::Boolean(_)) if is_equality => as_booleans(),
            (Value::String(left), Value::String(right)) if is_equality => (left == right) == (how == Comparison::Equal),
            _ => how.holds(left.number(self.tree), right.number(self.tree)),
        })
    }

    fn compare_sets(&self, left: &[Node], how: Comparison, right: &[Node]) -> Result<bool, Stop> {
        if right.len() > left.len() {
            return self.compare_sets(right, how.mirrored(), left);
        }
        let Some(&first) = right.first() else { return Ok(false) };
        let first = self.tree.value(first);
        let mut values = right.iter().map(|&node| self.value_of(node));
        let extreme = match how {
            Comparison::Equal if right.len() == 1 => return self.any_value(left, |value| value == first),
            Comparison::Equal => {
                let values = values.collect::<Result<HashSet<_>, _>>()?;
                return self.any_value(left, |value| values.contains(value));
            }
            Comparison::NotEqual => {
                let differs = |value| value != first;
                return Ok(self.any_value(left, differs)? || self.any_value(right, differs)?);
            }
            Comparison::Less | Comparison::LessOrEqual => f64::max,
            Comparison::Greater | Comparison::GreaterOrEqual => f64::min,
        };
        let easiest = values.try_fold(f64::NAN, |best, value| Ok(extreme(best, parse_number(value?))))?;
        self.any_value(left, |value| how.holds(parse_number(value), easiest))
    }

    fn any_value(&self, nodes: &[Node], holds: impl Fn(&'t str) -> bool) -> Result<bool, Stop> {
        for &node in nodes {
            if holds(self.value_of(node)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
