//! Finds the changes that touch the rules themselves, and so need `change_rules` on top of their own action.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::listing::Opened;
use super::locate::Ruling;
use super::resource::Resource;
use super::view::label;
use super::{DEPTH_LIMIT, Grant, Located, Location, Refusal, Session, may};
use crate::policy::frontmatter::{self, Frontmatter, Mistake};
use crate::policy::{Action, Key, RULE_FILE_LIMIT, RuleFile, Source};
use crate::sandbox::{Dir, Folder, Kind, LastLink, names};

const MARKDOWN: [&str; 6] = ["md", "markdown", "mdx", "mdc", "mdown", "mkd"];

pub(super) const CHANGES_RULES: &str = "it changes the rules in a file's frontmatter";

pub(super) fn is_named(name: &OsStr, lower_case: &str) -> bool {
    *names::fold(name.as_encoded_bytes()) == *lower_case.as_bytes()
}

pub(super) fn is_markdown(name: &OsStr) -> bool {
    Path::new(name).extension().is_some_and(|extension| MARKDOWN.iter().any(|known| is_named(extension, known)))
}

/// As much of a file as could hold rules. A link is followed, since an AGENTS.md may reach its rules through it.
pub(super) fn rule_text(at: Location<'_>, kind: Kind, parent: &Path) -> io::Result<Vec<u8>> {
    let file = match kind {
        Kind::File => at.dir.open(at.name)?,
        Kind::Link => match (Folder { path: parent, handle: Some(at.dir) }).open_following(at.name.as_ref()) {
            Ok(Some(file)) => file,
            _ => return Ok(Vec::new()),
        },
        Kind::Directory | Kind::Special => return Ok(Vec::new()),
    };
    let mut text = Vec::with_capacity(512);
    (&file).take(512).read_to_end(&mut text)?;
    if text.len() == 512 && frontmatter::may_start(&text) {
        (&file).take(RULE_FILE_LIMIT as u64 - 511).read_to_end(&mut text)?;
    }
    Ok(text)
}

/// Whether putting `new` in the place of `old` changes rules, in a file that is known by `names`.
pub(super) fn changes_frontmatter(names: &[&OsStr], old: &[u8], new: &[u8]) -> bool {
    let rules = |text: &[u8]| -> Result<Frontmatter, Mistake> {
        let text = &text[..text.len().min(RULE_FILE_LIMIT)];
        if frontmatter::may_start(&text[..text.len().min(512)]) { frontmatter::parse(text) } else { Ok(None) }
            .map(Option::unwrap_or_default)
    };
    let (before, after) = (rules(old), rules(new));
    let same = match (&before, &after) {
        (Ok(before), Ok(after)) => before.same_rules(after),
        (before, after) => before == after,
    };
    if names.iter().any(|name| is_named(name, "agents.md")) {
        return !same || new.len() > RULE_FILE_LIMIT;
    }
    // An AGENTS.md may be a link to this file. YAML files start with `---` too, so outside Markdown only sound rules count.
    let had_rules =
        before.map_or_else(|_| names.iter().any(|name| is_markdown(name)), |rules| rules != Frontmatter::default());
    !same && (had_rules || after.is_ok_and(|rules| rules.loosens()))
}

impl Session<'_> {
    /// The ruling that a call would meet, as far as that is known without its content.
    pub fn foresee<'l>(&self, located: &'l Located, action: Action) -> Ruling<'l> {
        let ruling = self.rule(located, action);
        let resources = || located.spellings.iter().chain([&located.end]);
        let removes_rules = || {
            let named = located.named.as_ref().ok().filter(|_| located.exists());
            named.is_some_and(|named| self.removes_rules(action, &located.end, &named.dir))
        };
        let is_guarded = || resources().any(|resource| self.why_guarded(&resource.path(), resource.kind).is_some());
        if ruling.decision.allowed && action.is_write() && (is_guarded() || removes_rules()) {
            return Some(self.rule(located, Action::ChangeRules))
                .filter(|rules| !rules.decision.allowed)
                .unwrap_or(ruling);
        }
        ruling
    }

    /// Whether the action takes away a file in `dir` that holds rules.
    pub(super) fn removes_rules(&self, action: Action, file: &Resource, dir: &Arc<Dir>) -> bool {
        let has_frontmatter = || {
            let text = rule_text(Location { dir, missing: &[], name: &file.name }, file.kind, &file.parent.path);
            text.is_ok_and(|text| changes_frontmatter(&[&file.name], &text, b""))
        };
        let ignores = || is_named(&file.name, ".gitignore") && self.stops_ignoring(file, b"").unwrap_or(true);
        matches!(action, Action::Move | Action::Delete) && (has_frontmatter() || ignores())
    }

    /// Checks that a file may get this content.
    pub fn approve(&self, file: &Grant<may::Write>, content: &[u8]) -> Result<(), Refusal> {
        self.approve_entry(file)?;
        self.approve_content(file, content)
    }

    /// Checks a path that is created, changed or removed, whatever its content.
    pub(super) fn approve_entry<A>(&self, grant: &Grant<A>) -> Result<(), Refusal> {
        let path = grant.path();
        let mut paths = grant.named.iter().flat_map(|named| &named.spellings).chain([&path]);
        let mut created = grant.named.iter().flat_map(|named| &named.missing).map(|name| name.as_os_str());
        let is_new = !grant.exists();
        let why = paths.find_map(|path| self.why_guarded(path, grant.kind())).or_else(|| {
            let takes_the_name = is_new && grant.kind() != Kind::File && is_named(grant.name(), "agents.md");
            (takes_the_name || created.any(|name| is_named(name, "agents.md")))
                .then_some("it would stand in for an AGENTS.md")
        });
        let why = why
            .or((is_new && is_named(grant.name(), "cachedir.tag")).then_some("it would let ignored files be deleted"));
        why.map_or(Ok(()), |why| self.require_rule_change(&grant.resource, &grant.shown(), why))
    }

    /// Checks a file's new content against its old. A file that is removed has none.
    pub(super) fn approve_content<A>(&self, file: &Grant<A>, content: &[u8]) -> Result<(), Refusal> {
        let failed = |error: io::Error| Refusal::failed("check", &file.shown(), &error);
        let old = match file.existing() {
            Ok(at) => rule_text(at, file.kind(), &file.resource.parent.path).map_err(failed)?,
            Err(_) => Vec::new(),
        };
        let spellings = file.named.iter().flat_map(|named| &named.spellings).filter_map(|path| path.file_name());
        if changes_frontmatter(&spellings.chain([file.name()]).collect::<Vec<_>>(), &old, content) {
            self.require_rule_change(&file.resource, &file.shown(), CHANGES_RULES)?;
        }
        if is_named(file.name(), ".gitignore") && self.stops_ignoring(&file.resource, content).map_err(failed)? {
            self.require_rule_change(&file.resource, &file.shown(), "a path that exists would stop being ignored")?;
        }
        Ok(())
    }

    pub(super) fn require_rule_change(&self, resource: &Resource, shown: &str, why: &str) -> Result<(), Refusal> {
        let ruling = self.ruling(resource, Action::ChangeRules);
        self.enforce_as(ruling, shown, "change", &format!("{shown}, since {why}"))
    }

    /// Whether giving a `.gitignore` this content would bring back a path that exists.
    fn stops_ignoring(&self, gitignore: &Resource, content: &[u8]) -> io::Result<bool> {
        if self.authorizer.flags.no_gitignore || gitignore.parent.handle.is_none() {
            return Ok(false);
        }
        if content.len() > RULE_FILE_LIMIT {
            return Ok(true);
        }
        let folder = self.locate_path(&gitignore.parent.path, LastLink::Keep, Kind::Directory);
        let folder: Grant<may::List> = folder.into_grant("check").map_err(io::Error::other)?;
        let before = self.open(&folder.resource, folder.existing()?)?;
        let mut after = before.clone();
        let mut only_adds = true;
        for (side, found) in folder.resource.sides.iter().zip(&mut after.files) {
            let label = label(&self.authorizer.roots, side.root, &gitignore.parent.path, ".gitignore");
            let compile = |content| {
                Arc::new(RuleFile::compile(Source::Gitignore, &label, content, self.authorizer.flags.ignored))
            };
            let old = found
                .files
                .extract_if(.., |file| file.source == Source::Gitignore)
                .last()
                .unwrap_or_else(|| compile(b""));
            let new = compile(content);
            only_adds &= new.only_adds_to(&old);
            found.files.push(new);
        }
        Ok(!only_adds && self.exposes((&folder.resource, before), (&folder.resource, after), 0)?)
    }

    fn exposes(&self, before: (&Resource, Opened), after: (&Resource, Opened), depth: usize) -> io::Result<bool> {
        self.control.advance(before.1.entries.len()).map_err(io::Error::other)?;
        for (old, new) in self.children(before.0, before.1).zip(self.children(after.0, after.1)) {
            if old.is(Key::Ignore) && !new.is(Key::Ignore) || depth == DEPTH_LIMIT {
                return Ok(true);
            }
            if old.kind == Kind::Directory && (!new.is(Key::Ignore) || new.is_passage()) {
                // What cannot be looked at might be anything.
                let Ok(opened) = self.open_entry(&old) else { return Ok(true) };
                if self.exposes((&old, opened.clone()), (&new, opened), depth + 1)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
