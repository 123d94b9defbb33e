//! The tools that describe a path or the server, and the `file://system` resource.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::declaration::handler;
use super::reply::{finished, fitted};
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool, Toolbox};
use crate::authz::{Outcome, Refusal};
use crate::control::Control;
use crate::fs;
use crate::policy::{Action, Extent, Ignored};
use crate::printable::{self, count};
use crate::sandbox::platform::{self, Restrictions};
use crate::sandbox::{Access, Kind, Links, Obstacle};

/// The one resource. Its name is also `context.tool` when it is read.
pub const SYSTEM_RESOURCE: &str = "file://system";

pub static GET_FILE_INFO: Tool = Tool {
    name: "get_file_info",
    description: "Get a path's type, size, times and mode, and the actions allowed on it.",
    group: Group::Filesystem,
    is_core: false,
    effect: Effect::Reads,
    reach: Reach::Open,
    needs: &[],
    handler: handler!(file_info),
};

pub static GET_PERMISSIONS: Tool = Tool {
    name: "get_permissions",
    description: "Get what the server's flags allow. With a path, get each action's verdict and the rule behind it.",
    handler: handler!(permissions),
    ..GET_FILE_INFO
};

pub static LIST_ALLOWED_DIRECTORIES: Tool = Tool {
    name: "list_allowed_directories",
    description: "List the served directories as a JSON array. Relative paths start at the first.",
    handler: handler!(allowed_directories),
    ..GET_FILE_INFO
};

#[derive(Deserialize, JsonSchema)]
struct FileInfoArguments {
    /// File or directory path
    path: PathArgument,
}

#[derive(Deserialize, JsonSchema)]
struct PermissionsArguments {
    /// Path to ask about; it need not exist
    path: Option<PathArgument>,
}

#[derive(Deserialize, JsonSchema)]
struct NoArguments {}

fn allowed_directories(call: &Call<'_>, _: NoArguments) -> Result<Reply, Failure> {
    let roots = served(call.toolbox)?.iter().map(|root| root.path.to_string_lossy());
    Ok(Reply::text(serde_json::Value::from_iter(roots).to_string()))
}

fn served(toolbox: &Toolbox) -> Result<&[crate::sandbox::Root], Refusal> {
    Some(&**toolbox.authorizer.roots())
        .filter(|roots| !roots.is_empty())
        .ok_or_else(|| Refusal::failed("use", "any path", &Obstacle::NothingServed))
}

fn file_info(call: &Call<'_>, arguments: FileInfoArguments) -> Result<Reply, Failure> {
    let target = call.session.target(&arguments.path)?;
    let mut permitted = call.session.describe(target.clone())?;
    let link = call.link_target(&permitted);
    if permitted.kind() == Kind::Link && call.toolbox.authorizer.flags().links == Links::Follow {
        // A link that leads nowhere is described itself. One that leads to a denied path is denied.
        match call.session.list(target.clone()) {
            Ok(followed) if followed.exists() => permitted = followed,
            Err(denied @ Refusal::Denied(_)) => return Err(denied.into()),
            _ => {}
        }
    }
    let is_allowed =
        |action: &Action| *action != Action::ChangeRules && call.session.explain(&target, *action).decision.allowed;
    let allowed: Vec<&str> = Action::ALL.into_iter().filter(is_allowed).map(Action::name).collect();
    let metadata = permitted.metadata().map_err(fs::failing("describe", &permitted.shown()))?;
    let mut out = format!("type: {}\n", permitted.kind().name());
    out.extend(link.map(|target| format!("link to: {target}\n")));
    let _ = writeln!(out, "size: {}", metadata.len());
    for (name, time) in
        [("created", metadata.created()), ("modified", metadata.modified()), ("accessed", metadata.accessed())]
    {
        let time = time.ok().and_then(|time| jiff::Timestamp::try_from(time.into_std()).ok());
        let _ = writeln!(out, "{name}: {}", time.map_or_else(|| "unknown".into(), |time| format!("{time:.3}")));
    }
    let _ = write!(out, "permissions: {}\nallowed: {}", platform::permissions(&metadata), allowed.join(", "));
    Ok(Reply::text(fitted(out, call.budget)))
}

fn flags(toolbox: &Toolbox) -> String {
    let flags = toolbox.authorizer.flags();
    let mut out = format!("agent: {}\nreadonly: {}\n", printable::name(&flags.agent), flags.readonly);
    for action in Action::ALL.into_iter().filter(|action| action.flag().is_some()) {
        let flag = flags.permitted.iter().find(|(permitted, _)| *permitted == action).filter(|_| !flags.readonly);
        let _ = writeln!(
            out,
            "{}: {}",
            action.name(),
            flag.map_or_else(|| "false".into(), |(_, flag)| format!("true ({flag})"))
        );
    }
    let ignored = if flags.ignored == Ignored::ReadableByName { "readable when named" } else { "refused" };
    let links = if flags.links == Links::Follow { "followed inside the directories" } else { "not followed" };
    let landlock = match toolbox.confinement.restrictions {
        Restrictions::Full => "active",
        Restrictions::Partial => "active, without the restrictions that this kernel lacks",
        Restrictions::NotOnFiles => "not used for files, which needs Linux 5.19 and local filesystems",
        Restrictions::None => "not available",
    };
    let _ = writeln!(out, "symlinks: {links}\nignored paths: {ignored}\ngitignore: {}", !flags.no_gitignore);
    let _ = writeln!(out, "policy arguments: {}\nlandlock: {landlock}", flags.policies.len());
    let _ = writeln!(out, "search index: {}", toolbox.index.summary());
    out + &format!("directories: {}\n", toolbox.authorizer.roots().len())
}

fn permissions(call: &Call<'_>, arguments: PermissionsArguments) -> Result<Reply, Failure> {
    served(call.toolbox)?;
    let mut out = flags(call.toolbox);
    if let Some(path) = arguments.path.as_deref() {
        let _ = writeln!(out, "\n{}:", printable::excerpt(path));
        for action in Action::ALL {
            let ruling = call.session.explain(&call.session.target(path)?, action);
            let (verdict, rule) = (ruling.verdict().name(), ruling.decision.summary(ruling.action));
            let _ = writeln!(out, "  {}: {verdict}, {rule}", action.name());
        }
    }
    Ok(Reply::text(fitted(finished(out), call.budget)))
}

/// The directories, the permissions, and the rules that hold from the top of each directory.
pub fn system_summary(toolbox: &Toolbox) -> String {
    let control = Control::default();
    let (session, roots) = (toolbox.authorizer.session(SYSTEM_RESOURCE, &control), toolbox.authorizer.roots());
    let mut out = String::from("Directories\n");
    out.extend(served(toolbox).err().map(|refusal| format!("{refusal}\n")));
    let mut listable = Vec::new();
    for (id, root) in roots.ids().zip(roots.iter()) {
        let remark = match session.list(session.target_at(root.path.clone())) {
            Err(Refusal::Denied(denial)) => format!(" ({denial})"),
            _ => {
                listable.push(id);
                if root.access == Access::ReadOnly { " (read-only)" } else { "" }.into()
            }
        };
        let _ = writeln!(out, "{}{remark}", printable::name(&root.path));
    }
    session.finish(if listable.len() == roots.len() { Outcome::Ok } else { Outcome::Denied });
    let inventory = session.rules().inventory(listable, Extent::Roots);
    let _ = write!(out, "\nPermissions\n{}\nRules (subfolders may add their own)\n", flags(toolbox));
    for file in inventory.rule_files.iter().map(|found| &found.file) {
        if file.kind.is_from_git() {
            let _ = writeln!(out, "{}: {}", file.label, count(file.rules.len(), "ignore pattern", "ignore patterns"));
        } else {
            out.extend(file.rules.iter().map(|rule| rule.statement.summary() + "\n"));
        }
    }
    let written = inventory.handwritten.iter().flat_map(|found| &found.file.statements);
    out.extend(written.chain(inventory.mistakes()).map(|statement| statement.summary() + "\n"));
    fitted(out, toolbox.budget)
}
