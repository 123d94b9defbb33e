//! The tools that create, move, copy and delete entries.

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::declaration::handler;
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool};
use crate::authz::{Deletion, Operation, Target};
use crate::fs::Applied;
use crate::policy::Action;
use crate::printable::count;

pub static CREATE_DIRECTORY: Tool = Tool {
    name: "create_directory",
    description: "Create a directory, with any missing parents. Succeeds if it exists.",
    group: Group::Filesystem,
    is_core: false,
    effect: Effect::Adds,
    reach: Reach::Named,
    needs: &[Action::Create],
    handler: handler!(create_directory),
};

pub static MOVE_FILE: Tool = Tool {
    name: "move_file",
    description: "Move or rename a file or directory. Never overwrites.",
    group: Group::Filesystem,
    is_core: true,
    effect: Effect::Replaces,
    reach: Reach::Open,
    needs: &[Action::Move],
    handler: handler!(move_file),
};

pub static COPY_FILE: Tool = Tool {
    name: "copy_file",
    description: "Copy a file or directory. Never overwrites.",
    is_core: false,
    effect: Effect::Adds,
    needs: &[Action::Create],
    handler: handler!(copy_file),
    ..MOVE_FILE
};

pub static DELETE_FILE: Tool = Tool {
    name: "delete_file",
    description: "Delete a file or a link.",
    reach: Reach::Named,
    needs: &[Action::Delete],
    handler: handler!(delete_file),
    ..MOVE_FILE
};

pub static DELETE_DIRECTORY: Tool = Tool {
    name: "delete_directory",
    description: "Delete an empty directory, or with recursive, all that it holds.",
    is_core: false,
    reach: Reach::Open,
    handler: handler!(delete_directory),
    ..DELETE_FILE
};

#[derive(Deserialize, JsonSchema)]
struct CreateDirectoryArguments {
    /// Directory path
    path: PathArgument,
}

#[derive(Deserialize, JsonSchema)]
struct TransferArguments {
    /// Path that exists
    source: PathArgument,
    /// The whole new path
    destination: PathArgument,
}

#[derive(Deserialize, JsonSchema)]
struct DeleteFileArguments {
    /// File path
    path: PathArgument,
}

#[derive(Deserialize, JsonSchema)]
struct DeleteDirectoryArguments {
    /// Directory path
    path: PathArgument,
    /// Delete its contents too
    #[serde(default)]
    recursive: bool,
}

fn create_directory(call: &Call<'_>, arguments: CreateDirectoryArguments) -> Result<Reply, Failure> {
    let (shown, applied) = apply(call, &arguments.path, Operation::CreateDirectory)?;
    Ok(Reply::text(if applied.existed { format!("{shown} already exists.") } else { format!("Created {shown}.") }))
}

fn move_file(call: &Call<'_>, arguments: TransferArguments) -> Result<Reply, Failure> {
    transfer(call, &arguments, "Moved", |to| Operation::Move(Some(to)))
}

fn copy_file(call: &Call<'_>, arguments: TransferArguments) -> Result<Reply, Failure> {
    transfer(call, &arguments, "Copied", Operation::Copy)
}

fn delete_file(call: &Call<'_>, arguments: DeleteFileArguments) -> Result<Reply, Failure> {
    delete(call, &arguments.path, Deletion::File)
}

fn delete_directory(call: &Call<'_>, arguments: DeleteDirectoryArguments) -> Result<Reply, Failure> {
    delete(call, &arguments.path, if arguments.recursive { Deletion::Tree } else { Deletion::EmptyDirectory })
}

/// Gives the path as a reply shows it, and what was done.
fn apply(call: &Call<'_>, path: &str, operation: Operation<'_>) -> Result<(String, Applied), Failure> {
    let target = call.session.target(path)?;
    Ok((target.shown.clone(), call.commit(vec![(target, operation)], &[])?))
}

fn contents(applied: &Applied) -> String {
    match applied.entries_below {
        0 => String::new(),
        entries => format!(", with {}", count(entries, "entry", "entries")),
    }
}

fn transfer(
    call: &Call<'_>,
    arguments: &TransferArguments,
    verb: &str,
    operation: fn(Target) -> Operation<'static>,
) -> Result<Reply, Failure> {
    let destination = call.session.target(&arguments.destination)?;
    let to = destination.shown.clone();
    let (from, applied) = apply(call, &arguments.source, operation(destination))?;
    let mut text = format!("{verb} {from} to {to}{}.", contents(&applied));
    if applied.left_out > 0 {
        text += &format!(" Left out {} that cannot be read.", count(applied.left_out, "entry", "entries"));
    }
    Ok(Reply::text(text))
}

fn delete(call: &Call<'_>, path: &str, deletion: Deletion) -> Result<Reply, Failure> {
    let (shown, applied) = apply(call, path, Operation::Delete(deletion))?;
    Ok(Reply::text(format!("Deleted {shown}{}.", contents(&applied))))
}
