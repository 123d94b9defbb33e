//! Tells when a change has broken a JSON, YAML, TOML or XML file.
//!
//! Only syntax is checked. No alias is expanded, and the size of what is parsed is bounded, so a check is always quick.

use std::path::Path;

use serde::de::IgnoredAny;

use crate::printable::excerpt;
use crate::text::Text;
use crate::xml;

/// A sentence that says where `after` fails to parse, if `before` parsed. The format goes by the extension of `path`.
pub fn breakage(path: &Path, before: &Text, after: &Text) -> Option<String> {
    let language = Language::of(path)?;
    if before.view().len().max(after.view().len()) > language.max_bytes {
        return None;
    }
    let Err(SyntaxError { line, column, problem }) = (language.check)(after) else { return None };
    (language.check)(before).ok()?;
    let problem = excerpt(problem.get(..problem.floor_char_boundary(100)).unwrap_or_default());
    Some(format!(
        "With this change the file is no longer valid {}. Line {line}, column {column}: {problem}.",
        language.name
    ))
}

struct Language {
    name: &'static str,
    max_bytes: usize,
    check: fn(&Text) -> Result<(), SyntaxError>,
}

/// Lines and columns count from 1.
struct SyntaxError {
    line: usize,
    column: usize,
    problem: String,
}

impl Language {
    fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" | "ipynb" => Self { name: "JSON", max_bytes: 16 << 20, check: check_json },
            "yaml" | "yml" => Self { name: "YAML", max_bytes: 1 << 20, check: check_yaml },
            "toml" => Self { name: "TOML", max_bytes: 1 << 20, check: check_toml },
            "xml" | "xsd" | "xsl" | "xslt" | "svg" | "xaml" | "plist" | "resx" | "csproj" | "props" | "targets" => {
                Self { name: "XML", max_bytes: 4 << 20, check: check_xml }
            }
            _ => return None,
        })
    }
}

fn check_json(text: &Text) -> Result<(), SyntaxError> {
    serde_json::from_slice::<IgnoredAny>(text.view()).map(drop).map_err(|error| {
        let message = error.to_string();
        let problem = message.split(" at line ").next().unwrap_or_default().to_owned();
        SyntaxError { line: error.line(), column: error.column().max(1), problem }
    })
}

/// This parser reports an alias as one event, and stops at 255 levels of brackets.
fn check_yaml(text: &Text) -> Result<(), SyntaxError> {
    let source = String::from_utf8_lossy(text.view());
    saphyr_parser::Parser::new_from_str(&source).try_for_each(|event| event.map(drop)).map_err(|error| SyntaxError {
        line: error.marker().line(),
        column: error.marker().col() + 1,
        problem: error.info().to_owned(),
    })
}

/// The tables are built, since a repeated key is an error in TOML. It has no aliases, so they stay in proportion.
fn check_toml(text: &Text) -> Result<(), SyntaxError> {
    let source = String::from_utf8_lossy(text.view());
    toml::de::DeTable::parse(&source).map(drop).map_err(|error| {
        let before = error.span().and_then(|span| source.get(..span.start)).unwrap_or_default();
        let column = 1 + before.chars().rev().take_while(|&character| character != '\n').count();
        SyntaxError { line: 1 + before.matches('\n').count(), column, problem: error.message().to_owned() }
    })
}

/// XML declares its own encoding, so the bytes are parsed and not the view. Reaching a limit is no syntax error.
fn check_xml(text: &Text) -> Result<(), SyntaxError> {
    // Our reader lets this pass, but hardly any other does.
    if !text.view().starts_with(b"<") && text.view().trim_ascii_start().starts_with(b"<?xml ") {
        return Err(SyntaxError { line: 1, column: 1, problem: "nothing may come before the XML declaration".into() });
    }
    let job = xml::Job { size: text.bytes().len() as u64, max_bytes: None, budget: 1000, keep_going: &|| true };
    let options = xml::StructureOptions { depth: 0, attributes: xml::Attributes::Omit };
    match xml::structure(text.bytes(), &options, &job) {
        Err(xml::XmlError::Malformed { position, problem }) => {
            Err(SyntaxError { line: position.line as usize, column: position.column as usize, problem })
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note(name: &str, before: &str, after: &str) -> Option<String> {
        breakage(Path::new(name), &Text::new(before.into()), &Text::new(after.into()))
    }

    #[test]
    fn only_a_change_from_valid_to_broken_is_reported() {
        for (name, valid, broken, expected) in [
            ("a.json", "{\n\"a\": 1}", "{\n\"a\": 1,}", "JSON. Line 2, column 8"),
            ("a.IPYNB", "\u{feff}[]", "[", "JSON. Line 1"),
            ("a.yml", "a: 1\n---\nb: !Ref c\n", "a: 1\n b: 2\n", "YAML. Line 2"),
            ("a.xml", "<?xml version='1.0'?><a/>", "\n<?xml version='1.0'?><a/>", "XML. Line 1"),
            ("a.toml", "a = 1\n", "a = 1\na = 2\n", "TOML. Line 2, column 1"),
            ("a.xml", "<a>\n</a>", "<a>\n</b>", "XML. Line 2"),
        ] {
            let reported = note(name, valid, broken).unwrap();
            assert!(reported.contains(expected), "{reported}");
            let others = [note(name, valid, valid), note(name, broken, broken), note("a.txt", valid, broken)];
            assert_eq!(others, [None, None, None], "{name}");
        }
    }

    #[test]
    fn aliases_are_not_expanded_and_depth_and_size_are_bounded() {
        let doubling: String = (1..100).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
        let doubling = format!("k0: &a0 x\n{doubling}");
        assert!(note("a.yaml", &doubling, &format!("{doubling}]")).is_some());
        let deep = "[".repeat(500_000);
        for (name, valid, start) in [("a.yaml", "a", ""), ("a.json", "1", ""), ("a.toml", "", "a = ")] {
            assert!(note(name, valid, &format!("{start}{deep}")).is_some(), "{name}");
        }
        assert_eq!(note("a.yaml", "a", &deep.repeat(3)), None);
    }
}
