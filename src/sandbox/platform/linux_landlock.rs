//! Landlock, which must never refuse a write that the rules permit. Where it might, writes are left free.

use std::path::PathBuf;

use cap_std::fs::Dir;
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, RulesetStatus, Scope,
};

use super::Restrictions;
use super::linux_mounts::{is_local, mounts};

/// From now on this thread, and those that it starts, can write only below `writable` and to files already open,
/// and can neither run programs nor use TCP. Reading stays free, since rule files lie above the roots.
pub fn restrict(writable: &[(PathBuf, Dir)]) -> Restrictions {
    restrict_as(ABI::V3, writable)
}

/// `newest` is the newest version whose rights on files are used.
fn restrict_as(newest: ABI, writable: &[(PathBuf, Dir)]) -> Restrictions {
    let writes = AccessFs::from_write(newest);
    // The first version refuses every rename from one directory to another, whatever is granted.
    let can_grant_renames = writes.contains(AccessFs::Refer) && kernel_has(AccessFs::Refer);
    let covers_files = writable.is_empty() || (can_grant_renames && are_all_local(writable));
    let restrict = || -> Result<RulesetStatus, RulesetError> {
        let ruleset =
            Ruleset::default().handle_access(AccessNet::from_all(ABI::V4))?.scope(Scope::from_all(ABI::V6))?;
        if !covers_files {
            return Ok(ruleset.create()?.restrict_self()?.ruleset);
        }
        let granted = writes & !(AccessFs::MakeChar | AccessFs::MakeBlock);
        let rules = writable.iter().map(|(_, directory)| Ok::<_, RulesetError>(PathBeneath::new(directory, granted)));
        Ok(ruleset.handle_access(writes | AccessFs::Execute)?.create()?.add_rules(rules)?.restrict_self()?.ruleset)
    };
    match restrict() {
        Ok(_) if !covers_files && kernel_has(AccessFs::Execute) => Restrictions::NotOnFiles,
        Ok(RulesetStatus::NotEnforced) | Err(_) => Restrictions::None,
        Ok(RulesetStatus::PartiallyEnforced) => Restrictions::Partial,
        Ok(RulesetStatus::FullyEnforced) => Restrictions::Full,
    }
}

fn kernel_has(right: AccessFs) -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(right).is_ok()
}

/// A grant belongs to an inode. 9p gives a directory a new one at will, and Docker Desktop's shared folders and
/// eCryptfs write through a second path, which has no grant.
fn are_all_local(writable: &[(PathBuf, Dir)]) -> bool {
    let is_inside = |place: &PathBuf| writable.iter().any(|(path, _)| place.starts_with(path));
    writable.iter().all(|(path, _)| is_local(path)) && mounts().iter().all(|it| it.is_local || !is_inside(&it.place))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::platform::open_directory;

    /// On a restricted thread: whether a file can be moved into a new folder, and whether one can be made outside.
    fn try_writes(newest: ABI, more: &[&str]) -> (bool, bool) {
        let [inside, outside] = [(); 2].map(|()| tempfile::tempdir_in("/dev/shm").unwrap());
        let paths = more.iter().map(PathBuf::from).chain([inside.path().into()]);
        let writable: Vec<_> = paths.map(|path| (path.clone(), open_directory(&path).unwrap())).collect();
        let [inside, outside] = [&inside, &outside].map(|folder| open_directory(folder.path()).unwrap());
        let attempts = move || {
            restrict_as(newest, &writable);
            inside.write("a", "").and_then(|()| inside.create_dir("new")).unwrap();
            (inside.rename("a", &inside, "new/a").is_ok(), outside.write("b", "").is_ok())
        };
        std::thread::spawn(attempts).join().unwrap()
    }

    #[test]
    #[cfg_attr(not(has_full_landlock), ignore = "this kernel lacks Landlock, or some of its restrictions")]
    fn writes_are_confined_only_where_every_permitted_one_still_works() {
        assert_eq!(try_writes(ABI::V3, &[]), (true, false));
        assert_eq!(try_writes(ABI::V2, &[]), (true, false));
        assert_eq!(try_writes(ABI::V1, &[]), (true, true));
        assert_eq!(try_writes(ABI::V3, &["/proc/sys"]), (true, true));
    }
}
