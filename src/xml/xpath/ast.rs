//! A parsed expression, and what can be known of it without a document.
//!
//! A run of operators is a list and not a tree, so an expression is no deeper than its brackets make it.

#[derive(Debug)]
pub enum Expr {
    Number(f64),
    Literal(String),
    /// Operators of one precedence, applied from the left.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    Negate(Box<Expr>),
    Union(Vec<Expr>),
    Call(Function, Vec<Expr>),
    Path(Path),
    /// An absolute path inside a predicate. It selects the same nodes each time, which are kept under this number.
    Constant(usize, Path),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Nodes,
    Boolean,
    Number,
    String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Compare(Comparison),
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Debug)]
pub struct Path {
    pub start: Start,
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub enum Start {
    Root,
    Context,
    /// The nodes of an expression that pass some predicates.
    Filter(Box<Expr>, Vec<Expr>),
}

#[derive(Debug)]
pub struct Step {
    pub axis: Axis,
    pub test: Test,
    /// The predicates before the first that depends on position. They can judge each node alone.
    pub filters: Vec<Expr>,
    /// The remaining predicates.
    pub ranked: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Ancestor,
    AncestorOrSelf,
    Attribute,
    Child,
    Descendant,
    DescendantOrSelf,
    Following,
    FollowingSibling,
    Namespace,
    Parent,
    Preceding,
    PrecedingSibling,
    Itself,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Test {
    Node,
    Text,
    Comment,
    Instruction(Option<String>),
    /// `*`
    AnyName,
    /// `prefix:*`
    Prefix(String),
    /// `prefix:local`, or `local` with an empty prefix.
    Name {
        prefix: String,
        local: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Last,
    Position,
    Count,
    Id,
    LocalName,
    NamespaceUri,
    Name,
    String,
    Concat,
    StartsWith,
    Contains,
    SubstringBefore,
    SubstringAfter,
    Substring,
    StringLength,
    NormalizeSpace,
    Translate,
    Boolean,
    Not,
    True,
    False,
    Lang,
    Number,
    Sum,
    Floor,
    Ceiling,
    Round,
}

impl Expr {
    pub fn result(&self) -> Type {
        match self {
            Self::Number(_) | Self::Negate(_) => Type::Number,
            Self::Literal(_) => Type::String,
            Self::Chain(_, rest) => match rest.first() {
                Some((Operator::Or | Operator::And | Operator::Compare(_), _)) => Type::Boolean,
                _ => Type::Number,
            },
            Self::Call(function, _) => function.result(),
            Self::Union(_) | Self::Path(_) | Self::Constant(..) => Type::Nodes,
        }
    }

    /// Whether `holds` for this expression or any part that is evaluated in the same context, which predicates are not.
    pub fn any(&self, holds: &impl Fn(&Self) -> bool) -> bool {
        holds(self)
            || match self {
                Self::Chain(first, rest) => first.any(holds) || rest.iter().any(|(_, operand)| operand.any(holds)),
                Self::Negate(inner) | Self::Path(Path { start: Start::Filter(inner, _), .. }) => inner.any(holds),
                Self::Union(parts) | Self::Call(_, parts) => parts.iter().any(|part| part.any(holds)),
                Self::Number(_) | Self::Literal(_) | Self::Path(_) | Self::Constant(..) => false,
            }
    }

    /// Whether, as a predicate, this depends on where a node stands among the others.
    pub fn is_positional(&self) -> bool {
        self.result() == Type::Number
            || self.any(&|part| matches!(part, Self::Call(Function::Position | Function::Last, _)))
    }

    /// The comparison and the number, if this predicate is `position()` against a number, or just a number.
    pub fn position_test(&self) -> Option<(Comparison, f64)> {
        match self {
            Self::Number(number) => Some((Comparison::Equal, *number)),
            Self::Chain(first, rest) => match (&**first, rest.as_slice()) {
                (Self::Call(Function::Position, _), [(Operator::Compare(comparison), Self::Number(number))]) => {
                    Some((*comparison, *number))
                }
                _ => None,
            },
            _ => None,
        }
    }
}

impl Step {
    pub fn new(axis: Axis, test: Test, mut predicates: Vec<Expr>) -> Self {
        let ranked = predicates.split_off(predicates.iter().position(Expr::is_positional).unwrap_or(predicates.len()));
        Self { axis, test, filters: predicates, ranked }
    }

    pub fn predicates(&self) -> impl Iterator<Item = &Expr> {
        self.filters.iter().chain(&self.ranked)
    }

    /// Whether this step takes every node of `axis`.
    pub fn is_all_of(&self, axis: Axis) -> bool {
        self.axis == axis && self.test == Test::Node && self.predicates().next().is_none()
    }
}

impl Axis {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "ancestor" => Self::Ancestor,
            "ancestor-or-self" => Self::AncestorOrSelf,
            "attribute" => Self::Attribute,
            "child" => Self::Child,
            "descendant" => Self::Descendant,
            "descendant-or-self" => Self::DescendantOrSelf,
            "following" => Self::Following,
            "following-sibling" => Self::FollowingSibling,
            "namespace" => Self::Namespace,
            "parent" => Self::Parent,
            "preceding" => Self::Preceding,
            "preceding-sibling" => Self::PrecedingSibling,
            "self" => Self::Itself,
            _ => return None,
        })
    }
}

impl Function {
    /// The function of this name, with the fewest and the most arguments that it takes.
    pub fn named(name: &str) -> Option<(Self, usize, usize)> {
        Some(match name {
            "last" => (Self::Last, 0, 0),
            "position" => (Self::Position, 0, 0),
            "count" => (Self::Count, 1, 1),
            "id" => (Self::Id, 1, 1),
            "local-name" => (Self::LocalName, 0, 1),
            "namespace-uri" => (Self::NamespaceUri, 0, 1),
            "name" => (Self::Name, 0, 1),
            "string" => (Self::String, 0, 1),
            "concat" => (Self::Concat, 2, usize::MAX),
            "starts-with" => (Self::StartsWith, 2, 2),
            "contains" => (Self::Contains, 2, 2),
            "substring-before" => (Self::SubstringBefore, 2, 2),
            "substring-after" => (Self::SubstringAfter, 2, 2),
            "substring" => (Self::Substring, 2, 3),
            "string-length" => (Self::StringLength, 0, 1),
            "normalize-space" => (Self::NormalizeSpace, 0, 1),
            "translate" => (Self::Translate, 3, 3),
            "boolean" => (Self::Boolean, 1, 1),
            "not" => (Self::Not, 1, 1),
            "true" => (Self::True, 0, 0),
            "false" => (Self::False, 0, 0),
            "lang" => (Self::Lang, 1, 1),
            "number" => (Self::Number, 0, 1),
            "sum" => (Self::Sum, 1, 1),
            "floor" => (Self::Floor, 1, 1),
            "ceiling" => (Self::Ceiling, 1, 1),
            "round" => (Self::Round, 1, 1),
            _ => return None,
        })
    }

    pub fn takes_nodes(self) -> bool {
        matches!(self, Self::Count | Self::Sum | Self::LocalName | Self::NamespaceUri | Self::Name)
    }

    fn result(self) -> Type {
        use Function::*;
        match self {
            Id => Type::Nodes,
            StartsWith | Contains | Boolean | Not | True | False | Lang => Type::Boolean,
            Last | Position | Count | StringLength | Number | Sum | Floor | Ceiling | Round => Type::Number,
            LocalName | NamespaceUri | Name | String | Concat | SubstringBefore | SubstringAfter | Substring
            | NormalizeSpace | Translate => Type::String,
        }
    }
}
