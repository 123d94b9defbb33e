//! The core function library of XPath 1.0, section 4. The parser has already checked the number of arguments.

use std::borrow::Cow;

use foldhash::HashMap;

use super::ast::{Expr, Function};
use super::eval::{Context, Evaluator, Stop};
use super::steps::put_in_order;
use super::value::{Value, parse_number};
use crate::xml::MAX_HELD;
use crate::xml::read::syntax::is_space;
use crate::xml::tree::Node;

static ABSENT: Expr = Expr::Number(f64::NAN);

impl<'a, 't> Evaluator<'a, 't> {
    pub(super) fn call(&self, function: Function, arguments: &'a [Expr], context: Context) -> Result<Value<'a>, Stop> {
        let argument = |at: usize| arguments.get(at).unwrap_or(&ABSENT);
        let string = |at| self.string(argument(at), context);
        let number = |at| self.number(argument(at), context);
        let nodes = || self.nodes(argument(0), context);
        let first_node = || Ok(nodes()?.first().copied().unwrap_or(Node::ROOT));
        let owned = |text: &str| Value::String(text.to_owned().into());
        Ok(match function {
            Function::Last => Value::Number(context.size as f64),
            Function::Position => Value::Number(context.position as f64),
            Function::Count => Value::Number(nodes()?.len() as f64),
            Function::Id => Value::Nodes(self.identified(self.value(argument(0), context)?)?.into()),
            Function::LocalName => Value::String(self.tree.split_name(first_node()?).1.into()),
            Function::NamespaceUri => Value::String(self.namespace_of(first_node()?)?.into()),
            Function::Name => Value::String(self.tree.name(first_node()?).into()),

            Function::String => Value::String(string(0)?),
            Function::Concat => Value::String(self.concat(arguments, context)?.into()),
            Function::StartsWith => Value::Boolean(string(0)?.starts_with(&*string(1)?)),
            Function::Contains => Value::Boolean(string(0)?.contains(&*string(1)?)),
            Function::SubstringBefore => owned(string(0)?.split_once(&*string(1)?).unwrap_or_default().0),
            Function::SubstringAfter => owned(string(0)?.split_once(&*string(1)?).unwrap_or_default().1),
            Function::Substring => {
                let start = round(number(1)?);
                let end = if arguments.len() > 2 { start + round(number(2)?) } else { f64::INFINITY };
                Value::String(self.substring(&string(0)?, start, end)?.into())
            }
            Function::StringLength => Value::Number(string(0)?.chars().count() as f64),
            Function::NormalizeSpace => Value::String(self.normalize_space(&string(0)?)?.into()),
            Function::Translate => Value::String(self.translate(&string(0)?, &string(1)?, &string(2)?)?.into()),

            Function::Boolean => Value::Boolean(self.boolean(argument(0), context)?),
            Function::Not => Value::Boolean(!self.boolean(argument(0), context)?),
            Function::True => Value::Boolean(true),
            Function::False => Value::Boolean(false),
            Function::Lang => Value::Boolean(self.is_in_language(context.node, &string(0)?)?),

            Function::Number => Value::Number(number(0)?),
            Function::Sum => {
                Value::Number(nodes()?.iter().try_fold(0.0, |sum, &node| Ok(sum + parse_number(self.value_of(node)?)))?)
            }
            Function::Floor => Value::Number(number(0)?.floor()),
            Function::Ceiling => Value::Number(number(0)?.ceil()),
            Function::Round => Value::Number(round(number(0)?)),
        })
    }

    fn concat(&self, arguments: &'a [Expr], context: Context) -> Result<String, Stop> {
        let mut joined = String::new();
        for argument in arguments {
            let piece = self.string(argument, context)?;
            if joined.len() + piece.len() > MAX_HELD {
                return Err(Stop::TooLarge);
            }
            joined.push_str(&piece);
        }
        Ok(joined)
    }

    /// The elements whose IDs are listed in `lists`.
    fn identified(&self, lists: Value<'a>) -> Result<Vec<Node>, Stop> {
        let tree = self.tree;
        let ids = self.elements_by_id()?;
        let lists: Vec<Cow<'_, str>> = match lists {
            Value::Nodes(nodes) => nodes.iter().map(|&node| tree.value(node).into()).collect(),
            other => vec![other.into_string(tree)],
        };
        let mut found = foldhash::HashSet::default();
        for list in lists {
            for id in list.split(is_space) {
                self.spend_on(id)?;
                found.extend(ids.get(id).copied().filter(|_| !id.is_empty()));
            }
        }
        let mut found = found.into_iter().collect();
        put_in_order(&mut found);
        Ok(found)
    }

    /// The first element with each ID.
    fn elements_by_id(&self) -> Result<&'a HashMap<&'t str, Node>, Stop> {
        if let Some(ids) = self.memo.ids.get() {
            return Ok(ids);
        }
        let mut ids = HashMap::default();
        for attribute in (0..self.tree.len()).map(Node::at).filter(|&node| self.tree.is_id(node)) {
            if let Some(element) = self.tree.parent(attribute) {
                ids.entry(self.value_of(attribute)?).or_insert(element);
            }
        }
        Ok(self.memo.ids.get_or_init(|| ids))
    }

    fn is_in_language(&self, node: Node, wanted: &str) -> Result<bool, Stop> {
        for attribute in self.tree.ancestors_or_self(node).flat_map(|owner| self.tree.attributes(owner)) {
            self.spend(1)?;
            if self.tree.name(attribute) == "xml:lang" {
                return Ok(self.tree.value(attribute).split_at_checked(wanted.len()).is_some_and(|(start, rest)| {
                    start.eq_ignore_ascii_case(wanted) && (rest.is_empty() || rest.starts_with('-'))
                }));
            }
        }
        Ok(false)
    }
}

/// Halves go up, not away from zero, and the sign of zero is kept.
fn round(number: f64) -> f64 {
    let floor = number.floor();
    if number - floor >= 0.5 { floor + 1.0 } else { floor }.copysign(number)
}
