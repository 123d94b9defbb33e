use super::*;

fn found(text: impl AsRef<[u8]>) -> Vec<(String, usize)> {
    let patterns = parse(text.as_ref()).unwrap().patterns;
    patterns.into_iter().map(|pattern| (pattern.text, pattern.line)).collect()
}

#[test]
fn files_as_people_save_them_give_the_same_rules() {
    let clean = "---\nforbidden:\n  - \"a\"\n  - é\n---\n# Notes\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        clean.replace('\n', " \n").into_bytes(),
        clean.replace("\n# Notes\n", "").into_bytes(),
        utf16,
    ] {
        assert_eq!(found(&saved), [("a".into(), 3), ("é".into(), 4)], "{saved:?}");
    }
    assert_eq!(found("\n\n---\ntitle: x\nignore: dist\n---"), [("dist".into(), 5)]);
}

#[test]
fn each_pattern_knows_its_line() {
    let text = "---\nread_only: [a, ab]\nforbidden:\n  # a comment\n  - ab # a\n  - a\n  - \"x\\\\[\"\n  - d\n---\n";
    let lines: Vec<usize> = found(text).into_iter().map(|(_, line)| line).collect();
    assert_eq!(lines, [2, 2, 5, 6, 7, 8]);
}

#[test]
fn other_frontmatter_is_left_alone() {
    for text in [
        "# Title\n\n```yaml\n---\nforbidden: a\n---\n```\n",
        "---\nJust a horizontal rule.\n",
        "---\nglobs: *.ts\n---\n",
        "---\nlint:\n  ignore: [a]\n---\n",
        "",
    ] {
        assert_eq!(parse(text.as_bytes()), Ok(Frontmatter::default()), "{text:?}");
    }
}

#[test]
fn mistakes_name_their_line_and_the_fix() {
    for (body, line, advice) in [
        ("title: x\nreadonly: [a]", 3, "write `read_only`"),
        ("Forbidden: [a]", 2, "write `forbidden`"),
        ("forbiden: [a]", 2, "write `forbidden`"),
        ("ignore:\n  - a\n  - !b", 4, "double quotes"),
        ("ignore:\n  - *.log", 3, "double quotes"),
        ("ignore:\n\t- a", 3, "indent with spaces"),
        ("ignore: [1.10]", 2, "not a pattern"),
        ("ignore: |\n  a\n  b", 2, "make it a list"),
        ("forbidden:secrets", 2, "not a list of keys"),
        ("forbidden = [\"a\"]", 2, "not a list of keys"),
        ("forbidden: [“a”]", 2, "typographic"),
        ("inherit: no", 2, "`true` or `false`"),
    ] {
        let mistake = parse(format!("---\n{body}\n---\n").as_bytes()).unwrap_err();
        assert!(mistake.line == Some(line) && mistake.problem.contains(advice), "{body:?}: {mistake:?}");
    }
    assert!(parse(b"---\nforbidden: [a]\n").unwrap_err().problem.contains("not closed"));
    assert!(parse(b"---\nforbidden: [caf\xe9]\n---").unwrap_err().problem.contains("UTF-8"));
    assert!(parse(b"---\nignore: [a]\nignore: [b]\n---").unwrap_err().problem.contains("duplicate"));
    let deep = format!("---\nignore: {}\n---", "[".repeat(500_000));
    assert!(parse(deep.as_bytes()).unwrap_err().problem.contains("limit"));
}
