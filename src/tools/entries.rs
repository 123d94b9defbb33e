//! The tools that create, move, copy and delete entries.

use super::declaration::{DIRECTORY, FILE, Type, optional, required};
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
    parameters: &[DIRECTORY],
    run: |call| {
        let grant = call.session.write(call.locate("path", Kind::Directory)?, Writing::Directory)?;
        if grant.exists() {
            return Ok(Reply::text(format!("{} already exists.", grant.shown())));
        }
        fs::create_directory(call.session, &grant)?;
        Ok(Reply::text(format!("Created {}.", grant.shown())))
    },
};

pub static MOVE_FILE: Tool = Tool {
    name: "move_file",
    description: "Move or rename a file or directory. Never overwrites.",
    group: Group::Filesystem,
    is_core: true,
    effect: Effect::Replaces,
    reach: Reach::Open,
    needs: &[Action::Move],
    parameters: &[
        required("source", Type::Path, "Path that exists"),
        required("destination", Type::Path, "The whole new path"),
    ],
    run: |call| {
        let (source, destination) = ends(call, LastLink::Keep)?;
        let transfer = call.session.move_to(source, destination, &TOOLS.map(|tool| tool.name))?;
        fs::rename(call.session, &transfer)?;
        Ok(transferred("Moved", &transfer))
    },
};

pub static COPY_FILE: Tool = Tool {
    name: "copy_file",
    description: "Copy a file or directory. Never overwrites.",
    is_core: false,
    effect: Effect::Adds,
    needs: &[Action::Create],
    run: |call| {
        let (source, destination) = ends(call, LastLink::Follow)?;
        let transfer = call.session.copy_to(source, destination)?;
        fs::copy(call.session, &transfer)?;
        Ok(transferred("Copied", &transfer))
    },
    ..MOVE_FILE
};

pub static DELETE_FILE: Tool = Tool {
    name: "delete_file",
    description: "Delete a file or a link.",
    reach: Reach::Named,
    needs: &[Action::Delete],
    parameters: &[FILE],
    run: |call| delete(call, Kind::File, Recursion::File),
    ..MOVE_FILE
};

pub static DELETE_DIRECTORY: Tool = Tool {
    name: "delete_directory",
    description: "Delete an empty directory, or with recursive, all that it holds.",
    is_core: false,
    reach: Reach::Open,
    parameters: &[DIRECTORY, optional("recursive", Type::Flag, "Delete its contents too")],
    run: |call| {
        delete(
            call,
            Kind::Directory,
            if call.arguments.is_set("recursive") { Recursion::Tree } else { Recursion::EmptyDirectory },
        )
    },
    ..DELETE_FILE
};

fn ends(call: &Call<'_>, last: LastLink) -> Result<(Located, Located), Refusal> {
    let source = call.session.locate(call.arguments.text("source"), last, Kind::File)?;
    let destination = call.session.locate(call.arguments.text("destination"), LastLink::Keep, source.kind())?;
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

fn delete(call: &Call<'_>, expected: Kind, recursion: Recursion) -> Result<Reply, Failure> {
    let removal =
        call.session.delete(call.session.locate(call.arguments.text("path"), LastLink::Keep, expected)?, recursion)?;
    fs::delete(call.session, &removal)?;
    Ok(Reply::text(format!("Deleted {}{}.", removal.grant.shown(), contents(&removal.tree))))
}
