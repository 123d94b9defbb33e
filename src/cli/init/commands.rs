//! Puts new arguments into a command that starts Palisade, and keeps what the user has written around them.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// Found on each developer's `PATH`, so that the configuration can be committed.
pub(super) const COMMAND: &str = "palisade";
/// The binary, or the package that `npx` and `uvx` start.
const NAME: &str = r"palisade(?:-mcp)?(?:\.exe|\.cmd|(?:@|==)[\w.^~-]+)?";

/// The words that start the server. `old` has the program first.
pub(super) fn server(old: &[&str], arguments: &[String]) -> Result<Vec<String>, &'static str> {
    static PALISADE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&format!(r"(?:^|[/\\]){NAME}$")).ok());
    let is_launcher = |program: &str| Path::new(program).file_stem().is_some_and(|name| name == "npx" || name == "uvx");
    let may_take_value = |word: &str| {
        word.starts_with('-') && !word.contains('=') && !["-y", "--yes", "-q", "--quiet", "--"].contains(&word)
    };
    let is_palisade = |(place, word): (usize, &&str)| {
        let is_program =
            place == 0 || is_launcher(old[0]) && word.starts_with("palisade-mcp") && !may_take_value(old[place - 1]);
        is_program && PALISADE.as_ref().is_some_and(|it| it.is_match(word))
    };
    let place = old.iter().enumerate().position(is_palisade).ok_or(
        "its server `palisade` is started by another program. Change its options there, or remove it and run this again",
    )?;
    Ok(old[..=place].iter().map(|word| word.to_string()).chain(arguments.iter().cloned()).collect())
}

/// The shell command of a hook. `None` if `old` does not run Palisade's.
pub(super) fn hook(old: &str, arguments: &[String]) -> Result<Option<String>, &'static str> {
    static PATTERNS: LazyLock<Option<(Regex, Regex)>> = LazyLock::new(|| {
        let start = format!(r#"(?:^|:-|[\s/\\'"(;&|]){NAME}['")}}]*[ \t]+hook\b"#);
        let word = r#"(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$\([^)]*\)|[^\s;&|<>()'"\\])+"#;
        let end = r"[ \t]+(?:\d[<>]|#)|[ \t]*(?:[;&|<>)\n]|$)";
        Regex::new(&start).ok().zip(Regex::new(&format!(r"^((?:[ \t]+{word})*?)(?:{end})")).ok())
    });
    let Some((start, old_arguments)) = &*PATTERNS else { return Ok(None) };
    let Some((before, rest)) = start.find(old).map(|found| old.split_at(found.end())) else { return Ok(None) };
    let is_outside_quotes = shlex::split(before).is_some();
    let length = old_arguments.captures(rest).filter(|_| is_outside_quotes).map(|found| found[1].len()).ok_or(
        "it runs `palisade hook` inside quotes. Change its options there, or remove that hook and run this again",
    )?;
    let quoted = arguments.iter().map(|it| shlex::try_quote(it).ok().map(|quoted| format!(" {quoted}")));
    let new_arguments: String = quoted.collect::<Option<_>>().ok_or("an option holds a NUL character")?;
    Ok(Some([before, &new_arguments, &rest[length..]].concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_arguments_of_a_hook_are_replaced() {
        for (before, arguments, after) in [
            ("palisade hook", "", ""),
            ("./guard.sh && palisade hook", " --old", ""),
            ("\"/opt/my tools/palisade.exe\" hook", " --policy './a; b' --dir $(pwd)", " 2>>log"),
            ("npx palisade-mcp@1.2.3 hook", " --old \"a \\\" b\"", " || notify # why"),
            ("$(which palisade) hook", " --old", ""),
            ("\"${PALISADE:-palisade}\" hook", " --old", ""),
        ] {
            let new = hook(&[before, arguments, after].concat(), &["--new".into()]);
            assert_eq!(new, Ok(Some(format!("{before} --new{after}"))));
        }
        assert_eq!(hook("not-palisade hook", &[]), Ok(None));
        assert_eq!(hook("palisade hooks", &[]), Ok(None));
        assert!(hook("sh -c 'palisade hook --old' || echo 'failed'", &[]).is_err());
    }

    #[test]
    fn a_server_keeps_its_program_and_one_that_is_not_understood_is_refused() {
        let new = |old: &str| server(&Vec::from_iter(old.split(' ')), &["--new".into()]).map(|words| words.join(" "));
        for start in ["/opt/bin/palisade", r"C:\bin\palisade.exe", "npx -y palisade-mcp@1.2.3", "uvx palisade-mcp"] {
            assert_eq!(new(&format!("{start} --old /src/palisade")), Ok(format!("{start} --new")));
        }
        for old in [
            "docker run --name palisade-mcp palisade /project",
            "npx -p palisade-mcp palisade .",
            "./start.sh /src/palisade",
            "uvx --from palisade-mcp palisade",
            "uvx --with palisade-mcp palisade",
        ] {
            assert!(new(old).is_err(), "{old}");
        }
    }
}
