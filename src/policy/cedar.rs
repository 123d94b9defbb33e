//! The schema and its vocabulary.

use std::sync::LazyLock;

use cedar_policy::{EntityId, EntityTypeName, EntityUid, Schema, Validator};

pub const SCHEMA: &str = include_str!("../../schema/palisade.cedarschema");

/// How deep a policy may nest. The parser and the evaluator recurse.
pub(super) const NESTING_LIMIT: usize = 100;

#[expect(clippy::expect_used, reason = "the schema is embedded, and every test parses it")]
pub(super) static VALIDATOR: LazyLock<Validator> =
    LazyLock::new(|| Validator::new(Schema::from_cedarschema_str(SCHEMA).expect("the embedded schema is valid").0));

pub fn schema() -> &'static Schema {
    VALIDATOR.schema()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[value(rename_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Read,
    List,
    Create,
    Edit,
    Move,
    Delete,
    ChangeRules,
}

impl Action {
    pub const ALL: [Self; 7] =
        [Self::Read, Self::List, Self::Create, Self::Edit, Self::Move, Self::Delete, Self::ChangeRules];
    pub const WRITES: [Self; 4] = [Self::Create, Self::Edit, Self::Move, Self::Delete];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::List => "list",
            Self::Create => "create",
            Self::Edit => "edit",
            Self::Move => "move",
            Self::Delete => "delete",
            Self::ChangeRules => "change_rules",
        }
    }

    /// The flag that permits it, where one is needed.
    pub fn flag(self) -> Option<&'static str> {
        match self {
            Self::Read | Self::List => None,
            Self::Create => Some("--allow-create"),
            Self::Edit => Some("--allow-edit"),
            Self::Move => Some("--allow-move"),
            Self::Delete => Some("--allow-delete"),
            Self::ChangeRules => Some("--allow-rule-edits"),
        }
    }

    pub fn is_write(self) -> bool {
        Self::WRITES.contains(&self)
    }
}

/// Builds entity ids from parts, so that no name is ever parsed as Cedar.
pub mod uid {
    use super::{EntityId, EntityTypeName, EntityUid, LazyLock};

    #[derive(Clone, Copy)]
    pub enum Type {
        Agent,
        Action,
        Pattern,
        Directory,
        File,
    }

    #[expect(clippy::expect_used, reason = "these are fixed, valid names")]
    static TYPES: LazyLock<[EntityTypeName; 5]> = LazyLock::new(|| {
        ["Agent", "Action", "Pattern", "Directory", "File"].map(|name| name.parse().expect("a valid type name"))
    });

    pub fn of(kind: Type, id: &str) -> EntityUid {
        EntityUid::from_type_name_and_id(TYPES[kind as usize].clone(), EntityId::new(id))
    }
}

/// A Cedar string literal.
pub(super) fn literal(text: &str) -> String {
    format!("\"{}\"", EntityId::new(text).escaped())
}
