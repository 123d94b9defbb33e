//! What common programs do to their arguments. Any argument of any other program may be a file that it reads.

use std::path::{Path, PathBuf};

use super::shell::Shell;
use super::words::{Word, top_of_repository};
use super::{How, Use, patch};

/// They run the rest of their arguments as a command.
const WRAPPERS: [&str; 10] = ["doas", "env", "exec", "nice", "nohup", "setsid", "stdbuf", "sudo", "timeout", "xargs"];
/// To these, a bare word is a path, and no subcommand or name.
const TAKE_PATHS: [&str; 16] = [
    "cat",
    "cd",
    "diff",
    "dir",
    "du",
    "find",
    "get-childitem",
    "grep",
    "ls",
    "pushd",
    "rg",
    "rsync",
    "scp",
    "tar",
    "tree",
    "zip",
];
/// What follows one of these is text, or a path to stay away from.
const NOT_READ: [&str; 10] = [
    "--exclude",
    "--exclude-dir",
    "--ignore",
    "--ignore-dir",
    "--ignore-glob",
    "--message",
    "--title",
    "-ipath",
    "-path",
    "-wholename",
];

fn is_interpreter(program: &str) -> bool {
    matches!(
        program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'),
        "python" | "node" | "tsx" | "perl" | "ruby" | "php"
    )
}

/// The arguments of a program, taken apart.
#[derive(Default)]
struct Arguments<'w> {
    operands: Vec<&'w Word>,
    /// Each with the value that follows it, if it takes one.
    options: Vec<(&'w str, Option<Word>)>,
}

impl<'w> Arguments<'w> {
    /// The options in `with_value` take the next word.
    fn of(words: &'w [Word], with_value: &[&str]) -> Self {
        let (mut found, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            match word.text.split_once('=') {
                _ if word.text == "--" => found.operands.extend(words.by_ref()),
                _ if !word.text.starts_with('-') || word.text == "-" => found.operands.push(word),
                Some((option, value)) => found.options.push((option, Some(Word::known(value)))),
                None if with_value.contains(&&*word.text) || NOT_READ.contains(&&*word.text) => {
                    found.options.push((&word.text, words.next().cloned()))
                }
                None => found.options.push((&word.text, None)),
            }
        }
        found
    }

    fn value_of(&self, names: &[&str]) -> Option<&Word> {
        self.options.iter().find(|(option, _)| names.contains(option))?.1.as_ref()
    }

    /// Whether a short option is given, alone or in a group such as `-pi`.
    fn has_letter(&self, letter: char) -> bool {
        let letters = |option: &'w str| {
            option.chars().skip(1).take_while(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || *c == 'E')
        };
        self.options.iter().any(|(option, _)| letters(option).any(|found| found == letter))
    }

    fn has(&self, name: &str) -> bool {
        self.options.iter().any(|(option, _)| *option == name)
    }
}

impl Shell {
    /// `input` is the text of its here-documents.
    pub(super) fn program(&mut self, words: &[Word], input: &str) {
        let Some((program, rest)) = words.split_first() else { return };
        if program.text.contains('/') {
            self.add_possible_read(program, false);
        }
        let name = program.text.rsplit(['/', '\\']).next().unwrap_or_default().to_ascii_lowercase();
        let with_values = |with_value: &[&str]| Arguments::of(rest, with_value);
        match name.trim_end_matches(".exe") {
            "builtin" | "command" => self.wrapped(rest, input),
            name if WRAPPERS.contains(&name) => self.in_subshell(|shell| shell.wrapped(rest, input)),
            "sh" | "bash" | "dash" | "ksh" | "zsh" => {
                // As in `-euo pipefail`.
                let names_option = |word: &&str| !word.starts_with("--") && word.ends_with(['o', 'O']);
                let with_value: Vec<&str> = rest.iter().map(|word| &*word.text).filter(names_option).collect();
                self.in_subshell(|shell| shell.script(&with_values(&with_value), input))
            }
            "eval" => self.run(&rest.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" ")),
            "cd" | "pushd" | "set-location" => self.change_directory(with_values(&[]).operands.first().copied()),
            "popd" => self.change_directory(Some(&Word::known("-"))),
            // They tell no more than that a path exists, or mean the paths of another machine.
            "test" | "[" => {}
            "docker" | "podman" | "kubectl" if rest.first().is_some_and(|word| word.text == "exec") => {}
            "palisade" if rest.iter().any(|word| word.text == "--allow-rule-edits") => {
                self.add(&Word::known("."), How::ChangeRules)
            }
            "echo" | "printf" if !self.is_output_used => {}
            "apply_patch" | "applypatch" => {
                self.uses.extend(patch::uses(rest.first().map_or(input, |it| &it.text), &self.state.directory))
            }
            "rm" | "rmdir" | "unlink" | "shred" | "del" | "erase" | "rd" | "ri" | "remove-item" => {
                self.add_each(&with_values(&[]), How::Delete)
            }
            "mv" | "mi" | "move" | "move-item" => self.transfer(&with_values(&["-t"]), How::MoveTo),
            "rsync" => self.transfer(&with_values(&["-e"]), How::CopyTo),
            "cp" | "install" | "copy" | "cpi" | "copy-item" => {
                self.transfer(&with_values(&["-t", "-m", "-o", "-g"]), How::CopyTo)
            }
            "tee" | "truncate" | "sponge" => self.add_each(&with_values(&["-s"]), How::Write(None)),
            "set-content" | "add-content" | "clear-content" | "out-file" => with_values(&["-Value", "-Encoding"])
                .operands
                .iter()
                .take(1)
                .for_each(|it| self.add(it, How::Write(None))),
            "touch" => self.add_each(&with_values(&["-d", "-r", "-t"]), How::Touch),
            "mkdir" => self.add_each(&with_values(&["-m"]), How::MakeDirectory),
            "chmod" | "chown" | "chgrp" => self.add_existing(&with_values(&[]).operands, How::Touch),
            "git" => self.git(rest),
            name => self.in_subshell(|shell| shell.other_program(name, rest, input)),
        }
    }

    /// A program that may read any argument, and that writes only where this says.
    fn other_program(&mut self, name: &str, words: &[Word], input: &str) {
        let is_grep = matches!(name, "grep" | "egrep" | "fgrep" | "rg" | "ag");
        // As after `uv run` or `npx`.
        if let Some(start) = words.iter().position(|word| is_interpreter(&word.text)).filter(|_| !is_grep) {
            self.program(&words[start..], input);
        }
        let is_interpreter = is_interpreter(name);
        let with_value: &[&str] = match name {
            _ if is_grep => &["-e", "--regexp", "-f", "-A", "-B", "-C", "-m", "-g", "--glob", "-t", "--type"],
            _ if is_interpreter => &["-c", "-e", "-m", "--eval"],
            "tar" | "make" => &["-C"],
            "curl" | "sort" => &["-o", "--output"],
            "wget" => &["-O"],
            _ => &[],
        };
        let arguments = Arguments::of(words, with_value);
        if with_value == ["-C"] {
            arguments.value_of(with_value).inspect(|directory| self.change_directory(Some(directory)));
        }
        let has_pattern_first = (is_grep || matches!(name, "jq" | "yq"))
            && !["-e", "--regexp", "-f", "--files"].iter().any(|it| arguments.has(it));
        let operands = arguments.operands.get(usize::from(has_pattern_first)..).unwrap_or_default();
        operands.iter().for_each(|word| self.add_possible_read(word, TAKE_PATHS.contains(&name)));
        for (option, value) in arguments.options.iter().filter(|(option, _)| !NOT_READ.contains(option)) {
            match (value, *option) {
                (Some(_), "-e" | "--regexp") if is_grep => {}
                (Some(code), "-c" | "-e" | "--eval") if is_interpreter => self.add_quoted_strings(&code.text),
                (Some(file), "-o" | "--output" | "-O") if with_value.contains(option) && file.text != "-" => {
                    self.add(file, How::Write(None))
                }
                (value, _) => value.iter().for_each(|value| self.add_possible_read(value, false)),
            }
        }
        match (name, operands) {
            ("sed" | "perl", _) if arguments.has_letter('i') || arguments.has("--in-place") => {
                self.add_existing(operands, How::Write(None))
            }
            ("yq" | "awk" | "gawk" | "clang-format", _) if arguments.has("-i") => {
                self.add_existing(operands, How::Write(None))
            }
            ("patch", [file, ..]) => self.add_existing(&[file], How::Write(None)),
            ("find", _)
                if arguments.options.iter().all(|(option, _)| *option == "-delete") && arguments.has("-delete") =>
            {
                self.add_each(&arguments, How::Delete)
            }
            ("dd", _) => {
                let outputs = operands.iter().filter_map(|word| word.text.strip_prefix("of="));
                outputs
                    .filter(|path| !path.starts_with('$'))
                    .for_each(|path| self.add(&Word::known(path), How::Write(None)))
            }
            ("ln", [_, link]) if !self.path_of(link).is_some_and(|path| path.is_dir()) => {
                self.add(link, How::Write(None))
            }
            _ if is_interpreter => {
                operands.iter().map(|word| &*word.text).chain([input]).for_each(|code| self.add_quoted_strings(code))
            }
            _ => {}
        }
    }

    fn wrapped(&mut self, words: &[Word], input: &str) {
        let mut rest = words;
        while let [first, later @ ..] = rest
            && (first.text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || first.text.contains('='))
        {
            self.add_possible_read(first, false);
            if first.text == "-C" {
                self.change_directory(later.first());
            }
            let takes_value = matches!(&*first.text, "-u" | "-g" | "-I" | "-s" | "-C");
            rest = later.get(usize::from(takes_value)..).unwrap_or_default();
        }
        // In `xargs -a FILE`, what looks like the program is read.
        rest.first().inspect(|first| self.add_possible_read(first, false));
        self.program(rest, input);
    }

    fn script(&mut self, arguments: &Arguments<'_>, input: &str) {
        match arguments.operands.first() {
            Some(command) if arguments.has_letter('c') => self.run(&command.text),
            Some(_) => {}
            None => self.run(input),
        }
        arguments.operands.iter().for_each(|word| self.add_possible_read(word, false));
    }

    fn git(&mut self, words: &[Word]) {
        let first = Arguments::of(words, &["-C", "-c"]).operands.first().copied();
        let (global, rest) = words.split_at(first.and_then(|word| words.element_offset(word)).unwrap_or(words.len()));
        let Some((subcommand, rest)) = rest.split_first() else { return };
        let with_value: &[&str] = match &*subcommand.text {
            "checkout" | "worktree" => &["-b", "-B"],
            "commit" | "merge" | "notes" | "stash" => &["-m", "-am", "-qm"],
            "grep" => &["-A", "-B", "-C", "-m"],
            _ => &[],
        };
        let (subcommand, arguments) = (&*subcommand.text, Arguments::of(rest, with_value));
        self.in_subshell(|shell| {
            Arguments::of(global, &["-C", "-c"]).value_of(&["-C"]).inspect(|to| shell.change_directory(Some(to)));
            match subcommand {
                "check-ignore" | "branch" | "switch" | "tag" => {}
                "rm" if arguments.has("--cached") => {}
                "rm" => shell.add_each(&arguments, How::Delete),
                "mv" => shell.transfer(&arguments, How::MoveTo),
                "checkout" | "restore"
                    if !arguments.has("--staged") || arguments.has("--worktree") || arguments.has("-W") =>
                {
                    shell.add_existing(&arguments.operands, How::Write(None))
                }
                "grep" => arguments.operands.iter().skip(1).for_each(|word| shell.add_possible_read(word, true)),
                _ => {
                    let takes_paths = matches!(subcommand, "add" | "blame" | "diff" | "log" | "show");
                    arguments.operands.iter().for_each(|word| shell.add_possible_read(word, takes_paths));
                    // The path in `HEAD:a` starts at the top.
                    shell.state.directory =
                        top_of_repository(&shell.state.directory).unwrap_or(shell.state.directory.clone());
                    arguments
                        .operands
                        .iter()
                        .filter(|word| word.text.contains(':'))
                        .for_each(|word| shell.add_possible_read(word, true));
                }
            }
        });
    }

    fn change_directory(&mut self, to: Option<&Word>) {
        to.inspect(|word| self.add_possible_read(word, true));
        let left = (!self.state.is_lost).then(|| self.state.directory.clone());
        let previous = std::mem::replace(&mut self.state.previous_directory, left);
        match to.and_then(|word| if word.text == "-" { previous } else { self.path_of(word) }) {
            Some(path) => (self.state.directory, self.state.is_lost) = (path, false),
            None => self.state.is_lost = true,
        }
    }

    fn transfer(&mut self, arguments: &Arguments<'_>, how: fn(PathBuf) -> How) {
        let (to, sources) = match (arguments.value_of(&["-t", "--target-directory"]), arguments.operands.split_last()) {
            (Some(to), _) => (to, &arguments.operands[..]),
            (None, Some((to, sources))) => (*to, sources),
            (None, None) => return,
        };
        // As for `rsync a host:b`.
        let to = &Word {
            is_unknown: to.is_unknown || (to.text.contains(':') && !Path::new(&to.text).has_root()),
            ..to.clone()
        };
        let is_into =
            |path: &Path| sources.len() > 1 || to.text.ends_with('/') || path.is_dir() && !arguments.has("-T");
        for source in sources {
            self.add_possible_read(source, true);
            let last_name = Path::new(&source.text).file_name().filter(|_| !source.is_unknown).unwrap_or("*".as_ref());
            let destination = self.path_of(to).map(|path| if is_into(&path) { path.join(last_name) } else { path });
            match (self.path_of(source), destination) {
                (Some(path), Some(to)) => self.uses.push(Use { path, how: how(to) }),
                (None, Some(path)) => self.uses.push(Use { path, how: How::Write(None) }),
                // To the source, an unknown place is as good as one outside.
                (Some(path), None) => self.uses.push(Use { path, how: how("/".into()) }),
                (None, None) => {}
            }
        }
    }

    fn add_each(&mut self, arguments: &Arguments<'_>, how: How) {
        arguments.operands.iter().for_each(|word| self.add(word, how.clone()));
    }
}
