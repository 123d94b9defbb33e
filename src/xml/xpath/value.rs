//! The four types of XPath and the conversions between them. A node-set is always distinct and in document order.

use std::borrow::Cow;

use crate::xml::read::syntax::is_space;
use crate::xml::tree::{Node, Tree};

pub enum Value<'a> {
    Nodes(Cow<'a, [Node]>),
    Boolean(bool),
    Number(f64),
    String(Cow<'a, str>),
}

impl<'a> Value<'a> {
    pub fn boolean(&self) -> bool {
        match self {
            Self::Nodes(nodes) => !nodes.is_empty(),
            Self::Boolean(boolean) => *boolean,
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::String(text) => !text.is_empty(),
        }
    }

    pub fn number(&self, tree: &Tree) -> f64 {
        match self {
            Self::Nodes(nodes) => nodes.first().map_or(f64::NAN, |&node| parse_number(tree.value(node))),
            Self::Boolean(boolean) => f64::from(*boolean),
            Self::Number(number) => *number,
            Self::String(text) => parse_number(text),
        }
    }

    pub fn into_string(self, tree: &'a Tree) -> Cow<'a, str> {
        match self {
            Self::Nodes(nodes) => nodes.first().map_or("", |&node| tree.value(node)).into(),
            Self::Boolean(boolean) => if boolean { "true" } else { "false" }.into(),
            Self::Number(number) => format_number(number).into(),
            Self::String(text) => text,
        }
    }
}

/// The unsigned number that `text` starts with, and the rest. Like libxml2, this takes an exponent.
pub fn leading_number(text: &str) -> Option<(f64, &str)> {
    fn skip_digits(text: &str) -> &str {
        text.trim_start_matches(|c: char| c.is_ascii_digit())
    }
    let mut rest = skip_digits(text);
    rest = rest.strip_prefix('.').map_or(rest, skip_digits);
    if let Some(exponent) = rest.strip_prefix(['e', 'E']) {
        let digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        if digits.starts_with(|c: char| c.is_ascii_digit()) {
            rest = skip_digits(digits);
        }
    }
    Some((text.get(..text.len() - rest.len())?.parse().ok()?, rest))
}

pub fn parse_number(text: &str) -> f64 {
    let text = text.trim_matches(is_space);
    let (sign, digits) = text.strip_prefix('-').map_or((1.0, text), |digits| (-1.0, digits));
    match leading_number(digits) {
        Some((number, "")) => sign * number,
        _ => f64::NAN,
    }
}

/// A fraction gets as many digits as in libxml2, 15 or 16, so that `0.1 + 0.2` reads `0.3`. There is never an exponent.
fn format_number(number: f64) -> String {
    if number.is_infinite() {
        if number > 0.0 { "Infinity" } else { "-Infinity" }.to_owned()
    } else if number == 0.0 {
        "0".to_owned()
    } else if number.fract() == 0.0 {
        number.to_string()
    } else {
        let decimals = if (1.0..10.0).contains(&number.abs()) { 15 } else { 14 };
        format!("{number:.decimals$e}").parse().unwrap_or(number).to_string()
    }
}
