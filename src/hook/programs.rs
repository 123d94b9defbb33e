//! What common programs do to their arguments. Any argument of any other program may be a file that it reads.

use std::path::{Path, PathBuf};

use super::arguments::Arguments;
use super::shell::Shell;
use super::words::{Word, temporary_directory, top_of_repository};
use super::{How, Use, patch};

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
// The options of these programs that take a value.
const GREP_VALUES: &str = "-e --regexp -f --file -A --after-context -B --before-context -C --context -m --max-count \
    --include --exclude-from -d --max-depth";
const RIPGREP_VALUES: &str = "-e --regexp -f --file -A --after-context -B --before-context -C --context -m --max-count \
    -g --glob --iglob -t --type -T --type-not -M --max-columns -j --threads -d --max-depth --max-filesize --sort \
    --replace --ignore-file --encoding --color";
const RSYNC_VALUES: &str = "-e --rsh -f --filter --include --include-from --exclude-from --files-from --chmod --chown \
    --link-dest --log-file --bwlimit --timeout";

/// For a program that runs the rest of its arguments as a command: its own options that take a value.
fn values_of_wrapper(program: &str) -> Option<&'static str> {
    Some(match program {
        "sudo" | "doas" => "-u --user -g --group -p --prompt -D --chdir",
        "env" => "-u --unset -C --chdir",
        "exec" => "-a",
        "ionice" => "-c --class",
        "nice" | "nohup" | "setsid" => "",
        "stdbuf" => "-i -o -e",
        "time" => "-f --format -o --output",
        "timeout" => "-s --signal",
        "xargs" => "-a --arg-file -d --delimiter -E -I -J",
        _ => return None,
    })
}

fn is_interpreter(program: &str) -> bool {
    matches!(
        program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'),
        "python" | "node" | "tsx" | "perl" | "ruby" | "php"
    )
}

/// The arguments of `find`, without each `! -name a` and `-name a -prune`.
fn without_excluded_names(words: &[Word]) -> Vec<Word> {
    let has = |place: Option<usize>, texts: &[&str]| {
        place.and_then(|place| words.get(place)).is_some_and(|word| texts.contains(&&*word.text))
    };
    let is_excluded = |place: usize| {
        has(place.checked_sub(1), &["-name", "-iname"])
            && (has(place.checked_sub(2), &["!", "-not"]) || has(Some(place + 1), &["-prune"]))
    };
    words.iter().enumerate().filter(|(place, _)| !is_excluded(*place)).map(|(_, word)| word.clone()).collect()
}

impl Shell {
    /// `input` is the text of its here-documents.
    pub(super) fn program(&mut self, words: &[Word], input: &str) {
        let Some((program, rest)) = words.split_first() else { return };
        if program.text.contains('/') {
            self.add_possible_read(program, false);
        }
        let name = program.text.rsplit(['/', '\\']).next().unwrap_or_default().to_ascii_lowercase();
        let with_values = |with_value: &'static str| Arguments::of(rest, with_value);
        match name.trim_end_matches(".exe") {
            "builtin" | "command" => self.wrapped(rest, "", input),
            name if let Some(with_value) = values_of_wrapper(name) => {
                self.in_subshell(|shell| shell.wrapped(rest, with_value, input))
            }
            "sh" | "bash" | "dash" | "ksh" | "zsh" => {
                self.in_subshell(|shell| shell.script(&with_values("-o -O"), input))
            }
            "eval" => self.run(&rest.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" ")),
            "trap" => self.in_subshell(|shell| with_values("").operands.first().map_or((), |it| shell.run(&it.text))),
            "cd" | "set-location" => self.change_directory(with_values("").operands.first().copied()),
            "pushd" | "push-location" => {
                self.state.pushed_directories.push((self.state.directory.clone(), self.state.is_lost));
                self.change_directory(with_values("").operands.first().copied())
            }
            "popd" | "pop-location" => {
                let pushed = self.state.pushed_directories.pop();
                self.enter(pushed)
            }
            "set" => self.state.exits_on_failure |= with_values("-o").has_letter('e'),
            "read" | "unset" => rest.iter().for_each(|name| _ = self.state.variables_mut().remove(&name.text)),
            "mktemp" if with_values("").has_letter('d') => {
                self.uses.push(Use { path: temporary_directory(), how: How::MakeDirectory })
            }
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
                self.add_each(&with_values(""), How::Delete)
            }
            "mv" | "mi" | "move" | "move-item" => self.transfer(&with_values("-t --target-directory"), How::MoveTo),
            "rsync" => {
                // To rsync, `a/` means what `a/.` means to cp.
                let as_for_cp =
                    |it: &Word| Word { text: it.text.clone() + if it.text.ends_with('/') { "." } else { "" }, ..*it };
                self.transfer(&Arguments::of(&Vec::from_iter(rest.iter().map(as_for_cp)), RSYNC_VALUES), How::CopyTo)
            }
            "cp" | "install" | "copy" | "cpi" | "copy-item" => {
                self.transfer(&with_values("-t --target-directory -m -o -g"), How::CopyTo)
            }
            "tee" | "truncate" | "sponge" => self.add_each(&with_values("-s"), How::Write(None)),
            "set-content" | "add-content" | "clear-content" | "out-file" => {
                with_values("-Value -Encoding").operands.iter().take(1).for_each(|it| self.add(it, How::Write(None)))
            }
            "touch" => self.add_each(&with_values("-d -r -t"), How::Touch),
            "mkdir" => self.add_each(&with_values("-m"), How::MakeDirectory),
            "chmod" | "chown" | "chgrp" => self.add_existing(&with_values("").operands, How::Touch),
            "git" => self.git(rest),
            "find" => self.other_program("find", &without_excluded_names(rest), input),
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
        let with_value = match name {
            "rg" => RIPGREP_VALUES,
            _ if is_grep => GREP_VALUES,
            _ if is_interpreter => "-c -e -m --eval",
            "tar" | "make" => "-C --directory",
            "curl" => "-o --output -H -X -d",
            "sort" => "-o --output",
            "tree" => "-I",
            "wget" => "-O --output-document",
            "zip" => "-x",
            _ => "",
        };
        let arguments = Arguments::of(words, with_value);
        if matches!(name, "tar" | "make") {
            arguments.value_of(&["-C", "--directory"]).inspect(|directory| self.change_directory(Some(directory)));
        }
        let has_pattern_first = matches!(name, "jq" | "yq") && !arguments.has(&["-f"])
            || is_grep && !arguments.has(&["-e", "--regexp", "-f", "--file", "--files"]);
        let operands = arguments.operands.get(usize::from(has_pattern_first)..).unwrap_or_default();
        operands.iter().for_each(|word| self.add_possible_read(word, TAKE_PATHS.contains(&name)));
        for (option, value) in arguments.values() {
            match (name, option) {
                (_, "-e" | "--regexp") if is_grep => {}
                ("tree", "-I") | ("zip", "-x") => {}
                (_, "-c" | "-e" | "--eval") if is_interpreter => self.add_quoted_strings(&value.text),
                ("curl" | "sort", "-o" | "--output") | ("wget", "-O" | "--output-document") if value.text != "-" => {
                    self.add(value, How::Write(None))
                }
                _ => self.add_possible_read(value, false),
            }
        }
        match (name, operands) {
            ("sed" | "perl", _) if arguments.has_letter('i') || arguments.has(&["--in-place"]) => {
                self.add_existing(operands, How::Write(None))
            }
            ("yq" | "awk" | "gawk" | "clang-format", _) if arguments.has(&["-i"]) => {
                self.add_existing(operands, How::Write(None))
            }
            ("patch", [file, ..]) => self.add_existing(&[file], How::Write(None)),
            ("find", _)
                if arguments.options.iter().all(|(option, _)| *option == "-delete") && arguments.has(&["-delete"]) =>
            {
                self.add_each(&arguments, How::Delete)
            }
            ("dd", _) => {
                let outputs = operands.iter().filter_map(|word| word.text.strip_prefix("of="));
                outputs
                    .filter(|path| !path.starts_with('$'))
                    .for_each(|path| self.add(&Word::known(path), How::Write(None)))
            }
            ("ln", [target, link]) => {
                let name = Path::new(&target.text).file_name().unwrap_or_default();
                let path = self.path_of(link).map(|path| if path.is_dir() { path.join(name) } else { path });
                self.uses.extend(path.map(|path| Use { path, how: How::Write(None) }))
            }
            _ if is_interpreter => {
                operands.iter().map(|word| &*word.text).chain([input]).for_each(|code| self.add_quoted_strings(code))
            }
            _ => {}
        }
    }

    fn wrapped(&mut self, words: &[Word], with_value: &'static str, input: &str) {
        let (own, command) = Arguments::before_command(words, with_value);
        let values = own.values().map(|(_, value)| value);
        values.chain(own.operands.iter().copied()).for_each(|word| self.add_possible_read(word, false));
        own.value_of(&["-C", "-D", "--chdir"]).inspect(|to| self.change_directory(Some(to)));
        self.program(command, input);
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
        let (global, rest) = Arguments::before_command(words, "-C -c --git-dir --work-tree");
        let Some((subcommand, rest)) = rest.split_first() else { return };
        let with_value = match &*subcommand.text {
            "checkout" | "worktree" => "-b -B",
            "commit" | "merge" | "notes" | "stash" => "-m",
            "log" => "--author --grep -G -S",
            _ => "",
        };
        let (subcommand, arguments) = (&*subcommand.text, Arguments::of(rest, with_value));
        self.in_subshell(|shell| {
            global.value_of(&["-C"]).inspect(|to| shell.change_directory(Some(to)));
            match subcommand {
                "check-ignore" | "branch" | "switch" | "tag" => {}
                "rm" if arguments.has(&["--cached"]) => {}
                "rm" => shell.add_each(&arguments, How::Delete),
                "mv" => shell.transfer(&arguments, How::MoveTo),
                "checkout" | "restore"
                    if !arguments.has(&["--staged", "-S"]) || arguments.has(&["--worktree", "-W"]) =>
                {
                    shell.add_existing(&arguments.operands, How::Write(None))
                }
                "grep" => shell.other_program("grep", rest, ""),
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
        self.enter(match to {
            Some(word) if word.text == "-" => self.state.previous_directory.clone(),
            Some(word) => self.likely_path_of(word).map(|path| (path, self.path_of(word).is_none())),
            None => None,
        });
    }

    /// Takes a directory, and whether it is only a guess. Without one, the present directory becomes the guess.
    fn enter(&mut self, to: Option<(PathBuf, bool)>) {
        let state = &mut self.state;
        state.previous_directory = Some((state.directory.clone(), state.is_lost));
        (state.directory, state.is_lost) = to.unwrap_or_else(|| (state.directory.clone(), true));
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
        let ends_in_slash = to.text.trim_end_matches('.').ends_with('/');
        let is_into = |path: &Path| sources.len() > 1 || ends_in_slash || path.is_dir() && !arguments.has(&["-T"]);
        let has_filter = arguments.has(&["--exclude", "--exclude-from", "--files-from", "--filter", "-f"]);
        arguments.values().for_each(|(_, value)| self.add_possible_read(value, false));
        for source in sources {
            self.add_possible_read(source, true);
            let means_contents = source.text == "." || source.text.ends_with("/.");
            if means_contents
                && !has_filter
                && let (Some(path), Some(to)) = (self.path_of(source), self.path_of(to))
            {
                self.uses.push(Use { path, how: How::CopyContentsTo(to) });
                continue;
            }
            let has_known_name = !means_contents && (!source.is_unknown || source.text.contains('/'));
            let last_name = Path::new(&source.text).file_name().filter(|_| has_known_name).unwrap_or("*".as_ref());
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
