//! Frontmatter and patterns. The fields are a rule file, a pattern and a path.

#![no_main]

use std::sync::Arc;

use palisade::policy::{FileKind, Filter, FolderFiles, Ignored, Origin, RuleFile, RuleKind, Scope, frontmatter};
use palisade::sandbox::Kind;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [file, pattern, path] = palisade_fuzz::fields(input);
    check_file(file);
    let names: Vec<&[u8]> = path.split(|byte| *byte == b'/').take(6).collect();
    let is_name = |name: &&[u8]| !matches!(*name, b"" | b"." | b"..") && !name.contains(&0);
    if let Ok(pattern) = str::from_utf8(pattern)
        && names.iter().all(is_name)
        && !pattern.starts_with('!')
        && !pattern.contains(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'))
    {
        check_pattern(pattern, &names);
    }
});

fn compile(kind: FileKind, text: &[u8]) -> RuleFile {
    let (path, folder) = ("/app/rules".as_ref(), "/app".as_ref());
    RuleFile::compile(
        Origin { kind, label: "rules", path, folder, ignores_case: false, ignored: Ignored::Refused },
        Ok(text),
    )
}

fn check_file(file: &[u8]) {
    let parsed = frontmatter::parse(file);
    assert!(parsed.is_ok() || compile(FileKind::Agents, file).mistake.is_some(), "a mistake must fail closed");
    assert!(compile(FileKind::Gitignore, file).mistake.is_none(), "git forgives every line");
    assert!(frontmatter::parse_personal(file).is_ok() || compile(FileKind::User, file).mistake.is_some());
    if let Ok(text) = str::from_utf8(file)
        && !text.contains('\r')
    {
        let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(frontmatter::parse(from_windows.as_bytes()), parsed);
    }
}

/// `None` if the pattern is refused.
fn covers(key: RuleKind, pattern: &str, names: &[&[u8]]) -> Option<bool> {
    let file = compile(FileKind::Agents, format!("---\n{}: [{}]\n---\n", key.name(), Value::from(pattern)).as_bytes());
    let mut scope = Scope::outermost(&Arc::new(Some(file).filter(|file| file.mistake.is_none())?));
    let (name, dirs) = names.split_last()?;
    for dir in dirs {
        scope = scope.enter(dir, &scope.facts_of(dir, Kind::Directory), &FolderFiles::default());
    }
    Some(scope.facts_of(name, Kind::File).is(key))
}

fn check_pattern(pattern: &str, names: &[&[u8]]) {
    let Some(is_ignored) = covers(RuleKind::Ignore, pattern, names) else { return };
    let (name, dirs) = names.split_last().unwrap();
    let filter = Filter::new(&[pattern]).expect("rules and tool calls have one syntax");
    assert_eq!(filter.covers(&dirs.join(&b'/'), name, Kind::File), is_ignored, "a rule and a filter disagree");
    let shouted: Vec<Vec<u8>> = names.iter().map(|name| name.to_ascii_uppercase()).collect();
    let shouted: Vec<&[u8]> = shouted.iter().map(Vec::as_slice).collect();
    let is_forbidden = covers(RuleKind::Forbidden, pattern, names);
    assert_eq!(covers(RuleKind::Forbidden, pattern, &shouted), is_forbidden, "letter case lifts a rule");
    if is_ignored && pattern.is_ascii() && names.concat().is_ascii() && !pattern.contains('[') {
        assert_ne!(is_forbidden, Some(false), "`forbidden` covers less than `ignore`");
    }
}
