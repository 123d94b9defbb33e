//! Looks through a project for what deserves a rule. Of a file's content, nothing leaves this module.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

use crate::authz::Session;
use crate::cli::{Unusable, git};
use crate::fs::{self, Visit, Walk, Walked};
use crate::policy::{Filter, RuleKind, escape_glob};
use crate::sandbox::{Kind, with_slashes};
use crate::text::Text;

/// Forbidden before there is any such file. A wider `*.pem` would cover the certificates that packages install.
pub const KEY_FILES: [&str; 4] = ["/*.pem", "/*.key", "*.p12", "*.pfx"];
/// Forbidden at any depth, where the project has one.
const SECRET_KINDS: &str = "*.jks *.keystore *.kdbx *.ppk *.tfvars *.tfvars.json";
const SECRET_NAMES: &str = "*.env !*{example,sample,template}* credentials.json .htpasswd .vault_pass*";
/// Secret unless they are certificates or public keys.
const KEY_NAMES: &str = "*.pem *.key *.p8";
const MAY_HOLD_SECRETS: &str = "* !*.* *.{yml,yaml,json,txt,asc,crt,conf} .npmrc *.{key,pem}.*";
const SECRET_CONTENT: [&str; 3] = [
    r"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(?s:.){0,200}?[A-Za-z0-9+/]{60}",
    r#"(?m)^[^#;\n]*(_authToken|_auth|_password|npmAuthToken|client-key-data)\s*[=:][ \t]*["']?[^$"'\s{<]"#,
    r#""auths"\s*:\s*\{(?s:.)*"auth"\s*:\s*"[^"]"#,
];
const RUN_UNASKED: &str = ".github/{workflows,actions}/ .{forgejo,gitea}/workflows/ .{circleci,buildkite,woodpecker}/ \
    .{gitlab-ci,cirrus,travis,drone,woodpecker}.yml {azure,bitbucket}-pipelines.yml Jenkinsfile CODEOWNERS .{husky,githooks}/ \
    .pre-commit-config.yaml lefthook.yml gradlew gradlew.bat **/gradle/wrapper/ mvnw mvnw.cmd .mvn/";
const LOCK_FILES: &str = "Cargo.lock package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb \
    deno.lock uv.lock poetry.lock pdm.lock Pipfile.lock pixi.lock go.sum Gemfile.lock composer.lock mix.lock \
    pubspec.lock Podfile.lock Package.resolved packages.lock.json gradle.lockfile flake.lock .terraform.lock.hcl";
/// A folder of dependencies, and the files that say that there will be one.
const DEPENDENCIES: [(&str, &str); 3] = [
    ("node_modules/", "node_modules/ package.json"),
    (".venv/", ".venv/ pyproject.toml requirements.txt"),
    ("venv/", "venv/"),
];
/// Read on request, but only where git ignores them.
const DEPENDENCIES_IF_IGNORED: &str = "vendor/ Pods/ deps/ logs/ *.log";
const NOT_ENTERED: &str = ".git **/{node_modules,site-packages,.venv,venv,.tox,.terraform}/*";
/// What is ignored in one of these is a copy of something else.
const GENERATED: [&str; 8] = ["target", "dist", "build", "out", ".next", "vendor", "Pods", "deps"];
/// No workflow or lock file in one of these is the project's own.
const NOT_OURS: [&str; 4] = ["vendor", "third_party", "fixtures", "testdata"];
const SOURCE_CODE: [&str; 12] = ["c", "cs", "ex", "go", "java", "js", "kt", "php", "py", "rb", "rs", "ts"];
const LARGEST_READ: usize = 256 << 10;
/// From this many secrets of one kind in a folder on, one pattern covers them.
const MANY: usize = 3;

pub(super) struct Suggestion {
    pub kind: RuleKind,
    pub pattern: String,
    /// A path that it covers, relative to the project.
    pub example: Option<String>,
}

pub(super) struct Findings {
    pub suggestions: Vec<Suggestion>,
    /// The files to be forbidden that git tracks.
    pub tracked_secrets: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Finding {
    Secret,
    /// It has the name of a key, and is none.
    Public,
    OfSecretKind(&'static str),
    SecretFolder,
    Rule(RuleKind),
    Dependencies(&'static str),
    DependenciesIfIgnored(&'static str),
}

struct Classifier {
    /// The first that matches a name decides.
    by_name: Vec<(Filter, Finding)>,
    key_names: Filter,
    may_hold_secrets: Filter,
    secret_content: Regex,
    public_content: Regex,
    kubernetes: [Regex; 2],
}

fn filter(patterns: &str) -> Result<Filter, Unusable> {
    Ok(Filter::new(&patterns.split_whitespace().collect::<Vec<_>>()).map_err(|(_, bad)| bad)?)
}

impl Classifier {
    fn new() -> Result<Self, Unusable> {
        let each = |patterns: &'static str, finding: fn(&'static str) -> Finding| {
            patterns.split(' ').map(move |it| (it, finding(it)))
        };
        let whole = [
            (SECRET_NAMES, Finding::Secret),
            ("{,.}secrets/", Finding::SecretFolder),
            (RUN_UNASKED, Finding::Rule(RuleKind::AskBeforeChange)),
            (LOCK_FILES, Finding::Rule(RuleKind::ReadOnly)),
        ];
        let by_name = (each(SECRET_KINDS, Finding::OfSecretKind).chain(each("*.p12 *.pfx", Finding::OfSecretKind)))
            .chain(whole)
            .chain(DEPENDENCIES.map(|(folder, signs)| (signs, Finding::Dependencies(folder))))
            .chain(each(DEPENDENCIES_IF_IGNORED, Finding::DependenciesIfIgnored));
        Ok(Self {
            by_name: by_name
                .map(|(patterns, finding)| Ok((filter(patterns)?, finding)))
                .collect::<Result<_, Unusable>>()?,
            key_names: filter(KEY_NAMES)?,
            may_hold_secrets: filter(MAY_HOLD_SECRETS)?,
            secret_content: Regex::new(&SECRET_CONTENT.map(|part| format!("(?-u:{part})")).join("|"))?,
            public_content: Regex::new("-----BEGIN [A-Z0-9 ]*(CERTIFICATE|PUBLIC KEY|PARAMETERS|CRL)")?,
            kubernetes: [
                Regex::new(r#"(?m)(^[ -]{0,2}kind|"kind")\s*:\s*["']?Secret["']?\s*(#|,|$)"#)?,
                // A template has no value of its own, and an encrypted one tells nothing.
                Regex::new(
                    r#"(?m)\b(stringData|data)"?\s*:\s*\{?\s*(#.*\s+)*["']?[\w.-]+["']?\s*:\s*["']?([^\s"'{$E]|E[^N])"#,
                )?,
            ],
        })
    }

    fn classify(&self, session: &Session<'_>, visit: &Visit<'_>) -> Option<Finding> {
        let matches = |filter: &Filter| {
            filter.matches(&visit.directory(), visit.entry.name().as_encoded_bytes(), visit.entry.kind())
        };
        match self.by_name.iter().find(|(filter, _)| matches(filter)).map(|(_, finding)| *finding) {
            Some(Finding::SecretFolder) => {
                let is_code =
                    |name: &Path| name.extension().is_some_and(|it| SOURCE_CODE.iter().any(|code| it == *code));
                let has_code = session.listing(visit.entry).ok()?.entries.iter().any(|it| is_code(it.name().as_ref()));
                return (!has_code).then_some(Finding::SecretFolder);
            }
            None if visit.entry.kind() == Kind::File
                && (matches(&self.key_names) || matches(&self.may_hold_secrets)) => {}
            by_name => return by_name,
        }
        let (file, size) = fs::open(&session.read_entry(visit.entry)?).ok()?;
        let text = Text::new(fs::read_all(&file, size, LARGEST_READ).ok()??);
        let has = |content: &Regex| content.is_match(text.view());
        match matches(&self.key_names) {
            _ if has(&self.secret_content) => Some(Finding::Secret),
            true => Some(if has(&self.public_content) { Finding::Public } else { Finding::Secret }),
            false => self.kubernetes.iter().all(has).then_some(Finding::Secret),
        }
    }
}

/// `session` sees what is ignored, and `plain` does not. Neither sees what is forbidden already.
pub(super) fn look(session: &Session<'_>, plain: &Session<'_>) -> Result<Findings, Unusable> {
    let (classifier, start) = (Classifier::new()?, session.list(session.target(".")?)?);
    let (top, walk) =
        (start.path(), Walk { session, exclude: Some(filter(NOT_ENTERED)?), max_depth: usize::MAX, shortlist: None });
    let walked = walk.run(&start, &|visit, walked: &mut Walked<(PathBuf, Kind, Finding)>| {
        walked.found.extend(classifier.classify(session, visit).map(|it| (visit.entry.path(), visit.entry.kind(), it)));
    })?;
    let tracked = git::paths(&top, &["ls-files", "-z"]).unwrap_or_default();
    let relative = |path: &Path| with_slashes(path.strip_prefix(&top).unwrap_or(path)).to_string_lossy().into_owned();
    let mut by_kind: BTreeMap<String, Vec<Finding>> = BTreeMap::new();
    for (path, _, finding) in &walked.found {
        by_kind.entry(same_kind_in_folder(&relative(path))).or_default().push(*finding);
    }
    let are_all_secret =
        |pattern: &str| by_kind.get(pattern).is_none_or(|all| all.iter().all(|it| *it != Finding::Public));
    let is_kept_in_git =
        |finding| walked.found.iter().any(|(path, kind, it)| *it == finding && plain.is_readable(path, *kind));

    let always = KEY_FILES.into_iter().filter(|pattern| are_all_secret(pattern));
    let mut suggestions: Vec<_> =
        always.map(|it| Suggestion { kind: RuleKind::Forbidden, pattern: it.into(), example: None }).collect();
    let (mut tracked_secrets, mut secret_folders, mut seen) = (Vec::new(), Vec::<&Path>::new(), BTreeSet::new());
    for (path, kind, finding) in &walked.found {
        let (name, is_ignored) = (relative(path), !plain.is_readable(path, *kind));
        let is_in = |folders: &[&str]| name.split('/').rev().skip(1).any(|folder| folders.contains(&folder));
        if (is_ignored && is_in(&GENERATED)) || secret_folders.iter().any(|folder| path.starts_with(folder)) {
            continue;
        }
        let (exact, of_its_kind) = (anchored(&escape_glob(&name)), same_kind_in_folder(&name));
        let is_one_of_many =
            || KEY_FILES.contains(&&*of_its_kind) || by_kind.get(&of_its_kind).is_some_and(|all| all.len() >= MANY);
        let is_key = classifier.key_names.matches(b"", name.rsplit('/').next().unwrap_or_default().as_bytes(), *kind);
        let slash = if *kind == Kind::Directory { "/" } else { "" };
        let (rule, pattern) = match *finding {
            Finding::Secret if is_key && is_one_of_many() && are_all_secret(&of_its_kind) => {
                (RuleKind::Forbidden, of_its_kind)
            }
            Finding::Secret | Finding::SecretFolder => (RuleKind::Forbidden, exact + slash),
            Finding::OfSecretKind(pattern) => (RuleKind::Forbidden, pattern.into()),
            Finding::Rule(rule) if !is_ignored && !is_in(&NOT_OURS) => (rule, exact + slash),
            Finding::Dependencies(pattern) => (RuleKind::ReadOnRequest, pattern.into()),
            Finding::DependenciesIfIgnored(pattern) if seen.insert(pattern) && !is_kept_in_git(*finding) => {
                (RuleKind::ReadOnRequest, pattern.into())
            }
            Finding::Public | Finding::Rule(_) | Finding::DependenciesIfIgnored(_) => continue,
        };
        secret_folders.extend((*finding == Finding::SecretFolder).then_some(&**path));
        if rule == RuleKind::Forbidden && tracked.range(path.clone()..).next().is_some_and(|it| it.starts_with(path)) {
            tracked_secrets.push(name.clone());
        }
        let example = Some(if *kind == Kind::Directory { format!("{name}/example") } else { name });
        match suggestions.iter_mut().find(|known| known.pattern == pattern) {
            Some(known) => known.example = known.example.take().or(example),
            None => suggestions.push(Suggestion { kind: rule, pattern, example }),
        }
    }
    Ok(Findings { suggestions, tracked_secrets })
}

/// A slash inside anchors a pattern already. One in front would be a mistake in a checkout whose own path it spells.
fn anchored(pattern: &str) -> String {
    if pattern.contains('/') && !pattern.starts_with('~') { pattern.into() } else { format!("/{pattern}") }
}

/// `certs/*.pem` for `certs/a.pem`.
fn same_kind_in_folder(path: &str) -> String {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    anchored(&format!("{}*.{}", escape_glob(folder), escape_glob(name.rsplit('.').next().unwrap_or_default())))
}
