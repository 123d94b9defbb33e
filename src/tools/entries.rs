//! The tools that create, move, copy and delete entries.

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::declaration::handler;
use super::{Call, Effect, Failure, Group, Reach, Reply, TOOLS, Tool};
use crate::authz::{Located, Node, Recursion, Refusal, Transfer, Writing};
use crate::fs;
use crate::policy::Action;
use crate::printable::count;
use crate::sandbox::{Kind, LastLink};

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
    let grant = call.session.write(call.locate(&arguments.path, Kind::Directory)?, Writing::Directory)?;
    if grant.exists() {
        return Ok(Reply::text(format!("{} already exists.", grant.shown())));
    }
    fs::create_directory(call.session, &grant)?;
    Ok(Reply::text(format!("Created {}.", grant.shown())))
}

fn move_file(call: &Call<'_>, arguments: TransferArguments) -> Result<Reply, Failure> {
    let (source, destination) = ends(call, &arguments, LastLink::Keep)?;
    let transfer = call.session.move_to(source, destination, &TOOLS.map(|tool| tool.name))?;
    fs::rename(call.session, &transfer)?;
    call.toolbox.memory.record_move(&transfer.source.path(), &transfer.destination.path());
    Ok(transferred("Moved", &transfer))
}

fn copy_file(call: &Call<'_>, arguments: TransferArguments) -> Result<Reply, Failure> {
    let (source, destination) = ends(call, &arguments, LastLink::Follow)?;
    let transfer = call.session.copy_to(source, destination)?;
    fs::copy(call.session, &transfer)?;
    Ok(transferred("Copied", &transfer))
}

fn delete_file(call: &Call<'_>, arguments: DeleteFileArguments) -> Result<Reply, Failure> {
    delete(call, &arguments.path, Kind::File, Recursion::File)
}

fn delete_directory(call: &Call<'_>, arguments: DeleteDirectoryArguments) -> Result<Reply, Failure> {
    let recursion = if arguments.recursive { Recursion::Tree } else { Recursion::EmptyDirectory };
    delete(call, &arguments.path, Kind::Directory, recursion)
}

fn ends(call: &Call<'_>, arguments: &TransferArguments, last: LastLink) -> Result<(Located, Located), Refusal> {
    let source = call.session.locate(&arguments.source, last, Kind::File)?;
    let destination = call.session.locate(&arguments.destination, LastLink::Keep, source.kind())?;
    Ok((source, destination))
}

fn contents(tree: &Node) -> String {
    if tree.children.is_empty() {
        String::new()
    } else {
        format!(", with {}", count(tree.descendants(), "entry", "entries"))
    }
}

fn transferred<A>(verb: &str, transfer: &Transfer<A>) -> Reply {
    let mut text =
        format!("{verb} {} to {}{}.", transfer.source.shown(), transfer.destination.shown(), contents(&transfer.tree));
    if transfer.left_out > 0 {
        text += &format!(" Left out {} that cannot be read.", count(transfer.left_out, "entry", "entries"));
    }
    Reply::text(text)
}

fn delete(call: &Call<'_>, path: &str, expected: Kind, recursion: Recursion) -> Result<Reply, Failure> {
    let removal = call.session.delete(call.session.locate(path, LastLink::Keep, expected)?, recursion)?;
    fs::delete(call.session, &removal)?;
    Ok(Reply::text(format!("Deleted {}{}.", removal.grant.shown(), contents(&removal.tree))))
}
