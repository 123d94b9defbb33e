//! `palisade policy diff`: what the rules of the working tree allow that those of a git revision did not, and the reverse.

mod revision;

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use self::revision::Revision;
use super::options::require_valid_policies;
use super::{Answer, Options, Unusable, output};
use crate::authz::{AccessChange, ChangedPath, Difference, Session};
use crate::control::Control;
use crate::policy::{CONFIGURES_A_CLIENT, Overlay};
use crate::printable::{self, count};
use crate::sandbox::Kind;

/// For each reason, outside JSON.
const MOST_PATHS: usize = 20;
/// A comment on a pull request may have 65,536 characters.
const MOST_MARKDOWN_BYTES: usize = 60_000;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The git revision to compare with, such as origin/main
    #[arg(value_name = "REF")]
    revision: String,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
}

struct Report<'r> {
    session: &'r Session<'r>,
    difference: Difference,
    to_review: BTreeSet<Note>,
}

/// A change whose effect cannot be worked out here.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Note {
    text: String,
    may_widen: bool,
}

pub(super) fn run(arguments: &Arguments) -> Answer {
    let (authorizer, control) =
        (require_valid_policies(arguments.options.inspecting_authorizer()?)?, Control::unlimited());
    let (session, name) = (authorizer.session("", &control), printable::name(&arguments.revision));
    let (mut rule_files, mut moved, mut to_review) = (Vec::new(), Vec::new(), BTreeSet::new());
    for (index, root) in authorizer.roots().iter().enumerate() {
        let compared = Revision::read(root.dir(), &arguments.revision).and_then(|revision| {
            let changes = revision.changes()?;
            rule_files.extend(revision.rule_files(&authorizer.flags().policies)?);
            to_review.extend(changes.paths.iter().filter_map(|path| Note::on(path, &session, &revision)));
            moved.extend(changes.moved);
            Ok(())
        });
        match compared.map_err(|error| printable::name(&error.to_string()).into_owned()) {
            Ok(()) => {}
            Err(why) if index == 0 => return Err(Unusable(format!("cannot read {name} from git: {why}"))),
            Err(why) => {
                let text = format!("{} is not compared: {why}", printable::name(&root.path));
                to_review.insert(Note { text, may_widen: false });
            }
        }
    }
    moved.sort();
    moved.dedup();
    let difference = session.difference_from(Overlay::new(&rule_files, false), &moved);
    let report = Report { session: &session, difference, to_review };
    if !report.difference.mistakes.is_empty() {
        return Err(Unusable(report.difference.mistakes.iter().map(|it| output::mistake(it) + "\n").collect()));
    }
    let verdict =
        format!("{} since {name}.", if report.has_widened() { "Access has widened" } else { "No access has widened" });
    match arguments.format {
        Format::Json => output::raw(format!("{:#}\n", report.json()).as_bytes())?,
        Format::Markdown => output::raw(markdown(&report.text(), report.has_widened()).as_bytes())?,
        Format::Text => {
            output::print_lines(&format!("{}{verdict}", report.text()), |line| match line.as_bytes().first() {
                Some(b'+') => output::BAD,
                Some(b'-') => output::GOOD,
                _ => anstyle::Style::new(),
            })?
        }
    }
    Ok(!report.has_widened())
}

impl Note {
    fn on(path: &Path, session: &Session<'_>, revision: &Revision) -> Option<Self> {
        let (rules, shown) = (session.rules(), session.authorizer.roots().shown(path));
        let entry = rules.file_at(path);
        let what = if path.symlink_metadata().is_ok() { "has changed" } else { "is gone" };
        let (why, may_widen) = match entry.guarded_because() {
            Some(CONFIGURES_A_CLIENT) if revision.named_palisade(path) => {
                ("It sets up Palisade, so that counts as wider", true)
            }
            Some(CONFIGURES_A_CLIENT) => ("It configures a client", false),
            _ if revision.is_submodule(path) && !entry.by_root.is_empty() => {
                ("A submodule's own rules are not compared", false)
            }
            _ => return None,
        };
        Some(Self { text: format!("{shown} {what}. {why}"), may_widen })
    }
}

/// In a code block no name can become a link, a mention or a heading. No line of `text` starts with a fence.
fn markdown(text: &str, has_widened: bool) -> String {
    let heading = if has_widened {
        "Palisade: this change widens what an agent may do"
    } else {
        "Palisade: no access has widened"
    };
    let shown = crate::budget::Budget::of_bytes(MOST_MARKDOWN_BYTES).start_of(text);
    let rest =
        if shown.len() < text.len() { "\nThere is more. Run `palisade policy diff` to see it all.\n" } else { "" };
    let block = (!text.is_empty()).then(|| format!("\n```diff\n{}\n```\n{rest}", shown.trim_end()));
    format!("### {heading}\n{}", block.unwrap_or_default())
}

impl Report<'_> {
    fn changes(&self, is_wider: bool) -> impl Iterator<Item = (&AccessChange, &Vec<ChangedPath>)> {
        self.difference.paths.iter().filter(move |(change, _)| (change.after > change.before) == is_wider)
    }

    fn has_widened(&self) -> bool {
        self.changes(true).next().is_some()
            || !self.difference.rules.is_empty()
            || self.to_review.iter().any(|note| note.may_widen)
    }

    fn shown(&self, changed: &ChangedPath) -> String {
        self.session.authorizer.roots().shown(&changed.path) + if changed.kind == Kind::Directory { "/" } else { "" }
    }

    fn text(&self) -> String {
        let section = |heading: &str, lines: Vec<String>| {
            if lines.is_empty() { String::new() } else { format!("{heading}\n{}\n\n", lines.join("\n")) }
        };
        let of_paths = |is_wider| self.changes(is_wider).flat_map(|change| self.lines(change)).collect();
        let of_rules = self.difference.rules.iter().map(|rule| format!("+ {}", rule.text)).collect();
        section("Wider:", of_paths(true))
            + &section("Looser, though no path that exists here shows it:", of_rules)
            + &section("Narrower:", of_paths(false))
            + &section("To review by hand:", self.to_review.iter().map(|note| format!("! {}", note.text)).collect())
    }

    fn lines(&self, (change, paths): (&AccessChange, &Vec<ChangedPath>)) -> Vec<String> {
        let mark = if change.after > change.before { '+' } else { '-' };
        let (actions, before, after) = (change.actions.join(", "), change.before.name(), change.after.name());
        let only_for = change.only_for.map(|tool| format!(", for {tool}")).unwrap_or_default();
        let mut lines = vec![format!("{mark} {actions}: {before} to {after}{only_for}. {}", change.why)];
        lines.extend(paths.iter().take(MOST_PATHS).map(|path| match (path.kind, path.entries_below) {
            (Kind::Directory, Some(entries)) => {
                format!("{mark}     {} ({})", self.shown(path), count(entries, "entry", "entries"))
            }
            (Kind::Directory, None) => format!("{mark}     {} (the folder itself)", self.shown(path)),
            _ => format!("{mark}     {}", self.shown(path)),
        }));
        lines.extend((paths.len() > MOST_PATHS).then(|| format!("{mark}     and {} more", paths.len() - MOST_PATHS)));
        lines
    }

    fn json(&self) -> Value {
        let of_change = |(change, paths): (&AccessChange, &Vec<ChangedPath>)| {
            let paths = paths.iter().map(|it| json!({"path": self.shown(it), "entries_below": it.entries_below}));
            json!({
                "actions": change.actions,
                "before": change.before,
                "after": change.after,
                "only_for": change.only_for,
                "why": change.why,
                "paths": paths.collect::<Value>(),
            })
        };
        json!({
            "has_widened": self.has_widened(),
            "wider": self.changes(true).map(of_change).collect::<Value>(),
            "looser_rules": self.difference.rules.iter().map(|rule| &*rule.text).collect::<Value>(),
            "narrower": self.changes(false).map(of_change).collect::<Value>(),
            "to_review": self.to_review.iter().map(|note| &*note.text).collect::<Value>(),
        })
    }
}
