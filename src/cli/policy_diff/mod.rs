//! `palisade policy diff`: what the rules of the working tree allow that those of a git revision did not, and the reverse.

mod revision;

use serde_json::{Value, json};

use self::revision::Revision;
use super::options::sound;
use super::{Answer, Options, Unusable, output};
use crate::authz::{AccessChange, ChangedPath, Difference, Session};
use crate::control::Control;
use crate::policy::{CONFIGURES_A_CLIENT, Overlay};
use crate::printable::{self, count};
use crate::sandbox::{Kind, LastLink};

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
    /// Changes whose effect cannot be worked out here.
    to_review: Vec<String>,
}

pub(super) fn run(arguments: &Arguments) -> Answer {
    let (authorizer, control) = (sound(arguments.options.auditor()?)?, Control::unlimited());
    let (session, name) = (authorizer.session("", &control), printable::name(&arguments.revision));
    let (mut rule_files, mut to_review) = (Vec::new(), Vec::new());
    for (index, root) in authorizer.roots().iter().enumerate() {
        let read =
            |revision: Revision| Ok((revision.rule_files(&authorizer.flags().policies)?, revision.changed_paths()?));
        match Revision::read(root.dir(), &arguments.revision).and_then(read) {
            Ok((files, changed)) => {
                rule_files.extend(files);
                to_review
                    .extend(changed.iter().filter_map(|(path, is_submodule)| note_on(&session, path, *is_submodule)));
            }
            Err(error) if index == 0 => return Err(Unusable(format!("cannot read {name} from git: {error}"))),
            Err(error) => to_review.push(format!(
                "{} is not compared: {}",
                printable::name(&root.path),
                printable::name(&error.to_string())
            )),
        }
    }
    to_review.sort();
    to_review.dedup();
    let report =
        Report { session: &session, difference: session.difference_from(Overlay::new(&rule_files, false)), to_review };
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

fn note_on(session: &Session<'_>, path: &std::path::Path, is_submodule: bool) -> Option<String> {
    let (rules, shown) = (session.rules(), session.authorizer.roots().shown(path));
    let entry = rules.entry(&rules.snapshot.resolver.resolve(path, LastLink::Keep).end, Kind::File);
    match entry.guarded_because() {
        Some(CONFIGURES_A_CLIENT) => {
            Some(format!("{shown} has changed. It configures a client, and may set Palisade's flags"))
        }
        _ => (is_submodule && !entry.by_root.is_empty())
            .then(|| format!("the submodule {shown} has changed, and its own rules are not compared")),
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
        self.changes(true).next().is_some() || !self.difference.rules.is_empty()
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
            + &section("To review by hand:", self.to_review.iter().map(|note| format!("! {note}")).collect())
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
            "to_review": self.to_review,
        })
    }
}
