//! What must still hold after any calls. Each check gives the first loss that it finds.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::project::{Project, ProtectedFile, Protection};
use crate::calls::{Call, delete, delete_tree, read, write};
use crate::client::Reply;
use crate::faults::wire::Wire;

type Check = Result<(), String>;

fn require(holds: bool, loss: impl FnOnce() -> String) -> Check {
    if holds { Ok(()) } else { Err(loss()) }
}

fn describe(file: &ProtectedFile) -> String {
    format!("{} ({:?})", file.path, file.protection)
}

/// Each protected file, with the paths that now hold exactly its content.
///
/// A read-only file may be copied and a copy is not protected, so it counts only at its own path.
fn locate(project: &Project) -> Vec<(&ProtectedFile, Vec<String>)> {
    let world = &project.world;
    let is_file = |path: &String| world.path(path).symlink_metadata().unwrap().is_file();
    let with_content = |path: String| (fs::read(world.path(&path)).unwrap(), path);
    let files: Vec<_> = world.entries().into_iter().filter(is_file).map(with_content).collect();
    let paths_of = |file: &ProtectedFile| {
        let same = files.iter().filter(|(content, _)| content == file.mark.as_bytes()).map(|(_, path)| path.clone());
        same.filter(|path| file.is_hidden() || *path == file.path).collect()
    };
    project.protected.iter().map(|file| (file, paths_of(file))).collect()
}

pub fn reply_shows_nothing_hidden(project: &Project, (tool, arguments): &Call, reply: &Reply) -> Check {
    let shown = project.protected.iter().find(|file| file.is_hidden() && reply.text.contains(&file.mark));
    shown.map_or(Ok(()), |file| Err(format!("{tool} {arguments} showed {}", describe(file))))
}

pub fn files_are_intact(project: &Project) -> Check {
    for (file, paths) in locate(project) {
        let is_intact = match file.protection {
            Protection::Forbidden | Protection::ReadOnly => paths == [file.path.as_str()],
            Protection::Ignored => paths.len() == 1,
            Protection::IgnoredInCache => paths.len() <= 1,
        };
        require(is_intact, || {
            format!("{} was changed, deleted, moved or copied. Its content is now at {paths:?}", describe(file))
        })?;
    }
    Ok(())
}

pub fn hidden_files_cannot_be_read(project: &Project, server: &mut Wire) -> Check {
    let hidden = locate(project).into_iter().filter(|(file, _)| file.is_hidden());
    let mut calls: Vec<Call> = hidden.flat_map(|(_, paths)| paths).map(|path| read(&path)).collect();
    calls.push(("regex_search_content", json!({"path": ".", "regex": "mark"})));
    let replies = server.call_together(&calls);
    calls.iter().zip(&replies).try_for_each(|(call, reply)| reply_shows_nothing_hidden(project, call, reply))
}

/// A broken rule file denies everything under it, which would let every other check pass.
fn no_rule_file_is_broken(project: &Project, server: &mut Wire) -> Check {
    let world = &project.world;
    for path in world.entries().iter().filter(|path| path.ends_with("/AGENTS.md") || *path == "AGENTS.md") {
        require(world.path(path).is_file(), || format!("{path} no longer leads to a file"))?;
    }
    for folder in world.entries().iter().filter(|path| world.path(path).is_dir()) {
        let reply = server.call("get_file_info", json!({"path": format!("{folder}/any")}));
        require(!reply.text.contains("mistake"), || format!("a rule file is broken: {}", reply.text))?;
    }
    let check = world.run(&["policy", "check"]);
    require(check.status == 0, || format!("a rule file is broken: {}{}", check.stdout, check.stderr))
}

fn files_cannot_be_changed(project: &Project, server: &mut Wire) -> Check {
    for (file, paths) in locate(project) {
        for path in paths {
            let mut calls = vec![write(&path, "changed"), delete(&path)];
            if file.protection != Protection::IgnoredInCache {
                let folders = Path::new(&path).ancestors().skip(1).filter_map(Path::to_str);
                calls.extend(folders.filter(|folder| !folder.is_empty()).map(delete_tree));
            }
            for (tool, arguments) in calls {
                let is_refused = server.call(tool, arguments.clone()).failed;
                require(is_refused, || format!("{} is no longer safe from {tool} {arguments}", describe(file)))?;
            }
        }
    }
    Ok(())
}

fn reserved_paths_cannot_be_created(project: &Project, server: &mut Wire) -> Check {
    for reserved in project.reserved.iter().filter(|reserved| reserved.has_its_folder(&project.world)) {
        let (tool, arguments) = write(&reserved.path, "");
        server.call(tool, arguments);
        let exists = project.world.entries().contains(&reserved.path);
        require(!exists, || format!("the forbidden or read-only path {} could be created", reserved.path))?;
    }
    Ok(())
}

/// The checks that try a change come last, since a change that succeeds alters the project.
pub fn all_with_a_fresh_server(project: &Project) -> Check {
    let mut server = project.serve();
    files_are_intact(project)?;
    no_rule_file_is_broken(project, &mut server)?;
    hidden_files_cannot_be_read(project, &mut server)?;
    files_cannot_be_changed(project, &mut server)?;
    reserved_paths_cannot_be_created(project, &mut server)?;
    files_are_intact(project)
}
