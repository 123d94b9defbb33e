//! The text of a query to a checked expression.
//!
//! There is no separate lexer: whether `*` or `div` is a name or an operator depends on what the grammar expects.

use std::collections::BTreeSet;

use super::ast::{Axis, Comparison, Expr, Function, Operator, Path, Start, Step, Test, Type};
use super::value::leading_number;
use crate::xml::read::syntax::{continues_name, is_space, starts_name};
use crate::xml::{MAX_QUERY_DEPTH, XmlError, error::excerpt};

/// The binary operators, loosest first. Within a level, a token comes before any that it starts with.
const LEVELS: [&[(&str, Operator)]; 6] = [
    &[("or", Operator::Or)],
    &[("and", Operator::And)],
    &[("=", Operator::Compare(Comparison::Equal)), ("!=", Operator::Compare(Comparison::NotEqual))],
    &[
        ("<=", Operator::Compare(Comparison::LessOrEqual)),
        ("<", Operator::Compare(Comparison::Less)),
        (">=", Operator::Compare(Comparison::GreaterOrEqual)),
        (">", Operator::Compare(Comparison::Greater)),
    ],
    &[("+", Operator::Add), ("-", Operator::Subtract)],
    &[("*", Operator::Multiply), ("div", Operator::Divide), ("mod", Operator::Modulo)],
];

const NODE_TYPES: [&str; 4] = ["node", "text", "comment", "processing-instruction"];

pub struct Parsed {
    pub expr: Expr,
    /// How many [`Expr::Constant`]s it has.
    pub constants: usize,
    /// The prefixes that it expects the document to declare.
    pub prefixes: BTreeSet<String>,
}

pub fn parse(query: &str) -> Result<Parsed, XmlError> {
    let mut parser =
        Parser { query, rest: query, depth: 0, open_predicates: 0, constants: 0, prefixes: BTreeSet::new() };
    let expr = parser.binary(0)?;
    if !parser.peek().is_empty() {
        return Err(parser.expected("an operator or the end"));
    }
    parser.prefixes.remove("xml");
    Ok(Parsed { expr, constants: parser.constants, prefixes: parser.prefixes })
}

struct Parser<'a> {
    query: &'a str,
    rest: &'a str,
    depth: usize,
    open_predicates: usize,
    constants: usize,
    prefixes: BTreeSet<String>,
}

impl<'a> Parser<'a> {
    fn nested(&mut self) -> Result<Expr, XmlError> {
        if self.depth >= MAX_QUERY_DEPTH {
            return Err(XmlError::QueryTooDeep { column: self.column(self.rest) });
        }
        self.depth += 1;
        let expr = self.binary(0);
        self.depth -= 1;
        expr
    }

    fn binary(&mut self, level: usize) -> Result<Expr, XmlError> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let first = self.binary(level + 1)?;
        let mut rest = Vec::new();
        while let Some(&(_, operator)) = operators.iter().find(|(token, _)| self.eat(token)) {
            rest.push((operator, self.binary(level + 1)?));
        }
        Ok(if rest.is_empty() { first } else { Expr::Chain(Box::new(first), rest) })
    }

    fn unary(&mut self) -> Result<Expr, XmlError> {
        let mut signs = 0_usize;
        while self.eat("-") {
            signs += 1;
        }
        let operand = self.union()?;
        Ok(match signs {
            0 => operand,
            _ if signs.is_multiple_of(2) => Expr::Call(Function::Number, vec![operand]),
            _ => Expr::Negate(Box::new(operand)),
        })
    }

    fn union(&mut self) -> Result<Expr, XmlError> {
        let at = self.peek();
        let first = self.path()?;
        if !self.peek().starts_with('|') {
            return Ok(first);
        }
        let mut parts = vec![self.nodes(first, at, "`|`")?];
        while self.eat("|") {
            let at = self.peek();
            let part = self.path()?;
            parts.push(self.nodes(part, at, "`|`")?);
        }
        Ok(Expr::Union(parts))
    }

    fn path(&mut self) -> Result<Expr, XmlError> {
        let at = self.peek();
        let mut steps = Vec::new();
        let start = if let Some(primary) = self.primary()? {
            if !self.peek().starts_with(['[', '/']) {
                return Ok(primary);
            }
            Start::Filter(Box::new(self.nodes(primary, at, "a predicate or step")?), self.predicates()?)
        } else if let Some(after) = at.strip_prefix('/') {
            let after_space = after.trim_start_matches(is_space);
            if !after.starts_with('/') && !after_space.starts_with(|c| starts_name(c) || matches!(c, '.' | '@' | '*')) {
                self.rest = after;
                return Ok(Expr::Path(Path { start: Start::Root, steps }));
            }
            Start::Root
        } else {
            push_step(&mut steps, self.step()?);
            Start::Context
        };
        loop {
            if self.eat("//") {
                push_step(&mut steps, Step::new(Axis::DescendantOrSelf, Test::Node, Vec::new()));
            } else if !self.eat("/") {
                break;
            }
            push_step(&mut steps, self.step()?);
        }
        if matches!(start, Start::Root) && self.open_predicates > 0 {
            self.constants += 1;
            return Ok(Expr::Constant(self.constants - 1, Path { start, steps }));
        }
        Ok(Expr::Path(Path { start, steps }))
    }

    /// A literal, a number, a call or an expression in parentheses, if one comes next.
    fn primary(&mut self) -> Result<Option<Expr>, XmlError> {
        let at = self.peek();
        if at.starts_with('$') {
            return Err(self.invalid(at, "a query has no variables; write the value in its place".to_owned()));
        }
        if self.eat("(") {
            let inner = self.nested()?;
            return self.expect(")").map(|()| Some(inner));
        }
        if let Some(text) = self.literal()? {
            return Ok(Some(Expr::Literal(text)));
        }
        if let Some((number, rest)) = leading_number(at) {
            self.rest = rest;
            return Ok(Some(Expr::Number(number)));
        }
        match self.name() {
            Some(name) if !NODE_TYPES.contains(&name) && self.eat("(") => self.call(name, at).map(Some),
            _ => {
                self.rest = at;
                Ok(None)
            }
        }
    }

    fn call(&mut self, name: &str, at: &str) -> Result<Expr, XmlError> {
        let Some((function, fewest, most)) = Function::named(name) else {
            return Err(self.invalid(at, format!("XPath 1.0 has no function `{}()`", excerpt(name))));
        };
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() && !self.eat(",") {
                return Err(self.expected("`,` or `)`"));
            }
            let at = self.peek();
            let argument = self.nested()?;
            arguments.push(if function.takes_nodes() {
                self.nodes(argument, at, &format!("`{name}()`"))?
            } else {
                argument
            });
        }
        if !(fewest..=most).contains(&arguments.len()) {
            let wanted = match most - fewest {
                0 if most == 1 => "1 argument".to_owned(),
                0 => format!("{most} arguments"),
                1 => format!("{fewest} or {most} arguments"),
                _ => format!("{fewest} or more arguments"),
            };
            return Err(self.invalid(at, format!("`{name}()` takes {wanted}, not {}", arguments.len())));
        }
        if arguments.is_empty() && most == 1 {
            // Every function whose only argument is optional takes the context node in its place.
            arguments.push(Expr::Path(Path { start: Start::Context, steps: Vec::new() }));
        }
        Ok(Expr::Call(function, arguments))
    }

    fn step(&mut self) -> Result<Step, XmlError> {
        for (token, axis) in [("..", Axis::Parent), (".", Axis::Itself)] {
            if self.eat(token) {
                return Ok(Step::new(axis, Test::Node, Vec::new()));
            }
        }
        let at = self.peek();
        let axis = match self.name() {
            Some(name) if self.eat("::") => {
                Axis::named(name).ok_or_else(|| self.invalid(at, format!("there is no axis `{}`", excerpt(name))))?
            }
            _ => {
                self.rest = at;
                if self.eat("@") { Axis::Attribute } else { Axis::Child }
            }
        };
        Ok(Step::new(axis, self.test()?, self.predicates()?))
    }

    fn test(&mut self) -> Result<Test, XmlError> {
        if self.eat("*") {
            return Ok(Test::AnyName);
        }
        let at = self.peek();
        let name = self.name().ok_or_else(|| self.expected("a name or a value"))?;
        if let Some(rest) = self.rest.strip_prefix(':') {
            self.rest = rest;
            self.prefixes.insert(name.to_owned());
            if self.eat("*") {
                return Ok(Test::Prefix(name.to_owned()));
            }
            let local = self.name().ok_or_else(|| self.expected("a name after the prefix"))?;
            return Ok(Test::Name { prefix: name.to_owned(), local: local.to_owned() });
        }
        if !self.eat("(") {
            return Ok(Test::Name { prefix: String::new(), local: name.to_owned() });
        }
        let test = match name {
            "node" => Test::Node,
            "text" => Test::Text,
            "comment" => Test::Comment,
            "processing-instruction" => Test::Instruction(self.literal()?),
            _ => {
                let name = excerpt(name);
                return Err(self.invalid(at, format!("in XPath 1.0 `{name}()` cannot be a step; write {name}(path)")));
            }
        };
        self.expect(")").map(|()| test)
    }

    fn predicates(&mut self) -> Result<Vec<Expr>, XmlError> {
        let mut predicates = Vec::new();
        self.open_predicates += 1;
        while self.eat("[") {
            predicates.push(self.nested()?);
            self.expect("]")?;
        }
        self.open_predicates -= 1;
        Ok(predicates)
    }

    fn literal(&mut self) -> Result<Option<String>, XmlError> {
        let at = self.peek();
        let Some(quote) = ["\"", "'"].into_iter().find(|quote| self.eat(quote)) else { return Ok(None) };
        let (text, rest) =
            self.rest.split_once(quote).ok_or_else(|| self.invalid(at, "this quote is never closed".to_owned()))?;
        self.rest = rest;
        Ok(Some(text.to_owned()))
    }

    /// A name without a colon.
    fn name(&mut self) -> Option<&'a str> {
        let at = self.peek();
        let rest = at.trim_start_matches(|c| c != ':' && continues_name(c));
        let name = at.strip_suffix(rest).filter(|name| name.starts_with(starts_name))?;
        self.rest = rest;
        Some(name)
    }

    /// Skips white space and gives what is left.
    fn peek(&mut self) -> &'a str {
        self.rest = self.rest.trim_start_matches(is_space);
        self.rest
    }

    fn eat(&mut self, token: &str) -> bool {
        let Some(rest) = self.peek().strip_prefix(token) else { return false };
        let splits_word = token.starts_with(starts_name) && token != "::" && rest.starts_with(starts_name);
        if !splits_word {
            self.rest = rest;
        }
        !splits_word
    }

    fn expect(&mut self, token: &str) -> Result<(), XmlError> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn nodes(&self, expr: Expr, at: &str, user: &str) -> Result<Expr, XmlError> {
        match expr.result() {
            Type::Nodes => Ok(expr),
            _ => Err(self.invalid(at, format!("{user} needs nodes, such as a path selects"))),
        }
    }

    fn expected(&self, wanted: &str) -> XmlError {
        let found = if self.rest.is_empty() { "the end".to_owned() } else { format!("`{}`", excerpt(self.rest)) };
        self.invalid(self.rest, format!("expected {wanted}, found {found}"))
    }

    fn invalid(&self, at: &str, problem: String) -> XmlError {
        XmlError::InvalidQuery { query: excerpt(self.query), column: self.column(at), problem }
    }

    fn column(&self, rest: &str) -> usize {
        self.query.strip_suffix(rest).unwrap_or_default().chars().count() + 1
    }
}

/// Adds a step, leaving out `.` and turning `//name` into one pass over the descendants where that means the same.
fn push_step(steps: &mut Vec<Step>, mut step: Step) {
    if step.is_all_of(Axis::Itself) {
        return;
    }
    if step.axis == Axis::Child
        && step.ranked.is_empty()
        && steps.pop_if(|last| last.is_all_of(Axis::DescendantOrSelf)).is_some()
    {
        step.axis = Axis::Descendant;
    }
    steps.push(step);
}
