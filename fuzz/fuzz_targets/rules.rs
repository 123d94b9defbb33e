//! Frontmatter and patterns. The fields are a rule file, a pattern and a path.

#![no_main]

use std::sync::Arc;

use palisade::policy::{Filter, Ignored, Key, RuleFile, RuleFiles, Scope, Source, frontmatter};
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

fn compile(source: Source, text: &[u8]) -> RuleFile {
    RuleFile::compile(source, "rules", text, Ignored::Refused)
}

fn check_file(file: &[u8]) {
    let parsed = frontmatter::parse(file);
    assert!(parsed.is_ok() || compile(Source::Agents, file).broken.is_some(), "a mistake must fail closed");
    assert!(compile(Source::Gitignore, file).broken.is_none(), "git forgives every line");
    // The guard on rule changes looks only at the start of a file.
    assert!(parsed == Ok(None) || frontmatter::may_start(&file[..file.len().min(512)]), "the guard misses these rules");
    if let Ok(text) = str::from_utf8(file)
        && !text.contains('\r')
    {
        let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(frontmatter::parse(from_windows.as_bytes()), parsed);
    }
}

/// `None` if the pattern is refused.
fn covers(key: Key, pattern: &str, names: &[&[u8]]) -> Option<bool> {
    let file = compile(Source::Agents, format!("---\n{}: [{}]\n---\n", key.name(), Value::from(pattern)).as_bytes());
    let mut scope = Scope::outermost(&Arc::new(Some(file).filter(|file| file.broken.is_none())?));
    let (name, dirs) = names.split_last()?;
    for dir in dirs {
        scope = scope.enter(dir, &scope.judge(dir, Kind::Directory), &RuleFiles::default());
    }
    Some(scope.judge(name, Kind::File).has(key))
}

fn check_pattern(pattern: &str, names: &[&[u8]]) {
    let Some(is_ignored) = covers(Key::Ignore, pattern, names) else { return };
    let (name, dirs) = names.split_last().unwrap();
    let filter = Filter::new(&[pattern]).expect("rules and tool calls have one syntax");
    assert_eq!(filter.covers(&dirs.join(&b'/'), name, Kind::File), is_ignored, "a rule and a filter disagree");
    let shouted: Vec<Vec<u8>> = names.iter().map(|name| name.to_ascii_uppercase()).collect();
    let shouted: Vec<&[u8]> = shouted.iter().map(Vec::as_slice).collect();
    let is_forbidden = covers(Key::Forbidden, pattern, names);
    assert_eq!(covers(Key::Forbidden, pattern, &shouted), is_forbidden, "letter case lifts a rule");
    if is_ignored && pattern.is_ascii() && names.concat().is_ascii() && !pattern.contains('[') {
        assert_ne!(is_forbidden, Some(false), "`forbidden` covers less than `ignore`");
    }
}
