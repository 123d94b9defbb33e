//! Warnings about hand-written Cedar policies.

use std::collections::BTreeMap;

use crate::authz::Session;
use crate::policy::{Action, Inventory, InventoryEntry};
use crate::printable;
use crate::sandbox::Kind;

pub(super) fn warnings(session: &Session<'_>, inventory: &Inventory) -> Vec<String> {
    [missing_directories(inventory), readable_in_hidden_folders(session, inventory)].concat()
}

fn missing_directories(inventory: &Inventory) -> Vec<String> {
    let mut warnings = Vec::new();
    for found in &inventory.handwritten {
        for statement in &found.file.statements {
            let entities = statement.as_written().map(|policy| policy.entity_literals()).unwrap_or_default();
            warnings.extend(entities.iter().filter_map(|named| {
                let (path, origin) = (named.id().unescaped(), &statement.origin);
                let shown = printable::name(path);
                match (named.type_name().basename(), found.folder.join(path).is_dir()) {
                    ("Directory", false) => Some(format!("{origin}: there is no directory `{shown}`")),
                    ("File", true) => Some(format!("{origin}: `{shown}` is a Directory, not a File")),
                    _ => None,
                }
            }));
        }
    }
    warnings.dedup();
    warnings
}

/// A `forbid` on a folder's own `name` or `path` takes it out of listings, and leaves each file in it to be read.
fn readable_in_hidden_folders(session: &Session<'_>, inventory: &Inventory) -> Vec<String> {
    let ruling = |found: &InventoryEntry, action| session.explain(&session.target_of(&found.entry), action);
    let mut by_policy = BTreeMap::new();
    let trees = inventory.trees.iter().filter(|_| !inventory.handwritten.is_empty());
    for folder in trees.flat_map(|tree| tree.all()).filter(|found| !found.children.is_empty()) {
        let denial = ruling(folder, Action::Read).decision;
        let Some(policy) = denial.reasons.iter().find(|reason| !denial.allowed && reason.as_written().is_some()) else {
            continue;
        };
        let is_readable =
            |file: &&InventoryEntry| file.entry.kind == Kind::File && ruling(file, Action::Read).decision.allowed;
        if let Some(file) = folder.all().into_iter().find(is_readable) {
            let [folder, file] = [folder, file].map(|found| session.authorizer.roots().shown(&found.entry.path()));
            by_policy.entry(policy.origin.clone()).or_insert_with(|| {
                format!(
                    "{}: it forbids the folder {folder}, but {file} stays readable. Use `resource in Directory::\"…\"`",
                    policy.origin
                )
            });
        }
    }
    by_policy.into_values().collect()
}
