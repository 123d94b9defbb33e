//! XPath 1.0: a parser, and the one evaluator that every query runs on.
//!
//! Without variables every expression has a type that is known from its text, so the parser reports all mistakes and
//! evaluation can fail only for want of time or memory. Only nesting recurses, and the parser bounds it.

mod ast;
mod axes;
mod compare;
mod eval;
mod functions;
mod parser;
mod steps;
mod strings;
mod value;

pub(super) use ast::{Axis, Comparison, Expr, Function, Path, Start, Step, Test, Type};
pub(super) use eval::{Evaluator, Memo, Stop};
pub(super) use parser::{Parsed, parse};
