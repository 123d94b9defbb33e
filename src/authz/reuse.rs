//! When one answer from Cedar holds for many paths: it does for all that its policies cannot tell apart.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use cedar_policy::Policy;
use foldhash::{HashMap, HashSet};
use parking_lot::RwLock;
use serde_json::Value;

use super::Decision;
use super::question::Question;
use crate::policy::Statement;

const MOST_ANSWERS: usize = 256;

#[derive(Debug)]
pub(super) enum Reuse {
    /// No hand-written policy applies, and the others look at nothing but the selection.
    Always(OnceLock<Decision>),
    /// The hand-written policies read neither `name` nor `path`.
    ByLikeness {
        sight: Sight,
        answers: RwLock<HashMap<Likeness, Decision>>,
    },
    Never,
}

/// What some policies can see of a resource.
#[derive(Debug, Default)]
pub(super) struct Sight {
    attributes: HashSet<String>,
    /// The ids of the entities that they name.
    entities: HashSet<String>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Likeness {
    /// The deepest named entity that is the resource or a directory above it. That settles all the others.
    within: String,
    is_named: bool,
    extension: Option<String>,
    root: Option<std::path::PathBuf>,
}

impl Sight {
    fn add(&mut self, policy: &Policy) -> Option<()> {
        self.add_part(&policy.to_json().ok()?);
        Some(())
    }

    /// In a policy's JSON form, `attr` is every attribute that is read or tested, and `id` every entity that is named.
    fn add_part(&mut self, part: &Value) {
        match part {
            Value::Array(items) => items.iter().for_each(|item| self.add_part(item)),
            Value::Object(fields) => {
                let texts = |value: &Value| -> Vec<String> {
                    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                    items.iter().filter_map(|item| item.as_str().map(str::to_owned)).collect()
                };
                self.attributes.extend(fields.get("attr").map(texts).unwrap_or_default());
                self.entities.extend(fields.get("id").map(texts).unwrap_or_default());
                fields.values().for_each(|value| self.add_part(value));
            }
            _ => {}
        }
    }

    fn likeness(&self, question: &Question<'_>) -> Likeness {
        let path = question.relative_path();
        let mut upward = std::iter::successors(Some(path.as_str()), |path| Some(path.rsplit_once('/')?.0));
        let within = upward.find(|path| self.entities.contains(*path)).unwrap_or(".");
        Likeness {
            within: within.into(),
            is_named: within == path,
            extension: self.attributes.contains("extension").then(|| Question::extension(&path)),
            root: self.attributes.contains("root").then(|| question.root.into()),
        }
    }
}

impl Reuse {
    pub fn under(handwritten: &[&Arc<Statement>]) -> Self {
        let mut sight = Sight::default();
        let is_known =
            handwritten.iter().all(|statement| statement.policy().is_ok_and(|policy| sight.add(policy).is_some()));
        if handwritten.is_empty() {
            Self::Always(OnceLock::new())
        } else if is_known && !sight.attributes.contains("name") && !sight.attributes.contains("path") {
            Self::ByLikeness { sight, answers: RwLock::default() }
        } else {
            Self::Never
        }
    }

    /// The answer, if it is known without looking at the path.
    pub fn constant(&self) -> Option<&Decision> {
        if let Self::Always(answer) = self { answer.get() } else { None }
    }

    pub fn answer(&self, question: &Question<'_>, evaluate: impl FnOnce() -> Decision) -> Cow<'_, Decision> {
        let (likeness, answers) = match self {
            Self::Always(answer) => return Cow::Borrowed(answer.get_or_init(evaluate)),
            Self::Never => return Cow::Owned(evaluate()),
            Self::ByLikeness { sight, answers } => (sight.likeness(question), answers),
        };
        let known = answers.read().get(&likeness).cloned();
        Cow::Owned(known.unwrap_or_else(|| {
            let (decision, mut answers) = (evaluate(), answers.write());
            // An error's message may name the resource.
            if decision.error.is_none() && answers.len() < MOST_ANSWERS {
                answers.insert(likeness, decision.clone());
            }
            decision
        }))
    }
}
